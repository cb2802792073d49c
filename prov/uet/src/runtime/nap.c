/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Decides from the scheduler's counts whether a polling thread should nap. */
#include "runtime/nap.h"

#include "base/rng.h"

/* A pause this long may have been another task's time slice. */
#define SLICE_NS UET_MS
/* Other tasks may have one part of the core for so many of ours, for ever. */
#define OWN_PARTS 7
/*
 * The core is shared once they have had this much more. Beside a rank that
 * spins, that takes 56 ms, and a daemon may work for 30 ms at a stretch.
 */
#define LOST_LIMIT_NS (24 * UET_MS)
/*
 * A thread that naps is seldom preempted, so contention cannot be seen then.
 * Once found, it is assumed to last for a term, and up to half as long again so
 * that no periodic task meets each end. The term doubles each time that it is
 * confirmed, so naps outlast their cause by about as long as that lasted.
 */
#define TERM_MIN_NS (64 * UET_MS)
#define TERM_MAX_NS (512 * UET_MS)
/* At the start and after a term, it takes only this much. */
#define CONFIRMING_NS (3 * UET_MS)
/* Polls spin this long before a nap, as a reply often comes sooner. */
#define SPIN_NS (50 * UET_US)
/*
 * A rank may wait through many naps for one packet while the others take their
 * turns. The most that can be saved up lasts for about a second.
 */
#define NAPS_PER_ARRIVAL 64
#define CREDIT_MAX 4096

static void forgive(struct uet_nap *nap, uint64_t ran_ns)
{
	nap->lost_ns -= UET_MIN(nap->lost_ns, ran_ns / OWN_PARTS);
}

/*
 * Adds the time since the last measurement in which another task had the core.
 * That is known only if the thread was preempted and never slept.
 */
static void count_lost_time(struct uet_nap *nap, uint64_t now_ns)
{
	const struct uet_thread_usage before = nap->usage;
	const struct uet_thread_usage *after = &nap->usage;
	uint64_t elapsed_ns = now_ns - nap->measured_ns, ran_ns;

	nap->measure(&nap->usage);
	nap->measured_ns = now_ns;
	/*
	 * This is the first measurement, or the first in a forked child. A job
	 * with too many ranks has them from its start, so that is suspected.
	 */
	if (after->thread != before.thread) {
		nap->lost_ns = LOST_LIMIT_NS - CONFIRMING_NS;
		return;
	}
	ran_ns = UET_MIN(after->cpu_ns - before.cpu_ns, elapsed_ns);
	if (after->sleeps == before.sleeps &&
	    after->preemptions != before.preemptions)
		nap->lost_ns += elapsed_ns - ran_ns;
	forgive(nap, ran_ns);
}

static void begin_term(struct uet_nap *nap, uint64_t now_ns)
{
	bool confirmed = now_ns - nap->term_end_ns < 2 * nap->term_ns;

	nap->term_ns = confirmed ? UET_MIN(2 * nap->term_ns, TERM_MAX_NS)
				 : TERM_MIN_NS;
	nap->term_end_ns =
		now_ns + nap->term_ns + uet_mix(now_ns) % (nap->term_ns / 2);
	nap->contended = true;
}

static void end_term(struct uet_nap *nap, uint64_t now_ns)
{
	nap->lost_ns = LOST_LIMIT_NS - CONFIRMING_NS;
	forgive(nap, now_ns - nap->term_end_ns);
	nap->contended = false;
	nap->measure(&nap->usage);
	nap->measured_ns = now_ns;
}

static bool is_contended(struct uet_nap *nap, uint64_t now_ns,
			 uint64_t pause_ns)
{
	if (uet_unlikely(nap->contended)) {
		if (now_ns >= nap->term_end_ns)
			end_term(nap, now_ns);
	} else if (uet_unlikely(pause_ns >= SLICE_NS)) {
		count_lost_time(nap, now_ns);
		if (nap->lost_ns >= LOST_LIMIT_NS)
			begin_term(nap, now_ns);
	}
	return nap->contended;
}

void uet_nap_on_arrival(struct uet_nap *nap)
{
	if (nap->waits)
		nap->credit =
			UET_MIN(nap->credit + NAPS_PER_ARRIVAL, CREDIT_MAX);
	nap->waits = false;
}

bool uet_nap_on_poll(struct uet_nap *nap, uint64_t now_ns, bool empty)
{
	uint64_t pause_ns = now_ns - nap->polled_ns;
	bool spins = empty && pause_ns < UET_DENSE_POLL_NS;

	nap->polled_ns = now_ns;
	if (empty)
		nap->waits = true;
	else
		uet_nap_on_arrival(nap);
	if (uet_likely(!is_contended(nap, now_ns, pause_ns)) ||
	    (spins && now_ns - nap->spinning_ns < SPIN_NS))
		return false;
	nap->spinning_ns = now_ns;
	if (!spins || !nap->credit)
		return false;
	nap->credit--;
	return true;
}
