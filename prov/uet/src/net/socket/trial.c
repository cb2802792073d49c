/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A trial times a block of bursts in each way. The cheapest is kept for a
 * while, and then all are tried again, as the cost changes with the route and
 * with where the processes run.
 */
#include "net/socket/trial.h"

#define BLOCK_BURSTS 64
/* The first bursts of a block meet cold caches and fresh pages. */
#define WARMING_BURSTS 16
#define WINNERS_BURSTS 4096
/* A burst that takes longer than this many of the quickest was interrupted. */
#define MOST_OVER_LEAST 16

void uet_trial_skip(struct uet_trial *trial)
{
	*trial = (struct uet_trial){.way = trial->way + 1,
				    .best = trial->best,
				    .best_ns_per_mib = trial->best_ns_per_mib};
}

static void end_block(struct uet_trial *trial)
{
	uint64_t ns_per_mib = trial->spent_ns * UET_MIB / trial->bytes;

	if (!trial->best_ns_per_mib || ns_per_mib < trial->best_ns_per_mib) {
		trial->best = trial->way;
		trial->best_ns_per_mib = ns_per_mib;
	}
	if (trial->way != UET_SEND_PLAIN)
		uet_trial_skip(trial);
	else
		*trial = (struct uet_trial){.way = trial->best,
					    .bursts_left = WINNERS_BURSTS};
}

void uet_trial_note(struct uet_trial *trial, uint32_t bytes, uint64_t spent_ns)
{
	if (trial->bursts_left) {
		if (!--trial->bursts_left)
			*trial = (struct uet_trial){0};
		return;
	}
	if (!trial->timed++ || spent_ns < trial->least_ns)
		trial->least_ns = spent_ns;
	if (trial->timed <= WARMING_BURSTS)
		return;
	trial->bytes += bytes;
	trial->spent_ns += UET_MIN(spent_ns, MOST_OVER_LEAST * trial->least_ns);
	if (trial->timed == BLOCK_BURSTS)
		end_block(trial);
}
