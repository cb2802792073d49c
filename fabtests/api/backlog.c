/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What peers may add to a completion queue that nobody reads. */
#include "harness/suite.h"

#define KEY 1
/* As the manual states it. */
#define PEER_LIMIT (1 << 18)
/* More than a sender has under way when the target stops it. */
#define BEYOND 20000

static struct fid_cntr *arrived;
static size_t posted, taken;

static void count_arrivals(struct node *node)
{
	arrived = node_counter(node, FI_RECV | FI_REMOTE_WRITE);
}

static void open_pair(void)
{
	struct node_options target = {.caps = CAPS_DATA | FI_RMA_EVENT,
				      .raw = true,
				      .before_enable = count_arrivals};

	pair_open_each(&(struct node_options){0}, &target);
	node_expose(b, scratch(8), 8, ACCESS_REMOTE, KEY);
	posted = taken = 0;
}

static ssize_t write_with_data(void)
{
	return fi_inject_writedata(a->ep, NULL, 0, posted, a->peer, 0, KEY);
}

static ssize_t send_with_data(void)
{
	return fi_injectdata(a->ep, NULL, 0, posted, a->peer);
}

/* As many as the sender's queue takes. */
static void post_up_to(size_t total, ssize_t (*post)(void))
{
	ssize_t ret = 0;

	while (posted < total && !(ret = post()))
		posted++;
	CHECK(!ret || ret == -FI_EAGAIN);
}

/* Reads what the target's queue holds, and ticks each entry off in `seen`. */
static void take_entries(uint8_t *seen)
{
	struct fi_cq_tagged_entry entries[64];
	ssize_t count;

	while ((count = fi_cq_read(b->rx_cq, entries, UET_COUNT_OF(entries))) !=
	       -FI_EAGAIN) {
		CHECK(count > 0);
		for (ssize_t i = 0; i < count; i++, taken++) {
			CHECK_BELOW(entries[i].data, posted);
			CHECK(!(entries[i].flags & FI_MULTI_RECV));
			CHECK_EQ(seen[entries[i].data]++, 0);
		}
	}
}

static void flood(ssize_t (*post)(void))
{
	const size_t total = PEER_LIMIT + BEYOND;
	uint8_t *seen = scratch(total);
	struct node *other;
	size_t full_bytes;

	for (struct waiter waiter = {.place = HERE};
	     fi_cntr_read(arrived) < PEER_LIMIT; wait_turn(&waiter))
		post_up_to(total, post);
	for (int ms = 0; ms < 100; ms++) {
		post_up_to(total, post);
		settle_ms(1);
	}
	CHECK_EQ(fi_cntr_read(arrived), PEER_LIMIT);

	/* The target can still send, and serve others with what adds no entry.
	 */
	other = node_open_beside_a();
	other->peer = node_insert(other, &b->name);
	op_ok(post_read(other, scratch(8), 8, 0, KEY));
	POST(fi_inject(b->ep, NULL, 0, b->peer));
	op_ok(post_recv(a, NULL, 0));

	full_bytes = memory_bytes("VmRSS");
	for (struct waiter waiter = {.place = HERE}; taken < total;
	     wait_turn(&waiter)) {
		post_up_to(total, post);
		take_entries(seen);
	}
	CHECK_EQ(a->events_added, 0);
	if (memory_is_measurable())
		CHECK_BELOW(memory_bytes("VmRSS"),
			    full_bytes -
				    PEER_LIMIT *
					    sizeof(struct fi_cq_tagged_entry));
}

static void writes_with_data_wait_for_room(void **state)
{
	open_pair();
	flood(write_with_data);
}

/* Empty messages never use the buffer up. */
static void messages_for_a_multi_receive_wait_for_room(void **state)
{
	struct iovec iov = {scratch(4096), 4096};

	open_pair();
	POST(fi_recvmsg(
		b->ep, &(struct fi_msg){&iov, NULL, 1, FI_ADDR_UNSPEC, NULL, 0},
		FI_MULTI_RECV));
	flood(send_with_data);
}

/* A program that follows its counters need never read its own entries. */
static void the_applications_entries_hold_nobody_up(void **state)
{
	struct fi_cq_tagged_entry entry;
	uint8_t context;

	open_pair();
	for (size_t i = 0; i <= PEER_LIMIT; i++) {
		MUST(fi_recv(b->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, &context));
		MUST(fi_cancel(&b->ep->fid, &context));
	}
	POST(write_with_data());
	WAIT_UNTIL(fi_cntr_read(arrived) == 1);
	for (size_t i = 0; i <= PEER_LIMIT; i++)
		CHECK_EQ(fi_cq_readerr(b->rx_cq, &(struct fi_cq_err_entry){0},
				       0),
			 1);
	CHECK_EQ(fi_cq_read(b->rx_cq, &entry, 1), 1);
	CHECK(entry.flags & FI_REMOTE_CQ_DATA);
}

SUITE(backlog, SUITE_PAIR, TEST(writes_with_data_wait_for_room),
      TEST(messages_for_a_multi_receive_wait_for_room),
      TEST(the_applications_entries_hold_nobody_up))
