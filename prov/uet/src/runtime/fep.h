/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A FEP (fabric endpoint) is UET's addressable port on the network: one IP
 * address and one slot, which is its place among the UDP ports. This object
 * joins backends, keys and an instance of the core into a running one.
 * Endpoints with equal settings share it, and the last one to close frees it.
 */
#ifndef UET_RUNTIME_FEP_H
#define UET_RUNTIME_FEP_H

#include "runtime/crew.h"
#include "runtime/doze.h"
#include "runtime/keyring.h"
#include "runtime/params.h"
#include "runtime/rails.h"

#define UET_SLOT_ANY UINT32_MAX
/* A new FEP, on a port that suits a client. */
#define UET_SLOT_CLIENT (UINT32_MAX - 1)
#define UET_PID_COUNT 4096

/*
 * The worker's lock guards all of it, and all that it points to. While it
 * opens, it is on no list and belongs to the opening thread.
 */
struct uet_fep {
	struct uet_list link; /* in the worker's `feps` */
	struct uet_ses *ses;  /* the core: SES and the layers below it */
	struct uet_net *net;  /* the backend of its home rail */
	/* Its TSS keys, or NULL for clear text. */
	struct uet_keyring *keyring;
	struct uet_worker *worker; /* its owner; see uet_fep_move() */
	size_t users;		   /* attached endpoints; 0 while it closes */
	struct uet_doze doze;	   /* whether turns may pass it by */
	/* Injects of all its endpoints that are not yet acknowledged. */
	size_t injects;
	/* FI_UET_LINGER, as it was at opening. */
	uint64_t linger_ns;
	/* The settings that an endpoint must have to share it. */
	struct uet_fep_params params;
	struct uet_rails rails; /* all of its backends */
	/* It was opened for a drawn address, on whichever slot was free. */
	bool for_any_slot;
	uint64_t read_ns;   /* the time, as the core last read it */
	struct uet_env env; /* the core's system, and its counters */
	/*
	 * Set only while it opens. A warning from the backend is then kept here
	 * as the cause of a failure, and not logged.
	 */
	struct uet_failure *failure;
	/* How many endpoints use each PIDonFEP. */
	uint16_t pid_users[UET_PID_COUNT];
};

/* What an endpoint needs of its FEP. */
struct uet_fep_request {
	const struct uet_params *params;   /* the domain's settings */
	const struct uet_keys *keys;	   /* or NULL, for clear text */
	const struct uet_further *further; /* the NICs beside the worker's */
	uint32_t slot;			   /* or UET_SLOT_ANY or _CLIENT */
	struct uet_failure failure;	   /* set with any error */
};

static inline struct uet_fep *uet_fep_of(struct uet_list *link)
{
	return uet_container_of(link, struct uet_fep, link);
}

/* The next four are called under the set-up lock and no worker's. */

/* Takes a use of a fitting FEP of these workers, or gives NULL. */
struct uet_fep *uet_fep_share(struct uet_crew *crew, uint64_t workers,
			      const struct uet_fep_request *request);
/* Opens a FEP that has one use. */
int uet_fep_open(struct uet_worker *worker, struct uet_fep_request *request,
		 struct uet_fep **fep);
/* Starts the worker's keeper, as it must before it is given a FEP. */
int uet_fep_prepare_move(struct uet_worker *to, struct uet_failure *failure);
/* As uet_fep_put(), but takes the lock itself. */
void uet_fep_release(struct uet_fep *fep);

/* Gives the FEP to another worker, under the set-up lock and both of theirs. */
int uet_fep_move(struct uet_fep *fep, struct uet_worker *to);
/*
 * Under the worker's lock. The last user closes the FEP's PDCs, and releases
 * the lock while it waits for the peers to confirm that.
 */
void uet_fep_put(struct uet_fep *fep);
/* Prints the counters, if FI_UET_STATS asks for that. */
void uet_fep_print_stats(const struct uet_fep *fep);

#endif
