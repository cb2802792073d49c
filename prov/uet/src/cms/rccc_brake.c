/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * RCCC's brake. Credit alone protects only the last hop, so without NSCC the
 * receiver also slows its credit when packets come marked or trimmed from the
 * core. The rule and its constants are those of htsim, the consortium's
 * simulator, except for LEAST_RATE_SHARE.
 */
#include "cms/rccc.h"

/* Fewer marks come from single bad paths, which the sender can avoid. */
#define TOLERATED_SHARE 0.3F
/* The brake stops a little below each host's share of the core. */
#define LEAST_CORE_SHARE 0.9F
/* Where that share is unknown, this suits a core oversubscribed up to 4:1. */
#define LEAST_RATE_SHARE 0.2F
/* The rate recovers by this share, doubled for each calm round in a row. */
#define RATE_STEP 0.01F
/* After so many doublings, one step restores the whole rate. */
#define MOST_CALM_ROUNDS 7
/* Rounds vary from 0.75 to 1.25, so that receivers do not brake in step. */
#define ROUND_PARTS 128
#define LEAST_ROUND_PARTS 96
#define RANDOM_ROUND_PARTS 64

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
	} else if (brake->trimmed && cms->credit.brakes_on_trims_alone) {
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
	uint32_t parts;

	if (cms->config.cc != UET_CC_RCCC || cms->config.oversubscription == 1)
		return;
	brake->whole += !trimmed;
	brake->marked += marked;
	brake->trimmed += trimmed;
	if (now_ns < brake->due_ns)
		return;
	if (brake->due_ns)
		end_round(cms);
	parts = LEAST_ROUND_PARTS +
		uet_rng_below(&cms->rng, RANDOM_ROUND_PARTS);
	brake->due_ns =
		now_ns + cms->credit.brake_round_ns * parts / ROUND_PARTS;
}
