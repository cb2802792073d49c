/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Addresses that answer no ARP or discovery must not hold up a live peer. */
#include <unistd.h>

#include "net/socket/state.h"
#include "test/net/lab.h"

#define DEAD_COUNT 150

static const struct uet_net_config defaults;
static int hosts[2];
static struct lab_node a, b;

static int set_up(void **state)
{
	lab_pair(hosts, 9000);
	lab_await_carrier(hosts[0], "eth0", true);
	/*
	 * The kernel then holds packets for as long as any test takes, and one
	 * dead neighbour is enough to fill a socket.
	 */
	lab_sh("for ip in ipv4 ipv6; do sysctl -qw "
	       "net.$ip.neigh.eth0.mcast_solicit=100 "
	       "net.$ip.neigh.eth0.unres_qlen_bytes=400000; done");
	return 0;
}

static int tear_down(void **state)
{
	lab_close(&a);
	lab_close(&b);
	/* All hosts share the kernel's limit on neighbours. */
	lab_change(hosts[0], "ip link del eth0");
	close(hosts[0]);
	close(hosts[1]);
	return 0;
}

static void open_both(bool ipv6)
{
	lab_close(&a);
	lab_close(&b);
	lab_change(hosts[0],
		   "ip link set eth0 arp off; ip link set eth0 arp on");
	lab_open(&a, hosts[0], ipv6 ? LAB_A6 : LAB_A, defaults);
	lab_open(&b, hosts[1], ipv6 ? LAB_B6 : LAB_B, defaults);
}

/* More than a socket holds. */
static void send_window(struct uet_net_route route)
{
	for (int n = 0; n < 6; n++)
		lab_send(&a, route, 64000, 8000);
}

static void expect_b_served(struct uet_net_route route)
{
	route.peer = b.net->addr;
	assert_false(a.net->tx_blocked);
	lab_send(&a, route, 64000, 8000);
	assert_false(a.net->tx_blocked);
	assert_int_equal(lab_expect(&b, 8).last.mirrored, route.mirrored);
}

static void many_dead_addresses_delay_nobody(void **state)
{
	for (int i = 0; i < 4; i++) {
		struct uet_net_route route;
		size_t fds;

		open_both(i & 1);
		fds = lab_open_fds();
		route = lab_route(&b, 0);
		route.mirrored = i & 2;
		expect_b_served(route);
		for (int dead = 0; dead < DEAD_COUNT; dead++) {
			route.peer.ip[15] = 10 + dead;
			route.entropy = dead % 4;
			send_window(route);
			expect_b_served(route);
		}
		assert_in_range(lab_open_fds(), fds, fds + 4);
	}
}

static void a_peer_is_found_while_dead_ones_are_sought(void **state)
{
	for (int i = 0; i < 4; i++) {
		struct uet_net_route route;

		open_both(i & 1);
		route = lab_route(&b, 0);
		route.mirrored = i & 2;
		for (int dead = 0; dead < DEAD_COUNT; dead++) {
			route.peer.ip[15] = 10 + dead;
			send_window(route);
		}
		/* A mirrored packet may be spent on finding the neighbour. */
		if (route.mirrored) {
			struct lab_mail mail = {0};

			route.peer = b.net->addr;
			lab_send(&a, route, 100, 100);
			while (lab_wakes(&b, 100))
				lab_poll(&b, &mail);
		}
		expect_b_served(route);
	}
}

static void a_peer_that_dies_in_mid_stream_delays_nobody(void **state)
{
	for (int i = 0; i < 4; i++) {
		struct uet_net_route route;
		struct lab_node victim;

		open_both(i & 1);
		lab_change(hosts[1],
			   "ip address add 10.9.0.3/24 dev eth0;"
			   "ip address add fd09::3/64 dev eth0 nodad");
		lab_open(&victim, hosts[1], i & 1 ? "fd09::3" : "10.9.0.3",
			 defaults);
		route = lab_route(&victim, 0);
		route.mirrored = i & 2;
		for (int n = 0; n < 40; n++) {
			lab_send(&a, route, 64000, 8000);
			lab_expect(&victim, 8);
		}
		lab_close(&victim);
		lab_change(hosts[1], "ip address del 10.9.0.3/24 dev eth0;"
				     "ip address del fd09::3/64 dev eth0");
		expect_b_served(route);
		lab_change(hosts[0], "ip neighbour flush to 10.9.0.3;"
				     "ip -6 neighbour flush to fd09::3");
		for (route.entropy = 0; route.entropy < 8; route.entropy++) {
			send_window(route);
			expect_b_served(route);
		}
	}
}

static void a_dead_gateway_delays_nobody(void **state)
{
	struct uet_net_route route = {0};

	open_both(false);
	lab_change(hosts[0], "ip route add 10.7.0.0/24 via 10.9.0.77");
	lab_ip("10.7.0.1", route.peer.ip);
	send_window(route);
	expect_b_served(route);
}

static void a_tunnel_s_dead_end_delays_nobody(void **state)
{
	struct uet_net_route route = {0};

	open_both(false);
	lab_change(hosts[0], "ip link add tunnel0 up arp off type vxlan id 1 "
			     "dstport 4789 remote 10.9.0.77 dev eth0;"
			     "ip route add 10.7.0.0/24 dev tunnel0");
	lab_ip("10.7.0.1", route.peer.ip);
	send_window(route);
	expect_b_served(route);
}

/* The duplicate holds the port, as a child does between fork and exec. */
static void a_port_that_cannot_be_had_again_is_shared(void **state)
{
	struct uet_net_route route;
	uint16_t port;
	struct uet_net_rx rx;
	int held;

	open_both(false);
	route = lab_route(&b, 1);
	expect_b_served(route);
	port = uet_socket_sender(uet_socket_of(a.net), &route)->port;
	held = dup(uet_socket_sender(uet_socket_of(a.net), &route)->fd);
	route.peer.ip[15] = 10;
	send_window(route);
	expect_b_served(route);
	close(held);
	lab_send(&a, lab_route(&b, 1), 100, 100);
	rx = lab_expect(&b, 1).last;
	assert_int_equal(lab_source_port(&rx), port);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(many_dead_addresses_delay_nobody),
		TEST(a_peer_is_found_while_dead_ones_are_sought),
		TEST(a_peer_that_dies_in_mid_stream_delays_nobody),
		TEST(a_dead_gateway_delays_nobody),
		TEST(a_tunnel_s_dead_end_delays_nobody),
		TEST(a_port_that_cannot_be_had_again_is_shared),
	};

	lab_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
