/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A wrong key, range, right or JobID gives an error at the initiator, changes
 * no byte on either side, and leaves both endpoints usable.
 */
#include "harness/suite.h"

#define KEY 7
#define LEN (128 * UET_KIB)
#define GUARD 4096

enum way {
	WRITE = 1,
	READ = 2,
	ATOMIC = 4,
	FETCH = 8,
	ALL_WAYS = 15
};

static uint8_t *memory; /* the region, between two guards */

static void expose(uint64_t access)
{
	memory = pattern(LEN + 2 * GUARD, 1);
	node_expose(b, memory + GUARD, LEN, access, KEY);
}

static struct op *attempt(enum way way, uint8_t *local, size_t len,
			  uint64_t offset, uint64_t key)
{
	struct op *op = OP();

	if (way == READ)
		return post_read(a, local, len, offset, key);
	if (way == FETCH)
		return post_fetch_add(a, 1, (uint64_t *) local,
				      offset + len - 8, key);
	if (way == WRITE)
		POST(fi_writedata(a->ep, local, len, NULL, 1, a->peer, offset,
				  key, op));
	else
		POST(fi_atomic(a->ep, local, len / 8, NULL, a->peer, offset,
			       key, FI_UINT64, FI_ATOMIC_WRITE, op));
	return op;
}

/* Accesses of one packet and of many, which end at `end`. */
static void expect_refusal(int ways, uint64_t end, uint64_t key,
			   const char *word)
{
	static const size_t lengths[] = {8, 40000};

	for (int way = WRITE; way <= FETCH; way *= 2) {
		for (size_t i = 0; i < 2 && (ways & way); i++) {
			size_t len = lengths[i];
			uint8_t *local = pattern(len, 2);
			struct op *op =
				attempt(way, local, len, end - len, key);

			note_case("way %d, %zu bytes", way, len);
			CHECK(op_wait(op));
			CHECK(op->entry.prov_errno);
			CHECK_TEXT(op->error_text, word);
			CHECK_PATTERN(local, len, 2);
			CHECK_PATTERN(memory, LEN + 2 * GUARD, 1);
		}
	}
	CHECK_EQ(b->events_added, 0);
}

static void expect_usable(void)
{
	uint8_t *in = scratch(LEN);

	node_expose(b, scratch(LEN), LEN, ACCESS_REMOTE, 1000);
	op_ok(post_write(a, pattern(LEN, 3), LEN, 0, 1000));
	op_ok(post_read(a, in, LEN, 0, 1000));
	CHECK_PATTERN(in, LEN, 3);
	exchange(a, b, 100);
	exchange(b, a, 100);
}

static void wrong_key(void **state)
{
	PAIR();
	expose(ACCESS_REMOTE);
	expect_refusal(ALL_WAYS, LEN, KEY + 1, "key");
	expect_refusal(ALL_WAYS, LEN, KEY | UINT64_C(1) << 63, "key");
	expect_usable();
}

static void wrong_key_on_ordered_traffic(void **state)
{
	PAIR(.order = FI_ORDER_RMA_WAW | FI_ORDER_ATOMIC_WAW | FI_ORDER_SAW);
	expose(ACCESS_REMOTE);
	expect_refusal(ALL_WAYS, LEN, KEY + 1, "key");
	expect_usable();
}

static void closed_region(void **state)
{
	PAIR();
	expose(ACCESS_REMOTE);
	op_ok(post_read(a, scratch(8), 8, 0, KEY));
	MUST(fi_close(b->owned[--b->owned_count]));
	expect_refusal(ALL_WAYS, LEN, KEY, "key");
	expect_usable();
}

static void wrong_range(void **state)
{
	PAIR();
	expose(ACCESS_REMOTE);
	/* Most packets of these lie inside the region. */
	expect_refusal(ALL_WAYS, LEN + 8, KEY, "region");
	expect_refusal(ALL_WAYS, UINT64_C(1) << 32 | 65536, KEY, "region");
	/* The offset is just below 2^64, so that offset + length wraps. */
	expect_refusal(ALL_WAYS, 0, KEY, "region");
	expect_usable();
}

static void no_right_to_write(void **state)
{
	PAIR();
	expose(FI_REMOTE_READ);
	expect_refusal(WRITE | ATOMIC | FETCH, LEN, KEY, "");
	expect_usable();
}

static void no_right_to_read(void **state)
{
	PAIR();
	expose(FI_REMOTE_WRITE);
	expect_refusal(READ | FETCH, LEN, KEY, "");
	expect_usable();
}

static void no_remote_right_at_all(void **state)
{
	PAIR();
	expose(FI_SEND | FI_RECV | FI_READ | FI_WRITE);
	expect_refusal(ALL_WAYS, LEN, KEY, "");
	expect_usable();
}

static void a_failed_inject_is_reported(void **state)
{
	PAIR();
	POST(fi_inject_write(a->ep, "x", 1, a->peer, 0, KEY));
	CHECK(node_next_event(a)->entry.err);
	expect_usable();
}

static void wrong_job(void **state)
{
	struct node_options ours = {.job_id = 0x010203};
	struct node_options theirs = {.job_id = 0x030201};
	struct node *colleague, *outsider;
	struct op *rx;

	pair_open_each(&theirs, &ours);
	expose(ACCESS_REMOTE);
	expect_refusal(ALL_WAYS, LEN, KEY, "JobID");
	rx = post_trecv(b, memory + GUARD, LEN, 1);
	CHECK(op_wait(post_tsend(a, scratch(100), 100, 1)));
	CHECK(op_wait(post_tsend(a, scratch(LEN), LEN, 1)));
	CHECK(!rx->done);
	CHECK_PATTERN(memory, LEN + 2 * GUARD, 1);

	/* Each can still talk within its own job. */
	outsider = a;
	colleague = node_open_beside_a();
	a->options.job_id = ours.job_id;
	a = node_open_beside_a();
	a->peer = node_insert(a, &b->name);
	b->peer = node_insert(b, &a->name);
	expect_usable();
	outsider->peer = node_insert(outsider, &colleague->name);
	exchange(outsider, colleague, 100);
}

static void a_region_can_belong_to_one_job(void **state)
{
	uint8_t job[] = {9, 9, 9};
	struct iovec iov = {NULL, LEN};
	struct fi_mr_attr attr = {.mr_iov = &iov,
				  .iov_count = 1,
				  .access = ACCESS_REMOTE,
				  .requested_key = KEY,
				  .auth_key_size = sizeof(job),
				  .auth_key = job};
	struct fid_mr *mr;

	PAIR(.job_id = 0x050505, .version = FI_VERSION(1, 17));
	memory = pattern(LEN + 2 * GUARD, 1);
	iov.iov_base = memory + GUARD;
	MUST(fi_mr_regattr(b->domain, &attr, 0, &mr));
	node_own(b, &mr->fid);
	expect_refusal(ALL_WAYS, LEN, KEY, "JobID");
	memset(job, 5, sizeof(job));
	attr.requested_key++;
	MUST(fi_mr_regattr(b->domain, &attr, 0, &mr));
	node_own(b, &mr->fid);
	op_ok(post_read(a, scratch(8), 8, 0, KEY + 1));
}

static void a_closed_endpoint_refuses(void **state)
{
	struct node *gone;

	PAIR();
	gone = node_open_beside_a();
	b->peer = node_insert(b, &gone->name);
	node_close(gone);
	CHECK(op_wait(post_send(b, "x", 1)));
	CHECK(op_wait(post_send(b, scratch(LARGE_LEN), LARGE_LEN)));
	b->peer = node_insert(b, &a->name);
	expect_usable();
}

static void a_use_once_region_admits_one_access(void **state)
{
	static const size_t lengths[] = {8, 40000};
	uint64_t key = KEY;

	PAIR();
	memory = scratch(LEN);
	for (int way = WRITE; way <= FETCH; way *= 2) {
		for (size_t i = 0; i < 2; i++, key++) {
			size_t len = lengths[i];
			struct fid_mr *mr;

			note_case("way %d, %zu bytes", way, len);
			MUST(fi_mr_reg(b->domain, memory, LEN, ACCESS_REMOTE, 0,
				       key, FI_UET_MR_USE_ONCE, &mr, NULL));
			node_own(b, &mr->fid);
			/* An access that is refused does not use it up. */
			CHECK(op_wait(
				attempt(way, scratch(len), len, LEN, key)));
			op_ok(attempt(way, pattern(len, key), len, 0, key));
			if (way == WRITE || way == ATOMIC)
				CHECK_PATTERN(memory, len, key);
			memset(memory, 0, LEN);
			for (int again = WRITE; again <= FETCH; again *= 2)
				CHECK(op_wait(attempt(again, pattern(len, 1),
						      len, 0, key)));
			CHECK(all_zero(memory, LEN));
		}
	}
}

SUITE(access, SUITE_PAIR, TEST(wrong_key), TEST(wrong_key_on_ordered_traffic),
      TEST(closed_region), TEST(wrong_range), TEST(no_right_to_write),
      TEST(no_right_to_read), TEST(no_remote_right_at_all),
      TEST(a_failed_inject_is_reported), TEST(wrong_job),
      TEST(a_region_can_belong_to_one_job), TEST(a_closed_endpoint_refuses),
      TEST(a_use_once_region_admits_one_access))
