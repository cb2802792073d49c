/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A node's life, and the loop that drives its core. */
#include "sim/internal.h"

void uet_sim_node_config_default(struct uet_sim_node_config *config)
{
	*config = (struct uet_sim_node_config){
		.max_packet_len = 4096 + 256,
		.max_burst_packets = 1,
		.entropy_count = 64,
		.rx_capacity = 16 * UET_MIB,
		.link_bits_per_s = UINT64_C(100000000000),
		.poll_ps = 10 * UET_SIM_NS,
		.epoch_ns = UET_SEC,
	};
}

void uet_sim_node_wake_by(struct uet_sim_node *node, uint64_t due_ps)
{
	if (node->paused || !node->ses)
		return;
	if (!uet_sim_event_pending(&node->wake) || due_ps < node->wake.due_ps)
		uet_sim_schedule(&node->sim->clock, &node->wake, due_ps);
}

uint64_t uet_sim_node_due_ps(const struct uet_sim_node *node)
{
	uint64_t due_ns, due_ps;

	if (!node->ses)
		return UET_NEVER;
	if (node->spins_left)
		return 0;
	if (node->config.memory_group &&
	    (!uet_ses_arm(node->ses) || uet_sim_shm_has_events(node)))
		return 0;
	if (uet_sim_backend_has_packets(node))
		return 0;
	due_ns = uet_ses_deadline(node->ses);
	due_ns -= UET_MIN(due_ns, node->config.epoch_ns);
	return __builtin_mul_overflow(due_ns, UET_SIM_NS, &due_ps) ? UET_NEVER
								   : due_ps;
}

void uet_sim_node_poke(struct uet_sim_node *node)
{
	uint64_t soon_ps = uet_sim_now_ps(node->sim) + node->config.poll_ps;
	uint64_t due_ps = uet_sim_node_due_ps(node);

	if (due_ps != UET_NEVER)
		uet_sim_node_wake_by(node, UET_MAX(due_ps, soon_ps));
}

void uet_sim_node_pass(struct uet_sim_node *node)
{
	bool came = false;

	/* It has slept, so any of its NICs may have packets. */
	if (node->config.further_nics && !node->spins_left)
		(void) uet_ses_arm(node->ses);
	if (!uet_ses_skim(node->ses, &came))
		came = uet_ses_progress(node->ses);
	if (came)
		node->spins_left = node->config.spins;
	else if (node->spins_left)
		node->spins_left--;
	if (node->turn)
		node->turn(node);
}

static void run(struct uet_sim_event *event)
{
	struct uet_sim_node *node =
		uet_container_of(event, struct uet_sim_node, wake);

	if (node->task.cpu) {
		uet_sim_task_wake(node);
	} else {
		uet_sim_node_pass(node);
		uet_sim_node_poke(node);
	}
}

void uet_sim_node_add(struct uet_sim *sim, struct uet_sim_node *node,
		      const struct uet_sim_node_config *config)
{
	uint32_t id = sim->node_count++;

	/* The table doubles whenever its length is a power of two. */
	if (!(id & (id - 1)))
		sim->nodes = uet_sim_realloc(
			sim->nodes, UET_MAX(2 * (size_t) id, 1) *
					    sizeof(struct uet_sim_node *));
	sim->nodes[id] = node;
	*node = (struct uet_sim_node){.sim = sim, .id = id, .config = *config};
	uet_sim_event_init(&node->wake, run);
	uet_list_init(&node->task.link);
	uet_sim_env_init(node);
	uet_sim_backend_init(node);
	uet_sim_shm_init(node);
}

int uet_sim_node_start(struct uet_sim_node *node,
		       const struct uet_ses_config *config, struct uet_tss *tss)
{
	int error = uet_ses_open(config, &node->env, &node->nics[0].net, tss,
				 &node->ses);

	for (uint8_t i = 1; i < uet_sim_nic_count(node) && !error; i++)
		error = uet_ses_add_rail(node->ses, &node->nics[i].net,
					 node->config.lists_nics);
	if (node->config.memory_group && !error)
		error = uet_ses_add_shm(node->ses, &node->shm.shm);
	uet_sim_node_poke(node);
	return error;
}

static void halt(struct uet_sim_node *node)
{
	node->ses = NULL;
	node->paused = false;
	uet_sim_event_cancel(&node->wake);
	uet_sim_task_leave(node);
	uet_sim_backend_drain(node);
	uet_sim_shm_hang_up_all(node);
	node->spins_left = 0;
}

void uet_sim_node_stop(struct uet_sim_node *node)
{
	if (node->ses)
		uet_ses_close(node->ses);
	halt(node);
}

void uet_sim_node_kill(struct uet_sim_node *node)
{
	halt(node);
	uet_sim_env_reclaim(node);
}

void uet_sim_node_pause(struct uet_sim_node *node, bool paused)
{
	node->paused = paused;
	if (paused)
		uet_sim_task_leave(node);
	uet_sim_event_cancel(&node->wake);
	uet_sim_node_poke(node);
}

void uet_sim_nic_block(struct uet_sim_nic *nic, bool blocked)
{
	if (nic->net.tx_blocked && !blocked)
		uet_sim_node_wake_by(nic->node, uet_sim_now_ps(nic->node->sim));
	nic->net.tx_blocked = blocked;
}
