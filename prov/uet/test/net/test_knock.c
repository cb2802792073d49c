/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The socket backend's knocks: only a process that is gone is reported so. */
#include <sys/wait.h>
#include <unistd.h>

#include "test/net/lab.h"

#define DOOR_PORT 16384

static const struct uet_net_config defaults;
static int hosts[2];
static struct lab_node a, b;
static const char *a_ip, *b_ip;
static size_t fds_before;

static int set_up(void **state)
{
	lab_pair(hosts, 1500);
	lab_await_carrier(hosts[0], "eth0", true);
	fds_before = lab_open_fds();
	lab_open(&a, hosts[0], a_ip, defaults);
	lab_open(&b, hosts[1], b_ip, defaults);
	lab_send(&a, lab_route(&b, 0), 100, 100);
	lab_expect(&b, 1);
	return 0;
}

static int tear_down(void **state)
{
	lab_close(&a);
	lab_close(&b);
	assert_int_equal(lab_open_fds(), fds_before);
	close(hosts[0]);
	close(hosts[1]);
	return 0;
}

static void knock(struct uet_net_addr peer)
{
	lab_at(a.host);
	a.net->ops->knock(a.net, &peer);
}

static void expect_gone(struct uet_net_addr peer)
{
	struct uet_net_rx rx;

	knock(peer);
	rx = lab_expect(&a, 1).last;
	assert_int_equal(rx.event, UET_NET_GONE);
	assert_true(uet_net_addr_equal(&rx.peer, &peer));
}

/* The knock must end by itself, with no report and no descriptor left. */
static void expect_no_answer(struct uet_net_addr peer)
{
	size_t fds = lab_open_fds();
	struct lab_mail mail = {0};

	knock(peer);
	assert_true(lab_open_fds() > fds);
	for (int wakes = 0; lab_open_fds() > fds; wakes++) {
		assert_in_range(wakes, 0, 3);
		assert_true(lab_wakes(&a, 10000));
		assert_int_equal(lab_poll(&a, &mail), 0);
	}
	assert_false(lab_wakes(&a, 0));
}

static void only_a_closed_peer_is_gone(void **state)
{
	struct uet_net_addr peer = b.net->addr;
	struct lab_node neighbour;

	assert_true(b.net->takes_knocks);
	expect_no_answer(peer);
	lab_close(&b);
	expect_gone(peer);

	lab_open(&neighbour, hosts[0], a_ip, defaults);
	peer = neighbour.net->addr;
	lab_close(&neighbour);
	expect_gone(peer);
}

static void a_firewall_s_refusal_does_not_count(void **state)
{
	struct uet_net_addr peer = b.net->addr;

	lab_at(hosts[1]);
	if (!lab_try("nft add table inet t"))
		skip();
	lab_sh("nft 'add chain inet t c { type filter hook input priority 0; };"
	       "add rule inet t c tcp dport %d counter reject'",
	       DOOR_PORT);
	expect_no_answer(peer);
	/* With a delay, the error comes after connect() has returned. */
	lab_at(hosts[1]);
	lab_sh("tc qdisc add dev eth0 root tbf rate 16kbit burst 200 limit "
	       "9000");
	lab_send(&b, lab_route(&a, 0), 130, 130);
	lab_expect(&a, 1);
	expect_no_answer(peer);
	lab_at(hosts[1]);
	lab_sh("nft list ruleset | grep -q 'packets 2 '");
}

static int listen_at_door(uint32_t slot)
{
	union uet_sockaddr addr;
	socklen_t len =
		uet_sockaddr_set(&addr, b.net->addr.ip, DOOR_PORT + slot);
	int fd;

	lab_at(hosts[1]);
	fd = socket(addr.any.sa_family, SOCK_STREAM, 0);
	assert_int_equal(bind(fd, &addr.any, len), 0);
	assert_int_equal(listen(fd, 1), 0);
	return fd;
}

static void not_every_fep_has_a_door(void **state)
{
	const struct uet_net_config configs[] = {
		{.fixed_slot = true, .slot = 1},
		{.fixed_slot = true, .slot = UET_SLOT_COUNT},
		{.further = true, .client = true},
		{.strict = true},
	};
	int taken = listen_at_door(1);

	for (size_t i = 0; i < UET_COUNT_OF(configs); i++) {
		lab_close(&b);
		lab_open(&b, hosts[1], b_ip, configs[i]);
		assert_false(b.net->takes_knocks);
		assert_int_equal(b.warning_count, 0);
		/* Another program that accepts is no sign of death either. */
		if (i == 0)
			expect_no_answer(b.net->addr);
	}
	close(taken);
}

static void each_of_many_peers_gets_its_turn(void **state)
{
	enum {
		ALIVE = 40,
		GONE = 300
	};
	static struct lab_node alive[ALIVE];
	struct uet_net_addr peer = b.net->addr;
	bool gone[1 + ALIVE + GONE] = {0};
	size_t fds, count = 0;

	for (size_t i = 0; i < ALIVE; i++)
		lab_open(&alive[i], hosts[1], b_ip, defaults);
	lab_close(&a);
	lab_open(&a, hosts[0], a_ip, (struct uet_net_config){.siblings = 3});
	fds = lab_open_fds();
	for (int repeat = 0; repeat < 2; repeat++)
		for (peer.slot = 0; peer.slot < UET_COUNT_OF(gone); peer.slot++)
			knock(peer);
	while (count < GONE) {
		struct uet_net_rx rx[32];
		size_t came;

		assert_in_range(lab_open_fds(), fds, fds + 18);
		assert_true(lab_wakes(&a, 10000));
		came = a.net->ops->recv(a.net, rx, UET_COUNT_OF(rx));
		for (size_t i = 0; i < came; i++) {
			assert_int_equal(rx[i].event, UET_NET_GONE);
			assert_in_range(rx[i].peer.slot, 1 + ALIVE,
					ALIVE + GONE);
			count += !gone[rx[i].peer.slot];
			gone[rx[i].peer.slot] = true;
		}
	}
	for (size_t i = 0; i < ALIVE; i++)
		lab_close(&alive[i]);
}

static void a_child_keeps_neither_door_nor_knock(void **state)
{
	int status;
	pid_t pid;

	knock(b.net->addr);
	lab_sh("test $(ls /proc/self/fd | wc -l) -le %zu", fds_before);
	pid = fork();
	if (!pid) {
		a.net->ops->forget(a.net);
		b.net->ops->forget(b.net);
		_exit(lab_open_fds() != fds_before);
	}
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
	assert_true(lab_wakes(&a, 10000));
}

static void a_knock_without_memory_is_dropped(void **state)
{
	struct uet_net_addr peer = b.net->addr;
	size_t fds;

	lab_close(&b);
	fds = lab_open_fds();
	for (long nth = 1; nth <= 2; nth++) {
		a.failing_allocation = nth;
		knock(peer);
		assert_int_equal(lab_open_fds(), fds);
	}
	expect_gone(peer);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_a_closed_peer_is_gone),
		TEST(a_firewall_s_refusal_does_not_count),
		TEST(not_every_fep_has_a_door),
		TEST(each_of_many_peers_gets_its_turn),
		TEST(a_child_keeps_neither_door_nor_knock),
		TEST(a_knock_without_memory_is_dropped),
	};
	int failures;

	lab_start();
	lab_limit_fds(1024);
	a_ip = LAB_A;
	b_ip = LAB_B;
	failures = cmocka_run_group_tests_name("IPv4", tests, NULL, NULL);
	a_ip = LAB_A6;
	b_ip = LAB_B6;
	return failures +
	       cmocka_run_group_tests_name("IPv6", tests, NULL, NULL);
}
