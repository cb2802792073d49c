/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The IP addresses of this host, and how far each can be relied on. */
#ifndef UET_NET_HOST_ADDRESS_H
#define UET_NET_HOST_ADDRESS_H

#include "net/host/iface.h"

/* One address of one device, as it was when it was listed. */
struct uet_host_address {
	uint8_t ip[16];		    /* as in struct uet_net_addr */
	uint32_t ifindex;	    /* the kernel's number for the device */
	uint8_t prefix_len;	    /* of 32 bits on IPv4, of 128 on IPv6 */
	uint8_t scope;		    /* RT_SCOPE_UNIVERSE, _LINK or _HOST */
	enum uet_standing standing; /* for choosing among them */
	char label[16]; /* as in "eth0:1"; only IPv4 addresses have one */
};

struct uet_host_addresses {
	struct uet_host_address *all;
	size_t count;
};

/*
 * Lists them in the kernel's order. Returns 0 or a negative errno, and logs
 * nothing. Release the list with uet_free(env, all).
 */
int uet_host_addresses(struct uet_env *env, struct uet_host_addresses *list);

#endif
