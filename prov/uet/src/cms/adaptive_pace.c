/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Windows below one packet, where a timer paces the packets.
 *
 * When many send through a slow port that does not mark, each sends a packet
 * only once in many round trips, and so learns of the queue late. NSCC's steps
 * would then swing the queue between empty and full. Instead the gap between
 * two packets moves by a part of the delay's distance from its target.
 *
 * A change takes a whole gap to show, and a lasting one takes two. So near the
 * target nearly all of the answer goes into the next gap alone, or the queue
 * would swing all the same. Lasting changes grow with the distance.
 */
#include "cms/adaptive.h"

/* Gaps vary by this part, or senders that met would meet again. */
#define GAP_SPREAD 0.5F
#define CROWDED_GAP_SPREAD 0.125F
#define SPREAD_STEPS 512
/* A round trip that spanned a stop must not silence the sender for as long. */
#define MOST_GAP_NS (250.0F * UET_MS)
/* The queue that a crowd aims for, beyond the hosts' own delays. */
#define QUEUED_PACKETS 4
/* A delay counts as at most this many targets too long. */
#define MOST_EXCESS 2
/* The next gap alone changes by this part of the excess delay. */
#define NEXT_GAP_GAIN 0.5F
/* All later ones grow by this part, and by more for each target of excess. */
#define NEAR_GROWTH_GAIN 0.05F
#define FAR_GROWTH_GAIN 0.25F
/* They shrink by these parts of their own length when the queue is empty. */
#define NEAR_SHRINK_GAIN 0.015F
#define FAR_SHRINK_GAIN 0.2F
/* After so many samples with no queue the link is idle, and gaps shrink fast.
 */
#define CALM_SAMPLES 3
#define CALM_SHRINK 0.3F

bool uet_adaptive_is_crowded(struct uet_ccc *ccc)
{
	return uet_adaptive_in_unmarked_crowd(ccc) &&
	       ccc->window.bytes < ccc->packet_bytes &&
	       uet_adaptive_of(ccc)->is_slow;
}

/* The gap that a window of one packet stands for. */
static float period_ns(struct uet_ccc *ccc)
{
	const struct uet_adaptive *self = uet_adaptive_of(ccc);
	float all_senders = UET_MIN(self->bytes_per_ns * ccc->share.senders,
				    ccc->cms->bytes_per_ns);

	if (!uet_adaptive_is_crowded(ccc))
		return UET_MAX(self->rtt_ns, ccc->window.target_ns);
	return ccc->window.base_rtt_ns + ccc->window.target_ns +
	       uet_adaptive_slow_target_ns(ccc, all_senders);
}

static float gap_for_ns(struct uet_ccc *ccc, uint32_t bytes)
{
	return period_ns(ccc) * (float) (bytes / ccc->window.bytes);
}

/*
 * At a fair rate, one gap holds a packet from each sender. A sender whose gap
 * is too long thus overrates a packet's time and tolerates more delay, which
 * evens the rates out.
 */
float uet_adaptive_crowded_target_ns(struct uet_ccc *ccc)
{
	return ccc->window.target_ns +
	       QUEUED_PACKETS * gap_for_ns(ccc, ccc->packet_bytes) /
		       ccc->share.senders;
}

void uet_adaptive_pace(struct uet_ccc *ccc, uint32_t bytes, uint64_t now_ns)
{
	float spread =
		uet_adaptive_is_crowded(ccc) ? CROWDED_GAP_SPREAD : GAP_SPREAD;
	float draw = (float) uet_rng_below(&ccc->cms->rng, SPREAD_STEPS) /
		     SPREAD_STEPS;
	float gap_ns = UET_MIN(gap_for_ns(ccc, bytes), MOST_GAP_NS);

	ccc->paced_until_ns =
		now_ns + (uint64_t) (gap_ns * (1 + spread * (draw - 0.5F)));
}

/* As a part of the gap. `excess` is in targets, and -1 for an empty queue. */
static float lasting_change(struct uet_ccc *ccc, float excess_ns, float excess)
{
	if (excess < 0)
		return (NEAR_SHRINK_GAIN + FAR_SHRINK_GAIN * excess * excess) *
		       excess;
	return (NEAR_GROWTH_GAIN + FAR_GROWTH_GAIN * excess) * excess_ns /
	       gap_for_ns(ccc, ccc->packet_bytes);
}

void uet_adaptive_crowded_react(struct uet_ccc *ccc,
				const struct uet_nscc_sample *sample)
{
	struct uet_adaptive *self = uet_adaptive_of(ccc);
	float target_ns = uet_adaptive_crowded_target_ns(ccc);
	float excess_ns =
		UET_MIN(sample->delay_ns - target_ns, MOST_EXCESS * target_ns);
	float change = lasting_change(ccc, excess_ns, excess_ns / target_ns);

	if (sample->delay_ns >= self->nscc.params.calm_ns)
		self->calm_samples = 0;
	else if (self->calm_samples < CALM_SAMPLES)
		self->calm_samples++;
	else
		change = -CALM_SHRINK;
	if (ccc->paced_until_ns)
		ccc->paced_until_ns +=
			(uint64_t) (int64_t) (NEXT_GAP_GAIN * excess_ns);
	if (excess_ns > 0 || sample->may_grow)
		uet_nscc_set_window(ccc, ccc->window.bytes / (1 + change));
}
