/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The greeting, an extension of ours that tells a peer our address and with it
 * our limits. It goes ahead of the first operation, which does not wait for the
 * answer. It is one message, and has no states.
 *
 *	initiator			target (target/greeting.c)
 *	GREETING, our address	->
 *				<-	ACK; with its limits, if we asked
 */
#include "ses/initiator/op.h"

#include "ses/vendor.h"
#include "wire/bytes.h"

_Static_assert(UET_ADDR_LEN <= UET_OP_INLINE_BYTES,
	       "copying an address into a greeting cannot fail");

static void plan_message(struct uet_op *op, uint16_t stride)
{
	uet_op_plan_packets(op, op->len, stride);
}

static void fill_header(const struct uet_op *op, struct uet_ses_req *req)
{
	req->opcode = UET_SES_OP_GREETING;
}

static void on_data(struct uet_op *op, const struct uet_pds_slice *slice,
		    const struct uet_net_piece *data)
{
	if (data->len >= UET_GREETING_LIMITS_LEN)
		uet_ses_learn(op->ses, op->msg.pdc, uet_get_be16(data->base),
			      uet_get_be16(data->base + 2));
}

static void on_message_done(struct uet_op *op, enum uet_cause cause)
{
	uet_op_free(op);
}

static const struct uet_protocol greeting_protocol = {
	.plan_message = plan_message,
	.fill_header = fill_header,
	.add_data = uet_op_add_source_data,
	.on_data = on_data,
	.on_error = uet_op_fail_with_response,
	.on_message_done = on_message_done,
};

/* Without memory, a later operation greets instead. */
void uet_greeting_send(const struct uet_op *first, struct uet_pdc *pdc)
{
	struct uet_op *op =
		uet_op_alloc(first->ep, &greeting_protocol, &first->dest);
	struct uet_addr own;

	if (!op)
		return;
	uet_ses_peer_of(pdc)->greeting_sent = true;
	uet_ses_ep_addr(first->ep, &own);
	uet_addr_encode(&own, uet_op_alloc_copy(op, &op->copy, UET_ADDR_LEN));
	op->len = UET_ADDR_LEN;
	op->job_id = first->job_id;
	op->lane = first->lane;
	/* The header's `hd` bit asks for the limits that the address lacked. */
	op->flags = first->dest.payload_mtu ? 0 : UET_TX_DATA;
	uet_op_queue(op, pdc);
}
