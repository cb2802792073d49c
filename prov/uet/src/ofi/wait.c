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
};

static void lock(struct uet_wait *wait)
{
	if (wait->worker)
		uet_worker_lock(wait->worker);
	else
		uet_lock(wait->lock, UET_LOCK_EQ);
}

static void unlock(struct uet_wait *wait)
{
	if (wait->worker)
		uet_worker_unlock(wait->worker);
	else
		uet_unlock(wait->lock, UET_LOCK_EQ);
}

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
		  pthread_mutex_t *mutex, struct uet_worker *worker)
{
	*wait = (struct uet_wait){.kind = kind,
				  .fd = -1,
				  .spare_fd = -1,
				  .lock = mutex,
				  .worker = worker};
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
	lock(wait);
	error = ensure_descriptor(wait);
	if (!error)
		*(int *) arg = wait->fd;
	unlock(wait);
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

/*
 * Unlocks and sleeps until there is work, `fd` is readable, time is up or a
 * signal comes. True if a signal handler ran.
 */
static bool sleep_on(struct uet_wait *wait, int fd, uint64_t until_ns,
		     const sigset_t *callers_mask)
{
	struct pollfd fds[] = {{.fd = fd, .events = POLLIN},
			       {.fd = -1, .events = POLLIN}};
	uint64_t now_ns = uet_system_now_ns();
	/* Descriptors that are always readable would hide a signal for good. */
	bool looks_first = now_ns >= wait->signal_check_ns;
	bool interrupted;

	/* Out of descriptors: nobody can wake us, so look again. */
	if (fd < 0)
		until_ns = UET_MIN(until_ns, now_ns + UET_MS);
	if (looks_first)
		wait->signal_check_ns = now_ns + SIGNAL_CHECK_NS;
	if (wait->worker) {
		uint64_t work_ns = uet_worker_prepare_sleep(wait->worker);

		until_ns = UET_MIN(until_ns, work_ns);
		fds[1].fd = wait->worker->net_fd;
		uet_keeper_begin_wait(&wait->worker->keeper, until_ns, now_ns);
	}
	unlock(wait);
	interrupted =
		(looks_first && poll_for_signal(NULL, 0, 0, callers_mask)) ||
		poll_for_signal(fds, UET_COUNT_OF(fds), until_ns, callers_mask);
	lock(wait);
	if (wait->worker)
		uet_keeper_end_wait(&wait->worker->keeper, uet_system_now_ns());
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
	if (wait->worker)
		uet_keeper_postpone(&wait->worker->keeper, uet_system_now_ns());
}

/* The thread was cancelled in its sleep, and its stack is about to go. */
static void remove_cancelled(void *arg)
{
	struct sleeper *sleeper = arg;

	lock(sleeper->wait);
	remove_sleeper(sleeper);
	if (sleeper->wait->worker)
		uet_keeper_end_wait(&sleeper->wait->worker->keeper,
				    uet_system_now_ns());
	postpone_keeper(sleeper->wait);
	unlock(sleeper->wait);
}

/* True if a signal handler ran. */
static bool sleep_once(struct uet_wait *wait, uint64_t until_ns,
		       const sigset_t *callers_mask)
{
	struct sleeper self = {.wait = wait,
			       .fd = wait->spare_fd >= 0 ? wait->spare_fd
							 : open_eventfd()};
	bool interrupted;

	wait->spare_fd = -1;
	wait->watched = true;
	uet_list_append(&wait->sleepers, &self.link);
	pthread_cleanup_push(remove_cancelled, &self);
	interrupted = sleep_on(wait, self.fd, until_ns, callers_mask);
	pthread_cleanup_pop(false);
	remove_sleeper(&self);
	return interrupted;
}

/* True if a signal handler ran. */
static bool yield_once(struct uet_wait *wait, const sigset_t *callers_mask)
{
	bool interrupted;

	postpone_keeper(wait);
	unlock(wait);
	sched_yield();
	interrupted = poll_for_signal(NULL, 0, 0, callers_mask);
	lock(wait);
	return interrupted;
}

/* As uet_wait_until(), but with -FI_EAGAIN while the wait goes on. */
static int progress_and_check(struct uet_wait *wait,
			      bool (*ready)(const void *arg), const void *arg,
			      uint64_t until_ns)
{
	if (ready(arg))
		return 0;
	if (wait->worker)
		uet_worker_turn(wait->worker, uet_system_now_ns());
	if (ready(arg))
		return 0;
	return uet_system_now_ns() >= until_ns ? -FI_ETIMEDOUT : -FI_EAGAIN;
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
	result = progress_and_check(wait, ready, arg, until_ns);
	if (result != -FI_EAGAIN) {
		postpone_keeper(wait);
		return result;
	}
	hold_signals(&callers_mask);
	while (result == -FI_EAGAIN) {
		bool interrupted =
			wait->kind == FI_WAIT_YIELD
				? yield_once(wait, &callers_mask)
				: sleep_once(wait, until_ns, &callers_mask);

		result = progress_and_check(wait, ready, arg, until_ns);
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

	if (error)
		return error == -FI_ENODATA ? -FI_EINVAL : error;
	if (wait->signalled)
		uet_system_clear_fd(wait->fd);
	wait->signalled = false;
	wait->armed = true;
	wait->watched = true;
	/*
	 * The keeper handles packets and timers meanwhile, so that the
	 * descriptor wakes the application only for completions.
	 */
	if (wait->worker)
		uet_keeper_hand_over(&wait->worker->keeper);
	return 0;
}
