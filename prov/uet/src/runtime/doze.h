/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Keeps a poll cheap in a process that has many FEPs, as it does with many
 * services. Each FEP's turn costs a system call, so one that has been idle for
 * a while dozes: it is armed as for a sleep, and turns pass it by. One look at
 * the worker's epoll set then serves all that doze.
 *
 * Call these under the worker's lock.
 */
#ifndef UET_RUNTIME_DOZE_H
#define UET_RUNTIME_DOZE_H

#include "runtime/worker.h"

/* With fewer FEPs, that look would cost as much as it saves. */
#define UET_DOZE_MIN_FEPS 3

/* Part of a FEP, whose entry in the epoll set points to it. Zero is awake. */
struct uet_doze {
	bool dozing;
	uint32_t idle_turns; /* in a row, in which no packet came or left */
	uint64_t tx_packets; /* the FEP's counter, as its last turn left it */
};

/* After a FEP has joined or left the worker: sets fep_count, and wakes all. */
void uet_doze_count_feps(struct uet_worker *worker);
/* uet_worker_turn(), from UET_DOZE_MIN_FEPS on. Does nothing for none. */
bool uet_doze_turn(struct uet_worker *worker, uint64_t now_ns);

#endif
