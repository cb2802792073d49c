/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What other implementations need: addresses, encapsulations and settings. */
#include <linux/capability.h>
#include <sys/syscall.h>

#include "harness/suite.h"

#define KEY 1
#define MAX_SETTINGS 3

struct setting {
	const char *name, *value;
};

static struct setting settings[MAX_SETTINGS];

static void run_with(const struct setting chosen[MAX_SETTINGS],
		     void (*body)(int rank))
{
	memcpy(settings, chosen, sizeof(settings));
	job_run(2, body);
}

#define RUN(body, ...) \
	run_with((struct setting[MAX_SETTINGS]){__VA_ARGS__}, body)
#define STRICT                       \
	{                            \
		"FI_UET_STRICT", "1" \
	}
#define OVER_IP                      \
	{                            \
		"FI_UET_ENCAP", "ip" \
	}

static void enter(int host)
{
	job_enter_host(host);
	for (size_t i = 0; i < MAX_SETTINGS && settings[i].name; i++)
		setenv(settings[i].name, settings[i].value, 1);
}

static void drop_at_both(const char *match)
{
	need_hosts();
	host_drop(0, match);
	host_drop(1, match);
}

static void swap_messages(struct node *node)
{
	uint8_t *in = scratch(LARGE_LEN);
	struct op *rx = post_recv(node, in, LARGE_LEN);

	op_ok(post_send(node, pattern(LARGE_LEN, 1), LARGE_LEN));
	op_ok(rx);
	CHECK_PATTERN(in, LARGE_LEN, 1);
	job_barrier(10);
}

static void talk(int rank)
{
	enter(rank);
	swap_messages(CONNECT(1 - rank));
}

static void the_udp_port_is_a_setting(void **state)
{
	drop_at_both("udp dport != 49150");
	RUN(talk, STRICT, {"FI_UET_UDP_PORT", "49150"});
	drop_at_both("udp dport 4793-5304");
	RUN(talk, {"FI_UET_UDP_PORT", "7000"});
}

static void over_ip_nothing_is_udp(void **state)
{
	drop_at_both("udp length > 0");
	RUN(talk, OVER_IP);
	RUN(talk, OVER_IP, {"FI_UET_IP_PROTOCOL", "200"});
}

static void ask_for_standard_addresses(struct fi_info *hints)
{
	hints->addr_format = FI_UET_ADDR_STANDARD;
}

/* Rank 0 has the standard format; rank 1 gives it the start of its own. */
static void talk_by_standard_address(int rank)
{
	size_t len = NAME_MAX_LEN;
	struct name name;
	struct node *node;

	enter(rank);
	if (rank)
		setenv("FI_UET_STRICT", "1", 1);
	node = CONNECT(1 - rank,
		       .edit_hints = rank ? NULL : ask_for_standard_addresses);
	MUST(fi_getname(&node->ep->fid, &name, &len));
	CHECK_EQ(len == FI_UET_ADDR_STANDARD_SIZE, rank == 0);
	swap_messages(node);
}

static void a_standard_address_is_given_and_taken(void **state)
{
	drop_at_both("udp dport != 4793");
	RUN(talk_by_standard_address, {0});
	RUN(talk_by_standard_address, OVER_IP);
}

static void insert_the_other_encapsulation(int rank)
{
	struct node *node;

	enter(0);
	setenv("FI_UET_ENCAP", rank ? "ip" : "udp", 1);
	node = NODE(0);
	job_publish(node);
	job_barrier(1);
	log_capture();
	CHECK_EQ(fi_av_insert(node->av, job_name(1 - rank), 1, NULL, 0, NULL),
		 0);
	CHECK_TEXT(log_release(), "FI_UET_ENCAP");
	job_barrier(2);
}

static void a_mixed_job_is_refused_by_name(void **state)
{
	need_hosts();
	RUN(insert_the_other_encapsulation, {0});
}

static void expect_refusal(const char *text)
{
	struct node_options options = {0};
	int ret;

	log_capture();
	ret = node_try_open(scratch(sizeof(struct node)), &options);
	CHECK_TEXT(log_release(), text);
	CHECK(ret < 0);
}

static void open_without_powers(int rank)
{
	struct __user_cap_header_struct head = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

	enter(rank);
	MUST(syscall(SYS_capset, &head, none));
	if (rank) {
		setenv("FI_UET_ENCAP", "ip", 1);
		expect_refusal("CAP_NET_RAW");
		return;
	}
	/* This only costs it the trimmed packets. */
	setenv("FI_UET_TRIMMED_DSCP", "9", 1);
	setenv("FI_UET_SHM", "0", 1);
	PAIR();
	exchange(a, b, LARGE_LEN);
}

static void a_missing_capability_is_named(void **state)
{
	need_hosts();
	RUN(open_without_powers, {0});
}

static void open_on_one_address(int rank)
{
	enter(0);
	if (rank) {
		job_await(0, 1);
		expect_refusal("one process");
	} else {
		NODE(0);
	}
	job_barrier(1);
}

static void over_ip_an_address_serves_one_process(void **state)
{
	need_hosts();
	RUN(open_on_one_address, OVER_IP);
}

static void send_to_the_dead(int rank)
{
	struct node *node;

	enter(rank);
	node = CONNECT(1 - rank);
	swap_messages(node);
	if (rank)
		job_die();
	job_await_exit(1);
	post_send(node, "x", 1);
	WAIT_UNTIL(node_stat(node, "rx_refused_port"));
}

static void over_ip_the_kernel_reports_a_dead_peer(void **state)
{
	need_hosts();
	RUN(send_to_the_dead, OVER_IP, {"FI_UET_LINGER", "0"});
}

static size_t read_len;
/* Whether the data comes in requests of its own, which the reader answers. */
static bool comes_apart;

static void read_once(int rank)
{
	uint8_t *in = scratch(read_len);
	struct node *node;

	enter(rank);
	node = CONNECT(1 - rank);
	node_expose(node, pattern(read_len, 1), read_len, FI_REMOTE_READ, KEY);
	job_barrier(1);
	if (!rank) {
		op_ok(post_read(node, in, read_len, 0, KEY));
		CHECK_PATTERN(in, read_len, 1);
		CHECK_EQ(node_stat(node, "tx_acks") > 0, comes_apart);
	}
	job_barrier(2);
}

static void max_ack_data_decides_how_a_read_is_answered(void **state)
{
	need_hosts();
	read_len = 900;
	comes_apart = true;
	RUN(read_once, STRICT, {"FI_UET_MAX_ACK_DATA", "899"});
	comes_apart = false;
	RUN(read_once, STRICT, {"FI_UET_MAX_ACK_DATA", "900"});
	read_len = LARGE_LEN;
	RUN(read_once, STRICT, {"FI_UET_MAX_ACK_DATA", "8k"});
}

#define WRITE_LEN (800 * UET_KIB)

static size_t payload;

static void write_in_full_packets(int rank)
{
	uint8_t *region = scratch(WRITE_LEN);
	struct node *node;

	enter(rank);
	node = CONNECT(1 - rank);
	node_expose(node, region, WRITE_LEN, FI_REMOTE_WRITE, KEY);
	job_barrier(1);
	if (!rank) {
		op_ok(post_write(node, pattern(WRITE_LEN, 1), WRITE_LEN, 0,
				 KEY));
		CHECK(node_stat(node, "rx_acks") +
			      node_stat(node, "resent_packets") >=
		      WRITE_LEN / payload);
	}
	job_barrier(2);
	if (rank) {
		CHECK_PATTERN(region, WRITE_LEN, 1);
		CHECK_EQ(node_stat(node, "rx_bytes") /
				 node_stat(node, "rx_packets") /
				 (payload * 3 / 4),
			 1);
	}
}

static void set_link_mtu(int mtu)
{
	for (int host = 0; host < 2; host++)
		shell("ip -n netlab-h%d link set eth0 mtu %d", host, mtu);
}

static void open_on_too_small_a_link(int rank)
{
	enter(rank);
	expect_refusal("FI_UET_PAYLOAD_MTU");
}

static void each_packet_has_the_set_payload_and_its_own_ack(void **state)
{
	const struct setting each = {"FI_UET_ACK_PER_PACKET", "1"};

	need_hosts();
	RUN(open_on_too_small_a_link, STRICT, {"FI_UET_PAYLOAD_MTU", "8k"});
	set_link_mtu(9000);
	payload = 8 * UET_KIB;
	RUN(write_in_full_packets, STRICT, each, {"FI_UET_PAYLOAD_MTU", "8k"});
	payload = 2 * UET_KIB;
	RUN(write_in_full_packets, STRICT, each, {"FI_UET_PAYLOAD_MTU", "2k"});
}

SUITE(plain, SUITE_OTHER, TEST(the_udp_port_is_a_setting),
      TEST(over_ip_nothing_is_udp), TEST(a_standard_address_is_given_and_taken),
      TEST(a_mixed_job_is_refused_by_name), TEST(a_missing_capability_is_named),
      TEST(over_ip_an_address_serves_one_process),
      TEST(over_ip_the_kernel_reports_a_dead_peer),
      TEST(max_ack_data_decides_how_a_read_is_answered),
      TEST(each_packet_has_the_set_payload_and_its_own_ack))
