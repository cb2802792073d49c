/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One UET packet, decoded, and the two ways of printing it. */
#ifndef UET_DUMP_PACKET_H
#define UET_DUMP_PACKET_H

#include <stdio.h>

#include "wire/path_hdr.h"
#include "wire/ses_hdr.h"
#include "wire/tss_hdr.h"

struct uet_dump_packet {
	struct uet_tss_hdr tss;
	struct uet_probe_hdr probe;
	struct uet_piece_hdr piece;
	struct uet_pds_hdr pds; /* of a first piece: that of its packet */
	struct uet_ses_req req;
	struct uet_ses_rsp rsp;
	bool has_tss;
	bool has_probe;
	bool has_piece;
	bool has_pds;
	bool has_req;
	bool has_rsp;
	const uint8_t *data;
	size_t data_len;
};

static inline bool uet_dump_is_request(const struct uet_pds_hdr *pds)
{
	return pds->type == UET_PDS_RUD_REQ || pds->type == UET_PDS_ROD_REQ ||
	       pds->type == UET_PDS_RUD_CC_REQ ||
	       pds->type == UET_PDS_ROD_CC_REQ;
}

static inline bool uet_dump_is_ack(const struct uet_pds_hdr *pds)
{
	return pds->type >= UET_PDS_ACK && pds->type <= UET_PDS_ACK_CCX;
}

static inline bool uet_dump_is_nack(const struct uet_pds_hdr *pds)
{
	return pds->type == UET_PDS_NACK || pds->type == UET_PDS_NACK_CCX;
}

/* Whether anything was decoded behind the TSS header. */
static inline bool uet_dump_has_clear(const struct uet_dump_packet *packet)
{
	return packet->has_probe || packet->has_piece || packet->has_pds;
}

/*
 * Decodes clear text, less its trailer, into a zeroed packet. Returns NULL, or
 * what is wrong; the headers before the fault are kept.
 */
const char *uet_dump_packet_parse(struct uet_dump_packet *packet,
				  const uint8_t *buf, size_t len);

/* Neither of these ends the line. */
void uet_dump_print_brief(const struct uet_dump_packet *packet);
void uet_dump_print_fields(const struct uet_dump_packet *packet);

#endif
