/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The RMA write: one message, and so no states beyond the operation's stages.
 *
 *	initiator			target
 *	WRITE, with the data	->
 *				<-	ACK; the write completes
 */
#include "ses/initiator/rma.h"

#include <errno.h>

#include "ses/vendor.h"

static int post(struct uet_op *op, const struct uet_tx_request *request,
		uint32_t shared)
{
	int err = uet_op_is_too_long(op)
			  ? -EMSGSIZE
			  : uet_op_set_source(op, &request->buffer);

	if (err)
		return err;
	op->match_bits = request->match_bits;
	op->write.offset = request->remote_offset;
	uet_rma_choose_lane(op, UET_ORDER_RMA, UET_LANE_BULK, shared);
	return uet_op_start(op);
}

static void plan_message(struct uet_op *op, uint16_t stride)
{
	uet_op_plan_packets(op, op->len, stride);
	op->msg.staged = uet_op_source_is_staged(op, stride);
}

static void fill_header(const struct uet_op *op, struct uet_ses_req *req)
{
	uet_rma_set_opcode(op, req, UET_SES_OP_WRITE, UET_SES_OP_LONG_WRITE);
	req->buffer_offset = op->write.offset;
}

static void abandon(struct uet_op *op)
{
	uet_op_void_source(op);
	uet_op_end_message(op);
}

const struct uet_protocol uet_write_protocol = {
	.tx_kinds = UET_TX_KIND_BIT(UET_TX_WRITE),
	.sends_buffer = true,
	.post = post,
	.plan_message = plan_message,
	.fill_header = fill_header,
	.choose_short_header = uet_rma_choose_short_header,
	.add_data = uet_op_add_source_data,
	.is_ready = uet_op_source_is_ready,
	.on_error = uet_retry_on_error,
	.on_message_done = uet_op_complete,
	.abandon = abandon,
};
