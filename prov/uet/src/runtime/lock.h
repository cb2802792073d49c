/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The provider's locks and their order, which debug builds assert.
 *
 * A thread that holds a lock is in a section. There it cannot be cancelled,
 * which would leave the lock held for ever, and it does not wait for its log
 * lines to be written. Both are put off until it leaves its outermost section.
 */
#ifndef UET_RUNTIME_LOCK_H
#define UET_RUNTIME_LOCK_H

#include <pthread.h>

#include "base/assert.h"
#include "base/util.h"

/*
 * In the order in which they are taken. A thread holds one of each at most,
 * except through uet_crew_lock().
 */
enum uet_lock_rank {
	UET_LOCK_SETUP,	  /* over the slow opening of devices and libraries */
	UET_LOCK_WORKERS, /* over the list of workers */
	UET_LOCK_WORKER,  /* over a worker; never block under it */
	UET_LOCK_QUEUE,	 /* over a queue or counter that no one worker guards */
	UET_LOCK_CLAIMS, /* over the fixed TSS identities */
	UET_LOCK_LOG,	 /* over the queue of log lines */
};

/*
 * A thread's record is one word: a bit for each rank that it holds, two flags,
 * and above them the depth of its sections.
 */
#define UET_RECORD_RANKS ((uintptr_t) 0xff)
#define UET_RECORD_CANCELLABLE ((uintptr_t) 0x100) /* before the sections */
#define UET_RECORD_OWES_FLUSH ((uintptr_t) 0x200)
#define UET_RECORD_SECTION ((uintptr_t) 0x400)

/* Gives up the calling thread's record, for its new struct uet_caller. */
uintptr_t uet_lock_take_record(void);

/*
 * 0, or the negative errno with which the threads' records failed to be set up.
 * Then the provider cannot run.
 */
int uet_lock_init_error(void);

void uet_lock(pthread_mutex_t *mutex, enum uet_lock_rank rank);
bool uet_lock_try(pthread_mutex_t *mutex, enum uet_lock_rank rank);
/*
 * Gives up after a second, and takes locks in any order: exit() may come from
 * a signal handler inside one of our calls, or while another thread is stuck.
 */
bool uet_lock_at_exit(pthread_mutex_t *mutex, enum uet_lock_rank rank);
void uet_unlock(pthread_mutex_t *mutex, enum uet_lock_rank rank);
/* These two bracket the holding of bare mutexes, all of one rank. */
void uet_rank_enter(enum uet_lock_rank rank);
void uet_rank_leave(enum uet_lock_rank rank);
/* Whether the calling thread holds a lock of that rank. */
bool uet_lock_is_held(enum uet_lock_rank rank);

/*
 * A section defers cancellation and waiting for the log, as a lock does, for a
 * call that must run to its end although it unlocks on the way. Sections nest.
 */
void uet_section_enter(void);
void uet_section_leave(void);
/* Has the thread call uet_log_flush() when it leaves its outermost section. */
void uet_section_flush_log_after(void);

#endif
