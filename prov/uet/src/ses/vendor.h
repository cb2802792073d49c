/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Our additions to the SES headers. The two hints sit in fields that their
 * operation leaves unused, behind a signature, so other receivers ignore them.
 */
#ifndef UET_SES_VENDOR_H
#define UET_SES_VENDOR_H

#include "base/util.h"
#include "wire/ses_hdr.h"

/* Carries the sender's address. With `hd`, asks for the target's limits. */
#define UET_SES_OP_GREETING UET_SES_OP_VENDOR_FIRST
/* A write that is not the last part of its operation. */
#define UET_SES_OP_WRITE_PART (UET_SES_OP_VENDOR_FIRST + 1)

#define UET_HINT_SIGNATURE UINT64_C(0x756574)
#define UET_HINT_SIGNATURE_SHIFT 40

/*
 * In a read's header_data: the data bytes of a returned packet, and in `high`
 * whether more reads of the same operation follow.
 * In a rendezvous send's buffer_offset: the sender's payload MTU, and in
 * `high` the length's bits above 32. It takes whole-range reads.
 */
struct uet_hint {
	uint32_t high; /* 24 bits */
	uint16_t stride;
};

static inline uint64_t uet_hint_pack(struct uet_hint hint)
{
	return UET_HINT_SIGNATURE << UET_HINT_SIGNATURE_SHIFT |
	       (uint64_t) (hint.high & 0xffffff) << 16 | hint.stride;
}

/* All zeros if the field holds none. */
static inline struct uet_hint uet_hint_unpack(uint64_t field)
{
	if (field >> UET_HINT_SIGNATURE_SHIFT != UET_HINT_SIGNATURE)
		return (struct uet_hint){0};
	return (struct uet_hint){(field >> 16) & 0xffffff, (uint16_t) field};
}

#endif
