/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The receiving half of a PDC: each packet goes to SES once, on ROD in order.
 * Out-of-order ROD packets are kept, so that ROD can be sprayed.
 */
#include "pds/pdc.h"

#define MAX_KEPT_RESPONSES 262144
#define MAX_GAP_NACKS 2
/* One peer may take one part in this many of reorder_limit. */
#define REORDER_PEER_SHARE 4

const struct uet_kept uet_kept_nothing = {.kind = UET_KEPT_NONE};

static bool in_order_only(const struct uet_pdc *pdc)
{
	return pdc->lane.mode == UET_MODE_ROD && pdc->role == UET_TARGET;
}

static bool is_waiting(const struct uet_kept *kept)
{
	return kept && kept->kind == UET_KEPT_REQUEST;
}

static void charge(struct uet_pdc *pdc, size_t added, size_t removed)
{
	pdc->pds->reorder_bytes += added - removed;
	pdc->peer->reorder_bytes += added - removed;
}

static bool can_afford(const struct uet_pdc *pdc, size_t bytes)
{
	size_t limit = pdc->pds->config.reorder_limit;

	return pdc->pds->reorder_bytes + bytes <= limit &&
	       pdc->peer->reorder_bytes + bytes <= limit / REORDER_PEER_SHARE;
}

static void free_kept(struct uet_pdc *pdc, struct uet_kept *kept)
{
	struct uet_pool *pool;

	if (!kept || kept == UET_KEPT_NOTHING)
		return;
	pool = uet_kept_pool(pdc->pds, kept->large);
	if (kept->kind == UET_KEPT_RESPONSE)
		pdc->pds->kept_responses--;
	if (kept->kind != UET_KEPT_RESPONSE || kept->large)
		charge(pdc, 0, pool->item_size);
	uet_pool_put(pool, kept);
}

/* The packet whose turn it is may exceed the budget, so the PDC advances. */
static bool grow_ring(struct uet_pdc *pdc, uint32_t seq)
{
	struct uet_ring *ring = &pdc->rx.ring;
	uint32_t span = seq - pdc->rx.cack + 1;
	size_t before = uet_ring_heap_bytes(ring);

	if (span <= ring->size)
		return true;
	if ((seq != pdc->rx.next &&
	     !can_afford(pdc, 2 * sizeof(void *) * span)) ||
	    !uet_ring_grow(ring, pdc->pds->env, pdc->rx.cack, span))
		return false;
	charge(pdc, uet_ring_heap_bytes(ring), before);
	return true;
}

static void set_kept(struct uet_pdc *pdc, uint32_t seq, struct uet_kept *kept)
{
	struct uet_pdc_rx *rx = &pdc->rx;
	void **at = uet_ring_cell(&rx->ring, seq);

	if (*at)
		free_kept(pdc, *at);
	else
		rx->arrived++;
	*at = kept;
	if (!uet_seq_before(seq, rx->high))
		rx->high = seq + 1;
}

static void advance(struct uet_pdc *pdc)
{
	struct uet_pdc_rx *rx = &pdc->rx;

	for (; rx->next != rx->high; rx->next++) {
		const struct uet_kept *kept =
			*uet_ring_cell(&rx->ring, rx->next);

		if (!kept || is_waiting(kept))
			break;
	}
	for (; rx->cack != rx->next; rx->cack++) {
		void **at = uet_ring_cell(&rx->ring, rx->cack);

		if (*at != UET_KEPT_NOTHING)
			break;
		*at = NULL;
		rx->arrived--;
	}
}

void uet_pdc_clear(struct uet_pdc *pdc, uint32_t clear_psn)
{
	struct uet_pdc_rx *rx = &pdc->rx;
	uint32_t end = clear_psn + 1 - pdc->start_psn;

	if (!uet_seq_before(rx->cack, end) || uet_seq_before(rx->next, end))
		return;
	for (uint32_t seq = rx->cack; seq != end; seq++)
		set_kept(pdc, seq, UET_KEPT_NOTHING);
	advance(pdc);
}

void uet_pdc_drop_kept(struct uet_pdc *pdc)
{
	struct uet_pdc_rx *rx = &pdc->rx;

	for (uint32_t seq = rx->cack; seq != rx->high; seq++)
		free_kept(pdc, *uet_ring_cell(&rx->ring, seq));
	charge(pdc, 0, uet_ring_heap_bytes(&rx->ring));
	uet_ring_shrink(&rx->ring, pdc->pds->env);
	uet_list_remove(&rx->stalled_link);
	rx->next = rx->cack;
	rx->high = rx->cack;
	rx->arrived = 0;
	rx->ack.pending = false;
	rx->ack.due = false;
}

static void fill_response(struct uet_kept *kept,
			  const struct uet_pds_reply *reply)
{
	kept->kind = UET_KEPT_RESPONSE;
	kept->next_hdr = reply->next_hdr;
	kept->len =
		uet_ses_rsp_build(kept->bytes, reply->next_hdr, &reply->rsp);
	if (reply->data.len)
		memcpy(kept->bytes + kept->len, reply->data.base,
		       reply->data.len);
	kept->len += reply->data.len;
}

/* Another implementation's target waits for a response to its read data. */
static void respond_to_data(const struct uet_pds_arrival *arrival,
			    struct uet_pds_reply *reply)
{
	reply->next_hdr = UET_NEXT_HDR_RESPONSE;
	reply->rsp = (struct uet_ses_rsp){
		.opcode = UET_SES_OP_DEFAULT_RESPONSE,
		.return_code = UET_RC_OK,
		.message_id = arrival->rsp.response_message_id,
		.job_id = arrival->rsp.job_id,
		/* The reference provider wants that of the whole read. */
		.modified_length = arrival->rsp.modified_length,
	};
}

_Static_assert(UET_SES_RSP_MAX_LEN + UET_ACK_DATA_FETCHED <=
		       UET_SMALL_KEPT_BYTES,
	       "the response to a fetch needs no large buffer");

/* Room for the response to this request, or NULL. */
static struct uet_kept *reserve_response(struct uet_pdc *pdc, uint32_t seq,
					 const struct uet_ses_req *req)
{
	const size_t small = UET_SMALL_KEPT_BYTES - UET_SES_RSP_MAX_LEN;
	struct uet_pds *pds = pdc->pds;
	bool large = uet_unlikely(pds->config.max_ack_data > small) &&
		     req->opcode == UET_SES_OP_READ &&
		     req->request_length > small;
	struct uet_pool *pool = uet_kept_pool(pds, large);
	struct uet_kept *response;

	if ((pds->kept_responses >= MAX_KEPT_RESPONSES ||
	     (large && !can_afford(pdc, pool->item_size))) &&
	    seq != pdc->rx.cack)
		return NULL;
	response = uet_pool_get(pool);
	if (response)
		response->large = large;
	return response;
}

/* Gives the packet to SES and notes that in the ring, or returns a NACK code.
 */
static uint8_t deliver(struct uet_pdc *pdc, uint32_t seq,
		       struct uet_pds_arrival *arrival,
		       struct uet_pds_reply *reply)
{
	struct uet_pds *pds = pdc->pds;
	struct uet_kept *kept = UET_KEPT_NOTHING;
	struct uet_kept *response;
	uint8_t code;

	arrival->mode = pdc->lane.mode;
	arrival->pdc = pdc;
	arrival->from = &pdc->peer->addr;
	arrival->psn = pdc->start_psn + seq;
	arrival->in_order = seq == pdc->rx.next;
	reply->next_hdr = UET_NEXT_HDR_NONE;
	reply->guaranteed = false;
	if (uet_next_hdr_is_rsp(arrival->next_hdr)) {
		pds->upper->read_data(pds->upper, arrival);
		if (uet_unlikely(pdc->lane.plain))
			respond_to_data(arrival, reply);
	} else if (arrival->next_hdr != UET_NEXT_HDR_NONE) {
		/* An atomic cannot be undone, so its response needs room first.
		 */
		response = reserve_response(pdc, seq, &arrival->req);
		if (!response)
			return UET_NACK_NO_GTD_DEL_AVAIL;
		code = pds->upper->request(pds->upper, arrival, reply);
		if (!code && reply->guaranteed) {
			fill_response(response, reply);
			pds->kept_responses++;
			if (response->large)
				charge(pdc, pds->large_kept.item_size, 0);
			kept = response;
		} else {
			uet_pool_put(uet_kept_pool(pds, response->large),
				     response);
		}
		if (code)
			return code;
	}
	set_kept(pdc, seq, kept);
	advance(pdc);
	return 0;
}

static void stall(struct uet_pdc *pdc)
{
	if (!uet_list_linked(&pdc->rx.stalled_link))
		uet_list_append(&pdc->pds->stalled_pdcs, &pdc->rx.stalled_link);
}

void uet_pdc_drain(struct uet_pdc *pdc)
{
	struct uet_pdc_rx *rx = &pdc->rx;
	const struct uet_kept *kept;

	uet_list_remove(&rx->stalled_link);
	while (is_waiting(kept = uet_pdc_kept(pdc, rx->next))) {
		const struct uet_net_piece body = {kept->bytes, kept->len};
		uint32_t seq = rx->next;
		struct uet_pds_arrival arrival;
		struct uet_pds_reply reply;

		uet_arrival_parse(&arrival, kept->next_hdr, &body);
		arrival.delayed = true;
		if (deliver(pdc, seq, &arrival, &reply)) {
			stall(pdc);
			return;
		}
		if (reply.guaranteed)
			uet_pdc_send_response(pdc, seq, uet_pdc_kept(pdc, seq),
					      NULL);
		uet_pdc_owe_ack(pdc);
	}
}

static bool keep(struct uet_pdc *pdc, uint32_t seq,
		 const struct uet_pds_input *in)
{
	bool large = in->body.len > UET_SMALL_KEPT_BYTES;
	struct uet_pool *pool = uet_kept_pool(pdc->pds, large);
	struct uet_kept *kept;

	if (sizeof(*kept) + in->body.len > pool->item_size ||
	    !can_afford(pdc, pool->item_size))
		return false;
	kept = uet_pool_get(pool);
	if (!kept)
		return false;
	*kept = (struct uet_kept){.kind = UET_KEPT_REQUEST,
				  .large = large,
				  .next_hdr = in->arrival.next_hdr,
				  .len = in->body.len};
	memcpy(kept->bytes, in->body.base, in->body.len);
	charge(pdc, pool->item_size, 0);
	set_kept(pdc, seq, kept);
	pdc->rx.nominal_bytes += in->wire_len + UET_NOMINAL_EXTRA;
	return true;
}

static void refuse(struct uet_pdc *pdc, const struct uet_pds_input *in,
		   uint8_t code)
{
	pdc->pds->env->stats.drop_no_room++;
	uet_pdc_nack(pdc, in, code);
}

/*
 * One NACK for a gap, and another only if the sender has gone back in vain. The
 * reference provider answers a NACK with that very packet, and soon gives up.
 */
static void nack_gap(struct uet_pdc *pdc, uint32_t seq,
		     const struct uet_pds_input *in)
{
	struct uet_pdc_rx *rx = &pdc->rx;

	if (rx->gap_nacks == MAX_GAP_NACKS ||
	    (rx->gap_nacks && seq == rx->nacked))
		return;
	if (!rx->gap_nacks || !uet_seq_before(rx->highest_early, seq)) {
		rx->gap_nacks++;
		rx->nacked = seq;
		uet_pdc_nack(pdc, in, UET_NACK_ROD_OOO);
	}
	rx->highest_early = seq;
}

static void receive_early(struct uet_pdc *pdc, uint32_t seq,
			  const struct uet_pds_input *in)
{
	bool kept =
		!uet_list_linked(&pdc->rx.stalled_link) && keep(pdc, seq, in);

	/*
	 * A strict sender is told to go back all the same. If its packets were
	 * dropped, each loss would cost all later ones a try, and the reference
	 * provider has only five.
	 */
	if (!uet_pdc_admits_to_kept(pdc))
		nack_gap(pdc, seq, in);
	else if (kept)
		uet_pdc_note_arrival(pdc, in, NULL);
	else
		refuse(pdc, in, UET_NACK_NO_RESOURCE);
}

static void receive_new(struct uet_pdc *pdc, uint32_t seq,
			struct uet_pds_input *in)
{
	struct uet_pds_reply reply;
	uint8_t code;

	in->arrival.delayed = in->hdr.retx;
	code = deliver(pdc, seq, &in->arrival, &reply);
	if (code) {
		/* If it is kept, SES gets it without waiting for a resend. */
		if (in_order_only(pdc) && uet_pdc_admits_to_kept(pdc) &&
		    keep(pdc, seq, in))
			stall(pdc);
		refuse(pdc, in, code);
		return;
	}
	pdc->rx.nominal_bytes += in->wire_len + UET_NOMINAL_EXTRA;
	pdc->rx.gap_nacks = 0;
	if (reply.guaranteed)
		uet_pdc_send_response(pdc, seq, uet_pdc_kept(pdc, seq), in);
	else
		uet_pdc_note_arrival(pdc, in, &reply);
	if (pdc->rx.next != pdc->rx.high && in_order_only(pdc))
		uet_pdc_drain(pdc);
}

bool uet_pdc_answer_again(struct uet_pdc *pdc, const struct uet_pds_input *in)
{
	uint32_t seq = in->hdr.psn - pdc->start_psn;
	const struct uet_kept *kept;

	if (uet_list_linked(&pdc->rx.stalled_link))
		uet_pdc_drain(pdc);
	kept = uet_pdc_kept(pdc, seq);
	if (!kept)
		return false;
	if (kept == UET_KEPT_NOTHING) {
		struct uet_pds_reply reply = {
			.next_hdr = pdc->role == UET_TARGET
					    ? UET_NEXT_HDR_RESPONSE
					    : UET_NEXT_HDR_NONE,
			.rsp.return_code = UET_RC_OK,
		};

		if (uet_next_hdr_is_req(in->arrival.next_hdr))
			reply.rsp.message_id = in->arrival.req.message_id;
		else if (uet_next_hdr_is_rsp(in->arrival.next_hdr) &&
			 pdc->lane.plain)
			respond_to_data(&in->arrival, &reply);
		else if (pdc->lane.plain && pdc->role == UET_INITIATOR &&
			 in->hdr.ctl_type == UET_CTL_ACK_REQ)
			/* It asks about read data, whose length is forgotten.
			 */
			reply = (struct uet_pds_reply){
				.next_hdr = UET_NEXT_HDR_RESPONSE};
		uet_pdc_note_duplicate(pdc, in, &reply);
	} else if (kept->kind == UET_KEPT_RESPONSE) {
		uet_pdc_send_response(pdc, seq, kept, in);
	} else if (uet_list_linked(&pdc->rx.stalled_link)) {
		uet_pdc_nack(pdc, in, UET_NACK_NO_RESOURCE);
	} else if (!uet_pdc_admits_to_kept(pdc)) {
		nack_gap(pdc, seq, in);
	} else {
		uet_pdc_note_duplicate(pdc, in, NULL);
	}
	return true;
}

void uet_pdc_receive(struct uet_pdc *pdc, struct uet_pds_input *in)
{
	struct uet_stats *stats = &pdc->pds->env->stats;
	struct uet_pdc_rx *rx = &pdc->rx;
	uint32_t seq = in->hdr.psn - pdc->start_psn;

	if (rx->cack != rx->next && in->hdr.type != UET_PDS_CONTROL)
		uet_pdc_clear(pdc, in->hdr.psn + in->hdr.clear_psn_offset);
	if (seq - rx->cack + UET_RX_WINDOW >= 2 * UET_RX_WINDOW) {
		stats->drop_stale++;
		return;
	}
	pdc->used_ns = pdc->pds->now_ns;
	stats->rx_ecn_marked += in->rx->marked;
	if (uet_pdc_kept(pdc, seq)) {
		stats->rx_duplicates++;
		if (in->hdr.retx)
			uet_pdc_answer_again(pdc, in);
		return;
	}
	stats->rx_out_of_order += seq != rx->next;
	if (!grow_ring(pdc, seq))
		refuse(pdc, in, UET_NACK_NO_RESOURCE);
	else if (seq != rx->next && in_order_only(pdc))
		receive_early(pdc, seq, in);
	else
		receive_new(pdc, seq, in);
}
