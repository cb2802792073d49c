/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the simulator's own files share. */
#ifndef UET_SIM_INTERNAL_H
#define UET_SIM_INTERNAL_H

#include "sim/sim.h"

/* False if no node has that address. */
bool uet_sim_addr_id(const struct uet_sim *sim, const struct uet_net_addr *addr,
		     uint32_t *id);

void uet_sim_env_init(struct uet_sim_node *node);
/* Frees whatever the node's core has allocated. */
void uet_sim_env_reclaim(struct uet_sim_node *node);

void uet_sim_backend_init(struct uet_sim_node *node);
void uet_sim_backend_drain(struct uet_sim_node *node);
/* Frees the packets of the last recv. */
void uet_sim_backend_settle(struct uet_sim *sim);

/* Progress will run no later than this. */
void uet_sim_node_wake_by(struct uet_sim_node *node, uint64_t due_ps);

#endif
