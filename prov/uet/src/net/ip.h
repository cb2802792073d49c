/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* IP addresses and UDP ports, between our form and the kernel's. */
#ifndef UET_NET_IP_H
#define UET_NET_IP_H

#include <netinet/in.h>
#include <netinet/udp.h>

#include "net/open.h"

/* RHEL 8's kernel has these, but its C library's headers do not. */
#ifndef UDP_SEGMENT
#define UDP_SEGMENT 103
#endif
#ifndef UDP_GRO
#define UDP_GRO 104
#endif

#define UET_IPV4_HDR_LEN 20
#define UET_IPV6_HDR_LEN 40

/* Where a packet goes that only makes the kernel look for a neighbour. */
#define UET_DISCARD_PORT 9

#define UET_ECN_ECT0 2
#define UET_ECN_CE 3

/*
 * Each ordinary slot sends from a block of source ports of its own, so a
 * receiver can tell from the source port which slot to answer.
 */
#define UET_BLOCK_FIRST_PORT 16384
#define UET_BLOCK_PORTS 64
/* From this slot on, the blocks lie in Linux's range of ephemeral ports. */
#define UET_FIRST_EPHEMERAL_SLOT 256

union uet_sockaddr {
	struct sockaddr any;
	struct sockaddr_in in4;
	struct sockaddr_in6 in6;
};

static inline int uet_ip_family(const uint8_t ip[16])
{
	return uet_ip_is_mapped_ipv4(ip) ? AF_INET : AF_INET6;
}

/* The width of an address of this family. */
static inline uint32_t uet_ip_bits(const uint8_t ip[16])
{
	return uet_ip_is_mapped_ipv4(ip) ? 32 : 128;
}

/* fe80::/10. Such an address means nothing without its interface. */
static inline bool uet_ip_is_link_local(const uint8_t ip[16])
{
	return ip[0] == 0xfe && (ip[1] & 0xc0) == 0x80;
}

static inline void uet_ip_from_ipv4(uint8_t ip[16], const void *ipv4)
{
	memset(ip, 0, 10);
	memset(ip + 10, 0xff, 2);
	memcpy(ip + 12, ipv4, 4);
}

/* Returns the length of the socket address. */
static inline socklen_t uet_sockaddr_set(union uet_sockaddr *addr,
					 const uint8_t ip[16], uint16_t port)
{
	if (uet_ip_family(ip) == AF_INET) {
		addr->in4 = (struct sockaddr_in){.sin_family = AF_INET,
						 .sin_port = htons(port)};
		memcpy(&addr->in4.sin_addr, ip + 12, 4);
		return sizeof(addr->in4);
	}
	addr->in6 = (struct sockaddr_in6){.sin6_family = AF_INET6,
					  .sin6_port = htons(port)};
	memcpy(&addr->in6.sin6_addr, ip, 16);
	return sizeof(addr->in6);
}

/* Returns the port. */
static inline uint16_t uet_sockaddr_get(const union uet_sockaddr *addr,
					uint8_t ip[16])
{
	if (addr->any.sa_family == AF_INET) {
		uet_ip_from_ipv4(ip, &addr->in4.sin_addr);
		return ntohs(addr->in4.sin_port);
	}
	memcpy(ip, &addr->in6.sin6_addr, 16);
	return ntohs(addr->in6.sin6_port);
}

static inline uint16_t uet_slot_port(uint32_t slot)
{
	return (uint16_t) (UET_UDP_PORT + slot);
}

static inline uint32_t uet_port_slot(uint16_t port)
{
	return (uint16_t) (port - UET_UDP_PORT);
}

static inline bool uet_slot_is_ordinary(uint32_t slot)
{
	return slot < UET_SLOT_COUNT;
}

/* The first source port of an ordinary slot. */
static inline uint16_t uet_slot_block(uint32_t slot)
{
	return (uint16_t) (UET_BLOCK_FIRST_PORT + slot * UET_BLOCK_PORTS);
}

static inline uint32_t uet_slot_of_source(uint16_t port)
{
	uint32_t slot =
		((uint32_t) port - UET_BLOCK_FIRST_PORT) / UET_BLOCK_PORTS;

	return slot < UET_SLOT_COUNT ? slot : 0;
}

/* Sets `mirrored`, and the slot to answer, from a packet's source port. */
static inline void uet_rx_set_source(struct uet_net_rx *rx, uint16_t port,
				     bool strict, uint32_t own_slot)
{
	uint32_t listener = (uint32_t) port - UET_UDP_PORT;

	rx->mirrored = !strict && listener < UET_SLOT_COUNT;
	if (rx->mirrored)
		rx->peer.slot = listener;
	else
		rx->peer.slot = strict ? own_slot : uet_slot_of_source(port);
}

/* What an MTU leaves after the IP and UDP headers of a packet from `ip`. */
static inline uint32_t uet_udp_room(const uint8_t ip[16], uint32_t mtu)
{
	uint32_t headers = UET_UDP_HDR_LEN + (uet_ip_is_mapped_ipv4(ip)
						      ? UET_IPV4_HDR_LEN
						      : UET_IPV6_HDR_LEN);

	return mtu > headers ? mtu - headers : 0;
}

/* The IPv4 TOS byte or IPv6 traffic class. */
static inline uint8_t uet_route_tos(const struct uet_net_route *route)
{
	return (uint8_t) (route->dscp << 2 | (route->ect ? UET_ECN_ECT0 : 0));
}

static inline void uet_rx_set_tos(struct uet_net_rx *rx, uint8_t tos)
{
	rx->dscp = tos >> 2;
	rx->marked = (tos & UET_ECN_CE) == UET_ECN_CE;
}

/* A trimmed packet is known by its DSCP alone. */
static inline void uet_rx_note_trim(struct uet_net_rx *rx,
				    const struct uet_trim_dscps *dscps)
{
	if (rx->dscp && rx->dscp == dscps->any_hop)
		rx->event = UET_NET_TRIMMED;
	else if (rx->dscp && rx->dscp == dscps->last_hop)
		rx->event = UET_NET_TRIMMED_LASTHOP;
}

/*
 * The port for index `index` of a slot's source ports. A slot that is not
 * ordinary has no block, and finds a free port by raising `attempt`.
 */
uint16_t uet_slot_source_port(uint32_t slot, uint32_t index, uint32_t attempt);
/* Returns `text`. */
const char *uet_ip_text(const uint8_t ip[16], char text[INET6_ADDRSTRLEN]);
/* "10.1.0.0/16" or "fd00::/8"; a bare address stands for itself. */
bool uet_ip_in_subnet(const uint8_t ip[16], const char *subnet);

#endif
