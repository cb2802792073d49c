/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Many addresses and many ranks. */
#include <arpa/inet.h>

#include "harness/suite.h"

#define MILLION 1000000

/* Copies of our own name with other IP addresses; nothing is sent to them. */
static uint8_t *invent_names(const struct node *node, size_t len)
{
	uint32_t ip = htonl(INADDR_LOOPBACK);
	const uint8_t *own = memmem(&node->name, len, &ip, sizeof(ip));
	uint8_t *names = scratch(MILLION * len);

	CHECK(own);
	for (uint32_t i = 0; i < MILLION; i++) {
		ip = htonl(INADDR_LOOPBACK + 1 + i);
		memcpy(names + i * len, &node->name, len);
		memcpy(names + i * len + (own - node->name.bytes), &ip,
		       sizeof(ip));
	}
	return names;
}

static void fill_address_vector(int rank)
{
	size_t len = 0, bytes;
	uint64_t used_ns;
	struct name last;
	uint8_t *names;
	struct op *rx;

	PAIR(.caps = CAPS_DATA | FI_DIRECTED_RECV | FI_SOURCE);
	fi_getname(&a->ep->fid, NULL, &len);
	names = invent_names(a, len);
	bytes = memory_bytes("VmRSS");
	used_ns = cpu_used_ns();
	for (size_t i = 0; i < MILLION; i += 1000)
		CHECK_EQ(fi_av_insert(a->av, names + i * len, 1000, NULL, 0,
				      NULL),
			 1000);
	/* Finding a message's source may need an index; that counts too. */
	rx = post_recv(a, NULL, 0);
	op_ok(post_send(b, NULL, 0));
	op_ok(rx);
	used_ns = cpu_used_ns() - used_ns;
	bytes = memory_bytes("VmRSS") - bytes;
	printf("a million peers: %.1f bytes each, %.2f s\n",
	       (double) bytes / MILLION, (double) used_ns / UET_SEC);
	CHECK_EQ(rx->source, a->peer);
	CHECK(bytes <= 64 * MILLION);
	MUST(fi_av_lookup(a->av, MILLION, &last, &len));
	MUST(memcmp(&last, names + (MILLION - 1) * len, len));
}

static void a_peer_costs_at_most_64_bytes(void **state)
{
	need_plain_memory();
	job_run(1, fill_address_vector);
}

static void stay_idle(int rank)
{
	struct node *node = CONNECT(1 - rank);
	struct op *rx = post_recv(node, scratch(8), 8);

	op_ok(post_send(node, "12345678", 8));
	op_ok(rx);
	job_barrier(1);
	if (rank == 0)
		printf("idle: %zu KiB private, %zu KiB with mapped files\n",
		       memory_bytes("RssAnon") / UET_KIB,
		       memory_bytes("VmRSS") / UET_KIB);
	CHECK_BELOW(memory_bytes("RssAnon"), 8 * UET_MIB);
}

static void an_idle_process_holds_under_8_mib(void **state)
{
	need_plain_memory();
	job_run(2, stay_idle);
}

#define RANKS 64

static void all_to_all(int rank)
{
	struct node *node = NODE();
	struct op *tx[RANKS], *rx[RANKS];
	uint8_t *in[RANKS];

	job_publish(node);
	for (int peer = 0; peer < RANKS; peer++)
		CHECK_EQ(job_lookup(node, peer), peer);
	for (size_t len = 8; len <= sized(8000, 8000000); len *= 1000) {
		size_t bytes = UET_MIN(len, LARGE_LEN);

		for (int i = 0; i < RANKS; i++) {
			in[i] = scratch(bytes);
			rx[i] = OP();
			POST(fi_recv(node->ep, in[i], bytes, NULL, i, rx[i]));
			node->peer = (rank + i) % RANKS;
			tx[i] = post_send(
				node, pattern(bytes, node->peer * RANKS + rank),
				bytes);
		}
		for (int i = 0; i < RANKS; i++) {
			op_ok(tx[i]);
			op_ok(rx[i]);
			CHECK_PATTERN(in[i], bytes, rank * RANKS + i);
		}
	}
	job_barrier(1);
}

static void sixty_four_ranks_finish_an_all_to_all(void **state)
{
	job_run(RANKS, all_to_all);
}

#define RANKS_PER_ADDRESS 512

/* So many ranks that polled would leave no CPU for the one that is awaited. */
static void sleep_until(int rank, int stage)
{
	uint64_t deadline_ns = now_ns() + 4 * PATIENCE_NS;

	while (!job_reached(rank % RANKS_PER_ADDRESS, stage)) {
		CHECK(now_ns() < deadline_ns);
		sleep_ms(100);
	}
}

static void pass_to_the_next(int rank)
{
	struct node *node = NODE();
	int in = -1;
	struct op *rx = post_recv(node, &in, sizeof(in));

	job_publish(node);
	job_reach(1);
	sleep_until(rank + 1, 1);
	node->peer = job_lookup(node, (rank + 1) % RANKS_PER_ADDRESS);
	op_ok(post_send(node, &rank, sizeof(rank)));
	job_reach(2);
	sleep_until(rank + RANKS_PER_ADDRESS - 1, 2);
	op_ok(rx);
	CHECK_EQ((in + 1) % RANKS_PER_ADDRESS, rank);
	if (rank) {
		sleep_until(0, 3);
		return;
	}
	for (int other = 0; other < RANKS_PER_ADDRESS; other++)
		sleep_until(other, 2);
	/* All listen on the ports that firewalls are told to pass. */
	shell("test $(ss -uanH 'sport >= 4793 and sport <= 5304' |"
	      "awk '{ print $4 }' | sort -u | wc -l) = %d",
	      RANKS_PER_ADDRESS);
	job_reach(3);
}

static void an_address_serves_512_processes(void **state)
{
	need_plain_memory();
	job_run(RANKS_PER_ADDRESS, pass_to_the_next);
}

SUITE(scale, SUITE_OTHER, TEST(a_peer_costs_at_most_64_bytes),
      TEST(an_idle_process_holds_under_8_mib),
      TEST(sixty_four_ranks_finish_an_all_to_all),
      TEST(an_address_serves_512_processes))
