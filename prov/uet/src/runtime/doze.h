/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Keeps a poll cheap in a process that has many FEPs, as it does with many
 * services. Each FEP's turn costs a system call, so one that has been idle for
 * a while dozes: it is armed as for a sleep, and turns pass it by. One look at
 * the worker's epoll set then serves all that doze.
 *
 * That look costs less than one read of a socket, but delays the next packet.
 * So a worker with few FEPs lets them doze only once it has long been quiet, as
 * under an MPI library that polls it while using its own shared memory.
 *
 * Call these under the worker's lock.
 */
#ifndef UET_RUNTIME_DOZE_H
#define UET_RUNTIME_DOZE_H

#include "runtime/worker.h"

/* With fewer FEPs, that look would save too little on a busy worker. */
#define UET_DOZE_MIN_FEPS 3
#define UET_DOZE_QUIET_NS (20 * UET_MS)

/* Part of a FEP, whose entry in the epoll set points to it. Zero is awake. */
struct uet_doze {
	bool dozing;
	uint32_t idle_turns; /* in a row, in which no packet came or left */
	uint64_t tx_packets; /* the FEP's counter, as its last turn left it */
};

/* After a FEP has joined or left the worker: sets fep_count, and wakes all. */
void uet_doze_count_feps(struct uet_worker *worker);
/* After UET_DOZE_QUIET_NS with no packet: sets is_quiet, if that pays. */
void uet_doze_on_quiet(struct uet_worker *worker);
/* uet_worker_turn(), for a worker that is quiet, or has many FEPs or none. */
bool uet_doze_turn(struct uet_worker *worker, uint64_t now_ns);

#endif
