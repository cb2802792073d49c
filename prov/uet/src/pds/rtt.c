/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Round-trip estimates, and the waits that loss recovery derives from them. */
#include "pds/peer.h"

#define MAX_SLACK 16
#define LOSSES_PER_SLACK_STEP 32
#define LOSSES_REMEMBERED 2
/* The wait for an overtaken packet, while no round trip is known. */
#define FIRST_LOSS_DELAY_NS UET_MS
/* Stamps count in this unit, and can time a quarter of a second. */
#define STAMP_UNIT_NS 8192

uint16_t uet_rtt_stamp(uint64_t now_ns)
{
	return UET_MAX((uint16_t) (now_ns / STAMP_UNIT_NS), 1);
}

uint64_t uet_rtt_stamp_age(uint16_t stamp, uint64_t now_ns)
{
	/* An arrival can seem earlier than its probe, if the clock was set. */
	int16_t units = (int16_t) (uet_rtt_stamp(now_ns) - stamp);

	return units > 0 ? (uint64_t) (units - 1) * STAMP_UNIT_NS : 0;
}

void uet_rtt_sample(struct uet_rtt *rtt, uint64_t whole_ns, uint64_t network_ns)
{
	/* A peer that was away once should not slow recovery for long. */
	uint64_t sample = UET_MIN(whole_ns, network_ns + 4 * rtt->smoothed_ns);
	uint64_t error;

	rtt->latest_ns = whole_ns;
	if (!rtt->smoothed_ns) {
		rtt->smoothed_ns = sample;
		rtt->deviation_ns = sample / 2;
		rtt->least_ns = network_ns;
		return;
	}
	error = sample > rtt->smoothed_ns ? sample - rtt->smoothed_ns
					  : rtt->smoothed_ns - sample;
	rtt->deviation_ns = (3 * rtt->deviation_ns + error) / 4;
	rtt->smoothed_ns = (7 * rtt->smoothed_ns + sample + 7) / 8;
	rtt->least_ns = UET_MIN(rtt->least_ns, network_ns);
}

uint64_t uet_rtt_loss_delay(const struct uet_rtt *rtt, bool idle)
{
	uint64_t slowest = rtt->smoothed_ns + 2 * rtt->deviation_ns;

	if (!rtt->smoothed_ns)
		return FIRST_LOSS_DELAY_NS;
	/* With nothing else to send, a wrong guess costs less than the wait. */
	if (idle && rtt->true_losses)
		return rtt->latest_ns + (1 + rtt->slack) * rtt->smoothed_ns / 4;
	return UET_MAX(slowest, rtt->latest_ns) +
	       (1 + rtt->slack) * rtt->smoothed_ns / 4;
}

uint64_t uet_rtt_answer_time(const struct uet_rtt *rtt, bool idle)
{
	uint64_t time_ns = rtt->smoothed_ns +
			   UET_MAX(4 * rtt->deviation_ns, rtt->smoothed_ns / 2);

	if (idle && rtt->true_losses)
		return UET_MIN(time_ns, rtt->latest_ns + rtt->smoothed_ns / 2);
	return time_ns;
}

void uet_rtt_on_early_probe(struct uet_rtt *rtt)
{
	rtt->true_losses -= rtt->true_losses > 0;
}

void uet_rtt_on_loss(struct uet_rtt *rtt)
{
	if (rtt->true_losses < LOSSES_REMEMBERED)
		rtt->true_losses++;
	if (rtt->slack &&
	    ++rtt->losses_since_spurious >= LOSSES_PER_SLACK_STEP) {
		rtt->slack--;
		rtt->losses_since_spurious = 0;
	}
}

void uet_rtt_on_spurious(struct uet_rtt *rtt)
{
	rtt->true_losses -= rtt->true_losses > 0;
	rtt->losses_since_spurious = 0;
	if (rtt->slack < MAX_SLACK)
		rtt->slack++;
}

bool uet_rtt_trusts_order(const struct uet_rtt *rtt)
{
	return rtt->slack < MAX_SLACK / 2;
}
