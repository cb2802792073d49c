/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The keeper is the thread that drives a worker while the application makes no
 * call. It works like a watchdog: the application's calls keep postponing a
 * timer, so the thread never wakes while they come. When the timer expires, the
 * keeper takes over. It sleeps on the network and on the FEPs' deadlines, and
 * takes a turn at each event, until the application calls again.
 */
#ifndef UET_RUNTIME_KEEPER_H
#define UET_RUNTIME_KEEPER_H

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/failure.h"

struct uet_worker;

/*
 * UNSTARTED -> WAKES_SOON <-> DORMANT, then -> STOPPING -> STOPPED. A keeper
 * that has no thread to join goes straight to STOPPED.
 */
enum uet_keeper_state {
	/* The worker has had no FEP yet, so there is no thread. */
	UET_KEEPER_UNSTARTED,
	/*
	 * The timer or a deadline will wake the thread within milliseconds, so
	 * it finds new work without being told.
	 */
	UET_KEEPER_WAKES_SOON,
	/*
	 * The thread may sleep for long: nothing is due soon, or a
	 * waiting thread does its work. A call that makes
	 * work must set the timer.
	 */
	UET_KEEPER_DORMANT,
	/* The thread takes no further turn, and has yet to be joined. */
	UET_KEEPER_STOPPING,
	/* The thread and its descriptors are gone for good. */
	UET_KEEPER_STOPPED,
};

/* Part of its worker. The worker's lock guards it, except where noted. */
struct uet_keeper {
	/*
	 * Atomic because the thread looks for STOPPING without a lock, and
	 * the step to STOPPED is made under the lock of the list of workers
	 * alone.
	 */
	_Atomic enum uet_keeper_state state;
	/* An application's call at this time or later sets the timer again. */
	uint64_t renew_ns;
	/* When the current unbroken run of the application's calls began. */
	uint64_t steady_ns;
	/* The thread takes no turn before this time. Read without the lock. */
	_Atomic uint64_t takeover_ns;
	/* It sleeps on the sockets. Cleared without the lock when it wakes. */
	_Atomic bool listens;
	/* It has long failed to get the lock. Set without that lock. */
	_Atomic bool wants_lock;
	uint64_t due_ns;     /* when it wakes by itself, if it listens */
	uint64_t glanced_ns; /* of the last poll that left it listening */
	/*
	 * The application's threads that sleep inside the provider. They handle
	 * packets themselves, and one of them wakes by `waiter_due_ns`.
	 */
	uint32_t waiters;
	/* A thread may sleep on a queue's descriptor: none has polled since. */
	bool handed_over;
	uint64_t waiter_due_ns;
	uint64_t wait_start_ns; /* of the latest such sleep */
	bool waits_are_long;	/* the last such sleep outlasted the timer */

	/* The rest is set when the thread starts, and then does not change. */
	int timer_fd;  /* a timerfd that wakes the thread */
	int export_fd; /* uet_stat's socket, or -1 if there is none */
	pthread_t thread;
};

/* Under the worker's lock. Does nothing unless the keeper is UNSTARTED. */
int uet_keeper_start(struct uet_worker *worker, struct uet_failure *failure);
/* Under the list's lock and the worker's. The keeper cannot start again. */
void uet_keeper_stop(struct uet_keeper *keeper);
/*
 * Waits for a STOPPING keeper's thread, for `patience_ns` or UET_NEVER, and
 * does nothing in other states. Under the lock of the list of workers alone.
 */
void uet_keeper_join(struct uet_keeper *keeper, uint64_t patience_ns);
/* For a forked child, which has the keeper's descriptors but not its thread. */
void uet_keeper_forget(struct uet_keeper *keeper);

/* The rest is called under the worker's lock. */

/* The slow halves of uet_keeper_postpone() and uet_keeper_notify(). */
void uet_keeper_rearm(struct uet_keeper *keeper, uint64_t now_ns);
void uet_keeper_wake_soon(struct uet_keeper *keeper);
/* These two bracket a sleep on the sockets, of which `due_ns` is the end. */
void uet_keeper_begin_wait(struct uet_keeper *keeper, uint64_t due_ns,
			   uint64_t now_ns);
void uet_keeper_end_wait(struct uet_keeper *keeper, uint64_t now_ns);
/* The slow half of uet_keeper_before_unlock(). */
void uet_keeper_on_unlock(struct uet_keeper *keeper);
/* Has it take over now: the application will sleep outside the provider. */
void uet_keeper_hand_over(struct uet_keeper *keeper);

static inline bool uet_keeper_has_sleepers(const struct uet_keeper *keeper)
{
	return keeper->waiters || keeper->handed_over;
}

static inline void uet_keeper_before_unlock(struct uet_keeper *keeper)
{
	if (uet_unlikely(keeper->wants_lock))
		uet_keeper_on_unlock(keeper);
}

/* Puts off the takeover, as the application is making progress itself. */
static inline void uet_keeper_postpone(struct uet_keeper *keeper,
				       uint64_t now_ns)
{
	if (uet_unlikely(now_ns >= keeper->renew_ns))
		uet_keeper_rearm(keeper, now_ns);
}

/*
 * Whether a poll comes long after the last, to a keeper that has taken over. If
 * it finds nothing, the keeper may as well sleep on.
 */
bool uet_keeper_is_glance(struct uet_keeper *keeper, uint64_t now_ns);

/* Call this after anything that may have made work or an earlier deadline. */
static inline void uet_keeper_notify(struct uet_keeper *keeper)
{
	if (uet_unlikely(keeper->state == UET_KEEPER_DORMANT))
		uet_keeper_wake_soon(keeper);
}

#endif
