/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A worker is what one thread needs to move data without meeting another: one
 * lock, the FEPs that it guards, and a keeper thread. The lock also guards the
 * endpoints of those FEPs, and the queues and counters that only they feed.
 *
 * A worker has one FEP, unless its endpoints name different slots or have
 * different settings or keys. It belongs to a crew (runtime/crew.h).
 */
#ifndef UET_RUNTIME_WORKER_H
#define UET_RUNTIME_WORKER_H

#include "base/list.h"
#include "net/host/iface.h"
#include "runtime/caller.h"
#include "runtime/keeper.h"
#include "runtime/system.h"

struct uet_crew;

/* For a value that only guides a choice, so that it need order nothing. */
#define uet_hint_load(hint) atomic_load_explicit(hint, memory_order_relaxed)
#define uet_hint_store(hint, value) \
	atomic_store_explicit(hint, value, memory_order_relaxed)

struct uet_worker {
	/* Guards the fields down to `feps`. Traffic waits while it is held. */
	pthread_mutex_t lock;
	/* The thread that holds it, if uet_worker_lock() knew; else NULL. */
	struct uet_caller *holder;
	/* Set in a forked child, where the worker can only be closed. */
	bool forked;
	bool skimmed_packet;	  /* one came since the last turn, in a skim */
	struct uet_keeper keeper; /* makes progress when no call does */
	bool is_quiet;	   /* no packet has come for long; see runtime/doze.h */
	uint64_t quiet_ns; /* when it may count as quiet, if none comes */
	/* Of `feps`. */
	uint32_t fep_count;
	struct uet_list feps; /* the open FEPs, by uet_fep.link */

	/* Hints for runtime/drive.c, which need no lock. */
	_Atomic uint64_t turned_ns; /* when it last had a turn */
	_Atomic uint64_t busy_ns;   /* when it last had a packet or a poll */
	_Atomic uint64_t help_ns; /* when its polls next see to other workers */

	/*
	 * These are set at opening, and are read without a lock. `iface` keeps
	 * those that other threads read off the cache lines above.
	 */
	struct uet_iface iface; /* the interface and its address */
	int net_fd; /* epolls the backends; an entry names a uet_doze */
	struct uet_crew *crew; /* its owner */
	uint64_t bit;	       /* 1 << its index in the crew */

	/* A hint: the thread that last polled it, or NULL. */
	struct uet_caller *_Atomic driver;
	/* The endpoints that were placed on it. Needs no lock. */
	atomic_size_t load;

	/* The rest is guarded by uet_workers.lock, which is taken first. */
	struct uet_list link; /* in uet_workers.list */
	/* At exit: its injects were not acknowledged in time. */
	bool drain_failed;
	/* At exit: its lock could not be taken. */
	bool lock_stuck;
};

/* The process's workers. */
extern struct uet_workers {
	/*
	 * Held while a FEP or a device is opened, which is too slow for a
	 * worker's lock, and while an endpoint is given its worker. fork() and
	 * a change of a domain's keys wait for it.
	 */
	pthread_mutex_t setup_lock;
	pthread_mutex_t lock; /* over the list */
	struct uet_list list; /* of struct uet_worker, oldest first */
} uet_workers;

static inline struct uet_worker *uet_worker_of(struct uet_list *link)
{
	return uet_container_of(link, struct uet_worker, link);
}

/* These two are for crew.c, under the lock of the list of workers. */
int uet_worker_open(struct uet_crew *crew, int index,
		    const struct uet_iface *iface, struct uet_worker **worker);
/* Stops the keeper and frees the worker, which has no FEP. */
void uet_worker_close(struct uet_worker *worker);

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
	worker->holder = uet_caller_lock(&worker->lock, UET_LOCK_WORKER);
}

static inline void uet_worker_unlock(struct uet_worker *worker)
{
	struct uet_caller *holder = worker->holder;

	worker->holder = NULL;
	uet_keeper_before_unlock(&worker->keeper);
	uet_caller_unlock(holder, &worker->lock, UET_LOCK_WORKER);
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

/*
 * Lets each FEP receive, run its timers and send. True if a packet came. It
 * leaves the time in `turned_ns`, which spares the caller a look at the clock.
 */
bool uet_worker_turn(struct uet_worker *worker);
/* The greatest uet_ses_shm_throng() of its FEPs. */
uint32_t uet_worker_throng(const struct uet_worker *worker);
/* Sends what is held back. */
void uet_worker_flush(struct uet_worker *worker);
/*
 * Sends what is held back, and has the backends signal net_fd. Returns the time
 * until which the caller may sleep on it.
 */
uint64_t uet_worker_prepare_sleep(struct uet_worker *worker);
/*
 * After a post, for a thread that fell asleep before it. A peer in shared
 * memory signals that it has taken a packet only if it is asked to.
 */
void uet_worker_arm_for_sleepers(struct uet_worker *worker);

/* A turn in one of the application's calls, which postpones the keeper. */
bool uet_worker_progress(struct uet_worker *worker);
/* The same for a poll. One that changes nothing does not wake the keeper. */
bool uet_worker_turn_for_poll(struct uet_worker *worker);
/* In place of a poll, as uet_ses_skim(). False if a whole one is due. */
bool uet_worker_skim(struct uet_worker *worker);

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
