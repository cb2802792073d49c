/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Cancels the application's operations. One of which nothing has left is simply
 * removed. Any other has packets that its PDC must still deliver, to a peer
 * that may never answer. So it is abandoned: its completion is reported at
 * once, it lets go of the application's memory, and it ends later in silence.
 */
#include "ses/initiator/op.h"

#include "ses/staging.h"

static void abandon(struct uet_op *op, enum uet_cause cause)
{
	const struct uet_tx_done done = {op->cookie, cause, op->len,
					 op->dest.fep};
	struct uet_ses_ep *ep = op->ep;

	op->cause = cause;
	op->abandoned = true;
	ep->abandoned_count++;
	if (op->msg.pdc)
		uet_pds_msg_reclaim(&op->msg);
	uet_staging_drop(op->ses, (uintptr_t) op);
	op->msg.staged = false;
	if (op->protocol->abandon)
		op->protocol->abandon(op);
	ep->user->tx_done(ep->user, &done);
}

static void cancel(struct uet_op *op)
{
	/* It stays, as what follows its fence must still wait. */
	if (op->stage == UET_OP_FENCED) {
		abandon(op, UET_CAUSE_CANCELLED);
		return;
	}
	if (op->msg.pdc) {
		if (!uet_pds_msg_withdraw(&op->msg)) {
			abandon(op, UET_CAUSE_CANCELLED_LATE);
			return;
		}
		op->stage = UET_OP_IDLE;
	} else if (op->stage == UET_OP_BACKLOGGED) {
		uet_retry_remove(op);
	}
	op->cause = UET_CAUSE_CANCELLED;
	uet_op_complete(op, op->cause);
}

bool uet_ses_cancel_tx(struct uet_ses_ep *ep, const void *context)
{
	uet_list_for_each(at, &ep->ops) {
		struct uet_op *op = uet_container_of(at, struct uet_op, link);

		if (op->cookie.context != context || op->abandoned ||
		    op->stage == UET_OP_SETTLING)
			continue;
		cancel(op);
		uet_ses_flush(ep->ses);
		return true;
	}
	return false;
}
