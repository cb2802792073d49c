/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Atomics. Both kinds copy their operands at the post and send one message, so
 * their only state is the count of old values that have come back.
 *
 *	initiator				target
 *	ATOMIC, with the operands	->
 *					<-	ACK; the atomic completes
 *
 *	FETCHING_ATOMIC, one element	->
 *					<-	ACK, with its old value
 *
 * With our extension, a fetch may have several elements and several packets.
 * Tagged atomics differ only in their opcodes: see target/tagged_atomic.c.
 */
#include "ses/initiator/rma.h"

#include <errno.h>

#include "ses/amo.h"

static int set_operation(struct uet_op *op,
			 const struct uet_tx_request *request)
{
	op->match_bits = request->match_bits;
	op->atomic.offset = request->remote_offset;
	op->atomic.opcode = request->amo_opcode;
	op->atomic.datatype = request->amo_datatype;
	return uet_amo_check(op->atomic.opcode, op->atomic.datatype) ==
			       UET_RC_OK
		       ? 0
		       : -EOPNOTSUPP;
}

static uint8_t *operands_of(struct uet_op *op)
{
	return uet_op_copy_bytes(op, &op->atomic.operands);
}

/* An atomic must not run twice, so it never uses RUDI. */
static int start(struct uet_op *op, uint32_t shared)
{
	uet_amo_reorder(op->atomic.datatype, operands_of(op), operands_of(op),
			op->copy_len / uet_amo_size(op->atomic.datatype));
	uet_rma_choose_lane(op, UET_ORDER_ATOMICS, UET_LANE_BULK,
			    shared & ~UET_FEATURE_RUDI);
	if ((op->flags & UET_TX_TO_TAG) && op->lane.mode == UET_MODE_RUD)
		uet_op_set_lane(op, UET_LANE_TAGGED_ATOMICS, UET_MODE_RUD);
	return uet_op_start(op);
}

static void fill_header(const struct uet_op *op, struct uet_ses_req *req)
{
	req->opcode = op->flags & UET_TX_TO_TAG ? UET_SES_OP_TSEND_ATOMIC
						: UET_SES_OP_ATOMIC;
	req->buffer_offset = op->atomic.offset;
	req->amo.opcode = op->atomic.opcode;
	req->amo.datatype = op->atomic.datatype;
	req->amo.semantic_control = UET_AMO_CTRL_COHERENT;
}

static void release(struct uet_op *op)
{
	uet_op_free_copy(op, &op->atomic.operands);
}

static int post(struct uet_op *op, const struct uet_tx_request *request,
		uint32_t shared)
{
	int err = set_operation(op, request);

	if (err)
		return err;
	if (op->atomic.opcode == UET_AMO_READ ||
	    uet_amo_has_two_operands(op->atomic.opcode) ||
	    op->len % uet_amo_size(op->atomic.datatype))
		return -EINVAL;
	if (op->len > UET_ATOMIC_MAX)
		return -EMSGSIZE;
	err = uet_op_copy_in(op, &op->atomic.operands, &request->buffer);
	return err ? err : start(op, shared);
}

static void plan_message(struct uet_op *op, uint16_t stride)
{
	uet_op_plan_packets(op, op->len, stride);
}

static void add_data(struct uet_op *op, const struct uet_pds_slice *slice,
		     struct uet_ses_req *req, struct uet_pds_content *content)
{
	content->data = (struct uet_net_piece){operands_of(op) + slice->offset,
					       slice->len};
	content->data_stays = true;
}

const struct uet_protocol uet_atomic_protocol = {
	.tx_kinds = UET_TX_KIND_BIT(UET_TX_ATOMIC),
	.updates = true,
	.post = post,
	.plan_message = plan_message,
	.fill_header = fill_header,
	.choose_short_header = uet_rma_choose_short_header,
	.add_data = add_data,
	.on_error = uet_retry_on_error,
	.on_message_done = uet_op_complete,
	.release = release,
};

static bool fetch_suits(const struct uet_ses *ses,
			const struct uet_tx_request *request, uint32_t shared,
			size_t len)
{
	return shared & (uet_amo_has_two_operands(request->amo_opcode)
				 ? UET_FEATURE_COMPARE_ATOMIC
				 : UET_FEATURE_FETCH_ATOMIC);
}

/* UET's mask gives the bits to keep, and its operand is XORed in. */
static void convert_mask(uint8_t *operands, uint8_t *masks, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		operands[i] &= masks[i];
		masks[i] = ~masks[i];
	}
}

static int copy_fetch_operands(struct uet_op *op,
			       const struct uet_tx_request *request)
{
	struct uet_ses_user *user = op->ep->user;
	bool compares = uet_amo_has_two_operands(op->atomic.opcode);
	size_t len = op->len;
	uint8_t *bytes = uet_op_alloc_copy(op, &op->atomic.operands,
					   compares ? 2 * len : len);

	if (!bytes)
		return -ENOMEM;
	if (op->atomic.opcode == UET_AMO_READ)
		memset(bytes, 0, len);
	else if (!uet_buffer_read(user, &request->buffer, 0, bytes, len) ||
		 (compares && !uet_buffer_read(user, &request->compare, 0,
					       bytes + len, len)))
		return -EIO;
	if (op->atomic.opcode == UET_AMO_MSWAP &&
	    (op->flags & UET_TX_MASK_SELECTS))
		convert_mask(bytes, bytes + len, len);
	return 0;
}

static int fetch_post(struct uet_op *op, const struct uet_tx_request *request,
		      uint32_t shared)
{
	size_t size = uet_amo_size(request->amo_datatype);
	size_t len = uet_buffer_len(&request->result);
	int err = set_operation(op, request);

	if (err)
		return err;
	if (size > UET_SES_AMO_OPERAND_LEN || len > UET_ATOMIC_MAX ||
	    (len > size && (!op->vendor || (op->flags & UET_TX_TO_TAG))))
		return -EMSGSIZE;
	if (!len || len % size ||
	    (op->atomic.opcode != UET_AMO_READ && op->len != len) ||
	    (uet_amo_has_two_operands(op->atomic.opcode) &&
	     uet_buffer_len(&request->compare) != len))
		return -EINVAL;
	op->len = len;
	uet_buffer_assign(&op->buffer, &request->result);
	err = copy_fetch_operands(op, request);
	return err ? err : start(op, shared);
}

/* Old values ride in the ACKs, and a header holds only one pair of operands. */
static void fetch_plan_message(struct uet_op *op, uint16_t stride)
{
	op->msg.length = op->len;
	op->msg.stride = uet_amo_has_two_operands(op->atomic.opcode)
				 ? uet_amo_size(op->atomic.datatype)
				 : UET_ACK_DATA_FETCHED;
	op->atomic.fetched = 0;
}

static void fetch_fill_header(const struct uet_op *op, struct uet_ses_req *req)
{
	fill_header(op, req);
	req->opcode = op->flags & UET_TX_TO_TAG ? UET_SES_OP_TSEND_FETCH_ATOMIC
						: UET_SES_OP_FETCHING_ATOMIC;
}

/* A single operand is the packet's data, but a pair goes in the header. */
static void fetch_add_data(struct uet_op *op, const struct uet_pds_slice *slice,
			   struct uet_ses_req *req,
			   struct uet_pds_content *content)
{
	const uint8_t *operand = operands_of(op) + slice->offset;
	size_t pad;

	if (!uet_amo_has_two_operands(op->atomic.opcode)) {
		content->data = (struct uet_net_piece){operand, slice->len};
		return;
	}
	pad = UET_SES_AMO_OPERAND_LEN - slice->len;
	if (req->som && req->eom)
		req->request_length = 2 * UET_SES_AMO_OPERAND_LEN;
	memcpy(req->amo.compare_value + pad, operand + op->len, slice->len);
	memcpy(req->amo.swap_value + pad, operand, slice->len);
}

static void fetch_on_data(struct uet_op *op, const struct uet_pds_slice *slice,
			  const struct uet_net_piece *data)
{
	uint8_t values[UET_ACK_DATA_FETCHED];

	if (op->cause || !data->len || data->len != slice->len)
		return;
	uet_amo_reorder(op->atomic.datatype, values, data->base,
			data->len / uet_amo_size(op->atomic.datatype));
	op->atomic.fetched += data->len;
	if (!uet_buffer_write(op->ep->user, &op->buffer, slice->offset, values,
			      data->len))
		op->cause = UET_CAUSE_DEVICE_COPY;
	uet_pds_expect_reply(op->ses->pds, data->len);
}

static void fetch_on_message_done(struct uet_op *op, enum uet_cause cause)
{
	if (!cause && op->atomic.fetched != op->len)
		cause = UET_CAUSE_PROTOCOL;
	uet_op_complete(op, cause);
}

const struct uet_protocol uet_fetch_protocol = {
	.tx_kinds = UET_TX_KIND_BIT(UET_TX_FETCH_ATOMIC),
	.suits = fetch_suits,
	.updates = true,
	.post = fetch_post,
	.plan_message = fetch_plan_message,
	.fill_header = fetch_fill_header,
	.add_data = fetch_add_data,
	.on_data = fetch_on_data,
	.on_error = uet_retry_on_error,
	.on_message_done = fetch_on_message_done,
	.release = release,
};
