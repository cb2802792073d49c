/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Shared transmit contexts. A domain's endpoints already share their FEP's
 * queues and packet pools, so a context holds only its attributes.
 */
#ifndef UET_OFI_STX_H
#define UET_OFI_STX_H

#include <rdma/fi_endpoint.h>

#include "ofi/domain.h"

struct uet_stx {
	struct fid_stx fid;
	struct uet_domain *domain;
	atomic_size_t users;
	uint64_t op_flags;
};

int uet_stx_open(struct fid_domain *domain, struct fi_tx_attr *attr,
		 struct fid_stx **fid, void *context);
/* NULL unless `fid` is a context of this domain. */
struct uet_stx *uet_stx_from(struct fid *fid, const struct uet_domain *domain);

#endif
