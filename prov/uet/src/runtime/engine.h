/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * One engine a process and interface: its FEPs, its keeper, and the lock over
 * them and over every queue, counter and table of the domains on it. There is
 * one FEP unless endpoints name different slots or have different settings.
 */
#ifndef UET_RUNTIME_ENGINE_H
#define UET_RUNTIME_ENGINE_H

#include "base/list.h"
#include "net/host/iface.h"
#include "runtime/keeper.h"
#include "runtime/lock.h"
#include "runtime/nap.h"
#include "runtime/system.h"

struct uet_engine {
	pthread_mutex_t lock;
	/* Inherited through fork(): it has no FEP, and can only be closed. */
	bool forked;
	struct uet_keeper keeper;
	struct uet_nap nap;
	bool may_nap;		  /* FI_UET_NAP, as its latest FEP had it */
	uint64_t cancel_check_ns; /* when a poll may next be cancelled */
	struct uet_list feps;
	int net_fd; /* an epoll set of the FEPs' backends */
	struct uet_iface iface;

	/* Under the lock of the list of engines, which is taken first. */
	struct uet_list link;
	size_t users;
	bool drain_failed; /* on its injects, at exit */
	bool lock_stuck;   /* its lock could not be had, at exit */
};

/* The process's engines. */
extern struct uet_engines {
	/*
	 * Held while a FEP or a device is opened, which is too slow for an
	 * engine's lock. fork() and a change of a domain's keys wait for it.
	 */
	pthread_mutex_t setup_lock;
	pthread_mutex_t lock; /* over the list */
	struct uet_list list;
} uet_engines;

static inline struct uet_engine *uet_engine_of(struct uet_list *link)
{
	return uet_container_of(link, struct uet_engine, link);
}

int uet_engine_get(const struct uet_iface *iface, struct uet_engine **engine);
void uet_engine_put(struct uet_engine *engine);

static inline void uet_setup_lock(void)
{
	uet_lock(&uet_engines.setup_lock, UET_LOCK_SETUP);
}

static inline void uet_setup_unlock(void)
{
	uet_unlock(&uet_engines.setup_lock, UET_LOCK_SETUP);
}

static inline void uet_engine_lock(struct uet_engine *engine)
{
	uet_lock(&engine->lock, UET_LOCK_ENGINE);
}

static inline void uet_engine_unlock(struct uet_engine *engine)
{
	uet_unlock(&engine->lock, UET_LOCK_ENGINE);
}

/* For assertions. The second test tells this engine from another one. */
static inline bool uet_engine_is_locked(struct uet_engine *engine)
{
	return uet_lock_is_held(UET_LOCK_ENGINE) &&
	       pthread_mutex_trylock(&engine->lock);
}

/* To unlock in the middle of a call that must not be cancelled. */
static inline void uet_engine_unlock_in_section(struct uet_engine *engine)
{
	uet_section_enter();
	uet_engine_unlock(engine);
}

static inline void uet_engine_relock(struct uet_engine *engine)
{
	uet_engine_lock(engine);
	uet_section_leave();
}

/* The rest is called under the lock. */

/* One pass over the FEPs. True if a packet came. */
bool uet_engine_turn(struct uet_engine *engine, uint64_t now_ns);
/* Sends what is held back. Returns until when one may sleep on net_fd. */
uint64_t uet_engine_prepare_sleep(struct uet_engine *engine);
/* Unlocks until there is work, `fd` (-1: none) is readable or time is up. */
void uet_engine_sleep(struct uet_engine *engine, int fd, uint64_t until_ns);

/* A turn taken by the application. */
void uet_engine_progress(struct uet_engine *engine);
/*
 * The same for a call that may be part of a spin. It may unlock, for a nap or
 * so that the thread can be cancelled.
 */
void uet_engine_poll(struct uet_engine *engine);

/*
 * Makes progress until left(arg) is 0, or has not fallen for patience_ns, and
 * returns its last value. Unlocks meanwhile.
 */
size_t uet_engine_drain(struct uet_engine *engine,
			size_t (*left)(const void *arg), const void *arg,
			uint64_t patience_ns);
/* The same, but it keeps the lock. */
size_t uet_engine_drain_locked(struct uet_engine *engine,
			       size_t (*left)(const void *arg), const void *arg,
			       uint64_t patience_ns);

#endif
