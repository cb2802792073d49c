/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An operation on the wire. PDS calls here for each packet that it sends or
 * resends and for each answer, and the operation's protocol adds its own part.
 */
#include "ses/initiator/op.h"

#include "ses/vendor.h"
#include "wire/bytes.h"

void uet_op_fill_request(const struct uet_op *op, struct uet_ses_req *req)
{
	uet_hdr_clear(req, sizeof(*req));
	req->dc = op->flags & UET_TX_DELIVERY_COMPLETE;
	req->rel = !op->dest.absolute;
	req->hd = op->flags & UET_TX_DATA;
	req->som = true;
	req->eom = true;
	req->message_id = op->msg.id;
	req->pid_on_fep = op->dest.pid_on_fep;
	req->resource_index = op->dest.resource_index;
	req->ri_generation = op->generation;
	req->job_id = op->job_id;
	req->initiator = op->initiator;
	req->request_length = (uint32_t) op->len;
	req->match_bits = op->match_bits;
	req->header_data = op->cq_data;
	op->protocol->fill_header(op, req);
}

static uint8_t choose_header(const struct uet_op *op, struct uet_ses_req *req)
{
	uint32_t shared = uet_shared_features(op->ses->features, &op->dest);

	if (req->som && req->eom && (shared & UET_FEATURE_SMALL_HEADERS) &&
	    op->protocol->choose_short_header)
		return op->protocol->choose_short_header(op, req);
	return UET_NEXT_HDR_REQUEST_STD;
}

static void build_packet(struct uet_pds_msg *msg,
			 const struct uet_pds_slice *slice,
			 struct uet_pds_content *content)
{
	struct uet_op *op = uet_op_of(msg);
	bool ends_early = slice->last && op->stage != UET_OP_DEFERRED &&
			  slice->offset + slice->len < msg->length;
	struct uet_ses_req req;

	uet_op_fill_request(op, &req);
	req.som = !slice->offset;
	req.eom = slice->last;
	req.hd &= req.som;
	req.message_offset = (uint32_t) slice->offset;
	req.payload_length = slice->len;
	if (uet_unlikely(uet_ses_op_is_long(req.opcode))) {
		req.payload_length = slice->offset >> 32;
		/* MSG_ERROR could not say where a long message ends. */
		req.ie = ends_early;
	} else if (ends_early) {
		req.opcode = UET_SES_OP_MSG_ERROR;
	}
	if (slice->len && !msg->header_only)
		op->protocol->add_data(op, slice, &req, content);
	content->next_hdr = choose_header(op, &req);
	content->header_len =
		uet_ses_req_build(content->header, content->next_hdr, &req);
}

void uet_op_end_message(struct uet_op *op)
{
	/*
	 * A read or RUDI message cannot end with an empty packet, because the
	 * target serves each of its packets as a request of its own.
	 */
	op->msg.cut_short = !op->msg.is_read && op->lane.mode != UET_MODE_RUDI;
	uet_pds_msg_release(&op->msg);
}

void uet_op_fail(struct uet_op *op, enum uet_cause cause)
{
	uet_op_note_cause(op, cause);
	uet_op_end_message(op);
}

void uet_op_fail_with_response(struct uet_op *op, const struct uet_ses_rsp *rsp)
{
	uet_op_fail(op, rsp->return_code == UET_RC_NULL
				? UET_CAUSE_PROTOCOL
				: (enum uet_cause) rsp->return_code);
}

/* A floating-point exception does not keep an atomic from taking effect. */
static bool is_success(uint8_t code)
{
	return code == UET_RC_OK ||
	       (code >= UET_RC_AMO_FP_NAN && code <= UET_RC_AMO_FP_INEXACT);
}

static void on_response(struct uet_pds_msg *msg,
			const struct uet_pds_slice *slice,
			const struct uet_ses_rsp *rsp,
			const struct uet_net_piece *data)
{
	struct uet_op *op = uet_op_of(msg);
	const struct uet_protocol *protocol = op->protocol;

	if (!is_success(rsp->return_code)) {
		protocol->on_error(op, rsp);
	} else if (rsp->opcode == UET_SES_OP_RESPONSE_W_DATA) {
		if (protocol->on_data)
			protocol->on_data(op, slice, data);
	} else if (protocol->on_response) {
		protocol->on_response(op, rsp);
	}
}

static uint64_t lend(struct uet_pds_msg *msg, uint64_t offset)
{
	const struct uet_op *op = uet_op_of(msg);

	return op->protocol->sends_buffer && !op->copy_len
		       ? uet_buffer_direct_len(&op->buffer, offset)
		       : 0;
}

static bool is_ready(struct uet_pds_msg *msg, uint64_t offset, size_t len)
{
	struct uet_op *op = uet_op_of(msg);

	return op->protocol->is_ready(op, offset, len);
}

const struct uet_pds_msg_ops uet_op_msg_ops = {
	.build = build_packet,
	.lend = lend,
	.is_ready = is_ready,
	.response = on_response,
	.done = uet_op_on_message_done,
};

static uint64_t offset_of_data(const struct uet_op *op,
			       const struct uet_ses_rsp *rsp)
{
	uint64_t high = op->len > UET_MESSAGE_MAX ? rsp->modified_length : 0;

	return high << 32 | rsp->message_offset;
}

/* The read that this packet has data for; or NULL. */
static struct uet_op *find_read(const struct uet_pds_arrival *arrival)
{
	struct uet_pds_msg *msg = NULL;

	if (arrival->next_hdr == UET_NEXT_HDR_RESPONSE_DATA)
		msg = uet_pdc_find_read(arrival->pdc,
					arrival->rsp.read_request_message_id);
	return msg ? uet_op_of(msg) : NULL;
}

uint8_t *uet_op_find_place(const struct uet_pds_arrival *arrival)
{
	struct uet_op *op = find_read(arrival);

	if (!op || !op->protocol->find_place ||
	    !is_success(arrival->rsp.return_code))
		return NULL;
	return op->protocol->find_place(op, offset_of_data(op, &arrival->rsp),
					arrival->data.len);
}

/* A read's data has come in a packet of its own, and not in an ACK. */
void uet_ses_on_read_data(struct uet_pds_upper *upper,
			  const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_rsp *rsp = &arrival->rsp;
	struct uet_op *op = find_read(arrival);
	struct uet_pds_slice slice = {0};

	if (!op)
		return;
	slice.offset = offset_of_data(op, rsp);
	if (is_success(rsp->return_code))
		op->protocol->on_data(op, &slice, &arrival->data);
	else
		op->protocol->on_error(op, rsp);
}
