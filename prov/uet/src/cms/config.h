/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UET_CMS_CONFIG_H
#define UET_CMS_CONFIG_H

#include "base/util.h"

enum uet_cc {
	UET_CC_NSCC = 1,
	UET_CC_RCCC = 2,
	UET_CC_BOTH = UET_CC_NSCC | UET_CC_RCCC,
};

enum uet_paths {
	UET_PATHS_SINGLE,
	UET_PATHS_OBLIVIOUS,
	UET_PATHS_REPS,
	UET_PATHS_AUTO,
};

struct uet_cms_config {
	enum uet_cc cc;
	enum uet_paths paths;
	/*
	 * Delay that hosts add of their own accord. Less is never taken for
	 * congestion, so this is the floor of the target delay.
	 */
	uint64_t host_jitter_ns;
	/*
	 * 0: measure the network and adapt to it. Otherwise the fabric's base
	 * RTT, which selects the specification's algorithms as they stand,
	 * with the link speed taken at its word.
	 */
	uint64_t base_rtt_ns;
	/*
	 * What hosts can send over what the core carries; 0 if unknown. It
	 * bounds the credit brake, which is off at 1.
	 */
	float oversubscription;
};

void uet_cms_config_default(struct uet_cms_config *config);

#endif
