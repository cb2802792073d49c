/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which ways long bursts take on a device that copies, and on one that does
 * not. */
#include <errno.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "net/socket/socket.h"
#include "test/net/lab.h"
#include "wire/bytes.h"

#define PACKET 8000
#define BURST 7
#define BURST_BYTES ((uint64_t) BURST * PACKET)
/* Enough to connect, and for one whole trial. */
#define BURSTS 400

static const struct uet_net_config config = {0};
static int hosts[2];
static struct lab_node a, b;
static bool splice_is_forbidden;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
long __real_syscall(long number, ...);
long __wrap_syscall(long number, ...);

long __wrap_syscall(long number, ...)
{
	long args[6];
	va_list list;

	if (number == SYS_splice && splice_is_forbidden) {
		errno = EPERM;
		return -1;
	}
	va_start(list, number);
	for (size_t i = 0; i < UET_COUNT_OF(args); i++)
		args[i] = va_arg(list, long);
	va_end(list);
	return __real_syscall(number, args[0], args[1], args[2], args[3],
			      args[4], args[5]);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static int set_up(void **state)
{
	splice_is_forbidden = false;
	lab_pair(hosts, 9000);
	lab_open(&a, hosts[0], LAB_A, config);
	lab_open(&b, hosts[1], LAB_B, config);
	return 0;
}

static int tear_down(void **state)
{
	lab_close_pair(&a, &b, hosts);
	return 0;
}

static void send_long_burst(void)
{
	struct uet_net_burst burst = {.route = lab_route(&b, 0),
				      .len = BURST_BYTES,
				      .packet_len = PACKET,
				      .packets = BURST,
				      .piece_count = 1};
	static uint8_t serial;
	struct uet_net_prefix prefix;

	lab_at(a.host);
	burst.lease = a.net->ops->lease(a.net, &burst.route);
	if (!burst.lease) {
		lab_send(&a, burst.route, burst.len, PACKET);
		return;
	}
	a.net->ops->prefix(a.net, &burst.route, &prefix);
	for (size_t at = 0; at < burst.len; at += PACKET) {
		uint8_t *packet = burst.lease->bytes + at;

		memset(packet, serial++ & 0x7f, PACKET);
		uet_put_be32(packet + PACKET - 4,
			     lab_crc(&prefix, packet, PACKET));
	}
	burst.pieces[0] = (struct uet_net_piece){burst.lease->bytes, burst.len};
	a.net->ops->send(a.net, &burst);
}

static void stream(void)
{
	for (int i = 0; i < BURSTS; i++) {
		send_long_burst();
		lab_expect(&b, BURST);
	}
	/* The length that a lease left on the socket must not cut this. */
	lab_send(&a, lab_route(&b, 0), PACKET + 500, PACKET + 500);
	assert_int_equal(lab_expect(&b, 1).last.len, PACKET + 500);
	assert_int_equal(a.env.stats.tx_errors, 0);
}

static void zerocopy_ends_when_the_kernel_copies(void **state)
{
	stream();
	assert_int_equal(a.env.stats.tx_spliced_bytes > 0,
			 uet_socket_kernel_splices());
	assert_in_range(a.env.stats.tx_zerocopy_bytes, BURST_BYTES,
			4 * BURST_BYTES);
}

static void zerocopy_goes_on_when_it_does_not(void **state)
{
	/* A queue that drops all stands in for a NIC: it frees without a copy.
	 */
	lab_send(&a, lab_route(&b, 0), 100, 100);
	lab_expect(&b, 1);
	lab_at(a.host);
	lab_sh("tc qdisc add dev eth0 root blackhole");
	for (int i = 0; i < BURSTS; i++)
		send_long_burst();
	assert_true(a.env.stats.tx_zerocopy_bytes > 32 * BURST_BYTES);
}

static void a_sandbox_that_forbids_splice_loses_nothing(void **state)
{
	splice_is_forbidden = true;
	stream();
	assert_int_equal(a.env.stats.tx_spliced_bytes, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(zerocopy_ends_when_the_kernel_copies),
		TEST(zerocopy_goes_on_when_it_does_not),
		TEST(a_sandbox_that_forbids_splice_loses_nothing),
	};

	lab_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
