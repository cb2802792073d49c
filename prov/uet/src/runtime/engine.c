/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finding and opening engines, and the turns that drive their FEPs. */
#include "runtime/engine.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "net/setup.h"
#include "runtime/fep.h"
#include "runtime/log.h"
#include "runtime/process.h"

#define CANCEL_CHECK_NS UET_MS

struct uet_engines uet_engines = {
	.setup_lock = PTHREAD_MUTEX_INITIALIZER,
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.list = {&uet_engines.list, &uet_engines.list},
};

static int engine_open(const struct uet_iface *iface,
		       struct uet_engine **opened)
{
	struct uet_engine *engine;
	int net_fd, error = uet_process_watch_forks();

	if (error)
		return error;
	net_fd = epoll_create1(EPOLL_CLOEXEC);
	if (net_fd < 0)
		return -errno;
	engine = calloc(1, sizeof(*engine));
	if (!engine) {
		close(net_fd);
		return -ENOMEM;
	}
	pthread_mutex_init(&engine->lock, NULL);
	uet_list_init(&engine->feps);
	engine->nap.measure = uet_system_measure_thread;
	engine->net_fd = net_fd;
	engine->iface = *iface;
	engine->users = 1;
	uet_list_append(&uet_engines.list, &engine->link);
	*opened = engine;
	return 0;
}

static struct uet_engine *engine_find(const struct uet_iface *iface)
{
	uet_list_for_each(at, &uet_engines.list) {
		const struct uet_iface *other = &uet_engine_of(at)->iface;

		if (!strcmp(other->name, iface->name) &&
		    !memcmp(other->ip, iface->ip, sizeof(iface->ip)))
			return uet_engine_of(at);
	}
	return NULL;
}

static int engine_get(const struct uet_iface *iface, struct uet_engine **engine)
{
	int error = 0;

	uet_lock(&uet_engines.lock, UET_LOCK_ENGINES);
	*engine = engine_find(iface);
	if (*engine)
		(*engine)->users++;
	else
		error = engine_open(iface, engine);
	uet_unlock(&uet_engines.lock, UET_LOCK_ENGINES);
	return error;
}

int uet_engine_get(const struct uet_iface *iface, struct uet_engine **engine)
{
	char text[UET_SETUP_TEXT_LEN];
	unsigned int retries = 0;
	int error;

	uet_section_enter();
	do
		error = engine_get(iface, engine);
	while (uet_setup_retry(error, &retries));
	if (error)
		uet_alert("cannot open a domain on %s: %s", iface->name,
			  uet_setup_explain(error, text));
	uet_section_leave();
	return error;
}

void uet_engine_put(struct uet_engine *engine)
{
	uet_lock(&uet_engines.lock, UET_LOCK_ENGINES);
	if (!--engine->users) {
		uet_list_remove(&engine->link);
		uet_engine_lock(engine);
		uet_keeper_stop(&engine->keeper);
		uet_engine_unlock(engine);
		uet_keeper_join(&engine->keeper, UET_NEVER);
		if (!engine->forked)
			close(engine->net_fd);
		pthread_mutex_destroy(&engine->lock);
		free(engine);
	}
	uet_unlock(&uet_engines.lock, UET_LOCK_ENGINES);
}

bool uet_engine_turn(struct uet_engine *engine, uint64_t now_ns)
{
	bool arrived = false;

	UET_ASSERT(uet_engine_is_locked(engine));
	uet_list_for_each(at, &engine->feps) {
		struct uet_fep *fep = uet_fep_of(at);

		if (fep->keyring)
			uet_keyring_poll(fep->keyring, now_ns);
		arrived |= uet_ses_progress(fep->ses);
	}
	return arrived;
}

static bool turn_for_application(struct uet_engine *engine, uint64_t now_ns)
{
	uet_keeper_postpone(&engine->keeper, now_ns);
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

	if (engine->may_nap && uet_nap_on_poll(&engine->nap, now_ns, empty)) {
		uet_engine_sleep(engine, -1, now_ns + UET_NAP_NS);
		uet_engine_progress(engine);
	}
	/* An application may cancel a thread that does nothing but poll. */
	if (uet_unlikely(now_ns >= engine->cancel_check_ns)) {
		engine->cancel_check_ns = now_ns + CANCEL_CHECK_NS;
		uet_engine_unlock(engine);
		pthread_testcancel();
		uet_engine_lock(engine);
	}
}

uint64_t uet_engine_prepare_sleep(struct uet_engine *engine)
{
	uint64_t until_ns = UET_NEVER;

	UET_ASSERT(uet_engine_is_locked(engine));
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

static void sleep_locked(struct uet_engine *engine, uint64_t until_ns)
{
	uint64_t work_ns = uet_engine_prepare_sleep(engine);

	uet_system_sleep(-1, engine->net_fd, UET_MIN(until_ns, work_ns));
}

static size_t drain(struct uet_engine *engine, size_t (*left)(const void *arg),
		    const void *arg, uint64_t patience_ns, bool keep_lock)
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
		if (keep_lock)
			sleep_locked(engine, now_ns + UET_MS);
		else
			uet_engine_sleep(engine, -1, now_ns + UET_MS);
	}
	return 0;
}

size_t uet_engine_drain(struct uet_engine *engine,
			size_t (*left)(const void *arg), const void *arg,
			uint64_t patience_ns)
{
	size_t count;

	uet_section_enter();
	count = drain(engine, left, arg, patience_ns, false);
	uet_section_leave();
	return count;
}

size_t uet_engine_drain_locked(struct uet_engine *engine,
			       size_t (*left)(const void *arg), const void *arg,
			       uint64_t patience_ns)
{
	return drain(engine, left, arg, patience_ns, true);
}
