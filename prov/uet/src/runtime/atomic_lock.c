/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Takes and releases the host's lock for atomics. The kernel's own wait for a
 * file lock has no time limit, so a waiter polls the lock instead.
 */
#include "runtime/atomic_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/log.h"
#include "runtime/system.h"

/* The first byte of the locked range: "uet-amo". Every release must use it. */
#define LOCK_START INT64_C(0x7565742d616d6f)
/* A running holder is done in microseconds, so the first tries only yield. */
#define YIELDS 16
#define FIRST_SLEEP_NS (10 * UET_US)
#define MAX_SLEEP_NS UET_MS
#define WARN_AFTER_NS (3 * UET_SEC)
/* A longer gap between two tries means that this process was stopped too. */
#define MAX_COUNTED_GAP_NS (100 * UET_MS)
/*
 * After a wait has failed, later ones are this short, so that the atomics
 * queued behind it fail quickly.
 */
#define BRIEF_PATIENCE_NS (10 * UET_MS)

static atomic_bool last_wait_failed;

static int fcntl_range(int epoll_fd, int command, struct flock *range)
{
	range->l_whence = SEEK_SET;
	range->l_start = LOCK_START;
	return fcntl(epoll_fd, command, range) ? errno : 0;
}

/*
 * The kernel does not say who holds an OFD lock, so the holder puts its pid in
 * the length of the range.
 */
static int try_lock(int epoll_fd)
{
	struct flock range = {.l_type = F_WRLCK, .l_len = getpid()};

	return fcntl_range(epoll_fd, F_OFD_SETLK, &range);
}

static long holder_pid(int epoll_fd)
{
	struct flock range = {.l_type = F_WRLCK, .l_len = 1};

	fcntl_range(epoll_fd, F_OFD_GETLK, &range);
	return range.l_type == F_UNLCK ? 0 : range.l_len;
}

/*
 * Uses the bare system call, which is no cancellation point: the caller holds
 * the worker's lock.
 */
static void sleep_for(uint64_t ns)
{
	struct timespec time = uet_timespec(ns);

	syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &time, NULL);
}

static void warn_of_holder(int epoll_fd, const char *consequence)
{
	uet_alert("process %ld of this host holds the lock for wide, unaligned "
		  "and device atomics and seems to be stopped, so %s; continue "
		  "it or kill it",
		  holder_pid(epoll_fd), consequence);
}

/* Returns 0 or an errno; EAGAIN if the lock is still held at the end. */
static int wait_for_lock(int epoll_fd, uint64_t patience_ns)
{
	uint64_t sleep_ns = FIRST_SLEEP_NS, waited_ns = 0;
	uint64_t tried_ns = uet_system_now_ns();
	bool warned = false;
	int error = EAGAIN;

	while (error == EAGAIN && waited_ns < patience_ns) {
		uint64_t now_ns;

		if (waited_ns >= WARN_AFTER_NS && !warned) {
			warn_of_holder(epoll_fd, "this process waits");
			warned = true;
		}
		sleep_for(sleep_ns);
		sleep_ns = UET_MIN(2 * sleep_ns, MAX_SLEEP_NS);
		now_ns = uet_system_now_ns();
		waited_ns += UET_MIN(now_ns - tried_ns, MAX_COUNTED_GAP_NS);
		tried_ns = now_ns;
		error = try_lock(epoll_fd);
	}
	return error;
}

bool uet_atomic_lock_take(int epoll_fd, uint64_t peer_timeout_ns)
{
	bool failed_before = last_wait_failed;
	int error = try_lock(epoll_fd);

	for (int i = 0; error == EAGAIN && i < YIELDS; i++) {
		sched_yield();
		error = try_lock(epoll_fd);
	}
	if (error == EAGAIN)
		error = wait_for_lock(epoll_fd, failed_before
							? BRIEF_PATIENCE_NS
							: peer_timeout_ns / 2);
	if (failed_before != (error != 0))
		last_wait_failed = error != 0;
	if (!error || failed_before)
		return !error;
	if (error == EAGAIN)
		warn_of_holder(epoll_fd, "such atomics fail here");
	else
		uet_alert(
			"wide, unaligned and device atomics fail, as their "
			"lock "
			"cannot be taken: %s; allow F_OFD_SETLK in the sandbox",
			strerror(error));
	return false;
}

bool uet_atomic_lock_release(int epoll_fd)
{
	struct flock range = {.l_type = F_UNLCK};

	return !fcntl_range(epoll_fd, F_OFD_SETLK, &range);
}
