/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Event queues. They belong to the fabric, so each has a lock of its own. */
#ifndef UET_OFI_EQ_H
#define UET_OFI_EQ_H

#include "ofi/provider.h"
#include "ofi/wait.h"

struct uet_eq {
	struct fid_eq fid;
	struct uet_fabric *fabric; /* its owner */
	atomic_size_t users;	   /* objects bound to it */
	struct uet_guard guard;	   /* guards the two fields below */
	struct uet_list events;	   /* unread ones, oldest first */
	struct uet_wait wait;	   /* the threads that wait for one */
};

int uet_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr,
		struct fid_eq **fid, void *context);
/* Takes a reference into *bound, which must be empty. */
int uet_eq_bind(struct uet_eq **bound, struct fid *fid);
/* Takes NULL. */
void uet_eq_unbind(struct uet_eq *eq);
/* An error entry if `error` is not 0. */
int uet_eq_report(struct uet_eq *eq, uint32_t event,
		  const struct fi_eq_entry *entry, int error);
int uet_eq_trywait(struct fid *fid);

#endif
