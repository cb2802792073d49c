/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The conduits' part of a progress pass, and of going to sleep. While both ends
 * poll, a message costs neither a system call.
 */
#include "pds/shm/conduit.h"

/* How soon a polling FEP learns of a new conduit, or of a peer's death. */
#define EVENTS_NS (200 * UET_US)
#define EVENTS_PER_PASS 32
/*
 * Loading the peer's words takes their cache line from it. So packets that
 * nobody waits for are looked after this seldom, and completed a few in each
 * pass, where they delay no reply.
 */
#define UNHURRIED_LOOK_NS (20 * UET_US)
#define UNHURRIED_PER_PASS 2

/* A pass allows this many skims, if the last one was at most this long ago. */
#define SKIMS 15
#define SKIM_SPAN_NS (5 * UET_US)

/* So many peers that write between two passes are noted, for this long. */
#define LEAST_THRONG 16
#define THRONG_NS (500 * UET_MS)

static struct uet_conduit *polled_of(struct uet_list *link)
{
	return uet_container_of(link, struct uet_conduit, polled_link);
}

static void poll_events(struct uet_pds *pds)
{
	struct uet_conduits *conduits = &pds->conduits;
	struct uet_shm_event events[EVENTS_PER_PASS];
	size_t count = conduits->shm->ops->poll(conduits->shm, events,
						EVENTS_PER_PASS);

	conduits->events_ns = count == EVENTS_PER_PASS ? 0 : pds->now_ns;
	for (size_t i = 0; i < count; i++) {
		struct uet_shm_end *end = events[i].end;

		/* A hang-up that is put off is watched, like a wake-up. */
		if (events[i].news == UET_SHM_ACCEPTED)
			uet_conduit_accept(pds, end);
		else if (events[i].news == UET_SHM_HUNG_UP &&
			 !uet_conduit_defer_hang_up(end->owner))
			uet_conduit_on_hang_up(end->owner);
		else if (end->owner->role == UET_INITIATOR)
			uet_conduit_watch(end->owner);
	}
}

static bool is_hurried(struct uet_conduit *conduit)
{
	const struct uet_shm_sent *oldest =
		uet_list_first(&conduit->sent, struct uet_shm_sent, link);

	return conduit->full || (oldest && oldest->position < conduit->hurried);
}

/* True if a packet was completed. */
static bool take_answers(struct uet_conduit *conduit, bool received)
{
	if (!is_hurried(conduit)) {
		if (received)
			return false;
		if (conduit->pds->now_ns - conduit->looked_ns >=
		    UNHURRIED_LOOK_NS)
			uet_conduit_look(conduit);
		return uet_conduit_complete(conduit, UNHURRIED_PER_PASS);
	}
	uet_conduit_look(conduit);
	return uet_conduit_complete(conduit, SIZE_MAX);
}

/* True if a record or an answer came. The conduit may be gone on return. */
static bool poll_conduit(struct uet_conduit *conduit)
{
	bool came = false;

	if (uet_likely(!conduit->damaged) && uet_conduit_is_trusted(conduit)) {
		uint64_t position = conduit->in.position;

		if (uet_shm_has_record(&conduit->in, conduit->secret))
			uet_conduit_receive(conduit);
		came = conduit->in.position != position;
		if (conduit->full || !uet_list_empty(&conduit->sent))
			came |= take_answers(conduit, came);
	}
	if (uet_unlikely(conduit->damaged))
		uet_conduit_end(conduit);
	return came;
}

static inline bool poll_all(struct uet_pds *pds)
{
	struct uet_conduits *conduits = &pds->conduits;
	uint32_t writers = 0;
	bool came = false;

	conduits->sent_since_poll = 0;
	uet_list_for_each_safe(at, &conduits->polled) {
		bool inbound = polled_of(at)->role == UET_TARGET;

		if (poll_conduit(polled_of(at))) {
			came = true;
			writers += inbound;
		}
	}
	if (came)
		conduits->busy_ns = pds->now_ns;
	if (uet_unlikely(writers >= LEAST_THRONG)) {
		conduits->throng = writers;
		conduits->throng_ns = pds->now_ns;
	}
	if (!uet_list_empty(&conduits->ready))
		uet_conduits_transmit(pds);
	return came;
}

bool uet_conduits_poll(struct uet_pds *pds)
{
	struct uet_conduits *conduits = &pds->conduits;

	conduits->more = false;
	if (uet_unlikely(!conduits->events_ns ||
			 pds->now_ns - conduits->events_ns >= EVENTS_NS))
		poll_events(pds);
	return poll_all(pds);
}

void uet_conduits_allow_skims(struct uet_pds *pds, uint64_t rest_ns)
{
	struct uet_conduits *conduits = &pds->conduits;

	conduits->skims_left = 0;
	if (rest_ns < SKIM_SPAN_NS)
		return;
	if (pds->now_ns - conduits->skimmed_from_ns < SKIM_SPAN_NS)
		conduits->skims_left = SKIMS;
	conduits->skimmed_from_ns = pds->now_ns;
}

static bool network_has_work(const struct uet_pds *pds)
{
	return pds->bursts_seen != pds->env->stats.tx_bursts || pds->resume ||
	       !uet_list_empty(&pds->ready_peers) || pds->output.burst.packets;
}

bool uet_pds_skim(struct uet_pds *pds, bool *came)
{
	if (!pds->conduits.skims_left || network_has_work(pds))
		return false;
	pds->conduits.skims_left--;
	if (!poll_all(pds))
		return true;
	*came = true;
	/* A completion may have released a fenced operation, for example. */
	if (uet_unlikely(network_has_work(pds)))
		uet_pds_flush(pds);
	return true;
}

static bool has_news(struct uet_conduit *conduit)
{
	const struct uet_shm_words *theirs = conduit->theirs;
	const struct uet_shm_sent *oldest =
		uet_list_first(&conduit->sent, struct uet_shm_sent, link);

	if (conduit->damaged || !conduit->trust.holds)
		return conduit->damaged;
	if (!conduit->reading_waits &&
	    uet_shm_has_record(&conduit->in, conduit->secret))
		return true;
	if (conduit->full && uet_shm_load(&theirs->freed) != conduit->freed)
		return true;
	/* A `taken` that waits for records which never come is the watch's. */
	return oldest && is_hurried(conduit) &&
	       (oldest->position < conduit->taken ||
		(oldest->position < uet_shm_load(&theirs->taken) &&
		 uet_shm_load(&theirs->answered) <= conduit->in.position));
}

bool uet_conduits_arm(struct uet_pds *pds)
{
	struct uet_conduits *conduits = &pds->conduits;

	conduits->events_ns = 0;
	conduits->skims_left = 0;
	uet_list_for_each(at, &conduits->polled) {
		struct uet_conduit *conduit = polled_of(at);
		_Atomic uint32_t *sleep = &conduit->ours->sleep;
		uint32_t why = UET_WAKE_ON_RECORDS |
			       (is_hurried(conduit) ? UET_WAKE_ON_PROGRESS : 0);

		if (atomic_load_explicit(sleep, memory_order_relaxed) != why)
			atomic_store_explicit(sleep, why, memory_order_relaxed);
	}
	uet_shm_fence();
	uet_list_for_each(at, &conduits->polled) {
		if (has_news(polled_of(at)))
			return false;
	}
	return true;
}

bool uet_pds_arm_shm(struct uet_pds *pds)
{
	return !uet_pds_shares_memory(pds) || uet_conduits_arm(pds);
}

uint32_t uet_pds_shm_throng(const struct uet_pds *pds)
{
	return pds->now_ns - pds->conduits.throng_ns < THRONG_NS
		       ? pds->conduits.throng
		       : 0;
}
