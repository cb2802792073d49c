/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A nap is a short sleep that a polling thread takes when another task wants
 * its core. Ranks that spin on a shared core take turns by the scheduler's
 * tick, since sched_yield() does not reach into another session or cgroup. Each
 * then answers its peers only every few milliseconds, whereas a rank that
 * sleeps is woken by the packet.
 *
 * Only our packets end a nap, so it delays all else that the thread polls. A
 * thread therefore naps only if it has been losing its core for longer than a
 * passing daemon would explain, and if it is our packets that it waits for.
 */
#ifndef UET_RUNTIME_NAP_H
#define UET_RUNTIME_NAP_H

#include "runtime/system.h"

/* Short, since the application may have other things to poll. */
#define UET_NAP_NS (250 * UET_US)
/* An application that takes longer between polls has work of its own. */
#define UET_DENSE_POLL_NS (10 * UET_US)

/* One thread's. It starts as zeros, but for `measure`. */
struct uet_nap {
	/* Reads the calling thread's usage. Tests replace it. */
	void (*measure)(struct uet_thread_usage *usage);
	uint64_t polled_ns; /* when the last poll was made */
	bool waits;	    /* that poll found nothing */
	/* The naps that it may yet take. Packets that end a wait earn them. */
	uint32_t credit;
	/* Since when polls have found nothing and come back to back. */
	uint64_t spinning_ns;
	/* The core counts as shared until `term_end_ns`, and polls may nap. */
	bool contended;
	uint64_t term_ns; /* the length of the latest such term */
	uint64_t term_end_ns;
	/* The time that other tasks have had, beyond what is tolerated. */
	uint64_t lost_ns;
	uint64_t measured_ns; /* when `usage` was read */
	struct uet_thread_usage usage;
};

/* Notes a poll. True if the caller should nap until a packet comes. */
bool uet_nap_on_poll(struct uet_nap *nap, uint64_t now_ns, bool empty);
/* Notes a packet that came between polls, as at the end of a nap. */
void uet_nap_on_arrival(struct uet_nap *nap);

#endif
