/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Watches the conduits whose peer is awaited, on one timer for the FEP. A dead
 * peer hangs up, but one that has stopped is found only by its silence. And a
 * record that was overwritten before it was read looks to its reader like an
 * empty ring, so the writer checks that it is still there.
 */
#include "pds/shm/conduit.h"

#define FIRST_WATCH_NS (2 * UET_MS)
#define MAX_WATCH_NS (UET_SEC / 2)
#define KEEPALIVE_NS (2 * UET_SEC)
/* A peer this slow may have lost its wake-up to a stray write. */
#define NUDGE_NS (100 * UET_MS)
/* A flood from the network must not put off a hang-up for good. */
#define MAX_DEFERRAL_NS (100 * UET_MS)

void uet_conduit_start_watching(struct uet_conduit *conduit)
{
	struct uet_conduits *conduits = uet_conduits_of(conduit);
	struct uet_pds *pds = conduit->pds;

	conduit->stirred = true;
	if (!uet_list_linked(&conduit->watched_link))
		uet_list_append(&conduits->watched, &conduit->watched_link);
	if (!uet_list_linked(&conduit->polled_link))
		uet_list_append(&conduits->polled, &conduit->polled_link);
	uet_timer_arm_by(&pds->timers, &conduits->timer,
			 pds->env->now_ns(pds->env) + FIRST_WATCH_NS);
}

/*
 * A peer that had no conduit of its own reads our long sends by the network.
 * Its last ACK, which completes them, may still lie in a socket.
 */
bool uet_conduit_defer_hang_up(struct uet_conduit *conduit)
{
	if (conduit->deferred_ns || conduit->role != UET_INITIATOR)
		return conduit->deferred_ns;
	uet_list_for_each(at, &conduit->peer->pdcs) {
		const struct uet_pdc *pdc =
			uet_container_of(at, struct uet_pdc, peer_link);

		if (pdc->role == UET_TARGET && !pdc->channel &&
		    uet_pdc_outstanding(pdc))
			conduit->deferred_ns = conduit->pds->now_ns;
	}
	return conduit->deferred_ns;
}

static uint64_t watch_deferred(struct uet_conduit *conduit)
{
	struct uet_pds *pds = conduit->pds;

	if (pds->now_ns - conduit->deferred_ns <
	    (uet_pds_has_unread(pds) ? MAX_DEFERRAL_NS : FIRST_WATCH_NS))
		return pds->now_ns + FIRST_WATCH_NS;
	uet_conduit_on_hang_up(conduit);
	return UET_NEVER;
}

static bool is_awaited(const struct uet_conduit *conduit)
{
	if (!uet_list_empty(&conduit->sent) || !conduit->trust.has_held ||
	    conduit->reading_waits)
		return true;
	uet_list_for_each(at, &conduit->channels) {
		const struct uet_pdc *pdc =
			uet_container_of(at, struct uet_channel, link)->pdc;

		if (!pdc || !uet_pdc_idle(pdc) || pdc->close_wanted)
			return true;
	}
	return false;
}

/* Whether the first record that the peer has not freed is as we wrote it. */
static bool is_intact(const struct uet_conduit *conduit)
{
	const struct uet_shm_cursor unread = {
		.ring = conduit->out.ring,
		.position = conduit->freed,
		.offset = conduit->freed % UET_SHM_RING_BYTES,
	};

	return conduit->freed == conduit->out.position ||
	       uet_shm_has_record(&unread, conduit->secret);
}

static void time_out(struct uet_conduit *conduit)
{
	char name[UET_NET_ADDR_TEXT_LEN];

	uet_log(conduit->pds->env, UET_LOG_WARN,
		"giving up on peer %s on this host: no answer within "
		"FI_UET_PEER_TIMEOUT; check that it is not stopped, and that "
		"both ends have the same key file",
		uet_net_addr_text(&conduit->peer->addr, name));
	uet_conduit_break(conduit, UET_CAUSE_PEER_SILENT);
}

/* Returns when to look again. */
static uint64_t judge_silence(struct uet_conduit *conduit)
{
	struct uet_pds *pds = conduit->pds;
	uint64_t timeout_ns = pds->config.peer_timeout_ns;
	uint64_t silent_ns;

	if (!conduit->awaited_ns)
		conduit->awaited_ns = pds->now_ns;
	silent_ns = pds->now_ns -
		    UET_MAX(UET_MAX(conduit->awaited_ns, pds->woke_ns),
			    conduit->heard_ns);
	if (silent_ns >= timeout_ns)
		time_out(conduit);
	else if (silent_ns >= UET_ALERT_AFTER_NS && !conduit->peer->heard_ns)
		uet_peer_alert(conduit->peer, UET_ALERT_NEVER_ANSWERED);
	else if (silent_ns >= UET_SILENCE_ALERT_NS)
		uet_peer_alert(conduit->peer, UET_ALERT_WENT_SILENT);

	if (conduit->freed != conduit->out.position) {
		if (silent_ns >= NUDGE_NS)
			uet_conduit_wake_peer(conduit);
	} else if (silent_ns >= UET_MIN(KEEPALIVE_NS, timeout_ns / 8) &&
		   conduit->trust.holds) {
		uet_conduit_write_notice(
			conduit, 0,
			(struct uet_shm_notice){.kind = UET_NOTICE_PING});
	}
	return pds->now_ns +
	       UET_MAX(UET_MIN(silent_ns,
			       UET_MIN(MAX_WATCH_NS, timeout_ns / 8)),
		       FIRST_WATCH_NS);
}

/* Returns when to look again; UET_NEVER if the conduit is no longer watched. */
static uint64_t watch(struct uet_conduit *conduit)
{
	bool stirred = conduit->stirred;

	if (conduit->deferred_ns)
		return watch_deferred(conduit);
	conduit->stirred = false;
	if (conduit->trust.holds) {
		uet_conduit_look(conduit);
		uet_conduit_complete(conduit, SIZE_MAX);
	} else {
		/* Its proof may have failed only for want of memory. */
		conduit->trust.proofs_seen = 0;
	}
	if (!is_intact(conduit))
		uet_conduit_break(conduit, UET_CAUSE_SHM_DAMAGED);
	if (is_awaited(conduit))
		return judge_silence(conduit);
	conduit->awaited_ns = 0;
	if (stirred || conduit->stirred || conduit->damaged ||
	    (conduit->trust.holds &&
	     uet_shm_has_record(&conduit->in, conduit->secret)))
		return conduit->pds->now_ns + FIRST_WATCH_NS;
	uet_list_remove(&conduit->watched_link);
	if (conduit->role == UET_INITIATOR)
		uet_list_remove(&conduit->polled_link);
	return UET_NEVER;
}

void uet_conduits_on_timer(struct uet_timer *timer)
{
	struct uet_pds *pds =
		uet_container_of(timer, struct uet_pds, conduits.timer);
	uint64_t due_ns = uet_conduits_forget_departed(pds);

	uet_list_for_each_safe(at, &pds->conduits.watched) {
		uint64_t next_ns = watch(
			uet_container_of(at, struct uet_conduit, watched_link));

		due_ns = UET_MIN(due_ns, next_ns);
	}
	uet_timer_arm_by(&pds->timers, timer, due_ns);
}
