/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/stx.h"

#include <stdlib.h>

#include "ofi/offer.h"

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
};

struct uet_stx *uet_stx_from(struct fid *fid, const struct uet_domain *domain)
{
	return fid->ops == &stx_fid_ops && stx_of(fid)->domain == domain
		       ? stx_of(fid)
		       : NULL;
}

int uet_stx_open(struct fid_domain *domain, struct fi_tx_attr *attr,
		 struct fid_stx **fid, void *context)
{
	struct uet_stx *stx;

	if (attr && (attr->op_flags & ~UET_TX_OP_FLAGS))
		return -FI_EBADFLAGS;
	stx = calloc(1, sizeof(*stx));
	if (!stx)
		return -FI_ENOMEM;
	stx->fid.fid = (struct fid){FI_CLASS_STX_CTX, context, &stx_fid_ops};
	stx->domain = uet_domain_of(domain);
	if (attr) {
		stx->op_flags = attr->op_flags;
		stx->msg_order = attr->msg_order;
	}
	stx->domain->users++;
	*fid = &stx->fid;
	return 0;
}
