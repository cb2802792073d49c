/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The floor of the adaptive controller's window: the least that NSCC may set.
 *
 * Delay alone takes the window down to one packet. Below that, packets are
 * paced by a timer, which is less steady than sending one for each ACK. So it
 * goes lower only by losses and marks, or if so many send to the peer that a
 * packet from each would make a long queue.
 *
 * A queue that stays long while we send next to nothing is kept full by TCP or
 * its like, and yielding to its delay would starve us. Until it drains, the
 * floor therefore grows and shrinks by losses alone, as TCP's window does.
 */
#include "cms/adaptive.h"

/* One packet in 16 round trips still brings the feedback to recover by. */
#define LEAST_PACKETS (1.0F / 16)
/* The packets that all senders to one peer may keep in flight despite delay, */
#define SHARED_PACKETS 2
/* and despite loss. */
#define LEAST_SHARED_PACKETS 0.5F
/* The packets that a floor below one takes to gain a whole one. */
#define RECOVERY_PACKETS 32
/* Losses within a round trip, and at least this long, count as one. */
#define LEAST_CUT_GAP_JITTERS 2

/*
 * A sample shows starvation if its delay is above any target, so that our own
 * flows do not set each other off, and if the window rounds to one packet.
 */
#define STARVED_JITTERS 4.5F
#define STARVED_CROWDED_TARGETS 2
#define STARVED_PACKETS 1.5F
/* So many such samples outlast a passing burst, and start the competition. */
#define STARVED_SAMPLES 24
/* One sample with less delay cancels this many, so a mixed run never does. */
#define RELIEF_SAMPLES 4
/*
 * A competing floor gains a quarter of what Reno does in a round trip, and less
 * above MODEST_PACKETS: the aim is a share of the link, not the larger one.
 */
#define COMPETING_GAIN_PACKETS 0.25F
#define MODEST_PACKETS 3

/* Unlike the noise, it is never small: TCP's queues take milliseconds. */
static float short_delay_ns(const struct uet_ccc *ccc)
{
	return UET_MAX(ccc->jitter->ns, (float) UET_CMS_MOST_NOISE_NS);
}

static float floor_packets(struct uet_ccc *ccc)
{
	return uet_adaptive_of(ccc)->nscc.min_window /
	       (float) ccc->packet_bytes;
}

/* The floor in packets, where only delay is to be heeded. */
static float usual_packets(const struct uet_ccc *ccc)
{
	return ccc->share.senders > UET_ADAPTIVE_FEW_SENDERS
		       ? SHARED_PACKETS / ccc->share.senders
		       : 1;
}

static void set_floor(struct uet_ccc *ccc, float packets)
{
	float least = uet_adaptive_is_crowded(ccc)
			      ? LEAST_SHARED_PACKETS / ccc->share.senders
			      : LEAST_PACKETS;
	float bytes = UET_MAX(packets, UET_MIN(least, LEAST_PACKETS)) *
		      (float) ccc->packet_bytes;

	uet_nscc_set_min_window(ccc, UET_MIN(bytes, ccc->window.max_bytes));
}

static float starved_delay_ns(struct uet_ccc *ccc)
{
	float crowded_ns = uet_adaptive_is_crowded(ccc)
				   ? uet_adaptive_crowded_target_ns(ccc)
				   : 0;

	return UET_MAX(STARVED_JITTERS * short_delay_ns(ccc),
		       STARVED_CROWDED_TARGETS * crowded_ns);
}

/* Counts this sample, and returns true while we must compete with TCP. */
static bool track_starvation(struct uet_ccc *ccc, float delay_ns)
{
	float jitter_ns = short_delay_ns(ccc);
	uint8_t *starved = &uet_adaptive_of(ccc)->starved_samples;

	if (*starved == STARVED_SAMPLES && delay_ns >= jitter_ns)
		return true;
	if (delay_ns < jitter_ns ||
	    ccc->window.bytes > STARVED_PACKETS * usual_packets(ccc) *
					(float) ccc->packet_bytes)
		*starved = 0;
	else if (delay_ns > starved_delay_ns(ccc))
		++*starved;
	else
		*starved -= UET_MIN(*starved, RELIEF_SAMPLES);
	return false;
}

/*
 * What a competing floor gains for each packet delivered. The gain falls off
 * faster than TCP's, since a full queue drops more of TCP's bursts than of our
 * evenly clocked packets.
 */
static float competing_gain(float packets)
{
	float restraint = UET_MIN(MODEST_PACKETS / packets, 1);

	return COMPETING_GAIN_PACKETS * restraint * restraint *
	       UET_MIN(1 / packets, packets);
}

void uet_adaptive_floor_on_ack(struct uet_ccc *ccc,
			       const struct uet_nscc_sample *sample)
{
	float packet = (float) ccc->packet_bytes;
	float acked = (float) sample->bytes / packet;
	float packets = floor_packets(ccc);

	/* With marks to go by, the floor only slows the window's descent. */
	if (uet_adaptive_of(ccc)->sees_ecn)
		set_floor(
			ccc,
			UET_ADAPTIVE_LOSS_CUT *
				UET_MIN((float) ccc->window.bytes / packet, 1));
	else if (!track_starvation(ccc, sample->delay_ns))
		set_floor(ccc, UET_MIN(packets + acked / RECOVERY_PACKETS,
				       usual_packets(ccc)));
	else if (sample->may_grow)
		set_floor(ccc, packets + acked * competing_gain(packets));
}

void uet_adaptive_floor_on_loss(struct uet_ccc *ccc, uint64_t now_ns)
{
	struct uet_adaptive *self = uet_adaptive_of(ccc);
	float jitter_ns = short_delay_ns(ccc);
	float gap_ns = UET_MAX(self->rtt_ns, LEAST_CUT_GAP_JITTERS * jitter_ns);

	if ((float) (now_ns - self->floor_cut_ns) <= gap_ns)
		return;
	self->floor_cut_ns = now_ns;
	set_floor(ccc, floor_packets(ccc) * UET_ADAPTIVE_LOSS_CUT);
}
