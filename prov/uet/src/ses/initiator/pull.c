/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The pull: SES's own read of a send whose data stayed with its sender, which
 * is a rendezvous or an eager send that found room for its header alone.
 *
 *	this FEP, the send's target		the sender
 *	READ of the send's key		->
 *					<-	the data
 *	ACK; the receive completes	->	the send completes
 *
 * It is READING for a receive. If the endpoint closes first, it is DECLINING:
 * it reads no bytes, and tells the sender that nobody received them.
 */
#include "ses/initiator/rma.h"

#include "ses/target/message.h"
#include "ses/vendor.h"

static void submit(struct uet_op *op, const struct uet_locator *locator,
		   enum uet_pull_state state, size_t len)
{
	op->retrieval.pull.state = state;
	op->retrieval.pull.read.offset = locator->offset;
	op->retrieval.pull.sender_stride = locator->stride;
	op->match_bits = locator->token;
	op->len = len;
	uet_op_set_lane(op, UET_LANE_READS, UET_MODE_RUD);
	uet_op_submit(op);
}

static void retrieve(struct uet_op *op, const struct uet_locator *locator)
{
	submit(op, locator, UET_PULL_READING, op->retrieval.rx_msg->room);
}

static void decline(struct uet_op *op, const struct uet_locator *locator,
		    uint32_t fresh_token)
{
	submit(op, locator, UET_PULL_DECLINING, 0);
}

static void plan_message(struct uet_op *op, uint16_t stride)
{
	uint16_t sender_stride = op->retrieval.pull.sender_stride;

	if (sender_stride)
		stride = UET_MIN(sender_stride, op->ses->payload_mtu);
	uet_read_plan_message(op, &op->retrieval.pull.read, stride);
}

static void fill_header(const struct uet_op *op, struct uet_ses_req *req)
{
	bool declining = op->retrieval.pull.state == UET_PULL_DECLINING;

	uet_read_fill_header(op, &op->retrieval.pull.read,
			     declining ? UET_HINT_UNRECEIVED : 0, req);
}

static void on_data(struct uet_op *op, const struct uet_pds_slice *slice,
		    const struct uet_net_piece *data)
{
	bool placed;

	if (!uet_read_admit_data(op, slice->offset, data->len))
		return;
	placed = op->retrieval.pull.state == UET_PULL_DECLINING ||
		 uet_message_place(op->retrieval.rx_msg, slice->offset, data);
	uet_read_count_data(op, &op->retrieval.pull.read, data->len, placed);
}

static uint8_t *find_place(struct uet_op *op, uint64_t offset, size_t len)
{
	if (op->cause || op->retrieval.pull.state == UET_PULL_DECLINING)
		return NULL;
	return uet_message_find_place(op->retrieval.rx_msg, offset, len);
}

static void on_message_done(struct uet_op *op, enum uet_cause cause)
{
	size_t received = op->retrieval.pull.read.received;

	/*
	 * With all of the data here, the sender may have completed and gone.
	 * Losing the ACK of the READ must not fail the receive then.
	 */
	if (received && received >= op->len)
		cause = UET_CAUSE_NONE;
	uet_retrieval_on_message_done(op, cause);
}

const struct uet_protocol uet_pull_protocol = {
	.plan_message = plan_message,
	.fill_header = fill_header,
	.on_data = on_data,
	.find_place = find_place,
	.on_error = uet_op_fail_with_response,
	.on_message_done = on_message_done,
	.retrieve = retrieve,
	.decline = decline,
};
