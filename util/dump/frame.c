/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Skips the link, IP and UDP headers of a captured frame. */
#include "dump/frame.h"

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <pcap/dlt.h>
#include <stdio.h>

#include "net/ip.h"
#include "net/port_hdr.h"
#include "wire/bytes.h"

enum {
	ETHERTYPE_QINQ = 0x88a8,
	VLAN_TAG_LEN = 4,
};

struct link {
	int type;
	size_t hdr_len;
	int ethertype_at; /* -1 if IP always follows */
};

static const struct link *find_link(int type)
{
	static const struct link links[] = {
		{DLT_EN10MB, 14, 12},	 {DLT_LINUX_SLL, 16, 14},
		{DLT_LINUX_SLL2, 20, 0}, {DLT_NULL, 4, -1},
		{DLT_RAW, 0, -1},	 {DLT_IPV4, 0, -1},
		{DLT_IPV6, 0, -1},
	};

	for (size_t i = 0; i < UET_COUNT_OF(links); i++) {
		if (links[i].type == type)
			return &links[i];
	}
	return NULL;
}

bool uet_dump_link_supported(int link_type)
{
	return find_link(link_type) != NULL;
}

/* Returns the offset of the IP header, or `len` if there is none. */
static size_t skip_link(const struct link *link, const uint8_t *buf, size_t len)
{
	size_t at = link->hdr_len;
	uint16_t ethertype;

	if (len < at)
		return len;
	if (link->ethertype_at < 0)
		return at;

	ethertype = uet_get_be16(buf + link->ethertype_at);
	while ((ethertype == ETHERTYPE_VLAN || ethertype == ETHERTYPE_QINQ) &&
	       len >= at + VLAN_TAG_LEN) {
		ethertype = uet_get_be16(buf + at + 2);
		at += VLAN_TAG_LEN;
	}
	return ethertype == ETHERTYPE_IP || ethertype == ETHERTYPE_IPV6 ? at
									: len;
}

static void set_addresses(struct uet_dump_frame *frame, const uint8_t *pair,
			  size_t addr_len)
{
	frame->src.addr_len = frame->dst.addr_len = addr_len;
	memcpy(frame->src.addr, pair, addr_len);
	memcpy(frame->dst.addr, pair + addr_len, addr_len);
}

/* `sent` bytes followed the IP header, and `len` were captured. */
static bool parse_transport(struct uet_dump_frame *frame, int protocol,
			    const uint8_t *buf, size_t len, size_t sent)
{
	size_t hdr_len =
		protocol == IPPROTO_UDP ? UET_UDP_HDR_LEN : UET_ENTROPY_HDR_LEN;

	frame->native = protocol == frame->native_protocol;
	frame->snapped = len < sent;
	if (len > sent)
		len = sent; /* Ethernet's padding */
	if (len < hdr_len || (protocol != IPPROTO_UDP && !frame->native))
		return false;

	frame->src.port = uet_get_be16(buf);
	if (!frame->native) {
		frame->dst.port = uet_get_be16(buf + 2);
		frame->trimmed = uet_get_be16(buf + 4) > sent;
	}
	frame->payload = buf + hdr_len;
	frame->len = len - hdr_len;
	if (!frame->native)
		frame->named_port =
			uet_port_hdr_read(frame->payload, frame->len);
	frame->gap = frame->named_port ? UET_PORT_HDR_LEN : 0;
	frame->payload += frame->gap;
	frame->len -= frame->gap;
	return true;
}

static bool parse_ipv4(struct uet_dump_frame *frame, const uint8_t *buf,
		       size_t len)
{
	size_t hdr_len = (size_t) (buf[0] & 0xf) * 4;

	/* UET is never fragmented. */
	if (hdr_len < UET_IPV4_HDR_LEN || len < hdr_len ||
	    uet_get_be16(buf + 2) < hdr_len ||
	    uet_get_be16(buf + 6) & (IP_MF | IP_OFFMASK))
		return false;

	frame->ecn_marked = IPTOS_ECN(buf[1]) == IPTOS_ECN_CE;
	set_addresses(frame, buf + 12, sizeof(struct in_addr));
	return parse_transport(frame, buf[9], buf + hdr_len, len - hdr_len,
			       uet_get_be16(buf + 2) - hdr_len);
}

static bool parse_ipv6(struct uet_dump_frame *frame, const uint8_t *buf,
		       size_t len)
{
	if (len < UET_IPV6_HDR_LEN)
		return false;

	frame->ecn_marked = IPTOS_ECN(buf[1] >> 4) == IPTOS_ECN_CE;
	set_addresses(frame, buf + 8, sizeof(struct in6_addr));
	return parse_transport(frame, buf[6], buf + UET_IPV6_HDR_LEN,
			       len - UET_IPV6_HDR_LEN, uet_get_be16(buf + 4));
}

bool uet_dump_frame_parse(struct uet_dump_frame *frame, int link_type,
			  uint8_t native_protocol, const uint8_t *buf,
			  size_t len)
{
	const struct link *link = find_link(link_type);
	size_t at = link ? skip_link(link, buf, len) : len;

	memset(frame, 0, sizeof(*frame));
	frame->native_protocol = native_protocol;
	if (at == len)
		return false;
	if (buf[at] >> 4 == 4)
		return parse_ipv4(frame, buf + at, len - at);
	return buf[at] >> 4 == 6 && parse_ipv6(frame, buf + at, len - at);
}

size_t uet_dump_frame_prefix(uint8_t *prefix,
			     const struct uet_dump_frame *frame, size_t len)
{
	size_t addr_len = frame->src.addr_len;
	uint8_t *udp = prefix + 2 * addr_len;

	memcpy(prefix, frame->src.addr, addr_len);
	memcpy(prefix + addr_len, frame->dst.addr, addr_len);
	uet_put_be16(udp, frame->src.port);
	uet_put_be16(udp + 2, frame->dst.port);
	if (frame->native)
		return 2 * addr_len + UET_ENTROPY_HDR_LEN;
	uet_put_be16(udp + 4, UET_UDP_HDR_LEN + len);
	uet_put_be16(udp + 6, frame->named_port);
	return 2 * addr_len + UET_UDP_HDR_LEN;
}

bool uet_dump_frame_in_slots(const struct uet_dump_frame *frame)
{
	return frame->dst.port >= uet_slot_port(0) &&
	       frame->dst.port < uet_slot_port(UET_SLOT_COUNT);
}

uint16_t uet_dump_frame_reply_port(const struct uet_dump_frame *frame)
{
	bool from_block = frame->src.port >= uet_slot_block(0) &&
			  frame->src.port < uet_slot_block(UET_SLOT_COUNT);

	if (frame->named_port)
		return frame->named_port;
	/* Another implementation, on a fabric that has moved UET's port. */
	if (frame->native || (!uet_dump_frame_in_slots(frame) && !from_block))
		return frame->dst.port;
	return uet_slot_port(uet_slot_of_source(frame->src.port));
}

const char *uet_dump_host_text(char text[UET_DUMP_HOST_TEXT_SIZE],
			       const struct uet_dump_host *host)
{
	bool v6 = host->addr_len == sizeof(struct in6_addr);
	char addr[INET6_ADDRSTRLEN];

	inet_ntop(v6 ? AF_INET6 : AF_INET, host->addr, addr, sizeof(addr));
	snprintf(text, UET_DUMP_HOST_TEXT_SIZE, v6 ? "[%s]:%u" : "%s:%u", addr,
		 host->port);
	return text;
}
