/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opening, finding and closing endpoints. */
#include "ses/context.h"

#include <errno.h>

#include "ses/initiator/op.h"
#include "ses/staging.h"
#include "ses/target/message.h"

/* Time for several resends of a packet that was lost as its target closed. */
#define REMEMBERED_NS (3 * UET_SEC)

struct uet_ses_ep *uet_ses_next_ep(struct uet_ses *ses, uint16_t pid_on_fep,
				   const struct uet_ses_ep *after)
{
	struct uet_hash_node *node = uet_hash_next(&ses->endpoints, pid_on_fep,
						   after ? &after->node : NULL);

	return node ? uet_container_of(node, struct uet_ses_ep, node) : NULL;
}

struct uet_ses_ep *uet_ses_find_ep(struct uet_ses *ses, uint16_t pid_on_fep,
				   int resource_index)
{
	struct uet_ses_ep *ep = NULL;

	while ((ep = uet_ses_next_ep(ses, pid_on_fep, ep)) &&
	       resource_index >= 0 &&
	       ep->config.resource_index != resource_index)
		;
	return ep;
}

bool uet_ses_ep_closed_lately(const struct uet_ses *ses, uint16_t pid_on_fep,
			      uint16_t resource_index)
{
	for (size_t i = 0; i < UET_CLOSED_EPS; i++) {
		const struct uet_closed_ep *closed = &ses->closed[i];

		if (closed->pid_on_fep == pid_on_fep &&
		    closed->resource_index == resource_index &&
		    uet_ses_now(ses) < closed->forgotten_ns)
			return true;
	}
	return false;
}

int uet_ses_ep_open(struct uet_ses *ses, const struct uet_ses_ep_config *config,
		    struct uet_ses_user *user, struct uet_ses_ep **ep)
{
	struct uet_ses_ep *made;

	if (uet_ses_find_ep(ses, config->pid_on_fep, config->resource_index))
		return -EADDRINUSE;
	made = uet_zalloc(ses->env, sizeof(*made));
	if (!made)
		return -ENOMEM;
	made->ses = ses;
	made->user = user;
	made->config = *config;
	if (!++ses->last_ep_serial)
		ses->last_ep_serial++;
	made->serial = ses->last_ep_serial;
	uet_list_init(&made->ops);
	uet_list_init(&made->own_ops);
	uet_list_init(&made->fenced);
	uet_list_init(&made->retries);
	uet_list_init(&made->messages);
	for (size_t i = 0; i < UET_COUNT_OF(made->match); i++)
		uet_match_init(&made->match[i], ses->env, ses->hash_salt);
	uet_hash_insert(&ses->endpoints, &made->node, config->pid_on_fep);
	*ep = made;
	return 0;
}

void uet_ses_ep_addr(const struct uet_ses_ep *ep, struct uet_addr *addr)
{
	const struct uet_ses *ses = ep->ses;
	const struct uet_net_addr *alias;

	*addr = (struct uet_addr){
		.fep = *uet_pds_rail_addr(ses->pds, 0),
		.initiator = ep->config.initiator,
		.pid_on_fep = ep->config.pid_on_fep,
		.resource_index = ep->config.resource_index,
		.payload_mtu = ses->payload_mtu,
		.rx_capacity_kib = UET_MIN(
			uet_pds_rx_capacity(ses->pds) / UET_KIB, UINT16_MAX),
		.profiles = ses->config.profiles,
		.extensions = ses->extensions,
		.carrier = ses->config.carrier,
		.protection = ses->protection,
		.takes_knocks = uet_pds_takes_knocks(ses->pds),
		.absolute = ep->config.absolute,
		.chosen = ep->config.naming != UET_NAME_DRAWN,
	};
	for (size_t rail = 1; (alias = uet_pds_rail_addr(ses->pds, rail)) &&
			      !uet_addr_set_fallback(addr, alias);
	     rail++)
		;
}

size_t uet_ses_ep_unfinished(const struct uet_ses_ep *ep)
{
	size_t awaited = ep->op_count - ep->abandoned_count, count = 0;

	/*
	 * Millions of sends may wait, and a drain calls this in each turn. So
	 * they are looked at only when nothing but patient sends is left.
	 */
	if (awaited > ep->patient_count)
		return awaited;
	uet_list_for_each(at, &ep->ops) {
		const struct uet_op *op =
			uet_container_of(at, struct uet_op, link);

		count += !op->abandoned && !op->protocol->awaits_receive(op);
	}
	return count;
}

void uet_ses_ep_close(struct uet_ses_ep *ep)
{
	struct uet_ses *ses = ep->ses;
	struct uet_op *op;

	ep->closing = true;
	uet_hash_remove(&ses->endpoints, &ep->node);
	ses->closed[ses->closed_count++ % UET_CLOSED_EPS] =
		(struct uet_closed_ep){uet_ses_now(ses) + REMEMBERED_NS,
				       ep->config.pid_on_fep,
				       ep->config.resource_index};
	/* Senders must get the ACKs that are still pending for what did arrive.
	 */
	uet_ses_flush(ses);
	uet_pds_close_lanes(ses->pds,
			    (uint64_t) ep->serial << UET_LANE_SERIAL_SHIFT,
			    UINT64_MAX << UET_LANE_SERIAL_SHIFT);
	while ((op = uet_list_first(&ep->ops, struct uet_op, link)))
		uet_op_free(op);
	UET_ASSERT(!ep->op_count && !ep->patient_count && !ep->abandoned_count);
	uet_retry_drop_all(ep);
	uet_receive_drop_all(ep);
	uet_message_drop_all(ep);
	while ((op = uet_list_first(&ep->own_ops, struct uet_op, link)))
		uet_op_free(op);
	/* A successor may take the rest of a write, and report it as whole. */
	uet_ses_settle_copies(ep);
	uet_staging_drop_all(ep);
	for (size_t i = 0; i < UET_COUNT_OF(ep->match); i++)
		uet_match_fini(&ep->match[i]);
	uet_free(ses->env, ep);
	uet_ses_flush(ses);
}
