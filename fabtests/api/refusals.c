/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Calls that cannot work fail at once, and change nothing. */
#include <rdma/fi_collective.h>

#include "harness/suite.h"
#include "ofi/compat.h"

#define KEY 7

/* Each table is its size, followed by functions. */
static void expect_full_table(const char *name, const size_t *table)
{
	note_case("%s", name);
	CHECK(table);
	for (size_t at = sizeof(*table); at < *table;
	     at += sizeof(void (*)(void)))
		CHECK(!all_zero((const uint8_t *) table + at,
				sizeof(void (*)(void))));
}

#define EXPECT_FULL(table) expect_full_table(#table, (const size_t *) (table))
#define EXPECT_FULL_OBJECT(object)              \
	do {                                    \
		EXPECT_FULL((object)->fid.ops); \
		EXPECT_FULL((object)->ops);     \
	} while (0)

static void every_slot_of_every_table_can_be_called(void **state)
{
	struct fid_cntr *counter;
	struct fid_stx *stx;
	struct fid_eq *eq;

	PAIR();
	counter = node_counter(a, 0);
	MUST(fi_eq_open(a->fabric, &(struct fi_eq_attr){0}, &eq, NULL));
	node_own(a, &eq->fid);
	MUST(fi_stx_context(a->domain, NULL, &stx, NULL));
	node_own(a, &stx->fid);
	EXPECT_FULL_OBJECT(a->fabric);
	EXPECT_FULL_OBJECT(a->domain);
	EXPECT_FULL_OBJECT(a->av);
	EXPECT_FULL_OBJECT(a->tx_cq);
	EXPECT_FULL_OBJECT(a->ep);
	EXPECT_FULL_OBJECT(counter);
	EXPECT_FULL_OBJECT(eq);
	EXPECT_FULL_OBJECT(stx);
	EXPECT_FULL(a->info->nic->fid.ops);
	EXPECT_FULL(node_expose(a, scratch(1), 1, FI_SEND, KEY)->fid.ops);
	EXPECT_FULL(a->domain->mr);
	EXPECT_FULL(a->ep->cm);
	EXPECT_FULL(a->ep->msg);
	EXPECT_FULL(a->ep->rma);
	EXPECT_FULL(a->ep->tagged);
	EXPECT_FULL(a->ep->atomic);
	EXPECT_FULL(a->ep->collective);
	CHECK_EQ(fi_barrier(a->ep, 0, NULL), -FI_ENOSYS);
}

/* Beside `a`, with one of its queues and perhaps a counter. */
static struct fid_ep *open_with(uint64_t queued, struct fid_cntr *counter,
				uint64_t counted)
{
	struct fid_ep *ep;

	MUST(fi_endpoint(a->domain, a->info, &ep, NULL));
	node_own(a, &ep->fid);
	MUST(fi_ep_bind(ep, &a->av->fid, 0));
	MUST(fi_ep_bind(ep, &a->tx_cq->fid, queued));
	if (counter)
		MUST(fi_ep_bind(ep, &counter->fid, counted));
	MUST(fi_enable(ep));
	return ep;
}

static void an_operation_needs_a_queue_or_a_counter(void **state)
{
	struct fid_cntr *counter;
	struct fid_ep *ep;
	uint64_t word = 1;
	struct op *rx;

	PAIR();
	ep = open_with(FI_TRANSMIT, NULL, 0);
	CHECK_EQ(fi_recv(ep, &word, 8, NULL, FI_ADDR_UNSPEC, NULL), -FI_ENOCQ);
	CHECK_EQ(fi_trecv(ep, &word, 8, NULL, FI_ADDR_UNSPEC, 0, 0, NULL),
		 -FI_ENOCQ);

	counter = node_counter(a, 0);
	ep = open_with(FI_RECV, counter, FI_WRITE);
	CHECK_EQ(fi_send(ep, &word, 8, NULL, a->peer, NULL), -FI_ENOCQ);
	CHECK_EQ(fi_tsend(ep, &word, 8, NULL, a->peer, 0, NULL), -FI_ENOCQ);
	CHECK_EQ(fi_read(ep, &word, 8, NULL, a->peer, 0, KEY, NULL), -FI_ENOCQ);
	CHECK_EQ(fi_fetch_atomic(ep, &word, 1, NULL, &word, NULL, a->peer, 0,
				 KEY, FI_UINT64, FI_SUM, NULL),
		 -FI_ENOCQ);

	/* What a counter reports, or nobody waits for, still works. */
	node_expose(b, scratch(8), 8, ACCESS_REMOTE, KEY);
	POST(fi_write(ep, &word, 8, NULL, a->peer, 0, KEY, NULL));
	WAIT_UNTIL(fi_cntr_read(counter) == 1);
	rx = post_recv(b, scratch(8), 8);
	POST(fi_inject(ep, &word, 8, a->peer));
	op_ok(rx);
}

static void an_initiator_is_no_target_for_writes(void **state)
{
	struct node_options initiator = {.caps = FI_RMA | FI_ATOMIC | FI_READ};
	uint64_t *target, old;

	pair_open_each(&(struct node_options){0}, &initiator);
	target = scratch(sizeof(*target));
	node_expose(b, target, sizeof(*target), ACCESS_REMOTE, KEY);
	CHECK_EQ(op_wait(post_write(a, "x", 1, 0, KEY)), FI_EOPNOTSUPP);
	CHECK_EQ(op_wait(post_fetch_add(a, 1, &old, 0, KEY)), FI_EOPNOTSUPP);
	CHECK_EQ(*target, 0);
	/* The NCCL plugin flushes by a read from such an endpoint to itself. */
	b->peer = node_insert(b, &b->name);
	op_ok(post_read(b, &old, 8, 0, KEY));
}

static void device_memory_needs_the_cuda_api(void **state)
{
	bool permitted = false;

	pair_open_each(&(struct node_options){0},
		       &(struct node_options){.caps = FI_MSG | FI_HMEM,
					      .mr_mode = FI_MR_HMEM});
	MUST(fi_setopt(&a->ep->fid, FI_OPT_ENDPOINT,
		       UET_FI_OPT_CUDA_API_PERMITTED, &permitted,
		       sizeof(permitted)));
	CHECK_EQ(fi_setopt(&b->ep->fid, FI_OPT_ENDPOINT,
			   UET_FI_OPT_CUDA_API_PERMITTED, &permitted,
			   sizeof(permitted)),
		 -FI_EOPNOTSUPP);
}

SUITE(refusals, SUITE_PAIR, TEST(every_slot_of_every_table_can_be_called),
      TEST(an_operation_needs_a_queue_or_a_counter),
      TEST(an_initiator_is_no_target_for_writes),
      TEST(device_memory_needs_the_cuda_api))
