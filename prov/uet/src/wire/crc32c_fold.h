/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* CRC-32C of long data with vector instructions. Private to crc32c.c. */
#ifndef UET_WIRE_CRC32C_FOLD_H
#define UET_WIRE_CRC32C_FOLD_H

#include <stddef.h>
#include <stdint.h>

#define UET_CRC32C_FOLD_MIN_LEN 256

#ifdef __x86_64__
/*
 * Each advances the state over the start of the data, and copies that part
 * unless `to` is NULL. It returns the part's length, which is 0 if the
 * processor lacks the instructions. `len` is at least UET_CRC32C_FOLD_MIN_LEN.
 */
size_t uet_crc32c_fold_avx512(uint32_t *state, uint8_t *to, const uint8_t *from,
			      size_t len);
size_t uet_crc32c_fold_avx2(uint32_t *state, uint8_t *to, const uint8_t *from,
			    size_t len);
#endif

#endif
