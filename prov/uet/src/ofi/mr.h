/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Memory regions. Nothing is pinned: a region is a key, bounds and rights. */
#ifndef UET_OFI_MR_H
#define UET_OFI_MR_H

#include "ofi/domain.h"
#include "ofi/jobs.h"

struct uet_av;
struct uet_cntr;
struct uet_ep;

/* Whom a region admits, of those whom the endpoint admits. */
enum uet_mr_audience {
	UET_MR_ONE_JOB,
	UET_MR_EVERY_JOB,
	UET_MR_AV_JOBS, /* its address vector's keys when it was enabled */
};

/* A region's descriptor is a pointer to this. */
struct uet_mr {
	struct fid_mr fid;
	struct uet_hash_node node;
	uint64_t access;
	uint64_t start; /* the address by which peers know its first byte */
	uint64_t len;
	struct uet_buffer memory;
	uint32_t device_kind;
	uint32_t device;
	enum uet_mr_audience audience;
	uint32_t job_id;
	struct uet_job_set jobs;
	struct uet_av *av; /* held until `jobs` has been taken from it */
	bool enabled;
	struct uet_ep *ep; /* the only one that serves it, if not NULL */
	struct uet_cntr *cntr;
	struct uet_mr *base; /* the region that it is a part of, or NULL */
	atomic_size_t parts;
	struct uet_domain *domain;
	struct uet_list ep_link;
};

extern struct fi_ops_mr uet_mr_ops;

int uet_mr_map_raw(const struct fi_mr_map_raw *map);

/* The rest is called under the lock. */

/* As uet_ses_user's lookup, for a request that came to `ep`. */
uint8_t uet_mr_lookup(const struct uet_ep *ep, const struct uet_access *access,
		      struct uet_buffer *memory);
/* Tells the counter of the region that was written. */
void uet_mr_count_write(const struct uet_domain *domain,
			const struct uet_access *access);
/* Their endpoint closes: no peer reaches the regions bound to it any more. */
void uet_mr_disable_all(struct uet_list *regions);

/* A local buffer, which is a device's if `desc` says so. */
static inline struct uet_span uet_mr_span(const struct uet_domain *domain,
					  const void *base, size_t len,
					  const struct uet_mr *desc)
{
	struct uet_span span = {(uint8_t *) base, len, 0, 0};

	if (uet_unlikely(domain->device_regions) && desc) {
		span.device_kind = desc->device_kind;
		span.device = desc->device;
	}
	return span;
}

#endif
