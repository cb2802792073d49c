/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What ends a blocking call: thresholds, signals and fi_cq_signal(). */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "harness/suite.h"

#define FOR_EVER (-1)

static const enum fi_wait_obj wait_kinds[] = {FI_WAIT_UNSPEC, FI_WAIT_FD,
					      FI_WAIT_YIELD};

static struct fid_cq *cq;
static struct fid_eq *eq;
static struct fid_cntr *counter;

static void open_waitables(enum fi_wait_obj kind)
{
	struct fi_cq_attr cq_attr = {.wait_obj = kind,
				     .wait_cond = FI_CQ_COND_THRESHOLD};
	struct fi_cntr_attr counter_attr = {.wait_obj = kind};
	struct fi_eq_attr eq_attr = {.wait_obj = kind};

	MUST(fi_cq_open(a->domain, &cq_attr, &cq, NULL));
	node_own(a, &cq->fid);
	MUST(fi_eq_open(a->fabric, &eq_attr, &eq, NULL));
	node_own(a, &eq->fid);
	MUST(fi_cntr_open(a->domain, &counter_attr, &counter, NULL));
	node_own(a, &counter->fid);
}

static ssize_t wait_on_cq(void)
{
	struct fi_cq_entry entry;

	return fi_cq_sread(cq, &entry, 1, NULL, FOR_EVER);
}

static ssize_t wait_on_eq(void)
{
	struct fi_eq_entry entry;
	uint32_t event;

	return fi_eq_sread(eq, &event, &entry, sizeof(entry), FOR_EVER, 0);
}

static ssize_t wait_on_counter(void)
{
	return fi_cntr_wait(counter, 1, FOR_EVER);
}

struct sleeper {
	pthread_t thread;
	ssize_t (*wait)(void);
	ssize_t result;
	bool mask_kept;
	atomic_bool started, done;
};

/* It blocks SIGUSR2, and must find its mask as it left it. */
static void *run_sleeper(void *arg)
{
	struct sleeper *sleeper = arg;
	sigset_t mask;

	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR2);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	sleeper->started = true;
	sleeper->result = sleeper->wait();
	pthread_sigmask(SIG_SETMASK, NULL, &mask);
	sleeper->mask_kept =
		sigismember(&mask, SIGUSR2) && !sigismember(&mask, SIGUSR1);
	sleeper->done = true;
	return NULL;
}

static struct sleeper *start_sleeper(ssize_t (*wait)(void))
{
	struct sleeper *sleeper = scratch(sizeof(*sleeper));

	sleeper->wait = wait;
	MUST(pthread_create(&sleeper->thread, NULL, run_sleeper, sleeper));
	WAIT_UNTIL(sleeper->started);
	return sleeper;
}

static ssize_t join_sleeper(struct sleeper *sleeper)
{
	WAIT_UNTIL(sleeper->done);
	MUST(pthread_join(sleeper->thread, NULL));
	CHECK(sleeper->mask_kept);
	return sleeper->result;
}

static void ignore_signal(int number)
{
}

static ssize_t interrupt(ssize_t (*wait)(void))
{
	struct sleeper *sleeper = start_sleeper(wait);

	MUST(pthread_kill(sleeper->thread, SIGUSR2));
	settle_ms(10);
	CHECK(!sleeper->done);
	/* Again and again, as the first may come before the wait. */
	WAIT_UNTIL(sleeper->done || pthread_kill(sleeper->thread, SIGUSR1));
	return join_sleeper(sleeper);
}

static void a_signal_ends_every_kind_of_wait(void **state)
{
	struct sigaction action = {.sa_handler = ignore_signal,
				   .sa_flags = SA_RESTART};

	MUST(sigaction(SIGUSR1, &action, NULL));
	MUST(sigaction(SIGUSR2, &action, NULL));
	PAIR();
	for (size_t i = 0; i < UET_COUNT_OF(wait_kinds); i++) {
		note_case("wait object %d", wait_kinds[i]);
		open_waitables(wait_kinds[i]);
		CHECK_EQ(interrupt(wait_on_cq), -FI_EAGAIN);
		CHECK_EQ(interrupt(wait_on_eq), -FI_EAGAIN);
		CHECK_EQ(interrupt(wait_on_counter), -FI_EINTR);
	}
}

/* A thread that waits in the provider holds a descriptor to be woken by. */
static void one_call_wakes_every_thread(void **state)
{
	struct sleeper *sleepers[3];
	size_t descriptors;

	PAIR();
	open_waitables(FI_WAIT_UNSPEC);
	descriptors = count_descriptors();
	for (size_t i = 0; i < UET_COUNT_OF(sleepers); i++)
		sleepers[i] = start_sleeper(wait_on_cq);
	WAIT_UNTIL(count_descriptors() >= descriptors + UET_COUNT_OF(sleepers));
	MUST(fi_cq_signal(cq));
	for (size_t i = 0; i < UET_COUNT_OF(sleepers); i++)
		CHECK_EQ(join_sleeper(sleepers[i]), -FI_EAGAIN);

	/* With nobody waiting, it ends the next wait and no other. */
	MUST(fi_cq_signal(cq));
	CHECK_EQ(wait_on_cq(), -FI_EAGAIN);
	sleepers[0] = start_sleeper(wait_on_cq);
	settle_ms(10);
	CHECK(!sleepers[0]->done);
	MUST(fi_cq_signal(cq));
	CHECK_EQ(join_sleeper(sleepers[0]), -FI_EAGAIN);
}

static const void *condition;

static ssize_t wait_for_condition(void)
{
	struct fi_cq_entry entries[4];

	return fi_cq_sread(cq, entries, UET_COUNT_OF(entries), condition,
			   FOR_EVER);
}

static void a_threshold_is_the_condition_itself(void **state)
{
	struct sleeper *sleeper;
	struct fid_ep *ep;
	size_t one = 1;

	PAIR();
	open_waitables(FI_WAIT_UNSPEC);
	MUST(fi_endpoint(a->domain, a->info, &ep, NULL));
	node_own(a, &ep->fid);
	MUST(fi_ep_bind(ep, &a->av->fid, 0));
	MUST(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_enable(ep));

	condition = (const void *) 2;
	sleeper = start_sleeper(wait_for_condition);
	POST(fi_send(ep, NULL, 0, NULL, a->peer, NULL));
	settle_ms(10);
	CHECK(!sleeper->done);
	POST(fi_send(ep, NULL, 0, NULL, a->peer, NULL));
	CHECK_EQ(join_sleeper(sleeper), 2);

	/* Whoever passes a pointer is not left waiting. */
	condition = &one;
	POST(fi_send(ep, NULL, 0, NULL, a->peer, NULL));
	CHECK_EQ(join_sleeper(start_sleeper(wait_for_condition)), 1);
}

SUITE(waiting, SUITE_PAIR, TEST(a_signal_ends_every_kind_of_wait),
      TEST(one_call_wakes_every_thread),
      TEST(a_threshold_is_the_condition_itself))
