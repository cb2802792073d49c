/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Putting messages together from packets in any order. The first to arrive
 * decides where the message goes; it is whole when its bytes have been
 * counted. One that fails keeps its record, so that its remaining packets are
 * not mistaken for a new message.
 */
#include "ses/target/target.h"

#include "ses/amo.h"
#include "ses/staging.h"
#include "ses/target/message.h"
#include "ses/vendor.h"

static bool is_send(uint8_t opcode)
{
	return opcode == UET_SES_OP_SEND || opcode == UET_SES_OP_TAGGED_SEND ||
	       opcode == UET_SES_OP_TSEND_ATOMIC ||
	       uet_ses_op_is_deferrable(opcode);
}

static bool is_whole(const struct uet_ses_req *req)
{
	return req->som && req->eom;
}

static struct uet_ses_pdc *state_of(struct uet_pdc *pdc)
{
	struct uet_ses_pdc *state = uet_pdc_upper_state(pdc);

	if (!state->partials.next)
		uet_list_init(&state->partials);
	return state;
}

/* Newest first: packets mostly belong to the latest message. */
static struct uet_partial *find_partial(const struct uet_pds_arrival *arrival)
{
	struct uet_list *partials = &state_of(arrival->pdc)->partials;

	for (struct uet_list *at = partials->prev; at != partials;
	     at = at->prev) {
		struct uet_partial *partial =
			uet_container_of(at, struct uet_partial, link);

		if (partial->id == arrival->req.message_id)
			return partial;
	}
	return NULL;
}

static void init_partial(struct uet_partial *partial, struct uet_ses *ses,
			 const struct uet_ses_req *req)
{
	*partial = (struct uet_partial){
		.ses = ses,
		.id = req->message_id,
		.opcode = req->opcode,
		.return_code = UET_RC_OK,
		.length = uet_request_length(req),
	};
}

/*
 * Each PDC may exceed the limit by the message of its next packet in order.
 * Otherwise every record could be held by a message that waits behind another.
 */
static struct uet_partial *create_partial(struct uet_ses *ses,
					  const struct uet_pds_arrival *arrival)
{
	struct uet_ses_pdc *state = state_of(arrival->pdc);
	bool over_limit = ses->partial_count >= ses->config.max_partial;
	struct uet_partial *partial;

	if (over_limit && (state->over_limit || !arrival->in_order))
		return NULL;
	partial = uet_pool_get(&ses->partials);
	if (!partial)
		return NULL;
	init_partial(partial, ses, &arrival->req);
	partial->over_limit = over_limit;
	state->over_limit |= over_limit;
	ses->partial_count++;
	uet_list_append(&state->partials, &partial->link);
	uet_pdc_hold(arrival->pdc);
	return partial;
}

static void free_partial(struct uet_partial *partial, struct uet_pdc *pdc)
{
	if (partial->over_limit)
		state_of(pdc)->over_limit = false;
	uet_staging_drop(partial->ses, (uintptr_t) partial);
	partial->ses->partial_count--;
	uet_list_remove(&partial->link);
	uet_pdc_release(pdc);
	uet_pool_put(&partial->ses->partials, partial);
}

void uet_partial_detach(struct uet_partial *partial)
{
	partial->orphaned = !partial->deferred;
	partial->msg->partial = NULL;
	partial->msg = NULL;
}

static void end_message(struct uet_partial *partial, enum uet_cause cause)
{
	struct uet_rx_msg *msg = partial->msg;

	partial->msg = NULL;
	if (msg)
		uet_message_end(msg, cause);
}

static uint8_t begin_send(struct uet_partial *partial,
			  const struct uet_pds_arrival *arrival,
			  struct uet_pds_reply *reply)
{
	uint8_t nack = uet_target_begin_send(partial->ses, arrival, reply,
					     &partial->msg);

	partial->return_code = reply->rsp.return_code;
	partial->generation = reply->rsp.ri_generation;
	if (partial->msg) {
		partial->msg->partial = partial;
		partial->deferred =
			partial->msg->data_state == UET_DATA_AT_SENDER;
	}
	return nack;
}

/* The bytes of its message that a packet stands for. */
static uint32_t extent(const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;

	if (req->opcode != UET_SES_OP_FETCHING_ATOMIC)
		return arrival->data.len;
	return is_whole(req) ? req->request_length
			     : (uint32_t) uet_atomic_fetch_len(arrival);
}

static uint8_t validate_packet(const struct uet_partial *partial,
			       const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	uint64_t end = uet_request_offset(req) + extent(arrival);

	if (req->ie || req->opcode == UET_SES_OP_MSG_ERROR)
		return UET_RC_INITIATOR_ERROR;
	if (partial->orphaned &&
	    !uet_target_missed_close(partial->ses, arrival))
		return UET_RC_BAD_INDEX;
	if (req->opcode != partial->opcode ||
	    uet_request_length(req) != partial->length)
		return UET_RC_UNSUPPORTED_OP;
	if (end > partial->length ||
	    (req->eom && end < partial->length && !partial->deferred &&
	     !uet_ses_op_is_deferrable(req->opcode)))
		return UET_RC_UNSUPPORTED_SIZE;
	return UET_RC_OK;
}

static void place_send(struct uet_partial *partial,
		       const struct uet_pds_arrival *arrival)
{
	struct uet_rx_msg *msg = partial->msg;

	if (!msg)
		return;
	if (arrival->req.som)
		uet_target_note_first_packet(msg, &arrival->req);
	if (!partial->deferred &&
	    !uet_message_place(msg, arrival->req.message_offset,
			       &arrival->data))
		msg->cause = UET_CAUSE_DEVICE_COPY;
}

uint8_t *uet_partial_find_place(const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	const struct uet_partial *partial = find_partial(arrival);

	if (!partial || req->som || req->ver ||
	    partial->return_code != UET_RC_OK ||
	    validate_packet(partial, arrival) != UET_RC_OK)
		return NULL;
	if (req->opcode == UET_SES_OP_WRITE ||
	    req->opcode == UET_SES_OP_LONG_WRITE)
		return uet_access_find_place(partial->ses, arrival);
	if (!is_send(req->opcode) || !partial->msg || partial->deferred)
		return NULL;
	return uet_message_find_place(partial->msg, req->message_offset,
				      arrival->data.len);
}

static void repeat_response(const struct uet_partial *partial,
			    struct uet_pds_reply *reply)
{
	if (partial->return_code == UET_RC_OK && !partial->deferred)
		return;
	reply->rsp.opcode = UET_SES_OP_RESPONSE;
	reply->rsp.return_code = partial->return_code;
	reply->rsp.ri_generation = partial->generation;
	reply->rsp.modified_length = 0;
}

/* True once all of the bytes that were sent have arrived. */
static bool count_packet(struct uet_partial *partial,
			 const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;

	partial->received += extent(arrival);
	if (req->som && req->hd) {
		partial->has_data = true;
		partial->data = req->header_data;
	}
	if (req->eom) {
		partial->ended = true;
		partial->expected = uet_request_offset(req) + extent(arrival);
	}
	return partial->ended && partial->received >= partial->expected;
}

/* Places or refuses one packet. True if its message is now over. */
static bool apply_packet(struct uet_partial *partial,
			 const struct uet_pds_arrival *arrival,
			 struct uet_pds_reply *reply, uint8_t verdict)
{
	struct uet_ses_ep *ep = NULL;

	if (partial->return_code == UET_RC_OK) {
		if (verdict == UET_RC_OK && is_send(partial->opcode))
			place_send(partial, arrival);
		else if (verdict == UET_RC_OK &&
			 partial->opcode == UET_SES_OP_FETCHING_ATOMIC)
			verdict = uet_access_fetch(partial->ses, arrival, reply,
						   &ep);
		else if (verdict == UET_RC_OK)
			verdict = uet_access_write(
				partial->ses, arrival,
				is_whole(&arrival->req) ? NULL : partial, &ep);
		if (verdict != UET_RC_OK) {
			partial->return_code = verdict;
			uet_reply_error(partial->ses, reply, verdict);
			end_message(partial,
				    verdict == UET_RC_INITIATOR_ERROR
					    ? UET_CAUSE_WITHDRAWN
					    : (enum uet_cause) verdict);
		}
	}
	if (!reply->guaranteed)
		repeat_response(partial, reply);
	if (!count_packet(partial, arrival))
		return false;
	end_message(partial,
		    partial->expected < partial->length && !partial->deferred
			    ? UET_CAUSE_PEER_ABORTED
			    : UET_CAUSE_NONE);
	if (!ep || verdict != UET_RC_OK)
		return true;
	/* The answer to this packet says that a write is in place. */
	if (uet_staging_finish(partial->ses, (uintptr_t) partial, true) ==
	    UET_COPY_FAILED)
		uet_reply_error(partial->ses, reply,
				UET_RC_HOST_UNSUCCESS_CMPL);
	else
		uet_access_report(ep, arrival, partial);
	return true;
}

/* The packet with a write's CQ data waits while its entry would not fit. */
static bool lacks_room_to_report(struct uet_ses *ses,
				 const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	struct uet_ses_ep *ep;

	return req->som && req->hd && !is_send(req->opcode) &&
	       uet_target_find(ses, arrival, false, &ep) == UET_RC_OK &&
	       !ep->user->can_report(ep->user);
}

uint8_t uet_partial_on_packet(struct uet_ses *ses,
			      const struct uet_pds_arrival *arrival,
			      struct uet_pds_reply *reply, uint8_t verdict)
{
	const struct uet_ses_req *req = &arrival->req;
	struct uet_partial whole;
	struct uet_partial *partial = &whole;
	bool first = true;
	uint8_t nack = 0;

	if (lacks_room_to_report(ses, arrival))
		return UET_NACK_NO_RESOURCE;
	if (is_whole(req)) {
		init_partial(&whole, ses, req);
	} else {
		partial = find_partial(arrival);
		first = !partial;
		if (first)
			partial = create_partial(ses, arrival);
		if (!partial)
			return UET_NACK_NO_SES_MSG_AVAIL;
	}
	if (verdict == UET_RC_OK)
		verdict = validate_packet(partial, arrival);
	if (first && verdict == UET_RC_OK && is_send(req->opcode))
		nack = begin_send(partial, arrival, reply);
	if ((nack || apply_packet(partial, arrival, reply, verdict)) &&
	    partial != &whole)
		free_partial(partial, arrival->pdc);
	return nack;
}

void uet_ses_on_pdc_ended(struct uet_pds_upper *upper, struct uet_pdc *pdc,
			  enum uet_cause cause)
{
	struct uet_list *partials = &state_of(pdc)->partials;
	struct uet_partial *partial;

	while ((partial = uet_list_first(partials, struct uet_partial, link))) {
		end_message(partial, cause);
		free_partial(partial, pdc);
	}
}
