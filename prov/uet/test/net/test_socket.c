/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The socket backend's data path, between two hosts. */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/udp.h>
#include <unistd.h>

#include "net/socket/state.h"
#include "test/net/lab.h"

static const struct uet_net_config defaults;
static int hosts[2];
static struct lab_node a, b;

static int set_up(void **state)
{
	lab_pair(hosts, 9000);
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

static void exchange_random_bursts(struct uet_rng *rng)
{
	for (int i = 0; i < 150; i++) {
		struct uet_net_route route = lab_route(&b, i % 64);
		uint32_t packet_len =
			1 + uet_rng_below(rng, a.net->max_packet_len);
		uint32_t len =
			1 + uet_rng_below(rng, UET_MIN(64 * packet_len, 65000));
		uint64_t sent_ns = a.env.now_ns(&a.env);
		struct lab_mail mail;

		route.dscp = i < 100 ? 10 : uet_rng_below(rng, 64);
		route.ect = i % 3;
		lab_send(&a, route, len, packet_len);
		mail = lab_expect(&b, uet_div_up(len, packet_len));
		assert_true(uet_net_addr_equal(&mail.last.peer, &a.net->addr));
		assert_int_equal(mail.last.entropy, route.entropy);
		assert_int_equal(lab_source_port(&mail.last), 16384 + i % 64);
		assert_int_equal(mail.last.dscp, route.dscp);
		assert_false(mail.last.marked);
		assert_in_range(mail.last.arrival_ns, sent_ns - UET_MS,
				a.env.now_ns(&a.env));
	}
	assert_int_equal(a.env.stats.tx_errors, 0);
}

static void bursts_arrive_whole(void **state)
{
	struct uet_rng rng = {1};

	for (int i = 0; i < 4; i++) {
		open_both(i & 1, (struct uet_net_config){.no_offload = i & 2});
		assert_int_equal(a.net->max_packet_len, i & 1 ? 8952 : 8972);
		exchange_random_bursts(&rng);
		lab_send(&a, lab_route(&b, 0), 40000, 4000);
		assert_int_equal(lab_expect(&b, 10).runs, i & 2 ? 10 : 1);
	}
}

/* A socket without checksums makes the kernel refuse UDP_SEGMENT. */
static void refused_segmentation_loses_nothing(void **state)
{
	int on = 1;

	open_both(false, defaults);
	lab_send(&a, lab_route(&b, 5), 100, 100);
	lab_expect(&b, 1);
	for (int fd = 0; fd < 100; fd++)
		(void) setsockopt(fd, SOL_SOCKET, SO_NO_CHECK, &on, sizeof(on));
	for (int i = 0; i < 2; i++) {
		lab_send(&a, lab_route(&b, 5), 9500, 1000);
		assert_int_equal(lab_expect(&b, 10).runs, 10);
	}
	assert_int_equal(a.env.stats.tx_errors, 0);
}

static void ect_and_df_are_sent_and_marks_seen(void **state)
{
	lab_at(hosts[1]);
	if (!lab_try("nft add table inet t"))
		skip();
	/* `ip6 ecn set` writes a lone byte, which recent kernels ignore. */
	lab_sh("nft 'add chain inet t c { type filter hook input priority 0; };"
	       "add rule inet t c ip frag-off & 0x4000 != 0 ip ecn ect0 "
	       "ip ecn set ce;"
	       "add rule inet t c ip6 ecn ect0 @nh,0,32 set 0x60300000'");
	for (int i = 0; i < 2; i++) {
		open_both(i, defaults);
		/* Long enough runs to move the socket's own setting. */
		for (int n = 0; n < 24; n++) {
			struct uet_net_route route = lab_route(&b, 1);

			route.ect = n / 6 % 2;
			lab_send(&a, route, 200, 100);
			assert_int_equal(lab_expect(&b, 2).last.marked,
					 route.ect);
		}
	}
}

static void foreign_packets_are_answered_on_4793(void **state)
{
	union uet_sockaddr addr;
	struct lab_mail mail;
	int fd, on = 1;

	open_both(true, defaults);
	lab_at(hosts[0]);
	fd = socket(AF_INET6, SOCK_DGRAM, 0);
	assert_int_equal(
		setsockopt(fd, SOL_UDP, UDP_NO_CHECK6_TX, &on, sizeof(on)), 0);
	assert_int_equal(bind(fd, &addr.any,
			      uet_sockaddr_set(&addr, a.net->addr.ip, 60001)),
			 0);
	assert_int_equal(connect(fd, &addr.any,
				 uet_sockaddr_set(&addr, b.net->addr.ip, 4793)),
			 0);
	assert_int_equal(send(fd, "", 0, 0), 0);
	assert_int_equal(send(fd, "zero sum", 8, 0), 8);
	mail = lab_expect(&b, 1);
	assert_int_equal(mail.last.peer.slot, 0);
	assert_memory_equal(mail.last.data, "zero sum", 8);
	assert_int_equal(b.env.stats.drop_malformed, 1);
	close(fd);
}

static void a_closed_port_is_reported_and_costs_no_other_send(void **state)
{
	for (int i = 0; i < 2; i++) {
		struct uet_net_route nobody;
		struct lab_mail mail = {0};

		open_both(i, defaults);
		nobody = lab_route(&b, 3);
		nobody.peer.slot = 9;

		/* Asleep, polling, and in the way of the next send. */
		lab_send(&a, nobody, 100, 100);
		mail = lab_expect(&a, 1);
		assert_int_equal(mail.last.event, UET_NET_REFUSED);
		assert_true(uet_net_addr_equal(&mail.last.peer, &nobody.peer));
		assert_false(lab_wakes(&a, 0));

		lab_poll(&a, &mail);
		lab_send(&a, nobody, 100, 100);
		for (int n = 0; n < 10000000 && mail.refusals < 2; n++)
			lab_poll(&a, &mail);
		assert_int_equal(mail.refusals, 2);

		lab_send(&a, nobody, 100, 100);
		assert_true(lab_wakes(&a, 10000));
		lab_send(&a, lab_route(&b, 3), 300, 100);
		lab_expect(&b, 3);
		assert_int_equal(lab_expect(&a, 1).refusals, 1);
		assert_int_equal(a.env.stats.tx_errors + a.warning_count, 0);
	}
}

/* Such a sender leaves the epoll set, through which errors are found. */
static void a_busy_sender_of_a_polled_fep_still_reports_refusals(void **state)
{
	struct uet_net_route nobody;

	open_both(false, defaults);
	nobody = lab_route(&b, 3);
	nobody.peer.slot = 9;
	for (int asleep = 0; asleep < 2; asleep++) {
		struct lab_mail mail = {0};

		for (int n = 0; n < 1000; n++) {
			lab_send(&a, lab_route(&b, 3), 300, 100);
			lab_expect(&b, 3);
			lab_poll(&a, &mail);
		}
		assert_int_equal(uet_socket_of(a.net)->unwatched, 1 << 3);
		lab_send(&a, nobody, 100, 100);
		if (asleep)
			mail = lab_expect(&a, 1);
		for (int n = 0; n < 10000000 && !mail.refusals; n++)
			lab_poll(&a, &mail);
		assert_int_equal(mail.refusals, 1);
	}
}

static void a_full_socket_delays_and_loses_nothing(void **state)
{
	for (int i = 0; i < 2; i++) {
		struct lab_mail mail = {0};
		size_t sent = 0;

		open_both(false, (struct uet_net_config){.no_offload = i});
		lab_at(hosts[0]);
		if (!lab_try("tc qdisc replace dev eth0 root tbf rate 20mbit "
			     "burst 70000 limit 50000000"))
			skip();
		for (; !a.net->tx_blocked; sent += 15) {
			assert_true(sent < 10000);
			lab_send(&a, lab_route(&b, 2), 60000, 4000);
			while (lab_poll(&b, &mail))
				;
		}
		lab_send(&a, lab_route(&b, 2), 100, 100);
		for (int n = 0; a.net->tx_blocked; n++) {
			assert_true(n < 100 && lab_wakes(&a, 10000));
			lab_poll(&a, &mail);
			while (lab_poll(&b, &mail))
				;
		}
		if (mail.packets <= sent)
			mail = lab_expect(&b, sent + 1 - mail.packets);
		assert_int_equal(mail.last.len, 100);
		assert_int_equal(a.env.stats.tx_errors, 0);
		assert_int_equal(a.env.stats.tx_delayed, 2);
		assert_false(lab_wakes(&a, 0));
	}
}

static void the_stated_capacity_holds_on_a_stock_host(void **state)
{
	static const uint32_t lens[] = {1100, 1472, 2124, 4172, 8268, 8972};
	struct lab_mail mail = {0};

	open_both(false, (struct uet_net_config){.max_rcvbuf = 212992,
						 .no_offload = true});
	assert_in_range(b.net->rx_capacity, 128 * UET_KIB, 212992);
	for (size_t i = 0; i < UET_COUNT_OF(lens); i++) {
		uint32_t packets = b.net->rx_capacity / lens[i];

		for (uint32_t n = 0; n < packets; n++)
			lab_send(&a, lab_route(&b, 0), lens[i], lens[i]);
		lab_expect(&b, packets);
	}

	for (int n = 0; n < 100; n++)
		lab_send(&a, lab_route(&b, 0), 8000, 8000);
	while (lab_wakes(&b, 100))
		lab_poll(&b, &mail);
	lab_send(&a, lab_route(&b, 0), 100, 100);
	lab_expect(&b, 1);
	assert_true(mail.packets < 100);
	assert_int_equal(b.env.stats.drop_socket_full, 100 - mail.packets);
}

static void packets_that_cannot_leave_are_counted_and_explained(void **state)
{
	struct uet_net_route route;

	open_both(false, defaults);
	lab_at(hosts[0]);
	lab_sh("ip link set eth0 mtu 1500");
	lab_send(&a, lab_route(&b, 0), 4000, 4000);
	lab_send(&a, lab_route(&b, 1), 12000, 4000);
	assert_int_equal(a.env.stats.tx_errors, 4);
	/* The core sends shorter packets, so the user has nothing to do. */
	assert_int_equal(a.warning_count, 0);
	lab_send(&a, lab_route(&b, 1), 3000, 1000);
	assert_int_equal(lab_expect(&b, 3).runs, 1);

	route = lab_route(&b, 0);
	lab_ip(LAB_B6, route.peer.ip);
	lab_send(&a, route, 100, 100);
	lab_assert_warned(&a, "another IP version");

	lab_sh("ip link set eth0 down");
	lab_send(&a, lab_route(&b, 0), 100, 100);
	lab_send(&a, lab_route(&b, 0), 100, 100);
	lab_assert_warned(&a, LAB_B ":4793 are lost: Network is unreachable");
	assert_int_equal(a.env.stats.tx_errors, 7);
	assert_int_equal(a.warning_count, 2);
}

/* The kernel alone would send everything through eth0. */
static void two_nics_on_one_subnet_stay_apart(void **state)
{
	struct lab_node neighbour;

	lab_link(hosts[0], hosts[1], "eth1", 1500);
	lab_sh("ip address add 10.9.0.12/24 dev eth1; ip link set eth0 down");
	lab_at(hosts[0]);
	lab_sh("ip address add 10.9.0.11/24 dev eth1");
	lab_open(&a, hosts[0], "eth1", defaults);
	lab_open(&b, hosts[1], "eth1", defaults);
	lab_open(&neighbour, hosts[0], "eth0", defaults);
	lab_sh("echo 0 | tee /proc/sys/net/ipv4/conf/*/rp_filter >/dev/null");
	for (uint16_t entropy = 0; entropy < 64; entropy++) {
		lab_send(&a, lab_route(&b, entropy), 100, 100);
		lab_expect(&b, 1);
		lab_send(&a, lab_route(&neighbour, entropy), 100, 100);
		lab_expect(&neighbour, 1);
	}
	/* So many in a row that the socket is connected. */
	for (int n = 0; n < 40; n++) {
		lab_send(&a, lab_route(&b, 5), 100, 100);
		lab_expect(&b, 1);
	}
	lab_close(&neighbour);
}

static void a_socket_that_followed_one_peer_still_serves_others(void **state)
{
	for (int i = 0; i < 2; i++) {
		struct uet_net_route nobody;

		open_both(i, defaults);
		nobody = lab_route(&b, 3);
		nobody.peer.slot = 9;
		for (int round = 0; round < 3; round++) {
			for (int n = 0; n < 100; n++) {
				lab_send(&a, lab_route(&b, 3), 300, 100);
				lab_expect(&b, 3);
			}
			lab_send(&a, nobody, 100, 100);
			assert_int_equal(lab_expect(&a, 1).refusals, 1);
		}
	}
}

/* A switch leaves the UDP length as it was, which a raw socket can imitate. */
static void send_trimmed(bool ipv6, uint8_t dscp, uint16_t port)
{
	const uint8_t datagram[24] = {0xc3, 0x50, port >> 8, port, 0x10,
				      0x10, 0,	  1,	     0x11, 0x22};
	struct sockaddr_in to = {.sin_family = AF_INET};
	struct sockaddr_in6 to6 = {.sin6_family = AF_INET6};
	int fd, tos = dscp << 2;

	inet_pton(AF_INET, LAB_B, &to.sin_addr);
	inet_pton(AF_INET6, LAB_B6, &to6.sin6_addr);
	lab_at(hosts[0]);
	fd = socket(ipv6 ? AF_INET6 : AF_INET, SOCK_RAW, IPPROTO_UDP);
	assert_int_equal(setsockopt(fd, ipv6 ? IPPROTO_IPV6 : IPPROTO_IP,
				    ipv6 ? IPV6_TCLASS : IP_TOS, &tos,
				    sizeof(tos)),
			 0);
	assert_int_equal(sendto(fd, datagram, sizeof(datagram), 0,
				ipv6 ? (struct sockaddr *) &to6
				     : (struct sockaddr *) &to,
				ipv6 ? sizeof(to6) : sizeof(to)),
			 sizeof(datagram));
	close(fd);
}

static void trimmed_datagrams_arrive_beside_whole_ones(void **state)
{
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		struct uet_net_rx rx;

		open_both(ipv6, (struct uet_net_config){.trim_dscps = {8, 16}});
		assert_true(b.net->sees_trims);
		send_trimmed(ipv6, 0, UET_UDP_PORT);
		send_trimmed(ipv6, 8, UET_UDP_PORT + 1);
		send_trimmed(ipv6, 16, UET_UDP_PORT);
		rx = lab_expect(&b, 1).last;
		assert_int_equal(rx.event, UET_NET_TRIMMED_LASTHOP);
		assert_int_equal(rx.len, 16);
		assert_int_equal(rx.data[0], 0x11);
		send_trimmed(ipv6, 8, UET_UDP_PORT);
		assert_int_equal(lab_expect(&b, 1).last.event, UET_NET_TRIMMED);
		lab_send(&a, lab_route(&b, 0), 100, 100);
		assert_int_equal(lab_expect(&b, 1).last.event, UET_NET_PACKETS);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(bursts_arrive_whole),
		TEST(refused_segmentation_loses_nothing),
		TEST(ect_and_df_are_sent_and_marks_seen),
		TEST(foreign_packets_are_answered_on_4793),
		TEST(a_closed_port_is_reported_and_costs_no_other_send),
		TEST(a_busy_sender_of_a_polled_fep_still_reports_refusals),
		TEST(a_full_socket_delays_and_loses_nothing),
		TEST(the_stated_capacity_holds_on_a_stock_host),
		TEST(packets_that_cannot_leave_are_counted_and_explained),
		TEST(trimmed_datagrams_arrive_beside_whole_ones),
		TEST(two_nics_on_one_subnet_stay_apart),
		TEST(a_socket_that_followed_one_peer_still_serves_others),
	};

	lab_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
