/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "cms/nscc.h"

#define PROPORTIONAL_STEPS 4.0
#define FAIR_STEPS 5.0
#define FIXED_STEPS 0.15
#define DECREASE_GAIN 0.8
#define DEEPEST_DECREASE 0.5
#define ADJUST_PACKETS 8
#define QUICK_ADAPT_GATE 8
#define QUICK_ADAPT_TARGETS 4
#define AVERAGE_GAIN 0.0125F

void uet_nscc_configure(struct uet_ccc *ccc)
{
	const struct uet_cms *cms = ccc->cms;
	float rtt_ns = (float) cms->config.base_rtt_ns;
	float packet = (float) ccc->packet_bytes;
	float bdp = cms->bytes_per_ns * rtt_ns;
	float target_ns = cms->sees_trims ? 0.75F * rtt_ns : rtt_ns;

	ccc->nscc.params = (struct uet_nscc_params){
		.min_window = packet,
		.max_window = UET_MAX(1.5F * bdp, packet),
		.target_ns = target_ns,
		.calm_ns = (float) UET_US,
		.period_ns = rtt_ns,
		.step_bytes = packet * bdp / UET_NSCC_REFERENCE_BDP,
		.delay_scale = target_ns / UET_NSCC_REFERENCE_RTT_NS,
		.fast_gain = 0.25F * bdp / UET_NSCC_REFERENCE_BDP,
	};
	ccc->nscc.base_rtt_ns = rtt_ns;
	ccc->nscc.window = ccc->nscc.params.max_window;
}

void uet_nscc_set_window(struct uet_nscc *nscc, double window)
{
	window = UET_MAX(window, nscc->params.min_window);
	nscc->window = UET_MIN(window, nscc->params.max_window);
}

void uet_nscc_skip(struct uet_nscc *nscc, uint32_t bytes)
{
	nscc->ignore_bytes -= UET_MIN(nscc->ignore_bytes, bytes);
}

void uet_nscc_count(struct uet_ccc *ccc, const struct uet_cms_ack *ack)
{
	struct uet_nscc *nscc = &ccc->nscc;

	uet_nscc_skip(nscc, ack->bytes);
	nscc->unadjusted_bytes += ack->bytes;
	nscc->achieved_bytes += ack->bytes;
	if (uet_unlikely(ack->penalty)) {
		uint64_t cut = (uint64_t) ack->penalty * ack->bytes / 128;

		if (nscc->saved_window == 0)
			nscc->saved_window = (float) nscc->window;
		uet_nscc_set_window(nscc,
				    UET_MIN(nscc->window, ccc->in_flight) -
					    (double) cut);
	} else if (uet_unlikely(ack->restore) && nscc->saved_window > 0) {
		uet_nscc_set_window(nscc, nscc->saved_window);
		nscc->saved_window = 0;
	}
}

/* Ends a period; true if the window became what the period delivered. */
static bool quick_adapt_judge(struct uet_ccc *ccc, uint64_t now_ns)
{
	struct uet_nscc *nscc = &ccc->nscc;
	float period_ns = nscc->base_rtt_ns + nscc->params.target_ns;
	bool fires = nscc->quick_adapt_ns && nscc->quick_adapt_armed &&
		     (float) nscc->achieved_bytes <
			     nscc->params.max_window / QUICK_ADAPT_GATE;

	if (uet_cms_adapts(ccc->cms)) {
		/* A window that is small already is not in that trouble. */
		fires = fires && nscc->achieved_bytes < nscc->window / 2;
		period_ns = UET_MAX(period_ns, nscc->params.period_ns);
		nscc->quick_adapt_armed = false;
	}
	if (fires) {
		uet_nscc_set_window(nscc, nscc->achieved_bytes);
		nscc->ignore_bytes = ccc->in_flight;
		nscc->quick_adapt_armed = false;
	}
	nscc->achieved_bytes = 0;
	nscc->quick_adapt_ns = now_ns + (uint64_t) period_ns;
	return fires;
}

bool uet_nscc_quick_adapt(struct uet_ccc *ccc, bool marked, uint64_t now_ns)
{
	struct uet_nscc *nscc = &ccc->nscc;
	bool muted = marked && nscc->ignore_bytes;

	if (ccc->cms->config.cc & UET_CC_RCCC)
		return false;
	if (!muted &&
	    (now_ns < nscc->quick_adapt_ns || !quick_adapt_judge(ccc, now_ns)))
		return false;
	nscc->increase = 0;
	nscc->unadjusted_bytes = 0;
	return true;
}

static void leave_fast_mode(struct uet_nscc *nscc)
{
	nscc->calm_bytes = 0;
	nscc->fast = false;
}

static void increase(struct uet_nscc *nscc,
		     const struct uet_nscc_sample *sample)
{
	const struct uet_nscc_params *params = &nscc->params;
	double bytes = sample->bytes;

	if (sample->delay_ns >= params->target_ns) {
		nscc->increase += FAIR_STEPS * params->step_bytes * bytes;
		return;
	}
	if (sample->delay_ns >= params->calm_ns) {
		leave_fast_mode(nscc);
	} else if (!nscc->fast) {
		nscc->calm_bytes += sample->bytes;
		nscc->fast = nscc->calm_bytes > nscc->window;
	}
	if (nscc->fast)
		uet_nscc_set_window(nscc,
				    nscc->window + params->fast_gain * bytes);
	else
		nscc->increase += PROPORTIONAL_STEPS * params->step_bytes *
				  params->delay_scale * bytes *
				  (1.0 - sample->delay_ns / params->target_ns);
}

static void decrease(struct uet_ccc *ccc, uint64_t now_ns)
{
	struct uet_nscc *nscc = &ccc->nscc;
	float excess_ns = nscc->avg_delay_ns - nscc->params.target_ns;
	float wait_ns = uet_cms_adapts(ccc->cms) ? nscc->params.period_ns
						 : nscc->base_rtt_ns;
	double factor;

	leave_fast_mode(nscc);
	if (excess_ns <= 0 || (float) (now_ns - nscc->decreased_ns) <= wait_ns)
		return;
	factor = 1.0 - DECREASE_GAIN * excess_ns / nscc->avg_delay_ns;
	uet_nscc_set_window(nscc,
			    nscc->window * UET_MAX(factor, DEEPEST_DECREASE));
	nscc->decreased_ns = now_ns;
}

static void fulfil(struct uet_ccc *ccc, bool may_grow, uint64_t now_ns)
{
	struct uet_nscc *nscc = &ccc->nscc;
	bool due =
		(float) (now_ns - nscc->adjusted_ns) >= nscc->params.period_ns;
	double window = nscc->window;

	if (!due &&
	    nscc->unadjusted_bytes <= ADJUST_PACKETS * ccc->packet_bytes)
		return;
	window += nscc->increase / UET_MAX(window, ccc->packet_bytes);
	if (due) {
		if (may_grow)
			window += FIXED_STEPS * nscc->params.step_bytes;
		nscc->adjusted_ns = now_ns;
	}
	uet_nscc_set_window(nscc, window);
	nscc->increase = 0;
	nscc->unadjusted_bytes = 0;
}

void uet_nscc_react(struct uet_ccc *ccc, const struct uet_nscc_sample *sample,
		    uint64_t now_ns)
{
	struct uet_nscc *nscc = &ccc->nscc;

	if (uet_nscc_quick_adapt(ccc, sample->marked, now_ns))
		return;
	if (!sample->marked) {
		if (sample->may_grow)
			increase(nscc, sample);
	} else if (sample->delay_ns >= nscc->params.target_ns) {
		decrease(ccc, now_ns);
	}
	fulfil(ccc, sample->may_grow, now_ns);
}

static void average_delay(struct uet_nscc *nscc, float delay_ns)
{
	nscc->avg_delay_ns += AVERAGE_GAIN * (delay_ns - nscc->avg_delay_ns);
}

void uet_nscc_on_ack(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
		     uint64_t now_ns)
{
	struct uet_nscc *nscc = &ccc->nscc;
	struct uet_nscc_params *params = &nscc->params;
	float rtt_ns = (float) ack->rtt_ns;
	struct uet_nscc_sample sample = {
		.bytes = ack->bytes,
		.marked = ack->marked,
		.may_grow = !ack->penalty,
	};

	uet_nscc_count(ccc, ack);
	if (!ack->rtt_ns)
		return;
	if (rtt_ns < nscc->base_rtt_ns) {
		nscc->base_rtt_ns = rtt_ns;
		params->max_window =
			UET_MAX(1.5F * ccc->cms->bytes_per_ns * rtt_ns,
				params->min_window);
	}
	sample.delay_ns = rtt_ns - nscc->base_rtt_ns;
	/* Late yet unmarked: one path's queue, which has drained since. */
	if (!ack->marked && sample.delay_ns > params->target_ns)
		average_delay(nscc, nscc->base_rtt_ns / 4);
	else
		average_delay(nscc, sample.delay_ns);
	if (!ccc->cms->sees_trims && now_ns >= nscc->quick_adapt_ns)
		nscc->quick_adapt_armed =
			sample.delay_ns >
			QUICK_ADAPT_TARGETS * params->target_ns;
	uet_nscc_react(ccc, &sample, now_ns);
}

void uet_nscc_on_loss(struct uet_ccc *ccc, bool trimmed, uint32_t bytes,
		      uint64_t now_ns)
{
	struct uet_nscc *nscc = &ccc->nscc;

	uet_nscc_skip(nscc, bytes);
	if (trimmed) {
		average_delay(nscc, (float) ccc->cms->config.base_rtt_ns);
		nscc->quick_adapt_armed = true;
		if (uet_nscc_quick_adapt(ccc, true, now_ns))
			return;
	}
	uet_nscc_set_window(nscc, nscc->window - bytes);
}
