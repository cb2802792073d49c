/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counts the UDP flows between ranks, each of which a firewall would track. */
#ifndef UET_SIM_CENSUS_H
#define UET_SIM_CENSUS_H

#include "sim/sim.h"

/* All zeros is empty. */
struct uet_census {
	uint64_t pairs; /* a sender and a receiver, in that order */
	uint64_t flows; /* a pair and a source port */
	/*
	 * A set of both, where 0 is a free place. There may be millions, so
	 * they are bare numbers and not the nodes of base/hash.h.
	 */
	uint64_t *keys;
	size_t capacity;
};

void uet_census_note(struct uet_census *census,
		     const struct uet_sim_packet *packet);
void uet_census_fini(struct uet_census *census);

#endif
