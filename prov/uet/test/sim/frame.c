/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/sim/frame.h"

#include "tss/tss.h"
#include "wire/bytes.h"
#include "wire/crc32c.h"

#define UDP_HEADER_LEN 8

size_t frame_build(const struct frame *frame, uint8_t bytes[FRAME_MAX_LEN])
{
	unsigned int next_hdr = frame->pds.next_hdr;
	size_t len = uet_pds_hdr_build(bytes, &frame->pds);

	if (uet_next_hdr_is_req(next_hdr))
		len += uet_ses_req_build(bytes + len, next_hdr, &frame->req);
	else if (uet_next_hdr_is_rsp(next_hdr))
		len += uet_ses_rsp_build(bytes + len, next_hdr, &frame->rsp);
	if (frame->data_len)
		memcpy(bytes + len, frame->data, frame->data_len);
	return len + frame->data_len;
}

bool frame_parse(struct frame *frame, const uint8_t *bytes, size_t len)
{
	size_t pds_len, ses_len = 0;
	unsigned int next_hdr;

	*frame = (struct frame){0};
	pds_len = uet_pds_hdr_parse(&frame->pds, bytes, len);
	next_hdr = frame->pds.next_hdr;
	if (!pds_len)
		return false;
	if (uet_next_hdr_is_req(next_hdr))
		ses_len = uet_ses_req_parse(&frame->req, next_hdr,
					    bytes + pds_len, len - pds_len);
	else if (uet_next_hdr_is_rsp(next_hdr))
		ses_len = uet_ses_rsp_parse(&frame->rsp, next_hdr,
					    bytes + pds_len, len - pds_len);
	frame->data = bytes + pds_len + ses_len;
	frame->data_len = len - pds_len - ses_len;
	return ses_len || next_hdr == UET_NEXT_HDR_NONE;
}

static struct uet_net_prefix prefix_of(const struct uet_sim_packet *packet)
{
	struct uet_net_prefix prefix;

	uet_sim_packet_prefix(packet, &prefix);
	uet_put_be16(&prefix.bytes[prefix.len - 4],
		     packet->len + UDP_HEADER_LEN);
	return prefix;
}

static uint32_t crc_of(const struct uet_sim_packet *packet)
{
	struct uet_net_prefix prefix = prefix_of(packet);

	return ~uet_crc32c(
		uet_crc32c(UET_CRC32C_INIT, prefix.bytes, prefix.len),
		packet->bytes, packet->len - UET_CRC32C_LEN);
}

static size_t overhead(const struct uet_tss *tss)
{
	return tss ? uet_tss_header_len(tss) + UET_TSS_ICV_LEN : UET_CRC32C_LEN;
}

struct uet_sim_packet *frame_protect(const struct uet_sim_nic *from,
				     const struct uet_sim_nic *to,
				     uint16_t entropy, struct uet_tss *tss,
				     const uint8_t *bytes, size_t len)
{
	struct uet_sim *sim = from->node->sim;
	struct uet_sim_packet *packet = uet_sim_packet_alloc(
		sim, from->node->id, to->node->id, len + overhead(tss));
	struct uet_net_prefix prefix;

	packet->from_nic = from - from->node->nics;
	packet->to_nic = to - to->node->nics;
	packet->entropy = entropy;
	prefix = prefix_of(packet);
	if (!tss) {
		memcpy(packet->bytes, bytes, len);
		uet_put_be32(packet->bytes + len, crc_of(packet));
	} else if (!uet_tss_seal(
			   tss, &prefix, 0, &(struct uet_net_piece){bytes, len},
			   &(struct uet_net_piece){bytes, 0}, packet->bytes)) {
		uet_sim_fail(sim, "a test's packet could not be sealed");
	}
	return packet;
}

size_t frame_expose(const struct uet_sim_packet *packet, struct uet_tss *tss,
		    uint8_t bytes[FRAME_MAX_LEN])
{
	struct uet_net_prefix prefix = prefix_of(packet);
	size_t len = packet->len - overhead(tss);
	uint32_t peer_id;

	if (packet->len < overhead(tss) || packet->len > FRAME_MAX_LEN)
		return 0;
	memcpy(bytes, packet->bytes, packet->len);
	if (!tss)
		return uet_get_be32(bytes + len) == crc_of(packet) ? len : 0;
	if (!uet_tss_open(tss, &prefix, bytes, packet->len, &peer_id))
		return 0;
	memmove(bytes, bytes + uet_tss_header_len(tss), len);
	return len;
}
