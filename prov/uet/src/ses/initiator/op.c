/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The life of an operation, whatever its protocol: it is given a PDC, sends
 * one or more messages there, and completes.
 */
#include "ses/initiator/op.h"

#include "ses/staging.h"

/* An operation fails when it has lost more PDCs than this. */
#define MAX_PDCS_LOST 4
#define UNCLEARED_BYTES \
	(sizeof(struct uet_op) - offsetof(struct uet_op, buffer.spans))

/* SES's own operations have no completion, and count against no limit. */
static bool is_posted(const struct uet_op *op)
{
	return op->protocol->tx_kinds;
}

struct uet_op *uet_op_alloc(struct uet_ses_ep *ep,
			    const struct uet_protocol *protocol,
			    const struct uet_addr *dest)
{
	struct uet_ses *ses = ep->ses;
	struct uet_op *op = uet_pool_get(&ses->ops);

	if (!op)
		return NULL;
	/* A constant size would get a string instruction, which starts slowly.
	 */
	memset(op, 0, ses->ops.item_size - UNCLEARED_BYTES);
	op->protocol = protocol;
	op->ses = ses;
	op->ep = ep;
	op->dest = *dest;
	op->initiator = ep->config.initiator;
	op->vendor = ses->extensions & dest->extensions & UET_EXT_VENDOR_OPS;
	op->serial = ep->next_op_serial++;
	uet_list_append(is_posted(op) ? &ep->ops : &ep->own_ops, &op->link);
	ep->op_count += is_posted(op);
	return op;
}

void uet_op_free(struct uet_op *op)
{
	uet_op_stop_waiting(op);
	if (op->protocol->release)
		op->protocol->release(op);
	if (op->copy_len > UET_OP_INLINE_BYTES)
		uet_op_free_copy(op, &op->copy);
	uet_staging_drop(op->ses, (uintptr_t) op);
	if (is_posted(op)) {
		op->ep->op_count--;
		op->ep->abandoned_count -= op->abandoned;
	}
	uet_list_remove(&op->link);
	uet_pool_put(&op->ses->ops, op);
}

static enum uet_pds_reserve reserve_of(enum uet_lane_class lane_class)
{
	if (lane_class == UET_LANE_READS || lane_class == UET_LANE_RESTARTS)
		return UET_RESERVE_DATA;
	return lane_class == UET_LANE_RTRS ? UET_RESERVE_RTR : UET_RESERVE_NONE;
}

/* These lanes carry only requests that do no harm if they run twice. */
static bool is_repeatable(enum uet_lane_class lane_class)
{
	return lane_class == UET_LANE_RUDI || lane_class == UET_LANE_READS ||
	       lane_class == UET_LANE_RTRS || lane_class == UET_LANE_RESTARTS;
}

void uet_op_set_lane(struct uet_op *op, enum uet_lane_class lane_class,
		     enum uet_pds_mode mode)
{
	const struct uet_addr *dest = &op->dest;

	op->lane.key =
		uet_lane_key(op->ep ? op->ep->serial : 0, dest, lane_class);
	op->lane.mode = mode;
	op->lane.reserve = reserve_of(lane_class);
	op->lane.dscp = op->ep ? op->ep->config.dscp : 0;
	op->lane.opens_with_noop = dest->chosen && !is_repeatable(lane_class);
	op->lane.plain = !op->vendor;
	op->lane.to_service = dest->chosen;
	op->lane.one_path =
		mode == UET_MODE_ROD &&
		!(op->ses->extensions & dest->extensions & UET_EXT_SPRAYED_ROD);
}

int uet_op_find_pdc(struct uet_op *op, struct uet_pdc **pdc)
{
	struct uet_ses *ses = op->ses;
	int err;

	*pdc = uet_pds_find_lane(ses->pds, &op->dest.fep, op->lane.key);
	if (*pdc)
		return 0;
	err = uet_pds_open_lane(ses->pds, &op->dest.fep, &op->lane, pdc);
	if (err)
		return err;
	if (op->vendor)
		uet_ses_introduce(*pdc, &op->dest);
	uet_ses_learn(ses, *pdc, op->dest.payload_mtu,
		      op->dest.rx_capacity_kib);
	/* Only our own peers tell us later how many really send to them. */
	if (op->vendor && op->ep && op->ep->user->count_peers)
		uet_peer_expect_senders(
			uet_pdc_peer(*pdc),
			op->ep->user->count_peers(op->ep->user));
	return 0;
}

void uet_op_plan(struct uet_op *op, const struct uet_pdc *pdc)
{
	struct uet_pds_msg *msg = &op->msg;

	UET_ASSERT(op->stage == UET_OP_IDLE);
	msg->ops = &uet_op_msg_ops;
	msg->held = false;
	msg->cut_short = false;
	msg->staged = false;
	op->refusal = 0;
	op->protocol->plan_message(op,
				   uet_ses_stride(op->ses, pdc, op->vendor));
	msg->after_reads = !msg->is_read && op->lane.mode == UET_MODE_ROD &&
			   (op->ep->config.order & UET_ORDER_AFTER_READS);
	msg->unhurried = op->vendor && op->ep &&
			 uet_pdc_can_skip_ack_request(
				 pdc, msg, op->flags & UET_TX_UNHURRIED,
				 op->ep->config.tx_depth);
	op->stage = UET_OP_ON_PDC;
}

void uet_op_queue(struct uet_op *op, struct uet_pdc *pdc)
{
	if (uet_unlikely(!uet_ses_peer_of(pdc)->greeting_sent) && op->vendor &&
	    is_posted(op) && op->lane.mode != UET_MODE_RUDI)
		uet_greeting_send(op, pdc);
	uet_op_plan(op, pdc);
	uet_pdc_queue(pdc, &op->msg);
}

static void park(struct uet_op *op)
{
	uet_op_wait(op, UET_OP_PARKED, &op->ses->parked);
	uet_ses_retry_later(op->ses);
}

/* On ROD it must not overtake a parked operation, which may share its lane. */
void uet_op_submit(struct uet_op *op)
{
	struct uet_pdc *pdc;

	if ((op->lane.mode == UET_MODE_ROD &&
	     !uet_list_empty(&op->ses->parked)) ||
	    uet_op_find_pdc(op, &pdc))
		park(op);
	else
		uet_op_queue(op, pdc);
}

void uet_op_submit_parked(struct uet_ses *ses)
{
	struct uet_list waiting;
	struct uet_op *op;

	uet_list_init(&waiting);
	uet_list_splice(&waiting, &ses->parked);
	while ((op = uet_list_first(&waiting, struct uet_op, wait_link))) {
		uet_op_stop_waiting(op);
		uet_op_submit(op);
	}
}

void uet_op_complete(struct uet_op *op, enum uet_cause cause)
{
	struct uet_ses_ep *ep = op->ep;
	const struct uet_addr dest = op->dest;
	const struct uet_tx_done done = {
		.cookie = op->cookie,
		.cause = op->cause ? op->cause : cause,
		.len = op->len,
		.peer = dest.fep,
	};
	bool reported = op->abandoned;

	uet_op_free(op);
	if (ep->closing)
		return;
	if (!reported)
		ep->user->tx_done(ep->user, &done);
	if (ep->fenced_count)
		uet_fence_release(ep, &dest);
}

/* The peer cannot tell that this PDC failed, and would wait for ever. */
bool uet_op_resend_on_new_pdc(struct uet_op *op, enum uet_cause cause)
{
	bool nacked = cause >= UET_CAUSE_NACK && cause < UET_CAUSE_PEER_SILENT;

	if (op->cause || !nacked || op->pdcs_lost == MAX_PDCS_LOST)
		return false;
	op->pdcs_lost++;
	uet_op_submit(op);
	return true;
}

/*
 * The peer saw none of the message, so it is safe to send it again, to
 * whichever process now has the address.
 */
static bool send_unseen_again(struct uet_op *op)
{
	const struct uet_retry *retry = uet_retry_find(op);

	if (op->pdcs_lost == MAX_PDCS_LOST)
		return false;
	op->pdcs_lost++;
	op->lane.opens_with_noop = op->lane.mode != UET_MODE_RUDI;
	if (retry && uet_retry_backlog(retry))
		return uet_retry_add(op);
	uet_op_submit(op);
	return true;
}

void uet_op_on_message_done(struct uet_pds_msg *msg, enum uet_cause cause)
{
	struct uet_op *op = uet_op_of(msg);

	op->stage = UET_OP_IDLE;
	if (cause == UET_CAUSE_UNSEEN) {
		if (!op->cause && send_unseen_again(op))
			return;
		cause = UET_CAUSE_NACK + UET_NACK_INV_DPDCID;
	}
	if (uet_likely(!op->refusal) || op->cause || cause)
		op->protocol->on_message_done(op, cause);
	else if (!uet_retry_add(op))
		uet_op_complete(op, UET_CAUSE_NO_MEMORY);
}
