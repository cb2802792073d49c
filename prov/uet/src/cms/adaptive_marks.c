/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Decides whether ECN marks are believed. Some hops mark every packet, or a
 * fixed part of them, whatever their queues hold.
 *
 * Marks are doubted when they have taken the window down to next to nothing,
 * and go on although packets are neither delayed nor lost. Delay alone then
 * steers the window. They are believed again after a loss, when they become
 * rare, or after a time that doubles with each doubt.
 */
#include "cms/adaptive.h"

/* The windows of all senders to the peer sum to no more than this. */
#define CRUSHED_PACKETS 2
/* Many senders each stay above their floor, which is a little below this. */
#define CRUSHED_OWN_PACKETS 0.125F
/* A queue that marks adds more than this part of the base round trip. */
#define GROUNDLESS_DELAY_SHARE 0.25F
/* Even a lone packet meets this part of a host's noise, as caches are cold. */
#define LONE_NOISE_SHARE 0.125F
#define GROUNDLESS_MARKS 16
#define FIRST_DOUBT_NS UET_SEC
#define MOST_DOUBT_DOUBLINGS 6
/* So many unmarked ACKs in a row show that the hop no longer marks blindly. */
#define CLEAN_ACKS 32

static bool is_crushed(const struct uet_ccc *ccc)
{
	return ccc->window.bytes <=
	       (float) ccc->packet_bytes *
		       UET_MAX(CRUSHED_PACKETS / ccc->share.senders,
			       CRUSHED_OWN_PACKETS);
}

static void start_doubt(struct uet_ccc *ccc, uint64_t now_ns)
{
	struct uet_adaptive *self = uet_adaptive_of(ccc);
	struct uet_mark_doubt *doubt = &self->doubt;

	doubt->until_ns = now_ns + (FIRST_DOUBT_NS << doubt->times);
	doubt->times += doubt->times < MOST_DOUBT_DOUBLINGS;
	doubt->run = 0;
	self->sees_ecn = false;
	self->mark_share = 0;
	self->starting = true;
	ccc->cms->env->stats.ecn_doubts++;
}

void uet_adaptive_believe_marks(struct uet_ccc *ccc)
{
	struct uet_mark_doubt *doubt = &uet_adaptive_of(ccc)->doubt;

	doubt->until_ns = 0;
	doubt->run = 0;
}

bool uet_adaptive_judge_mark(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
			     uint64_t now_ns)
{
	struct uet_mark_doubt *doubt = &uet_adaptive_of(ccc)->doubt;
	float base_rtt_ns = ccc->window.base_rtt_ns;

	if (doubt->until_ns) {
		doubt->run = ack->marked ? 0 : doubt->run + 1;
		if (doubt->run == CLEAN_ACKS || now_ns >= doubt->until_ns)
			uet_adaptive_believe_marks(ccc);
		return false;
	}
	if (!ack->marked || !ack->rtt_ns)
		return ack->marked;
	if (!is_crushed(ccc))
		doubt->run = 0;
	else if ((float) ack->rtt_ns <=
			 base_rtt_ns * (1 + GROUNDLESS_DELAY_SHARE) +
				 ccc->cms->noise_ns * LONE_NOISE_SHARE +
				 ccc->jitter->ns &&
		 ++doubt->run == GROUNDLESS_MARKS)
		start_doubt(ccc, now_ns);
	return !doubt->until_ns;
}
