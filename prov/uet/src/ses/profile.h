/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What each profile adds to AI Base. Peers use what both have. */
#ifndef UET_SES_PROFILE_H
#define UET_SES_PROFILE_H

#include "ses/addr.h"

#define UET_PROFILES_ABOVE_BASE (UET_PROFILE_AI_FULL | UET_PROFILE_HPC)

/* A row has a feature's constant, its name, and the profiles that have it. */
/* clang-format off */
#define UET_FEATURES(X) \
	X(TAGGED, "tagged_send", UET_PROFILES_ABOVE_BASE) \
	X(READ, "read", UET_PROFILES_ABOVE_BASE) \
	X(FETCH_ATOMIC, "fetching_atomic", UET_PROFILES_ABOVE_BASE) \
	X(DEFERRABLE, "deferrable_send", UET_PROFILE_AI_FULL) \
	X(WILDCARD, "wildcard_match", UET_PROFILE_HPC) \
	X(COMPARE_ATOMIC, "compare_atomic", UET_PROFILE_HPC) \
	X(RENDEZVOUS, "rendezvous", UET_PROFILE_HPC) \
	X(SMALL_HEADERS, "small_headers", UET_PROFILE_HPC) \
	X(RUDI, "rudi", UET_PROFILE_HPC) \
	X(TAGGED_ATOMIC, "tagged_atomic", UET_PROFILE_HPC) \
	X(USE_ONCE, "use_once_region", UET_PROFILE_HPC) \
	X(JOB_PER_ADDRESS, "job_per_address", UET_PROFILE_HPC)
/* clang-format on */

enum uet_feature_index {
#define X(constant, name, of_profiles) UET_FEATURE_INDEX_##constant,
	UET_FEATURES(X)
#undef X
};

/* WILDCARD stands for ignore bits and for directed receives. */
enum uet_feature {
#define X(constant, name, of_profiles) \
	UET_FEATURE_##constant = 1 << UET_FEATURE_INDEX_##constant,
	UET_FEATURES(X)
#undef X
};

static inline uint32_t uet_profile_features(uint8_t profiles)
{
	uint32_t ai_full = 0, hpc = 0;

#define X(constant, name, of_profiles)                                         \
	ai_full |= (of_profiles) &UET_PROFILE_AI_FULL ? UET_FEATURE_##constant \
						      : 0;                     \
	hpc |= (of_profiles) &UET_PROFILE_HPC ? UET_FEATURE_##constant : 0;
	UET_FEATURES(X)
#undef X
	return (profiles & UET_PROFILE_AI_FULL ? ai_full : 0) |
	       (profiles & UET_PROFILE_HPC ? hpc : 0);
}

/* What may be sent to this address. */
static inline uint32_t uet_addr_features(const struct uet_addr *addr)
{
	uint32_t features = uet_profile_features(addr->profiles);

	if (uet_unlikely(addr->lacks_short_headers))
		features &= ~UET_FEATURE_SMALL_HEADERS;
	return features;
}

/* What both ends have, and would use. */
static inline uint32_t uet_shared_features(uint32_t ours,
					   const struct uet_addr *addr)
{
	uint32_t shared = ours & uet_addr_features(addr);

	/* The reference provider claims HPC, but has only the deferrable send.
	 */
	if (uet_unlikely(!uet_addr_is_ours(addr)) &&
	    (shared & UET_FEATURE_DEFERRABLE))
		shared &= ~UET_FEATURE_RENDEZVOUS;
	return shared;
}

#endif
