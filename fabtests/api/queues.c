/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Queues and blocking: fi_cq(3), fi_eq(3) and fi_poll(3). */
#include <poll.h>
#include <pthread.h>

#include "harness/suite.h"

static struct fi_cq_attr wanted_cq;
static struct fid_cq *shared_cq;

/* An endpoint beside `a`, in its domain and with its address vector. */
static struct fid_ep *open_with_shared_cq(void)
{
	struct fid_ep *ep;

	MUST(fi_cq_open(a->domain, &wanted_cq, &shared_cq, NULL));
	node_own(a, &shared_cq->fid);
	MUST(fi_endpoint(a->domain, a->info, &ep, NULL));
	node_own(a, &ep->fid);
	MUST(fi_ep_bind(ep, &a->av->fid, 0));
	MUST(fi_ep_bind(ep, &shared_cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_enable(ep));
	return ep;
}

static void each_format_writes_its_own_size(void **state)
{
	static const size_t sizes[] = {
		[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
		[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
		[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry)};

	PAIR();
	for (int format = FI_CQ_FORMAT_CONTEXT; format <= FI_CQ_FORMAT_TAGGED;
	     format++) {
		uint8_t *entries = scratch(256), *context = scratch(1);
		size_t size = sizes[format];
		struct fid_ep *ep;

		wanted_cq = (struct fi_cq_attr){.format = format};
		ep = open_with_shared_cq();
		POST(fi_send(ep, NULL, 0, NULL, a->peer, context));
		WAIT_UNTIL(fi_cq_read(shared_cq, entries, 4) == 1);
		CHECK(((struct fi_cq_entry *) entries)->op_context == context);
		CHECK(all_zero(entries + size, 256 - size));
	}
}

/* Open MPI asks for 100 entries and posts without regard to that. */
static void a_small_queue_never_overruns(void **state)
{
	enum {
		COUNT = 3000
	};
	struct fi_cq_entry entries[7];
	uint8_t *contexts = scratch(COUNT);
	struct fid_ep *ep;

	PAIR();
	wanted_cq = (struct fi_cq_attr){4, .format = FI_CQ_FORMAT_CONTEXT};
	ep = open_with_shared_cq();
	for (size_t i = 0; i < COUNT; i++)
		POST(fi_send(ep, NULL, 0, NULL, a->peer, &contexts[i]));
	for (size_t got = 0; got < COUNT;) {
		ssize_t count;

		WAIT_UNTIL((count = fi_cq_read(shared_cq, entries, 7)) !=
			   -FI_EAGAIN);
		CHECK(count > 0);
		for (ssize_t i = 0; i < count; i++, got++)
			CHECK_EQ(++*(uint8_t *) entries[i].op_context, 1);
	}
}

static void error_entries_keep_to_the_callers_buffer(void **state)
{
	uint8_t *room = scratch(128);
	struct fi_cq_err_entry error = {.err_data = room, .err_data_size = 64};
	struct fi_cq_tagged_entry entry;
	char *text = scratch(32);

	PAIR(.raw = true);
	CHECK_EQ(fi_cq_readerr(a->tx_cq, &error, 0), -FI_EAGAIN);
	post_write(a, "x", 1, 0, 404);
	WAIT_UNTIL(fi_cq_read(a->tx_cq, &entry, 1) == -FI_EAVAIL);
	CHECK_EQ(fi_cq_readerr(a->tx_cq, &error, 0), 1);
	CHECK_EQ(error.flags, FI_RMA | FI_WRITE);
	CHECK(error.err_data == room && error.err_data_size <= 64);
	CHECK(all_zero(room + 64, 64));
	CHECK(fi_cq_strerror(a->tx_cq, error.prov_errno, room, text, 16));
	CHECK(text[0] && all_zero((uint8_t *) text + 15, 17));
	CHECK(fi_cq_strerror(a->tx_cq, error.prov_errno, NULL, NULL, 0));
	CHECK_EQ(fi_cq_read(a->tx_cq, &entry, 1), -FI_EAGAIN);
}

/* Some callers leave err_data uninitialised when they expect only a miss. */
static void a_miss_leaves_the_callers_buffer_alone(void **state)
{
	char stale[] = "stale";
	struct fi_cq_err_entry error = {.err_data = stale,
					.err_data_size = sizeof(stale)};
	struct fi_cq_tagged_entry entry;

	PAIR(.raw = true);
	post_trecv_flags(b, OP(), NULL, 0, 1, FI_PEEK);
	WAIT_UNTIL(fi_cq_read(b->rx_cq, &entry, 1) == -FI_EAVAIL);
	CHECK_EQ(fi_cq_readerr(b->rx_cq, &error, 0), 1);
	CHECK_EQ(error.err, FI_ENOMSG);
	CHECK_TEXT(stale, "stale");
	CHECK_EQ(error.err_data_size, 0);
	CHECK_TEXT(fi_cq_strerror(b->rx_cq, error.prov_errno, stale, NULL, 0),
		   "no further detail");
}

static void *send_later(void *unused)
{
	sleep_ms(20);
	MUST(fi_inject(a->ep, "x", 1, a->peer));
	return NULL;
}

static void *signal_later(void *unused)
{
	sleep_ms(20);
	MUST(fi_cq_signal(b->rx_cq));
	return NULL;
}

static ssize_t sleep_while(void *(*waker)(void *unused))
{
	uint64_t start_ns = now_ns();
	struct fi_cq_tagged_entry entry;
	pthread_t thread;
	ssize_t ret;

	MUST(pthread_create(&thread, NULL, waker, NULL));
	ret = fi_cq_sread(b->rx_cq, &entry, 1, NULL, 20000);
	pthread_join(thread, NULL);
	CHECK_BELOW(now_ns() - start_ns, 15 * UET_SEC);
	return ret;
}

static void sread_ends_by_entry_error_signal_or_time(void **state)
{
	static const enum fi_wait_obj waits[] = {FI_WAIT_UNSPEC, FI_WAIT_FD};
	struct fi_cq_tagged_entry entry;

	for (size_t i = 0; i < UET_COUNT_OF(waits); i++) {
		uint64_t start_ns;

		PAIR(.wait = waits[i], .raw = true);
		start_ns = now_ns();
		CHECK_EQ(fi_cq_sread(b->rx_cq, &entry, 1, NULL, 30),
			 -FI_EAGAIN);
		CHECK(now_ns() - start_ns >= 29 * UET_MS);
		CHECK_EQ(sleep_while(signal_later), -FI_EAGAIN);
		post_recv(b, scratch(1), 1);
		CHECK_EQ(sleep_while(send_later), 1);
		post_recv(b, NULL, 0);
		CHECK_EQ(sleep_while(send_later), -FI_EAVAIL);
	}
}

static void the_descriptor_wakes_and_falls_silent(void **state)
{
	struct pollfd waiting = {.events = POLLIN};
	struct fi_cq_tagged_entry entry;
	struct fid *fid;
	int wakes = 0;

	PAIR(.wait = FI_WAIT_FD, .raw = true);
	fid = &b->rx_cq->fid;
	MUST(fi_control(fid, FI_GETWAIT, &waiting.fd));
	for (int i = 0; i < 20; i++) {
		size_t len = i % 2 ? LARGE_LEN : 1;

		post_recv(b, scratch(len), len);
		post_send(a, scratch(len), len);
		while (fi_cq_read(b->rx_cq, &entry, 1) != 1)
			if (!fi_trywait(b->fabric, &fid, 1))
				CHECK_EQ(poll(&waiting, 1, 20000), 1);
	}
	/* Late acknowledgements may still wake us, but not for ever. */
	while (fi_trywait(b->fabric, &fid, 1) || poll(&waiting, 1, 20)) {
		CHECK_EQ(fi_cq_read(b->rx_cq, &entry, 1), -FI_EAGAIN);
		CHECK_BELOW(++wakes, 1000);
	}
	MUST(fi_cancel(&b->ep->fid, post_recv(b, NULL, 0)));
	CHECK_EQ(fi_trywait(b->fabric, &fid, 1), -FI_EAGAIN);
}

static void an_event_queue_carries_the_users_events(void **state)
{
	struct fi_eq_attr attr = {8, FI_WRITE, .wait_obj = FI_WAIT_FD};
	struct fi_eq_entry in, out = {.data = 5};
	struct fi_eq_err_entry error = {0};
	struct fid_eq *eq;
	uint32_t event;

	PAIR();
	MUST(fi_eq_open(a->fabric, &attr, &eq, NULL));
	node_own(a, &eq->fid);
	CHECK_EQ(fi_eq_sread(eq, &event, &in, sizeof(in), 5, 0), -FI_EAGAIN);
	CHECK_EQ(fi_eq_readerr(eq, &error, 0), -FI_EAGAIN);
	CHECK_EQ(fi_eq_write(eq, FI_NOTIFY, &out, sizeof(out), 0), sizeof(out));
	CHECK_EQ(fi_eq_read(eq, &event, &in, sizeof(in), FI_PEEK), sizeof(in));
	CHECK_EQ(fi_eq_sread(eq, &event, &in, sizeof(in), -1, 0), sizeof(in));
	CHECK(event == FI_NOTIFY && in.data == 5);
	CHECK_EQ(fi_eq_read(eq, &event, &in, sizeof(in), 0), -FI_EAGAIN);
}

SUITE(queues, SUITE_PAIR, TEST(each_format_writes_its_own_size),
      TEST(a_small_queue_never_overruns),
      TEST(error_entries_keep_to_the_callers_buffer),
      TEST(a_miss_leaves_the_callers_buffer_alone),
      TEST(sread_ends_by_entry_error_signal_or_time),
      TEST(the_descriptor_wakes_and_falls_silent),
      TEST(an_event_queue_carries_the_users_events))
