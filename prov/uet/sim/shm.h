/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The simulated backend for shared memory, and its faults. */
#ifndef UET_SIM_SHM_H
#define UET_SIM_SHM_H

#include "base/list.h"
#include "net/shm.h"

struct uet_sim_node;

/* Part of a node. */
struct uet_sim_shm {
	struct uet_shm shm;

	/* Faults, which a test may change at any time. */
	bool declines;	  /* it hangs up on each peer that connects */
	bool crowded;	  /* the system has no room for it to connect */
	bool cannot_read; /* the system does not let it copy from a peer */
	/* Loans may name any address, so the kernel checks each copy. */
	bool reads_wild_loans;

	uint64_t wakes; /* that it has sent: a system call each */

	/* The simulator's own. */
	struct uet_list ends;
};

/* The memory of the node's nth conduit, oldest first; NULL if it has no such.
 */
uint8_t *uet_sim_shm_memory(struct uet_sim_node *node, uint32_t index);

#endif
