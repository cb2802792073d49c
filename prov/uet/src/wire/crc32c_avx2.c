/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * CRC-32C by folding with AVX2. At this width the multiplier is no faster than
 * the scalar CRC instruction, but the two work side by side: the scalar one
 * takes the front half of each line, and adds its remainder to the back half.
 */
#include "wire/crc32c_fold.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <string.h>

#define FOLDING __attribute__((target("avx2,vpclmulqdq,sse4.2")))
#define VECTOR __m256i
#include "wire/crc32c_loop.h"

#define HALF (LINE / 2)

FOLD_STEP __m256i repeated(const uint64_t factors[2])
{
	return _mm256_broadcastsi128_si256(
		_mm_loadu_si128((const __m128i *) factors));
}

FOLD_STEP __m256i fold(__m256i sum, __m256i factors, __m256i next)
{
	return _mm256_clmulepi64_epi128(sum, factors, 0x00) ^ next ^
	       _mm256_clmulepi64_epi128(sum, factors, 0x11);
}

FOLD_STEP uint64_t crc_of_half(uint64_t state, const uint8_t *half)
{
	uint64_t word;

#pragma GCC unroll 4
	for (size_t at = 0; at < HALF; at += sizeof(word)) {
		memcpy(&word, half + at, sizeof(word));
		state = _mm_crc32_u64(state, word);
	}
	return state;
}

FOLD_STEP __m256i read_line(uint32_t state, uint8_t *to, const uint8_t *from,
			    size_t at)
{
	const uint8_t *front = from + at;
	__m256i back = _mm256_loadu_si256((const __m256i *) (front + HALF));

	if (to) {
		_mm256_storeu_si256(
			(__m256i *) (to + at),
			_mm256_loadu_si256((const __m256i *) front));
		front = to + at;
		/*
		 * Stops the compiler from loading a half twice: it could change
		 * in between, and the CRC would not match the copy.
		 */
		__asm__("" : "+r"(front), "+x"(back));
		_mm256_storeu_si256((__m256i *) (to + at + HALF), back);
	}
	return back ^ (__m256i) { (long long) crc_of_half(state, front) };
}

FOLD_STEP uint32_t state_of(__m256i sum)
{
	return (uint32_t) crc_of_half(0, (const uint8_t *) &sum);
}

size_t uet_crc32c_fold_avx2(uint32_t *state, uint8_t *to, const uint8_t *from,
			    size_t len)
{
	if (!__builtin_cpu_supports("avx2") ||
	    !__builtin_cpu_supports("vpclmulqdq"))
		return 0;
	return fold_whole_lines(state, to, from, len);
}
#endif
