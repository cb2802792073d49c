/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the test of one path found. */
#ifndef UET_INFO_RESULT_H
#define UET_INFO_RESULT_H

#include "info/ping.h"

struct uet_entropy_figures {
	uint32_t sent;
	uint32_t arrived; /* by the listener's count */
	uint32_t answered;
	bool passes_small; /* asked only if no full packet was answered */
	uint64_t least_ns;
	uint64_t most_ns;
	uint64_t sum_ns;
};

struct uet_path_result {
	struct uet_net_addr self;
	struct uet_net_addr peer;
	/* Lengths of IP packets. */
	uint32_t own_mtu;
	uint32_t peer_mtu;
	uint32_t path_mtu;
	uint32_t probe_len;
	bool follows_mtu;	/* a job would find the path's MTU by itself */
	uint32_t entropy_count; /* a power of two */
	struct uet_entropy_figures entropies[UET_BLOCK_PORTS];
};

/* The round trip of the faster entropy values; 0 if none has one. */
uint64_t uet_path_result_usual_ns(const struct uet_path_result *result);
/* Prints the figures and names what is wrong. False if anything is. */
bool uet_path_result_print(const struct uet_path_result *result);

#endif
