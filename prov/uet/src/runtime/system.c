/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Implements struct uet_env, sleeping and thread statistics on Linux. */
#include "runtime/system.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/log.h"

static void *system_alloc(struct uet_env *env, size_t size)
{
	return malloc(size);
}

static void system_free(struct uet_env *env, void *memory)
{
	free(memory);
}

static uint64_t system_now_ns(struct uet_env *env)
{
	return uet_system_now_ns();
}

static bool draw_random(uint64_t *value)
{
	ssize_t len;

	do
		len = getrandom(value, sizeof(*value), 0);
	while (len < 0 && errno == EINTR);
	return len == sizeof(*value);
}

int uet_system_check_random(void)
{
	uint64_t value;

	return draw_random(&value) ? 0 : -errno;
}

/* Opening a FEP checks one draw, and after that one this small cannot fail. */
static uint64_t system_random(struct uet_env *env)
{
	uint64_t value = 0;

	draw_random(&value);
	return value;
}

static void system_log(struct uet_env *env, enum uet_log_level level,
		       const char *text)
{
	uet_log_from_core(level, text);
}

void uet_system_alert_log(struct uet_env *env, enum uet_log_level level,
			  const char *text)
{
	if (level == UET_LOG_INFO)
		UET_INFO(CORE, "%s", text);
	else
		uet_alert("%s", text);
}

void uet_system_env_init(struct uet_env *env)
{
	*env = (struct uet_env){
		.alloc = system_alloc,
		.free = system_free,
		.now_ns = system_now_ns,
		.random = system_random,
		.log = system_log,
	};
}

void uet_system_measure_thread(struct uet_thread_usage *usage)
{
	struct rusage counts = {0};

	(void) getrusage(RUSAGE_THREAD, &counts);
	*usage = (struct uet_thread_usage){
		.thread = (pid_t) syscall(SYS_gettid),
		.cpu_ns = uet_system_clock_ns(CLOCK_THREAD_CPUTIME_ID),
		.sleeps = counts.ru_nvcsw,
		.preemptions = counts.ru_nivcsw,
	};
}

void uet_system_poll(struct pollfd *fds, size_t count, uint64_t until_ns)
{
	uint64_t now_ns = uet_system_now_ns();
	struct timespec left = uet_timespec(UET_MAX(until_ns, now_ns) - now_ns);

	ppoll(fds, count, until_ns == UET_NEVER ? NULL : &left, NULL);
}

void uet_system_sleep(int fd_a, int fd_b, uint64_t until_ns)
{
	struct pollfd fds[] = {{.fd = fd_a, .events = POLLIN},
			       {.fd = fd_b, .events = POLLIN}};

	if (until_ns > uet_system_now_ns())
		uet_system_poll(fds, UET_COUNT_OF(fds), until_ns);
}

void uet_system_clear_fd(int fd)
{
	eventfd_t count;

	eventfd_read(fd, &count);
}
