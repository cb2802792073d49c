/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A FEP's rails: the backend on its home interface, and one on each further
 * NIC. The FEP cannot do without the first. It takes the others as far as the
 * process can spare what they need, and likewise the backend for shared memory.
 */
#ifndef UET_RUNTIME_RAILS_H
#define UET_RUNTIME_RAILS_H

#include "net/host/further.h"
#include "runtime/params.h"

struct uet_fep;
struct uet_shm;

/* Part of a FEP, and guarded as that is. */
struct uet_rails {
	struct uet_further wanted;	     /* not all may have opened */
	uint32_t count;			     /* the home included */
	struct uet_net *nets[UET_MAX_RAILS]; /* in the core's order */
	/* The interface of each: the worker's, or one of `wanted`. */
	const struct uet_iface *ifaces[UET_MAX_RAILS];
	struct uet_shm *shm; /* NULL if the FEP keeps to the network */
};

/*
 * The further interfaces of an endpoint with these settings and this home. It
 * never fails: one that cannot list the interfaces logs why, and finds none.
 */
void uet_rails_plan(const struct uet_params *params,
		    const struct uet_iface *home, struct uet_further *further);

/* These three run under the set-up lock, while the FEP opens. */

/* Sets fep->net. `slot` is as in uet_fep_request. Returns 0 or -errno. */
int uet_rails_open_home(struct uet_fep *fep, uint32_t slot);
/* Gives the core those that open. One that does not costs a line in the log. */
void uet_rails_open_further(struct uet_fep *fep);
/* The same for shared memory, unless the settings rule it out. */
void uet_rails_open_shm(struct uet_fep *fep);

void uet_rails_close(struct uet_fep *fep);
/* Closes their descriptors in a forked child: async-signal-safe. */
void uet_rails_forget(struct uet_fep *fep);

#endif
