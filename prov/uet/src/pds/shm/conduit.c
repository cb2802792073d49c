/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens and ends conduits, and remembers the peers that have hung up. */
#include "pds/shm/conduit.h"

#include <errno.h>

/* After a conduit has failed, new PDCs take the network for this long. */
#define BARRED_NS (10 * UET_SEC)
#define REMEMBERED_NS (600 * UET_SEC)
#define SENT_CACHE_BYTES (128 * UET_KIB)

void uet_conduits_init(struct uet_pds *pds)
{
	struct uet_conduits *conduits = &pds->conduits;

	uet_list_init(&conduits->all);
	uet_list_init(&conduits->polled);
	uet_list_init(&conduits->ready);
	uet_list_init(&conduits->watched);
	uet_list_init(&conduits->departed);
	uet_timer_init(&conduits->timer, uet_conduits_on_timer);
	uet_list_init(&conduits->redials);
	uet_timer_init(&conduits->redial_timer, uet_conduits_on_redial_timer);
	uet_hash_init(&conduits->channels, pds->env);
	uet_pool_init(&conduits->sent, pds->env, sizeof(struct uet_shm_sent),
		      SENT_CACHE_BYTES);
}

int uet_pds_add_shm(struct uet_pds *pds, struct uet_shm *shm)
{
	if (pds->config.strict || pds->conduits.shm)
		return -EINVAL;
	pds->conduits.shm = shm;
	return 0;
}

bool uet_pds_shares_memory(const struct uet_pds *pds)
{
	return !uet_list_empty(&pds->conduits.all);
}

/* Takes over the end, also if it fails. */
static struct uet_conduit *create(struct uet_peer *peer,
				  struct uet_shm_end *end, enum uet_role role)
{
	struct uet_shm_layout *layout = (struct uet_shm_layout *) end->memory;
	struct uet_pds *pds = peer->pds;
	struct uet_conduit *conduit = uet_zalloc(pds->env, sizeof(*conduit));

	if (!conduit) {
		pds->conduits.shm->ops->hang_up(end);
		return NULL;
	}
	end->owner = conduit;
	conduit->pds = pds;
	conduit->peer = peer;
	conduit->end = end;
	conduit->role = role;
	conduit->secret = end->secret | 1;
	conduit->ours = &layout->words[role];
	conduit->theirs = &layout->words[!role];
	conduit->out.ring = layout->rings[role];
	conduit->in.ring = layout->rings[!role];
	conduit->lends = true;
	uet_list_init(&conduit->sent);
	uet_list_init(&conduit->channels);
	uet_list_init(&conduit->ready_channels);
	uet_list_init(&conduit->notifying);
	uet_list_init(&conduit->ready_link);
	uet_list_init(&conduit->watched_link);
	uet_list_append(&pds->conduits.all, &conduit->link);
	uet_list_append(&pds->conduits.polled, &conduit->polled_link);
	uet_peer_ref(peer);
	peer->conduits.count++;
	peer->conduits.departed_ns = 0;
	pds->env->stats.shm_conduits++;
	uet_conduit_begin_trust(conduit);
	uet_conduit_watch(conduit);
	return conduit;
}

struct uet_conduit *uet_conduit_dial(struct uet_peer *peer, bool *crowded)
{
	struct uet_peer_conduits *own = &peer->conduits;
	struct uet_pds *pds = peer->pds;
	struct uet_shm *shm = pds->conduits.shm;
	struct uet_shm_end *end;

	if (own->outbound || !shm || pds->now_ns < own->barred_until_ns)
		return own->outbound;
	end = shm->ops->connect(shm, &peer->addr,
				pds->env->random(pds->env) | 1, crowded);
	if (end)
		own->outbound = create(peer, end, UET_INITIATOR);
	return own->outbound;
}

struct uet_conduit *uet_conduit_to(struct uet_peer *peer)
{
	bool crowded = false;
	struct uet_conduit *conduit = uet_conduit_dial(peer, &crowded);

	if (crowded)
		uet_conduits_redial_later(peer);
	return conduit;
}

void uet_conduit_accept(struct uet_pds *pds, struct uet_shm_end *end)
{
	struct uet_peer *peer = uet_peer_get(pds, &end->peer);

	if (!peer) {
		pds->conduits.shm->ops->hang_up(end);
		return;
	}
	create(peer, end, UET_TARGET);
	uet_peer_unref(peer);
}

static void forget_peer(struct uet_list *departed_link)
{
	uet_list_remove(departed_link);
	uet_peer_unref(uet_container_of(departed_link, struct uet_peer,
					conduits.departed_link));
}

uint64_t uet_conduits_forget_departed(struct uet_pds *pds)
{
	struct uet_peer_conduits *oldest;

	while ((oldest = uet_list_first(&pds->conduits.departed,
					struct uet_peer_conduits,
					departed_link))) {
		if (pds->now_ns - oldest->remembered_ns < REMEMBERED_NS)
			return oldest->remembered_ns + REMEMBERED_NS;
		forget_peer(&oldest->departed_link);
	}
	return UET_NEVER;
}

/* What an ended conduit has taught must outlast the peer's last PDC. */
static void remember_peer(struct uet_peer *peer)
{
	struct uet_peer_conduits *own = &peer->conduits;
	struct uet_pds *pds = peer->pds;

	if (!uet_list_linked(&own->departed_link))
		uet_peer_ref(peer);
	uet_list_move_to_tail(&pds->conduits.departed, &own->departed_link);
	own->remembered_ns = pds->now_ns;
	uet_timer_arm_by(&pds->timers, &pds->conduits.timer,
			 pds->now_ns + REMEMBERED_NS);
}

bool uet_peer_has_departed(const struct uet_peer *peer)
{
	return peer->conduits.departed_ns &&
	       peer->conduits.departed_ns >= peer->heard_ns;
}

static void destroy(struct uet_conduit *conduit)
{
	struct uet_pds *pds = conduit->pds;

	UET_ASSERT(uet_list_empty(&conduit->channels) &&
		   uet_list_empty(&conduit->sent));
	uet_list_remove(&conduit->link);
	uet_list_remove(&conduit->polled_link);
	uet_list_remove(&conduit->ready_link);
	uet_list_remove(&conduit->watched_link);
	pds->conduits.shm->ops->hang_up(conduit->end);
	conduit->peer->conduits.count--;
	uet_peer_unref(conduit->peer);
	uet_free(pds->env, conduit);
}

/* Callbacks may open PDCs from here on, which must not land on this conduit. */
static void withdraw(struct uet_conduit *conduit, bool bar)
{
	struct uet_peer *peer = conduit->peer;

	conduit->hung_up = true;
	remember_peer(peer);
	if (conduit->role != UET_INITIATOR)
		return;
	peer->conduits.outbound = NULL;
	if (bar) {
		peer->conduits.barred_until_ns = peer->pds->now_ns + BARRED_NS;
		peer->pds->env->stats.shm_fallbacks++;
	}
}

void uet_conduit_break(struct uet_conduit *conduit, enum uet_cause cause)
{
	if (conduit->damaged)
		return;
	conduit->damaged = true;
	conduit->cause = cause;
	uet_conduits_of(conduit)->more = true;
	uet_conduit_watch(conduit);
}

void uet_conduit_end(struct uet_conduit *conduit)
{
	char name[UET_NET_ADDR_TEXT_LEN];

	if (conduit->cause == UET_CAUSE_SHM_DAMAGED)
		uet_log(conduit->pds->env, UET_LOG_WARN,
			"the memory shared with peer %s has been overwritten; "
			"look for a stray write in either process",
			uet_net_addr_text(&conduit->peer->addr, name));
	withdraw(conduit, true);
	/* If nothing was ever written, all can go again by the network. */
	uet_conduit_end_channels(
		conduit, conduit->cause,
		conduit->cause == UET_CAUSE_UNSEEN ? 0 : UET_NEVER, false);
	destroy(conduit);
}

/* What the peer wrote before it went still counts. */
static void read_the_rest(struct uet_conduit *conduit)
{
	uint64_t most = conduit->in.position + UET_SHM_RING_BYTES;

	if (!uet_conduit_is_trusted(conduit))
		return;
	while (!conduit->damaged && conduit->in.position < most &&
	       uet_shm_has_record(&conduit->in, conduit->secret)) {
		uet_conduit_receive(conduit);
		if (conduit->reading_waits)
			break;
	}
	uet_conduit_look(conduit);
	uet_conduit_complete(conduit, SIZE_MAX);
}

/* A long send has succeeded once the peer's own conduit has carried its data.
 */
static void read_inbound_conduits(struct uet_peer *peer)
{
	uet_list_for_each(at, &peer->pds->conduits.all) {
		struct uet_conduit *conduit =
			uet_container_of(at, struct uet_conduit, link);

		if (conduit->peer == peer && conduit->role == UET_TARGET)
			read_the_rest(conduit);
	}
}

/* Whether another FEP has the address already, and may be the one we meant. */
static bool has_successor(struct uet_conduit *conduit)
{
	return conduit->role == UET_INITIATOR && !conduit->damaged &&
	       !(uet_list_empty(&conduit->sent) &&
		 uet_list_empty(&conduit->ready_channels)) &&
	       uet_conduit_to(conduit->peer);
}

void uet_conduit_on_hang_up(struct uet_conduit *conduit)
{
	uint64_t begun = uet_shm_load(&conduit->theirs->begun);
	bool declined = !begun && !uet_shm_load(&conduit->theirs->witness);
	bool all_go_again;

	withdraw(conduit, declined);
	read_the_rest(conduit);
	if (conduit->role == UET_INITIATOR)
		read_inbound_conduits(conduit->peer);
	all_go_again = declined || has_successor(conduit);
	conduit->peer->conduits.departed_ns = conduit->pds->now_ns;
	/* Only for a service is a successor worth waiting for. */
	if (conduit->damaged)
		uet_conduit_end_channels(conduit, conduit->cause, UET_NEVER,
					 true);
	else
		uet_conduit_end_channels(conduit, UET_CAUSE_PORT_CLOSED, begun,
					 !all_go_again);
	destroy(conduit);
}

void uet_conduits_fini(struct uet_pds *pds)
{
	struct uet_conduits *conduits = &pds->conduits;
	struct uet_conduit *conduit;

	while ((conduit = uet_list_first(&conduits->all, struct uet_conduit,
					 link))) {
		conduit->hung_up = true;
		conduit->peer->conduits.outbound = NULL;
		uet_conduit_end_channels(conduit, UET_CAUSE_CANCELLED,
					 UET_NEVER, true);
		destroy(conduit);
	}
	while (!uet_list_empty(&conduits->departed))
		forget_peer(conduits->departed.next);
	uet_conduits_cancel_redials(pds);
	uet_timer_cancel(&pds->timers, &conduits->timer);
	uet_hash_fini(&conduits->channels);
	uet_pool_fini(&conduits->sent);
}
