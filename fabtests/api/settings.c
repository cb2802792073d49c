/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The FI_UET_* variables: bad values are named, and good ones take effect. */
#include "harness/suite.h"

static const struct bad_value {
	const char *name, *value;
	const char *hint; /* part of what the message says is accepted */
} bad_values[] = {
	{"FI_UET_IFACE", "absent0", "lo"},
	{"FI_UET_BACKEND", "pigeon", "socket"},
	{"FI_UET_PROFILE", "ai", "ai-base"},
	{"FI_UET_STRICT", "maybe", "1"},
	{"FI_UET_MTU", "12", " to "},
	{"FI_UET_MTU", "9000x", " to "},
	{"FI_UET_PAYLOAD_MTU", "3000", "4KiB"},
	{"FI_UET_ENCAP", "gre", "udp"},
	{"FI_UET_IP_PROTOCOL", "17", "254"},
	{"FI_UET_UDP_PORT", "53", "65535"},
	{"FI_UET_CRC", "2", "1"},
	{"FI_UET_DSCP", "64", "63"},
	{"FI_UET_PEER_TIMEOUT", "-1", " to "},
	{"FI_UET_LINGER", "soon", " to "},
	{"FI_UET_RNDV_THRESHOLD", "abc", " to "},
	{"FI_UET_UNEXPECTED_LIMIT", "99999999999999999999999", " to "},
	{"FI_UET_REORDER_LIMIT", "%s%n", "%s%n"},
	{"FI_UET_RCVBUF", "-4096", " to "},
	{"FI_UET_JOB_ID", "16777216", "16777215"},
	{"FI_UET_TSS_KEY_FILE", "/absent/key", "/absent/key"},
};

static const struct bad_value *bad;

/* With no log level set: the user has to see it without asking. */
static void open_with_bad_value(int rank)
{
	struct node_options options = {0};
	const char *log;
	int ret;

	setenv(bad->name, bad->value, 1);
	log_capture();
	ret = node_try_open(scratch(sizeof(struct node)), &options);
	log = log_release();
	CHECK(ret < 0);
	CHECK_TEXT(log, bad->name);
	CHECK_TEXT(log, bad->hint);
}

static void a_bad_value_is_refused_by_name(void **state)
{
	unsetenv("FI_LOG_LEVEL");
	for (size_t i = 0; i < UET_COUNT_OF(bad_values); i++) {
		bad = &bad_values[i];
		note_case("%s=%s", bad->name, bad->value);
		job_run(1, open_with_bad_value);
	}
}

static void lower_the_limits(int rank)
{
	setenv("FI_UET_SHM", "0", 1);
	setenv("FI_UET_MTU", "1500", 1);
	setenv("FI_UET_RNDV_THRESHOLD", "2000", 1);
	PAIR();
	exchange(a, b, 2000);
	CHECK_EQ(node_stat(a, "msg_rendezvous"), 0);
	exchange(a, b, 2001);
	CHECK_EQ(node_stat(a, "msg_rendezvous"), 1);
	exchange(a, b, 150000);
	CHECK(node_stat(b, "rx_packets") > 100);
}

static void mtu_and_threshold_take_effect(void **state)
{
	job_run(1, lower_the_limits);
}

static bool absolute;

static void cross_jobs(int rank)
{
	struct node *node;

	setenv("FI_UET_JOB_ID", rank ? "11" : "22", 1);
	setenv("FI_UET_ABSOLUTE", absolute ? "1" : "0", 1);
	node = CONNECT(1 - rank);
	CHECK_EQ(!op_wait(post_send(node, "x", 1)), absolute);
	if (absolute)
		op_ok(post_recv(node, scratch(1), 1));
	job_barrier(1);
}

static void only_absolute_addresses_serve_other_jobs(void **state)
{
	absolute = false;
	job_run(2, cross_jobs);
	absolute = true;
	job_run(2, cross_jobs);
}

/* Returns what the smallest of a few 8-byte writes took on the wire. */
static uint64_t use_key(uint64_t key)
{
	uint8_t *target = scratch(LARGE_LEN), *in = scratch(LARGE_LEN);
	uint64_t least = UINT64_MAX;

	node_expose(b, target, LARGE_LEN, ACCESS_REMOTE, key);
	op_ok(post_write(a, pattern(LARGE_LEN, key), LARGE_LEN, 0, key));
	op_ok(post_read(a, in, LARGE_LEN, 0, key));
	CHECK_PATTERN(in, LARGE_LEN, key);
	CHECK(op_wait(post_write(a, in, 8, LARGE_LEN, key)));
	for (int i = 0; i < 10; i++) {
		uint64_t bytes = node_stat(a, "tx_bytes");

		op_ok(post_write(a, in, 8, 0, key));
		bytes = node_stat(a, "tx_bytes") - bytes;
		least = UET_MIN(least, bytes);
	}
	return least;
}

static void use_key_hints(int rank)
{
	struct fid_cntr *counter;
	struct fid_mr *mr;
	uint64_t plain;

	setenv("FI_UET_SHM", "0", 1);
	setenv("FI_UET_KEY_HINTS", "1", 1);
	PAIR(.caps = CAPS_DATA | FI_RMA_EVENT, .unordered = true);
	plain = use_key(5);
	CHECK_BELOW(use_key(FI_UET_KEY_OPTIMIZED | 6), plain);
	/* RUDI's header is shorter than RUD's. */
	CHECK_BELOW(use_key(FI_UET_KEY_IDEMPOTENT | 7), plain);
	CHECK_BELOW(use_key(FI_UET_KEY_IDEMPOTENT | FI_UET_KEY_OPTIMIZED | 8),
		    plain);
	/* A write that may happen twice cannot be counted. */
	counter = node_counter(b, 0);
	mr = node_expose(b, scratch(8), 8, ACCESS_REMOTE,
			 FI_UET_KEY_IDEMPOTENT);
	CHECK_EQ(fi_mr_bind(mr, &counter->fid, FI_REMOTE_WRITE), -FI_EINVAL);
}

static void key_bits_select_rudi_and_the_small_header(void **state)
{
	job_run(1, use_key_hints);
}

static void ask_for_dscp_10(struct fi_info *hints)
{
	hints->tx_attr->tclass = fi_tc_dscp_set(10);
}

static void send_marked(int rank)
{
	struct node *node;
	struct op *rx;

	job_enter_host(rank);
	setenv("FI_UET_DSCP", "26", 1);
	node = CONNECT(1 - rank, .edit_hints = rank ? NULL : ask_for_dscp_10);
	/* Not longer: what a receiver fetches comes in the receiver's class. */
	rx = post_recv(node, scratch(EAGER_LEN), EAGER_LEN);
	op_ok(post_send(node, scratch(EAGER_LEN), EAGER_LEN));
	op_ok(rx);
	job_barrier(1);
}

static void data_travels_in_its_traffic_class(void **state)
{
	need_hosts();
	host_drop(1, "ip length gt 500 ip dscp != 10");
	host_drop(0, "ip length gt 500 ip dscp != 26");
	job_run(2, send_marked);
}

static void open_two_strict_feps(int rank)
{
	struct node_options options = {0};

	job_enter_host(0);
	setenv("FI_UET_STRICT", "1", 1);
	if (rank) {
		job_await(0, 1);
		CHECK_EQ(node_try_open(scratch(sizeof(struct node)), &options),
			 -FI_EADDRINUSE);
	} else {
		node_open(&options);
	}
	job_barrier(1);
}

static void strict_allows_one_fep_an_address(void **state)
{
	need_hosts();
	job_run(2, open_two_strict_feps);
}

SUITE(settings, SUITE_OTHER, TEST(a_bad_value_is_refused_by_name),
      TEST(mtu_and_threshold_take_effect),
      TEST(only_absolute_addresses_serve_other_jobs),
      TEST(key_bits_select_rudi_and_the_small_header),
      TEST(data_travels_in_its_traffic_class),
      TEST(strict_allows_one_fep_an_address))
