/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What each profile adds to AI Base. Peers use what both have. */
#ifndef UET_SES_PROFILE_H
#define UET_SES_PROFILE_H

#include "ses/addr.h"

enum uet_feature {
	UET_FEATURE_TAGGED = 1 << 0,
	UET_FEATURE_READ = 1 << 1,
	UET_FEATURE_FETCH_ATOMIC = 1 << 2,
	UET_FEATURE_DEFERRABLE = 1 << 3,
	UET_FEATURE_WILDCARD = 1 << 4, /* ignore bits, directed receives */
	UET_FEATURE_COMPARE_ATOMIC = 1 << 5,
	UET_FEATURE_RENDEZVOUS = 1 << 6,
	UET_FEATURE_SMALL_HEADERS = 1 << 7,
	UET_FEATURE_RUDI = 1 << 8,
};

static inline uint32_t uet_profile_features(uint8_t profiles)
{
	const uint32_t both = UET_FEATURE_TAGGED | UET_FEATURE_READ |
			      UET_FEATURE_FETCH_ATOMIC;
	uint32_t features = 0;

	if (profiles & UET_PROFILE_AI_FULL)
		features |= both | UET_FEATURE_DEFERRABLE;
	if (profiles & UET_PROFILE_HPC)
		features |= both | UET_FEATURE_WILDCARD |
			    UET_FEATURE_COMPARE_ATOMIC |
			    UET_FEATURE_RENDEZVOUS | UET_FEATURE_SMALL_HEADERS |
			    UET_FEATURE_RUDI;
	return features;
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
