/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Admitting a send, and what to answer when there is no room for it: on RUD,
 * NO_MATCH; on ROD a NACK, which holds up that PDC alone and keeps its order;
 * on ROD in strict mode, a new generation of the resource index.
 */
#include "ses/target/target.h"

#include "ses/target/message.h"

static bool uses_generations(const struct uet_ses *ses,
			     const struct uet_pds_arrival *arrival)
{
	/* Atomics that follow a tagged one would not be refused with it. */
	return ses->config.pds.strict && arrival->mode == UET_MODE_ROD &&
	       !uet_ses_op_has_amo(arrival->req.opcode);
}

static void refuse_generation(struct uet_ses_ep *ep,
			      const struct uet_pds_arrival *arrival,
			      struct uet_pds_reply *reply, uint8_t code)
{
	struct uet_ses_pdc *state = uet_pdc_upper_state(arrival->pdc);

	/*
	 * The index moves to a new generation at once, and is never left
	 * disabled, so that one sender cannot stop the others.
	 */
	if (ep->generation == arrival->req.ri_generation)
		ep->generation++;
	state->refusing = true;
	state->refused_generation = arrival->req.ri_generation;
	uet_reply_error(ep->ses, reply, code);
	reply->rsp.ri_generation = ep->generation;
}

/*
 * A generation has 8 bits, and may come round again while refused sends are
 * still arriving. The PDC's own record goes on refusing those, which keeps
 * their order.
 */
static bool has_current_generation(const struct uet_ses_ep *ep,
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
	bool unexpected = msg->match_state == UET_MATCH_UNEXPECTED;

	/*
	 * The default response will do unless data was left with the sender, or
	 * strict mode requires us to say that the message was buffered.
	 */
	if (!uet_ses_op_is_deferrable(req->opcode) && !req->rndv.eager_length &&
	    msg->kind != UET_MESSAGE_HEADER_ONLY &&
	    !(unexpected && msg->ep->ses->config.pds.strict))
		return;
	reply->guaranteed = true;
	reply->rsp.opcode = UET_SES_OP_RESPONSE;
	if (unexpected)
		reply->rsp.list = UET_SES_LIST_OVERFLOW;
	if (msg->data_state == UET_DATA_AT_SENDER)
		reply->rsp.modified_length = 0;
}

bool uet_target_missed_close(const struct uet_ses *ses,
			     const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;

	return arrival->delayed && !req->dc &&
	       (req->opcode == UET_SES_OP_SEND ||
		req->opcode == UET_SES_OP_TAGGED_SEND) &&
	       uet_ses_ep_closed_lately(ses, req->pid_on_fep,
					req->resource_index);
}

uint8_t uet_target_begin_send(struct uet_ses *ses,
			      const struct uet_pds_arrival *arrival,
			      struct uet_pds_reply *reply,
			      struct uet_rx_msg **msg)
{
	const struct uet_ses_req *req = &arrival->req;
	struct uet_ses_ep *ep;
	uint8_t code = uet_target_find(ses, arrival, true, &ep);

	*msg = NULL;
	if (code == UET_RC_OK && uet_ses_op_is_deferrable(req->opcode) &&
	    req->target_restart_token) {
		*msg = uet_rtr_on_restart(ses, arrival);
		if (*msg)
			return 0;
		code = UET_RC_BAD_ADDR;
	}
	if (code != UET_RC_OK) {
		if ((code != UET_RC_BAD_PID && code != UET_RC_BAD_INDEX) ||
		    !uet_target_missed_close(ses, arrival))
			uet_reply_error(ses, reply, code);
		return 0;
	}
	if (uses_generations(ses, arrival) &&
	    !has_current_generation(ep, arrival)) {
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

void uet_target_note_first_packet(struct uet_rx_msg *msg,
				  const struct uet_ses_req *req)
{
	msg->cq_data_state = req->hd ? UET_CQ_DATA_PRESENT : UET_CQ_DATA_ABSENT;
	msg->cq_data = req->hd ? req->header_data : 0;
}

/* Data that comes with a rendezvous is dropped, as the pull reads all of it. */
uint8_t uet_target_on_rendezvous(struct uet_ses *ses,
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
	nack = uet_target_begin_send(ses, arrival, reply, &msg);
	if (msg)
		uet_target_note_first_packet(msg, &arrival->req);
	return nack;
}

void uet_target_on_datagram(struct uet_ses *ses,
			    const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	struct uet_rx_msg *msg = NULL;
	struct uet_ses_ep *ep;

	if ((req->opcode == UET_SES_OP_DATAGRAM_SEND ||
	     req->opcode == UET_SES_OP_SEND) &&
	    !req->ver && !req->ie && req->som && req->eom &&
	    req->request_length == arrival->data.len &&
	    uet_target_find(ses, arrival, true, &ep) == UET_RC_OK)
		msg = uet_message_begin(ep, arrival);
	if (!msg) {
		ses->env->stats.drop_datagram++;
		return;
	}
	uet_target_note_first_packet(msg, req);
	uet_message_end(msg, uet_message_place(msg, 0, &arrival->data)
				     ? UET_CAUSE_NONE
				     : UET_CAUSE_DEVICE_COPY);
}
