/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses and builds the header of the transport security sublayer. */
#include "wire/tss_hdr.h"

#include "wire/bytes.h"

enum {
	FLAG_SP = 0x04,
	FLAG_AN = 0x01,
	TSC_LEN = 8,
	COUNTER_BITS = 48
};

#define COUNTER_MASK ((UINT64_C(1) << COUNTER_BITS) - 1)

size_t uet_tss_hdr_parse(struct uet_tss_hdr *hdr, const uint8_t *buf,
			 size_t len)
{
	size_t hdr_len;
	uint64_t tsc;

	if (!uet_tss_hdr_present(buf, len))
		return 0;
	hdr_len = buf[0] & FLAG_SP ? UET_TSS_HDR_SSI_LEN : UET_TSS_HDR_LEN;
	if (len < hdr_len)
		return 0;

	tsc = uet_get_be64(buf + hdr_len - TSC_LEN);
	hdr->sp = buf[0] & FLAG_SP;
	hdr->an = buf[0] & FLAG_AN;
	hdr->sdi = uet_get_be24(buf + 1);
	hdr->ssi = hdr->sp ? uet_get_be32(buf + 4) : 0;
	hdr->epoch = tsc >> COUNTER_BITS;
	hdr->counter = tsc & COUNTER_MASK;
	return hdr_len;
}

size_t uet_tss_hdr_build(uint8_t *buf, const struct uet_tss_hdr *hdr)
{
	size_t hdr_len = hdr->sp ? UET_TSS_HDR_SSI_LEN : UET_TSS_HDR_LEN;

	buf[0] = UET_PDS_TSS << 3 | hdr->sp * FLAG_SP | hdr->an * FLAG_AN;
	uet_put_be24(buf + 1, hdr->sdi);
	if (hdr->sp)
		uet_put_be32(buf + 4, hdr->ssi);
	uet_put_be64(buf + hdr_len - TSC_LEN,
		     (uint64_t) hdr->epoch << COUNTER_BITS |
			     (hdr->counter & COUNTER_MASK));
	return hdr_len;
}
