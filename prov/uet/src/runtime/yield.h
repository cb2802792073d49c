/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * When a polling thread offers its core to others. An MPI library that yields
 * in most waits may still spin in some, such as a blocking send. The rank that
 * it waits for then gets no turn, and as that rank takes little from the
 * spinner, nap.c sees no contention. A yield finds such a rank at once.
 *
 * A task that never yields back keeps the core for a whole time slice, even at
 * the lowest priority. Beside one, the thread stops yielding.
 */
#ifndef UET_RUNTIME_YIELD_H
#define UET_RUNTIME_YIELD_H

#include "base/util.h"

/* One thread's. It starts as zeros. */
struct uet_yields {
	uint64_t polled_ns;  /* when the last poll, or its yield, ended */
	uint64_t arrival_ns; /* when a poll last found a packet */
	/* Since when polls have found nothing, back to back and with no yield.
	 */
	uint64_t spinning_ns;
	bool is_wanted;	    /* the last yield gave another task a short turn */
	uint64_t wanted_ns; /* when one last did */
	int32_t trust;	    /* short turns earn it, and long ones spend it */
	uint64_t pause_ns;  /* the length of the latest pause in yielding */
	uint64_t resume_ns; /* its end */
};

/* Notes a poll. True if the caller should yield, and then say how long it took.
 */
bool uet_yields_on_poll(struct uet_yields *yields, uint64_t now_ns, bool empty);
void uet_yields_on_return(struct uet_yields *yields, uint64_t began_ns,
			  uint64_t now_ns);
/* Whether yields have been letting others run, so that a nap is not needed. */
bool uet_yields_suffice(const struct uet_yields *yields, uint64_t now_ns);

#endif
