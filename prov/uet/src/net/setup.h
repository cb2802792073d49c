/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * When a system call fails during set-up: whether to try again, and what to
 * tell the user. Errors are negative errno values.
 */
#ifndef UET_NET_SETUP_H
#define UET_NET_SETUP_H

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "base/util.h"

/* With their pauses, these take about a third of a second. */
#define UET_SETUP_RETRIES 15
#define UET_SETUP_TEXT_LEN 192

static inline bool uet_setup_may_pass(int error)
{
	return error == -EINTR || error == -EAGAIN || error == -ENOMEM ||
	       error == -ENOBUFS;
}

/* Pauses and returns true if another try is worth it. `retries` starts at 0. */
static inline bool uet_setup_retry(int error, unsigned int *retries)
{
	struct timespec pause = {0, (long) UET_MS << UET_MIN(*retries, 5)};

	if (!uet_setup_may_pass(error) || *retries == UET_SETUP_RETRIES)
		return false;
	++*retries;
	nanosleep(&pause, NULL);
	return true;
}

/*
 * For the result of a call whose feature the kernel may lack. Only a failure
 * that may pass is an error, so that it does not cost the feature for good.
 */
static inline int uet_setup_optional(int result)
{
	return result && uet_setup_may_pass(-errno) ? -errno : 0;
}

static inline unsigned long long uet_setup_limit(int resource)
{
	struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

	(void) getrlimit(resource, &limit);
	return limit.rlim_cur;
}

/* The error's usual text and, if it comes from a limit, which one to raise. */
static inline const char *uet_setup_explain(int error,
					    char text[UET_SETUP_TEXT_LEN])
{
	const char *cure = "";

	if (error == -EMFILE) {
		snprintf(text, UET_SETUP_TEXT_LEN,
			 "%s; the process has reached its limit of %llu "
			 "descriptors, so raise `ulimit -n`",
			 strerror(EMFILE), uet_setup_limit(RLIMIT_NOFILE));
		return text;
	}
	if (error == -ENFILE)
		cure = "; the host has reached its limit of descriptors, so "
		       "raise fs.file-max";
	else if (error == -ENOSPC) /* of our calls, only epoll_ctl gives it */
		cure = "; the user has reached the limit of epoll watches, so "
		       "raise fs.epoll.max_user_watches";
	else if (error == -ENOMEM || error == -ENOBUFS)
		cure = "; check the host's free memory, `ulimit -v` and the "
		       "cgroup's memory.max";
	snprintf(text, UET_SETUP_TEXT_LEN, "%s%s", strerror(-error), cure);
	return text;
}

#endif
