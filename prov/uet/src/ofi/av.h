/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Address vectors, which turn an fi_addr_t into a peer's address. The fi_addr_t
 * is an index, for FI_AV_MAP as for FI_AV_TABLE.
 */
#ifndef UET_OFI_AV_H
#define UET_OFI_AV_H

#include "ofi/domain.h"
#include "ofi/jobs.h"
#include "ofi/peers.h"

/* Its domain's lock guards `peers` and `keys`. */
struct uet_av {
	struct fid_av fid;
	struct uet_peer_table peers; /* the addresses, by fi_addr_t */
	/* With FI_AV_AUTH_KEY, the JobIDs that have been inserted. */
	struct uet_job_set keys;
	struct uet_domain *domain; /* its owner */
	atomic_size_t users;	   /* endpoints and regions that hold it */
	struct uet_eq *eq;	   /* set once by fi_av_bind, or NULL */
	/* It was opened with FI_EVENT, so insertions complete on `eq`. */
	bool reports;
	/* It was opened with FI_AV_USER_ID, so entries start with no id. */
	bool awaits_user_ids;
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
