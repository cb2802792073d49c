/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Groups hosts into machines, and adds up the work that traffic gives them. */
#include "sim/fabric/machines.h"

#include <math.h>
#include <stdlib.h>

void uet_machines_config_default(struct uet_machines_config *config)
{
	*config = (struct uet_machines_config){
		.hosts = 1,
		.slice_ps = 3 * UET_SIM_MS,
		.costs = {.send_ps = 3 * UET_SIM_US,
			  .send_byte_ps = 250,
			  .recv_ps = 1500 * UET_SIM_NS,
			  .recv_byte_ps = 150,
			  .wake_ps = 5 * UET_SIM_US},
	};
}

static void open_machine(struct uet_machines *machines, uint32_t index,
			 const struct uet_machines_config *config)
{
	const struct uet_fabric *fabric = machines->fabric;
	uint32_t end = UET_MIN((index + 1) * config->hosts,
			       fabric->count[UET_TIER_HOST]);
	struct uet_sim_cpu_config cpu = {.slice_ps = config->slice_ps};

	for (uint32_t host = index * config->hosts; host < end; host++)
		if (fabric->up[UET_TIER_HOST][host].pauses.pause_ps)
			cpu.pauses = fabric->up[UET_TIER_HOST][host].pauses;
	if (config->cores) {
		cpu.processors = UET_MIN(config->cores, machines->ranks_each);
		cpu.costs = config->costs;
	} else if (cpu.pauses.pause_ps) {
		cpu.processors = machines->ranks_each;
	}
	uet_sim_cpu_init(&machines->cpus[index], &fabric->sim->clock, &cpu);
}

void uet_machines_init(struct uet_machines *machines,
		       const struct uet_fabric *fabric,
		       const struct uet_machines_config *config)
{
	uint32_t count =
		uet_div_up(fabric->count[UET_TIER_HOST], config->hosts);

	*machines = (struct uet_machines){
		.fabric = fabric,
		.cpus = uet_sim_zalloc(count * sizeof(*machines->cpus)),
		.count = count,
		.ranks_each = config->hosts * fabric->config.ranks_per_host,
	};
	for (uint32_t i = 0; i < count; i++)
		open_machine(machines, i, config);
}

void uet_machines_fini(struct uet_machines *machines)
{
	for (uint32_t i = 0; i < machines->count; i++)
		uet_sim_cpu_fini(&machines->cpus[i]);
	free(machines->cpus);
}

struct uet_sim_cpu *uet_machines_cpu(const struct uet_machines *machines,
				     uint32_t rank)
{
	struct uet_sim_cpu *cpu = &machines->cpus[rank / machines->ranks_each];

	return cpu->config.processors ? cpu : NULL;
}

static void add_work(double *rank_ps, const struct uet_sim_costs *costs,
		     const struct uet_flow *flow, uint64_t bytes)
{
	const uint64_t burst_bytes = UET_NET_MAX_BURST_BYTES /
				     UET_FABRIC_PACKET * UET_FABRIC_PAYLOAD;
	double bursts = (double) uet_div_up(bytes, burst_bytes);

	rank_ps[flow->from] += bursts * (double) costs->send_ps +
			       (double) bytes * (double) costs->send_byte_ps +
			       (double) costs->recv_ps;
	rank_ps[flow->to] += bursts * (double) costs->recv_ps +
			     (double) bytes * (double) costs->recv_byte_ps +
			     (double) costs->send_ps;
}

static double busy_ps(const struct uet_sim_cpu *cpu, const double *rank_ps,
		      uint32_t ranks)
{
	double sum_ps = 0, most_ps = 0;

	if (!cpu->config.processors)
		return 0;
	for (uint32_t i = 0; i < ranks; i++) {
		sum_ps += rank_ps[i];
		most_ps = fmax(most_ps, rank_ps[i]);
	}
	return fmax(most_ps, sum_ps / cpu->config.processors) /
	       uet_sim_pauses_duty(&cpu->config.pauses);
}

uint64_t uet_machines_ideal_ps(const struct uet_machines *machines,
			       const struct uet_traffic *traffic)
{
	size_t each = machines->ranks_each;
	double *rank_ps =
		uet_sim_zalloc(machines->count * each * sizeof(*rank_ps));
	double ideal_ps = 0;

	/* Every machine has the same costs. */
	for (uint32_t i = 0; i < traffic->count; i++)
		add_work(rank_ps, &machines->cpus[0].config.costs,
			 &traffic->flows[i],
			 uet_traffic_flow_bytes(traffic, &traffic->flows[i]));
	for (uint32_t i = 0; i < machines->count; i++)
		ideal_ps = fmax(ideal_ps, busy_ps(&machines->cpus[i],
						  &rank_ps[i * each], each));
	free(rank_ps);
	return (uint64_t) fmin(ideal_ps, UET_TRAFFIC_MAX_IDEAL_PS);
}
