/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Tagged atomics. One matches a receive as a tagged send does, updates its
 * buffer from an offset, and completes it. Its length as a message is the end
 * of that range, and a buffer that is too short stays unchanged.
 *
 * One that comes before its receive is kept, unless its answer must show that
 * it has run. Then it is refused for now, as a send is that finds no room.
 */
#include "ses/amo.h"
#include "ses/target/message.h"
#include "ses/target/target.h"

static struct uet_atomic_msg *atomic_of(struct uet_rx_msg *msg)
{
	return uet_container_of(msg, struct uet_atomic_msg, msg);
}

static bool fetches(const struct uet_ses_req *req)
{
	return req->opcode == UET_SES_OP_TSEND_FETCH_ATOMIC;
}

bool uet_tagged_atomic_plan(struct uet_rx_msg *head,
			    const struct uet_ses_req *req)
{
	size_t len = fetches(req) ? uet_amo_size(req->amo.datatype)
				  : req->request_length;

	head->len = req->buffer_offset + len;
	head->size = UET_MAX(head->size, sizeof(struct uet_atomic_msg) + len);
	head->data_state = fetches(req) ? UET_DATA_DIRECT : UET_DATA_BUFFERED;
	return !fetches(req) && !req->dc;
}

void uet_tagged_atomic_prepare(struct uet_rx_msg *msg,
			       const struct uet_ses_req *req)
{
	atomic_of(msg)->update = (struct uet_update){
		req->buffer_offset, req->amo.opcode, req->amo.datatype};
}

bool uet_tagged_atomic_apply(struct uet_rx_msg *msg)
{
	struct uet_atomic_msg *atomic = atomic_of(msg);
	struct uet_update update = atomic->update;
	const struct uet_net_piece operands = {atomic->operands,
					       msg->len - update.offset};

	if (!msg->receive || msg->room < msg->len)
		return true;
	update.offset += msg->offset;
	return uet_atomic_update(msg->ep->user, &msg->receive->buffer, &update,
				 &operands);
}

static uint8_t check(struct uet_ses *ses, const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	struct uet_ses_ep *ep;

	/* The optimized header has no tag. */
	if (arrival->next_hdr == UET_NEXT_HDR_REQUEST_SMALL)
		return UET_RC_UNSUPPORTED_OP;
	if (req->request_length > UET_ATOMIC_MAX ||
	    req->buffer_offset > UET_LONG_MESSAGE_MAX)
		return UET_RC_UNSUPPORTED_SIZE;
	if (uet_target_find(ses, arrival, true, &ep) == UET_RC_OK &&
	    !(fetches(req) ? ep->config.takes_tagged_fetches
			   : ep->config.takes_tagged_updates))
		return UET_RC_UNSUPPORTED_OP;
	return fetches(req) ? uet_atomic_check_fetch(arrival)
			    : uet_atomic_check_update(arrival);
}

uint8_t uet_target_on_tagged_update(struct uet_ses *ses,
				    const struct uet_pds_arrival *arrival,
				    struct uet_pds_reply *reply)
{
	return uet_partial_on_packet(ses, arrival, reply, check(ses, arrival));
}

static uint8_t fetch_from(struct uet_rx_msg *msg,
			  const struct uet_pds_arrival *arrival,
			  struct uet_pds_reply *reply)
{
	uint8_t code = UET_RC_TOO_LONG;

	if (msg->room == msg->len)
		code = uet_atomic_fetch(msg->ep, &msg->receive->buffer,
					msg->offset +
						arrival->req.buffer_offset,
					arrival, reply);
	uet_target_note_first_packet(msg, &arrival->req);
	uet_message_end(msg, code == UET_RC_HOST_UNSUCCESS_CMPL
				     ? UET_CAUSE_DEVICE_COPY
				     : UET_CAUSE_NONE);
	return code;
}

uint8_t uet_target_on_tagged_fetch(struct uet_ses *ses,
				   const struct uet_pds_arrival *arrival,
				   struct uet_pds_reply *reply)
{
	uint8_t code = check(ses, arrival);
	struct uet_rx_msg *msg;

	if (code == UET_RC_OK) {
		uint8_t nack = uet_target_begin_send(ses, arrival, reply, &msg);

		if (!msg)
			return nack;
		code = fetch_from(msg, arrival, reply);
	}
	if (code != UET_RC_OK)
		uet_reply_error(ses, reply, code);
	return 0;
}
