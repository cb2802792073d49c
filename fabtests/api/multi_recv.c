/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* FI_MULTI_RECV: one buffer takes many messages. */
#include "harness/suite.h"

#define MIN_FREE 16384

static void set_min_free(struct node *node)
{
	size_t value = MIN_FREE, len = sizeof(value);

	MUST(fi_setopt(&node->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV,
		       &value, len));
	value = 0;
	MUST(fi_getopt(&node->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV,
		       &value, &len));
	CHECK_EQ(value, MIN_FREE);
}

static void open_pair(uint64_t cq_flags)
{
	struct node_options sender = {.caps = FI_MSG};
	struct node_options receiver = {.caps = FI_MSG | FI_MULTI_RECV,
					.cq_flags = cq_flags,
					.raw = true,
					.before_enable = set_min_free};

	pair_open_each(&sender, &receiver);
}

/* The buffer is its own context. */
static uint8_t *post_buffer(size_t len)
{
	struct iovec iov = {scratch(len), len};
	struct fi_msg msg = {&iov, NULL, 1, FI_ADDR_UNSPEC, iov.iov_base, 0};

	POST(fi_recvmsg(b->ep, &msg, FI_MULTI_RECV));
	return iov.iov_base;
}

static struct fi_cq_tagged_entry next_entry(void)
{
	struct fi_cq_tagged_entry entry;
	ssize_t ret;

	WAIT_UNTIL((ret = fi_cq_read(b->rx_cq, &entry, 1)) != -FI_EAGAIN);
	CHECK_EQ(ret, 1);
	return entry;
}

static size_t length_of(size_t message)
{
	return 8 + message * 997 % (MIN_FREE - 8);
}

static void fill_buffers(bool expected)
{
	enum {
		COUNT = 60,
		BUFFER_LEN = 100000
	};
	uint8_t *buffer = expected ? post_buffer(BUFFER_LEN) : NULL;
	size_t used = 0, released = 0;

	for (size_t i = 0; i < COUNT; i++)
		post_send(a, pattern(length_of(i), i), length_of(i));
	if (!expected) {
		settle_ms(10);
		buffer = post_buffer(BUFFER_LEN);
	}
	for (size_t got = 0; got < COUNT;) {
		struct fi_cq_tagged_entry entry = next_entry();

		CHECK(entry.op_context == buffer);
		if (entry.flags & FI_RECV) {
			size_t at = (uint8_t *) entry.buf - buffer;

			CHECK(at >= used && at + entry.len <= BUFFER_LEN);
			CHECK_EQ(entry.len, length_of(got));
			CHECK_PATTERN(entry.buf, entry.len, got++);
			used = at + entry.len;
		}
		if (entry.flags & FI_MULTI_RECV) {
			/* Less what the provider may lose to alignment. */
			CHECK_BELOW(BUFFER_LEN - used, MIN_FREE + 64);
			buffer = post_buffer(BUFFER_LEN);
			used = 0;
			released++;
		}
	}
	CHECK(released >= 4);
}

static void expected_messages_fill_buffers(void **state)
{
	open_pair(0);
	fill_buffers(true);
}

static void waiting_messages_fill_buffers(void **state)
{
	open_pair(0);
	fill_buffers(false);
}

/* The small message completes first, yet the large one still writes. */
static void release_comes_after_every_message(void **state)
{
	size_t messages = 0;
	uint8_t *buffer;

	open_pair(0);
	buffer = post_buffer(LARGE_LEN + MIN_FREE + 500);
	post_send(a, pattern(LARGE_LEN, 1), LARGE_LEN);
	post_send(a, pattern(1000, 2), 1000);
	for (uint64_t flags = 0; !(flags & FI_MULTI_RECV);) {
		flags = next_entry().flags;
		messages += !!(flags & FI_RECV);
	}
	CHECK_EQ(messages, 2);
	CHECK_PATTERN(buffer, LARGE_LEN, 1);
}

static void release_is_reported_even_if_unasked(void **state)
{
	open_pair(FI_SELECTIVE_COMPLETION);
	post_buffer(MIN_FREE + 2500);
	for (int i = 0; i < 3; i++)
		post_send(a, scratch(1000), 1000);
	CHECK(next_entry().flags & FI_MULTI_RECV);
}

static void a_partly_used_buffer_can_be_cancelled(void **state)
{
	struct fi_cq_err_entry error = {0};
	uint8_t *buffer;

	open_pair(0);
	buffer = post_buffer(100000);
	post_send(a, scratch(1000), 1000);
	CHECK_EQ(next_entry().flags, FI_MSG | FI_RECV);
	MUST(fi_cancel(&b->ep->fid, buffer));
	WAIT_UNTIL(fi_cq_readerr(b->rx_cq, &error, 0) == 1);
	CHECK_EQ(error.err, FI_ECANCELED);
	CHECK(error.op_context == buffer);
}

SUITE(multi_recv, SUITE_PAIR, TEST(expected_messages_fill_buffers),
      TEST(waiting_messages_fill_buffers),
      TEST(release_comes_after_every_message),
      TEST(release_is_reported_even_if_unasked),
      TEST(a_partly_used_buffer_can_be_cancelled))
