/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Peers that are slow, dead or reborn, and paths that fail. */
#include <errno.h>

#include "test/sim/fixture.h"

#define TIMEOUT_PS (RIG_PEER_TIMEOUT_NS * UET_SIM_NS)
#define LARGE UET_MIB

static struct endpoint *a, *b, *c;

static void start_three(void)
{
	a = rig_endpoint(&rig, &setup);
	b = rig_endpoint(&rig, &setup);
	c = rig_endpoint(&rig, &setup);
}

static void a_stream_is_whole_and_in_order_at_20_percent_loss(void **state)
{
	struct op *sends[300], *receives[300];

	start_three();
	rig.net.faults = (struct uet_sim_faults){.loss = 0.2,
						 .duplicate = 0.2,
						 .late = 0.2,
						 .late_ps = 200 * UET_SIM_US};
	for (size_t i = 0; i < UET_COUNT_OF(sends); i++) {
		sends[i] = post_send(a, &b->addr, 1, i * i);
		receives[i] = post_receive(b, 1, i * i);
	}
	for (size_t i = 0; i < UET_COUNT_OF(sends); i++)
		expect_delivery(sends[i], receives[i]);
}

static void a_dead_peer_fails_its_operations_and_no_others(void **state)
{
	struct op *ops[4];
	struct region *region;

	start_three();
	region = region_add(b, (struct shape){.len = LARGE}, true);
	exchange(a, b, 8);
	ops[0] = post_send(a, &b->addr, 1, LARGE);
	rig_run(&rig, UET_SIM_MS);
	for (size_t i = 1; i < UET_COUNT_OF(ops); i++)
		ops[i] = op_post(
			op_tx(a, &b->addr,
			      i == 1 ? UET_TX_SEND : UET_TX_WRITE + i - 2,
			      region->id, (struct shape){.len = LARGE}));
	rig_run(&rig, 12 * UET_SIM_US);
	host_kill(b->host);
	exchange(a, c, LARGE);
	assert_true(uet_sim_now_ps(&rig.sim) < 5 * UET_SIM_MS);
	for (size_t i = 0; i < UET_COUNT_OF(ops); i++)
		assert_int_equal(rig_wait(ops[i]), UET_CAUSE_PEER_SILENT);
	assert_in_range(uet_sim_now_ps(&rig.sim), TIMEOUT_PS, 2 * TIMEOUT_PS);
	exchange(c, a, LARGE);
}

static void a_closed_port_ends_the_wait_sooner(void **state)
{
	setup.node.refuses = true;
	start_three();
	exchange(a, b, 8);
	host_kill(b->host);
	assert_int_equal(rig_wait(post_send(a, &b->addr, 1, 8)),
			 UET_CAUSE_PORT_CLOSED);
	assert_true(uet_sim_now_ps(&rig.sim) < TIMEOUT_PS / 2);
}

static void a_peer_may_start_late_and_restart(void **state)
{
	struct op *send, *second;

	setup.ep.naming = UET_NAME_SERVICE;
	start_three();
	host_kill(b->host);
	send = post_send(a, &b->addr, 1, 100);
	rig_run(&rig, UET_SIM_SEC);
	assert_int_equal(host_start(b->host), 0);
	expect_delivery(send, post_receive(b, 1, 100));
	exchange(b, a, 100);

	host_kill(b->host);
	assert_int_equal(host_start(b->host), 0);
	rig_run(&rig, UET_SIM_MS);
	/* These meet a PDC that is gone, and go again in their order. */
	send = post_send(a, &b->addr, 2, 100);
	second = post_send(a, &b->addr, 2, 10000);
	expect_delivery(send, post_receive(b, 2, 100));
	expect_delivery(second, post_receive(b, 2, 10000));
	exchange(a, b, LARGE);
	assert_true(uet_sim_now_ps(&rig.sim) < 5 * UET_SIM_SEC);
}

struct succession {
	enum uet_naming naming;
	bool adopts;
	bool secure;
};

static const struct region *counter;

static bool drop_answers_once_counted(struct uet_sim_lossy *lossy,
				      struct uet_sim_packet *packet)
{
	return packet->to != a->host->node.id || !counter->accesses;
}

static void an_atomic_does_not_run_again_in_a_successor(void **state)
{
	const struct succession *how = *state;
	struct op *op;

	setup.ep.naming = how->naming;
	setup.adopts = how->adopts;
	setup.secure = how->secure;
	start_three();
	counter = region_add(b, (struct shape){.len = 8}, true);
	rig.net.inspect = drop_answers_once_counted;
	op = op_post(op_tx(a, &b->addr, UET_TX_ATOMIC, counter->id,
			   (struct shape){.len = 8}));
	rig_run(&rig, UET_SIM_MS);
	assert_int_equal(counter->accesses, 1);
	host_kill(b->host);
	assert_int_equal(host_start(b->host), 0);
	rig.net.inspect = NULL;
	assert_int_not_equal(rig_wait(op), 0);
	assert_int_equal(counter->accesses, 1);
	exchange(a, b, 100);
}

static void a_drawn_address_needs_no_round_trip(void **state)
{
	struct op *receive;

	start_three();
	receive = post_receive(b, 1, 8);
	(void) post_send(a, &b->addr, 1, 8);
	rig_run(&rig, rig.net.delay_ps * 3 / 2);
	assert_false(receive->pending);
}

static void a_stopped_peer_is_not_a_dead_one(void **state)
{
	struct op *send, *receive;

	start_three();
	receive = post_receive(b, 1, LARGE);
	send = post_send(a, &b->addr, 1, LARGE);
	rig_run(&rig, 30 * UET_SIM_US);
	uet_sim_node_pause(&b->host->node, true);
	rig_run(&rig, TIMEOUT_PS * 9 / 10);
	uet_sim_node_pause(&b->host->node, false);
	expect_delivery(send, receive);
}

static void a_long_send_waits_for_its_receive_without_limit(void **state)
{
	struct op *send;

	setup.ses.profiles = *(const uint8_t *) *state;
	start_three();
	send = post_send(a, &b->addr, 1, LARGE);
	rig_run(&rig, 20 * TIMEOUT_PS);
	assert_true(send->pending);
	assert_true(b->host->node.memory.bytes < LARGE);
	expect_delivery(send, post_receive(b, 1, LARGE));
}

static void a_slow_receiver_slows_its_senders_and_fails_none(void **state)
{
	static struct op *sends[1000];
	size_t idle_bytes, count = 0;

	setup.ses.unexpected_limit = 256 * UET_KIB;
	setup.ses.pds.reorder_limit = 256 * UET_KIB;
	setup.ses.pds.strict = *state != NULL;
	setup.ep.tx_depth = 64;
	start_three();
	exchange(a, b, 1024);
	idle_bytes = b->host->node.memory.bytes;
	do {
		assert_true(count < UET_COUNT_OF(sends));
		sends[count] = post_send(a, &b->addr, 1, 1024);
		rig_run(&rig, 10 * UET_SIM_US);
	} while (!sends[count++]->error);
	assert_int_equal(sends[--count]->error, -EAGAIN);
	rig_run(&rig, 3 * TIMEOUT_PS);
	exchange(c, b, 1024);
	assert_true(b->host->node.memory.peak_bytes <
		    idle_bytes + 256 * UET_KIB);
	for (size_t i = 0; i < count; i++)
		expect_delivery(sends[i], post_receive(b, 1, 1024));
}

static bool drop_jumbo(struct uet_sim_lossy *lossy,
		       struct uet_sim_packet *packet)
{
	return packet->len <= 1472;
}

static void strict_mode_names_a_path_that_drops_long_packets(void **state)
{
	struct op *send, *receive;

	setup.ses.pds.strict = true;
	start_three();
	rig.net.inspect = drop_jumbo;
	exchange(a, b, 64);
	assert_int_equal(rig_wait(post_send(a, &b->addr, 1, 4000)),
			 UET_CAUSE_PATH_DROPS);
	receive = post_receive(c, 1, LARGE);
	send = post_send(a, &c->addr, 1, LARGE);
	assert_int_equal(rig_wait(send), UET_CAUSE_PATH_DROPS);
	assert_true(op_cancel(receive) || rig_wait(receive));
	exchange(a, b, 64);
}

static void peers_with_unlike_links_use_the_smaller_packets(void **state)
{
	a = rig_endpoint(&rig, &setup);
	setup.node.max_packet_len = 1472;
	b = rig_endpoint(&rig, &setup);
	rig.net.inspect = drop_jumbo;
	exchange(a, b, LARGE);
	exchange(b, a, LARGE);
}

static bool drop_odd_paths(struct uet_sim_lossy *lossy,
			   struct uet_sim_packet *packet)
{
	return packet->reply || packet->entropy % 2 == 0;
}

static void traffic_gets_round_dead_paths(void **state)
{
	start_three();
	rig.net.inspect = drop_odd_paths;
	for (size_t len = 1; len <= LARGE; len *= 2)
		exchange(a, b, len);
	assert_true(uet_sim_now_ps(&rig.sim) < 10 * UET_SIM_SEC);
}

static void a_send_to_a_closed_endpoint_fails(void **state)
{
	struct op *waiting;

	start_three();
	waiting = post_send(a, &b->addr, 1, LARGE);
	rig_run(&rig, UET_SIM_MS);
	endpoint_close(b);
	assert_int_not_equal(rig_wait(post_send(a, &b->addr, 1, 8)), 0);
	/* As if it had been buffered, and dropped with the rest. */
	assert_int_equal(rig_wait(waiting), 0);
}

static struct op *post_flagged(size_t len, uint32_t flags)
{
	struct op *op = op_tx(a, &b->addr, UET_TX_TAGGED, 1,
			      (struct shape){.len = len});

	op->tx.flags = flags;
	return op_post(op);
}

static void a_message_that_no_receive_took_keeps_no_promise(void **state)
{
	struct op *sends[4];

	setup.ses.profiles = *(const uint8_t *) *state;
	start_three();
	sends[0] = post_flagged(0, UET_TX_MATCH_COMPLETE);
	sends[1] = post_flagged(8, UET_TX_MATCH_COMPLETE);
	sends[2] = post_flagged(LARGE, UET_TX_MATCH_COMPLETE);
	sends[3] = post_flagged(LARGE, UET_TX_DELIVERY_COMPLETE);
	rig_run(&rig, UET_SIM_MS);
	for (size_t i = 0; i < UET_COUNT_OF(sends); i++)
		assert_true(sends[i]->pending);
	endpoint_close(b);
	for (size_t i = 0; i < UET_COUNT_OF(sends); i++)
		assert_int_not_equal(rig_wait(sends[i]), 0);
}

static void a_message_cut_off_by_a_close_fails(void **state)
{
	struct op *send;

	setup.ses.eager_limit = LARGE;
	start_three();
	exchange(a, b, 8);
	(void) post_receive(b, 1, LARGE);
	send = post_flagged(LARGE, UET_TX_DELIVERY_COMPLETE);
	rig_run(&rig, 2 * rig.net.delay_ps);
	endpoint_close(b);
	assert_int_equal(rig_wait(send), UET_RC_BAD_INDEX);
}

static void a_target_that_gave_up_runs_no_syn_again(void **state)
{
	struct region *region;
	struct op *op;

	setup.ses.pds.idle_timeout_ns = UET_MS;
	start_three();
	region = region_add(b, (struct shape){.len = 8}, true);
	op = op_post(op_tx(a, &b->addr, UET_TX_ATOMIC, region->id,
			   (struct shape){.len = 8}));
	uet_sim_lossy_partition(&rig.net, 1U << a->host->node.id);
	rig_run(&rig, TIMEOUT_PS / 2);
	assert_true(uet_ses_quiet(b->host->node.ses));
	uet_sim_lossy_partition(&rig.net, 0);
	assert_int_not_equal(rig_wait(op), 0);
	assert_int_equal(region->accesses, 1);
}

static void waiting_sends_cannot_hold_every_pdc(void **state)
{
	struct op *sends[2];

	setup.ses.profiles = *(const uint8_t *) *state;
	setup.ses.pds.max_pdcs = 1;
	start_three();
	sends[0] = post_send(a, &b->addr, 1, LARGE);
	sends[1] = post_send(b, &a->addr, 1, LARGE);
	rig_run(&rig, UET_SIM_MS);
	expect_delivery(sends[0], post_receive(b, 1, LARGE));
	expect_delivery(sends[1], post_receive(a, 1, LARGE));
}

static bool drop_restarts(struct uet_sim_lossy *lossy,
			  struct uet_sim_packet *packet)
{
	return packet->len < 1000;
}

static void a_receive_learns_that_its_restart_will_not_come(void **state)
{
	struct op *receive;

	setup.ses.profiles = PROFILE_AI_FULL;
	start_three();
	(void) post_send(a, &b->addr, 1, LARGE);
	rig_run(&rig, UET_SIM_MS);
	rig.net.inspect = drop_restarts;
	receive = post_receive(b, 1, LARGE);
	rig_run(&rig, UET_SIM_MS);
	endpoint_close(a);
	assert_int_not_equal(rig_wait(receive), 0);
}

static void an_idle_fep_sets_no_timer(void **state)
{
	start_three();
	exchange(a, b, LARGE);
	exchange(b, a, 8);
	rig_run(&rig, setup.ses.pds.idle_timeout_ns * UET_SIM_NS + TIMEOUT_PS);
	assert_true(uet_ses_quiet(a->host->node.ses));
	assert_true(uet_ses_quiet(b->host->node.ses));
	assert_false(uet_sim_step(&rig.sim, UET_NEVER));
}

int main(void)
{
	static uint8_t hpc = UET_PROFILE_ALL;
	static uint8_t ai_full = PROFILE_AI_FULL;
	static bool strict = true;
	static struct succession successions[] = {
		{UET_NAME_DRAWN, false, false},
		{UET_NAME_DRAWN, true, false},
		{UET_NAME_DRAWN, true, true},
		{UET_NAME_SERVICE, false, false},
		{UET_NAME_SERVICE, false, true},
	};
	const struct CMUnitTest tests[] = {
		TEST(a_stream_is_whole_and_in_order_at_20_percent_loss),
		TEST(a_dead_peer_fails_its_operations_and_no_others),
		TEST(a_closed_port_ends_the_wait_sooner),
		TEST(a_peer_may_start_late_and_restart),
		TEST_WITH(an_atomic_does_not_run_again_in_a_successor,
			  &successions[0]),
		TEST_WITH(an_atomic_does_not_run_again_in_a_successor,
			  &successions[1]),
		TEST_WITH(an_atomic_does_not_run_again_in_a_successor,
			  &successions[2]),
		TEST_WITH(an_atomic_does_not_run_again_in_a_successor,
			  &successions[3]),
		TEST_WITH(an_atomic_does_not_run_again_in_a_successor,
			  &successions[4]),
		TEST(a_drawn_address_needs_no_round_trip),
		TEST(a_stopped_peer_is_not_a_dead_one),
		TEST_WITH(a_long_send_waits_for_its_receive_without_limit,
			  &hpc),
		TEST_WITH(a_long_send_waits_for_its_receive_without_limit,
			  &ai_full),
		TEST(a_slow_receiver_slows_its_senders_and_fails_none),
		TEST_WITH(a_slow_receiver_slows_its_senders_and_fails_none,
			  &strict),
		TEST(strict_mode_names_a_path_that_drops_long_packets),
		TEST(peers_with_unlike_links_use_the_smaller_packets),
		TEST(traffic_gets_round_dead_paths),
		TEST(a_send_to_a_closed_endpoint_fails),
		TEST_WITH(a_message_that_no_receive_took_keeps_no_promise,
			  &hpc),
		TEST_WITH(a_message_that_no_receive_took_keeps_no_promise,
			  &ai_full),
		TEST(a_message_cut_off_by_a_close_fails),
		TEST(a_target_that_gave_up_runs_no_syn_again),
		TEST_WITH(waiting_sends_cannot_hold_every_pdc, &hpc),
		TEST_WITH(waiting_sends_cannot_hold_every_pdc, &ai_full),
		TEST(a_receive_learns_that_its_restart_will_not_come),
		TEST(an_idle_fep_sets_no_timer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
