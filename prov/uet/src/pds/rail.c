/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A FEP's rails. The home rail is read in every pass. Reading another costs a
 * system call too, so one that has been quiet is read only now and then, and
 * whenever the owner has slept. So are all of them while the traffic goes
 * through shared memory.
 */
#include <errno.h>

#include "pds/peer.h"

/* A rail that has brought a packet this recently is read in every pass. */
#define BUSY_NS (5 * UET_MS)
#define QUIET_POLL_NS (50 * UET_US)
/* Shared memory counts as busy for this long after it has brought something. */
#define SHM_BUSY_NS UET_MS
/* A packet then waits for this fraction of the silence before it, at most. */
#define SILENCE_FRACTION 64
#define MAX_SKIP_NS (200 * UET_US)

void uet_pds_init_rail(struct uet_pds *pds, struct uet_net *net, bool listed)
{
	struct uet_rail *rail = &pds->rails[pds->rail_count++];

	rail->net = net;
	memcpy(rail->info.ip, net->addr.ip, sizeof(rail->info.ip));
	rail->info.slot = net->addr.slot;
	rail->info.mbits_per_s =
		UET_MIN(net->claimed_bits_per_s / 1000000, UINT32_MAX);
	rail->info.max_packet_len = UET_MIN(net->max_packet_len, UINT16_MAX);
	rail->info.listed = listed;
}

int uet_pds_add_rail(struct uet_pds *pds, struct uet_net *net, bool listed)
{
	if (pds->config.strict || pds->peers.count ||
	    net->has_own_crc != pds->net->has_own_crc ||
	    uet_net_addr_is_ipv4(&net->addr) !=
		    uet_net_addr_is_ipv4(&pds->net->addr))
		return -EINVAL;
	if (net->max_packet_len < UET_SURE_PACKET_LEN)
		return -EMSGSIZE;
	if (pds->rail_count == UET_MAX_RAILS)
		return -ENOSPC;
	uet_pds_init_rail(pds, net, listed);
	return 0;
}

const struct uet_net_addr *uet_pds_rail_addr(const struct uet_pds *pds,
					     size_t rail)
{
	return rail < pds->rail_count ? &pds->rails[rail].net->addr : NULL;
}

bool uet_pds_arm(struct uet_pds *pds)
{
	bool may_sleep = true;

	for (uint8_t i = 0; i < pds->rail_count; i++) {
		struct uet_rail *rail = &pds->rails[i];

		rail->polled_ns = 0;
		may_sleep &= rail->net->ops->arm(rail->net);
	}
	return (!pds->conduits.shm || uet_conduits_arm(pds)) && may_sleep;
}

uint64_t uet_pds_tidy_deadline(const struct uet_pds *pds)
{
	uint64_t first_ns = UET_NEVER;

	for (uint8_t i = 0; i < pds->rail_count; i++) {
		if (pds->rails[i].net->tidy_ns)
			first_ns =
				UET_MIN(first_ns, pds->rails[i].net->tidy_ns);
	}
	return first_ns;
}

bool uet_pds_has_unread(const struct uet_pds *pds)
{
	for (uint8_t i = 0; i < pds->rail_count; i++) {
		if (pds->rails[i].net->rx_more)
			return true;
	}
	return false;
}

uint64_t uet_pds_rails_rest_ns(struct uet_pds *pds)
{
	const struct uet_rail *home = &pds->rails[0];
	uint64_t now_ns, due_ns;

	if (!pds->conduits.busy_ns || !home->polled_ns ||
	    pds->bursts_seen != pds->env->stats.tx_bursts ||
	    uet_pds_has_unread(pds))
		return 0;
	now_ns = uet_pds_read_clock(pds);
	if (now_ns - pds->conduits.busy_ns >= SHM_BUSY_NS) {
		pds->conduits.busy_ns = 0;
		return 0;
	}
	due_ns = home->polled_ns +
		 UET_MIN((now_ns - home->busy_ns) / SILENCE_FRACTION,
			 MAX_SKIP_NS);
	return due_ns - UET_MIN(due_ns, now_ns);
}

void uet_pds_note_rails_read(struct uet_pds *pds, bool came)
{
	struct uet_rail *home = &pds->rails[0];

	home->polled_ns = pds->now_ns;
	if (came || pds->bursts_seen != pds->env->stats.tx_bursts ||
	    pds->net->tx_blocked)
		home->busy_ns = pds->now_ns;
	pds->bursts_seen = pds->env->stats.tx_bursts;
}

static bool is_due(const struct uet_pds *pds, const struct uet_rail *rail)
{
	return !rail->polled_ns || rail->net->rx_more ||
	       rail->net->tx_blocked || pds->now_ns - rail->busy_ns < BUSY_NS ||
	       pds->now_ns - rail->polled_ns >= QUIET_POLL_NS;
}

static void wake_blocked_peers(struct uet_pds *pds)
{
	struct uet_peer *peer;
	bool has_room = false;

	for (uint8_t i = 0; i < pds->rail_count; i++) {
		struct uet_rail *rail = &pds->rails[i];

		has_room |= rail->was_blocked && !rail->net->tx_blocked;
		rail->was_blocked &= rail->net->tx_blocked;
	}
	while (has_room &&
	       (peer = uet_list_first(&pds->blocked_peers, struct uet_peer,
				      blocked_link))) {
		uet_list_remove(&peer->blocked_link);
		uet_peer_wake(peer);
	}
}

bool uet_pds_poll_further_rails(struct uet_pds *pds)
{
	struct uet_net_rx rx[UET_RX_BATCH];
	bool any = false;

	for (uint8_t i = 1; i < pds->rail_count; i++) {
		struct uet_rail *rail = &pds->rails[i];
		size_t count;

		if (!is_due(pds, rail))
			continue;
		count = rail->net->ops->recv(rail->net, rx, UET_RX_BATCH);
		rail->polled_ns = count ? uet_pds_read_clock(pds) : pds->now_ns;
		if (count)
			rail->busy_ns = pds->now_ns;
		for (size_t at = 0; at < count; at++)
			uet_pds_input(pds, i, &rx[at]);
		any |= count > 0;
	}
	if (!uet_list_empty(&pds->blocked_peers))
		wake_blocked_peers(pds);
	return any;
}
