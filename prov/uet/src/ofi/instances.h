/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tracks the open fabrics and domains, which fi_getinfo must point to. */
#ifndef UET_OFI_INSTANCES_H
#define UET_OFI_INSTANCES_H

#include <rdma/fabric.h>

#include "base/list.h"

/*
 * An entry in the list. It and `name` are stored inside the fabric or domain.
 */
struct uet_instance {
	struct uet_list link;
	struct fid *fid;
	const char *name;
};

int uet_instance_add(struct uet_instance *instance, struct fid *fid,
		     const char *name);
void uet_instance_remove(struct uet_instance *instance);

/* The oldest open object of that FI_CLASS_* and name, or NULL. */
struct fid *uet_instance_first(size_t fclass, const char *name);
/*
 * Whether `fid` is open, and if so its name; `size` may be 0. It is never
 * followed: it may be another provider's, or closed since an earlier answer.
 */
bool uet_instance_is_open(const struct fid *fid, char *name, size_t size);

#endif
