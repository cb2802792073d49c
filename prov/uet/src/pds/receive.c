/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The receiving half of a PDC: each packet goes to SES once, on ROD in order.
 * Out-of-order ROD packets are kept, so that ROD can be sprayed.
 */
#include "pds/pdc.h"

#define MAX_KEPT_RESPONSES 262144
#define PEER_SHARE 4

static bool in_order_only(const struct uet_pdc *pdc)
{
	return pdc->lane.mode == UET_MODE_ROD && pdc->role == UET_TARGET;
}

static bool is_waiting(const struct uet_pdc *pdc, const struct uet_slot *slot)
{
	return slot && slot != uet_slot_taken(pdc) && !slot->is_response;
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
	       pdc->peer->reorder_bytes + bytes <= limit / PEER_SHARE;
}

static void free_slot(struct uet_pdc *pdc, struct uet_slot *slot)
{
	struct uet_pool *pool;

	if (!slot || slot == uet_slot_taken(pdc))
		return;
	pool = uet_slot_pool(pdc->pds, slot->large);
	if (slot->is_response)
		pdc->pds->kept_responses--;
	else
		charge(pdc, 0, pool->item_size);
	uet_pool_put(pool, slot);
}

/* The next packet is never turned away for the size of the ring. */
static bool reserve_slot(struct uet_pdc *pdc, uint32_t seq)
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

static void set_slot(struct uet_pdc *pdc, uint32_t seq, struct uet_slot *slot)
{
	struct uet_pdc_rx *rx = &pdc->rx;
	void **at = uet_ring_slot(&rx->ring, seq);

	if (*at)
		free_slot(pdc, *at);
	else
		rx->slots_used++;
	*at = slot;
	if (!uet_seq_before(seq, rx->high))
		rx->high = seq + 1;
}

static void advance(struct uet_pdc *pdc)
{
	struct uet_pdc_rx *rx = &pdc->rx;

	for (; rx->next != rx->high; rx->next++) {
		const struct uet_slot *slot =
			*uet_ring_slot(&rx->ring, rx->next);

		if (!slot || is_waiting(pdc, slot))
			break;
	}
	for (; rx->cack != rx->next; rx->cack++) {
		void **at = uet_ring_slot(&rx->ring, rx->cack);

		if (*at != uet_slot_taken(pdc))
			break;
		*at = NULL;
		rx->slots_used--;
	}
}

void uet_pdc_clear(struct uet_pdc *pdc, uint32_t clear_psn)
{
	struct uet_pdc_rx *rx = &pdc->rx;
	uint32_t end = clear_psn + 1 - pdc->start_psn;

	if (!uet_seq_before(rx->cack, end) || uet_seq_before(rx->next, end))
		return;
	for (uint32_t seq = rx->cack; seq != end; seq++)
		set_slot(pdc, seq, uet_slot_taken(pdc));
	advance(pdc);
}

void uet_pdc_drop_slots(struct uet_pdc *pdc)
{
	struct uet_pdc_rx *rx = &pdc->rx;

	for (uint32_t seq = rx->cack; seq != rx->high; seq++)
		free_slot(pdc, *uet_ring_slot(&rx->ring, seq));
	charge(pdc, 0, uet_ring_heap_bytes(&rx->ring));
	uet_ring_shrink(&rx->ring, pdc->pds->env);
	uet_list_remove(&rx->stalled_link);
	rx->next = rx->cack;
	rx->high = rx->cack;
	rx->slots_used = 0;
	rx->ack.pending = false;
	rx->ack.due = false;
}

static void fill_response(struct uet_slot *slot,
			  const struct uet_pds_reply *reply)
{
	slot->is_response = true;
	slot->large = false;
	slot->next_hdr = reply->next_hdr;
	slot->len =
		uet_ses_rsp_build(slot->bytes, reply->next_hdr, &reply->rsp);
	if (reply->data.len)
		memcpy(slot->bytes + slot->len, reply->data.base,
		       reply->data.len);
	slot->len += reply->data.len;
}

/* Gives the packet to SES and fills its slot, or returns a NACK code. */
static uint8_t deliver(struct uet_pdc *pdc, uint32_t seq,
		       struct uet_pds_arrival *arrival,
		       struct uet_pds_reply *reply)
{
	struct uet_pds *pds = pdc->pds;
	struct uet_slot *slot = uet_slot_taken(pdc);
	struct uet_slot *response;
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
	} else if (arrival->next_hdr != UET_NEXT_HDR_NONE) {
		/* Beforehand: an atomic cannot be undone for want of room. */
		if (pds->kept_responses >= MAX_KEPT_RESPONSES &&
		    seq != pdc->rx.cack)
			return UET_NACK_NO_GTD_DEL_AVAIL;
		response = uet_pool_get(&pds->small_slots);
		if (!response)
			return UET_NACK_NO_GTD_DEL_AVAIL;
		code = pds->upper->request(pds->upper, arrival, reply);
		if (!code && reply->guaranteed) {
			fill_response(response, reply);
			pds->kept_responses++;
			slot = response;
		} else {
			uet_pool_put(&pds->small_slots, response);
		}
		if (code)
			return code;
	}
	set_slot(pdc, seq, slot);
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
	const struct uet_slot *slot;

	uet_list_remove(&rx->stalled_link);
	while (is_waiting(pdc, slot = uet_pdc_slot(pdc, rx->next))) {
		const struct uet_net_piece body = {slot->bytes, slot->len};
		uint32_t seq = rx->next;
		struct uet_pds_arrival arrival;
		struct uet_pds_reply reply;

		uet_arrival_parse(&arrival, slot->next_hdr, &body);
		if (deliver(pdc, seq, &arrival, &reply)) {
			stall(pdc);
			return;
		}
		if (reply.guaranteed)
			uet_pdc_send_response(pdc, seq, uet_pdc_slot(pdc, seq),
					      NULL);
		uet_pdc_owe_ack(pdc);
	}
}

static bool keep(struct uet_pdc *pdc, uint32_t seq,
		 const struct uet_pds_input *in)
{
	bool large = in->body.len > UET_SMALL_SLOT_BYTES;
	struct uet_pool *pool = uet_slot_pool(pdc->pds, large);
	struct uet_slot *slot;

	if (pdc->pds->config.strict ||
	    sizeof(*slot) + in->body.len > pool->item_size ||
	    !can_afford(pdc, pool->item_size))
		return false;
	slot = uet_pool_get(pool);
	if (!slot)
		return false;
	*slot = (struct uet_slot){.large = large,
				  .next_hdr = in->arrival.next_hdr,
				  .len = in->body.len};
	memcpy(slot->bytes, in->body.base, in->body.len);
	charge(pdc, pool->item_size, 0);
	set_slot(pdc, seq, slot);
	pdc->rx.nominal_bytes += in->wire_len + UET_NOMINAL_EXTRA;
	return true;
}

static void refuse(struct uet_pdc *pdc, const struct uet_pds_input *in,
		   uint8_t code)
{
	pdc->pds->env->stats.drop_no_room++;
	uet_pdc_nack(pdc, in, code);
}

static void receive_early(struct uet_pdc *pdc, uint32_t seq,
			  const struct uet_pds_input *in)
{
	if (pdc->pds->config.strict)
		uet_pdc_nack(pdc, in, UET_NACK_ROD_OOO);
	else if (!uet_list_linked(&pdc->rx.stalled_link) && keep(pdc, seq, in))
		uet_pdc_note_arrival(pdc, in, NULL);
	else
		refuse(pdc, in, UET_NACK_NO_RESOURCE);
}

static void receive_new(struct uet_pdc *pdc, uint32_t seq,
			struct uet_pds_input *in)
{
	struct uet_pds_reply reply;
	uint8_t code = deliver(pdc, seq, &in->arrival, &reply);

	if (code) {
		/* Kept, it goes in as soon as SES has room, with no resend. */
		if (in_order_only(pdc) && keep(pdc, seq, in))
			stall(pdc);
		refuse(pdc, in, code);
		return;
	}
	pdc->rx.nominal_bytes += in->wire_len + UET_NOMINAL_EXTRA;
	if (reply.guaranteed)
		uet_pdc_send_response(pdc, seq, uet_pdc_slot(pdc, seq), in);
	else
		uet_pdc_note_arrival(pdc, in, &reply);
	if (pdc->rx.next != pdc->rx.high && in_order_only(pdc))
		uet_pdc_drain(pdc);
}

bool uet_pdc_answer_again(struct uet_pdc *pdc, const struct uet_pds_input *in)
{
	uint32_t seq = in->hdr.psn - pdc->start_psn;
	const struct uet_slot *slot;

	if (uet_list_linked(&pdc->rx.stalled_link))
		uet_pdc_drain(pdc);
	slot = uet_pdc_slot(pdc, seq);
	if (!slot)
		return false;
	if (slot == uet_slot_taken(pdc)) {
		struct uet_pds_reply reply = {
			.next_hdr = pdc->role == UET_TARGET
					    ? UET_NEXT_HDR_RESPONSE
					    : UET_NEXT_HDR_NONE,
			.rsp.return_code = UET_RC_OK,
		};

		if (uet_next_hdr_is_req(in->arrival.next_hdr))
			reply.rsp.message_id = in->arrival.req.message_id;
		uet_pdc_note_arrival(pdc, in, &reply);
	} else if (slot->is_response) {
		uet_pdc_send_response(pdc, seq, slot, in);
	} else if (uet_list_linked(&pdc->rx.stalled_link)) {
		uet_pdc_nack(pdc, in, UET_NACK_NO_RESOURCE);
	} else {
		uet_pdc_note_arrival(pdc, in, NULL);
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
	if (uet_pdc_slot(pdc, seq)) {
		stats->rx_duplicates++;
		if (in->hdr.retx)
			uet_pdc_answer_again(pdc, in);
		return;
	}
	stats->rx_out_of_order += seq != rx->next;
	if (!reserve_slot(pdc, seq))
		refuse(pdc, in, UET_NACK_NO_RESOURCE);
	else if (seq != rx->next && in_order_only(pdc))
		receive_early(pdc, seq, in);
	else
		receive_new(pdc, seq, in);
}
