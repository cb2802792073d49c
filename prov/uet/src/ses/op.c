/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An operation's life: its PDC, its one or more messages, its completion. */
#include "ses/op.h"

#include <errno.h>

#include "ses/amo.h"
#include "ses/message.h"
#include "ses/vendor.h"

#define MAX_PDCS_LOST 4

struct uet_op *uet_op_alloc(struct uet_ses_ep *ep, enum uet_op_kind kind,
			    const struct uet_addr *dest)
{
	struct uet_ses *ses = ep->ses;
	struct uet_op *op = uet_pool_get(&ses->ops);

	if (!op)
		return NULL;
	memset(op, 0, offsetof(struct uet_op, buffer.spans));
	op->ses = ses;
	op->ep = ep;
	op->kind = kind;
	op->dest = *dest;
	op->initiator = ep->config.initiator;
	op->vendor = ses->extensions & dest->extensions & UET_EXT_VENDOR_OPS;
	op->serial = ep->next_op_serial++;
	uet_list_init(&op->wait_link);
	uet_list_init(&op->offer_node.link);
	uet_list_append(kind < UET_OP_PULL ? &ep->ops : &ep->own_ops,
			&op->link);
	ep->op_count += kind < UET_OP_PULL;
	return op;
}

uint8_t *uet_op_own(struct uet_op *op, size_t len)
{
	struct uet_ses *ses = op->ses;

	if (len <= sizeof(op->inline_data))
		op->owned = op->inline_data;
	else if (len <= UET_INJECT_MAX)
		op->owned = uet_pool_get(&ses->inject_buffers);
	else
		op->owned = ses->env->alloc(ses->env, len);
	op->owned_len = op->owned ? len : 0;
	op->buffer.count = 1;
	op->buffer.spans[0] = (struct uet_span){.base = op->owned, .len = len};
	return op->owned;
}

void uet_op_free(struct uet_op *op)
{
	struct uet_ses *ses = op->ses;

	UET_ASSERT(!op->msg.pdc);
	if (op->owned_len > UET_INJECT_MAX)
		uet_free(ses->env, op->owned);
	else if (op->owned_len > sizeof(op->inline_data))
		uet_pool_put(&ses->inject_buffers, op->owned);
	/* Its target then asks again, and learns that no restart will come. */
	if (op->rtr_pdc_id)
		uet_pds_reset_target(ses->pds, &op->dest.fep, op->rtr_pdc_id);
	if (op->kind < UET_OP_PULL)
		op->ep->op_count--;
	if (op->patient)
		op->ep->patient_count--;
	uet_hash_remove(&ses->offers, &op->offer_node);
	uet_list_remove(&op->link);
	uet_list_remove(&op->wait_link);
	uet_pool_put(&ses->ops, op);
}

/* The token is good for this one send, and for its target alone. */
void uet_op_offer(struct uet_op *op)
{
	uint64_t token = uet_ses_new_token(op->ses);

	op->token = op->kind == UET_OP_DEFERRABLE ? (uint32_t) token
						  : uet_key_of_token(token);
	uet_hash_insert(&op->ses->offers, &op->offer_node, uet_mix(op->token));
}

void uet_op_defer(struct uet_op *op)
{
	if (op->deferred || op->cause || op->refusal)
		return;
	op->ses->env->stats.msg_deferred++;
	op->deferred = true;
	op->msg.cut_short = true;
	/* The RTR may have overtaken the response that says so. */
	op->msg.held = !op->restart;
}

struct uet_op *uet_ses_find_offer(struct uet_ses *ses, uint64_t token,
				  const struct uet_net_addr *peer)
{
	struct uet_hash_node *node = NULL;

	while ((node = uet_hash_next(&ses->offers, uet_mix(token), node))) {
		struct uet_op *op =
			uet_container_of(node, struct uet_op, offer_node);

		if (op->token == token && op->msg.pdc &&
		    uet_net_addr_equal(&op->dest.fep, peer))
			return op;
	}
	return NULL;
}

static enum uet_pds_reserve reserve_of(enum uet_lane_class lane_class)
{
	if (lane_class == UET_LANE_READS || lane_class == UET_LANE_RESTARTS)
		return UET_RESERVE_DATA;
	return lane_class == UET_LANE_RTRS ? UET_RESERVE_RTR : UET_RESERVE_NONE;
}

void uet_op_set_lane(struct uet_op *op, enum uet_lane_class lane_class,
		     enum uet_pds_mode mode)
{
	const struct uet_addr *dest = &op->dest;
	uint64_t serial = op->ep ? op->ep->serial : 0;

	op->lane.key = serial << UET_LANE_SERIAL_SHIFT |
		       (uint64_t) dest->pid_on_fep << 20 |
		       (uint64_t) dest->resource_index << 8 | lane_class;
	op->lane.mode = mode;
	op->lane.reserve = reserve_of(lane_class);
	op->lane.dscp = op->ep ? op->ep->config.dscp : 0;
	/* The lanes with a reserve carry only what may come twice. */
	op->lane.opens_with_noop = dest->chosen && mode != UET_MODE_RUDI &&
				   op->lane.reserve == UET_RESERVE_NONE;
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
	if (!err)
		uet_ses_learn(ses, *pdc, op->dest.payload_mtu,
			      op->dest.rx_capacity_kib);
	return err;
}

/* Whether the header alone goes out, in one packet. */
static bool is_announcement(const struct uet_op *op)
{
	return op->kind == UET_OP_RENDEZVOUS || op->kind == UET_OP_RTR ||
	       (uet_op_is_read(op) && op->vendor &&
		op->lane.mode != UET_MODE_RUDI);
}

void uet_op_queue(struct uet_op *op, struct uet_pdc *pdc)
{
	struct uet_pds_msg *msg = &op->msg;
	uint16_t stride;

	if (uet_unlikely(!uet_ses_peer_of(pdc)->greeted) && op->vendor &&
	    op->kind < UET_OP_PULL && op->lane.mode != UET_MODE_RUDI)
		uet_op_greet(op, pdc);
	stride = uet_ses_stride(op->ses, pdc, op->vendor);
	if (op->peer_stride)
		stride = UET_MIN(op->peer_stride, op->ses->payload_mtu);
	msg->ops = &uet_op_msg_ops;
	msg->length = is_announcement(op) ? 0 : op->part_len;
	msg->stride = op->vendor && op->kind != UET_OP_RENDEZVOUS
			      ? uet_pds_even_stride(op->part_len, stride)
			      : stride;
	/* Each old value rides in an ACK of its own. */
	if (op->kind == UET_OP_FETCH)
		msg->stride = uet_amo_size(op->amo_datatype);
	msg->is_read = uet_op_is_read(op);
	msg->after_reads = !msg->is_read && op->lane.mode == UET_MODE_ROD &&
			   (op->ep->config.order & UET_ORDER_AFTER_READS);
	msg->header_only = msg->is_read;
	msg->held = msg->is_read || op->kind == UET_OP_RENDEZVOUS ||
		    (op->kind == UET_OP_RTR && op->rx_msg);
	msg->gathers = op->kind == UET_OP_RENDEZVOUS && op->streaming;
	msg->unhurried = op->vendor && op->ep &&
			 uet_pdc_can_skip_ack_request(
				 pdc, msg, op->flags & UET_TX_UNHURRIED,
				 op->ep->config.tx_depth);
	msg->cut_short = false;
	op->received = 0;
	op->refusal = 0;
	op->deferred = false;
	uet_pdc_queue(pdc, msg);
}

static void park(struct uet_op *op)
{
	uet_list_append(&op->ses->parked, &op->wait_link);
	uet_ses_retry_later(op->ses);
}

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
		uet_list_remove(&op->wait_link);
		uet_op_submit(op);
	}
}

/* True if the operation goes on with another message. */
static bool go_on(struct uet_op *op)
{
	if (op->refusal) {
		if (uet_retry_add(op))
			return true;
		op->cause = UET_CAUSE_NO_MEMORY;
		return false;
	}
	if (!op->restart)
		return false;
	op->restart = false;
	op->peer_token = op->restart_token;
	op->part_offset = op->restart_offset;
	op->part_len = op->restart_len;
	uet_op_set_lane(op, UET_LANE_RESTARTS, UET_MODE_RUD);
	uet_op_submit(op);
	return true;
}

static void complete(struct uet_op *op)
{
	struct uet_ses_ep *ep = op->ep;
	const struct uet_addr dest = op->dest;
	const struct uet_tx_done done = {
		.cookie = op->cookie,
		.cause = op->cause,
		.len = op->len,
		.peer = dest.fep,
	};

	uet_op_free(op);
	if (ep->closing)
		return;
	ep->user->tx_done(ep->user, &done);
	if (ep->fenced_count)
		uet_fence_release(ep, &dest);
}

/*
 * The peer waits for a pull, an RTR or a restarted send, and would never learn
 * that one PDC failed under it. None of them does harm if it comes twice.
 */
static bool outlives_pdc(struct uet_op *op, enum uet_cause cause)
{
	bool awaited = op->kind == UET_OP_PULL || op->kind == UET_OP_RTR ||
		       (op->kind == UET_OP_DEFERRABLE && op->peer_token);

	if (!awaited || cause < UET_CAUSE_NACK ||
	    cause >= UET_CAUSE_PEER_SILENT || op->pdcs_lost == MAX_PDCS_LOST)
		return false;
	op->pdcs_lost++;
	uet_op_submit(op);
	return true;
}

/* None of it has run, so it goes again, to whoever now has the address. */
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

void uet_op_on_done(struct uet_pds_msg *msg, enum uet_cause cause)
{
	struct uet_op *op = uet_op_of(msg);

	if (cause == UET_CAUSE_UNSEEN) {
		if (!op->cause && send_unseen_again(op))
			return;
		cause = UET_CAUSE_NACK + UET_NACK_INV_DPDCID;
	}
	/* Its sender may be done, so a lost last ACK must not fail it. */
	if (op->kind == UET_OP_PULL && op->received && op->received >= op->len)
		cause = UET_CAUSE_NONE;
	if (!op->cause && outlives_pdc(op, cause))
		return;
	if (!op->cause)
		op->cause = cause;
	if (!op->cause && go_on(op))
		return;
	if (!op->cause && op->kind == UET_OP_FETCH && op->received != op->len)
		op->cause = UET_CAUSE_PROTOCOL;
	if (!op->cause)
		op->rtr_pdc_id = 0;
	if (op->kind < UET_OP_PULL)
		complete(op);
	else if (op->rx_msg)
		uet_message_on_fetched(op->rx_msg);
	else
		uet_op_free(op);
}
