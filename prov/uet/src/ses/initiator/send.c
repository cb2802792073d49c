/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What all sends share: their lane, the table through which a target asks for
 * their data, and what happens when a target defers or refuses one.
 */
#include "ses/initiator/send.h"

#include "ses/vendor.h"

int uet_send_prepare(struct uet_op *op, const struct uet_tx_request *request)
{
	bool ordered =
		op->ep->config.order & (UET_ORDER_SENDS | UET_ORDER_MIXED);

	op->send.tagged = request->kind == UET_TX_TAGGED;
	if (op->send.tagged)
		op->match_bits = request->match_bits;
	uet_op_set_lane(op, UET_LANE_SENDS,
			ordered ? UET_MODE_ROD : UET_MODE_RUD);
	return uet_op_set_source(op, &request->buffer);
}

int uet_send_post_patiently(struct uet_op *op,
			    const struct uet_tx_request *request)
{
	int err = uet_send_prepare(op, request);

	if (err)
		return err;
	op->send.patient = true;
	op->ep->patient_count++;
	op->protocol->expose(op);
	return uet_op_start(op);
}

void uet_send_expose(struct uet_op *op, uint64_t token)
{
	op->send.token = token;
	uet_hash_insert(&op->ses->exposed_sends, &op->send.node,
			uet_mix(token));
}

void uet_send_expose_by_key(struct uet_op *op)
{
	uet_send_expose(op, uet_key_of_token(uet_ses_new_token(op->ses)));
}

struct uet_op *uet_send_find_exposed(struct uet_ses *ses, uint64_t token,
				     const struct uet_net_addr *peer)
{
	struct uet_hash_node *node = NULL;

	while ((node = uet_hash_next(&ses->exposed_sends, uet_mix(token),
				     node))) {
		struct uet_op *op =
			uet_container_of(node, struct uet_op, send.node);

		if (op->send.token == token && op->msg.pdc && !op->abandoned &&
		    uet_net_addr_equal(&op->dest.fep, peer))
			return op;
	}
	return NULL;
}

void uet_send_defer(struct uet_op *op, bool asked)
{
	if (op->stage == UET_OP_DEFERRED || op->cause || op->refusal)
		return;
	UET_ASSERT(op->stage == UET_OP_ON_PDC);
	op->ses->env->stats.msg_deferred++;
	op->stage = UET_OP_DEFERRED;
	op->msg.cut_short = true;
	op->msg.held = !asked;
}

void uet_send_check_deferral(struct uet_op *op, const struct uet_ses_rsp *rsp,
			     bool asked)
{
	bool unexpected = rsp->list == UET_SES_LIST_OVERFLOW;

	if (!rsp->modified_length && (op->len || unexpected))
		uet_send_defer(op, asked);
	else if (unexpected && (op->flags & UET_TX_MATCH_COMPLETE))
		/* Another implementation buffered it, and will report no match.
		 */
		uet_op_fail(op, (enum uet_cause) UET_RC_UNSUPPORTED_OP);
}

bool uet_send_is_only_held(const struct uet_op *op)
{
	const struct uet_pds_msg *msg = &op->msg;

	return msg->pdc && msg->held && msg->all_sent && !msg->unanswered;
}

void uet_send_on_pull(struct uet_op *op, const struct uet_ses_req *req)
{
	const uint32_t must_arrive =
		UET_TX_MATCH_COMPLETE | UET_TX_DELIVERY_COMPLETE;

	op->protocol->on_pull(op);
	if (uet_hint_unpack(req->header_data).high == UET_HINT_UNRECEIVED &&
	    (op->flags & must_arrive))
		uet_op_note_cause(op, UET_CAUSE_UNRECEIVED);
}

void uet_send_on_pull_answered(struct uet_op *op, size_t len, size_t total,
			       enum uet_cause cause)
{
	if (!cause) {
		op->send.pulled += len;
		if (op->send.pulled < total)
			return;
		op->send.lent = false;
	}
	uet_op_note_cause(op, cause);
	uet_pds_msg_release(&op->msg);
}

static void stop_awaiting_receive(struct uet_op *op)
{
	if (op->send.lent)
		uet_pds_revoke_read_data(op->ses->pds, &op->dest.fep);
	op->ep->patient_count -= op->send.patient;
	op->send.lent = false;
	op->send.patient = false;
}

/* A short send goes on whole, since half of it would fail a receive. */
void uet_send_abandon(struct uet_op *op)
{
	bool stays_whole = op->stage == UET_OP_ON_PDC && !op->msg.held &&
			   !op->protocol->expose;

	stop_awaiting_receive(op);
	if (stays_whole) {
		uet_op_copy_source(op);
		return;
	}
	uet_op_void_source(op);
	uet_op_end_message(op);
}

void uet_send_release(struct uet_op *op)
{
	stop_awaiting_receive(op);
	if (op->send.token)
		uet_hash_remove(&op->ses->exposed_sends, &op->send.node);
}
