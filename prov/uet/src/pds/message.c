/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A message's way through a PDC: queued, cut into packets, answered, done. */
#include "pds/pdc.h"

/* Reads outlive their packets, so they draw ids from a half of their own. */
#define READ_ID_BIT 0x8000

/* Its part of the peer's backlog, which is what waits for the network. */
static uint64_t unsent_bytes(const struct uet_pdc *pdc,
			     const struct uet_pds_msg *msg)
{
	uint64_t left = msg->length - msg->next_offset;
	uint64_t packets;

	if (msg->all_sent || pdc->channel)
		return 0;
	packets = left <= msg->stride ? 1 : uet_div_up(left, msg->stride);
	return packets * pdc->pds->request_overhead +
	       (msg->header_only ? 0 : left);
}

static inline void append(struct uet_pdc *pdc, struct uet_pds_msg *msg,
			  struct uet_list *list)
{
	UET_ASSERT(uet_pdc_live(pdc) && !msg->pdc);
	msg->pdc = pdc;
	msg->all_sent = false;
	msg->never_lent = false;
	msg->lent_to_nic = false;
	msg->next_offset = 0;
	msg->first_sent_ns = UET_NEVER;
	msg->unanswered = 0;
	uet_list_init(&msg->read_link);
	uet_list_append(list, &msg->link);
	pdc->tx.depth++;
}

void uet_pdc_add_sent(struct uet_pdc *pdc, struct uet_pds_msg *msg)
{
	append(pdc, msg, &pdc->tx.sent);
	msg->all_sent = true;
	msg->next_offset = msg->length;
	msg->first_sent_ns = pdc->pds->now_ns;
	msg->unanswered = 1;
}

void uet_pdc_queue(struct uet_pdc *pdc, struct uet_pds_msg *msg)
{
	if (!pdc->channel) {
		if (uet_unlikely(!pdc->has_chosen_cccs))
			uet_pdc_choose_cccs(pdc);
		/* The next send pass arms the timer, even if it cannot send. */
		if (uet_list_empty(&pdc->tx.queue) && !uet_pdc_outstanding(pdc))
			pdc->progress_ns = uet_pds_read_clock(pdc->pds);
		uet_batch_plan_gathering(pdc, msg);
	}
	append(pdc, msg, &pdc->tx.queue);
	pdc->peer->backlog += unsent_bytes(pdc, msg);
	uet_pdc_wake(pdc);
}

void uet_pdc_move_queue(struct uet_pdc *from, struct uet_pdc *to)
{
	if (!to->channel && !to->has_chosen_cccs)
		uet_pdc_choose_cccs(to);
	uet_list_for_each(at, &from->tx.queue) {
		struct uet_pds_msg *msg =
			uet_container_of(at, struct uet_pds_msg, link);

		from->peer->backlog -= unsent_bytes(from, msg);
		to->peer->backlog += unsent_bytes(to, msg);
		msg->pdc = to;
	}
	uet_list_splice(&to->tx.queue, &from->tx.queue);
	to->tx.depth += from->tx.depth;
	from->tx.depth = 0;
}

uint32_t uet_pdc_depth(const struct uet_pdc *pdc)
{
	return pdc->tx.depth;
}

struct uet_pds_msg *uet_pdc_find_read(struct uet_pdc *pdc, uint16_t id)
{
	uet_list_for_each(at, &pdc->tx.reads) {
		struct uet_pds_msg *msg =
			uet_container_of(at, struct uet_pds_msg, read_link);

		if (msg->id == id)
			return msg;
	}
	return NULL;
}

static void end_read(struct uet_pdc *pdc, struct uet_pds_msg *msg)
{
	if (!uet_list_linked(&msg->read_link))
		return;
	uet_list_remove(&msg->read_link);
	pdc->tx.read_count--;
	if (!pdc->tx.read_count || pdc->tx.read_count == UET_PDC_MAX_READS - 1)
		uet_pdc_wake(pdc);
}

static void finish(struct uet_pdc *pdc, struct uet_pds_msg *msg,
		   enum uet_cause cause)
{
	if (uet_unlikely(msg->lent_to_nic))
		uet_pds_end_loan(pdc->pds, msg);
	end_read(pdc, msg);
	uet_list_remove(&msg->link);
	msg->pdc = NULL;
	msg->ops->done(msg, cause);
}

void uet_pds_msg_release(struct uet_pds_msg *msg)
{
	struct uet_pdc *pdc = msg->pdc;

	if (!msg->held)
		return;
	msg->held = false;
	if (!msg->all_sent || msg->unanswered)
		return;
	finish(pdc, msg, UET_CAUSE_NONE);
	if (pdc->close_wanted)
		uet_pdc_arm_timer(pdc);
}

bool uet_pds_msg_withdraw(struct uet_pds_msg *msg)
{
	struct uet_pdc *pdc = msg->pdc;

	if (msg->next_offset || msg->all_sent)
		return false;
	pdc->peer->backlog -= unsent_bytes(pdc, msg);
	pdc->tx.depth--;
	uet_list_remove(&msg->link);
	msg->pdc = NULL;
	uet_pdc_wake(pdc);
	uet_pdc_arm_timer(pdc);
	return true;
}

static void free_packet(struct uet_pds *pds, struct uet_sent *sent)
{
	uet_sent_end_lease(sent, false);
	if (sent->copy)
		uet_pool_put(uet_kept_pool(pds, sent->copy->large), sent->copy);
	uet_pool_put(&pds->sent_packets, sent);
}

static struct uet_sent *make_packet(struct uet_pds *pds,
				    const struct uet_pds_msg *msg)
{
	struct uet_sent *sent = uet_pool_get(&pds->sent_packets);
	bool large = UET_SES_REQ_MAX_LEN + UET_MIN(msg->length, msg->stride) >
		     UET_SMALL_KEPT_BYTES;

	if (!sent)
		return NULL;
	sent->copy = NULL;
	sent->lease = NULL;
	sent->suspect = false;
	if (!msg->built_once)
		return sent;
	sent->copy = uet_pool_get(uet_kept_pool(pds, large));
	if (!sent->copy) {
		free_packet(pds, sent);
		return NULL;
	}
	*sent->copy = (struct uet_kept){.kind = UET_KEPT_COPY, .large = large};
	return sent;
}

void uet_pdc_count_answer(struct uet_pdc *pdc, struct uet_pds_msg *msg)
{
	UET_ASSERT(msg->pdc == pdc && msg->unanswered);
	if (--msg->unanswered || !msg->all_sent)
		return;
	pdc->tx.depth--;
	if (!msg->held)
		finish(pdc, msg, UET_CAUSE_NONE);
}

/* The caller has taken the packet off `flight` or `lost`. */
void uet_pdc_answer(struct uet_pdc *pdc, struct uet_sent *sent)
{
	struct uet_pds_msg *msg = sent->msg;

	*uet_ring_cell(&pdc->tx.ring, sent->seq) = NULL;
	free_packet(pdc->pds, sent);
	uet_pdc_count_answer(pdc, msg);
}

bool uet_pdc_has_next_packet(const struct uet_pdc *pdc)
{
	const struct uet_pdc_tx *tx = &pdc->tx;
	const struct uet_pds_msg *msg =
		uet_list_first(&tx->queue, struct uet_pds_msg, link);

	if (!msg || tx->gather_until_ns ||
	    tx->next - tx->peer_cack >= tx->window)
		return false;
	if (msg->next_offset)
		return true;
	if (pdc->state == UET_PDC_SYN && pdc->lane.opens_with_noop)
		return msg == &pdc->control;
	/*
	 * New messages wait for the PDC that replaces this one. But each PDC
	 * carries at least one, or constant closes would starve the lane.
	 */
	if (pdc->close_wanted && pdc->role == UET_INITIATOR &&
	    uet_pdc_has_carried(pdc))
		return false;
	if (msg->after_reads)
		return !tx->read_count;
	return !msg->is_read || tx->read_count < UET_PDC_MAX_READS;
}

bool uet_pdc_awaits_device(struct uet_pdc *pdc, struct uet_pds_msg *msg)
{
	if (msg->cut_short ||
	    msg->ops->is_ready(msg, msg->next_offset, UET_PAYLOAD_MAX))
		return false;
	pdc->tx.paused_until_ns =
		uet_pds_read_clock(pdc->pds) + UET_COPY_POLL_NS;
	return true;
}

static void begin_message(struct uet_pdc *pdc, struct uet_pds_msg *msg)
{
	struct uet_pdc_tx *tx = &pdc->tx;

	msg->first_sent_ns = pdc->pds->now_ns;
	if (!msg->is_read) {
		/* 0 would mean that it has none. */
		tx->last_msg_id = tx->last_msg_id % (READ_ID_BIT - 1) + 1;
		msg->id = tx->last_msg_id;
		return;
	}
	do {
		msg->id = tx->next_read_id++ | READ_ID_BIT;
	} while (uet_pdc_find_read(pdc, msg->id));
	uet_list_append(&tx->reads, &msg->read_link);
	tx->read_count++;
}

/* A peer that has our extensions takes a message in packets of any sizes. */
static uint16_t stride_on(const struct uet_path *path,
			  const struct uet_pds_msg *msg)
{
	if (uet_likely(msg->stride <= path->payload_mtu) || msg->header_only ||
	    !path->peer->extended)
		return msg->stride;
	return path->payload_mtu;
}

struct uet_pds_slice uet_pdc_cut(struct uet_pdc *pdc, struct uet_pds_msg *msg,
				 uint32_t stride)
{
	uint64_t left = msg->length - msg->next_offset;
	struct uet_pds_slice slice = {
		.offset = msg->next_offset,
		.len = msg->cut_short ? 0 : UET_MIN(left, stride),
		.last = msg->cut_short || left <= stride,
	};

	if (!msg->next_offset)
		begin_message(pdc, msg);
	msg->next_offset += slice.len;
	msg->unanswered++;
	if (slice.last) {
		msg->all_sent = true;
		uet_list_move_to_tail(&pdc->tx.sent, &msg->link);
	}
	return slice;
}

void uet_pdc_uncut(struct uet_pdc *pdc, struct uet_pds_msg *msg,
		   const struct uet_pds_slice *slice)
{
	msg->next_offset = slice->offset;
	msg->unanswered--;
	msg->all_sent = false;
	uet_list_remove(&msg->link);
	uet_list_append(pdc->tx.queue.next, &msg->link);
	if (slice->offset)
		return;
	msg->first_sent_ns = UET_NEVER;
	end_read(pdc, msg);
}

static struct uet_pds_slice take_slice(struct uet_pdc *pdc,
				       struct uet_pds_msg *msg, uint16_t stride)
{
	struct uet_pds_slice slice;

	/* A full packet in mid-message needs no division to count. */
	if (stride == msg->stride && !msg->cut_short &&
	    msg->length - msg->next_offset > stride) {
		pdc->peer->backlog -= pdc->pds->request_overhead +
				      (msg->header_only ? 0 : stride);
		return uet_pdc_cut(pdc, msg, stride);
	}
	pdc->peer->backlog -= unsent_bytes(pdc, msg);
	slice = uet_pdc_cut(pdc, msg, stride);
	pdc->peer->backlog += unsent_bytes(pdc, msg);
	return slice;
}

struct uet_sent *uet_pdc_next_packet(struct uet_pdc *pdc,
				     const struct uet_path *path)
{
	struct uet_pds *pds = pdc->pds;
	struct uet_pdc_tx *tx = &pdc->tx;
	struct uet_pds_msg *msg =
		uet_container_of(tx->queue.next, struct uet_pds_msg, link);
	uint32_t span = tx->next - tx->oldest + 1;
	struct uet_sent *sent;

	if (uet_unlikely(msg->staged) && uet_pdc_awaits_device(pdc, msg))
		return NULL;
	sent = span <= tx->ring.size || uet_ring_grow(&tx->ring, pds->env,
						      tx->oldest, span)
		       ? make_packet(pds, msg)
		       : NULL;
	if (!sent) {
		uet_pdc_pause_for_memory(pdc);
		return NULL;
	}
	sent->msg = msg;
	sent->slice = take_slice(pdc, msg, stride_on(path, msg));
	sent->seq = tx->next++;
	sent->transmissions = 0;
	sent->written_off = false;
	sent->was_in_burst = false;
	sent->piece_id = 0;
	sent->loss = UET_CMS_LOSS_REFUSED;
	*uet_ring_cell(&tx->ring, sent->seq) = sent;
	if (span == 1) {
		pdc->progress_ns = pds->now_ns;
		pdc->probes = 0;
	}
	if (UET_MAX(tx->next, pdc->rx.next) - tx->syn_seq >=
		    (pdc->lane.mode == UET_MODE_RUDI ? UET_RUDI_PACKET_LIMIT
						     : pds->config.psn_limit) &&
	    pdc->role == UET_INITIATOR)
		pdc->close_wanted = true;
	return sent;
}

static void drop_packets(struct uet_pdc *pdc)
{
	struct uet_pdc_tx *tx = &pdc->tx;

	for (; tx->oldest != tx->next; tx->oldest++) {
		struct uet_sent *sent = uet_pdc_sent(pdc, tx->oldest);

		if (!sent)
			continue;
		uet_pdc_mark_lost(pdc, sent, UET_CMS_LOSS_REFUSED);
		uet_list_remove(&sent->link);
		pdc->peer->backlog -= sent->size;
		*uet_ring_cell(&tx->ring, sent->seq) = NULL;
		free_packet(pdc->pds, sent);
	}
	tx->loss_check_ns = UET_NEVER;
	tx->paused_until_ns = 0;
}

static enum uet_cause fate_of(const struct uet_pdc *pdc,
			      const struct uet_pds_msg *msg,
			      enum uet_cause cause)
{
	/* A peer may refuse one read of a SYN flight, and serve the next. */
	bool has_its_data = msg->is_read && msg->all_sent && !msg->held;

	if (pdc->unseen_since_ns && msg->first_sent_ns > pdc->unseen_since_ns)
		return has_its_data ? UET_CAUSE_NONE : UET_CAUSE_UNSEEN;
	/* With no cause the peer closed in order, so it has all that left. */
	return cause || msg->all_sent ? cause : UET_CAUSE_PEER_ABORTED;
}

void uet_pdc_drop_messages(struct uet_pdc *pdc, enum uet_cause cause)
{
	struct uet_pdc_tx *tx = &pdc->tx;
	struct uet_pds_msg *msg;

	if (pdc->channel)
		uet_channel_drop_packets(pdc->channel);
	drop_packets(pdc);
	uet_list_splice(&tx->sent, &tx->queue);
	while ((msg = uet_list_first(&tx->sent, struct uet_pds_msg, link))) {
		pdc->peer->backlog -= unsent_bytes(pdc, msg);
		finish(pdc, msg, fate_of(pdc, msg, cause));
	}
	tx->depth = 0;
}
