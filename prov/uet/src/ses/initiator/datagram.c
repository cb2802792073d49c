/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The datagram: one DATAGRAM_SEND packet, which uses no PDC and gets no answer.
 * It completes during its post, so it has no states.
 */
#include "ses/initiator/op.h"

#include <errno.h>

#include "ses/staging.h"

static int post(struct uet_op *op, const struct uet_tx_request *request,
		uint32_t shared)
{
	struct uet_ses *ses = op->ses;
	struct uet_ses_user *user = op->ep->user;
	const struct uet_tx_done done = {
		.cookie = op->cookie, .len = op->len, .peer = op->dest.fep};
	const struct uet_transfer transfer = {op->ep, (uintptr_t) op,
					      &request->buffer};
	struct uet_pds_content content;
	struct uet_ses_req req;

	if (op->len > ses->payload_mtu ||
	    (op->dest.payload_mtu && op->len > op->dest.payload_mtu))
		return -EMSGSIZE;
	if (!uet_pds_can_send_datagram(ses->pds))
		return -EAGAIN;
	if (!uet_staging_gather(&transfer, 0, op->len, &content))
		return -EIO;
	uet_op_fill_request(op, &req);
	uet_pds_send_datagram(ses->pds, &op->dest.fep, op->ep->config.dscp,
			      &req, &content.data);
	user->tx_done(user, &done);
	return 0;
}

static void fill_header(const struct uet_op *op, struct uet_ses_req *req)
{
	/* The reference provider knows only this opcode for a datagram. */
	req->opcode = uet_addr_is_ours(&op->dest) ? UET_SES_OP_DATAGRAM_SEND
						  : UET_SES_OP_SEND;
}

const struct uet_protocol uet_datagram_protocol = {
	.tx_kinds = UET_TX_KIND_BIT(UET_TX_DATAGRAM),
	.post = post,
	.fill_header = fill_header,
};
