/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A scenario's NICs and shared memory, and their faults. */
#include "test/sim/scenario.h"

static const uint32_t short_mtus[] = {548, 1200, 1472, 4000};

void wiring_draw(struct scenario *scenario)
{
	struct uet_sim_config *config = &scenario->rig.sim.config;

	scenario->many_nics = one_in(scenario, 2);
	scenario->shares_memory = one_in(scenario, 3);
	config->rails_apart = one_in(scenario, 2);
	config->routed = one_in(scenario, 3);
	scenario->rig.net.keeps_link_speed = one_in(scenario, 2);
}

void wiring_draw_nics(struct scenario *scenario, struct setup *setup)
{
	struct uet_sim_node_config *node = &setup->node;

	if (!scenario->many_nics || setup->ses.pds.strict)
		return;
	node->further_nics =
		one_in(scenario, 2) ? 1 : roll(scenario, UET_SIM_MAX_NICS);
	node->lists_nics = one_in(scenario, 3);
	for (uint8_t i = 0; i < node->further_nics; i++)
		node->further_bits_per_s[i] =
			node->link_bits_per_s / (one_in(scenario, 4) ? 100 : 1);
}

void wiring_draw_memory(struct scenario *scenario, struct setup *setup)
{
	if (!scenario->shares_memory || setup->ses.pds.strict ||
	    one_in(scenario, 5))
		return;
	setup->node.memory_group = 1;
	setup->node.spins = one_in(scenario, 2) ? 0 : roll(scenario, 30);
}

static bool any_is_strict(const struct rig *rig)
{
	for (uint32_t i = 0; i < rig->host_count; i++) {
		if (rig->hosts[i].setup.ses.pds.strict)
			return true;
	}
	return false;
}

void wiring_disturb(struct scenario *scenario)
{
	struct rig *rig = &scenario->rig;
	struct uet_sim_node *node =
		&rig->hosts[roll(scenario, rig->host_count)].node;
	struct uet_sim_nic *nic =
		&node->nics[roll(scenario, uet_sim_nic_count(node))];

	if (node->config.memory_group) {
		node->shm.declines = one_in(scenario, 3);
		node->shm.cannot_read = one_in(scenario, 3);
	}
	switch (roll(scenario, 8)) {
	case 0:
		node->admits_only_replies = !node->admits_only_replies;
		break;
	case 1:
		nic->longest = 0;
		break;
	case 2:
	case 3:
		nic->longest =
			short_mtus[roll(scenario, UET_COUNT_OF(short_mtus))];
		nic->tells_longest = one_in(scenario, 2);
		break;
	default:
		nic->link = nic->link == UET_SIM_LINK_UP
				    ? UET_SIM_LINK_DOWN + roll(scenario, 3)
				    : UET_SIM_LINK_UP;
	}
	trace_links(node);
	/* Long enough for the hosts to notice. */
	if (one_in(scenario, 2))
		rig_run(rig, roll(scenario, 300) * UET_SIM_MS);
}

/*
 * Whether all hosts can do without the first NIC of one. Each then needs a
 * working second NIC, and an address that lets a stranger in by it.
 */
static bool can_lose_a_home(const struct scenario *scenario)
{
	const struct rig *rig = &scenario->rig;

	for (uint32_t i = 0; i < rig->host_count; i++) {
		const struct setup *setup = &rig->hosts[i].setup;

		if (!setup->node.further_nics ||
		    setup->ep.naming != UET_NAME_DRAWN)
			return false;
	}
	return !scenario->victim;
}

void wiring_mend(struct scenario *scenario)
{
	struct rig *rig = &scenario->rig;
	uint8_t spared = can_lose_a_home(scenario) ? roll(scenario, 2) : 0;
	bool follows_mtu = !any_is_strict(rig);

	for (uint32_t i = 0; i < rig->host_count; i++) {
		struct uet_sim_node *node = &rig->hosts[i].node;

		node->admits_only_replies = false;
		node->nics[spared].link = UET_SIM_LINK_UP;
		for (uint8_t nic = 0; nic < UET_SIM_MAX_NICS && !follows_mtu;
		     nic++)
			node->nics[nic].longest = 0;
		trace_links(node);
	}
}
