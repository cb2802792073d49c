/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An inbound send, from its first packet to its receive's completion. */
#include "ses/target/message.h"

#include "ses/staging.h"
#include "ses/target/target.h"

static bool is_tagged(uint8_t opcode)
{
	return opcode == UET_SES_OP_TAGGED_SEND ||
	       opcode == UET_SES_OP_RENDEZVOUS_TSEND ||
	       opcode == UET_SES_OP_DEFERRABLE_TSEND ||
	       uet_ses_op_has_amo(opcode);
}

static void free_message(struct uet_rx_msg *msg)
{
	struct uet_ses *ses = msg->ep->ses;

	UET_ASSERT(!msg->partial && !msg->retrieval &&
		   msg->match_state != UET_MATCH_UNEXPECTED);
	uet_budget_discharge(msg);
	uet_list_remove(&msg->entry.link);
	if (msg->size == ses->messages.item_size)
		uet_pool_put(&ses->messages, msg);
	else
		uet_free(ses->env, msg);
}

static enum uet_message_kind kind_of(const struct uet_ses *ses, uint8_t opcode,
				     bool expected)
{
	if (uet_ses_op_has_amo(opcode))
		return UET_MESSAGE_ATOMIC;
	if (uet_ses_op_has_rndv(opcode))
		return UET_MESSAGE_RENDEZVOUS;
	if (!expected && uet_ses_op_is_deferrable(opcode) &&
	    (ses->features & UET_FEATURE_DEFERRABLE))
		return UET_MESSAGE_DEFERRED;
	return UET_MESSAGE_EAGER;
}

/* Decides what to keep of an unexpected message. False if nothing fits. */
static bool plan_keeping(struct uet_rx_msg *head,
			 const struct uet_pds_arrival *arrival)
{
	bool eager = head->kind == UET_MESSAGE_EAGER;
	size_t size = eager ? UET_MAX(head->size, sizeof(*head) + head->len)
			    : head->size;
	enum uet_room room;

	if (!arrival->pdc)
		return false;
	room = uet_budget_room(head->ep, uet_pdc_peer(arrival->pdc), size);
	if (room == UET_ROOM_ALL) {
		if (eager)
			head->data_state = UET_DATA_BUFFERED;
		head->size = size;
		return true;
	}
	if (head->kind == UET_MESSAGE_ATOMIC)
		return false;
	head->kind = UET_MESSAGE_HEADER_ONLY;
	return room == UET_ROOM_HEADER &&
	       uet_retrieval_is_possible(head->ep->ses, &arrival->req);
}

/* A copy of `head`, with room for its data or its locator; or NULL. */
static struct uet_rx_msg *create_message(const struct uet_rx_msg *head,
					 const struct uet_pds_arrival *arrival)
{
	struct uet_ses *ses = head->ep->ses;
	struct uet_rx_msg *msg =
		head->size == ses->messages.item_size
			? uet_pool_get(&ses->messages)
			: ses->env->alloc(ses->env, head->size);

	if (!msg)
		return NULL;
	*msg = *head;
	if (msg->kind == UET_MESSAGE_ATOMIC)
		uet_tagged_atomic_prepare(msg, &arrival->req);
	else if (msg->kind != UET_MESSAGE_EAGER)
		uet_retrieval_prepare(msg, arrival);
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
		.entry.job_id = req->job_id,
		.ep = ep,
		.tagged = tagged,
		.len = req->request_length,
		.size = ep->ses->messages.item_size,
	};
	struct uet_posted *posted =
		uet_match_find_posted(&ep->match[tagged], head.entry.tag,
				      &head.entry.source, req->job_id);
	struct uet_rx_msg *msg;
	bool may_wait;

	if (posted &&
	    uet_container_of(posted, struct uet_receive, posted)->multi &&
	    !ep->user->can_report(ep->user))
		return NULL;
	head.kind = kind_of(ep->ses, req->opcode, posted);
	may_wait = head.kind != UET_MESSAGE_ATOMIC ||
		   uet_tagged_atomic_plan(&head, req);
	if (!posted && !(may_wait && plan_keeping(&head, arrival)))
		return NULL;
	msg = create_message(&head, arrival);
	if (!msg)
		return NULL;
	if (posted) {
		msg->match_state = UET_MATCH_MATCHED;
		uet_list_append(&ep->messages, &msg->entry.link);
		uet_receive_attach(
			uet_container_of(posted, struct uet_receive, posted),
			msg);
		if (msg->data_state == UET_DATA_AT_SENDER)
			uet_retrieval_start(msg);
	} else {
		ep->ses->env->stats.msg_unexpected++;
		msg->match_state = UET_MATCH_UNEXPECTED;
		uet_budget_charge(msg, uet_pdc_peer(arrival->pdc));
		uet_match_add_unexpected(&ep->match[tagged], &msg->entry);
	}
	return msg;
}

static uint8_t *buffered_bytes(struct uet_rx_msg *msg)
{
	if (uet_unlikely(msg->kind == UET_MESSAGE_ATOMIC))
		return uet_container_of(msg, struct uet_atomic_msg, msg)
			->operands;
	return uet_container_of(msg, struct uet_buffered_msg, msg)->bytes;
}

/* What does not fit in the receive is dropped. */
static bool copy_to_receive(struct uet_rx_msg *msg, size_t offset,
			    const uint8_t *bytes, size_t len)
{
	if (offset >= msg->room)
		return true;
	return uet_staging_write(
		&(struct uet_transfer){msg->ep, (uintptr_t) msg,
				       &msg->receive->buffer},
		msg->offset + offset, bytes, UET_MIN(len, msg->room - offset));
}

bool uet_message_place(struct uet_rx_msg *msg, size_t offset,
		       const struct uet_net_piece *data)
{
	if (msg->data_state != UET_DATA_BUFFERED)
		return copy_to_receive(msg, offset, data->base, data->len);
	UET_ASSERT(offset + data->len <= msg->len);
	uet_place_bytes(buffered_bytes(msg) + offset, data->base, data->len);
	return true;
}

uint8_t *uet_message_find_place(struct uet_rx_msg *msg, size_t offset,
				size_t len)
{
	if (msg->data_state == UET_DATA_BUFFERED)
		return buffered_bytes(msg) + offset;
	if (offset >= msg->room || len > msg->room - offset)
		return NULL;
	return uet_buffer_direct(&msg->receive->buffer, msg->offset + offset,
				 len);
}

/* The receive completes once a device has all of its bytes. */
static void finish_when_settled(struct uet_rx_msg *msg)
{
	struct uet_ses *ses = msg->ep->ses;
	enum uet_copy_state state = UET_COPY_DONE;

	if (msg->cause)
		uet_staging_drop(ses, (uintptr_t) msg);
	else
		state = uet_staging_finish(ses, (uintptr_t) msg, false);
	if (uet_unlikely(state == UET_COPY_BUSY)) {
		uet_list_move_to_tail(&ses->settling_messages,
				      &msg->entry.link);
		uet_ses_retry_soon(ses);
		return;
	}
	if (uet_unlikely(state == UET_COPY_FAILED))
		msg->cause = UET_CAUSE_DEVICE_COPY;
	if (msg->receive)
		uet_receive_finish(msg);
	uet_pds_expect_reply(ses->pds, msg->len);
	free_message(msg);
}

static bool deliver_buffered(struct uet_rx_msg *msg)
{
	if (uet_unlikely(msg->kind == UET_MESSAGE_ATOMIC))
		return uet_tagged_atomic_apply(msg);
	return copy_to_receive(msg, 0, buffered_bytes(msg), msg->len);
}

void uet_message_finish(struct uet_rx_msg *msg)
{
	if (msg->data_state == UET_DATA_BUFFERED && !msg->cause &&
	    !deliver_buffered(msg))
		msg->cause = UET_CAUSE_DEVICE_COPY;
	finish_when_settled(msg);
}

void uet_message_finish_settled(struct uet_ses *ses)
{
	struct uet_list settling;
	struct uet_rx_msg *msg;

	uet_list_init(&settling);
	uet_list_splice(&settling, &ses->settling_messages);
	while ((msg = uet_list_first(&settling, struct uet_rx_msg, entry.link)))
		finish_when_settled(msg);
}

void uet_message_unlist(struct uet_rx_msg *msg)
{
	if (msg->match_state != UET_MATCH_UNEXPECTED)
		return;
	msg->match_state = UET_MATCH_CLAIMED;
	uet_match_remove_unexpected(&msg->ep->match[msg->tagged], &msg->entry);
	uet_list_append(&msg->ep->messages, &msg->entry.link);
}

/*
 * A message that fails before its match stays in the queue, so that its receive
 * reports the error and does not wait for ever.
 */
void uet_message_end(struct uet_rx_msg *msg, enum uet_cause cause)
{
	msg->partial = NULL;
	if (!msg->cause)
		msg->cause = cause;
	if (msg->match_state == UET_MATCH_MATCHED &&
	    msg->data_state != UET_DATA_AT_SENDER)
		uet_message_finish(msg);
}

void uet_message_deliver(struct uet_rx_msg *msg, struct uet_receive *receive)
{
	msg->match_state = UET_MATCH_MATCHED;
	if (receive)
		uet_receive_attach(receive, msg);
	if (msg->data_state == UET_DATA_AT_SENDER) {
		uet_budget_discharge(msg);
		uet_retrieval_start(msg);
	} else if (!msg->partial) {
		uet_message_finish(msg);
	}
}

static void take_back_from(struct uet_list *waiting, struct uet_ses_ep *ep)
{
	uet_list_for_each_safe(at, waiting) {
		if (uet_container_of(at, struct uet_rx_msg, entry.link)->ep ==
		    ep)
			uet_list_move_to_tail(&ep->messages, at);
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
	take_back_from(&ep->ses->starved, ep);
	take_back_from(&ep->ses->settling_messages, ep);
	while ((msg = uet_list_first(&ep->messages, struct uet_rx_msg,
				     entry.link))) {
		if (msg->partial)
			uet_partial_detach(msg->partial);
		if (msg->data_state == UET_DATA_AT_SENDER)
			uet_retrieval_abandon(msg);
		msg->cause = UET_CAUSE_CANCELLED;
		uet_message_finish(msg);
	}
}
