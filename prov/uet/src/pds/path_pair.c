/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Decides which of our rails to join to which of a peer's addresses. Each rail
 * and each address gets a path, to a partner on its own link if there is one.
 * These are guesses: a path carries nothing until it has answered a challenge.
 */
#include "pds/peer.h"

/* How well a rail and an address suit each other; more is better. */
enum fit {
	FIT_NONE,
	FIT_ROUTED,
	FIT_ROUTED_FREE, /* and the partner has no path yet */
	FIT_ON_LINK,
	FIT_ON_LINK_FREE,
};

const struct uet_rail_info *uet_path_remote_info(const struct uet_path *path)
{
	const struct uet_path_set *set = path->peer->set;

	for (uint8_t i = 0; set && i < set->remote_count; i++) {
		struct uet_net_addr addr = uet_rail_info_addr(&set->remotes[i]);

		if (uet_net_addr_equal(&addr, &path->remote))
			return &set->remotes[i];
	}
	return NULL;
}

bool uet_rail_is_on_link(const struct uet_net *net, const uint8_t ip[16])
{
	unsigned int bytes = net->subnet_bits / 8, bits = net->subnet_bits % 8;

	return net->subnet_bits && !memcmp(ip, net->addr.ip, bytes) &&
	       (!bits || !((ip[bytes] ^ net->addr.ip[bytes]) >> (8 - bits)));
}

static bool is_on_any_link(const struct uet_pds *pds, const uint8_t ip[16])
{
	for (uint8_t rail = 0; rail < pds->rail_count; rail++) {
		if (uet_rail_is_on_link(pds->rails[rail].net, ip))
			return true;
	}
	return false;
}

bool uet_path_is_detour(const struct uet_path *path)
{
	return !path->rail &&
	       !uet_rail_is_on_link(path->net, path->remote.ip) &&
	       is_on_any_link(path->peer->pds, path->remote.ip);
}

/* Packets to this host's own addresses cross no NIC. */
static bool is_own(const struct uet_pds *pds, const uint8_t ip[16])
{
	for (uint8_t rail = 0; rail < pds->rail_count; rail++) {
		if (!memcmp(pds->rails[rail].net->addr.ip, ip, 16))
			return true;
	}
	return false;
}

static bool counts_as_pair(const struct uet_path *path)
{
	return uet_path_remote_info(path) && !uet_path_is_detour(path);
}

static bool rail_has_path(const struct uet_path_set *set, uint8_t rail)
{
	for (uint8_t i = 0; i < set->count; i++) {
		if (set->paths[i]->rail == rail &&
		    counts_as_pair(set->paths[i]))
			return true;
	}
	return false;
}

static bool remote_has_path(const struct uet_path_set *set, uint8_t remote)
{
	for (uint8_t i = 0; i < set->count; i++) {
		if (uet_path_remote_info(set->paths[i]) ==
			    &set->remotes[remote] &&
		    counts_as_pair(set->paths[i]))
			return true;
	}
	return false;
}

static enum fit fit_of(const struct uet_path_set *set, uint8_t rail,
		       uint8_t remote)
{
	const struct uet_pds *pds = set->peer->pds;
	const struct uet_net *net = pds->rails[rail].net;
	struct uet_net_addr addr = uet_rail_info_addr(&set->remotes[remote]);
	bool free = !rail_has_path(set, rail) && !remote_has_path(set, remote);

	if (is_own(pds, addr.ip) || uet_path_find(set, rail, &addr) ||
	    uet_net_addr_is_ipv4(&addr) != uet_net_addr_is_ipv4(&net->addr))
		return FIT_NONE;
	if (uet_rail_is_on_link(net, addr.ip))
		return free ? FIT_ON_LINK_FREE : FIT_ON_LINK;
	if (is_on_any_link(pds, addr.ip))
		return FIT_NONE;
	return free ? FIT_ROUTED_FREE : FIT_ROUTED;
}

/* Adds the pairs of this fit that lack a path at one end, or with `all` any. */
static void add_pairs(struct uet_path_set *set, enum fit fit, bool all)
{
	for (uint8_t rail = 0; rail < set->peer->pds->rail_count; rail++) {
		for (uint8_t i = 0; i < set->remote_count; i++) {
			struct uet_net_addr addr =
				uet_rail_info_addr(&set->remotes[i]);
			struct uet_path *path;

			if (fit_of(set, rail, i) != fit ||
			    (!all && rail_has_path(set, rail) &&
			     remote_has_path(set, i)))
				continue;
			path = uet_path_add(set, rail, &addr);
			if (path)
				uet_path_check(path);
		}
	}
}

void uet_paths_pair(struct uet_path_set *set, bool cross)
{
	const struct uet_pds *pds = set->peer->pds;

	if (is_own(pds, set->peer->addr.ip) ||
	    !(set->proof || set->token || pds->output.tss))
		return;
	for (enum fit fit = FIT_ON_LINK_FREE; fit > FIT_NONE; fit--)
		add_pairs(set, fit, false);
	if (cross) {
		add_pairs(set, FIT_ON_LINK, true);
		add_pairs(set, FIT_ROUTED, true);
	}
}

void uet_path_try_next_remote(struct uet_path *path)
{
	struct uet_path_set *set = path->peer->set;
	const struct uet_rail_info *now = uet_path_remote_info(path);

	/* Which routed rails belong together, only trying can tell. */
	if (!now || !path->rail || uet_list_linked(&path->node.link) ||
	    uet_rail_is_on_link(path->net, path->remote.ip))
		return;
	for (uint8_t step = 1; step < set->remote_count; step++) {
		uint8_t i = (now - set->remotes + step) % set->remote_count;

		if (fit_of(set, path->rail, i) != FIT_NONE) {
			path->remote = uet_rail_info_addr(&set->remotes[i]);
			uet_mtu_reset(path);
			return;
		}
	}
}

static bool lists_the_same(const struct uet_path_set *set,
			   const struct uet_probe_hdr *hdr)
{
	if (!set->introduced || hdr->rail_count != set->remote_count)
		return false;
	for (uint8_t i = 0; i < hdr->rail_count; i++) {
		struct uet_net_addr old = uet_rail_info_addr(&set->remotes[i]);
		struct uet_net_addr new = uet_rail_info_addr(&hdr->rails[i]);

		if (!uet_net_addr_equal(&old, &new))
			return false;
	}
	return true;
}

void uet_paths_learn(struct uet_path_set *set, const struct uet_probe_hdr *hdr)
{
	if (!hdr->cookie || !hdr->rail_count)
		return;
	set->proof = hdr->cookie;
	if (!lists_the_same(set, hdr)) {
		memcpy(set->remotes, hdr->rails, sizeof(set->remotes));
		set->remote_count = hdr->rail_count;
		set->introduced = true;
		for (uint8_t i = 1; i < set->count; i++) {
			if (!uet_path_remote_info(set->paths[i]))
				uet_path_forget(set->paths[i]);
			uet_mtu_reset(set->paths[i]);
		}
		uet_paths_choose(set);
	}
	uet_paths_pair(set, false);
}

void uet_peer_introduce(struct uet_peer *peer,
			const struct uet_net_addr *fallback, uint64_t token)
{
	struct uet_pds *pds = peer->pds;
	struct uet_path_set *set;

	peer->extended = true;
	if ((pds->rail_count == 1 && !fallback) || is_own(pds, peer->addr.ip))
		return;
	set = uet_peer_path_set(peer);
	if (!set)
		return;
	if (token)
		set->token = token;
	if (set->introduced)
		return;
	if (fallback) {
		memcpy(set->remotes[1].ip, fallback->ip, sizeof(fallback->ip));
		set->remotes[1].slot = fallback->slot;
		set->remote_count = 2;
	}
	/* The response lists its rails. With one rail of ours, that can wait.
	 */
	if (pds->rail_count > 1)
		uet_path_check(&peer->home);
}
