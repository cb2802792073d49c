/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps a roster's counts, and locks its workers. */
#include "runtime/roster.h"

void uet_roster_add(struct uet_roster *roster, const struct uet_worker *worker)
{
	if (!roster->counts[__builtin_ctzll(worker->bit)]++)
		roster->set |= worker->bit;
}

void uet_roster_remove(struct uet_roster *roster,
		       const struct uet_worker *worker)
{
	UET_ASSERT(roster->set & worker->bit);
	if (--roster->counts[__builtin_ctzll(worker->bit)])
		return;
	roster->set &= ~worker->bit;
	if (roster->home == worker)
		roster->home = NULL;
}

uint64_t uet_roster_lock(const struct uet_roster *roster, struct uet_crew *crew,
			 uint64_t also)
{
	for (;;) {
		uint64_t set = roster->set;
		uint64_t held = (set ? set : UET_CREW_FIRST) | also;

		uet_crew_lock(crew, held);
		if (roster->set == set)
			return held;
		uet_crew_unlock(crew, held);
	}
}
