/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The memory from which the kernel sends long bursts: a huge page for each of
 * the few peers that get long streams, cut into leases.
 *
 * The kernel sends from these very pages, and a copy of a packet may sit in
 * some queue for any time. So a page serves one peer for all its life, and a
 * lease whose packets were not all seen to arrive is not written again: the
 * whole page is replaced instead, and the kernel frees the old one when it is
 * done with it.
 */
#ifndef UET_NET_SOCKET_STAGING_H
#define UET_NET_SOCKET_STAGING_H

#include "net/net.h"

#define UET_STAGING_PEERS 4
#define UET_STAGING_LEASES 32
#define UET_LEASE_BYTES (64 * UET_KIB)

struct uet_staging_page {
	struct uet_net_addr peer;
	uint8_t *bytes; /* NULL while it serves nobody */
	bool used;	/* since it was last tidied */
	struct uet_net_lease leases[UET_STAGING_LEASES];
};

/* It starts as zeros. The worker's lock guards it. */
struct uet_staging {
	struct uet_staging_page pages[UET_STAGING_PEERS];
};

/* NULL if this peer has no lease free, and can be given none. */
struct uet_net_lease *uet_staging_lease(struct uet_staging *staging,
					const struct uet_net_addr *peer);
/* Frees the pages unused since the last call. True if any is left. */
bool uet_staging_tidy(struct uet_staging *staging);
void uet_staging_fini(struct uet_staging *staging);

#endif
