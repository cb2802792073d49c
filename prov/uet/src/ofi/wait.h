/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Waiting for a queue or counter, either inside the provider or on a descriptor
 * that the application polls. A wait object is part of its owner, and is used
 * under the owner's lock: the worker's, or an event queue's own.
 */
#ifndef UET_OFI_WAIT_H
#define UET_OFI_WAIT_H

#include <rdma/fi_eq.h>

#include "runtime/worker.h"

struct uet_wait {
	/* There is a sleeper or it is armed, so a change must wake somebody. */
	bool watched;
	/* fi_trywait has asked for `fd` to be signalled at the next change. */
	bool armed;
	/* `fd` is readable. */
	bool signalled;
	enum fi_wait_obj kind; /* as the application asked */
	int fd;		       /* the application's eventfd, or -1 */
	/* An eventfd kept for the next thread that sleeps here, or -1. */
	int spare_fd;
	struct uet_list sleepers; /* the threads asleep in a wait call */
	uint64_t signal_check_ns; /* when a sleeper next looks for signals first
				   */
	pthread_mutex_t *lock;	  /* the owner's */
	/* Waiting threads drive it. NULL for an event queue. */
	struct uet_worker *worker;
};

/* -FI_ENOSYS for a kind of wait object that is not offered. */
int uet_wait_init(struct uet_wait *wait, enum fi_wait_obj kind,
		  pthread_mutex_t *mutex, struct uet_worker *worker);
void uet_wait_fini(struct uet_wait *wait);
/* FI_GETWAIT and FI_GETWAITOBJ. Takes the lock itself. */
int uet_wait_control(struct uet_wait *wait, int command, void *arg);

void uet_wait_wake_all(struct uet_wait *wait);

static inline void uet_wait_wake(struct uet_wait *wait)
{
	if (uet_unlikely(wait->watched))
		uet_wait_wake_all(wait);
}

/*
 * 0 once ready(arg) is true, -FI_EINTR if this thread ran a signal handler
 * first, or -FI_ETIMEDOUT. A negative timeout never ends.
 */
int uet_wait_until(struct uet_wait *wait, bool (*ready)(const void *arg),
		   const void *arg, int timeout_ms);
/* For fi_trywait: the descriptor turns readable at the next wake. */
int uet_wait_arm(struct uet_wait *wait);

#endif
