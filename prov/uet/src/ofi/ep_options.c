/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Options, cancelling, and the rest of struct fi_ops_ep. */
#include "ofi/cq.h"
#include "ofi/ep.h"
#include "ofi/unsupported.h"

static void call_failure_cancelled(struct uet_cq *cq, const void *context)
{
	if (!cq)
		return;
	uet_guard_enter(&cq->guard);
	uet_cq_call_cancelled(cq, context);
	uet_guard_leave(&cq->guard);
}

/* An operation that has no context cannot be told from an inject. */
static void cancel(struct uet_ep *ep, const void *context)
{
	if (uet_ses_cancel_rx(ep->core, context) || !context)
		return;
	if (uet_ses_cancel_tx(ep->core, context)) {
		uet_keeper_notify(&ep->worker->keeper);
		return;
	}
	call_failure_cancelled(ep->tx.cq, context);
	call_failure_cancelled(ep->rx.cq, context);
}

static ssize_t ep_cancel(fid_t fid, void *context)
{
	struct uet_ep *ep = uet_ep_of(fid);

	uet_ep_lock(ep);
	if (ep->enabled && !ep->worker->forked)
		cancel(ep, context);
	uet_worker_unlock(ep->worker);
	/* If it is too late to cancel, the operation completes as usual. */
	return 0;
}

static bool size_option(const struct uet_ep *ep, int name, size_t *value)
{
	switch (name) {
	case FI_OPT_MIN_MULTI_RECV:
		*value = ep->min_multi_recv;
		return true;
	case UET_FI_OPT_MAX_MSG_SIZE:
	case UET_FI_OPT_MAX_TAGGED_SIZE:
	case UET_FI_OPT_MAX_RMA_SIZE:
		*value = ep->max_msg_size;
		return true;
	case UET_FI_OPT_MAX_ATOMIC_SIZE:
		*value = UET_MIN(UET_ATOMIC_MAX, ep->max_msg_size);
		return true;
	case UET_FI_OPT_INJECT_MSG_SIZE:
	case UET_FI_OPT_INJECT_TAGGED_SIZE:
	case UET_FI_OPT_INJECT_RMA_SIZE:
	case UET_FI_OPT_INJECT_ATOMIC_SIZE:
		*value = ep->inject_size;
		return true;
	default:
		return false;
	}
}

static int copy_option(void *to, size_t *len, const void *value, size_t size)
{
	bool fits = *len >= size;

	uet_copy_out(fits ? to : NULL, len, value, size);
	return fits ? 0 : -FI_ETOOSMALL;
}

static int ep_getopt(fid_t fid, int level, int name, void *value, size_t *len)
{
	static const int p2p = FI_HMEM_P2P_DISABLED;
	size_t size;

	if (level != FI_OPT_ENDPOINT)
		return -FI_ENOPROTOOPT;
	if (name == FI_OPT_FI_HMEM_P2P)
		return copy_option(value, len, &p2p, sizeof(p2p));
	if (!size_option(uet_ep_of(fid), name, &size))
		return -FI_ENOPROTOOPT;
	return copy_option(value, len, &size, sizeof(size));
}

static int set_size(struct uet_ep *ep, int name, const size_t *value,
		    size_t len)
{
	size_t limit;

	if (!size_option(ep, name, &limit))
		return -FI_ENOPROTOOPT;
	if (!value || len != sizeof(*value))
		return -FI_EINVAL;
	/* The other options only lower a limit, which needs no action. */
	if (name != FI_OPT_MIN_MULTI_RECV)
		return *value <= limit ? 0 : -FI_EINVAL;
	uet_ep_lock(ep);
	ep->min_multi_recv = *value;
	uet_worker_unlock(ep->worker);
	return 0;
}

static int permit_shm(struct uet_ep *ep, const bool *value, size_t len)
{
	int error;

	if (!value || len != sizeof(*value))
		return -FI_EINVAL;
	uet_section_enter();
	error = uet_ep_permit_shm(ep, *value);
	uet_section_leave();
	return error;
}

static int ep_setopt(fid_t fid, int level, int name, const void *value,
		     size_t len)
{
	struct uet_ep *ep = uet_ep_of(fid);

	if (level != FI_OPT_ENDPOINT)
		return -FI_ENOPROTOOPT;
	switch (name) {
	case FI_OPT_FI_HMEM_P2P:
		if (!value || len != sizeof(int))
			return -FI_EINVAL;
		return *(const int *) value == FI_HMEM_P2P_REQUIRED
			       ? -FI_EOPNOTSUPP
			       : 0;
	case UET_FI_OPT_SHARED_MEMORY_PERMITTED:
		return permit_shm(ep, value, len);
	case UET_FI_OPT_CUDA_API_PERMITTED:
		if (!value || len != sizeof(bool))
			return -FI_EINVAL;
		/* Device memory is reached through the driver's calls. */
		return *(const bool *) value || !ep->domain->has_hmem ||
				       uet_hmem_is_overridden(&ep->domain->hmem)
			       ? 0
			       : -FI_EOPNOTSUPP;
	default:
		return set_size(ep, name, value, len);
	}
}

struct fi_ops_ep uet_ep_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = ep_cancel,
	.getopt = ep_getopt,
	.setopt = ep_setopt,
	.tx_ctx = uet_no_tx_ctx,
	.rx_ctx = uet_no_rx_ctx,
	.rx_size_left = uet_no_size_left,
	.tx_size_left = uet_no_size_left,
};
