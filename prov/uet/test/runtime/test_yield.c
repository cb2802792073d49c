/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* When a polling thread yields, against a scheduler that the test plays. */
#include "runtime/yield.h"
#include "test/base/unit.h"

#define NOBODY_NS 500
#define RANK_NS (200 * UET_US)
#define SLICE_NS (3 * UET_MS)

static struct uet_yields yields;
static uint64_t now_ns;

static int set_up(void **state)
{
	yields = (struct uet_yields){0};
	now_ns = UET_SEC;
	return 0;
}

/* Makes so many empty polls. Returns the yields, of which each takes turn_ns.
 */
static int poll_in_vain(int polls, uint64_t gap_ns, uint64_t turn_ns)
{
	int count = 0;

	for (int i = 0; i < polls; i++, now_ns += gap_ns) {
		if (!uet_yields_on_poll(&yields, now_ns, true))
			continue;
		uet_yields_on_return(&yields, now_ns, now_ns + turn_ns);
		now_ns += turn_ns;
		count++;
	}
	return count;
}

static int converse(int polls, uint64_t turn_ns)
{
	assert_false(uet_yields_on_poll(&yields, now_ns, false));
	return poll_in_vain(polls, UET_US, turn_ns);
}

static void a_quick_reply_meets_no_yield(void **state)
{
	for (int i = 0; i < 1000; i++)
		assert_int_equal(converse(15, NOBODY_NS), 0);
	assert_in_range(converse(1000, NOBODY_NS), 40, 50);
}

static void a_rank_that_shares_the_core_gets_every_turn(void **state)
{
	assert_false(uet_yields_suffice(&yields, now_ns));
	assert_int_equal(converse(25, RANK_NS), 5);
	assert_true(uet_yields_suffice(&yields, now_ns));
	for (int i = 0; i < 100; i++) {
		for (int step = 0; step < 20; step++)
			assert_int_equal(converse(1, RANK_NS), 1);
		assert_int_equal(converse(1, SLICE_NS), 1);
		assert_int_equal(converse(21, RANK_NS), 1);
	}
}

static void a_task_that_never_yields_gets_few_turns(void **state)
{
	uint64_t end_ns = now_ns + 10 * UET_SEC;
	int turns = 0;

	while (now_ns < end_ns)
		turns += converse(100, SLICE_NS);
	assert_in_range(turns, 1, 20);
	now_ns += UET_SEC;
	assert_int_not_equal(converse(25, RANK_NS), 0);
}

static void a_thread_with_other_work_does_not_yield(void **state)
{
	converse(25, RANK_NS);
	assert_int_equal(poll_in_vain(1, 11 * UET_US, RANK_NS), 1);
	assert_int_equal(poll_in_vain(1000, 11 * UET_US, RANK_NS), 0);
	/* With no packet of ours, it waits for something else. */
	assert_int_equal(poll_in_vain(1000, UET_US, RANK_NS), 0);
}

#define TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_quick_reply_meets_no_yield),
		TEST(a_rank_that_shares_the_core_gets_every_turn),
		TEST(a_task_that_never_yields_gets_few_turns),
		TEST(a_thread_with_other_work_does_not_yield),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
