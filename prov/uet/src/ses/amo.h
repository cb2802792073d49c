/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The arithmetic of atomics, by UET's opcodes and datatypes. */
#ifndef UET_SES_AMO_H
#define UET_SES_AMO_H

#include "base/util.h"

#define UET_AMO_MAX_SIZE 32 /* of an element: long double complex */

/* 0 for an unknown datatype. */
size_t uet_amo_size(uint8_t datatype);
/* UET_RC_OK, UET_RC_AMO_UNSUPPORTED_OP or UET_RC_AMO_UNSUPPORTED_DT. */
uint8_t uet_amo_check(uint8_t opcode, uint8_t datatype);
/* Host order to wire order or back. `to` may be `from`. */
void uet_amo_reorder(uint8_t datatype, uint8_t *to, const uint8_t *from,
		     size_t count);
/*
 * Whether the CPU itself updates an element of this size at this address
 * atomically. Every process that maps the element gets the same answer.
 */
bool uet_amo_is_lock_free(const uint8_t *target, size_t size);
/*
 * Applies a checked operation to `count` elements, all in host order and at
 * any alignment. `compare` (the mask, for MSWAP) and `old` may be NULL where
 * unused. Unless the elements are lock-free, the caller excludes other updates.
 */
void uet_amo_apply(uint8_t opcode, uint8_t datatype, uint8_t *target,
		   const uint8_t *operand, const uint8_t *compare, uint8_t *old,
		   size_t count);

#endif
