/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Set-up, errors and `ud` mode of the verbs backend, against the double. */
#include <errno.h>
#include <net/if.h>
#include <sys/resource.h>
#include <unistd.h>

#include "net/host/fib.h"
#include "net/verbs/verbs.h"
#include "test/net/double/double.h"
#include "test/net/lab.h"

static const struct uet_net_config ud = {.backend = UET_BACKEND_VERBS};
static const struct uet_net_config raw = {.backend = UET_BACKEND_VERBS,
					  .verbs_mode = UET_VERBS_RAW};
static int hosts[2];
static struct lab_node a, b;

static int set_up(void **state)
{
	double_state = (struct double_state){0};
	lab_pair(hosts, 9000);
	return 0;
}

static int tear_down(void **state)
{
	lab_close_pair(&a, &b, hosts);
	assert_int_equal(double_state.live_objects, 0);
	return 0;
}

static void open_both(bool ipv6)
{
	lab_close(&a);
	lab_close(&b);
	lab_open(&a, hosts[0], ipv6 ? LAB_A6 : "mock_eth0", ud);
	lab_open(&b, hosts[1], ipv6 ? LAB_B6 : "mock_eth0", ud);
	/* The first packet waits for the neighbour, and is not lost. */
	lab_send(&a, lab_route(&b, 0), 100, 100);
	lab_relay(&a, &b, 1);
}

static void bursts_are_sprayed_and_batched(void **state)
{
	for (int i = 0; i < 2; i++) {
		uint64_t labels = 0, qps = 0;

		open_both(i);
		assert_int_equal(a.net->max_packet_len, 4088);
		double_state.mark_ce = true;
		double_state.signalled_sends = double_state.inline_sends = 0;
		for (uint16_t n = 0; n < 1024; n++) {
			struct uet_net_route route = lab_route(&b, n % 64);
			struct uet_net_rx rx;

			route.dscp = n % 3 * 20;
			route.ect = n % 5;
			lab_send(&a, route, 3 * 4088 + 50, 4088);
			labels |= UINT64_C(1)
				  << double_state.last_flow_label % 64;
			qps |= UINT64_C(1) << double_state.last_source_qp % 64;
			rx = lab_relay(&a, &b, 4).last;
			assert_true(uet_net_addr_equal(&rx.peer, &a.net->addr));
			assert_int_equal(rx.entropy, route.entropy);
			assert_int_equal(rx.dscp, route.dscp);
			assert_int_equal(rx.marked, route.ect);
		}
		assert_int_equal(__builtin_popcountll(labels), 64);
		assert_int_equal(__builtin_popcountll(qps), 16);
		assert_int_equal(a.env.stats.tx_work_requests, 1 + 4096);
		assert_int_equal(a.env.stats.tx_doorbells, 1 + 1024);
		assert_int_equal(double_state.inline_sends, 1024);
		assert_in_range(double_state.signalled_sends, 240, 260);
		assert_int_equal(a.env.stats.tx_errors, 0);
	}
}

static void infiniband_is_addressed_by_lid(void **state)
{
	struct uet_net_rx rx;

	double_state.infiniband = true;
	open_both(false);
	assert_int_equal(a.net->link_bits_per_s, 200 * UINT64_C(1000000000));
	lab_send(&b, lab_route(&a, 9), 8000, 4000);
	rx = lab_expect(&a, 2).last;
	assert_true(uet_net_addr_equal(&rx.peer, &b.net->addr));
	lab_close(&b);
	assert_int_equal(lab_try_open(&b, NULL, raw), -EOPNOTSUPP);
	lab_assert_warned(&b, "needs Ethernet");
}

static void each_driver_carries_packets(void **state)
{
	for (int driver = DOUBLE_BROADCOM; driver <= DOUBLE_NEEDS_GRH;
	     driver++) {
		lab_close(&a);
		lab_close(&b);
		double_state.driver = driver;
		double_state.infiniband = driver == DOUBLE_NEEDS_GRH;
		errno = ENOENT;
		open_both(false);
		for (uint16_t n = 0; n < 600; n++) {
			struct uet_net_rx rx;

			lab_send(&a, lab_route(&b, n % 64),
				 2 * a.net->max_packet_len + 20,
				 a.net->max_packet_len);
			rx = lab_relay(&a, &b, 3).last;
			assert_true(uet_net_addr_equal(&rx.peer, &a.net->addr));
		}
		assert_int_equal(
			a.env.stats.tx_errors + a.env.stats.qp_restarts, 0);
	}
}

static void a_sender_that_cannot_be_reset_is_replaced(void **state)
{
	struct lab_mail mail = {0};

	double_state.driver = DOUBLE_INTEL;
	open_both(false);
	for (uint64_t n = 1; n <= 3; n++) {
		double_state.fail_next_send = true;
		lab_send(&a, lab_route(&b, 3), 20000, 1000);
		for (int polls = 0; a.env.stats.qp_restarts < n; polls++) {
			assert_true(polls < 100);
			lab_poll(&a, &mail);
		}
		lab_send(&a, lab_route(&b, 3), 20000, 1000);
		lab_relay(&a, &b, 20);
	}
}

/* Requests on every entropy value, and replies, to each host in turn. */
static void send_to_hosts(uint16_t count)
{
	struct uet_net_route route = lab_route(&b, 0);
	struct lab_mail mail = {0};

	route.peer.ip[13] = 77;
	for (uint32_t n = 0; n < count * 128U; n++) {
		route.peer.ip[14] = n / 128 >> 8;
		route.peer.ip[15] = n / 128;
		route.entropy = n % 64;
		route.reply = n & 64;
		route.ect = !route.reply;
		lab_send(&a, route, 100, 100);
		lab_poll(&a, &mail);
	}
}

static void a_thousand_hosts_keep_their_handles(void **state)
{
	long created;

	open_both(false);
	lab_change(hosts[0], "ip route add 10.77.0.0/16 via " LAB_B);
	send_to_hosts(1000);
	send_to_hosts(1000);
	created = double_state.created_ahs;
	assert_int_equal(double_state.live_ahs, created);
	assert_in_range(created, 8 * 1000, 16384);
	send_to_hosts(1000);
	assert_int_equal(double_state.created_ahs, created);
	assert_int_equal(a.env.stats.tx_errors, 0);
}

static void neighbours_are_found_without_single_queries(void **state)
{
	struct uet_fib_neighbour asked, searched;
	struct uet_fib fib;
	uint32_t ifindex;
	uint8_t ip[16];

	open_both(false);
	lab_at(hosts[0]);
	ifindex = if_nametoindex("eth0");
	lab_ip(LAB_B, ip);
	assert_int_equal(uet_fib_open(&fib, AF_INET), 0);
	asked = uet_fib_neighbour(&fib, ifindex, ip);
	fib.only_dumps = true;
	searched = uet_fib_neighbour(&fib, ifindex, ip);
	assert_true(asked.resolved && searched.resolved);
	assert_memory_equal(asked.mac, searched.mac, sizeof(asked.mac));
	assert_false(uet_fib_neighbour(&fib, ifindex + 1, ip).resolved);
	ip[15] = 99;
	assert_false(uet_fib_neighbour(&fib, ifindex, ip).resolved);
	uet_fib_close(&fib);
}

static void full_queues_block_and_lose_nothing(void **state)
{
	for (uint16_t step = 0; step < 2; step++) {
		struct lab_mail mail = {0};
		size_t sent = 0;

		open_both(false);
		double_state.stalled = true;
		for (; !a.net->tx_blocked; sent += 7) {
			assert_true(sent < 512);
			lab_send(&a, lab_route(&b, step * sent % 64), 7000,
				 1000);
		}
		lab_send(&a, lab_route(&b, 0), 32000, 1000);
		double_state.stalled = false;
		assert_true(lab_wakes(&a, 0));
		lab_relay(&a, &b, sent + 32);
		lab_poll(&a, &mail);
		assert_false(a.net->tx_blocked);
		assert_int_equal(a.env.stats.tx_errors, 0);
	}
}

static void the_stated_capacity_holds(void **state)
{
	struct lab_mail mail = {0};

	open_both(false);
	for (int round = 0; round < 3; round++) {
		uint32_t packets = b.net->rx_capacity / 4088;

		for (uint32_t i = 0; i < packets; i++) {
			lab_send(&a, lab_route(&b, i % 64), 4088, 4088);
			lab_poll(&a, &mail);
		}
		lab_expect(&b, packets);
	}
}

static void address_handles_are_bounded(void **state)
{
	double_state.max_ah = 8 * 20;
	open_both(false);
	for (uint16_t n = 0; n < 4096; n++) {
		struct uet_net_route route = lab_route(&b, n % 64);

		route.dscp = n / 64;
		lab_send(&a, route, 1600, 100);
		lab_relay(&a, &b, 16);
		assert_in_range(double_state.live_ahs, 1, 21);
	}
}

static void a_dead_peer_holds_up_nobody(void **state)
{
	struct uet_net_route dead;
	struct lab_mail mail = {0};
	long handles;

	open_both(false);
	handles = double_state.live_ahs;
	dead = lab_route(&b, 0);
	for (int i = 0; i < 200; i++) {
		dead.peer.ip[15] = 10 + i % 100;
		lab_send(&a, dead, 32000, 1000);
	}
	assert_int_equal(double_state.live_ahs, handles);
	assert_false(a.net->tx_blocked);
	lab_send(&a, lab_route(&b, 1), 32000, 1000);
	lab_expect(&b, 32);

	for (int wakes = 0; a.env.stats.tx_errors < 200 * 32; wakes++) {
		assert_true(wakes < 1000 && lab_wakes(&a, 10000));
		lab_poll(&a, &mail);
	}
	assert_true(mail.reports > 0);
	lab_assert_warned(&a, "does not answer");
	assert_false(lab_wakes(&a, 0));
}

static void routes_and_mtus_are_followed_and_reported(void **state)
{
	for (int i = 0; i < 2; i++) {
		struct uet_net_route route;
		uint32_t fits;

		open_both(i);
		assert_false(a.net->can_mirror);
		assert_int_equal(a.net->subnet_bits, i ? 64 : 120);
		route = lab_route(&b, 0);
		lab_change(hosts[0], "ip link set eth0 mtu 1500");
		lab_send(&a, route, 8000, 4000);
		fits = lab_reported(&a, UET_NET_TOO_BIG, route);
		assert_int_equal(fits, (i ? 1452 : 1472) -
					       UET_ROCE_UD_OVERHEAD -
					       UET_UD_HDR_LEN);
		lab_send(&a, route, fits, fits);
		lab_relay(&a, &b, 1);

		lab_change(hosts[0], "ip link set eth0 mtu 9000;"
				     "ip route add unreachable " LAB_B ";"
				     "ip route add unreachable " LAB_B6);
		lab_send(&a, route, 100, 100);
		lab_reported(&a, UET_NET_UNREACHABLE, route);
		lab_change(hosts[0],
			   "ip route del " LAB_B "; ip route del " LAB_B6);
		lab_send(&a, route, 8000, 4000);
		lab_relay(&a, &b, 2);
	}
}

static void change_port(bool down)
{
	struct lab_mail mail = {0};

	double_state.port_down = down;
	double_state.port_event = true;
	while (double_state.port_event) {
		lab_wakes(&a, 0);
		lab_poll(&a, &mail);
	}
}

static void a_port_that_is_down_is_reported_until_it_is_up(void **state)
{
	open_both(false);
	lab_close(&a);
	double_state.port_down = true;
	lab_open(&a, hosts[0], "mock_eth0",
		 (struct uet_net_config){.backend = UET_BACKEND_VERBS,
					 .further = true});
	for (int round = 0; round < 2; round++) {
		lab_send(&a, lab_route(&b, 0), 100, 100);
		lab_reported(&a, UET_NET_UNREACHABLE, lab_route(&b, 0));
		change_port(false);
		lab_send(&a, lab_route(&b, 0), 100, 100);
		lab_relay(&a, &b, 1);
		change_port(true);
	}
}

static void failed_queue_pairs_are_restarted(void **state)
{
	open_both(false);
	for (uint64_t n = 1; n <= 20; n++) {
		struct lab_node *victim = n % 2 ? &a : &b;
		uint64_t before = victim->env.stats.qp_restarts;
		struct lab_mail mail = {0};

		double_state.fail_next_send = victim == &a;
		double_state.fail_next_receive = victim == &b;
		lab_send(&a, lab_route(&b, 3), 20000, 1000);
		/* Some first attempts fail as well. */
		double_state.failing_call = n <= 8 ? (long) (n + 1) / 2 : 0;
		while (victim->env.stats.qp_restarts == before) {
			assert_true(lab_wakes(victim, 10000));
			lab_poll(victim, &mail);
		}
		assert_int_equal(mail.packets, 0);
		lab_send(&a, lab_route(&b, 3), 20000, 1000);
		lab_relay(&a, &b, 20);
	}
	lab_assert_warned(&a, "restarting the queue pair");
}

static void each_set_up_call_may_fail(void **state)
{
	size_t fds = lab_open_fds();

	for (int mode = 0; mode < 4; mode++) {
		long *countdown = mode & 2 ? &a.failing_allocation
					   : &double_state.failing_call;
		int ret = -1;
		long nth;

		for (nth = 1; ret; nth++) {
			lab_node_init(&a, hosts[0]);
			*countdown = nth;
			ret = lab_try_open(&a, NULL, mode & 1 ? raw : ud);
			assert_int_equal(ret < 0, !*countdown);
			if (ret && mode & 2)
				assert_int_equal(ret, -ENOMEM);
			else if (ret)
				assert_int_equal(a.warning_count, 1);
			lab_close(&a);
			assert_int_equal(double_state.live_objects, 0);
			assert_int_equal(lab_open_fds(), fds);
		}
		*countdown = 0;
		assert_true(nth > (mode & 2 ? 4 : 20));
	}
}

static void assert_refused(struct uet_net_config config,
			   struct double_state faults, int error,
			   const char *words)
{
	double_state = faults;
	lab_node_init(&a, hosts[0]);
	assert_int_equal(lab_try_open(&a, NULL, config), -error);
	lab_assert_warned(&a, words);
	assert_int_equal(double_state.live_objects, 0);
}

static void refusals_name_cause_and_cure(void **state)
{
	struct uet_net_config strict = {.backend = UET_BACKEND_VERBS,
					.strict = true};
	struct rlimit locked, low;

	assert_refused(ud, (struct double_state){.no_devices = true}, ENODATA,
		       "there is no RDMA device; load the NIC's driver");
	assert_refused(ud, (struct double_state){.port_down = true}, ENETDOWN,
		       "mock_eth0 is down; check the cable");
	assert_refused(raw, (struct double_state){.raw_qp_error = EPERM}, EPERM,
		       "needs CAP_NET_RAW; grant it");
	assert_refused(raw, (struct double_state){.raw_qp_error = EOPNOTSUPP},
		       EOPNOTSUPP, "use FI_UET_VERBS_MODE=ud");
	assert_refused(strict, (struct double_state){0}, EINVAL,
		       "FI_UET_STRICT");

	assert_int_equal(getrlimit(RLIMIT_MEMLOCK, &locked), 0);
	low = (struct rlimit){32 * UET_KIB, locked.rlim_max};
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &low), 0);
	assert_refused(ud, (struct double_state){.reg_mr_error = ENOMEM},
		       ENOMEM,
		       "limit is 32 KiB and each device needs about 8192; "
		       "raise `ulimit -l`");
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &locked), 0);

	lab_sh("ip address flush dev eth0");
	assert_refused(ud, (struct double_state){0}, ENODATA,
		       "mock_eth0 has no routable RoCEv2 GID");
}

static void a_peer_on_another_backend_is_named(void **state)
{
	lab_open(&a, hosts[0], NULL, ud);
	lab_open(&b, hosts[1], NULL, (struct uet_net_config){0});
	lab_send(&a, lab_route(&b, 0), 100, 100);
	lab_send(&b, lab_route(&a, 0), 100, 100);
	lab_assert_warned(&a, "same FI_UET_BACKEND");
	lab_assert_warned(&b, "FI_UET_BACKEND");
	assert_int_equal(a.env.stats.tx_errors + b.env.stats.tx_errors, 2);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(bursts_are_sprayed_and_batched),
		TEST(infiniband_is_addressed_by_lid),
		TEST(each_driver_carries_packets),
		TEST(a_sender_that_cannot_be_reset_is_replaced),
		TEST(a_thousand_hosts_keep_their_handles),
		TEST(neighbours_are_found_without_single_queries),
		TEST(full_queues_block_and_lose_nothing),
		TEST(the_stated_capacity_holds),
		TEST(address_handles_are_bounded),
		TEST(a_dead_peer_holds_up_nobody),
		TEST(routes_and_mtus_are_followed_and_reported),
		TEST(a_port_that_is_down_is_reported_until_it_is_up),
		TEST(failed_queue_pairs_are_restarted),
		TEST(each_set_up_call_may_fail),
		TEST(refusals_name_cause_and_cure),
		TEST(a_peer_on_another_backend_is_named),
	};

	lab_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
