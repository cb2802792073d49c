/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Pairs NICs by the rule of pds/path_pair.c, which works only on a live peer.
 * Each NIC of either host gets a partner: one on its own link if there is one,
 * and one that has no partner yet if there is a choice.
 */
#include "info/pairs.h"

/* How well two NICs suit each other; more is better. */
enum fit {
	FIT_NONE,
	FIT_ROUTED,
	FIT_ROUTED_FREE, /* and neither has a partner yet */
	FIT_ON_LINK,
	FIT_ON_LINK_FREE,
};

bool uet_nic_pair_is_on_link(const struct uet_nic_pairs *pairs,
			     struct uet_nic_pair pair)
{
	const struct uet_net *net = pairs->links->at[pair.own].net;
	const uint8_t *own = net->addr.ip,
		      *theirs = pairs->nics[pair.theirs].addr.ip;

	for (unsigned int bit = 0; bit < net->subnet_bits; bit++)
		if ((own[bit / 8] ^ theirs[bit / 8]) & 0x80 >> bit % 8)
			return false;
	return net->subnet_bits;
}

static bool is_on_any_link(const struct uet_nic_pairs *pairs, uint32_t theirs)
{
	for (uint32_t own = 0; own < pairs->links->count; own++)
		if (uet_nic_pair_is_on_link(pairs,
					    (struct uet_nic_pair){own, theirs}))
			return true;
	return false;
}

static bool is_this_host(const struct uet_nic_pairs *pairs, uint32_t theirs)
{
	const uint8_t *ip = pairs->nics[theirs].addr.ip;

	for (uint32_t own = 0; own < pairs->links->count; own++)
		if (!memcmp(pairs->links->at[own].nic.addr.ip, ip, 16))
			return true;
	return false;
}

/* How many of the two NICs have a partner already. */
static unsigned int count_taken(const struct uet_nic_pairs *pairs,
				struct uet_nic_pair pair)
{
	bool own = false, theirs = false;

	for (uint32_t i = 0; i < pairs->count; i++) {
		own |= pairs->at[i].own == pair.own;
		theirs |= pairs->at[i].theirs == pair.theirs;
	}
	return own + theirs;
}

static bool is_chosen(const struct uet_nic_pairs *pairs,
		      struct uet_nic_pair pair)
{
	for (uint32_t i = 0; i < pairs->count; i++)
		if (pairs->at[i].own == pair.own &&
		    pairs->at[i].theirs == pair.theirs)
			return true;
	return false;
}

static enum fit fit_of(const struct uet_nic_pairs *pairs,
		       struct uet_nic_pair pair)
{
	bool free = !count_taken(pairs, pair);

	if (is_this_host(pairs, pair.theirs) || is_chosen(pairs, pair) ||
	    uet_net_addr_is_ipv4(&pairs->nics[pair.theirs].addr) !=
		    uet_net_addr_is_ipv4(&pairs->links->at[pair.own].nic.addr))
		return FIT_NONE;
	if (uet_nic_pair_is_on_link(pairs, pair))
		return free ? FIT_ON_LINK_FREE : FIT_ON_LINK;
	if (is_on_any_link(pairs, pair.theirs))
		return FIT_NONE;
	return free ? FIT_ROUTED_FREE : FIT_ROUTED;
}

static void add_pairs(struct uet_nic_pairs *pairs, enum fit fit)
{
	struct uet_nic_pair pair;

	for (pair.own = 0; pair.own < pairs->links->count; pair.own++)
		for (pair.theirs = 0; pair.theirs < pairs->nic_count;
		     pair.theirs++)
			if (fit_of(pairs, pair) == fit &&
			    count_taken(pairs, pair) < 2)
				pairs->at[pairs->count++] = pair;
}

void uet_nic_pairs_choose(struct uet_nic_pairs *pairs)
{
	pairs->at[0] = (struct uet_nic_pair){0, 0};
	pairs->count = 1;
	if (is_this_host(pairs, 0))
		return;
	for (enum fit fit = FIT_ON_LINK_FREE; fit > FIT_NONE; fit--)
		add_pairs(pairs, fit);
}

/* Which routed NICs belong together, only trying can tell. */
bool uet_nic_pair_may_move(const struct uet_nic_pairs *pairs,
			   struct uet_nic_pair pair, uint32_t other)
{
	return pair.own && !uet_nic_pair_is_on_link(pairs, pair) &&
	       fit_of(pairs, (struct uet_nic_pair){pair.own, other}) !=
		       FIT_NONE;
}
