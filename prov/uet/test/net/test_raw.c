/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* `raw` mode on the double, with the kernel and the socket backend as peer. */
#include <net/if.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/verbs/frame.h"
#include "test/net/double/double.h"
#include "test/net/lab.h"
#include "wire/bytes.h"

static const struct uet_net_config raw = {.backend = UET_BACKEND_VERBS,
					  .verbs_mode = UET_VERBS_RAW,
					  .trim_dscps = {8, 16}};
/* A veth would hand the double whole super-packets. */
static const struct uet_net_config sockets = {.no_offload = true};
static int hosts[2];
static struct lab_node a, b;

static int set_up(void **state)
{
	lab_pair(hosts, 4200);
	lab_at(hosts[0]);
	lab_sh("ip link set eth0 address 02:00:00:00:00:01");
	/* A flow rule takes its packets from the kernel; AF_PACKET does not. */
	if (!lab_try("nft 'add table inet t; add chain inet t c { type filter "
		     "hook input priority 0; }; add rule inet t c iif eth0 "
		     "udp dport { 2000, 4793-5304 } drop; add rule inet t c "
		     "iif eth0 meta l4proto 253 drop'")) {
		puts("SKIP: no nftables");
		exit(77);
	}
	return 0;
}

static int tear_down(void **state)
{
	lab_close_pair(&a, &b, hosts);
	assert_int_equal(double_state.live_objects, 0);
	return 0;
}

/* Both ways under every entropy value; returns how many ports `a` used. */
static uint32_t exchange(void)
{
	static bool seen[UINT16_MAX + 1];
	struct uet_rng rng = {7};
	uint32_t ports = 0;

	memset(seen, 0, sizeof(seen));
	for (uint32_t i = 0; i < a.net->entropy_count; i++) {
		uint32_t packet_len =
			i % 8 ? 1 + uet_rng_below(&rng, a.net->max_packet_len)
			: i   ? a.net->max_packet_len
			      : 1;
		uint32_t len = 1 + uet_rng_below(&rng, 8 * packet_len);
		struct uet_net_route route = lab_route(&b, i);
		struct uet_net_rx rx;

		route.dscp = 17 + i % 40;
		lab_send(&a, route, len, packet_len);
		rx = lab_relay(&a, &b, uet_div_up(len, packet_len)).last;
		assert_true(uet_net_addr_equal(&rx.peer, &a.net->addr));
		assert_int_equal(rx.dscp, route.dscp);
		ports += !seen[lab_source_port(&rx)];
		seen[lab_source_port(&rx)] = true;

		route.peer = rx.peer;
		route.entropy = rx.entropy;
		route.reply = true;
		lab_send(&b, route, len, packet_len);
		rx = lab_expect(&a, uet_div_up(len, packet_len)).last;
		assert_true(uet_net_addr_equal(&rx.peer, &b.net->addr));
		assert_int_equal(rx.dscp, route.dscp);
	}
	assert_int_equal(a.env.stats.tx_errors + a.env.stats.drop_malformed, 0);
	return ports;
}

static void it_talks_to_the_socket_backend(void **state)
{
	for (int i = 0; i < 4; i++) {
		struct uet_net_config config = raw;

		config.fixed_slot = true;
		config.slot = i & 2;
		lab_open(&a, hosts[0], i & 1 ? LAB_A6 : LAB_A, config);
		lab_open(&b, hosts[1], i & 1 ? LAB_B6 : LAB_B, sockets);
		assert_int_equal(exchange(), config.slot ? 64 : 256);
		assert_true(a.env.stats.tx_work_requests > 64);
		lab_close(&a);
		lab_close(&b);
	}
}

static void it_does_so_on_the_ports_of_services(void **state)
{
	struct uet_net_config ours = raw, theirs = sockets;

	ours.fixed_slot = theirs.fixed_slot = true;
	ours.slot = uet_port_slot(2000);
	theirs.slot = uet_port_slot(31416);
	lab_open(&a, hosts[0], LAB_A, ours);
	lab_open(&b, hosts[1], LAB_B, theirs);
	assert_int_equal(exchange(), 256);
}

static void it_follows_routes_and_a_changed_neighbour(void **state)
{
	struct lab_mail mail = {0};

	lab_at(hosts[1]);
	lab_sh("ip address add 10.20.0.1 dev lo;"
	       "ip address add 10.21.0.1 dev lo;"
	       "echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore");
	lab_open(&a, hosts[0], LAB_A, raw);
	lab_sh("ip route add 10.20.0.0/16 via " LAB_B ";"
	       "ip route add 10.21.0.0/16 via inet6 " LAB_B6 " dev eth0");
	lab_open(&b, hosts[1], "10.21.0.1", sockets);
	lab_send(&a, lab_route(&b, 0), 100, 100);
	lab_relay(&a, &b, 1);
	lab_close(&b);
	lab_open(&b, hosts[1], "10.20.0.1", sockets);
	lab_send(&a, lab_route(&b, 0), 100, 100);
	lab_relay(&a, &b, 1);

	lab_at(hosts[1]);
	lab_sh("echo 1 >/proc/sys/net/ipv4/conf/eth0/arp_notify;"
	       "ip link set eth0 address 02:00:00:00:00:99");
	for (int tries = 0; !mail.packets; tries++) {
		assert_true(tries < 400);
		lab_send(&a, lab_route(&b, 0), 100, 100);
		lab_poll(&a, &mail);
		lab_wakes(&b, 50);
		lab_poll(&b, &mail);
	}
}

static void ranks_of_one_host_meet_in_the_kernel(void **state)
{
	lab_open(&a, hosts[0], LAB_A, raw);
	lab_open(&b, hosts[0], LAB_A, raw);
	assert_int_equal(b.net->addr.slot, 1);
	exchange();
	assert_int_equal(a.env.stats.tx_work_requests, 0);
}

static void strict_replies_echo_any_port(void **state)
{
	struct uet_net_config config = raw;
	struct uet_net_route reply;

	config.strict = true;
	lab_open(&a, hosts[0], LAB_A, config);
	lab_open(&b, hosts[1], LAB_B, (struct uet_net_config){.strict = true});
	reply = lab_route(&b, 0);
	reply.reply = true;
	for (uint32_t port = 1; port <= UINT16_MAX; port += 1057) {
		reply.entropy = port;
		lab_send(&a, reply, 100, 100);
		assert_int_equal(lab_relay(&a, &b, 1).last.entropy, port);
	}
}

static void over_ip_it_talks_to_a_raw_socket(void **state)
{
	struct uet_net_config ours = raw, theirs = sockets;

	ours.strict = theirs.strict = true;
	ours.ip_protocol = theirs.ip_protocol = UET_IP_PROTOCOL;
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		lab_open(&a, hosts[0], ipv6 ? LAB_A6 : LAB_A, ours);
		lab_open(&b, hosts[1], ipv6 ? LAB_B6 : LAB_B, theirs);
		assert_int_equal(exchange(), 256);
		assert_true(a.env.stats.tx_work_requests > 64);
		lab_close(&a);
		lab_close(&b);
	}
}

/*
 * From 10.9.0.2:50000 to 10.9.0.1:4793, cut by a switch: DSCP 8, ECN CE, and
 * 16 bytes of the 4104 that UDP still claims, and then padding.
 */
static const uint8_t trimmed[60] = {
	2,  0,	  0,	0,    0,    1,	  2,	0, 0,  0,    0,
	2,  0x08, 0x00, 0x45, 0x23, 0,	  44,	0, 0,  0x40, 0,
	64, 17,	  0x26, 0x8a, 10,   9,	  0,	2, 10, 9,    0,
	1,  0xc3, 0x50, 0x12, 0xb9, 0x10, 0x10, 0, 0,  0x11, 0x22};

/* Sends `trimmed` with another TOS byte, the checksum adjusted. */
static void inject(uint8_t tos)
{
	struct sockaddr_ll link = {.sll_family = AF_PACKET};
	uint8_t frame[sizeof(trimmed)];
	int fd;

	memcpy(frame, trimmed, sizeof(frame));
	uet_put_be16(frame + 24, uet_get_be16(frame + 24) + frame[15] - tos);
	frame[15] = tos;
	lab_at(hosts[1]);
	link.sll_ifindex = (int) if_nametoindex("eth0");
	fd = socket(AF_PACKET, SOCK_RAW, 0);
	assert_int_equal(sendto(fd, frame, sizeof(frame), 0,
				(struct sockaddr *) &link, sizeof(link)),
			 sizeof(frame));
	close(fd);
}

static void trimmed_packets_arrive(void **state)
{
	struct uet_net_rx rx;

	lab_open(&a, hosts[0], LAB_A, raw);
	assert_true(a.net->sees_trims);
	inject(8 << 2 | 3);
	rx = lab_expect(&a, 1).last;
	assert_int_equal(rx.event, UET_NET_TRIMMED);
	assert_int_equal(rx.len, 16);
	assert_int_equal(uet_get_be16(rx.data), 0x1122);
	assert_true(rx.marked);

	inject(0);
	inject(16 << 2);
	assert_int_equal(lab_expect(&a, 1).last.event, UET_NET_TRIMMED_LASTHOP);
	assert_int_equal(a.env.stats.drop_malformed, 1);
}

/* Each attempt gets a buffer of its exact size, for the sanitizer's sake. */
static bool parses(const struct uet_frame_end *end, const uint8_t *bytes,
		   uint32_t len, struct uet_frame *frame)
{
	uint8_t *copy = malloc(len);
	bool sound;

	memcpy(copy, bytes, len);
	sound = uet_frame_parse(end, copy, len, frame);
	free(copy);
	if (sound)
		assert_in_range(frame->payload_offset + frame->payload_len, 43,
				len);
	return sound;
}

static void damaged_frames_stay_in_bounds(void **state)
{
	for (int i = 0; i < 4; i++) {
		struct uet_frame_end end = {.vlan = i & 2 ? 100 : 0};
		struct uet_frame frame = {.payload_len = 30, .tos = 0xb9};
		uint32_t len, ip = end.vlan ? 18 : 14;
		uint8_t bytes[128] = {0};

		lab_ip(i & 1 ? LAB_A6 : LAB_A, end.addr.ip);
		memcpy(frame.peer_ip, end.addr.ip, sizeof(frame.peer_ip));
		uet_frame_write(&end, &frame, bytes);
		len = uet_frame_header_len(&end) + 30;
		assert_true(parses(&end, bytes, len, &frame));
		assert_int_equal(frame.tos, 0xb9);
		assert_int_equal(uet_get_be32(bytes + 12) == 0x81000064,
				 end.vlan != 0);
		for (uint32_t cut = 1; cut < len; cut++)
			assert_false(parses(&end, bytes, cut, &frame));
		for (uint32_t bit = 0; bit < 8 * len; bit++) {
			bool checksummed = !(i & 1) && bit / 8 - ip < 20;

			bytes[bit / 8] ^= 1 << bit % 8;
			assert_false(parses(&end, bytes, len, &frame) &&
				     checksummed);
			bytes[bit / 8] ^= 1 << bit % 8;
		}
	}
}

static void mirrored_frames_use_the_listening_ports(void **state)
{
	struct lab_node *nodes[] = {&a, &b};

	lab_open(&a, hosts[0], LAB_A, raw);
	lab_open(&b, hosts[1], LAB_B, sockets);
	assert_true(a.net->can_mirror);
	for (int i = 0; i < 4; i++) {
		struct lab_node *from = nodes[i & 1], *to = nodes[!(i & 1)];
		struct uet_net_route route = lab_route(to, 3);
		struct uet_net_rx rx;

		route.mirrored = i < 2;
		lab_send(from, route, 100, 100);
		rx = lab_relay(from, to, 1).last;
		assert_int_equal(rx.mirrored, route.mirrored);
		assert_int_equal(lab_source_port(&rx) == 4793, route.mirrored);
		assert_true(uet_net_addr_equal(&rx.peer, &from->net->addr));
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(mirrored_frames_use_the_listening_ports),
		TEST(it_talks_to_the_socket_backend),
		TEST(it_does_so_on_the_ports_of_services),
		TEST(it_follows_routes_and_a_changed_neighbour),
		TEST(ranks_of_one_host_meet_in_the_kernel),
		TEST(strict_replies_echo_any_port),
		TEST(over_ip_it_talks_to_a_raw_socket),
		TEST(trimmed_packets_arrive),
		cmocka_unit_test(damaged_frames_stay_in_bounds),
	};

	lab_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
