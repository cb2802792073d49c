/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Atomics with FI_TAGGED, which update the buffer of a matching receive. */
#include "harness/suite.h"

#define TAG 7
#define LONG_COUNT 3000
#define AMONG_SENDS (FI_ORDER_SAW | FI_ORDER_WAS | FI_ORDER_SAR | FI_ORDER_RAS)

struct call {
	uint64_t *operands;
	size_t count;
	size_t first_word;
	uint64_t flags;
	uint64_t *old;	   /* makes it a fetch */
	uint64_t *compare; /* and that a compare-and-swap */
};

static struct op *post_update(struct call call)
{
	const struct fi_ioc operands = {call.operands, call.count};
	const struct fi_ioc compare = {call.compare, 1};
	const struct fi_rma_ioc place = {call.first_word * sizeof(uint64_t),
					 call.count, TAG};
	const struct fi_msg_atomic msg = {.msg_iov = &operands,
					  .iov_count = 1,
					  .addr = a->peer,
					  .rma_iov = &place,
					  .rma_iov_count = 1,
					  .datatype = FI_UINT64,
					  .op = call.compare ? FI_CSWAP
							     : FI_SUM,
					  .context = OP()};
	uint64_t flags = call.flags | FI_TAGGED | FI_COMPLETION;
	struct fi_ioc old = {call.old, 1};

	if (call.compare)
		POST(fi_compare_atomicmsg(a->ep, &msg, &compare, NULL, 1, &old,
					  NULL, 1, flags));
	else if (call.old)
		POST(fi_fetch_atomicmsg(a->ep, &msg, &old, NULL, 1, flags));
	else
		POST(fi_atomicmsg(a->ep, &msg, flags));
	return msg.context;
}

#define UPDATE(...) post_update((struct call){.operands = __VA_ARGS__})

static uint64_t *words(size_t count, uint64_t first)
{
	uint64_t *array = scratch(count * sizeof(*array));

	for (size_t i = 0; i < count; i++)
		array[i] = first + i;
	return array;
}

static struct op *receive_into(uint64_t *array, size_t count)
{
	return post_trecv(b, array, count * sizeof(*array), TAG);
}

static size_t longest_update(void)
{
	struct fi_atomic_attr attr;

	MUST(fi_query_atomic(a->domain, FI_UINT64, FI_SUM, &attr, FI_TAGGED));
	return UET_MIN(attr.count, LONG_COUNT);
}

static void it_updates_a_receive_whichever_comes_first(void **state)
{
	PAIR();
	for (int i = 0; i < 4; i++) {
		size_t count = i % 2 ? longest_update() : 1;
		uint64_t *target = words(count + 3, 100);
		struct op *rx = i < 2 ? receive_into(target, count + 3) : NULL;

		note_case("%zu words, %s", count, rx ? "expected" : "early");
		op_ok(UPDATE(words(count, 1), count, .first_word = 2));
		if (!rx)
			rx = receive_into(target, count + 3);
		CHECK_EQ(op_ok(rx)->len, (2 + count) * sizeof(*target));
		CHECK_EQ(rx->entry.tag, TAG);
		CHECK(rx->entry.flags & FI_ATOMIC);
		for (size_t at = 0; at < count + 3; at++)
			CHECK_EQ(target[at],
				 100 + at +
					 (at >= 2 && at < count + 2 ? at - 1
								    : 0));
	}
}

static void it_touches_no_region_with_that_key(void **state)
{
	uint64_t *region = words(1, 0), *target = words(1, 0), old = 1;

	PAIR();
	node_expose(b, region, sizeof(*region), ACCESS_REMOTE, TAG);
	op_ok(UPDATE(words(1, 5), 1));
	op_ok(post_fetch_add(a, 0, &old, 0, TAG));
	CHECK_EQ(old, 0);
	op_ok(receive_into(target, 1));
	CHECK_EQ(*target, 5);
}

static void what_must_show_a_result_waits_for_the_receive(void **state)
{
	uint64_t *old = words(1, 0);
	const struct call calls[] = {
		{words(1, 2), 1, .flags = FI_DELIVERY_COMPLETE},
		{words(1, 2), 1, .flags = FI_MATCH_COMPLETE},
		{words(1, 2), 1, .old = old},
		{words(1, 42), 1, .old = old, .compare = words(1, 40)},
	};

	PAIR();
	for (size_t i = 0; i < UET_COUNT_OF(calls); i++) {
		uint64_t *target = words(1, 40);
		struct op *tx = post_update(calls[i]);

		note_case("call %zu", i);
		*old = 0;
		settle_ms(10);
		CHECK(!tx->done);
		op_ok(receive_into(target, 1));
		op_ok(tx);
		CHECK_EQ(*target, 42);
		CHECK_EQ(*old, calls[i].old ? 40 : 0);
	}
}

static void a_short_buffer_stays_as_it_was(void **state)
{
	uint64_t *target = words(3, 10), old;
	struct op *rx;

	PAIR();
	rx = receive_into(target, 2);
	op_wait(UPDATE(words(2, 1), 2, .first_word = 1));
	CHECK_EQ(op_wait(rx), FI_ETRUNC);
	rx = receive_into(target, 2);
	CHECK(op_wait(UPDATE(words(1, 1), 1, .first_word = 2, .old = &old)));
	CHECK_EQ(op_wait(rx), FI_ETRUNC);
	for (size_t i = 0; i < 3; i++)
		CHECK_EQ(target[i], 10 + i);
}

static void it_keeps_its_place_among_tagged_sends(void **state)
{
	uint64_t *target = words(3, 10);

	PAIR(.order = AMONG_SENDS);
	post_tsend(a, words(1, 1), sizeof(uint64_t), TAG);
	UPDATE(words(1, 2), 1);
	op_ok(post_tsend(a, words(1, 3), sizeof(uint64_t), TAG));
	for (size_t i = 0; i < 3; i++)
		op_ok(receive_into(&target[i], 1));
	CHECK_EQ(target[0], 1);
	CHECK_EQ(target[1], 13);
	CHECK_EQ(target[2], 3);
}

/* Each fetch is refused until its receive is posted, and sends queue up. */
static void no_send_overtakes_a_waiting_fetch(void **state)
{
	enum {
		PAIRS = 8
	};
	uint64_t *target = words(2 * PAIRS, 100), *old = words(PAIRS, 0);
	struct op *fetches[PAIRS];

	PAIR(.order = AMONG_SENDS);
	for (size_t i = 0; i < PAIRS; i++) {
		fetches[i] = UPDATE(words(1, 1000), 1, .old = &old[i]);
		post_tsend(a, words(1, i), sizeof(uint64_t), TAG);
		settle_ms(1);
	}
	for (size_t i = 0; i < PAIRS; i++) {
		note_case("pair %zu", i);
		op_ok(receive_into(&target[2 * i], 1));
		op_ok(receive_into(&target[2 * i + 1], 1));
		op_ok(fetches[i]);
		CHECK_EQ(old[i], 100 + 2 * i);
		CHECK_EQ(target[2 * i], 1100 + 2 * i);
		CHECK_EQ(target[2 * i + 1], i);
	}
}

static void a_waiting_fetch_holds_up_no_unordered_send(void **state)
{
	uint64_t *target = words(2, 10), old;
	struct op *fetch;

	PAIR();
	fetch = UPDATE(words(1, 2), 1, .old = &old);
	settle_ms(5);
	post_tsend(a, words(1, 3), sizeof(uint64_t), TAG + 1);
	op_ok(post_trecv(b, &target[1], sizeof(*target), TAG + 1));
	op_ok(receive_into(target, 1));
	op_ok(fetch);
	CHECK_EQ(target[0], 12);
	CHECK_EQ(target[1], 3);
}

static void a_target_without_atomics_refuses_it(void **state)
{
	uint64_t *target = words(1, 10);
	struct op *rx;

	pair_open_each(&(struct node_options){0},
		       &(struct node_options){.caps = FI_TAGGED});
	rx = receive_into(target, 1);
	CHECK(op_wait(UPDATE(words(1, 1), 1)));
	CHECK(!rx->done);
	CHECK_EQ(*target, 10);
}

SUITE(tagged_atomic, SUITE_PAIR,
      TEST(it_updates_a_receive_whichever_comes_first),
      TEST(it_touches_no_region_with_that_key),
      TEST(what_must_show_a_result_waits_for_the_receive),
      TEST(a_short_buffer_stays_as_it_was),
      TEST(it_keeps_its_place_among_tagged_sends),
      TEST(no_send_overtakes_a_waiting_fetch),
      TEST(a_waiting_fetch_holds_up_no_unordered_send),
      TEST(a_target_without_atomics_refuses_it))
