/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the socket backend reports about a path, and its mirrored routes. */
#include <unistd.h>

#include "test/net/lab.h"

static const struct uet_net_config defaults;
static int hosts[2];
static struct lab_node a, b;

static int set_up(void **state)
{
	lab_pair(hosts, 9000);
	lab_await_carrier(hosts[0], "eth0", true);
	return 0;
}

static int tear_down(void **state)
{
	lab_close_pair(&a, &b, hosts);
	return 0;
}

static void open_both(bool ipv6, struct uet_net_config config)
{
	lab_close(&a);
	lab_close(&b);
	lab_open(&a, hosts[0], ipv6 ? LAB_A6 : LAB_A, config);
	lab_open(&b, hosts[1], ipv6 ? LAB_B6 : LAB_B, config);
}

/* Alone and in a burst, sprayed and mirrored, over both IP versions. */
static void expect_too_big(uint32_t mtu)
{
	for (int i = 0; i < 8; i++) {
		uint32_t fits = mtu - (i & 1 ? 48 : 28);
		struct uet_net_route route;

		open_both(i & 1, defaults);
		route = lab_route(&b, 1);
		route.mirrored = i & 2;
		lab_send(&a, route, (i & 4 ? 9 : 1) * (fits + 1), fits + 1);
		assert_int_equal(lab_reported(&a, UET_NET_TOO_BIG, route),
				 fits);
		lab_send(&a, route, 3 * fits, fits);
		assert_int_equal(lab_expect(&b, 3).runs, 1);
		assert_int_equal(a.warning_count, 0);
	}
}

static void a_smaller_route_mtu_is_reported(void **state)
{
	lab_change(hosts[0], "ip route add " LAB_B " dev eth0 mtu 1380;"
			     "ip route add " LAB_B6 " dev eth0 mtu 1380");
	expect_too_big(1380);
}

static void a_lowered_link_mtu_is_reported(void **state)
{
	open_both(false, defaults);
	for (int n = 0; n < 40; n++)
		lab_send(&a, lab_route(&b, 1), 100, 100);
	lab_change(hosts[0], "ip link set eth0 mtu 1400");
	lab_send(&a, lab_route(&b, 1), 8000, 4000);
	assert_int_equal(lab_reported(&a, UET_NET_TOO_BIG, lab_route(&b, 1)),
			 1372);
	expect_too_big(1400);
}

static void a_router_s_smaller_mtu_is_reported(void **state)
{
	int far = lab_host();

	lab_link(hosts[1], far, "eth1", 1300);
	lab_change(hosts[1], "ip address add 10.8.0.1/24 dev eth1;"
			     "ip address add fd08::1/64 dev eth1 nodad;"
			     "sysctl -qw net.ipv4.ip_forward=1 "
			     "net.ipv6.conf.all.forwarding=1");
	lab_change(hosts[0], "ip route add default via " LAB_B ";"
			     "ip route add default via " LAB_B6);
	for (int i = 0; i < 4; i++) {
		static const char *const ips[] = {"10.8.0.2", "fd08::2",
						  "10.8.0.3", "fd08::3"};
		struct uet_net_route route = {.mirrored = i & 2};
		uint32_t fits = i & 1 ? 1252 : 1272;

		open_both(i & 1, defaults);
		lab_ip(ips[i], route.peer.ip);
		lab_send(&a, route, 4000, 4000);
		assert_true(lab_wakes(&a, 10000));
		assert_int_equal(lab_reported(&a, UET_NET_TOO_BIG, route),
				 fits);
		/* Now the kernel remembers it. */
		lab_send(&a, route, 8000, 4000);
		assert_int_equal(lab_reported(&a, UET_NET_TOO_BIG, route),
				 fits);
	}
	close(far);
}

static void a_prohibition_is_no_refusal(void **state)
{
	lab_at(hosts[1]);
	if (!lab_try("nft add table inet t"))
		skip();
	lab_sh("nft 'add chain inet t c { type filter hook input priority 0; };"
	       "add rule inet t c udp dport 4793 "
	       "reject with icmpx type admin-prohibited'");
	for (int i = 0; i < 4; i++) {
		struct uet_net_route route;

		open_both(i & 1, defaults);
		route = lab_route(&b, 1);
		route.mirrored = i & 2;
		lab_send(&a, route, 100, 100);
		assert_true(lab_wakes(&a, 10000));
		lab_reported(&a, UET_NET_UNREACHABLE, route);
		assert_false(lab_wakes(&a, 0));
	}
}

static void each_peer_behind_a_dead_link_is_reported(void **state)
{
	struct uet_net_route route;

	open_both(false, defaults);
	route = lab_route(&b, 1);
	lab_change(hosts[0], "ip link set eth0 down");
	for (route.peer.slot = 0; route.peer.slot < 100; route.peer.slot++)
		lab_send(&a, route, 100, 100);
	assert_int_equal(lab_expect(&a, 100).refusals, 0);
	assert_null(strstr(a.warnings, "FI_UET_"));
}

static void mirrored_packets_use_the_listening_ports(void **state)
{
	for (int i = 0; i < 2; i++) {
		struct uet_net_route route;
		struct lab_node second;
		struct uet_net_rx rx;

		open_both(i, defaults);
		lab_open(&second, hosts[0], i ? LAB_A6 : LAB_A, defaults);
		assert_true(second.net->can_mirror);
		route = lab_route(&b, 7);
		for (int n = 0; n < 80; n++) {
			route.mirrored = n < 40;
			lab_send(&second, route, 3000, 1000);
			rx = lab_expect(&b, 3).last;
			assert_int_equal(rx.mirrored, route.mirrored);
			assert_int_equal(lab_source_port(&rx) ==
						 uet_slot_port(rx.peer.slot),
					 route.mirrored);
			assert_true(uet_net_addr_equal(&rx.peer,
						       &second.net->addr));
		}
		/* The socket still hears others, and also its own errors. */
		lab_send(&b, lab_route(&second, 1), 100, 100);
		lab_expect(&second, 1);
		route.mirrored = true;
		route.peer.slot = 9;
		lab_send(&second, route, 100, 100);
		assert_int_equal(lab_expect(&second, 1).refusals, 1);
		lab_close(&second);
	}
	open_both(false, (struct uet_net_config){.strict = true});
	assert_false(a.net->can_mirror);
}

static void a_rail_describes_its_link(void **state)
{
	open_both(false, defaults);
	assert_int_equal(a.net->subnet_bits, 96 + 24);
	assert_int_equal(a.net->claimed_bits_per_s, UINT64_C(10000000000));
	assert_int_equal(a.net->link_bits_per_s, 0);
	open_both(true, (struct uet_net_config){.sharers = UINT32_MAX});
	assert_int_equal(a.net->subnet_bits, 64);
	assert_int_equal(a.net->entropy_count, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_smaller_route_mtu_is_reported),
		TEST(a_lowered_link_mtu_is_reported),
		TEST(a_router_s_smaller_mtu_is_reported),
		TEST(a_prohibition_is_no_refusal),
		TEST(each_peer_behind_a_dead_link_is_reported),
		TEST(mirrored_packets_use_the_listening_ports),
		TEST(a_rail_describes_its_link),
	};

	lab_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
