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
/* Those limits: the payload MTU and the capacity in KiB, in 16 bits each. */
#define UET_GREETING_LIMITS_LEN 4
/*
 * A write or read of more than UET_MESSAGE_MAX bytes. The bits above 32 travel
 * in fields that these have no other use for: those of the length in
 * ri_generation, and those of a packet's offset in the request's
 * payload_length or the response's modified_length.
 */
#define UET_SES_OP_LONG_WRITE (UET_SES_OP_VENDOR_FIRST + 2)
#define UET_SES_OP_LONG_READ (UET_SES_OP_VENDOR_FIRST + 3)

static inline bool uet_ses_op_is_long(uint8_t opcode)
{
	return opcode == UET_SES_OP_LONG_WRITE ||
	       opcode == UET_SES_OP_LONG_READ;
}

static inline bool uet_ses_op_is_read(uint8_t opcode)
{
	return opcode == UET_SES_OP_READ || opcode == UET_SES_OP_LONG_READ;
}

/* The length of a request's whole message. */
static inline uint64_t uet_request_length(const struct uet_ses_req *req)
{
	uint64_t high =
		uet_ses_op_is_long(req->opcode) ? req->ri_generation : 0;

	return high << 32 | req->request_length;
}

/* Where in its message the packet starts. */
static inline uint64_t uet_request_offset(const struct uet_ses_req *req)
{
	uint64_t high =
		uet_ses_op_is_long(req->opcode) ? req->payload_length : 0;

	return high << 32 | req->message_offset;
}

#define UET_HINT_SIGNATURE UINT64_C(0x756574)
#define UET_HINT_SIGNATURE_SHIFT 40

/*
 * In a read's header_data: the data bytes of a returned packet, and in `high`
 * UET_HINT_UNRECEIVED or 0.
 * In a rendezvous send's buffer_offset: the sender's payload MTU, and in
 * `high` the length's bits above 32. It takes whole-range reads.
 */
struct uet_hint {
	uint32_t high; /* 24 bits */
	uint16_t stride;
};

/* This pull only ends the send, as no receive will ever take its data. */
#define UET_HINT_UNRECEIVED 2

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

/*
 * The memory key under which a send's target may read its data. An eager send
 * carries the token in buffer_offset, behind the signature, for a target that
 * has room for its header alone.
 */
#define UET_TOKEN_MASK ((UINT64_C(1) << UET_HINT_SIGNATURE_SHIFT) - 1)

static inline uint64_t uet_key_of_token(uint64_t token)
{
	return UINT64_C(0x55) << 48 | (token & UET_TOKEN_MASK);
}

static inline uint64_t uet_key_pack(uint64_t key)
{
	return UET_HINT_SIGNATURE << UET_HINT_SIGNATURE_SHIFT |
	       (key & UET_TOKEN_MASK);
}

/* 0 if the field holds none. */
static inline uint64_t uet_key_unpack(uint64_t field)
{
	return field >> UET_HINT_SIGNATURE_SHIFT == UET_HINT_SIGNATURE
		       ? uet_key_of_token(field)
		       : 0;
}

#endif
