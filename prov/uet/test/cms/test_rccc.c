/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* RCCC: the sender's credit and the receiver's scheduler. */
#include "cms/rccc.h"
#include "test/cms/rig.h"

#define QUANTUM 66 /* four packets, in units of credit */
#define PLENTY 500000

/* A base RTT of 0 keeps the default controller. */
static struct rig *start(void **state, uint64_t base_rtt_ns)
{
	struct rig *rig = *state;

	rig->config.cc = UET_CC_RCCC;
	if (base_rtt_ns)
		uet_cms_config_as_specified(&rig->config, base_rtt_ns,
					    rig->config.oversubscription);
	rig_start(rig);
	return rig;
}

static void test_first_window_needs_no_grant(void **state)
{
	struct rig *rig = start(state, BASE_RTT_NS);

	assert_int_equal(rig_fill(rig), uet_div_up(225000, PACKET) * PACKET);
	assert_int_equal(rig->node.env.stats.credit_stalls, 1);
}

static void test_answer_ends_speculation(void **state)
{
	struct rig *rig = start(state, BASE_RTT_NS);

	uet_ccc_on_send(&rig->ccc, PACKET, rig->now_ns);
	rig_ack(rig, PACKET, BASE_RTT_NS, false);
	assert_int_equal(rig_fill(rig), 0);
	uet_ccc_on_credit(&rig->ccc, 32);
	assert_int_equal(rig_fill(rig), 2 * PACKET);
}

static void test_only_newer_grants_count(void **state)
{
	struct rig *rig = start(state, BASE_RTT_NS);

	rig->ccc.credit.granted = rig->ccc.credit.target = UET_CREDIT_MASK - 9;
	uet_ccc_on_credit(&rig->ccc, 22);
	uet_ccc_on_credit(&rig->ccc, 22);
	uet_ccc_on_credit(&rig->ccc, UET_CREDIT_MASK);
	assert_int_equal(rig->ccc.credit.bytes, 32 * UET_CREDIT_UNIT);
}

static void test_target_is_backlog_up_to_a_window(void **state)
{
	struct rig *rig = start(state, BASE_RTT_NS);

	uet_ccc_on_credit(&rig->ccc, 10);
	assert_int_equal(uet_ccc_credit_target(&rig->ccc, 25600), 100);
	assert_int_equal(uet_ccc_credit_target(&rig->ccc, PLENTY),
			 uet_div_up(225000, UET_CREDIT_UNIT));
}

static void test_lost_credit_is_asked_for_again(void **state)
{
	struct rig *rig = start(state, BASE_RTT_NS);
	struct uet_ccc *ccc = &rig->ccc;
	uint64_t first_ns, second_ns;

	rig_fill(rig);
	assert_true(uet_ccc_take_credit_request(ccc, PLENTY, rig->now_ns));
	first_ns = uet_ccc_deadline(ccc);
	assert_false(uet_ccc_take_credit_request(ccc, PLENTY, first_ns - 1));
	assert_true(uet_ccc_take_credit_request(ccc, PLENTY, first_ns));
	second_ns = uet_ccc_deadline(ccc);
	assert_int_equal(second_ns - first_ns, 2 * (first_ns - rig->now_ns));
}

/* Runs the scheduler for a time, and returns the bytes that it granted. */
static uint64_t schedule(struct rig *rig, uint64_t span_ns)
{
	uint64_t end_ns = rig->now_ns + span_ns;
	uint64_t before = rig->cms.promised;
	uint32_t credit;

	while (uet_cms_deadline(&rig->cms) < end_ns) {
		rig->now_ns = UET_MAX(rig->now_ns, uet_cms_deadline(&rig->cms));
		assert_non_null(
			uet_cms_next_grant(&rig->cms, rig->now_ns, &credit));
	}
	return rig->cms.promised - before;
}

static void test_senders_share_the_link(void **state)
{
	struct rig *rig = start(state, BASE_RTT_NS);
	struct uet_credit_rx senders[5];
	uint32_t share =
		(uint32_t) (12.5 * 0.99 * UET_MS) / UET_CREDIT_UNIT / 5;

	for (size_t i = 0; i < UET_COUNT_OF(senders); i++) {
		uet_credit_rx_init(&senders[i]);
		uet_cms_on_demand(&rig->cms, &senders[i], PLENTY, PACKET,
				  rig->now_ns);
	}
	schedule(rig, UET_MS);
	for (size_t i = 0; i < UET_COUNT_OF(senders); i++) {
		assert_in_range(senders[i].granted, share - QUANTUM,
				share + QUANTUM);
		uet_credit_rx_fini(&senders[i]);
	}
	assert_int_equal(uet_cms_deadline(&rig->cms), UET_NEVER);
}

static void test_idle_sender_gets_a_window_unasked(void **state)
{
	struct rig *rig = start(state, BASE_RTT_NS);
	uint32_t enough = 10 + 225000 / UET_CREDIT_UNIT;
	struct uet_credit_rx sender;
	uint32_t credit;

	uet_credit_rx_init(&sender);
	uet_cms_on_demand(&rig->cms, &sender, 10, PACKET, rig->now_ns);
	schedule(rig, UET_MS);
	assert_in_range(sender.granted, enough, enough + QUANTUM);
	assert_int_equal(uet_cms_deadline(&rig->cms), UET_NEVER);
	/* A Credit Request gets the same grant again. */
	enough = sender.granted;
	rig->now_ns += UET_MS;
	uet_cms_on_demand(&rig->cms, &sender, 10, 0, rig->now_ns);
	assert_ptr_equal(uet_cms_next_grant(&rig->cms, rig->now_ns, &credit),
			 &sender);
	assert_int_equal(credit, enough);
}

static void test_credit_fits_the_buffer(void **state)
{
	struct rig *rig = *state;
	struct uet_credit_rx sender;

	rig->link.rx_capacity = 100000;
	start(state, 0);
	uet_credit_rx_init(&sender);
	uet_cms_on_demand(&rig->cms, &sender, PLENTY, PACKET, rig->now_ns);
	assert_in_range(schedule(rig, 100 * UET_US), 100000,
			100000 + QUANTUM * UET_CREDIT_UNIT);
	uet_cms_on_demand(&rig->cms, &sender, PLENTY, 3 * PACKET, rig->now_ns);
	assert_int_equal(schedule(rig, 100 * UET_US),
			 QUANTUM * UET_CREDIT_UNIT);
}

/* Either end may have lost its count with its last PDC, or its life. */
static void test_counters_meet_again(void **state)
{
	struct rig *rig = start(state, 0);
	struct uet_credit_rx sender;
	uint32_t credit;

	for (uint32_t apart = 0; apart < UET_CREDIT_MASK; apart += 1000003) {
		uet_credit_rx_init(&sender);
		sender.granted = sender.target =
			(rig->ccc.credit.granted + apart) & UET_CREDIT_MASK;
		rig_fill(rig);
		uet_cms_on_demand(&rig->cms, &sender,
				  uet_ccc_credit_target(&rig->ccc, PLENTY), 0,
				  rig->now_ns);
		schedule(rig, UET_SEC);
		assert_null(
			uet_cms_next_grant(&rig->cms, rig->now_ns, &credit));
		uet_ccc_on_credit(&rig->ccc, sender.granted);
		assert_true(rig_fill(rig) > 0);
	}
}

/* A round of the brake in which one packet in four is trimmed, none marked. */
static long percent_after_trims(struct rig *rig)
{
	for (int i = 0; i < 3; i++)
		uet_cms_on_arrival(&rig->cms, false, false, rig->now_ns);
	rig->now_ns += 2 * BASE_RTT_NS;
	uet_cms_on_arrival(&rig->cms, false, true, rig->now_ns);
	return (long) (100 * rig->cms.brake.rate_share + 0.5F);
}

static void test_trims_alone_brake_down_to_the_core(void **state)
{
	struct rig *rig = *state;

	rig->config.oversubscription = 3;
	start(state, BASE_RTT_NS);
	assert_int_equal(percent_after_trims(rig), 75);
	assert_int_equal(percent_after_trims(rig), 50);
	assert_int_equal(percent_after_trims(rig), 30);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(test_first_window_needs_no_grant),
		rig_test(test_answer_ends_speculation),
		rig_test(test_only_newer_grants_count),
		rig_test(test_target_is_backlog_up_to_a_window),
		rig_test(test_lost_credit_is_asked_for_again),
		rig_test(test_senders_share_the_link),
		rig_test(test_idle_sender_gets_a_window_unasked),
		rig_test(test_credit_fits_the_buffer),
		rig_test(test_counters_meet_again),
		rig_test(test_trims_alone_brake_down_to_the_core),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
