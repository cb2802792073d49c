/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A fast seeded generator (SplitMix64) for choices that need no secrecy. */
#ifndef UET_BASE_RNG_H
#define UET_BASE_RNG_H

#include <stdint.h>

struct uet_rng {
	uint64_t state;
};

/* Every input bit affects every output bit, so this also serves as a hash. */
static inline uint64_t uet_mix(uint64_t x)
{
	x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
	return x ^ (x >> 31);
}

static inline uint64_t uet_rng_next(struct uet_rng *rng)
{
	rng->state += UINT64_C(0x9e3779b97f4a7c15);
	return uet_mix(rng->state);
}

/* 0 to bound - 1. */
static inline uint32_t uet_rng_below(struct uet_rng *rng, uint32_t bound)
{
	return (uint32_t) (((uet_rng_next(rng) >> 32) * bound) >> 32);
}

#endif
