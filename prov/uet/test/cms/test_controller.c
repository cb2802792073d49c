/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A controller needs nothing but its own file: this one is defined here. */
#include "cms/controller.h"
#include "test/cms/rig.h"

#define FIRST_PACKETS 10

/* It adds what an ACK delivers to the window, and halves it for a drop. */
struct toy {
	enum uet_loss_cause last_cause;
};

UET_CONTROLLER_STATE(toy_of, struct toy)

static void toy_init(struct uet_ccc *ccc, uint64_t now_ns)
{
	ccc->window.bytes = FIRST_PACKETS * ccc->packet_bytes;
	ccc->window.max_bytes = (float) UET_MIB;
	ccc->burst_bytes = ccc->packet_bytes;
}

static int64_t toy_room(const struct uet_ccc *ccc)
{
	return (int64_t) ccc->window.bytes - ccc->in_flight;
}

static int64_t toy_least_room(const struct uet_ccc *ccc)
{
	return 1;
}

static void toy_on_ack(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
		       uint64_t now_ns)
{
	ccc->window.bytes += ack->bytes;
}

static void toy_on_loss(struct uet_ccc *ccc, enum uet_loss_cause cause,
			uint32_t bytes, uint64_t now_ns)
{
	toy_of(ccc)->last_cause = cause;
	if (cause == UET_LOSS_DROPPED)
		ccc->window.bytes /= 2;
}

static const struct uet_controller_ops toy_controller = {
	.init = toy_init,
	.room = toy_room,
	.least_room = toy_least_room,
	.on_ack = toy_on_ack,
	.on_loss = toy_on_loss,
};

static struct rig *start(void **state, enum uet_cc cc)
{
	struct rig *rig = *state;

	rig->config.cc = cc;
	rig->config.controller = &toy_controller;
	rig->config.paths = UET_PATHS_SINGLE;
	rig_start(rig);
	assert_int_equal(rig_fill(rig), FIRST_PACKETS * PACKET);
	return rig;
}

static enum uet_loss_cause lose(struct rig *rig, enum uet_cms_loss kind)
{
	uet_ccc_on_loss(&rig->ccc, kind, 0, PACKET, rig->now_ns);
	return toy_of(&rig->ccc)->last_cause;
}

static void test_its_window_limits_the_sender(void **state)
{
	struct rig *rig = start(state, UET_CC_NSCC);

	rig_ack(rig, 2 * PACKET, BASE_RTT_NS, false);
	assert_int_equal(rig_fill(rig), 4 * PACKET);
	lose(rig, UET_CMS_LOSS_INFERRED);
	assert_int_equal(rig_fill(rig), 0);
	/* The operations that it leaves out are skipped. */
	uet_ccc_on_spurious(&rig->ccc, PACKET);
	uet_ccc_set_peer(&rig->ccc, PACKET / 2, 0);
	assert_int_equal(rig_window(rig), 6 * PACKET);
}

static void test_it_learns_the_cause_of_a_loss(void **state)
{
	struct rig *rig = start(state, UET_CC_NSCC);

	assert_int_equal(lose(rig, UET_CMS_LOSS_INFERRED), UET_LOSS_DROPPED);
	assert_int_equal(lose(rig, UET_CMS_LOSS_TRIMMED), UET_LOSS_TRIMMED);
	assert_int_equal(lose(rig, UET_CMS_LOSS_PROBED), UET_LOSS_SILENCE);
	assert_int_equal(lose(rig, UET_CMS_LOSS_TRIMMED_LASTHOP),
			 UET_LOSS_TRIMMED);
	assert_int_equal(lose(rig, UET_CMS_LOSS_REFUSED), UET_LOSS_EXCUSED);
}

static void test_credit_applies_on_top(void **state)
{
	struct rig *rig = start(state, UET_CC_BOTH);

	rig_ack(rig, 2 * PACKET, BASE_RTT_NS, false);
	assert_int_equal(rig_fill(rig), 0);
	uet_ccc_on_credit(&rig->ccc, 1000);
	assert_int_equal(rig_fill(rig), 4 * PACKET);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(test_its_window_limits_the_sender),
		rig_test(test_it_learns_the_cause_of_a_loss),
		rig_test(test_credit_applies_on_top),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
