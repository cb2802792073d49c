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

/*
 * An addr_format: the standard UET address, which other implementations take
 * and give. Its domain speaks plain UET, as with FI_UET_STRICT=1.
 */
#define FI_UET_ADDR_STANDARD 0x80554541U
#define FI_UET_ADDR_STANDARD_SIZE 32

/* A flag for fi_mr_reg(): the region admits one remote access, and no more. */
#define FI_UET_MR_USE_ONCE (UINT64_C(1) << 60)

/* An auth_key is a JobID, most significant byte first. */
#define FI_UET_AUTH_KEY_SIZE 3

/* Bits of a memory key, heeded with FI_UET_KEY_HINTS=1. */
#define FI_UET_KEY_IDEMPOTENT (UINT64_C(1) << 63)
#define FI_UET_KEY_OPTIMIZED (UINT64_C(1) << 62)

#define FI_UET_NEVER_HEARD UINT64_MAX

/* A remote FEP with which PDCs are open. Releases add fields at the end. */
struct fi_uet_peer_stats {
	uint8_t ip[16]; /* IPv4 as ::ffff:a.b.c.d */
	uint32_t port;	/* 0 for a queue pair, and without UDP */
	uint32_t qp;
	uint64_t sent; /* packets to be acknowledged, resends included */
	uint64_t resent;
	uint64_t received; /* packets of every kind */
	uint64_t ecn_echoes;
	uint64_t pdcs;
	uint64_t window_bytes;
	uint64_t in_flight_bytes;
	uint64_t backlog_bytes; /* waiting to be sent */
	uint64_t rtt_ns;	/* smoothed; 0 until known */
	uint64_t least_rtt_ns;
	uint64_t silent_ns; /* since its last packet, or FI_UET_NEVER_HEARD */
};

/*
 * One entropy value between the two FEPs' first addresses, counted from the
 * peer's first loss. uet_stat(1) also shows the paths over further NICs.
 */
struct fi_uet_path_stats {
	uint32_t entropy;
	uint32_t source_port; /* 0 on a queue pair */
	uint64_t sent;
	uint64_t lost;	    /* overtaken by later packets, or trimmed */
	uint64_t timed_out; /* resent after silence */
};

/* Called for each peer with NULL, then with each of its entropy values. */
typedef int (*fi_uet_stats_visit)(const struct fi_uet_peer_stats *peer,
				  const struct fi_uet_path_stats *entropy,
				  void *context);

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
	/*
	 * Visits a copy taken at one moment, so `visit` may call libfabric.
	 * If it returns anything but 0, the walk ends with that value.
	 */
	int (*walk)(struct fid_ep *ep, fi_uet_stats_visit visit, void *context);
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
