/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Hosts with several NICs, links that fail, small MTUs and firewalls. */
#include "test/sim/fixture.h"

#define GIGABIT UINT64_C(1000000000)
#define BYTES_PER_MS (GIGABIT / 8 / 1000)
#define MESSAGE_LEN (256 * UET_KIB)
#define IN_FLIGHT 4

static struct endpoint *a, *b;

/* Of a's data, by the NIC that it left from. */
static uint64_t carried[UET_SIM_MAX_NICS];
static uint32_t longest_carried;
static uint64_t mirrored_packets;

static bool count(struct uet_sim_lossy *lossy, struct uet_sim_packet *packet)
{
	if (packet->from == a->host->node.id && packet->ect) {
		carried[packet->from_nic] += packet->len;
		longest_carried = UET_MAX(longest_carried, packet->len);
		mirrored_packets += packet->mirrored;
	}
	return true;
}

static void prepare(uint8_t nics)
{
	setup.node.further_nics = nics - 1;
	setup.node.link_bits_per_s = GIGABIT;
	setup.node.max_burst_packets = 16;
	rig.net.keeps_link_speed = true;
	rig.net.inspect = count;
}

static void start(uint8_t nics)
{
	prepare(nics);
	a = rig_endpoint(&rig, &setup);
	b = rig_endpoint(&rig, &setup);
}

static struct uet_sim_nic *nic(struct endpoint *endpoint, uint8_t index)
{
	return &endpoint->host->node.nics[index];
}

struct stream {
	double links;	   /* its rate, in units of one NIC's */
	uint64_t pause_ms; /* the longest time between two deliveries */
};

/* Sends from a to b. If `victim` is set, its link fails on the way. */
static struct stream stream_through(uint64_t ms, struct uet_sim_nic *victim,
				    enum uet_sim_link fault)
{
	struct op *sends[IN_FLIGHT] = {0}, *receives[IN_FLIGHT];
	uint64_t start_ps = uet_sim_now_ps(&rig.sim), last_ps = start_ps;
	uint64_t pause_ps = 0, delivered = 0;

	memset(carried, 0, sizeof(carried));
	longest_carried = mirrored_packets = 0;
	for (size_t i = 0; i < IN_FLIGHT || sends[i % IN_FLIGHT]; i++) {
		size_t at = i % IN_FLIGHT;

		if (sends[at]) {
			expect_delivery(sends[at], receives[at]);
			pause_ps = UET_MAX(pause_ps,
					   uet_sim_now_ps(&rig.sim) - last_ps);
			last_ps = uet_sim_now_ps(&rig.sim);
			sends[at] = NULL;
			if (++delivered == IN_FLIGHT && victim)
				victim->link = fault;
		}
		if (last_ps - start_ps < ms * UET_SIM_MS) {
			receives[at] = post_receive(b, 1, MESSAGE_LEN);
			sends[at] = post_send(a, &b->addr, 1, MESSAGE_LEN);
		}
	}
	return (struct stream){(double) (delivered * MESSAGE_LEN) /
				       BYTES_PER_MS * UET_SIM_MS /
				       (double) (last_ps - start_ps),
			       pause_ps / UET_SIM_MS};
}

static double stream(uint64_t ms)
{
	return stream_through(ms, NULL, UET_SIM_LINK_UP).links;
}

static void expect_links(double links, double least, double most)
{
	if (links < least || links > most)
		fail_msg("the stream filled %.2f links, not %.2f to %.2f",
			 links, least, most);
}

struct site {
	uint8_t nics;
	bool rails_apart;
	bool routed;
	bool secure;
	bool service;
};

static void start_site(const struct site *site)
{
	rig.sim.config.rails_apart = site->rails_apart;
	rig.sim.config.routed = site->routed;
	setup.secure = site->secure;
	setup.ep.naming = site->service ? UET_NAME_SERVICE : UET_NAME_DRAWN;
	start(site->nics);
}

static void a_stream_fills_every_nic(void **state)
{
	const struct site *site = *state;

	start_site(site);
	(void) stream(20);
	expect_links(stream(50), 0.93 * site->nics, site->nics);
	assert_int_equal(stats_of(a)->resent_packets, 0);
	assert_int_equal(a->host->node.alerts, 0);
}

static void a_slower_nic_waits_until_the_others_fail(void **state)
{
	setup.node.further_bits_per_s[0] = GIGABIT / 4;
	start(2);
	(void) stream(50);
	assert_int_equal(carried[1], 0);
	nic(a, 0)->link = UET_SIM_LINK_DOWN;
	expect_links(stream(200), 0.2, 0.25);
	nic(a, 0)->link = UET_SIM_LINK_UP;
	(void) stream(300);
	expect_links(stream(50), 0.93, 1);
	assert_int_equal(carried[1], 0);
}

static void a_slower_nic_that_is_listed_adds_its_speed(void **state)
{
	setup.node.further_bits_per_s[0] = GIGABIT / 4;
	setup.node.lists_nics = true;
	start(2);
	(void) stream(20);
	expect_links(stream(100), 0.9 * 1.25, 1.25);
	assert_int_equal(stats_of(a)->resent_packets, 0);
}

static void a_host_with_one_nic_is_sent_to_by_one(void **state)
{
	prepare(2);
	a = rig_endpoint(&rig, &setup);
	setup.node.further_nics = 0;
	b = rig_endpoint(&rig, &setup);
	(void) stream(50);
	assert_int_equal(carried[1], 0);
	nic(a, 0)->link = UET_SIM_LINK_SILENT;
	(void) stream(100);
	exchange(b, a, MESSAGE_LEN);
}

static void a_failed_nic_costs_a_pause_and_is_used_again(void **state)
{
	start_site(*state);
	(void) stream(20);
	for (int fault = UET_SIM_LINK_DOWN; fault <= UET_SIM_LINK_DEAF;
	     fault++) {
		for (uint8_t i = 0; i < 4; i++) {
			struct uet_sim_nic *victim = nic(i / 2 ? a : b, i % 2);
			uint64_t failovers = stats_of(a)->path_failovers;
			struct stream during =
				stream_through(60, victim, fault);

			assert_in_range(during.pause_ms, 0, 30);
			assert_int_equal(stats_of(a)->path_failovers,
					 failovers + 1);
			expect_links(stream(20), 0.9, 1);
			victim->link = UET_SIM_LINK_UP;
			rig_run(&rig, 300 * UET_SIM_MS);
			expect_links(stream(30), 1.7, 2);
		}
	}
}

static void a_lasting_failure_gets_one_line(void **state)
{
	start(2);
	(void) stream_through(30, nic(a, 1), UET_SIM_LINK_SILENT);
	for (int i = 0; i < 100; i++) {
		exchange(a, b, 8);
		rig_run(&rig, 100 * UET_SIM_MS);
	}
	assert_int_equal(a->host->node.alerts, 1);
	assert_non_null(strstr(a->host->node.last_alert,
			       "from 10.16.0.1:4793 to 10.16.0.2:4793"));
}

static void a_paused_peer_loses_no_path(void **state)
{
	struct op *send, *receive;

	start(2);
	(void) stream(20);
	receive = post_receive(b, 1, 4 * UET_MIB);
	send = post_send(a, &b->addr, 1, 4 * UET_MIB);
	rig_run(&rig, 2 * UET_SIM_MS);
	uet_sim_node_pause(&b->host->node, true);
	rig_run(&rig, 5 * UET_SIM_SEC);
	uet_sim_node_pause(&b->host->node, false);
	expect_delivery(send, receive);
	assert_int_equal(stats_of(a)->path_failovers, 0);
	assert_int_equal(a->host->node.alerts, 0);
}

static void a_home_that_is_dead_from_the_start_is_passed_by(void **state)
{
	start_site(*state);
	nic(b, 0)->link = UET_SIM_LINK_SILENT;
	exchange(a, b, 8);
	assert_true(uet_sim_now_ps(&rig.sim) < 50 * UET_SIM_MS);
	exchange(b, a, MESSAGE_LEN);
	assert_true(uet_sim_now_ps(&rig.sim) < 100 * UET_SIM_MS);
}

static void a_further_nic_answers_no_stranger(void **state)
{
	struct uet_addr guess;

	start(2);
	nic(b, 0)->link = UET_SIM_LINK_SILENT;
	guess = b->addr;
	guess.initiator++;
	(void) post_send(a, &guess, 1, 8);
	guess = b->addr;
	guess.fep = nic(b, 1)->net.addr;
	guess.chosen = true;
	guess.fallback_place = 0;
	(void) post_send(a, &guess, 1, 8);
	rig_run(&rig, UET_SIM_SEC);
	assert_true(stats_of(b)->drop_stranger > 0);
	assert_int_equal(stats_of(b)->tx_packets, 0);
	assert_int_equal(stats_of(b)->pdc_opened, 0);
}

static void a_firewall_that_admits_only_replies_is_passed(void **state)
{
	start_site(*state);
	a->host->node.admits_only_replies = true;
	(void) stream(100);
	exchange(b, a, MESSAGE_LEN);
	assert_true(mirrored_packets > 0);
	a->host->node.admits_only_replies = false;
	/* A mirrored path tries to spray again at least every 15 s. */
	for (int i = 0; i < 16; i++) {
		exchange(a, b, 8);
		rig_run(&rig, UET_SIM_SEC);
	}
	(void) stream(10);
	assert_int_equal(mirrored_packets, 0);
}

static void the_mtu_is_followed_down_and_up(void **state)
{
	const bool *tells = *state;
	struct op *receive, *send;

	start(1);
	receive = post_receive(b, 1, UET_MIB);
	send = post_send(a, &b->addr, 1, UET_MIB);
	rig_run(&rig, 2 * UET_SIM_MS);
	nic(b, 0)->longest = 1350;
	nic(b, 0)->tells_longest = *tells;
	expect_delivery(send, receive);
	assert_true(stats_of(a)->resent_in_pieces > 0);
	(void) stream(200);
	expect_links(stream(20), 0.85, 1);
	assert_in_range(longest_carried, 1250, 1350);
	nic(b, 0)->longest = 0;
	(void) stream(600);
	(void) stream(10);
	assert_true(longest_carried > 4096);
}

static void each_nic_has_an_mtu_of_its_own(void **state)
{
	start(2);
	nic(b, 1)->longest = 1350;
	(void) stream(200);
	expect_links(stream(20), 1.75, 2);
	assert_true(longest_carried > 4096);
}

/* A FEP counts a burst and its packets before it sends them. */
static bool drop_bursts(struct uet_sim_lossy *lossy,
			struct uet_sim_packet *packet)
{
	static uint64_t bursts, packets, burst_len;
	const struct uet_stats *stats = stats_of(a);

	if (packet->from != a->host->node.id)
		return true;
	if (stats->tx_bursts != bursts)
		burst_len = stats->tx_packets - packets;
	bursts = stats->tx_bursts;
	packets = stats->tx_packets;
	return burst_len == 1;
}

static void a_hop_that_drops_bursts_is_sent_single_packets(void **state)
{
	start(1);
	rig.net.inspect = drop_bursts;
	(void) stream(300);
	expect_links(stream(20), 0.9, 1);
}

static void loss_alone_changes_no_path(void **state)
{
	start(2);
	rig.net.faults.loss = 0.02;
	(void) stream(400);
	assert_int_equal(stats_of(a)->path_failovers, 0);
	assert_int_equal(stats_of(a)->path_mtu_drops, 0);
	assert_int_equal(mirrored_packets, 0);
}

#define AT(test, ...) TEST_WITH(test, (&(struct site){.nics = __VA_ARGS__}))

int main(void)
{
	const struct CMUnitTest tests[] = {
		AT(a_stream_fills_every_nic, 2),
		AT(a_stream_fills_every_nic, 4, .rails_apart = true),
		AT(a_stream_fills_every_nic, 3, .rails_apart = true,
		   .routed = true),
		AT(a_stream_fills_every_nic, 2, .secure = true),
		AT(a_stream_fills_every_nic, 2, .service = true),
		TEST(a_slower_nic_waits_until_the_others_fail),
		TEST(a_slower_nic_that_is_listed_adds_its_speed),
		TEST(a_host_with_one_nic_is_sent_to_by_one),
		AT(a_failed_nic_costs_a_pause_and_is_used_again, 2),
		AT(a_failed_nic_costs_a_pause_and_is_used_again, 2,
		   .rails_apart = true, .secure = true),
		TEST(a_lasting_failure_gets_one_line),
		TEST(a_paused_peer_loses_no_path),
		AT(a_home_that_is_dead_from_the_start_is_passed_by, 2),
		AT(a_home_that_is_dead_from_the_start_is_passed_by, 2,
		   .rails_apart = true, .routed = true),
		AT(a_home_that_is_dead_from_the_start_is_passed_by, 2,
		   .secure = true, .service = true),
		TEST(a_further_nic_answers_no_stranger),
		AT(a_firewall_that_admits_only_replies_is_passed, 1),
		AT(a_firewall_that_admits_only_replies_is_passed, 2,
		   .secure = true),
		TEST_WITH(the_mtu_is_followed_down_and_up, &(bool){true}),
		TEST_WITH(the_mtu_is_followed_down_and_up, &(bool){false}),
		TEST(each_nic_has_an_mtu_of_its_own),
		TEST(a_hop_that_drops_bursts_is_sent_single_packets),
		TEST(loss_alone_changes_no_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
