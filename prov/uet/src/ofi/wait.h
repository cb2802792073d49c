/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Waiting for a queue or counter, either inside the provider or on a descriptor
 * that the application polls. A wait object is part of its owner, and is used
 * after uet_guard_lock() on the owner's guard.
 */
#ifndef UET_OFI_WAIT_H
#define UET_OFI_WAIT_H

#include <rdma/fi_eq.h>

#include "ofi/guard.h"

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
	/* When a sleeper next looks for signals first. */
	uint64_t signal_check_ns;
	/* The owner's. Waiting threads drive its feeders. */
	struct uet_guard *guard;
};

/* -FI_ENOSYS for a kind of wait object that is not offered. */
int uet_wait_init(struct uet_wait *wait, enum fi_wait_obj kind,
		  struct uet_guard *guard);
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
/* For fi_trywait: `fd` turns readable at the next wake. May unlock. */
int uet_wait_arm(struct uet_wait *wait);

#endif
