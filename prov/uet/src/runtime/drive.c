/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Polls, naps and waits, across the workers that a thread looks after. */
#include "runtime/drive.h"

#include <sched.h>

/* How often a polling thread gets the chance to be cancelled. */
#define CANCEL_CHECK_NS UET_MS
/* A charge goes to its keeper after this long with no packet and no poll. */
#define IDLE_NS (10 * UET_MS)
/*
 * A charge gets a turn after this fraction of the time for which it has been
 * idle, within these bounds. One that is polled in its own right needs none.
 */
#define HELP_FRACTION 8
#define HELP_MIN_NS (2 * UET_US)
#define HELP_MAX_NS (50 * UET_US)

/* Peers that write between two passes, for each CPU of the host. */
#define THRONG_PER_CPU 4

static void set_driver(struct uet_worker *worker, struct uet_caller *caller)
{
	/* A needless store would slow the other threads, which read it. */
	if (uet_unlikely(uet_hint_load(&worker->driver) != caller))
		uet_hint_store(&worker->driver, caller);
}

void uet_worker_adopt(struct uet_worker *worker)
{
	set_driver(worker, uet_caller_self());
	uet_hint_store(&worker->busy_ns, uet_system_now_ns());
}

static bool is_idle(const struct uet_worker *worker, uint64_t now_ns)
{
	return now_ns > uet_hint_load(&worker->busy_ns) + IDLE_NS;
}

/* A post takes no time stamp, but it rouses a dormant keeper. */
static uint64_t charges_of(const struct uet_caller *caller,
			   const struct uet_crew *crew, uint64_t now_ns)
{
	uint64_t charges = 0;

	uet_crew_for_each(worker, crew, caller ? crew->all : 0) {
		if (uet_hint_load(&worker->driver) == caller &&
		    (!is_idle(worker, now_ns) ||
		     worker->keeper.state == UET_KEEPER_WAKES_SOON))
			charges |= worker->bit;
	}
	return charges;
}

uint64_t uet_crew_charges(const struct uet_crew *crew)
{
	return charges_of(uet_caller_self(), crew, uet_system_now_ns());
}

/* Under the lock: a turn for a charge. True if a packet came. */
static bool help(struct uet_worker *worker)
{
	bool arrived = uet_worker_turn(worker);
	uint64_t now_ns = uet_hint_load(&worker->turned_ns);

	if (is_idle(worker, now_ns))
		uet_keeper_hand_over(&worker->keeper);
	else
		uet_keeper_postpone(&worker->keeper, now_ns);
	return arrived;
}

static uint64_t help_due_ns(const struct uet_worker *worker)
{
	uint64_t turned_ns = uet_hint_load(&worker->turned_ns);
	uint64_t busy_ns = uet_hint_load(&worker->busy_ns);
	uint64_t gap_ns =
		(UET_MAX(turned_ns, busy_ns) - busy_ns) / HELP_FRACTION;

	return turned_ns + UET_MIN(UET_MAX(gap_ns, HELP_MIN_NS), HELP_MAX_NS);
}

/*
 * Helps at most one of the charges, round-robin, so that a poll costs the same
 * however many there are. Returns when to look again.
 */
static uint64_t help_one(struct uet_crew *crew, uint64_t charges,
			 const struct uet_poll *poll)
{
	uint64_t next_ns = poll->now_ns + HELP_MAX_NS, due = 0, later;
	struct uet_worker *chosen;

	uet_crew_for_each(worker, crew, charges) {
		uint64_t due_ns = help_due_ns(worker);

		next_ns = UET_MIN(next_ns, due_ns);
		due |= due_ns <= poll->now_ns ? worker->bit : 0;
	}
	if (!due)
		return next_ns;
	later = due & ~(2 * poll->caller->helped - 1);
	chosen = uet_crew_first(crew, later ? later : due);
	poll->caller->helped = chosen->bit;
	if (uet_lock_try(&chosen->lock, UET_LOCK_WORKER)) {
		if (help(chosen))
			uet_nap_on_arrival(&poll->caller->nap);
		uet_worker_unlock(chosen);
	}
	return next_ns;
}

static void nap(struct uet_crew *crew, uint64_t own, uint64_t charges,
		const struct uet_poll *poll)
{
	uint64_t set = own | charges, until_ns = poll->now_ns + UET_NAP_NS;
	struct pollfd fds[UET_CREW_MAX];
	bool arrived = false;

	uet_crew_for_each(worker, crew, set) {
		uint64_t work_ns;

		uet_worker_lock(worker);
		work_ns = uet_worker_prepare_sleep(worker);
		uet_worker_unlock(worker);
		until_ns = UET_MIN(until_ns, work_ns);
	}
	if (until_ns > poll->now_ns)
		uet_system_poll(fds, uet_crew_list_fds(crew, set, fds),
				until_ns);
	uet_crew_for_each(worker, crew, set) {
		uet_worker_lock(worker);
		arrived |= worker->bit & own ? uet_worker_progress(worker)
					     : help(worker);
		uet_worker_unlock(worker);
	}
	if (arrived)
		uet_nap_on_arrival(&poll->caller->nap);
}

static void yield(struct uet_caller *caller)
{
	uint64_t began_ns = uet_system_now_ns();

	sched_yield();
	uet_yields_on_return(&caller->yields, began_ns, uet_system_now_ns());
}

/* What a poll of `own` does without a lock. Returns when to help again. */
static uint64_t finish_poll(struct uet_crew *crew, uint64_t own,
			    const struct uet_poll *poll)
{
	struct uet_caller *caller = poll->caller;
	uint64_t charges = charges_of(caller, crew, poll->now_ns) & ~own;

	/* An application may cancel a thread that does nothing but poll. */
	if (!caller || poll->now_ns >= caller->cancel_check_ns) {
		if (caller)
			caller->cancel_check_ns =
				poll->now_ns + CANCEL_CHECK_NS;
		pthread_testcancel();
	}
	if (!caller || poll->arrived)
		return 0;
	if (poll->naps) {
		nap(crew, own, charges, poll);
		return 0;
	}
	if (poll->yields)
		yield(caller);
	return help_one(crew, charges, poll);
}

static void plan_rest(const struct uet_crew *crew, struct uet_poll *poll)
{
	struct uet_caller *caller = poll->caller;
	bool may = uet_hint_load(&crew->may_nap) && caller;

	poll->naps =
		may &&
		uet_nap_on_poll(&caller->nap, poll->now_ns, !poll->arrived) &&
		!uet_yields_suffice(&caller->yields, poll->now_ns);
	poll->yields = may && uet_yields_on_poll(&caller->yields, poll->now_ns,
						 !poll->arrived);
}

bool uet_worker_conclude_poll(struct uet_worker *worker, struct uet_poll *poll)
{
	poll->caller = worker->holder ? worker->holder : uet_caller_self();
	set_driver(worker, poll->caller);
	poll->now_ns = uet_hint_load(&worker->turned_ns);
	plan_rest(worker->crew, poll);
	return poll->naps || poll->yields || !poll->caller ||
	       poll->now_ns >= poll->caller->cancel_check_ns ||
	       (!poll->arrived &&
		poll->now_ns >= uet_hint_load(&worker->help_ns));
}

void uet_worker_finish_poll(struct uet_worker *worker,
			    const struct uet_poll *poll)
{
	uint64_t help_ns = finish_poll(worker->crew, worker->bit, poll);

	uet_hint_store(&worker->help_ns, help_ns);
}

void uet_crew_poll(struct uet_crew *crew, uint64_t set)
{
	struct uet_poll poll = {.caller = uet_caller_self()};

	uet_crew_for_each(worker, crew, set) {
		if (!uet_lock_try(&worker->lock, UET_LOCK_WORKER))
			continue;
		poll.arrived |= uet_worker_turn_for_poll(worker);
		uet_worker_unlock(worker);
	}
	poll.now_ns = uet_system_now_ns();
	plan_rest(crew, &poll);
	finish_poll(crew, set, &poll);
}

void uet_crew_progress(struct uet_crew *crew, uint64_t set, uint64_t own)
{
	uet_crew_for_each(worker, crew, set) {
		uet_worker_lock(worker);
		if (worker->bit & own)
			uet_worker_progress(worker);
		else
			help(worker);
		uet_worker_unlock(worker);
	}
}

void uet_crew_hand_over(struct uet_crew *crew, uint64_t set)
{
	uet_crew_for_each(worker, crew, set) {
		uet_worker_lock(worker);
		uet_keeper_hand_over(&worker->keeper);
		uet_worker_unlock(worker);
	}
}

uint64_t uet_crew_begin_wait(struct uet_crew *crew, uint64_t set,
			     uint64_t until_ns)
{
	uet_crew_for_each(worker, crew, set) {
		uint64_t work_ns;

		uet_worker_lock(worker);
		work_ns = uet_worker_prepare_sleep(worker);
		until_ns = UET_MIN(until_ns, work_ns);
		uet_keeper_begin_wait(&worker->keeper, until_ns,
				      uet_system_now_ns());
		uet_worker_unlock(worker);
	}
	return until_ns;
}

void uet_crew_end_wait(struct uet_crew *crew, uint64_t set)
{
	uet_crew_for_each(worker, crew, set) {
		uet_worker_lock(worker);
		uet_keeper_end_wait(&worker->keeper, uet_system_now_ns());
		uet_worker_unlock(worker);
	}
}

bool uet_worker_is_thronged(const struct uet_worker *worker)
{
	const struct uet_crew *crew = worker->crew;

	return uet_hint_load(&crew->may_nap) &&
	       uet_worker_throng(worker) >= THRONG_PER_CPU * crew->host_cpus;
}

void uet_crew_yield(struct uet_crew *crew, uint64_t set)
{
	uint64_t now_ns = uet_system_now_ns();

	uet_crew_for_each(worker, crew, set) {
		uet_worker_lock(worker);
		uet_worker_flush(worker);
		uet_keeper_begin_wait(&worker->keeper, now_ns, now_ns);
		uet_worker_unlock(worker);
	}
	sched_yield();
	uet_crew_end_wait(crew, set);
}

size_t uet_crew_list_fds(const struct uet_crew *crew, uint64_t set,
			 struct pollfd fds[UET_CREW_MAX])
{
	size_t count = 0;

	uet_crew_for_each(worker, crew, set)
		fds[count++] =
			(struct pollfd){.fd = worker->net_fd, .events = POLLIN};
	return count;
}
