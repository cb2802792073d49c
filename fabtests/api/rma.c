/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes, reads and memory regions: fi_rma(3) and fi_mr(3). */
#include "harness/suite.h"

#define KEY UINT64_C(0xfff0123456789abc)
#define OFFSET 13

static uint8_t *expose(size_t len, uint64_t key)
{
	uint8_t *target = scratch(len);

	node_expose(b, target, len, ACCESS_REMOTE, key);
	return target;
}

static struct op *post_write_flags(void *bytes, size_t len, uint64_t offset,
				   uint64_t flags)
{
	struct iovec iov = {bytes, len};
	struct fi_rma_iov remote = {offset, len, KEY};
	struct fi_msg_rma msg = {&iov, NULL, 1, a->peer, &remote, 1, OP(), 77};

	POST(fi_writemsg(a->ep, &msg, flags));
	return msg.context;
}

static void write_and_read_every_length(void **state)
{
	PAIR();
	CHECK_EQ(a->info->domain_attr->mr_mode, 0);
	for (size_t i = 0; i < test_length_count; i++) {
		size_t len = test_lengths[i];
		uint8_t *target = expose(len + 2 * OFFSET, KEY + i);
		uint8_t *in = scratch(len + OFFSET);

		note_case("%zu bytes", len);
		CHECK_EQ(op_ok(post_write(a, pattern(len, i), len, OFFSET,
					  KEY + i))
				 ->flags,
			 FI_RMA | FI_WRITE);
		CHECK_EQ(op_ok(post_read(a, in, len, OFFSET, KEY + i))->flags,
			 FI_RMA | FI_READ);
		CHECK_PATTERN(target + OFFSET, len, i);
		CHECK_PATTERN(in, len, i);
		CHECK(all_zero(target, OFFSET) && all_zero(in + len, OFFSET));
		CHECK(all_zero(target + OFFSET + len, OFFSET));
	}
	CHECK_EQ(b->events_added, 0);
}

static void write_data_reports_once_and_takes_no_receive(void **state)
{
	struct op *rx;

	PAIR();
	rx = post_recv(b, scratch(8), 8);
	for (size_t i = 0; i < test_length_count; i++) {
		size_t len = test_lengths[i];
		uint8_t *target = expose(len + 1, i);
		const struct fi_cq_err_entry *event;
		struct op *tx = OP();

		note_case("%zu bytes", len);
		POST(fi_writedata(a->ep, pattern(len, i), len, NULL, KEY - i,
				  a->peer, 0, i, tx));
		event = op_ok(node_next_event(b));
		CHECK_PATTERN(target, len, i);
		CHECK_EQ(event->flags,
			 FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
		CHECK_EQ(event->data, KEY - i);
		CHECK_EQ(event->len, len);
		op_ok(tx);
	}
	CHECK_EQ(b->events_added, test_length_count);
	CHECK(!rx->done);
}

static void inject_write_frees_the_buffer_at_once(void **state)
{
	uint8_t out[1025], *target;

	PAIR(.order = FI_ORDER_RMA_WAW);
	target = expose(4096, KEY);
	pattern_fill(out, 1024, 1);
	POST(fi_inject_write(a->ep, out, 1024, a->peer, 0, KEY));
	pattern_fill(out, 1024, 2);
	POST(fi_inject_writedata(a->ep, out, 1024, 5, a->peer, 1024, KEY));
	memset(out, 0, sizeof(out));
	CHECK_EQ(op_ok(node_next_event(b))->data, 5);
	CHECK_PATTERN(target, 1024, 1);
	CHECK_PATTERN(target + 1024, 1024, 2);
	CHECK_EQ(fi_inject_write(a->ep, out, sizeof(out), a->peer, 0, KEY),
		 -FI_EMSGSIZE);
	CHECK_EQ(a->events_added, 0);
}

static void vectors_gather_and_scatter(void **state)
{
	const size_t n = 30001;
	uint8_t *out = pattern(4 * n, 1), *in = scratch(4 * n), *target;
	struct iovec gather[] = {{out, 1}, {out + 1, n - 1}, {out + n, 3 * n}};
	struct iovec scatter[] = {{in + n, 3 * n}, {NULL, 0}, {in, n}};
	struct fi_rma_iov two[] = {{0, n, KEY}, {n, 3 * n, KEY}};
	struct fi_msg_rma msg = {gather, NULL, 3, 0, two, 2, NULL, 0};
	struct op *tx = OP(), *rx = OP();

	PAIR();
	target = expose(4 * n, KEY);
	POST(fi_writev(a->ep, gather, NULL, 3, a->peer, 0, KEY, tx));
	op_ok(tx);
	POST(fi_readv(a->ep, scatter, NULL, 3, a->peer, 0, KEY, rx));
	op_ok(rx);
	CHECK_PATTERN(target, 4 * n, 1);
	MUST(memcmp(in + n, out, 3 * n));
	MUST(memcmp(in, out + 3 * n, n));
	msg.addr = a->peer;
	CHECK_EQ(a->info->tx_attr->rma_iov_limit, 1);
	CHECK_EQ(fi_writemsg(a->ep, &msg, 0), -FI_EINVAL);
}

static void a_region_may_have_several_pieces(void **state)
{
	uint8_t *low = scratch(5000), *high = scratch(9000);
	uint8_t *out = pattern(12000, 1), *in = scratch(12000);
	struct iovec pieces[] = {{high, 9000}, {low, 5000}};
	struct fid_mr *mr;
	int ret;

	PAIR();
	ret = fi_mr_regv(b->domain, pieces, 2, ACCESS_REMOTE, 0, KEY, 0, &mr,
			 NULL);
	CHECK_EQ(ret, b->info->domain_attr->mr_iov_limit > 1 ? 0 : -FI_EINVAL);
	if (ret)
		return;
	node_own(b, &mr->fid);
	op_ok(post_write(a, out, 12000, 1000, KEY));
	op_ok(post_read(a, in, 12000, 1000, KEY));
	MUST(memcmp(high + 1000, out, 8000));
	MUST(memcmp(low, out + 8000, 4000));
	CHECK_PATTERN(in, 12000, 1);
}

static void delivery_complete_means_visible(void **state)
{
	uint8_t *target;

	PAIR();
	target = expose(LARGE_LEN, KEY);
	for (int i = 0; i < 10; i++) {
		op_ok(post_write_flags(pattern(LARGE_LEN, i), LARGE_LEN, 0,
				       FI_DELIVERY_COMPLETE));
		CHECK_PATTERN(target, LARGE_LEN, i);
	}
}

static void a_fence_waits_for_earlier_operations(void **state)
{
	const size_t len = 2 * UET_MIB;
	struct fi_msg signal = {0};
	uint8_t *target;

	PAIR(.caps = CAPS_DATA | FI_FENCE, .unordered = true);
	target = expose(len, KEY);
	signal.addr = a->peer;
	for (int i = 0; i < 4; i++) {
		struct op *rx = post_recv(b, NULL, 0);

		post_write(a, pattern(len, i), len, 0, KEY);
		signal.context = OP();
		POST(fi_sendmsg(a->ep, &signal, FI_FENCE));
		op_ok(rx);
		CHECK_PATTERN(target, len, i);
	}
}

static void requested_orders_hold(void **state)
{
	enum {
		COUNT = 40,
		LEN = 9000
	};
	uint8_t *in[COUNT], *target;
	struct op *reads[COUNT], *rx;

	PAIR(.order = FI_ORDER_RMA_WAW | FI_ORDER_RMA_RAW | FI_ORDER_SAW);
	CHECK(a->info->ep_attr->max_order_waw_size >= LEN);
	CHECK(a->info->ep_attr->max_order_raw_size >= LEN);
	target = expose(COUNT * LEN, KEY);
	rx = post_recv(b, NULL, 0);
	for (size_t i = 0; i < COUNT; i++) {
		post_write(a, pattern(LEN, 99), LEN, i * LEN, KEY);
		post_write(a, pattern(LEN, i), LEN, i * LEN, KEY);
		in[i] = scratch(LEN);
		reads[i] = post_read(a, in[i], LEN, i * LEN, KEY);
	}
	post_send(a, NULL, 0);
	op_ok(rx);
	for (size_t i = 0; i < COUNT; i++)
		CHECK_PATTERN(target + i * LEN, LEN, i);
	for (size_t i = 0; i < COUNT; i++) {
		op_ok(reads[i]);
		CHECK_PATTERN(in[i], LEN, i);
	}
}

static void keys_are_unique_until_closed(void **state)
{
	uint8_t bytes[8];
	struct fid_mr *mr, *twin;

	PAIR();
	MUST(fi_mr_reg(b->domain, bytes, 8, ACCESS_REMOTE, 0, KEY, 0, &mr,
		       NULL));
	CHECK_EQ(fi_mr_key(mr), KEY);
	CHECK_EQ(fi_mr_reg(b->domain, bytes, 8, ACCESS_REMOTE, 0, KEY, 0, &twin,
			   NULL),
		 -FI_ENOKEY);
	/* The key of a region without remote access means nothing. */
	node_expose(b, bytes, 8, FI_SEND | FI_RECV, KEY);
	MUST(fi_close(&mr->fid));
	expose(8, KEY);
}

/* MPICH's dynamic windows. */
static void the_whole_address_space_can_be_exposed(void **state)
{
	uint8_t *target = scratch(5000);

	PAIR();
	node_expose(b, NULL, UINTPTR_MAX, ACCESS_REMOTE, 0);
	op_ok(post_write(a, pattern(5000, 1), 5000, (uintptr_t) target, 0));
	CHECK_PATTERN(target, 5000, 1);
}

/* As the provider picks from the offer, and as a caller that wants it all. */
static void offered_modes_work_as_answered(void **state)
{
	static const int offers[] = {
		FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
		FI_MR_ENDPOINT,
		FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY |
			FI_MR_ENDPOINT | FI_MR_RMA_EVENT,
		1 /* FI_MR_BASIC */};

	for (size_t i = 0; i < 2 * UET_COUNT_OF(offers); i++) {
		int offer = offers[i / 2];
		uint8_t *target = scratch(5000);
		struct fid_mr *mr;
		int mode;

		note_case("mr_mode %#x", (unsigned int) offer);
		PAIR(.mr_mode = offer, .insist_on_mr_mode = i % 2,
		     .version = FI_VERSION(1, 17));
		mode = b->info->domain_attr->mr_mode;
		CHECK(!(mode & ~offer));
		if (offer == 1)
			CHECK_EQ(mode, 1);
		mr = node_expose(b, target, 5000, ACCESS_REMOTE, 4);
		if (mode & FI_MR_ENDPOINT)
			MUST(fi_mr_bind(mr, &b->ep->fid, 0));
		if (mode & (FI_MR_ENDPOINT | FI_MR_RMA_EVENT))
			MUST(fi_mr_enable(mr));
		op_ok(post_write(a, pattern(4000, i), 4000,
				 mode & (FI_MR_VIRT_ADDR | 1)
					 ? (uintptr_t) target + 8
					 : 8,
				 fi_mr_key(mr)));
		CHECK_PATTERN(target + 8, 4000, i);
	}
}

SUITE(rma, SUITE_PAIR, TEST(write_and_read_every_length),
      TEST(write_data_reports_once_and_takes_no_receive),
      TEST(inject_write_frees_the_buffer_at_once),
      TEST(vectors_gather_and_scatter), TEST(a_region_may_have_several_pieces),
      TEST(delivery_complete_means_visible),
      TEST(a_fence_waits_for_earlier_operations), TEST(requested_orders_hold),
      TEST(keys_are_unique_until_closed),
      TEST(the_whole_address_space_can_be_exposed),
      TEST(offered_modes_work_as_answered))
