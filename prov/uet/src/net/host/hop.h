/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The next hop towards a peer, from the kernel's routes and neighbours. Unlike
 * ibv_create_ah, which waits a second for a dead peer, this never blocks.
 */
#ifndef UET_NET_HOST_HOP_H
#define UET_NET_HOST_HOP_H

#include "net/host/iface.h"

struct mnl_socket;

/* Part of a backend, and guarded by the engine's lock as that is. */
struct uet_hops {
	const struct uet_iface *iface; /* the one that packets leave by */
	/* NULL on InfiniBand, which has no next hops. */
	struct mnl_socket *netlink;
	uint32_t sequence; /* of the last netlink request */
	int probe_fd; /* a UDP socket, to make the kernel resolve a neighbour */
};

/* Returns 0 or a negative errno; call uet_hops_close in either case. */
int uet_hops_open(struct uet_hops *hops, const struct uet_iface *iface);
void uet_hops_close(struct uet_hops *hops);
/* In a forked child. */
void uet_hops_forget(struct uet_hops *hops);
/* False if it is not known yet; the kernel is then asked to find it. */
bool uet_hops_find(struct uet_hops *hops, const uint8_t ip[16], uint8_t mac[6]);

#endif
