/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* NSCC as specified, against values worked out by hand from its rules. */
#include "cms/nscc.h"
#include "test/cms/rig.h"

#define ACKED (4 * PACKET)
#define assert_window(rig, bytes) \
	assert_in_range(rig_window(rig), (bytes) -1, (bytes) + 1)

UET_CONTROLLER_STATE(nscc_of, struct uet_nscc)

static struct rig *start(void **state, double window, uint32_t in_flight)
{
	struct rig *rig = *state;

	uet_cms_config_as_specified(&rig->config, BASE_RTT_NS, 0);
	rig_start(rig);
	rig->ccc.window.bytes = window;
	uet_ccc_on_send(&rig->ccc, in_flight, rig->now_ns);
	return rig;
}

static void ack(struct rig *rig, uint64_t delay_us, bool marked)
{
	rig_ack(rig, ACKED, BASE_RTT_NS + delay_us * UET_US, marked);
}

static void lose(struct rig *rig, enum uet_cms_loss kind)
{
	uet_ccc_on_loss(&rig->ccc, kind, 0, PACKET, rig->now_ns);
}

static void test_starts_at_full_window(void **state)
{
	struct rig *rig = *state;

	uet_cms_config_as_specified(&rig->config, BASE_RTT_NS, 0);
	rig_start(rig);
	assert_window(rig, 225000);
	assert_int_equal(rig_fill(rig), 225000 / PACKET * PACKET);
}

static void test_last_packet_asks_for_an_ack(void **state)
{
	struct rig *rig = start(state, 100000, 100000 - 3 * PACKET + 1);

	assert_false(uet_ccc_on_send(&rig->ccc, PACKET, rig->now_ns));
	assert_true(uet_ccc_on_send(&rig->ccc, PACKET, rig->now_ns));
}

static void test_proportional_increase(void **state)
{
	struct rig *rig = start(state, 100000, 100000);

	ack(rig, 3, false);
	ack(rig, 3, false);
	assert_window(rig, 100000);
	ack(rig, 3, false);
	assert_window(rig, 106350);
}

static void test_fair_increase(void **state)
{
	struct rig *rig = start(state, 100000, 100000);

	for (int i = 0; i < 3; i++)
		ack(rig, 20, false);
	assert_window(rig, 110584);
}

static void test_fixed_increase_each_period(void **state)
{
	struct rig *rig = start(state, 100000, 100000);

	rig->now_ns += BASE_RTT_NS;
	ack(rig, 3, true);
	assert_window(rig, 100630);
}

static void decrease(struct rig *rig, uint64_t delay_us)
{
	rig->ccc.window.avg_delay_ns = (float) (delay_us * UET_US);
	nscc_of(&rig->ccc)->decreased_ns -= 2 * BASE_RTT_NS;
	ack(rig, delay_us, true);
}

static void test_decrease_once_per_rtt(void **state)
{
	struct rig *rig = start(state, 100000, 100000);

	decrease(rig, 20);
	assert_window(rig, 68000);
	ack(rig, 20, true);
	assert_window(rig, 68000);
}

static void test_decrease_halves_at_most(void **state)
{
	struct rig *rig = start(state, 100000, 100000);

	decrease(rig, 60);
	assert_window(rig, 50000);
}

static void test_fast_increase(void **state)
{
	struct rig *rig = start(state, 100000, 100000);

	nscc_of(&rig->ccc)->fast = true;
	ack(rig, 0, false);
	assert_window(rig, 104200);
}

static void test_quick_adapt(void **state)
{
	struct rig *rig = start(state, 225000, 212600);
	uint64_t rtt_ns = BASE_RTT_NS + 50 * UET_US;

	nscc_of(&rig->ccc)->quick_adapt_ns = rig->now_ns;
	rig_ack(rig, 12600, rtt_ns, true);
	assert_window(rig, 12600);
	assert_int_equal(nscc_of(&rig->ccc)->ignore_bytes, 200000);
	/* Marks on what was already in flight cut it no further. */
	rig->now_ns += 10 * BASE_RTT_NS;
	decrease(rig, 50);
	assert_window(rig, 12600);
}

static void test_penalty_and_restore(void **state)
{
	struct rig *rig = start(state, 100000, 80000);
	struct uet_cms_ack penalty = {.bytes = 4096, .penalty = 64};
	struct uet_cms_ack restore = {.restore = true};

	uet_ccc_on_ack(&rig->ccc, &penalty, rig->now_ns);
	assert_window(rig, 77952);
	uet_ccc_on_ack(&rig->ccc, &restore, rig->now_ns);
	assert_window(rig, 100000);
}

static void test_no_sample_only_counts(void **state)
{
	struct rig *rig = start(state, 100000, 100000);

	rig_ack(rig, 100000, 0, false);
	assert_window(rig, 100000);
	assert_int_equal(rig->ccc.in_flight, 0);
}

static void test_shorter_rtt_lowers_the_cap(void **state)
{
	struct rig *rig = start(state, 225000, 100000);

	rig_ack(rig, 3 * ACKED, BASE_RTT_NS / 2, false);
	assert_window(rig, 112500);
}

static void test_losses(void **state)
{
	struct rig *rig = start(state, 100000, 100000);

	lose(rig, UET_CMS_LOSS_REFUSED);
	assert_window(rig, 100000);
	lose(rig, UET_CMS_LOSS_INFERRED);
	lose(rig, UET_CMS_LOSS_TRIMMED);
	lose(rig, UET_CMS_LOSS_TRIMMED_LASTHOP);
	assert_window(rig, 100000 - 3 * PACKET);
	assert_int_equal(rig->ccc.in_flight, 100000 - 4 * PACKET);
}

static void test_credit_owns_the_last_hop(void **state)
{
	struct rig *rig = *state;

	rig->config.cc = UET_CC_BOTH;
	start(state, 100000, 100000);
	lose(rig, UET_CMS_LOSS_TRIMMED_LASTHOP);
	assert_window(rig, 100000);
	lose(rig, UET_CMS_LOSS_TRIMMED);
	assert_window(rig, 100000 - PACKET);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(test_starts_at_full_window),
		rig_test(test_last_packet_asks_for_an_ack),
		rig_test(test_proportional_increase),
		rig_test(test_fair_increase),
		rig_test(test_fixed_increase_each_period),
		rig_test(test_decrease_once_per_rtt),
		rig_test(test_decrease_halves_at_most),
		rig_test(test_fast_increase),
		rig_test(test_quick_adapt),
		rig_test(test_penalty_and_restore),
		rig_test(test_no_sample_only_counts),
		rig_test(test_shorter_rtt_lowers_the_cap),
		rig_test(test_losses),
		rig_test(test_credit_owns_the_last_hop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
