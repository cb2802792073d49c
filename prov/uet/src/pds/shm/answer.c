/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What becomes of a packet once it is written: it is completed when the peer
 * has taken it, or taken back if the peer has not.
 */
#include "pds/shm/conduit.h"

static struct uet_shm_sent *sent_of(struct uet_list *link)
{
	return uet_container_of(link, struct uet_shm_sent, link);
}

static struct uet_shm_sent *oldest_of(struct uet_conduit *conduit)
{
	return uet_list_first(&conduit->sent, struct uet_shm_sent, link);
}

/* What waited for room tries again. */
static void note_room(struct uet_conduit *conduit)
{
	if (!conduit->full)
		return;
	conduit->full = false;
	conduit->reading_waits = false;
	uet_conduit_make_ready(conduit);
}

void uet_conduit_load_freed(struct uet_conduit *conduit)
{
	uint64_t freed = uet_shm_load(&conduit->theirs->freed);

	if (freed == conduit->freed)
		return;
	if (freed < conduit->freed || freed > conduit->out.position ||
	    freed % UET_SHM_LINE) {
		uet_conduit_break(conduit, UET_CAUSE_SHM_DAMAGED);
		return;
	}
	conduit->freed = freed;
	note_room(conduit);
	uet_conduit_note_heard(conduit);
}

void uet_conduit_look(struct uet_conduit *conduit)
{
	uint64_t taken = uet_shm_load(&conduit->theirs->taken);
	uint64_t answered = uet_shm_load(&conduit->theirs->answered);

	conduit->looked_ns = conduit->pds->now_ns;
	uet_conduit_load_freed(conduit);
	if (taken > conduit->freed ||
	    answered > conduit->in.position + UET_SHM_RING_BYTES)
		uet_conduit_break(conduit, UET_CAUSE_SHM_DAMAGED);
	else if (answered <= conduit->in.position && !conduit->damaged)
		conduit->taken = UET_MAX(conduit->taken, taken);
}

static void free_sent(struct uet_conduit *conduit, struct uet_shm_sent *sent)
{
	if (sent->lent) {
		conduit->lent_bytes -= sent->slice.len;
		note_room(conduit);
	}
	uet_list_remove(&sent->link);
	uet_pool_put(&uet_conduits_of(conduit)->sent, sent);
}

static void complete(struct uet_conduit *conduit, struct uet_shm_sent *sent)
{
	struct uet_pdc *pdc = sent->channel->pdc;
	struct uet_pds_msg *msg = sent->msg;

	free_sent(conduit, sent);
	pdc->tx.peer_cack = ++pdc->tx.oldest;
	pdc->tx.refusals = 0;
	uet_pdc_count_answer(pdc, msg);
	if (uet_unlikely(pdc->close_wanted))
		uet_pdc_arm_timer(pdc);
}

bool uet_conduit_complete(struct uet_conduit *conduit, size_t most)
{
	struct uet_shm_sent *sent;
	size_t count = 0;

	while (count < most && (sent = oldest_of(conduit)) &&
	       sent->position < conduit->taken) {
		complete(conduit, sent);
		count++;
	}
	return count;
}

bool uet_conduit_complete_before(struct uet_conduit *conduit, uint64_t position)
{
	if (position > conduit->out.position)
		return false;
	conduit->taken = UET_MAX(conduit->taken, position);
	uet_conduit_complete(conduit, SIZE_MAX);
	return true;
}

struct uet_shm_sent *uet_conduit_oldest_at(struct uet_conduit *conduit,
					   uint64_t position)
{
	struct uet_shm_sent *sent = oldest_of(conduit);

	return sent && sent->position == position ? sent : NULL;
}

void uet_conduit_on_response(struct uet_conduit *conduit, uint64_t position,
			     const struct uet_pds_arrival *arrival)
{
	struct uet_shm_sent *sent;
	struct uet_pds_msg *msg;

	if (!uet_conduit_complete_before(conduit, position)) {
		uet_conduit_break(conduit, UET_CAUSE_SHM_DAMAGED);
		return;
	}
	/* It is gone if its channel has ended. */
	sent = uet_conduit_oldest_at(conduit, position);
	if (!sent)
		return;
	msg = sent->msg;
	if (arrival->rsp.opcode != UET_SES_OP_DEFAULT_RESPONSE &&
	    msg->ops->response)
		msg->ops->response(msg, &sent->slice, &arrival->rsp,
				   &arrival->data);
	complete(conduit, sent);
}

/* Once the peer has freed the record, its place may hold another. */
static void revoke(struct uet_conduit *conduit, const struct uet_shm_sent *sent)
{
	const struct uet_shm_cursor at = {.ring = conduit->out.ring,
					  .offset = sent->position %
						    UET_SHM_RING_BYTES};
	struct uet_shm_lent *lent =
		(struct uet_shm_lent *) uet_shm_record_at(&at)->body;

	if (sent->lent && sent->position >= conduit->freed)
		atomic_exchange(&lent->stands, 0);
}

void uet_channel_revoke(struct uet_channel *channel,
			const struct uet_pds_msg *msg)
{
	uet_list_for_each(at, &channel->conduit->sent) {
		if (sent_of(at)->msg == msg)
			revoke(channel->conduit, sent_of(at));
	}
}

void uet_conduits_revoke_read_data(struct uet_pds *pds,
				   const struct uet_net_addr *peer)
{
	uet_list_for_each(at, &pds->conduits.all) {
		struct uet_conduit *conduit =
			uet_container_of(at, struct uet_conduit, link);

		if (conduit->role != UET_TARGET ||
		    !uet_net_addr_equal(&conduit->peer->addr, peer))
			continue;
		uet_list_for_each(link, &conduit->sent)
			revoke(conduit, sent_of(link));
	}
}

/* The newest go first, so that their messages return in their order. */
static void withdraw_packets(struct uet_channel *channel, uint64_t position,
			     bool as_unsent)
{
	struct uet_conduit *conduit = channel->conduit;
	struct uet_pdc *pdc = channel->pdc;
	struct uet_list *at = conduit->sent.prev;

	while (uet_pdc_outstanding(pdc) && sent_of(at)->position >= position) {
		struct uet_shm_sent *sent = sent_of(at);

		at = at->prev;
		if (sent->channel != channel)
			continue;
		revoke(conduit, sent);
		if (as_unsent)
			uet_pdc_uncut(pdc, sent->msg, &sent->slice);
		pdc->tx.next--;
		free_sent(conduit, sent);
	}
}

void uet_channel_take_back(struct uet_channel *channel, uint64_t position)
{
	withdraw_packets(channel, position, true);
}

void uet_channel_drop_packets(struct uet_channel *channel)
{
	withdraw_packets(channel, 0, false);
}
