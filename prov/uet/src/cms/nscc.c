/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * NSCC moves the window by two signals in each ACK: the ECN mark, and the delay
 * beyond the base round trip.
 *
 *               delay below the target      delay at or above it
 *   unmarked    proportional or fast        fair increase, since the queue
 *               increase                    has drained in the meantime
 *   marked      no change; path selection   multiplicative decrease
 *               avoids that path
 *
 * Increases are collected and applied every few packets. Under severe
 * congestion, quick adapt sets the window to what was really delivered.
 * The constants are the specification's, whose names are in brackets.
 */
#include "cms/nscc.h"

/* Growth in a round trip, in units of params.step_bytes. */
#define PROPORTIONAL_STEPS 4.0 /* with no delay at all [alpha] */
#define FAIR_STEPS 5.0	       /* [fi] */
#define FIXED_STEPS 0.15       /* in any case, which evens shares out [eta] */
/* A decrease is this much of what would bring the delay to its target. */
#define DECREASE_GAIN 0.8 /* [gamma] */
/* It leaves at least this part of the window. */
#define DEEPEST_DECREASE 0.5 /* [max_md_jump] */
/* Increases are applied after this many packets. */
#define ADJUST_PACKETS 8 /* [adjust_bytes_threshold] */
/* Quick adapt needs a period to deliver less than the largest window / this. */
#define QUICK_ADAPT_GATE 8 /* [2^qa_gate] */
/* The receiver's penalty is a share of the delivered bytes, out of this. */
#define PENALTY_SCALE 128

/* Ours: an ambiguous delay counts as halfway between none and the target. */
#define AMBIGUOUS_HEADROOM 0.5

UET_CONTROLLER_STATE(nscc_of, struct uet_nscc)

void uet_nscc_init(struct uet_ccc *ccc, uint64_t now_ns)
{
	*nscc_of(ccc) = (struct uet_nscc){
		.adjusted_ns = now_ns,
		.decreased_ns = now_ns,
	};
}

void uet_nscc_tune(struct uet_ccc *ccc, float target_ns,
		   const struct uet_nscc_params *params)
{
	ccc->window.target_ns = target_ns;
	nscc_of(ccc)->params = *params;
}

void uet_nscc_set_base_rtt(struct uet_ccc *ccc, float rtt_ns)
{
	ccc->window.base_rtt_ns = rtt_ns;
}

void uet_nscc_set_min_window(struct uet_ccc *ccc, float bytes)
{
	nscc_of(ccc)->min_window = bytes;
}

void uet_nscc_set_max_window(struct uet_ccc *ccc, float bytes)
{
	ccc->window.max_bytes = bytes;
}

void uet_nscc_set_window(struct uet_ccc *ccc, double bytes)
{
	bytes = UET_MAX(bytes, nscc_of(ccc)->min_window);
	ccc->window.bytes = UET_MIN(bytes, ccc->window.max_bytes);
}

static void reduce_ignore_bytes(struct uet_nscc *nscc, uint32_t bytes)
{
	nscc->ignore_bytes -= UET_MIN(nscc->ignore_bytes, bytes);
}

void uet_nscc_count_loss(struct uet_ccc *ccc, uint32_t bytes)
{
	reduce_ignore_bytes(nscc_of(ccc), bytes);
}

void uet_nscc_count_ack(struct uet_ccc *ccc, const struct uet_cms_ack *ack)
{
	struct uet_nscc *nscc = nscc_of(ccc);

	reduce_ignore_bytes(nscc, ack->bytes);
	nscc->unadjusted_bytes += ack->bytes;
	nscc->achieved_bytes += ack->bytes;
	if (uet_unlikely(ack->penalty)) {
		uint64_t cut =
			(uint64_t) ack->penalty * ack->bytes / PENALTY_SCALE;
		double used = UET_MIN(ccc->window.bytes, ccc->in_flight);

		if (nscc->saved_window == 0)
			nscc->saved_window = (float) ccc->window.bytes;
		uet_nscc_set_window(ccc, used - (double) cut);
	} else if (uet_unlikely(ack->restore) && nscc->saved_window > 0) {
		uet_nscc_set_window(ccc, nscc->saved_window);
		nscc->saved_window = 0;
	}
}

void uet_nscc_average_delay(struct uet_ccc *ccc, float delay_ns, float gain)
{
	ccc->window.avg_delay_ns +=
		gain * (delay_ns - ccc->window.avg_delay_ns);
}

/* Returns true if the window became what the period delivered. */
static bool end_quick_adapt_period(struct uet_ccc *ccc, uint64_t now_ns)
{
	const struct uet_window *window = &ccc->window;
	struct uet_nscc *nscc = nscc_of(ccc);
	float period_ns = window->base_rtt_ns + window->target_ns;
	bool fires = nscc->quick_adapt_ns && nscc->quick_adapt_armed &&
		     (float) nscc->achieved_bytes <
			     window->max_bytes / QUICK_ADAPT_GATE;

	if (nscc->params.cautious_quick_adapt) {
		fires = fires && nscc->achieved_bytes < window->bytes / 2;
		period_ns = UET_MAX(period_ns, nscc->params.period_ns);
		nscc->quick_adapt_armed = false;
	}
	if (fires) {
		uet_nscc_set_window(ccc, nscc->achieved_bytes);
		nscc->ignore_bytes = ccc->in_flight;
		nscc->quick_adapt_armed = false;
	}
	nscc->achieved_bytes = 0;
	nscc->quick_adapt_ns = now_ns + (uint64_t) period_ns;
	return fires;
}

/* Returns true if it fired, or if the mark predates the last time it did. */
static bool run_quick_adapt(struct uet_ccc *ccc, bool marked, uint64_t now_ns)
{
	struct uet_nscc *nscc = nscc_of(ccc);
	bool stale = marked && nscc->ignore_bytes;

	/* Quick adapt is the answer to incast, which credit prevents. */
	if (ccc->cms->config.cc & UET_CC_RCCC)
		return false;
	if (!stale && (now_ns < nscc->quick_adapt_ns ||
		       !end_quick_adapt_period(ccc, now_ns)))
		return false;
	nscc->increase = 0;
	nscc->unadjusted_bytes = 0;
	return true;
}

void uet_nscc_arm_quick_adapt(struct uet_ccc *ccc, bool armed, uint64_t now_ns)
{
	struct uet_nscc *nscc = nscc_of(ccc);

	if (now_ns >= nscc->quick_adapt_ns)
		nscc->quick_adapt_armed = armed;
}

bool uet_nscc_on_trim(struct uet_ccc *ccc, uint64_t now_ns)
{
	nscc_of(ccc)->quick_adapt_armed = true;
	return run_quick_adapt(ccc, true, now_ns);
}

void uet_nscc_start_fast_increase(struct uet_ccc *ccc)
{
	nscc_of(ccc)->fast = true;
}

void uet_nscc_stop_fast_increase(struct uet_ccc *ccc)
{
	nscc_of(ccc)->calm_bytes = 0;
	nscc_of(ccc)->fast = false;
}

static bool is_late(const struct uet_ccc *ccc,
		    const struct uet_nscc_sample *sample)
{
	return sample->delay_ns >= ccc->window.target_ns &&
	       !sample->delay_is_ambiguous;
}

static void increase_window(struct uet_ccc *ccc,
			    const struct uet_nscc_sample *sample)
{
	struct uet_nscc *nscc = nscc_of(ccc);
	const struct uet_nscc_params *params = &nscc->params;
	bool calm = sample->delay_ns < params->calm_ns;
	double bytes = sample->bytes;
	double headroom;

	if (is_late(ccc, sample)) {
		nscc->increase += FAIR_STEPS * params->step_bytes * bytes;
		return;
	}
	/* A whole window that met no queue shows that the path has room. */
	if (!calm) {
		uet_nscc_stop_fast_increase(ccc);
	} else if (!nscc->fast) {
		nscc->calm_bytes += sample->bytes;
		nscc->fast = nscc->calm_bytes > ccc->window.bytes;
	}
	if (nscc->fast) {
		uet_nscc_set_window(ccc, ccc->window.bytes +
						 params->fast_gain * bytes);
		return;
	}
	headroom = sample->delay_is_ambiguous && !calm
			   ? AMBIGUOUS_HEADROOM
			   : 1.0 - sample->delay_ns / ccc->window.target_ns;
	nscc->increase += PROPORTIONAL_STEPS * params->step_bytes *
			  params->delay_scale * bytes * headroom;
}

/* A decrease needs a round trip to show, so the next one waits for that. */
static bool decreased_within(const struct uet_nscc *nscc, float wait_ns,
			     uint64_t now_ns)
{
	return (float) (now_ns - nscc->decreased_ns) <= wait_ns;
}

static void decrease_window(struct uet_ccc *ccc, uint64_t now_ns)
{
	const struct uet_window *window = &ccc->window;
	struct uet_nscc *nscc = nscc_of(ccc);
	float excess_ns = window->avg_delay_ns - window->target_ns;
	double factor;

	uet_nscc_stop_fast_increase(ccc);
	if (excess_ns <= 0 ||
	    decreased_within(nscc, nscc->params.decrease_period_ns, now_ns))
		return;
	factor = 1.0 - DECREASE_GAIN * excess_ns / window->avg_delay_ns;
	uet_nscc_set_window(ccc,
			    window->bytes * UET_MAX(factor, DEEPEST_DECREASE));
	nscc->decreased_ns = now_ns;
}

void uet_nscc_cut_window(struct uet_ccc *ccc, float factor, float wait_ns,
			 uint64_t now_ns)
{
	if (decreased_within(nscc_of(ccc), wait_ns, now_ns))
		return;
	ccc->window.bytes *= factor;
	nscc_of(ccc)->decreased_ns = now_ns;
}

static void apply_increases(struct uet_ccc *ccc, bool may_grow, uint64_t now_ns)
{
	struct uet_nscc *nscc = nscc_of(ccc);
	bool due =
		(float) (now_ns - nscc->adjusted_ns) >= nscc->params.period_ns;
	double window = ccc->window.bytes;

	if (!due &&
	    nscc->unadjusted_bytes <= ADJUST_PACKETS * ccc->packet_bytes)
		return;
	window += nscc->increase / UET_MAX(window, ccc->packet_bytes);
	if (due) {
		if (may_grow)
			window += FIXED_STEPS * nscc->params.step_bytes;
		nscc->adjusted_ns = now_ns;
	}
	uet_nscc_set_window(ccc, window);
	nscc->increase = 0;
	nscc->unadjusted_bytes = 0;
}

void uet_nscc_react(struct uet_ccc *ccc, const struct uet_nscc_sample *sample,
		    uint64_t now_ns)
{
	if (run_quick_adapt(ccc, sample->marked, now_ns))
		return;
	if (!sample->marked) {
		if (sample->may_grow)
			increase_window(ccc, sample);
	} else if (is_late(ccc, sample)) {
		decrease_window(ccc, now_ns);
	}
	apply_increases(ccc, sample->may_grow, now_ns);
}
