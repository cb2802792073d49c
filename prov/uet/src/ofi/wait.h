/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Waiting for a queue or counter, inside the provider or on a descriptor of
 * the application's. Everything is called under the owner's lock.
 */
#ifndef UET_OFI_WAIT_H
#define UET_OFI_WAIT_H

#include <rdma/fi_eq.h>

#include "runtime/engine.h"

struct uet_wait {
	/* Somebody sleeps, so a change is worth a system call. */
	bool watched;
	bool armed;	/* by fi_trywait */
	bool signalled; /* `fd` is readable */
	enum fi_wait_obj kind;
	int fd;	      /* the application's eventfd, or -1 */
	int spare_fd; /* for the next thread that sleeps here, or -1 */
	struct uet_list sleepers;
	pthread_mutex_t *lock;
	struct uet_engine *engine; /* driven while waiting; may be NULL */
};

/* -FI_ENOSYS for a kind of wait object that is not offered. */
int uet_wait_init(struct uet_wait *wait, enum fi_wait_obj kind,
		  pthread_mutex_t *mutex, struct uet_engine *engine);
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
