/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The socket backend when it grows: its room, its order and its port. */
#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test/net/lab.h"

#define STOCK_RCVBUF 212992
#define SENDERS 20
#define MAX_CROWD 64
#define MAX_ADDED_FDS 20

static const struct uet_net_config stock = {.max_rcvbuf = STOCK_RCVBUF};
static int hosts[2];
static struct lab_node a, b, senders[MAX_CROWD];
static const char *a_ip, *b_ip;
static size_t fds_before;
static uint32_t one_socket;

static uint64_t (*real_now_ns)(struct uet_env *env);
static uint64_t skipped_ns;

static uint64_t hastened_now_ns(struct uet_env *env)
{
	return real_now_ns(env) + skipped_ns;
}

static void open_b(struct uet_net_config config)
{
	lab_close(&b);
	lab_open(&b, hosts[1], b_ip, config);
	real_now_ns = b.env.now_ns;
	b.env.now_ns = hastened_now_ns;
	one_socket = b.net->rx_capacity;
}

static void close_senders(void)
{
	for (size_t i = 0; i < MAX_CROWD; i++)
		lab_close(&senders[i]);
}

static int set_up(void **state)
{
	lab_limit_fds(1024);
	lab_pair(hosts, 9000);
	lab_await_carrier(hosts[0], "eth0", true);
	fds_before = lab_open_fds();
	lab_open(&a, hosts[0], a_ip, stock);
	for (size_t i = 0; i < SENDERS; i++)
		lab_open(&senders[i], hosts[0], a_ip, stock);
	open_b(stock);
	/* Now the neighbours are known. */
	lab_send(&a, lab_route(&b, 0), 100, 100);
	lab_expect(&b, 1);
	return 0;
}

static int tear_down(void **state)
{
	close_senders();
	lab_close(&a);
	lab_close(&b);
	assert_int_equal(lab_open_fds(), fds_before);
	close(hosts[0]);
	close(hosts[1]);
	return 0;
}

static void grow(uint64_t capacity)
{
	lab_at(b.host);
	b.net->ops->grow(b.net, capacity);
}

static void pass_one_packet(void)
{
	lab_send(&a, lab_route(&b, 0), 100, 100);
	lab_expect(&b, 1);
}

/* Lets the lease end without asking again. */
static void shrink(void)
{
	skipped_ns += 2 * UET_SEC;
	pass_one_packet();
	assert_int_equal(b.net->rx_capacity, one_socket);
	pass_one_packet();
	pass_one_packet();
}

struct crowd {
	uint32_t addresses, ranks, slot_step, packet_len;
	bool mirrored;
};

static void open_crowd(const struct crowd *crowd)
{
	close_senders();
	for (uint32_t i = 0; i < crowd->ranks; i++) {
		struct uet_net_config config = {.fixed_slot = true,
						.slot = i / crowd->addresses *
							crowd->slot_step};
		char ip[INET6_ADDRSTRLEN];

		/* A further digit makes another address of the subnet. */
		snprintf(ip, sizeof(ip), "%s%u", a_ip, i % crowd->addresses);
		lab_open(&senders[i], hosts[0], ip, config);
	}
}

static void the_stated_capacity_holds_for_many_senders(void **state)
{
	static const struct crowd crowds[] = {
		{1, 64, 1, 1472, false},  {1, 16, 1, 8268, false},
		{1, 16, 16, 2124, false}, {4, 16, 1, 8952, false},
		{8, 64, 1, 1100, false},  {8, 16, 2, 4172, false},
		{2, 16, 1, 1472, true},
	};

	lab_at(hosts[0]);
	lab_sh("for i in $(seq 0 7); do ip address add %s$i/%s dev eth0; done",
	       a_ip, strchr(a_ip, ':') ? "64 nodad" : "24");
	for (size_t i = 0; i < UET_COUNT_OF(crowds); i++) {
		const struct crowd *crowd = &crowds[i];
		uint32_t packets;

		open_crowd(crowd);
		grow(UINT64_MAX);
		assert_true(b.net->rx_capacity >= 5 * one_socket);
		packets = b.net->rx_capacity / crowd->packet_len;
		for (uint32_t n = 0; n < packets; n++) {
			struct uet_net_route route =
				lab_route(&b, n / crowd->ranks % 4);

			route.mirrored = crowd->mirrored;
			lab_send(&senders[n % crowd->ranks], route,
				 crowd->packet_len, crowd->packet_len);
		}
		lab_expect(&b, packets);
	}
}

/* A packet's length is its number among those of its sender. */
static void send_numbered(uint32_t *sent, uint32_t rounds)
{
	for (uint32_t end = *sent + rounds; *sent < end; ++*sent)
		for (size_t i = 0; i < SENDERS; i++)
			lab_send(&senders[i], lab_route(&b, *sent % 4),
				 *sent + 1, *sent + 1);
}

static size_t take_numbered(uint32_t taken[1 + SENDERS])
{
	struct uet_net_rx rx[3];
	size_t count = b.net->ops->recv(b.net, rx, UET_COUNT_OF(rx));

	for (size_t i = 0; i < count; i++)
		assert_int_equal(rx[i].len, ++taken[rx[i].peer.slot]);
	return count;
}

static void a_sender_keeps_its_order_through_each_switch(void **state)
{
	uint32_t taken[1 + SENDERS] = {0}, sent = 0;

	for (int round = 0; round < 3; round++) {
		send_numbered(&sent, 4);
		grow(UET_MIB);
		assert_int_equal(b.net->rx_capacity, UET_MIB);
		send_numbered(&sent, 8);
		skipped_ns += 2 * UET_SEC;
		for (int i = 0; i < 40; i++)
			assert_true(take_numbered(taken));
		assert_int_equal(b.net->rx_capacity, one_socket);
		send_numbered(&sent, 4);
		while (take_numbered(taken) || b.net->rx_more)
			continue;
		for (size_t i = 0; i < SENDERS; i++)
			assert_int_equal(taken[senders[i].net->addr.slot],
					 sent);
	}
}

static size_t flood(uint32_t packets)
{
	struct lab_mail mail = {0};

	for (uint32_t n = 0; n < packets; n++)
		lab_send(&senders[n % SENDERS], lab_route(&b, 0), 8000, 8000);
	while (lab_wakes(&b, 50))
		lab_poll(&b, &mail);
	return mail.packets;
}

static void the_room_lasts_as_long_as_it_is_wanted(void **state)
{
	grow(one_socket);
	assert_true(flood(100) < 100);
	for (int i = 0; i < 3; i++) {
		grow(UET_MIB);
		skipped_ns += 2 * UET_SEC;
		pass_one_packet();
		grow(UET_MIB);
		assert_int_equal(flood(100), 100);
	}
	shrink();
	assert_true(flood(100) < 100);
	grow(UET_MIB);
	assert_int_equal(flood(100), 100);
}

static void every_drop_is_counted(void **state)
{
	size_t came = flood(100);

	grow(UET_MIB);
	came += flood(2000);
	shrink();
	assert_in_range(came, 100, 2000);
	assert_int_equal(b.env.stats.drop_socket_full, 2100 - came);
}

static void expect_port_shut(void)
{
	static const int options[] = {SO_REUSEPORT, SO_REUSEADDR};
	union uet_sockaddr addr;
	socklen_t len = uet_sockaddr_set(&addr, b.net->addr.ip,
					 uet_slot_port(b.net->addr.slot));
	struct lab_node rival;
	int on = 1;

	lab_node_init(&rival, b.host);
	for (size_t i = 0; i < UET_COUNT_OF(options); i++) {
		int fd = socket(addr.any.sa_family, SOCK_DGRAM, 0);

		assert_int_equal(
			setsockopt(fd, SOL_SOCKET, options[i], &on, sizeof(on)),
			0);
		assert_int_equal(bind(fd, &addr.any, len), -1);
		assert_int_equal(errno, EADDRINUSE);
		close(fd);
	}
	assert_int_equal(
		lab_try_open(&rival, b_ip,
			     (struct uet_net_config){.fixed_slot = true,
						     .slot = b.net->addr.slot}),
		-EADDRINUSE);
}

/* The kernel searches another list once a port has over ten sockets. */
static void nobody_else_can_join_the_port(void **state)
{
	for (uint32_t siblings = 0; siblings < 30; siblings += 17) {
		open_b((struct uet_net_config){.max_rcvbuf = STOCK_RCVBUF,
					       .siblings = siblings});
		expect_port_shut();
		grow(UET_MIB);
		assert_true(b.net->rx_capacity > one_socket);
		expect_port_shut();
		shrink();
		expect_port_shut();
	}
}

static void expect_full_service(void)
{
	struct uet_net_route route;

	for (size_t i = 0; i < SENDERS; i++) {
		struct lab_mail mail;

		assert_false(lab_wakes(&b, 0));
		route = lab_route(&b, 0);
		route.dscp = 46;
		lab_send(&senders[i], route, 9000, 1000);
		mail = lab_expect(&b, 9);
		assert_int_equal(mail.runs, 1);
		assert_int_equal(mail.last.dscp, 46);
		assert_true(mail.last.arrival_ns);
		while (b.net->rx_more)
			assert_int_equal(lab_poll(&b, &mail), 0);
	}
	route = lab_route(&a, 0);
	route.mirrored = true;
	route.dscp = 10;
	for (int n = 0; n < 8; n++) {
		struct uet_net_rx rx;

		lab_send(&b, route, 100, 100);
		rx = lab_expect(&a, 1).last;
		assert_true(rx.mirrored);
		assert_int_equal(rx.dscp, 10);
	}
	/* The kernel hands each of these errors to a socket of its choice. */
	for (route.peer.slot = 100; route.peer.slot < 160; route.peer.slot++) {
		route.mirrored = route.peer.slot % 8;
		lab_send(&b, route, 100, 100);
		assert_int_equal(lab_expect(&b, 1).refusals, 1);
	}
}

static void a_grown_port_does_all_that_one_socket_does(void **state)
{
	lab_at(hosts[0]);
	lab_sh("sysctl -qw net.ipv4.icmp_ratemask=0 net.ipv6.icmp.ratelimit=0;"
	       "echo > /proc/sys/net/ipv6/icmp/ratemask");
	expect_full_service();
	grow(UET_MIB);
	expect_full_service();
	shrink();
	expect_full_service();
}

static void growth_keeps_to_the_descriptors(void **state)
{
	size_t fds;

	open_b((struct uet_net_config){.max_rcvbuf = STOCK_RCVBUF,
				       .sharers = 8});
	fds = lab_open_fds();
	grow(UINT64_MAX);
	assert_int_equal(lab_open_fds(), fds + MAX_ADDED_FDS);

	open_b((struct uet_net_config){.max_rcvbuf = STOCK_RCVBUF,
				       .siblings = 100});
	grow(UINT64_MAX);
	assert_int_equal(lab_open_fds(), fds);
	assert_int_equal(b.net->rx_capacity, one_socket);
}

static void a_failure_costs_nothing_and_is_tried_again(void **state)
{
	size_t fds = lab_open_fds();

	for (int cause = 0; cause < 3; cause++) {
		char command[64];

		snprintf(command, sizeof(command),
			 "ip address del %s/%d dev eth0", b_ip,
			 strchr(b_ip, ':') ? 64 : 24);
		if (cause == 0)
			b.failing_allocation = 1;
		else if (cause == 1)
			lab_limit_fds(fds);
		else
			lab_change(hosts[1], command);
		grow(UET_MIB);
		lab_limit_fds(1024);
		if (cause == 2)
			lab_sh("ip address add %s/%s dev eth0", b_ip,
			       strchr(b_ip, ':') ? "64 nodad" : "24");
		assert_int_equal(b.net->rx_capacity, one_socket);
		assert_int_equal(lab_open_fds(), fds);
		expect_port_shut();
		pass_one_packet();
		skipped_ns += 2 * UET_SEC;
	}
	grow(UET_MIB);
	assert_int_equal(flood(100), 100);
	expect_port_shut();
}

static void a_child_keeps_no_receiver(void **state)
{
	int status;
	pid_t pid;

	grow(UET_MIB);
	lab_sh("test $(ls /proc/self/fd | wc -l) -le %zu", fds_before);
	pid = fork();
	if (!pid) {
		for (size_t i = 0; i < SENDERS; i++)
			senders[i].net->ops->forget(senders[i].net);
		a.net->ops->forget(a.net);
		b.net->ops->forget(b.net);
		_exit(lab_open_fds() != fds_before);
	}
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
	assert_int_equal(flood(100), 100);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_stated_capacity_holds_for_many_senders),
		TEST(a_sender_keeps_its_order_through_each_switch),
		TEST(the_room_lasts_as_long_as_it_is_wanted),
		TEST(every_drop_is_counted),
		TEST(nobody_else_can_join_the_port),
		TEST(a_grown_port_does_all_that_one_socket_does),
		TEST(growth_keeps_to_the_descriptors),
		TEST(a_failure_costs_nothing_and_is_tried_again),
		TEST(a_child_keeps_no_receiver),
	};
	int failures;

	lab_start();
	a_ip = LAB_A;
	b_ip = LAB_B;
	failures = cmocka_run_group_tests_name("IPv4", tests, NULL, NULL);
	a_ip = LAB_A6;
	b_ip = LAB_B6;
	return failures +
	       cmocka_run_group_tests_name("IPv6", tests, NULL, NULL);
}
