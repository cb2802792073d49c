/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Accepting an operation: checks, and the choice of protocol and lane. */
#include "ses/op.h"

#include <errno.h>

#include "ses/amo.h"
#include "ses/message.h"

/* In all; a send that waits for its receive counts here alone. */
#define MAX_OPS_PER_EP (1 << 22)

static uint32_t features_needed(const struct uet_tx_request *request)
{
	switch (request->kind) {
	case UET_TX_TAGGED:
		return UET_FEATURE_TAGGED;
	case UET_TX_READ:
		return UET_FEATURE_READ;
	case UET_TX_FETCH_ATOMIC:
		return uet_amo_has_two_operands(request->amo_opcode)
			       ? UET_FEATURE_COMPARE_ATOMIC
			       : UET_FEATURE_FETCH_ATOMIC;
	default:
		return 0;
	}
}

static enum uet_op_kind choose_kind(const struct uet_ses *ses,
				    const struct uet_tx_request *request,
				    uint32_t shared, size_t len)
{
	switch (request->kind) {
	case UET_TX_WRITE:
		return UET_OP_WRITE;
	case UET_TX_READ:
		return UET_OP_READ;
	case UET_TX_ATOMIC:
		return UET_OP_ATOMIC;
	case UET_TX_FETCH_ATOMIC:
		return UET_OP_FETCH;
	case UET_TX_DATAGRAM:
		return UET_OP_EAGER;
	default:
		break;
	}
	if (!(request->flags & UET_TX_MATCH_COMPLETE) &&
	    len <= UET_MESSAGE_MAX &&
	    (len <= ses->config.eager_limit ||
	     (request->flags & UET_TX_INJECT)))
		return UET_OP_EAGER;
	return uet_op_patient_kind(shared);
}

static int copy_in(struct uet_op *op, const struct uet_buffer *from)
{
	uint8_t *bytes = uet_op_own(op, op->len);

	if (!bytes)
		return -ENOMEM;
	return uet_buffer_read(op->ep->user, from, 0, bytes, op->len) ? 0
								      : -EIO;
}

/* UET's mask gives the bits to keep, and its operand is XORed in. */
static void convert_mask(uint8_t *operands, uint8_t *masks, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		operands[i] &= masks[i];
		masks[i] = ~masks[i];
	}
}

/* The operation owns its operands, then its compare values, in wire order. */
static int take_fetch(struct uet_op *op, const struct uet_tx_request *request,
		      size_t size)
{
	struct uet_ses_user *user = op->ep->user;
	size_t len = uet_buffer_len(&request->result);
	bool reads = op->amo_opcode == UET_AMO_READ;
	bool two = uet_amo_has_two_operands(op->amo_opcode);
	uint8_t *bytes;

	if (size > UET_SES_AMO_OPERAND_LEN || len > UET_ATOMIC_MAX ||
	    (len > size && !op->vendor))
		return -EMSGSIZE;
	if (!len || len % size || (!reads && op->len != len) ||
	    (two && uet_buffer_len(&request->compare) != len))
		return -EINVAL;
	uet_op_set_len(op, len);
	bytes = uet_op_own(op, two ? 2 * len : len);
	if (!bytes)
		return -ENOMEM;
	uet_buffer_assign(&op->buffer, &request->result);
	if (reads)
		memset(bytes, 0, len);
	else if (!uet_buffer_read(user, &request->buffer, 0, bytes, len) ||
		 (two && !uet_buffer_read(user, &request->compare, 0,
					  bytes + len, len)))
		return -EIO;
	if (op->amo_opcode == UET_AMO_MSWAP &&
	    (op->flags & UET_TX_MASK_SELECTS))
		convert_mask(bytes, bytes + len, len);
	uet_amo_reorder(op->amo_datatype, bytes, bytes, op->owned_len / size);
	return 0;
}

static int take_atomic(struct uet_op *op, const struct uet_tx_request *request)
{
	size_t size = uet_amo_size(request->amo_datatype);
	int err;

	op->amo_opcode = request->amo_opcode;
	op->amo_datatype = request->amo_datatype;
	if (uet_amo_check(op->amo_opcode, op->amo_datatype) != UET_RC_OK)
		return -EOPNOTSUPP;
	if (op->kind == UET_OP_FETCH)
		return take_fetch(op, request, size);
	if (op->amo_opcode == UET_AMO_READ ||
	    uet_amo_has_two_operands(op->amo_opcode) || op->len % size)
		return -EINVAL;
	if (op->len > UET_ATOMIC_MAX)
		return -EMSGSIZE;
	err = copy_in(op, &request->buffer);
	if (!err)
		uet_amo_reorder(op->amo_datatype, op->owned, op->owned,
				op->len / size);
	return err;
}

static int take_data(struct uet_op *op, const struct uet_tx_request *request)
{
	if (op->kind == UET_OP_ATOMIC || op->kind == UET_OP_FETCH)
		return take_atomic(op, request);
	if (op->len > UET_MESSAGE_MAX &&
	    (!op->vendor || op->len > UET_LONG_MESSAGE_MAX ||
	     (uet_op_is_send(op) && op->kind != UET_OP_RENDEZVOUS)))
		return -EMSGSIZE;
	if (!(op->flags & UET_TX_INJECT) || op->kind == UET_OP_READ) {
		uet_buffer_assign(&op->buffer, &request->buffer);
		return 0;
	}
	return op->len > UET_INJECT_MAX ? -EMSGSIZE
					: copy_in(op, &request->buffer);
}

static void choose_lane(struct uet_op *op, uint32_t shared)
{
	uint32_t order = op->ep->config.order;
	bool atomic = op->kind == UET_OP_ATOMIC || op->kind == UET_OP_FETCH;
	bool bulk = op->len > op->ses->payload_mtu;

	if (uet_op_is_send(op) || (order & UET_ORDER_MIXED))
		uet_op_set_lane(op, UET_LANE_SENDS,
				order & (UET_ORDER_SENDS | UET_ORDER_MIXED)
					? UET_MODE_ROD
					: UET_MODE_RUD);
	else if (order & (atomic ? UET_ORDER_ATOMICS : UET_ORDER_RMA))
		uet_op_set_lane(op, UET_LANE_ORDERED, UET_MODE_ROD);
	else if (!atomic && (shared & UET_FEATURE_RUDI) &&
		 op->len <= UET_MESSAGE_MAX &&
		 (op->flags & (UET_TX_KEY_HINTS | UET_TX_DATA)) ==
			 UET_TX_KEY_HINTS &&
		 (op->match_bits & UET_KEY_IDEMPOTENT))
		uet_op_set_lane(op, UET_LANE_RUDI, UET_MODE_RUDI);
	else if (bulk && op->kind == UET_OP_READ)
		uet_op_set_lane(op, UET_LANE_READS, UET_MODE_RUD);
	else
		uet_op_set_lane(op, bulk ? UET_LANE_BULK : UET_LANE_SMALL,
				UET_MODE_RUD);
}

/* A short one costs its target no more to keep than its header would. */
static bool may_be_pulled(const struct uet_op *op, uint32_t shared)
{
	return op->kind == UET_OP_EAGER && op->len > UET_MESSAGE_POOLED_BYTES &&
	       op->vendor && (shared & UET_FEATURE_READ);
}

/* Only a send that waits for its receive can tell that it has one. */
static bool can_tell_match(const struct uet_tx_request *request,
			   uint32_t shared)
{
	return request->kind != UET_TX_DATAGRAM &&
	       uet_op_patient_kind(shared) != UET_OP_EAGER;
}

static int start(struct uet_op *op)
{
	struct uet_ses_ep *ep = op->ep;
	struct uet_retry *retry = uet_retry_find(op);
	uint32_t depth = ep->config.tx_depth;
	struct uet_pdc *pdc;
	int err;

	if ((ep->fenced_count || (op->flags & UET_TX_FENCE)) &&
	    uet_fence_holds(op)) {
		if (ep->fenced_count >= depth)
			return -EAGAIN;
		ep->fenced_count++;
		uet_list_append(&ep->fenced, &op->wait_link);
		return 0;
	}
	if (retry && uet_retry_backlog(retry))
		return uet_retry_backlog(retry) < depth && uet_retry_add(op)
			       ? 0
			       : -EAGAIN;
	if (op->lane.mode == UET_MODE_ROD && !uet_list_empty(&op->ses->parked))
		return -EAGAIN;
	err = uet_op_find_pdc(op, &pdc);
	if (err)
		return err;
	if (uet_pdc_depth(pdc) > depth)
		return -EAGAIN;
	op->streaming = op->len > op->ses->payload_mtu &&
			uet_peer_is_streaming(uet_pdc_peer(pdc));
	op->generation = retry ? uet_retry_generation(retry) : 0;
	uet_op_queue(op, pdc);
	return 0;
}

static int send_datagram(struct uet_op *op,
			 const struct uet_tx_request *request)
{
	struct uet_ses *ses = op->ses;
	struct uet_ses_user *user = op->ep->user;
	const struct uet_tx_done done = {
		.cookie = op->cookie, .len = op->len, .peer = op->dest.fep};
	struct uet_pds_content content;
	struct uet_ses_req req;

	if (op->len > ses->payload_mtu ||
	    (op->dest.payload_mtu && op->len > op->dest.payload_mtu))
		return -EMSGSIZE;
	if (!uet_pds_can_send_datagram(ses->pds))
		return -EAGAIN;
	if (!uet_ses_gather(ses, user, &request->buffer, 0, op->len, &content))
		return -EIO;
	uet_op_fill_request(op, &req);
	req.opcode = UET_SES_OP_DATAGRAM_SEND;
	uet_pds_send_datagram(ses->pds, &op->dest.fep, op->ep->config.dscp,
			      &req, &content.data);
	user->tx_done(user, &done);
	return 0;
}

static int prepare(struct uet_op *op, const struct uet_tx_request *request,
		   uint32_t shared)
{
	int err = take_data(op, request);

	if (err)
		return err;
	choose_lane(op, shared);
	op->patient =
		op->kind == UET_OP_RENDEZVOUS || op->kind == UET_OP_DEFERRABLE;
	op->ep->patient_count += op->patient;
	if (op->patient || may_be_pulled(op, shared))
		uet_op_offer(op);
	err = start(op);
	if (!err && op->kind == UET_OP_RENDEZVOUS)
		op->ses->env->stats.msg_rendezvous++;
	return err;
}

/* The peer would drop every packet, and we would drop its answers. */
static int refuse_other_protection(struct uet_ses *ses,
				   const struct uet_addr *dest)
{
	enum uet_alert alert = UET_ALERT_OTHER_CRC;

	if (ses->protection == UET_PROTECTION_TSS)
		alert = UET_ALERT_PEER_HAS_NO_KEY;
	else if (dest->protection == UET_PROTECTION_TSS)
		alert = UET_ALERT_WE_HAVE_NO_KEY;
	uet_pds_alert(ses->pds, &dest->fep, alert);
	return alert == UET_ALERT_OTHER_CRC ? -EINVAL : -EACCES;
}

int uet_ses_post_tx(struct uet_ses_ep *ep, const struct uet_tx_request *request)
{
	struct uet_ses *ses = ep->ses;
	uint32_t shared =
		ses->features & uet_profile_features(request->dest->profiles);
	bool datagram = request->kind == UET_TX_DATAGRAM;
	size_t len = uet_buffer_len(&request->buffer);
	struct uet_op *op;
	bool wait;
	int err;

	if ((features_needed(request) & ~shared) ||
	    datagram != ep->config.datagram ||
	    ((request->flags & UET_TX_MATCH_COMPLETE) &&
	     !can_tell_match(request, shared)))
		return -EOPNOTSUPP;
	if (uet_unlikely(request->dest->protection != ses->protection) &&
	    request->dest->protection != UET_PROTECTION_UNKNOWN)
		return refuse_other_protection(ses, request->dest);
	if (ep->op_count >= MAX_OPS_PER_EP)
		return -EAGAIN;
	op = uet_op_alloc(ep, choose_kind(ses, request, shared, len),
			  request->dest);
	if (!op)
		return -ENOMEM;
	op->tagged = request->kind == UET_TX_TAGGED;
	op->flags = request->flags;
	op->job_id = request->job_id;
	op->cookie = request->cookie;
	uet_op_set_len(op, len);
	if (op->tagged || !uet_op_is_send(op))
		op->match_bits = request->match_bits;
	if (!uet_op_is_send(op))
		op->remote_offset = request->remote_offset;
	if (op->flags & UET_TX_DATA)
		op->data = request->data;
	err = datagram ? send_datagram(op, request)
		       : prepare(op, request, shared);
	if (err) {
		uet_op_free(op);
		return err;
	}
	wait = (op->flags & UET_TX_MORE) || op->streaming;
	if (op->kind == UET_OP_RENDEZVOUS || op->kind == UET_OP_READ)
		len = 0;
	if (datagram)
		uet_op_free(op);
	uet_pds_end_post(ses->pds, &request->dest->fep, len, wait);
	return 0;
}
