/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * One engine a process and interface: its FEPs, its keeper, and the lock over
 * them and over every queue, counter and table of the domains on it. There is
 * one FEP unless endpoints name different slots or have different settings.
 */
#ifndef UET_OFI_ENGINE_H
#define UET_OFI_ENGINE_H

#include "base/list.h"
#include "net/host/iface.h"
#include "ofi/crowd.h"
#include "ofi/keeper.h"
#include "ofi/system.h"

struct uet_engine {
	pthread_mutex_t lock;
	/* Inherited through fork(): it has no FEP, and can only be closed. */
	bool forked;
	struct uet_keeper keeper;
	struct uet_crowd crowd;
	bool naps; /* FI_UET_NAP, as its latest FEP had it */
	struct uet_list feps;
	int net_fd; /* an epoll set of the FEPs' backends */
	struct uet_iface iface;

	/* Under the lock of the list of engines, which is taken first. */
	struct uet_list link;
	size_t users;
	bool drained;
};

int uet_engine_get(const struct uet_iface *iface, struct uet_engine **engine);
void uet_engine_put(struct uet_engine *engine);
/* At exit or unloading: drains, and stops the keepers. Frees nothing. */
void uet_engines_finish(void);
/* Once OpenSSL is in use: its exit handler must not run under a keeper. */
void uet_engines_stop_before_crypto(void);

static inline void uet_engine_lock(struct uet_engine *engine)
{
	pthread_mutex_lock(&engine->lock);
}

static inline void uet_engine_unlock(struct uet_engine *engine)
{
	pthread_mutex_unlock(&engine->lock);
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
/* The same for a call that may be part of a spin. It may unlock, for a nap. */
void uet_engine_poll(struct uet_engine *engine);

/*
 * Makes progress until left(arg) is 0, or has not fallen for patience_ns, and
 * returns its last value. Unlocks meanwhile.
 */
size_t uet_engine_drain(struct uet_engine *engine,
			size_t (*left)(const void *arg), const void *arg,
			uint64_t patience_ns);

#endif
