/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counters of completions, or of their bytes. */
#ifndef UET_OFI_CNTR_H
#define UET_OFI_CNTR_H

#include "ofi/domain.h"
#include "ofi/wait.h"

/* `guard` covers all that changes in it. */
struct uet_cntr {
	struct fid_cntr fid;
	uint64_t value;	 /* successful operations, or their bytes */
	uint64_t errors; /* failed operations */
	/*
	 * `errors` as the application last learnt it. A wait ends when the two
	 * differ.
	 */
	uint64_t errors_seen;
	bool counts_bytes; /* opened with FI_CNTR_EVENTS_BYTES */
	/* A count has changed since the last read or fi_trywait. */
	bool changed;
	struct uet_wait wait;	   /* the threads that wait for it */
	struct uet_domain *domain; /* its owner */
	atomic_size_t users;	   /* bindings to it; needs no lock */
	struct uet_guard guard;
};

int uet_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr,
		  struct fid_cntr **fid, void *context);
/* NULL unless it is a counter of this domain. */
struct uet_cntr *uet_cntr_from(struct fid *fid,
			       const struct uet_domain *domain);
int uet_cntr_trywait(struct fid *fid);

/* Under the lock of a worker that feeds it. Takes NULL. */
static inline void uet_cntr_count(struct uet_cntr *cntr, size_t bytes,
				  bool failed)
{
	if (!cntr)
		return;
	uet_guard_enter(&cntr->guard);
	if (failed)
		cntr->errors++;
	else
		cntr->value += cntr->counts_bytes ? bytes : 1;
	cntr->changed = true;
	uet_wait_wake(&cntr->wait);
	uet_guard_leave(&cntr->guard);
}

#endif
