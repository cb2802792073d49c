/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Memory regions. Nothing is pinned: a region is a key, bounds and rights. */
#ifndef UET_OFI_MR_H
#define UET_OFI_MR_H

#include "ofi/domain.h"
#include "ofi/jobs.h"

struct uet_av;
struct uet_cntr;
struct uet_ep;

/* Which JobIDs may reach a region. The endpoint must admit them too. */
enum uet_mr_audience {
	UET_MR_ONE_JOB,
	UET_MR_EVERY_JOB,
	UET_MR_AV_JOBS, /* its address vector's keys when it was enabled */
};

/*
 * Its domain's lock guards all that changes in it, so a region that closes is
 * out of every peer's reach at once. The descriptor that the application passes
 * with a buffer is a pointer to this.
 */
struct uet_mr {
	struct fid_mr fid; /* holds the key */
	/* In the domain's `regions`, if peers may reach it. */
	struct uet_hash_node node;
	uint64_t access; /* the FI_* rights it was registered with */
	/* The address by which peers know its first byte. */
	uint64_t start;
	uint64_t len;		  /* of all its spans together */
	struct uet_buffer memory; /* its spans, in order */
	uint32_t device_kind;	  /* an enum fi_hmem_iface; 0 is the host */
	uint32_t device;	  /* which device of that kind */
	enum uet_mr_audience audience; /* which JobIDs may reach it */
	uint32_t job_id;	       /* the one, for UET_MR_ONE_JOB */
	struct uet_job_set jobs;       /* the set, for UET_MR_AV_JOBS */
	struct uet_av *av;	       /* held until `jobs` is copied from it */
	bool enabled;		       /* peers may reach it now */
	bool is_use_once;
	/* Of that use, as in uet_access. Several workers may race for it. */
	_Atomic uint64_t used_by; /* the message; 0 while there is none */
	_Atomic uint64_t admitted;
	/* The only endpoint that serves it, or NULL for all. */
	struct uet_ep *ep;
	struct uet_cntr *cntr;	   /* counts remote writes, or NULL */
	struct uet_mr *base;	   /* the region it is a part of, or NULL */
	atomic_size_t parts;	   /* regions whose `base` it is; no lock */
	struct uet_domain *domain; /* its owner */
	struct uet_list ep_link;   /* in the `regions` of `ep` */
};

extern struct fi_ops_mr uet_mr_ops;

int uet_mr_map_raw(const struct fi_mr_map_raw *map);

/* The rest is called under a worker's lock, unless it says otherwise. */

/* As uet_ses_user's lookup, for a request that came to `ep`. */
uint8_t uet_mr_lookup(const struct uet_ep *ep, const struct uet_access *access,
		      struct uet_buffer *memory);
/* Tells the counter of the region that was written. */
void uet_mr_count_write(const struct uet_domain *domain,
			const struct uet_access *access);
/*
 * For an endpoint that closes: puts the regions bound to it out of reach. Under
 * the domain's lock.
 */
void uet_mr_disable_all(struct uet_list *regions);

/* The provider keeps an enum fi_hmem_iface in a span's device_kind. */
static inline struct uet_hmem_buffer
uet_span_on_device(const struct uet_span *span)
{
	return (struct uet_hmem_buffer){span->base, span->len,
					(enum fi_hmem_iface) span->device_kind,
					span->device};
}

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
