/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The keeper drives an engine while the application is away. It works like a
 * watchdog: the application's calls keep putting off a timer, so the thread
 * never wakes while they come. When the timer expires it takes over, sleeping
 * on the network and the FEPs' deadlines until the application is back.
 */
#ifndef UET_OFI_KEEPER_H
#define UET_OFI_KEEPER_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/util.h"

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
	pthread_t thread;
};

/* Under the engine's lock. Harmless on a keeper that runs. */
int uet_keeper_start(struct uet_engine *engine);
/* Without the engine's lock, when nothing can start it any more. */
void uet_keeper_stop(struct uet_keeper *keeper);

/* Once its thread is gone, as in a forked child. */
void uet_keeper_close_fds(struct uet_keeper *keeper);

void uet_keeper_renew(struct uet_keeper *keeper, uint64_t now_ns);
void uet_keeper_remind(struct uet_keeper *keeper);
/* The application is about to sleep outside the provider. */
void uet_keeper_hand_over(struct uet_keeper *keeper);

/* The application is making progress itself. */
static inline void uet_keeper_relieve(struct uet_keeper *keeper,
				      uint64_t now_ns)
{
	if (uet_unlikely(now_ns >= keeper->renew_ns))
		uet_keeper_renew(keeper, now_ns);
}

/* After a call that may have made work, or an earlier deadline. */
static inline void uet_keeper_notify(struct uet_keeper *keeper)
{
	if (uet_unlikely(keeper->dormant))
		uet_keeper_remind(keeper);
}

#endif
