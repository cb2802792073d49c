/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The process's list of workers: finding, creating and freeing them. */
#include "runtime/worker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "net/setup.h"
#include "runtime/log.h"
#include "runtime/process.h"

struct uet_workers uet_workers = {
	.setup_lock = PTHREAD_MUTEX_INITIALIZER,
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.list = {&uet_workers.list, &uet_workers.list},
};

static int worker_open(const struct uet_iface *iface,
		       struct uet_worker **opened)
{
	struct uet_worker *worker;
	int net_fd, error = uet_process_watch_forks();

	if (error)
		return error;
	net_fd = epoll_create1(EPOLL_CLOEXEC);
	if (net_fd < 0)
		return -errno;
	worker = calloc(1, sizeof(*worker));
	if (!worker) {
		close(net_fd);
		return -ENOMEM;
	}
	pthread_mutex_init(&worker->lock, NULL);
	uet_list_init(&worker->feps);
	worker->nap.measure = uet_system_measure_thread;
	worker->net_fd = net_fd;
	worker->iface = *iface;
	worker->users = 1;
	uet_list_append(&uet_workers.list, &worker->link);
	*opened = worker;
	return 0;
}

static struct uet_worker *worker_find(const struct uet_iface *iface)
{
	uet_list_for_each(at, &uet_workers.list) {
		const struct uet_iface *other = &uet_worker_of(at)->iface;

		if (!strcmp(other->name, iface->name) &&
		    !memcmp(other->ip, iface->ip, sizeof(iface->ip)))
			return uet_worker_of(at);
	}
	return NULL;
}

static int worker_get(const struct uet_iface *iface, struct uet_worker **worker)
{
	int error = 0;

	uet_lock(&uet_workers.lock, UET_LOCK_WORKERS);
	*worker = worker_find(iface);
	if (*worker)
		(*worker)->users++;
	else
		error = worker_open(iface, worker);
	uet_unlock(&uet_workers.lock, UET_LOCK_WORKERS);
	return error;
}

int uet_worker_get(const struct uet_iface *iface, struct uet_worker **worker)
{
	char text[UET_SETUP_TEXT_LEN];
	unsigned int retries = 0;
	int error;

	uet_section_enter();
	do
		error = worker_get(iface, worker);
	while (uet_setup_retry(error, &retries));
	if (error)
		uet_alert("cannot open a domain on %s: %s", iface->name,
			  uet_setup_explain(error, text));
	uet_section_leave();
	return error;
}

void uet_worker_put(struct uet_worker *worker)
{
	uet_lock(&uet_workers.lock, UET_LOCK_WORKERS);
	if (!--worker->users) {
		uet_list_remove(&worker->link);
		uet_worker_lock(worker);
		uet_keeper_stop(&worker->keeper);
		uet_worker_unlock(worker);
		uet_keeper_join(&worker->keeper, UET_NEVER);
		if (!worker->forked)
			close(worker->net_fd);
		pthread_mutex_destroy(&worker->lock);
		free(worker);
	}
	uet_unlock(&uet_workers.lock, UET_LOCK_WORKERS);
}
