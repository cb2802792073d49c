/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Packets, and the backend that moves them between a core and the model. */
#include <stdlib.h>

#include "sim/internal.h"

/* As the socket backend. */
#define MOST_RX_SOCKETS 17

/* Exact sizes, so that ASan sees a read past the end of a packet. */
static size_t packet_size(uint32_t carried)
{
	return UET_MAX(sizeof(struct uet_sim_packet),
		       offsetof(struct uet_sim_packet, bytes) + carried);
}

struct uet_sim_packet *uet_sim_packet_alloc(struct uet_sim *sim, uint32_t from,
					    uint32_t to, uint32_t len)
{
	struct uet_sim_packet *packet = uet_sim_realloc(NULL, packet_size(len));

	*packet = (struct uet_sim_packet){
		.sim = sim, .from = from, .to = to, .len = len, .carried = len};
	uet_sim_event_init(&packet->event, NULL);
	return packet;
}

struct uet_sim_packet *uet_sim_packet_clone(const struct uet_sim_packet *packet)
{
	size_t size = packet_size(packet->carried);
	struct uet_sim_packet *copy =
		memcpy(uet_sim_realloc(NULL, size), packet, size);

	uet_sim_event_init(&copy->event, NULL);
	copy->next = NULL;
	return copy;
}

void uet_sim_packet_free(struct uet_sim_packet *packet)
{
	uet_sim_event_cancel(&packet->event);
	free(packet);
}

void uet_sim_packet_send(struct uet_sim_packet *packet)
{
	struct uet_sim_model *model = packet->sim->config.model;

	model->send(model, packet);
}

void uet_sim_packet_trim(struct uet_sim_packet *packet, uint32_t len,
			 bool last_hop)
{
	packet->len = UET_MIN(packet->len, len);
	packet->carried = UET_MIN(packet->carried, len);
	packet->kind = last_hop ? UET_NET_TRIMMED_LASTHOP : UET_NET_TRIMMED;
}

static uint16_t source_port(uint16_t entropy, bool mirrored)
{
	return mirrored ? UET_UDP_PORT : UET_SIM_FIRST_PORT + entropy;
}

uint16_t uet_sim_packet_source_port(const struct uet_sim_packet *packet)
{
	return source_port(packet->entropy, packet->mirrored);
}

void uet_sim_packet_prefix(const struct uet_sim_packet *packet,
			   struct uet_net_prefix *prefix)
{
	const struct uet_sim *sim = packet->sim;
	struct uet_net_addr from =
		uet_sim_addr(sim, packet->from, packet->from_nic);
	struct uet_net_addr to = uet_sim_addr(sim, packet->to, packet->to_nic);

	uet_net_prefix_fill(prefix, &from, uet_sim_packet_source_port(packet),
			    &to, UET_UDP_PORT);
}

static void enqueue(struct uet_sim_nic *nic, struct uet_sim_packet *packet)
{
	struct uet_sim_node *node = nic->node;
	const struct uet_sim_cpu *cpu = node->task.cpu;
	uint64_t now_ps = uet_sim_now_ps(node->sim);

	/* A paused kernel stamps the packet only once it runs again. */
	packet->scratch[0] =
		cpu ? uet_sim_pauses_resume_ps(&cpu->config.pauses, now_ps)
		    : now_ps;
	packet->next = NULL;
	*(nic->rx_head ? &nic->rx_tail->next : &nic->rx_head) = packet;
	nic->rx_tail = packet;
	nic->rx_bytes += packet->len;
	nic->rx_packets++;
	uet_sim_node_wake_by(node, now_ps + node->config.wake_ps);
}

static bool finds_room(const struct uet_sim_nic *nic)
{
	struct uet_sim_node *node = nic->node;

	if (!node->config.rx_buffer_bytes)
		return nic->rx_bytes < node->config.rx_capacity;
	if (nic->rx_bytes + nic->rx_packets * UET_SIM_PACKET_OVERHEAD <
	    (size_t) node->config.rx_buffer_bytes * nic->rx_sockets)
		return true;
	node->env.stats.drop_socket_full++;
	return false;
}

void uet_sim_packet_deliver(struct uet_sim_packet *packet)
{
	struct uet_sim_node *node = packet->sim->nodes[packet->to];
	struct uet_sim_nic *nic = &node->nics[packet->to_nic];

	if (!uet_sim_link_lets_in(packet)) {
		uet_sim_packet_free(packet);
	} else if (node->receive) {
		node->receive(node, packet);
	} else if (node->ses && finds_room(nic)) {
		enqueue(nic, packet);
	} else {
		if (!node->ses && node->config.refuses &&
		    packet->kind < UET_NET_REFUSED)
			uet_sim_packet_send(
				uet_sim_report(packet, UET_NET_REFUSED, 0));
		uet_sim_packet_free(packet);
	}
}

static struct uet_sim_nic *nic_of(struct uet_net *net)
{
	return uet_container_of(net, struct uet_sim_nic, net);
}

static void net_prefix(struct uet_net *net, const struct uet_net_route *route,
		       struct uet_net_prefix *prefix)
{
	uet_net_prefix_fill(prefix, &net->addr,
			    source_port(route->entropy, route->mirrored),
			    &route->peer, UET_UDP_PORT);
}

/* A real backend would send garbage, or nothing, for any other burst. */
static void check_burst(const struct uet_sim_nic *nic,
			const struct uet_net_burst *burst)
{
	const struct uet_sim_node *node = nic->node;
	size_t len = 0;

	for (uint32_t i = 0; i < burst->piece_count; i++)
		len += burst->pieces[i].len;
	if (len != burst->len || !burst->packet_len ||
	    len > UET_NET_MAX_BURST_BYTES ||
	    burst->piece_count > UET_NET_MAX_PIECES ||
	    burst->packets != uet_div_up(len, burst->packet_len) ||
	    burst->packets > nic->net.max_burst_packets ||
	    UET_MIN(len, burst->packet_len) > nic->net.max_packet_len ||
	    (!burst->route.reply &&
	     burst->route.entropy >= nic->net.entropy_count))
		uet_sim_fail(node->sim,
			     "node %u sent a bad burst: %u packets of %u, %u "
			     "bytes, %zu in its pieces, entropy %u",
			     node->id, burst->packets, burst->packet_len,
			     burst->len, len, burst->route.entropy);
}

static void on_departure(struct uet_sim_event *event)
{
	struct uet_sim_packet *packet =
		uet_container_of(event, struct uet_sim_packet, event);

	if (packet->sim->node_count)
		uet_sim_packet_send(packet);
	else
		uet_sim_packet_free(packet);
}

/* The packet leaves once the simulation has caught up with its sender. */
static void depart(const struct uet_sim_node *node,
		   struct uet_sim_packet *packet)
{
	if (node->task.now_ps <= uet_sim_now_ps(node->sim)) {
		uet_sim_packet_send(packet);
		return;
	}
	uet_sim_event_init(&packet->event, on_departure);
	uet_sim_schedule(&node->sim->clock, &packet->event, node->task.now_ps);
}

static void charge_send(struct uet_sim_node *node, uint32_t len)
{
	const struct uet_sim_costs *costs = &node->task.cpu->config.costs;

	uet_sim_task_spend(node, costs->send_ps + len * costs->send_byte_ps);
}

static void net_send(struct uet_net *net, const struct uet_net_burst *burst)
{
	struct uet_sim_nic *nic = nic_of(net);
	struct uet_sim_node *node = nic->node;
	struct uet_sim *sim = node->sim;
	const struct uet_sim_nic *to = uet_sim_nic_at(sim, &burst->route.peer);

	check_burst(nic, burst);
	if (node->task.cpu)
		charge_send(node, burst->len);
	if (!to)
		return;
	for (uint32_t at = 0; at < burst->len; at += burst->packet_len) {
		uint32_t len = UET_MIN(burst->packet_len, burst->len - at);
		bool skip = sim->config.skip_payload && len > UET_SIM_WHOLE_LEN;
		struct uet_sim_packet *packet =
			uet_sim_packet_alloc(sim, node->id, to->node->id,
					     skip ? UET_SIM_HEADERS_LEN : len);

		packet->from_nic = nic - node->nics;
		packet->to_nic = to - to->node->nics;
		packet->len = len;
		packet->mirrored = burst->route.mirrored;
		packet->entropy = burst->route.entropy;
		packet->dscp = burst->route.dscp;
		packet->ect = burst->route.ect;
		packet->reply = burst->route.reply;
		uet_net_burst_copy(burst, at, packet->bytes, packet->carried);
		if (uet_sim_link_lets_out(packet))
			depart(node, packet);
		else
			uet_sim_packet_free(packet);
	}
}

static struct uet_sim_packet *dequeue(struct uet_sim_nic *nic)
{
	struct uet_sim_packet *packet = nic->rx_head;

	nic->rx_head = packet->next;
	nic->rx_bytes -= packet->len;
	nic->rx_packets--;
	return packet;
}

/* Whether `next` may follow a run of packets of packet_len bytes. */
static bool joins(const struct uet_sim_packet *run, uint32_t packet_len,
		  const struct uet_sim_packet *next)
{
	return next && next->len && next->len <= packet_len &&
	       run->len % packet_len == 0 &&
	       run->len / packet_len < UET_NET_MAX_BURST_PACKETS &&
	       run->len + next->len <= UET_NET_MAX_BURST_BYTES &&
	       run->kind == UET_NET_PACKETS && next->kind == UET_NET_PACKETS &&
	       run->from == next->from && run->from_nic == next->from_nic &&
	       run->mirrored == next->mirrored &&
	       run->entropy == next->entropy && run->dscp == next->dscp &&
	       run->marked == next->marked;
}

/* Gives the packet `len` real bytes, the new ones zero. It may move. */
static struct uet_sim_packet *extend(struct uet_sim_packet *packet,
				     uint32_t len)
{
	if (packet->carried == len)
		return packet;
	packet = uet_sim_realloc(packet, packet_size(len));
	uet_sim_event_init(&packet->event, NULL);
	memset(packet->bytes + packet->carried, 0, len - packet->carried);
	packet->len = packet->carried = len;
	return packet;
}

static void lend(struct uet_sim_nic *nic, struct uet_net_rx *rx)
{
	const struct uet_sim_node *node = nic->node;
	struct uet_sim *sim = node->sim;
	struct uet_sim_packet *run = dequeue(nic);
	uint32_t packet_len = run->len;

	run = extend(run, packet_len);
	while (node->config.coalesce && joins(run, packet_len, nic->rx_head)) {
		struct uet_sim_packet *next = dequeue(nic);
		uint32_t at = run->len;

		run = extend(run, at + next->len);
		memcpy(run->bytes + at, next->bytes, next->carried);
		uet_sim_packet_free(next);
	}
	*rx = (struct uet_net_rx){
		.event = run->kind,
		.peer = uet_sim_addr(sim, run->from, run->from_nic),
		.entropy = run->entropy,
		.dscp = run->dscp,
		.marked = run->marked,
		.mirrored = run->mirrored,
		.data = run->bytes,
		.len = run->len,
		.packet_len = packet_len,
		.arrival_ns =
			node->config.epoch_ns + run->scratch[0] / UET_SIM_NS,
	};
	uet_sim_packet_prefix(run, &rx->prefix);
	run->next = sim->lent;
	sim->lent = run;
}

static void charge_recv(struct uet_sim_node *node, const struct uet_net_rx *rx,
			size_t count)
{
	const struct uet_sim_costs *costs = &node->task.cpu->config.costs;
	uint64_t work_ps = UET_MAX(count, 1) * costs->recv_ps;

	for (size_t i = 0; i < count; i++)
		work_ps += rx[i].len * costs->recv_byte_ps;
	uet_sim_task_spend(node, work_ps);
}

static size_t net_recv(struct uet_net *net, struct uet_net_rx *rx, size_t max)
{
	struct uet_sim_nic *nic = nic_of(net);
	size_t count = 0;

	uet_sim_backend_settle(nic->node->sim);
	while (count < max && nic->rx_head)
		lend(nic, &rx[count++]);
	net->rx_more = nic->rx_head != NULL;
	if (nic->node->task.cpu)
		charge_recv(nic->node, rx, count);
	return count;
}

static bool net_arm(struct uet_net *net)
{
	return !nic_of(net)->rx_head;
}

/* Senders spread unevenly, so only a part of the sockets' room counts. */
static void net_grow(struct uet_net *net, uint64_t capacity)
{
	struct uet_sim_nic *nic = nic_of(net);
	const struct uet_sim_node_config *config = &nic->node->config;
	uint64_t most = (uint64_t) config->rx_capacity * MOST_RX_SOCKETS /
			uet_net_unevenness(capacity);

	if (!config->rx_buffer_bytes)
		return;
	nic->rx_sockets = MOST_RX_SOCKETS;
	net->rx_capacity = UET_MIN(UET_MIN(capacity, most), UINT32_MAX);
}

static void net_knock(struct uet_net *net, const struct uet_net_addr *peer)
{
	struct uet_sim_node *node = nic_of(net)->node;
	const struct uet_sim_nic *to = uet_sim_nic_at(node->sim, peer);
	struct uet_sim_packet *report;

	if (!to || to->node->ses || to->node->receive)
		return;
	report = uet_sim_packet_alloc(node->sim, to->node->id, node->id, 0);
	report->kind = UET_NET_GONE;
	uet_sim_packet_send(report);
}

static void net_close(struct uet_net *net)
{
	struct uet_sim_nic *nic = nic_of(net);

	while (nic->rx_head)
		uet_sim_packet_free(dequeue(nic));
	net->rx_more = false;
}

static const struct uet_net_ops ops = {
	.prefix = net_prefix,
	.send = net_send,
	.recv = net_recv,
	.arm = net_arm,
	.grow = net_grow,
	.knock = net_knock,
	.forget = net_close,
	.close = net_close,
};

static void nic_init(struct uet_sim_node *node, uint8_t index)
{
	const struct uet_sim_node_config *config = &node->config;
	uint64_t bits_per_s = index && config->further_bits_per_s[index - 1]
				      ? config->further_bits_per_s[index - 1]
				      : config->link_bits_per_s;

	node->nics[index].node = node;
	node->nics[index].rx_sockets = 1;
	node->nics[index].net = (struct uet_net){
		.ops = &ops,
		.addr = uet_sim_addr(node->sim, node->id, index),
		.max_packet_len = config->max_packet_len,
		.max_burst_packets = config->max_burst_packets,
		.entropy_count = config->entropy_count,
		.rx_capacity = config->rx_capacity,
		.link_bits_per_s = bits_per_s,
		.claimed_bits_per_s = bits_per_s,
		.subnet_bits = uet_sim_subnet_bits(node->sim),
		.can_mirror = true,
		.takes_knocks = config->refuses,
		.sees_trims = config->sees_trims,
		.wait_fd = -1,
	};
}

void uet_sim_backend_init(struct uet_sim_node *node)
{
	for (uint8_t i = 0; i < uet_sim_nic_count(node); i++)
		nic_init(node, i);
}

void uet_sim_backend_drain(struct uet_sim_node *node)
{
	for (uint8_t i = 0; i < uet_sim_nic_count(node); i++)
		net_close(&node->nics[i].net);
}

bool uet_sim_backend_has_packets(const struct uet_sim_node *node)
{
	for (uint8_t i = 0; i < uet_sim_nic_count(node); i++) {
		if (node->nics[i].rx_head)
			return true;
	}
	return false;
}

void uet_sim_backend_settle(struct uet_sim *sim)
{
	while (sim->lent) {
		struct uet_sim_packet *packet = sim->lent;

		sim->lent = packet->next;
		uet_sim_packet_free(packet);
	}
}
