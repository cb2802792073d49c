/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Windows below one packet, where a timer paces the packets.
 *
 * When many send through a slow port that does not mark, each sends a packet
 * only once in many round trips, and so learns of the queue late. NSCC's steps
 * would then swing the queue between empty and full. Instead the gap between
 * two packets moves by a small part of the delay's distance from its target.
 */
#include "cms/adaptive.h"

/* Gaps vary by this part, or senders that met would meet again. */
#define GAP_SPREAD 0.5F
#define CROWDED_GAP_SPREAD 0.125F
#define SPREAD_STEPS 512
/* A round trip that spanned a stop must not silence the sender for as long. */
#define MOST_GAP_NS (250.0F * UET_MS)
/* The next gap alone grows by this part of the excess delay, */
#define NEXT_GAP_GAIN 0.25F
/* and all later ones by this part. */
#define LATER_GAPS_GAIN 0.4F
/*
 * Gaps shrink by at most this part of their own length. Long ones thus shrink
 * faster than short ones, which evens them out.
 */
#define SHRINK_GAIN 0.06F
/* After so many samples with no queue the link is idle, and gaps shrink fast.
 */
#define CALM_SAMPLES 3
#define CALM_SHRINK 0.3F

bool uet_adaptive_is_crowded(struct uet_ccc *ccc)
{
	return ccc->share.senders > UET_ADAPTIVE_FEW_SENDERS &&
	       ccc->window.bytes < ccc->packet_bytes &&
	       !uet_adaptive_of(ccc)->sees_ecn && uet_adaptive_of(ccc)->is_slow;
}

/*
 * It is above that of a sender with a larger window, whose bolder steps would
 * otherwise take the link from the rest.
 */
static float crowded_target_ns(struct uet_ccc *ccc)
{
	float all_senders =
		uet_adaptive_of(ccc)->bytes_per_ns * ccc->share.senders;

	return ccc->window.target_ns +
	       uet_adaptive_slow_target_ns(
		       ccc, UET_MIN(all_senders, ccc->cms->bytes_per_ns));
}

/* The gap that a window of one packet stands for. */
static float period_ns(struct uet_ccc *ccc)
{
	if (uet_adaptive_is_crowded(ccc))
		return ccc->window.base_rtt_ns + crowded_target_ns(ccc);
	return UET_MAX(uet_adaptive_of(ccc)->rtt_ns, ccc->window.target_ns);
}

void uet_adaptive_pace(struct uet_ccc *ccc, uint32_t bytes, uint64_t now_ns)
{
	float spread =
		uet_adaptive_is_crowded(ccc) ? CROWDED_GAP_SPREAD : GAP_SPREAD;
	float draw = (float) uet_rng_below(&ccc->cms->rng, SPREAD_STEPS) /
		     SPREAD_STEPS;
	float gap_ns = period_ns(ccc) * (float) (bytes / ccc->window.bytes);

	gap_ns = UET_MIN(gap_ns, MOST_GAP_NS);
	ccc->paced_until_ns =
		now_ns + (uint64_t) (gap_ns * (1 + spread * (draw - 0.5F)));
}

void uet_adaptive_crowded_react(struct uet_ccc *ccc,
				const struct uet_nscc_sample *sample)
{
	struct uet_adaptive *self = uet_adaptive_of(ccc);
	float target_ns = crowded_target_ns(ccc);
	float excess_ns = UET_MIN(sample->delay_ns - target_ns, 2 * target_ns);
	float gap_ns = period_ns(ccc) *
		       (float) (ccc->packet_bytes / ccc->window.bytes);
	float change = excess_ns > 0 ? LATER_GAPS_GAIN * excess_ns / gap_ns
				     : SHRINK_GAIN * excess_ns / target_ns;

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
