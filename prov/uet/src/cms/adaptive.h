/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The adaptive controller's state, shared by its files. */
#ifndef UET_CMS_ADAPTIVE_H
#define UET_CMS_ADAPTIVE_H

#include "cms/nscc.h"

/* One loss leaves at least this share of a window, as in CUBIC (RFC 9438). */
#define UET_ADAPTIVE_LOSS_CUT 0.7F

/* Marks beyond this share cannot be escaped by changing paths. */
#define UET_ADAPTIVE_HEAVY_MARK_SHARE 0.5F
/* Up to so many senders to one peer may each keep a packet in flight. */
#define UET_ADAPTIVE_FEW_SENDERS 7.5F

/* What jitter.c remembers of the latest ACKs. */
struct uet_pause_watch {
	uint64_t last_ack_ns;
	uint64_t pause_end_ns; /* when the ACK came that showed `pause_ns` */
	float last_delay_ns;
	float pause_ns; /* a jump in the delay that is not yet judged; or 0 */
};

struct uet_mark_doubt {
	uint64_t until_ns; /* marks are ignored until then; 0 if they are not */
	uint8_t times;	   /* that they have been doubted */
	uint8_t run;	   /* ACKs so far that speak for a change of mind */
};

struct uet_adaptive {
	struct uet_nscc nscc; /* first, where nscc.c expects it */
	struct uet_pause_watch watch;
	struct uet_mark_doubt doubt;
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
	uint8_t calm_samples; /* in a row, while it is crowded */
	bool is_slow; /* a round trip has been longer than a fast queue makes it
		       */
	bool was_limited; /* the window has held the sender back at least once
			   */
	bool starting;	  /* no sign of congestion has come yet */
	bool sees_ecn;	  /* a real mark has come at least once */
};

UET_CONTROLLER_STATE(uet_adaptive_of, struct uet_adaptive)

void uet_adaptive_floor_on_ack(struct uet_ccc *ccc,
			       const struct uet_nscc_sample *sample);
/* For a loss that congestion caused. */
void uet_adaptive_floor_on_loss(struct uet_ccc *ccc, uint64_t now_ns);

/* jitter.c */
float uet_jitter_now(struct uet_jitter *jitter, uint64_t now_ns);
void uet_adaptive_watch_for_pause(struct uet_ccc *ccc,
				  const struct uet_cms_ack *ack, float delay_ns,
				  uint64_t now_ns);

/* adaptive_fair.c. The first gives a factor for the target delay. */
float uet_adaptive_fair_tolerance(struct uet_ccc *ccc);
void uet_adaptive_fair_on_round(struct uet_ccc *ccc);

/* What the target delay gains on a path of this rate that does not mark. */
float uet_adaptive_slow_target_ns(const struct uet_ccc *ccc,
				  float bytes_per_ns);

/* adaptive_loss.c */
void uet_adaptive_decay_loss_share(struct uet_ccc *ccc,
				   uint32_t delivered_bytes);
void uet_adaptive_on_loss(struct uet_ccc *ccc, enum uet_loss_cause cause,
			  uint32_t bytes, uint64_t now_ns);
void uet_adaptive_on_proven_loss(struct uet_ccc *ccc, uint32_t bytes,
				 uint64_t now_ns);
void uet_adaptive_on_spurious_loss(struct uet_ccc *ccc, uint32_t bytes);

/* adaptive_pace.c */
/* Holds back the next packet, after one that is larger than the window. */
void uet_adaptive_pace(struct uet_ccc *ccc, uint32_t bytes, uint64_t now_ns);
/* If so, the next two take the place of NSCC's target and uet_nscc_react(). */
bool uet_adaptive_is_crowded(struct uet_ccc *ccc);
float uet_adaptive_crowded_target_ns(struct uet_ccc *ccc);
void uet_adaptive_crowded_react(struct uet_ccc *ccc,
				const struct uet_nscc_sample *sample);

/* adaptive_marks.c. True if the ACK is marked, and that is believed. */
bool uet_adaptive_judge_mark(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
			     uint64_t now_ns);
void uet_adaptive_believe_marks(struct uet_ccc *ccc);

/* Many send to the peer, and only delay and loss tell of their queue. */
static inline bool uet_adaptive_in_unmarked_crowd(struct uet_ccc *ccc)
{
	return ccc->share.senders > UET_ADAPTIVE_FEW_SENDERS &&
	       !uet_adaptive_of(ccc)->sees_ecn;
}

/* The delay that means nothing unless a mark comes with it. */
static inline float uet_adaptive_noise_ns(const struct uet_ccc *ccc)
{
	return UET_MAX(ccc->jitter->ns, ccc->cms->noise_ns);
}

#endif
