/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_cntr(3). */
#include <pthread.h>

#include "harness/suite.h"

#define KEY 1
#define WAIT_MS 20000
#define EVENTS_BYTES 1 /* FI_CNTR_EVENTS_BYTES of libfabric 2 */

enum {
	SENT,
	RECEIVED,
	WRITTEN,
	READ,
	REMOTE_WRITTEN,
	REMOTE_READ,
	KINDS
};

static struct fid_cntr *counters[KINDS];

static void bind_initiator(struct node *node)
{
	counters[SENT] = node_counter(node, FI_SEND);
	counters[WRITTEN] = node_counter(node, FI_WRITE);
	counters[READ] = node_counter(node, FI_READ);
}

static void bind_target(struct node *node)
{
	counters[RECEIVED] = node_counter(node, FI_RECV);
	counters[REMOTE_WRITTEN] = node_counter(node, FI_REMOTE_WRITE);
	counters[REMOTE_READ] = node_counter(node, FI_REMOTE_READ);
}

static void open_pair(void)
{
	struct node_options initiator = {.cq_flags = FI_SELECTIVE_COMPLETION,
					 .before_enable = bind_initiator};
	struct node_options target = {.caps = CAPS_DATA | FI_RMA_EVENT,
				      .before_enable = bind_target};

	pair_open_each(&initiator, &target);
	node_expose(b, scratch(LARGE_LEN), LARGE_LEN, ACCESS_REMOTE, KEY);
}

static void each_operation_counts_once_where_it_should(void **state)
{
	static const uint64_t totals[KINDS] = {3, 3, 4, 2, 4, 2};
	uint8_t *bytes = scratch(LARGE_LEN);
	uint64_t one = 1;

	open_pair();
	post_recv(b, scratch(LARGE_LEN), LARGE_LEN);
	post_recv(b, scratch(8), 8);
	post_trecv(b, NULL, 0, 1);
	post_send(a, bytes, LARGE_LEN);
	POST(fi_inject(a->ep, &one, 8, a->peer));
	post_tsend(a, NULL, 0, 1);
	post_write(a, bytes, LARGE_LEN, 0, KEY);
	post_write(a, NULL, 0, 0, KEY);
	POST(fi_inject_write(a->ep, &one, 8, a->peer, 0, KEY));
	POST(fi_inject_atomic(a->ep, &one, 1, a->peer, 0, KEY, FI_UINT64,
			      FI_SUM));
	post_read(a, scratch(LARGE_LEN), LARGE_LEN, 0, KEY);
	post_fetch_add(a, 1, scratch(8), 0, KEY);
	for (int kind = 0; kind < KINDS; kind++)
		MUST(fi_cntr_wait(counters[kind], totals[kind], WAIT_MS));
	settle_ms(10);
	for (int kind = 0; kind < KINDS; kind++) {
		note_case("counter %d", kind);
		CHECK_EQ(fi_cntr_read(counters[kind]), totals[kind]);
		CHECK_EQ(fi_cntr_readerr(counters[kind]), 0);
	}
}

static void a_counted_inject_has_the_default_level(void **state)
{
	uint64_t flags = FI_TRANSMIT | FI_MATCH_COMPLETE;
	uint8_t *in = scratch(8);

	open_pair();
	MUST(fi_control(&a->ep->fid, FI_SETOPSFLAG, &flags));
	POST(fi_tinject(a->ep, pattern(8, 1), 8, a->peer, 1));
	await_arrival(b, 1, 0);
	settle_ms(10);
	CHECK_EQ(fi_cntr_read(counters[SENT]), 0);
	op_ok(post_trecv(b, in, 8, 1));
	CHECK_PATTERN(in, 8, 1);
	MUST(fi_cntr_wait(counters[SENT], 1, WAIT_MS));
}

static void *fail_later(void *op)
{
	sleep_ms(200);
	MUST(fi_write(a->ep, "x", 1, NULL, a->peer, 0, KEY + 1, op));
	return NULL;
}

static void an_error_ends_a_wait(void **state)
{
	struct op *op = OP();
	pthread_t thread;
	int ret;

	open_pair();
	MUST(pthread_create(&thread, NULL, fail_later, op));
	ret = fi_cntr_wait(counters[WRITTEN], 1, WAIT_MS);
	pthread_join(thread, NULL);
	CHECK_EQ(ret, -FI_EAVAIL);
	CHECK_EQ(fi_cntr_readerr(counters[WRITTEN]), 1);
	CHECK_EQ(fi_cntr_read(counters[WRITTEN]), 0);
	CHECK_EQ(fi_cntr_read(counters[REMOTE_WRITTEN]), 0);
	CHECK(op_wait(op));
}

static void *add_later(void *counter)
{
	sleep_ms(10);
	MUST(fi_cntr_add(counter, 5));
	return NULL;
}

static void the_user_can_set_add_and_wait(void **state)
{
	struct fid_cntr *counter;
	pthread_t thread;

	PAIR();
	counter = node_counter(a, 0);
	MUST(fi_cntr_set(counter, 10));
	MUST(fi_cntr_wait(counter, 10, 0));
	CHECK_EQ(fi_cntr_wait(counter, 11, 0), -FI_ETIMEDOUT);
	CHECK_EQ(fi_cntr_wait(counter, 11, 5), -FI_ETIMEDOUT);
	MUST(pthread_create(&thread, NULL, add_later, counter));
	MUST(fi_cntr_wait(counter, 15, WAIT_MS));
	pthread_join(thread, NULL);
	MUST(fi_cntr_seterr(counter, 2));
	MUST(fi_cntr_adderr(counter, 3));
	CHECK_EQ(fi_cntr_readerr(counter), 5);
	CHECK_EQ(fi_cntr_read(counter), 15);
}

static void a_region_counts_its_own_writes(void **state)
{
	struct fid_cntr *counter;
	struct fid_mr *mr;

	PAIR(.caps = CAPS_DATA | FI_RMA_EVENT);
	counter = node_counter(b, 0);
	node_expose(b, scratch(8), 8, ACCESS_REMOTE, KEY + 1);
	mr = node_expose(b, scratch(LARGE_LEN), LARGE_LEN, ACCESS_REMOTE, KEY);
	MUST(fi_mr_bind(mr, &counter->fid, FI_REMOTE_WRITE));
	op_ok(post_write(a, scratch(8), 8, 0, KEY + 1));
	op_ok(post_read(a, scratch(8), 8, 0, KEY));
	op_ok(post_write(a, scratch(LARGE_LEN), LARGE_LEN, 0, KEY));
	CHECK_EQ(fi_cntr_read(counter), 1);
}

static void bind_byte_counter(struct node *node)
{
	struct fi_cntr_attr attr = {EVENTS_BYTES, .wait_obj = FI_WAIT_UNSPEC};

	MUST(fi_cntr_open(node->domain, &attr, &counters[SENT], NULL));
	node_own(node, &counters[SENT]->fid);
	MUST(fi_ep_bind(node->ep, &counters[SENT]->fid,
			FI_SEND | FI_RECV | FI_WRITE | FI_READ));
}

static void bytes_can_be_counted(void **state)
{
	struct node_options counting = {.version = fi_version(),
					.before_enable = bind_byte_counter};
	struct node_options plain = {0};

	if (FI_MAJOR(fi_version()) < 2)
		skip_because("byte counters came with libfabric 2");
	pair_open_each(&counting, &plain);
	node_expose(b, scratch(8000), 8000, ACCESS_REMOTE, KEY);
	exchange(a, b, LARGE_LEN);
	exchange(b, a, 1);
	op_ok(post_write(a, scratch(20), 20, 0, KEY));
	op_ok(post_read(a, scratch(8000), 8000, 0, KEY));
	CHECK_EQ(fi_cntr_read(counters[SENT]), LARGE_LEN + 8021);
}

SUITE(counters, SUITE_PAIR, TEST(each_operation_counts_once_where_it_should),
      TEST(a_counted_inject_has_the_default_level), TEST(an_error_ends_a_wait),
      TEST(the_user_can_set_add_and_wait), TEST(a_region_counts_its_own_writes),
      TEST(bytes_can_be_counted))
