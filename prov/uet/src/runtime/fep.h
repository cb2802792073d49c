/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A FEP in a real process: backend, keys and core. Under its engine's lock. */
#ifndef UET_RUNTIME_FEP_H
#define UET_RUNTIME_FEP_H

#include "runtime/engine.h"
#include "runtime/keyring.h"
#include "runtime/params.h"

#define UET_SLOT_ANY UINT32_MAX
#define UET_PID_COUNT 4096

struct uet_fep {
	struct uet_list link;
	struct uet_ses *ses;
	struct uet_net *net;
	struct uet_keyring *keyring; /* NULL: clear text */
	struct uet_engine *engine;
	size_t users;	/* 0 while it closes */
	size_t injects; /* not yet acknowledged */
	uint64_t linger_ns;
	struct uet_fep_params params;
	struct uet_env env;
	/* While it opens, a backend's warning is the cause of its failure. */
	struct uet_failure *failure;
	uint16_t pid_users[UET_PID_COUNT]; /* endpoints, by PIDonFEP */
};

struct uet_fep_request {
	const struct uet_params *params;
	const struct uet_keys *keys; /* NULL: clear text */
	uint32_t slot;
	struct uet_failure failure; /* set with any error */
};

static inline struct uet_fep *uet_fep_of(struct uet_list *link)
{
	return uet_container_of(link, struct uet_fep, link);
}

/*
 * Shares a FEP that fits the request, or opens one. It needs the set-up lock
 * too, and unlocks the engine while it opens.
 */
int uet_fep_get(struct uet_engine *engine, struct uet_fep_request *request,
		struct uet_fep **fep);
/* The last user takes leave of the peers, and unlocks while it waits. */
void uet_fep_put(struct uet_fep *fep);
/* Prints the counters, if FI_UET_STATS asks for that. */
void uet_fep_print_stats(const struct uet_fep *fep);

#endif
