/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Measures the delay that comes from hosts and not from queues. Sending less
 * would not shorten it. There are two kinds.
 *
 * Noise is the small delay of interrupts and of work in batches. It comes too
 * often to be told from a queue, and grows with the slowness of the host. It is
 * estimated from the time that a send takes.
 *
 * Jitter is the longer delay of a host or a virtual switch that pauses.
 * A pause shows as a gap in the ACKs, ended by one that is later by about that
 * gap. A queue can look the same, but it takes time to drain. So the delay
 * counts as jitter only if the next round trip finds next to none. A queue that
 * empties so soon leaves its link idle, so it is right to tolerate that too.
 *
 * A sender that tolerates a pause keeps the link busy after it, so it seldom
 * sees that proof again. The gaps alone therefore keep an estimate from fading,
 * though they never raise it.
 */
#include "cms/adaptive.h"

/* The next round trip may have this part of the pause as its own delay. */
#define REMNANT_SHARE 0.125F
/* A few time slices. A longer pause is a stopped process, and will not recur.
 */
#define MOST_JITTER_NS (20.0F * UET_MS)
/* An estimate halves in this many of its own lengths, unless it is renewed. */
#define HALF_LIFE_JITTERS 32

/* A host is this many sends behind when it has a window's worth to handle. */
#define NOISE_SENDS 128
#define NOISE_GAIN 0.125F

void uet_cms_on_send_call(struct uet_cms *cms, uint64_t took_ns)
{
	float noise_ns =
		(float) UET_MIN(NOISE_SENDS * took_ns, UET_CMS_MOST_NOISE_NS);

	cms->noise_ns += (noise_ns - cms->noise_ns) *
			 (cms->noise_ns > 0 ? NOISE_GAIN : 1);
}

float uet_jitter_now(struct uet_jitter *jitter, uint64_t now_ns)
{
	/* Arrival times on different sockets need not be in order. */
	while (jitter->ns > 1 &&
	       now_ns > jitter->since_ns +
				(uint64_t) (HALF_LIFE_JITTERS * jitter->ns)) {
		jitter->since_ns += (uint64_t) (HALF_LIFE_JITTERS * jitter->ns);
		jitter->ns =
			UET_MAX(jitter->ns / 2,
				UET_MIN(jitter->ns, jitter->longest_gap_ns));
		jitter->longest_gap_ns = 0;
	}
	return jitter->ns;
}

/*
 * It takes two pauses to raise the estimate. A rare one idles the link too
 * little to be worth a longer queue, which delays the end of every message.
 */
static void note_pause(struct uet_jitter *jitter, float pause_ns,
		       uint64_t now_ns)
{
	float recurring_ns = now_ns < jitter->lone_until_ns
				     ? UET_MIN(pause_ns, jitter->lone_ns)
				     : 0;

	jitter->lone_ns = pause_ns;
	jitter->lone_until_ns =
		now_ns + (uint64_t) (HALF_LIFE_JITTERS * pause_ns);
	jitter->ns = UET_MAX(jitter->ns, recurring_ns);
	jitter->since_ns = now_ns;
}

void uet_adaptive_watch_for_pause(struct uet_ccc *ccc,
				  const struct uet_cms_ack *ack, float delay_ns,
				  uint64_t now_ns)
{
	struct uet_pause_watch *watch = &uet_adaptive_of(ccc)->watch;
	float gap_ns = (float) (now_ns - UET_MIN(watch->last_ack_ns, now_ns));
	float jump_ns = UET_MIN(delay_ns - watch->last_delay_ns, gap_ns);

	watch->last_ack_ns = now_ns;
	watch->last_delay_ns = delay_ns;
	/* A sender this sparse sees a queue that overflows as it would a pause.
	 */
	if (uet_adaptive_is_crowded(ccc) &&
	    uet_adaptive_of(ccc)->loss_share > 0)
		return;
	ccc->jitter->longest_gap_ns =
		UET_MAX(ccc->jitter->longest_gap_ns, jump_ns);
	if (jump_ns > watch->pause_ns &&
	    jump_ns > uet_jitter_now(ccc->jitter, now_ns) / 2) {
		watch->pause_ns = jump_ns;
		watch->pause_end_ns = now_ns;
		return;
	}
	/* Packets that left before the pause ended have waited through it. */
	if (watch->pause_ns == 0 || now_ns - ack->rtt_ns < watch->pause_end_ns)
		return;
	if (delay_ns <= REMNANT_SHARE * watch->pause_ns)
		note_pause(ccc->jitter,
			   UET_MIN(watch->pause_ns, MOST_JITTER_NS), now_ns);
	watch->pause_ns = 0;
}
