/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* CRC-32C, as in the packet trailer. */
#ifndef UET_WIRE_CRC32C_H
#define UET_WIRE_CRC32C_H

#include <stddef.h>
#include <stdint.h>

#define UET_CRC32C_INIT UINT32_C(0xffffffff)
#define UET_CRC32C_LEN 4

/*
 * Advances a running state, which starts at UET_CRC32C_INIT. The trailer is
 * the last state, inverted, most significant byte first.
 */
uint32_t uet_crc32c(uint32_t state, const uint8_t *buf, size_t len);

/*
 * Copies the data and advances the state over it. The CRC is that of the copy,
 * even if `from` changes meanwhile.
 */
uint32_t uet_crc32c_copy(uint32_t state, uint8_t *to, const uint8_t *from,
			 size_t len);

/* uet_crc32c() as computed on a processor without CRC instructions. */
uint32_t uet_crc32c_portable(uint32_t state, const uint8_t *buf, size_t len);

#endif
