/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens and closes shared transmit contexts. */
#include "ofi/stx.h"

#include <stdlib.h>

#include "ofi/offer.h"
#include "ofi/unsupported.h"

static struct uet_stx *stx_of(struct fid *fid)
{
	return uet_container_of(fid, struct uet_stx, fid.fid);
}

static int stx_close(struct fid *fid)
{
	struct uet_stx *stx = stx_of(fid);

	if (stx->users)
		return -FI_EBUSY;
	stx->domain->users--;
	free(stx);
	return 0;
}

static struct fi_ops stx_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = stx_close,
	.bind = uet_no_bind,
	.control = uet_no_control,
	.ops_open = uet_no_ops_open,
	.tostr = uet_no_tostr,
	.ops_set = uet_no_ops_set,
};

/* Operations are posted to the endpoints, and options belong to them. */
static ssize_t stx_cancel(fid_t fid, void *context)
{
	return -FI_ENOSYS;
}

static int stx_getopt(fid_t fid, int level, int name, void *value, size_t *len)
{
	return -FI_ENOPROTOOPT;
}

static int stx_setopt(fid_t fid, int level, int name, const void *value,
		      size_t len)
{
	return -FI_ENOPROTOOPT;
}

static struct fi_ops_ep stx_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = stx_cancel,
	.getopt = stx_getopt,
	.setopt = stx_setopt,
	.tx_ctx = uet_no_tx_ctx,
	.rx_ctx = uet_no_rx_ctx,
	.rx_size_left = uet_no_size_left,
	.tx_size_left = uet_no_size_left,
};

struct uet_stx *uet_stx_from(struct fid *fid, const struct uet_domain *domain)
{
	return fid->ops == &stx_fid_ops && stx_of(fid)->domain == domain
		       ? stx_of(fid)
		       : NULL;
}

static bool can_meet(const struct uet_domain *domain, struct fi_tx_attr *attr)
{
	struct uet_offer offer;
	const char *refusal;

	uet_offer_init(&offer, FI_EP_RDM, fi_version(), &domain->params,
		       domain->iface);
	refusal = uet_offer_refusal(&offer, &(struct fi_info){.tx_attr = attr});
	if (refusal)
		UET_WARN(EP_CTRL, "cannot open a shared context with that %s",
			 refusal);
	return !refusal;
}

int uet_stx_open(struct fid_domain *domain, struct fi_tx_attr *attr,
		 struct fid_stx **fid, void *context)
{
	struct uet_stx *stx;

	if (attr && (attr->op_flags & ~UET_TX_OP_FLAGS))
		return -FI_EBADFLAGS;
	if (!can_meet(uet_domain_of(domain), attr))
		return -FI_EINVAL;
	stx = calloc(1, sizeof(*stx));
	if (!stx)
		return -FI_ENOMEM;
	stx->fid.fid = (struct fid){FI_CLASS_STX_CTX, context, &stx_fid_ops};
	stx->domain = uet_domain_of(domain);
	stx->fid.ops = &stx_ops;
	if (attr)
		stx->op_flags = attr->op_flags;
	stx->domain->users++;
	*fid = &stx->fid;
	return 0;
}
