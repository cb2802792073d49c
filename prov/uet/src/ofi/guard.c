/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Chooses a guard's lock as feeders come and go, and drives several of them. */
#include "ofi/guard.h"

void uet_guard_init(struct uet_guard *guard, struct uet_domain *domain)
{
	*guard = (struct uet_guard){.domain = domain};
	pthread_mutex_init(&guard->lock, NULL);
}

void uet_guard_fini(struct uet_guard *guard)
{
	pthread_mutex_destroy(&guard->lock);
}

static void change(struct uet_guard *guard, const struct uet_worker *worker,
		   bool add)
{
	struct uet_crew *crew = guard->domain->crew;
	uint64_t set;

	UET_ASSERT(uet_lock_is_held(UET_LOCK_WORKER));
	/* A thread of the parent may have held the lock at the fork. */
	if (uet_crew_is_forked(crew))
		return;
	uet_lock(&guard->lock, UET_LOCK_QUEUE);
	if (!worker)
		guard->regions += add ? 1 : -1;
	else if (add)
		uet_roster_add(&guard->roster, worker);
	else
		uet_roster_remove(&guard->roster, worker);
	set = guard->roster.set;
	guard->sole = guard->regions || (set & (set - 1))
			      ? NULL
			      : uet_crew_first(crew, set);
	uet_unlock(&guard->lock, UET_LOCK_QUEUE);
}

void uet_guard_add(struct uet_guard *guard, const struct uet_worker *worker)
{
	change(guard, worker, true);
}

void uet_guard_remove(struct uet_guard *guard, const struct uet_worker *worker)
{
	change(guard, worker, false);
}

void uet_guard_lock_slowly(struct uet_guard *guard)
{
	for (;;) {
		struct uet_worker *worker = guard->sole;

		if (worker)
			uet_worker_lock(worker);
		else
			uet_lock(&guard->lock, UET_LOCK_QUEUE);
		if (guard->sole == worker)
			return;
		if (worker)
			uet_worker_unlock(worker);
		else
			uet_unlock(&guard->lock, UET_LOCK_QUEUE);
	}
}

void uet_guard_finish_poll(struct uet_guard *guard, const struct uet_poll *poll)
{
	struct uet_worker *worker = guard->sole;
	uint64_t feeders = uet_guard_feeders(guard);

	uet_guard_unlock(guard);
	if (worker)
		uet_worker_finish_poll(worker, poll);
	else
		uet_crew_poll(guard->domain->crew, feeders);
	uet_guard_lock(guard);
}

void uet_guard_progress_others(struct uet_guard *guard, uint64_t set)
{
	for (;;) {
		const struct uet_worker *sole = guard->sole;
		uint64_t others = sole ? set & ~sole->bit : set;
		uint64_t feeders = uet_guard_feeders(guard);

		if (!others)
			return;
		uet_guard_unlock(guard);
		uet_crew_progress(guard->domain->crew, others, feeders);
		uet_guard_lock(guard);
		set &= ~others;
	}
}
