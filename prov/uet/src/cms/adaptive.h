/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The adaptive controller's state, shared by its two files. */
#ifndef UET_CMS_ADAPTIVE_H
#define UET_CMS_ADAPTIVE_H

#include "cms/nscc.h"

/* One loss leaves at least this share of a window, as in CUBIC (RFC 9438). */
#define UET_ADAPTIVE_LOSS_CUT 0.7F

struct uet_adaptive {
	struct uet_nscc nscc;	/* first, where nscc.c expects it */
	uint64_t round_ns;	/* when this round trip began */
	uint64_t epoch_ns;	/* when the search for next_base_rtt_ns began */
	uint64_t floor_cut_ns;	/* when a loss last lowered the floor */
	float next_base_rtt_ns; /* the least RTT of this epoch; 0 if none */
	float rtt_ns;		/* the average round trip, queues included */
	float bytes_per_ns;	/* the rate that the path is thought to have */
	float loss_share;	/* of recent packets, those that were lost */
	float mark_share;	/* of recent bytes, those that were marked */
	uint32_t round_bytes;	/* delivered since round_ns */
	/* Round trips in which the window may still grow without being full. */
	uint8_t growth_rounds;
	/* Very late ACKs at a tiny window, which point to TCP in the queue. */
	uint8_t starved_samples;
	bool starting; /* no sign of congestion has come yet */
	bool sees_ecn; /* a real mark has come at least once */
};

UET_CONTROLLER_STATE(uet_adaptive_of, struct uet_adaptive)

void uet_adaptive_floor_on_ack(struct uet_ccc *ccc,
			       const struct uet_nscc_sample *sample);
/* For a loss that congestion caused. */
void uet_adaptive_floor_on_loss(struct uet_ccc *ccc, uint64_t now_ns);

#endif
