/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes and parses the headers that `raw` mode puts ahead of a packet. */
#include "net/verbs/frame.h"

#include <net/ethernet.h>

#include "net/ip.h"
#include "wire/bytes.h"

#define VLAN_TAG_LEN 4
#define HOP_LIMIT 64
#define IPV4_NO_OPTIONS 0x45
#define IPV4_DF 0x4000
#define IPV4_FRAGMENT 0x3fff

static uint32_t ip_header_len(const struct uet_frame_end *end)
{
	return uet_net_addr_is_ipv4(&end->addr) ? UET_IPV4_HDR_LEN
						: UET_IPV6_HDR_LEN;
}

static uint16_t ether_type(const struct uet_frame_end *end)
{
	return uet_net_addr_is_ipv4(&end->addr) ? ETHERTYPE_IP : ETHERTYPE_IPV6;
}

static uint8_t protocol_of(const struct uet_frame_end *end)
{
	return end->ip_protocol ? end->ip_protocol : IPPROTO_UDP;
}

static uint32_t inner_header_len(const struct uet_frame_end *end)
{
	return end->ip_protocol ? UET_ENTROPY_HDR_LEN : UET_UDP_HDR_LEN;
}

uint32_t uet_frame_header_len(const struct uet_frame_end *end)
{
	return ETHER_HDR_LEN + (end->vlan ? VLAN_TAG_LEN : 0) +
	       ip_header_len(end) + inner_header_len(end);
}

/* 0 for a header whose checksum is right. */
static uint16_t ipv4_checksum(const uint8_t *ip)
{
	uint32_t sum = 0;

	for (size_t i = 0; i < UET_IPV4_HDR_LEN; i += 2)
		sum += uet_get_be16(ip + i);
	sum = (sum & 0xffff) + (sum >> 16);
	return (uint16_t) ~(sum + (sum >> 16));
}

void uet_frame_write(const struct uet_frame_end *end,
		     const struct uet_frame *frame, uint8_t *header)
{
	uint32_t inner_len = inner_header_len(end) + frame->payload_len;
	uint8_t *ip = header + ETHER_HDR_LEN, *inner;

	memcpy(header + ETHER_ADDR_LEN, end->mac, ETHER_ADDR_LEN);
	if (end->vlan) {
		uet_put_be16(ip - 2, ETHERTYPE_VLAN);
		uet_put_be16(ip, end->vlan);
		ip += VLAN_TAG_LEN;
	}
	uet_put_be16(ip - 2, ether_type(end));
	if (uet_net_addr_is_ipv4(&end->addr)) {
		ip[0] = IPV4_NO_OPTIONS;
		ip[1] = frame->tos;
		uet_put_be16(ip + 2, UET_IPV4_HDR_LEN + inner_len);
		uet_put_be32(ip + 4, IPV4_DF);
		uet_put_be32(ip + 8, HOP_LIMIT << 24 | protocol_of(end) << 16);
		memcpy(ip + 12, end->addr.ip + 12, 4);
		memcpy(ip + 16, frame->peer_ip + 12, 4);
		uet_put_be16(ip + 10, ipv4_checksum(ip));
	} else {
		uet_put_be32(ip, 6U << 28 | (uint32_t) frame->tos << 20);
		uet_put_be32(ip + 4, inner_len << 16 | protocol_of(end) << 8 |
					     HOP_LIMIT);
		memcpy(ip + 8, end->addr.ip, 16);
		memcpy(ip + 24, frame->peer_ip, 16);
	}
	inner = ip + ip_header_len(end);
	uet_put_be16(inner, frame->source_port);
	if (end->ip_protocol) {
		uet_put_be16(inner + 2, 0);
		return;
	}
	uet_put_be16(inner + 2, frame->destination_port);
	uet_put_be32(inner + 4, inner_len << 16);
}

/* The length of the whole IP packet, or 0 if it is not for us. */
static uint32_t parse_ip(const struct uet_frame_end *end, const uint8_t *ip,
			 struct uet_frame *frame)
{
	if (uet_net_addr_is_ipv4(&end->addr)) {
		if (ip[0] != IPV4_NO_OPTIONS || ip[9] != protocol_of(end) ||
		    uet_get_be16(ip + 6) & IPV4_FRAGMENT || ipv4_checksum(ip) ||
		    memcmp(ip + 16, end->addr.ip + 12, 4) != 0)
			return 0;
		frame->tos = ip[1];
		uet_ip_from_ipv4(frame->peer_ip, ip + 12);
		return uet_get_be16(ip + 2);
	}
	if (ip[0] >> 4 != 6 || ip[6] != protocol_of(end) ||
	    memcmp(ip + 24, end->addr.ip, 16) != 0 ||
	    uet_ip_family(ip + 8) != AF_INET6)
		return 0;
	frame->tos = uet_get_be16(ip) >> 4;
	memcpy(frame->peer_ip, ip + 8, 16);
	return UET_IPV6_HDR_LEN + uet_get_be16(ip + 4);
}

bool uet_frame_parse(const struct uet_frame_end *end, const uint8_t *bytes,
		     uint32_t len, struct uet_frame *frame)
{
	uint32_t at = ETHER_HDR_LEN, ip_len, udp_len;
	uint32_t headers = ip_header_len(end) + inner_header_len(end);
	const uint8_t *udp;

	if (len >= at && uet_get_be16(bytes + at - 2) == ETHERTYPE_VLAN)
		at += VLAN_TAG_LEN;
	if (len < at + headers ||
	    uet_get_be16(bytes + at - 2) != ether_type(end))
		return false;
	/* Ethernet pads short frames, so only IP knows the length. */
	ip_len = parse_ip(end, bytes + at, frame);
	if (ip_len <= headers || ip_len > len - at)
		return false;

	if (end->ip_protocol) {
		frame->payload_offset = at + ip_header_len(end);
		frame->payload_len = ip_len - ip_header_len(end);
		frame->cut = false;
		return true;
	}
	udp = bytes + at + ip_header_len(end);
	udp_len = uet_get_be16(udp + 4);
	frame->source_port = uet_get_be16(udp);
	frame->destination_port = uet_get_be16(udp + 2);
	frame->payload_offset = at + headers;
	frame->payload_len = ip_len - headers;
	frame->cut = udp_len > UET_UDP_HDR_LEN + frame->payload_len;
	return udp_len >= UET_UDP_HDR_LEN + frame->payload_len;
}
