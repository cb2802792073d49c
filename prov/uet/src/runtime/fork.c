/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Keeps the workers sound across fork(). The forking thread takes the workers'
 * locks, so the child gets a consistent copy. The child then closes the
 * inherited sockets, and can only close the inherited objects.
 */
#include <unistd.h>

#include "runtime/fep.h"
#include "runtime/process.h"

/*
 * The workers' locks share a rank, so these take the bare mutexes. The list has
 * each crew's by rising index.
 */
static void before_fork(void)
{
	uet_setup_lock();
	uet_lock(&uet_workers.lock, UET_LOCK_WORKERS);
	uet_list_for_each(at, &uet_workers.list)
		pthread_mutex_lock(&uet_worker_of(at)->lock);
}

static void after_fork_in_parent(void)
{
	uet_list_for_each(at, &uet_workers.list)
		pthread_mutex_unlock(&uet_worker_of(at)->lock);
	uet_unlock(&uet_workers.lock, UET_LOCK_WORKERS);
	uet_setup_unlock();
}

/* The child must hold no port, take no packet and repeat no nonce. */
static void abandon_in_child(struct uet_worker *worker)
{
	uet_list_for_each_safe(at, &worker->feps) {
		uet_rails_forget(uet_fep_of(at));
		uet_list_remove(at);
	}
	uet_keeper_forget(&worker->keeper);
	close(worker->net_fd);
	worker->net_fd = -1;
	worker->forked = true;
	uet_list_remove(&worker->link);
}

static void after_fork_in_child(void)
{
	uet_list_for_each_safe(at, &uet_workers.list) {
		abandon_in_child(uet_worker_of(at));
		pthread_mutex_unlock(&uet_worker_of(at)->lock);
	}
	uet_unlock(&uet_workers.lock, UET_LOCK_WORKERS);
	uet_setup_unlock();
}

int uet_process_watch_forks(void)
{
	static bool watching;
	int error = 0;

	UET_ASSERT(uet_lock_is_held(UET_LOCK_WORKERS));
	if (!watching)
		error = -pthread_atfork(before_fork, after_fork_in_parent,
					after_fork_in_child);
	watching = !error;
	return error;
}
