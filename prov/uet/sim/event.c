/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An event lives on the level of the highest digit in which its time differs
 * from now, in the slot of that digit. When time enters a slot, the slot's
 * events spread over the levels below.
 */
#include "sim/event.h"

void uet_sim_clock_init(struct uet_sim_clock *clock)
{
	clock->now_ps = 0;
	clock->fired = 0;
	for (size_t level = 0; level < UET_SIM_WHEEL_LEVELS; level++) {
		clock->used[level] = 0;
		for (size_t slot = 0; slot < UET_SIM_WHEEL_SLOTS; slot++)
			uet_list_init(&clock->slots[level][slot]);
	}
}

static void place(struct uet_sim_clock *clock, struct uet_sim_event *event)
{
	uint64_t differing = (event->due_ps ^ clock->now_ps) | 1;
	unsigned int level =
		(63 - __builtin_clzll(differing)) / UET_SIM_WHEEL_BITS;
	unsigned int slot = (event->due_ps >> (level * UET_SIM_WHEEL_BITS)) %
			    UET_SIM_WHEEL_SLOTS;

	clock->used[level] |= UINT64_C(1) << slot;
	uet_list_append(&clock->slots[level][slot], &event->link);
}

void uet_sim_schedule(struct uet_sim_clock *clock, struct uet_sim_event *event,
		      uint64_t due_ps)
{
	uet_sim_event_cancel(event);
	event->due_ps = UET_MAX(due_ps, clock->now_ps);
	place(clock, event);
}

static void spread(struct uet_sim_clock *clock, struct uet_list *slot)
{
	uet_list_for_each_safe(at, slot)
		place(clock, uet_container_of(at, struct uet_sim_event, link));
	uet_list_init(slot);
}

static uint64_t slot_start_ps(const struct uet_sim_event *event,
			      unsigned int level)
{
	unsigned int shift = level * UET_SIM_WHEEL_BITS;

	return event->due_ps >> shift << shift;
}

bool uet_sim_clock_step(struct uet_sim_clock *clock, uint64_t limit_ps)
{
	unsigned int level = 0;

	while (level < UET_SIM_WHEEL_LEVELS) {
		uint64_t *used = &clock->used[level];
		struct uet_sim_event *event;
		struct uet_list *slot;

		if (!*used) {
			level++;
			continue;
		}
		slot = &clock->slots[level][__builtin_ctzll(*used)];
		event = uet_list_first(slot, struct uet_sim_event, link);
		if (!event) {
			*used &= *used - 1;
			continue;
		}
		if (slot_start_ps(event, level) > limit_ps)
			break;
		/* An event alone in its slot need not go down the levels. */
		if ((!level || slot->next == slot->prev) &&
		    event->due_ps <= limit_ps) {
			uet_sim_event_cancel(event);
			clock->now_ps = event->due_ps;
			clock->fired++;
			event->fire(event);
			return true;
		}
		clock->now_ps = slot_start_ps(event, level);
		spread(clock, slot);
		level = 0;
	}
	if (limit_ps != UET_NEVER)
		clock->now_ps = UET_MAX(clock->now_ps, limit_ps);
	return false;
}
