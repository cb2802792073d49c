/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The default controller: NSCC for software hosts on an unknown network.
 *
 * NSCC assumes a known link speed and base RTT, ECN in every switch and hosts
 * that never pause. Here each context measures instead, and once per round
 * trip derives NSCC's parameters from what it found:
 *
 * - The target delay never falls below the hosts' own delays: see jitter.c.
 * - The gains follow the window and not the link's bandwidth-delay product, so
 *   they suit a window of one packet as well as one of ten thousand.
 * - While marks are absent or rare, a delay above the target counts as one.
 * - Not every loss is congestion: see adaptive_loss.c.
 * - Windows below one packet are paced: see adaptive_pace.c.
 * - The least window moves: see adaptive_floor.c.
 * - Marks are not always believed: see adaptive_marks.c.
 * - Senders to one receiver converge on even rates: see adaptive_fair.c.
 */
#include "cms/adaptive.h"

#include <math.h>

/* The first window's lower bounds. Modest messages need no second trip. */
#define FIRST_WINDOW_PACKETS 8
#define FIRST_WINDOW_BYTES 32768.0F
#define LEAST_FIRST_WINDOW_PART 0.25F
/* A slow link needs this much room, or its paths fall idle by turns. */
#define LEAST_MAX_WINDOW_PACKETS 40
/* Windows must fit the 32-bit counts of bytes, with room to overdraw. */
#define WINDOW_LIMIT_BYTES 1e9F

/* The base RTT is a minimum over this long, in which a queue should empty. */
#define BASE_RTT_EPOCH_NS (10 * UET_SEC)
/* It rises by this factor at most, since a standing queue may be the cause. */
#define BASE_RTT_MAX_RISE 2
/* ACKs that come in a bunch overstate the rate, so it rises no faster. */
#define RATE_MAX_RISE 2
/* It falls by this share of the error, so one slow round trip does little. */
#define RATE_FALL_GAIN 0.25F

/* Averages span the bytes in flight, but no fewer than this many ACKs. */
#define LEAST_AVERAGED_ACKS 4
/* A stalled host makes one sample arbitrarily late, so both are clipped. */
#define DELAY_CLIP_TARGETS 4
#define RTT_CLIP_RTTS 4

/* What gathers during a pause must drain after it, which adds to its delay. */
#define TARGET_JITTERS 1.5F
/* On a slow path the target grows by these packets' time, within bounds. */
#define SLOW_TARGET_PACKETS 32
#define MOST_SLOW_TARGET_NS (500.0F * UET_US)
/* Each of these waits for a packet's last byte before it sends the first. */
#define FORWARDING_HOPS 3
/*
 * A delay below this share of the target counts as none. It is larger at the
 * start, so that a little jitter does not end the doubling early.
 */
#define CALM_SHARE 0.125F
#define STARTING_CALM_SHARE 0.5F
/* At the start the window doubles in each round trip, as in TCP. */
#define STARTING_FAST_GAIN 1.0F
#define TINY_WINDOW_PACKETS 4
/* The additive step is half a packet at a window of this many. */
#define HALF_STEP_PACKETS 4
/* The root is divided by this, so it leads from 64 packets upwards. */
#define ROOT_STEP_DIVISOR 8

/*
 * A window that is not in use has not been tested, and must not grow. Once it
 * was full, it may grow in that round trip and the next, when the ACKs come.
 */
#define GROWTH_ROUNDS 2

/* No delay, however long, leaves less than this part of a window. */
#define DEEPEST_CUT 0.125F
/* With fewer marks than this, the queue is in a switch that does not mark. */
#define RARE_MARK_SHARE 0.01F

/* A window should cover this many bursts, hence paths. */
#define BURSTS_PER_WINDOW 32
/* But a burst that the path clears in this part of the jitter is harmless. */
#define BURSTS_PER_JITTER 8
/* Waiting for a whole burst's room leaves at most 1 / this of a window idle. */
#define IDLE_WINDOW_DIVISOR 4

/* What may be sent to a peer of which nothing is known. */
static float first_window(const struct uet_ccc *ccc)
{
	float window = ccc->cms->bytes_per_ns * UET_NSCC_REFERENCE_RTT_NS;

	window = UET_MAX(window, FIRST_WINDOW_BYTES);
	return UET_MAX(window,
		       (float) (FIRST_WINDOW_PACKETS * ccc->packet_bytes));
}

static float max_window(struct uet_ccc *ccc)
{
	float packet = (float) ccc->packet_bytes;
	float base_rtt_ns = ccc->window.base_rtt_ns;
	float rate = UET_MAX(ccc->cms->bytes_per_ns,
			     uet_adaptive_of(ccc)->bytes_per_ns);
	float most = UET_NSCC_MAX_WINDOW_BDPS * rate *
		     UET_MAX(base_rtt_ns, uet_adaptive_noise_ns(ccc));

	most = UET_MAX(most, LEAST_MAX_WINDOW_PACKETS * packet);
	most = UET_MAX(most, first_window(ccc));
	/* Bytes on their way, for half a round trip, need no buffer yet. */
	if (ccc->peer_capacity)
		most = UET_MIN(most, (float) ccc->peer_capacity +
					     rate * base_rtt_ns / 2);
	return UET_MIN(UET_MAX(most, packet), WINDOW_LIMIT_BYTES);
}

static uint32_t burst_bytes(struct uet_ccc *ccc)
{
	const struct uet_adaptive *self = uet_adaptive_of(ccc);
	float window = (float) ccc->window.bytes;
	float bytes = self->bytes_per_ns * uet_adaptive_noise_ns(ccc) /
		      BURSTS_PER_JITTER;
	uint32_t packets;

	/* A fabric that marks has shown that its queues are short. */
	if (self->sees_ecn || bytes < window / BURSTS_PER_WINDOW)
		bytes = window / BURSTS_PER_WINDOW;
	packets = (uint32_t) UET_MIN(bytes, window) / ccc->packet_bytes;
	packets = UET_MIN(packets, ccc->cms->burst_packets);
	return UET_MAX(packets, 1) * ccc->packet_bytes;
}

/*
 * The step is about a packet for windows near the specification's, since equal
 * steps make shares converge. For much smaller or larger windows it follows
 * their square root.
 */
static float step_bytes(float window, float packet)
{
	return UET_MAX(packet * window / (window + HALF_STEP_PACKETS * packet),
		       sqrtf(window * packet) / ROOT_STEP_DIVISOR);
}

static bool marks_steer(const struct uet_adaptive *self)
{
	return self->mark_share >= RARE_MARK_SHARE;
}

static float usual_target_ns(struct uet_ccc *ccc)
{
	float base_rtt_ns = ccc->window.base_rtt_ns;

	/* Waits are multiples of the target, so it must never be 0. */
	if (base_rtt_ns == 0)
		base_rtt_ns = UET_NSCC_REFERENCE_RTT_NS;
	if (marks_steer(uet_adaptive_of(ccc)))
		return UET_MAX(base_rtt_ns, ccc->jitter->ns);
	return UET_MAX(UET_MAX(base_rtt_ns, ccc->cms->noise_ns),
		       TARGET_JITTERS * ccc->jitter->ns);
}

float uet_adaptive_slow_target_ns(const struct uet_ccc *ccc, float bytes_per_ns)
{
	return UET_MIN(MOST_SLOW_TARGET_NS, SLOW_TARGET_PACKETS *
						    (float) ccc->packet_bytes /
						    bytes_per_ns);
}

/* A full packet takes this much longer than one that set the base RTT may. */
static float forwarding_ns(const struct uet_ccc *ccc)
{
	return UET_MIN(MOST_SLOW_TARGET_NS, FORWARDING_HOPS *
						    (float) ccc->packet_bytes /
						    ccc->cms->bytes_per_ns);
}

/* Derives NSCC's parameters and the burst size from what is known now. */
static void retune(struct uet_ccc *ccc)
{
	const struct uet_adaptive *self = uet_adaptive_of(ccc);
	float packet = (float) ccc->packet_bytes;
	float target_ns = usual_target_ns(ccc);
	struct uet_nscc_params params = {
		.calm_ns = target_ns *
			   (self->starting ? STARTING_CALM_SHARE : CALM_SHARE),
		.period_ns = self->rtt_ns,
		.decrease_period_ns = self->rtt_ns,
		.delay_scale = 1,
		.fast_gain = self->starting ? STARTING_FAST_GAIN
					    : UET_NSCC_FAST_GAIN,
		.cautious_quick_adapt = true,
	};

	/* Without marks to steer by, only queues keep every path busy. */
	if (uet_adaptive_in_unmarked_crowd(ccc))
		target_ns = UET_MAX(target_ns, forwarding_ns(ccc));
	else if (!self->sees_ecn)
		target_ns +=
			uet_adaptive_slow_target_ns(ccc, self->bytes_per_ns);
	if (marks_steer(self))
		target_ns *= uet_adaptive_fair_tolerance(ccc);
	uet_nscc_set_max_window(ccc, max_window(ccc));
	uet_nscc_set_window(ccc, ccc->window.bytes);
	params.step_bytes = step_bytes((float) ccc->window.bytes, packet);
	uet_nscc_tune(ccc, target_ns, &params);
	ccc->burst_bytes = burst_bytes(ccc);
}

static void adaptive_init(struct uet_ccc *ccc, uint64_t now_ns)
{
	*uet_adaptive_of(ccc) = (struct uet_adaptive){
		.round_ns = now_ns,
		.epoch_ns = now_ns,
		.bytes_per_ns = ccc->cms->bytes_per_ns,
		.starting = true,
	};
	uet_nscc_init(ccc, now_ns);
	uet_nscc_set_min_window(ccc, (float) ccc->packet_bytes);
	uet_nscc_set_max_window(ccc, max_window(ccc));
	uet_nscc_set_window(ccc, first_window(ccc));
	retune(ccc);
}

/* The floor stays the same number of packets. */
static void adaptive_on_peer_limits(struct uet_ccc *ccc,
				    uint32_t old_packet_bytes)
{
	float scale = (float) ccc->packet_bytes / (float) old_packet_bytes;

	uet_nscc_set_min_window(ccc,
				uet_adaptive_of(ccc)->nscc.min_window * scale);
	retune(ccc);
}

/*
 * The window is rounded to the nearest packet. With nothing in flight one may
 * always leave, since no ACK would come to open the window.
 */
static int64_t adaptive_room(const struct uet_ccc *ccc)
{
	int64_t room = (int64_t) ccc->window.bytes - ccc->in_flight;

	return UET_MAX(room - ccc->packet_bytes / 2, !ccc->in_flight);
}

/* Each burst costs a system call, so a sender waits for room for a full one. */
static int64_t adaptive_least_room(const struct uet_ccc *ccc)
{
	int64_t burst = UET_MIN(ccc->burst_bytes, (int64_t) ccc->window.bytes /
							  IDLE_WINDOW_DIVISOR);

	return UET_MAX(burst - ccc->packet_bytes, 1);
}

static void adaptive_on_window_limited(struct uet_ccc *ccc)
{
	uet_adaptive_of(ccc)->growth_rounds = GROWTH_ROUNDS;
	uet_adaptive_of(ccc)->was_limited = true;
}

static void adaptive_on_send(struct uet_ccc *ccc, uint32_t bytes,
			     uint64_t now_ns)
{
	struct uet_adaptive *self = uet_adaptive_of(ccc);

	/* The first send of a FEP is what shows how slow its host is. */
	if (uet_unlikely(ccc->window.target_ns < ccc->cms->noise_ns) &&
	    ccc->window.base_rtt_ns == 0)
		retune(ccc);
	/* Time spent idle must not lower the rate measured in this round. */
	if (!ccc->in_flight && !self->round_bytes)
		self->round_ns = now_ns;
	if (uet_unlikely(ccc->window.bytes < bytes) &&
	    (ccc->cms->config.cc & UET_CC_NSCC))
		uet_adaptive_pace(ccc, bytes, now_ns);
}

/* Keeps the minimum of the last epoch or two, so a longer route is learnt. */
static void track_base_rtt(struct uet_ccc *ccc, float rtt_ns, uint64_t now_ns)
{
	struct uet_adaptive *self = uet_adaptive_of(ccc);
	float base_rtt_ns = ccc->window.base_rtt_ns;

	if (self->next_base_rtt_ns == 0 || rtt_ns < self->next_base_rtt_ns)
		self->next_base_rtt_ns = rtt_ns;
	if (uet_unlikely(base_rtt_ns == 0)) {
		uet_nscc_set_base_rtt(ccc, rtt_ns);
		self->rtt_ns = rtt_ns;
		retune(ccc);
	} else if (rtt_ns < base_rtt_ns) {
		uet_nscc_set_base_rtt(ccc, rtt_ns);
	} else if (now_ns - self->epoch_ns > BASE_RTT_EPOCH_NS) {
		uet_nscc_set_base_rtt(ccc,
				      UET_MIN(self->next_base_rtt_ns,
					      BASE_RTT_MAX_RISE * base_rtt_ns));
		self->next_base_rtt_ns = 0;
		self->epoch_ns = now_ns;
	}
}

static void end_round(struct uet_ccc *ccc, uint64_t now_ns)
{
	struct uet_adaptive *self = uet_adaptive_of(ccc);
	float rate =
		(float) self->round_bytes / (float) (now_ns - self->round_ns);
	float excess_marks = self->mark_share - UET_ADAPTIVE_HEAVY_MARK_SHARE;

	/* Without a queue, a low rate only shows that we had little to send. */
	if (rate > self->bytes_per_ns)
		self->bytes_per_ns =
			UET_MIN(rate, RATE_MAX_RISE * self->bytes_per_ns);
	else if (ccc->window.avg_delay_ns >= ccc->window.target_ns)
		self->bytes_per_ns +=
			(rate - self->bytes_per_ns) * RATE_FALL_GAIN;
	/*
	 * Short queues mark long before they reach our target delay. As in
	 * DCTCP (RFC 8257), the cut is half of the share, here of its excess.
	 */
	if (excess_marks > 0)
		uet_nscc_cut_window(ccc, 1 - excess_marks / 2, self->rtt_ns,
				    now_ns);
	if (marks_steer(self))
		uet_adaptive_fair_on_round(ccc);
	if (self->growth_rounds)
		self->growth_rounds--;
	self->round_ns = now_ns;
	self->round_bytes = 0;
	uet_jitter_now(ccc->jitter, now_ns);
	retune(ccc);
}

static void update_averages(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
			    float delay_ns)
{
	struct uet_adaptive *self = uet_adaptive_of(ccc);
	float target_ns = ccc->window.target_ns;
	float gain =
		(float) ack->bytes /
		(float) (ccc->in_flight + LEAST_AVERAGED_ACKS * ack->bytes + 1);
	float rtt_ns = UET_MIN((float) ack->rtt_ns,
			       RTT_CLIP_RTTS * self->rtt_ns + target_ns);

	uet_nscc_average_delay(
		ccc, UET_MIN(delay_ns, DELAY_CLIP_TARGETS * target_ns), gain);
	self->rtt_ns += gain * (rtt_ns - self->rtt_ns);
	self->mark_share += gain * ((float) ack->marked - self->mark_share);
}

/* A sender that does not fill its window is not the cause of the delay. */
static bool delay_counts_as_mark(struct uet_ccc *ccc, float delay_ns)
{
	const struct uet_adaptive *self = uet_adaptive_of(ccc);

	return delay_ns >= UET_MAX(ccc->window.target_ns,
				   uet_adaptive_noise_ns(ccc)) &&
	       self->growth_rounds && !marks_steer(self);
}

static void react(struct uet_ccc *ccc, const struct uet_nscc_sample *sample,
		  uint64_t now_ns)
{
	const struct uet_adaptive *self = uet_adaptive_of(ccc);

	if (uet_adaptive_is_crowded(ccc)) {
		uet_adaptive_crowded_react(ccc, sample);
		return;
	}
	/* Halving is too slow when many senders have overflowed a long queue.
	 */
	if (uet_adaptive_in_unmarked_crowd(ccc) && self->loss_share > 0 &&
	    sample->delay_ns > DELAY_CLIP_TARGETS * ccc->window.target_ns)
		uet_nscc_cut_window(
			ccc,
			UET_MAX(ccc->window.target_ns / sample->delay_ns,
				DEEPEST_CUT),
			self->rtt_ns, now_ns);
	/* A tiny window gets few ACKs, so each that finds no queue must count.
	 */
	if (ccc->window.bytes < TINY_WINDOW_PACKETS * ccc->packet_bytes &&
	    !sample->marked && sample->may_grow &&
	    sample->delay_ns < self->nscc.params.calm_ns) {
		uet_nscc_set_window(ccc, 2 * ccc->window.bytes);
		ccc->paced_until_ns = 0;
	}
	uet_nscc_react(ccc, sample, now_ns);
}

/* Many first windows at once would overflow the queue ahead of the receiver. */
static void share_first_window(struct uet_ccc *ccc)
{
	float part = UET_MAX(UET_ADAPTIVE_FEW_SENDERS / ccc->share.next_senders,
			     LEAST_FIRST_WINDOW_PART);

	uet_nscc_set_window(
		ccc, UET_MIN(ccc->window.bytes, part * first_window(ccc)));
}

static void take_ack(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
		     uint64_t now_ns)
{
	struct uet_adaptive *self = uet_adaptive_of(ccc);
	struct uet_nscc_sample sample;
	float delay_ns;

	uet_nscc_count_ack(ccc, ack);
	self->round_bytes += ack->bytes;
	if (self->loss_share > 0)
		uet_adaptive_decay_loss_share(ccc, ack->bytes);
	self->sees_ecn |= ack->marked;
	if (uet_unlikely(!self->was_limited) &&
	    ccc->share.next_senders > UET_ADAPTIVE_FEW_SENDERS)
		share_first_window(ccc);
	if (!ack->rtt_ns) {
		/* A receiver that is too busy to time packets sets shares
		 * instead. */
		if (self->starting && self->growth_rounds && !ack->marked &&
		    self->loss_share == 0)
			uet_nscc_set_window(ccc,
					    ccc->window.bytes + ack->bytes);
		retune(ccc);
		return;
	}
	self->is_slow |= (float) ack->rtt_ns > MOST_SLOW_TARGET_NS;
	track_base_rtt(ccc, (float) ack->rtt_ns, now_ns);
	delay_ns = (float) ack->rtt_ns - ccc->window.base_rtt_ns;
	uet_adaptive_watch_for_pause(ccc, ack, delay_ns, now_ns);
	update_averages(ccc, ack, delay_ns);
	sample = (struct uet_nscc_sample){
		.bytes = ack->bytes,
		.delay_ns = delay_ns,
		.marked = ack->marked || delay_counts_as_mark(ccc, delay_ns),
		.may_grow = self->growth_rounds && !ack->penalty,
		/* Credit controls the last hop, and marks the other hops. */
		.delay_is_ambiguous =
			ccc->cms->config.cc == UET_CC_BOTH && self->sees_ecn,
	};
	if (self->starting) {
		if (ack->marked ||
		    ccc->window.avg_delay_ns >= self->nscc.params.calm_ns)
			self->starting = false;
		else
			uet_nscc_start_fast_increase(ccc);
	}
	uet_adaptive_floor_on_ack(ccc, &sample);
	react(ccc, &sample, now_ns);
	if ((float) (now_ns - self->round_ns) > self->rtt_ns)
		end_round(ccc, now_ns);
}

static void adaptive_on_ack(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
			    uint64_t now_ns)
{
	struct uet_cms_ack believed = *ack;

	believed.marked = uet_adaptive_judge_mark(ccc, ack, now_ns);
	take_ack(ccc, &believed, now_ns);
}

const struct uet_controller_ops uet_controller_adaptive = {
	.init = adaptive_init,
	.room = adaptive_room,
	.least_room = adaptive_least_room,
	.on_ack = adaptive_on_ack,
	.on_loss = uet_adaptive_on_loss,
	.on_peer_limits = adaptive_on_peer_limits,
	.on_send = adaptive_on_send,
	.on_window_limited = adaptive_on_window_limited,
	.on_proven_loss = uet_adaptive_on_proven_loss,
	.on_spurious_loss = uet_adaptive_on_spurious_loss,
};
