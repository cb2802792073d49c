/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Which device the socket backend's packets leave by, as links, addresses and
 * routes change. The two hosts are joined by eth0 and by eth1.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "test/net/lab.h"

#define FAR "10.7.0.2"
#define PACKETS 200

static const struct uet_net_config home, further = {.further = true};
static int hosts[2];
static struct lab_node a, b;

static int set_up(void **state)
{
	lab_pair(hosts, 1500);
	lab_link(hosts[0], hosts[1], "eth1", 1500);
	for (int i = 0; i < 2; i++) {
		lab_await_carrier(hosts[i], "eth0", true);
		lab_await_carrier(hosts[i], "eth1", true);
		lab_sh("ip address add 10.8.0.%d/24 dev eth1;"
		       "ip address add fd08::%d/64 dev eth1 nodad;"
		       "echo 0 | tee /proc/sys/net/ipv4/conf/*/rp_filter "
		       ">/dev/null",
		       i + 1, i + 1);
	}
	lab_sh("ip address add " FAR " dev lo");
	return 0;
}

static int tear_down(void **state)
{
	lab_close_pair(&a, &b, hosts);
	return 0;
}

static void open_both(const char *ours, struct uet_net_config config,
		      const char *theirs)
{
	lab_close(&a);
	lab_close(&b);
	lab_open(&a, hosts[0], ours, config);
	lab_open(&b, hosts[1], theirs, home);
}

static unsigned long sent_by(const char *device)
{
	FILE *table = fopen("/proc/thread-self/net/dev", "re");
	unsigned long packets = 0;
	char line[256];

	assert_non_null(table);
	while (table && fgets(line, sizeof(line), table)) {
		char *at = strchr(line, ':');

		if (!at || !strstr(line, device))
			continue;
		at++;
		for (int column = 0; column < 10; column++)
			packets = strtoul(at, &at, 10);
	}
	if (table)
		fclose(table);
	return packets;
}

/* Sprayed, mirrored, and so many from one port that it is connected. */
static void expect_through(const char *device, struct lab_node *to)
{
	unsigned long before;

	lab_at(hosts[0]);
	before = sent_by(device);
	for (int n = 0; n < PACKETS; n++) {
		struct uet_net_route route = lab_route(to, n < 64 ? n : 5);

		route.mirrored = n >= PACKETS - 20;
		lab_send(&a, route, 100, 100);
		lab_expect(to, 1);
	}
	lab_at(hosts[0]);
	assert_true(sent_by(device) - before >= PACKETS);
	assert_false(lab_wakes(&a, 0));
}

static void expect_unreachable(void)
{
	uint64_t lost = a.env.stats.tx_errors;

	lab_send(&a, lab_route(&b, 5), 300, 100);
	lab_reported(&a, UET_NET_UNREACHABLE, lab_route(&b, 5));
	assert_int_equal(a.env.stats.tx_errors, lost + 3);
	assert_false(lab_wakes(&b, 0));
}

static void a_narrower_route_beats_our_default_route(void **state)
{
	lab_change(hosts[0], "ip route add default via 10.9.0.254;"
			     "ip route add default via fd09::fe");
	open_both(LAB_A, home, "10.8.0.2");
	expect_through("eth1", &b);
	open_both(LAB_A6, home, "fd08::2");
	expect_through("eth1", &b);
}

static void a_further_rail_uses_only_its_own_device(void **state)
{
	struct lab_node neighbour;

	for (int i = 0; i < 2; i++) {
		open_both(i ? LAB_A6 : LAB_A, further, i ? LAB_B6 : LAB_B);
		expect_through("eth0", &b);
		open_both(i ? LAB_A6 : LAB_A, further,
			  i ? "fd08::2" : "10.8.0.2");
		expect_unreachable();
		assert_int_equal(a.warning_count, 0);
	}
	lab_change(hosts[0], "! ip neighbour | grep -E '10.8.0.2|fd08::2'");

	open_both(LAB_A, further, "10.8.0.2");
	lab_change(hosts[0], "ip route add default via " LAB_B);
	expect_through("eth0", &b);
	lab_open(&neighbour, hosts[0], "10.8.0.1", home);
	expect_through("lo", &neighbour);
	lab_close(&neighbour);
}

static void a_strict_filter_keeps_one_subnet_on_one_device(void **state)
{
	lab_change(hosts[0], "ip address add 10.9.0.11/24 dev eth1");
	open_both("10.9.0.11", home, LAB_B);
	expect_through("eth1", &b);
	lab_change(hosts[0], "sysctl -qw net.ipv4.conf.all.rp_filter=1");
	expect_through("eth0", &b);
	open_both("10.9.0.11", further, LAB_B);
	expect_unreachable();

	/* A rule for the source makes the filter accept the device. */
	lab_change(hosts[0], "ip route add 10.9.0.0/24 dev eth1 table 7;"
			     "ip rule add from 10.9.0.11 table 7");
	expect_through("eth1", &b);
}

static void changes_of_routes_and_rules_are_followed(void **state)
{
	open_both(LAB_A, home, FAR);
	expect_unreachable();
	lab_change(hosts[0], "ip route add " FAR " via " LAB_B);
	expect_through("eth0", &b);
	lab_change(hosts[0], "ip route add " FAR " via 10.8.0.2 table 7;"
			     "ip rule add from " LAB_A " table 7");
	expect_through("eth1", &b);
	lab_change(hosts[0], "ip route replace prohibit " FAR " table 7");
	expect_unreachable();
	lab_change(hosts[0], "ip rule del table 7");
	expect_through("eth0", &b);
}

static void each_rail_takes_its_own_leg_of_a_multipath_route(void **state)
{
	lab_change(hosts[0], "ip route add " FAR " nexthop via " LAB_B
			     " nexthop via 10.8.0.2;"
			     "sysctl -qw net.ipv4.conf.all.rp_filter=1");
	open_both(LAB_A, home, FAR);
	expect_through("eth0", &b);
	open_both("10.8.0.1", further, FAR);
	expect_through("eth1", &b);
}

static void an_address_added_to_this_host_is_reached(void **state)
{
	struct uet_net_route route = {0};
	struct lab_node neighbour;

	lab_open(&a, hosts[0], LAB_A, home);
	lab_ip("10.6.0.1", route.peer.ip);
	lab_send(&a, route, 100, 100);
	lab_reported(&a, UET_NET_UNREACHABLE, route);
	lab_change(hosts[0], "ip address add 10.6.0.1/24 dev eth1");
	lab_open(&neighbour, hosts[0], "10.6.0.1", home);
	expect_through("lo", &neighbour);
	lab_close(&neighbour);
}

static void restore_eth0(void)
{
	lab_change(hosts[0], "ip link set eth0 up;"
			     "ip address replace " LAB_A "/24 dev eth0;"
			     "ip address replace " LAB_A6 "/64 dev eth0 nodad");
	lab_change(hosts[1], "ip link set eth0 up;"
			     "ip address replace " LAB_B "/24 dev eth0;"
			     "ip address replace " LAB_B6 "/64 dev eth0 nodad");
	lab_await_carrier(hosts[0], "eth0", true);
	lab_await_carrier(hosts[1], "eth0", true);
}

static void a_link_or_address_that_comes_back_works_again(void **state)
{
	for (int i = 0; i < 4; i++) {
		open_both(i & 1 ? LAB_A6 : LAB_A, i & 2 ? further : home,
			  i & 1 ? LAB_B6 : LAB_B);
		expect_through("eth0", &b);

		lab_change(hosts[0], "ip address flush dev eth0 scope global");
		expect_unreachable();
		restore_eth0();
		expect_through("eth0", &b);

		lab_change(hosts[0], "ip link del eth0");
		expect_unreachable();
		lab_link(hosts[0], hosts[1], "eth0", 1500);
		restore_eth0();
		expect_through("eth0", &b);
	}
}

static void a_lost_carrier_is_reported(void **state)
{
	open_both(LAB_A, home, LAB_B);
	expect_through("eth0", &b);
	lab_change(hosts[1], "ip link set eth0 down");
	lab_await_carrier(hosts[0], "eth0", false);
	expect_unreachable();
	restore_eth0();
	expect_through("eth0", &b);
}

static void a_rail_opens_on_a_link_that_is_down(void **state)
{
	for (int i = 0; i < 2; i++) {
		struct uet_iface_query query = {.filter = i ? LAB_A6 : LAB_A};
		struct uet_net_config config = further;
		struct uet_iface_list list;

		open_both(query.filter, home, i ? LAB_B6 : LAB_B);
		lab_close(&a);
		lab_at(hosts[0]);
		assert_int_equal(uet_iface_list(&a.env, &query, &list), 0);
		config.iface = list.ifaces[0];
		uet_free(&a.env, list.ifaces);
		lab_change(hosts[0], "ip link set eth0 down");
		assert_int_equal(uet_net_open(&a.env, &config, &a.net), 0);
		expect_unreachable();
		restore_eth0();
		expect_through("eth0", &b);
	}
}

static void changes_do_not_wake_an_idle_rail(void **state)
{
	open_both(LAB_A, home, FAR);
	expect_unreachable();
	assert_false(lab_wakes(&a, 0));
	/* More announcements than its socket holds. */
	lab_change(hosts[0], "seq -f 'route add 10.5.0.%g dev eth1' 250 |"
			     "ip -batch -; ip route add " FAR " via 10.8.0.2");
	assert_false(lab_wakes(&a, 0));
	expect_through("eth1", &b);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_narrower_route_beats_our_default_route),
		TEST(a_further_rail_uses_only_its_own_device),
		TEST(a_strict_filter_keeps_one_subnet_on_one_device),
		TEST(changes_of_routes_and_rules_are_followed),
		TEST(each_rail_takes_its_own_leg_of_a_multipath_route),
		TEST(an_address_added_to_this_host_is_reached),
		TEST(a_link_or_address_that_comes_back_works_again),
		TEST(a_lost_carrier_is_reported),
		TEST(a_rail_opens_on_a_link_that_is_down),
		TEST(changes_do_not_wake_an_idle_rail),
	};

	lab_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
