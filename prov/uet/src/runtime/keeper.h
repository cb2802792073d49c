/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The keeper drives an engine while the application is away. It works like a
 * watchdog: the application's calls keep putting off a timer, so the thread
 * never wakes while they come. When the timer expires it takes over, sleeping
 * on the network and the FEPs' deadlines until the application is back.
 */
#ifndef UET_RUNTIME_KEEPER_H
#define UET_RUNTIME_KEEPER_H

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/failure.h"

struct uet_engine;

/* Under the engine's lock, but for the atomics. */
struct uet_keeper {
	/* From then on, a call from the application puts the timer off. */
	uint64_t renew_ns;
	uint64_t steady_ns; /* since when calls have kept coming */
	/* On duty, with no wake-up due soon. */
	bool dormant;
	bool running;
	atomic_bool stopping;
	/* Until then the application has the duty. */
	_Atomic uint64_t takeover_ns;
	int timer_fd;
	int export_fd; /* -1 if it could not be had */
	/* Until it is joined, and its descriptors are closed. */
	bool has_thread;
	pthread_t thread;
};

/* Under the engine's lock. Harmless on a keeper that runs or was dismissed. */
int uet_keeper_start(struct uet_engine *engine, struct uet_failure *failure);
/* Under the engine's lock. It takes no further turn, and cannot start again. */
void uet_keeper_stop(struct uet_keeper *keeper);
/* After that, under the lock of the list of engines alone. Takes UET_NEVER. */
void uet_keeper_join(struct uet_keeper *keeper, uint64_t patience_ns);
/* Once its thread is gone, as in a forked child. */
void uet_keeper_forget(struct uet_keeper *keeper);

void uet_keeper_rearm(struct uet_keeper *keeper, uint64_t now_ns);
void uet_keeper_wake_soon(struct uet_keeper *keeper);
/* The application is about to sleep outside the provider. */
void uet_keeper_hand_over(struct uet_keeper *keeper);

/* The application is making progress itself. */
static inline void uet_keeper_postpone(struct uet_keeper *keeper,
				       uint64_t now_ns)
{
	if (uet_unlikely(now_ns >= keeper->renew_ns))
		uet_keeper_rearm(keeper, now_ns);
}

/* After a call that may have made work, or an earlier deadline. */
static inline void uet_keeper_notify(struct uet_keeper *keeper)
{
	if (uet_unlikely(keeper->dormant))
		uet_keeper_wake_soon(keeper);
}

#endif
