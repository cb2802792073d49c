/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Recycled entropy packet spraying: use again what an unmarked ACK returns,
 * and otherwise a random value. After a time-out, only the former for a while.
 */
#include "cms/paths.h"

#define REPS_SLOTS 8
#define REPS_FROZEN_NS (10 * UET_MS)

static uint16_t reps_pick(struct uet_ccc *ccc, uint64_t now_ns)
{
	struct uet_path_table *table = ccc->paths.table;
	struct uet_cms *cms = ccc->cms;
	uint16_t entropy;

	if (table && uet_paths_reuse(table, &entropy, REPS_SLOTS))
		return entropy;
	if (table && table->filled && now_ns < table->wary_ns)
		return table->recycled[ccc->paths.walked++ % table->filled];
	return uet_rng_below(&cms->rng, cms->entropy_count);
}

static bool reps_feedback(struct uet_ccc *ccc, uint16_t entropy,
			  enum uet_path_event event, uint64_t now_ns)
{
	struct uet_path_table *table = uet_paths_table(ccc, 0);

	if (!table)
		return false;
	if (event == UET_PATH_GOOD) {
		uet_paths_recycle(table, entropy, REPS_SLOTS);
	} else if (event == UET_PATH_SILENT && now_ns >= table->wary_ns) {
		table->wary_ns = now_ns + REPS_FROZEN_NS;
	} else if (event == UET_PATH_SILENT) {
		/* The slots may hold nothing but a path that has died. */
		table->head = table->count = table->filled = 0;
	}
	return false;
}

const struct uet_path_ops uet_paths_reps = {
	.pick = reps_pick,
	.feedback = reps_feedback,
};
