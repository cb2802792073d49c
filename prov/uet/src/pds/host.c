/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds, makes and frees hosts, and learns quickly which of a host's peers are
 * gone.
 *
 * A closed UDP port is reported by ICMP, but Linux sends one such error a
 * second, which is too few when a whole job has been killed. Silence cannot
 * stand in for them, as a stopped process is silent too. So after one error the
 * backend knocks at each silent peer of that host, in a way that the peer's
 * kernel answers at any rate, and only if the process is gone.
 */
#include "pds/pdc.h"

#define KNOCK_GAP_NS (250 * UET_MS)
/* Errors come at least this often while some port that we use is closed. */
#define KNOCKING_NS (3 * UET_SEC)

static bool is_awaited(const struct uet_peer *peer)
{
	uet_list_for_each(at, &peer->pdcs) {
		if (!uet_pdc_idle(
			    uet_container_of(at, struct uet_pdc, peer_link)))
			return true;
	}
	return false;
}

static void knock_at_silent_peers(struct uet_timer *timer)
{
	struct uet_host *host =
		uet_container_of(timer, struct uet_host, knock_timer);
	struct uet_pds *pds = host->pds;

	uet_list_for_each(at, &host->peers) {
		const struct uet_peer *peer =
			uet_container_of(at, struct uet_peer, host_link);

		if (peer->takes_knocks &&
		    pds->now_ns - peer->heard_ns >= KNOCK_GAP_NS &&
		    is_awaited(peer))
			pds->net->ops->knock(pds->net, &peer->addr);
	}
	if (pds->now_ns - host->refused_ns < KNOCKING_NS)
		uet_timer_arm_by(&pds->timers, timer,
				 pds->now_ns + KNOCK_GAP_NS);
}

void uet_host_on_refused(struct uet_host *host)
{
	struct uet_pds *pds = host->pds;

	host->refused_ns = pds->now_ns;
	if (pds->net->ops->knock && host->knock_timer.due_ns == UET_NEVER)
		uet_timer_arm_by(&pds->timers, &host->knock_timer, pds->now_ns);
}

static struct uet_host *find(const struct uet_pds *pds, uint64_t hash,
			     const uint8_t ip[16])
{
	struct uet_hash_node *node = NULL;

	while ((node = uet_hash_next(&pds->hosts, hash, node))) {
		struct uet_host *host =
			uet_container_of(node, struct uet_host, node);
		const struct uet_peer *peer = uet_container_of(
			host->peers.next, struct uet_peer, host_link);

		if (!memcmp(peer->addr.ip, ip, sizeof(peer->addr.ip)))
			return host;
	}
	return NULL;
}

static struct uet_host *create(struct uet_pds *pds, uint64_t hash)
{
	struct uet_host *host = uet_zalloc(pds->env, sizeof(*host));

	if (!host)
		return NULL;
	host->pds = pds;
	/* The hosts of one job tend to be equally busy. */
	host->lateness = pds->patience.lateness;
	uet_list_init(&host->peers);
	uet_timer_init(&host->knock_timer, knock_at_silent_peers);
	uet_hash_insert(&pds->hosts, &host->node, hash);
	return host;
}

bool uet_host_join(struct uet_peer *peer)
{
	struct uet_pds *pds = peer->pds;
	struct uet_net_addr addr = peer->addr;
	uint64_t hash;

	addr.slot = 0;
	hash = uet_net_addr_hash(&addr, pds->hash_salt);
	peer->host = find(pds, hash, addr.ip);
	if (!peer->host)
		peer->host = create(pds, hash);
	if (peer->host)
		uet_list_append(&peer->host->peers, &peer->host_link);
	return peer->host;
}

void uet_host_leave(struct uet_peer *peer)
{
	struct uet_host *host = peer->host;
	struct uet_pds *pds = peer->pds;

	uet_list_remove(&peer->host_link);
	if (!uet_list_empty(&host->peers))
		return;
	uet_timer_cancel(&pds->timers, &host->knock_timer);
	uet_hash_remove(&pds->hosts, &host->node);
	uet_free(pds->env, host);
}
