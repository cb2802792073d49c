/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An inbound send, from its first packet to its receive's completion. */
#include "ses/message.h"

#include "ses/op.h"
#include "ses/target.h"

#define PEER_SHARE 4

static bool is_tagged(uint8_t opcode)
{
	return opcode == UET_SES_OP_TAGGED_SEND ||
	       opcode == UET_SES_OP_RENDEZVOUS_TSEND ||
	       opcode == UET_SES_OP_DEFERRABLE_TSEND;
}

static size_t cost_of(const struct uet_rx_msg *msg)
{
	return msg->size +
	       (msg->kind == UET_MESSAGE_EAGER ? 0 : sizeof(struct uet_op));
}

static bool can_keep(const struct uet_ses *ses, const struct uet_pdc *pdc,
		     size_t cost)
{
	size_t limit = ses->config.unexpected_limit;

	return pdc && ses->unexpected_bytes + cost <= limit &&
	       uet_ses_peer_of(pdc)->unexpected_bytes + cost <=
		       limit / PEER_SHARE;
}

static void charge(struct uet_rx_msg *msg, struct uet_peer *peer)
{
	struct uet_ses_peer *state = uet_peer_state(peer);

	uet_peer_ref(peer);
	msg->charged = peer;
	state->unexpected_bytes += cost_of(msg);
	msg->ep->ses->unexpected_bytes += cost_of(msg);
}

static void discharge(struct uet_rx_msg *msg)
{
	struct uet_ses *ses = msg->ep->ses;
	struct uet_ses_peer *state;

	if (!msg->charged)
		return;
	state = uet_peer_state(msg->charged);
	state->unexpected_bytes -= cost_of(msg);
	ses->unexpected_bytes -= cost_of(msg);
	uet_peer_unref(msg->charged);
	msg->charged = NULL;
	uet_pds_resume(ses->pds);
}

static void free_message(struct uet_rx_msg *msg)
{
	struct uet_ses *ses = msg->ep->ses;

	discharge(msg);
	uet_list_remove(&msg->entry.link);
	if (msg->size == ses->messages.item_size)
		uet_pool_put(&ses->messages, msg);
	else
		uet_free(ses->env, msg);
}

static enum uet_message_kind kind_of(const struct uet_ses *ses, uint8_t opcode,
				     bool expected)
{
	if (uet_ses_op_has_rndv(opcode))
		return UET_MESSAGE_RENDEZVOUS;
	if (!expected && uet_ses_op_is_deferrable(opcode) &&
	    (ses->features & UET_FEATURE_DEFERRABLE))
		return UET_MESSAGE_DEFERRED;
	return UET_MESSAGE_EAGER;
}

/* A copy of `head` with room for its data if it is buffered, or NULL. */
static struct uet_rx_msg *make_message(struct uet_rx_msg *head,
				       const struct uet_pds_arrival *arrival,
				       bool expected)
{
	struct uet_ses *ses = head->ep->ses;
	struct uet_rx_msg *msg;

	head->size = ses->messages.item_size;
	if (head->buffered && head->len > UET_MESSAGE_POOLED_BYTES)
		head->size = sizeof(*head) + head->len;
	if (!expected && !can_keep(ses, arrival->pdc, cost_of(head)))
		return NULL;
	msg = head->size == ses->messages.item_size
		      ? uet_pool_get(&ses->messages)
		      : ses->env->alloc(ses->env, head->size);
	if (!msg)
		return NULL;
	*msg = *head;
	uet_list_init(&msg->entry.link);
	if (msg->kind != UET_MESSAGE_EAGER &&
	    !uet_fetch_prepare(msg, arrival)) {
		free_message(msg);
		return NULL;
	}
	return msg;
}

struct uet_rx_msg *uet_message_begin(struct uet_ses_ep *ep,
				     const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	bool tagged = is_tagged(req->opcode);
	struct uet_rx_msg head = {
		.entry.tag = tagged ? req->match_bits : 0,
		.entry.source = {*arrival->from, req->initiator},
		.ep = ep,
		.tagged = tagged,
		.len = req->request_length,
	};
	struct uet_posted *posted = uet_match_find_posted(
		&ep->match[tagged], head.entry.tag, &head.entry.source);
	struct uet_rx_msg *msg;

	if (posted &&
	    uet_container_of(posted, struct uet_receive, posted)->multi &&
	    !ep->user->can_report(ep->user))
		return NULL;
	head.kind = kind_of(ep->ses, req->opcode, posted);
	head.buffered = !posted && head.kind == UET_MESSAGE_EAGER;
	msg = make_message(&head, arrival, posted);
	if (!msg)
		return NULL;
	if (posted) {
		msg->taken = true;
		uet_list_append(&ep->messages, &msg->entry.link);
		uet_receive_take(
			uet_container_of(posted, struct uet_receive, posted),
			msg);
		if (msg->fetch)
			uet_fetch_start(msg);
	} else {
		ep->ses->env->stats.msg_unexpected++;
		msg->unexpected = true;
		charge(msg, uet_pdc_peer(arrival->pdc));
		uet_match_add_unexpected(&ep->match[tagged], &msg->entry);
	}
	return msg;
}

static bool write_out(struct uet_rx_msg *msg, size_t offset,
		      const uint8_t *bytes, size_t len)
{
	if (offset >= msg->room)
		return true;
	return uet_buffer_write(msg->ep->user, &msg->receive->buffer,
				msg->offset + offset, bytes,
				UET_MIN(len, msg->room - offset));
}

/* The caller has checked that the data lies within the message. */
bool uet_message_place(struct uet_rx_msg *msg, size_t offset,
		       const struct uet_net_piece *data)
{
	if (!msg->buffered)
		return write_out(msg, offset, data->base, data->len);
	if (data->len)
		memcpy(msg->bytes + offset, data->base, data->len);
	return true;
}

void uet_message_finish(struct uet_rx_msg *msg)
{
	if (msg->buffered && !msg->cause &&
	    !write_out(msg, 0, msg->bytes, msg->len))
		msg->cause = UET_CAUSE_DEVICE_COPY;
	if (msg->receive)
		uet_receive_finish(msg);
	uet_pds_expect_reply(msg->ep->ses->pds);
	free_message(msg);
}

void uet_message_unlist(struct uet_rx_msg *msg)
{
	if (!msg->unexpected)
		return;
	msg->unexpected = false;
	uet_match_remove_unexpected(&msg->ep->match[msg->tagged], &msg->entry);
	uet_list_append(&msg->ep->messages, &msg->entry.link);
}

/* One that fails unmatched stays, so its receive gets the error and no hang. */
void uet_message_end(struct uet_rx_msg *msg, enum uet_cause cause)
{
	msg->partial = NULL;
	if (!msg->cause)
		msg->cause = cause;
	if (msg->taken && !msg->fetch)
		uet_message_finish(msg);
}

void uet_message_give(struct uet_rx_msg *msg, struct uet_receive *receive)
{
	msg->taken = true;
	if (receive)
		uet_receive_take(receive, msg);
	if (msg->fetch) {
		discharge(msg);
		uet_fetch_start(msg);
	} else if (!msg->partial) {
		uet_message_finish(msg);
	}
}

void uet_message_drop_all(struct uet_ses_ep *ep)
{
	struct uet_rx_msg *msg;

	for (size_t i = 0; i < UET_COUNT_OF(ep->match); i++) {
		while ((msg = uet_list_first(&ep->match[i].unexpected,
					     struct uet_rx_msg, entry.link)))
			uet_message_unlist(msg);
	}
	while ((msg = uet_list_first(&ep->messages, struct uet_rx_msg,
				     entry.link))) {
		if (msg->partial)
			uet_partial_detach(msg->partial);
		if (msg->fetch)
			uet_fetch_abandon(msg);
		msg->cause = UET_CAUSE_CANCELLED;
		uet_message_finish(msg);
	}
}
