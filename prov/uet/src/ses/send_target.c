/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Admitting a send, and what to answer when there is no room for it: on RUD,
 * NO_MATCH; on ROD a NACK, which holds up that PDC alone and keeps its order;
 * on ROD in strict mode, a new generation of the resource index.
 */
#include "ses/target.h"

#include "ses/message.h"

static bool uses_generations(const struct uet_ses *ses,
			     const struct uet_pds_arrival *arrival)
{
	return ses->config.pds.strict && arrival->mode == UET_MODE_ROD;
}

static void refuse_generation(struct uet_ses_ep *ep,
			      const struct uet_pds_arrival *arrival,
			      struct uet_pds_reply *reply, uint8_t code)
{
	struct uet_ses_pdc *state = uet_pdc_upper_state(arrival->pdc);

	/* Enabled again at once, so that one sender cannot stop the others. */
	if (ep->generation == arrival->req.ri_generation)
		ep->generation++;
	state->refusing = true;
	state->refused_generation = arrival->req.ri_generation;
	uet_reply_error(ep->ses, reply, code);
	reply->rsp.ri_generation = ep->generation;
}

/* The PDC's own record keeps the order when the 8 bits come round again. */
static bool is_current(const struct uet_ses_ep *ep,
		       const struct uet_pds_arrival *arrival)
{
	struct uet_ses_pdc *state = uet_pdc_upper_state(arrival->pdc);
	uint8_t generation = arrival->req.ri_generation;

	state->refusing &= generation == state->refused_generation;
	return !state->refusing && generation == ep->generation;
}

static void answer_accepted(const struct uet_rx_msg *msg,
			    const struct uet_pds_arrival *arrival,
			    struct uet_pds_reply *reply)
{
	const struct uet_ses_req *req = &arrival->req;

	/* Our senders need not know that a message was buffered. */
	if (!uet_ses_op_is_deferrable(req->opcode) && !req->rndv.eager_length &&
	    msg->kind != UET_MESSAGE_LEFT &&
	    !(msg->unexpected && msg->ep->ses->config.pds.strict))
		return;
	reply->guaranteed = true;
	reply->rsp.opcode = UET_SES_OP_RESPONSE;
	if (msg->unexpected)
		reply->rsp.list = UET_SES_LIST_OVERFLOW;
	if (msg->at_sender)
		reply->rsp.modified_length = 0;
}

uint8_t uet_send_begin(struct uet_ses *ses,
		       const struct uet_pds_arrival *arrival,
		       struct uet_pds_reply *reply, struct uet_rx_msg **msg)
{
	const struct uet_ses_req *req = &arrival->req;
	struct uet_ses_ep *ep;
	uint8_t code = uet_target_find(ses, arrival, true, &ep);

	*msg = NULL;
	if (code == UET_RC_OK && uet_ses_op_is_deferrable(req->opcode) &&
	    req->target_restart_token) {
		*msg = uet_fetch_take_restart(ses, arrival);
		if (*msg)
			return 0;
		code = UET_RC_BAD_ADDR;
	}
	if (code != UET_RC_OK) {
		uet_reply_error(ses, reply, code);
		return 0;
	}
	if (uses_generations(ses, arrival) && !is_current(ep, arrival)) {
		refuse_generation(ep, arrival, reply, UET_RC_BAD_GENERATION);
		return 0;
	}
	*msg = uet_message_begin(ep, arrival);
	if (*msg)
		answer_accepted(*msg, arrival, reply);
	else if (uses_generations(ses, arrival))
		refuse_generation(ep, arrival, reply, UET_RC_DISABLED_GEN);
	else if (arrival->mode == UET_MODE_RUD)
		uet_reply_error(ses, reply, UET_RC_NO_MATCH);
	else
		return UET_NACK_NO_RESOURCE;
	return 0;
}

void uet_send_note_start(struct uet_rx_msg *msg, const struct uet_ses_req *req)
{
	msg->started = true;
	msg->has_data = req->hd;
	msg->data = req->hd ? req->header_data : 0;
}

/* Eager data is never kept: the read gets everything. */
uint8_t uet_send_on_rendezvous(struct uet_ses *ses,
			       const struct uet_pds_arrival *arrival,
			       struct uet_pds_reply *reply)
{
	struct uet_rx_msg *msg;
	uint8_t nack;

	if (!arrival->req.som) {
		reply->rsp.opcode = UET_SES_OP_RESPONSE;
		reply->rsp.modified_length = 0;
		return 0;
	}
	nack = uet_send_begin(ses, arrival, reply, &msg);
	if (msg)
		uet_send_note_start(msg, &arrival->req);
	return nack;
}

void uet_send_on_datagram(struct uet_ses *ses,
			  const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	struct uet_rx_msg *msg = NULL;
	struct uet_ses_ep *ep;

	if (req->opcode == UET_SES_OP_DATAGRAM_SEND && !req->ver && !req->ie &&
	    req->som && req->eom && req->request_length == arrival->data.len &&
	    uet_target_find(ses, arrival, true, &ep) == UET_RC_OK)
		msg = uet_message_begin(ep, arrival);
	if (!msg) {
		ses->env->stats.drop_datagram++;
		return;
	}
	uet_send_note_start(msg, req);
	uet_message_end(msg, uet_message_place(msg, 0, &arrival->data)
				     ? UET_CAUSE_NONE
				     : UET_CAUSE_DEVICE_COPY);
}
