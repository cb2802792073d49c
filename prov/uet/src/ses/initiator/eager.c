/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The eager send, whose data travels with its header. The target puts it in a
 * receive, or buffers it until one is posted.
 *
 *	initiator			target
 *	SEND, with the data	->
 *				<-	ACK; the send completes
 *
 * Between two ends with our extension, a longer send is also exposed. A target
 * with room for the header alone then says so. The send's stage becomes
 * UET_OP_DEFERRED, and it ends as a rendezvous does. A target with no room at
 * all refuses it, and its stage becomes UET_OP_BACKLOGGED (retry.c). It has no
 * states beyond these stages.
 */
#include "ses/initiator/send.h"

#include <errno.h>

#include "ses/vendor.h"

static bool suits(const struct uet_ses *ses,
		  const struct uet_tx_request *request, uint32_t shared,
		  size_t len)
{
	bool is_short = len <= ses->config.eager_limit ||
			(request->flags & UET_TX_INJECT);

	return (is_short && len <= UET_MESSAGE_MAX &&
		!(request->flags & UET_TX_MATCH_COMPLETE)) ||
	       !uet_protocol_that_waits(shared);
}

/* A shorter send costs its target no more to keep whole than its header does.
 */
static bool is_worth_deferring(const struct uet_op *op)
{
	return op->len > UET_MESSAGE_POOLED_BYTES;
}

static int post(struct uet_op *op, const struct uet_tx_request *request,
		uint32_t shared)
{
	int err = op->len > UET_MESSAGE_MAX ? -EMSGSIZE
					    : uet_send_prepare(op, request);

	if (err)
		return err;
	if (is_worth_deferring(op) && op->vendor && (shared & UET_FEATURE_READ))
		uet_send_expose_by_key(op);
	return uet_op_start(op);
}

static void plan_message(struct uet_op *op, uint16_t stride)
{
	uet_send_begin_attempt(op);
	uet_op_plan_packets(op, op->len, stride);
	op->msg.staged = uet_op_source_is_staged(op, stride);
}

static void fill_header(const struct uet_op *op, struct uet_ses_req *req)
{
	req->opcode =
		op->send.tagged ? UET_SES_OP_TAGGED_SEND : UET_SES_OP_SEND;
	if (op->send.token)
		req->buffer_offset = uet_key_pack(op->send.token);
}

/* The medium header has room for CQ data or a token, but not for both. */
static uint8_t choose_short_header(const struct uet_op *op,
				   struct uet_ses_req *req)
{
	return req->hd && op->send.token ? UET_NEXT_HDR_REQUEST_STD
					 : UET_NEXT_HDR_REQUEST_MEDIUM;
}

static void on_response(struct uet_op *op, const struct uet_ses_rsp *rsp)
{
	if (op->send.token)
		uet_send_check_deferral(op, rsp, false);
}

/* The pull may have overtaken the response that defers the send. */
static void on_pull(struct uet_op *op)
{
	uet_send_defer(op, false);
}

/*
 * In plain UET a target cannot leave an eager send's data behind. So the send
 * changes to a protocol that waits for its receive, which lets later sends
 * match meanwhile. Only our own targets are known to keep room for its header.
 */
static void withhold_data(struct uet_op *op)
{
	const struct uet_protocol *waiting = uet_protocol_that_waits(
		uet_shared_features(op->ses->features, &op->dest));

	if (!waiting || op->send.token || !uet_addr_is_ours(&op->dest) ||
	    !is_worth_deferring(op))
		return;
	op->protocol = waiting;
	waiting->expose(op);
}

const struct uet_protocol uet_eager_protocol = {
	.tx_kinds = UET_SEND_TX_KINDS,
	.is_send = true,
	.sends_buffer = true,
	.suits = suits,
	.post = post,
	.plan_message = plan_message,
	.fill_header = fill_header,
	.choose_short_header = choose_short_header,
	.add_data = uet_op_add_source_data,
	.is_ready = uet_op_source_is_ready,
	.on_response = on_response,
	.on_error = uet_retry_on_error,
	.on_message_done = uet_op_complete,
	.abandon = uet_send_abandon,
	.release = uet_send_release,
	.on_pull = on_pull,
	.withhold_data = withhold_data,
};
