/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finding, making and freeing PDCs. */
#include "pds/pdc.h"

#include <errno.h>

#define MIN_REMEMBERED 64
#define CACHED_PDCS 32
#define CACHE_LINE 64

static uint64_t hash_of(const struct uet_pds *pds,
			const struct uet_net_addr *addr, uint64_t key)
{
	return uet_net_addr_hash(addr, uet_mix(pds->hash_salt + key));
}

static void prefetch(const char *start, size_t len)
{
	for (size_t at = 0; at < len; at += CACHE_LINE)
		__builtin_prefetch(start + at);
}

/* Among many PDCs each is cold. Its lines then load together, not in turn. */
static void warm_up(const struct uet_pds *pds, const struct uet_pdc *pdc)
{
	if (pds->live_pdcs < CACHED_PDCS)
		return;
	prefetch((const char *) pdc, sizeof(*pdc));
	prefetch((const char *) pdc->peer, sizeof(*pdc->peer));
}

struct uet_pdc *uet_pdc_find(struct uet_pds *pds,
			     const struct uet_net_addr *addr, uint16_t id)
{
	uint64_t hash = hash_of(pds, addr, id);
	struct uet_hash_node *node = NULL;

	while ((node = uet_hash_next(&pds->pdcs_by_id, hash, node))) {
		struct uet_pdc *pdc =
			uet_container_of(node, struct uet_pdc, id_node);

		warm_up(pds, pdc);
		if (pdc->id == id && uet_net_addr_equal(&pdc->peer->addr, addr))
			return pdc;
	}
	return NULL;
}

struct uet_pdc *uet_pdc_next_named(struct uet_pds *pds,
				   const struct uet_net_addr *addr,
				   enum uet_role role, uint64_t key,
				   struct uet_pdc *after)
{
	uint64_t hash = hash_of(pds, addr, key);
	struct uet_hash_node *node = after ? &after->name_node : NULL;

	while ((node = uet_hash_next(&pds->pdcs_by_name, hash, node))) {
		struct uet_pdc *pdc =
			uet_container_of(node, struct uet_pdc, name_node);

		warm_up(pds, pdc);
		if (pdc->role == role && pdc->lane.key == key &&
		    uet_net_addr_equal(&pdc->peer->addr, addr))
			return pdc;
	}
	return NULL;
}

struct uet_pdc *uet_pds_find_lane(struct uet_pds *pds,
				  const struct uet_net_addr *peer, uint64_t key)
{
	struct uet_pdc *pdc = pds->last_lane;

	if (!pdc || pdc->lane.key != key ||
	    !uet_net_addr_equal(&pdc->peer->addr, peer))
		pds->last_lane =
			uet_pdc_next_named(pds, peer, UET_INITIATOR, key, NULL);
	return pds->last_lane;
}

void uet_pdc_drop_name(struct uet_pdc *pdc)
{
	struct uet_pds *pds = pdc->pds;

	uet_hash_remove(&pds->pdcs_by_name, &pdc->name_node);
	if (pds->last_lane == pdc)
		pds->last_lane = NULL;
}

static void draw_id(struct uet_pdc *pdc)
{
	struct uet_pds *pds = pdc->pds;
	struct uet_peer *peer = pdc->peer;

	do {
		pdc->id = peer->next_pdc_id++;
	} while (!pdc->id || uet_pdc_find(pds, &peer->addr, pdc->id));
	uet_hash_insert(&pds->pdcs_by_id, &pdc->id_node,
			hash_of(pds, &peer->addr, pdc->id));
}

static void count_state(struct uet_pdc *pdc, uint32_t change)
{
	if (pdc->state == UET_PDC_HALF_OPEN)
		pdc->pds->half_open += change;
	else if (pdc->state != UET_PDC_CLOSED)
		pdc->pds->live_pdcs += change;
}

void uet_pdc_set_state(struct uet_pdc *pdc, enum uet_pdc_state state)
{
	count_state(pdc, -1U);
	pdc->state = state;
	count_state(pdc, 1);
	pdc->progress_ns = pdc->pds->now_ns;
	pdc->probe_base_ns = pdc->pds->now_ns;
	pdc->probes = 0;
}

static void init_halves(struct uet_pdc *pdc)
{
	uet_list_init(&pdc->tx.queue);
	uet_list_init(&pdc->tx.sent);
	uet_list_init(&pdc->tx.reads);
	uet_list_init(&pdc->tx.flight);
	uet_list_init(&pdc->tx.lost);
	uet_ring_init(&pdc->tx.ring);
	pdc->tx.window = uet_pdc_first_window(pdc);
	pdc->tx.flight_limit = UINT32_MAX;
	pdc->tx.loss_check_ns = UET_NEVER;
	uet_ring_init(&pdc->rx.ring);
	uet_list_init(&pdc->rx.stalled_link);
}

static void attach(struct uet_pdc *pdc)
{
	struct uet_pds *pds = pdc->pds;

	uet_list_init(&pdc->ready_link);
	uet_list_init(&pdc->owing_link);
	uet_timer_init(&pdc->timer, uet_pdc_on_timer);
	draw_id(pdc);
	uet_hash_insert(&pds->pdcs_by_name, &pdc->name_node,
			hash_of(pds, &pdc->peer->addr, pdc->lane.key));
	uet_list_append(&pds->pdcs[pdc->role], &pdc->link);
	uet_list_append(&pdc->peer->pdcs, &pdc->peer_link);
	pds->pdc_count[pdc->role]++;
	pdc->peer->pdc_count[pdc->role]++;
}

static bool is_full(uint32_t count, uint32_t limit,
		    const struct uet_pds_lane *lane)
{
	return count >= limit + lane->reserve * uet_div_up(limit, 16);
}

/* In state CLOSED, for the caller to change. */
int uet_pdc_create(struct uet_pds *pds, const struct uet_net_addr *addr,
		   enum uet_role role, const struct uet_pds_lane *lane,
		   struct uet_pdc **pdc)
{
	struct uet_peer *peer;
	struct uet_pdc *made;

	uet_pds_close_spare_pdcs(pds, role);
	if (is_full(pds->pdc_count[role], pds->config.max_pdcs, lane))
		return -EAGAIN;
	peer = uet_peer_get(pds, addr);
	if (!peer)
		return -ENOMEM;
	uet_peer_close_spare_pdcs(peer, role);
	if (is_full(peer->pdc_count[role], UET_MAX_PDCS_PER_PEER, lane)) {
		uet_peer_unref(peer);
		return -EAGAIN;
	}
	made = uet_zalloc(pds->env, sizeof(*made) + pds->upper->pdc_state_size);
	if (!made) {
		uet_peer_unref(peer);
		return -ENOMEM;
	}
	made->pds = pds;
	made->peer = peer;
	made->role = role;
	made->group = role;
	made->lane = *lane;
	made->state = UET_PDC_CLOSED;
	made->used_ns = pds->now_ns;
	init_halves(made);
	attach(made);
	made->serial = ++pds->env->stats.pdc_opened;
	UET_PROBE(pdc_open, made, addr, role, lane->mode);
	*pdc = made;
	return 0;
}

void uet_pdc_release_id(struct uet_pdc *pdc)
{
	if (!uet_list_linked(&pdc->peer_link))
		return;
	uet_hash_remove(&pdc->pds->pdcs_by_id, &pdc->id_node);
	uet_list_remove(&pdc->peer_link);
	pdc->peer->pdc_count[pdc->role]--;
}

/* It holds no message and keeps no packet. */
void uet_pdc_destroy(struct uet_pdc *pdc)
{
	struct uet_pds *pds = pdc->pds;

	UET_ASSERT(uet_pdc_idle(pdc) && !uet_pdc_outstanding(pdc));
	if (pdc->channel)
		uet_channel_close(pdc->channel);
	count_state(pdc, -1U);
	uet_pdc_release_id(pdc);
	uet_pdc_drop_name(pdc);
	uet_list_remove(&pdc->link);
	uet_list_remove(&pdc->ready_link);
	uet_list_remove(&pdc->owing_link);
	uet_timer_cancel(&pds->timers, &pdc->timer);
	uet_ring_shrink(&pdc->tx.ring, pds->env);
	pds->pdc_count[pdc->group]--;
	uet_pdc_release_cccs(pdc);
	uet_peer_unref(pdc->peer);
	pds->env->stats.pdc_closed++;
	uet_free(pds->env, pdc);
}

/*
 * Its requests have run, but the initiator may not know, and a new PDC for the
 * same SYNs would run them again. So it is kept for long, in a group of its own
 * that does not count against new PDCs.
 */
void uet_pdc_remember(struct uet_pdc *pdc)
{
	struct uet_pds *pds = pdc->pds;

	pds->pdc_count[pdc->group]--;
	pdc->group = UET_GROUP_REMEMBERED;
	pds->pdc_count[pdc->group]++;
	uet_list_move_to_tail(&pds->pdcs[pdc->group], &pdc->link);
}

void uet_pds_forget_excess(struct uet_pds *pds)
{
	uint32_t most = UET_MAX(pds->config.max_pdcs, MIN_REMEMBERED);

	while (pds->pdc_count[UET_GROUP_REMEMBERED] > most) {
		pds->syns_known_since_ns = pds->now_ns;
		uet_pdc_destroy(
			uet_container_of(pds->pdcs[UET_GROUP_REMEMBERED].next,
					 struct uet_pdc, link));
	}
}

uint16_t uet_pdc_id(const struct uet_pdc *pdc)
{
	return pdc->id;
}

uint64_t uet_pdc_serial(const struct uet_pdc *pdc)
{
	return pdc->serial;
}

bool uet_pdc_is_plain(const struct uet_pdc *pdc)
{
	return pdc->lane.plain;
}

struct uet_peer *uet_pdc_peer(const struct uet_pdc *pdc)
{
	return pdc->peer;
}

void *uet_pdc_upper_state(struct uet_pdc *pdc)
{
	return pdc->upper_state;
}
