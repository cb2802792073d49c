/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Timers in an intrusive pairing heap: arming is O(1) and cannot fail. */
#ifndef UET_BASE_TIMER_H
#define UET_BASE_TIMER_H

#include "base/util.h"

struct uet_timer {
	uint64_t due_ns; /* UET_NEVER while not armed */
	struct uet_timer *child;
	struct uet_timer *next;
	struct uet_timer *prev; /* the parent, for a first child */
	void (*fire)(struct uet_timer *timer);
};

/* All zeros is an empty set. */
struct uet_timers {
	struct uet_timer *root;
};

void uet_timer_init(struct uet_timer *timer,
		    void (*fire)(struct uet_timer *timer));
void uet_timer_cancel(struct uet_timers *timers, struct uet_timer *timer);
void uet_timer_arm(struct uet_timers *timers, struct uet_timer *timer,
		   uint64_t due_ns);
/* Disarms and fires up to `limit` timers that are due, earliest first. */
void uet_timers_run(struct uet_timers *timers, uint64_t now_ns, size_t limit);

/*
 * Makes the timer fire no later than due_ns. A deadline that recedes costs
 * nothing this way: the handler finds that it is early and arms again.
 */
static inline void uet_timer_arm_by(struct uet_timers *timers,
				    struct uet_timer *timer, uint64_t due_ns)
{
	if (due_ns < timer->due_ns)
		uet_timer_arm(timers, timer, due_ns);
}

static inline uint64_t uet_timers_deadline(const struct uet_timers *timers)
{
	return timers->root ? timers->root->due_ns : UET_NEVER;
}

#endif
