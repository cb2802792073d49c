/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Small macros, and the units of time and size, that every layer uses. */
#ifndef UET_BASE_UTIL_H
#define UET_BASE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define uet_container_of(ptr, type, member) \
	((type *) ((char *) (ptr) - (offsetof(type, member))))
#define UET_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define UET_MIN(a, b) ((a) < (b) ? (a) : (b))
#define UET_MAX(a, b) ((a) > (b) ? (a) : (b))
#define uet_likely(x) __builtin_expect(!!(x), 1)
#define uet_unlikely(x) __builtin_expect(!!(x), 0)

/*
 * For the paths of a post and of a poll. In a poll it matters most, as each
 * return after the system call is mispredicted.
 */
#define UET_ALWAYS_INLINE static inline __attribute__((always_inline))

#define UET_US UINT64_C(1000)
#define UET_MS UINT64_C(1000000)
#define UET_SEC UINT64_C(1000000000)
#define UET_NEVER UINT64_MAX

#define UET_KIB ((size_t) 1 << 10)
#define UET_MIB ((size_t) 1 << 20)

static inline uint64_t uet_div_up(uint64_t value, uint64_t unit)
{
	return (value + unit - 1) / unit;
}

/* Order of sequence numbers that wrap at 2^32. */
static inline bool uet_seq_before(uint32_t a, uint32_t b)
{
	return (int32_t) (a - b) < 0;
}

#endif
