/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Credit alone protects only the last hop. Without NSCC, the receiver also
 * slows its credit when packets come marked or trimmed from further away.
 */
#include "cms/rccc.h"

/* Fewer marks come from single bad paths, which the sender can avoid. */
#define TOLERATED_SHARE 0.3F
#define LEAST_RATE_SHARE 0.2F
/* Of the core's share for one host, where that is known. */
#define LEAST_CORE_SHARE 0.9F
#define RATE_STEP 0.01F
#define MOST_CALM_ROUNDS 7

static float least_rate_share(const struct uet_cms_config *config)
{
	return config->oversubscription > 0
		       ? LEAST_CORE_SHARE / config->oversubscription
		       : LEAST_RATE_SHARE;
}

static void end_round(struct uet_cms *cms)
{
	struct uet_credit_brake *brake = &cms->brake;
	float marks = (float) brake->marked / (float) UET_MAX(brake->whole, 1);
	float trims = (float) brake->trimmed /
		      (float) (brake->whole + brake->trimmed);
	float share = brake->rate_share;

	brake->mark_share = (brake->mark_share + marks) / 2;
	if (brake->mark_share > TOLERATED_SHARE) {
		share = (share - trims) *
			(1 - (brake->mark_share - TOLERATED_SHARE) / 2);
		brake->calm_rounds = 0;
	} else if (brake->trimmed && !uet_cms_adapts(cms)) {
		share -= trims;
		brake->calm_rounds = 0;
	} else {
		share += RATE_STEP *
			 (float) (brake->marked ? 1 : 1U << brake->calm_rounds);
		brake->calm_rounds += brake->calm_rounds < MOST_CALM_ROUNDS;
	}
	brake->rate_share =
		UET_MIN(UET_MAX(share, least_rate_share(&cms->config)), 1);
	brake->whole = brake->marked = brake->trimmed = 0;
}

void uet_cms_on_arrival(struct uet_cms *cms, bool marked, bool trimmed,
			uint64_t now_ns)
{
	struct uet_credit_brake *brake = &cms->brake;
	uint64_t round_ns = uet_cms_adapts(cms)
				    ? 2 * cms->config.host_jitter_ns
				    : cms->config.base_rtt_ns * 3 / 2;

	if (cms->config.cc != UET_CC_RCCC || cms->config.oversubscription == 1)
		return;
	brake->whole += !trimmed;
	brake->marked += marked;
	brake->trimmed += trimmed;
	if (now_ns < brake->due_ns)
		return;
	if (brake->due_ns)
		end_round(cms);
	/* Uneven, so that receivers do not brake in step. */
	brake->due_ns =
		now_ns + round_ns * (96 + uet_rng_below(&cms->rng, 64)) / 128;
}
