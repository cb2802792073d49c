/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * fi_getinfo: picks the interfaces that fit the node, service and hints, and
 * builds an entry for each. offer.c supplies the attributes.
 */
#include "ofi/info.h"

#include <stdlib.h>

#include "net/setup.h"
#include "ofi/domain.h"
#include "ofi/locator.h"
#include "ofi/name.h"
#include "ofi/nic.h"
#include "ofi/offer.h"
#include "runtime/lock.h"

/* One call of fi_getinfo. */
struct query {
	uint32_t version;
	const struct fi_info *hints;
	const struct uet_params *params;
	uint32_t format;
	int family;
	/* All zeros unless given. Its IP address may be a wildcard. */
	struct uet_addr source;
	bool source_is_node; /* it comes from the node argument */
	struct uet_addr dest;
	bool has_dest;
	/* What the hints select, or NULL. */
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	const char *domain_name;
	char open_name[sizeof(
		((struct uet_iface *) NULL)->name)]; /* of `domain` */
};

static int take_name(struct query *query, struct uet_addr *addr,
		     const void *name, size_t len)
{
	const char *fault = uet_name_decode(addr, name, len, query->params);

	if (fault) {
		UET_INFO(CORE, "an address in the hints is not valid: %s",
			 fault);
		return -FI_ENODATA;
	}
	if (query->family != AF_UNSPEC &&
	    query->family != uet_ip_family(addr->fep.ip)) {
		UET_INFO(CORE, "the hints mix IPv4 and IPv6");
		return -FI_ENODATA;
	}
	/* A caller that passes socket addresses expects that format back. */
	if (len != UET_ADDR_LEN && !uet_name_is_standard(name, len) &&
	    query->format == FI_FORMAT_UNSPEC)
		query->format = FI_SOCKADDR;
	query->family = uet_ip_family(addr->fep.ip);
	return 0;
}

static int take_hints(struct query *query, bool source, bool dest)
{
	const struct fi_info *hints = query->hints;
	int error = 0;

	if (!hints)
		return 0;
	query->format = hints->addr_format;
	/* A packet tells too little of its sender for a UET address. */
	if (query->format == FI_FORMAT_UNSPEC &&
	    (uet_hints_caps(hints) & FI_SOURCE_ERR))
		query->format = FI_SOCKADDR;
	query->family = uet_format_family(query->format);
	if (query->format != FI_FORMAT_UNSPEC &&
	    query->format != FI_UET_ADDR_STANDARD &&
	    !uet_format_is_sockaddr(query->format)) {
		UET_INFO(CORE, "cannot meet the hint addr_format");
		return -FI_ENODATA;
	}
	if (source && hints->src_addr)
		error = take_name(query, &query->source, hints->src_addr,
				  hints->src_addrlen);
	query->has_dest = dest && hints->dest_addr;
	if (!error && query->has_dest)
		error = take_name(query, &query->dest, hints->dest_addr,
				  hints->dest_addrlen);
	return error;
}

static int take_locator(struct query *query, const struct uet_locator *locator,
			uint64_t flags)
{
	int family =
		locator->family == AF_UNSPEC ? query->family : locator->family;
	uint8_t ip[16];
	uint16_t port;
	int error;

	if (query->family != AF_UNSPEC && query->family != family) {
		UET_INFO(CORE, "the node and the hints mix IPv4 and IPv6");
		return -FI_ENODATA;
	}
	error = uet_name_resolve(locator->host, locator->service, family,
				 flags & FI_NUMERICHOST, ip, &port);
	if (error)
		return error;
	query->family = locator->host ? uet_ip_family(ip) : family;
	if ((flags & FI_SOURCE) || !locator->host) {
		uet_locator_addr(locator, ip, port, query->params,
				 &query->source);
		query->source_is_node = true;
		return 0;
	}
	uet_locator_addr(locator, ip, port ? port : UET_UDP_PORT, query->params,
			 &query->dest);
	if (query->format == FI_UET_ADDR_STANDARD)
		uet_name_make_standard(&query->dest, query->params);
	query->has_dest = true;
	return 0;
}

static int take_addresses(struct query *query, const char *node,
			  const char *service, uint64_t flags)
{
	struct uet_locator locator;
	bool names_dest;
	int error;

	if (!node && !service)
		return take_hints(query, true, true);
	if (!uet_locator_parse(&locator, node, service))
		return -FI_ENODATA;
	names_dest = locator.host && !(flags & FI_SOURCE);
	error = take_hints(query, names_dest, !names_dest);
	if (!error && !uet_locator_fits(&locator, query->format))
		error = -FI_ENODATA;
	return error ? error : take_locator(query, &locator, flags);
}

/* On InfiniBand the same prefix is an ordinary subnet. */
static int refuse_link_local(const struct query *query, const uint8_t ip[16])
{
	char text[INET6_ADDRSTRLEN];

	if (!uet_ip_is_link_local(ip) ||
	    query->params->fep.backend != UET_BACKEND_SOCKET)
		return 0;
	uet_alert("%s is an IPv6 link-local address, which cannot be used; "
		  "choose a global or unique local one",
		  uet_ip_text(ip, text));
	return -FI_ENODATA;
}

/*
 * An earlier answer may serve as hints after its objects have closed, or with
 * another name. So where the hints give a name, that decides.
 */
static int take_fabric(struct query *query, const struct fi_fabric_attr *hint)
{
	if (hint->name && strcmp(hint->name, UET_FABRIC_NAME) != 0)
		return -FI_ENODATA;
	if (hint->fabric && uet_instance_is_open(&hint->fabric->fid, NULL, 0))
		query->fabric = hint->fabric;
	return hint->fabric && !query->fabric && !hint->name ? -FI_ENODATA : 0;
}

static int take_domain(struct query *query, const struct fi_domain_attr *hint)
{
	query->domain_name = hint->name;
	if (!hint->domain)
		return 0;
	if (!uet_instance_is_open(&hint->domain->fid, query->open_name,
				  sizeof(query->open_name)))
		return hint->name ? 0 : -FI_ENODATA;
	if (hint->name && strcmp(hint->name, query->open_name) != 0)
		return 0;
	query->domain = hint->domain;
	query->domain_name = query->open_name;
	return 0;
}

static int take_objects(struct query *query)
{
	const struct fi_info *hints = query->hints;
	int error = 0;

	if (hints && hints->fabric_attr)
		error = take_fabric(query, hints->fabric_attr);
	if (!error && hints && hints->domain_attr)
		error = take_domain(query, hints->domain_attr);
	return error;
}

/*
 * Whether the application has chosen its interface. Every entry carries a
 * domain's name and a source address, so those do not count if they only repeat
 * an entry that was offered unasked. MPI and NCCL pass such entries back.
 */
static bool names_iface(const struct query *query)
{
	const struct fi_info *hints = query->hints;
	const struct uet_iface *offered =
		hints ? uet_fid_nic_offered(hints->nic) : NULL;
	const uint8_t *source = query->source.fep.ip;

	if (!uet_ip_is_any(source) &&
	    (query->source_is_node || !offered ||
	     memcmp(source, offered->ip, sizeof(offered->ip)) != 0))
		return true;
	if (!hints || !query->domain_name ||
	    (offered && !strcmp(offered->name, query->domain_name)))
		return false;
	return hints->domain_attr->name || uet_domain_of(query->domain)->named;
}

/* A domain that is named is the caller's own choice, even if it is "lo". */
static bool needs_other_hosts(const struct query *query)
{
	const struct fi_info *hints = query->hints;

	if (!hints || query->domain_name)
		return false;
	return hints->caps & FI_REMOTE_COMM ||
	       (hints->domain_attr &&
		hints->domain_attr->caps & FI_REMOTE_COMM);
}

/* Release the list with free(). */
static int try_find_ifaces(const struct query *query,
			   struct uet_iface_list *list)
{
	struct uet_iface_query which = {
		.backend = (enum uet_backend) query->params->fep.backend,
		.filter = query->params->iface,
		.family = query->family,
		.remote = needs_other_hosts(query),
	};
	bool by_source = !uet_ip_is_any(query->source.fep.ip);
	struct uet_env env;
	int error;

	uet_system_env_init(&env);
	/*
	 * With no address in the hints, finding nothing is the fault of a
	 * variable or of the host. Make that warning show even when the log is
	 * off.
	 */
	if (!by_source && query->family == AF_UNSPEC &&
	    (which.filter || which.remote ||
	     which.backend != UET_BACKEND_SOCKET))
		env.log = uet_system_alert_log;
	if (!by_source && (query->domain_name || !query->has_dest))
		return uet_iface_list(&env, &which, list);

	list->count = 1;
	list->ifaces = malloc(sizeof(*list->ifaces));
	if (!list->ifaces)
		return -FI_ENOMEM;
	error = by_source ? uet_iface_by_source(&env, &which,
						query->source.fep.ip,
						list->ifaces)
			  : uet_iface_by_destination(&env, &which,
						     query->dest.fep.ip,
						     list->ifaces);
	if (error)
		free(list->ifaces);
	return error;
}

/* libfabric turns any error into -FI_ENODATA, so a limit is named here. */
static int find_ifaces(const struct query *query, struct uet_iface_list *list)
{
	char text[UET_SETUP_TEXT_LEN];
	unsigned int retries = 0;
	int error;

	uet_section_enter();
	do
		error = try_find_ifaces(query, list);
	while (uet_setup_retry(error, &retries));
	if (uet_setup_may_pass(error) || error == -EMFILE || error == -ENFILE)
		uet_alert("cannot list the network interfaces: %s",
			  uet_setup_explain(error, text));
	uet_section_leave();
	return error;
}

static bool is_wanted(const struct query *query, const struct uet_iface *iface)
{
	return !query->domain_name || !strcmp(query->domain_name, iface->name);
}

/*
 * MPI and NCCL take each entry for a NIC and spread traffic over them all, so
 * loopback, tunnels and dead links show only when asked for or when best.
 */
static void keep_best_ifaces(const struct query *query,
			     struct uet_iface_list *list)
{
	const struct uet_iface *best = &list->ifaces[0];
	size_t kept = 0;

	/* Keep all that were asked for by name. */
	if (uet_iface_filter_selects(query->params->iface) ||
	    query->domain_name)
		return;
	for (size_t i = 0; i < list->count; i++) {
		if (list->ifaces[i].kind == best->kind &&
		    list->ifaces[i].link_up == best->link_up)
			list->ifaces[kept++] = list->ifaces[i];
	}
	list->count = kept;
}

static bool put_name(const struct uet_addr *addr, uint32_t format, void **name,
		     size_t *len)
{
	*len = uet_name_len(format);
	*name = malloc(*len);
	if (*name)
		uet_name_encode(addr, format, *name);
	return *name;
}

static bool put_addresses(const struct query *query,
			  const struct uet_iface *iface, struct fi_info *info)
{
	uint32_t format = uet_format_resolve(query->format, iface->ip);
	struct uet_addr source = query->source;

	if (uet_name_is_automatic(&source))
		uet_name_from_service(&source, iface->ip, 0, query->params);
	memcpy(source.fep.ip, iface->ip, sizeof(source.fep.ip));
	info->addr_format = format;
	return put_name(&source, format, &info->src_addr, &info->src_addrlen) &&
	       (!query->has_dest ||
		put_name(&query->dest, format, &info->dest_addr,
			 &info->dest_addrlen));
}

static bool copy_auth_key(const uint8_t *key, size_t size, uint8_t **copy)
{
	if (!key || !size || size == UET_FI_AV_AUTH_KEY)
		return true;
	*copy = malloc(size);
	if (*copy)
		memcpy(*copy, key, size);
	return *copy;
}

static bool echo_hints(const struct fi_info *hints, struct fi_info *info)
{
	const struct fi_domain_attr *domain = hints->domain_attr;
	const struct fi_ep_attr *ep = hints->ep_attr;

	if (ep)
		info->ep_attr->auth_key_size = ep->auth_key_size;
	return (!domain ||
		copy_auth_key(domain->auth_key, domain->auth_key_size,
			      &info->domain_attr->auth_key)) &&
	       (!ep || copy_auth_key(ep->auth_key, ep->auth_key_size,
				     &info->ep_attr->auth_key));
}

static void put_objects(const struct query *query,
			const struct uet_iface *iface, struct fi_info *info)
{
	struct fid *fabric =
		uet_instance_first(FI_CLASS_FABRIC, UET_FABRIC_NAME);
	struct fid *domain = uet_instance_first(FI_CLASS_DOMAIN, iface->name);

	info->fabric_attr->fabric = query->fabric;
	if (!query->fabric && fabric)
		info->fabric_attr->fabric =
			uet_container_of(fabric, struct fid_fabric, fid);
	info->domain_attr->domain = query->domain;
	if (!query->domain && domain)
		info->domain_attr->domain = &uet_domain_of(domain)->fid;
}

/* Leaves *entry NULL if the hints rule it out. */
static int make_entry(const struct query *query, const struct uet_iface *iface,
		      enum fi_ep_type type, struct fi_info **entry)
{
	struct uet_offer offer;
	struct fi_info *info;
	const char *refusal;

	uet_offer_init(&offer, type, query->version, query->params, iface);
	refusal = uet_offer_refusal(&offer, query->hints);
	if (refusal) {
		UET_INFO(CORE, "%s on %s cannot meet the hint %s",
			 type == FI_EP_RDM ? "FI_EP_RDM" : "FI_EP_DGRAM",
			 iface->name, refusal);
		return 0;
	}
	/* Only the running library knows the size of its structures. */
	*entry = info = fi_allocinfo();
	if (!info)
		return -FI_ENOMEM;
	uet_offer_fill(&offer, query->hints, info);
	put_objects(query, iface, info);
	info->fabric_attr->name = strdup(UET_FABRIC_NAME);
	info->domain_attr->name = strdup(iface->name);
	info->nic = uet_fid_nic_create(iface, names_iface(query));
	if (!info->fabric_attr->name || !info->domain_attr->name ||
	    !info->nic || !put_addresses(query, iface, info) ||
	    (query->hints && !echo_hints(query->hints, info)))
		return -FI_ENOMEM;
	return 0;
}

static int make_entries(const struct query *query,
			const struct uet_iface_list *list,
			struct fi_info **entries)
{
	static const enum fi_ep_type types[] = {FI_EP_RDM, FI_EP_DGRAM};
	struct fi_info *first = NULL, **next = &first;
	int error = 0;

	for (size_t t = 0; t < UET_COUNT_OF(types); t++) {
		for (size_t i = 0; i < list->count && !error; i++) {
			if (is_wanted(query, &list->ifaces[i]))
				error = make_entry(query, &list->ifaces[i],
						   types[t], next);
			if (*next)
				next = &(*next)->next;
		}
	}
	if (error) {
		fi_freeinfo(first);
		return error;
	}
	*entries = first;
	return first ? 0 : -FI_ENODATA;
}

int uet_getinfo(uint32_t version, const char *node, const char *service,
		uint64_t flags, const struct fi_info *hints,
		struct fi_info **info)
{
	struct uet_params params;
	struct query query = {
		.version = version, .hints = hints, .params = &params};
	struct uet_iface_list list;
	int error;

	/* Another reliability layer on top would only hide this one. */
	if (flags & UET_FI_CORE_PROV_ONLY)
		return -FI_ENODATA;
	error = take_objects(&query);
	if (!error)
		error = uet_params_load(&params);
	if (!error && hints && !uet_format_adapt(hints->addr_format, &params))
		error = -FI_ENODATA;
	if (!error)
		error = take_addresses(&query, node, service, flags);
	if (!error)
		error = refuse_link_local(&query, query.source.fep.ip);
	if (!error)
		error = refuse_link_local(&query, query.dest.fep.ip);
	if (!error)
		error = find_ifaces(&query, &list);
	if (error)
		return error;
	keep_best_ifaces(&query, &list);
	error = make_entries(&query, &list, info);
	free(list.ifaces);
	return error;
}

int uet_info_iface(const struct fi_info *info, const struct uet_params *params,
		   struct uet_iface *iface, bool *named)
{
	struct query query = {.hints = info, .params = params};
	struct uet_iface_list list;
	int error = take_hints(&query, true, true);

	if (!error)
		error = take_domain(&query, info->domain_attr);
	if (!error)
		error = find_ifaces(&query, &list);
	if (error)
		return error;
	*named = names_iface(&query);
	error = -FI_ENODEV;
	for (size_t i = 0; i < list.count && error; i++) {
		if (is_wanted(&query, &list.ifaces[i])) {
			*iface = list.ifaces[i];
			error = 0;
		}
	}
	free(list.ifaces);
	if (error)
		UET_WARN(DOMAIN,
			 "domain %s is not a usable interface with that source "
			 "address; see FI_UET_IFACE",
			 query.domain_name);
	return error;
}
