/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses and builds the probes and pieces of wire/path_hdr.h. */
#include "wire/path_hdr.h"

#include <string.h>

#include "wire/bytes.h"

enum {
	FLAG_FROM_ALIAS = 0x01,
	FLAG_MIRRORED = 0x02,
	RAIL_FLAG_LISTED = 0x01,
};

static size_t probe_len(const struct uet_probe_hdr *hdr)
{
	return UET_PROBE_FIXED_LEN + hdr->rail_count * UET_PROBE_RAIL_LEN;
}

static void build_rail(uint8_t *buf, const struct uet_rail_info *rail)
{
	memcpy(buf, rail->ip, sizeof(rail->ip));
	uet_put_be32(buf + 16, rail->slot);
	uet_put_be32(buf + 20, rail->mbits_per_s);
	uet_put_be16(buf + 24, rail->max_packet_len);
	buf[26] = rail->listed ? RAIL_FLAG_LISTED : 0;
}

size_t uet_probe_hdr_build(uint8_t *buf, const struct uet_probe_hdr *hdr)
{
	memset(buf, 0, probe_len(hdr));
	buf[0] = UET_PDS_TYPE_PATH << 3;
	buf[1] = hdr->kind;
	buf[2] = (hdr->from_alias ? FLAG_FROM_ALIAS : 0) |
		 (hdr->mirrored ? FLAG_MIRRORED : 0);
	buf[3] = hdr->rail_count;
	uet_put_be16(buf + 4, hdr->tested_len);
	uet_put_be64(buf + 8, hdr->nonce);
	uet_put_be64(buf + 16, hdr->stamp);
	uet_put_be64(buf + 24, hdr->proof);
	uet_put_be64(buf + 32, hdr->token);
	uet_put_be64(buf + 40, hdr->cookie);
	memcpy(buf + 48, hdr->ip, sizeof(hdr->ip));
	uet_put_be32(buf + 64, hdr->slot);
	for (size_t i = 0; i < hdr->rail_count; i++)
		build_rail(buf + UET_PROBE_FIXED_LEN + i * UET_PROBE_RAIL_LEN,
			   &hdr->rails[i]);
	return probe_len(hdr);
}

static void parse_rail(struct uet_rail_info *rail, const uint8_t *buf)
{
	memcpy(rail->ip, buf, sizeof(rail->ip));
	rail->slot = uet_get_be32(buf + 16);
	rail->mbits_per_s = uet_get_be32(buf + 20);
	rail->max_packet_len = uet_get_be16(buf + 24);
	rail->listed = buf[26] & RAIL_FLAG_LISTED;
}

size_t uet_probe_hdr_parse(struct uet_probe_hdr *hdr, const uint8_t *buf,
			   size_t len)
{
	if (len < UET_PROBE_FIXED_LEN || !uet_is_path_packet(buf, len) ||
	    buf[1] > UET_PATH_RESPONSE || buf[3] > UET_MAX_RAILS)
		return 0;
	*hdr = (struct uet_probe_hdr){
		.kind = buf[1],
		.from_alias = buf[2] & FLAG_FROM_ALIAS,
		.mirrored = buf[2] & FLAG_MIRRORED,
		.rail_count = buf[3],
		.tested_len = uet_get_be16(buf + 4),
		.nonce = uet_get_be64(buf + 8),
		.stamp = uet_get_be64(buf + 16),
		.proof = uet_get_be64(buf + 24),
		.token = uet_get_be64(buf + 32),
		.cookie = uet_get_be64(buf + 40),
		.slot = uet_get_be32(buf + 64),
	};
	if (len < probe_len(hdr))
		return 0;
	memcpy(hdr->ip, buf + 48, sizeof(hdr->ip));
	for (size_t i = 0; i < hdr->rail_count; i++)
		parse_rail(&hdr->rails[i],
			   buf + UET_PROBE_FIXED_LEN + i * UET_PROBE_RAIL_LEN);
	return probe_len(hdr);
}

size_t uet_piece_hdr_build(uint8_t *buf, const struct uet_piece_hdr *hdr)
{
	memset(buf, 0, UET_PIECE_HDR_LEN);
	buf[0] = UET_PDS_TYPE_PATH << 3;
	buf[1] = UET_PATH_PIECE;
	uet_put_be16(buf + 2, hdr->whole_len);
	buf[4] = hdr->index;
	buf[5] = hdr->count;
	uet_put_be64(buf + 8, hdr->id);
	return UET_PIECE_HDR_LEN;
}

size_t uet_piece_hdr_parse(struct uet_piece_hdr *hdr, const uint8_t *buf,
			   size_t len)
{
	size_t offset, end;

	if (len <= UET_PIECE_HDR_LEN || !uet_is_path_packet(buf, len) ||
	    buf[1] != UET_PATH_PIECE)
		return 0;
	*hdr = (struct uet_piece_hdr){.whole_len = uet_get_be16(buf + 2),
				      .index = buf[4],
				      .count = buf[5],
				      .id = uet_get_be64(buf + 8)};
	if (hdr->index >= hdr->count || hdr->count > UET_MAX_PIECES)
		return 0;
	offset = hdr->index * uet_piece_stride(hdr);
	end = hdr->index + 1 == hdr->count ? hdr->whole_len
					   : offset + uet_piece_stride(hdr);
	return end <= hdr->whole_len && offset + len - UET_PIECE_HDR_LEN == end
		       ? UET_PIECE_HDR_LEN
		       : 0;
}
