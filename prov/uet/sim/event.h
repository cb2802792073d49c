/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Events on virtual time, in a hierarchical wheel: every operation is O(1).
 * Events of the same instant fire in the order in which they were scheduled.
 */
#ifndef UET_SIM_EVENT_H
#define UET_SIM_EVENT_H

#include "base/list.h"

/* Time is in picoseconds, which last 213 days. */
#define UET_SIM_NS UINT64_C(1000)
#define UET_SIM_US (UET_US * UET_SIM_NS)
#define UET_SIM_MS (UET_MS * UET_SIM_NS)
#define UET_SIM_SEC (UET_SEC * UET_SIM_NS)

#define UET_SIM_WHEEL_BITS 6
#define UET_SIM_WHEEL_SLOTS (1U << UET_SIM_WHEEL_BITS)
#define UET_SIM_WHEEL_LEVELS 11

struct uet_sim_event {
	struct uet_list link;
	uint64_t due_ps;
	void (*fire)(struct uet_sim_event *event);
};

/* Points into itself: never copy or move one. */
struct uet_sim_clock {
	uint64_t now_ps;
	uint64_t fired;
	/* A bit for each slot that may hold events. */
	uint64_t used[UET_SIM_WHEEL_LEVELS];
	struct uet_list slots[UET_SIM_WHEEL_LEVELS][UET_SIM_WHEEL_SLOTS];
};

void uet_sim_clock_init(struct uet_sim_clock *clock);
/*
 * Fires the next event if it is due by limit_ps. Otherwise false, and the
 * time is limit_ps, unless that is UET_NEVER.
 */
bool uet_sim_clock_step(struct uet_sim_clock *clock, uint64_t limit_ps);
/* Moves an event that is already pending. A time in the past means now. */
void uet_sim_schedule(struct uet_sim_clock *clock, struct uet_sim_event *event,
		      uint64_t due_ps);

static inline void uet_sim_event_init(struct uet_sim_event *event,
				      void (*fire)(struct uet_sim_event *event))
{
	uet_list_init(&event->link);
	event->due_ps = 0;
	event->fire = fire;
}

static inline bool uet_sim_event_pending(const struct uet_sim_event *event)
{
	return uet_list_linked(&event->link);
}

/* Harmless on an event that is not pending. */
static inline void uet_sim_event_cancel(struct uet_sim_event *event)
{
	uet_list_remove(&event->link);
}

#endif
