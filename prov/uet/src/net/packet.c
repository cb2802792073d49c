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
	else
		snprintf(text, UET_NET_ADDR_TEXT_LEN,
			 ipv4 ? "%s:%u" : "[%s]:%u", ip,
			 (uint16_t) (UET_UDP_PORT + addr->slot));
	return text;
}

void uet_net_prefix_fill(struct uet_net_prefix *prefix,
			 const struct uet_net_addr *from, uint16_t from_port,
			 const struct uet_net_addr *to, uint16_t to_port)
{
	uint8_t *udp;

	if (uet_net_addr_is_ipv4(from)) {
		memcpy(prefix->bytes, from->ip + 12, 4);
		memcpy(prefix->bytes + 4, to->ip + 12, 4);
		prefix->len = 16;
	} else {
		memcpy(prefix->bytes, from->ip, 16);
		memcpy(prefix->bytes + 16, to->ip, 16);
		prefix->len = 40;
	}
	udp = prefix->bytes + prefix->len - UET_UDP_HDR_LEN;
	uet_put_be16(udp, from_port);
	uet_put_be16(udp + 2, to_port);
	uet_put_be32(udp + 4, 0);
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
