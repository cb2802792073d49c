/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Creates and frees workers, and holds the process's list of them. */
#include "runtime/worker.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "runtime/process.h"

struct uet_workers uet_workers = {
	.setup_lock = PTHREAD_MUTEX_INITIALIZER,
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.list = {&uet_workers.list, &uet_workers.list},
};

int uet_worker_open(struct uet_crew *crew, int index,
		    const struct uet_iface *iface, struct uet_worker **opened)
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
	worker->crew = crew;
	worker->bit = UINT64_C(1) << index;
	worker->net_fd = net_fd;
	worker->iface = *iface;
	uet_list_append(&uet_workers.list, &worker->link);
	*opened = worker;
	return 0;
}

void uet_worker_close(struct uet_worker *worker)
{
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
