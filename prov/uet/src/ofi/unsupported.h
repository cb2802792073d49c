/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Calls that the provider lacks. libfabric's inline functions follow most
 * tables unchecked, so each entry holds a function that gives -FI_ENOSYS.
 */
#ifndef UET_OFI_UNSUPPORTED_H
#define UET_OFI_UNSUPPORTED_H

#include <rdma/fi_collective.h>
#include <rdma/fi_endpoint.h>

extern struct fi_ops_collective uet_no_collective_ops;

int uet_no_bind(struct fid *fid, struct fid *other, uint64_t flags);
int uet_no_control(struct fid *fid, int command, void *arg);
int uet_no_ops_open(struct fid *fid, const char *name, uint64_t flags,
		    void **ops, void *context);
int uet_no_tostr(const struct fid *fid, char *buf, size_t len);
int uet_no_ops_set(struct fid *fid, const char *name, uint64_t flags, void *ops,
		   void *context);
int uet_no_tx_ctx(struct fid_ep *sep, int index, struct fi_tx_attr *attr,
		  struct fid_ep **tx_ep, void *context);
int uet_no_rx_ctx(struct fid_ep *sep, int index, struct fi_rx_attr *attr,
		  struct fid_ep **rx_ep, void *context);
ssize_t uet_no_size_left(struct fid_ep *ep);

#endif
