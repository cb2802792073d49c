/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A network that does to packets, at random, all that a real one can. */
#ifndef UET_SIM_LOSSY_H
#define UET_SIM_LOSSY_H

#include "sim/sim.h"

/* Only nodes with smaller ids can be cut off. */
#define UET_SIM_LOSSY_MAX_CUT 64

/* Chances are per packet, from 0 to 1. They may change during a run. */
struct uet_sim_faults {
	double loss;
	double duplicate;
	double corrupt; /* one bit flips */
	double mark;	/* of ECN-capable packets */
	double trim;	/* of long ECN-capable ones, if the target sees trims */
	double block;	/* the sender's backend is full for a moment */
	/* Such a packet, and any duplicate, is up to late_ps later. */
	double late;
	uint64_t late_ps;
};

struct uet_sim_lossy {
	struct uet_sim_model model;
	struct uet_sim_faults faults;
	uint64_t delay_ps;
	/* Each entropy value adds its own delay, up to this. */
	uint64_t path_spread_ps;
	/* Packets queue at their NIC. Otherwise any number leave at once. */
	bool keeps_link_speed;
	/* Bit t of cut[f]: nothing gets from node f to node t. */
	uint64_t cut[UET_SIM_LOSSY_MAX_CUT];
	/* Sees and may change each packet before the faults. False drops it. */
	bool (*inspect)(struct uet_sim_lossy *lossy,
			struct uet_sim_packet *packet);
	uint64_t sent;

	/* The model's own. */
	struct uet_sim_packet *flying;
	struct uet_sim_event unblock;
	struct uet_sim *sim;
};

/* A clean network with 5 us of delay, and `sim` on top of it. */
void uet_sim_lossy_init(struct uet_sim_lossy *lossy, struct uet_sim *sim,
			uint64_t seed);
/* Ends both. */
void uet_sim_lossy_fini(struct uet_sim_lossy *lossy);
/* Cuts the nodes whose bits are set from all others, both ways; 0 heals. */
void uet_sim_lossy_partition(struct uet_sim_lossy *lossy, uint64_t side);

static inline bool uet_sim_chance(struct uet_rng *rng, double chance)
{
	return chance > 0 &&
	       (double) (uet_rng_next(rng) >> 11) < chance * 0x1p53;
}

#endif
