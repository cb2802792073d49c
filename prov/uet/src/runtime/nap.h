/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Telling when a polling thread should give up its core. Ranks that spin on a
 * shared core take turns by the scheduler's tick, since sched_yield() does not
 * reach into another session or cgroup. Each then answers its peers only every
 * few milliseconds, whereas one that sleeps is woken by the packet.
 */
#ifndef UET_RUNTIME_NAP_H
#define UET_RUNTIME_NAP_H

#include "runtime/system.h"

/* Short, since the application may have other things to poll. */
#define UET_NAP_NS (250 * UET_US)

/* All zeros but for `measure` is a start. */
struct uet_nap {
	void (*measure)(struct uet_thread_usage *usage);
	uint64_t polled_ns;
	uint64_t spinning_ns; /* since when polls have been empty and dense */
	uint64_t contended_until_ns;
	uint64_t measured_ns;
	struct uet_thread_usage usage; /* at measured_ns */
};

/* Notes a poll. True if the caller should nap until a packet comes. */
bool uet_nap_on_poll(struct uet_nap *nap, uint64_t now_ns, bool empty);

#endif
