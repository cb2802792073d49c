/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The loop that computes CRC-32C by folding, for vectors of any width.
 *
 * A block of 16 bytes that lies n bytes before another adds the same to the CRC
 * as its carry-less product with x^(8n) would if it were XORed into that other
 * block. So long data can be folded forward into one vector. ISA-L does that
 * too, but it can neither copy as it goes nor prefetch the next packet's data,
 * and a sender spends most of this pass waiting for memory.
 *
 * A file that includes this defines FOLDING and VECTOR first, and afterwards
 * the four functions that are only declared here.
 */
#ifndef UET_WIRE_CRC32C_LOOP_H
#define UET_WIRE_CRC32C_LOOP_H

#include "wire/crc32c_fold.h"

#define LINE ((size_t) 64)
/* Four independent sums cover the multiplier's latency. */
#define ROUND (4 * LINE)
_Static_assert(ROUND <= UET_CRC32C_FOLD_MIN_LEN, "a round is always read");
/* About one jumbo packet. Fetching beyond the end of the data is harmless. */
#define PREFETCH_BYTES 8192

#define FOLD_STEP FOLDING __attribute__((always_inline)) static inline

/* For each half of 16 bytes: x^(8n + 31) and x^(8n - 33), reflected. */
static const uint64_t by_round[2] = {0xdcb17aa4, 0xb9e02b86};
static const uint64_t by_line[2] = {0x740eef02, 0x9e4addf8};

FOLD_STEP VECTOR repeated(const uint64_t factors[2]);
FOLD_STEP VECTOR fold(VECTOR sum, VECTOR factors, VECTOR next);
/*
 * Loads the line at `at`, as a vector with the same CRC as `state` followed by
 * that line. Also copies the line, unless `to` is NULL.
 */
FOLD_STEP VECTOR read_line(uint32_t state, uint8_t *to, const uint8_t *from,
			   size_t at);
FOLD_STEP uint32_t state_of(VECTOR sum);

FOLD_STEP VECTOR take_line(uint32_t state, uint8_t *to, const uint8_t *from,
			   size_t at)
{
	__builtin_prefetch(
		(const void *) ((uintptr_t) from + at + PREFETCH_BYTES));
	return read_line(state, to, from, at);
}

/* `len` is a multiple of LINE, and at least ROUND. */
FOLD_STEP uint32_t fold_lines(uint32_t state, uint8_t *to, const uint8_t *from,
			      size_t len)
{
	VECTOR factors = repeated(by_round);
	VECTOR a = take_line(state, to, from, 0);
	VECTOR b = take_line(0, to, from, LINE);
	VECTOR c = take_line(0, to, from, 2 * LINE);
	VECTOR d = take_line(0, to, from, 3 * LINE);
	VECTOR sum;
	size_t at;

	for (at = ROUND; len - at >= ROUND; at += ROUND) {
		a = fold(a, factors, take_line(0, to, from, at));
		b = fold(b, factors, take_line(0, to, from, at + LINE));
		c = fold(c, factors, take_line(0, to, from, at + 2 * LINE));
		d = fold(d, factors, take_line(0, to, from, at + 3 * LINE));
	}
	factors = repeated(by_line);
	sum = fold(fold(fold(a, factors, b), factors, c), factors, d);
	for (; at < len; at += LINE)
		sum = fold(sum, factors, take_line(0, to, from, at));
	return state_of(sum);
}

FOLDING static size_t fold_whole_lines(uint32_t *state, uint8_t *to,
				       const uint8_t *from, size_t len)
{
	len -= len % LINE;
	/* Two calls, so that the compiler builds a loop without the copy. */
	*state = to ? fold_lines(*state, to, from, len)
		    : fold_lines(*state, NULL, from, len);
	return len;
}

#endif
