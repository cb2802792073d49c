/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a stream saves in system calls, and that nothing else pays for it. */
#include "test/sim/fixture.h"

#define MESSAGES 48
#define JUMBO_PACKETS_PER_BURST 7
#define EAGER_LEN (64 * UET_KIB)
#define EAGER_PACKETS 8

static struct endpoint *a, *b;

/* With the window wide open. */
static void start_pair(void)
{
	setup.node.max_packet_len = 8972;
	setup.node.max_burst_packets = UET_NET_MAX_BURST_PACKETS;
	setup.node.rx_capacity = 2 * UET_MIB;
	setup.node.coalesce = true;
	setup.ses.pds.max_payload = UET_PAYLOAD_MAX;
	setup.ep.order = UET_ORDER_SENDS;
	rig.net.delay_ps = 50 * UET_SIM_US;
	a = rig_endpoint(&rig, &setup);
	b = rig_endpoint(&rig, &setup);
	for (int i = 0; i < 8; i++)
		exchange(a, b, PATTERN_MAX_LEN);
	rig_run(&rig, UET_SIM_MS);
}

/* Leaves the sender with a backlog for milliseconds. */
static struct op *start_long_write(void)
{
	const struct shape shape = {.len = 256 * UET_MIB,
				    .place = ON_GENERATOR};

	return op_post(op_tx(a, &b->addr, UET_TX_WRITE,
			     region_add(b, shape, false)->id, shape));
}

static void a_lone_message_leaves_whole_and_at_once(void **state)
{
	struct uet_stats before;
	struct op *send;

	start_pair();
	before = *stats_of(a);
	send = post_send(a, &b->addr, 1, EAGER_LEN);
	assert_int_equal(stats_of(a)->tx_packets - before.tx_packets,
			 EAGER_PACKETS);
	expect_delivery(send, post_receive(b, 1, EAGER_LEN));
}

/* Posts a run, and stays away for that long. Returns how many posts had left.
 */
static uint64_t post_run(size_t count, uint64_t away_ps)
{
	uint64_t packets = stats_of(a)->tx_packets;
	struct op *last = NULL;

	for (size_t i = 0; i < count; i++)
		last = post_send(a, &b->addr, 1, 8);
	packets = stats_of(a)->tx_packets - packets;
	uet_sim_node_pause(&a->host->node, true);
	rig_run(&rig, away_ps);
	uet_sim_node_pause(&a->host->node, false);
	assert_int_equal(rig_wait(last), 0);
	return packets;
}

static void posts_do_not_wait_for_an_application_that_computes(void **state)
{
	start_pair();
	for (size_t count = 1; count <= 16; count++)
		assert_int_equal(post_run(count, UET_SIM_MS), count);
	/* A longer run is learnt from its first time. */
	assert_true(post_run(100, UET_SIM_MS) < 100);
	for (int i = 0; i < 5; i++)
		assert_int_equal(post_run(100, UET_SIM_MS), 100);
}

static void runs_share_bursts_while_the_application_stays(void **state)
{
	uint64_t bursts;

	start_pair();
	for (int i = 0; i < 20; i++)
		(void) post_run(32, 0);
	bursts = stats_of(a)->tx_bursts;
	(void) post_run(32, 0);
	assert_in_range(stats_of(a)->tx_bursts - bursts, 1, 4);
	(void) post_run(5, UET_SIM_MS);
	assert_int_equal(post_run(5, UET_SIM_MS), 5);
}

static void messages_of_a_stream_share_bursts(void **state)
{
	const size_t len = *(const size_t *) *state;
	struct op *sends[MESSAGES], *receives[MESSAGES];
	struct uet_stats before;
	uint64_t packets;

	setup.ses.eager_limit = len;
	start_pair();
	before = *stats_of(a);
	for (size_t i = 0; i < MESSAGES; i++) {
		receives[i] = post_receive(b, i, len);
		sends[i] = post_send(a, &b->addr, i, len);
	}
	for (size_t i = 0; i < MESSAGES; i++)
		expect_delivery(sends[i], receives[i]);
	packets = stats_of(a)->tx_packets - before.tx_packets;
	assert_in_range(stats_of(a)->tx_bursts - before.tx_bursts, MESSAGES,
			packets / JUMBO_PACKETS_PER_BURST + MESSAGES / 6);
}

static void announcements_behind_a_backlog_wait_only_a_little(void **state)
{
	struct op *write, *sends[4];

	start_pair();
	write = start_long_write();
	for (size_t i = 0; i < UET_COUNT_OF(sends); i++) {
		sends[i] = post_send(a, &b->addr, i, UET_MIB);
		rig_run(&rig, 200 * UET_SIM_US);
	}
	assert_int_equal(stats_of(b)->msg_unexpected, 0);
	rig_run(&rig, 500 * UET_SIM_US);
	assert_int_equal(stats_of(b)->msg_unexpected, UET_COUNT_OF(sends));
	assert_true(write->pending);
	for (size_t i = 0; i < UET_COUNT_OF(sends); i++)
		expect_delivery(sends[i], post_receive(b, i, UET_MIB));
	assert_int_equal(rig_wait(write), 0);
}

static void a_short_message_does_not_wait_with_them(void **state)
{
	struct op *write, *large, *small, *receive;

	start_pair();
	write = start_long_write();
	receive = post_receive(b, 2, 8);
	large = post_send(a, &b->addr, 1, UET_MIB);
	small = post_send(a, &b->addr, 2, 8);
	rig_run(&rig, 300 * UET_SIM_US);
	assert_false(receive->pending);
	expect_delivery(small, receive);
	expect_delivery(large, post_receive(b, 1, UET_MIB));
	assert_int_equal(rig_wait(write), 0);
}

static void a_rendezvous_stream_survives_faults(void **state)
{
	struct op *sends[MESSAGES], *receives[MESSAGES];

	start_pair();
	rig.net.faults = (struct uet_sim_faults){.loss = 0.05,
						 .duplicate = 0.02,
						 .late = 0.05,
						 .late_ps = 300 * UET_SIM_US};
	for (size_t i = 0; i < MESSAGES; i++) {
		receives[i] = post_receive(b, 1, UET_MIB);
		sends[i] = post_send(a, &b->addr, 1, UET_MIB - i);
		rig_run(&rig, 100 * UET_SIM_US);
	}
	for (size_t i = 0; i < MESSAGES; i++)
		expect_delivery(sends[i], receives[i]);
	assert_int_not_equal(stats_of(a)->resent_packets, 0);
}

static void a_completion_is_seen_before_the_stream_goes_on(void **state)
{
	struct op *write, *send, *receive;
	uint64_t packets;

	start_pair();
	uet_sim_node_pause(&a->host->node, true);
	receive = post_receive(a, 1, 8);
	send = post_send(b, &a->addr, 1, 8);
	rig_run(&rig, 100 * UET_SIM_US);
	write = start_long_write();
	packets = stats_of(a)->tx_packets;
	assert_true(uet_ses_progress(a->host->node.ses));
	assert_false(receive->pending);
	assert_int_equal(stats_of(a)->tx_packets, packets);
	assert_int_equal(uet_ses_deadline(a->host->node.ses), 0);

	uet_sim_node_pause(&a->host->node, false);
	expect_delivery(send, receive);
	assert_int_equal(rig_wait(write), 0);
}

int main(void)
{
	static size_t eager = EAGER_LEN, twice = 2 * EAGER_LEN;
	const struct CMUnitTest tests[] = {
		TEST(a_lone_message_leaves_whole_and_at_once),
		TEST(posts_do_not_wait_for_an_application_that_computes),
		TEST(runs_share_bursts_while_the_application_stays),
		TEST_WITH(messages_of_a_stream_share_bursts, &eager),
		TEST_WITH(messages_of_a_stream_share_bursts, &twice),
		TEST(announcements_behind_a_backlog_wait_only_a_little),
		TEST(a_short_message_does_not_wait_with_them),
		TEST(a_rendezvous_stream_survives_faults),
		TEST(a_completion_is_seen_before_the_stream_goes_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
