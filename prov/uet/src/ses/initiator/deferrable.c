/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The deferrable send. It starts like an eager send, and is one if a receive
 * is waiting. Otherwise the target stops it, and asks for it again with a
 * ready-to-restart (RTR, rtr.c) when a receive has matched.
 *
 *	initiator			target
 *	DEFERRABLE_SEND, data	->				UNASKED
 *				<-	"0 bytes taken"
 *	an empty last packet	->
 *				<-	RTR, with a token	ASKED
 *	DEFERRABLE_SEND with
 *	that token, and data	->				RESTARTED
 *				<-	ACK; the send completes
 */
#include "ses/initiator/send.h"

#include <errno.h>

static int post(struct uet_op *op, const struct uet_tx_request *request,
		uint32_t shared)
{
	return op->len > UET_MESSAGE_MAX ? -EMSGSIZE
					 : uet_send_post_patiently(op, request);
}

static void expose(struct uet_op *op)
{
	op->send.deferrable.current.len = op->len;
	uet_send_expose(op, (uint32_t) uet_ses_new_token(op->ses));
}

static void plan_message(struct uet_op *op, uint16_t stride)
{
	uet_send_begin_attempt(op);
	uet_op_plan_packets(op, op->send.deferrable.current.len, stride);
	op->msg.staged = uet_op_source_is_staged(op, stride);
}

static void fill_header(const struct uet_op *op, struct uet_ses_req *req)
{
	req->opcode = op->send.tagged ? UET_SES_OP_DEFERRABLE_TSEND
				      : UET_SES_OP_DEFERRABLE_SEND;
	req->request_length = op->send.deferrable.current.len;
	req->initiator_restart_token = op->send.token;
	req->target_restart_token = op->send.deferrable.current.token;
}

static void add_data(struct uet_op *op, const struct uet_pds_slice *slice,
		     struct uet_ses_req *req, struct uet_pds_content *content)
{
	struct uet_pds_slice in_source = *slice;

	in_source.offset += op->send.deferrable.current.offset;
	uet_op_add_source_data(op, &in_source, req, content);
}

static bool is_ready(struct uet_op *op, uint64_t offset, size_t len)
{
	return uet_op_source_is_ready(
		op, op->send.deferrable.current.offset + offset, len);
}

/* The RTR may have overtaken the response that defers the send. */
static void on_response(struct uet_op *op, const struct uet_ses_rsp *rsp)
{
	uet_send_check_deferral(
		op, rsp, op->send.deferrable.state == UET_DEFERRABLE_ASKED);
}

uint8_t uet_deferrable_on_rtr(struct uet_ses *ses,
			      const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	uint32_t theirs = req->initiator_restart_token;
	struct uet_op *op = uet_send_find_exposed(
		ses, req->target_restart_token, arrival->from);
	size_t left;

	/* Implementations disagree on the order of the two tokens. */
	if (!op) {
		op = uet_send_find_exposed(ses, theirs, arrival->from);
		theirs = req->target_restart_token;
	}
	if (!op || op->protocol != &uet_deferrable_protocol)
		return UET_RC_BAD_ADDR;
	if (op->send.deferrable.state != UET_DEFERRABLE_UNASKED) {
		/* The same RTR comes again if its PDC has failed. */
		if (theirs != op->send.deferrable.asked.token)
			return UET_RC_BAD_ADDR;
		op->send.deferrable.rtr_pdc_id = uet_pdc_id(arrival->pdc);
		return UET_RC_OK;
	}
	if (req->buffer_offset && req->buffer_offset >= op->len)
		return UET_RC_AT_OUT_OF_RANGE;
	left = op->len - req->buffer_offset;
	op->send.deferrable.state = UET_DEFERRABLE_ASKED;
	op->send.deferrable.rtr_pdc_id = uet_pdc_id(arrival->pdc);
	op->send.deferrable.asked = (struct uet_restart){
		.token = theirs,
		.offset = req->buffer_offset,
		.len = req->request_length ? UET_MIN(req->request_length, left)
					   : left,
	};
	uet_pds_msg_release(&op->msg);
	return UET_RC_OK;
}

static void restart(struct uet_op *op)
{
	op->send.deferrable.current = op->send.deferrable.asked;
	/* Without a token it looks like a new send, which may be asked for
	 * again. */
	op->send.deferrable.state = op->send.deferrable.current.token
					    ? UET_DEFERRABLE_RESTARTED
					    : UET_DEFERRABLE_UNASKED;
	uet_op_set_lane(op, UET_LANE_RESTARTS, UET_MODE_RUD);
	uet_op_submit(op);
}

static void on_message_done(struct uet_op *op, enum uet_cause cause)
{
	enum uet_deferrable_state state = op->send.deferrable.state;
	bool accepted = !op->cause && !cause;

	if (state == UET_DEFERRABLE_RESTARTED &&
	    uet_op_resend_on_new_pdc(op, cause))
		return;
	if (accepted && state == UET_DEFERRABLE_ASKED) {
		restart(op);
		return;
	}
	if (accepted)
		op->send.deferrable.rtr_pdc_id = 0;
	uet_op_complete(op, cause);
}

/*
 * If the target still waits for the restart, ending the RTR's PDC makes it ask
 * again, and the answer then tells it that the send is gone.
 */
static void release(struct uet_op *op)
{
	if (op->send.deferrable.rtr_pdc_id)
		uet_pds_reset_target(op->ses->pds, &op->dest.fep,
				     op->send.deferrable.rtr_pdc_id);
	uet_send_release(op);
}

const struct uet_protocol uet_deferrable_protocol = {
	.tx_kinds = UET_SEND_TX_KINDS,
	.features = UET_FEATURE_DEFERRABLE,
	.is_send = true,
	.post = post,
	.plan_message = plan_message,
	.fill_header = fill_header,
	.add_data = add_data,
	.is_ready = is_ready,
	.on_response = on_response,
	.on_error = uet_retry_on_error,
	.on_message_done = on_message_done,
	.abandon = uet_send_abandon,
	.release = release,
	.expose = expose,
	.awaits_receive = uet_send_is_only_held,
};
