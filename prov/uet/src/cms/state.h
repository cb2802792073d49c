/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The state of congestion management. Only this directory reads its fields. */
#ifndef UET_CMS_STATE_H
#define UET_CMS_STATE_H

#include "base/env.h"
#include "base/list.h"
#include "base/rng.h"
#include "cms/config.h"

/* NSCC's parameters: fixed by the configuration, or revised each round trip. */
struct uet_nscc_params {
	float min_window;
	float max_window;
	float target_ns;
	float calm_ns;	   /* a delay below this counts as none */
	float period_ns;   /* between two decreases, and two fixed increases */
	float step_bytes;  /* the unit of all additive increases: M * a */
	float delay_scale; /* b */
	float fast_gain;   /* sigma */
};

struct uet_nscc {
	struct uet_nscc_params params;
	double window;
	double increase; /* bytes squared, not yet applied */
	float saved_window;
	float base_rtt_ns; /* 0 until known */
	float avg_delay_ns;
	uint32_t unadjusted_bytes;
	uint32_t calm_bytes;
	uint32_t achieved_bytes;
	uint32_t ignore_bytes; /* feedback that predates a quick adapt */
	uint64_t adjusted_ns;
	uint64_t decreased_ns;
	uint64_t quick_adapt_ns;
	bool quick_adapt_armed;
	bool fast;
};

/* What a context learns of a network that nobody has described to it. */
struct uet_adapt {
	uint64_t round_ns; /* when this round trip began */
	uint64_t epoch_ns; /* when the search for next_base_rtt_ns began */
	uint64_t floor_cut_ns;
	uint64_t paced_ns; /* nothing leaves before this */
	float next_base_rtt_ns;
	float rtt_ns;
	float bytes_per_ns;
	float loss_share;
	float mark_share;
	uint32_t round_bytes;
	uint8_t limited_rounds; /* above 0 while the window is what limits */
	uint8_t starved;	/* late samples in a row, at a tiny window */
	bool starting;
	bool sees_ecn;
};

/* RCCC at the sender. Counters are in units of 256 bytes, modulo 2^24. */
struct uet_credit_tx {
	int64_t bytes;
	uint32_t granted;
	uint32_t target;
	uint64_t request_ns; /* of the next Credit Request; UET_NEVER if none */
	uint8_t requests;    /* in a row, unanswered */
	bool speculating;
};

struct uet_path_table;

struct uet_paths_state {
	struct uet_path_table *table; /* NULL until there is real traffic */
	uint16_t current;
	uint16_t walked; /* steps of this round through all entropy values */
	uint16_t stride;
	bool draining; /* less than a window is left to send */
};

/* RCCC alone: what the receiver sees of congestion before the last hop. */
struct uet_credit_brake {
	uint64_t due_ns;
	uint32_t whole;
	uint32_t marked;
	uint32_t trimmed;
	float mark_share;
	float rate_share; /* of the link's speed, at which credit flows */
	uint8_t calm_rounds;
};

struct uet_path_ops;

struct uet_cms {
	struct uet_env *env;
	struct uet_cms_config config;
	const struct uet_path_ops *path_ops;
	struct uet_rng rng;
	float bytes_per_ns;
	uint32_t packet_bytes;
	uint32_t burst_packets;
	uint32_t entropy_count;
	uint32_t rx_capacity;
	bool sees_trims;

	/* The credit scheduler: senders that wait for credit, and the rest. */
	struct uet_list active;
	struct uet_list idle;
	double grant_ns;   /* when the link has room for another grant */
	uint64_t promised; /* bytes granted that have not arrived */
	uint64_t moved_ns; /* when `promised` last changed */
	struct uet_credit_brake brake;
};

struct uet_ccc {
	struct uet_cms *cms;
	uint32_t in_flight;
	uint32_t packet_bytes;
	uint32_t peer_capacity;
	uint32_t burst_bytes;
	struct uet_nscc nscc;
	struct uet_adapt adapt;
	struct uet_credit_tx credit;
	struct uet_paths_state paths;
};

/* RCCC at the receiver, for one sender. */
struct uet_credit_rx {
	struct uet_list link;
	uint32_t target;
	uint32_t granted;
	bool active;
};

static inline bool uet_cms_adapts(const struct uet_cms *cms)
{
	return !cms->config.base_rtt_ns;
}

#endif
