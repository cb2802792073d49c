/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sleeps and wakes the threads that wait for a queue or a counter. */
#include "ofi/wait.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "net/setup.h"
#include "ofi/provider.h"

#define SIGNAL_CHECK_NS (10 * UET_MS)

/*
 * A sleeping thread. Each has its own eventfd, so that none can consume
 * another's wake-up.
 */
struct sleeper {
	struct uet_list link;
	struct uet_wait *wait;
	int fd;
	bool woken;
	uint64_t workers; /* the set whose keepers it stands in for */
};

static int open_eventfd(void)
{
	return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

static int ensure_descriptor(struct uet_wait *wait)
{
	if (wait->kind != FI_WAIT_FD && wait->kind != FI_WAIT_UNSPEC)
		return -FI_ENODATA;
	if (wait->fd < 0)
		wait->fd = open_eventfd();
	return wait->fd < 0 ? -errno : 0;
}

static int open_descriptor(struct uet_wait *wait)
{
	char text[UET_SETUP_TEXT_LEN];
	unsigned int retries = 0;
	int error;

	do
		error = ensure_descriptor(wait);
	while (uet_setup_retry(error, &retries));
	if (error)
		uet_alert("cannot create a wait descriptor: %s",
			  uet_setup_explain(error, text));
	return error;
}

int uet_wait_init(struct uet_wait *wait, enum fi_wait_obj kind,
		  struct uet_guard *guard)
{
	*wait = (struct uet_wait){
		.kind = kind, .fd = -1, .spare_fd = -1, .guard = guard};
	uet_list_init(&wait->sleepers);
	switch (kind) {
	case FI_WAIT_FD:
		return open_descriptor(wait);
	case FI_WAIT_NONE:
	case FI_WAIT_UNSPEC:
	case FI_WAIT_YIELD:
		return 0;
	default:
		UET_INFO(CQ, "wait_obj must be FI_WAIT_NONE, FI_WAIT_UNSPEC, "
			     "FI_WAIT_FD or FI_WAIT_YIELD");
		return -FI_ENOSYS;
	}
}

void uet_wait_fini(struct uet_wait *wait)
{
	if (wait->fd >= 0)
		close(wait->fd);
	if (wait->spare_fd >= 0)
		close(wait->spare_fd);
}

int uet_wait_control(struct uet_wait *wait, int command, void *arg)
{
	int error;

	if (command != FI_GETWAIT && command != FI_GETWAITOBJ)
		return -FI_ENOSYS;
	if (!arg)
		return -FI_EINVAL;
	if (command == FI_GETWAITOBJ) {
		*(enum fi_wait_obj *) arg =
			wait->kind == FI_WAIT_UNSPEC ? FI_WAIT_FD : wait->kind;
		return 0;
	}
	uet_guard_lock(wait->guard);
	error = ensure_descriptor(wait);
	if (!error)
		*(int *) arg = wait->fd;
	uet_guard_unlock(wait->guard);
	return error;
}

void uet_wait_wake_all(struct uet_wait *wait)
{
	uet_list_for_each(at, &wait->sleepers) {
		struct sleeper *sleeper =
			uet_container_of(at, struct sleeper, link);

		if (!sleeper->woken)
			eventfd_write(sleeper->fd, 1);
		sleeper->woken = true;
	}
	if (wait->armed) {
		eventfd_write(wait->fd, 1);
		wait->signalled = true;
	}
	wait->armed = false;
	wait->watched = false;
}

/*
 * A handler that ran while the thread was handling packets would go unnoticed.
 * So a waiting thread takes signals only inside ppoll(), which reports them.
 * Faults stay unblocked: a blocked one would kill the process.
 */
static void hold_signals(sigset_t *callers_mask)
{
	static const int faults[] = {SIGBUS,  SIGFPE, SIGILL,
				     SIGSEGV, SIGSYS, SIGTRAP};
	sigset_t held;

	sigfillset(&held);
	for (size_t i = 0; i < UET_COUNT_OF(faults); i++)
		sigdelset(&held, faults[i]);
	pthread_sigmask(SIG_BLOCK, &held, callers_mask);
}

/* True if a signal handler ran. */
static bool poll_for_signal(struct pollfd *fds, size_t count, uint64_t until_ns,
			    const sigset_t *callers_mask)
{
	uint64_t now_ns = uet_system_now_ns();
	struct timespec left = uet_timespec(UET_MAX(until_ns, now_ns) - now_ns);

	return ppoll(fds, count, until_ns == UET_NEVER ? NULL : &left,
		     callers_mask) < 0 &&
	       errno == EINTR;
}

/* NULL for an event queue, all of whose sets of workers are empty. */
static struct uet_crew *crew_of(const struct uet_wait *wait)
{
	return wait->guard->domain ? wait->guard->domain->crew : NULL;
}

/* Those that a waiting thread drives: the feeders and its charges. */
static uint64_t workers_of(const struct uet_wait *wait)
{
	const struct uet_crew *crew = crew_of(wait);
	uint64_t feeders = uet_guard_feeders(wait->guard);

	return crew && feeders != crew->all ? feeders | uet_crew_charges(crew)
					    : feeders;
}

/*
 * Unlocks and sleeps until there is work, the sleeper is woken, time is up or a
 * signal comes. True if a signal handler ran.
 */
static bool sleep_on(const struct sleeper *self, uint64_t until_ns,
		     const sigset_t *callers_mask)
{
	struct uet_wait *wait = self->wait;
	struct uet_crew *crew = crew_of(wait);
	struct pollfd fds[1 + UET_CREW_MAX];
	size_t count = 1 + uet_crew_list_fds(crew, self->workers, &fds[1]);
	uint64_t now_ns = uet_system_now_ns();
	/* Descriptors that are always readable would hide a signal for good. */
	bool looks_first = now_ns >= wait->signal_check_ns;
	bool interrupted;

	fds[0] = (struct pollfd){.fd = self->fd, .events = POLLIN};
	/* Out of descriptors: nobody can wake us, so look again. */
	if (self->fd < 0)
		until_ns = UET_MIN(until_ns, now_ns + UET_MS);
	if (looks_first)
		wait->signal_check_ns = now_ns + SIGNAL_CHECK_NS;
	uet_guard_unlock(wait->guard);
	until_ns = uet_crew_begin_wait(crew, self->workers, until_ns);
	interrupted =
		(looks_first && poll_for_signal(NULL, 0, 0, callers_mask)) ||
		poll_for_signal(fds, count, until_ns, callers_mask);
	uet_crew_end_wait(crew, self->workers);
	uet_guard_lock(wait->guard);
	return interrupted;
}

static void remove_sleeper(struct sleeper *sleeper)
{
	struct uet_wait *wait = sleeper->wait;

	uet_list_remove(&sleeper->link);
	wait->watched = wait->armed || !uet_list_empty(&wait->sleepers);
	if (sleeper->fd < 0)
		return;
	if (wait->spare_fd >= 0) {
		close(sleeper->fd);
		return;
	}
	if (sleeper->woken)
		uet_system_clear_fd(sleeper->fd);
	wait->spare_fd = sleeper->fd;
}

/* Once for a whole wait, as each time may cost the keeper a wake-up. */
static void postpone_keeper(struct uet_wait *wait)
{
	struct uet_worker *sole = wait->guard->sole;

	if (sole)
		uet_keeper_postpone(&sole->keeper, uet_system_now_ns());
}

/* The thread was cancelled in its sleep, and its stack is about to go. */
static void remove_cancelled(void *arg)
{
	struct sleeper *sleeper = arg;
	struct uet_wait *wait = sleeper->wait;

	uet_crew_end_wait(crew_of(wait), sleeper->workers);
	uet_crew_hand_over(crew_of(wait), sleeper->workers);
	uet_guard_lock(wait->guard);
	remove_sleeper(sleeper);
	uet_guard_unlock(wait->guard);
}

/* True if a signal handler ran. */
static bool sleep_once(struct uet_wait *wait, uint64_t workers,
		       uint64_t until_ns, const sigset_t *callers_mask)
{
	struct sleeper self = {.wait = wait,
			       .fd = wait->spare_fd >= 0 ? wait->spare_fd
							 : open_eventfd(),
			       .workers = workers};
	bool interrupted;

	wait->spare_fd = -1;
	wait->watched = true;
	uet_list_append(&wait->sleepers, &self.link);
	pthread_cleanup_push(remove_cancelled, &self);
	interrupted = sleep_on(&self, until_ns, callers_mask);
	pthread_cleanup_pop(false);
	remove_sleeper(&self);
	return interrupted;
}

/* True if a signal handler ran. */
static bool yield_once(struct uet_wait *wait, const sigset_t *callers_mask)
{
	bool interrupted;

	postpone_keeper(wait);
	uet_guard_unlock(wait->guard);
	sched_yield();
	interrupted = poll_for_signal(NULL, 0, 0, callers_mask);
	uet_guard_lock(wait->guard);
	return interrupted;
}

/* As uet_wait_until(), but with -FI_EAGAIN while the wait goes on. */
static int progress_and_check(struct uet_wait *wait, uint64_t workers,
			      bool (*ready)(const void *arg), const void *arg,
			      uint64_t until_ns)
{
	struct uet_worker *sole;

	uet_guard_progress_others(wait->guard, workers);
	if (ready(arg))
		return 0;
	sole = wait->guard->sole;
	if (sole) {
		uet_worker_adopt(sole);
		uet_worker_turn(sole);
	}
	if (ready(arg))
		return 0;
	return uet_system_now_ns() >= until_ns ? -FI_ETIMEDOUT : -FI_EAGAIN;
}

/* A signal that comes meanwhile stays held, and ends the sleep that follows. */
static int yield_and_check(struct uet_wait *wait,
			   bool (*ready)(const void *arg), const void *arg,
			   uint64_t until_ns)
{
	uint64_t workers = workers_of(wait);

	uet_guard_unlock(wait->guard);
	uet_crew_yield(crew_of(wait), workers);
	uet_guard_lock(wait->guard);
	return progress_and_check(wait, workers, ready, arg, until_ns);
}

int uet_wait_until(struct uet_wait *wait, bool (*ready)(const void *arg),
		   const void *arg, int timeout_ms)
{
	uint64_t until_ns = timeout_ms < 0
				    ? UET_NEVER
				    : uet_system_now_ns() + timeout_ms * UET_MS;
	sigset_t callers_mask;
	int result;

	if (ready(arg))
		return 0;
	result = progress_and_check(wait, workers_of(wait), ready, arg,
				    until_ns);
	if (result != -FI_EAGAIN) {
		postpone_keeper(wait);
		return result;
	}
	hold_signals(&callers_mask);
	if (wait->guard->sole && uet_worker_is_thronged(wait->guard->sole))
		result = yield_and_check(wait, ready, arg, until_ns);
	while (result == -FI_EAGAIN) {
		uint64_t workers = workers_of(wait);
		bool interrupted = wait->kind == FI_WAIT_YIELD
					   ? yield_once(wait, &callers_mask)
					   : sleep_once(wait, workers, until_ns,
							&callers_mask);

		result =
			progress_and_check(wait, workers, ready, arg, until_ns);
		if (result && interrupted)
			result = -FI_EINTR;
	}
	pthread_sigmask(SIG_SETMASK, &callers_mask, NULL);
	postpone_keeper(wait);
	return result;
}

int uet_wait_arm(struct uet_wait *wait)
{
	int error = ensure_descriptor(wait);
	uint64_t workers = workers_of(wait);

	if (error)
		return error == -FI_ENODATA ? -FI_EINVAL : error;
	if (wait->signalled)
		uet_system_clear_fd(wait->fd);
	wait->signalled = false;
	wait->armed = true;
	wait->watched = true;
	/*
	 * The keepers handle packets and timers meanwhile, so that the
	 * descriptor wakes the application only for completions.
	 */
	uet_guard_unlock(wait->guard);
	uet_crew_hand_over(crew_of(wait), workers);
	uet_guard_lock(wait->guard);
	return 0;
}
