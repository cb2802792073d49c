/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The process's list of engines: finding, creating and freeing them. */
#include "runtime/engine.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "net/setup.h"
#include "runtime/log.h"
#include "runtime/process.h"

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
