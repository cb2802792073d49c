/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The clear header that precedes an encrypted packet. */
#ifndef UET_WIRE_TSS_HDR_H
#define UET_WIRE_TSS_HDR_H

#include "wire/pds_hdr.h"

enum {
	UET_TSS_HDR_LEN = 12,
	UET_TSS_HDR_SSI_LEN = 16,
	UET_TSS_HDR_MAX_LEN = UET_TSS_HDR_SSI_LEN,
};

/* In host order. It is plain data, which no lock guards. */
struct uet_tss_hdr {
	bool sp;	/* the SSI is present */
	bool an;	/* which of the domain's two keys sealed the packet */
	uint16_t epoch; /* tells runs of the same member apart */
	uint32_t sdi;	/* names the secure domain; 24 bits */
	uint32_t ssi;	/* names the member whose packet key is used; with sp */
	uint64_t counter; /* rises with each packet sealed; 48 bits */
};

/* Whether a UDP payload opens with a TSS header, not a PDS one. */
static inline bool uet_tss_hdr_present(const uint8_t *buf, size_t len)
{
	return len && buf[0] >> 3 == UET_PDS_TSS;
}

/* Returns the bytes consumed; 0 if cut short or of another type. */
size_t uet_tss_hdr_parse(struct uet_tss_hdr *hdr, const uint8_t *buf,
			 size_t len);

/* Returns the bytes written. */
size_t uet_tss_hdr_build(uint8_t *buf, const struct uet_tss_hdr *hdr);

#endif
