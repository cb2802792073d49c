/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finding, making and freeing peers. */
#include "pds/peer.h"

struct uet_peer *uet_peer_find(struct uet_pds *pds,
			       const struct uet_net_addr *addr)
{
	uint64_t hash = uet_net_addr_hash(addr, pds->hash_salt);
	struct uet_hash_node *node = NULL;

	while ((node = uet_hash_next(&pds->peers, hash, node))) {
		struct uet_peer *peer =
			uet_container_of(node, struct uet_peer, node);

		if (uet_net_addr_equal(&peer->addr, addr))
			return peer;
	}
	return NULL;
}

static void on_timer(struct uet_timer *timer)
{
	uet_peer_wake(uet_container_of(timer, struct uet_peer, timer));
}

struct uet_peer *uet_peer_get(struct uet_pds *pds,
			      const struct uet_net_addr *addr)
{
	struct uet_peer *peer = uet_peer_find(pds, addr);

	if (peer) {
		uet_peer_ref(peer);
		return peer;
	}
	peer = uet_zalloc(pds->env,
			  sizeof(*peer) + pds->upper->peer_state_size);
	if (!peer)
		return NULL;
	peer->pds = pds;
	peer->addr = *addr;
	if (!uet_host_join(peer)) {
		uet_free(pds->env, peer);
		return NULL;
	}
	peer->refs = 1;
	/* So that the packets of an earlier process find no PDC here. */
	peer->next_pdc_id = (uint16_t) uet_rng_next(&pds->rng);
	uet_list_init(&peer->pdcs);
	uet_list_init(&peer->ready_link);
	uet_list_init(&peer->ready_pdcs);
	uet_list_init(&peer->ccc_sets);
	uet_timer_init(&peer->timer, on_timer);
	uet_list_init(&peer->blocked_link);
	uet_list_init(&peer->conduits.departed_link);
	uet_list_init(&peer->conduits.redial_link);
	uet_pds_read_clock(pds);
	uet_path_init(&peer->home, peer, 0, addr);
	peer->home.state = UET_PATH_LIVE;
	peer->home.in_use = true;
	peer->lead = &peer->home;
	if (pds->aliases.count)
		uet_alias_forget(pds, addr);
	uet_credit_rx_init(&peer->credit_rx);
	uet_hash_insert(&pds->peers, &peer->node,
			uet_net_addr_hash(addr, pds->hash_salt));
	return peer;
}

void uet_peer_ref(struct uet_peer *peer)
{
	peer->refs++;
}

void uet_peer_unref(struct uet_peer *peer)
{
	struct uet_pds *pds = peer->pds;

	UET_ASSERT(peer->refs);
	if (--peer->refs)
		return;
	UET_ASSERT(uet_list_empty(&peer->pdcs));
	UET_ASSERT(!peer->backlog && !peer->reorder_bytes);
	uet_hash_remove(&pds->peers, &peer->node);
	uet_list_remove(&peer->ready_link);
	uet_timer_cancel(&pds->timers, &peer->timer);
	uet_credit_rx_fini(&peer->credit_rx);
	uet_list_remove(&peer->blocked_link);
	uet_peer_free_paths(peer);
	uet_peer_free_ccc_sets(peer);
	uet_host_leave(peer);
	uet_free(pds->env, peer->counts.entropies);
	uet_free(pds->env, peer);
}

void uet_peer_set_limits(struct uet_peer *peer, uint32_t payload_mtu,
			 uint32_t rx_capacity)
{
	peer->payload_mtu = payload_mtu;
	peer->rx_capacity = rx_capacity;
	for (uint8_t i = 0; i < uet_peer_path_count(peer); i++)
		uet_path_resize(uet_peer_path(peer, i));
}

void uet_peer_expect_senders(struct uet_peer *peer, size_t count)
{
	peer->pds->patience.job_size = UET_MIN(count, UINT32_MAX);
	uet_ccc_expect_senders(peer->home.ccc, count);
}

void uet_peer_allow_knocks(struct uet_peer *peer, bool allowed)
{
	peer->takes_knocks = allowed;
}

void *uet_peer_upper_state(struct uet_peer *peer)
{
	return peer->upper_state;
}
