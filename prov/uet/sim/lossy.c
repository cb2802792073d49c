/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "sim/lossy.h"

#define TRIM_LEN 64
#define BLOCK_PS (20 * UET_SIM_US)

/* Packets in flight are on a list, so that the end of a run can free them. */
static struct uet_sim_packet **link_of(const struct uet_sim_packet *packet)
{
	return (struct uet_sim_packet **) (uintptr_t) packet->scratch[0];
}

static void set_link(struct uet_sim_packet **link,
		     struct uet_sim_packet *packet)
{
	*link = packet;
	if (packet)
		packet->scratch[0] = (uintptr_t) link;
}

static void arrive(struct uet_sim_event *event)
{
	struct uet_sim_packet *packet =
		uet_container_of(event, struct uet_sim_packet, event);

	set_link(link_of(packet), packet->next);
	uet_sim_packet_deliver(packet);
}

/* How long it waits for its NIC, and takes to leave at that NIC's speed. */
static uint64_t time_to_leave(const struct uet_sim_packet *packet)
{
	struct uet_sim_nic *nic = uet_sim_packet_source(packet);
	uint64_t now_ps = uet_sim_now_ps(packet->sim);

	nic->busy_until_ps =
		UET_MAX(nic->busy_until_ps, now_ps) +
		UET_SIM_SEC * 8 * packet->len / nic->net.link_bits_per_s;
	return nic->busy_until_ps - now_ps;
}

static void launch(struct uet_sim_lossy *lossy, struct uet_sim_packet *packet,
		   bool late)
{
	struct uet_sim *sim = lossy->sim;
	uint64_t path = uet_mix(sim->config.seed + packet->entropy);
	uint64_t delay_ps =
		lossy->delay_ps + path % (lossy->path_spread_ps + 1);

	if (lossy->keeps_link_speed)
		delay_ps += time_to_leave(packet);
	if (late)
		delay_ps +=
			uet_rng_next(&sim->rng) % (lossy->faults.late_ps + 1);
	set_link(&packet->next, lossy->flying);
	set_link(&lossy->flying, packet);
	packet->event.fire = arrive;
	uet_sim_schedule(&sim->clock, &packet->event,
			 uet_sim_now_ps(sim) + delay_ps);
}

static void damage(struct uet_sim_lossy *lossy, struct uet_sim_packet *packet)
{
	const struct uet_sim_faults *faults = &lossy->faults;
	struct uet_rng *rng = &lossy->sim->rng;

	if (packet->ect && uet_sim_chance(rng, faults->mark))
		packet->marked = true;
	if (packet->ect && packet->len > 2 * TRIM_LEN &&
	    lossy->sim->nodes[packet->to]->config.sees_trims &&
	    uet_sim_chance(rng, faults->trim)) {
		uet_sim_packet_trim(packet, TRIM_LEN, uet_rng_below(rng, 2));
	} else if (packet->carried && uet_sim_chance(rng, faults->corrupt)) {
		uint32_t bit = uet_rng_below(rng, packet->carried * 8);

		packet->bytes[bit / 8] ^= 1U << bit % 8;
	}
}

static bool is_cut(const struct uet_sim_lossy *lossy,
		   const struct uet_sim_packet *packet)
{
	return UET_MAX(packet->from, packet->to) < UET_SIM_LOSSY_MAX_CUT &&
	       lossy->cut[packet->from] >> packet->to & 1;
}

static void unblock(struct uet_sim_event *event)
{
	const struct uet_sim *sim =
		uet_container_of(event, struct uet_sim_lossy, unblock)->sim;

	for (uint32_t id = 0; id < sim->node_count; id++) {
		for (uint8_t i = 0; i < uet_sim_nic_count(sim->nodes[id]); i++)
			uet_sim_nic_block(&sim->nodes[id]->nics[i], false);
	}
}

static void carry(struct uet_sim_model *model, struct uet_sim_packet *packet)
{
	struct uet_sim_lossy *lossy =
		uet_container_of(model, struct uet_sim_lossy, model);
	const struct uet_sim_faults *faults = &lossy->faults;
	struct uet_sim *sim = lossy->sim;

	lossy->sent++;
	if (uet_sim_chance(&sim->rng, faults->block)) {
		uet_sim_nic_block(uet_sim_packet_source(packet), true);
		if (!uet_sim_event_pending(&lossy->unblock))
			uet_sim_schedule(&sim->clock, &lossy->unblock,
					 uet_sim_now_ps(sim) + BLOCK_PS);
	}
	if ((lossy->inspect && !lossy->inspect(lossy, packet)) ||
	    is_cut(lossy, packet) || uet_sim_chance(&sim->rng, faults->loss)) {
		uet_sim_packet_free(packet);
		return;
	}
	if (uet_sim_chance(&sim->rng, faults->duplicate))
		launch(lossy, uet_sim_packet_clone(packet), true);
	damage(lossy, packet);
	launch(lossy, packet, uet_sim_chance(&sim->rng, faults->late));
}

void uet_sim_lossy_init(struct uet_sim_lossy *lossy, struct uet_sim *sim,
			uint64_t seed)
{
	*lossy = (struct uet_sim_lossy){
		.model.send = carry, .delay_ps = 5 * UET_SIM_US, .sim = sim};
	uet_sim_event_init(&lossy->unblock, unblock);
	uet_sim_init(sim, &(struct uet_sim_config){.seed = seed,
						   .model = &lossy->model});
}

void uet_sim_lossy_fini(struct uet_sim_lossy *lossy)
{
	while (lossy->flying) {
		struct uet_sim_packet *packet = lossy->flying;

		lossy->flying = packet->next;
		uet_sim_packet_free(packet);
	}
	uet_sim_event_cancel(&lossy->unblock);
	uet_sim_fini(lossy->sim);
}

void uet_sim_lossy_partition(struct uet_sim_lossy *lossy, uint64_t side)
{
	for (size_t id = 0; id < UET_SIM_LOSSY_MAX_CUT; id++)
		lossy->cut[id] = side >> id & 1 ? ~side : side;
}
