/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Protects packets, by CRC or TSS, and gathers them into bursts. */
#ifndef UET_PDS_OUTPUT_H
#define UET_PDS_OUTPUT_H

#include "base/env.h"
#include "net/net.h"
#include "tss/tss.h"
#include "wire/bytes.h"

/* What a packet's nominal size adds to its UDP payload. */
#define UET_NOMINAL_EXTRA (UET_UDP_HDR_LEN + 40)

struct uet_output {
	struct uet_env *env;
	struct uet_net *net; /* the rail of the open burst */
	struct uet_tss *tss; /* NULL for clear text */
	bool crc;	     /* packets end with one */
	uint32_t overhead;   /* bytes that protection adds to a packet */

	struct uet_net_burst
		burst; /* the open one; it has no packet if none is */
	bool ended; /* it takes no more: it is full, or its last packet is short
		     */
	struct uet_net_prefix
		prefix;	     /* what protection covers besides a packet */
	uint32_t prefix_crc; /* for a packet of the burst's length */
	uint8_t *room;	/* of the open burst: its lease's bytes, or `stage` */
	uint8_t *stage; /* holds the burst's headers, and its copied data */
	uint32_t stage_size;
	uint32_t staged; /* bytes of `room` in use */
};

struct uet_output_packet {
	struct uet_net_piece head; /* PDS and SES headers */
	struct uet_net_piece data;
	struct uet_net_loan loan; /* that starts with `data`, if any */
	bool data_stays;	  /* until the burst has been sent */
	bool in_stream;		  /* enough follows to make a long burst */
	/* If set, the data is copied there, and sent from that copy. */
	uint8_t *copy;
	uint32_t tss_peer_id;
};

bool uet_output_init(struct uet_output *out, struct uet_env *env,
		     struct uet_net *net, struct uet_tss *tss, bool crc);
void uet_output_fini(struct uet_output *out);
/* Sends the open burst first if the packet cannot join it. */
void uet_output_add(struct uet_output *out, struct uet_net *net,
		    const struct uet_net_route *route,
		    const struct uet_output_packet *packet);
void uet_output_flush(struct uet_output *out);

static inline void uet_prefix_set_len(struct uet_net_prefix *prefix,
				      size_t packet_len)
{
	if (uet_net_prefix_has_udp(prefix))
		uet_put_be16(&prefix->bytes[prefix->len - 4],
			     (uint16_t) (packet_len + UET_UDP_HDR_LEN));
}

#endif
