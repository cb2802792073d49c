/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses the path, PDS and SES headers of one UET packet. */
#include "dump/packet.h"

static const char *parse_pds(struct uet_dump_packet *packet, const uint8_t *buf,
			     size_t len)
{
	size_t at = uet_pds_hdr_parse(&packet->pds, buf, len);
	unsigned int next_hdr;
	size_t ses_len = 0;

	if (!len)
		return "empty packet";
	if (!uet_pds_hdr_len(buf[0] >> 3))
		return "unknown PDS type";
	if (!at && buf[0] >> 3 == UET_PDS_CONTROL && len >= UET_PDS_CONTROL_LEN)
		return "unknown control type";
	if (!at)
		return "PDS header cut short";
	packet->has_pds = true;

	/* Whatever follows a NACK is ignored. */
	next_hdr = uet_dump_is_nack(&packet->pds) ? UET_NEXT_HDR_NONE
						  : packet->pds.next_hdr;
	if (uet_next_hdr_is_req(next_hdr)) {
		ses_len = uet_ses_req_parse(&packet->req, next_hdr, buf + at,
					    len - at);
		packet->has_req = ses_len;
	} else if (uet_next_hdr_is_rsp(next_hdr)) {
		ses_len = uet_ses_rsp_parse(&packet->rsp, next_hdr, buf + at,
					    len - at);
		packet->has_rsp = ses_len;
	} else if (next_hdr != UET_NEXT_HDR_NONE) {
		return "unknown next header";
	}
	if (next_hdr != UET_NEXT_HDR_NONE && !ses_len)
		return "SES header cut short";

	packet->data = buf + at + ses_len;
	packet->data_len = len - at - ses_len;
	return NULL;
}

static const char *parse_probe(struct uet_dump_packet *packet,
			       const uint8_t *buf, size_t len)
{
	size_t at = uet_probe_hdr_parse(&packet->probe, buf, len);

	if (!at && len >= UET_PROBE_FIXED_LEN && buf[3] > UET_MAX_RAILS)
		return "too many rails";
	if (!at)
		return "path header cut short";
	packet->has_probe = true;
	packet->data = buf + at;
	packet->data_len = len - at;
	if (packet->probe.kind == UET_PATH_CHALLENGE && len < UET_PROBE_MAX_LEN)
		return "challenge lacks its padding";
	return NULL;
}

static const char *parse_piece(struct uet_dump_packet *packet,
			       const uint8_t *buf, size_t len)
{
	struct uet_dump_packet whole;
	bool valid;

	if (len <= UET_PIECE_HDR_LEN)
		return "path header cut short";
	/* The fields are read even if they disagree, as in a cut capture. */
	valid = uet_piece_hdr_parse(&packet->piece, buf, len);
	packet->has_piece = true;
	packet->data = buf + UET_PIECE_HDR_LEN;
	packet->data_len = len - UET_PIECE_HDR_LEN;

	/* The first piece shows its packet's headers, if it holds them all. */
	whole = *packet;
	if (!packet->piece.index &&
	    !parse_pds(&whole, packet->data, packet->data_len))
		*packet = whole;
	return valid ? NULL : "piece does not fit its packet";
}

const char *uet_dump_packet_parse(struct uet_dump_packet *packet,
				  const uint8_t *buf, size_t len)
{
	if (!uet_is_path_packet(buf, len))
		return parse_pds(packet, buf, len);
	if (buf[1] == UET_PATH_PIECE)
		return parse_piece(packet, buf, len);
	if (buf[1] > UET_PATH_PIECE)
		return "unknown kind of path packet";
	return parse_probe(packet, buf, len);
}
