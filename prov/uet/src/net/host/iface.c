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

#include "net/host/route.h"
#include "net/host/topo.h"
#include "net/ip.h"

static bool item_matches(const char *item, const struct uet_iface *iface)
{
	return !fnmatch(item, iface->name, 0) ||
	       (iface->netdev[0] && !fnmatch(item, iface->netdev, 0)) ||
	       uet_ip_in_subnet(iface->ip, item);
}

static bool passes(const char *filter, const struct uet_iface *iface)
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

/* Every address that the backend could use, best first. */
static int scan(struct uet_env *env, enum uet_backend backend,
		struct uet_iface_list *list)
{
	int ret = uet_backends[backend]->scan(env, list);

	if (!ret)
		sort(list);
	return ret;
}

static bool is_listed(const struct uet_iface *ifaces, size_t count,
		      const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(ifaces[i].name, name))
			return true;
	return false;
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
		if (!is_listed(all->ifaces, i, all->ifaces[i].name))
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

int uet_iface_list(struct uet_env *env, const struct uet_iface_query *query,
		   struct uet_iface_list *list)
{
	struct uet_iface_list all;
	size_t kept = 0;
	int ret = scan(env, query->backend, &all);

	if (ret)
		return ret;
	for (size_t i = 0; i < all.count; i++) {
		const struct uet_iface *iface = &all.ifaces[i];

		if ((query->family == AF_UNSPEC ||
		     query->family == uet_ip_family(iface->ip)) &&
		    passes(query->filter, iface) &&
		    !is_listed(all.ifaces, kept, iface->name))
			all.ifaces[kept++] = *iface;
	}
	if (!kept) {
		explain_no_match(env, query, &all);
		uet_free(env, all.ifaces);
		return -ENODATA;
	}
	*list = (struct uet_iface_list){all.ifaces, kept};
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

static int find_owner(struct uet_env *env, const struct uet_iface_query *query,
		      const uint8_t ip[16], struct uet_iface *iface)
{
	struct uet_iface_list all;
	int ret = scan(env, query->backend, &all);

	if (ret)
		return ret;
	ret = -ENODATA;
	for (size_t i = 0; i < all.count && ret; i++) {
		if (!owns(&all.ifaces[i], ip) ||
		    !passes(query->filter, &all.ifaces[i]))
			continue;
		*iface = all.ifaces[i];
		memmove(iface->ip, ip, sizeof(iface->ip));
		ret = 0;
	}
	uet_free(env, all.ifaces);
	return ret;
}

int uet_iface_by_source(struct uet_env *env,
			const struct uet_iface_query *query,
			const uint8_t ip[16], struct uet_iface *iface)
{
	int ret = find_owner(env, query, ip, iface);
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
		ret = find_owner(env, query, source, iface);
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
