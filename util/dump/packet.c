/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses the PDS and SES headers of one UET packet. */
#include "dump/packet.h"

const char *uet_dump_packet_parse(struct uet_dump_packet *packet,
				  const uint8_t *buf, size_t len)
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
