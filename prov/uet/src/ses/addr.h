/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An endpoint's address, and the bytes that applications exchange for it. */
#ifndef UET_SES_ADDR_H
#define UET_SES_ADDR_H

#include "net/net.h"
#include "pds/config.h"

#define UET_STANDARD_ADDR_LEN 32
/* The standard bytes and ours. */
#define UET_ADDR_LEN 48

/* Capability bits, as in the standard address. */
#define UET_PROFILE_AI_BASE 0x01
#define UET_PROFILE_AI_FULL 0x02
#define UET_PROFILE_HPC 0x04
#define UET_PROFILE_ALL 0x07

/* Keeps and SACKs out-of-order ROD packets. */
#define UET_EXT_SPRAYED_ROD 0x01
/* Takes all of ses/vendor.h, any packet size, and fetching atomics of many
 * elements. */
#define UET_EXT_VENDOR_OPS 0x02
#define UET_EXT_ALL 0x03

/* Endpoints can talk only if theirs are equal. */
enum uet_carrier {
	UET_CARRIER_UDP, /* sockets and raw frames */
	UET_CARRIER_VERBS_UD,
	UET_CARRIER_IP, /* the native encapsulation */
};

struct uet_addr {
	struct uet_net_addr fep;
	uint32_t initiator;
	uint16_t pid_on_fep;
	uint16_t resource_index;
	/* 0 in an address made from node and service, until the peer says. */
	uint16_t payload_mtu;
	uint16_t rx_capacity_kib; /* 0 if not known */
	uint8_t profiles : 3;
	bool takes_knocks : 1;	      /* as in struct uet_net */
	bool lacks_short_headers : 1; /* although it has the HPC profile */
	uint8_t : 0;
	uint8_t extensions : 2;
	uint8_t carrier : 2;
	uint8_t protection : 2; /* enum uet_protection */
	bool absolute : 1;
	/* It was chosen, not drawn at random, so a successor may take it. */
	bool chosen : 1;
	/* A second address of its FEP, packed: see uet_addr_set_fallback(). */
	uint16_t fallback_place;
	uint8_t fallback_bytes[4];
};

/* Who sent a message. No padding, so it compares as bytes. */
struct uet_source {
	struct uet_net_addr fep;
	uint32_t initiator;
};

void uet_addr_encode(const struct uet_addr *addr, uint8_t bytes[UET_ADDR_LEN]);
/*
 * An address has room for a fall-back that differs from `fep` in its slot and
 * in four adjacent bytes, as any IPv4 one does. False if this one does not fit.
 */
bool uet_addr_set_fallback(struct uet_addr *addr,
			   const struct uet_net_addr *fallback);
bool uet_addr_get_fallback(const struct uet_addr *addr,
			   struct uet_net_addr *fallback);
bool uet_addr_is_of_other_release(const uint8_t bytes[UET_ADDR_LEN]);
/* These two give NULL, or what is wrong with the bytes as a phrase. */
const char *
uet_addr_decode_standard(struct uet_addr *addr,
			 const uint8_t bytes[UET_STANDARD_ADDR_LEN]);
const char *uet_addr_decode(struct uet_addr *addr,
			    const uint8_t bytes[UET_ADDR_LEN]);

/* Another implementation's address has none of our fields. */
static inline bool uet_addr_is_ours(const struct uet_addr *addr)
{
	return addr->protection != UET_PROTECTION_UNKNOWN || addr->chosen;
}

static inline struct uet_source uet_addr_source(const struct uet_addr *addr)
{
	return (struct uet_source){addr->fep, addr->initiator};
}

#endif
