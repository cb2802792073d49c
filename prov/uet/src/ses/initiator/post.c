/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Accepts a post: checks it, chooses its protocol, and starts it in its turn.
 */
#include "ses/initiator/send.h"

#include <errno.h>

/*
 * A send that waits for its receive no longer counts against tx_depth, so this
 * is the only limit on their number.
 */
#define MAX_OPS_PER_EP (1 << 22)

#define ADDRESS_OF(protocol) &(protocol),
static const struct uet_protocol *const protocols[] = {
	UET_POSTED_PROTOCOLS(ADDRESS_OF)};

const struct uet_protocol *uet_protocol_that_waits(uint32_t shared)
{
	for (size_t i = 0; i < UET_COUNT_OF(protocols); i++) {
		if (protocols[i]->expose && !(protocols[i]->features & ~shared))
			return protocols[i];
	}
	return NULL;
}

/* NULL if the two ends have no protocol in common for this post. */
static const struct uet_protocol *
choose_protocol(const struct uet_ses *ses, const struct uet_tx_request *request,
		uint32_t shared, size_t len)
{
	for (size_t i = 0; i < UET_COUNT_OF(protocols); i++) {
		const struct uet_protocol *protocol = protocols[i];

		if ((protocol->tx_kinds & UET_TX_KIND_BIT(request->kind)) &&
		    !(protocol->features & ~shared) &&
		    (!protocol->suits ||
		     protocol->suits(ses, request, shared, len)))
			return protocol;
	}
	return NULL;
}

/* What the post asks for beyond a protocol: matching by tag, or a match's
 * report. */
static bool has_needed_matching(const struct uet_tx_request *request,
				uint32_t shared)
{
	if (request->kind == UET_TX_TAGGED && !(shared & UET_FEATURE_TAGGED))
		return false;
	if ((request->flags & UET_TX_TO_TAG) &&
	    !(shared & UET_FEATURE_TAGGED_ATOMIC))
		return false;
	/* Only a send that waits for its receive learns that it has matched. */
	return !(request->flags & UET_TX_MATCH_COMPLETE) ||
	       (request->kind != UET_TX_DATAGRAM &&
		uet_protocol_that_waits(shared));
}

int uet_op_start(struct uet_op *op)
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
		uet_op_wait(op, UET_OP_FENCED, &ep->fenced);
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

struct uet_op *uet_op_of_post(struct uet_ses_ep *ep,
			      const struct uet_protocol *protocol,
			      const struct uet_tx_request *request, size_t len)
{
	struct uet_op *op = uet_op_alloc(ep, protocol, request->dest);

	if (!op)
		return NULL;
	op->flags = request->flags;
	op->job_id = request->job_id;
	op->cookie = request->cookie;
	op->len = len;
	if (op->flags & UET_TX_DATA)
		op->cq_data = request->data;
	return op;
}

static int post(struct uet_ses_ep *ep, const struct uet_tx_request *request)
{
	struct uet_ses *ses = ep->ses;
	uint32_t shared = uet_shared_features(ses->features, request->dest);
	size_t len = uet_buffer_len(&request->buffer);
	const struct uet_protocol *protocol =
		choose_protocol(ses, request, shared, len);
	struct uet_op *op;
	struct uet_post_facts facts = {.peer = &request->dest->fep};
	int err;

	if (!protocol || !has_needed_matching(request, shared) ||
	    (request->kind == UET_TX_DATAGRAM) != ep->config.datagram)
		return -EOPNOTSUPP;
	if (uet_unlikely(request->dest->protection != ses->protection) &&
	    request->dest->protection != UET_PROTECTION_UNKNOWN)
		return refuse_other_protection(ses, request->dest);
	if (ep->op_count >= MAX_OPS_PER_EP)
		return -EAGAIN;
	op = uet_op_of_post(ep, protocol, request, len);
	if (!op)
		return -ENOMEM;
	err = protocol->post(op, request, shared);
	facts.data_bytes = protocol->posts_no_data ? 0 : len;
	facts.more = op->flags & UET_TX_MORE;
	facts.streaming = op->streaming;
	/* It is still idle if it was refused, or has completed already. */
	if (op->stage == UET_OP_IDLE)
		uet_op_free(op);
	if (!err)
		uet_pds_end_post(ses->pds, &facts);
	return err;
}

int uet_ses_post_tx(struct uet_ses_ep *ep, const struct uet_tx_request *request)
{
	/* A lane exists only if an earlier post has passed post()'s checks. */
	if (uet_pds_shares_memory(ep->ses->pds) &&
	    ep->op_count < MAX_OPS_PER_EP && uet_express_send(ep, request))
		return 0;
	return post(ep, request);
}
