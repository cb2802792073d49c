/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * fi_getname and fi_setname. The rest of struct fi_ops_cm is for connections,
 * which the provider does not have.
 */
#include <rdma/fi_cm.h>

#include "ofi/ep.h"
#include "ofi/name.h"

static int ep_setname(fid_t fid, void *name, size_t len)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_addr place;
	int error =
		name ? uet_ep_parse_name(ep, name, len, &place) : -FI_EINVAL;

	if (error)
		return error;
	if (ep->enabled)
		return -FI_EOPBADSTATE;
	uet_section_enter();
	uet_ep_detach(ep);
	ep->named = true;
	error = uet_ep_attach_at(ep, &place);
	/* The old address is gone, so take a free one to stay usable. */
	if (error)
		uet_ep_attach(ep, NULL, 0);
	uet_section_leave();
	return error;
}

/* A drawn address depends on the worker, so that is chosen first. */
static void place_once(struct uet_ep *ep)
{
	uet_setup_lock();
	if (!ep->placed && ep->core)
		uet_ep_place(ep);
	uet_setup_unlock();
}

static int ep_getname(fid_t fid, void *name, size_t *len)
{
	struct uet_ep *ep = uet_ep_of(fid);
	size_t needed = uet_name_len(ep->domain->format), room = *len;
	uint8_t bytes[UET_ADDR_LEN];
	struct uet_addr addr;
	bool attached;

	if (!ep->placed)
		place_once(ep);
	uet_ep_lock(ep);
	attached = ep->core;
	if (attached)
		uet_ses_ep_addr(ep->core, &addr);
	uet_worker_unlock(ep->worker);
	if (!attached)
		return -FI_EOPBADSTATE;
	uet_name_encode(&addr, ep->domain->format, bytes);
	uet_copy_out(name, len, bytes, needed);
	return room < needed ? -FI_ETOOSMALL : 0;
}

static int no_getpeer(struct fid_ep *ep, void *addr, size_t *addrlen)
{
	return -FI_ENOSYS;
}

static int no_connect(struct fid_ep *ep, const void *addr, const void *param,
		      size_t paramlen)
{
	return -FI_ENOSYS;
}

static int no_listen(struct fid_pep *pep)
{
	return -FI_ENOSYS;
}

static int no_accept(struct fid_ep *ep, const void *param, size_t paramlen)
{
	return -FI_ENOSYS;
}

static int no_reject(struct fid_pep *pep, fid_t handle, const void *param,
		     size_t paramlen)
{
	return -FI_ENOSYS;
}

static int no_shutdown(struct fid_ep *ep, uint64_t flags)
{
	return -FI_ENOSYS;
}

static int no_join(struct fid_ep *ep, const void *addr, uint64_t flags,
		   struct fid_mc **mc, void *context)
{
	return -FI_ENOSYS;
}

struct fi_ops_cm uet_cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = ep_setname,
	.getname = ep_getname,
	.getpeer = no_getpeer,
	.connect = no_connect,
	.listen = no_listen,
	.accept = no_accept,
	.reject = no_reject,
	.shutdown = no_shutdown,
	.join = no_join,
};
