/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Decides for each destination how a rail's packets leave the host, and keeps
 * the decision until the kernel announces a change.
 *
 * Left alone, the kernel sends by its best route whatever the source address,
 * so two NICs in one subnet would both send through the first. Packets are
 * therefore pinned to the rail's own device, but only where that is safe.
 *
 * Announcements are read while packets are sent, at most once a tick, so an
 * idle rail is never woken for them.
 */
#ifndef UET_NET_HOST_EGRESS_H
#define UET_NET_HOST_EGRESS_H

#include <time.h>

#include "net/host/fib.h"
#include "net/open.h"

#define UET_EGRESS_TICK_NS (8 * UET_MS)

enum uet_way {
	UET_WAY_KERNEL, /* as the kernel's routes say */
	UET_WAY_PINNED, /* through the rail's own device */
	UET_WAY_LOCAL,	/* to an address of this host */
	UET_WAY_NONE,	/* the packets must be dropped */
};

/* The decision for one destination. */
struct uet_exit {
	uint8_t ip[16];	     /* the destination */
	uint32_t generation; /* the entry is free unless this is current */
	enum uet_way way;
	uint32_t ifindex; /* the device that packets leave by; 0 if unknown */
	uint32_t hop_known_tick; /* when the hop was last seen resolved */
	uint8_t hop[16];	 /* the neighbour that they are handed to */
	/* The neighbours that they may wait for, as uet_fib_neighbour_bit(). */
	uint64_t neighbours;
};

/* Part of a backend, and guarded by the worker's lock as that is. */
struct uet_egress {
	struct uet_env *env;
	struct uet_fib fib; /* closed on a loopback address, which needs none */
	uint8_t ip[16];	    /* the rail's address */
	enum uet_iface_kind kind; /* of its device */
	bool further;		  /* as in uet_net_config */

	uint32_t tick;	     /* when announcements were last read */
	bool settling;	     /* there was one then */
	uint32_t generation; /* counts the changes, from 1 */
	uint32_t ifindex; /* the device that has the address, or had it last */
	bool has_address; /* the host has it now */
	bool had_address; /* or has had it since the rail was opened */

	struct uet_exit *exits; /* an open hash table, at most half full */
	uint32_t capacity;	/* a power of two */
	uint32_t count;		/* of current entries */
	struct uet_exit *last;	/* the entry that was last asked for */
};

/* A clock that is cheap enough to read for each burst. */
static inline uint32_t uet_egress_tick(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return (uint32_t) (((uint64_t) now.tv_sec * UET_SEC +
			    (uint64_t) now.tv_nsec) /
			   UET_EGRESS_TICK_NS);
}

/* Returns 0 or a negative errno; call uet_egress_close in either case. */
int uet_egress_open(struct uet_egress *egress, struct uet_env *env,
		    const struct uet_net_config *config);
void uet_egress_close(struct uet_egress *egress);
/* Never fails. The result is valid until the next call. */
struct uet_exit *uet_egress_find(struct uet_egress *egress,
				 const uint8_t ip[16]);
/* As uet_egress_find(), but it need not heed the latest announcements. */
struct uet_exit *uet_egress_recall(struct uet_egress *egress,
				   const uint8_t ip[16]);
/* Reads the announcements now. Returns whether any decision may differ. */
bool uet_egress_refresh(struct uet_egress *egress);

#endif
