/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A process or a thread ends while other threads are inside the provider. */
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "common.h"

#define ROUNDS sized(8, 100)
/* OPENSSL_INIT_LOAD_CRYPTO_STRINGS */
#define SOME_OPENSSL_OPTION 2

static struct node *node;
static atomic_bool stop;
static atomic_size_t polls, injects;
static pthread_t threads[3];

static void *poll_queue(void *arg)
{
	struct fi_cq_tagged_entry entry;

	for (; !stop; polls++)
		fi_cq_read(node->tx_cq, &entry, 1);
	return NULL;
}

static void *sleep_on_queue(void *arg)
{
	struct fi_cq_tagged_entry entry;

	while (!stop)
		fi_cq_sread(node->tx_cq, &entry, 1, NULL, 1);
	return NULL;
}

static void *keep_injecting(void *arg)
{
	while (!stop)
		injects += !fi_tinject(node->ep, NULL, 0, node->peer, 1);
	return NULL;
}

static void start_busy_threads(void)
{
	threads[0] = thread_start(poll_queue, NULL);
	threads[1] = thread_start(sleep_on_queue, NULL);
	threads[2] = thread_start(keep_injecting, NULL);
	while (polls < 100 || injects < 100)
		sleep_ms(1);
}

static void stop_busy_threads(void)
{
	stop = true;
	for (size_t i = 0; i < UET_COUNT_OF(threads); i++)
		MUST(pthread_join(threads[i], NULL));
}

/* Returns in rank 0. Rank 1 is the peer, and stays until rank 0 has gone. */
static void connect_or_serve(int rank)
{
	/* Longer than the test may take: exit must not wait for later posts. */
	setenv("FI_UET_LINGER", "100", 1);
	node = CONNECT(1 - rank, .wait = FI_WAIT_UNSPEC);
	if (rank == 0)
		return;
	job_await_exit(0);
	_exit(EXIT_SUCCESS);
}

/* An application that starts OpenSSL has it torn down at exit. */
static void start_openssl(void)
{
	void *library = dlopen("libcrypto.so.3", RTLD_NOW);
	int (*init)(uint64_t options, const void *settings);

	CHECK(library);
	init = (__typeof__(init)) dlsym(library, "OPENSSL_init_crypto");
	CHECK(init && init(SOME_OPENSSL_OPTION, NULL));
}

static void exit_among_threads(int rank)
{
	connect_or_serve(rank);
	start_busy_threads();
	exit(EXIT_SUCCESS);
}

static void exit_while_threads_poll_sleep_and_post(void **state)
{
	for (size_t i = 0; i < ROUNDS; i++)
		run_bounded(2, exit_among_threads);
}

static void exit_among_secure_threads(int rank)
{
	start_openssl();
	use_key_file();
	exit_among_threads(rank);
}

static void the_same_with_the_applications_openssl(void **state)
{
	for (size_t i = 0; i < ROUNDS; i++)
		run_bounded(2, exit_among_secure_threads);
}

/* As a static destructor does that calls MPI_Finalize. */
static void finish_late(void)
{
	struct node_options options = {0};

	stop_busy_threads();
	op_ok(post_send(node, "x", 1));
	log_capture();
	CHECK_EQ(node_try_open(scratch(sizeof(*node)), &options), 0);
	node_close_all();
	CHECK_EQ(node_try_open(scratch(sizeof(*node)), &options),
		 -FI_ESHUTDOWN);
	CHECK_TEXT(log_release(), "OpenSSL has been shut down");
	/* What OpenSSL can no longer free would count as a leak. */
	_exit(EXIT_SUCCESS);
}

static void exit_with_late_handler(int rank)
{
	if (rank == 0)
		MUST(atexit(finish_late));
	start_openssl();
	use_key_file();
	connect_or_serve(rank);
	op_ok(post_send(node, "x", 1));
	start_busy_threads();
	exit(EXIT_FAILURE);
}

static void a_handler_that_runs_after_openssls_can_finish(void **state)
{
	run_bounded(2, exit_with_late_handler);
}

static void meet_a_stranger_late(void)
{
	job_reach(1);
	WAIT_UNTIL(node_stat(node, "drop_auth"));
	_exit(EXIT_SUCCESS);
}

/* Its packet would need a key that OpenSSL can no longer derive. */
static void send_to_an_exiting_rank(int rank)
{
	if (rank == 0)
		MUST(atexit(meet_a_stranger_late));
	start_openssl();
	use_key_file();
	node = CONNECT(1 - rank);
	if (rank == 0)
		exit(EXIT_FAILURE);
	job_await(0, 1);
	post_send(node, "x", 1);
	job_await_exit(0);
	_exit(EXIT_SUCCESS);
}

static void a_new_peer_is_dropped_once_openssl_has_ended(void **state)
{
	run_bounded(2, send_to_an_exiting_rank);
}

/* Every few polls look for errors with epoll_wait(), under the lock. */
static void *hang_in_poll(void *arg)
{
	TRAP("epoll_wait", .act = trap_hang);
	return poll_queue(NULL);
}

static void exit_past_a_stuck_thread(int rank)
{
	connect_or_serve(rank);
	thread_start(hang_in_poll, NULL);
	while (!trap_catches())
		sleep_ms(1);
	exit(EXIT_SUCCESS);
}

static void exit_now(void)
{
	trap_clear();
	exit(EXIT_SUCCESS);
}

/* As from a signal handler. */
static void exit_inside_a_call(int rank)
{
	setenv("FI_UET_STATS", "1", 1);
	connect_or_serve(rank);
	TRAP("epoll_wait", .act = exit_now);
	poll_queue(NULL);
}

static void exit_does_not_wait_for_a_held_lock(void **state)
{
	run_bounded(2, exit_past_a_stuck_thread);
	run_bounded(2, exit_inside_a_call);
}

static void fork_among_threads(int rank)
{
	use_key_file();
	connect_or_serve(rank);
	start_busy_threads();
	for (size_t i = 0; i < ROUNDS; i++) {
		pid_t child = fork();
		int status;

		if (!child) {
			alarm(PATIENCE_NS / UET_SEC);
			node_close_all();
			/* A leak checker would report the parent's memory. */
			if (!memory_is_measurable())
				_exit(EXIT_SUCCESS);
			exit(EXIT_SUCCESS);
		}
		CHECK_EQ(waitpid(child, &status, 0), child);
		MUST(status);
	}
	stop_busy_threads();
	op_ok(post_send(node, "x", 1));
}

static void a_child_of_busy_threads_closes_and_exits(void **state)
{
	run_bounded(2, fork_among_threads);
}

static void run_cancelling(void (*body)(int rank))
{
#ifdef HAVE_ASAN
	skip_because("AddressSanitizer trips over the frames that it poisoned "
		     "on a cancelled thread's stack");
#endif
	run_bounded(1, body);
}

static void cancel_self(void)
{
	MUST(pthread_cancel(pthread_self()));
}

static void check_cancelled(pthread_t thread)
{
	void *result;

	MUST(pthread_join(thread, &result));
	CHECK(result == PTHREAD_CANCELED);
}

static void *be_cancelled_in_poll(void *arg)
{
	TRAP("epoll_wait", .act = cancel_self, .times = 1);
	return poll_queue(NULL);
}

static void cancel_pollers(int rank)
{
	PAIR();
	node = a;
	for (size_t i = 0; i < ROUNDS; i++) {
		check_cancelled(thread_start(be_cancelled_in_poll, NULL));
		exchange(a, b, LARGE_LEN);
	}
}

static void a_polling_thread_can_be_cancelled(void **state)
{
	run_cancelling(cancel_pollers);
}

static void *be_cancelled_asleep(void *arg)
{
	struct fi_cq_tagged_entry entry;

	cancel_self();
	fi_cq_sread(b->rx_cq, &entry, 1, NULL, -1);
	return NULL;
}

static void cancel_sleepers(int rank)
{
	size_t descriptors = 0;

	PAIR(.wait = FI_WAIT_UNSPEC);
	for (size_t i = 0; i < ROUNDS; i++) {
		check_cancelled(thread_start(be_cancelled_asleep, NULL));
		/* The first sleeper leaves its descriptor to the next. */
		descriptors = i ? descriptors : count_descriptors();
		CHECK_EQ(count_descriptors(), descriptors);
	}
	exchange(a, b, LARGE_LEN);
}

static void a_sleeping_thread_can_be_cancelled(void **state)
{
	run_cancelling(cancel_sleepers);
}

static void *open_and_close(void *endpoints)
{
	struct fid_ep *ep;

	cancel_self();
	MUST(fi_endpoint(node->domain, node->info, &ep, NULL));
	MUST(fi_close(&ep->fid));
	++*(int *) endpoints;
	pthread_testcancel();
	return NULL;
}

static void cancel_an_opener(int rank)
{
	int endpoints = 0;

	use_key_file();
	node = NODE();
	MUST(fi_close(&node->ep->fid));
	node->ep = NULL;
	check_cancelled(thread_start(open_and_close, &endpoints));
	CHECK_EQ(endpoints, 1);
}

static void cancellation_waits_for_open_and_close(void **state)
{
	run_cancelling(cancel_an_opener);
}

SUITE(exits, SUITE_PAIR, TEST(exit_while_threads_poll_sleep_and_post),
      TEST(the_same_with_the_applications_openssl),
      TEST(a_handler_that_runs_after_openssls_can_finish),
      TEST(a_new_peer_is_dropped_once_openssl_has_ended),
      TEST(exit_does_not_wait_for_a_held_lock),
      TEST(a_child_of_busy_threads_closes_and_exits),
      TEST(a_polling_thread_can_be_cancelled),
      TEST(a_sleeping_thread_can_be_cancelled),
      TEST(cancellation_waits_for_open_and_close))
