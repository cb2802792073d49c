/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A roster counts, for each worker, the endpoints by which that worker uses an
 * object: a domain, a queue or a counter.
 *
 * A domain's roster is also its lock. What the domain's endpoints have in
 * common is read under the lock of any worker on it, and changed under all of
 * them. So threads that only transfer data never meet.
 */
#ifndef UET_RUNTIME_ROSTER_H
#define UET_RUNTIME_ROSTER_H

#include "runtime/crew.h"

/* All zeros is empty. It changes under the domain's roster's lock. */
struct uet_roster {
	/* The workers that have a count. May be read without a lock. */
	_Atomic uint64_t set;
	/* The one that new endpoints should join, or NULL. */
	struct uet_worker *home;
	uint32_t counts[UET_CREW_MAX];
};

void uet_roster_add(struct uet_roster *roster, const struct uet_worker *worker);
void uet_roster_remove(struct uet_roster *roster,
		       const struct uet_worker *worker);

/*
 * Locks the roster's workers, or the crew's first while it has none, and the
 * set `also`. That must hold any worker that is about to be added, and the
 * first if the roster may become empty. Returns the set for uet_crew_unlock().
 */
uint64_t uet_roster_lock(const struct uet_roster *roster, struct uet_crew *crew,
			 uint64_t also);

#endif
