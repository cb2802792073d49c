/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Starting the provider's own threads. */
#include "runtime/thread.h"

#include <signal.h>

int uet_thread_start(pthread_t *joinable, void *(*run)(void *arg), void *arg)
{
	sigset_t all, saved;
	pthread_t thread;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	error = pthread_create(&thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	if (error)
		return -error;
	if (joinable)
		*joinable = thread;
	else
		pthread_detach(thread);
	return 0;
}

/* pthread_create() also gives EAGAIN when there is no room for a stack. */
const char *uet_thread_explain(int error, char text[UET_SETUP_TEXT_LEN])
{
	bool memory_is_capped = uet_setup_limit(RLIMIT_AS) != RLIM_INFINITY;

	if (error != -EAGAIN)
		return uet_setup_explain(error, text);
	snprintf(text, UET_SETUP_TEXT_LEN,
		 "the limit on threads is reached, so raise `ulimit -u` or the "
		 "cgroup's pids.max%s",
		 memory_is_capped ? "; or else `ulimit -v` leaves no room for "
				    "a stack of `ulimit -s`"
				  : "");
	return text;
}
