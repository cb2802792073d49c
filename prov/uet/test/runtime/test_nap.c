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

/* Waits for a time slice, at the end of which a packet of ours comes. */
static int spin(void)
{
	int naps = poll_every(UET_US, true);

	uet_nap_on_poll(&nap, now_ns, false);
	return naps;
}

static int spin_for(uint64_t ns)
{
	int naps = 0;

	for (uint64_t end_ns = now_ns + ns; now_ns < end_ns;)
		naps += spin();
	return naps;
}

static void be_preempted(void)
{
	now_ns += SLICE_NS;
	usage.preemptions++;
}

/* Another task has every second slice. Counts the naps. */
static int share_core_for(uint64_t ns)
{
	int naps = 0;

	for (uint64_t end_ns = now_ns + ns; now_ns < end_ns;) {
		be_preempted();
		naps += spin();
	}
	return naps;
}

/* Another task comes later, and stays until the thread has begun to nap. */
static void lose_the_core(void)
{
	uint64_t since_ns;

	assert_int_equal(spin_for(UET_SEC), 0);
	for (since_ns = now_ns; !share_core_for(1);)
		assert_true(now_ns - since_ns < 100 * UET_MS);
}

static void a_thread_that_shares_its_core_naps_for_a_while(void **state)
{
	lose_the_core();
	assert_in_range(spin(), SLICE_NS / UET_NAP_NS / 2,
			SLICE_NS / UET_NAP_NS);
	spin_for(UET_SEC);
	assert_int_equal(spin(), 0);
}

static void a_core_that_is_shared_from_the_start_is_found_at_once(void **state)
{
	spin();
	now_ns += UET_SEC;
	usage.sleeps++;
	assert_int_equal(spin(), 0);
	assert_int_not_equal(share_core_for(4 * SLICE_NS), 0);
}

static void it_takes_no_nap_while_it_has_packets_or_work(void **state)
{
	lose_the_core();
	assert_int_equal(poll_every(UET_US, false), 0);
	assert_int_equal(poll_every(11 * UET_US, true), 0);
	assert_int_not_equal(spin(), 0);
}

static void it_seldom_spins_to_see_if_the_core_is_still_shared(void **state)
{
	int spun = 0;

	share_core_for(2 * UET_SEC);
	for (int i = 0; i < 1000; i++)
		spun += !share_core_for(1);
	assert_in_range(spun, 1, 50);
}

static void naps_do_not_long_outlast_their_cause(void **state)
{
	for (uint64_t ns = 100 * UET_MS; ns < 2 * UET_SEC; ns += ns / 4) {
		assert_int_not_equal(share_core_for(ns), 0);
		spin_for(UET_MIN(2 * ns, 800 * UET_MS));
		assert_int_equal(spin_for(2 * UET_SEC), 0);
	}
}

/* It waits for something else, such as MPI's own shared memory. */
static void a_thread_that_gets_no_packet_takes_no_nap(void **state)
{
	for (int i = 0; i < 500; i++) {
		be_preempted();
		assert_int_equal(poll_every(UET_US, true), 0);
	}
	spin();
	assert_int_not_equal(share_core_for(100 * UET_MS), 0);
}

static void naps_end_when_packets_do(void **state)
{
	int naps = 0;

	share_core_for(10 * UET_SEC);
	for (int i = 0; i < 1000; i++) {
		be_preempted();
		naps = poll_every(UET_US, true);
	}
	assert_int_equal(naps, 0);
}

static void a_daemon_causes_no_nap(void **state)
{
	/* Milliseconds of its work, and of its sleep: up to a tenth of all. */
	static const int daemons[][2] = {
		{4, 36}, {8, 100}, {16, 484}, {24, 240}};

	spin_for(200 * UET_MS);
	for (size_t i = 0; i < UET_COUNT_OF(daemons); i++) {
		for (int round = 0; round < 10; round++) {
			assert_int_equal(
				share_core_for(2 * UET_MS * daemons[i][0]), 0);
			assert_int_equal(spin_for(daemons[i][1] * UET_MS), 0);
		}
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
		for (int i = 0; i < 40; i++) {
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
		TEST(a_core_that_is_shared_from_the_start_is_found_at_once),
		TEST(it_takes_no_nap_while_it_has_packets_or_work),
		TEST(it_seldom_spins_to_see_if_the_core_is_still_shared),
		TEST(naps_do_not_long_outlast_their_cause),
		TEST(a_thread_that_gets_no_packet_takes_no_nap),
		TEST(naps_end_when_packets_do),
		TEST(a_daemon_causes_no_nap),
		TEST(other_pauses_cause_no_nap),
		TEST(the_kernel_reports_a_sleep),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
