/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tells the losses that congestion causes from the rest, and cuts the window.
 */
#include "cms/adaptive.h"

/* The share of losses is an average over about 32 packets. */
#define LOSS_GAIN (1.0F / 32)
/* Below this it becomes 0, which spares later ACKs a division. */
#define NEGLIGIBLE_LOSS_SHARE (1.0F / 1024)
/* Losses beyond this share are congestion, whatever the delay says. */
#define HEAVY_LOSS_SHARE 0.125F
#define CROWD_LOSS_SHARE 0.05F
/* A trim arms quick adapt only for a window above this. */
#define QUICK_ADAPT_PACKETS 4
/* Without ECN, a queue may overflow early: from this share of the target. */
#define UNMARKED_LOSS_DELAY_SHARE 0.5F

void uet_adaptive_decay_loss_share(struct uet_ccc *ccc,
				   uint32_t delivered_bytes)
{
	struct uet_adaptive *self = uet_adaptive_of(ccc);
	float packets = (float) delivered_bytes / (float) ccc->packet_bytes;

	self->loss_share /= 1 + LOSS_GAIN * UET_MAX(packets, 1);
	if (self->loss_share < NEGLIGIBLE_LOSS_SHARE)
		self->loss_share = 0;
}

/* While queues are short, a rare loss is the fault of one link or path. */
static bool loss_is_congestion(struct uet_ccc *ccc)
{
	const struct uet_adaptive *self = uet_adaptive_of(ccc);
	float long_delay_ns = ccc->window.target_ns *
			      (self->sees_ecn ? 1 : UNMARKED_LOSS_DELAY_SHARE);
	/* A crowd may never have seen its queue empty, which hides the delay.
	 */
	bool in_crowd = uet_adaptive_in_unmarked_crowd(ccc);

	return self->loss_share >
		       (in_crowd ? CROWD_LOSS_SHARE : HEAVY_LOSS_SHARE) ||
	       self->mark_share >= UET_ADAPTIVE_HEAVY_MARK_SHARE ||
	       ccc->window.avg_delay_ns >= long_delay_ns;
}

void uet_adaptive_on_loss(struct uet_ccc *ccc, enum uet_loss_cause cause,
			  uint32_t bytes, uint64_t now_ns)
{
	struct uet_adaptive *self = uet_adaptive_of(ccc);
	double window = ccc->window.bytes;

	uet_nscc_count_loss(ccc, bytes);
	/* A silent software host is more often descheduled than congested. */
	if (cause == UET_LOSS_EXCUSED || cause == UET_LOSS_SILENCE)
		return;
	self->loss_share += LOSS_GAIN * (1 - self->loss_share);
	/* The queue does not hold what the jitter lets us put into it. */
	if (ccc->window.avg_delay_ns > UET_CMS_MOST_NOISE_NS)
		ccc->jitter->ns /= 2;
	if (!loss_is_congestion(ccc))
		return;
	self->starting = false;
	uet_adaptive_believe_marks(ccc);
	uet_nscc_stop_fast_increase(ccc);
	uet_adaptive_floor_on_loss(ccc, now_ns);
	/*
	 * Quick adapt sets the window to what was lately delivered. Between
	 * short messages that is nothing, and the link would idle while it is
	 * paced.
	 */
	if (cause == UET_LOSS_TRIMMED &&
	    window > QUICK_ADAPT_PACKETS * ccc->packet_bytes &&
	    uet_nscc_on_trim(ccc, now_ns))
		return;
	/* The losses of one flight must not each cut a window that is tiny. */
	if (window < ccc->packet_bytes) {
		uet_nscc_cut_window(ccc, UET_ADAPTIVE_LOSS_CUT, self->rtt_ns,
				    now_ns);
		uet_nscc_set_window(ccc, ccc->window.bytes);
		return;
	}
	uet_nscc_set_window(
		ccc, UET_MAX(window - bytes, window * UET_ADAPTIVE_LOSS_CUT));
}

/* A crowd's windows are too small for a later packet to show a loss. */
void uet_adaptive_on_proven_loss(struct uet_ccc *ccc, uint32_t bytes,
				 uint64_t now_ns)
{
	if (uet_adaptive_in_unmarked_crowd(ccc))
		uet_adaptive_on_loss(ccc, UET_LOSS_DROPPED, bytes, now_ns);
}

void uet_adaptive_on_spurious_loss(struct uet_ccc *ccc, uint32_t bytes)
{
	struct uet_adaptive *self = uet_adaptive_of(ccc);

	self->loss_share = UET_MAX(self->loss_share - LOSS_GAIN, 0);
	uet_nscc_set_window(ccc, ccc->window.bytes + bytes);
}
