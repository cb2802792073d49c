/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A worker holds all that a process runs on one network interface: its FEPs,
 * its keeper thread, and one lock. That lock also guards every endpoint,
 * completion queue, counter, region and address vector of the domains on the
 * interface. Domains share the worker, and the last one to close frees it.
 *
 * A worker has one FEP, unless its endpoints name different slots or have
 * different settings or keys.
 */
#ifndef UET_RUNTIME_WORKER_H
#define UET_RUNTIME_WORKER_H

#include "base/list.h"
#include "net/host/iface.h"
#include "runtime/keeper.h"
#include "runtime/lock.h"
#include "runtime/nap.h"
#include "runtime/system.h"

struct uet_worker {
	/* Guards the fields down to `feps`. Traffic waits while it is held. */
	pthread_mutex_t lock;
	/* Set in a forked child, where the worker can only be closed. */
	bool forked;
	struct uet_keeper keeper; /* makes progress when no call does */
	struct uet_nap nap;	  /* tells when a poll should sleep */
	/* FI_UET_NAP, as it was for the FEP that opened last. */
	bool may_nap;
	uint64_t cancel_check_ns; /* when a poll may next be cancelled */
	/* Of `feps`. A FEP that is opening reads it without the lock. */
	_Atomic uint32_t fep_count;
	struct uet_list feps; /* the open FEPs, by uet_fep.link */

	/* These two are set at opening, and are read without a lock. */
	int net_fd; /* epolls the backends; an entry names a uet_doze */
	struct uet_iface iface; /* the interface and its address */

	/* The rest is guarded by uet_workers.lock, which is taken first. */
	struct uet_list link; /* in uet_workers.list */
	size_t users;	      /* open domains */
	/* At exit: its injects were not acknowledged in time. */
	bool drain_failed;
	/* At exit: its lock could not be taken. */
	bool lock_stuck;
};

/* The process's workers. */
extern struct uet_workers {
	/*
	 * Held while a FEP or a device is opened, which is too slow for a
	 * worker's lock. fork() and a change of a domain's keys wait for it.
	 */
	pthread_mutex_t setup_lock;
	pthread_mutex_t lock; /* over the list */
	struct uet_list list; /* of struct uet_worker */
} uet_workers;

static inline struct uet_worker *uet_worker_of(struct uet_list *link)
{
	return uet_container_of(link, struct uet_worker, link);
}

/* Shares the interface's worker, or creates it. Logs why it fails. */
int uet_worker_get(const struct uet_iface *iface, struct uet_worker **worker);
/* The last user stops the keeper and frees the worker. Hold no lock. */
void uet_worker_put(struct uet_worker *worker);

static inline void uet_setup_lock(void)
{
	uet_lock(&uet_workers.setup_lock, UET_LOCK_SETUP);
}

static inline void uet_setup_unlock(void)
{
	uet_unlock(&uet_workers.setup_lock, UET_LOCK_SETUP);
}

static inline void uet_worker_lock(struct uet_worker *worker)
{
	uet_lock(&worker->lock, UET_LOCK_WORKER);
}

static inline void uet_worker_unlock(struct uet_worker *worker)
{
	if (uet_unlikely(worker->keeper.wants_lock))
		uet_keeper_on_unlock(&worker->keeper);
	uet_unlock(&worker->lock, UET_LOCK_WORKER);
}

/* For assertions. The second test tells this worker from another one. */
static inline bool uet_worker_is_locked(struct uet_worker *worker)
{
	return uet_lock_is_held(UET_LOCK_WORKER) &&
	       pthread_mutex_trylock(&worker->lock);
}

/*
 * These two bracket slow work in the middle of a call. The thread stays in its
 * section (runtime/lock.h), so it cannot be cancelled half way.
 */
static inline void uet_worker_unlock_in_section(struct uet_worker *worker)
{
	uet_section_enter();
	uet_worker_unlock(worker);
}

static inline void uet_worker_relock(struct uet_worker *worker)
{
	uet_worker_lock(worker);
	uet_section_leave();
}

/* The rest is in progress.c, and is called under the worker's lock. */

/* Lets each FEP receive, run its timers and send. True if a packet came. */
bool uet_worker_turn(struct uet_worker *worker, uint64_t now_ns);
/*
 * Sends what is held back, and has the backends signal net_fd. Returns the time
 * until which the caller may sleep on it.
 */
uint64_t uet_worker_prepare_sleep(struct uet_worker *worker);
/* Unlocks until there is work, `fd` (-1: none) is readable or time is up. */
void uet_worker_sleep(struct uet_worker *worker, int fd, uint64_t until_ns);

/* A turn in one of the application's calls, which postpones the keeper. */
void uet_worker_progress(struct uet_worker *worker);
/*
 * As uet_worker_progress(), for a call that the application may repeat in a
 * tight loop. It may unlock, for a nap or so that the thread can be cancelled.
 */
void uet_worker_poll(struct uet_worker *worker);

/*
 * Makes progress until left(arg) is 0, or has not fallen for patience_ns, and
 * returns its last value. Unlocks meanwhile.
 */
size_t uet_worker_drain(struct uet_worker *worker,
			size_t (*left)(const void *arg), const void *arg,
			uint64_t patience_ns);
/* As uet_worker_drain(), but it holds the lock throughout. */
size_t uet_worker_drain_locked(struct uet_worker *worker,
			       size_t (*left)(const void *arg), const void *arg,
			       uint64_t patience_ns);

#endif
