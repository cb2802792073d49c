/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Decides whether a crew may have a further worker. One only adds speed, so it
 * gets none of what the application or another process may need to run at all.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/setup.h"
#include "runtime/crew.h"
#include "runtime/log.h"

/*
 * How much of each limit one worker needs. It holds a small part of that: about
 * ten descriptors before it sprays, a thread with its stack, and for verbs
 * 8 MiB of locked memory.
 */
#define DESCRIPTORS_PER_WORKER 64
#define THREADS_PER_WORKER 64
#define ADDRESS_SPACE_PER_WORKER (1024 * UET_MIB)
#define LOCKED_BYTES_PER_WORKER (32 * UET_MIB)
/*
 * Once an address has more FEPs than this for each CPU of the host, further
 * ones cannot run at the same time anyway.
 */
#define SLOTS_PER_CPU 2
#define SPARE_SLOTS_MIN 16

static void add_cpus_of(pid_t thread, cpu_set_t *cpus)
{
	cpu_set_t allowed;

	if (!sched_getaffinity(thread, sizeof(allowed), &allowed))
		CPU_OR(cpus, cpus, &allowed);
	else if (errno == EINVAL) /* the host has more than a set can hold */
		memset(cpus, 0xff, sizeof(*cpus));
}

/* Threads are often pinned to one CPU each, so the caller's tell too little. */
static void add_cpus_of_all_threads(cpu_set_t *cpus)
{
	DIR *threads = opendir("/proc/self/task");
	const struct dirent *entry;

	add_cpus_of(0, cpus);
	add_cpus_of(getpid(), cpus);
	if (!threads)
		return;
	while ((entry = readdir(threads)))
		add_cpus_of((pid_t) strtol(entry->d_name, NULL, 10), cpus);
	closedir(threads);
}

/* The kernel gives out the lowest descriptor that is free. */
static bool has_descriptors(const struct uet_crew *crew, uint32_t workers)
{
	unsigned long long limit = uet_setup_limit(RLIMIT_NOFILE);
	int lowest = fcntl(crew->workers[0]->net_fd, F_DUPFD_CLOEXEC, 0);

	if (lowest < 0)
		return false;
	close(lowest);
	return (unsigned int) lowest < limit / 2 &&
	       workers <= limit / DESCRIPTORS_PER_WORKER;
}

/* NULL if the process can afford that many workers, or else the cure. */
static const char *shortage(const struct uet_crew *crew, uint32_t workers,
			    const struct uet_fep_params *params)
{
	if (!has_descriptors(crew, workers))
		return "ulimit -n";
	if (workers > uet_setup_limit(RLIMIT_NPROC) / THREADS_PER_WORKER)
		return "ulimit -u";
	if (workers > uet_setup_limit(RLIMIT_AS) / ADDRESS_SPACE_PER_WORKER)
		return "ulimit -v";
	if (params->backend == UET_BACKEND_VERBS &&
	    workers > uet_setup_limit(RLIMIT_MEMLOCK) / LOCKED_BYTES_PER_WORKER)
		return "ulimit -l";
	return NULL;
}

bool uet_crew_may_grow(struct uet_crew *crew,
		       const struct uet_fep_params *params)
{
	int workers = __builtin_popcountll(crew->all) + 1;
	const char *cure;

	UET_ASSERT(!uet_lock_is_held(UET_LOCK_WORKER));
	if (crew->is_full || workers > UET_CREW_MAX)
		return false;
	if (workers > CPU_COUNT(&crew->cpus))
		add_cpus_of_all_threads(&crew->cpus);
	if (workers > CPU_COUNT(&crew->cpus))
		return false;
	cure = shortage(crew, workers, params);
	if (cure)
		UET_INFO(EP_CTRL,
			 "endpoints share %d workers; raise `%s` for more",
			 workers - 1, cure);
	return !cure;
}

bool uet_slot_can_be_spared(uint32_t slot)
{
	long spare = UET_MAX(SLOTS_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN),
			     SPARE_SLOTS_MIN);

	return (slot & UET_NET_SLOT_IS_QP) ||
	       slot < UET_MIN(spare, UET_SLOT_COUNT / 2);
}
