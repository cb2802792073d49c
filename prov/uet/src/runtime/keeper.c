/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The keeper's thread, and the timer that keeps it asleep. */
#include "runtime/keeper.h"

#include <sys/timerfd.h>
#include <unistd.h>

#include "runtime/export.h"
#include "runtime/log.h"
#include "runtime/thread.h"
#include "runtime/worker.h"

/*
 * Calls set the timer at most once in RENEW_NS, to GRACE_NS after the next such
 * time. So the keeper takes over 0.5 to 1.5 ms after the last call.
 */
#define RENEW_NS UET_MS
#define GRACE_NS (500 * UET_US)
/*
 * Setting the timer takes 15 us in a virtual machine. So after a long run of
 * calls the period grows to this fraction of the run, up to STEADY_RENEW_NS.
 */
#define STEADY_FRACTION 64
#define STEADY_RENEW_NS (4 * UET_MS)
/* The keeper's back-off while the application holds the worker's lock. */
#define RETRY_MIN_NS (20 * UET_US)
#define RETRY_FACTOR 8
#define RETRY_MAX_NS (100 * UET_MS)
/* After this, the holder of the lock is likely waiting for a core. */
#define RETRY_PATIENT_NS UET_MS
/* A time in the past fires the timer at once, whereas 0 would disarm it. */
#define AT_ONCE_NS 1

static struct uet_worker *worker_of(struct uet_keeper *keeper)
{
	return uet_container_of(keeper, struct uet_worker, keeper);
}

static bool is_running(const struct uet_keeper *keeper)
{
	enum uet_keeper_state state = keeper->state;

	return state == UET_KEEPER_WAKES_SOON || state == UET_KEEPER_DORMANT;
}

static void set_timer(struct uet_keeper *keeper, uint64_t due_ns)
{
	struct itimerspec due = {.it_value = uet_timespec(due_ns)};

	UET_ASSERT(uet_worker_is_locked(worker_of(keeper)));
	timerfd_settime(keeper->timer_fd, TFD_TIMER_ABSTIME, &due, NULL);
}

void uet_keeper_rearm(struct uet_keeper *keeper, uint64_t now_ns)
{
	uint64_t period_ns;

	keeper->handed_over = false;
	if (!is_running(keeper))
		return;
	if (now_ns >= keeper->takeover_ns)
		keeper->steady_ns = now_ns;
	period_ns = (now_ns - keeper->steady_ns) / STEADY_FRACTION;
	keeper->renew_ns =
		now_ns + UET_MIN(UET_MAX(period_ns, RENEW_NS), STEADY_RENEW_NS);
	keeper->state = UET_KEEPER_WAKES_SOON;
	keeper->takeover_ns = keeper->renew_ns + GRACE_NS;
	set_timer(keeper, keeper->renew_ns + GRACE_NS);
}

void uet_keeper_wake_soon(struct uet_keeper *keeper)
{
	keeper->state = UET_KEEPER_WAKES_SOON;
	set_timer(keeper,
		  UET_MAX(uet_system_now_ns() + RENEW_NS, keeper->takeover_ns));
}

/* A waiter may have stopped the timer before the thread heard of new work. */
static bool is_up_to_date(struct uet_keeper *keeper)
{
	return keeper->state == UET_KEEPER_DORMANT && keeper->listens &&
	       uet_worker_prepare_sleep(worker_of(keeper)) >= keeper->due_ns;
}

void uet_keeper_hand_over(struct uet_keeper *keeper)
{
	keeper->handed_over = true;
	if (!is_running(keeper) || is_up_to_date(keeper))
		return;
	keeper->renew_ns = 0;
	keeper->takeover_ns = 0;
	set_timer(keeper, AT_ONCE_NS);
}

bool uet_keeper_is_glance(struct uet_keeper *keeper, uint64_t now_ns)
{
	uint64_t last_ns = keeper->glanced_ns;

	if (keeper->state != UET_KEEPER_DORMANT || !keeper->listens)
		return false;
	keeper->glanced_ns = now_ns;
	return now_ns - last_ns > RENEW_NS;
}

void uet_keeper_begin_wait(struct uet_keeper *keeper, uint64_t due_ns,
			   uint64_t now_ns)
{
	keeper->waiters++;
	keeper->wait_start_ns = now_ns;
	keeper->waiter_due_ns = due_ns;
	/* Stopping the timer costs less than a wake-up that finds nothing to
	 * do. */
	if (!keeper->waits_are_long || keeper->state != UET_KEEPER_WAKES_SOON ||
	    keeper->waiters > 1)
		return;
	keeper->state = UET_KEEPER_DORMANT;
	keeper->renew_ns = 0;
	keeper->takeover_ns = 0;
	set_timer(keeper, 0);
}

void uet_keeper_end_wait(struct uet_keeper *keeper, uint64_t now_ns)
{
	keeper->waiters--;
	keeper->waiter_due_ns = UET_NEVER;
	keeper->waits_are_long = now_ns - keeper->wait_start_ns > RENEW_NS;
}

static bool may_take_over(const struct uet_keeper *keeper)
{
	return uet_system_now_ns() >= keeper->takeover_ns;
}

/* Under the lock. Returns when to come back if nothing arrives. */
static uint64_t take_turn(struct uet_worker *worker)
{
	uint64_t now_ns = uet_system_now_ns(), until_ns;

	uet_worker_turn(worker);
	until_ns = uet_worker_prepare_sleep(worker);
	if (until_ns >= worker->keeper.waiter_due_ns && worker->keeper.waiters)
		until_ns = UET_NEVER;
	worker->keeper.due_ns = until_ns;
	worker->keeper.state = until_ns > now_ns + RENEW_NS + GRACE_NS
				       ? UET_KEEPER_DORMANT
				       : UET_KEEPER_WAKES_SOON;
	return until_ns;
}

/*
 * The keeper never blocks on the lock: a polling application would wake it at
 * each unlock, and take the lock again before it ran. Returns when to try
 * again. If that is late, the keeper also asks to be woken after the next
 * unlock.
 */
static uint64_t back_off(struct uet_keeper *keeper, uint64_t *retry_ns)
{
	uint64_t wait_ns = *retry_ns;

	/* The lock has been released since, so this is another holder. */
	if (wait_ns > RETRY_FACTOR * RETRY_PATIENT_NS && !keeper->wants_lock)
		wait_ns = RETRY_MIN_NS;
	*retry_ns = UET_MIN(RETRY_FACTOR * wait_ns, RETRY_MAX_NS);
	keeper->wants_lock = wait_ns > RETRY_PATIENT_NS;
	return uet_system_now_ns() + wait_ns;
}

void uet_keeper_on_unlock(struct uet_keeper *keeper)
{
	keeper->wants_lock = false;
	if (is_running(keeper))
		uet_keeper_wake_soon(keeper);
}

static void sleep_until_needed(struct uet_worker *worker, int net_fd,
			       uint64_t until_ns)
{
	struct pollfd fds[] = {
		{.fd = worker->keeper.export_fd, .events = POLLIN},
		{.fd = worker->keeper.timer_fd, .events = POLLIN},
		{.fd = net_fd, .events = POLLIN},
	};

	uet_system_poll(fds, UET_COUNT_OF(fds), until_ns);
	if (fds[0].revents)
		uet_export_serve(worker, fds[0].fd);
}

static void *run_keeper(void *arg)
{
	struct uet_worker *worker = arg;
	struct uet_keeper *keeper = &worker->keeper;
	uint64_t retry_ns = RETRY_MIN_NS;

	pthread_setname_np(pthread_self(), "uet-keeper");
	uet_iface_bind_thread(&worker->iface);
	/* It never leaves this section, so it never waits for the log. */
	uet_section_enter();
	for (;;) {
		uint64_t until_ns = UET_NEVER;
		int net_fd = -1;

		keeper->listens = false;
		uet_system_clear_fd(keeper->timer_fd);
		if (keeper->state == UET_KEEPER_STOPPING)
			return NULL;
		if (!may_take_over(keeper)) {
			retry_ns = RETRY_MIN_NS;
		} else if (!uet_lock_try(&worker->lock, UET_LOCK_WORKER)) {
			until_ns = back_off(keeper, &retry_ns);
		} else {
			keeper->wants_lock = false;
			if (may_take_over(keeper)) {
				until_ns = take_turn(worker);
				/* Each packet would wake two threads. */
				keeper->listens = !keeper->waiters;
				net_fd = keeper->listens ? worker->net_fd : -1;
			}
			uet_worker_unlock(worker);
			retry_ns = RETRY_MIN_NS;
		}
		uet_log_write_stranded();
		sleep_until_needed(worker, net_fd, until_ns);
	}
}

static void close_fds(struct uet_keeper *keeper)
{
	close(keeper->timer_fd);
	if (keeper->export_fd >= 0)
		close(keeper->export_fd);
}

int uet_keeper_start(struct uet_worker *worker, struct uet_failure *failure)
{
	struct uet_keeper *keeper = &worker->keeper;
	char text[UET_SETUP_TEXT_LEN];
	int error;

	UET_ASSERT(uet_worker_is_locked(worker));
	if (keeper->state != UET_KEEPER_UNSTARTED)
		return 0;
	keeper->timer_fd =
		timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (keeper->timer_fd < 0)
		return uet_fail_step(failure, -errno, "create a timer");
	error = uet_export_open(&keeper->export_fd);
	if (error) {
		close_fds(keeper);
		return uet_fail_step(failure, error, "open uet_stat's socket");
	}
	error = uet_thread_start(&keeper->thread, run_keeper, worker);
	if (error) {
		close_fds(keeper);
		return uet_fail(failure, error,
				"cannot start the progress thread: %s",
				uet_thread_explain(error, text));
	}
	keeper->state = UET_KEEPER_WAKES_SOON;
	return 0;
}

void uet_keeper_stop(struct uet_keeper *keeper)
{
	keeper->takeover_ns = UET_NEVER;
	if (is_running(keeper)) {
		keeper->state = UET_KEEPER_STOPPING;
		set_timer(keeper, AT_ONCE_NS);
	} else if (keeper->state == UET_KEEPER_UNSTARTED) {
		keeper->state = UET_KEEPER_STOPPED;
	}
}

void uet_keeper_join(struct uet_keeper *keeper, uint64_t patience_ns)
{
	struct timespec until =
		uet_timespec(uet_system_clock_ns(CLOCK_REALTIME) + patience_ns);

	UET_ASSERT(uet_lock_is_held(UET_LOCK_WORKERS));
	if (keeper->state != UET_KEEPER_STOPPING ||
	    (patience_ns == UET_NEVER
		     ? pthread_join(keeper->thread, NULL)
		     : pthread_timedjoin_np(keeper->thread, NULL, &until)))
		return;
	close_fds(keeper);
	keeper->state = UET_KEEPER_STOPPED;
}

void uet_keeper_forget(struct uet_keeper *keeper)
{
	if (is_running(keeper) || keeper->state == UET_KEEPER_STOPPING)
		close_fds(keeper);
	keeper->state = UET_KEEPER_STOPPED;
}
