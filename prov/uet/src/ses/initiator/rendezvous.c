/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The rendezvous send. Only a header goes out, and the target reads the data
 * once a receive has matched it (pull.c, answered by target/read.c).
 *
 *	initiator			target
 *	RENDEZVOUS_SEND, a key	->				ANNOUNCING
 *				<-	ACK
 *				<-	READ of that key	BEING_READ
 *	the data		->
 *				<-	ACK; the send completes
 *
 * PDS holds the message throughout, so the send fails if the target dies.
 */
#include "ses/initiator/send.h"

#include <errno.h>

#include "ses/vendor.h"

static int post(struct uet_op *op, const struct uet_tx_request *request,
		uint32_t shared)
{
	int err = uet_op_is_too_long(op) ? -EMSGSIZE
					 : uet_send_post_patiently(op, request);

	if (!err)
		op->ses->env->stats.msg_rendezvous++;
	return err;
}

static void plan_message(struct uet_op *op, uint16_t stride)
{
	uet_send_begin_attempt(op);
	uet_op_plan_packets(op, 0, stride);
	op->msg.held = true;
	op->msg.gathers = op->streaming;
}

static void fill_header(const struct uet_op *op, struct uet_ses_req *req)
{
	const struct uet_hint hint = {(uint64_t) op->len >> 32, op->msg.stride};

	req->opcode = op->send.tagged ? UET_SES_OP_RENDEZVOUS_TSEND
				      : UET_SES_OP_RENDEZVOUS_SEND;
	req->buffer_offset = op->vendor ? uet_hint_pack(hint) : 0;
	req->rndv.read_memory_key = op->send.token;
	req->rndv.read_pid_on_fep = op->ep->config.pid_on_fep;
	req->rndv.read_resource_index = op->ep->config.resource_index;
}

static bool awaits_receive(const struct uet_op *op)
{
	return op->send.rendezvous == UET_RENDEZVOUS_ANNOUNCING &&
	       uet_send_is_only_held(op);
}

static void on_pull(struct uet_op *op)
{
	op->send.rendezvous = UET_RENDEZVOUS_BEING_READ;
}

const struct uet_protocol uet_rendezvous_protocol = {
	.tx_kinds = UET_SEND_TX_KINDS,
	.features = UET_FEATURE_RENDEZVOUS,
	.is_send = true,
	.posts_no_data = true,
	.post = post,
	.plan_message = plan_message,
	.fill_header = fill_header,
	.on_error = uet_retry_on_error,
	.on_message_done = uet_op_complete,
	.abandon = uet_send_abandon,
	.release = uet_send_release,
	.expose = uet_send_expose_by_key,
	.awaits_receive = awaits_receive,
	.on_pull = on_pull,
};
