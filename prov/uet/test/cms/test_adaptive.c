/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the default controller measures: shares, jitter and the worth of marks.
 */
#include "cms/nscc.h"
#include "test/cms/rig.h"

#define SENDERS 50
#define CAPACITY (2 * UET_MIB)
#define PAUSE_NS (3 * UET_MS)

static struct rig *start(void **state)
{
	struct rig *rig = *state;

	rig->link.rx_capacity = CAPACITY;
	rig_start(rig);
	uet_ccc_set_peer(&rig->ccc, PACKET, CAPACITY);
	return rig;
}

/* Sends a window, and has it acknowledged after that long. */
static uint32_t round_trip(struct rig *rig, uint64_t rtt_ns, bool marked)
{
	uint32_t bytes;

	while (!(bytes = rig_fill(rig)))
		rig->now_ns = uet_ccc_deadline(&rig->ccc);
	rig->now_ns += rtt_ns;
	rig_ack(rig, bytes, rtt_ns, marked);
	return bytes;
}

/* The rig's FEP is also the receiver, of so many senders in turn. */
static void receive(struct rig *rig, struct uet_inflow *inflows, size_t count,
		    size_t bytes)
{
	for (size_t i = 0; i < bytes / PACKET; i++)
		uet_cms_on_data(&rig->cms, &inflows[i % count], PACKET,
				rig->now_ns);
	uet_ccc_on_crowding(&rig->ccc,
			    uet_cms_crowding(&rig->cms, inflows, SENDERS),
			    rig->now_ns);
}

static void test_shares_fit_the_buffer_and_return_to_a_lone_sender(void **state)
{
	struct uet_inflow inflows[SENDERS] = {0};
	struct rig *rig = start(state);

	for (int i = 0; i < 20; i++)
		(void) round_trip(rig, BASE_RTT_NS, false);
	receive(rig, inflows, SENDERS, CAPACITY);
	assert_in_range(SENDERS * round_trip(rig, BASE_RTT_NS, false),
			CAPACITY / 2, CAPACITY * 9 / 8);
	for (int i = 0; i < 40; i++)
		receive(rig, inflows, 1, round_trip(rig, BASE_RTT_NS, false));
	assert_true(round_trip(rig, BASE_RTT_NS, false) >= CAPACITY);
}

static void test_a_new_sender_reckons_with_its_job(void **state)
{
	struct rig *rig = start(state);

	uet_ccc_expect_senders(&rig->ccc, CAPACITY / PACKET);
	assert_int_equal(round_trip(rig, BASE_RTT_NS, false), PACKET);
	/* A receiver that never tells of others does not hold it to that. */
	for (int i = 0; i < 10; i++)
		uet_ccc_on_no_crowding(&rig->ccc, rig->now_ns);
	assert_true(rig_fill(rig) + PACKET > rig_window(rig));
}

static void pause_once(struct rig *rig, uint64_t pause_ns)
{
	(void) round_trip(rig, BASE_RTT_NS, false);
	(void) round_trip(rig, BASE_RTT_NS + pause_ns, false);
	(void) round_trip(rig, BASE_RTT_NS, false);
}

static void test_rare_pauses_are_no_jitter(void **state)
{
	struct rig *rig = start(state);

	for (int i = 0; i < 3; i++) {
		pause_once(rig, PAUSE_NS);
		assert_int_equal(rig->jitter.ns, 0);
		rig->now_ns += 100 * PAUSE_NS;
	}
}

static void test_two_pauses_are_jitter_and_are_forgotten(void **state)
{
	struct rig *rig = start(state);

	pause_once(rig, PAUSE_NS);
	pause_once(rig, PAUSE_NS);
	assert_int_equal(rig->jitter.ns, PAUSE_NS);
	rig->now_ns += UET_SEC;
	(void) round_trip(rig, BASE_RTT_NS + 1, false);
	(void) round_trip(rig, BASE_RTT_NS + 1, false);
	assert_true(rig->jitter.ns < BASE_RTT_NS);
}

/* The queue after each of them is too long to prove that they are pauses. */
static void test_pauses_that_recur_keep_their_jitter(void **state)
{
	struct rig *rig = start(state);

	pause_once(rig, PAUSE_NS);
	pause_once(rig, PAUSE_NS);
	for (uint64_t end_ns = rig->now_ns + UET_SEC; rig->now_ns < end_ns;) {
		(void) round_trip(rig, BASE_RTT_NS + PAUSE_NS / 4, false);
		(void) round_trip(rig, BASE_RTT_NS + PAUSE_NS * 3 / 2, false);
		assert_int_equal(rig->jitter.ns, PAUSE_NS);
	}
}

static void test_a_stop_leaves_little_jitter(void **state)
{
	struct rig *rig = start(state);

	pause_once(rig, 60 * UET_SEC);
	pause_once(rig, PAUSE_NS);
	pause_once(rig, 60 * UET_SEC);
	assert_true(rig->jitter.ns < 100 * UET_MS);
}

static void test_a_queue_that_drains_slowly_is_no_jitter(void **state)
{
	struct rig *rig = start(state);

	(void) round_trip(rig, BASE_RTT_NS, false);
	for (int i = 0; i < 2; i++)
		for (uint64_t delay_ns = PAUSE_NS; delay_ns; delay_ns /= 2)
			(void) round_trip(rig, BASE_RTT_NS + delay_ns, false);
	assert_int_equal(rig->jitter.ns, 0);
}

static void mark_all(struct rig *rig, uint64_t rtt_ns)
{
	for (int i = 0; i < 200; i++)
		(void) round_trip(rig, rtt_ns, true);
}

static void test_groundless_marks_are_ignored_and_tried_again(void **state)
{
	struct rig *rig = start(state);

	mark_all(rig, BASE_RTT_NS);
	assert_int_equal(rig->node.env.stats.ecn_doubts, 1);
	assert_true(rig_window(rig) > 30 * PACKET);
	rig->now_ns += 2 * UET_SEC;
	mark_all(rig, BASE_RTT_NS);
	assert_int_equal(rig->node.env.stats.ecn_doubts, 2);
}

static void test_a_slow_host_is_no_ground_for_marks(void **state)
{
	struct rig *rig = start(state);

	uet_cms_on_send_call(&rig->cms, 2 * UET_US);
	(void) round_trip(rig, BASE_RTT_NS, false);
	mark_all(rig, 2 * BASE_RTT_NS);
	assert_int_equal(rig->node.env.stats.ecn_doubts, 1);
}

static void test_marks_with_a_queue_are_believed(void **state)
{
	struct rig *rig = start(state);

	(void) round_trip(rig, BASE_RTT_NS, false);
	mark_all(rig, 2 * BASE_RTT_NS);
	assert_int_equal(rig->node.env.stats.ecn_doubts, 0);
	assert_true(rig_window(rig) < 2 * PACKET);
}

static void test_trims_cut_a_small_window_but_do_not_empty_it(void **state)
{
	struct rig *rig = start(state);

	(void) round_trip(rig, BASE_RTT_NS, false);
	mark_all(rig, 2 * BASE_RTT_NS);
	uet_nscc_set_min_window(&rig->ccc, PACKET / 16.0F);
	uet_nscc_set_window(&rig->ccc, 3 * PACKET);
	/* Nothing is delivered between these short messages. */
	for (int i = 0; i < 2; i++) {
		rig->now_ns += UET_MS;
		assert_true(rig_fill(rig) >= PACKET);
		uet_ccc_on_loss(&rig->ccc, UET_CMS_LOSS_TRIMMED_LASTHOP, 0,
				PACKET, rig->now_ns);
		while (rig->ccc.in_flight)
			uet_ccc_on_loss(&rig->ccc, UET_CMS_LOSS_REFUSED, 0,
					PACKET, rig->now_ns);
	}
	assert_in_range(rig_window(rig), PACKET, 2 * PACKET);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(
			test_shares_fit_the_buffer_and_return_to_a_lone_sender),
		rig_test(test_a_new_sender_reckons_with_its_job),
		rig_test(test_rare_pauses_are_no_jitter),
		rig_test(test_two_pauses_are_jitter_and_are_forgotten),
		rig_test(test_pauses_that_recur_keep_their_jitter),
		rig_test(test_a_stop_leaves_little_jitter),
		rig_test(test_a_queue_that_drains_slowly_is_no_jitter),
		rig_test(test_groundless_marks_are_ignored_and_tried_again),
		rig_test(test_a_slow_host_is_no_ground_for_marks),
		rig_test(test_marks_with_a_queue_are_believed),
		rig_test(test_trims_cut_a_small_window_but_do_not_empty_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
