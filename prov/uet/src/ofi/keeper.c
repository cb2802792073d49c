/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/keeper.h"

#include <signal.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "ofi/engine.h"
#include "ofi/export.h"
#include "ofi/provider.h"

/* So the keeper takes over 0.5 to 1.5 ms after the application's last call. */
#define RENEW_NS UET_MS
#define GRACE_NS (500 * UET_US)
/*
 * Setting the timer takes 15 us in a virtual machine. So the longer calls have
 * kept coming, the less often it is set: the keeper is later by this fraction.
 */
#define STEADY_FRACTION 64
#define STEADY_RENEW_NS (4 * UET_MS)
/* Between tries for a lock that the application holds. */
#define RETRY_MIN_NS (20 * UET_US)
#define RETRY_MAX_NS (2 * UET_MS)

static void set_timer(const struct uet_keeper *keeper, uint64_t due_ns)
{
	struct itimerspec due = {.it_value = uet_timespec(due_ns)};

	timerfd_settime(keeper->timer_fd, TFD_TIMER_ABSTIME, &due, NULL);
}

void uet_keeper_renew(struct uet_keeper *keeper, uint64_t now_ns)
{
	uint64_t period_ns;

	if (!keeper->running)
		return;
	if (now_ns >= keeper->takeover_ns)
		keeper->steady_ns = now_ns;
	period_ns = (now_ns - keeper->steady_ns) / STEADY_FRACTION;
	keeper->renew_ns =
		now_ns + UET_MIN(UET_MAX(period_ns, RENEW_NS), STEADY_RENEW_NS);
	keeper->dormant = false;
	keeper->takeover_ns = keeper->renew_ns + GRACE_NS;
	set_timer(keeper, keeper->renew_ns + GRACE_NS);
}

void uet_keeper_remind(struct uet_keeper *keeper)
{
	keeper->dormant = false;
	set_timer(keeper, uet_system_now_ns() + RENEW_NS);
}

void uet_keeper_hand_over(struct uet_keeper *keeper)
{
	/* A dormant keeper has the duty, and knows of every deadline. */
	if (!keeper->running || keeper->dormant)
		return;
	keeper->renew_ns = 0;
	keeper->takeover_ns = 0;
	set_timer(keeper, 1);
}

static bool has_duty(const struct uet_keeper *keeper)
{
	return uet_system_now_ns() >= keeper->takeover_ns;
}

/* Under the lock. Returns when to come back if nothing arrives. */
static uint64_t take_turn(struct uet_engine *engine)
{
	uint64_t now_ns = uet_system_now_ns(), until_ns;

	uet_engine_turn(engine, now_ns);
	until_ns = uet_engine_prepare_sleep(engine);
	engine->keeper.dormant = until_ns > now_ns + RENEW_NS + GRACE_NS;
	return until_ns;
}

static void rest(struct uet_engine *engine, int net_fd, uint64_t until_ns)
{
	struct pollfd fds[] = {
		{.fd = engine->keeper.export_fd, .events = POLLIN},
		{.fd = engine->keeper.timer_fd, .events = POLLIN},
		{.fd = net_fd, .events = POLLIN},
	};

	uet_system_poll(fds, UET_COUNT_OF(fds), until_ns);
	if (fds[0].revents)
		uet_export_serve(engine, fds[0].fd);
}

static void *keep(void *arg)
{
	struct uet_engine *engine = arg;
	struct uet_keeper *keeper = &engine->keeper;
	uint64_t retry_ns = RETRY_MIN_NS;

	pthread_setname_np(pthread_self(), "uet-keeper");
	uet_iface_bind_thread(&engine->iface);
	for (;;) {
		uint64_t until_ns = UET_NEVER;
		int net_fd = -1;

		uet_system_drain(keeper->timer_fd);
		if (keeper->stopping)
			return NULL;
		if (!has_duty(keeper)) {
			retry_ns = RETRY_MIN_NS;
		} else if (pthread_mutex_trylock(&engine->lock)) {
			/*
			 * Never queue for it: a polling application would wake
			 * us at each unlock, and have it again before we ran.
			 */
			until_ns = uet_system_now_ns() + retry_ns;
			retry_ns = UET_MIN(2 * retry_ns, RETRY_MAX_NS);
		} else {
			if (has_duty(keeper)) {
				until_ns = take_turn(engine);
				net_fd = engine->net_fd;
			}
			uet_engine_unlock(engine);
			retry_ns = RETRY_MIN_NS;
		}
		rest(engine, net_fd, until_ns);
	}
}

void uet_keeper_close_fds(struct uet_keeper *keeper)
{
	close(keeper->timer_fd);
	if (keeper->export_fd >= 0)
		close(keeper->export_fd);
}

int uet_keeper_start(struct uet_engine *engine)
{
	struct uet_keeper *keeper = &engine->keeper;
	sigset_t all, saved;
	int error;

	if (keeper->running || keeper->stopping)
		return 0;
	keeper->timer_fd =
		timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (keeper->timer_fd < 0)
		return -errno;
	keeper->export_fd = uet_export_open();

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	error = pthread_create(&keeper->thread, NULL, keep, engine);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	if (error) {
		uet_keeper_close_fds(keeper);
		return error == EAGAIN ? -FI_ENOMEM : -error;
	}
	keeper->running = true;
	return 0;
}

void uet_keeper_stop(struct uet_keeper *keeper)
{
	struct uet_engine *engine =
		uet_container_of(keeper, struct uet_engine, keeper);
	bool running;

	uet_engine_lock(engine);
	running = keeper->running;
	keeper->running = false;
	keeper->dormant = false;
	keeper->stopping = true;
	/* Nobody sets the timer from here on, nor makes the keeper dormant. */
	keeper->takeover_ns = UET_NEVER;
	if (running)
		set_timer(keeper, 1);
	uet_engine_unlock(engine);
	if (running) {
		pthread_join(keeper->thread, NULL);
		uet_keeper_close_fds(keeper);
	}
}
