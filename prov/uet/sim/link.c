/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The lasting faults between a NIC and the model: dead links, small MTUs and
 * firewalls. Each applies to the packets of both directions.
 */
#include "sim/internal.h"

static bool is_report(const struct uet_sim_packet *packet)
{
	return packet->kind >= UET_NET_REFUSED;
}

struct uet_sim_packet *uet_sim_report(const struct uet_sim_packet *packet,
				      enum uet_net_event kind, uint32_t len)
{
	struct uet_sim_packet *report =
		uet_sim_packet_alloc(packet->sim, packet->to, packet->from, 0);

	report->from_nic = packet->to_nic;
	report->to_nic = packet->from_nic;
	report->kind = kind;
	report->len = len;
	return report;
}

static bool fits(const struct uet_sim_nic *nic,
		 const struct uet_sim_packet *packet)
{
	if (!nic->longest || packet->len <= nic->longest)
		return true;
	if (nic->tells_longest)
		uet_sim_packet_send(
			uet_sim_report(packet, UET_NET_TOO_BIG, nic->longest));
	return false;
}

bool uet_sim_link_lets_out(const struct uet_sim_packet *packet)
{
	struct uet_sim_nic *nic = uet_sim_packet_source(packet);

	if (packet->from == packet->to)
		return true;
	if (nic->link == UET_SIM_LINK_DOWN) {
		uet_sim_packet_deliver(
			uet_sim_report(packet, UET_NET_UNREACHABLE, 0));
		return false;
	}
	if (packet->mirrored)
		nic->node->mirrored_to |= UINT64_C(1) << packet->to % 64;
	return nic->link != UET_SIM_LINK_SILENT &&
	       (!packet->sim->config.rails_apart ||
		packet->from_nic == packet->to_nic) &&
	       fits(nic, packet);
}

bool uet_sim_link_lets_in(const struct uet_sim_packet *packet)
{
	const struct uet_sim_node *node = packet->sim->nodes[packet->to];
	const struct uet_sim_nic *nic = &node->nics[packet->to_nic];

	/* What a node tells or sends itself crosses no link. */
	if (packet->kind == UET_NET_UNREACHABLE || packet->from == packet->to)
		return true;
	if (nic->link != UET_SIM_LINK_UP)
		return false;
	if (is_report(packet))
		return true;
	return fits(nic, packet) &&
	       (!node->admits_only_replies ||
		(packet->mirrored &&
		 node->mirrored_to >> packet->from % 64 & 1));
}
