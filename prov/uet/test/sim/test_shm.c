/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* FEPs that share memory: how they meet, and what a bad peer can do. */
#include "pds/shm/ring.h"
#include "test/sim/fixture.h"
#include "tss/domain.h"

#define TIMEOUT_PS (RIG_PEER_TIMEOUT_NS * UET_SIM_NS)
#define LARGE UET_MIB
#define AT_ONCE_PS (10 * UET_SIM_MS)

static struct endpoint *a, *b, *c;

static void start_three(void)
{
	setup.node.memory_group = 1;
	setup.node.refuses = true;
	a = rig_endpoint(&rig, &setup);
	b = rig_endpoint(&rig, &setup);
	c = rig_endpoint(&rig, &setup);
}

static struct uet_sim_node *node_of(const struct endpoint *endpoint)
{
	return &endpoint->host->node;
}

static uint64_t now_ps(void)
{
	return uet_sim_now_ps(&rig.sim);
}

static struct op *post_write(const struct region *region, size_t len)
{
	return op_post(op_tx(a, &region->owner->addr, UET_TX_WRITE, region->id,
			     (struct shape){.len = len}));
}

static void no_packet_takes_the_network(void **state)
{
	start_three();
	for (size_t len = 0; len <= LARGE; len = 3 * len + 1) {
		exchange(a, b, len);
		exchange(b, a, len);
		exchange(a, a, len);
	}
	assert_int_equal(stats_of(a)->tx_bursts + stats_of(b)->tx_bursts, 0);
	assert_int_equal(stats_of(a)->tx_packets, stats_of(a)->shm_tx_packets);
	assert_int_equal(stats_of(b)->shm_conduits, 2);
	assert_int_equal(stats_of(c)->shm_conduits, 0);
}

static void another_host_takes_the_network(void **state)
{
	start_three();
	setup.node.memory_group = 2;
	c = rig_endpoint(&rig, &setup);
	exchange(a, c, LARGE);
	assert_int_equal(stats_of(a)->shm_tx_packets, 0);
}

static void long_data_is_copied_once_where_that_is_allowed(void **state)
{
	start_three();
	node_of(c)->shm.cannot_read = true;
	for (int round = 0; round < 2; round++) {
		exchange(a, b, LARGE);
		exchange(a, c, LARGE);
	}
	assert_true(stats_of(b)->shm_single_copy_bytes > 2 * LARGE * 9 / 10);
	assert_int_equal(stats_of(c)->shm_single_copy_bytes, 0);
	assert_true(stats_of(c)->shm_rx_bytes >= 2 * LARGE);
	/* The sender has learnt it from the first loan. */
	assert_int_equal(stats_of(a)->shm_refused, 1);
}

static void only_a_sleeper_is_woken(void **state)
{
	uint64_t wakes;

	setup.node.spins = 100;
	start_three();
	/* Each end's request to be woken stands until it has been. */
	for (int i = 0; i < 2; i++) {
		exchange(a, b, 8);
		exchange(b, a, 8);
	}
	wakes = node_of(a)->shm.wakes + node_of(b)->shm.wakes;
	for (int i = 0; i < 200; i++) {
		exchange(a, b, 8);
		exchange(b, a, 8);
	}
	assert_int_equal(node_of(a)->shm.wakes + node_of(b)->shm.wakes, wakes);

	rig_run(&rig, UET_SIM_SEC);
	wakes = node_of(a)->shm.wakes;
	assert_int_equal(rig_wait(post_send(a, &b->addr, 1, 8)), 0);
	assert_int_equal(node_of(a)->shm.wakes, wakes + 1);
}

#define WRITERS 20

/* `a` is kept from its core while so many of them write to it. */
static uint32_t throng_after(struct endpoint **writers, int count)
{
	struct op *sends[WRITERS];

	uet_sim_node_pause(node_of(a), true);
	for (int i = 0; i < count; i++)
		sends[i] = post_send(writers[i], &a->addr, 1, 8);
	rig_run(&rig, UET_SIM_MS);
	uet_sim_node_pause(node_of(a), false);
	for (int i = 0; i < count; i++)
		assert_int_equal(rig_wait(sends[i]), 0);
	return uet_ses_shm_throng(node_of(a)->ses);
}

static void many_writers_at_once_are_a_throng_for_a_while(void **state)
{
	struct endpoint *writers[WRITERS];

	start_three();
	for (int i = 0; i < WRITERS; i++) {
		writers[i] = rig_endpoint(&rig, &setup);
		exchange(writers[i], a, 8);
	}
	assert_int_equal(throng_after(writers, 8), 0);
	assert_int_equal(throng_after(writers, WRITERS), WRITERS);
	assert_int_equal(throng_after(writers, 1), WRITERS);
	rig_run(&rig, UET_SIM_SEC);
	assert_int_equal(throng_after(writers, 1), 0);
}

static void idle_conduits_cause_no_work(void **state)
{
	uint64_t fired;

	start_three();
	exchange(a, b, LARGE);
	exchange(b, a, 8);
	rig_run(&rig, UET_SIM_SEC);
	fired = rig.sim.clock.fired;
	rig_run(&rig, 100 * UET_SIM_SEC);
	assert_int_equal(rig.sim.clock.fired, fired);
}

static void busy_memory_does_not_starve_the_network(void **state)
{
	struct op *send, *receive;
	uint64_t start_ps;

	setup.node.spins = 1000;
	start_three();
	setup.node.memory_group = 0;
	c = rig_endpoint(&rig, &setup);
	exchange(c, a, 8);
	rig_run(&rig, UET_SIM_SEC);
	exchange(b, a, 8);
	start_ps = now_ps();
	receive = post_receive(a, 5, 8);
	send = post_send(c, &a->addr, 5, 8);
	while (receive->pending) {
		exchange(b, a, 8);
		rig_run(&rig, UET_SIM_US);
		assert_true(now_ps() - start_ps < 300 * UET_SIM_US);
	}
	expect_delivery(send, receive);
}

static void a_killed_peer_fails_its_operations_at_once(void **state)
{
	struct region *region;
	struct op *ops[4];

	start_three();
	region = region_add(b, (struct shape){.len = LARGE}, true);
	exchange(a, b, 8);
	ops[0] = post_send(a, &b->addr, 1, LARGE);
	rig_run(&rig, UET_SIM_MS);
	uet_sim_node_pause(node_of(b), true);
	ops[1] = post_write(region, LARGE);
	ops[2] = post_send(a, &b->addr, 1, 8);
	rig_run(&rig, UET_SIM_MS);
	host_kill(b->host);
	rig_run(&rig, UET_SIM_MS);
	ops[3] = post_send(a, &b->addr, 1, 8);
	for (size_t i = 0; i < UET_COUNT_OF(ops); i++)
		assert_int_equal(rig_wait(ops[i]), UET_CAUSE_PORT_CLOSED);
	exchange(a, c, LARGE);
	assert_true(now_ps() < AT_ONCE_PS);
}

static void a_killed_sender_fails_the_receive_that_it_had_matched(void **state)
{
	struct op *receive;

	start_three();
	(void) post_send(b, &a->addr, 1, LARGE);
	rig_run(&rig, UET_SIM_MS);
	uet_sim_node_pause(node_of(b), true);
	receive = post_receive(a, 1, LARGE);
	rig_run(&rig, UET_SIM_MS);
	host_kill(b->host);
	assert_int_equal(rig_wait(receive), UET_CAUSE_PORT_CLOSED);
	assert_true(now_ps() < AT_ONCE_PS);
}

static void what_a_peer_wrote_before_its_death_arrives(void **state)
{
	struct op *send, *receive;

	start_three();
	uet_sim_node_pause(node_of(a), true);
	send = post_send(b, &a->addr, 1, 100);
	rig_run(&rig, UET_SIM_MS);
	host_kill(b->host);
	uet_sim_node_pause(node_of(a), false);
	receive = post_receive(a, 1, 100);
	assert_int_equal(rig_wait(receive), 0);
	assert_true(memory_holds(&receive->memory, 0, pattern(send->id), 100));
}

/* The proof of its success lies in another conduit than the send itself. */
static void a_send_succeeds_though_its_receiver_leaves_at_once(void **state)
{
	struct op *send, *receive;

	start_three();
	send = post_send(a, &b->addr, 1, LARGE);
	rig_run(&rig, UET_SIM_MS);
	receive = post_receive(b, 1, LARGE);
	uet_sim_node_pause(node_of(b), true);
	rig_run(&rig, UET_SIM_MS);
	uet_sim_node_pause(node_of(a), true);
	uet_sim_node_pause(node_of(b), false);
	assert_int_equal(rig_wait(receive), 0);
	host_kill(b->host);
	uet_sim_node_pause(node_of(a), false);
	assert_int_equal(rig_wait(send), 0);
}

static void a_hang_up_does_not_overtake_an_ack_on_the_network(void **state)
{
	const size_t len = 65 * UET_KIB;
	struct op *send, *receive;

	start_three();
	node_of(b)->shm.crowded = node_of(c)->shm.crowded = true;
	exchange(a, b, LARGE);
	exchange(c, a, 8);
	send = post_send(a, &b->addr, 1, len);
	rig_run(&rig, UET_SIM_MS);
	receive = post_receive(b, 1, len);
	uet_sim_node_pause(node_of(b), true);
	rig_run(&rig, 100 * UET_SIM_US);
	uet_sim_node_pause(node_of(a), true);
	for (int i = 0; i < 200; i++)
		(void) post_send(c, &a->addr, 1, 8);
	rig_run(&rig, 100 * UET_SIM_US);
	uet_sim_node_pause(node_of(b), false);
	assert_int_equal(rig_wait(receive), 0);
	rig_run(&rig, UET_SIM_MS);
	host_kill(b->host);
	uet_sim_node_pause(node_of(a), false);
	assert_int_equal(rig_wait(send), 0);
	rig_run(&rig, UET_SIM_SEC);
}

static void a_peer_that_dies_before_that_ack_fails_the_send(void **state)
{
	struct op *send;

	start_three();
	node_of(b)->shm.crowded = true;
	exchange(a, b, LARGE);
	send = post_send(a, &b->addr, 1, LARGE);
	rig_run(&rig, UET_SIM_MS);
	(void) post_receive(b, 1, LARGE);
	uet_sim_node_pause(node_of(b), true);
	rig_run(&rig, 100 * UET_SIM_US);
	host_kill(b->host);
	assert_int_equal(rig_wait(send), UET_CAUSE_PORT_CLOSED);
	assert_true(now_ps() < AT_ONCE_PS);
}

static void a_stopped_peer_times_out_and_a_slow_one_does_not(void **state)
{
	struct op *to_stopped, *to_slow;

	start_three();
	to_stopped = post_send(a, &b->addr, 1, LARGE);
	to_slow = post_send(a, &c->addr, 1, LARGE);
	rig_run(&rig, UET_SIM_MS);
	uet_sim_node_pause(node_of(b), true);
	assert_int_equal(rig_wait(to_stopped), UET_CAUSE_PEER_SILENT);
	assert_in_range(now_ps(), TIMEOUT_PS, TIMEOUT_PS + UET_SIM_SEC);
	rig_run(&rig, 2 * TIMEOUT_PS);
	expect_delivery(to_slow, post_receive(c, 1, LARGE));
}

static void what_a_peer_declines_goes_by_the_network_in_order(void **state)
{
	struct op *sends[20];

	start_three();
	node_of(b)->shm.declines = true;
	for (size_t i = 0; i < UET_COUNT_OF(sends); i++)
		sends[i] = post_send(a, &b->addr, 1, 1000 * i);
	for (size_t i = 0; i < UET_COUNT_OF(sends); i++)
		expect_delivery(sends[i], post_receive(b, 1, 1000 * i));
	assert_int_equal(stats_of(a)->shm_fallbacks, 1);
	assert_int_equal(stats_of(b)->shm_rx_packets, 0);
	assert_true(now_ps() < AT_ONCE_PS);
}

static void lanes_move_to_memory_in_order_once_there_is_room(void **state)
{
	struct op *sends[60];
	uint64_t bursts;

	start_three();
	node_of(a)->shm.crowded = true;
	exchange(a, c, 8);
	for (size_t i = 0; i < UET_COUNT_OF(sends); i++) {
		node_of(a)->shm.crowded = i < UET_COUNT_OF(sends) / 3;
		sends[i] = post_send(a, &b->addr, 1, 2000 * i);
		rig_run(&rig, UET_SIM_MS);
	}
	for (size_t i = 0; i < UET_COUNT_OF(sends); i++)
		expect_delivery(sends[i], post_receive(b, 1, 2000 * i));
	rig_run(&rig, UET_SIM_SEC);
	bursts = stats_of(a)->tx_bursts;
	exchange(a, b, 100);
	exchange(a, c, 100);
	assert_int_equal(stats_of(a)->tx_bursts, bursts);
	assert_int_equal(stats_of(a)->shm_fallbacks, 2);
}

static void a_fep_may_close_while_it_waits_for_room(void **state)
{
	start_three();
	node_of(a)->shm.crowded = true;
	exchange(a, b, 8);
}

static void a_server_that_starts_late_ends_up_in_memory(void **state)
{
	struct op *send;
	uint64_t bursts;

	setup.ep.naming = UET_NAME_SERVICE;
	setup.node.refuses = true;
	start_three();
	host_kill(b->host);
	send = post_send(a, &b->addr, 1, 100);
	rig_run(&rig, UET_SIM_SEC);
	assert_int_equal(host_start(b->host), 0);
	expect_delivery(send, post_receive(b, 1, 100));
	rig_run(&rig, UET_SIM_SEC);
	bursts = stats_of(a)->tx_bursts;
	exchange(a, b, 100);
	assert_int_equal(stats_of(a)->tx_bursts, bursts);
}

static void a_successor_gets_what_its_service_never_read(void **state)
{
	struct op *send;

	setup.ep.naming = UET_NAME_SERVICE;
	start_three();
	exchange(a, b, 8);
	uet_sim_node_pause(node_of(b), true);
	send = post_send(a, &b->addr, 1, 100);
	rig_run(&rig, UET_SIM_MS);
	host_kill(b->host);
	rig_run(&rig, UET_SIM_MS);
	assert_int_equal(host_start(b->host), 0);
	expect_delivery(send, post_receive(b, 1, 100));
}

static void a_successor_is_reached_before_the_hang_up_is_seen(void **state)
{
	struct op *send;

	start_three();
	exchange(a, b, 8);
	uet_sim_node_pause(node_of(a), true);
	host_kill(b->host);
	assert_int_equal(host_start(b->host), 0);
	send = post_send(a, &b->addr, 1, 100);
	uet_sim_node_pause(node_of(a), false);
	assert_int_equal(rig_wait(send), 0);
	expect_delivery(send, post_receive(b, 1, 100));
}

static void a_post_to_memory_releases_those_that_waited_for_it(void **state)
{
	struct op *first;
	uint64_t bursts;

	start_three();
	setup.node.memory_group = 2;
	c = rig_endpoint(&rig, &setup);
	exchange(a, b, 8);
	exchange(a, c, 8);
	rig_run(&rig, UET_SIM_SEC);
	bursts = stats_of(a)->tx_bursts;
	first = op_tx(a, &c->addr, UET_TX_TAGGED, 1, (struct shape){.len = 8});
	first->tx.flags |= UET_TX_MORE;
	op_post(first);
	assert_int_equal(stats_of(a)->tx_bursts, bursts);
	(void) post_send(a, &b->addr, 1, 8);
	assert_int_equal(stats_of(a)->tx_bursts, bursts + 1);
	rig_run(&rig, UET_SIM_MS);
}

struct scribble {
	size_t offset;
	size_t len;
	uint8_t fill;
};

static const struct scribble all_ones = {0, UET_SHM_BYTES, 0xff};
static const struct scribble all_zeros = {0, UET_SHM_BYTES, 0};
static const struct scribble rings_only = {
	offsetof(struct uet_shm_layout, rings), 2 * UET_SHM_RING_BYTES, 0x5a};
static const struct scribble words_only = {
	0, offsetof(struct uet_shm_layout, rings), 0x40};

static void overwritten_memory_fails_its_operations_at_once(void **state)
{
	const struct scribble *scribble = *state;
	struct region *region;
	struct op *write;

	start_three();
	region = region_add(b, (struct shape){.len = LARGE}, false);
	exchange(a, b, 8);
	uet_sim_node_pause(node_of(b), true);
	write = post_write(region, LARGE);
	rig_run(&rig, UET_SIM_US);
	memset(uet_sim_shm_memory(node_of(a), 0) + scribble->offset,
	       scribble->fill, scribble->len);
	assert_int_equal(rig_wait(write), UET_CAUSE_SHM_DAMAGED);
	assert_true(now_ps() < AT_ONCE_PS);
	uet_sim_node_pause(node_of(b), false);
	exchange(a, c, LARGE);
	exchange(a, b, LARGE);
	exchange(b, a, LARGE);
	assert_int_equal(stats_of(a)->shm_fallbacks, 1);
}

static void install_key(const struct endpoint *endpoint, uint8_t fill)
{
	struct uet_tss_key key;

	memset(&key, fill, sizeof(key));
	uet_tss_key_install(endpoint->host->tss, 0, &key);
	uet_sim_node_poke(node_of(endpoint));
}

static void a_process_without_the_key_gives_and_gets_nothing(void **state)
{
	struct region *region;
	struct op *send, *write;
	const uint8_t *memory;

	setup.secure = true;
	start_three();
	install_key(b, 1);
	region = region_add(b, (struct shape){.len = 100}, false);
	uet_sim_node_pause(node_of(b), true);
	write = post_write(region, 100);
	rig_run(&rig, UET_SIM_MS);
	memory = uet_sim_shm_memory(node_of(a), 0);
	assert_null(memmem(memory, UET_SHM_BYTES, pattern(write->id), 16));
	uet_sim_node_pause(node_of(b), false);
	send = post_send(b, &a->addr, 1, 8);
	assert_int_not_equal(rig_wait(write), 0);
	assert_int_not_equal(rig_wait(send), 0);
	assert_int_equal(stats_of(a)->shm_rx_packets + region->accesses, 0);
	exchange(a, c, LARGE);
	assert_true(stats_of(c)->shm_rx_bytes >= LARGE);
}

static void a_retired_key_loses_its_conduits_until_it_is_renewed(void **state)
{
	struct op *send, *receive;

	setup.secure = true;
	start_three();
	exchange(b, a, 8);
	install_key(a, 1);
	receive = post_receive(a, 1, 8);
	send = post_send(b, &a->addr, 1, 8);
	rig_run(&rig, UET_SIM_SEC);
	assert_true(receive->pending && send->pending);
	install_key(b, 1);
	expect_delivery(send, receive);
	assert_int_equal(stats_of(b)->tx_bursts, 0);
}

#define SCRIBBLE(kind)                                             \
	TEST_WITH(overwritten_memory_fails_its_operations_at_once, \
		  (void *) &(kind))

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(no_packet_takes_the_network),
		TEST(another_host_takes_the_network),
		TEST(long_data_is_copied_once_where_that_is_allowed),
		TEST(only_a_sleeper_is_woken),
		TEST(many_writers_at_once_are_a_throng_for_a_while),
		TEST(idle_conduits_cause_no_work),
		TEST(busy_memory_does_not_starve_the_network),
		TEST(a_killed_peer_fails_its_operations_at_once),
		TEST(a_killed_sender_fails_the_receive_that_it_had_matched),
		TEST(what_a_peer_wrote_before_its_death_arrives),
		TEST(a_send_succeeds_though_its_receiver_leaves_at_once),
		TEST(a_hang_up_does_not_overtake_an_ack_on_the_network),
		TEST(a_peer_that_dies_before_that_ack_fails_the_send),
		TEST(a_stopped_peer_times_out_and_a_slow_one_does_not),
		TEST(what_a_peer_declines_goes_by_the_network_in_order),
		TEST(lanes_move_to_memory_in_order_once_there_is_room),
		TEST(a_fep_may_close_while_it_waits_for_room),
		TEST(a_server_that_starts_late_ends_up_in_memory),
		TEST(a_successor_gets_what_its_service_never_read),
		TEST(a_successor_is_reached_before_the_hang_up_is_seen),
		TEST(a_post_to_memory_releases_those_that_waited_for_it),
		SCRIBBLE(all_ones),
		SCRIBBLE(all_zeros),
		SCRIBBLE(rings_only),
		SCRIBBLE(words_only),
		TEST(a_process_without_the_key_gives_and_gets_nothing),
		TEST(a_retired_key_loses_its_conduits_until_it_is_renewed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
