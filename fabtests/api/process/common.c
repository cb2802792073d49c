/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the tests of the provider's life in a process share. */
#include "common.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

static void (*bounded_body)(int rank);

static void run_with_alarm(int rank)
{
	alarm(PATIENCE_NS / UET_SEC + 10);
	bounded_body(rank);
}

void run_bounded(int ranks, void (*body)(int rank))
{
	bounded_body = body;
	job_run(ranks, run_with_alarm);
}

const char *use_key_file(void)
{
	static const char text[] = "format = 1\nsdi = 3\nkey0 = "
				   "0123456789abcdef0123456789abcdef"
				   "fedcba9876543210fedcba9876543210\n";
	static char path[32];
	int fd = memfd_create("key", MFD_CLOEXEC);

	CHECK_EQ(write(fd, text, strlen(text)), strlen(text));
	MUST(fchmod(fd, 0600));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	setenv("FI_UET_TSS_KEY_FILE", path, 1);
	return path;
}

pthread_t thread_start(void *(*run)(void *arg), void *arg)
{
	pthread_t thread;

	MUST(pthread_create(&thread, NULL, run, arg));
	return thread;
}
