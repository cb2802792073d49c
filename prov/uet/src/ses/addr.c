/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Bytes 0 to 31 are the standard address, in network order:
 *   0 version   2 flags   4 capabilities   6 PIDonFEP   8 IP address
 *   24 first resource index   26 number of indices   28 initiator
 * Ours follow, and are all zero in another implementation's address:
 *   32 version   33 carrier   34 extensions   35 flags   36 slot
 *   40 payload MTU   42 receive capacity in KiB   44 fall-back
 * A slot over UDP has 16 bits, so bytes 36 and 37 then place the fall-back.
 */
#include "ses/addr.h"

#include "wire/bytes.h"

/* Raised whenever a release cannot talk to the one before it. */
#define OUR_VERSION 2
#define FIELD_MAX 0xfff
#define IPV4_AT 12

enum {
	FLAG_CAPABILITIES = 0x01,
	FLAG_FABRIC_ADDRESS = 0x02,
	FLAG_PID = 0x04,
	FLAG_INDEX = 0x08,
	FLAG_INITIATOR = 0x10,
	FLAG_ABSOLUTE = 0x20,
	FLAG_IPV6 = 0x40,
	FLAGS_NEEDED = FLAG_FABRIC_ADDRESS | FLAG_PID | FLAG_INDEX,
	CAPABILITY_OPTIMIZED_HEADER = 0x80,
};

/* In byte 35. */
#define OUR_FLAG_CHOSEN 0x01
#define PROTECTION_SHIFT 1
#define PROTECTION_MASK 3
#define OUR_FLAG_TAKES_KNOCKS 0x08

/* fallback_place: 1 + the offset of its bytes in pairs, above a slot's bits. */
#define FALLBACK_SLOT_BITS 12
#define FALLBACK_LAST_PAIR 6

bool uet_addr_set_fallback(struct uet_addr *addr,
			   const struct uet_net_addr *fallback)
{
	if (addr->carrier != UET_CARRIER_UDP ||
	    fallback->slot >> FALLBACK_SLOT_BITS)
		return false;
	for (size_t pair = FALLBACK_LAST_PAIR + 1; pair--;) {
		uint8_t ip[16];

		memcpy(ip, addr->fep.ip, sizeof(ip));
		memcpy(ip + 2 * pair, fallback->ip + 2 * pair,
		       sizeof(addr->fallback_bytes));
		if (memcmp(ip, fallback->ip, sizeof(ip)) != 0)
			continue;
		memcpy(addr->fallback_bytes, ip + 2 * pair,
		       sizeof(addr->fallback_bytes));
		addr->fallback_place =
			(pair + 1) << FALLBACK_SLOT_BITS | fallback->slot;
		return true;
	}
	return false;
}

bool uet_addr_get_fallback(const struct uet_addr *addr,
			   struct uet_net_addr *fallback)
{
	size_t pair = (addr->fallback_place >> FALLBACK_SLOT_BITS) - 1U;

	if (pair > FALLBACK_LAST_PAIR)
		return false;
	*fallback = addr->fep;
	memcpy(fallback->ip + 2 * pair, addr->fallback_bytes,
	       sizeof(addr->fallback_bytes));
	fallback->slot =
		addr->fallback_place & ((1U << FALLBACK_SLOT_BITS) - 1);
	return true;
}

void uet_addr_encode(const struct uet_addr *addr, uint8_t bytes[UET_ADDR_LEN])
{
	bool ipv4 = uet_net_addr_is_ipv4(&addr->fep);
	bool short_headers = (addr->profiles & UET_PROFILE_HPC) &&
			     !addr->lacks_short_headers;

	memset(bytes, 0, UET_ADDR_LEN);
	uet_put_be16(bytes + 2, FLAGS_NEEDED | FLAG_CAPABILITIES |
					FLAG_INITIATOR |
					(ipv4 ? 0 : FLAG_IPV6) |
					(addr->absolute ? FLAG_ABSOLUTE : 0));
	uet_put_be16(bytes + 4,
		     addr->profiles |
			     (short_headers ? CAPABILITY_OPTIMIZED_HEADER : 0));
	uet_put_be16(bytes + 6, addr->pid_on_fep);
	if (ipv4)
		memcpy(bytes + 8, addr->fep.ip + IPV4_AT, 4);
	else
		memcpy(bytes + 8, addr->fep.ip, sizeof(addr->fep.ip));
	uet_put_be16(bytes + 24, addr->resource_index);
	uet_put_be16(bytes + 26, 1);
	uet_put_be32(bytes + 28, addr->initiator);
	bytes[32] = OUR_VERSION;
	bytes[33] = addr->carrier;
	bytes[34] = addr->extensions;
	bytes[35] = (addr->chosen ? OUR_FLAG_CHOSEN : 0) |
		    (addr->takes_knocks ? OUR_FLAG_TAKES_KNOCKS : 0) |
		    addr->protection << PROTECTION_SHIFT;
	uet_put_be32(bytes + 36, addr->fep.slot);
	if (addr->carrier == UET_CARRIER_UDP) {
		uet_put_be16(bytes + 36, addr->fallback_place);
		memcpy(bytes + 44, addr->fallback_bytes,
		       sizeof(addr->fallback_bytes));
	}
	uet_put_be16(bytes + 40, addr->payload_mtu);
	uet_put_be16(bytes + 42, addr->rx_capacity_kib);
}

bool uet_addr_is_of_other_release(const uint8_t bytes[UET_ADDR_LEN])
{
	return bytes[32] && bytes[32] != OUR_VERSION;
}

/* The reference provider's structure, as it lies in the memory of this host. */
struct reference_addr {
	uint8_t version;
	uint8_t flags; /* never 0, unlike this byte of the other layout */
	uint8_t capabilities;
	union {
		uint32_t ipv4;
		uint8_t ipv6[16];
	};
	uint16_t pid_on_fep;
	uint16_t resource_index;
	uint16_t index_count;
	uint32_t initiator;
};

_Static_assert(sizeof(struct reference_addr) == UET_STANDARD_ADDR_LEN,
	       "both layouts have one length");

static void convert_reference(uint8_t bytes[UET_STANDARD_ADDR_LEN])
{
	struct reference_addr theirs;

	memcpy(&theirs, bytes, sizeof(theirs));
	uet_put_be16(bytes + 2, theirs.flags);
	uet_put_be16(bytes + 4, theirs.capabilities);
	uet_put_be16(bytes + 6, theirs.pid_on_fep);
	if (theirs.flags & FLAG_IPV6)
		memcpy(bytes + 8, theirs.ipv6, sizeof(theirs.ipv6));
	else
		uet_put_be32(bytes + 8, theirs.ipv4);
	uet_put_be16(bytes + 24, theirs.resource_index);
	uet_put_be32(bytes + 28, theirs.initiator);
}

static const char *decode_fields(struct uet_addr *addr,
				 const uint8_t bytes[UET_STANDARD_ADDR_LEN])
{
	uint16_t flags = uet_get_be16(bytes + 2);
	struct uet_addr read = {
		.fep.ip = {[10] = 0xff, [11] = 0xff},
		.profiles = UET_PROFILE_AI_BASE,
		.pid_on_fep = uet_get_be16(bytes + 6),
		.resource_index = uet_get_be16(bytes + 24),
		.initiator = uet_get_be32(bytes + 28),
		.absolute = flags & FLAG_ABSOLUTE,
	};

	if (bytes[0])
		return "its version is unknown";
	if ((flags & FLAGS_NEEDED) != FLAGS_NEEDED)
		return "it lacks the IP address, PIDonFEP or resource index";
	if (read.pid_on_fep > FIELD_MAX || read.resource_index > FIELD_MAX)
		return "its PIDonFEP or resource index exceeds 12 bits";
	if (flags & FLAG_CAPABILITIES)
		read.profiles |= uet_get_be16(bytes + 4) & UET_PROFILE_ALL;
	read.lacks_short_headers =
		(read.profiles & UET_PROFILE_HPC) &&
		!(uet_get_be16(bytes + 4) & CAPABILITY_OPTIMIZED_HEADER);
	if (flags & FLAG_IPV6)
		memcpy(read.fep.ip, bytes + 8, sizeof(read.fep.ip));
	else
		memcpy(read.fep.ip + IPV4_AT, bytes + 8, 4);
	*addr = read;
	return NULL;
}

const char *uet_addr_decode_standard(struct uet_addr *addr,
				     const uint8_t bytes[UET_STANDARD_ADDR_LEN])
{
	uint8_t copy[UET_STANDARD_ADDR_LEN];

	memcpy(copy, bytes, sizeof(copy));
	if (copy[offsetof(struct reference_addr, flags)])
		convert_reference(copy);
	return decode_fields(addr, copy);
}

const char *uet_addr_decode(struct uet_addr *addr,
			    const uint8_t bytes[UET_ADDR_LEN])
{
	struct uet_addr read;
	const char *fault;

	if (!bytes[0] && uet_addr_is_of_other_release(bytes))
		return "it is from another release of the provider; install "
		       "the same one for every rank";
	fault = uet_addr_decode_standard(&read, bytes);
	if (fault)
		return fault;
	if (bytes[32]) {
		read.carrier = bytes[33];
		read.extensions = bytes[34] & UET_EXT_ALL;
		read.chosen = bytes[35] & OUR_FLAG_CHOSEN;
		read.takes_knocks = bytes[35] & OUR_FLAG_TAKES_KNOCKS;
		read.protection =
			bytes[35] >> PROTECTION_SHIFT & PROTECTION_MASK;
		read.fep.slot = uet_get_be32(bytes + 36);
		read.payload_mtu = uet_get_be16(bytes + 40);
		read.rx_capacity_kib = uet_get_be16(bytes + 42);
	}
	if (bytes[32] && bytes[33] > UET_CARRIER_IP)
		return "its backend is unknown";
	if (bytes[32] && read.carrier == UET_CARRIER_UDP) {
		read.fep.slot = uet_get_be16(bytes + 38);
		read.fallback_place = uet_get_be16(bytes + 36);
		memcpy(read.fallback_bytes, bytes + 44,
		       sizeof(read.fallback_bytes));
	}
	*addr = read;
	return NULL;
}
