/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Queues and wires. A packet waits in a queue on its event's link, which is
 * free as long as no event is due, and knows its last port by scratch[1].
 */
#include "sim/fabric/fabric.h"
#include "sim/lossy.h"

/* What a switch leaves of the UET headers. */
#define TRIMMED_LEN 16

static uint32_t wire_bytes(const struct uet_sim_packet *packet)
{
	return packet->len + UET_FABRIC_FRAMING;
}

static bool is_data(const struct uet_sim_packet *packet)
{
	return packet->kind == UET_NET_PACKETS &&
	       (packet->ect || packet->len > UET_SIM_WHOLE_LEN);
}

static void push(struct uet_fabric_queue *queue, struct uet_sim_packet *packet)
{
	uet_list_append(&queue->packets, &packet->event.link);
	queue->bytes += wire_bytes(packet);
}

static struct uet_sim_packet *take(struct uet_fabric_queue *queue,
				   struct uet_list *link)
{
	struct uet_sim_packet *packet =
		uet_container_of(link, struct uet_sim_packet, event.link);

	uet_list_remove(link);
	queue->bytes -= wire_bytes(packet);
	return packet;
}

static void mark(struct uet_fabric_port *port, struct uet_sim_packet *packet)
{
	struct uet_fabric *fabric = port->fabric;
	double excess = (double) port->data.bytes / port->speed -
			fabric->mark_low_bytes;
	double ramp = fabric->mark_high_bytes - fabric->mark_low_bytes;

	if (!packet->ect || packet->marked)
		return;
	if (port->marks_all) {
		packet->marked = true;
		fabric->marked++;
		return;
	}
	if (excess <= 0 || !fabric->config.marks ||
	    port->from_tier == UET_TIER_HOST ||
	    (port->to_tier == UET_TIER_HOST && !fabric->config.marks_last_hop))
		return;
	packet->marked = excess >= ramp ||
			 uet_sim_chance(&fabric->sim->rng, excess / ramp);
	fabric->marked += packet->marked;
}

static bool loses(struct uet_fabric_port *port,
		  const struct uet_sim_packet *packet)
{
	struct uet_fabric *fabric = port->fabric;
	uint64_t now_ps = uet_sim_now_ps(fabric->sim);

	if (now_ps >= port->dead_from_ps && now_ps < port->dead_until_ps)
		return true;
	return port->to_tier == UET_TIER_HOST && is_data(packet) &&
	       uet_sim_chance(&fabric->sim->rng, fabric->config.loss);
}

static void transmit(struct uet_fabric_port *port)
{
	struct uet_fabric *fabric = port->fabric;
	struct uet_sim_clock *clock = &fabric->sim->clock;
	struct uet_fabric_queue *queue =
		port->control.bytes ? &port->control : &port->data;
	uint64_t resume_ps =
		uet_sim_pauses_resume_ps(&port->pauses, clock->now_ps);
	struct uet_sim_packet *packet;

	if (resume_ps > clock->now_ps) {
		uet_sim_schedule(clock, &port->free_again, resume_ps);
		return;
	}
	packet = take(queue, queue->packets.next);
	if (queue == &port->data)
		mark(port, packet);
	port->sent_bytes += wire_bytes(packet);
	port->busy_until_ps = clock->now_ps + (uint64_t) (port->ps_per_byte *
							  wire_bytes(packet));
	if (loses(port, packet)) {
		fabric->lost++;
		uet_sim_packet_free(packet);
	} else {
		packet->scratch[1] = port - fabric->ports;
		uet_sim_schedule(clock, &packet->event,
				 port->busy_until_ps + port->delay_ps);
	}
	if (port->control.bytes || port->data.bytes ||
	    port->from_tier == UET_TIER_HOST)
		uet_sim_schedule(clock, &port->free_again, port->busy_until_ps);
}

static void release_senders(struct uet_fabric_port *port)
{
	const struct uet_fabric *fabric = port->fabric;
	size_t ranks = fabric->config.ranks_per_host;

	port->holds_senders = false;
	for (size_t i = 0; i < ranks; i++)
		uet_sim_nic_block(
			fabric->sim->nodes[port->from * ranks + i]->nics,
			false);
}

static void on_free_again(struct uet_sim_event *event)
{
	struct uet_fabric_port *port =
		uet_container_of(event, struct uet_fabric_port, free_again);

	if (port->holds_senders &&
	    port->data.bytes <= port->fabric->config.host_queue_bytes / 2)
		release_senders(port);
	if (port->control.bytes || port->data.bytes)
		transmit(port);
}

static void kick(struct uet_fabric_port *port)
{
	struct uet_sim_clock *clock = &port->fabric->sim->clock;

	if (uet_sim_event_pending(&port->free_again) ||
	    !(port->control.bytes || port->data.bytes))
		return;
	if (clock->now_ps >= port->busy_until_ps)
		transmit(port);
	else
		uet_sim_schedule(clock, &port->free_again, port->busy_until_ps);
}

/* The packet that a full data queue turns away: this one or its last. */
static struct uet_sim_packet *displace(struct uet_fabric_port *port,
				       struct uet_sim_packet *packet)
{
	struct uet_sim_packet *last;

	if (uet_rng_next(&port->fabric->sim->rng) & 1)
		return packet;
	last = take(&port->data, port->data.packets.prev);
	push(&port->data, packet);
	return last;
}

static void enqueue(struct uet_fabric_port *port, struct uet_sim_packet *packet)
{
	struct uet_fabric *fabric = port->fabric;
	double room = fabric->queue_bytes * port->speed;

	if (is_data(packet)) {
		if (!port->data.bytes ||
		    (double) (port->data.bytes + wire_bytes(packet)) <= room) {
			push(&port->data, packet);
			return;
		}
		packet = displace(port, packet);
		if (fabric->config.trims) {
			uet_sim_packet_trim(packet, TRIMMED_LEN,
					    port->to_tier == UET_TIER_HOST);
			fabric->trimmed++;
		}
	}
	if (is_data(packet) || (double) port->control.bytes > 2 * room) {
		fabric->dropped++;
		uet_sim_packet_free(packet);
	} else {
		push(&port->control, packet);
	}
}

static void on_arrival(struct uet_sim_event *event)
{
	struct uet_sim_packet *packet =
		uet_container_of(event, struct uet_sim_packet, event);
	struct uet_fabric *fabric = uet_container_of(packet->sim->config.model,
						     struct uet_fabric, model);
	struct uet_fabric_port *port = &fabric->ports[packet->scratch[1]];

	if (!packet->sim->node_count) {
		uet_sim_packet_free(packet);
	} else if (port->to_tier == UET_TIER_HOST) {
		uet_sim_packet_deliver(packet);
	} else {
		port = uet_fabric_route(fabric, port->to_tier, port->to,
					packet);
		enqueue(port, packet);
		kick(port);
	}
}

static void on_loopback(struct uet_sim_event *event)
{
	struct uet_sim_packet *packet =
		uet_container_of(event, struct uet_sim_packet, event);

	if (packet->sim->node_count)
		uet_sim_packet_deliver(packet);
	else
		uet_sim_packet_free(packet);
}

/*
 * A host's own link loses nothing: it pushes back, one burst at a time. Packets
 * between the ranks of one host use no link.
 */
void uet_fabric_send(struct uet_sim_model *model, struct uet_sim_packet *packet)
{
	struct uet_fabric *fabric =
		uet_container_of(model, struct uet_fabric, model);
	uint32_t host = uet_fabric_host_of(fabric, packet->from);
	struct uet_fabric_port *port = &fabric->up[UET_TIER_HOST][host];

	if (host == uet_fabric_host_of(fabric, packet->to)) {
		uet_sim_event_init(&packet->event, on_loopback);
		uet_sim_schedule(&fabric->sim->clock, &packet->event, 0);
		return;
	}
	uet_census_note(&fabric->census, packet);
	uet_sim_event_init(&packet->event, on_arrival);
	push(is_data(packet) ? &port->data : &port->control, packet);
	if (is_data(packet) &&
	    port->data.bytes > fabric->config.host_queue_bytes) {
		uet_sim_nic_block(uet_sim_packet_source(packet), true);
		port->holds_senders = true;
	}
	kick(port);
}

void uet_fabric_port_init(struct uet_fabric_port *port)
{
	uet_list_init(&port->data.packets);
	uet_list_init(&port->control.packets);
	uet_sim_event_init(&port->free_again, on_free_again);
}

static void drain(struct uet_fabric_queue *queue)
{
	while (queue->bytes)
		uet_sim_packet_free(take(queue, queue->packets.next));
}

void uet_fabric_port_fini(struct uet_fabric_port *port)
{
	uet_sim_event_cancel(&port->free_again);
	drain(&port->data);
	drain(&port->control);
}
