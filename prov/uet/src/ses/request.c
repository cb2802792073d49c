/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An operation on the wire: its packets, and what comes back for them. */
#include "ses/op.h"

#include "ses/amo.h"
#include "ses/message.h"
#include "ses/vendor.h"

static uint8_t opcode_of(const struct uet_op *op)
{
	static const uint8_t opcodes[][2] = {
		[UET_OP_EAGER] = {UET_SES_OP_SEND, UET_SES_OP_TAGGED_SEND},
		[UET_OP_RENDEZVOUS] = {UET_SES_OP_RENDEZVOUS_SEND,
				       UET_SES_OP_RENDEZVOUS_TSEND},
		[UET_OP_DEFERRABLE] = {UET_SES_OP_DEFERRABLE_SEND,
				       UET_SES_OP_DEFERRABLE_TSEND},
		[UET_OP_WRITE] = {UET_SES_OP_WRITE},
		[UET_OP_READ] = {UET_SES_OP_READ},
		[UET_OP_ATOMIC] = {UET_SES_OP_ATOMIC},
		[UET_OP_FETCH] = {UET_SES_OP_FETCHING_ATOMIC},
		[UET_OP_PULL] = {UET_SES_OP_READ},
		[UET_OP_RTR] = {UET_SES_OP_DEFERRABLE_RTR},
		[UET_OP_GREETING] = {UET_SES_OP_GREETING},
	};

	if (uet_unlikely(op->len > UET_MESSAGE_MAX) && !uet_op_is_send(op))
		return uet_op_is_read(op) ? UET_SES_OP_LONG_READ
					  : UET_SES_OP_LONG_WRITE;
	return opcodes[op->kind][op->tagged];
}

static void fill_rendezvous(const struct uet_op *op, struct uet_ses_req *req)
{
	const struct uet_hint hint = {(uint64_t) op->len >> 32, op->msg.stride};

	req->buffer_offset = op->vendor ? uet_hint_pack(hint) : 0;
	req->rndv.read_memory_key = op->token;
	req->rndv.read_pid_on_fep = op->ep->config.pid_on_fep;
	req->rndv.read_resource_index = op->ep->config.resource_index;
}

static void fill_atomic(const struct uet_op *op, struct uet_ses_req *req)
{
	req->amo.opcode = op->amo_opcode;
	req->amo.datatype = op->amo_datatype;
	req->amo.semantic_control = UET_AMO_CTRL_COHERENT;
}

static void add_operands(const struct uet_op *op,
			 const struct uet_pds_slice *slice,
			 struct uet_ses_req *req,
			 struct uet_pds_content *content)
{
	const uint8_t *operand = op->owned + slice->offset;
	size_t pad = UET_SES_AMO_OPERAND_LEN - slice->len;

	if (!uet_amo_has_two_operands(op->amo_opcode)) {
		content->data = (struct uet_net_piece){operand, slice->len};
		return;
	}
	if (req->som && req->eom)
		req->request_length = 2 * UET_SES_AMO_OPERAND_LEN;
	memcpy(req->amo.compare_value + pad, operand + op->len, slice->len);
	memcpy(req->amo.swap_value + pad, operand, slice->len);
}

/* As for a message of one packet. */
void uet_op_fill_request(const struct uet_op *op, struct uet_ses_req *req)
{
	*req = (struct uet_ses_req){
		.opcode = opcode_of(op),
		.dc = op->flags & UET_TX_DELIVERY_COMPLETE,
		.rel = !op->dest.absolute,
		.hd = op->flags & UET_TX_DATA,
		.som = true,
		.eom = true,
		.message_id = op->msg.id,
		.pid_on_fep = op->dest.pid_on_fep,
		.resource_index = op->dest.resource_index,
		.ri_generation = op->generation,
		.job_id = op->job_id,
		.initiator = op->initiator,
		.request_length = (uint32_t) op->part_len,
		.match_bits = op->match_bits,
		.header_data = op->data,
	};
	if (op->kind == UET_OP_RENDEZVOUS) {
		fill_rendezvous(op, req);
	} else if (op->kind == UET_OP_DEFERRABLE) {
		req->initiator_restart_token = op->token;
		req->target_restart_token = op->peer_token;
	} else if (op->kind == UET_OP_RTR) {
		req->initiator_restart_token = op->peer_token;
		req->target_restart_token = op->token;
	} else if (op->kind != UET_OP_EAGER) {
		req->buffer_offset = op->remote_offset;
	} else if (op->token) {
		req->buffer_offset = uet_key_pack(op->token);
	}
	if (uet_unlikely(uet_ses_op_is_long(req->opcode)))
		req->ri_generation = op->len >> 32;
	if (uet_op_is_read(op))
		req->header_data = uet_hint_pack((struct uet_hint){
			op->unreceived ? UET_HINT_UNRECEIVED : 0,
			op->msg.stride});
	else if (op->kind == UET_OP_ATOMIC || op->kind == UET_OP_FETCH)
		fill_atomic(op, req);
}

static uint8_t choose_header(const struct uet_op *op, struct uet_ses_req *req)
{
	uint32_t shared =
		op->ses->features & uet_profile_features(op->dest.profiles);

	if (!req->som || !req->eom || !(shared & UET_FEATURE_SMALL_HEADERS))
		return UET_NEXT_HDR_REQUEST_STD;
	/* The medium header has room for CQ data or a token, not for both. */
	if (op->kind == UET_OP_EAGER && !(req->hd && op->token))
		return UET_NEXT_HDR_REQUEST_MEDIUM;
	if ((op->kind != UET_OP_WRITE && op->kind != UET_OP_ATOMIC) || req->hd)
		return UET_NEXT_HDR_REQUEST_STD;
	if (!(op->flags & UET_TX_KEY_HINTS) ||
	    (op->match_bits & ~(uint64_t) UET_KEY_INDEX_MASK) !=
		    UET_KEY_OPTIMIZED)
		return UET_NEXT_HDR_REQUEST_MEDIUM;
	req->resource_index = op->match_bits & UET_KEY_INDEX_MASK;
	return UET_NEXT_HDR_REQUEST_SMALL;
}

bool uet_ses_gather(struct uet_ses *ses, struct uet_ses_user *user,
		    const struct uet_buffer *buffer, size_t offset, size_t len,
		    struct uet_pds_content *content)
{
	const uint8_t *direct = uet_buffer_direct(buffer, offset, len);

	content->data =
		(struct uet_net_piece){direct ? direct : ses->scratch, len};
	content->data_stays = direct;
	if (direct || uet_buffer_read(user, buffer, offset, ses->scratch, len))
		return true;
	memset(ses->scratch, 0, len);
	return false;
}

static void add_data(struct uet_op *op, const struct uet_pds_slice *slice,
		     struct uet_ses_req *req, struct uet_pds_content *content)
{
	if (op->kind == UET_OP_FETCH) {
		add_operands(op, slice, req, content);
	} else if (!uet_ses_gather(op->ses, op->ep->user, &op->buffer,
				   op->part_offset + slice->offset, slice->len,
				   content)) {
		op->cause = UET_CAUSE_DEVICE_COPY;
		op->msg.cut_short = true;
		req->ie = true;
	}
}

static void build(struct uet_pds_msg *msg, const struct uet_pds_slice *slice,
		  struct uet_pds_content *content)
{
	struct uet_op *op = uet_op_of(msg);
	bool ends_early = slice->last && !op->deferred &&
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
		add_data(op, slice, &req, content);
	content->next_hdr = choose_header(op, &req);
	content->header_len =
		uet_ses_req_build(content->header, content->next_hdr, &req);
}

static void stop(struct uet_op *op)
{
	/* Each request of a read gets its own answer: none is spare. */
	op->msg.cut_short = !op->msg.is_read && op->lane.mode != UET_MODE_RUDI;
	uet_pds_msg_release(&op->msg);
}

static void fail(struct uet_op *op, enum uet_cause cause)
{
	if (!op->cause)
		op->cause = cause;
	stop(op);
}

static bool place(struct uet_op *op, size_t offset,
		  const struct uet_net_piece *data)
{
	if (op->kind == UET_OP_PULL)
		return !op->rx_msg ||
		       uet_message_place(op->rx_msg, offset, data);
	return uet_buffer_write(op->ep->user, &op->buffer, offset, data->base,
				data->len);
}

/* The operation may be done, and gone, on return. */
static void take_read_data(struct uet_op *op, uint64_t offset,
			   const struct uet_net_piece *data)
{
	if (op->cause)
		return;
	if (offset > op->len || data->len > op->len - offset) {
		fail(op, UET_CAUSE_PROTOCOL);
	} else if (!place(op, offset, data)) {
		fail(op, UET_CAUSE_DEVICE_COPY);
	} else {
		op->received += data->len;
		if (op->received >= op->len)
			uet_pds_msg_release(&op->msg);
	}
}

static void take_fetched(struct uet_op *op, const struct uet_pds_slice *slice,
			 const struct uet_net_piece *data)
{
	uint8_t value[UET_SES_AMO_OPERAND_LEN];

	if (op->cause || !data->len || data->len != slice->len)
		return;
	uet_amo_reorder(op->amo_datatype, value, data->base, 1);
	op->received += data->len;
	if (!uet_buffer_write(op->ep->user, &op->buffer, slice->offset, value,
			      data->len))
		op->cause = UET_CAUSE_DEVICE_COPY;
	uet_pds_expect_reply(op->ses->pds);
}

static bool is_success(uint8_t code)
{
	return code == UET_RC_OK ||
	       (code >= UET_RC_AMO_FP_NAN && code <= UET_RC_AMO_FP_INEXACT);
}

static enum uet_cause cause_of(uint8_t code)
{
	return code == UET_RC_NULL ? UET_CAUSE_PROTOCOL : (enum uet_cause) code;
}

static void on_refusal(struct uet_op *op, const struct uet_ses_rsp *rsp)
{
	uint8_t code = rsp->return_code;
	bool for_now = code == UET_RC_NO_MATCH || code == UET_RC_DISABLED_GEN ||
		       code == UET_RC_BAD_GENERATION;

	/* The packet that ends a refused message early is an error too. */
	if (op->refusal)
		return;
	if (!for_now || !uet_op_is_send(op)) {
		fail(op, cause_of(code));
		return;
	}
	op->refusal = code;
	if (code == UET_RC_BAD_GENERATION)
		op->generation = rsp->ri_generation;
	stop(op);
}

/* For a send whose target may keep the header alone. */
static void on_send_response(struct uet_op *op, const struct uet_ses_rsp *rsp)
{
	bool unexpected = rsp->list == UET_SES_LIST_OVERFLOW;

	if (!rsp->modified_length && (op->len || unexpected))
		uet_op_defer(op);
	else if (unexpected && (op->flags & UET_TX_MATCH_COMPLETE))
		/* Another implementation buffered it, and tells of no match. */
		fail(op, (enum uet_cause) UET_RC_UNSUPPORTED_OP);
}

static void on_response(struct uet_pds_msg *msg,
			const struct uet_pds_slice *slice,
			const struct uet_ses_rsp *rsp,
			const struct uet_net_piece *data)
{
	struct uet_op *op = uet_op_of(msg);

	if (!is_success(rsp->return_code)) {
		on_refusal(op, rsp);
	} else if (rsp->opcode == UET_SES_OP_RESPONSE_W_DATA) {
		if (uet_op_is_read(op))
			take_read_data(op, slice->offset, data);
		else if (op->kind == UET_OP_FETCH)
			take_fetched(op, slice, data);
		else if (op->kind == UET_OP_GREETING)
			uet_op_on_greeted(op, data);
	} else if (op->kind == UET_OP_DEFERRABLE ||
		   (op->kind == UET_OP_EAGER && op->token)) {
		on_send_response(op, rsp);
	}
}

const struct uet_pds_msg_ops uet_op_msg_ops = {
	.build = build,
	.response = on_response,
	.done = uet_op_on_done,
};

static uint64_t offset_of_data(const struct uet_op *op,
			       const struct uet_ses_rsp *rsp)
{
	uint64_t high = op->len > UET_MESSAGE_MAX ? rsp->modified_length : 0;

	return high << 32 | rsp->message_offset;
}

void uet_ses_on_read_data(struct uet_pds_upper *upper,
			  const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_rsp *rsp = &arrival->rsp;
	struct uet_pds_msg *msg = NULL;

	if (arrival->next_hdr == UET_NEXT_HDR_RESPONSE_DATA)
		msg = uet_pdc_find_read(arrival->pdc,
					rsp->read_request_message_id);
	if (!msg)
		return;
	if (is_success(rsp->return_code))
		take_read_data(uet_op_of(msg),
			       offset_of_data(uet_op_of(msg), rsp),
			       &arrival->data);
	else
		fail(uet_op_of(msg), cause_of(rsp->return_code));
}
