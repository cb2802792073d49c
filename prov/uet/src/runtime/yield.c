/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Decides from how long yields take whether a polling thread goes on with them.
 */
#include "runtime/yield.h"

#include "runtime/nap.h"

/* A reply from a peer that has a core comes sooner. */
#define SPIN_NS (20 * UET_US)
/* A thread with no packet for this long waits for something else. */
#define CONVERSATION_NS (10 * UET_MS)
/* A yield that ran no other task is back sooner. */
#define TURN_NS (3 * UET_US)
#define LONG_TURN_NS UET_MS
/* Ranks that compute also take a long turn now and then. */
#define SHORT_TURNS_PER_LONG 8
#define TRUST_MAX (8 * SHORT_TURNS_PER_LONG)
#define PAUSE_MIN_NS (16 * UET_MS)
#define PAUSE_MAX_NS UET_SEC

bool uet_yields_on_poll(struct uet_yields *yields, uint64_t now_ns, bool empty)
{
	bool spins = empty && now_ns - yields->polled_ns < UET_DENSE_POLL_NS;

	yields->polled_ns = now_ns;
	if (!empty)
		yields->arrival_ns = now_ns;
	if (!spins) {
		yields->spinning_ns = now_ns;
		return false;
	}
	return (yields->is_wanted || now_ns - yields->spinning_ns >= SPIN_NS) &&
	       now_ns - yields->arrival_ns < CONVERSATION_NS &&
	       now_ns >= yields->resume_ns;
}

static void pause_yields(struct uet_yields *yields, uint64_t now_ns)
{
	bool again = now_ns - yields->resume_ns < yields->pause_ns;

	yields->pause_ns = again ? UET_MIN(2 * yields->pause_ns, PAUSE_MAX_NS)
				 : PAUSE_MIN_NS;
	yields->resume_ns = now_ns + yields->pause_ns;
	yields->trust = 0;
}

void uet_yields_on_return(struct uet_yields *yields, uint64_t began_ns,
			  uint64_t now_ns)
{
	uint64_t turn_ns = now_ns - began_ns;

	yields->polled_ns = yields->spinning_ns = now_ns;
	yields->is_wanted = turn_ns >= TURN_NS && turn_ns < LONG_TURN_NS;
	if (yields->is_wanted) {
		yields->wanted_ns = now_ns;
		yields->trust = UET_MIN(yields->trust + 1, TRUST_MAX);
	} else if (turn_ns >= LONG_TURN_NS &&
		   (yields->trust -= SHORT_TURNS_PER_LONG) < 0) {
		pause_yields(yields, now_ns);
	}
}

bool uet_yields_suffice(const struct uet_yields *yields, uint64_t now_ns)
{
	return now_ns - yields->wanted_ns < LONG_TURN_NS;
}
