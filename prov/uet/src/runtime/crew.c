/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds, creates, grows, locks and frees crews. */
#include "runtime/crew.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "net/setup.h"
#include "runtime/log.h"

/*
 * A polling thread frees its worker for nanoseconds at a time, and has it back
 * before a thread that blocked could wake. So one tries this often first.
 */
#define TRIES_BEFORE_BLOCKING 1000

static int add_worker(struct uet_crew *crew, const struct uet_iface *iface,
		      struct uet_worker **added)
{
	int index = __builtin_popcountll(crew->all);
	int error = uet_worker_open(crew, index, iface, added);

	if (error)
		return error;
	crew->workers[index] = *added;
	crew->all |= (*added)->bit;
	return 0;
}

static int crew_open(const struct uet_iface *iface, struct uet_crew **opened)
{
	struct uet_crew *crew = calloc(1, sizeof(*crew));
	struct uet_worker *first;
	int error = crew ? add_worker(crew, iface, &first) : -ENOMEM;

	if (error) {
		free(crew);
		return error;
	}
	crew->users = 1;
	crew->host_cpus = get_nprocs();
	*opened = crew;
	return 0;
}

static struct uet_crew *crew_find(const struct uet_iface *iface)
{
	uet_list_for_each(at, &uet_workers.list) {
		const struct uet_iface *other = &uet_worker_of(at)->iface;

		if (!strcmp(other->name, iface->name) &&
		    !memcmp(other->ip, iface->ip, sizeof(iface->ip)))
			return uet_worker_of(at)->crew;
	}
	return NULL;
}

static int crew_get(const struct uet_iface *iface, struct uet_crew **crew)
{
	int error = 0;

	uet_lock(&uet_workers.lock, UET_LOCK_WORKERS);
	*crew = crew_find(iface);
	if (*crew)
		(*crew)->users++;
	else
		error = crew_open(iface, crew);
	uet_unlock(&uet_workers.lock, UET_LOCK_WORKERS);
	return error;
}

int uet_crew_get(const struct uet_iface *iface, struct uet_crew **crew)
{
	char text[UET_SETUP_TEXT_LEN];
	unsigned int retries = 0;
	int error;

	uet_section_enter();
	do
		error = crew_get(iface, crew);
	while (uet_setup_retry(error, &retries));
	if (error)
		uet_alert("cannot open a domain on %s: %s", iface->name,
			  uet_setup_explain(error, text));
	uet_section_leave();
	return error;
}

void uet_crew_put(struct uet_crew *crew)
{
	uet_lock(&uet_workers.lock, UET_LOCK_WORKERS);
	if (!--crew->users) {
		uet_crew_for_each(worker, crew, crew->all)
			uet_worker_close(worker);
		free(crew);
	}
	uet_unlock(&uet_workers.lock, UET_LOCK_WORKERS);
}

int uet_crew_grow(struct uet_crew *crew, struct uet_worker **added)
{
	int error;

	UET_ASSERT(uet_lock_is_held(UET_LOCK_SETUP) && ~crew->all);
	uet_lock(&uet_workers.lock, UET_LOCK_WORKERS);
	error = add_worker(crew, &crew->workers[0]->iface, added);
	uet_unlock(&uet_workers.lock, UET_LOCK_WORKERS);
	return error;
}

static void take(pthread_mutex_t *mutex)
{
	for (int i = 0; i < TRIES_BEFORE_BLOCKING; i++) {
		if (!pthread_mutex_trylock(mutex))
			return;
	}
	pthread_mutex_lock(mutex);
}

void uet_crew_lock(struct uet_crew *crew, uint64_t set)
{
	UET_ASSERT(set);
	uet_rank_enter(UET_LOCK_WORKER);
	uet_crew_for_each(worker, crew, set)
		take(&worker->lock);
}

void uet_crew_unlock(struct uet_crew *crew, uint64_t set)
{
	uet_crew_for_each(worker, crew, set) {
		uet_keeper_before_unlock(&worker->keeper);
		pthread_mutex_unlock(&worker->lock);
	}
	uet_rank_leave(UET_LOCK_WORKER);
}
