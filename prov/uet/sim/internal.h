/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the simulator's own files share. */
#ifndef UET_SIM_INTERNAL_H
#define UET_SIM_INTERNAL_H

#include "sim/sim.h"

/* The NIC that has this address, or NULL. */
struct uet_sim_nic *uet_sim_nic_at(const struct uet_sim *sim,
				   const struct uet_net_addr *addr);
/* How many leading bits of an address its link shares. */
uint8_t uet_sim_subnet_bits(const struct uet_sim *sim);

/* link.c. If these return false, the caller frees the packet. */
bool uet_sim_link_lets_out(const struct uet_sim_packet *packet);
bool uet_sim_link_lets_in(const struct uet_sim_packet *packet);
/* Tells a packet's sender of its fate. `len` is for UET_NET_TOO_BIG. */
struct uet_sim_packet *uet_sim_report(const struct uet_sim_packet *packet,
				      enum uet_net_event kind, uint32_t len);

void uet_sim_env_init(struct uet_sim_node *node);
/* Frees whatever the node's core has allocated. */
void uet_sim_env_reclaim(struct uet_sim_node *node);

void uet_sim_backend_init(struct uet_sim_node *node);
void uet_sim_backend_drain(struct uet_sim_node *node);
bool uet_sim_backend_has_packets(const struct uet_sim_node *node);
/* Frees the packets of the last recv. */
void uet_sim_backend_settle(struct uet_sim *sim);

void uet_sim_shm_init(struct uet_sim_node *node);
void uet_sim_shm_hang_up_all(struct uet_sim_node *node);
bool uet_sim_shm_has_events(const struct uet_sim_node *node);

/* Progress will run no later than this. */
void uet_sim_node_wake_by(struct uet_sim_node *node, uint64_t due_ps);
/*
 * When it next has work if nothing arrives: perhaps the past, or UET_NEVER. Its
 * peers in shared memory then know that they must wake it.
 */
uint64_t uet_sim_node_due_ps(const struct uet_sim_node *node);
/* One pass of progress, and the application's turn. */
void uet_sim_node_pass(struct uet_sim_node *node);

/* cpu.c. The node wants a processor; it no longer does; it works on one. */
void uet_sim_task_wake(struct uet_sim_node *node);
void uet_sim_task_leave(struct uet_sim_node *node);
void uet_sim_task_spend(struct uet_sim_node *node, uint64_t work_ps);

#endif
