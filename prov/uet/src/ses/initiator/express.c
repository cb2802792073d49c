/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A short eager send through shared memory. The general way makes an operation
 * and then a packet from it, which takes longer than the packet takes to
 * arrive. Here the packet is made from the post and leaves first. The operation
 * is made while it travels, and is an ordinary one from then on.
 */
#include "ses/initiator/send.h"

#include "wire/bytes.h"

/* Whether the post is a plain one that no earlier send can hold back. */
static bool qualifies(const struct uet_ses_ep *ep,
		      const struct uet_tx_request *request)
{
	const uint32_t needed = UET_FEATURE_TAGGED | UET_FEATURE_SMALL_HEADERS;
	const struct uet_span *span = request->buffer.spans;
	const struct uet_ses *ses = ep->ses;

	if (request->kind > UET_TX_TAGGED || request->buffer.count > 1 ||
	    (request->flags & (UET_TX_FENCE | UET_TX_MATCH_COMPLETE)))
		return false;
	if (request->buffer.count &&
	    (span->len > UET_MESSAGE_POOLED_BYTES ||
	     span->len > ses->config.eager_limit || span->device_kind))
		return false;
	return !ep->fenced_count && !ses->retries.count &&
	       uet_list_empty(&ses->parked) && uet_pool_has_spare(&ses->ops) &&
	       !(needed & ~(ses->features & uet_addr_features(request->dest)));
}

static void build_header(const struct uet_ses_ep *ep,
			 const struct uet_tx_request *request, size_t len,
			 uint8_t *header)
{
	bool tagged = request->kind == UET_TX_TAGGED;
	const struct uet_addr *dest = request->dest;
	struct uet_ses_req req;

	uet_hdr_clear(&req, offsetof(struct uet_ses_req, amo));
	req.opcode = tagged ? UET_SES_OP_TAGGED_SEND : UET_SES_OP_SEND;
	req.dc = request->flags & UET_TX_DELIVERY_COMPLETE;
	req.rel = !dest->absolute;
	req.hd = request->flags & UET_TX_DATA;
	req.som = req.eom = true;
	req.pid_on_fep = dest->pid_on_fep;
	req.resource_index = dest->resource_index;
	req.request_length = len;
	req.job_id = request->job_id;
	req.initiator = ep->config.initiator;
	req.match_bits = tagged ? request->match_bits : 0;
	req.header_data = request->data;
	uet_ses_req_build(header, UET_NEXT_HDR_REQUEST_MEDIUM, &req);
}

_Static_assert(UET_MESSAGE_POOLED_BYTES <= UET_OP_INLINE_BYTES,
	       "the operation needs no more memory, so making it cannot fail");

static void record(struct uet_ses_ep *ep, const struct uet_tx_request *request,
		   size_t len, struct uet_pdc *pdc)
{
	struct uet_op *op =
		uet_op_of_post(ep, &uet_eager_protocol, request, len);

	(void) uet_send_prepare(op, request);
	uet_op_plan(op, pdc);
	uet_pdc_record_express(pdc, &op->msg);
}

bool uet_express_send(struct uet_ses_ep *ep,
		      const struct uet_tx_request *request)
{
	const struct uet_span *span = request->buffer.spans;
	const struct uet_addr *dest = request->dest;
	struct uet_pdc *pdc;
	uint8_t *packet;
	size_t len;

	if (!qualifies(ep, request))
		return false;
	len = request->buffer.count ? span->len : 0;
	pdc = uet_pds_find_lane(ep->ses->pds, &dest->fep,
				uet_lane_key(ep->serial, dest, UET_LANE_SENDS));
	packet = pdc ? uet_pdc_begin_express(pdc, UET_SES_REQ_MEDIUM_LEN + len,
					     ep->config.tx_depth)
		     : NULL;
	if (!packet)
		return false;
	build_header(ep, request, len, packet);
	if (len)
		memcpy(packet + UET_SES_REQ_MEDIUM_LEN, span->base, len);
	uet_pdc_send_express(pdc, UET_NEXT_HDR_REQUEST_MEDIUM,
			     UET_SES_REQ_MEDIUM_LEN + len);
	record(ep, request, len, pdc);
	return true;
}
