/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The shape of the fabric, and routes through it. */
#include <math.h>
#include <stdlib.h>

#include "sim/fabric/fabric.h"

void uet_fabric_config_default(struct uet_fabric_config *config)
{
	*config = (struct uet_fabric_config){
		.ranks_per_host = 1,
		.bits_per_s = UINT64_C(100000000000),
		.delay_ps = UET_SIM_US,
		.top_delay_ps = UET_SIM_US,
		.marks = true,
		.marks_last_hop = true,
	};
}

void uet_fabric_config_fat_tree(struct uet_fabric_config *config, uint32_t k,
				uint32_t oversubscription)
{
	config->pods = k;
	config->leaves_per_pod = k / 2;
	config->hosts_per_leaf = k / 2;
	config->spines_per_pod = k / 2;
	config->cores_per_spine = k / 2 / oversubscription;
}

uint64_t uet_fabric_config_hosts(const struct uet_fabric_config *config)
{
	return (uint64_t) config->pods * config->leaves_per_pod *
	       config->hosts_per_leaf;
}

uint64_t uet_fabric_config_ranks(const struct uet_fabric_config *config)
{
	return uet_fabric_config_hosts(config) * config->ranks_per_host;
}

static uint32_t above(const struct uet_fabric_config *config,
		      enum uet_tier tier, uint32_t member, uint32_t port)
{
	uint32_t spines = config->spines_per_pod;

	if (tier == UET_TIER_HOST)
		return member / config->hosts_per_leaf;
	if (tier == UET_TIER_LEAF)
		return member / config->leaves_per_pod * spines + port;
	return member % spines + port * spines;
}

static uint32_t below(const struct uet_fabric_config *config,
		      enum uet_tier tier, uint32_t member, uint32_t port)
{
	uint32_t spines = config->spines_per_pod;

	if (tier == UET_TIER_LEAF)
		return member * config->hosts_per_leaf + port;
	if (tier == UET_TIER_SPINE)
		return member / spines * config->leaves_per_pod + port;
	return port * spines + member % spines;
}

static double ps_per_byte(uint64_t bits_per_s)
{
	return 8.0 * UET_SIM_SEC / (double) bits_per_s;
}

static enum uet_tier top_tier(const struct uet_fabric_config *config)
{
	return config->cores_per_spine ? UET_TIER_CORE : UET_TIER_SPINE;
}

/* Sets up one tier's ports in one direction, and returns the next free one. */
static struct uet_fabric_port *wire(struct uet_fabric *fabric,
				    struct uet_fabric_port *port,
				    enum uet_tier tier, bool up)
{
	const struct uet_fabric_config *config = &fabric->config;
	uint32_t each = up ? fabric->up_count[tier] : fabric->down_count[tier];
	bool top = (up ? tier + 1 : tier) == top_tier(config);

	for (uint32_t i = 0; i < fabric->count[tier] * each; i++, port++) {
		*port = (struct uet_fabric_port){
			.fabric = fabric,
			.delay_ps =
				top ? config->top_delay_ps : config->delay_ps,
			.ps_per_byte = ps_per_byte(config->bits_per_s),
			.speed = 1,
			.from_tier = tier,
			.to_tier = up ? tier + 1 : tier - 1,
			.from = i / each,
			.to = (up ? above : below)(config, tier, i / each,
						   i % each),
		};
		uet_fabric_port_init(port);
	}
	return port;
}

static void size_queues(struct uet_fabric *fabric)
{
	const struct uet_fabric_config *config = &fabric->config;
	double byte_ps = ps_per_byte(config->bits_per_s);
	uint64_t hops = 2 * (uint64_t) top_tier(config);
	double packets;

	fabric->base_rtt_ps =
		2 * ((hops - 2) * config->delay_ps + 2 * config->top_delay_ps) +
		(uint64_t) (byte_ps * (double) hops *
			    (UET_FABRIC_PACKET + UET_FABRIC_ACK));
	packets = ceil((double) fabric->base_rtt_ps / byte_ps /
		       UET_FABRIC_PACKET);
	fabric->queue_bytes =
		packets * UET_FABRIC_PACKET * (config->trims ? 1 : 5);
	if (config->queue_bytes) {
		fabric->queue_bytes = (double) config->queue_bytes;
		packets =
			fmin(packets, fabric->queue_bytes / UET_FABRIC_PACKET);
	}
	fabric->mark_low_bytes = ceil(0.2 * packets) * UET_FABRIC_PACKET;
	fabric->mark_high_bytes = ceil(0.8 * packets) * UET_FABRIC_PACKET;
}

void uet_fabric_init(struct uet_fabric *fabric, struct uet_sim *sim,
		     const struct uet_fabric_config *config, uint64_t seed)
{
	struct uet_fabric_port *port;

	*fabric = (struct uet_fabric){
		.model.send = uet_fabric_send,
		.sim = sim,
		.config = *config,
		.count = {uet_fabric_config_hosts(config),
			  config->pods * config->leaves_per_pod,
			  config->pods * config->spines_per_pod,
			  config->spines_per_pod * config->cores_per_spine},
		.up_count = {1, config->spines_per_pod, config->cores_per_spine,
			     0},
		.down_count = {0, config->hosts_per_leaf,
			       config->leaves_per_pod, config->pods},
	};
	uet_sim_init(sim, &(struct uet_sim_config){.seed = seed,
						   .model = &fabric->model,
						   .skip_payload = true});
	fabric->salt = uet_rng_next(&sim->rng);
	size_queues(fabric);
	for (enum uet_tier tier = 0; tier < UET_TIERS; tier++)
		fabric->port_count += 2 * (size_t) fabric->count[tier] *
				      fabric->up_count[tier];
	port = uet_sim_zalloc(fabric->port_count * sizeof(*port));
	fabric->ports = port;
	for (enum uet_tier tier = 0; tier < UET_TIERS; tier++) {
		fabric->up[tier] = port;
		fabric->down[tier] = wire(fabric, port, tier, true);
		port = wire(fabric, fabric->down[tier], tier, false);
	}
}

void uet_fabric_fini(struct uet_fabric *fabric)
{
	uet_sim_fini(fabric->sim);
	for (size_t i = 0; i < fabric->port_count; i++)
		uet_fabric_port_fini(&fabric->ports[i]);
	/* Packets on a wire are events; they find no one and are freed. */
	uet_sim_run(fabric->sim, UET_NEVER);
	uet_census_fini(&fabric->census);
	free(fabric->ports);
}

static bool joins(const struct uet_fabric_links *links, enum uet_tier from_tier,
		  uint32_t from, enum uet_tier to_tier, uint32_t to)
{
	return links->from_tier == from_tier && links->to_tier == to_tier &&
	       (links->from == UET_FABRIC_ANY || links->from == from) &&
	       (links->to == UET_FABRIC_ANY || links->to == to);
}

static bool strikes(const struct uet_fabric_fault *fault,
		    const struct uet_fabric_port *port)
{
	const struct uet_fabric_links *links = &fault->links;

	if (fault->kind == UET_FAULT_PAUSES)
		return links->from_tier == port->from_tier &&
		       (links->from == UET_FABRIC_ANY ||
			links->from == port->from);
	return joins(links, port->from_tier, port->from, port->to_tier,
		     port->to) ||
	       (links->both_ways && joins(links, port->to_tier, port->to,
					  port->from_tier, port->from));
}

static uint64_t member_salt(const struct uet_fabric *fabric, enum uet_tier tier,
			    uint32_t member)
{
	return uet_mix(fabric->salt + (uint64_t) member * UET_TIERS + tier);
}

static void afflict(struct uet_fabric_port *port,
		    const struct uet_fabric_fault *fault)
{
	switch (fault->kind) {
	case UET_FAULT_SLOW:
		port->ps_per_byte = ps_per_byte(fault->bits_per_s);
		port->speed = (double) fault->bits_per_s /
			      (double) port->fabric->config.bits_per_s;
		break;
	case UET_FAULT_DEAD:
		port->dead_from_ps = fault->from_ps;
		port->dead_until_ps = fault->until_ps;
		break;
	case UET_FAULT_MARKS_ALL:
		port->marks_all = true;
		break;
	case UET_FAULT_PAUSES:
		port->pauses = fault->pauses;
		if (fault->pauses.seed)
			port->pauses.seed =
				member_salt(port->fabric, port->from_tier,
					    port->from) |
				1;
		break;
	}
}

bool uet_fabric_break(struct uet_fabric *fabric,
		      const struct uet_fabric_fault *fault)
{
	bool found = false;

	for (size_t i = 0; i < fabric->port_count; i++) {
		if (!strikes(fault, &fabric->ports[i]))
			continue;
		afflict(&fabric->ports[i], fault);
		found = true;
	}
	return found;
}

struct uet_fabric_port *uet_fabric_route(const struct uet_fabric *fabric,
					 enum uet_tier tier, uint32_t member,
					 const struct uet_sim_packet *packet)
{
	const struct uet_fabric_config *config = &fabric->config;
	struct uet_fabric_port *down =
		&fabric->down[tier][(size_t) member * fabric->down_count[tier]];
	uint32_t host = uet_fabric_host_of(fabric, packet->to);
	uint32_t leaf = host / config->hosts_per_leaf;
	uint32_t pod = leaf / config->leaves_per_pod;
	uint32_t ways = fabric->up_count[tier];
	uint64_t hash;

	if (tier == UET_TIER_CORE)
		return &down[pod];
	if (tier == UET_TIER_SPINE && member / config->spines_per_pod == pod)
		return &down[leaf % config->leaves_per_pod];
	if (tier == UET_TIER_LEAF && member == leaf)
		return &down[host % config->hosts_per_leaf];
	hash = member_salt(fabric, tier, member);
	hash = uet_mix(hash ^ (uint64_t) packet->from << 40 ^
		       (uint64_t) packet->to << 16 ^ packet->entropy);
	return &fabric->up[tier][(size_t) member * ways +
				 ((hash >> 32) * ways >> 32)];
}
