/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A call fails during set-up: it is tried again, or its cause is named. */
#include <errno.h>

#include "common.h"

static const struct limit {
	const char *call;
	int error;
	const char *cure;
} limits[] = {
	{"pthread_create", EAGAIN, "limit on threads"},
	{"timerfd_create", EMFILE, "ulimit -n"},
	{"epoll_create1", EMFILE, "ulimit -n"},
	{"socket", EMFILE, "ulimit -n"},
	{"socket", ENFILE, "fs.file-max"},
	{"socket", ENOBUFS, "free memory"},
	{"epoll_ctl", ENOSPC, "fs.epoll.max_user_watches"},
	{"bind", EADDRINUSE, "more addresses"},
	{"getrandom", ENOSYS, "sandbox"},
};

static const struct limit *limit;

struct opening {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_ep *ep;
};

static void open_domain(struct opening *opening, uint32_t format)
{
	struct fi_info *hints = hints_new();

	hints->addr_format = format;
	MUST(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &opening->info));
	fi_freeinfo(hints);
	MUST(fi_fabric(opening->info->fabric_attr, &opening->fabric, NULL));
	MUST(fi_domain(opening->fabric, opening->info, &opening->domain, NULL));
}

static void close_domain(struct opening *opening)
{
	MUST(fi_close(&opening->domain->fid));
	MUST(fi_close(&opening->fabric->fid));
	fi_freeinfo(opening->info);
}

/* Opens and closes an endpoint under the trap, and gives what that printed. */
static const char *open_trapped(const struct trap *trap, uint32_t format,
				int result)
{
	struct opening opening;
	const char *log;
	int ret;

	open_domain(&opening, format);
	log_capture();
	trap_set(trap);
	ret = fi_endpoint(opening.domain, opening.info, &opening.ep, NULL);
	trap_clear();
	log = log_release();
	CHECK_EQ(ret, result);
	if (!ret)
		MUST(fi_close(&opening.ep->fid));
	close_domain(&opening);
	return log;
}

static void check_one_line(const char *log, const char *part)
{
	CHECK_TEXT(log, part);
	CHECK(strchr(log, '\n') == log + strlen(log) - 1);
}

static void meet_limit(int rank)
{
	struct trap trap = {limit->call, .error = limit->error};

	check_one_line(open_trapped(&trap, FI_FORMAT_UNSPEC, -limit->error),
		       limit->cure);
}

static void a_limit_is_named_in_one_line(void **state)
{
	unsetenv("FI_LOG_LEVEL");
	for (limit = limits; limit < limits + UET_COUNT_OF(limits); limit++) {
		note_case("%s: %s", limit->call, strerror(limit->error));
		run_bounded(1, meet_limit);
	}
}

static void fail_each_call_briefly(int rank)
{
	static const int errors[] = {EINTR, EAGAIN, ENOMEM, ENOBUFS};
	const char *calls[] = {use_key_file(),	 "pthread_create",
			       "timerfd_create", "epoll_create1",
			       "epoll_ctl",	 "socket",
			       "bind",		 "setsockopt"};
	size_t turn = 0;

	for (size_t i = 0; i < UET_COUNT_OF(calls); i++) {
		struct trap trap = {calls[i], .times = 2};

		/* Until the endpoint opens without reaching the trap. */
		do {
			trap.error = errors[turn++ % UET_COUNT_OF(errors)];
			note_case("%s %d: %s", trap.call, trap.skip,
				  strerror(trap.error));
			CHECK(!*open_trapped(&trap, FI_FORMAT_UNSPEC, 0));
			trap.skip++;
		} while (trap_catches());
		CHECK(trap.skip > 1);
	}
}

static void a_passing_failure_is_tried_again_in_silence(void **state)
{
	unsetenv("FI_LOG_LEVEL");
	run_bounded(1, fail_each_call_briefly);
}

static void open_domain_under_traps(int rank)
{
	struct opening opening;
	struct fid_domain *domain;

	open_domain(&opening, FI_FORMAT_UNSPEC);
	MUST(fi_close(&opening.domain->fid));
	log_capture();
	TRAP("epoll_create1", .error = EMFILE);
	CHECK_EQ(fi_domain(opening.fabric, opening.info, &domain, NULL),
		 -FI_EMFILE);
	TRAP("epoll_create1", .error = ENOMEM, .times = 2);
	MUST(fi_domain(opening.fabric, opening.info, &opening.domain, NULL));
	trap_clear();
	check_one_line(log_release(), "ulimit -n");
	close_domain(&opening);
}

static void a_domain_does_the_same(void **state)
{
	unsetenv("FI_LOG_LEVEL");
	run_bounded(1, open_domain_under_traps);
}

static void open_everything_under_traps(int rank)
{
	static const char *const calls[] = {"socket", "eventfd"};
	struct node_options options = {.wait = FI_WAIT_FD};

	for (size_t i = 0; i < UET_COUNT_OF(calls); i++) {
		note_case("%s", calls[i]);
		log_capture();
		TRAP(calls[i], .error = ENOMEM, .times = 2);
		node_close(node_open(&options));
		CHECK_EQ(trap_catches(), 2);
		TRAP(calls[i], .error = EMFILE);
		CHECK(node_try_open(scratch(sizeof(struct node)), &options));
		trap_clear();
		check_one_line(log_release(), "ulimit -n");
	}
}

static void getinfo_and_queues_do_the_same(void **state)
{
	unsetenv("FI_LOG_LEVEL");
	run_bounded(1, open_everything_under_traps);
}

static void find_ports_taken(int rank)
{
	struct trap some = {"bind", .error = EADDRINUSE, .times = 10};
	struct trap all = {"bind", .error = EADDRINUSE};

	CHECK(!*open_trapped(&some, FI_SOCKADDR_IN, 0));
	CHECK_EQ(trap_catches(), some.times);
	check_one_line(open_trapped(&all, FI_SOCKADDR_IN, -FI_EADDRINUSE),
		       "more addresses");
}

static void a_skipped_port_prints_nothing(void **state)
{
	unsetenv("FI_LOG_LEVEL");
	run_bounded(1, find_ports_taken);
}

static bool stderr_has_text(void)
{
	char byte;

	return pread(STDERR_FILENO, &byte, 1, 0) == 1;
}

/* The line is raised under the lock, and no thread can start to write it. */
static void run_out_of_threads_later(int rank)
{
	use_key_file();
	NODE();
	log_capture();
	TRAP("pthread_create", .any_thread = true, .error = EAGAIN);
	WAIT_UNTIL(stderr_has_text());
	trap_clear();
	check_one_line(log_release(), "limit on threads");
}

static void keys_that_cannot_be_followed_are_reported(void **state)
{
	unsetenv("FI_LOG_LEVEL");
	run_bounded(1, run_out_of_threads_later);
}

SUITE(setup, SUITE_PAIR, TEST(a_limit_is_named_in_one_line),
      TEST(a_passing_failure_is_tried_again_in_silence),
      TEST(a_domain_does_the_same), TEST(getinfo_and_queues_do_the_same),
      TEST(a_skipped_port_prints_nothing),
      TEST(keys_that_cannot_be_followed_are_reported))
