/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The settings of a FEP's packet delivery sublayer, and its packet sizes. */
#ifndef UET_PDS_CONFIG_H
#define UET_PDS_CONFIG_H

#include "cms/config.h"

/* Most data bytes in a packet; seven such packets fill a burst. */
#define UET_PAYLOAD_MAX 9216
/* More than the headers and the trailer of any packet. */
#define UET_MAX_PACKET_HEADERS 160
/* The least, and what a peer is assumed to take until it says otherwise. */
#define UET_PAYLOAD_MIN 512
#define UET_PAYLOAD_ASSUMED 1024
/* The most data bytes in an ACK: a fetched value's, and by default a read's. */
#define UET_ACK_DATA_USUAL 16
/* Between our own FEPs, the most bytes of fetched values in an ACK. */
#define UET_ACK_DATA_FETCHED 224
/* No atomic's element may straddle two packets. */
#define UET_PAYLOAD_ALIGN 32

static inline uint32_t uet_payload_round_down(uint32_t bytes)
{
	return bytes - bytes % UET_PAYLOAD_ALIGN;
}

/* What guards a FEP's packets. Two FEPs can talk only if theirs are equal. */
enum uet_protection {
	UET_PROTECTION_UNKNOWN, /* in an address that does not say */
	UET_PROTECTION_NONE,
	UET_PROTECTION_CRC,
	UET_PROTECTION_TSS,
};

struct uet_pds_config {
	struct uet_cms_config cms;
	bool strict; /* plain UET: no extension is used or offered */
	bool crc;
	bool home_listed; /* the home rail is used even beside faster ones */
	uint8_t control_dscp;
	uint32_t max_payload; /* lowers the payload MTU that the link allows */
	/* In 128 packets: the window of a plain peer that has not said. */
	uint8_t default_mpr;
	/* Max_ACK_Data_Size. Above UET_ACK_DATA_USUAL only in strict mode. */
	uint16_t max_ack_data;
	bool ack_per_packet; /* each packet asks for an ACK of its own */
	uint32_t max_burst;  /* packets under one entropy value */

	/* Silence after which a peer that owes an answer has failed. */
	uint64_t peer_timeout_ns;
	/* A PDC unused for this long is closed. */
	uint64_t idle_timeout_ns;
	/* Longest useful wait for the application's reply; 0: none. */
	uint64_t ack_hold_ns;

	/* Out-of-order packets; one peer may take a quarter. */
	size_t reorder_limit;
	/* For each role; an eighth more serve to finish waiting sends. */
	uint32_t max_pdcs;
	/* Secure set-ups that wait for their second SYN. */
	uint32_t max_half_open;
	/* Packets after which a PDC is replaced, so no PSN is used twice. */
	uint32_t psn_limit;
};

/* A receiver sends an ACK within this, also if nobody asked for one. */
#define UET_MAX_ACK_DELAY_NS (100 * UET_US)
/* How often a device is asked whether its copy has ended. */
#define UET_COPY_POLL_NS (10 * UET_US)
/* The first pause after a peer had no room. It doubles with each refusal. */
#define UET_REFUSAL_PAUSE_NS (200 * UET_US)

void uet_pds_config_default(struct uet_pds_config *config);

#endif
