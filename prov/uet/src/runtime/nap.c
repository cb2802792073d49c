/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Decides from the scheduler's counts whether a polling thread should nap. */
#include "runtime/nap.h"

/* A pause this long may have been another task's time slice. */
#define SLICE_NS UET_MS
/*
 * A thread that naps is seldom preempted, so contention cannot be seen then.
 * Once found, it is assumed to last this long.
 */
#define CONTENDED_NS (500 * UET_MS)
/* An application that takes longer between polls has work of its own. */
#define DENSE_NS (10 * UET_US)
/* Polls spin this long before a nap, as a reply often comes sooner. */
#define SPIN_NS (50 * UET_US)

/*
 * Whether another task had the core: since the last measurement this thread
 * never slept, yet was preempted and ran less than three quarters of the time.
 */
static bool was_kept_waiting(struct uet_nap *nap, uint64_t now_ns)
{
	const struct uet_thread_usage before = nap->usage;
	const struct uet_thread_usage *after = &nap->usage;
	uint64_t elapsed_ns = now_ns - nap->measured_ns;

	nap->measure(&nap->usage);
	nap->measured_ns = now_ns;
	return after->thread == before.thread &&
	       after->sleeps == before.sleeps &&
	       after->preemptions != before.preemptions &&
	       after->cpu_ns - before.cpu_ns < elapsed_ns / 4 * 3;
}

bool uet_nap_on_poll(struct uet_nap *nap, uint64_t now_ns, bool empty)
{
	uint64_t pause_ns = now_ns - nap->polled_ns;
	bool spins = empty && pause_ns < DENSE_NS;

	nap->polled_ns = now_ns;
	if (uet_likely(now_ns >= nap->contended_until_ns)) {
		if (uet_likely(pause_ns < SLICE_NS) ||
		    !was_kept_waiting(nap, now_ns))
			return false;
		nap->contended_until_ns = now_ns + CONTENDED_NS;
	}
	if (spins && now_ns - nap->spinning_ns < SPIN_NS)
		return false;
	nap->spinning_ns = now_ns;
	return spins;
}
