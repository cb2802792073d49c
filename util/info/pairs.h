/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The pairs of NICs that a job would join between this host and another. */
#ifndef UET_INFO_PAIRS_H
#define UET_INFO_PAIRS_H

#include "info/ping.h"

struct uet_nic_pair {
	uint32_t own;	 /* an index into the links */
	uint32_t theirs; /* and one into the listener's NICs */
};

struct uet_nic_pairs {
	const struct uet_ping_links *links;
	const struct uet_ping_nic
		*nics; /* the listener's; the first is its home */
	uint32_t nic_count;
	uint32_t count;
	/* Each but the first brings in a NIC. The first joins the homes. */
	struct uet_nic_pair at[2 * UET_MAX_RAILS];
};

/* Fills `count` and `at`, from the fields before them. */
void uet_nic_pairs_choose(struct uet_nic_pairs *pairs);
bool uet_nic_pair_is_on_link(const struct uet_nic_pairs *pairs,
			     struct uet_nic_pair pair);
/* Whether a job would try the listener's NIC `other` when `pair` is silent. */
bool uet_nic_pair_may_move(const struct uet_nic_pairs *pairs,
			   struct uet_nic_pair pair, uint32_t other);

#endif
