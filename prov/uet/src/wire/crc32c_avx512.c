/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* CRC-32C by folding with AVX-512, where a cache line is one vector. */
#include "wire/crc32c_fold.h"

#ifdef __x86_64__
#include <immintrin.h>

#define FOLDING __attribute__((target("avx512f,vpclmulqdq,sse4.2")))
#define VECTOR __m512i
#include "wire/crc32c_loop.h"

#define XOR_OF_THREE 0x96

/* Factors from each quarter of a line to its last. */
static const uint64_t to_last_quarter[4][2] = {
	{0x1c291d04, 0xddc0152b},
	{0x3da6d0cb, 0xba4fc28e},
	{0xf20c0dfe, 0x493c7d27},
};

FOLD_STEP __m512i repeated(const uint64_t factors[2])
{
	return _mm512_broadcast_i32x4(
		_mm_loadu_si128((const __m128i *) factors));
}

FOLD_STEP __m512i fold(__m512i sum, __m512i factors, __m512i next)
{
	return _mm512_ternarylogic_epi64(
		_mm512_clmulepi64_epi128(sum, factors, 0x00),
		_mm512_clmulepi64_epi128(sum, factors, 0x11), next,
		XOR_OF_THREE);
}

FOLD_STEP __m512i read_line(uint32_t state, uint8_t *to, const uint8_t *from,
			    size_t at)
{
	__m512i line = _mm512_loadu_si512(from + at);

	if (to) {
		/*
		 * Stops the compiler from loading the line twice: it could
		 * change in between, and the CRC would not match the copy.
		 */
		__asm__("" : "+v"(line));
		_mm512_storeu_si512(to + at, line);
	}
	return line ^ (__m512i) { state };
}

FOLD_STEP uint32_t state_of(__m512i sum)
{
	__m512i parts = fold(sum, _mm512_loadu_si512(to_last_quarter),
			     _mm512_maskz_mov_epi64(0xc0, sum));
	__m256i halves = _mm512_castsi512_si256(parts) ^
			 _mm512_extracti64x4_epi64(parts, 1);
	__m128i last = _mm256_castsi256_si128(halves) ^
		       _mm256_extracti128_si256(halves, 1);

	return (uint32_t) _mm_crc32_u64(_mm_crc32_u64(0, last[0]), last[1]);
}

size_t uet_crc32c_fold_avx512(uint32_t *state, uint8_t *to, const uint8_t *from,
			      size_t len)
{
	if (!__builtin_cpu_supports("avx512f") ||
	    !__builtin_cpu_supports("vpclmulqdq"))
		return 0;
	return fold_whole_lines(state, to, from, len);
}
#endif
