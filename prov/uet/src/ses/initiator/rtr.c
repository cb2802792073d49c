/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The ready-to-restart (RTR): SES's own request that a deferred send be sent
 * again, now that a receive has matched it. deferrable.c is the other end.
 *
 *	this FEP, the send's target		the sender
 *	RTR, with a new token		->			ASKING
 *					<-	the send again,	ANSWERED
 *						with that token
 *
 * PDS holds the RTR while it is ASKING, so the receive fails if the sender
 * dies. If the endpoint closes first, it is DECLINING: it asks under a token
 * that nothing waits for, which ends the send.
 */
#include "ses/initiator/op.h"

#include "ses/target/message.h"
#include "ses/target/target.h"

static void stop_asking(struct uet_op *op)
{
	if (op->retrieval.rtr.state == UET_RTR_ASKING)
		uet_hash_remove(&op->ses->restarts, &op->retrieval.rtr.node);
}

static void submit(struct uet_op *op, const struct uet_locator *locator,
		   size_t len)
{
	op->retrieval.rtr.sender_token = locator->token;
	/* An RTR for 0 bytes would ask for all of them. */
	op->len = UET_MAX(len, 1);
	uet_op_set_lane(op, UET_LANE_RTRS, UET_MODE_RUD);
	uet_op_submit(op);
}

static void retrieve(struct uet_op *op, const struct uet_locator *locator)
{
	struct uet_rx_msg *msg = op->retrieval.rx_msg;

	/* Packets of the first attempt that are still to come are dropped. */
	if (msg->partial)
		uet_partial_detach(msg->partial);
	op->retrieval.rtr.state = UET_RTR_ASKING;
	op->retrieval.rtr.token = (uint32_t) uet_ses_new_token(op->ses);
	uet_hash_insert(&op->ses->restarts, &op->retrieval.rtr.node,
			uet_mix(op->retrieval.rtr.token));
	submit(op, locator, msg->room);
}

static void decline(struct uet_op *op, const struct uet_locator *locator,
		    uint32_t fresh_token)
{
	stop_asking(op);
	op->retrieval.rtr.state = UET_RTR_DECLINING;
	op->retrieval.rtr.token = fresh_token;
	submit(op, locator, 0);
}

static void plan_message(struct uet_op *op, uint16_t stride)
{
	uet_op_plan_packets(op, 0, stride);
	op->msg.held = op->retrieval.rtr.state == UET_RTR_ASKING;
}

static void fill_header(const struct uet_op *op, struct uet_ses_req *req)
{
	req->opcode = UET_SES_OP_DEFERRABLE_RTR;
	/* The roles are those of this request, and not of the send. */
	req->initiator_restart_token = op->retrieval.rtr.token;
	req->target_restart_token = op->retrieval.rtr.sender_token;
	/* The reference provider wants to find its own id here. */
	req->initiator = op->dest.initiator;
}

struct uet_rx_msg *uet_rtr_on_restart(struct uet_ses *ses,
				      const struct uet_pds_arrival *arrival)
{
	uint32_t token = arrival->req.target_restart_token;
	struct uet_hash_node *node = NULL;

	while ((node = uet_hash_next(&ses->restarts, uet_mix(token), node))) {
		struct uet_op *op = uet_container_of(node, struct uet_op,
						     retrieval.rtr.node);
		struct uet_rx_msg *msg = op->retrieval.rx_msg;

		if (op->retrieval.rtr.token != token || !op->msg.pdc ||
		    arrival->req.request_length < msg->room ||
		    !uet_net_addr_equal(&op->dest.fep, arrival->from))
			continue;
		stop_asking(op);
		op->retrieval.rtr.state = UET_RTR_ANSWERED;
		uet_retrieval_detach(msg);
		uet_pds_msg_release(&op->msg);
		msg->cause = UET_CAUSE_NONE;
		return msg;
	}
	return NULL;
}

const struct uet_protocol uet_rtr_protocol = {
	.plan_message = plan_message,
	.fill_header = fill_header,
	.on_error = uet_op_fail_with_response,
	.on_message_done = uet_retrieval_on_message_done,
	.release = stop_asking,
	.retrieve = retrieve,
	.decline = decline,
};
