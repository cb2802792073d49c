/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A fenced operation, and those behind it, wait until the earlier ones to the
 * same endpoint have completed. Nothing is kept while no fence is pending.
 */
#include "ses/initiator/op.h"

static bool same_endpoint(const struct uet_addr *a, const struct uet_addr *b)
{
	return a->pid_on_fep == b->pid_on_fep &&
	       a->resource_index == b->resource_index &&
	       uet_net_addr_equal(&a->fep, &b->fep);
}

static bool is_oldest_to_its_endpoint(const struct uet_op *op)
{
	for (const struct uet_list *at = op->ep->ops.next; at != &op->link;
	     at = at->next) {
		if (same_endpoint(
			    &uet_container_of(at, struct uet_op, link)->dest,
			    &op->dest))
			return false;
	}
	return true;
}

bool uet_fence_holds(const struct uet_op *op)
{
	if (op->flags & UET_TX_FENCE)
		return !is_oldest_to_its_endpoint(op);
	uet_list_for_each(at, &op->ep->fenced) {
		if (same_endpoint(
			    &uet_container_of(at, struct uet_op, wait_link)
				     ->dest,
			    &op->dest))
			return true;
	}
	return false;
}

void uet_fence_release(struct uet_ses_ep *ep, const struct uet_addr *finished)
{
	uet_list_for_each_safe(at, &ep->fenced) {
		struct uet_op *op =
			uet_container_of(at, struct uet_op, wait_link);
		struct uet_retry *retry;

		if (!same_endpoint(&op->dest, finished))
			continue;
		if ((op->flags & UET_TX_FENCE) &&
		    !is_oldest_to_its_endpoint(op))
			return;
		uet_op_stop_waiting(op);
		ep->fenced_count--;
		if (op->abandoned) {
			uet_op_free(op);
			continue;
		}
		/* The earlier sends are done, so none waits for a retry. */
		retry = uet_retry_find(op);
		if (retry)
			op->generation = uet_retry_generation(retry);
		uet_op_submit(op);
	}
}
