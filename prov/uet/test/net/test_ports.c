/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Slots, source ports and descriptors of the socket backend. */
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "net/port_hdr.h"
#include "test/net/lab.h"

static const struct uet_net_config defaults;
static struct rlimit fd_limit;
static struct lab_node a, b;
static size_t fds_before;
static int host;

static int set_up(void **state)
{
	host = lab_host();
	fds_before = lab_open_fds();
	return getrlimit(RLIMIT_NOFILE, &fd_limit);
}

static int tear_down(void **state)
{
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &fd_limit), 0);
	lab_close(&a);
	lab_close(&b);
	assert_int_equal(lab_open_fds(), fds_before);
	return close(host);
}

static void limit_fds(rlim_t count)
{
	struct rlimit limit = {count, fd_limit.rlim_max};

	if (setrlimit(RLIMIT_NOFILE, &limit))
		skip();
}

static int occupy(uint16_t port)
{
	union uet_sockaddr addr;
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	uint8_t ip[16];

	lab_ip("127.0.0.1", ip);
	assert_int_equal(bind(fd, &addr.any, uet_sockaddr_set(&addr, ip, port)),
			 0);
	return fd;
}

/* Sends under every entropy value and counts the source ports. */
static int spray(struct lab_node *from, struct lab_node *to)
{
	uint64_t seen = 0;

	for (uint32_t i = 0; i < from->net->entropy_count; i++) {
		struct uet_net_rx rx;

		lab_send(from, lab_route(to, i), 100, 100);
		rx = lab_expect(to, 1).last;
		assert_true(uet_net_addr_equal(&rx.peer, &from->net->addr));
		seen |= UINT64_C(1) << lab_source_port(&rx) % 64;
	}
	return __builtin_popcountll(seen);
}

static void slots_fill_in_order(void **state)
{
	static struct lab_node nodes[UET_SLOT_COUNT];

	limit_fds(4096);
	for (uint32_t i = 0; i < UET_SLOT_COUNT; i++) {
		lab_open(&nodes[i], host, "lo", defaults);
		assert_int_equal(nodes[i].net->addr.slot, i);
	}
	assert_int_equal(spray(&nodes[UET_SLOT_COUNT - 1], &nodes[7]), 64);
	lab_open(&a, host, "lo", defaults);
	lab_assert_warned(&a, "every slot");
	assert_false(uet_slot_is_ordinary(a.net->addr.slot));
	lab_send(&nodes[7], lab_route(&a, 0), 100, 100);
	lab_expect(&a, 1);
	for (uint32_t i = 0; i < UET_SLOT_COUNT; i++)
		lab_close(&nodes[i]);
}

static struct uet_net_config on_port(uint16_t port)
{
	return (struct uet_net_config){.fixed_slot = true,
				       .slot = uet_port_slot(port)};
}

static void a_port_has_one_owner(void **state)
{
	int other_program = occupy(7001);

	lab_open(&a, host, "lo", on_port(7000));
	lab_node_init(&b, host);
	assert_int_equal(lab_try_open(&b, "lo", on_port(7000)), -EADDRINUSE);
	lab_assert_warned(&b, "127.0.0.1:7000");
	assert_int_equal(lab_try_open(&b, "lo", on_port(7001)), -EADDRINUSE);
	lab_close(&a);
	assert_int_equal(lab_try_open(&b, "lo", on_port(7000)), 0);
	assert_int_equal(lab_try_open(&a, "lo", on_port(0)), -EINVAL);
	close(other_program);
}

static void a_fep_on_any_port_sprays_under_its_name(void **state)
{
	static const uint16_t ports[] = {1024,	4792,  5000,  5305,
					 16500, 31416, 50000, 65535};

	limit_fds(1024);
	lab_open(&a, host, "lo", defaults);
	for (size_t i = 0; i < UET_COUNT_OF(ports); i++) {
		lab_open(&b, host, "lo", on_port(ports[i]));
		assert_int_equal(spray(&b, &a), 64);
		assert_int_equal(spray(&a, &b), 64);
		assert_int_equal(spray(&b, &b), 64);
		lab_close(&b);
	}
}

static void expect_mirrored(struct lab_node *from, struct lab_node *to)
{
	struct uet_net_route route = lab_route(to, 3);
	struct uet_net_rx rx;

	route.mirrored = true;
	lab_send(from, route, 300, 100);
	rx = lab_expect(to, 3).last;
	assert_true(rx.mirrored);
	assert_true(uet_net_addr_equal(&rx.peer, &from->net->addr));
	assert_int_equal(lab_source_port(&rx),
			 uet_slot_port(from->net->addr.slot));
}

/* 31416 is also among the source ports of an ordinary slot. */
static void a_service_mirrors_too(void **state)
{
	lab_open(&a, host, "lo", defaults);
	lab_open(&b, host, "lo", on_port(31416));
	expect_mirrored(&a, &b);
	expect_mirrored(&b, &a);
}

static void runs_keep_their_packets_behind_a_port_header(void **state)
{
	static const uint32_t lengths[] = {20, 999, 1468, 8000};

	lab_open(&a, host, "lo", defaults);
	lab_open(&b, host, "lo", on_port(7000));
	for (size_t i = 0; i < UET_COUNT_OF(lengths); i++) {
		uint32_t most = UET_MIN(UET_NET_MAX_BURST_PACKETS,
					UET_NET_MAX_BURST_BYTES / lengths[i]);

		for (uint32_t count = 1; count <= most; count++) {
			lab_send(&b, lab_route(&a, count % 4),
				 count * lengths[i] - count % 4, lengths[i]);
			assert_int_equal(lab_expect(&a, count).packets, count);
		}
	}
}

static void the_port_header_fits_the_mtu(void **state)
{
	lab_sh("ip link set lo mtu 1500");
	lab_open(&a, host, "lo", on_port(7000));
	assert_int_equal(a.net->max_packet_len, 1472 - UET_PORT_HDR_LEN);
	lab_send(&a, lab_route(&a, 0), 3 * a.net->max_packet_len,
		 a.net->max_packet_len);
	assert_int_equal(lab_expect(&a, 3).packets, 3);
}

/* What node `a` makes of a datagram from this port. */
static struct uet_net_rx receive_from(uint16_t port, const char *bytes,
				      size_t len)
{
	union uet_sockaddr to;
	int fd = occupy(port);

	assert_int_equal(
		sendto(fd, bytes, len, 0, &to.any,
		       uet_sockaddr_set(&to, a.net->addr.ip, UET_UDP_PORT)),
		len);
	close(fd);
	return lab_expect(&a, 1).last;
}

static void the_port_header_names_the_sender_and_is_covered(void **state)
{
	struct uet_net_rx rx, other;

	lab_open(&a, host, "lo", defaults);
	rx = receive_from(20000, "\xf8\0\x4e\x20x", 5);
	assert_int_equal(uet_slot_port(rx.peer.slot), 20000);
	assert_int_equal(rx.len, 1);
	assert_true(rx.mirrored);
	other = receive_from(20000, "\xf8\0\x4e\x21x", 5);
	assert_int_equal(uet_slot_port(other.peer.slot), 20001);
	assert_false(other.mirrored);
	assert_memory_not_equal(rx.prefix.bytes, other.prefix.bytes,
				rx.prefix.len);

	/* Nothing behind it, port 0 and an ordinary port make it no header. */
	assert_int_equal(receive_from(20000, "\xf8\0\x4e\x20", 4).len, 4);
	assert_int_equal(receive_from(20000, "\xf8\0\0\0x", 5).len, 5);
	assert_int_equal(receive_from(20000, "\xf8\0\x12\xbax", 5).len, 5);

	lab_close(&a);
	lab_open(&a, host, "lo", (struct uet_net_config){.strict = true});
	rx = receive_from(20000, "\xf8\0\x4e\x20x", 5);
	assert_int_equal(rx.peer.slot, 0);
	assert_int_equal(rx.len, 5);
}

static void clients_leave_the_ports_of_servers_alone(void **state)
{
	static struct lab_node clients[600];

	limit_fds(4096);
	for (size_t i = 0; i < UET_COUNT_OF(clients); i++)
		lab_open(&clients[i], host, "lo",
			 (struct uet_net_config){.client = true});
	spray(&clients[0], &clients[599]);
	spray(&clients[599], &clients[255]);
	spray(&clients[255], &clients[0]);
	for (uint16_t port = 1024; port < 32768; port++)
		if (port < 5049 || port > 5304)
			close(occupy(port));
	for (size_t i = 0; i < UET_COUNT_OF(clients); i++) {
		assert_int_equal(
			uet_slot_is_ordinary(clients[i].net->addr.slot),
			i < 256);
		lab_close(&clients[i]);
	}
}

static void taken_ports_are_skipped(void **state)
{
	int fds[] = {occupy(4793), occupy(16448), occupy(16450), occupy(16511)};

	lab_open(&a, host, "lo", defaults);
	lab_open(&b, host, "lo", defaults);
	assert_int_equal(a.net->addr.slot, 1);
	assert_int_equal(lab_open_fds(), fds_before + 4 + 2 * 4);
	assert_int_equal(spray(&a, &b), 61);
	for (size_t i = 0; i < UET_COUNT_OF(fds); i++)
		close(fds[i]);
}

static void source_ports_keep_nothing(void **state)
{
	union uet_sockaddr addr;
	int fd = occupy(2000);
	char byte;

	lab_open(&a, host, "lo", defaults);
	spray(&a, &a);
	for (uint16_t port = 16384; port < 16448; port++)
		assert_int_equal(
			sendto(fd, "x", 1, 0, &addr.any,
			       uet_sockaddr_set(&addr, a.net->addr.ip, port)),
			1);
	assert_false(lab_wakes(&a, 20));
	for (int other = fd + 1; other < fd + 67; other++)
		assert_true(recv(other, &byte, 1, MSG_DONTWAIT) < 0);
	close(fd);
}

static void spraying_fits_the_descriptor_limit(void **state)
{
	int fds[64], count = 0;

	limit_fds(64);
	lab_open(&a, host, "lo", defaults);
	lab_open(&b, host, "lo", defaults);
	assert_int_equal(spray(&a, &b), 8);

	while (count < 64 && (fds[count] = dup(host)) >= 0)
		count++;
	assert_int_equal(spray(&b, &a), 1);
	assert_true(count >= 3);
	for (int spare = 0; spare < 3 && count; spare++) {
		struct lab_node late;

		lab_node_init(&late, host);
		assert_int_equal(lab_try_open(&late, "lo", defaults), -EMFILE);
		lab_assert_warned(&late, "ulimit -n");
		lab_close(&late);
		close(fds[--count]);
	}
	while (count)
		close(fds[--count]);
}

static void strict_replies_echo_the_entropy(void **state)
{
	struct uet_net_config strict = {.strict = true};
	struct uet_net_route reply;
	int taken = occupy(50007);

	limit_fds(1024);
	lab_open(&a, host, "lo", strict);
	lab_node_init(&b, host);
	assert_int_equal(lab_try_open(&b, "lo", strict), -EADDRINUSE);
	lab_assert_warned(&b, "FI_UET_STRICT");

	reply = lab_route(&a, 0);
	reply.reply = true;
	for (uint32_t i = 0; i < 1100; i++) {
		uint16_t port = i < 100 ? 16380 + i : 49900 + i;
		struct uet_net_rx rx;

		reply.entropy = port;
		lab_send(&a, reply, 100, 100);
		rx = lab_expect(&a, 1).last;
		assert_int_equal(rx.entropy, lab_source_port(&rx));
		assert_int_equal(rx.entropy == port, port != 50007);
		assert_int_equal(rx.peer.slot, 0);
	}
	assert_in_range(lab_open_fds() - fds_before, 256, 256 + 64 + 3);
	close(taken);
}

static void a_child_keeps_no_descriptor(void **state)
{
	int status;
	pid_t pid;

	lab_open(&a, host, "lo", defaults);
	spray(&a, &a);
	lab_sh("test $(ls /proc/self/fd | wc -l) -le %zu", fds_before);
	pid = fork();
	if (!pid) {
		a.net->ops->forget(a.net);
		_exit(lab_open_fds() != fds_before);
	}
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
	assert_int_equal(spray(&a, &a), 64);
}

static void each_allocation_may_fail(void **state)
{
	struct uet_net_config strict = {.strict = true};
	int ret = -ENOMEM;
	long nth = 0;

	lab_sh("ip link add e0 up type veth; ip address add " LAB_A " dev e0");
	while (ret) {
		assert_int_equal(ret, -ENOMEM);
		lab_node_init(&a, host);
		a.failing_allocation = ++nth;
		ret = lab_try_open(&a, "e0", strict);
		lab_close(&a);
		assert_int_equal(lab_open_fds(), fds_before);
	}
	assert_true(nth > 4);
}

static void the_mtu_can_be_capped(void **state)
{
	lab_open(&a, host, "lo", (struct uet_net_config){.max_mtu = 1500});
	assert_int_equal(a.net->max_packet_len, 1472);
	lab_node_init(&b, host);
	assert_int_equal(
		lab_try_open(&b, "lo", (struct uet_net_config){.max_mtu = 20}),
		-EINVAL);
	lab_assert_warned(&b, "FI_UET_MTU");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(slots_fill_in_order),
		TEST(a_port_has_one_owner),
		TEST(a_fep_on_any_port_sprays_under_its_name),
		TEST(a_service_mirrors_too),
		TEST(runs_keep_their_packets_behind_a_port_header),
		TEST(the_port_header_fits_the_mtu),
		TEST(the_port_header_names_the_sender_and_is_covered),
		TEST(clients_leave_the_ports_of_servers_alone),
		TEST(taken_ports_are_skipped),
		TEST(source_ports_keep_nothing),
		TEST(spraying_fits_the_descriptor_limit),
		TEST(strict_replies_echo_the_entropy),
		TEST(a_child_keeps_no_descriptor),
		TEST(each_allocation_may_fail),
		TEST(the_mtu_can_be_capped),
	};

	lab_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
