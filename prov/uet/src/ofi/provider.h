/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What every libfabric object of the provider shares. */
#ifndef UET_OFI_PROVIDER_H
#define UET_OFI_PROVIDER_H

#include <stdatomic.h>

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <rdma/providers/fi_prov.h>

#include "ofi/compat.h"
#include "ofi/instances.h"
#include "runtime/log.h"
#include "runtime/params.h"

#define UET_FABRIC_NAME "UET"

extern struct fi_provider uet_provider;

struct uet_fabric {
	struct fid_fabric fid;
	atomic_size_t users;	      /* its domains and event queues */
	struct uet_instance instance; /* its entry among the open fabrics */
};

int uet_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid,
		    void *context);

/* The environment's settings; -FI_EINVAL, with a warning, for a bad one. */
int uet_params_load(struct uet_params *params);

/* Gives what fits of `value`, and sets *len to all of its length. */
void uet_copy_out(void *to, size_t *len, const void *value, size_t value_len);

#endif
