/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Questions to the kernel's forwarding tables, by netlink: routes, neighbours
 * and reverse-path filters. The kernel answers during the call that asks, so
 * nothing here waits for the network.
 */
#ifndef UET_NET_HOST_FIB_H
#define UET_NET_HOST_FIB_H

#include "base/util.h"

/* Part of a backend, and guarded by the worker's lock as that is. */
struct uet_fib {
	int fd; /* takes answers and notices of change; -1 if closed */
	uint32_t port_id;  /* the kernel's name for that socket */
	uint32_t sequence; /* of the last question */
	bool changed;	   /* a notice has come, or may have been lost */
	bool only_dumps;   /* before Linux 5.0, no single neighbour can be asked
			      for */
};

/* What the kernel would do with a packet. */
struct uet_fib_route {
	bool local;	  /* it stays on this host */
	uint32_t ifindex; /* the device that it leaves by */
	uint8_t hop[16];  /* the gateway, or else the destination */
	/* The rest describes the entry that matched. */
	uint32_t table;
	uint32_t metric;
	uint8_t prefix_len;
	bool multipath;
	bool no_carrier;
	uint32_t
		entry_ifindex; /* for a local address, the device that has it */
};

/* An entry of the ARP or neighbour discovery table. */
struct uet_fib_neighbour {
	uint16_t state; /* NUD_NONE if there is none */
	bool resolved;	/* a packet for it would leave at once */
	uint8_t mac[6];
};

/* Subscribes to changes for that address family. 0 or a negative errno. */
int uet_fib_open(struct uet_fib *fib, int family);
/* Async-signal-safe. */
void uet_fib_close(struct uet_fib *fib);
/* Whether a link, address, route or rule has changed since the last call. */
bool uet_fib_take_change(struct uet_fib *fib);

/*
 * The route of a UDP packet; false if there is none. `from` may be NULL. With
 * an `ifindex`, only a route through that device counts.
 */
bool uet_fib_route(struct uet_fib *fib, const uint8_t *from,
		   const uint8_t to[16], uint32_t ifindex,
		   struct uet_fib_route *route);
/* Whether the device drops IPv4 packets that another device would answer. */
bool uet_fib_filters_strictly(struct uet_fib *fib, uint32_t ifindex);
/* The device that has this address, `likely` if several do; 0 if none does. */
uint32_t uet_fib_device_with(struct uet_fib *fib, const uint8_t ip[16],
			     uint32_t likely);
struct uet_fib_neighbour
uet_fib_neighbour(struct uet_fib *fib, uint32_t ifindex, const uint8_t ip[16]);

/* An address's bit in a set of neighbours. Many addresses share each bit. */
uint64_t uet_fib_neighbour_bit(const uint8_t ip[16]);
/* The set of neighbours whose packets the kernel holds until they answer. */
uint64_t uet_fib_awaited_neighbours(struct uet_fib *fib);

#endif
