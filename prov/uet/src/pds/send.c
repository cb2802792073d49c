/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The send scheduler. Peers take turns, and within a peer its PDCs; a turn is
 * one burst under one entropy value, resends first.
 */
#include "pds/pdc.h"

#define NO_MEMORY_PAUSE_NS UET_MS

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

	if (!uet_list_linked(&pdc->ready_link)) {
		if (uet_list_empty(&pdc->tx.queue) &&
		    uet_list_empty(&pdc->tx.lost))
			return;
		uet_list_append(&peer->ready_pdcs, &pdc->ready_link);
	}
	uet_peer_wake(peer);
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
	if (sent->loss == UET_CMS_LOSS_INFERRED)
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
			  uint16_t entropy, size_t wire_len)
{
	struct uet_pds *pds = pdc->pds;
	struct uet_pdc_tx *tx = &pdc->tx;
	struct uet_peer *peer = pdc->peer;
	bool window_closes;

	sent->size = wire_len + UET_NOMINAL_EXTRA;
	sent->entropy = entropy;
	sent->sent_ns = pds->now_ns;
	sent->order = tx->next_order++;
	sent->state = UET_PACKET_IN_FLIGHT;
	if (sent->transmissions < UINT8_MAX)
		sent->transmissions++;
	if (sent->seq == tx->oldest || !tx->flight_count)
		pdc->probe_base_ns = pds->now_ns;
	uet_list_append(&tx->flight, &sent->link);
	tx->flight_count++;
	uet_peer_count_send(&peer->counts, entropy,
			    uet_cms_entropy_count(&pds->cms));
	UET_PROBE(packet_send, pdc, sent->seq, entropy, wire_len);
	tx->clear_due = false;
	window_closes = uet_ccc_on_send(&peer->ccc, sent->size, pds->now_ns);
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

static void emit(struct uet_pdc *pdc, struct uet_sent *sent,
		 const struct uet_net_route *route)
{
	struct uet_pds *pds = pdc->pds;
	uint8_t head[UET_PDS_CC_REQ_LEN + UET_SES_REQ_MAX_LEN];
	struct uet_pds_hdr hdr = {
		.type = request_type(pdc),
		.retx = sent->transmissions,
		.syn = pdc->state == UET_PDC_SYN,
		.psn = pdc->start_psn + sent->seq,
		.pkt_id = pdc->start_psn + sent->seq,
		.clear_psn_offset = (int16_t) (pdc->tx.oldest - 1 - sent->seq),
		.psn_offset = sent->seq - pdc->tx.syn_seq,
		.spdcid = pdc->id,
		.dpdcid = pdc->remote_id,
	};
	size_t head_len = uet_pds_hdr_len(hdr.type);
	struct uet_pds_content content = {.header = head + head_len};
	uint8_t *copy = get_content(sent, &content);
	struct uet_output_packet packet;

	if (uet_unlikely(sent->msg == &pdc->noop)) {
		hdr.type = UET_PDS_CONTROL;
		hdr.ctl_type = UET_CTL_NOOP;
		hdr.isrod = pdc->lane.mode == UET_MODE_ROD;
		head_len = UET_PDS_CONTROL_LEN;
	}
	UET_ASSERT(!hdr.syn || !pdc->lane.opens_with_noop ||
		   sent->msg == &pdc->noop);
	head_len += content.header_len;
	hdr.next_hdr = content.next_hdr;
	hdr.ar = put_in_flight(pdc, sent, route->entropy,
			       head_len + content.data.len +
				       pds->output.overhead);
	if (pds->config.cms.cc & UET_CC_RCCC)
		hdr.credit_target = uet_ccc_credit_target(&pdc->peer->ccc,
							  pdc->peer->backlog);
	pdc->syn_resent |= hdr.syn && hdr.retx;
	uet_pds_hdr_build(head, &hdr);
	packet = (struct uet_output_packet){
		.head = {head, head_len},
		.data = content.data,
		.data_stays = content.data_stays,
		.copy = copy,
		.tss_peer_id = pdc->peer->tss_id,
	};
	uet_output_add(&pds->output, route, &packet);
}

static struct uet_net_route choose_route(struct uet_pdc *pdc)
{
	struct uet_peer *peer = pdc->peer;

	return (struct uet_net_route){
		.peer = peer->addr,
		.entropy = pdc->lane.one_path
				   ? pdc->entropy
				   : uet_ccc_pick_path(&peer->ccc,
						       pdc->pds->now_ns),
		.dscp = pdc->lane.dscp,
		.ect = true,
	};
}

static struct uet_sent *take_lost(struct uet_pdc *pdc)
{
	struct uet_sent *sent =
		uet_list_first(&pdc->tx.lost, struct uet_sent, link);

	if (sent) {
		uet_list_remove(&sent->link);
		pdc->peer->backlog -= sent->size;
		pdc->peer->counts.resent += sent->transmissions > 0;
		if (sent->transmissions)
			count_resend(&pdc->pds->env->stats, sent);
	}
	return sent;
}

void uet_pdc_send_probe(struct uet_pdc *pdc)
{
	struct uet_net_route route;

	uet_pdc_mark_lost(pdc, uet_pdc_sent(pdc, pdc->tx.oldest),
			  UET_CMS_LOSS_PROBED);
	route = choose_route(pdc);
	emit(pdc, take_lost(pdc), &route);
	/* The burst points to the message's data, which may soon be freed. */
	uet_output_flush(&pdc->pds->output);
}

/* Returns the nominal bytes sent. */
static size_t send_burst(struct uet_pdc *pdc, uint32_t quota)
{
	struct uet_pds *pds = pdc->pds;
	struct uet_net_route route = choose_route(pdc);
	uint32_t packets = 0;
	size_t bytes = 0;

	do {
		struct uet_sent *sent = take_lost(pdc);

		if (!sent)
			sent = uet_pdc_next_packet(pdc);
		if (!sent) {
			pdc->tx.paused_until_ns =
				pds->now_ns + NO_MEMORY_PAUSE_NS;
			break;
		}
		emit(pdc, sent, &route);
		bytes += sent->size;
	} while (bytes < quota && ++packets < pds->config.max_burst &&
		 !pds->output.ended && can_send(pdc));
	pdc->used_ns = pds->now_ns;
	return bytes;
}

/* Credit comes only on open PDCs, so any other may send one packet without. */
static bool needs_free_packet(const struct uet_pdc *pdc)
{
	return (pdc->pds->config.cms.cc & UET_CC_RCCC) &&
	       !pdc->tx.flight_count &&
	       (pdc->state == UET_PDC_SYN || pdc->lane.mode == UET_MODE_RUDI);
}

static void wait_for_window(struct uet_pdc *pdc)
{
	struct uet_peer *peer = pdc->peer;
	struct uet_pds *pds = peer->pds;
	uint64_t due_ns;

	if (uet_ccc_take_credit_request(&peer->ccc, peer->backlog, pds->now_ns))
		uet_pdc_request_credit(pdc);
	due_ns = uet_ccc_deadline(&peer->ccc);
	uet_timer_arm_by(&pds->timers, &peer->timer,
			 UET_MAX(due_ns, pds->now_ns + 1));
}

static size_t take_turn(struct uet_peer *peer)
{
	struct uet_pdc *pdc =
		uet_list_first(&peer->ready_pdcs, struct uet_pdc, ready_link);
	uint32_t quota;
	size_t bytes = 0;

	uet_list_remove(&peer->ready_link);
	if (!pdc)
		return 0;
	if (can_send(pdc)) {
		quota = uet_ccc_quota(&peer->ccc, peer->backlog,
				      uet_pds_read_clock(peer->pds));
		if (!quota && !needs_free_packet(pdc)) {
			wait_for_window(pdc);
			uet_pdc_arm_timer(pdc);
			return 0;
		}
		bytes = send_burst(pdc, quota);
		/* The burst leaves now, so that the bookkeeping below does not
		 * delay it. */
		uet_output_flush(&peer->pds->output);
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
		if (pds->net->tx_blocked)
			break;
		bytes += take_turn(peer);
	}
}
