/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Address vectors. Maps and tables alike hand out indices. */
#ifndef UET_OFI_AV_H
#define UET_OFI_AV_H

#include "ofi/domain.h"
#include "ofi/jobs.h"
#include "ofi/peers.h"

struct uet_av {
	struct fid_av fid;
	struct uet_peer_table peers;
	struct uet_job_set keys; /* with FI_AV_AUTH_KEY */
	struct uet_domain *domain;
	atomic_size_t users;
	struct uet_eq *eq;
	bool reports; /* FI_EVENT: insertions complete on the EQ */
};

int uet_av_open(struct fid_domain *domain, struct fi_av_attr *attr,
		struct fid_av **fid, void *context);
/* NULL unless it is an address vector of this domain. */
struct uet_av *uet_av_from(struct fid *fid, const struct uet_domain *domain);
/*
 * The JobID of an address or, with UET_FI_AUTH_KEY in flags, of a key's handle.
 * Under the lock.
 */
bool uet_av_job_id(const struct uet_av *av, fi_addr_t addr, uint64_t flags,
		   uint32_t *job_id);

#endif
