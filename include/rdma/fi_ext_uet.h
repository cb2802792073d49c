/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Extensions of the uet provider; see fi_uet(7). Calls return -FI_* errors. */
#ifndef FI_EXT_UET_H
#define FI_EXT_UET_H

#include <stddef.h>
#include <stdint.h>

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ep_attr->protocol. The top bit marks it as private to the provider. */
#define FI_UET_PROTOCOL 0x80554554U

/* An auth_key is a JobID, most significant byte first. */
#define FI_UET_AUTH_KEY_SIZE 3

/* Bits of a memory key, heeded with FI_UET_KEY_HINTS=1. */
#define FI_UET_KEY_IDEMPOTENT (UINT64_C(1) << 63)
#define FI_UET_KEY_OPTIMIZED (UINT64_C(1) << 62)

/*
 * For fi_open_ops() on an endpoint. The counters are those of its FEP, which
 * it shares with the process's other endpoints on that interface.
 */
#define FI_UET_STATS_OPS "uet_stats_ops"

struct fi_uet_stats_ops {
	size_t size;
	size_t (*count)(void);
	/* NULL past the last. Names are stable across releases; indices not. */
	const char *(*name)(size_t index);
	const char *(*help)(size_t index);
	/* -FI_ENOENT: there is no such counter. */
	int (*read)(struct fid_ep *ep, size_t index, uint64_t *value);
	int (*read_by_name)(struct fid_ep *ep, const char *name,
			    uint64_t *value);
};

/* For fi_open_ops() on a domain. */
#define FI_UET_TSS_OPS "uet_tss_ops"

struct fi_uet_tss_ops {
	size_t size;
	/*
	 * `text` is the contents of a key file; see uet_keygen(1). The first
	 * call makes the domain's endpoints secure, whatever the environment
	 * says, and gives -FI_EBUSY if a clear one is open. Later calls rotate
	 * the keys while traffic flows. The provider keeps its own copy.
	 */
	int (*set_keys)(struct fid_domain *domain, const char *text,
			size_t len);
};

#ifdef __cplusplus
}
#endif

#endif
