/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The simulator's event wheel, against an array that is searched. */
#include "base/rng.h"
#include "sim/event.h"
#include "test/base/unit.h"

#define EVENTS 100

static struct uet_sim_clock wheel;
static struct uet_sim_event events[EVENTS];
static uint64_t due_ps[EVENTS];
static uint64_t turn[EVENTS];

static size_t first(void)
{
	size_t best = 0;

	for (size_t i = 1; i < EVENTS; i++) {
		if (due_ps[i] < due_ps[best] ||
		    (due_ps[i] == due_ps[best] && turn[i] < turn[best]))
			best = i;
	}
	return best;
}

static void fire(struct uet_sim_event *event)
{
	size_t i = first();

	assert_ptr_equal(event, &events[i]);
	assert_int_equal(wheel.now_ps, due_ps[i]);
	due_ps[i] = UET_NEVER;
}

static uint64_t soon_ps(struct uet_rng *rng)
{
	uint64_t at_ps = uet_rng_next(rng) >> (63 - uet_rng_below(rng, 40));

	/* Rounded, so that events far apart in making fall on one instant. */
	return (wheel.now_ps + at_ps) | (uet_rng_below(rng, 2) ? 0xfffff : 0);
}

static void events_fire_by_time_and_then_by_age(void **state)
{
	struct uet_rng rng = {3};

	uet_sim_clock_init(&wheel);
	for (size_t i = 0; i < EVENTS; i++) {
		uet_sim_event_init(&events[i], fire);
		due_ps[i] = UET_NEVER;
	}
	for (uint64_t step = 0; step < 200000; step++) {
		uint32_t i = uet_rng_below(&rng, EVENTS);
		uint64_t at_ps = soon_ps(&rng);

		if (step % 3) {
			uet_sim_schedule(&wheel, &events[i], at_ps);
			due_ps[i] = at_ps;
			turn[i] = step;
		} else if (step % 5 == 0) {
			uet_sim_event_cancel(&events[i]);
			due_ps[i] = UET_NEVER;
		} else if (!uet_sim_clock_step(&wheel, at_ps)) {
			assert_true(due_ps[first()] > at_ps);
			assert_int_equal(wheel.now_ps, at_ps);
		}
	}
	while (uet_sim_clock_step(&wheel, UET_NEVER))
		;
	assert_int_equal(due_ps[first()], UET_NEVER);
	assert_true(wheel.fired > 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(events_fire_by_time_and_then_by_age),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
