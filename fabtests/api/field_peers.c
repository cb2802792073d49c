/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Failures reported of other providers, and their neighbours: lost peers. */
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <signal.h>
#include <sys/mman.h>

#include "harness/suite.h"

#define KEY 1
#define SERVICE "5000"
#define TIMEOUT "2"
#define TIMEOUT_MS 2000
#define STALE_TAG 77

static bool receiver_stays;

static void last_message(int rank)
{
	struct op *first, *second;
	struct node *node;
	uint64_t start_ns;
	uint8_t in[16];

	job_enter_host(rank);
	node = CONNECT(1 - rank);
	start_ns = now_ns();
	if (rank == 0) {
		POST(fi_tinject(node->ep, pattern(8, 1), 8, node->peer, 1));
	} else {
		first = post_trecv(node, in, 8, 1);
		second = post_trecv(node, in + 8, 8, 1);
		op_ok(first);
		CHECK_PATTERN(in, 8, 1);
		if (receiver_stays)
			job_await_exit(0);
		CHECK(!second->done);
	}
	node_close(node);
	CHECK_BELOW(now_ns() - start_ns, 5 * UET_SEC);
}

static void the_last_message_outlives_its_sender(void **state)
{
	need_hosts();
	/* Each of the first three packets of each direction in turn. */
	for (int i = 0; i < 12; i++) {
		char match[64];

		receiver_stays = i / 6;
		snprintf(match, sizeof(match), "numgen inc mod 1000 == %d",
			 i % 3);
		note_case("case %d", i);
		host_drop(i % 2, match);
		job_run(2, last_message);
		host_heal(i % 2, i % 3 == 0);
	}
	note_case("no answer ever arrives");
	host_drop(0, "");
	receiver_stays = false;
	job_run(2, last_message);
	host_heal(0, true);
}

/* Frames of the first server, which reach the client after its restart. */
static struct late_frames {
	size_t count;
	size_t lens[8];
	uint8_t bytes[8][ETH_FRAME_LEN];
} * late;

static int open_link(void)
{
	struct sockaddr_ll link = {.sll_family = AF_PACKET,
				   .sll_protocol = htons(ETH_P_ALL),
				   .sll_ifindex = (int) if_nametoindex("eth0")};
	int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);

	CHECK(fd >= 0);
	MUST(bind(fd, (struct sockaddr *) &link, sizeof(link)));
	return fd;
}

static void hold_back_a_message(struct node *node)
{
	enum {
		PROTOCOL_AT = ETH_HLEN + 9,
		CHECKSUM_AT = ETH_HLEN + 26
	};
	static const char mark[] = "stale message";
	int fd;

	host_drop(0, "");
	fd = open_link();
	POST(fi_tinject(node->ep, mark, sizeof(mark), node->peer, STALE_TAG));
	while (late->count < 2) {
		uint8_t *frame = late->bytes[late->count];
		ssize_t len = recv(fd, frame, ETH_FRAME_LEN, 0);

		CHECK(len > 0);
		/* veth leaves the UDP checksum unfinished; 0 means none. */
		memset(frame + CHECKSUM_AT, 0, 2);
		if (frame[PROTOCOL_AT] == IPPROTO_UDP &&
		    memmem(frame, len, mark, sizeof(mark)))
			late->lens[late->count++] = len;
	}
}

static void echo(struct node *node, uint64_t tag, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++) {
		uint64_t value;

		op_ok(post_trecv(node, &value, 8, tag));
		CHECK_EQ(value, i);
		op_ok(post_tsend(node, &value, 8, tag));
	}
}

static void ping(struct node *node, uint64_t tag, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++) {
		uint64_t value;

		op_ok(post_tsend(node, &i, 8, tag));
		op_ok(post_trecv(node, &value, 8, tag));
		CHECK_EQ(value, i);
	}
}

static void restart_client(void)
{
	struct node *node = NODE();
	struct op *caught, *stale;

	job_publish(node);
	CHECK_EQ(fi_av_insertsvc(node->av, HOST1_IP, SERVICE, &node->peer, 0,
				 NULL),
		 1);
	stale = post_trecv(node, scratch(64), 64, STALE_TAG);
	for (int server = 1; server <= 2; server++) {
		caught = post_send(node, "nobody there", 12);
		settle_ms(50);
		job_reach(server);
		job_await(server, 1);
		op_wait(caught);
		ping(node, server, 1000);
		if (server == 1)
			job_await_exit(1);
	}
	ping(node, 3, 10);
	CHECK(!stale->done);
}

static void restart(int rank)
{
	struct node *node;
	int fd;

	job_enter_host(rank > 0);
	if (rank == 0) {
		restart_client();
		return;
	}
	job_await(0, rank);
	if (rank == 2)
		host_heal(0, true);
	node = CONNECT(0, .host = HOST1_IP, .service = SERVICE);
	job_reach(1);
	echo(node, rank, 1000);
	if (rank == 1) {
		hold_back_a_message(node);
		job_die();
	}
	fd = open_link();
	for (size_t i = 0; i < late->count; i++)
		CHECK(send(fd, late->bytes[i], late->lens[i], 0) > 0);
	echo(node, 3, 10);
}

static void a_restarted_peer_is_reached_again(void **state)
{
	need_hosts();
	late = mmap(NULL, sizeof(*late), PROT_READ | PROT_WRITE,
		    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(late != MAP_FAILED);
	job_run(3, restart);
	munmap(late, sizeof(*late));
}

static bool silently;

static void expect_failure(struct op *op)
{
	if (!op_wait(op))
		fail_at(op->place, "succeeded with a dead peer");
	CHECK_TEXT(op->error_text, HOST1_IP);
	CHECK_TEXT(op->error_text, "4793");
}

static void outlive(struct node *node)
{
	uint8_t *bytes = scratch(LARGE_LEN);
	struct op *ops[8];
	uint64_t start_ns;

	/* These two are acknowledged, and wait with nothing in flight. */
	ops[0] = post_tsend(node, bytes, LARGE_LEN, 1);
	await_arrival(node, 2, 0);
	job_reach(1);
	job_await_exit(1);
	start_ns = now_ns();
	ops[1] = post_trecv(node, scratch(LARGE_LEN), LARGE_LEN, 2);
	ops[2] = post_send(node, bytes, 8);
	ops[3] = post_send(node, bytes, LARGE_LEN);
	ops[4] = post_write(node, bytes, LARGE_LEN, 0, KEY);
	ops[5] = post_read(node, scratch(LARGE_LEN), LARGE_LEN, 0, KEY);
	ops[6] = post_fetch_add(node, 1, scratch(8), 0, KEY);
	POST(fi_inject(node->ep, bytes, 8, node->peer));
	node->peer = job_lookup(node, 2);
	ping(node, 1, 100);
	ops[7] = node_next_event(node);
	for (size_t i = 0; i < UET_COUNT_OF(ops); i++) {
		note_case("operation %zu", i);
		expect_failure(ops[i]);
	}
	ping(node, 2, 100);
	node_close(node);
	CHECK_BELOW(now_ns() - start_ns, (TIMEOUT_MS + 6000) * UET_MS);
}

static void lose_a_peer(int rank)
{
	struct node *node;

	job_enter_host(rank == 1);
	setenv("FI_UET_PEER_TIMEOUT", TIMEOUT, 1);
	node = CONNECT(rank ? 0 : 1);
	if (rank == 0) {
		outlive(node);
	} else if (rank == 1) {
		post_tsend(node, scratch(LARGE_LEN), LARGE_LEN, 2);
		await_arrival(node, 1, 0);
		job_await(0, 1);
		settle_ms(20);
		if (silently)
			host_drop(1, "");
		job_die();
	} else {
		echo(node, 1, 100);
		echo(node, 2, 100);
	}
}

static void a_killed_peer_fails_its_operations(void **state)
{
	need_hosts();
	silently = false;
	job_run(3, lose_a_peer);
}

static void a_silent_peer_fails_its_operations(void **state)
{
	need_hosts();
	silently = true;
	job_run(3, lose_a_peer);
}

static void die_in_mid_message(int rank)
{
	struct node *node;
	struct op *rx;

	job_enter_host(rank);
	setenv("FI_UET_PEER_TIMEOUT", TIMEOUT, 1);
	node = CONNECT(1 - rank);
	if (rank == 1) {
		job_await(0, 1);
		post_send(node, scratch(EAGER_LEN), EAGER_LEN);
		job_await(0, 2);
		job_die();
	}
	rx = post_recv(node, scratch(EAGER_LEN), EAGER_LEN);
	job_reach(1);
	WAIT_UNTIL(node_stat(node, "rx_bytes") > 3000);
	job_reach(2);
	expect_failure(rx);
}

static void half_a_message_fails_its_receive(void **state)
{
	need_hosts();
	host_drop(0, "numgen inc mod 1000000 gt 7");
	job_run(2, die_in_mid_message);
}

#define ADD_ROUTE "ip route replace 10.10.0.0/24 dev eth0"

/* Without commands, the peer is busy (the first) or stopped (the second). */
static const struct hitch {
	const char *begin, *end;
} hitches[] = {
	{NULL, NULL},
	{NULL, NULL},
	{"ip link set eth0 down", "ip link set eth0 up;" ADD_ROUTE},
	{"ip addr flush dev eth0",
	 "ip addr add " HOST0_IP "/24 dev eth0;" ADD_ROUTE},
	{"nft 'add table ip out; add chain ip out c "
	 "{type filter hook output priority 0; policy drop;}'",
	 "nft flush ruleset"},
};

enum {
	BUSY,
	STOPPED
};

static size_t hitch;

static void set_hitch(bool on)
{
	if (hitch == STOPPED)
		job_signal(1, on ? SIGSTOP : SIGCONT);
	else if (hitch != BUSY)
		shell("%s", on ? hitches[hitch].begin : hitches[hitch].end);
}

static void ride_out(int rank)
{
	uint8_t *bytes = pattern(LARGE_LEN, 1), *in = scratch(LARGE_LEN);
	struct node *node;
	struct op *small, *large;

	job_enter_host(rank);
	if (hitch == BUSY)
		setenv("FI_UET_PEER_TIMEOUT", TIMEOUT, 1);
	node = CONNECT(1 - rank);
	if (rank == 1) {
		echo(node, 1, 10);
		job_reach(1);
		/* Computes, and calls nothing, for longer than the time-out. */
		sleep_ms(hitch == BUSY ? TIMEOUT_MS * 3 / 2 : 0);
		op_ok(post_recv(node, in, 100));
		op_ok(post_recv(node, in, LARGE_LEN));
		CHECK_PATTERN(in, LARGE_LEN, 1);
		return;
	}
	ping(node, 1, 10);
	job_await(1, 1);
	set_hitch(true);
	small = post_send(node, bytes, 100);
	large = post_send(node, bytes, LARGE_LEN);
	settle_ms(300);
	CHECK(!large->done);
	set_hitch(false);
	op_ok(small);
	op_ok(large);
}

static void a_passing_hitch_fails_nothing(void **state)
{
	need_hosts();
	for (hitch = 0; hitch < UET_COUNT_OF(hitches); hitch++) {
		note_case("hitch %zu", hitch);
		job_run(2, ride_out);
	}
}

SUITE(field_peers, SUITE_OTHER, TEST(the_last_message_outlives_its_sender),
      TEST(a_restarted_peer_is_reached_again),
      TEST(a_killed_peer_fails_its_operations),
      TEST(a_silent_peer_fails_its_operations),
      TEST(half_a_message_fails_its_receive),
      TEST(a_passing_hitch_fails_nothing))
