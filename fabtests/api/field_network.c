/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Failures reported of other providers: the wrong interface, the wrong MTU. */
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include "harness/suite.h"

static struct op *swap(struct node *node, size_t len)
{
	uint8_t *in = scratch(len);
	struct op *rx = post_recv(node, in, len);
	struct op *tx = post_send(node, pattern(len, len), len);

	if (op_wait(tx))
		return tx;
	if (!op_wait(rx))
		CHECK_PATTERN(in, len, len);
	return rx;
}

/* A tunnel has a carrier only while some process holds it. */
static void hold_tunnel(void)
{
	struct ifreq request = {.ifr_name = "tun0", .ifr_flags = IFF_TUN};
	int fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC);

	CHECK(fd >= 0);
	MUST(ioctl(fd, TUNSETIFF, &request));
	shell("ip addr add 10.8.0.2 peer 10.8.0.1 dev tun0; "
	      "ip link set tun0 up");
}

static void choose_among_many(int rank)
{
	struct node *node;

	job_enter_host(2 + rank);
	if (!access("/dev/net/tun", R_OK | W_OK))
		hold_tunnel();
	job_barrier(1);
	if (rank == 0)
		shell("ip link add name wire0 type veth peer name wire0 "
		      "netns netlab-h3");
	job_barrier(2);
	shell("ip addr add 192.168.7.%d/24 dev wire0; ip link set wire0 up",
	      1 + rank);
	job_barrier(3);
	shell("timeout 9 sh -c 'until ip link show wire0 | "
	      "grep -q \"state UP\";do sleep 0.05; done'");
	node = CONNECT(1 - rank);
	MUST(strcmp(node->info->domain_attr->name, "wire0"));
	/* MPI and NCCL spread their traffic over all that are listed. */
	CHECK(!node->info->next);
	op_ok(swap(node, LARGE_LEN));
	job_barrier(4);
}

static void choose_by_variable(int rank)
{
	struct node_options options = {0};
	const char *log;

	job_enter_host(2);
	setenv("FI_UET_IFACE", rank ? "docker0" : "absent0", 1);
	if (rank) {
		MUST(strcmp(NODE()->info->domain_attr->name, "docker0"));
		return;
	}
	log_capture();
	CHECK_EQ(node_try_open(scratch(sizeof(struct node)), &options),
		 -FI_ENODATA);
	log = log_release();
	CHECK_TEXT(log, "wire0");
	CHECK_TEXT(log, "docker0");
}

static void use_what_there_is(int rank)
{
	job_enter_host(2);
	op_ok(swap(CONNECT(1 - rank), LARGE_LEN));
	job_barrier(1);
}

static void the_real_link_is_chosen(void **state)
{
	need_hosts();
	shell("for h in netlab-h2 netlab-h3; do ip netns add $h;"
	      "ip -n $h link set lo up; done");
	note_case("only lo");
	job_run(2, use_what_there_is);
	shell("for h in netlab-h2 netlab-h3; do "
	      "ip -n $h link add name docker0 up type bridge;"
	      "ip -n $h addr add 172.17.0.1/16 dev docker0;"
	      "ip -n $h link add name veth1a up master docker0 type veth "
	      "peer name veth1b; ip -n $h link set veth1b up; done");
	note_case("a tunnel, a container bridge and a link");
	job_run(2, choose_among_many);
	job_run(2, choose_by_variable);
}

static struct node *connect_and_swap_small(int rank)
{
	struct node *node;

	job_enter_host(rank);
	setenv("FI_UET_PEER_TIMEOUT", "2", 1);
	node = CONNECT(1 - rank);
	op_ok(swap(node, 64));
	return node;
}

static void finish_without_fragments(void)
{
	job_barrier(2);
	shell("nstat -asz IpFragCreates | grep -q 'IpFragCreates  *0 '");
}

static void large_arrives(int rank)
{
	op_ok(swap(connect_and_swap_small(rank), UET_MIB));
	finish_without_fragments();
}

/* One way only, so that it is certain which operation must fail. */
static void large_fails_and_names_the_cure(int rank)
{
	struct node *node = connect_and_swap_small(rank);
	uint8_t *in = scratch(EAGER_LEN);
	struct op *op =
		rank ? post_recv(node, in, EAGER_LEN)
		     : post_send(node, pattern(EAGER_LEN, 1), EAGER_LEN);

	if (rank == 0) {
		CHECK_EQ(op_wait(op), FI_ETIMEDOUT);
		CHECK_TEXT(op->error_text, "FI_UET_MTU");
		job_reach(1);
	} else {
		job_await(0, 1);
		CHECK(!op->done || op->entry.err);
	}
	finish_without_fragments();
}

static void run_with_mtus(int first, int second, void (*body)(int rank))
{
	note_case("MTUs %d and %d", first, second);
	shell("ip -n netlab-h0 link set eth0 mtu %d;"
	      "ip -n netlab-h1 link set eth0 mtu %d",
	      first, second);
	job_run(2, body);
}

static void unequal_mtus_work(void **state)
{
	need_hosts();
	run_with_mtus(1500, 1500, large_arrives);
	run_with_mtus(9000, 1500, large_arrives);
	run_with_mtus(1280, 4200, large_arrives);
}

static void narrow_the_path(void)
{
	need_hosts();
	host_drop(0, "ip length gt 1500");
	host_drop(1, "ip length gt 1500");
}

static void a_narrow_path_works(void **state)
{
	narrow_the_path();
	run_with_mtus(9000, 9000, large_arrives);
	host_heal(1, true);
}

static void strict_mode_names_a_narrow_path(void **state)
{
	narrow_the_path();
	setenv("FI_UET_STRICT", "1", 1);
	run_with_mtus(9000, 9000, large_fails_and_names_the_cure);
	setenv("FI_UET_MTU", "1500", 1);
	run_with_mtus(9000, 9000, large_arrives);
	unsetenv("FI_UET_MTU");
	unsetenv("FI_UET_STRICT");
	host_heal(1, true);
}

SUITE(field_network, SUITE_OTHER, TEST(the_real_link_is_chosen),
      TEST(unequal_mtus_work), TEST(a_narrow_path_works),
      TEST(strict_mode_names_a_narrow_path))
