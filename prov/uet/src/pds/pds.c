/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opening and closing the sublayer, and its progress pass. */
#include "pds/pdc.h"

#include <errno.h>

#define TIMERS_PER_PASS 64
/* Unread ACKs may settle a timer, but a flood must not put it off for good. */
#define TIMER_GRACE_NS UET_MS
/* A timer this late means that the process was stopped. */
#define STOPPED_NS (UET_SEC / 2)
#define POOL_CACHE_BYTES (512 * UET_KIB)

void uet_pds_config_default(struct uet_pds_config *config)
{
	*config = (struct uet_pds_config){
		.crc = true,
		.control_dscp = 46,
		.max_payload = UET_PAYLOAD_MAX,
		.default_mpr = 1,
		.max_ack_data = UET_ACK_DATA_USUAL,
		.max_burst = UET_NET_MAX_BURST_PACKETS,
		.peer_timeout_ns = 300 * UET_SEC,
		.idle_timeout_ns = 600 * UET_SEC,
		.ack_hold_ns = 200 * UET_US,
		.reorder_limit = 256 * UET_MIB,
		.max_pdcs = 131072,
		.max_half_open = 16384,
		.psn_limit = UINT32_C(1) << 30,
	};
	uet_cms_config_default(&config->cms);
}

static bool size_packets(struct uet_pds *pds)
{
	bool credit = pds->config.cms.cc & UET_CC_RCCC;
	uint32_t headers = (credit ? UET_PDS_CC_REQ_LEN : UET_PDS_REQ_LEN) +
			   UET_SES_REQ_STD_LEN + pds->output.overhead;
	uint32_t room = pds->net->max_packet_len;

	if (room < headers + UET_SES_AMO_LEN + UET_PAYLOAD_MIN)
		return false;
	room -= headers + UET_SES_AMO_LEN;
	room = UET_MIN(room, UET_MIN(pds->config.max_payload, UET_PAYLOAD_MAX));
	pds->payload_mtu = uet_payload_round_down(room);
	pds->max_packet_len =
		UET_MIN(pds->net->max_packet_len,
			pds->payload_mtu + UET_MAX_PACKET_HEADERS);
	pds->request_overhead = headers + UET_NOMINAL_EXTRA;
	return pds->payload_mtu >= UET_PAYLOAD_MIN;
}

static void init_cms(struct uet_pds *pds)
{
	const struct uet_net *net = pds->net;
	uint32_t packet_bytes = pds->payload_mtu + pds->request_overhead;
	uint32_t fit =
		UET_NET_MAX_BURST_BYTES / (packet_bytes - UET_NOMINAL_EXTRA);
	const struct uet_cms_link link = {
		.bits_per_s = net->link_bits_per_s,
		.packet_bytes = packet_bytes,
		.burst_packets = UET_MIN(
			UET_MIN(net->max_burst_packets, pds->config.max_burst),
			fit),
		.entropy_count = net->entropy_count,
		.rx_capacity = net->rx_capacity,
		/* A sealed packet that was trimmed cannot be read. */
		.sees_trims = net->sees_trims && !pds->output.tss,
	};

	uet_cms_init(&pds->cms, pds->env, &pds->config.cms, &link);
}

static void init_tables(struct uet_pds *pds)
{
	struct uet_env *env = pds->env;

	pds->rng.state = env->random(env);
	pds->hash_salt = env->random(env);
	uet_hash_init(&pds->peers, env);
	uet_hash_init(&pds->hosts, env);
	uet_hash_init(&pds->aliases, env);
	uet_hash_init(&pds->pdcs_by_id, env);
	uet_hash_init(&pds->pdcs_by_name, env);
	for (size_t group = 0; group < UET_GROUPS; group++)
		uet_list_init(&pds->pdcs[group]);
	uet_list_init(&pds->ready_peers);
	uet_list_init(&pds->blocked_peers);
	uet_list_init(&pds->owing_pdcs);
	uet_list_init(&pds->stalled_pdcs);
	uet_pool_init(&pds->sent_packets, env, sizeof(struct uet_sent),
		      POOL_CACHE_BYTES);
	uet_pool_init(&pds->small_kept, env,
		      sizeof(struct uet_kept) + UET_SMALL_KEPT_BYTES,
		      POOL_CACHE_BYTES);
	uet_pool_init(&pds->large_kept, env,
		      sizeof(struct uet_kept) + UET_SES_REQ_MAX_LEN +
			      UET_MAX(pds->payload_mtu, UET_PAYLOAD_ASSUMED),
		      2 * POOL_CACHE_BYTES);
}

int uet_pds_open(const struct uet_pds_config *config, struct uet_env *env,
		 struct uet_net *net, struct uet_tss *tss,
		 struct uet_pds_upper *upper, struct uet_pds **pds)
{
	struct uet_pds *made = uet_zalloc(env, sizeof(*made));
	int err = -ENOMEM;

	if (!made)
		return err;
	made->env = env;
	made->net = net;
	made->upper = upper;
	made->capacity_for_one = net->rx_capacity;
	made->config = *config;
	uet_batch_init(made);
	uet_pds_init_rail(made, net, config->home_listed);
	if (!uet_output_init(&made->output, env, net, tss, config->crc))
		goto fail;
	err = -EMSGSIZE;
	if (!size_packets(made))
		goto fail;
	init_tables(made);
	uet_conduits_init(made);
	init_cms(made);
	made->intact_since_ns = uet_pds_read_clock(made);
	made->syns_known_since_ns = made->intact_since_ns;
	uet_patience_init(made);
	*pds = made;
	return 0;
fail:
	uet_output_fini(&made->output);
	uet_free(env, made);
	return err;
}

/* Frees the peers that only a challenge had made. */
static void release_held_peers(struct uet_pds *pds)
{
	for (size_t i = 0; i <= pds->peers.mask; i++) {
		uet_list_for_each_safe(at, &pds->peers.buckets[i]) {
			struct uet_peer *peer = uet_container_of(
				at, struct uet_peer, node.link);

			if (peer->set)
				uet_paths_release_peer(peer->set);
		}
	}
}

void uet_pds_close(struct uet_pds *pds)
{
	struct uet_pdc *pdc;

	pds->shutting_down = true;
	for (size_t group = 0; group < UET_GROUPS; group++) {
		while ((pdc = uet_list_first(&pds->pdcs[group], struct uet_pdc,
					     link)))
			uet_pdc_end(pdc, UET_CAUSE_CANCELLED);
	}
	uet_conduits_fini(pds);
	release_held_peers(pds);
	uet_pds_free_pieces(pds);
	UET_ASSERT(!pds->live_pdcs && !pds->half_open && !pds->peers.count);
	UET_ASSERT(!pds->reorder_bytes && !pds->kept_responses);
	uet_hash_fini(&pds->peers);
	uet_hash_fini(&pds->hosts);
	uet_hash_fini(&pds->aliases);
	uet_hash_fini(&pds->pdcs_by_id);
	uet_hash_fini(&pds->pdcs_by_name);
	uet_pool_fini(&pds->sent_packets);
	uet_pool_fini(&pds->small_kept);
	uet_pool_fini(&pds->large_kept);
	uet_output_fini(&pds->output);
	uet_free(pds->env, pds);
}

bool uet_pds_quiet(const struct uet_pds *pds)
{
	return !pds->live_pdcs;
}

static void resume_stalled(struct uet_pds *pds)
{
	struct uet_list stalled;
	struct uet_pdc *pdc;

	pds->resume = false;
	uet_list_init(&stalled);
	uet_list_splice(&stalled, &pds->stalled_pdcs);
	uet_pds_read_clock(pds);
	while ((pdc = uet_list_first(&stalled, struct uet_pdc,
				     rx.stalled_link))) {
		uet_pdc_drain(pdc);
		uet_pdc_arm_timer(pdc);
	}
}

void uet_pds_send_backlogs(struct uet_pds *pds, uint64_t least_backlog)
{
	if (pds->batch.held_ns)
		uet_batch_end_hold(pds);
	if (pds->resume) {
		uet_output_flush(&pds->output);
		resume_stalled(pds);
	}
	if (!uet_list_empty(&pds->conduits.ready))
		uet_conduits_transmit(pds);
	uet_pds_transmit(pds, least_backlog);
	uet_pds_send_owed(pds);
	uet_output_flush(&pds->output);
}

void uet_pds_flush(struct uet_pds *pds)
{
	pds->batch.run.waiting = 0;
	uet_pds_send_backlogs(pds, 0);
}

static void run_timers(struct uet_pds *pds)
{
	uint64_t due_ns = uet_timers_deadline(&pds->timers);

	if (due_ns > pds->now_ns ||
	    (uet_pds_has_unread(pds) && pds->now_ns - due_ns < TIMER_GRACE_NS))
		return;
	if (pds->now_ns - due_ns >
	    UET_MIN(STOPPED_NS, pds->config.peer_timeout_ns / 2))
		pds->woke_ns = pds->now_ns;
	uet_timers_run(&pds->timers, pds->now_ns, TIMERS_PER_PASS);
	uet_pds_forget_excess(pds);
}

/* Asks the backend for more room if the senders' shares have become small. */
static void fit_capacity(struct uet_pds *pds)
{
	struct uet_net *net = pds->net;
	uint64_t wanted = uet_cms_wanted_capacity(&pds->cms);

	if (wanted > net->rx_capacity && net->ops->grow)
		net->ops->grow(net, wanted);
	if (net->rx_capacity != uet_cms_capacity(&pds->cms))
		uet_cms_set_capacity(&pds->cms, net->rx_capacity);
}

static void run_deadlines(struct uet_pds *pds)
{
	run_timers(pds);
	if (uet_cms_deadline(&pds->cms) <= pds->now_ns)
		uet_pds_grant_credit(pds);
}

bool uet_pds_progress(struct uet_pds *pds)
{
	struct uet_net_rx rx[UET_RX_BATCH];
	bool streaming, further, local;
	uint64_t rest_ns;
	size_t count;

	uet_batch_begin_pass(pds);
	rest_ns = uet_pds_rails_rest_ns(pds);
	uet_conduits_allow_skims(pds, rest_ns);
	if (rest_ns) {
		local = uet_conduits_poll(pds);
		run_deadlines(pds);
		uet_pds_flush(pds);
		return local;
	}
	streaming = !uet_list_empty(&pds->ready_peers);
	count = pds->net->ops->recv(pds->net, rx, UET_RX_BATCH);
	if (pds->net->read_ns)
		pds->now_ns = pds->net->read_ns;
	else
		uet_pds_read_clock(pds);
	for (size_t i = 0; i < count; i++)
		uet_pds_input(pds, 0, &rx[i]);
	further = pds->rail_count > 1 && uet_pds_poll_further_rails(pds);
	if (count || further)
		fit_capacity(pds);
	uet_pds_note_rails_read(pds, count || further);
	local = pds->conduits.shm && uet_conduits_poll(pds);
	run_deadlines(pds);
	if (uet_batch_hold_for_reply(pds, streaming)) {
		uet_output_flush(&pds->output);
		return true;
	}
	uet_pds_flush(pds);
	return count || further || local;
}

uint64_t uet_pds_deadline(const struct uet_pds *pds)
{
	uint64_t timers_ns = uet_timers_deadline(&pds->timers);
	uint64_t credit_ns = uet_cms_deadline(&pds->cms);

	if (pds->resume || uet_pds_has_unread(pds) || pds->conduits.more ||
	    !uet_list_empty(&pds->conduits.ready) ||
	    pds->output.burst.packets || !uet_list_empty(&pds->owing_pdcs) ||
	    (!uet_list_empty(&pds->ready_peers) && !uet_pds_is_blocked(pds)))
		return 0;
	return UET_MIN(UET_MIN(timers_ns, credit_ns),
		       uet_pds_tidy_deadline(pds));
}

struct uet_timers *uet_pds_timers(struct uet_pds *pds)
{
	return &pds->timers;
}

uint32_t uet_pds_payload_mtu(const struct uet_pds *pds)
{
	return pds->payload_mtu;
}

enum uet_protection uet_pds_protection(const struct uet_pds *pds)
{
	if (pds->output.tss)
		return UET_PROTECTION_TSS;
	return pds->output.crc ? UET_PROTECTION_CRC : UET_PROTECTION_NONE;
}

uint32_t uet_pds_rx_capacity(const struct uet_pds *pds)
{
	return pds->capacity_for_one;
}

bool uet_pds_takes_knocks(const struct uet_pds *pds)
{
	return pds->net->takes_knocks && !pds->config.strict;
}

void uet_pds_resume(struct uet_pds *pds)
{
	if (!uet_list_empty(&pds->stalled_pdcs))
		pds->resume = true;
}
