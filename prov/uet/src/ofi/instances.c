/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The list of open fabrics and domains. Its lock is never held together with
 * another, so it has no rank.
 */
#include "ofi/instances.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include <rdma/fi_errno.h>

static pthread_mutex_t instances_lock = PTHREAD_MUTEX_INITIALIZER;
static struct uet_list instances = {&instances, &instances};
static bool watching_forks;

static void lock(void)
{
	pthread_mutex_lock(&instances_lock);
}

static void unlock(void)
{
	pthread_mutex_unlock(&instances_lock);
}

/* A child may only close what it inherits, so fi_getinfo shows none of it. */
static void after_fork_in_child(void)
{
	uet_list_for_each_safe(at, &instances)
		uet_list_remove(at);
	unlock();
}

int uet_instance_add(struct uet_instance *instance, struct fid *fid,
		     const char *name)
{
	bool listed;

	*instance = (struct uet_instance){.fid = fid, .name = name};
	lock();
	if (!watching_forks)
		watching_forks =
			!pthread_atfork(lock, unlock, after_fork_in_child);
	listed = watching_forks;
	if (listed)
		uet_list_append(&instances, &instance->link);
	unlock();
	return listed ? 0 : -FI_ENOMEM;
}

void uet_instance_remove(struct uet_instance *instance)
{
	lock();
	uet_list_remove(&instance->link);
	unlock();
}

struct fid *uet_instance_first(size_t fclass, const char *name)
{
	struct fid *found = NULL;

	lock();
	uet_list_for_each(at, &instances) {
		const struct uet_instance *instance =
			uet_container_of(at, struct uet_instance, link);

		if (instance->fid->fclass == fclass &&
		    !strcmp(instance->name, name)) {
			found = instance->fid;
			break;
		}
	}
	unlock();
	return found;
}

bool uet_instance_is_open(const struct fid *fid, char *name, size_t size)
{
	bool found = false;

	lock();
	uet_list_for_each(at, &instances) {
		const struct uet_instance *instance =
			uet_container_of(at, struct uet_instance, link);

		found = instance->fid == fid;
		if (found) {
			snprintf(name, size, "%s", instance->name);
			break;
		}
	}
	unlock();
	return found;
}
