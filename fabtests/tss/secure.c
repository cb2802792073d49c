/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* TSS as a user meets it. secure.test runs this in a directory of its own. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <linux/if_ether.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <poll.h>
#include <rdma/fi_ext_uet.h>
#include <sys/mman.h>

#include "../api/harness/suite.h"

#define MARK "this text must never be seen on the wire"
#define MAX_CAPTURED 20000
#define TSS_WITH_SSI 0x0c
#define NONCE_AT 4
#define NONCE_LEN 12

static const char *key_files[2];

static struct node *connect_with_key(int rank)
{
	if (key_files[rank])
		setenv("FI_UET_TSS_KEY_FILE", key_files[rank], 1);
	return CONNECT(!rank);
}

static void run_pair(const char *first, const char *second, int ranks,
		     void (*body)(int rank))
{
	key_files[0] = first;
	key_files[1] = second;
	job_run(ranks, body);
}

static void round_trip(struct node *node, int rank, size_t len)
{
	static uint8_t out[LARGE_LEN], in[LARGE_LEN];
	static size_t turn;
	struct op *rx = post_recv(node, in, len);

	turn++;
	for (size_t i = 0; i < len; i++)
		out[i] = MARK[(i + turn) % strlen(MARK)];
	if (rank)
		op_ok(rx);
	op_ok(post_send(node, out, len));
	op_ok(rx);
	MUST(memcmp(in, out, len));
}

static void talk(int rank)
{
	struct node *node = connect_with_key(rank);

	for (size_t i = 0; i < 20; i++)
		round_trip(node, rank, i % 4 ? 100 : LARGE_LEN);
	CHECK_EQ(node_stat(node, "drop_auth"), 0);
	job_reach(1);
	job_await(!rank, 1);
}

static struct capture {
	size_t count, clear, marked;
	uint8_t nonces[MAX_CAPTURED][NONCE_LEN];
} * capture;

static void note_packet(const uint8_t *packet, size_t len)
{
	size_t at = sizeof(struct iphdr) + sizeof(struct udphdr);

	if (len <= at ||
	    packet[offsetof(struct iphdr, protocol)] != IPPROTO_UDP)
		return;
	capture->marked += memmem(packet, len, MARK, strlen(MARK)) != NULL;
	if (packet[at] != TSS_WITH_SSI || len < at + NONCE_AT + NONCE_LEN)
		capture->clear++;
	else if (capture->count < MAX_CAPTURED)
		memcpy(capture->nonces[capture->count++],
		       packet + at + NONCE_AT, NONCE_LEN);
}

/* The third rank listens on the test's own loopback device. */
static void talk_overheard(int rank)
{
	static uint8_t packet[UINT16_MAX];
	struct pollfd tap = {.events = POLLIN};

	if (rank < 2) {
		job_await(2, 1);
		talk(rank);
		return;
	}
	tap.fd = socket(AF_PACKET, SOCK_DGRAM, htons(ETH_P_IP));
	CHECK(tap.fd >= 0);
	job_reach(1);
	while (poll(&tap, 1, 50) > 0 || !job_reached(0, 1) ||
	       !job_reached(1, 1)) {
		ssize_t len =
			recv(tap.fd, packet, sizeof(packet), MSG_DONTWAIT);

		note_packet(packet, UET_MAX(len, 0));
	}
}

static int compare_nonces(const void *first, const void *second)
{
	return memcmp(first, second, NONCE_LEN);
}

static void a_capture_shows_nothing(void **state)
{
	if (!getenv("UET_LAB_INSIDE"))
		skip_because(
			"captures only in the network that secure.test makes");
	capture = mmap(NULL, sizeof(*capture), PROT_READ | PROT_WRITE,
		       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(capture != MAP_FAILED);
	shell("uet_keygen --force job.key");
	run_pair("job.key", "job.key", 3, talk_overheard);
	run_pair("job.key", "job.key", 3, talk_overheard);
	printf("%zu sealed packets captured\n", capture->count);
	CHECK(capture->count > 50);
	CHECK_EQ(capture->clear, 0);
	CHECK_EQ(capture->marked, 0);
	qsort(capture->nonces, capture->count, NONCE_LEN, compare_nonces);
	for (size_t i = 1; i < capture->count; i++)
		CHECK(compare_nonces(capture->nonces[i - 1],
				     capture->nonces[i]));

	/* The same tap does see a job without a key. */
	run_pair(NULL, NULL, 3, talk_overheard);
	CHECK(capture->clear && capture->marked);
	munmap(capture, sizeof(*capture));
}

static void the_other_modes_work(void **state)
{
	shell("uet_keygen -f --mode direct --ssi 1 --epoch 1 one.key &&"
	      "uet_keygen -f --from one.key --ssi 2 two.key &&"
	      "uet_keygen -f --mode server --epoch 1 server.key &&"
	      "uet_keygen -f --from server.key --ssi 1 client.key");
	run_pair("one.key", "two.key", 2, talk);
	run_pair("client.key", "server.key", 2, talk);
}

static void fail_to_talk(int rank)
{
	uint8_t *in = scratch(8);
	struct node *node;
	uint64_t start_ns;
	struct op *rx;
	const char *log;
	int error;

	setenv("FI_UET_PEER_TIMEOUT", "1", 1);
	log_capture();
	node = connect_with_key(rank);
	rx = post_recv(node, in, 8);
	start_ns = now_ns();
	error = op_wait(post_send(node, MARK, 8));
	job_barrier(1);
	log = log_release();
	printf("rank %d failed after %.2f s\n", rank,
	       (double) (now_ns() - start_ns) / UET_SEC);
	CHECK(error);
	CHECK(!rx->done && all_zero(in, 8));
	CHECK_TEXT(log, "authentication failed");
	CHECK(node_stat(node, "drop_auth"));
}

static void refuse_to_talk(int rank)
{
	struct node *node;
	const char *log;
	ssize_t error;

	log_capture();
	node = connect_with_key(rank);
	error = fi_inject(node->ep, MARK, 8, node->peer);
	log = log_release();
	job_barrier(1);
	CHECK_TEXT(log, "set FI_UET_TSS_KEY_FILE for every rank");
	CHECK_EQ(error, -FI_EACCES);
	CHECK_EQ(node_stat(node, "tx_packets"), 0);
}

static void mismatched_ranks_fail_and_say_why(void **state)
{
	shell("uet_keygen -f --sdi 1 one.key && uet_keygen -f --sdi 1 two.key");
	run_pair("one.key", "two.key", 2, fail_to_talk);
	run_pair("one.key", NULL, 2, refuse_to_talk);
}

static void fail_to_open(int rank)
{
	const char *log;
	struct node node;
	int ret;

	setenv("FI_UET_TSS_KEY_FILE", key_files[0], 1);
	log_capture();
	ret = node_try_open(&node, &(struct node_options){0});
	log = log_release();
	CHECK(ret);
	CHECK_TEXT(log, key_files[0]);
	CHECK_TEXT(log, key_files[1]);
}

static void a_bad_file_opens_no_endpoint(void **state)
{
	shell("uet_keygen -f open.key && head -c -9 open.key >cut.key &&"
	      "chmod 644 open.key && chmod 600 cut.key");
	run_pair("absent.key", "No such file", 1, fail_to_open);
	run_pair("open.key", "world-readable", 1, fail_to_open);
	run_pair("cut.key", "56 hexadecimal digits", 1, fail_to_open);
	run_pair("", "FI_UET_TSS_KEY_FILE", 1, fail_to_open);
}

/* Both ranks agree on when to stop, through the traffic itself. */
static void talk_for(struct node *node, int rank, uint64_t duration_ns)
{
	uint64_t end_ns = now_ns() + duration_ns;
	bool more = true;

	while (more) {
		round_trip(node, rank, LARGE_LEN);
		more = now_ns() < end_ns;
		op_ok(rank ? post_recv(node, &more, sizeof(more))
			   : post_send(node, &more, sizeof(more)));
		sleep_ms(5);
	}
}

static void talk_through_rotation(int rank)
{
	struct node *node;

	if (rank == 2) {
		/* A newcomer knows only the new key. */
		job_await(0, 1);
		setenv("FI_UET_TSS_KEY_FILE", "job.key", 1);
		node = CONNECT(0);
		op_ok(post_send(node, MARK, 8));
		CHECK_EQ(node_stat(node, "drop_auth"), 0);
		job_barrier(2);
		return;
	}
	node = connect_with_key(rank);
	talk_for(node, rank, 0);
	if (!rank)
		shell("uet_keygen --rotate add job.key && "
		      "uet_keygen --rotate switch job.key");
	talk_for(node, rank, 1200 * UET_MS);
	if (!rank)
		shell("uet_keygen --rotate retire job.key");
	talk_for(node, rank, 1200 * UET_MS);
	job_reach(1);
	if (!rank)
		op_ok(post_recv(node, scratch(8), 8));
	job_barrier(2);
}

static void the_file_rotates_in_mid_stream(void **state)
{
	shell("uet_keygen --force job.key");
	run_pair("job.key", "job.key", 3, talk_through_rotation);
}

#define KEY(digit)                              \
	digit "123456789abcdef0123456789abcdef" \
	      "0123456789abcdef0123456789abcdef\n"
#define DOMAIN "format = 1\nsdi = 3\n"

static int set_keys(struct node *node, const char *text)
{
	struct fi_uet_tss_ops *ops;

	MUST(fi_open_ops(&node->domain->fid, FI_UET_TSS_OPS, 0, (void **) &ops,
			 NULL));
	return ops->set_keys(node->domain, text, strlen(text));
}

/* Replaces the node's endpoint, which is clear, with a secure one. */
static void make_secure(struct node *node)
{
	CHECK_EQ(set_keys(node, DOMAIN "key0 = " KEY("a")), -FI_EBUSY);
	MUST(fi_close(&node->ep->fid));
	CHECK_EQ(set_keys(node, DOMAIN), -FI_EINVAL);
	MUST(set_keys(node, DOMAIN "key0 = " KEY("a")));
	MUST(fi_endpoint(node->domain, node->info, &node->ep, NULL));
	MUST(fi_ep_bind(node->ep, &node->av->fid, 0));
	MUST(fi_ep_bind(node->ep, &node->tx_cq->fid, FI_TRANSMIT));
	MUST(fi_ep_bind(node->ep, &node->rx_cq->fid, FI_RECV));
}

static void talk_with_own_keys(int rank)
{
	struct node *node = CONNECT(!rank, .before_enable = make_secure);

	round_trip(node, rank, LARGE_LEN);
	MUST(set_keys(node,
		      DOMAIN "send = 0\nkey0 = " KEY("a") "key1 = " KEY("b")));
	job_barrier(1);
	if (rank)
		MUST(set_keys(node, DOMAIN
			      "send = 1\nkey0 = " KEY("a") "key1 = " KEY("b")));
	round_trip(node, rank, LARGE_LEN);
	CHECK_EQ(node_stat(node, "drop_auth"), 0);
	job_barrier(2);

	/* Rank 0 still seals with the key that rank 1 now retires. */
	if (rank) {
		MUST(set_keys(node, DOMAIN "key1 = " KEY("b")));
		job_reach(3);
		WAIT_UNTIL(node_stat(node, "drop_auth"));
		job_reach(4);
		op_ok(post_recv(node, scratch(8), 8));
	} else {
		struct op *tx;

		job_await(1, 3);
		tx = post_send(node, MARK, 8);
		job_await(1, 4);
		MUST(set_keys(node, DOMAIN "key1 = " KEY("b")));
		op_ok(tx);
	}
	job_barrier(5);
}

static void the_application_supplies_keys(void **state)
{
	job_run(2, talk_with_own_keys);
}

/* OpenSSL takes new allocators only until its first allocation. */
static void talk_and_probe_openssl(int rank)
{
	int (*set_allocators)(void *, void *, void *);
	void *library;

	talk(rank);
	library = dlopen("libcrypto.so.3", RTLD_NOW);
	CHECK(library);
	set_allocators = dlsym(library, "CRYPTO_set_mem_functions");
	CHECK(set_allocators);
	CHECK_EQ(set_allocators(NULL, NULL, NULL), !key_files[rank]);
}

static void openssl_starts_only_with_a_key(void **state)
{
	shell("uet_keygen --force job.key");
	run_pair(NULL, NULL, 2, talk_and_probe_openssl);
	run_pair("job.key", "job.key", 2, talk_and_probe_openssl);
}

SUITE(secure, SUITE_OTHER, TEST(a_capture_shows_nothing),
      TEST(the_other_modes_work), TEST(mismatched_ranks_fail_and_say_why),
      TEST(a_bad_file_opens_no_endpoint), TEST(the_file_rotates_in_mid_stream),
      TEST(the_application_supplies_keys), TEST(openssl_starts_only_with_a_key))
