/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds out which way of sending long bursts costs this host least. */
#ifndef UET_NET_SOCKET_TRIAL_H
#define UET_NET_SOCKET_TRIAL_H

#include "base/util.h"

/* In the order in which they are tried. */
enum uet_send_way {
	UET_SEND_SPLICED,
	UET_SEND_ZEROCOPY,
	UET_SEND_PLAIN, /* the kernel copies; always possible */
};

/* It starts as zeros. The worker's lock guards it. */
struct uet_trial {
	enum uet_send_way way; /* of the next burst */
	uint32_t bursts_left;  /* of the winner, until the next trial; or 0 */

	/* The cheapest way of this trial so far, unless its cost is 0. */
	enum uet_send_way best;
	uint64_t best_ns_per_mib;

	/* The block of bursts that is being timed. */
	uint32_t timed;
	uint64_t bytes;
	uint64_t spent_ns;
	uint64_t least_ns;
};

static inline bool uet_trial_is_timing(const struct uet_trial *trial)
{
	return !trial->bursts_left;
}

/* After each long burst that could have gone any way. */
void uet_trial_note(struct uet_trial *trial, uint32_t bytes, uint64_t spent_ns);
/* The current way cannot be had, or gains nothing. The next is tried. */
void uet_trial_skip(struct uet_trial *trial);

#endif
