/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * 16 bytes that lie n bytes ahead of 16 others leave the same remainder as
 * their carry-less product with x^(8n), added to those others. ISA-L does that
 * too, but it can neither copy as it goes nor fetch the next packet's data, and
 * a sender spends most of this pass waiting for memory.
 */
#include "wire/crc32c_fold.h"

#ifdef __x86_64__
#include <immintrin.h>

#define FOLDING __attribute__((target("avx512f,vpclmulqdq,sse4.2")))
#define LINE ((size_t) 64)
/* Four independent sums cover the multiplier's latency. */
#define ROUND (4 * LINE)
_Static_assert(ROUND <= UET_CRC32C_FOLD_MIN_LEN, "a round is always read");
/* About one jumbo packet. Fetching beyond the end of the data is harmless. */
#define PREFETCH_BYTES 8192
#define XOR_OF_THREE 0x96

/* For each half of 16 bytes: x^(8n + 31) and x^(8n - 33), reflected. */
static const uint64_t by_round[2] = {0xdcb17aa4, 0xb9e02b86};
static const uint64_t by_line[2] = {0x740eef02, 0x9e4addf8};
/* From each quarter of a line to its last. */
static const uint64_t to_last_quarter[4][2] = {
	{0x1c291d04, 0xddc0152b},
	{0x3da6d0cb, 0xba4fc28e},
	{0xf20c0dfe, 0x493c7d27},
};

FOLDING static inline __m512i in_each_quarter(const uint64_t factors[2])
{
	return _mm512_broadcast_i32x4(
		_mm_loadu_si128((const __m128i *) factors));
}

FOLDING static inline __m512i fold(__m512i sum, __m512i factors, __m512i next)
{
	return _mm512_ternarylogic_epi64(
		_mm512_clmulepi64_epi128(sum, factors, 0x00),
		_mm512_clmulepi64_epi128(sum, factors, 0x11), next,
		XOR_OF_THREE);
}

FOLDING static inline __m512i take_line(uint8_t *to, const uint8_t *from,
					size_t at)
{
	__m512i line = _mm512_loadu_si512(from + at);

	__builtin_prefetch(
		(const void *) ((uintptr_t) from + at + PREFETCH_BYTES));
	if (!to)
		return line;
	/* Or the compiler may load it twice, and it could change in between. */
	__asm__("" : "+v"(line));
	_mm512_storeu_si512(to + at, line);
	return line;
}

FOLDING static inline uint32_t state_of(__m512i sum)
{
	__m512i parts = fold(sum, _mm512_loadu_si512(to_last_quarter),
			     _mm512_maskz_mov_epi64(0xc0, sum));
	__m256i halves = _mm512_castsi512_si256(parts) ^
			 _mm512_extracti64x4_epi64(parts, 1);
	__m128i last = _mm256_castsi256_si128(halves) ^
		       _mm256_extracti128_si256(halves, 1);

	return (uint32_t) _mm_crc32_u64(_mm_crc32_u64(0, last[0]), last[1]);
}

/* `len` is whole lines, and a round at least. */
FOLDING __attribute__((always_inline)) static inline uint32_t
fold_lines(uint32_t state, uint8_t *to, const uint8_t *from, size_t len)
{
	__m512i factors = in_each_quarter(by_round);
	__m512i a = take_line(to, from, 0) ^
		    _mm512_maskz_set1_epi32(1, (int) state);
	__m512i b = take_line(to, from, LINE);
	__m512i c = take_line(to, from, 2 * LINE);
	__m512i d = take_line(to, from, 3 * LINE);
	__m512i sum;
	size_t at;

	for (at = ROUND; len - at >= ROUND; at += ROUND) {
		a = fold(a, factors, take_line(to, from, at));
		b = fold(b, factors, take_line(to, from, at + LINE));
		c = fold(c, factors, take_line(to, from, at + 2 * LINE));
		d = fold(d, factors, take_line(to, from, at + 3 * LINE));
	}
	factors = in_each_quarter(by_line);
	sum = fold(fold(fold(a, factors, b), factors, c), factors, d);
	for (; at < len; at += LINE)
		sum = fold(sum, factors, take_line(to, from, at));
	return state_of(sum);
}

/* A loop of its own for each case. */
FOLDING static uint32_t fold_either(uint32_t state, uint8_t *to,
				    const uint8_t *from, size_t len)
{
	return to ? fold_lines(state, to, from, len)
		  : fold_lines(state, NULL, from, len);
}

size_t uet_crc32c_fold(uint32_t *state, uint8_t *to, const uint8_t *from,
		       size_t len)
{
	if (!__builtin_cpu_supports("avx512f") ||
	    !__builtin_cpu_supports("vpclmulqdq"))
		return 0;
	len -= len % LINE;
	*state = fold_either(*state, to, from, len);
	return len;
}
#else
size_t uet_crc32c_fold(uint32_t *state, uint8_t *to, const uint8_t *from,
		       size_t len)
{
	return 0;
}
#endif
