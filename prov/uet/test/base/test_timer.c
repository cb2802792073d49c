/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The timer heap, against an array that is searched. */
#include "base/rng.h"
#include "base/timer.h"
#include "test/base/unit.h"

#define TIMERS 200

static struct uet_timers set;
static struct uet_timer timers[TIMERS];
static uint64_t due_ns[TIMERS];
static uint64_t now_ns;
static size_t fired;

static uint64_t earliest_ns(void)
{
	uint64_t earliest = UET_NEVER;

	for (size_t i = 0; i < TIMERS; i++)
		earliest = UET_MIN(earliest, due_ns[i]);
	return earliest;
}

static void fire_in_order(struct uet_timer *timer)
{
	assert_int_equal(timer->due_ns, UET_NEVER);
	assert_int_equal(due_ns[timer - timers], earliest_ns());
	assert_true(due_ns[timer - timers] <= now_ns);
	due_ns[timer - timers] = UET_NEVER;
	fired++;
}

static void timers_fire_once_and_earliest_first(void **state)
{
	struct uet_rng rng = {2};

	for (size_t i = 0; i < TIMERS; i++) {
		uet_timer_init(&timers[i], fire_in_order);
		due_ns[i] = UET_NEVER;
	}
	for (int step = 0; step < 50000; step++) {
		uint32_t i = uet_rng_below(&rng, TIMERS);
		uint64_t at_ns = now_ns + uet_rng_below(&rng, 500);

		switch (uet_rng_below(&rng, 4)) {
		case 0:
			uet_timer_arm(&set, &timers[i], at_ns);
			due_ns[i] = at_ns;
			break;
		case 1:
			uet_timer_arm_by(&set, &timers[i], at_ns);
			due_ns[i] = UET_MIN(due_ns[i], at_ns);
			break;
		case 2:
			uet_timer_cancel(&set, &timers[i]);
			due_ns[i] = UET_NEVER;
			break;
		default:
			now_ns += uet_rng_below(&rng, 5);
			uet_timers_run(&set, now_ns, SIZE_MAX);
			assert_true(earliest_ns() > now_ns);
		}
		assert_int_equal(uet_timers_deadline(&set), earliest_ns());
	}
	assert_true(fired > 1000);
}

static void fire_again(struct uet_timer *timer)
{
	fired++;
	uet_timer_arm(&set, timer, 1);
}

static void a_timer_that_rearms_cannot_hold_the_loop(void **state)
{
	struct uet_timer timer;

	set = (struct uet_timers){0};
	fired = 0;
	uet_timer_init(&timer, fire_again);
	uet_timer_arm(&set, &timer, 1);
	uet_timers_run(&set, 1, 7);
	assert_int_equal(fired, 7);
	uet_timer_arm(&set, &timer, UET_NEVER);
	assert_int_equal(uet_timers_deadline(&set), UET_NEVER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(timers_fire_once_and_earliest_first),
		cmocka_unit_test(a_timer_that_rearms_cannot_hold_the_loop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
