/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A domain: one interface, and the settings read when it was opened. */
#ifndef UET_OFI_DOMAIN_H
#define UET_OFI_DOMAIN_H

#include "base/hash.h"
#include "mem/hmem.h"
#include "ofi/provider.h"
#include "runtime/engine.h"
#include "runtime/keys.h"

struct uet_eq;

/* Whatever changes is under the engine's lock. */
struct uet_domain {
	struct fid_domain fid;
	struct uet_engine *engine;
	/* While there is none, no descriptor needs looking at. */
	size_t device_regions;
	size_t counted_regions;
	struct uet_hash regions; /* those that peers may reach, by key */
	int mr_mode;		 /* as bits, whatever the API version */
	struct uet_rng key_rng;
	bool has_hmem;

	struct uet_fabric *fabric;
	atomic_size_t users;
	struct uet_instance instance;
	struct uet_list endpoints;
	struct uet_eq *eq;
	bool reports_regions; /* on the EQ */
	uint32_t format;
	uint32_t features;
	uint32_t tclass;
	enum fi_av_type av_type;

	uint32_t job_id;
	bool has_auth_key;
	bool av_auth_keys;     /* each address carries its own JobID */
	struct uet_keys *keys; /* from the application */
	char *key_file;

	struct uet_hmem hmem;
	struct uet_params params; /* without the strings */
	struct uet_env env;
};

int uet_domain_open(struct fid_fabric *fabric, struct fi_info *info,
		    struct fid_domain **fid, void *context);

static inline struct uet_domain *uet_domain_of(const void *fid)
{
	return uet_container_of(fid, struct uet_domain, fid);
}

static inline bool uet_domain_api_has(const struct uet_domain *domain,
				      uint32_t major, uint32_t minor)
{
	return domain->fabric->fid.api_version >= FI_VERSION(major, minor);
}

#endif
