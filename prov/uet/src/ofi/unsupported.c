/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Stubs for the entries of libfabric's tables that the provider lacks. */
#include "ofi/unsupported.h"

#include <rdma/fi_errno.h>

int uet_no_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	return -FI_ENOSYS;
}

int uet_no_control(struct fid *fid, int command, void *arg)
{
	return -FI_ENOSYS;
}

int uet_no_ops_open(struct fid *fid, const char *name, uint64_t flags,
		    void **ops, void *context)
{
	return -FI_ENOSYS;
}

int uet_no_tostr(const struct fid *fid, char *buf, size_t len)
{
	return -FI_ENOSYS;
}

int uet_no_ops_set(struct fid *fid, const char *name, uint64_t flags, void *ops,
		   void *context)
{
	return -FI_ENOSYS;
}

int uet_no_tx_ctx(struct fid_ep *sep, int index, struct fi_tx_attr *attr,
		  struct fid_ep **tx_ep, void *context)
{
	return -FI_ENOSYS;
}

int uet_no_rx_ctx(struct fid_ep *sep, int index, struct fi_rx_attr *attr,
		  struct fid_ep **rx_ep, void *context)
{
	return -FI_ENOSYS;
}

ssize_t uet_no_size_left(struct fid_ep *ep)
{
	return -FI_ENOSYS;
}

static ssize_t no_barrier(struct fid_ep *ep, fi_addr_t group, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_barrier2(struct fid_ep *ep, fi_addr_t group, uint64_t flags,
			   void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_broadcast(struct fid_ep *ep, void *buf, size_t count,
			    void *desc, fi_addr_t group, fi_addr_t root,
			    enum fi_datatype datatype, uint64_t flags,
			    void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_alltoall(struct fid_ep *ep, const void *buf, size_t count,
			   void *desc, void *result, void *result_desc,
			   fi_addr_t group, enum fi_datatype datatype,
			   uint64_t flags, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_allreduce(struct fid_ep *ep, const void *buf, size_t count,
			    void *desc, void *result, void *result_desc,
			    fi_addr_t group, enum fi_datatype datatype,
			    enum fi_op op, uint64_t flags, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_reduce(struct fid_ep *ep, const void *buf, size_t count,
			 void *desc, void *result, void *result_desc,
			 fi_addr_t group, fi_addr_t root,
			 enum fi_datatype datatype, enum fi_op op,
			 uint64_t flags, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_scatter(struct fid_ep *ep, const void *buf, size_t count,
			  void *desc, void *result, void *result_desc,
			  fi_addr_t group, fi_addr_t root,
			  enum fi_datatype datatype, uint64_t flags,
			  void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_msg(struct fid_ep *ep, const struct fi_msg_collective *msg,
		      struct fi_ioc *resultv, void **result_desc,
		      size_t result_count, uint64_t flags)
{
	return -FI_ENOSYS;
}

/* Calls with the same arguments share a stub. */
struct fi_ops_collective uet_no_collective_ops = {
	.size = sizeof(struct fi_ops_collective),
	.barrier = no_barrier,
	.broadcast = no_broadcast,
	.alltoall = no_alltoall,
	.allreduce = no_allreduce,
	.allgather = no_alltoall,
	.reduce_scatter = no_allreduce,
	.reduce = no_reduce,
	.scatter = no_scatter,
	.gather = no_scatter,
	.msg = no_msg,
	.barrier2 = no_barrier2,
};
