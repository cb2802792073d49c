/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which endpoints get a worker of their own. */
#include <dirent.h>
#include <errno.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "member.h"

/* Each that has run a FEP has a socket for uet_stat. */
static size_t count_workers(void)
{
	FILE *sockets = fopen("/proc/self/net/unix", "re");
	char line[256], prefix[32];
	size_t count = 0;

	CHECK(sockets);
	snprintf(prefix, sizeof(prefix), "@uet-stats-%d-", (int) getpid());
	while (fgets(line, sizeof(line), sockets))
		count += strstr(line, prefix) != NULL;
	fclose(sockets);
	return count;
}

static struct node *open_plain(void)
{
	return node_open_bare(&(struct node_options){0});
}

/* Two members with a queue each must work, on that many workers. */
static void check_two_queues(struct node *node, size_t workers)
{
	struct member *first = member_open(node, NULL);
	struct member *second = member_open(node, NULL);

	CHECK_EQ(count_workers(), workers);
	member_exchange(first, second);
	member_exchange(second, first);
}

static void open_on_one_queue(int rank)
{
	struct node *node = open_plain();
	struct member *first = member_open(node, NULL), *second;

	member_exchange(first, member_open(node, first->cq));
	CHECK_EQ(count_workers(), 1);
	second = member_open(node, NULL);
	member_exchange(first, member_open(node, second->cq));
	CHECK_EQ(count_workers(), 2);
}

static void a_worker_comes_with_a_queue(void **state)
{
	need_two_cpus();
	run_bounded(1, open_on_one_queue);
}

/* For all threads, as a sanitizer may have one. */
static void keep_cpus(size_t count)
{
	DIR *threads = opendir("/proc/self/task");
	const struct dirent *entry;
	cpu_set_t cpus;

	MUST(sched_getaffinity(0, sizeof(cpus), &cpus));
	for (int cpu = 0; (size_t) CPU_COUNT(&cpus) > count; cpu++)
		CPU_CLR(cpu, &cpus);
	CHECK(threads);
	while ((entry = readdir(threads)))
		MUST(sched_setaffinity((pid_t) strtol(entry->d_name, NULL, 10),
				       sizeof(cpus), &cpus));
	closedir(threads);
}

static void open_more_than_cpus(int rank)
{
	struct member *first;
	struct node *node;

	keep_cpus(rank + 1);
	node = open_plain();
	first = member_open(node, NULL);
	for (int i = 0; i < 5; i++)
		member_exchange(first, member_open(node, NULL));
	CHECK_EQ(count_workers(), count_cpus());
}

static void workers_are_capped_by_cpus(void **state)
{
	run_bounded(2, open_more_than_cpus);
}

static void serialize(struct fi_info *hints)
{
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
}

static void open_in_a_serial_domain(int rank)
{
	struct node_options options = {.edit_hints = serialize};

	check_two_queues(node_open_bare(&options), 1);
	check_two_queues(node_open_bare(&options), 2);
}

static void a_domain_of_one_thread_has_one_worker(void **state)
{
	need_two_cpus();
	run_bounded(1, open_in_a_serial_domain);
}

static void open_strictly(int rank)
{
	setenv("FI_UET_STRICT", "1", 1);
	check_two_queues(open_plain(), 1);
}

static void strict_mode_has_one_worker(void **state)
{
	run_bounded(1, open_strictly);
}

static void open_with_few_descriptors(int rank)
{
	MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 100}));
	check_two_queues(open_plain(), 1);
}

static void scarce_descriptors_are_left_to_the_application(void **state)
{
	run_bounded(1, open_with_few_descriptors);
}

static const char *failing_call;

static void enable_under_a_trap(int rank)
{
	struct node *node = open_plain();
	struct member *first = member_open(node, NULL);
	struct member *second = member_create(node, NULL);

	log_capture();
	TRAP(failing_call, .error = EMFILE);
	member_enable(second);
	trap_clear();
	CHECK(!*log_release());
	CHECK(trap_catches());
	member_name(second);
	member_exchange(first, second);
	member_exchange(member_open(node, NULL), second);
}

static void a_worker_that_cannot_be_had_is_done_without(void **state)
{
	static const char *const calls[] = {"epoll_create1", "timerfd_create",
					    "pthread_create", "socket",
					    "epoll_ctl"};

	need_two_cpus();
	unsetenv("FI_LOG_LEVEL");
	for (size_t i = 0; i < UET_COUNT_OF(calls); i++) {
		failing_call = calls[i];
		note_case("%s", failing_call);
		run_bounded(1, enable_under_a_trap);
	}
}

/*
 * In rank 0 the second member takes its FEP along to its queue's worker. In
 * rank 1 that FEP has another user and stays, so two workers feed the queue.
 */
static void name_before_binding(int rank)
{
	struct member *first, *second;
	struct node *node;

	keep_cpus(2);
	node = open_plain();
	first = member_open(node, NULL);
	second = member_create(node, first->cq);
	member_name(second);
	for (int i = 0; i < 2 * rank; i++)
		member_name(member_create(node, NULL));
	member_enable(second);
	CHECK_EQ(count_workers(), 2);
	for (int i = 0; i < 20; i++) {
		first->sleeps = second->sleeps = i % 2;
		member_exchange(first, second);
		member_exchange(second, first);
	}
}

static void a_name_that_was_told_stays_valid(void **state)
{
	need_two_cpus();
	run_bounded(2, name_before_binding);
}

static void fork_two_workers(int rank)
{
	size_t descriptors = count_descriptors();
	struct node *node = open_plain();
	struct member *first = member_open(node, NULL);
	struct member *second = member_open(node, NULL);
	pid_t child;
	int status;

	member_exchange(first, second);
	child = fork();
	if (!child) {
		CHECK_EQ(fi_inject(second->ep, NULL, 0, first->addr),
			 -FI_EOPBADSTATE);
		node_close_all();
		CHECK_EQ(count_descriptors(), descriptors);
		_exit(EXIT_SUCCESS);
	}
	CHECK_EQ(waitpid(child, &status, 0), child);
	MUST(status);
	member_exchange(second, first);
	node_close_all();
	CHECK_EQ(count_descriptors(), descriptors);
}

static void no_worker_outlives_a_close_or_a_fork(void **state)
{
	need_two_cpus();
	run_bounded(1, fork_two_workers);
}

SUITE(placement, SUITE_PAIR, TEST(a_worker_comes_with_a_queue),
      TEST(workers_are_capped_by_cpus),
      TEST(a_domain_of_one_thread_has_one_worker),
      TEST(strict_mode_has_one_worker),
      TEST(scarce_descriptors_are_left_to_the_application),
      TEST(a_worker_that_cannot_be_had_is_done_without),
      TEST(a_name_that_was_told_stays_valid),
      TEST(no_worker_outlives_a_close_or_a_fork))
