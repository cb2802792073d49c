/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A domain: one interface, and the settings read when it was opened. */
#ifndef UET_OFI_DOMAIN_H
#define UET_OFI_DOMAIN_H

#include "base/hash.h"
#include "mem/hmem.h"
#include "ofi/provider.h"
#include "runtime/keys.h"
#include "runtime/rails.h"
#include "runtime/roster.h"

struct uet_eq;

/*
 * The fields that are marked as locked change under uet_domain_lock(), and may
 * be read under the lock of any one endpoint's worker. Unless they say
 * otherwise, the others are set at opening and then only read.
 */
struct uet_domain {
	struct fid_domain fid;
	/* The workers of its interface, which it shares with other domains. */
	struct uet_crew *crew;
	const struct uet_iface *iface; /* the crew's */
	/*
	 * Locked: open regions of device memory. While there is none, posts
	 * ignore their descriptors.
	 */
	size_t device_regions;
	/* Locked: regions with a counter bound to them. */
	size_t counted_regions;
	/* Locked: the regions that peers may reach, by key. */
	struct uet_hash regions;
	/* FI_MR_* bits, whatever the API version. */
	int mr_mode;
	/* Locked: draws the keys for FI_MR_PROV_KEY. */
	struct uet_rng key_rng;
	bool has_hmem; /* it was opened with FI_HMEM */

	struct uet_fabric *fabric; /* its owner */
	atomic_size_t users;	   /* its open objects; they prevent closing */
	/* Its entry among the open domains, under that list's lock. */
	struct uet_instance instance;
	/* Locked: its endpoints, by uet_ep.link. */
	struct uet_list endpoints;
	struct uet_roster roster; /* their workers */
	/* FI_THREAD_DOMAIN: calls never overlap, so one worker is enough. */
	bool is_serial;
	struct uet_eq *eq;    /* set once by fi_domain_bind, or NULL */
	bool reports_regions; /* registrations complete on `eq` */
	uint32_t format;      /* of its addresses; see ofi/name.h */
	/* UET_FEATURE_* bits of its profiles. */
	uint32_t features;
	uint32_t tclass;	 /* for endpoints that name none */
	enum fi_av_type av_type; /* for vectors that name none */

	/* The JobID of endpoints and regions that have no auth_key. */
	uint32_t job_id;
	/* `job_id` came from the domain's own auth_key. */
	bool has_auth_key;
	bool av_auth_keys; /* each address carries its own JobID */
	/*
	 * TSS keys from the application, or NULL. They change under both the
	 * set-up lock and the domain's.
	 */
	struct uet_keys *keys;
	/* FI_UET_TSS_KEY_FILE, or NULL. `keys` take precedence. */
	char *key_file;

	/* Locked: how device memory is copied. */
	struct uet_hmem hmem;
	/* The variables as they were at opening, with the strings cleared. */
	struct uet_params params;
	/* The application chose its interface, so it uses no other. */
	bool named;
	struct uet_further further; /* the other NICs of its endpoints */
	struct uet_env env;	    /* memory and random numbers */
};

int uet_domain_open(struct fid_fabric *fabric, struct fi_info *info,
		    struct fid_domain **fid, void *context);

static inline struct uet_domain *uet_domain_of(const void *fid)
{
	return uet_container_of(fid, struct uet_domain, fid);
}

/* Locks all of its workers, and `also` as uet_roster_lock() describes. */
static inline uint64_t uet_domain_lock(const struct uet_domain *domain,
				       uint64_t also)
{
	return uet_roster_lock(&domain->roster, domain->crew, also);
}

static inline void uet_domain_unlock(const struct uet_domain *domain,
				     uint64_t held)
{
	uet_crew_unlock(domain->crew, held);
}

static inline bool uet_domain_api_has(const struct uet_domain *domain,
				      uint32_t major, uint32_t minor)
{
	return domain->fabric->fid.api_version >= FI_VERSION(major, minor);
}

#endif
