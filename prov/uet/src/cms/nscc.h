/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The steps of network-signal congestion control (NSCC), from which
 * specified.c and adaptive.c each build a controller. Such a controller starts
 * its private state with a struct uet_nscc. It may read that and ccc->window,
 * but changes them only through these functions.
 */
#ifndef UET_CMS_NSCC_H
#define UET_CMS_NSCC_H

#include "cms/controller.h"

/* The specification states its gains for 100 Gb/s and this round trip. */
#define UET_NSCC_REFERENCE_RTT_NS 12000.0F
/*
 * The largest window, in bandwidth-delay products (BDP), as specified. One
 * fills the path, and the half keeps it full while queues delay the ACKs.
 */
#define UET_NSCC_MAX_WINDOW_BDPS 1.5F
/* Fast increase adds a quarter to the window in a round trip, as specified. */
#define UET_NSCC_FAST_GAIN 0.25F

/* What a controller tunes. The specification's names are in brackets. */
struct uet_nscc_params {
	float calm_ns;	 /* a delay below this counts as none */
	float period_ns; /* between two fixed increases [adjust_period] */
	float decrease_period_ns; /* the least time between two decreases */
	float step_bytes;  /* the unit of additive increase [MTU * scaling_a] */
	float delay_scale; /* scales the proportional increase [scaling_b] */
	float fast_gain;   /* bytes gained for each one delivered [fi_scale] */
	/*
	 * Quick adapt watches for period_ns at least, must be armed anew in
	 * each period, and fires only if it would halve the window. That keeps
	 * it from cutting a window that is small for a good reason.
	 */
	bool cautious_quick_adapt;
};

struct uet_nscc {
	struct uet_nscc_params params;
	float min_window;	 /* bytes */
	double increase;	 /* earned but not applied; in bytes squared */
	uint64_t adjusted_ns;	 /* when the last fixed increase was due */
	uint64_t decreased_ns;	 /* when the last decrease was made */
	uint64_t quick_adapt_ns; /* when its period ends; 0 before the first */
	float saved_window;	 /* before a receiver's penalty; else 0 */
	uint32_t unadjusted_bytes; /* delivered since `increase` was applied */
	uint32_t calm_bytes;	   /* delivered in a row without delay */
	uint32_t achieved_bytes;   /* delivered in quick adapt's period */
	uint32_t ignore_bytes;	/* in flight since before quick adapt fired */
	bool quick_adapt_armed; /* there was a sign of severe congestion */
	bool fast;		/* fast increase is on */
};

/* What one ACK says about the network. */
struct uet_nscc_sample {
	uint32_t bytes; /* newly delivered */
	float delay_ns; /* the round trip less the base RTT */
	bool marked;	/* by a switch, or by the controller's own judgement */
	bool may_grow;	/* the window may increase on this ACK */
	/*
	 * Any queue may be the last hop's, which credit controls. Delay then
	 * ends fast increase, but never shrinks the window or stops its growth.
	 */
	bool delay_is_ambiguous;
};

/* Leaves the limits, the parameters and the window for the caller to set. */
void uet_nscc_init(struct uet_ccc *ccc, uint64_t now_ns);
void uet_nscc_tune(struct uet_ccc *ccc, float target_ns,
		   const struct uet_nscc_params *params);
void uet_nscc_set_base_rtt(struct uet_ccc *ccc, float rtt_ns);
/* New limits take effect when the window is next set. */
void uet_nscc_set_min_window(struct uet_ccc *ccc, float bytes);
void uet_nscc_set_max_window(struct uet_ccc *ccc, float bytes);
/* Keeps within the limits. Where they cross, the upper one holds. */
void uet_nscc_set_window(struct uet_ccc *ccc, double bytes);

/* Step 1 for an ACK: counts its bytes, and obeys the receiver's penalty. */
void uet_nscc_count_ack(struct uet_ccc *ccc, const struct uet_cms_ack *ack);
/* Step 2: moves the average delay by `gain` of the way to this one. */
void uet_nscc_average_delay(struct uet_ccc *ccc, float delay_ns, float gain);
/* Step 3: increases or decreases the window. */
void uet_nscc_react(struct uet_ccc *ccc, const struct uet_nscc_sample *sample,
		    uint64_t now_ns);

/* The first step for any packet that is written off. */
void uet_nscc_count_loss(struct uet_ccc *ccc, uint32_t bytes);
/* True if quick adapt has dealt with the trim, so no other cut is due. */
bool uet_nscc_on_trim(struct uet_ccc *ccc, uint64_t now_ns);
/* Arms or disarms quick adapt, if its period is about to be judged. */
void uet_nscc_arm_quick_adapt(struct uet_ccc *ccc, bool armed, uint64_t now_ns);

/*
 * Scales the window, unless it was decreased within the last `wait_ns`. The
 * limits apply when the window is next set.
 */
void uet_nscc_cut_window(struct uet_ccc *ccc, float factor, float wait_ns,
			 uint64_t now_ns);
void uet_nscc_start_fast_increase(struct uet_ccc *ccc);
void uet_nscc_stop_fast_increase(struct uet_ccc *ccc);

#endif
