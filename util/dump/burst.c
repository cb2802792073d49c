/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds where the packets of a burst begin, if it was captured whole. */
#include "dump/burst.h"

#include "wire/bytes.h"
#include "wire/crc32c.h"
#include "wire/path_hdr.h"
#include "wire/ses_hdr.h"
#include "wire/tss_hdr.h"

enum {
	PACKET_MIN_LEN = UET_PDS_UUD_LEN + UET_CRC32C_LEN,
	PACKET_MAX_LEN = UET_PDS_HDR_MAX_LEN + UET_SES_REQ_MAX_LEN +
			 UET_SES_PAYLOAD_LENGTH_MAX + UET_CRC32C_LEN,
	/* A sender's next counter differs in these last bytes at most. */
	COUNTER_TAIL_LEN = 4,
};

bool uet_dump_crc_ok(const struct uet_dump_frame *frame, const uint8_t *buf,
		     size_t len)
{
	uint8_t prefix[UET_DUMP_PREFIX_MAX_LEN];
	uint32_t crc;

	if (len < UET_CRC32C_LEN)
		return false;
	crc = uet_crc32c(UET_CRC32C_INIT, prefix,
			 uet_dump_frame_prefix(prefix, frame, len));
	len -= UET_CRC32C_LEN;
	return ~uet_crc32c(crc, buf, len) == uet_get_be32(buf + len);
}

static bool may_start_packet(uint8_t byte)
{
	return uet_pds_hdr_len(byte >> 3) || byte >> 3 == UET_PDS_TYPE_PATH;
}

static bool cut_fits(const struct uet_dump_frame *frame, size_t at)
{
	size_t next = at + frame->gap;

	return at >= PACKET_MIN_LEN && next + PACKET_MIN_LEN <= frame->len &&
	       may_start_packet(frame->payload[next]) &&
	       uet_dump_crc_ok(frame, frame->payload, at);
}

/* Cipher text says nothing, but the TSS header comes round again. */
static size_t secure_stride(const struct uet_dump_frame *frame, size_t hdr_len)
{
	const uint8_t *next =
		memmem(frame->payload + hdr_len, frame->len - hdr_len,
		       frame->payload, hdr_len - COUNTER_TAIL_LEN);

	return next ? (size_t) (next - frame->payload) - frame->gap
		    : frame->len;
}

size_t uet_dump_burst_stride(const struct uet_dump_frame *frame, size_t guess)
{
	struct uet_tss_hdr tss;
	size_t tss_len = uet_tss_hdr_parse(&tss, frame->payload, frame->len);

	if (tss_len)
		return secure_stride(frame, tss_len);
	if (cut_fits(frame, guess))
		return guess;
	if (uet_dump_crc_ok(frame, frame->payload, frame->len))
		return frame->len;
	for (size_t at = PACKET_MIN_LEN;
	     at < frame->len && at <= PACKET_MAX_LEN; at++) {
		if (cut_fits(frame, at))
			return at;
	}
	return frame->len;
}
