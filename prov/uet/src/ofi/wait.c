/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/wait.h"

#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "ofi/provider.h"

/* Each has its own eventfd, so that none can consume another's wake-up. */
struct sleeper {
	struct uet_list link;
	int fd;
	bool woken;
};

static int open_eventfd(void)
{
	return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

static int need_descriptor(struct uet_wait *wait)
{
	if (wait->kind != FI_WAIT_FD && wait->kind != FI_WAIT_UNSPEC)
		return -FI_ENODATA;
	if (wait->fd < 0)
		wait->fd = open_eventfd();
	return wait->fd < 0 ? -errno : 0;
}

int uet_wait_init(struct uet_wait *wait, enum fi_wait_obj kind,
		  pthread_mutex_t *lock, struct uet_engine *engine)
{
	*wait = (struct uet_wait){.kind = kind,
				  .fd = -1,
				  .spare_fd = -1,
				  .lock = lock,
				  .engine = engine};
	uet_list_init(&wait->sleepers);
	switch (kind) {
	case FI_WAIT_FD:
		return need_descriptor(wait);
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
	pthread_mutex_lock(wait->lock);
	error = need_descriptor(wait);
	if (!error)
		*(int *) arg = wait->fd;
	pthread_mutex_unlock(wait->lock);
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

static void sleep_on(struct uet_wait *wait, int fd, uint64_t until_ns)
{
	if (wait->engine) {
		uet_engine_sleep(wait->engine, fd, until_ns);
		return;
	}
	pthread_mutex_unlock(wait->lock);
	uet_system_sleep(fd, -1, until_ns);
	pthread_mutex_lock(wait->lock);
}

static void sleep_once(struct uet_wait *wait, uint64_t until_ns)
{
	struct sleeper self = {.fd = wait->spare_fd >= 0 ? wait->spare_fd
							 : open_eventfd()};

	if (self.fd < 0) {
		/* Out of descriptors: nobody can wake us, so look again. */
		uint64_t soon_ns = uet_system_now_ns() + UET_MS;

		sleep_on(wait, -1, UET_MIN(until_ns, soon_ns));
		return;
	}
	wait->spare_fd = -1;
	wait->watched = true;
	uet_list_append(&wait->sleepers, &self.link);
	sleep_on(wait, self.fd, until_ns);
	uet_list_remove(&self.link);
	wait->watched = wait->armed || !uet_list_empty(&wait->sleepers);

	if (wait->spare_fd >= 0) {
		close(self.fd);
		return;
	}
	if (self.woken)
		uet_system_drain(self.fd);
	wait->spare_fd = self.fd;
}

bool uet_wait_until(struct uet_wait *wait, bool (*ready)(const void *arg),
		    const void *arg, int timeout_ms)
{
	uint64_t until_ns = timeout_ms < 0
				    ? UET_NEVER
				    : uet_system_now_ns() + timeout_ms * UET_MS;

	while (!ready(arg)) {
		if (wait->engine)
			uet_engine_progress(wait->engine);
		if (ready(arg))
			break;
		if (uet_system_now_ns() >= until_ns)
			return false;
		if (wait->kind == FI_WAIT_YIELD) {
			pthread_mutex_unlock(wait->lock);
			sched_yield();
			pthread_mutex_lock(wait->lock);
		} else {
			sleep_once(wait, until_ns);
		}
	}
	return true;
}

int uet_wait_arm(struct uet_wait *wait)
{
	int error = need_descriptor(wait);

	if (error)
		return error == -FI_ENODATA ? -FI_EINVAL : error;
	if (wait->signalled)
		uet_system_drain(wait->fd);
	wait->signalled = false;
	wait->armed = true;
	wait->watched = true;
	/* So the descriptor reports completions, not every packet and timer. */
	if (wait->engine)
		uet_keeper_hand_over(&wait->engine->keeper);
	return 0;
}
