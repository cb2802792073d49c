/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Many addresses, many ranks, huge messages and long runs. */
#include <arpa/inet.h>

#include "harness/suite.h"

#define KEY 1
#define MILLION 1000000

static void need_plain_memory(void)
{
	if (!memory_is_measurable())
		skip_because("a sanitizer's memory hides the provider's");
}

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

SUITE(scale, SUITE_OTHER, TEST(a_peer_costs_at_most_64_bytes),
      TEST(an_idle_process_holds_under_8_mib),
      TEST(sixty_four_ranks_finish_an_all_to_all))

enum way {
	EXPECTED,
	UNEXPECTED,
	WRITE,
	READ
};

/* A busy machine may need longer for 4 GiB than the harness would wait. */
static void await_huge(struct op *op)
{
	for (int i = 0; i < 6000 && !op->done; i++)
		settle_ms(50);
	op_ok(op);
}

static void move_huge(enum way way, uint8_t *from, uint8_t *to, size_t len)
{
	struct op *tx, *rx = NULL;

	note_case("way %d, %zu bytes", way, len);
	memset(to, 0, len + 8);
	if (way == EXPECTED)
		rx = post_trecv(b, to, len + 8, 1);
	if (way == WRITE)
		tx = post_write(a, from, len, 0, KEY);
	else if (way == READ)
		tx = post_read(b, to, len, 0, KEY);
	else
		tx = post_tsend(a, from, len, 1);
	if (way == UNEXPECTED) {
		CHECK_EQ(await_arrival(b, 1, 0)->entry.len, len);
		rx = post_trecv(b, to, len + 8, 1);
	}
	await_huge(tx);
	if (rx)
		CHECK_EQ(op_ok(rx)->len, len);
	CHECK_PATTERN(to, len, 1);
	CHECK(all_zero(to + len, 8));
}

static void messages_around_4_gib_arrive_whole(void **state)
{
	static const size_t lengths[] = {(UINT64_C(1) << 31) + 1, UINT32_MAX,
					 (UINT64_C(1) << 32) + 65536};
	const size_t most = lengths[2] + 8;
	uint8_t *from = pattern(most, 1), *to = scratch(most);

	PAIR();
	node_expose(a, from, most, FI_REMOTE_READ, KEY);
	node_expose(b, to, most, FI_REMOTE_WRITE, KEY);
	for (size_t i = 0; i < UET_COUNT_OF(lengths); i++)
		for (enum way way = EXPECTED; way <= READ; way++)
			move_huge(way, from, to, lengths[i]);
}

SUITE(huge, SUITE_OTHER, TEST(messages_around_4_gib_arrive_whole))

struct soak {
	struct node *node;
	struct uet_rng rng; /* the same on both ranks */
	uint64_t rounds, bytes;
	struct op ops[4];
	uint8_t out[UET_MIB], in[UET_MIB], exposed[UET_MIB];
	uint64_t sum;
};

/* Returns whether rank 0 wants to go on, which it says in the CQ data. */
static bool soak_round(struct soak *soak, bool go_on)
{
	size_t len = uet_rng_below(&soak->rng, UET_MIB) >>
		     uet_rng_below(&soak->rng, 16);
	struct fid_ep *ep = soak->node->ep;
	fi_addr_t peer = soak->node->peer;
	struct op *ops = soak->ops;
	uint64_t one = 1, old;

	for (size_t i = 0; i < UET_COUNT_OF(soak->ops); i++)
		ops[i] = (struct op){.place = HERE};
	pattern_fill(soak->out, len, soak->rounds);
	POST(fi_tsenddata(ep, soak->out, len, NULL, go_on, peer, 1, &ops[0]));
	POST(fi_write(ep, soak->out, len, NULL, peer, 0, KEY, &ops[1]));
	POST(fi_fetch_atomic(ep, &one, 1, NULL, &old, NULL, peer, 0, KEY + 1,
			     FI_UINT64, FI_SUM, &ops[2]));
	POST(fi_trecv(ep, soak->in, len, NULL, peer, 1, 0, &ops[3]));
	for (size_t i = 0; i < UET_COUNT_OF(soak->ops); i++)
		op_ok(&ops[i]);
	CHECK_PATTERN(soak->in, len, soak->rounds);
	CHECK_EQ(old, soak->rounds);
	memset(soak->in, 0, len);
	ops[0].done = false;
	POST(fi_read(ep, soak->in, len, NULL, peer, 0, KEY, &ops[0]));
	op_ok(&ops[0]);
	CHECK_PATTERN(soak->in, len, soak->rounds++);
	soak->bytes += 3 * len;
	return go_on && ops[3].entry.data;
}

static void soak_rank(int rank)
{
	const char *text = getenv("UET_TEST_SOAK_SECONDS");
	uint64_t span_ns = (text ? strtoul(text, NULL, 10) : 1200) * UET_SEC;
	struct soak *soak = scratch(sizeof(*soak));
	size_t early = 0, late;
	uint64_t start_ns;

	memset(soak, 0, sizeof(*soak));
	soak->node = CONNECT(1 - rank);
	node_expose(soak->node, soak->exposed, UET_MIB, ACCESS_REMOTE, KEY);
	node_expose(soak->node, &soak->sum, 8, ACCESS_REMOTE, KEY + 1);
	job_barrier(1);
	start_ns = now_ns();
	while (soak_round(soak, now_ns() - start_ns < span_ns)) {
		/* The pauses hand the FEP to the keeper and back. */
		sleep_ms(10);
		if (!early && now_ns() - start_ns > span_ns / 4)
			early = memory_bytes("RssAnon");
	}
	late = memory_bytes("RssAnon");
	printf("rank %d: %ju rounds, %ju MiB, %ju packets resent; %zu KiB "
	       "after "
	       "a quarter, %zu KiB at the end\n",
	       rank, (uintmax_t) soak->rounds,
	       (uintmax_t) (soak->bytes / UET_MIB),
	       (uintmax_t) node_stat(soak->node, "resent_packets"),
	       early / UET_KIB, late / UET_KIB);
	CHECK_BELOW(late, early + UET_MIB);
	CHECK_EQ(node_stat(soak->node, "pdc_failed"), 0);
	job_barrier(2);
}

static void memory_stays_flat(void **state)
{
	need_plain_memory();
	job_run(2, soak_rank);
}

SUITE(soak, SUITE_OTHER, TEST(memory_stays_flat))
