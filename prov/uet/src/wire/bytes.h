/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Big-endian loads and stores at any alignment. */
#ifndef UET_WIRE_BYTES_H
#define UET_WIRE_BYTES_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

static inline uint16_t uet_get_be16(const uint8_t *p)
{
	uint16_t v;

	memcpy(&v, p, sizeof(v));
	return be16toh(v);
}

static inline uint32_t uet_get_be24(const uint8_t *p)
{
	return (uint32_t) p[0] << 16 | uet_get_be16(p + 1);
}

static inline uint32_t uet_get_be32(const uint8_t *p)
{
	uint32_t v;

	memcpy(&v, p, sizeof(v));
	return be32toh(v);
}

static inline uint64_t uet_get_be64(const uint8_t *p)
{
	uint64_t v;

	memcpy(&v, p, sizeof(v));
	return be64toh(v);
}

static inline void uet_put_be16(uint8_t *p, uint16_t v)
{
	v = htobe16(v);
	memcpy(p, &v, sizeof(v));
}

/* Stores the low 24 bits. */
static inline void uet_put_be24(uint8_t *p, uint32_t v)
{
	p[0] = (uint8_t) (v >> 16);
	uet_put_be16(p + 1, (uint16_t) v);
}

static inline void uet_put_be32(uint8_t *p, uint32_t v)
{
	v = htobe32(v);
	memcpy(p, &v, sizeof(v));
}

static inline void uet_put_be64(uint8_t *p, uint64_t v)
{
	v = htobe64(v);
	memcpy(p, &v, sizeof(v));
}

/*
 * memset() for a header struct. Given more than 80 bytes at once, GCC picks a
 * string instruction that takes longer to start than a header takes to parse.
 */
static inline void uet_hdr_clear(void *hdr, size_t size)
{
	memset(hdr, 0, size / 2);
	memset((uint8_t *) hdr + size / 2, 0, size - size / 2);
}

#endif
