/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A crew is the workers that a process runs on one network interface. It starts
 * with one, and gains more as endpoints with queues of their own are enabled.
 * The interface's domains share the crew, and the last one to close frees it.
 *
 * A worker lasts as long as its crew. So a thread may follow a pointer to one
 * without a lock, lock it, and then check that it is still the right one.
 *
 * A set of workers is a uint64_t, with the bit of each (uet_worker.bit).
 */
#ifndef UET_RUNTIME_CREW_H
#define UET_RUNTIME_CREW_H

#include <sched.h>

#include "runtime/params.h"
#include "runtime/worker.h"

#define UET_CREW_MAX 64
/* The set of the worker that every crew has. */
#define UET_CREW_FIRST UINT64_C(1)

struct uet_crew {
	/* The set of all. It grows under the set-up lock, after `workers`. */
	_Atomic uint64_t all;
	struct uet_worker *workers[UET_CREW_MAX];
	/* FI_UET_NAP, as it was for the FEP that opened last. */
	atomic_bool may_nap;
	uint32_t host_cpus; /* whether or not this process may use them */
	_Atomic uint32_t fep_count; /* of all its workers */
	size_t users;		    /* open domains; under uet_workers.lock */

	/* The rest is guarded by the set-up lock. */
	cpu_set_t cpus; /* on which the process's threads were seen to run */
	/* A further worker did not get what it needs, so no more are tried. */
	bool is_full;
};

/* Shares the interface's crew, or creates it. Logs why it fails. */
int uet_crew_get(const struct uet_iface *iface, struct uet_crew **crew);
/* The last user stops the keepers and frees the crew. Hold no lock. */
void uet_crew_put(struct uet_crew *crew);
/* Under the set-up lock. Adds a worker that has no FEP and no keeper yet. */
int uet_crew_grow(struct uet_crew *crew, struct uet_worker **added);

/* The first worker of a set, or NULL if it is empty. */
static inline struct uet_worker *uet_crew_first(const struct uet_crew *crew,
						uint64_t set)
{
	return set ? crew->workers[__builtin_ctzll(set)] : NULL;
}

/* Visits a set by rising index. */
#define uet_crew_for_each(worker, crew, set)                   \
	for (uint64_t left_ = (set); left_; left_ = 0)         \
		for (struct uet_worker * (worker);             \
		     ((worker) = uet_crew_first(crew, left_)); \
		     left_ &= left_ - 1)

/* In a forked child, the crew's objects can only be closed. */
static inline bool uet_crew_is_forked(const struct uet_crew *crew)
{
	return crew->workers[0]->forked;
}

/*
 * The only way to hold several workers' locks, which it takes by rising index.
 * The set is not empty, and the caller holds no worker's lock.
 */
void uet_crew_lock(struct uet_crew *crew, uint64_t set);
void uet_crew_unlock(struct uet_crew *crew, uint64_t set);

/* The rest is in budget.c, and is called under the set-up lock alone. */

/* Whether the process has the CPUs and the means for one more worker. */
bool uet_crew_may_grow(struct uet_crew *crew,
		       const struct uet_fep_params *params);
/* Whether a FEP that only serves to spread the load may keep this slot. */
bool uet_slot_can_be_spared(uint32_t slot);

#endif
