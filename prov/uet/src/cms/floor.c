/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Delay alone takes the window down to one packet. Only losses and marks take
 * it lower, where it becomes a pace: that needs timers, and an ACK clock is
 * steadier.
 *
 * A queue that stays long while we send next to nothing is kept so by TCP or
 * its like, and yielding to it would starve us. Until it drains, the floor is
 * therefore a window that heeds nothing but losses, as theirs do.
 */
#include "cms/floor.h"

#define LEAST_PACKETS (1.0F / 16)
/* The packets that a floor below one takes to gain a whole one. */
#define RECOVERY_PACKETS 32

/* Above any target, so that our own flows do not set each other off. */
#define STARVED_JITTERS 4.5F
#define STARVED_PACKETS 1.5F
#define STARVED_SAMPLES 24
#define RELIEF_SAMPLES 4
/* In a round trip, while the floor is modest. */
#define COMPETING_GAIN_PACKETS 0.25F
#define MODEST_PACKETS 3

static float floor_packets(const struct uet_ccc *ccc)
{
	return ccc->nscc.params.min_window / (float) ccc->packet_bytes;
}

static void set_floor(struct uet_ccc *ccc, float packets)
{
	float bytes =
		UET_MAX(packets, LEAST_PACKETS) * (float) ccc->packet_bytes;

	ccc->nscc.params.min_window =
		UET_MIN(bytes, ccc->nscc.params.max_window);
}

static bool must_compete(struct uet_ccc *ccc, float delay_ns)
{
	float jitter_ns = (float) ccc->cms->config.host_jitter_ns;
	uint8_t *starved = &ccc->adapt.starved;

	if (*starved == STARVED_SAMPLES && delay_ns >= jitter_ns)
		return true;
	if (delay_ns < jitter_ns ||
	    ccc->nscc.window > STARVED_PACKETS * (float) ccc->packet_bytes)
		*starved = 0;
	else if (delay_ns > STARVED_JITTERS * jitter_ns)
		++*starved;
	else
		*starved -= UET_MIN(*starved, RELIEF_SAMPLES);
	return false;
}

/*
 * For each packet delivered. It falls off faster than TCP's, since a full queue
 * drops more of TCP's bursts than of our evenly clocked packets.
 */
static float competing_gain(float packets)
{
	float restraint = UET_MIN(MODEST_PACKETS / packets, 1);

	return COMPETING_GAIN_PACKETS * restraint * restraint *
	       UET_MIN(1 / packets, packets);
}

void uet_floor_on_ack(struct uet_ccc *ccc, const struct uet_nscc_sample *sample)
{
	float acked = (float) sample->bytes / (float) ccc->packet_bytes;
	float packets = floor_packets(ccc);

	/* With marks to go by, the floor only slows the descent. */
	if (ccc->adapt.sees_ecn)
		set_floor(ccc,
			  UET_FLOOR_LOSS_CUT *
				  UET_MIN((float) ccc->nscc.window /
						  (float) ccc->packet_bytes,
					  1));
	else if (!must_compete(ccc, sample->delay_ns))
		set_floor(ccc, UET_MIN(packets + acked / RECOVERY_PACKETS, 1));
	else if (sample->may_grow)
		set_floor(ccc, packets + acked * competing_gain(packets));
}

void uet_floor_on_loss(struct uet_ccc *ccc, uint64_t now_ns)
{
	float rtt_ns = UET_MAX(ccc->adapt.rtt_ns,
			       2 * (float) ccc->cms->config.host_jitter_ns);

	if ((float) (now_ns - ccc->adapt.floor_cut_ns) <= rtt_ns)
		return;
	ccc->adapt.floor_cut_ns = now_ns;
	set_floor(ccc, floor_packets(ccc) * UET_FLOOR_LOSS_CUT);
}
