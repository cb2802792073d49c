/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The real system's memory, clock, random numbers and sleep. The core gets them
 * through a struct uet_env, and the layers above call them directly.
 */
#ifndef UET_RUNTIME_SYSTEM_H
#define UET_RUNTIME_SYSTEM_H

#include <poll.h>
#include <sys/types.h>
#include <time.h>

#include "base/env.h"

void uet_system_env_init(struct uet_env *env);
/* A log for set-up, whose warnings show even when libfabric's log is off. */
void uet_system_alert_log(struct uet_env *env, enum uet_log_level level,
			  const char *text);
/* 0 if the kernel gives the random numbers that an env promises, or -errno. */
int uet_system_check_random(void);

static inline uint64_t uet_system_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * UET_SEC + now.tv_nsec;
}

static inline uint64_t uet_system_now_ns(void)
{
	return uet_system_clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec uet_timespec(uint64_t ns)
{
	return (struct timespec){ns / UET_SEC, ns % UET_SEC};
}

/* What the scheduler has given a thread so far. */
struct uet_thread_usage {
	pid_t thread;
	uint64_t cpu_ns;
	long sleeps;
	long preemptions;
};

/* For the calling thread. */
void uet_system_measure_thread(struct uet_thread_usage *usage);

/* Looks at the descriptors once even if the time has come. */
void uet_system_poll(struct pollfd *fds, size_t count, uint64_t until_ns);
/* Until one of two descriptors (-1: none) is readable, or the time comes. */
void uet_system_sleep(int fd_a, int fd_b, uint64_t until_ns);
/* Resets a non-blocking eventfd or timerfd, so that it is not readable. */
void uet_system_clear_fd(int fd);

#endif
