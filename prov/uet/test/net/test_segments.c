/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The socket backend over kernels that refuse some sends with UDP_SEGMENT. The
 * linker routes its system calls through this file.
 */
#include <errno.h>
#include <netinet/udp.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "test/net/lab.h"

#define IPV4_UDP_HEADERS 28
#define BURSTS 300

/* What the kernel refuses. Zero refuses nothing. */
static struct kernel {
	int error;
	size_t max_segments; /* the headers count, as in older kernels */
	size_t max_bytes;
	const struct lab_node *bad_peer; /* no segments at all to this one */
	size_t bad_calls;		 /* nor in so many calls from now */
	size_t refusals;
} kernel;

static const int errors[] = {EINVAL, EIO, EMSGSIZE};
static int hosts[2];
static struct lab_node a, b, c;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
long __real_syscall(long number, ...);
long __wrap_syscall(long number, ...);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static size_t segment_len(struct msghdr *message)
{
	uint16_t len = 0;

	for (struct cmsghdr *cmsg = CMSG_FIRSTHDR(message); cmsg;
	     cmsg = CMSG_NXTHDR(message, cmsg))
		if (cmsg->cmsg_level == SOL_UDP &&
		    cmsg->cmsg_type == UDP_SEGMENT)
			memcpy(&len, CMSG_DATA(cmsg), sizeof(len));
	return len;
}

static bool is_for_bad_peer(int fd, const struct msghdr *message)
{
	union uet_sockaddr to = {0};
	socklen_t len = sizeof(to);
	uint8_t ip[16];

	if (message->msg_name)
		memcpy(&to, message->msg_name, message->msg_namelen);
	else
		assert_int_equal(getpeername(fd, &to.any, &len), 0);
	return kernel.bad_peer &&
	       uet_sockaddr_get(&to, ip) ==
		       uet_slot_port(kernel.bad_peer->net->addr.slot);
}

static bool refuses(int fd, struct msghdr *message)
{
	size_t segment = segment_len(message), len = 0;

	if (!segment)
		return false;
	if (kernel.bad_calls) {
		kernel.bad_calls--;
		return true;
	}
	for (size_t i = 0; i < message->msg_iovlen; i++)
		len += message->msg_iov[i].iov_len;
	return is_for_bad_peer(fd, message) ||
	       (kernel.max_bytes && len > kernel.max_bytes) ||
	       (kernel.max_segments &&
		len + IPV4_UDP_HEADERS > segment * kernel.max_segments);
}

long __wrap_syscall(long number, ...)
{
	va_list list;
	long args[6];

	va_start(list, number);
	for (size_t i = 0; i < UET_COUNT_OF(args); i++)
		args[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_sendmsg &&
	    refuses((int) args[0], (struct msghdr *) args[1])) {
		kernel.refusals++;
		errno = kernel.error;
		return -1;
	}
	return __real_syscall(number, args[0], args[1], args[2], args[3],
			      args[4], args[5]);
}

static int set_up(void **state)
{
	lab_pair(hosts, 1500);
	lab_open(&a, hosts[0], LAB_A, (struct uet_net_config){0});
	lab_open(&b, hosts[1], LAB_B, (struct uet_net_config){0});
	lab_open(&c, hosts[1], LAB_B, (struct uet_net_config){0});
	return 0;
}

static int tear_down(void **state)
{
	kernel = (struct kernel){0};
	lab_close(&a);
	lab_close(&b);
	lab_close(&c);
	close(hosts[0]);
	close(hosts[1]);
	return 0;
}

/* Every packet must arrive. Returns the number of datagrams of the last burst.
 */
static size_t send_bursts(struct lab_node *to, size_t bursts, uint32_t packets,
			  uint32_t packet_len)
{
	size_t datagrams = 0;

	while (bursts--) {
		lab_send(&a, lab_route(to, 0), packets * packet_len,
			 packet_len);
		datagrams = lab_expect(to, packets).runs;
	}
	assert_int_equal(a.env.stats.tx_errors + a.warning_count, 0);
	return datagrams;
}

static void a_limit_on_segments_is_learnt(void **state)
{
	kernel = (struct kernel){.error = EINVAL, .max_segments = 64};
	assert_int_equal(send_bursts(&b, BURSTS, 64, 100), 2);
	assert_in_range(kernel.refusals, 1, BURSTS / 20);
	assert_int_equal(send_bursts(&b, 1, 63, 100), 1);
	assert_int_equal(send_bursts(&b, 1, 44, 1400), 1);

	kernel.max_segments = 10;
	assert_int_equal(send_bursts(&b, BURSTS, 63, 100), 7);
}

static void a_limit_on_bytes_is_learnt(void **state)
{
	kernel = (struct kernel){.error = EMSGSIZE, .max_bytes = 16000};
	assert_int_equal(send_bursts(&b, BURSTS, 44, 1400), 4);
	assert_in_range(kernel.refusals, 1, BURSTS / 5);
	assert_int_equal(send_bursts(&b, 1, 64, 200), 1);
}

static void a_route_that_cannot_segment_slows_no_other(void **state)
{
	for (size_t i = 0; i < UET_COUNT_OF(errors); i++) {
		kernel = (struct kernel){.error = errors[i], .bad_peer = &c};
		assert_int_equal(send_bursts(&c, BURSTS, 10, 1400), 10);
		assert_in_range(kernel.refusals, 1, BURSTS / 5);
		assert_int_equal(send_bursts(&b, 1, 10, 1400), 1);

		kernel.bad_peer = NULL;
		assert_int_equal(send_bursts(&c, BURSTS, 10, 1400), 1);
	}
}

static void a_passing_error_is_soon_forgotten(void **state)
{
	for (size_t i = 0; i < UET_COUNT_OF(errors); i++) {
		for (size_t calls = 1; calls <= 6; calls++) {
			kernel = (struct kernel){.error = errors[i],
						 .bad_calls = calls};
			assert_int_equal(send_bursts(&b, 16, 40, 1400), 1);
			assert_int_equal(kernel.refusals, calls);
		}
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_limit_on_segments_is_learnt),
		TEST(a_limit_on_bytes_is_learnt),
		TEST(a_route_that_cannot_segment_slows_no_other),
		TEST(a_passing_error_is_soon_forgotten),
	};

	lab_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
