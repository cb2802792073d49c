/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Processors that nodes share fairly, as on Linux. A free one goes to the
 * waiting node that has run least, which keeps it until it is idle or its time
 * slice is used up. So many nodes that each want little can keep a busy one
 * waiting.
 *
 * A pass of a node's progress runs in one event. Each call into the backend
 * moves the node's own clock ahead of the simulation's, its packets leave when
 * the simulation gets there, and its processor is busy until then.
 */
#ifndef UET_SIM_CPU_H
#define UET_SIM_CPU_H

#include "sim/event.h"
#include "sim/pauses.h"

struct uet_sim_node;

/* What a host's work takes. */
struct uet_sim_costs {
	uint64_t send_ps; /* a burst */
	uint64_t send_byte_ps;
	uint64_t recv_ps; /* a run of packets, or a look that finds none */
	uint64_t recv_byte_ps;
	uint64_t wake_ps; /* getting a processor */
};

struct uet_sim_cpu_config {
	uint32_t processors;
	uint64_t slice_ps;
	struct uet_sim_costs costs;
	struct uet_sim_pauses pauses; /* of all processors at once */
};

struct uet_sim_processor {
	struct uet_sim_cpu *cpu;
	struct uet_sim_event step; /* pending unless it is idle */
	struct uet_list idle_link;
	struct uet_sim_node *node; /* that it runs, or NULL */
	uint64_t slice_end_ps;
};

/* Points into itself: never copy or move one. */
struct uet_sim_cpu {
	struct uet_sim_cpu_config config;
	struct uet_sim_clock *clock;
	struct uet_sim_processor *processors;
	struct uet_list idle;	 /* processors */
	struct uet_list waiting; /* nodes, in the order of their used_ps */
	uint64_t front_ps; /* the highest used_ps that has got a processor */
};

/* A node's part in this. */
struct uet_sim_task {
	struct uet_sim_cpu *cpu; /* NULL: it runs at once and takes no time */
	struct uet_sim_processor *processor; /* while it runs */
	struct uet_list link;		     /* in `waiting` */
	uint64_t now_ps;  /* how far its work has taken its clock */
	uint64_t used_ps; /* processor time that counts against it */
	bool woken;	  /* since its last pass began */
};

/* A node joins by pointing its task.cpu here, before it starts. */
void uet_sim_cpu_init(struct uet_sim_cpu *cpu, struct uet_sim_clock *clock,
		      const struct uet_sim_cpu_config *config);
/* After its nodes have been stopped or killed. */
void uet_sim_cpu_fini(struct uet_sim_cpu *cpu);

#endif
