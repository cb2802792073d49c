/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How a call that polls or waits drives a crew.
 *
 * The call is about the workers that feed its queue or counter. But a program
 * with one thread may have several workers, and poll one queue while it waits
 * for something that another worker has to do. So a thread also looks after its
 * *charges*: the workers that it was the last to poll, while they have traffic.
 * Those that other threads poll are left alone, and idle ones to their keepers.
 */
#ifndef UET_RUNTIME_DRIVE_H
#define UET_RUNTIME_DRIVE_H

#include "runtime/crew.h"

/* One call that the application may repeat in a tight loop. */
struct uet_poll {
	struct uet_caller *caller; /* or NULL */
	uint64_t now_ns;
	bool arrived; /* a packet came */
	bool naps;    /* the thread should sleep until one does */
	bool yields;  /* or else offer its core to another task */
};

/* Under its lock. Makes the worker a charge of the calling thread. */
void uet_worker_adopt(struct uet_worker *worker);
/* The part of uet_worker_poll() that follows the turn. */
bool uet_worker_conclude_poll(struct uet_worker *worker, struct uet_poll *poll);

/*
 * Under its lock: whether a thread should yield once before it sleeps.
 *
 * With far more ranks than cores, a thread that is woken waits long for its
 * core. Meanwhile each peer on the host that writes to it wakes it again, with
 * a system call at both ends. A yield gets it back about as soon, and nobody
 * has to wake it. Among few ranks it would only give a time slice to a task
 * that computes.
 */
bool uet_worker_is_thronged(const struct uet_worker *worker);

/*
 * Under its lock: a poll of one worker. If it returns true, the caller unlocks
 * and calls uet_worker_finish_poll(), in which the thread can be cancelled.
 */
static inline bool uet_worker_poll(struct uet_worker *worker,
				   struct uet_poll *poll)
{
	poll->arrived = uet_worker_turn_for_poll(worker);
	return uet_worker_conclude_poll(worker, poll);
}

/* The rest is called with no lock held. Any set may be empty. */

void uet_worker_finish_poll(struct uet_worker *worker,
			    const struct uet_poll *poll);
/* Both halves of a poll, for a set. It passes by workers that are in use. */
void uet_crew_poll(struct uet_crew *crew, uint64_t set);

/* The calling thread's charges. This one may also be called under a lock. */
uint64_t uet_crew_charges(const struct uet_crew *crew);
/* A turn for each of `set`, of which those not in `own` are only charges. */
void uet_crew_progress(struct uet_crew *crew, uint64_t set, uint64_t own);
/* Has the keepers take over now. */
void uet_crew_hand_over(struct uet_crew *crew, uint64_t set);

/*
 * These two bracket a sleep in which the thread stands in for the keepers. The
 * first returns when to wake, by `until_ns`. Each worker then needs a turn that
 * postpones its keeper, or uet_crew_progress().
 */
uint64_t uet_crew_begin_wait(struct uet_crew *crew, uint64_t set,
			     uint64_t until_ns);
void uet_crew_end_wait(struct uet_crew *crew, uint64_t set);
/* A yield in place of such a sleep. The workers then need a turn as well. */
void uet_crew_yield(struct uet_crew *crew, uint64_t set);
/* Fills in the descriptors to sleep on, and returns how many. */
size_t uet_crew_list_fds(const struct uet_crew *crew, uint64_t set,
			 struct pollfd fds[UET_CREW_MAX]);

#endif
