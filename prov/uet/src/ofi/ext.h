/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The operations of rdma/fi_ext_uet.h. */
#ifndef UET_OFI_EXT_H
#define UET_OFI_EXT_H

#include <rdma/fabric.h>

int uet_domain_ops_open(struct fid *fid, const char *name, uint64_t flags,
			void **ops, void *context);
int uet_ep_ops_open(struct fid *fid, const char *name, uint64_t flags,
		    void **ops, void *context);

#endif
