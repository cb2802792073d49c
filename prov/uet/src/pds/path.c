/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Makes and finds a peer's paths, and chooses those that carry its data. */
#include "pds/pdc.h"

/* Rails whose speeds differ by less than one part in this count as equal. */
#define EQUAL_SPEED_ONE_IN 8

void uet_path_init(struct uet_path *path, struct uet_peer *peer, uint8_t rail,
		   const struct uet_net_addr *remote)
{
	struct uet_pds *pds = peer->pds;
	bool credit = pds->config.cms.cc & UET_CC_RCCC;

	path->peer = peer;
	path->rail = rail;
	path->net = pds->rails[rail].net;
	path->remote = *remote;
	path->check.due_ns = UET_NEVER;
	uet_list_init(&path->node.link);
	uet_ccc_init(&path->own_ccc, &pds->cms, &peer->host->jitter,
		     pds->now_ns);
	path->ccc = credit ? &peer->home.own_ccc : &path->own_ccc;
	uet_mtu_reset(path);
}

struct uet_path_set *uet_peer_path_set(struct uet_peer *peer)
{
	struct uet_path_set *set = peer->set;

	if (set)
		return set;
	set = uet_zalloc(peer->pds->env, sizeof(*set));
	if (!set)
		return NULL;
	set->peer = peer;
	set->paths[0] = &peer->home;
	set->count = 1;
	set->used = 1;
	memcpy(set->remotes[0].ip, peer->addr.ip, sizeof(peer->addr.ip));
	set->remotes[0].slot = peer->addr.slot;
	set->remote_count = 1;
	set->wanted_ns = peer->pds->now_ns;
	uet_timer_init(&set->timer, uet_paths_on_timer);
	peer->set = set;
	return set;
}

void uet_peer_free_paths(struct uet_peer *peer)
{
	struct uet_pds *pds = peer->pds;
	struct uet_path_set *set = peer->set;

	uet_ccc_fini(&peer->home.own_ccc);
	if (!set)
		return;
	uet_timer_cancel(&pds->timers, &set->timer);
	for (uint8_t i = 1; i < set->count; i++) {
		uet_hash_remove(&pds->aliases, &set->paths[i]->node);
		uet_ccc_fini(&set->paths[i]->own_ccc);
		uet_free(pds->env, set->paths[i]);
	}
	uet_free(pds->env, set);
}

struct uet_path *uet_path_find(const struct uet_path_set *set, uint8_t rail,
			       const struct uet_net_addr *remote)
{
	for (uint8_t i = 0; i < set->count; i++) {
		struct uet_path *path = set->paths[i];

		if (path->rail == rail &&
		    uet_net_addr_equal(&path->remote, remote))
			return path;
	}
	return NULL;
}

/* One on this rail whose remote address the peer no longer lists; or NULL. */
static struct uet_path *find_disused(const struct uet_path_set *set,
				     uint8_t rail)
{
	for (uint8_t i = 1; i < set->count; i++) {
		struct uet_path *path = set->paths[i];

		if (path->rail == rail && !uet_path_remote_info(path))
			return path;
	}
	return NULL;
}

struct uet_path *uet_path_add(struct uet_path_set *set, uint8_t rail,
			      const struct uet_net_addr *remote)
{
	struct uet_path *path = find_disused(set, rail);

	if (path) {
		uet_path_forget(path);
		path->remote = *remote;
		uet_mtu_reset(path);
		return path;
	}
	if (set->count == UET_MAX_PATHS)
		return NULL;
	path = uet_zalloc(set->peer->pds->env, sizeof(*path));
	if (!path)
		return NULL;
	path->index = set->count;
	path->state = UET_PATH_UNTRIED;
	uet_path_init(path, set->peer, rail, remote);
	set->paths[set->count++] = path;
	return path;
}

struct uet_path *uet_alias_find(const struct uet_pds *pds, uint8_t rail,
				const struct uet_net_addr *remote)
{
	uint64_t hash = uet_net_addr_hash(remote, pds->hash_salt);
	struct uet_hash_node *node = NULL;

	while ((node = uet_hash_next(&pds->aliases, hash, node))) {
		struct uet_path *path =
			uet_container_of(node, struct uet_path, node);

		if (path->rail == rail &&
		    uet_net_addr_equal(&path->remote, remote))
			return path;
	}
	return NULL;
}

void uet_path_trust(struct uet_path *path)
{
	struct uet_pds *pds = path->peer->pds;
	struct uet_path *former;

	if (!path->index || uet_list_linked(&path->node.link))
		return;
	former = uet_alias_find(pds, path->rail, &path->remote);
	if (former)
		uet_path_forget(former);
	uet_hash_insert(&pds->aliases, &path->node,
			uet_net_addr_hash(&path->remote, pds->hash_salt));
}

void uet_path_forget(struct uet_path *path)
{
	UET_ASSERT(path->index);
	uet_hash_remove(&path->peer->pds->aliases, &path->node);
	path->check = (struct uet_path_check){.due_ns = UET_NEVER};
	path->mirrored = false;
	uet_path_set_state(path, UET_PATH_UNTRIED);
}

void uet_alias_forget(struct uet_pds *pds, const struct uet_net_addr *addr)
{
	for (uint8_t rail = 0; rail < pds->rail_count; rail++) {
		struct uet_path *path = uet_alias_find(pds, rail, addr);

		if (path && !uet_net_addr_equal(&path->peer->addr, addr))
			uet_path_forget(path);
	}
}

void uet_path_write_off(struct uet_path *path, uint32_t len)
{
	uet_list_for_each(at, &path->peer->pdcs) {
		struct uet_pdc *pdc =
			uet_container_of(at, struct uet_pdc, peer_link);

		uet_list_for_each_safe(link, &pdc->tx.flight) {
			struct uet_sent *sent =
				uet_container_of(link, struct uet_sent, link);

			if (sent->path != path->index ||
			    sent->size <= len + UET_NOMINAL_EXTRA)
				continue;
			uet_pdc_mark_lost(pdc, sent, UET_CMS_LOSS_REFUSED);
			sent->written_off = true;
			pdc->probes = 0;
		}
	}
	uet_peer_wake(path->peer);
}

void uet_path_set_state(struct uet_path *path, enum uet_path_state state)
{
	bool was_live = path->state == UET_PATH_LIVE;

	if (path->state == state)
		return;
	path->state = state;
	path->reported = false;
	uet_paths_choose(path->peer->set);
	if (was_live)
		uet_path_write_off(path, 0);
}

struct uet_path *uet_path_next_live(struct uet_path *path)
{
	const struct uet_path_set *set = path->peer->set;

	for (uint8_t i = 1; set && i <= set->count; i++) {
		struct uet_path *next =
			set->paths[(path->index + i) % set->count];

		if (next->state == UET_PATH_LIVE)
			return next;
	}
	return path->peer->lead;
}

void uet_path_resize(struct uet_path *path)
{
	const struct uet_peer *peer = path->peer;
	const struct uet_pds *pds = peer->pds;
	uint32_t payload =
		peer->payload_mtu ? peer->payload_mtu : pds->payload_mtu;

	if (peer->extended)
		payload = UET_MIN(payload, path->payload_mtu);
	if (path->ccc != &path->own_ccc ||
	    (!peer->payload_mtu && payload >= pds->payload_mtu))
		return;
	payload += pds->request_overhead;
	uet_ccc_set_peer(path->ccc, payload, peer->rx_capacity);
	uet_list_for_each(at, &peer->ccc_sets) {
		struct uet_ccc_set *set =
			uet_container_of(at, struct uet_ccc_set, link);

		if (path->index < set->count)
			uet_ccc_set_peer(&set->cccs[path->index], payload,
					 peer->rx_capacity);
	}
}

static uint32_t local_speed(const struct uet_path *path)
{
	return path->peer->pds->rails[path->rail].info.mbits_per_s;
}

static uint32_t speed_of(const struct uet_path *path)
{
	const struct uet_rail_info *remote = uet_path_remote_info(path);

	return UET_MIN(local_speed(path), remote ? remote->mbits_per_s : 0);
}

static bool is_candidate(const struct uet_path *path)
{
	return path->state == UET_PATH_LIVE && !uet_path_is_detour(path);
}

/* A slower NIC is held in reserve, unless its user has listed it. */
static bool is_fast_enough(const struct uet_path *path, uint32_t best)
{
	const struct uet_rail_info *remote = uet_path_remote_info(path);
	uint32_t least = best - best / EQUAL_SPEED_ONE_IN;

	return (local_speed(path) >= least ||
		path->peer->pds->rails[path->rail].info.listed) &&
	       (!least ||
		(remote && (remote->mbits_per_s >= least || remote->listed)));
}

/* Two paths through one NIC would only compete with each other. */
static bool shares_a_nic(const struct uet_path *path)
{
	const struct uet_path_set *set = path->peer->set;

	for (uint8_t i = 0; i < path->index; i++) {
		const struct uet_path *other = set->paths[i];

		if (other->in_use &&
		    (other->rail == path->rail ||
		     uet_net_addr_equal(&other->remote, &path->remote)))
			return true;
	}
	return false;
}

void uet_paths_choose(struct uet_path_set *set)
{
	struct uet_peer *peer = set->peer;
	/* Credit is paced for one link, so further ones would add nothing. */
	bool one = peer->pds->config.cms.cc & UET_CC_RCCC;
	uint32_t best = 0;

	for (uint8_t i = 0; i < set->count; i++) {
		if (is_candidate(set->paths[i]))
			best = UET_MAX(best, speed_of(set->paths[i]));
	}
	set->used = 0;
	peer->lead = &peer->home;
	for (uint8_t i = 0; i < set->count; i++) {
		struct uet_path *path = set->paths[i];

		path->in_use = is_candidate(path) && !(one && set->used) &&
			       is_fast_enough(path, best) &&
			       !shares_a_nic(path);
		if (path->in_use && !set->used++)
			peer->lead = path;
	}
	/* With no other path left, the home path is used whatever its state. */
	if (!set->used) {
		peer->home.in_use = true;
		set->used = 1;
	}
	uet_peer_wake(peer);
}
