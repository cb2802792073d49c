/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * NSCC assumes a known link speed and base RTT, ECN in every switch and hosts
 * that never pause. Here each context measures instead, and once per round
 * trip derives NSCC's parameters from what it found:
 *
 * - The target delay never falls below the hosts' own jitter.
 * - The gains follow the window and not the link's BDP, so they suit a window
 *   of one packet as well as one of ten thousand.
 * - Until a real mark is seen, a delay above the target counts as one.
 * - The least window moves: see floor.c.
 */
#include "cms/adapt.h"

#include <math.h>

#include "cms/floor.h"
#include "cms/nscc.h"

#define FIRST_WINDOW_PACKETS 8
#define FIRST_WINDOW_BYTES 32768.0F
/* A slow link needs this much room, or its paths fall idle by turns. */
#define LEAST_LIMIT_PACKETS 40
#define WINDOW_LIMIT_BYTES 1e9F
#define BASE_RTT_EPOCH_NS (10 * UET_SEC)
/* A stalled host makes one sample arbitrarily late. */
#define DELAY_CLIP_TARGETS 4
/* Losses beyond this share are congestion, whatever the delay says. */
#define HEAVY_LOSS_SHARE 0.125F
#define LOSS_GAIN (1.0F / 32)
/* Marks beyond this share cannot be escaped by changing paths. */
#define HEAVY_MARK_SHARE 0.5F

/* On a slow path the target grows by these packets' time, within bounds. */
#define SLOW_TARGET_PACKETS 32
#define SLOW_TARGET_JITTERS 2

/* A window should cover this many bursts, hence paths. */
#define BURSTS_PER_WINDOW 16
/* But a burst that the path clears in this part of the jitter is harmless. */
#define BURSTS_PER_JITTER 8

/* What may be sent to a peer of which nothing is known. */
static float first_window(const struct uet_cms *cms, uint32_t packet_bytes)
{
	float window = cms->bytes_per_ns * UET_NSCC_REFERENCE_RTT_NS;

	window = UET_MAX(window, FIRST_WINDOW_BYTES);
	return UET_MAX(window, (float) (FIRST_WINDOW_PACKETS * packet_bytes));
}

/* The bytes that fill a path of this rate and base RTT, with some to spare. */
static float pipe_bytes(const struct uet_cms *cms, float bytes_per_ns,
			float rtt_ns)
{
	return 1.5F * bytes_per_ns *
	       UET_MAX(rtt_ns, (float) cms->config.host_jitter_ns);
}

void uet_adapt_init(struct uet_ccc *ccc, uint64_t now_ns)
{
	ccc->adapt = (struct uet_adapt){
		.round_ns = now_ns,
		.epoch_ns = now_ns,
		.bytes_per_ns = ccc->cms->bytes_per_ns,
		.starting = true,
	};
	ccc->nscc.params.min_window = (float) ccc->packet_bytes;
	ccc->nscc.window = first_window(ccc->cms, ccc->packet_bytes);
	uet_adapt_tune(ccc);
}

static void tune_burst(struct uet_ccc *ccc)
{
	const struct uet_cms *cms = ccc->cms;
	float window = (float) ccc->nscc.window;
	float bytes = ccc->adapt.bytes_per_ns *
		      (float) cms->config.host_jitter_ns / BURSTS_PER_JITTER;
	uint32_t packets;

	/* A fabric that marks has shown that its queues are short. */
	if (ccc->adapt.sees_ecn || bytes < window / BURSTS_PER_WINDOW)
		bytes = window / BURSTS_PER_WINDOW;
	packets = (uint32_t) UET_MIN(bytes, window) / ccc->packet_bytes;
	packets = UET_MIN(packets, cms->burst_packets);
	ccc->burst_bytes = UET_MAX(packets, 1) * ccc->packet_bytes;
}

/*
 * About a packet for windows near the specification's, since equal steps make
 * them converge; far from it, in proportion to the window's square root.
 */
static float step_bytes(float window, float packet)
{
	return UET_MAX(packet * window / (window + 4 * packet),
		       sqrtf(window * packet) / 8);
}

void uet_adapt_tune(struct uet_ccc *ccc)
{
	const struct uet_cms *cms = ccc->cms;
	const struct uet_adapt *adapt = &ccc->adapt;
	struct uet_nscc *nscc = &ccc->nscc;
	struct uet_nscc_params *params = &nscc->params;
	float packet = (float) ccc->packet_bytes;
	float rate = UET_MAX(cms->bytes_per_ns, adapt->bytes_per_ns);
	float most = pipe_bytes(cms, rate, nscc->base_rtt_ns);

	most = UET_MAX(most, LEAST_LIMIT_PACKETS * packet);
	most = UET_MAX(most, first_window(cms, ccc->packet_bytes));
	/* Bytes on a long wire take no room in the peer's buffer. */
	if (ccc->peer_capacity)
		most = UET_MIN(most, (float) ccc->peer_capacity +
					     rate * nscc->base_rtt_ns / 2);
	params->max_window = UET_MIN(UET_MAX(most, packet), WINDOW_LIMIT_BYTES);
	params->target_ns =
		UET_MAX(nscc->base_rtt_ns, (float) cms->config.host_jitter_ns);
	params->calm_ns = params->target_ns / (adapt->starting ? 2 : 8);
	/* Without marks to steer by, only queues keep every path busy. */
	if (!adapt->sees_ecn)
		params->target_ns += UET_MIN(
			SLOW_TARGET_JITTERS *
				(float) cms->config.host_jitter_ns,
			SLOW_TARGET_PACKETS * packet / adapt->bytes_per_ns);
	params->period_ns = adapt->rtt_ns;
	params->delay_scale = 1;
	params->fast_gain = adapt->starting ? 1.0F : 0.25F;
	uet_nscc_set_window(nscc, nscc->window);
	params->step_bytes = step_bytes((float) nscc->window, packet);
	tune_burst(ccc);
}

/* The minimum of the last epoch or two, so that a longer route is learnt. */
static void track_base_rtt(struct uet_ccc *ccc, float rtt_ns, uint64_t now_ns)
{
	struct uet_adapt *adapt = &ccc->adapt;
	struct uet_nscc *nscc = &ccc->nscc;

	if (adapt->next_base_rtt_ns == 0 || rtt_ns < adapt->next_base_rtt_ns)
		adapt->next_base_rtt_ns = rtt_ns;
	if (uet_unlikely(nscc->base_rtt_ns == 0)) {
		nscc->base_rtt_ns = rtt_ns;
		adapt->rtt_ns = rtt_ns;
		uet_adapt_tune(ccc);
	} else if (rtt_ns < nscc->base_rtt_ns) {
		nscc->base_rtt_ns = rtt_ns;
	} else if (now_ns - adapt->epoch_ns > BASE_RTT_EPOCH_NS) {
		nscc->base_rtt_ns =
			UET_MIN(adapt->next_base_rtt_ns, 2 * nscc->base_rtt_ns);
		adapt->next_base_rtt_ns = 0;
		adapt->epoch_ns = now_ns;
	}
}

static void end_round(struct uet_ccc *ccc, uint64_t now_ns)
{
	struct uet_adapt *adapt = &ccc->adapt;
	struct uet_nscc *nscc = &ccc->nscc;
	float rate =
		(float) adapt->round_bytes / (float) (now_ns - adapt->round_ns);
	bool late = nscc->avg_delay_ns >= nscc->params.target_ns;

	/* A sender with little to say learns nothing from a low rate. */
	if (rate > adapt->bytes_per_ns)
		adapt->bytes_per_ns = UET_MIN(rate, 2 * adapt->bytes_per_ns);
	else if (late)
		adapt->bytes_per_ns += (rate - adapt->bytes_per_ns) / 4;
	if (adapt->mark_share > HEAVY_MARK_SHARE &&
	    (float) (now_ns - nscc->decreased_ns) > adapt->rtt_ns) {
		nscc->window *= 1 - (adapt->mark_share - HEAVY_MARK_SHARE) / 2;
		nscc->decreased_ns = now_ns;
	}
	if (adapt->limited_rounds)
		adapt->limited_rounds--;
	adapt->round_ns = now_ns;
	adapt->round_bytes = 0;
	uet_adapt_tune(ccc);
}

/* Means over about a window of bytes. */
static void average(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
		    float delay_ns)
{
	struct uet_adapt *adapt = &ccc->adapt;
	struct uet_nscc *nscc = &ccc->nscc;
	float gain = (float) ack->bytes /
		     (float) (ccc->in_flight + 4 * ack->bytes + 1);
	float rtt_ns = UET_MIN((float) ack->rtt_ns,
			       4 * adapt->rtt_ns + nscc->params.target_ns);

	delay_ns =
		UET_MIN(delay_ns, DELAY_CLIP_TARGETS * nscc->params.target_ns);
	nscc->avg_delay_ns += gain * (delay_ns - nscc->avg_delay_ns);
	adapt->rtt_ns += gain * (rtt_ns - adapt->rtt_ns);
	adapt->mark_share += gain * ((float) ack->marked - adapt->mark_share);
}

void uet_adapt_on_ack(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
		      uint64_t now_ns)
{
	struct uet_adapt *adapt = &ccc->adapt;
	struct uet_nscc *nscc = &ccc->nscc;
	struct uet_nscc_sample sample = {
		.bytes = ack->bytes,
		.may_grow = adapt->limited_rounds && !ack->penalty,
	};

	uet_nscc_count(ccc, ack);
	adapt->round_bytes += ack->bytes;
	if (adapt->loss_share > 0) {
		float packets = (float) ack->bytes / (float) ccc->packet_bytes;

		adapt->loss_share /= 1 + LOSS_GAIN * UET_MAX(packets, 1);
		if (adapt->loss_share < LOSS_GAIN / 32)
			adapt->loss_share = 0;
	}
	adapt->sees_ecn |= ack->marked;
	if (!ack->rtt_ns)
		return;
	track_base_rtt(ccc, (float) ack->rtt_ns, now_ns);
	sample.delay_ns = (float) ack->rtt_ns - nscc->base_rtt_ns;
	average(ccc, ack, sample.delay_ns);
	sample.marked = ack->marked ||
			(sample.delay_ns >= nscc->params.target_ns &&
			 adapt->limited_rounds &&
			 (!adapt->sees_ecn || adapt->mark_share < 0.01F));
	if (adapt->starting &&
	    (ack->marked || nscc->avg_delay_ns >= nscc->params.calm_ns))
		adapt->starting = false;
	nscc->fast |= adapt->starting;
	uet_floor_on_ack(ccc, &sample);
	/* Credit answers for the last hop's queue, and marks for the others. */
	if (ccc->cms->config.cc == UET_CC_BOTH && adapt->sees_ecn &&
	    sample.delay_ns >= nscc->params.calm_ns)
		sample.delay_ns = nscc->params.target_ns / 2;
	uet_nscc_react(ccc, &sample, now_ns);
	if ((float) (now_ns - adapt->round_ns) > adapt->rtt_ns)
		end_round(ccc, now_ns);
}

void uet_adapt_on_loss(struct uet_ccc *ccc, bool trimmed, uint32_t bytes,
		       uint64_t now_ns)
{
	struct uet_adapt *adapt = &ccc->adapt;
	struct uet_nscc *nscc = &ccc->nscc;
	double window;
	bool heavy;

	adapt->loss_share += LOSS_GAIN * (1 - adapt->loss_share);
	heavy = adapt->loss_share > HEAVY_LOSS_SHARE;
	uet_nscc_skip(nscc, bytes);
	/* With no common queue to blame, the odd loss is one path's. */
	if (!heavy && adapt->mark_share < HEAVY_MARK_SHARE &&
	    nscc->avg_delay_ns <
		    nscc->params.target_ns * (adapt->sees_ecn ? 1 : 0.5F))
		return;
	adapt->starting = false;
	nscc->fast = false;
	nscc->calm_bytes = 0;
	uet_floor_on_loss(ccc, now_ns);
	if (trimmed) {
		nscc->quick_adapt_armed = true;
		if (uet_nscc_quick_adapt(ccc, true, now_ns))
			return;
	}
	window = UET_MAX(nscc->window - bytes,
			 nscc->window * UET_FLOOR_LOSS_CUT);
	uet_nscc_set_window(nscc, window);
}

void uet_adapt_on_spurious(struct uet_ccc *ccc, uint32_t bytes)
{
	struct uet_adapt *adapt = &ccc->adapt;

	adapt->loss_share = UET_MAX(adapt->loss_share - LOSS_GAIN, 0);
	uet_nscc_set_window(&ccc->nscc, ccc->nscc.window + bytes);
}
