/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The lock of a queue or a counter, and the workers that feed it.
 *
 * Usually one worker does. Its lock is then the object's, so that a poll and
 * the read that follows take one lock between them. An object with several
 * feeders, or with none, uses a lock of its own instead.
 */
#ifndef UET_OFI_GUARD_H
#define UET_OFI_GUARD_H

#include "ofi/domain.h"
#include "runtime/drive.h"

/* It changes only under the domain's lock and `lock` together. */
struct uet_guard {
	/* The worker whose lock guards the object, or NULL if `lock` does. */
	struct uet_worker *_Atomic sole;
	pthread_mutex_t lock;
	struct uet_domain *domain; /* NULL for an event queue */
	/* Regions that it is bound to, which any of the workers may serve. */
	size_t regions;
	struct uet_roster roster; /* of the bindings of endpoints */
};

void uet_guard_init(struct uet_guard *guard, struct uet_domain *domain);
void uet_guard_fini(struct uet_guard *guard);

/* Under the domain's lock: a binding by an endpoint, or if NULL by a region. */
void uet_guard_add(struct uet_guard *guard, const struct uet_worker *worker);
void uet_guard_remove(struct uet_guard *guard, const struct uet_worker *worker);

void uet_guard_lock_slowly(struct uet_guard *guard);

/* For the application's calls, which hold no lock before. */
static inline void uet_guard_lock(struct uet_guard *guard)
{
	struct uet_worker *worker = guard->sole;

	if (uet_likely(worker)) {
		uet_worker_lock(worker);
		if (uet_likely(guard->sole == worker))
			return;
		uet_worker_unlock(worker);
	}
	uet_guard_lock_slowly(guard);
}

static inline void uet_guard_unlock(struct uet_guard *guard)
{
	struct uet_worker *worker = guard->sole;

	if (uet_likely(worker))
		uet_worker_unlock(worker);
	else
		uet_unlock(&guard->lock, UET_LOCK_QUEUE);
}

/* These two do the same for a feeder, which holds its worker's lock. */
static inline void uet_guard_enter(struct uet_guard *guard)
{
	if (uet_unlikely(!guard->sole))
		uet_lock(&guard->lock, UET_LOCK_QUEUE);
}

static inline void uet_guard_leave(struct uet_guard *guard)
{
	if (uet_unlikely(!guard->sole))
		uet_unlock(&guard->lock, UET_LOCK_QUEUE);
}

/* The rest is called after uet_guard_lock(). */

static inline uint64_t uet_guard_feeders(const struct uet_guard *guard)
{
	return guard->regions ? guard->domain->roster.set : guard->roster.set;
}

/* The part of uet_guard_poll() that unlocks. */
void uet_guard_finish_poll(struct uet_guard *guard,
			   const struct uet_poll *poll);

/* Polls the feeders. It may unlock, and the thread be cancelled meanwhile. */
static inline void uet_guard_poll(struct uet_guard *guard)
{
	struct uet_worker *worker = guard->sole;
	struct uet_poll poll;

	if (worker && uet_worker_skim(worker))
		return;
	if (uet_unlikely(!worker || uet_worker_poll(worker, &poll)))
		uet_guard_finish_poll(guard, &poll);
}

/*
 * Calls uet_crew_progress() for `set`, without the lock. It leaves out the
 * worker that is `sole` when it returns.
 */
void uet_guard_progress_others(struct uet_guard *guard, uint64_t set);

#endif
