/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Chooses among the interfaces that a backend can use: filters them by
 * FI_UET_IFACE, ranks them, and finds the one for a given address.
 */
#include "net/host/iface.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/host/netdev.h"
#include "net/host/route.h"
#include "net/host/topo.h"
#include "net/ip.h"

static bool item_matches(const char *item, const struct uet_iface *iface)
{
	return !fnmatch(item, iface->name, 0) ||
	       (iface->netdev[0] && !fnmatch(item, iface->netdev, 0)) ||
	       (iface->label[0] && !fnmatch(item, iface->label, 0)) ||
	       uet_ip_in_subnet(iface->ip, item);
}

bool uet_iface_passes(const char *filter, const struct uet_iface *iface)
{
	bool excluding = false, selective = false, selected = false;

	for (const char *at = filter ? filter : ""; *at;) {
		size_t len = strcspn(at, ", ^");
		char item[128];

		if (!len) {
			excluding |= *at++ == '^';
			continue;
		}
		snprintf(item, sizeof(item), "%.*s", (int) len, at);
		at += len;
		selective |= !excluding;
		if (!item_matches(item, iface))
			continue;
		if (excluding)
			return false;
		selected = true;
	}
	return selected || !selective;
}

bool uet_iface_filter_selects(const char *filter)
{
	const char *first = filter ? filter + strspn(filter, ", ") : "";

	return *first && *first != '^';
}

uint64_t uet_iface_real_bits_per_s(const struct uet_iface *iface)
{
	return strcmp(iface->driver, "veth") ? iface->bits_per_s : 0;
}

/* Negative if `a` is the better choice wherever the process runs. */
static int compare(const struct uet_iface *a, const struct uet_iface *b)
{
	if (a->link_up != b->link_up)
		return a->link_up ? -1 : 1;
	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	if (a->standing != b->standing)
		return a->standing < b->standing ? -1 : 1;
	if (uet_iface_real_bits_per_s(a) != uet_iface_real_bits_per_s(b))
		return uet_iface_real_bits_per_s(a) >
				       uet_iface_real_bits_per_s(b)
			       ? -1
			       : 1;
	if (uet_ip_family(a->ip) != uet_ip_family(b->ip))
		return uet_ip_family(a->ip) == AF_INET ? -1 : 1;
	return b->pci.known - a->pci.known;
}

/*
 * The sort is stable, because the kernel lists a device's primary address
 * first.
 */
static void sort(struct uet_iface_list *list)
{
	for (size_t i = 1; i < list->count; i++) {
		struct uet_iface moved = list->ifaces[i];
		size_t to = i;

		for (; to && compare(&moved, &list->ifaces[to - 1]) < 0; to--)
			list->ifaces[to] = list->ifaces[to - 1];
		list->ifaces[to] = moved;
	}
}

int uet_iface_list_all(struct uet_env *env, enum uet_backend backend,
		       struct uet_iface_list *list)
{
	int ret = uet_backends[backend]->scan(env, list);

	if (!ret)
		sort(list);
	return ret;
}

/* Every address that could be a home, best first. */
static int scan(struct uet_env *env, enum uet_backend backend,
		struct uet_iface_list *list)
{
	int ret = uet_iface_list_all(env, backend, list);
	size_t kept = 0;

	if (ret)
		return ret;
	for (size_t i = 0; i < list->count; i++)
		if (!list->ifaces[i].disabled)
			list->ifaces[kept++] = list->ifaces[i];
	list->count = kept;
	return 0;
}

/* The index of the first entry with this name, or else `count`. */
static size_t find_name(const struct uet_iface *ifaces, size_t count,
			const char *name)
{
	size_t i = 0;

	while (i < count && strcmp(ifaces[i].name, name) != 0)
		i++;
	return i;
}

static bool fits(const struct uet_iface_query *query,
		 const struct uet_iface *iface)
{
	return (query->family == AF_UNSPEC ||
		query->family == uet_ip_family(iface->ip)) &&
	       uet_iface_passes(query->filter, iface);
}

/*
 * Warns if a working link would fit the query but for its address. Returns
 * -ENODATA if it did, another error if it could not look, and otherwise 0.
 */
static int refuse_unusable(struct uet_env *env,
			   const struct uet_iface_query *query)
{
	const struct uet_iface *found = NULL;
	struct uet_iface_list unusable;
	char ip[INET6_ADDRSTRLEN];
	int ret = uet_netdev_scan_unusable(env, &unusable);

	if (ret)
		return ret;
	for (size_t i = 0; i < unusable.count; i++) {
		const struct uet_iface *iface = &unusable.ifaces[i];

		if (iface->kind == UET_IFACE_LINK && iface->link_up &&
		    fits(query, iface) &&
		    (!found || iface->standing > found->standing))
			found = iface;
	}
	if (found)
		uet_log(env, UET_LOG_WARN,
			"%s has no usable address: %s %s; give it another, or "
			"set FI_UET_IFACE=lo for a job within this host",
			found->name, uet_ip_text(found->ip, ip),
			found->standing == UET_STANDING_LINK_LOCAL
				? "is IPv6 link-local"
				: "failed duplicate address detection");
	uet_free(env, unusable.ifaces);
	return found ? -ENODATA : 0;
}

static void explain_no_match(struct uet_env *env,
			     const struct uet_iface_query *query,
			     const struct uet_iface_list *all)
{
	const char *family = query->family == AF_INET	 ? "IPv4"
			     : query->family == AF_INET6 ? "IPv6"
							 : "IP";
	char names[300] = "none", ip[INET6_ADDRSTRLEN];
	size_t len = 0;

	for (size_t i = 0; i < all->count && len < sizeof(names); i++)
		if (find_name(all->ifaces, i, all->ifaces[i].name) == i)
			len += snprintf(names + len, sizeof(names) - len,
					"%s%s (%s)", len ? ", " : "",
					all->ifaces[i].name,
					uet_ip_text(all->ifaces[i].ip, ip));
	if (query->filter)
		uet_log(env, UET_LOG_WARN,
			"FI_UET_IFACE=%.100s matches nothing that is up and "
			"has an %s address; usable: %s",
			query->filter, family, names);
	else
		uet_log(env, UET_LOG_WARN,
			"no interface is up and has an %s address; usable: %s",
			family, names);
}

/* Where several NICs rank first, puts the one nearest to this process ahead. */
static void order_best(struct uet_iface_list *list)
{
	size_t best = 1;

	while (best < list->count &&
	       !compare(list->ifaces, &list->ifaces[best]))
		best++;
	if (best > 1 && list->ifaces->pci.known)
		uet_topo_order(list->ifaces, best);
}

/*
 * Whether the kernel would send from this address: to a neighbour, or by the
 * default route if the address has no subnet.
 */
static bool is_kernels_source(const struct uet_iface *iface)
{
	/* Addresses for documentation, which only a default route leads to. */
	static const uint8_t far_ipv4[16] = {[10] = 0xff, 0xff, 203, 0, 113, 1};
	static const uint8_t far_ipv6[16] = {0x3f, 0xff, [15] = 1};
	uint32_t host_bits = uet_ip_bits(iface->ip) - iface->prefix_len;
	uint8_t to[16], from[16];

	if (host_bits) {
		/* In the other half of the subnet, far from our own addresses.
		 */
		uint32_t bit = host_bits - 1;

		memcpy(to, iface->ip, sizeof(to));
		to[15 - bit / 8] ^= 1U << bit % 8;
	} else {
		memcpy(to,
		       uet_ip_family(iface->ip) == AF_INET ? far_ipv4
							   : far_ipv6,
		       sizeof(to));
	}
	return uet_route_source(to, from) &&
	       !memcmp(from, iface->ip, sizeof(from));
}

/* Keeps the best address of each interface that fits. Returns how many. */
static size_t keep_fitting(const struct uet_iface_query *query,
			   struct uet_iface_list *all)
{
	size_t kept = 0;

	for (size_t i = 0; i < all->count; i++) {
		const struct uet_iface *iface = &all->ifaces[i];
		size_t at = find_name(all->ifaces, kept, iface->name);

		if (!fits(query, iface))
			continue;
		if (at == kept)
			all->ifaces[kept++] = *iface;
		else if (!compare(iface, &all->ifaces[at]) &&
			 !is_kernels_source(&all->ifaces[at]) &&
			 is_kernels_source(iface))
			all->ifaces[at] = *iface;
	}
	return kept;
}

/* Even a link without a carrier counts, as it may get one. */
static bool has_network(const struct uet_iface_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct uet_iface *iface = &list->ifaces[i];

		if (iface->kind < UET_IFACE_PRIVATE ||
		    (iface->kind == UET_IFACE_PRIVATE && iface->link_up))
			return true;
	}
	return false;
}

/* Loopback stays only on a host with no network, where it reaches every peer.
 */
static int drop_loopback(struct uet_env *env,
			 const struct uet_iface_query *query,
			 struct uet_iface_list *list)
{
	size_t kept = 0;

	if (!has_network(list))
		return refuse_unusable(env, query);
	for (size_t i = 0; i < list->count; i++)
		if (list->ifaces[i].kind != UET_IFACE_LOOPBACK)
			list->ifaces[kept++] = list->ifaces[i];
	list->count = kept;
	return 0;
}

int uet_iface_list(struct uet_env *env, const struct uet_iface_query *query,
		   struct uet_iface_list *list)
{
	struct uet_iface_list all, kept;
	int ret = scan(env, query->backend, &all);

	if (ret)
		return ret;
	kept = (struct uet_iface_list){all.ifaces, keep_fitting(query, &all)};
	if (!kept.count) {
		if (!refuse_unusable(env, query))
			explain_no_match(env, query, &all);
		ret = -ENODATA;
	} else if (query->remote && !uet_iface_filter_selects(query->filter)) {
		ret = drop_loopback(env, query, &kept);
	}
	if (ret) {
		uet_free(env, all.ifaces);
		return ret;
	}
	*list = kept;
	order_best(list);
	return 0;
}

static bool owns(const struct uet_iface *iface, const uint8_t ip[16])
{
	return !memcmp(iface->ip, ip, sizeof(iface->ip)) ||
	       (iface->kind == UET_IFACE_LOOPBACK &&
		uet_ip_in_subnet(iface->ip, "127.0.0.0/8") &&
		uet_ip_in_subnet(ip, "127.0.0.0/8"));
}

static uint32_t common_bytes(const uint8_t a[16], const uint8_t b[16])
{
	uint32_t count = 0;

	while (count < 16 && a[count] == b[count])
		count++;
	return count;
}

/* Exchanges the address for the nearest stable one of its interface, if any. */
static void prefer_stable(const struct uet_iface_query *query,
			  const struct uet_iface_list *all,
			  struct uet_iface *iface)
{
	const struct uet_iface *best = NULL;

	if (iface->standing == UET_STANDING_STABLE)
		return;
	for (size_t i = 0; i < all->count; i++) {
		const struct uet_iface *other = &all->ifaces[i];

		if (other->standing == UET_STANDING_STABLE &&
		    other->kind == iface->kind &&
		    !strcmp(other->name, iface->name) &&
		    uet_ip_family(other->ip) == uet_ip_family(iface->ip) &&
		    uet_iface_passes(query->filter, other) &&
		    (!best || common_bytes(other->ip, iface->ip) >
				      common_bytes(best->ip, iface->ip)))
			best = other;
	}
	if (best)
		*iface = *best;
}

static int find_owner(struct uet_env *env, const struct uet_iface_query *query,
		      const uint8_t ip[16], bool exact, struct uet_iface *iface)
{
	struct uet_iface_list all;
	int ret = scan(env, query->backend, &all);

	if (ret)
		return ret;
	ret = -ENODATA;
	for (size_t i = 0; i < all.count && ret; i++) {
		if (!owns(&all.ifaces[i], ip) ||
		    !uet_iface_passes(query->filter, &all.ifaces[i]))
			continue;
		*iface = all.ifaces[i];
		memmove(iface->ip, ip, sizeof(iface->ip));
		ret = 0;
	}
	if (!ret && !exact)
		prefer_stable(query, &all, iface);
	uet_free(env, all.ifaces);
	return ret;
}

int uet_iface_by_source(struct uet_env *env,
			const struct uet_iface_query *query,
			const uint8_t ip[16], struct uet_iface *iface)
{
	int ret = find_owner(env, query, ip, true, iface);
	char text[INET6_ADDRSTRLEN];

	if (ret == -ENODATA)
		uet_log(env, UET_LOG_WARN,
			"source address %s is on no usable interface%s%.100s",
			uet_ip_text(ip, text),
			query->filter ? " within FI_UET_IFACE=" : "",
			query->filter ? query->filter : "");
	return ret;
}

int uet_iface_by_destination(struct uet_env *env,
			     const struct uet_iface_query *query,
			     const uint8_t ip[16], struct uet_iface *iface)
{
	struct uet_iface_query same_family = *query;
	struct uet_iface_list list;
	uint8_t source[16];
	int ret = -ENODATA;

	if (uet_route_source(ip, source))
		ret = find_owner(env, query, source, false, iface);
	if (ret != -ENODATA)
		return ret;
	same_family.family = uet_ip_family(ip);
	ret = uet_iface_list(env, &same_family, &list);
	if (ret)
		return ret;
	*iface = list.ifaces[0];
	uet_free(env, list.ifaces);
	return 0;
}
