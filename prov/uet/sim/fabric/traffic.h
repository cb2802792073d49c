/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Who sends how much to whom, and how soon a fabric could carry it. */
#ifndef UET_SIM_TRAFFIC_H
#define UET_SIM_TRAFFIC_H

#include "sim/fabric/fabric.h"

#define UET_TRAFFIC_MAX_FLOWS (1U << 22)
#define UET_TRAFFIC_MAX_FLOW_BYTES (UINT64_C(1) << 40)
/* Ideal times stop here, after 53 days, so that they can be added. */
#define UET_TRAFFIC_MAX_IDEAL_PS (UINT64_C(1) << 62)

struct uet_flow {
	uint32_t from; /* ranks */
	uint32_t to;
	uint64_t bytes;
	uint64_t start_ps; /* from the start of its round */
	/* A later flow that starts once this one has arrived; 0 if none. */
	uint32_t releases;
	bool waits; /* to be released, and not for start_ps */
};

/* All zeros is empty. */
struct uet_traffic {
	struct uet_flow *flows;
	uint32_t count;
	/* A flow is this many tagged messages of its size. 0: one RMA write. */
	uint32_t messages;
	/* All flows run this often, each round once the last is complete. */
	uint32_t rounds;
};

enum uet_traffic_pattern {
	UET_PATTERN_PERMUTATION,
	UET_PATTERN_INCAST,
	UET_PATTERN_ALL_TO_ALL,
	UET_PATTERN_ALL_REDUCE,
	UET_PATTERN_GATHER,
};

/* What the flow carries in one round. */
static inline uint64_t uet_traffic_flow_bytes(const struct uet_traffic *traffic,
					      const struct uet_flow *flow)
{
	return flow->bytes * UET_MAX(traffic->messages, 1);
}

static inline uint64_t
uet_traffic_flow_packets(const struct uet_traffic *traffic,
			 const struct uet_flow *flow)
{
	return uet_div_up(flow->bytes, UET_FABRIC_PAYLOAD) *
	       UET_MAX(traffic->messages, 1);
}

void uet_traffic_add(struct uet_traffic *traffic, const struct uet_flow *flow);
void uet_traffic_fini(struct uet_traffic *traffic);
/*
 * A pattern among `ranks` of `all` ranks, 2 or more. They are evenly spaced,
 * but a gather's senders are the last ones. `bytes` is each flow's size, or for
 * all-reduce the vector's. False: too many flows.
 */
bool uet_traffic_generate(struct uet_traffic *traffic,
			  enum uet_traffic_pattern pattern, uint32_t all,
			  uint32_t ranks, uint64_t bytes);
/*
 * For one round: the base RTT, plus the longer of the time that the most loaded
 * cut needs and the time that the longest chain of flows needs at line rate.
 */
uint64_t uet_traffic_ideal_ps(const struct uet_traffic *traffic,
			      const struct uet_fabric *fabric);

#endif
