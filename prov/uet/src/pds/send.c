/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The send scheduler. Peers take turns, and within a peer its PDCs; a turn is
 * one burst on one path and under one entropy value, resends first.
 */
#include "pds/pdc.h"
#include "wire/bytes.h"

#define NO_MEMORY_PAUSE_NS UET_MS
/* A packet that has been lost this often may be too long for its path. */
#define LOSSES_BEFORE_MTU_DOUBT 3
#define LONG_BURST_BYTES (32 * UET_KIB)

static bool can_send(const struct uet_pdc *pdc)
{
	const struct uet_pdc_tx *tx = &pdc->tx;
	const struct uet_sent *lost =
		uet_list_first(&tx->lost, struct uet_sent, link);

	if (tx->paused_until_ns)
		return false;
	if (tx->flight_count >= tx->flight_limit)
		return lost && lost->seq == tx->oldest;
	if (lost)
		return lost->seq - tx->peer_cack < tx->window;
	return uet_pdc_has_next_packet(pdc);
}

void uet_pdc_wake(struct uet_pdc *pdc)
{
	struct uet_peer *peer = pdc->peer;

	if (pdc->channel) {
		if (!uet_list_empty(&pdc->tx.queue))
			uet_channel_wake(pdc->channel);
		return;
	}
	if (!uet_list_linked(&pdc->ready_link)) {
		if (uet_list_empty(&pdc->tx.queue) &&
		    uet_list_empty(&pdc->tx.lost))
			return;
		uet_list_append(&peer->ready_pdcs, &pdc->ready_link);
	}
	uet_peer_wake(peer);
}

void uet_pdc_pause_for_memory(struct uet_pdc *pdc)
{
	pdc->tx.paused_until_ns = pdc->pds->now_ns + NO_MEMORY_PAUSE_NS;
}

static uint8_t request_type(const struct uet_pdc *pdc)
{
	bool credit = pdc->pds->config.cms.cc & UET_CC_RCCC;

	if (pdc->lane.mode == UET_MODE_RUDI)
		return UET_PDS_RUDI_REQ;
	if (pdc->lane.mode == UET_MODE_ROD)
		return credit ? UET_PDS_ROD_CC_REQ : UET_PDS_ROD_REQ;
	return credit ? UET_PDS_RUD_CC_REQ : UET_PDS_RUD_REQ;
}

static void count_resend(struct uet_stats *stats, const struct uet_sent *sent)
{
	stats->resent_packets++;
	if (sent->written_off)
		stats->resent_path++;
	else if (sent->loss == UET_CMS_LOSS_INFERRED)
		stats->resent_loss++;
	else if (sent->loss == UET_CMS_LOSS_PROBED)
		stats->resent_timeout++;
	else if (sent->loss == UET_CMS_LOSS_REFUSED)
		stats->resent_nack++;
	else
		stats->resent_trim++;
}

/* True if the packet must ask for an ACK. */
static bool put_in_flight(struct uet_pdc *pdc, struct uet_sent *sent,
			  struct uet_path *path, uint16_t entropy,
			  size_t wire_len)
{
	struct uet_pds *pds = pdc->pds;
	struct uet_pdc_tx *tx = &pdc->tx;
	struct uet_peer *peer = pdc->peer;
	bool window_closes;

	sent->size = wire_len + UET_NOMINAL_EXTRA;
	sent->entropy = entropy;
	sent->path = path->index;
	sent->written_off = false;
	sent->sent_ns = pds->now_ns;
	sent->order = tx->next_order++;
	sent->state = UET_PACKET_IN_FLIGHT;
	if (sent->transmissions < UINT8_MAX)
		sent->transmissions++;
	if (sent->seq == tx->oldest || !tx->flight_count)
		pdc->probe_base_ns = pds->now_ns;
	uet_list_append(&tx->flight, &sent->link);
	tx->flight_count++;
	path->sent_bytes += sent->size;
	uet_peer_count_send(&peer->counts, path->index ? UINT16_MAX : entropy,
			    uet_cms_entropy_count(&pds->cms));
	UET_PROBE(packet_send, pdc, sent->seq, entropy, wire_len);
	tx->clear_due = false;
	window_closes = uet_ccc_on_send(uet_pdc_ccc(pdc, path), sent->size,
					pds->now_ns);
	return uet_batch_asks_for_ack(pdc, sent, window_closes, can_send(pdc));
}

/* Returns where the data must be copied to, or NULL. */
static uint8_t *get_content(struct uet_sent *sent,
			    struct uet_pds_content *content)
{
	struct uet_kept *copy = sent->copy;

	if (copy && copy->len) {
		/* The copy holds the SES header too: it all passes for data. */
		content->next_hdr = copy->next_hdr;
		content->data = (struct uet_net_piece){copy->bytes, copy->len};
		content->data_stays = true;
		return NULL;
	}
	sent->msg->ops->build(sent->msg, &sent->slice, content);
	if (!copy)
		return NULL;
	memcpy(copy->bytes, content->header, content->header_len);
	copy->next_hdr = content->next_hdr;
	copy->len = content->header_len + content->data.len;
	return copy->bytes + content->header_len;
}

static void begin_header(const struct uet_pdc *pdc, const struct uet_sent *sent,
			 const struct uet_path *path, struct uet_pds_hdr *hdr)
{
	uet_hdr_clear(hdr, sizeof(*hdr));
	hdr->type = request_type(pdc);
	hdr->retx = sent->transmissions;
	hdr->syn = pdc->state == UET_PDC_SYN;
	hdr->psn = pdc->start_psn + sent->seq;
	hdr->pkt_id = pdc->start_psn + sent->seq;
	hdr->clear_psn_offset = (int16_t) (pdc->tx.oldest - 1 - sent->seq);
	hdr->psn_offset = sent->seq - pdc->tx.syn_seq;
	hdr->pdc_info = path->rail ? UET_SYN_FROM_ALIAS : 0;
	hdr->spdcid = pdc->id;
	hdr->dpdcid = pdc->remote_id;
}

/* `quota` is how many bytes its burst may yet take, this packet included. */
static void emit(struct uet_pdc *pdc, struct uet_sent *sent,
		 struct uet_path *path, const struct uet_net_route *route,
		 uint64_t quota)
{
	struct uet_pds *pds = pdc->pds;
	uint8_t head[UET_PDS_CC_REQ_LEN + UET_SES_REQ_MAX_LEN];
	struct uet_pds_hdr hdr;
	size_t head_len = uet_pds_hdr_len(request_type(pdc));
	struct uet_pds_content content = {.header = head + head_len};
	uint8_t *copy = get_content(sent, &content);
	struct uet_output_packet packet;

	begin_header(pdc, sent, path, &hdr);
	if (uet_unlikely(sent->msg == &pdc->control)) {
		hdr.type = UET_PDS_CONTROL;
		hdr.ctl_type = pdc->role == UET_TARGET ? UET_CTL_CLOSE_REQ
						       : UET_CTL_NOOP;
		hdr.payload = pdc->role == UET_TARGET ? 0 : pdc->lane.reserve;
		hdr.isrod = pdc->lane.mode == UET_MODE_ROD;
		head_len = UET_PDS_CONTROL_LEN;
	}
	UET_ASSERT(!hdr.syn || !pdc->lane.opens_with_noop ||
		   sent->msg == &pdc->control);
	head_len += content.header_len;
	hdr.next_hdr = content.next_hdr;
	hdr.ar = put_in_flight(pdc, sent, path, route->entropy,
			       head_len + content.data.len +
				       pds->output.overhead);
	if (pds->config.cms.cc & UET_CC_RCCC)
		hdr.credit_target =
			uet_ccc_credit_target(path->ccc, pdc->peer->backlog);
	pdc->syn_resent |= hdr.syn && hdr.retx;
	uet_pds_hdr_build(head, &hdr);
	packet = (struct uet_output_packet){
		.head = {head, head_len},
		.data = content.data,
		.data_stays = content.data_stays,
		.copy = copy,
		.tss_peer_id = pdc->peer->tss_id,
	};
	uet_sent_end_lease(sent, false);
	if (uet_unlikely(sent->size - UET_NOMINAL_EXTRA > path->mtu.len) &&
	    pdc->peer->extended) {
		uet_path_send_pieces(path, route, &packet, &sent->piece_id);
	} else {
		packet.in_stream = !hdr.retx && quota >= LONG_BURST_BYTES &&
				   pdc->peer->backlog >= LONG_BURST_BYTES &&
				   sent->slice.len >= UET_PAYLOAD_ASSUMED &&
				   !uet_batch_hears_chatter(pds);
		if (path->net->ops->end_loan)
			uet_pds_offer_loan(pds, sent, &packet);
		uet_output_add(&pds->output, path->net, route, &packet);
		sent->lease = pds->output.burst.lease;
		if (sent->lease)
			sent->lease->holds++;
	}
	sent->in_burst = pds->output.burst.packets > 1;
	sent->was_in_burst |= sent->in_burst;
}

static struct uet_net_route choose_route(struct uet_pdc *pdc,
					 struct uet_path *path)
{
	uint16_t entropy = pdc->lane.one_path
				   ? pdc->entropy
				   : uet_ccc_pick_path(uet_pdc_ccc(pdc, path),
						       pdc->pds->now_ns);

	return (struct uet_net_route){
		.peer = path->remote,
		/* CMS draws from the home rail's values; another may have
		   fewer. */
		.entropy = path->rail ? entropy % path->net->entropy_count
				      : entropy,
		.dscp = pdc->lane.dscp,
		.ect = true,
		.mirrored = path->mirrored,
	};
}

/*
 * With several paths a resend mostly takes another, so a packet that is too
 * long for one is not lost again and again. Its first time-out must then
 * suffice.
 */
static bool may_be_too_long(const struct uet_pdc *pdc,
			    const struct uet_sent *sent)
{
	if (sent->loss != UET_CMS_LOSS_INFERRED &&
	    sent->loss != UET_CMS_LOSS_PROBED)
		return false;
	return sent->transmissions >= LOSSES_BEFORE_MTU_DOUBT ||
	       (sent->loss == UET_CMS_LOSS_PROBED &&
		uet_peer_path_count(pdc->peer) > 1);
}

static struct uet_sent *take_lost(struct uet_pdc *pdc)
{
	struct uet_sent *sent =
		uet_list_first(&pdc->tx.lost, struct uet_sent, link);

	if (!sent)
		return NULL;
	uet_list_remove(&sent->link);
	pdc->peer->backlog -= sent->size;
	if (!sent->transmissions)
		return sent;
	pdc->peer->counts.resent++;
	count_resend(&pdc->pds->env->stats, sent);
	if (uet_likely(!may_be_too_long(pdc, sent)))
		return sent;
	if (pdc->role == UET_TARGET)
		uet_peer_ask_if_extended(pdc->peer);
	uet_mtu_doubt(uet_sent_path(pdc, sent), sent->size - UET_NOMINAL_EXTRA);
	return sent;
}

void uet_pdc_send_probe(struct uet_pdc *pdc)
{
	struct uet_sent *oldest = uet_pdc_sent(pdc, pdc->tx.oldest);
	struct uet_path *path = uet_path_next_live(uet_sent_path(pdc, oldest));
	struct uet_net_route route;

	uet_pdc_mark_lost(pdc, oldest, UET_CMS_LOSS_PROBED);
	route = choose_route(pdc, path);
	emit(pdc, take_lost(pdc), path, &route, 0);
	/* The burst points to the message's data, which may soon be freed. */
	uet_output_flush(&pdc->pds->output);
}

/* Returns the nominal bytes sent. */
static size_t send_burst(struct uet_pdc *pdc, struct uet_path *path,
			 uint32_t quota)
{
	struct uet_pds *pds = pdc->pds;
	struct uet_net_route route = choose_route(pdc, path);
	uint32_t most =
		pds->now_ns < path->single_until_ns ? 1 : pds->config.max_burst;
	uint32_t packets = 0;
	size_t bytes = 0;

	do {
		struct uet_sent *sent = take_lost(pdc);

		if (!sent)
			sent = uet_pdc_next_packet(pdc, path);
		if (!sent)
			break;
		emit(pdc, sent, path, &route,
		     most > 1 && bytes < quota ? quota - bytes : 0);
		bytes += sent->size;
	} while (bytes < quota && ++packets < most && !pds->output.ended &&
		 can_send(pdc));
	pdc->used_ns = pds->now_ns;
	if (pdc->peer->set)
		uet_paths_note_use(pdc->peer->set);
	return bytes;
}

/* Credit comes only on open PDCs, so any other may send one packet without. */
static bool needs_free_packet(const struct uet_pdc *pdc)
{
	return (pdc->pds->config.cms.cc & UET_CC_RCCC) &&
	       !pdc->tx.flight_count &&
	       (pdc->state == UET_PDC_SYN || pdc->lane.mode == UET_MODE_RUDI);
}

/* Waits for room in a window, for credit, or for room in a rail's queue. */
static void wait_for_room(struct uet_pdc *pdc)
{
	struct uet_peer *peer = pdc->peer;
	struct uet_pds *pds = peer->pds;
	uint64_t due_ns = UET_NEVER;

	if (uet_ccc_take_credit_request(peer->lead->ccc, peer->backlog,
					pds->now_ns))
		uet_pdc_request_credit(pdc);
	for (uint8_t i = 0; i < uet_peer_path_count(peer); i++) {
		const struct uet_path *path = uet_peer_path(peer, i);

		if (!path->in_use)
			continue;
		if (!path->net->tx_blocked) {
			due_ns = UET_MIN(due_ns, uet_ccc_deadline(uet_pdc_ccc(
							 pdc, path)));
			continue;
		}
		pds->rails[path->rail].was_blocked = true;
		if (!uet_list_linked(&peer->blocked_link))
			uet_list_append(&pds->blocked_peers,
					&peer->blocked_link);
	}
	uet_timer_arm_by(&pds->timers, &peer->timer,
			 UET_MAX(due_ns, pds->now_ns + 1));
}

/*
 * The first path in use that may send now, and its quota; or NULL. So the home
 * carries all that it can, and the others take what it cannot.
 */
static struct uet_path *choose_path(struct uet_pdc *pdc, uint32_t *quota)
{
	struct uet_peer *peer = pdc->peer;
	uint64_t now_ns = uet_pds_read_clock(peer->pds);

	for (uint8_t i = peer->lead->index; i < uet_peer_path_count(peer);
	     i++) {
		struct uet_path *path = uet_peer_path(peer, i);

		if (!path->in_use || path->net->tx_blocked)
			continue;
		*quota = uet_ccc_quota(uet_pdc_ccc(pdc, path), peer->backlog,
				       now_ns);
		if (*quota || needs_free_packet(pdc))
			return path;
	}
	return NULL;
}

/* The first PDC must wait, so one with other contexts may have the next turn.
 */
static void let_others_pass(struct uet_pdc *first)
{
	struct uet_peer *peer = first->peer;
	const struct uet_ccc_set *shut = first->cccs;
	uint32_t quota;

	uet_list_for_each(at, &peer->ready_pdcs) {
		struct uet_pdc *pdc =
			uet_container_of(at, struct uet_pdc, ready_link);

		if (pdc->cccs == first->cccs || pdc->cccs == shut ||
		    !can_send(pdc))
			continue;
		if (choose_path(pdc, &quota)) {
			uet_list_move_to_tail(&first->ready_link, at);
			uet_peer_wake(peer);
			return;
		}
		wait_for_room(pdc);
		shut = pdc->cccs;
	}
}

static size_t take_turn(struct uet_peer *peer)
{
	struct uet_pdc *pdc =
		uet_list_first(&peer->ready_pdcs, struct uet_pdc, ready_link);
	struct uet_pds *pds = peer->pds;
	size_t bytes = 0;

	uet_list_remove(&peer->ready_link);
	if (!pdc)
		return 0;
	if (can_send(pdc)) {
		uint32_t quota;
		struct uet_path *path = choose_path(pdc, &quota);

		if (!path) {
			wait_for_room(pdc);
			uet_pdc_arm_timer(pdc);
			if (uet_unlikely(!uet_list_empty(&peer->ccc_sets)))
				let_others_pass(pdc);
			return 0;
		}
		bytes = send_burst(pdc, path, quota);
		/* It leaves now, so that the bookkeeping does not delay it. */
		uet_output_flush(&pds->output);
		uet_cms_on_send_call(&pds->cms,
				     pds->env->now_ns(pds->env) - pds->now_ns);
	}
	uet_list_remove(&pdc->ready_link);
	if (can_send(pdc))
		uet_list_append(&peer->ready_pdcs, &pdc->ready_link);
	uet_peer_wake(peer);
	uet_pdc_arm_timer(pdc);
	return bytes;
}

struct uet_peer *uet_pds_next_peer(struct uet_pds *pds, uint64_t least_backlog)
{
	struct uet_peer *peer =
		uet_list_first(&pds->ready_peers, struct uet_peer, ready_link);

	return peer && peer->backlog >= least_backlog ? peer : NULL;
}

void uet_pds_transmit(struct uet_pds *pds, uint64_t least_backlog)
{
	size_t most = uet_batch_pass_bytes(pds);
	size_t bytes = 0;
	struct uet_peer *peer;

	while (bytes < most && (peer = uet_pds_next_peer(pds, least_backlog))) {
		uet_output_flush(&pds->output);
		if (uet_pds_is_blocked(pds))
			break;
		bytes += take_turn(peer);
	}
}
