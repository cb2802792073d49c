/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Sends that the target had no room for go again after a pause. On ROD the
 * target refuses every later send of the same generation too, so order holds
 * if all refusals are in before any send goes again with the new generation.
 *
 * Other implementations refuse RMA and atomics by generation too. Those go
 * again in the same way, but never wait behind sends. So does a tagged atomic
 * that has found no receive.
 */
#include "ses/initiator/op.h"

/* The pause doubles with each refusal of a send, this many times at most. */
#define MAX_DOUBLINGS 7
/* After this many refusals for want of room, only the header goes again. */
#define REFUSALS_BEFORE_ANNOUNCING 2

/* The refusals on one lane. The owner's lock guards every field. */
struct uet_retry {
	struct uet_hash_node node; /* in ses->retries, by peer and lane */
	struct uet_list link;	   /* in its endpoint's `retries` */
	struct uet_ses *ses;
	struct uet_net_addr peer;
	struct uet_pds_lane lane;
	struct uet_list backlog; /* sends to go again, in posting order */
	uint32_t backlog_count;
	uint8_t generation; /* of the target's index, for sends that go now */
	uint8_t next_generation; /* the one that the target last told us */
	bool of_sends;
	bool announces;		/* the backlog goes again without its data */
	struct uet_timer timer; /* ends the pause */
};

static uint64_t hash_of(const struct uet_op *op)
{
	return uet_net_addr_hash(&op->dest.fep,
				 uet_mix(op->ses->hash_salt + op->lane.key));
}

struct uet_retry *uet_retry_find(const struct uet_op *op)
{
	struct uet_hash_node *node = NULL;

	if (!op->ses->retries.count || !op->protocol->tx_kinds)
		return NULL;
	while ((node = uet_hash_next(&op->ses->retries, hash_of(op), node))) {
		struct uet_retry *retry =
			uet_container_of(node, struct uet_retry, node);

		if (retry->lane.key == op->lane.key &&
		    retry->of_sends == op->protocol->is_send &&
		    uet_net_addr_equal(&retry->peer, &op->dest.fep))
			return retry;
	}
	return NULL;
}

uint32_t uet_retry_backlog(const struct uet_retry *retry)
{
	return retry->backlog_count;
}

uint8_t uet_retry_generation(const struct uet_retry *retry)
{
	return retry->generation;
}

static void free_retry(struct uet_retry *retry)
{
	struct uet_ses *ses = retry->ses;

	uet_timer_cancel(uet_pds_timers(ses->pds), &retry->timer);
	uet_hash_remove(&ses->retries, &retry->node);
	uet_list_remove(&retry->link);
	uet_free(ses->env, retry);
}

static void arm_pause(struct uet_retry *retry, unsigned int doublings)
{
	struct uet_ses *ses = retry->ses;
	uint64_t pause_ns = UET_REFUSAL_PAUSE_NS << doublings;

	uet_timer_arm_by(uet_pds_timers(ses->pds), &retry->timer,
			 uet_ses_now(ses) + pause_ns);
}

static void on_timer(struct uet_timer *timer)
{
	struct uet_retry *retry =
		uet_container_of(timer, struct uet_retry, timer);
	struct uet_pdc *pdc = uet_pds_find_lane(retry->ses->pds, &retry->peer,
						retry->lane.key);
	struct uet_op *op;

	if (retry->lane.mode == UET_MODE_ROD && pdc && uet_pdc_depth(pdc)) {
		arm_pause(retry, 1);
		return;
	}
	retry->generation = retry->next_generation;
	retry->backlog_count = 0;
	while ((op = uet_list_first(&retry->backlog, struct uet_op,
				    wait_link))) {
		uet_op_stop_waiting(op);
		op->generation = retry->generation;
		if (retry->announces && op->protocol->withhold_data)
			op->protocol->withhold_data(op);
		uet_op_submit(op);
	}
	retry->announces = false;
	if (!retry->generation)
		free_retry(retry);
}

static struct uet_retry *create_retry(const struct uet_op *op)
{
	struct uet_retry *retry = uet_zalloc(op->ses->env, sizeof(*retry));

	if (!retry)
		return NULL;
	retry->ses = op->ses;
	retry->peer = op->dest.fep;
	retry->lane = op->lane;
	retry->of_sends = op->protocol->is_send;
	uet_list_init(&retry->backlog);
	uet_timer_init(&retry->timer, on_timer);
	uet_list_append(&op->ep->retries, &retry->link);
	uet_hash_insert(&op->ses->retries, &retry->node, hash_of(op));
	return retry;
}

/* An atomic of several packets may have run in part, so it cannot go again. */
static bool can_go_again(const struct uet_op *op, uint8_t code)
{
	if (code == UET_RC_NO_MATCH)
		return op->protocol->is_send || (op->flags & UET_TX_TO_TAG);
	return (code == UET_RC_DISABLED_GEN || code == UET_RC_BAD_GENERATION) &&
	       (!op->protocol->updates || op->msg.length <= op->msg.stride);
}

void uet_retry_on_error(struct uet_op *op, const struct uet_ses_rsp *rsp)
{
	/* Later packets of a refused message draw errors that add nothing. */
	if (op->refusal)
		return;
	if (!can_go_again(op, rsp->return_code)) {
		uet_op_fail_with_response(op, rsp);
		return;
	}
	op->refusal = rsp->return_code;
	if (op->refusal == UET_RC_BAD_GENERATION)
		op->next_generation = rsp->ri_generation;
	uet_op_end_message(op);
}

/* Takes a refused operation, or a new one that must not overtake the backlog.
 */
bool uet_retry_add(struct uet_op *op)
{
	struct uet_retry *retry = uet_retry_find(op);
	struct uet_list *at;

	if (!retry)
		retry = create_retry(op);
	if (!retry)
		return false;
	for (at = &retry->backlog; at->prev != &retry->backlog; at = at->prev) {
		if (uet_container_of(at->prev, struct uet_op, wait_link)
			    ->serial < op->serial)
			break;
	}
	uet_op_wait(op, UET_OP_BACKLOGGED, at);
	retry->backlog_count++;
	if (!op->refusal)
		return true;
	op->ses->env->stats.msg_retried++;
	/* The peer answers, so a long wait must not add up to a failure. */
	op->pdcs_lost = 0;
	if (op->refusal == UET_RC_BAD_GENERATION)
		retry->next_generation = op->next_generation;
	else if (op->retries < MAX_DOUBLINGS)
		op->retries++;
	retry->announces |= op->retries >= REFUSALS_BEFORE_ANNOUNCING;
	if (retry->timer.due_ns == UET_NEVER)
		arm_pause(retry, op->refusal == UET_RC_BAD_GENERATION
					 ? 0
					 : op->retries);
	return true;
}

void uet_retry_remove(struct uet_op *op)
{
	uet_retry_find(op)->backlog_count--;
	uet_op_stop_waiting(op);
}

/* The endpoint has freed its operations, so every backlog is empty. */
void uet_retry_drop_all(struct uet_ses_ep *ep)
{
	struct uet_retry *retry;

	while ((retry = uet_list_first(&ep->retries, struct uet_retry, link)))
		free_retry(retry);
}
