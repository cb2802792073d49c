/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The controller that runs NSCC and RCCC exactly as specified. It is told the
 * fabric's base round trip and trusts the link's speed. It exists so that the
 * simulator can be compared with htsim, the consortium's own, from which it
 * takes the values that the specification leaves open.
 */
#include "cms/nscc.h"
#include "cms/rccc.h"

/* 100 Gb/s for UET_NSCC_REFERENCE_RTT_NS. Gains scale with the BDP over it. */
#define REFERENCE_BDP_BYTES 150000.0F
/* Trimming switches have shorter queues, so the target is below one RTT. */
#define TRIMMING_TARGET_RTTS 0.75F
/* Without trims, a delay of this many targets shows a queue about to drop. */
#define QUICK_ADAPT_TARGETS 4

/* From htsim: the delay that counts as none, and the average's gain. */
#define CALM_NS UET_US
#define AVERAGE_GAIN 0.0125F
/* From htsim: what the average takes for a queue that has drained since. */
#define DRAINED_DELAY_RTTS 0.25F
/* From htsim: long enough for the brake's last step to show its effect. */
#define BRAKE_ROUND_RTTS 1.5
/* A NIC's scheduler is never late; this only absorbs the clock's rounding. */
#define CATCH_UP_NS 1

UET_CONTROLLER_STATE(nscc_of, struct uet_nscc)

/* Derives every parameter from the configuration, and opens the window. */
static void configure(struct uet_ccc *ccc)
{
	const struct uet_cms *cms = ccc->cms;
	float rtt_ns = (float) cms->config.base_rtt_ns;
	float packet = (float) ccc->packet_bytes;
	float bdp = cms->bytes_per_ns * rtt_ns;
	float target_ns =
		cms->sees_trims ? TRIMMING_TARGET_RTTS * rtt_ns : rtt_ns;
	const struct uet_nscc_params params = {
		.calm_ns = (float) CALM_NS,
		.period_ns = rtt_ns,
		.decrease_period_ns = rtt_ns,
		.step_bytes = packet * bdp / REFERENCE_BDP_BYTES,
		.delay_scale = target_ns / UET_NSCC_REFERENCE_RTT_NS,
		.fast_gain = UET_NSCC_FAST_GAIN * bdp / REFERENCE_BDP_BYTES,
	};

	uet_nscc_tune(ccc, target_ns, &params);
	uet_nscc_set_base_rtt(ccc, rtt_ns);
	uet_nscc_set_min_window(ccc, packet);
	uet_nscc_set_max_window(
		ccc, UET_MAX(UET_NSCC_MAX_WINDOW_BDPS * bdp, packet));
	uet_nscc_set_window(ccc, ccc->window.max_bytes);
	ccc->burst_bytes = cms->burst_packets * ccc->packet_bytes;
}

static void specified_init(struct uet_ccc *ccc, uint64_t now_ns)
{
	uet_nscc_init(ccc, now_ns);
	configure(ccc);
}

static void specified_on_peer_limits(struct uet_ccc *ccc,
				     uint32_t old_packet_bytes)
{
	if (ccc->packet_bytes != old_packet_bytes)
		configure(ccc);
}

/* A packet may leave only if a full one would fit in the window. */
static int64_t specified_room(const struct uet_ccc *ccc)
{
	return (int64_t) ccc->window.bytes - ccc->in_flight -
	       ccc->packet_bytes + 1;
}

static int64_t specified_least_room(const struct uet_ccc *ccc)
{
	return 1;
}

/* This peer is nearer than the farthest. The target and gains stay as set. */
static void lower_base_rtt(struct uet_ccc *ccc, float rtt_ns)
{
	struct uet_nscc_params params = nscc_of(ccc)->params;
	float most = UET_NSCC_MAX_WINDOW_BDPS * ccc->cms->bytes_per_ns * rtt_ns;

	params.decrease_period_ns = rtt_ns;
	uet_nscc_tune(ccc, ccc->window.target_ns, &params);
	uet_nscc_set_base_rtt(ccc, rtt_ns);
	uet_nscc_set_max_window(ccc, UET_MAX(most, nscc_of(ccc)->min_window));
}

static void specified_on_ack(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
			     uint64_t now_ns)
{
	const struct uet_window *window = &ccc->window;
	float rtt_ns = (float) ack->rtt_ns;
	struct uet_nscc_sample sample = {
		.bytes = ack->bytes,
		.marked = ack->marked,
		.may_grow = !ack->penalty,
	};
	bool drained;

	uet_nscc_count_ack(ccc, ack);
	if (!ack->rtt_ns)
		return;
	if (rtt_ns < window->base_rtt_ns)
		lower_base_rtt(ccc, rtt_ns);
	sample.delay_ns = rtt_ns - window->base_rtt_ns;
	/* Switches mark on dequeue, so the queue is short again by now. */
	drained = !ack->marked && sample.delay_ns > window->target_ns;
	uet_nscc_average_delay(ccc,
			       drained ? DRAINED_DELAY_RTTS *
						 window->base_rtt_ns
				       : sample.delay_ns,
			       AVERAGE_GAIN);
	if (!ccc->cms->sees_trims)
		uet_nscc_arm_quick_adapt(ccc,
					 sample.delay_ns >
						 QUICK_ADAPT_TARGETS *
							 window->target_ns,
					 now_ns);
	uet_nscc_react(ccc, &sample, now_ns);
}

static void specified_on_loss(struct uet_ccc *ccc, enum uet_loss_cause cause,
			      uint32_t bytes, uint64_t now_ns)
{
	uet_nscc_count_loss(ccc, bytes);
	if (cause == UET_LOSS_EXCUSED)
		return;
	if (cause == UET_LOSS_TRIMMED) {
		/* The queue that trimmed it was full, and holds one BDP. */
		uet_nscc_average_delay(ccc,
				       (float) ccc->cms->config.base_rtt_ns,
				       AVERAGE_GAIN);
		if (uet_nscc_on_trim(ccc, now_ns))
			return;
	}
	uet_nscc_set_window(ccc, ccc->window.bytes - bytes);
}

/* Credit flows by the clock alone, and an idle sender gets a whole window. */
static void specified_tune_credit(const struct uet_cms *cms,
				  struct uet_credit_params *params)
{
	double rtt_ns = (double) cms->config.base_rtt_ns;

	*params = (struct uet_credit_params){
		.quantum_packets = UET_CREDIT_QUANTUM_PACKETS,
		.unasked_bytes = (double) UET_NSCC_MAX_WINDOW_BDPS *
				 cms->bytes_per_ns * rtt_ns,
		.catch_up_ns = CATCH_UP_NS,
		.brake_round_ns = (uint64_t) (BRAKE_ROUND_RTTS * rtt_ns),
		.brakes_on_trims_alone = true,
	};
}

const struct uet_controller_ops uet_controller_specified = {
	.init = specified_init,
	.room = specified_room,
	.least_room = specified_least_room,
	.on_ack = specified_on_ack,
	.on_loss = specified_on_loss,
	.on_peer_limits = specified_on_peer_limits,
	.tune_credit = specified_tune_credit,
};
