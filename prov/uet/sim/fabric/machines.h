/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The processors of a fabric's hosts, and the least time that traffic takes
 * them. */
#ifndef UET_SIM_MACHINES_H
#define UET_SIM_MACHINES_H

#include "sim/fabric/traffic.h"

struct uet_machines_config {
	uint32_t cores; /* of a machine. 0: its ranks take no time */
	uint32_t hosts; /* that one machine holds */
	uint64_t slice_ps;
	struct uet_sim_costs costs;
};

struct uet_machines {
	const struct uet_fabric *fabric;
	/* One for each machine. It has no processor if its ranks need none. */
	struct uet_sim_cpu *cpus;
	uint32_t count;
	uint32_t ranks_each;
};

/* No cores yet, and costs like those of UDP sockets on Linux. */
void uet_machines_config_default(struct uet_machines_config *config);
/* A machine pauses as its hosts do, so the fabric's faults come first. */
void uet_machines_init(struct uet_machines *machines,
		       const struct uet_fabric *fabric,
		       const struct uet_machines_config *config);
void uet_machines_fini(struct uet_machines *machines);
/* NULL if the rank takes no time and never pauses. */
struct uet_sim_cpu *uet_machines_cpu(const struct uet_machines *machines,
				     uint32_t rank);
/*
 * The time that the busiest rank or machine needs for one round, if all data
 * goes once in full bursts, each flow has one ACK, and no rank ever sleeps.
 */
uint64_t uet_machines_ideal_ps(const struct uet_machines *machines,
			       const struct uet_traffic *traffic);

#endif
