/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Generates traffic patterns, and works out the ideal time for any traffic. */
#include "sim/fabric/traffic.h"

#include <math.h>
#include <stdlib.h>

#include "sim/internal.h"

void uet_traffic_add(struct uet_traffic *traffic, const struct uet_flow *flow)
{
	size_t count = traffic->count++;

	/* The array doubles whenever its length is a power of two. */
	if (!(count & (count - 1)))
		traffic->flows = uet_sim_realloc(
			traffic->flows, UET_MAX(2 * count, 1) * sizeof(*flow));
	traffic->flows[count] = *flow;
}

void uet_traffic_fini(struct uet_traffic *traffic)
{
	free(traffic->flows);
	*traffic = (struct uet_traffic){0};
}

/* One random cycle (Sattolo), so that no rank sends to itself. */
static void permute(struct uet_traffic *traffic)
{
	/* Fixed: a run's seed changes the network's luck, not its traffic. */
	struct uet_rng rng = {1};

	for (uint32_t i = traffic->count - 1; i > 0; i--) {
		struct uet_flow *other =
			&traffic->flows[uet_rng_below(&rng, i)];
		uint32_t to = traffic->flows[i].to;

		traffic->flows[i].to = other->to;
		other->to = to;
	}
}

static uint64_t count_flows(enum uet_traffic_pattern pattern, uint64_t ranks)
{
	switch (pattern) {
	case UET_PATTERN_PERMUTATION:
		return ranks;
	case UET_PATTERN_INCAST:
	case UET_PATTERN_GATHER:
		return ranks - 1;
	case UET_PATTERN_ALL_TO_ALL:
		return ranks * (ranks - 1);
	default:
		return 2 * ranks * (ranks - 1);
	}
}

bool uet_traffic_generate(struct uet_traffic *traffic,
			  enum uet_traffic_pattern pattern, uint32_t all,
			  uint32_t ranks, uint64_t bytes)
{
	uint64_t count = count_flows(pattern, ranks);
	uint32_t spacing = pattern == UET_PATTERN_GATHER ? 1 : all / ranks;

	if (count > UET_TRAFFIC_MAX_FLOWS)
		return false;
	for (uint32_t i = 0; i < count; i++) {
		struct uet_flow flow = {.from = i % ranks, .bytes = bytes};
		uint32_t step = i / ranks;

		if (pattern == UET_PATTERN_PERMUTATION) {
			flow.to = flow.from;
		} else if (pattern == UET_PATTERN_INCAST) {
			flow.from++;
		} else if (pattern == UET_PATTERN_GATHER) {
			flow.from += all - ranks + 1;
		} else if (pattern == UET_PATTERN_ALL_TO_ALL) {
			flow.to = (flow.from + step + 1) % ranks;
		} else {
			flow.to = (flow.from + 1) % ranks;
			flow.bytes = uet_div_up(bytes, ranks);
			flow.waits = step > 0;
			if (i + ranks < count)
				flow.releases = (step + 1) * ranks + flow.to;
		}
		flow.from *= spacing;
		flow.to *= spacing;
		uet_traffic_add(traffic, &flow);
	}
	if (pattern == UET_PATTERN_PERMUTATION)
		permute(traffic);
	return true;
}

static double wire_bytes(const struct uet_traffic *traffic,
			 const struct uet_flow *flow)
{
	return (double) (uet_traffic_flow_bytes(traffic, flow) +
			 uet_traffic_flow_packets(traffic, flow) *
				 (UET_FABRIC_PACKET - UET_FABRIC_PAYLOAD));
}

/* What enters or leaves a host, a leaf or a pod. */
struct cut {
	double bytes;
	double bytes_per_ps;
};

/* The slowest cut around the members of a tier, or the pods of the spines. */
static double cut_ps(const struct uet_traffic *traffic,
		     const struct uet_fabric *fabric, enum uet_tier tier,
		     bool outward)
{
	const struct uet_fabric_config *config = &fabric->config;
	uint32_t members = tier == UET_TIER_SPINE ? config->spines_per_pod : 1;
	uint32_t count = fabric->count[tier] / members;
	uint32_t ranks = uet_fabric_config_ranks(config) / count;
	struct cut *cuts = uet_sim_zalloc(count * sizeof(*cuts));
	const struct uet_fabric_port *port =
		outward ? fabric->up[tier] : fabric->down[tier + 1];
	double slowest_ps = 0;

	for (uint32_t i = fabric->count[tier] * fabric->up_count[tier]; i;
	     i--, port++)
		if (port->dead_until_ps != UET_NEVER)
			cuts[(outward ? port->from : port->to) / members]
				.bytes_per_ps +=
				uet_sim_pauses_duty(&port->pauses) /
				port->ps_per_byte;
	for (uint32_t i = 0; i < traffic->count; i++) {
		const struct uet_flow *flow = &traffic->flows[i];

		if (flow->from / ranks != flow->to / ranks)
			cuts[(outward ? flow->from : flow->to) / ranks].bytes +=
				wire_bytes(traffic, flow);
	}
	for (uint32_t i = 0; i < count; i++)
		if (cuts[i].bytes_per_ps > 0)
			slowest_ps = fmax(slowest_ps,
					  cuts[i].bytes / cuts[i].bytes_per_ps);
	free(cuts);
	return slowest_ps;
}

static const struct uet_fabric_port *first_port(const struct uet_fabric *fabric,
						uint32_t rank)
{
	return &fabric->up[UET_TIER_HOST][uet_fabric_host_of(fabric, rank)];
}

/* From a packet's last bit leaving its host to that bit's arrival. */
static double flight_ps(const struct uet_traffic *traffic,
			const struct uet_fabric *fabric,
			const struct uet_flow *flow)
{
	struct uet_sim_packet packet = {.from = flow->from, .to = flow->to};
	const struct uet_fabric_port *port = first_port(fabric, flow->from);
	double total_ps = (double) port->delay_ps;

	while (port->to_tier != UET_TIER_HOST) {
		port = uet_fabric_route(fabric, port->to_tier, port->to,
					&packet);
		total_ps += (double) port->delay_ps +
			    port->ps_per_byte * fmin(wire_bytes(traffic, flow),
						     UET_FABRIC_PACKET);
	}
	return total_ps;
}

static double chain_ps(const struct uet_traffic *traffic,
		       const struct uet_fabric *fabric,
		       const struct uet_flow *flow)
{
	double total_ps = (double) flow->start_ps;

	for (;; flow = &traffic->flows[flow->releases]) {
		const struct uet_fabric_port *port =
			first_port(fabric, flow->from);
		bool local = port == first_port(fabric, flow->to);

		if (!local)
			total_ps +=
				wire_bytes(traffic, flow) * port->ps_per_byte;
		if (!flow->releases)
			return total_ps;
		if (!local)
			total_ps += flight_ps(traffic, fabric, flow);
	}
}

uint64_t uet_traffic_ideal_ps(const struct uet_traffic *traffic,
			      const struct uet_fabric *fabric)
{
	double ideal_ps = 0;

	for (enum uet_tier tier = 0; tier < UET_TIER_CORE; tier++) {
		ideal_ps = fmax(ideal_ps, cut_ps(traffic, fabric, tier, true));
		ideal_ps = fmax(ideal_ps, cut_ps(traffic, fabric, tier, false));
	}
	for (uint32_t i = 0; i < traffic->count; i++)
		if (!traffic->flows[i].waits)
			ideal_ps = fmax(ideal_ps, chain_ps(traffic, fabric,
							   &traffic->flows[i]));
	return fabric->base_rtt_ps +
	       (uint64_t) fmin(ideal_ps, UET_TRAFFIC_MAX_IDEAL_PS);
}
