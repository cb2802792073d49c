/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An endpoint's life: opening, binding, enabling and closing. */
#include "ofi/ep.h"

#include <stdlib.h>

#include "ofi/atomic.h"
#include "ofi/av.h"
#include "ofi/cntr.h"
#include "ofi/cq.h"
#include "ofi/eq.h"
#include "ofi/ext.h"
#include "ofi/mr.h"
#include "ofi/name.h"
#include "ofi/nic.h"
#include "ofi/post.h"
#include "ofi/stx.h"
#include "ofi/unsupported.h"

#define MIN_MULTI_RECV 64

static const uint64_t counter_flags[UET_COUNTERS] = {
	[UET_COUNT_SEND] = FI_SEND,
	[UET_COUNT_RECV] = FI_RECV,
	[UET_COUNT_READ] = FI_READ,
	[UET_COUNT_WRITE] = FI_WRITE,
	[UET_COUNT_REMOTE_READ] = FI_REMOTE_READ,
	[UET_COUNT_REMOTE_WRITE] = FI_REMOTE_WRITE,
};

static void side_bind(struct uet_ep *ep, struct uet_ep_side *side,
		      struct uet_cq *cq, uint64_t flags)
{
	side->cq = cq;
	side->implied_flags =
		flags & FI_SELECTIVE_COMPLETION ? 0 : FI_COMPLETION;
	cq->users++;
	uet_guard_add(&cq->guard, ep->worker);
}

static void side_unbind(struct uet_ep *ep, struct uet_ep_side *side)
{
	if (!side->cq)
		return;
	uet_guard_remove(&side->cq->guard, ep->worker);
	side->cq->users--;
	side->cq = NULL;
}

static int bind_cq(struct uet_ep *ep, struct uet_cq *cq, uint64_t flags)
{
	if (flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION))
		return -FI_EBADFLAGS;
	if (((flags & FI_TRANSMIT) && ep->tx.cq) ||
	    ((flags & FI_RECV) && ep->rx.cq))
		return -FI_EINVAL;
	if (flags & FI_TRANSMIT)
		side_bind(ep, &ep->tx, cq, flags);
	if (flags & FI_RECV)
		side_bind(ep, &ep->rx, cq, flags);
	return 0;
}

static int bind_cntr(struct uet_ep *ep, struct uet_cntr *cntr, uint64_t flags)
{
	uint64_t known = 0;

	for (size_t i = 0; i < UET_COUNTERS; i++) {
		if ((flags & counter_flags[i]) && ep->counters[i])
			return -FI_EINVAL;
		known |= counter_flags[i];
	}
	if (flags & ~known)
		return -FI_EBADFLAGS;
	for (size_t i = 0; i < UET_COUNTERS; i++) {
		if (flags & counter_flags[i]) {
			ep->counters[i] = cntr;
			cntr->users++;
			uet_guard_add(&cntr->guard, ep->worker);
		}
	}
	return 0;
}

static uint32_t core_order(uint64_t bits)
{
	uint32_t order = 0;

	if (bits & FI_ORDER_SAS)
		order |= UET_ORDER_SENDS;
	if (bits & (UET_ORDER_BITS_ATOMIC | UET_ORDER_BITS_MEMORY))
		order |= UET_ORDER_ATOMICS;
	if (bits & (UET_ORDER_BITS_RMA | UET_ORDER_BITS_MEMORY))
		order |= UET_ORDER_RMA;
	if (bits & UET_ORDER_BITS_MIXED)
		order |= UET_ORDER_SENDS | UET_ORDER_ATOMICS | UET_ORDER_RMA |
			 UET_ORDER_MIXED;
	/*
	 * A target reads its memory only as it sends the response, by when
	 * later requests may have run. So these orders make later ones wait for
	 * reads.
	 */
	if (bits & (FI_ORDER_WAR | FI_ORDER_RMA_WAR | FI_ORDER_SAR))
		order |= UET_ORDER_AFTER_READS;
	return order;
}

/* The endpoint keeps its own order, be that more or less than the context's. */
static int bind_stx(struct uet_ep *ep, struct uet_stx *stx)
{
	if (!ep->shares_tx || ep->stx)
		return -FI_EINVAL;
	ep->stx = stx;
	ep->tx.op_flags |= stx->op_flags;
	stx->users++;
	return 0;
}

static int bind_locked(struct uet_ep *ep, struct fid *other, uint64_t flags)
{
	struct uet_cntr *cntr = uet_cntr_from(other, ep->domain);
	struct uet_cq *cq = uet_cq_from(other, ep->domain);
	struct uet_av *av = uet_av_from(other, ep->domain);
	struct uet_stx *stx = uet_stx_from(other, ep->domain);

	if (cntr)
		return bind_cntr(ep, cntr, flags);
	/* Sandia OpenSHMEM binds a context this late, and closes it first. */
	if (ep->enabled)
		return stx && !ep->stx ? 0 : -FI_EOPBADSTATE;
	if (cq)
		return bind_cq(ep, cq, flags);
	if (stx)
		return bind_stx(ep, stx);
	if (!av)
		return uet_eq_bind(&ep->eq, other);
	if (ep->av)
		return -FI_EINVAL;
	ep->av = av;
	av->users++;
	if (ep->caps & FI_SOURCE)
		uet_peer_table_index(&av->peers);
	return 0;
}

static int ep_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct uet_ep *ep = uet_ep_of(fid);
	uint64_t held;
	int error;

	if (!other)
		return -FI_EINVAL;
	if (other->fclass == FI_CLASS_MR)
		return other->ops->bind(other, fid, 0);
	held = uet_domain_lock(ep->domain, 0);
	error = bind_locked(ep, other, flags);
	uet_domain_unlock(ep->domain, held);
	return error;
}

static bool has_queue_or_counter(const struct uet_ep *ep)
{
	for (size_t i = 0; i < UET_COUNTERS; i++) {
		if (ep->counters[i])
			return true;
	}
	return ep->tx.cq || ep->rx.cq ||
	       !(ep->caps & (FI_SEND | FI_RECV | FI_READ | FI_WRITE));
}

static int prepare_to_enable(struct uet_ep *ep)
{
	if (!ep->core || (ep->shares_tx && !ep->stx))
		return -FI_EOPBADSTATE;
	if (!ep->av)
		return -FI_ENOAV;
	if (!has_queue_or_counter(ep))
		return -FI_ENOCQ;
	if (!ep->enabled && !uet_job_set_copy(&ep->jobs, &ep->av->keys))
		return -FI_ENOMEM;
	return 0;
}

/* Under the set-up lock, so endpoints that share a queue agree on a worker. */
static int enable(struct uet_ep *ep)
{
	uint64_t held = uet_domain_lock(ep->domain, 0);
	int error = prepare_to_enable(ep);

	uet_domain_unlock(ep->domain, held);
	if (error || ep->enabled)
		return error;
	uet_ep_place(ep);
	held = uet_domain_lock(ep->domain, 0);
	uet_ep_make_home(ep);
	uet_worker_adopt(ep->worker);
	ep->enabled = true;
	uet_domain_unlock(ep->domain, held);
	return 0;
}

static int control_op_flags(struct uet_ep *ep, bool set, uint64_t *flags)
{
	bool tx = *flags & FI_TRANSMIT;
	struct uet_ep_side *side = tx ? &ep->tx : &ep->rx;
	uint64_t wanted = *flags & ~(FI_TRANSMIT | FI_RECV);

	if (tx == !!(*flags & FI_RECV))
		return -FI_EINVAL;
	if (!set)
		*flags = side->op_flags;
	else if (wanted & ~(tx ? UET_TX_OP_FLAGS : UET_RX_OP_FLAGS))
		return -FI_EBADFLAGS;
	else
		side->op_flags = wanted;
	return 0;
}

static int ep_control(struct fid *fid, int command, void *arg)
{
	struct uet_ep *ep = uet_ep_of(fid);
	int error;

	if (command == FI_ENABLE) {
		uet_setup_lock();
		error = enable(ep);
		uet_setup_unlock();
		return error;
	}
	if (command != FI_GETOPSFLAG && command != FI_SETOPSFLAG)
		return -FI_ENOSYS;
	if (!arg)
		return -FI_EINVAL;
	uet_ep_lock(ep);
	error = control_op_flags(ep, command == FI_SETOPSFLAG, arg);
	uet_worker_unlock(ep->worker);
	return error;
}

/* It starts on a worker that the domain uses anyway. */
static void join_domain(struct uet_ep *ep)
{
	struct uet_domain *domain = ep->domain;
	uint64_t held = uet_domain_lock(domain, 0);

	ep->worker = uet_crew_first(domain->crew, held);
	uet_roster_add(&domain->roster, ep->worker);
	uet_list_append(&domain->endpoints, &ep->link);
	uet_domain_unlock(domain, held);
}

static void leave_domain(struct uet_ep *ep)
{
	uint64_t held = uet_domain_lock(ep->domain, UET_CREW_FIRST);

	uet_mr_disable_all(&ep->regions);
	uet_list_remove(&ep->link);
	ep->worker->load -= ep->placed;
	uet_roster_remove(&ep->domain->roster, ep->worker);
	uet_domain_unlock(ep->domain, held);
}

static void unbind_queues_and_counters(struct uet_ep *ep)
{
	uint64_t held = uet_domain_lock(ep->domain, 0);

	ep->enabled = false;
	side_unbind(ep, &ep->tx);
	side_unbind(ep, &ep->rx);
	for (size_t i = 0; i < UET_COUNTERS; i++) {
		if (!ep->counters[i])
			continue;
		uet_guard_remove(&ep->counters[i]->guard, ep->worker);
		ep->counters[i]->users--;
		ep->counters[i] = NULL;
	}
	uet_domain_unlock(ep->domain, held);
}

static int ep_close(struct fid *fid)
{
	struct uet_ep *ep = uet_ep_of(fid);

	uet_section_enter();
	/* What finishes during the drain is reported to nobody. */
	unbind_queues_and_counters(ep);
	uet_ep_detach(ep);
	leave_domain(ep);
	uet_section_leave();

	if (ep->av)
		ep->av->users--;
	if (ep->stx)
		ep->stx->users--;
	uet_eq_unbind(ep->eq);
	uet_job_set_fini(&ep->jobs);
	ep->domain->users--;
	free(ep);
	return 0;
}

static struct fi_ops ep_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = ep_close,
	.bind = ep_bind,
	.control = ep_control,
	.ops_open = uet_ep_ops_open,
	.tostr = uet_no_tostr,
	.ops_set = uet_no_ops_set,
};

struct uet_ep *uet_ep_from(struct fid *fid, const struct uet_domain *domain)
{
	return fid->ops == &ep_fid_ops && uet_ep_of(fid)->domain == domain
		       ? uet_ep_of(fid)
		       : NULL;
}

/*
 * A traffic class that is a label and no DSCP gets FI_UET_DSCP, as only the
 * operator knows which DSCP the network gives to which traffic.
 */
static uint8_t dscp_of(const struct uet_domain *domain, uint32_t tclass)
{
	if (tclass == FI_TC_UNSPEC)
		tclass = domain->tclass;
	return tclass & FI_TC_DSCP ? fi_tc_dscp_get(tclass)
				   : domain->params.dscp;
}

static int take_job(struct uet_ep *ep, const struct fi_ep_attr *attr)
{
	const struct uet_domain *domain = ep->domain;
	bool own_key = attr->auth_key && attr->auth_key_size;

	ep->config.job_id = domain->job_id;
	ep->config.absolute = domain->params.absolute;
	ep->config.any_job =
		ep->config.absolute && !own_key && !domain->has_auth_key;
	if (own_key &&
	    (domain->av_auth_keys ||
	     !uet_auth_key_decode(attr->auth_key, attr->auth_key_size,
				  &ep->config.job_id)))
		return -FI_EINVAL;
	return 0;
}

/*
 * Whether peers may write to the endpoint's regions. Only one that asked to be
 * an initiator and nothing else refuses that. Runtimes use more than they ask
 * for: Charm++ names FI_REMOTE_READ alone, and the NCCL plugin reads its own
 * memory with FI_READ alone.
 */
static bool takes_writes(uint64_t caps)
{
	return (caps & (FI_REMOTE_READ | FI_REMOTE_WRITE)) ||
	       !(caps & (FI_READ | FI_WRITE));
}

static int take_attributes(struct uet_ep *ep, const struct fi_info *info)
{
	const struct uet_domain *domain = ep->domain;
	const struct fi_tx_attr *tx = info->tx_attr;
	struct fi_info wanted = *info;
	struct uet_offer offer;
	const char *refusal;

	uet_offer_init(&offer,
		       info->ep_attr->type == FI_EP_DGRAM ? FI_EP_DGRAM
							  : FI_EP_RDM,
		       fi_version(), &domain->params, domain->iface);
	/* The domain's attributes were settled when it was opened. */
	wanted.domain_attr = NULL;
	wanted.caps &= ~FI_HMEM;
	refusal = uet_offer_refusal(&offer, &wanted);
	if (refusal) {
		UET_WARN(EP_CTRL, "cannot open an endpoint with that %s",
			 refusal);
		return -FI_EINVAL;
	}
	if ((info->caps & FI_SOURCE_ERR) &&
	    !uet_format_is_sockaddr(domain->format)) {
		UET_WARN(EP_CTRL, "FI_SOURCE_ERR needs socket addresses");
		return -FI_EINVAL;
	}
	ep->caps = info->caps;
	ep->takes_writes = takes_writes(info->caps);
	ep->shares_tx = info->ep_attr->tx_ctx_cnt == FI_SHARED_CONTEXT;
	ep->max_msg_size = offer.max_msg_size;
	ep->inject_size = offer.inject_size;
	ep->min_multi_recv = MIN_MULTI_RECV;
	ep->tx.op_flags = tx->op_flags;
	ep->rx.op_flags = info->rx_attr->op_flags;
	ep->config.datagram = offer.type == FI_EP_DGRAM;
	ep->config.takes_tagged_updates =
		(info->caps & FI_ATOMIC) && ep->takes_writes;
	ep->config.takes_tagged_fetches = ep->config.takes_tagged_updates &&
					  (info->caps & FI_REMOTE_READ);
	ep->config.order = core_order(tx->msg_order);
	ep->config.dscp = dscp_of(domain, tx->tclass);
	ep->config.tx_depth = tx->size ? tx->size : UET_QUEUE_SIZE_DEFAULT;
	return take_job(ep, info->ep_attr);
}

int uet_ep_open(struct fid_domain *domain, struct fi_info *info,
		struct fid_ep **fid, void *context)
{
	struct uet_ep *ep;
	int error;

	if (!info || !info->ep_attr || !info->tx_attr || !info->rx_attr)
		return -FI_EINVAL;
	ep = calloc(1, sizeof(*ep));
	if (!ep)
		return -FI_ENOMEM;
	ep->fid = (struct fid_ep){.fid = {FI_CLASS_EP, context, &ep_fid_ops},
				  .ops = &uet_ep_ops,
				  .cm = &uet_cm_ops,
				  .msg = &uet_msg_ops,
				  .rma = &uet_rma_ops,
				  .tagged = &uet_tagged_ops,
				  .atomic = &uet_atomic_ops,
				  .collective = &uet_no_collective_ops};
	ep->domain = uet_domain_of(domain);
	ep->user = uet_ep_events;
	uet_ep_bind_device_calls(&ep->user);
	ep->named = !uet_fid_nic_offered(info->nic);
	uet_list_init(&ep->regions);

	error = take_attributes(ep, info);
	if (!error) {
		uet_section_enter();
		join_domain(ep);
		error = uet_ep_attach(ep, info->src_addr, info->src_addrlen);
		if (error)
			leave_domain(ep);
		uet_section_leave();
	}
	if (error) {
		free(ep);
		return error;
	}
	ep->domain->users++;
	*fid = &ep->fid;
	return 0;
}
