/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The next hop towards a peer, from the kernel's routes and neighbours. Unlike
 * ibv_create_ah, which waits a second for a dead peer, this never blocks.
 */
#ifndef UET_NET_HOST_HOP_H
#define UET_NET_HOST_HOP_H

#include "net/host/fib.h"
#include "net/host/iface.h"

/* Part of a backend, and guarded by the worker's lock as that is. */
struct uet_hops {
	const struct uet_iface *iface; /* the one that packets leave by */
	uint32_t ifindex; /* of the device with its address; 0 if none has it */
	struct uet_fib fib; /* closed on InfiniBand, which has no next hops */
	int probe_fd; /* a UDP socket, to make the kernel resolve a neighbour */
};

enum uet_hop_state {
	UET_HOP_KNOWN,
	UET_HOP_SOUGHT, /* the kernel has been asked to find it */
	UET_HOP_NONE,	/* the device has no route there, or no carrier */
};

struct uet_hop {
	uint8_t mac[6];
	uint32_t mtu; /* of the route through it; 0 if not known */
};

/* Returns 0 or a negative errno; call uet_hops_close in either case. */
int uet_hops_open(struct uet_hops *hops, const struct uet_iface *iface);
/* Async-signal-safe. */
void uet_hops_close(struct uet_hops *hops);
/* Whether links, addresses or routes have changed since the last call. */
bool uet_hops_refresh(struct uet_hops *hops);
enum uet_hop_state uet_hops_find(struct uet_hops *hops, const uint8_t ip[16],
				 struct uet_hop *hop);

#endif
