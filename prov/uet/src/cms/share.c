/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Shares of a receiver's buffer. A receiver counts its senders and tells each
 * of them the count and its capacity, in every ACK. Each sender then keeps its
 * window within its share, so that all of them together fit.
 *
 * There are two counts. One is of those who send now, and sets the share of a
 * sender that is getting ACKs. The other is of all who sent in the last
 * seconds. It sets the share of a sender that starts again after a pause, since
 * in a parallel job the others tend to start at the same moment. Before its
 * first ACK, a sender reckons with every member of its job for the same reason.
 */
#include <math.h>

#include "cms/controller.h"

/* A sender of this much in an epoch needs a whole share. */
#define FULL_SENDER_BYTES (64 * UET_KIB)
/* With many senders it is less, or the count would lag far behind. */
#define ALL_SENDERS_BYTES ((float) UET_MIB)
/* An epoch has room for this many times that much from each sender. */
#define EPOCH_UNITS 8
/* A sender that has had this many windows has outlasted the others. */
#define EPOCH_SHARES 4
/* Numbers travel as logarithms, in these steps for each doubling. */
#define CAPACITY_STEPS 4
#define COUNT_STEPS 12
#define MOST_CAPACITY_CODE 127

static uint8_t encode(float value, float steps, uint8_t most)
{
	return (uint8_t) UET_MIN(steps * log2f(UET_MAX(value, 1)) + 0.5F, most);
}

static float decode(uint8_t code, float steps)
{
	return exp2f((float) code / steps);
}

void uet_cms_on_data(struct uet_cms *cms, struct uet_inflow *inflow,
		     uint32_t bytes, uint64_t now_ns)
{
	struct uet_senders *senders = &cms->senders;
	float count = uet_headcount_value(&senders->now);
	uint32_t share = (uint32_t) ((float) cms->rx_capacity / count);
	uint32_t unit;

	share = UET_MAX(share, cms->packet_bytes);
	unit = UET_MIN(UET_MIN(share, FULL_SENDER_BYTES),
		       UET_MAX((uint32_t) (ALL_SENDERS_BYTES / count),
			       cms->packet_bytes));
	uet_slow_headcount_add(&senders->recent, &inflow->recent, bytes, unit,
			       now_ns);
	senders->epoch_bytes += bytes;
	if (uet_headcount_add(&senders->now, &inflow->now, bytes, unit) /
			    EPOCH_SHARES <
		    share &&
	    (float) senders->epoch_bytes < EPOCH_UNITS * (float) unit * count)
		return;
	uet_headcount_end_epoch(&senders->now);
	senders->epoch_bytes = 0;
}

struct uet_crowding uet_cms_crowding(struct uet_cms *cms)
{
	struct uet_senders *senders = &cms->senders;
	float now = uet_headcount_value(&senders->now);
	float recent =
		UET_MAX(uet_headcount_value(&senders->recent.headcount), now);

	/* The counts seldom change, and logarithms would slow every ACK. */
	if (now == senders->told_now && recent == senders->told_recent)
		return senders->told;
	senders->told_now = now;
	senders->told_recent = recent;
	senders->told = (struct uet_crowding){
		.capacity = encode((float) cms->rx_capacity, CAPACITY_STEPS,
				   MOST_CAPACITY_CODE),
		.senders = encode(now, COUNT_STEPS, UINT8_MAX),
		.recent_senders = encode(recent, COUNT_STEPS, UINT8_MAX),
	};
	return senders->told;
}

void uet_cms_set_capacity(struct uet_cms *cms, uint32_t rx_capacity)
{
	cms->rx_capacity = rx_capacity;
	cms->senders.told_now = 0;
}

uint64_t uet_cms_wanted_capacity(const struct uet_cms *cms)
{
	return (uint64_t) (uet_headcount_value(&cms->senders.recent.headcount) *
			   FULL_SENDER_BYTES);
}

/* A sender that is alone is held to the buffer by its controller. */
static void set_rivals(struct uet_ccc *ccc, uint8_t code)
{
	struct uet_share *share = &ccc->share;
	/* Bytes on their way, for half a round trip, need no buffer yet. */
	float room = (float) ccc->peer_capacity +
		     ccc->cms->bytes_per_ns * ccc->window.base_rtt_ns / 2;

	share->code_in_use = code;
	share->bytes =
		code && ccc->peer_capacity
			? (uint32_t) (room / decode(code, COUNT_STEPS)) + 1
			: 0;
}

void uet_ccc_expect_senders(struct uet_ccc *ccc, size_t count)
{
	if (!ccc->share.told.capacity)
		set_rivals(ccc, encode((float) count, COUNT_STEPS, UINT8_MAX));
}

void uet_ccc_on_crowding(struct uet_ccc *ccc, struct uet_crowding told,
			 uint64_t now_ns)
{
	struct uet_share *share = &ccc->share;
	bool resized = told.capacity != share->told.capacity;

	if (told.senders != share->told.senders)
		share->senders = decode(told.senders, COUNT_STEPS);
	share->told = told;
	share->told_ns = now_ns;
	if (resized) {
		const struct uet_controller_ops *controller =
			ccc->cms->config.controller;

		ccc->peer_capacity =
			(uint32_t) decode(told.capacity, CAPACITY_STEPS);
		if (controller->on_peer_limits)
			controller->on_peer_limits(ccc, ccc->packet_bytes);
	}
	/*
	 * The receiver has not yet counted the senders that wait in its buffer,
	 * so one ACK doubles a share at most.
	 */
	if (resized || told.senders != share->code_in_use)
		set_rivals(ccc, UET_MAX(told.senders,
					share->code_in_use - COUNT_STEPS));
}

void uet_share_on_restart(struct uet_ccc *ccc, uint64_t now_ns)
{
	const struct uet_share *share = &ccc->share;

	if ((float) (now_ns - share->told_ns) >
	    ccc->window.base_rtt_ns + ccc->window.target_ns)
		set_rivals(ccc, share->told.recent_senders);
}
