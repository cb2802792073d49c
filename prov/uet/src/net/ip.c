/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Prints IP addresses, matches them against subnets, and gives a slot its
 * source ports.
 */
#include "net/ip.h"

#include <arpa/inet.h>

#include "base/parse.h"

/* The blocks between the ordinary slots' and the last ephemeral port, 60999. */
#define SHARED_BLOCKS 185

uint16_t uet_slot_source_port(uint32_t slot, uint32_t index, uint32_t attempt)
{
	uint32_t block = slot;

	if (!uet_slot_is_ordinary(slot))
		block = UET_SLOT_COUNT +
			uet_mix((uint64_t) attempt << 32 | slot) %
				SHARED_BLOCKS;
	return uet_slot_block(block) + index;
}

const char *uet_ip_text(const uint8_t ip[16], char text[INET6_ADDRSTRLEN])
{
	int family = uet_ip_family(ip);

	inet_ntop(family, family == AF_INET ? ip + 12 : ip, text,
		  INET6_ADDRSTRLEN);
	return text;
}

bool uet_ip_in_subnet(const uint8_t ip[16], const char *subnet)
{
	size_t len = strcspn(subnet, "/");
	char text[INET6_ADDRSTRLEN] = "";
	uint64_t width = 128, bits;
	struct in_addr ipv4;
	uint8_t base[16];

	if (len >= sizeof(text))
		return false;
	memcpy(text, subnet, len);
	if (inet_pton(AF_INET, text, &ipv4) == 1) {
		uet_ip_from_ipv4(base, &ipv4);
		width = 32;
	} else if (inet_pton(AF_INET6, text, base) != 1) {
		return false;
	}
	bits = width;
	if (subnet[len] &&
	    (!uet_parse_uint(subnet + len + 1, &bits) || bits > width))
		return false;
	bits += 128 - width;

	if (uet_ip_family(ip) != uet_ip_family(base) ||
	    memcmp(ip, base, bits / 8) != 0)
		return false;
	return !(bits % 8) ||
	       !((ip[bits / 8] ^ base[bits / 8]) >> (8 - bits % 8));
}
