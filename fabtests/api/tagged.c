/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Matching by tag and source: fi_tagged(3). */
#include "harness/suite.h"

static struct op *post_match(void *bytes, size_t len, fi_addr_t source,
			     uint64_t tag, uint64_t ignore)
{
	struct op *op = OP();

	POST(fi_trecv(b->ep, bytes, len, NULL, source, tag, ignore, op));
	return op;
}

/* A third node that sends to b, which does not know it yet. */
static struct node *open_stranger(void)
{
	struct node *node = node_open_beside_a();

	node->peer = node_insert(node, &b->name);
	return node;
}

static void tags_select_in_any_order(void **state)
{
	struct op *tx[64] = {NULL};

	PAIR();
	for (size_t i = 0; i < test_length_count; i++)
		tx[i] = post_tsend(a, pattern(test_lengths[i], i),
				   test_lengths[i], i);
	for (size_t i = test_length_count; i-- > 0;) {
		size_t len = test_lengths[i];
		uint8_t *in = scratch(len);
		struct op *rx = post_trecv(b, in, len, i);

		CHECK_EQ(op_ok(rx)->flags, FI_TAGGED | FI_RECV);
		CHECK_EQ(rx->entry.tag, i);
		CHECK_EQ(rx->entry.len, len);
		CHECK_PATTERN(in, len, i);
		CHECK_EQ(op_ok(tx[i])->flags, FI_TAGGED | FI_SEND);
	}
}

static void all_64_bits_count(void **state)
{
	struct op *rx[64], *untagged, *zero;

	PAIR();
	untagged = post_recv(b, NULL, 0);
	zero = post_trecv(b, NULL, 0, 0);
	for (int bit = 0; bit < 64; bit++)
		rx[bit] = post_trecv(b, NULL, 0, UINT64_C(1) << bit);
	for (int bit = 63; bit >= 0; bit--) {
		POST(fi_tinject(a->ep, NULL, 0, a->peer, UINT64_C(1) << bit));
		CHECK_EQ(op_ok(rx[bit])->tag, UINT64_C(1) << bit);
	}
	CHECK(!untagged->done && !zero->done);
}

struct model_entry {
	uint64_t tag, ignore;
	struct op *op;
	uint64_t *value;
	int partner;
};

/* Pairs the newest entry of `own` with the oldest free one that fits. */
static void model_match(struct model_entry *own, int index,
			struct model_entry *others, int count)
{
	own[index].partner = -1;
	for (int i = 0; i < count && own[index].partner < 0; i++) {
		uint64_t ignore = own[index].ignore | others[i].ignore;

		if (others[i].partner < 0 &&
		    !((own[index].tag ^ others[i].tag) & ~ignore)) {
			own[index].partner = i;
			others[i].partner = index;
		}
	}
}

/* Exact and wildcard receives must behave as one list, and so must messages. */
static void wildcards_follow_a_reference_model(void **state)
{
	enum {
		COUNT = 300,
		MARK = 1 << 20
	};
	static struct model_entry sends[COUNT], recvs[COUNT];
	struct uet_rng rng = {7};
	int sent = 0, posted = 0;

	PAIR();
	while (sent < COUNT && posted < COUNT) {
		for (int n = uet_rng_below(&rng, 20); n-- && sent < COUNT;) {
			uint64_t value = sent;

			sends[sent].tag = uet_rng_below(&rng, 16);
			POST(fi_tinject(a->ep, &value, 8, a->peer,
					sends[sent].tag));
			model_match(sends, sent++, recvs, posted);
		}
		POST(fi_tinject(a->ep, NULL, 0, a->peer, MARK));
		op_ok(post_trecv(b, NULL, 0, MARK));
		for (int n = uet_rng_below(&rng, 20); n-- && posted < COUNT;) {
			struct model_entry *rx = &recvs[posted];

			rx->tag = uet_rng_below(&rng, 16);
			rx->ignore = n % 2 ? uet_rng_below(&rng, 16) : 0;
			rx->value = scratch(8);
			rx->op = post_match(rx->value, 8,
					    n % 3 ? FI_ADDR_UNSPEC : b->peer,
					    rx->tag, rx->ignore);
			model_match(recvs, posted++, sends, sent);
		}
	}
	for (int i = 0; i < posted; i++) {
		if (recvs[i].partner < 0)
			continue;
		CHECK_EQ(op_ok(recvs[i].op)->tag, sends[recvs[i].partner].tag);
		CHECK_EQ(*recvs[i].value, recvs[i].partner);
	}
	for (int i = 0; i < posted; i++)
		CHECK_EQ(recvs[i].op->done, recvs[i].partner >= 0);
}

static void directed_receives_tell_senders_apart(void **state)
{
	struct op *from_a, *untagged = OP();
	uint8_t *in = scratch(2);
	struct node *c;
	fi_addr_t c_addr;

	PAIR();
	c = open_stranger();
	from_a = post_match(in, 1, b->peer, 1, 0);
	POST(fi_recv(b->ep, in, 1, NULL, b->peer, untagged));
	op_ok(post_send(c, "c", 1));
	op_ok(post_tsend(c, "c", 1, 1));
	await_arrival(b, 1, 0);
	/* The sender joins the address vector after its message came. */
	c_addr = node_insert(b, &c->name);
	op_ok(post_match(in + 1, 1, c_addr, 1, 0));
	CHECK(!from_a->done && !untagged->done);
	op_ok(post_tsend(a, "a", 1, 1));
	op_ok(from_a);
	MUST(memcmp(in, "ac", 2));
	op_ok(post_send(a, "A", 1));
	op_ok(untagged);
	CHECK_EQ(in[0], 'A');
}

static void the_source_is_ignored_without_directed_recv(void **state)
{
	PAIR(.caps = FI_TAGGED);
	CHECK(!(b->info->caps & FI_DIRECTED_RECV));
	op_ok(post_tsend(a, NULL, 0, 1));
	op_ok(post_match(NULL, 0, node_insert(b, &b->name), 1, 0));
}

static void completions_name_their_source(void **state)
{
	struct op *rx;
	struct node *c;

	PAIR(.caps = CAPS_DATA | FI_SOURCE);
	c = open_stranger();
	post_tsend(a, scratch(LARGE_LEN), LARGE_LEN, 1);
	CHECK_EQ(await_arrival(b, 1, 0)->source, b->peer);
	op_ok(rx = post_trecv(b, scratch(LARGE_LEN), LARGE_LEN, 1));
	CHECK_EQ(rx->source, b->peer);
	post_send(c, NULL, 0);
	op_ok(rx = post_recv(b, NULL, 0));
	CHECK_EQ(rx->source, FI_ADDR_NOTAVAIL);
	b->peer = node_insert(b, &c->name);
	post_send(c, NULL, 0);
	op_ok(rx = post_recv(b, NULL, 0));
	CHECK_EQ(rx->source, b->peer);
}

static void a_stranger_may_send_any_length(void **state)
{
	struct node *c;

	PAIR();
	c = open_stranger();
	exchange(c, b, LARGE_LEN);
	exchange(c, b, 0);
}

static void peek_describes_and_leaves_the_message(void **state)
{
	PAIR();
	CHECK_EQ(op_wait(post_trecv_flags(b, OP(), NULL, 0, 1, FI_PEEK)),
		 FI_ENOMSG);
	for (size_t i = 0; i < test_length_count; i += 3) {
		size_t len = test_lengths[i];
		uint8_t *in = scratch(len);
		struct op *tx = OP();

		note_case("%zu bytes", len);
		POST(fi_tsenddata(a->ep, pattern(len, i), len, NULL, 40 + i,
				  a->peer, i, tx));
		for (int again = 0; again < 2; again++) {
			const struct op *peek = await_arrival(b, i, 0);

			CHECK_EQ(peek->entry.len, len);
			CHECK_EQ(peek->entry.tag, i);
			CHECK_EQ(peek->entry.data, 40 + i);
			CHECK(peek->entry.flags & FI_REMOTE_CQ_DATA);
		}
		op_ok(post_trecv(b, in, len, i));
		CHECK_PATTERN(in, len, i);
		op_ok(tx);
	}
}

static void a_claimed_message_is_reserved(void **state)
{
	PAIR();
	for (size_t i = 0; i < test_length_count; i += 3) {
		size_t len = test_lengths[i];
		uint8_t *first = scratch(len), *second = scratch(len);
		struct op *tx = post_tsend(a, pattern(len, 1), len, 9);
		struct op *claim = await_arrival(b, 9, FI_CLAIM);
		struct op *rx = post_trecv(b, second, len, 9);

		note_case("%zu bytes", len);
		op_ok(post_tsend(a, pattern(len, 2), len, 9));
		op_ok(rx);
		post_trecv_flags(b, claim, first, len, 9, FI_CLAIM);
		CHECK_EQ(op_ok(claim)->len, len);
		CHECK_PATTERN(first, len, 1);
		CHECK_PATTERN(second, len, 2);
		op_ok(tx);
	}
}

static void discard_drops_the_message_and_frees_the_sender(void **state)
{
	PAIR();
	for (int i = 0; i < 4; i++) {
		size_t len = i % 2 ? LARGE_LEN : 20000;
		struct op *tx = post_tsend(a, scratch(len), len, 3);

		note_case("case %d", i);
		if (i < 2)
			await_arrival(b, 3, FI_DISCARD);
		else
			op_ok(post_trecv_flags(b, await_arrival(b, 3, FI_CLAIM),
					       NULL, 0, 3,
					       FI_CLAIM | FI_DISCARD));
		op_ok(tx);
		CHECK_EQ(
			op_wait(post_trecv_flags(b, OP(), NULL, 0, 3, FI_PEEK)),
			FI_ENOMSG);
	}
}

static void a_waiting_large_message_blocks_no_other(void **state)
{
	size_t len = 8 * UET_MIB;
	uint8_t *in = scratch(len);
	struct op *large;

	PAIR();
	large = post_tsend(a, pattern(len, 1), len, 1);
	exchange(a, b, 100);
	exchange(a, b, LARGE_LEN);
	CHECK(!large->done);
	CHECK_BELOW(node_stat(b, "rx_bytes"), len / 2);
	op_ok(post_trecv(b, in, len, 1));
	CHECK_PATTERN(in, len, 1);
	op_ok(large);
}

static void closing_with_work_pending_is_clean(void **state)
{
	struct op *tx;

	PAIR();
	post_trecv(b, scratch(8), 8, 99);
	post_tsend(b, scratch(LARGE_LEN), LARGE_LEN, 98);
	op_ok(post_tsend(a, scratch(100), 100, 1));
	op_ok(post_tsend(a, scratch(100), 100, 2));
	tx = post_tsend(a, scratch(LARGE_LEN), LARGE_LEN, 3);
	await_arrival(b, 2, FI_CLAIM);
	await_arrival(b, 3, 0);
	await_arrival(a, 98, 0);
	node_close(b);
	/* Neither side of a large message may wait for ever on the departed. */
	op_wait(tx);
	CHECK(op_wait(post_trecv(a, scratch(LARGE_LEN), LARGE_LEN, 98)));
}

SUITE(tagged, SUITE_PAIR, TEST(tags_select_in_any_order),
      TEST(all_64_bits_count), TEST(wildcards_follow_a_reference_model),
      TEST(directed_receives_tell_senders_apart),
      TEST(the_source_is_ignored_without_directed_recv),
      TEST(completions_name_their_source), TEST(a_stranger_may_send_any_length),
      TEST(peek_describes_and_leaves_the_message),
      TEST(a_claimed_message_is_reserved),
      TEST(discard_drops_the_message_and_frees_the_sender),
      TEST(a_waiting_large_message_blocks_no_other),
      TEST(closing_with_work_pending_is_clean))
