/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* When a polling thread naps, against a scheduler that the test plays. */
#include <unistd.h>

#include "runtime/nap.h"
#include "test/base/unit.h"

#define SLICE_NS (4 * UET_MS)

static struct uet_thread_usage usage;
static struct uet_nap nap;
static uint64_t now_ns;

static void measure(struct uet_thread_usage *measured)
{
	*measured = usage;
}

static int set_up(void **state)
{
	usage = (struct uet_thread_usage){.thread = 7};
	nap = (struct uet_nap){.measure = measure};
	now_ns = UET_SEC;
	return 0;
}

/* Polls for a time slice, and counts the naps. */
static int poll_every(uint64_t gap_ns, bool empty)
{
	uint64_t end_ns = now_ns + SLICE_NS;
	int naps = 0;

	while (now_ns < end_ns) {
		if (uet_nap_on_poll(&nap, now_ns, empty)) {
			naps++;
			usage.sleeps++;
			now_ns += UET_NAP_NS;
		}
		now_ns += gap_ns;
		usage.cpu_ns += gap_ns;
	}
	return naps;
}

static int spin(void)
{
	return poll_every(UET_US, true);
}

static void be_preempted(void)
{
	now_ns += SLICE_NS;
	usage.preemptions++;
}

static void lose_two_slices(void)
{
	assert_int_equal(spin(), 0);
	be_preempted();
	spin();
	be_preempted();
}

static void a_thread_that_shares_its_core_naps_for_a_while(void **state)
{
	lose_two_slices();
	assert_in_range(spin(), SLICE_NS / UET_NAP_NS / 2,
			SLICE_NS / UET_NAP_NS);
	for (uint64_t end_ns = now_ns + UET_SEC; now_ns < end_ns;)
		spin();
	assert_int_equal(spin(), 0);
}

static void but_not_while_it_has_packets_or_work(void **state)
{
	lose_two_slices();
	assert_int_equal(poll_every(UET_US, false), 0);
	assert_int_equal(poll_every(11 * UET_US, true), 0);
	assert_int_not_equal(spin(), 0);
}

static void a_rare_preemption_causes_no_nap(void **state)
{
	for (int i = 0; i < 100; i++) {
		if (i % 10 == 0)
			be_preempted();
		assert_int_equal(spin(), 0);
	}
}

static void other_pauses_cause_no_nap(void **state)
{
	enum {
		COMPUTING,
		SLEEPING,
		STOLEN_BY_HYPERVISOR,
		ANOTHER_THREAD,
		KINDS
	};

	for (int kind = 0; kind < KINDS; kind++) {
		for (int i = 0; i < 4; i++) {
			now_ns += SLICE_NS;
			usage.cpu_ns += kind == COMPUTING ? SLICE_NS : 0;
			usage.sleeps += kind == SLEEPING;
			usage.preemptions += kind != STOLEN_BY_HYPERVISOR;
			usage.thread += kind == ANOTHER_THREAD;
			assert_int_equal(spin(), 0);
		}
	}
}

static void the_kernel_reports_a_sleep(void **state)
{
	struct uet_thread_usage before, after;

	uet_system_measure_thread(&before);
	for (int i = 0; i < 5; i++)
		uet_system_sleep(-1, -1, uet_system_now_ns() + 10 * UET_MS);
	uet_system_measure_thread(&after);
	assert_int_equal(after.thread, getpid());
	assert_true(after.sleeps > before.sleeps);
	assert_true(after.cpu_ns > before.cpu_ns);
}

#define TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_thread_that_shares_its_core_naps_for_a_while),
		TEST(but_not_while_it_has_packets_or_work),
		TEST(a_rare_preemption_causes_no_nap),
		TEST(other_pauses_cause_no_nap),
		TEST(the_kernel_reports_a_sleep),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
