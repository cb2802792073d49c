/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Operations that are cancelled, or whose target closes while they travel. */
#include "test/sim/fixture.h"

#define SHORT 10000
#define LONG UET_MIB

static struct endpoint *a, *b;

static void start_pair(void)
{
	a = rig_endpoint(&rig, &setup);
	b = rig_endpoint(&rig, &setup);
	exchange(a, b, 8);
}

/* The rig frees an operation's memory at its completion. */
static enum uet_cause cancel(struct op *op)
{
	assert_true(op_cancel(op));
	assert_false(op->pending);
	return op->cause;
}

static struct op *post_on(struct region *region, enum uet_tx_kind kind,
			  size_t len)
{
	return op_post(op_tx(a, &b->addr, kind, region->id,
			     (struct shape){.len = len}));
}

static void every_kind_ends_at_once_towards_a_stopped_peer(void **state)
{
	struct region *region;

	start_pair();
	region = region_add(b, (struct shape){.len = LONG}, true);
	uet_sim_node_pause(&b->host->node, true);
	for (enum uet_tx_kind kind = UET_TX_WRITE; kind <= UET_TX_FETCH_ATOMIC;
	     kind++)
		assert_int_equal(cancel(post_on(region, kind, 8)),
				 UET_CAUSE_CANCELLED_LATE);
	assert_int_equal(cancel(post_on(region, UET_TX_READ, LONG)),
			 UET_CAUSE_CANCELLED_LATE);
	assert_int_equal(cancel(post_on(region, UET_TX_WRITE, LONG)),
			 UET_CAUSE_CANCELLED_LATE);
	assert_int_equal(uet_ses_ep_unfinished(a->ep), 0);
	rig_run(&rig, UET_SIM_SEC);
	uet_sim_node_pause(&b->host->node, false);
	exchange(a, b, LONG);
}

static void what_has_not_left_is_never_seen(void **state)
{
	struct op *first, *second, *third;

	setup.ses.eager_limit = LONG;
	start_pair();
	first = post_send(a, &b->addr, 1, LONG);
	second = post_send(a, &b->addr, 1, SHORT);
	third = post_send(a, &b->addr, 1, SHORT);
	assert_int_equal(cancel(second), UET_CAUSE_CANCELLED);
	expect_delivery(first, post_receive(b, 1, LONG));
	expect_delivery(third, post_receive(b, 1, SHORT));
}

static void a_short_send_that_has_left_arrives_whole(void **state)
{
	struct op *send, *receive;

	start_pair();
	receive = post_receive(b, 1, SHORT);
	uet_sim_lossy_partition(&rig.net, 1);
	send = post_send(a, &b->addr, 1, SHORT);
	rig_run(&rig, UET_SIM_MS);
	assert_int_equal(cancel(send), UET_CAUSE_CANCELLED_LATE);
	uet_sim_lossy_partition(&rig.net, 0);
	assert_int_equal(rig_wait(receive), 0);
	assert_true(
		memory_holds(&receive->memory, 0, pattern(send->id), SHORT));
}

static void a_long_send_fails_the_receive_that_takes_it(void **state)
{
	struct op *send;

	setup.ses.profiles = (uintptr_t) *state;
	start_pair();
	send = post_send(a, &b->addr, 1, LONG);
	rig_run(&rig, UET_SIM_MS);
	assert_int_equal(cancel(send), UET_CAUSE_CANCELLED_LATE);
	assert_int_equal(rig_wait(post_receive(b, 1, LONG)),
			 UET_CAUSE_WITHDRAWN);
	exchange(a, b, LONG);
}

static void a_cancelled_fence_still_holds_what_follows(void **state)
{
	struct op *held, *fence, *later;

	start_pair();
	held = post_send(a, &b->addr, 1, LONG);
	fence = op_tx(a, &b->addr, UET_TX_TAGGED, 2, (struct shape){.len = 8});
	fence->tx.flags = UET_TX_FENCE;
	assert_int_equal(cancel(op_post(fence)), UET_CAUSE_CANCELLED);
	later = post_send(a, &b->addr, 2, 8);
	rig_run(&rig, UET_SIM_MS);
	assert_true(later->pending);
	expect_delivery(held, post_receive(b, 1, LONG));
	expect_delivery(later, post_receive(b, 2, 8));
}

static void a_matched_receive_fails_as_cancelled(void **state)
{
	struct op *receive;

	start_pair();
	(void) post_send(a, &b->addr, 1, LONG);
	rig_run(&rig, UET_SIM_MS);
	host_kill(a->host);
	receive = post_receive(b, 1, LONG);
	assert_false(op_cancel(receive));
	assert_int_equal(rig_wait(receive), UET_CAUSE_CANCELLED);
}

/* As the last message of a job, whose receiver needs it no more. */
static enum uet_cause lose_send_across_close(uint32_t flags)
{
	struct op *send;

	start_pair();
	uet_sim_lossy_partition(&rig.net, 1);
	send = op_tx(a, &b->addr, UET_TX_SEND, 0, (struct shape){.len = SHORT});
	send->tx.flags = flags;
	(void) op_post(send);
	rig_run(&rig, UET_SIM_MS);
	endpoint_close(b);
	uet_sim_lossy_partition(&rig.net, 0);
	return rig_wait(send);
}

static void a_send_that_is_lost_as_its_target_closes_is_sent(void **state)
{
	assert_int_equal(lose_send_across_close(0), 0);
	assert_int_equal(rig_wait(post_send(a, &b->addr, 1, 8)),
			 UET_RC_BAD_PID);
}

static void but_it_is_not_delivered(void **state)
{
	assert_int_equal(lose_send_across_close(UET_TX_DELIVERY_COMPLETE),
			 UET_RC_BAD_PID);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_kind_ends_at_once_towards_a_stopped_peer),
		TEST(what_has_not_left_is_never_seen),
		TEST(a_short_send_that_has_left_arrives_whole),
		TEST_WITH(a_long_send_fails_the_receive_that_takes_it,
			  (void *) PROFILE_HPC),
		TEST_WITH(a_long_send_fails_the_receive_that_takes_it,
			  (void *) PROFILE_AI_FULL),
		TEST(a_cancelled_fence_still_holds_what_follows),
		TEST(a_matched_receive_fails_as_cancelled),
		TEST(a_send_that_is_lost_as_its_target_closes_is_sent),
		TEST(but_it_is_not_delivered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
