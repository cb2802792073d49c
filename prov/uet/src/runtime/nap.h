/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A nap is a short sleep that a polling thread takes when another task wants
 * its core. Ranks that spin on a shared core take turns by the scheduler's
 * tick, since sched_yield() does not reach into another session or cgroup. Each
 * then answers its peers only every few milliseconds, whereas a rank that
 * sleeps is woken by the packet.
 */
#ifndef UET_RUNTIME_NAP_H
#define UET_RUNTIME_NAP_H

#include "runtime/system.h"

/* Short, since the application may have other things to poll. */
#define UET_NAP_NS (250 * UET_US)

/* Part of a worker, under its lock. It starts as zeros, but for `measure`. */
struct uet_nap {
	/* Reads the calling thread's usage. Tests replace it. */
	void (*measure)(struct uet_thread_usage *usage);
	uint64_t polled_ns; /* when the last poll was made */
	/* Since when polls have found nothing and come back to back. */
	uint64_t spinning_ns;
	/* Until then the core counts as shared, and polls may nap. */
	uint64_t contended_until_ns;
	uint64_t measured_ns;	       /* when `usage` was read */
	struct uet_thread_usage usage; /* of the thread that polled then */
};

/* Notes a poll. True if the caller should nap until a packet comes. */
bool uet_nap_on_poll(struct uet_nap *nap, uint64_t now_ns, bool empty);

#endif
