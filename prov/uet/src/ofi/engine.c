/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/engine.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "ofi/fep.h"
#include "ofi/provider.h"

static pthread_mutex_t engines_lock = PTHREAD_MUTEX_INITIALIZER;
static struct uet_list engines = {&engines, &engines};
static bool watching_forks;

static struct uet_engine *engine_of(struct uet_list *link)
{
	return uet_container_of(link, struct uet_engine, link);
}

static void before_fork(void)
{
	pthread_mutex_lock(&engines_lock);
	uet_list_for_each(at, &engines)
		uet_engine_lock(engine_of(at));
}

static void after_fork_in_parent(void)
{
	uet_list_for_each(at, &engines)
		uet_engine_unlock(engine_of(at));
	pthread_mutex_unlock(&engines_lock);
}

/* The child must hold no port, take no packet and repeat no nonce. */
static void disown(struct uet_engine *engine)
{
	uet_list_for_each_safe(at, &engine->feps) {
		struct uet_net *net = uet_fep_of(at)->net;

		net->ops->forget(net);
		uet_list_remove(at);
	}
	if (engine->keeper.running)
		uet_keeper_close_fds(&engine->keeper);
	close(engine->net_fd);
	engine->net_fd = -1;
	engine->keeper.running = false;
	engine->keeper.dormant = false;
	engine->forked = true;
	uet_list_remove(&engine->link);
}

static void after_fork_in_child(void)
{
	uet_list_for_each_safe(at, &engines) {
		disown(engine_of(at));
		uet_engine_unlock(engine_of(at));
	}
	pthread_mutex_unlock(&engines_lock);
}

static int engine_open(const struct uet_iface *iface,
		       struct uet_engine **opened)
{
	struct uet_engine *engine;
	int net_fd;

	if (!watching_forks && pthread_atfork(before_fork, after_fork_in_parent,
					      after_fork_in_child))
		return -FI_ENOMEM;
	watching_forks = true;

	net_fd = epoll_create1(EPOLL_CLOEXEC);
	if (net_fd < 0)
		return -errno;
	engine = calloc(1, sizeof(*engine));
	if (!engine) {
		close(net_fd);
		return -FI_ENOMEM;
	}
	pthread_mutex_init(&engine->lock, NULL);
	uet_list_init(&engine->feps);
	engine->crowd.measure = uet_system_measure_thread;
	engine->net_fd = net_fd;
	engine->iface = *iface;
	engine->users = 1;
	uet_list_append(&engines, &engine->link);
	*opened = engine;
	return 0;
}

static struct uet_engine *engine_find(const struct uet_iface *iface)
{
	uet_list_for_each(at, &engines) {
		const struct uet_iface *other = &engine_of(at)->iface;

		if (!strcmp(other->name, iface->name) &&
		    !memcmp(other->ip, iface->ip, sizeof(iface->ip)))
			return engine_of(at);
	}
	return NULL;
}

int uet_engine_get(const struct uet_iface *iface, struct uet_engine **engine)
{
	int error = 0;

	pthread_mutex_lock(&engines_lock);
	*engine = engine_find(iface);
	if (*engine)
		(*engine)->users++;
	else
		error = engine_open(iface, engine);
	pthread_mutex_unlock(&engines_lock);
	return error;
}

void uet_engine_put(struct uet_engine *engine)
{
	pthread_mutex_lock(&engines_lock);
	if (!--engine->users) {
		uet_list_remove(&engine->link);
		uet_keeper_stop(&engine->keeper);
		if (!engine->forked)
			close(engine->net_fd);
		pthread_mutex_destroy(&engine->lock);
		free(engine);
	}
	pthread_mutex_unlock(&engines_lock);
}

bool uet_engine_turn(struct uet_engine *engine, uint64_t now_ns)
{
	bool arrived = false;

	uet_list_for_each(at, &engine->feps) {
		struct uet_fep *fep = uet_fep_of(at);

		arrived |= uet_ses_progress(fep->ses);
		if (fep->keyring)
			uet_keyring_poll(fep->keyring, now_ns);
	}
	return arrived;
}

static bool turn_for_application(struct uet_engine *engine, uint64_t now_ns)
{
	uet_keeper_relieve(&engine->keeper, now_ns);
	return uet_engine_turn(engine, now_ns);
}

void uet_engine_progress(struct uet_engine *engine)
{
	turn_for_application(engine, uet_system_now_ns());
}

void uet_engine_poll(struct uet_engine *engine)
{
	uint64_t now_ns = uet_system_now_ns();
	bool empty = !turn_for_application(engine, now_ns);

	if (engine->naps && uet_crowd_on_poll(&engine->crowd, now_ns, empty)) {
		uet_engine_sleep(engine, -1, now_ns + UET_NAP_NS);
		uet_engine_progress(engine);
	}
}

uint64_t uet_engine_prepare_sleep(struct uet_engine *engine)
{
	uint64_t until_ns = UET_NEVER;

	uet_list_for_each(at, &engine->feps) {
		struct uet_fep *fep = uet_fep_of(at);
		uint64_t due_ns;

		uet_ses_flush(fep->ses);
		due_ns = uet_ses_deadline(fep->ses);
		if (due_ns && !fep->net->ops->arm(fep->net))
			due_ns = 0;
		until_ns = UET_MIN(until_ns, due_ns);
	}
	return until_ns;
}

void uet_engine_sleep(struct uet_engine *engine, int fd, uint64_t until_ns)
{
	uint64_t work_ns = uet_engine_prepare_sleep(engine);

	uet_engine_unlock(engine);
	uet_system_sleep(fd, engine->net_fd, UET_MIN(until_ns, work_ns));
	uet_engine_lock(engine);
}

size_t uet_engine_drain(struct uet_engine *engine,
			size_t (*left)(const void *arg), const void *arg,
			uint64_t patience_ns)
{
	uint64_t give_up_ns = 0;
	size_t least = SIZE_MAX;

	while (left(arg)) {
		uint64_t now_ns;
		size_t count;

		uet_engine_progress(engine);
		now_ns = uet_system_now_ns();
		count = left(arg);
		if (count < least) {
			least = count;
			give_up_ns = now_ns + patience_ns;
		}
		if (!count || now_ns >= give_up_ns)
			return count;
		/* Briefly: another thread may take the awaited packet. */
		uet_engine_sleep(engine, -1, now_ns + UET_MS);
	}
	return 0;
}

/* exit() may come from a signal handler, inside one of our own calls. */
static bool lock_at_exit(pthread_mutex_t *lock)
{
	struct timespec until;

	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec++;
	return !pthread_mutex_timedlock(lock, &until);
}

/*
 * Only injects are waited for: the application was told that they are done,
 * while the buffers of other operations may be gone by now.
 */
static size_t injects_left(const void *arg)
{
	const struct uet_engine *engine = arg;
	size_t count = 0;

	uet_list_for_each(at, &engine->feps)
		count += uet_fep_of(at)->injects;
	return count;
}

static void drain_at_exit(struct uet_engine *engine)
{
	uint64_t linger_ns = 0;

	if (engine->drained)
		return;
	engine->drained = true;
	uet_list_for_each(at, &engine->feps)
		linger_ns = UET_MAX(linger_ns, uet_fep_of(at)->linger_ns);
	uet_engine_drain(engine, injects_left, engine, linger_ns);
	uet_list_for_each(at, &engine->feps)
		uet_ses_flush(uet_fep_of(at)->ses);
}

/* What the application left open stays usable, for its own exit handlers. */
static void stop_engines(bool report)
{
	if (!lock_at_exit(&engines_lock))
		return;
	uet_list_for_each(at, &engines) {
		struct uet_engine *engine = engine_of(at);

		if (!lock_at_exit(&engine->lock))
			continue;
		drain_at_exit(engine);
		if (report) {
			uet_list_for_each(fep, &engine->feps)
				uet_fep_report(uet_fep_of(fep));
		}
		uet_engine_unlock(engine);
		uet_keeper_stop(&engine->keeper);
	}
	pthread_mutex_unlock(&engines_lock);
}

void uet_engines_finish(void)
{
	stop_engines(true);
}

static void stop_before_crypto(void)
{
	stop_engines(false);
}

void uet_engines_stop_before_crypto(void)
{
	static atomic_flag registered = ATOMIC_FLAG_INIT;

	/* Handlers run last first; OpenSSL's, if it has one, is in by now. */
	if (!atomic_flag_test_and_set(&registered) &&
	    atexit(stop_before_crypto))
		atomic_flag_clear(&registered);
}
