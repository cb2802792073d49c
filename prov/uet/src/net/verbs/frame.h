/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The Ethernet, IP and UDP or entropy headers of `raw` mode. Pure functions. */
#ifndef UET_NET_VERBS_FRAME_H
#define UET_NET_VERBS_FRAME_H

#include "net/net.h"

/* Ethernet with a VLAN tag. */
#define UET_FRAME_MAX_ETH_LEN 18

/* Our end of the link. It does not change once the backend is open. */
struct uet_frame_end {
	struct uet_net_addr addr; /* our IP address and slot */
	uint8_t mac[6];		  /* the source address of our frames */
	uint16_t vlan;		  /* 0 for none */
	uint8_t ip_protocol;	  /* of the native encapsulation; 0 for UDP */
};

/* What varies from one frame's headers to the next. */
struct uet_frame {
	uint8_t peer_ip[16];	   /* as in struct uet_net_addr */
	uint16_t source_port;	   /* the entropy, also without UDP */
	uint16_t destination_port; /* UDP */
	uint8_t tos;		   /* DSCP and ECN */
	uint32_t payload_len;	   /* bytes after the UDP or entropy header */
	/* From uet_frame_parse only. */
	uint32_t payload_offset;
	bool cut; /* the UDP length says more than there is */
};

uint32_t uet_frame_header_len(const struct uet_frame_end *end);
/* Leaves the destination MAC address to the caller. */
void uet_frame_write(const struct uet_frame_end *end,
		     const struct uet_frame *frame, uint8_t *header);
/*
 * False unless it is a sound, unfragmented packet of our protocol to our IP
 * address. An entropy header is left at the start of the payload.
 */
bool uet_frame_parse(const struct uet_frame_end *end, const uint8_t *bytes,
		     uint32_t len, struct uet_frame *frame);

#endif
