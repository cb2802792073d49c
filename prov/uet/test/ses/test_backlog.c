/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Work that piles up: messages without receives, completions that nobody reads
 * and PDCs with one peer. None of it may hold up what comes later.
 */
#include <errno.h>

#include "test/sim/fixture.h"

#define MILLION 1000000
#define LAST_TAG 2

static struct endpoint *a, *b;
static uint32_t sent, received;

static void start_pair(void)
{
	a = rig_endpoint(&rig, &setup);
	b = rig_endpoint(&rig, &setup);
	sent = received = 0;
}

static void count_send(struct uet_ses_user *user,
		       const struct uet_tx_done *done)
{
	assert_int_equal(done->cause, 0);
	sent++;
}

/* A message's CQ data is its number. */
static void count_receive(struct uet_ses_user *user,
			  const struct uet_rx_done *done)
{
	assert_int_equal(done->cause, 0);
	assert_int_equal(done->data, done->cookie.flags);
	assert_memory_equal(done->base, pattern(0), done->len);
	received++;
}

static void step(struct endpoint *poked, const char *awaited)
{
	uet_sim_node_poke(&poked->host->node);
	rig_step(&rig, 0, awaited);
}

/* The rig tracks too few operations for these tests, so they go past it. */
static void send_numbered(struct uet_ses_ep *from, const struct uet_addr *to,
			  uint64_t tag, size_t len, uint32_t number)
{
	const struct uet_tx_request request = {
		.kind = UET_TX_TAGGED,
		.flags = UET_TX_DATA,
		.dest = to,
		.job_id = RIG_JOB,
		.buffer = {1, {{.base = (uint8_t *) pattern(0), .len = len}}},
		.match_bits = tag,
		.data = number,
	};
	uint64_t since_ps = uet_sim_now_ps(&rig.sim);
	int error;

	while ((error = uet_ses_post_tx(from, &request)) == -EAGAIN) {
		step(a, "room to post");
		assert_true(uet_sim_now_ps(&rig.sim) - since_ps < UET_SIM_SEC);
	}
	assert_int_equal(error, 0);
	uet_sim_node_poke(&a->host->node);
}

static void receive_numbered(uint64_t tag, size_t len, uint32_t number)
{
	static uint8_t bytes[64 * UET_KIB];
	const struct uet_rx_request request = {
		.tagged = true,
		.tag = tag,
		.cookie.flags = number,
		.buffer = {1, {{.base = bytes, .len = len}}},
	};

	assert_int_equal(uet_ses_post_rx(b->ep, &request), 0);
}

static void overtake(uint32_t count, size_t len)
{
	start_pair();
	a->user.tx_done = count_send;
	b->user.rx_done = count_receive;
	for (uint32_t i = 0; i < count; i++)
		send_numbered(a->ep, &b->addr, 1, len, i);
	send_numbered(a->ep, &b->addr, LAST_TAG, 8, count);
	receive_numbered(LAST_TAG, 8, count);
	while (!received)
		step(b, "the last message");
	assert_true(b->host->node.memory.bytes <
		    setup.ses.unexpected_limit / 16 + count * 300UL +
			    8 * UET_MIB);
	for (uint32_t i = 0; i < count; i++)
		receive_numbered(1, len, i);
	while (received <= count || sent <= count)
		step(b, "the earlier messages");
}

static void a_message_gets_past_more_data_than_fits(void **state)
{
	overtake(3000, 64 * UET_KIB);
	assert_true(stats_of(a)->msg_deferred > 1000);
}

static void the_same_unordered(void **state)
{
	setup.ep.order = 0;
	overtake(1500, 64 * UET_KIB);
}

static void the_same_in_plain_uet(void **state)
{
	setup.ses.pds.strict = true;
	setup.ses.profiles = *(const uint8_t *) *state;
	overtake(1500, 64 * UET_KIB);
}

static void a_message_gets_past_a_million_others(void **state)
{
	setup.node.max_burst_packets = UET_NET_MAX_BURST_PACKETS;
	overtake(MILLION, 200);
}

static void a_receiver_that_keeps_up_slowly_fetches_nothing(void **state)
{
	const uint32_t count = 4000;
	uint32_t posted = 0;

	setup.ses.unexpected_limit = 16 * UET_MIB;
	start_pair();
	a->user.tx_done = count_send;
	b->user.rx_done = count_receive;
	for (uint32_t i = 0; i < count; i++) {
		while (posted < count && posted < 3 * i && posted - sent < 100)
			send_numbered(a->ep, &b->addr, 1, 1000, posted++);
		rig_run(&rig, 100 * UET_SIM_US);
		receive_numbered(1, 1000, i);
		uet_sim_node_poke(&b->host->node);
	}
	rig_run(&rig, UET_SIM_SEC);
	assert_int_equal(received, count);
	assert_true(stats_of(b)->drop_no_room > 0);
	assert_int_equal(stats_of(a)->msg_deferred, 0);
}

static void a_write_follows_a_read_and_no_unmatched_send(void **state)
{
	const struct shape large = {.len = UET_MIB};
	struct op *send, *read, *write;
	struct region *region;

	setup.ep.order = UET_ORDER_RMA | UET_ORDER_AFTER_READS;
	start_pair();
	region = region_add(b, large, true);
	send = post_send(a, &b->addr, 1, UET_MIB);
	read = op_post(op_tx(a, &b->addr, UET_TX_READ, region->id, large));
	write = op_tx(a, &b->addr, UET_TX_WRITE, region->id,
		      (struct shape){.len = 8});
	write->tx.remote_offset = UET_MIB - 8;
	assert_int_equal(rig_wait(op_post(write)), 0);
	assert_int_equal(rig_wait(read), 0);
	assert_true(
		memory_holds(&read->memory, 0, pattern(region->id), UET_MIB));
	assert_true(send->pending);
}

static void a_full_queue_holds_back_what_would_add_to_it(void **state)
{
	const struct shape small = {.len = 8};
	struct op *multi, *send, *write;
	struct region *region;

	start_pair();
	region = region_add(b, small, false);
	multi = op_rx(b, true, 1, (struct shape){.len = 100});
	multi->rx.multi = true;
	(void) op_post(multi);
	endpoint_fill_queue(b, true);
	write = op_tx(a, &b->addr, UET_TX_WRITE, region->id, small);
	write->tx.flags = UET_TX_DATA;
	(void) op_post(write);
	send = post_send(a, &b->addr, 1, 8);
	rig_run(&rig, 2 * RIG_PEER_TIMEOUT_NS * UET_SIM_NS);
	assert_int_equal(region->accesses + multi->completions, 0);
	endpoint_fill_queue(b, false);
	assert_int_equal(rig_wait(write), 0);
	assert_int_equal(rig_wait(send), 0);
	assert_int_equal(region->accesses + multi->completions, 2);
}

/* Each pair of endpoints takes a PDC, and this is more than there are ids. */
static void endless_pairs_of_endpoints_share_one_peer(void **state)
{
	static struct uet_ses_ep *senders[280];
	static struct uet_ses_ep *targets[280];
	struct uet_ses_ep_config config = setup.ep;
	struct uet_addr addr;

	start_pair();
	a->user.tx_done = count_send;
	for (size_t i = 0; i < UET_COUNT_OF(senders); i++) {
		config.pid_on_fep++;
		assert_int_equal(uet_ses_ep_open(a->host->node.ses, &config,
						 &a->user, &senders[i]),
				 0);
		assert_int_equal(uet_ses_ep_open(b->host->node.ses, &config,
						 &b->user, &targets[i]),
				 0);
	}
	for (size_t i = 0; i < UET_COUNT_OF(senders); i++) {
		for (size_t j = 0; j < UET_COUNT_OF(targets); j++) {
			uet_ses_ep_addr(targets[j], &addr);
			send_numbered(senders[i], &addr, 1, 8, 0);
		}
		rig_run(&rig, 100 * UET_SIM_US);
	}
	rig_run(&rig, UET_SIM_SEC);
	assert_int_equal(sent, UET_COUNT_OF(senders) * UET_COUNT_OF(targets));
	for (size_t i = 0; i < UET_COUNT_OF(senders); i++) {
		uet_ses_ep_close(senders[i]);
		uet_ses_ep_close(targets[i]);
	}
}

int main(void)
{
	static uint8_t hpc = PROFILE_HPC;
	static uint8_t ai_full = PROFILE_AI_FULL;
	const struct CMUnitTest tests[] = {
		TEST(a_message_gets_past_more_data_than_fits),
		TEST(the_same_unordered),
		TEST_WITH(the_same_in_plain_uet, &hpc),
		TEST_WITH(the_same_in_plain_uet, &ai_full),
		TEST(a_message_gets_past_a_million_others),
		TEST(a_receiver_that_keeps_up_slowly_fetches_nothing),
		TEST(a_write_follows_a_read_and_no_unmatched_send),
		TEST(a_full_queue_holds_back_what_would_add_to_it),
		TEST(endless_pairs_of_endpoints_share_one_peer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
