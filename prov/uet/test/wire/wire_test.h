/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the codec tests share: a whole header stack, parsed and built. */
#ifndef UET_TEST_WIRE_TEST_H
#define UET_TEST_WIRE_TEST_H

#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "test/base/unit.h"
#include "wire/ses_hdr.h"

enum {
	STACK_MAX_LEN = UET_PDS_HDR_MAX_LEN + 8 + UET_SES_REQ_MAX_LEN
};

struct stack {
	struct uet_pds_hdr pds;
	struct uet_ses_req req;
	struct uet_ses_rsp rsp;
};

/* Returns the length of all the headers, or 0. */
static inline size_t stack_parse(struct stack *stack, const uint8_t *buf,
				 size_t len)
{
	size_t pds_len, ses_len;
	unsigned int next_hdr;

	memset(stack, 0, sizeof(*stack));
	pds_len = uet_pds_hdr_parse(&stack->pds, buf, len);
	next_hdr = stack->pds.next_hdr;
	if (!pds_len || next_hdr == UET_NEXT_HDR_NONE)
		return pds_len;

	buf += pds_len;
	len -= pds_len;
	ses_len = uet_next_hdr_is_req(next_hdr)
			  ? uet_ses_req_parse(&stack->req, next_hdr, buf, len)
			  : uet_ses_rsp_parse(&stack->rsp, next_hdr, buf, len);
	return ses_len ? pds_len + ses_len : 0;
}

static inline size_t stack_build(uint8_t *buf, const struct stack *stack)
{
	unsigned int next_hdr = stack->pds.next_hdr;
	size_t len = uet_pds_hdr_build(buf, &stack->pds);

	if (uet_next_hdr_is_req(next_hdr))
		return len +
		       uet_ses_req_build(buf + len, next_hdr, &stack->req);
	return len + uet_ses_rsp_build(buf + len, next_hdr, &stack->rsp);
}

/* Fills all `len` bytes from hexadecimal digits, with zeros in front. */
static inline void unhex_padded(uint8_t *buf, size_t len, const char *hex)
{
	size_t digits = strlen(hex);

	assert_in_range(digits, 0, 2 * len);
	assert_int_equal(strspn(hex, "0123456789abcdef"), digits);
	memset(buf, 0, len);
	for (size_t i = 0; i < digits; i++) {
		char c = hex[digits - 1 - i];

		buf[len - 1 - i / 2] |= (c >= 'a' ? c - 'a' + 10 : c - '0')
					<< i % 2 * 4;
	}
}

static inline size_t unhex(uint8_t *buf, size_t size, const char *hex)
{
	size_t len = strlen(hex) / 2;

	assert_in_range(len, 0, size);
	unhex_padded(buf, len, hex);
	return len;
}

static inline void fill_random(uint8_t *buf, size_t len, unsigned short seed[3])
{
	for (size_t i = 0; i < len; i++)
		buf[i] = (uint8_t) (nrand48(seed) >> 16);
}

#endif
