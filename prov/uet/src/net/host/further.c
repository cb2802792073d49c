/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Chooses an endpoint's further interfaces. Nobody has asked for them unless
 * the filter lists them, so the default is cautious: only NICs, only private
 * addresses, and only beside a home that is a NIC itself.
 */
#include "net/host/further.h"

#include "net/ip.h"

static bool is_public(const struct uet_iface *iface)
{
	static const char *const unrouted[] = {
		"10.0.0.0/8",	 "172.16.0.0/12", "192.168.0.0/16",
		"100.64.0.0/10", "198.18.0.0/15", "169.254.0.0/16",
		"fc00::/7",
	};

	for (size_t i = 0; i < UET_COUNT_OF(unrouted); i++)
		if (uet_ip_in_subnet(iface->ip, unrouted[i]))
			return false;
	return uet_iface_has_ip(iface);
}

static bool same_family(const struct uet_iface *a, const struct uet_iface *b)
{
	return uet_ip_family(a->ip) == uet_ip_family(b->ip) &&
	       a->link_layer == b->link_layer;
}

/* A private address beside a public one is on the same outside link. */
static bool faces_outside(const struct uet_iface *iface,
			  const struct uet_iface_list *all)
{
	for (size_t i = 0; i < all->count; i++) {
		const struct uet_iface *other = &all->ifaces[i];

		if (!strcmp(other->name, iface->name) &&
		    same_family(other, iface) && is_public(other))
			return true;
	}
	return false;
}

/*
 * A tunnel may be what encrypts the traffic, so no NIC stands in for it. An
 * address on `lo` or a dummy is spread over the uplinks by its routes.
 */
static bool kind_suits(const struct uet_iface *iface, bool listed)
{
	return iface->kind <= (listed ? UET_IFACE_ROUTED : UET_IFACE_LINK);
}

/* NULL if it suits, or else what speaks against it. */
static const char *objection(const struct uet_iface *iface,
			     const struct uet_iface *home,
			     const struct uet_iface_list *all,
			     const char *filter)
{
	bool listed = uet_iface_filter_selects(filter);

	if (!uet_iface_passes(filter, iface))
		return "FI_UET_IFACE does not allow it";
	if (!same_family(iface, home))
		return "it has no address of the home's family";
	if (!kind_suits(iface, true))
		return "it may reach this host only";
	if (listed)
		return NULL;
	if (!kind_suits(iface, false))
		return "it is no NIC, and FI_UET_IFACE does not list it";
	/* An IPv6 address stays tentative while its link has no carrier. */
	if (iface->standing != UET_STANDING_STABLE &&
	    iface->standing != UET_STANDING_TENTATIVE)
		return "it has no lasting address that other hosts can use";
	if (faces_outside(iface, all))
		return "it has a public address, and FI_UET_IFACE does not "
		       "list it";
	return NULL;
}

/* These take their hardware address from the NIC that they lie on. */
static bool is_stacked(const struct uet_iface *iface)
{
	return !strncmp(iface->driver, "802.1Q", 6) ||
	       !strcmp(iface->driver, "ipvlan");
}

static bool overlap(const struct uet_iface *a, const struct uet_iface *b,
		    bool listed)
{
	return !strcmp(a->name, b->name) ||
	       !memcmp(a->ip, b->ip, sizeof(a->ip)) ||
	       (!listed && (is_stacked(a) || is_stacked(b)) &&
		!memcmp(a->mac, b->mac, sizeof(a->mac)));
}

static bool adds_a_nic(const struct uet_iface *iface,
		       const struct uet_iface *home,
		       const struct uet_further *further)
{
	for (uint32_t i = 0; i < further->count; i++)
		if (overlap(iface, &further->ifaces[i], further->listed))
			return false;
	return !overlap(iface, home, further->listed);
}

/* A NIC tells its speed only with a carrier. The home's twin will match it. */
static uint64_t expected_speed(const struct uet_iface *iface,
			       const struct uet_iface *home)
{
	bool twin = !strcmp(iface->driver, home->driver) &&
		    iface->device_id == home->device_id;

	return !iface->link_up && !iface->bits_per_s && twin
		       ? home->bits_per_s
		       : iface->bits_per_s;
}

static bool is_better(const struct uet_iface *a, const struct uet_iface *b,
		      const struct uet_iface *home)
{
	if (!strcmp(a->name, b->name))
		return a < b;
	if (a->link_up != b->link_up)
		return a->link_up;
	if (a->kind != b->kind)
		return a->kind < b->kind;
	return expected_speed(a, home) > expected_speed(b, home);
}

/*
 * Among equals, the one that follows the home. So ranks with different homes
 * also differ in their further NICs, where they cannot take all.
 */
static const struct uet_iface *next_best(const struct uet_iface *home,
					 const struct uet_iface_list *all,
					 const char *filter,
					 const struct uet_further *further)
{
	const struct uet_iface *best = NULL;
	size_t start = 0;

	while (start < all->count &&
	       memcmp(all->ifaces[start].ip, home->ip, sizeof(home->ip)) != 0)
		start++;
	for (size_t i = 0; i < all->count; i++) {
		const struct uet_iface *iface =
			&all->ifaces[(start + i) % all->count];

		if ((!best || is_better(iface, best, home)) &&
		    adds_a_nic(iface, home, further) &&
		    !objection(iface, home, all, filter))
			best = iface;
	}
	return best;
}

/* False if there is nothing to choose. */
static bool begin(const struct uet_iface *home, const char *filter,
		  uint32_t max_rails, struct uet_further *further)
{
	*further = (struct uet_further){
		.listed = uet_iface_filter_selects(filter)};
	return max_rails > 1 && kind_suits(home, further->listed);
}

void uet_further_choose(const struct uet_iface *home,
			const struct uet_iface_list *all, const char *filter,
			uint32_t max_rails, struct uet_further *further)
{
	const struct uet_iface *best;

	if (!begin(home, filter, max_rails, further))
		return;
	while (1 + further->count < UET_MIN(max_rails, UET_MAX_RAILS) &&
	       (best = next_best(home, all, filter, further))) {
		struct uet_iface *chosen = &further->ifaces[further->count++];

		*chosen = *best;
		chosen->bits_per_s = expected_speed(best, home);
	}
}

const char *uet_further_why_not(const struct uet_iface *iface,
				const struct uet_iface *home,
				const struct uet_iface_list *all,
				const char *filter,
				const struct uet_further *further)
{
	const char *why = objection(iface, home, all, filter);

	if (why)
		return why;
	if (!kind_suits(home, further->listed))
		return "the home is no NIC";
	if (!adds_a_nic(iface, home, further))
		return "it shares a NIC or an address with one that is used";
	return "FI_UET_RAILS allows no more";
}

int uet_further_find(struct uet_env *env, const struct uet_iface_query *query,
		     const struct uet_iface *home, uint32_t max_rails,
		     struct uet_further *further)
{
	struct uet_iface_list all;
	int ret;

	if (!begin(home, query->filter, max_rails, further))
		return 0;
	ret = uet_iface_list_all(env, query->backend, &all);
	if (ret)
		return ret;
	uet_further_choose(home, &all, query->filter, max_rails, further);
	uet_free(env, all.ifaces);
	return 0;
}

static bool has_address(const struct uet_further *further, const uint8_t ip[16])
{
	for (uint32_t i = 0; i < further->count; i++)
		if (!memcmp(further->ifaces[i].ip, ip, 16))
			return true;
	return false;
}

bool uet_further_equal(const struct uet_further *a, const struct uet_further *b)
{
	if (a->count != b->count)
		return false;
	for (uint32_t i = 0; i < a->count; i++)
		if (!has_address(b, a->ifaces[i].ip))
			return false;
	return !a->count || a->listed == b->listed;
}
