/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The RMA read. PDS holds its one message until all of the data has come back,
 * so its only state is the count of those bytes.
 *
 *	initiator			target
 *	READ			->
 *				<-	the data, in the ACK if it is very short
 *	ACK; the read completes	->
 *
 * Plain UET and RUDI have one READ packet for each packet of data. With our
 * extension, a single READ asks for the whole range.
 */
#include "ses/initiator/rma.h"

#include <errno.h>

#include "ses/staging.h"
#include "ses/vendor.h"

void uet_read_plan_message(struct uet_op *op, struct uet_read_op *read,
			   uint16_t stride)
{
	uet_op_plan_packets(op, op->len, stride);
	if (op->vendor && op->lane.mode != UET_MODE_RUDI)
		op->msg.length = 0;
	op->msg.is_read = true;
	op->msg.header_only = true;
	op->msg.held = true;
	read->received = 0;
}

void uet_read_fill_header(const struct uet_op *op,
			  const struct uet_read_op *read, uint32_t hint,
			  struct uet_ses_req *req)
{
	uet_rma_set_opcode(op, req, UET_SES_OP_READ, UET_SES_OP_LONG_READ);
	req->buffer_offset = read->offset;
	req->header_data =
		uet_hint_pack((struct uet_hint){hint, op->msg.stride});
}

bool uet_read_admit_data(struct uet_op *op, uint64_t offset, size_t len)
{
	if (op->cause)
		return false;
	if (offset <= op->len && len <= op->len - offset)
		return true;
	uet_op_fail(op, UET_CAUSE_PROTOCOL);
	return false;
}

void uet_read_count_data(struct uet_op *op, struct uet_read_op *read,
			 size_t len, bool placed)
{
	if (!placed) {
		uet_op_fail(op, UET_CAUSE_DEVICE_COPY);
		return;
	}
	read->received += len;
	if (read->received >= op->len)
		uet_pds_msg_release(&op->msg);
}

static int post(struct uet_op *op, const struct uet_tx_request *request,
		uint32_t shared)
{
	if (uet_op_is_too_long(op))
		return -EMSGSIZE;
	uet_buffer_assign(&op->buffer, &request->buffer);
	op->match_bits = request->match_bits;
	op->read.offset = request->remote_offset;
	uet_rma_choose_lane(op, UET_ORDER_RMA, UET_LANE_READS, shared);
	return uet_op_start(op);
}

static void plan_message(struct uet_op *op, uint16_t stride)
{
	uet_read_plan_message(op, &op->read, stride);
}

static void fill_header(const struct uet_op *op, struct uet_ses_req *req)
{
	uet_read_fill_header(op, &op->read, 0, req);
}

static void on_data(struct uet_op *op, const struct uet_pds_slice *slice,
		    const struct uet_net_piece *data)
{
	const struct uet_transfer transfer = {op->ep, (uintptr_t) op,
					      &op->buffer};
	bool placed;

	if (!uet_read_admit_data(op, slice->offset, data->len))
		return;
	placed = uet_staging_write(&transfer, slice->offset, data->base,
				   data->len);
	uet_read_count_data(op, &op->read, data->len, placed);
}

static void on_message_done(struct uet_op *op, enum uet_cause cause)
{
	enum uet_copy_state state =
		cause || op->cause
			? UET_COPY_DONE
			: uet_staging_finish(op->ses, (uintptr_t) op, false);

	if (state == UET_COPY_BUSY) {
		uet_op_wait(op, UET_OP_SETTLING, &op->ses->settling_ops);
		uet_ses_retry_soon(op->ses);
		return;
	}
	uet_op_complete(op, state == UET_COPY_FAILED ? UET_CAUSE_DEVICE_COPY
						     : cause);
}

void uet_read_finish_settled(struct uet_ses *ses)
{
	struct uet_list settling;
	struct uet_op *op;

	uet_list_init(&settling);
	uet_list_splice(&settling, &ses->settling_ops);
	while ((op = uet_list_first(&settling, struct uet_op, wait_link))) {
		uet_op_stop_waiting(op);
		on_message_done(op, UET_CAUSE_NONE);
	}
}

const struct uet_protocol uet_read_protocol = {
	.tx_kinds = UET_TX_KIND_BIT(UET_TX_READ),
	.features = UET_FEATURE_READ,
	.posts_no_data = true,
	.post = post,
	.plan_message = plan_message,
	.fill_header = fill_header,
	.on_data = on_data,
	.on_error = uet_retry_on_error,
	.on_message_done = on_message_done,
	.abandon = uet_op_end_message,
};
