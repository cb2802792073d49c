/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Untagged messages: fi_msg(3). */
#include "harness/suite.h"

#define CQ_DATA UINT64_C(0xfedcba9876543210)

static void packets_really_cross(void **state)
{
	PAIR();
	exchange(a, b, LARGE_LEN);
	CHECK(node_stat(a, "tx_bytes") > LARGE_LEN);
	CHECK(node_stat(b, "rx_bytes") > LARGE_LEN);
	/* One FEP for both would have received its own data. */
	CHECK_BELOW(node_stat(a, "rx_bytes"), LARGE_LEN);
}

static void send_every_length(bool expected)
{
	for (size_t i = 0; i < test_length_count; i++) {
		size_t len = test_lengths[i];
		uint8_t *in = scratch(len + 64);
		struct op *rx = expected ? post_recv(b, in, len + 64) : NULL;
		struct op *tx = post_send(a, pattern(len, i), len);

		note_case("%zu bytes", len);
		if (!expected) {
			settle_ms(2);
			rx = post_recv(b, in, len + 64);
		}
		CHECK_EQ(op_ok(tx)->flags, FI_MSG | FI_SEND);
		CHECK_EQ(op_ok(rx)->flags, FI_MSG | FI_RECV);
		CHECK_EQ(rx->entry.len, len);
		CHECK_PATTERN(in, len, i);
		CHECK(all_zero(in + len, 64));
	}
}

static void every_length_ordered(void **state)
{
	PAIR(.caps = FI_MSG);
	send_every_length(true);
	send_every_length(false);
}

static void every_length_unordered(void **state)
{
	PAIR(.caps = FI_MSG, .unordered = true);
	send_every_length(true);
	send_every_length(false);
}

static void receives_match_in_the_order_of_sends(void **state)
{
	enum {
		COUNT = 200
	};
	struct op *tx[COUNT], *rx[COUNT];
	struct uet_rng rng = {1};
	uint8_t *in[COUNT];
	size_t len[COUNT];

	PAIR();
	for (size_t i = 0; i < COUNT; i++) {
		len[i] = test_lengths[uet_rng_below(&rng,
						    test_length_count - 1)];
		in[i] = scratch(len[i]);
		if (i < COUNT / 2)
			rx[i] = post_recv(b, in[i], len[i]);
	}
	for (size_t i = 0; i < COUNT; i++)
		tx[i] = post_send(a, pattern(len[i], i), len[i]);
	op_ok(rx[COUNT / 2 - 1]);
	for (size_t i = COUNT / 2; i < COUNT; i++)
		rx[i] = post_recv(b, in[i], len[i]);
	for (size_t i = 0; i < COUNT; i++) {
		op_ok(tx[i]);
		CHECK_EQ(op_ok(rx[i])->len, len[i]);
		CHECK_PATTERN(in[i], len[i], i);
	}
}

static void inject_frees_the_buffer_at_once(void **state)
{
	uint8_t out[1025], in[1024];
	struct iovec iov = {out, 1024};
	struct fi_msg msg = {.msg_iov = &iov, .iov_count = 1, .context = OP()};

	PAIR();
	CHECK_EQ(a->info->tx_attr->inject_size, 1024);
	msg.addr = a->peer;
	pattern_fill(out, 1024, 0);
	POST(fi_inject(a->ep, out, 1024, a->peer));
	pattern_fill(out, 1024, 1);
	POST(fi_injectdata(a->ep, out, 1024, CQ_DATA, a->peer));
	pattern_fill(out, 1024, 2);
	POST(fi_sendmsg(a->ep, &msg, FI_INJECT));
	memset(out, 0, sizeof(out));
	for (int i = 0; i < 3; i++) {
		struct op *rx = post_recv(b, in, sizeof(in));

		CHECK_EQ(!!(op_ok(rx)->flags & FI_REMOTE_CQ_DATA), i == 1);
		CHECK_PATTERN(in, sizeof(in), i);
	}
	op_ok(msg.context);
	CHECK_EQ(a->events_added, 0);
	CHECK_EQ(fi_inject(a->ep, out, sizeof(out), a->peer), -FI_EMSGSIZE);
}

static void remote_data_arrives_at_every_length(void **state)
{
	PAIR();
	CHECK_EQ(a->info->domain_attr->cq_data_size, 8);
	for (size_t i = 0; i < test_length_count; i++) {
		size_t len = test_lengths[i];
		struct op *tx = OP(), *rx;

		note_case("%zu bytes", len);
		POST(fi_senddata(a->ep, scratch(len), len, NULL, CQ_DATA + i,
				 a->peer, tx));
		settle_ms(i % 2);
		rx = post_recv(b, scratch(len), len);
		CHECK_EQ(op_ok(rx)->data, CQ_DATA + i);
		CHECK(rx->entry.flags & FI_REMOTE_CQ_DATA);
		op_ok(tx);
	}
}

static void vectors_gather_and_scatter(void **state)
{
	static const size_t units[] = {1, 700, 40000};

	PAIR();
	CHECK(a->info->tx_attr->iov_limit >= 4);
	for (size_t i = 0; i < UET_COUNT_OF(units); i++) {
		size_t n = units[i];
		uint8_t *out = pattern(7 * n, i), *in = scratch(8 * n);
		struct iovec gather[] = {{out, n},
					 {NULL, 0},
					 {out + n, 4 * n},
					 {out + 5 * n, 2 * n}};
		/* The pieces lie in reverse, with a gap between them. */
		struct iovec scatter[] = {{in + 5 * n, 3 * n}, {in, 4 * n}};
		struct op *tx = OP(), *rx = OP();

		POST(fi_recvv(b->ep, scatter, NULL, 2, FI_ADDR_UNSPEC, rx));
		POST(fi_sendv(a->ep, gather, NULL, 4, a->peer, tx));
		op_ok(tx);
		CHECK_EQ(op_ok(rx)->len, 7 * n);
		MUST(memcmp(in + 5 * n, out, 3 * n));
		MUST(memcmp(in, out + 3 * n, 4 * n));
		CHECK(all_zero(in + 4 * n, n));
	}
}

static void bad_calls_are_refused(void **state)
{
	struct iovec many[64] = {{NULL, 0}};

	PAIR();
	CHECK_EQ(fi_sendv(a->ep, many, NULL, 64, a->peer, NULL), -FI_EINVAL);
	CHECK_EQ(fi_recvv(a->ep, many, NULL, 64, a->peer, NULL), -FI_EINVAL);
	CHECK_EQ(fi_send(a->ep, many, 1, NULL, 1000, NULL), -FI_EINVAL);
	CHECK_EQ(fi_send(a->ep, many, 1, NULL, FI_ADDR_NOTAVAIL, NULL),
		 -FI_EINVAL);
	CHECK_EQ(fi_recv(a->ep, many, 1, NULL, 1000, NULL), -FI_EINVAL);
	if (a->info->ep_attr->max_msg_size < SIZE_MAX)
		CHECK_EQ(fi_send(a->ep, many,
				 a->info->ep_attr->max_msg_size + 1, NULL,
				 a->peer, NULL),
			 -FI_EMSGSIZE);
	exchange(a, b, 8);
	CHECK_EQ(a->events_added, 0);
}

static void truncate_one(size_t len, size_t room, bool expected)
{
	uint8_t *in = scratch(len);
	struct op *rx = expected ? post_recv(b, in, room) : NULL;
	struct op *tx = post_send(a, pattern(len, 5), len);

	note_case("%zu bytes into %zu, expected %d", len, room, expected);
	if (!expected) {
		settle_ms(2);
		rx = post_recv(b, in, room);
	}
	CHECK_EQ(op_wait(rx), FI_ETRUNC);
	CHECK_EQ(rx->entry.len, room);
	CHECK_EQ(rx->entry.olen, len - room);
	CHECK_PATTERN(in, room, 5);
	CHECK(all_zero(in + room, len - room));
	op_ok(tx);
}

static void truncation_leaves_the_endpoint_usable(void **state)
{
	PAIR();
	for (int expected = 0; expected < 2; expected++) {
		truncate_one(100, 0, expected);
		truncate_one(100, 99, expected);
		truncate_one(30000, 5000, expected);
		truncate_one(LARGE_LEN, 0, expected);
		truncate_one(LARGE_LEN, 100, expected);
		truncate_one(LARGE_LEN, LARGE_LEN - 1, expected);
	}
	exchange(a, b, 100);
}

static void cancel_takes_only_the_named_receive(void **state)
{
	struct op *first, *second, *tagged;

	PAIR();
	first = post_recv(b, scratch(8), 8);
	second = post_recv(b, scratch(8), 8);
	tagged = post_trecv(b, scratch(8), 8, 1);
	MUST(fi_cancel(&b->ep->fid, first));
	MUST(fi_cancel(&b->ep->fid, tagged));
	CHECK_EQ(op_wait(first), FI_ECANCELED);
	CHECK_EQ(op_wait(tagged), FI_ECANCELED);
	CHECK_EQ(tagged->entry.flags, FI_TAGGED | FI_RECV);
	op_ok(post_send(a, "12345678", 8));
	op_ok(second);
	/* Too late: the harness would catch a second completion. */
	fi_cancel(&b->ep->fid, second);
	settle_ms(2);
}

static void selective_completion_reports_what_is_asked(void **state)
{
	struct op *quiet_tx, *quiet_rx, *cut;
	struct iovec iov = {scratch(8), 8};
	struct fi_msg tx = {.msg_iov = &iov, .iov_count = 1, .context = OP()};
	struct fi_msg rx = {.addr = FI_ADDR_UNSPEC, .context = OP()};

	PAIR(.cq_flags = FI_SELECTIVE_COMPLETION);
	quiet_rx = post_recv(b, scratch(8), 8);
	cut = post_recv(b, scratch(4), 4);
	POST(fi_recvmsg(b->ep, &rx, FI_COMPLETION));
	quiet_tx = post_send(a, "12345678", 8);
	tx.addr = a->peer;
	POST(fi_sendmsg(a->ep, &tx, FI_COMPLETION));
	op_ok(tx.context);
	tx.iov_count = 0;
	tx.context = OP();
	POST(fi_sendmsg(a->ep, &tx, 0));
	op_ok(rx.context);
	/* Errors are reported whether asked for or not. */
	CHECK_EQ(op_wait(cut), FI_ETRUNC);
	settle_ms(5);
	CHECK(!quiet_tx->done && !quiet_rx->done);
	CHECK(!((struct op *) tx.context)->done);
}

static void every_completion_level_completes(void **state)
{
	static const uint64_t levels[] = {
		FI_INJECT_COMPLETE, FI_TRANSMIT_COMPLETE, FI_DELIVERY_COMPLETE,
		FI_MATCH_COMPLETE | FI_DELIVERY_COMPLETE, FI_MORE};

	PAIR();
	for (size_t i = 0; i < 2 * UET_COUNT_OF(levels); i++) {
		size_t len = i % 2 ? LARGE_LEN : 100;
		struct iovec iov = {pattern(len, i), len};
		struct fi_msg msg = {&iov, NULL, 1, a->peer, OP(), 0};
		uint8_t *in = scratch(len);
		struct op *rx = post_recv(b, in, len);

		note_case("case %zu", i);
		POST(fi_sendmsg(a->ep, &msg, levels[i / 2]));
		op_ok(msg.context);
		memset(iov.iov_base, 0, len);
		op_ok(rx);
		CHECK_PATTERN(in, len, i);
	}
}

static void match_complete_waits_for_the_receive(void **state)
{
	struct iovec iov = {pattern(100, 0), 100};
	struct op *tx = OP();
	struct fi_msg msg = {.msg_iov = &iov, .iov_count = 1, .context = tx};

	PAIR();
	msg.addr = a->peer;
	POST(fi_sendmsg(a->ep, &msg, FI_MATCH_COMPLETE));
	settle_ms(20);
	CHECK(!tx->done);
	CHECK_EQ(op_ok(post_recv(b, scratch(100), 100))->len, 100);
	op_ok(tx);
}

static void sends_to_self_arrive(void **state)
{
	PAIR();
	a->peer = node_insert(a, &a->name);
	for (size_t i = 0; i < test_length_count; i++)
		exchange(a, a, test_lengths[i]);
}

static void a_full_queue_pushes_back_and_drains(void **state)
{
	uint64_t sent = 0, got = 0;

	PAIR(.raw = true);
	/* Nobody receives, so the provider has to say stop at some point. */
	for (ssize_t ret = 0; !ret; sent += !ret) {
		ret = fi_inject(a->ep, &sent, sizeof(sent), a->peer);
		CHECK(!ret || ret == -FI_EAGAIN);
		CHECK_BELOW(sent, 10000000);
	}
	b->raw = false;
	for (struct op *rx = OP(); sent > 0; sent--) {
		uint64_t value;

		rx->done = false;
		POST(fi_recv(b->ep, &value, 8, NULL, FI_ADDR_UNSPEC, rx));
		op_ok(rx);
		CHECK_EQ(value, got++);
	}
}

SUITE(msg, SUITE_PAIR, TEST(packets_really_cross), TEST(every_length_ordered),
      TEST(every_length_unordered), TEST(receives_match_in_the_order_of_sends),
      TEST(inject_frees_the_buffer_at_once),
      TEST(remote_data_arrives_at_every_length),
      TEST(vectors_gather_and_scatter), TEST(bad_calls_are_refused),
      TEST(truncation_leaves_the_endpoint_usable),
      TEST(cancel_takes_only_the_named_receive),
      TEST(selective_completion_reports_what_is_asked),
      TEST(every_completion_level_completes),
      TEST(match_complete_waits_for_the_receive), TEST(sends_to_self_arrive),
      TEST(a_full_queue_pushes_back_and_drains))
