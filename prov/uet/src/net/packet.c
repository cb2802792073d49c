/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Helpers for addresses, prefixes and bursts. They are pure, so the core and
 * every backend can use them.
 */
#include <arpa/inet.h>
#include <stdio.h>

#include "net/net.h"
#include "wire/bytes.h"

const char *uet_net_addr_text(const struct uet_net_addr *addr,
			      char text[UET_NET_ADDR_TEXT_LEN])
{
	bool ipv4 = uet_net_addr_is_ipv4(addr);
	char ip[INET6_ADDRSTRLEN];

	inet_ntop(ipv4 ? AF_INET : AF_INET6, addr->ip + (ipv4 ? 12 : 0), ip,
		  sizeof(ip));
	if (addr->slot & UET_NET_SLOT_IS_QP)
		snprintf(text, UET_NET_ADDR_TEXT_LEN, "%s qp %u", ip,
			 addr->slot & (UET_NET_SLOT_IS_QP - 1));
	else if (addr->slot == UET_NET_SLOT_NATIVE)
		snprintf(text, UET_NET_ADDR_TEXT_LEN, ipv4 ? "%s" : "[%s]", ip);
	else
		snprintf(text, UET_NET_ADDR_TEXT_LEN,
			 ipv4 ? "%s:%u" : "[%s]:%u", ip,
			 (uint16_t) (UET_UDP_PORT + addr->slot));
	return text;
}

/* Returns where the header of `hdr_len` bytes goes. */
static inline uint8_t *put_addresses(struct uet_net_prefix *prefix,
				     const struct uet_net_addr *from,
				     const struct uet_net_addr *to,
				     uint8_t hdr_len)
{
	if (uet_net_addr_is_ipv4(from)) {
		memcpy(prefix->bytes, from->ip + 12, 4);
		memcpy(prefix->bytes + 4, to->ip + 12, 4);
		prefix->len = 8 + hdr_len;
	} else {
		memcpy(prefix->bytes, from->ip, 16);
		memcpy(prefix->bytes + 16, to->ip, 16);
		prefix->len = 32 + hdr_len;
	}
	return prefix->bytes + prefix->len - hdr_len;
}

void uet_net_prefix_fill(struct uet_net_prefix *prefix,
			 const struct uet_net_addr *from, uint16_t from_port,
			 const struct uet_net_addr *to, uint16_t to_port)
{
	uint8_t *udp = put_addresses(prefix, from, to, UET_UDP_HDR_LEN);

	uet_put_be16(udp, from_port);
	uet_put_be16(udp + 2, to_port);
	uet_put_be32(udp + 4, 0);
}

void uet_net_prefix_fill_native(struct uet_net_prefix *prefix,
				const struct uet_net_addr *from,
				uint32_t entropy_hdr,
				const struct uet_net_addr *to)
{
	uet_put_be32(put_addresses(prefix, from, to, UET_ENTROPY_HDR_LEN),
		     entropy_hdr);
}

bool uet_rx_take_entropy_hdr(struct uet_net_rx *rx,
			     const struct uet_net_addr *own)
{
	if (rx->len <= UET_ENTROPY_HDR_LEN)
		return false;
	rx->peer.slot = UET_NET_SLOT_NATIVE;
	rx->mirrored = false;
	rx->entropy = uet_get_be16(rx->data);
	uet_net_prefix_fill_native(&rx->prefix, &rx->peer,
				   uet_get_be32(rx->data), own);
	rx->data += UET_ENTROPY_HDR_LEN;
	rx->len -= UET_ENTROPY_HDR_LEN;
	rx->packet_len = rx->len;
	return true;
}

void uet_net_burst_copy(const struct uet_net_burst *burst, size_t offset,
			uint8_t *to, size_t len)
{
	for (const struct uet_net_piece *piece = burst->pieces; len; piece++) {
		size_t part;

		if (offset >= piece->len) {
			offset -= piece->len;
			continue;
		}
		part = UET_MIN(piece->len - offset, len);
		memcpy(to, piece->base + offset, part);
		to += part;
		len -= part;
		offset = 0;
	}
}
