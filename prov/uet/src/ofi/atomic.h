/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Atomics: libfabric's operations and datatypes as UET's. */
#ifndef UET_OFI_ATOMIC_H
#define UET_OFI_ATOMIC_H

#include <rdma/fi_atomic.h>

extern struct fi_ops_atomic uet_atomic_ops;

int uet_atomic_query(struct fid_domain *domain, enum fi_datatype datatype,
		     enum fi_op op, struct fi_atomic_attr *attr,
		     uint64_t flags);

#endif
