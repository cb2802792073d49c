/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The settings of congestion management, and the table of controllers. */
#ifndef UET_CMS_CONFIG_H
#define UET_CMS_CONFIG_H

#include "base/util.h"

/* The most delay that is put down to a slow host with no proof: jitter.c. */
#define UET_CMS_MOST_NOISE_NS (250 * UET_US)

/* What a sender needs before a packet may leave. The values are bits. */
enum uet_cc {
	UET_CC_NSCC = 1, /* room in the window that its controller keeps */
	UET_CC_RCCC = 2, /* credit from the receiver */
	UET_CC_BOTH = UET_CC_NSCC | UET_CC_RCCC,
};

/*
 * The kinds of congestion control that can be chosen by name. A row holds the
 * name, what a sender needs, and the controller (controller.h) that keeps its
 * window. The first row is the default.
 */
#define UET_CC_TABLE(X)                                 \
	X("nscc", UET_CC_NSCC, uet_controller_adaptive) \
	X("rccc", UET_CC_RCCC, uet_controller_adaptive) \
	X("both", UET_CC_BOTH, uet_controller_adaptive)

/* {UET_CC_TABLE(UET_CC_NAME)} is an array of the names. */
#define UET_CC_NAME(name, cc, controller) name,

/* How a burst's entropy value is chosen. Each has a file, path_NAME.c. */
enum uet_paths {
	UET_PATHS_SINGLE,
	UET_PATHS_OBLIVIOUS,
	UET_PATHS_REPS,
	UET_PATHS_AUTO,
};

struct uet_controller_ops;

struct uet_cms_config {
	enum uet_cc cc;
	const struct uet_controller_ops *controller;
	enum uet_paths paths;
	/* The round trip of the idle fabric's longest path; 0 if unknown. */
	uint64_t base_rtt_ns;
	/*
	 * What hosts can send, divided by what the core carries; 0 if unknown.
	 * It bounds the credit brake, which is off at 1.
	 */
	float oversubscription;
};

void uet_cms_config_default(struct uet_cms_config *config);
/* Sets cc and controller from a row of UET_CC_TABLE, counted from 0. */
void uet_cms_config_choose(struct uet_cms_config *config, size_t row);
/*
 * Replaces the controller by NSCC and RCCC exactly as specified. They must be
 * told what the fabric is like, so only the simulator and tests can run them.
 */
void uet_cms_config_as_specified(struct uet_cms_config *config,
				 uint64_t base_rtt_ns, float oversubscription);

#endif
