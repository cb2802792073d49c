/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Connects again to peers for which the system had no room, as happens when all
 * ranks of a host connect at once. Their lanes start on the network, and move
 * to the conduit as they would to any new PDC, which keeps their order.
 */
#include "pds/shm/conduit.h"

#define FIRST_PAUSE_NS (4 * UET_MS)
#define MAX_PAUSE_NS UET_SEC

static struct uet_peer *first_waiting(struct uet_conduits *conduits)
{
	return uet_list_first(&conduits->redials, struct uet_peer,
			      conduits.redial_link);
}

static void pause_for(struct uet_pds *pds, uint64_t pause_ns)
{
	pds->conduits.redial_pause_ns = pause_ns;
	uet_timer_arm_by(&pds->timers, &pds->conduits.redial_timer,
			 pds->now_ns + pause_ns);
}

void uet_conduits_redial_later(struct uet_peer *peer)
{
	struct uet_pds *pds = peer->pds;

	if (uet_list_linked(&peer->conduits.redial_link))
		return;
	if (uet_list_empty(&pds->conduits.redials))
		pause_for(pds, FIRST_PAUSE_NS);
	uet_peer_ref(peer);
	uet_list_append(&pds->conduits.redials, &peer->conduits.redial_link);
	pds->env->stats.shm_fallbacks++;
}

static void stop_redialling(struct uet_peer *peer)
{
	uet_list_remove(&peer->conduits.redial_link);
	uet_peer_unref(peer);
}

static void move_lanes(struct uet_peer *peer)
{
	uet_list_for_each(at, &peer->pdcs) {
		struct uet_pdc *pdc =
			uet_container_of(at, struct uet_pdc, peer_link);

		if (pdc->role == UET_INITIATOR && !pdc->channel)
			uet_pdc_want_close(pdc);
	}
}

/* One failure ends the round, as the next peer would likely fail too. */
void uet_conduits_on_redial_timer(struct uet_timer *timer)
{
	struct uet_pds *pds =
		uet_container_of(timer, struct uet_pds, conduits.redial_timer);
	struct uet_conduits *conduits = &pds->conduits;
	struct uet_peer *peer;

	while ((peer = first_waiting(conduits))) {
		bool crowded = false;

		if (peer->pdc_count[UET_INITIATOR] &&
		    uet_conduit_dial(peer, &crowded))
			move_lanes(peer);
		if (crowded) {
			uet_list_move_to_tail(&conduits->redials,
					      &peer->conduits.redial_link);
			pause_for(pds, UET_MIN(2 * conduits->redial_pause_ns,
					       MAX_PAUSE_NS));
			return;
		}
		stop_redialling(peer);
	}
}

void uet_conduits_cancel_redials(struct uet_pds *pds)
{
	struct uet_peer *peer;

	while ((peer = first_waiting(&pds->conduits)))
		stop_redialling(peer);
	uet_timer_cancel(&pds->timers, &pds->conduits.redial_timer);
}
