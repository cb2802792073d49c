/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counters of completions, or of their bytes. */
#ifndef UET_OFI_CNTR_H
#define UET_OFI_CNTR_H

#include "ofi/domain.h"
#include "ofi/wait.h"

struct uet_cntr {
	struct fid_cntr fid;
	uint64_t value;
	uint64_t errors;
	uint64_t errors_seen; /* by the application */
	bool counts_bytes;
	/* Since the application last looked. */
	bool changed;
	struct uet_wait wait;
	struct uet_domain *domain;
	atomic_size_t users;
};

int uet_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr,
		  struct fid_cntr **fid, void *context);
/* NULL unless it is a counter of this domain. */
struct uet_cntr *uet_cntr_from(struct fid *fid,
			       const struct uet_domain *domain);
int uet_cntr_trywait(struct fid *fid);

/* Under the lock. Takes NULL. */
static inline void uet_cntr_count(struct uet_cntr *cntr, size_t bytes,
				  bool failed)
{
	if (!cntr)
		return;
	if (failed)
		cntr->errors++;
	else
		cntr->value += cntr->counts_bytes ? bytes : 1;
	cntr->changed = true;
	uet_wait_wake(&cntr->wait);
}

#endif
