/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The fi_av calls: inserting, removing and looking up peers and JobIDs. */
#include "ofi/av.h"

#include <ctype.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

#include <rdma/fi_ext_uet.h>

#include "ofi/ep.h"
#include "ofi/eq.h"
#include "ofi/locator.h"
#include "ofi/name.h"
#include "ofi/unsupported.h"

/* A key's handle is its JobID plus this, which no address's handle reaches. */
#define FIRST_KEY_HANDLE (UINT64_C(1) << 32)

/* Traffic waits while addresses are inserted, but for no more than these. */
#define INSERTIONS_PER_LOCK 256

/* One call that inserts addresses. */
struct insertion {
	struct uet_av *av;
	fi_addr_t *handles;
	uint64_t flags;
	void *context;
	size_t tried;
	int inserted;
};

static struct uet_av *av_of(const void *fid)
{
	return uet_container_of(fid, struct uet_av, fid);
}

bool uet_av_job_id(const struct uet_av *av, fi_addr_t addr, uint64_t flags,
		   uint32_t *job_id)
{
	const struct uet_peer_entry *peer =
		uet_peer_table_get(&av->peers, addr);

	if (flags & UET_FI_AUTH_KEY) {
		*job_id = addr - FIRST_KEY_HANDLE;
		return addr - FIRST_KEY_HANDLE <= UET_JOB_ID_MAX &&
		       uet_job_set_has(&av->keys, *job_id);
	}
	if (peer)
		*job_id = peer->job_id;
	return peer;
}

static const char *unreachable_because(const struct uet_domain *domain,
				       const struct uet_addr *addr)
{
	enum uet_carrier own = uet_params_carrier(&domain->params.fep);

	if ((addr->carrier == UET_CARRIER_IP) != (own == UET_CARRIER_IP) ||
	    (own == UET_CARRIER_IP && addr->fep.slot != UET_NET_SLOT_NATIVE))
		return "one of us uses UDP and the other does not; give every "
		       "rank the same FI_UET_ENCAP";
	if (domain->params.fep.strict && own == UET_CARRIER_UDP &&
	    addr->carrier == own &&
	    addr->fep.slot != uet_params_plain_slot(&domain->params.fep))
		return "strict mode reaches only its own UDP port; give every "
		       "rank the same FI_UET_STRICT and FI_UET_UDP_PORT";
	if (addr->carrier != own)
		return "one of us is on verbs in ud mode and the other is not; "
		       "give every rank the same FI_UET_BACKEND and "
		       "FI_UET_VERBS_MODE";
	if (addr->carrier == UET_CARRIER_VERBS_UD &&
	    !(addr->fep.slot & UET_NET_SLOT_IS_QP))
		return "node and service cannot name a peer with "
		       "FI_UET_VERBS_MODE=ud; exchange fi_getname() addresses";
	if (uet_ip_is_any(addr->fep.ip) || uet_name_is_automatic(addr))
		return "it names no endpoint; use the one from fi_getname()";
	if (uet_ip_is_link_local(addr->fep.ip) &&
	    uet_iface_has_ip(domain->iface))
		return "its IPv6 address is link-local; use a global or unique "
		       "local one";
	if (uet_ip_family(addr->fep.ip) != uet_ip_family(domain->iface->ip))
		return "one of us has IPv4 and the other IPv6; pick addresses "
		       "of one family with FI_UET_IFACE";
	return NULL;
}

static int insertion_begin(struct insertion *call, size_t count)
{
	uint64_t allowed = FI_MORE | FI_SYNC_ERR;
	const struct uet_av *av = call->av;

	if (av->domain->av_auth_keys)
		allowed |= UET_FI_AUTH_KEY;
	else if (!av->awaits_user_ids)
		allowed |= FI_AV_USER_ID;
	if (call->flags & ~allowed)
		return -FI_EBADFLAGS;
	if (av->reports && !av->eq)
		return -FI_ENOEQ;
	if (count > INT_MAX ||
	    ((call->flags & (UET_FI_AUTH_KEY | FI_AV_USER_ID)) &&
	     !call->handles) ||
	    ((call->flags & FI_SYNC_ERR) && (av->reports || !call->context)))
		return -FI_EINVAL;
	return 0;
}

/* `error` is a positive errno. */
static void insertion_record(struct insertion *call, fi_addr_t handle,
			     int error)
{
	struct fi_eq_entry event = {&call->av->fid.fid, call->context,
				    call->tried};

	if (call->handles)
		call->handles[call->tried] = handle;
	if (call->flags & FI_SYNC_ERR)
		((int *) call->context)[call->tried] = error;
	if (error && call->av->reports)
		uet_eq_report(call->av->eq, FI_AV_COMPLETE, &event, error);
	call->inserted += !error;
	call->tried++;
}

static uint32_t insert_peer(const struct insertion *call,
			    const struct uet_addr *addr, uint32_t job_id)
{
	struct uet_peer_table *peers = &call->av->peers;
	uint32_t index = uet_peer_table_insert(peers, addr, job_id);
	bool given = call->flags & FI_AV_USER_ID;

	if (index != UET_PEER_NONE)
		peers->entries[index].has_key = call->flags & UET_FI_AUTH_KEY;
	if (index == UET_PEER_NONE || !(given || call->av->awaits_user_ids) ||
	    uet_peer_table_set_user_id(peers, index,
				       given ? call->handles[call->tried]
					     : FI_ADDR_NOTAVAIL))
		return index;
	uet_peer_table_remove(peers, index);
	return UET_PEER_NONE;
}

/* Under the domain's lock. */
static void insertion_add(struct insertion *call, const struct uet_addr *addr)
{
	struct uet_domain *domain = call->av->domain;
	const char *cause = unreachable_because(domain, addr);
	char text[UET_NET_ADDR_TEXT_LEN];
	uint32_t index = UET_PEER_NONE, job_id = domain->job_id;

	if (!cause && (call->flags & UET_FI_AUTH_KEY) &&
	    !uet_av_job_id(call->av, call->handles[call->tried], call->flags,
			   &job_id))
		cause = "its handle is not from fi_av_insert_auth_key()";
	if (!cause)
		index = insert_peer(call, addr, job_id);
	if (cause) {
		/*
		 * Log only the call's first failure, as a million more may
		 * follow.
		 */
		if (call->tried == (size_t) call->inserted)
			uet_alert("cannot insert peer %s: %s",
				  uet_net_addr_text(&addr->fep, text), cause);
		insertion_record(call, FI_ADDR_NOTAVAIL, FI_EADDRNOTAVAIL);
		return;
	}
	if (index == UET_PEER_NONE)
		insertion_record(call, FI_ADDR_NOTAVAIL, FI_ENOMEM);
	else
		insertion_record(call, index, 0);
}

static int insertion_end(const struct insertion *call)
{
	struct fi_eq_entry event = {&call->av->fid.fid, call->context,
				    call->inserted};

	if (!call->av->reports)
		return call->inserted;
	return uet_eq_report(call->av->eq, FI_AV_COMPLETE, &event, 0);
}

static void insertion_add_name(struct insertion *call, const char *names,
			       size_t count)
{
	const struct uet_domain *domain = call->av->domain;
	size_t len = uet_name_len(domain->format);
	struct uet_addr addr;
	const char *fault = uet_name_decode(&addr, names + call->tried * len,
					    len, &domain->params);

	if (!fault) {
		insertion_add(call, &addr);
		return;
	}
	UET_WARN(AV, "cannot insert address %zu of %zu: %s", call->tried, count,
		 fault);
	insertion_record(call, FI_ADDR_NOTAVAIL, FI_EINVAL);
}

static int av_insert(struct fid_av *fid, const void *names, size_t count,
		     fi_addr_t *handles, uint64_t flags, void *context)
{
	struct insertion call = {av_of(fid), handles, flags, context, 0, 0};
	int error =
		count && !names ? -FI_EINVAL : insertion_begin(&call, count);

	if (error)
		return error;
	while (call.tried < count) {
		size_t end = UET_MIN(count, call.tried + INSERTIONS_PER_LOCK);
		uint64_t held = uet_domain_lock(call.av->domain, 0);

		while (call.tried < end)
			insertion_add_name(&call, names, count);
		uet_domain_unlock(call.av->domain, held);
	}
	return insertion_end(&call);
}

/* "node08" and 3 give "node11". False if the name ends in no number. */
static bool host_after(const char *node, size_t step, char host[NI_MAXHOST])
{
	size_t len = strlen(node), stem = len;

	while (stem && isdigit((unsigned char) node[stem - 1]))
		stem--;
	snprintf(host, NI_MAXHOST, "%.*s%0*llu", (int) stem, node,
		 (int) (len - stem), strtoull(node + stem, NULL, 10) + step);
	return stem < len;
}

/* The `step`th host from `node`, counting in its address or in its name. */
static int resolve_host(const struct uet_av *av,
			const struct uet_locator *locator, size_t step,
			uint8_t ip[16], uint16_t *port)
{
	const char *node = locator->host, *service = locator->service;
	int family = locator->family == AF_UNSPEC
			     ? uet_ip_family(av->domain->iface->ip)
			     : locator->family;
	char host[NI_MAXHOST];

	if (!uet_name_resolve(node, service, locator->family, true, ip, port)) {
		for (size_t i = 16; i-- && step; step >>= 8) {
			step += ip[i];
			ip[i] = (uint8_t) step;
		}
		return 0;
	}
	if (step && !host_after(node, step, host))
		return -FI_EINVAL;
	return uet_name_resolve(step ? host : node, service, family, false, ip,
				port);
}

static int av_insertsym(struct fid_av *fid, const char *node, size_t nodes,
			const char *service, size_t services,
			fi_addr_t *handles, uint64_t flags, void *context)
{
	struct insertion call = {av_of(fid), handles, flags, context, 0, 0};
	const struct uet_domain *domain = call.av->domain;
	struct uet_locator locator;
	int error;

	/* A UET address names one endpoint, so it starts no range. */
	if (nodes > INT_MAX || services > UINT16_MAX ||
	    !uet_locator_parse(&locator, node, service) || !locator.host ||
	    !uet_locator_fits(&locator, domain->format) ||
	    (locator.names_endpoint && services > 1))
		return -FI_EINVAL;
	error = insertion_begin(&call, nodes * services);
	if (error)
		return error;
	for (size_t n = 0; n < nodes; n++) {
		uint16_t port = 0;
		uint8_t ip[16];

		error = resolve_host(call.av, &locator, n, ip, &port);
		if (error)
			UET_WARN(AV, "cannot resolve host %zu from %s", n,
				 node);
		if (!port)
			port = UET_UDP_PORT;
		for (size_t s = port; s < port + services; s++) {
			struct uet_addr addr;
			uint64_t held;

			if (error || s > UINT16_MAX) {
				insertion_record(&call, FI_ADDR_NOTAVAIL,
						 FI_EADDRNOTAVAIL);
				continue;
			}
			uet_locator_addr(&locator, ip, s, &domain->params,
					 &addr);
			if (domain->format == FI_UET_ADDR_STANDARD)
				uet_name_make_standard(&addr, &domain->params);
			held = uet_domain_lock(domain, 0);
			insertion_add(&call, &addr);
			uet_domain_unlock(domain, held);
		}
	}
	return insertion_end(&call);
}

static int av_insertsvc(struct fid_av *fid, const char *node,
			const char *service, fi_addr_t *handle, uint64_t flags,
			void *context)
{
	return av_insertsym(fid, node, 1, service, 1, handle, flags, context);
}

static int remove_key(struct uet_av *av, fi_addr_t handle)
{
	uint32_t job_id;

	if (!uet_av_job_id(av, handle, UET_FI_AUTH_KEY, &job_id))
		return -FI_EINVAL;
	uet_list_for_each(at, &av->domain->endpoints) {
		const struct uet_ep *ep =
			uet_container_of(at, struct uet_ep, link);

		if (ep->av == av && uet_job_set_has(&ep->jobs, job_id))
			return -FI_EBUSY;
	}
	uet_job_set_remove(&av->keys, job_id);
	return 0;
}

static int remove_address(struct uet_av *av, fi_addr_t handle)
{
	return uet_peer_table_remove(&av->peers, handle) ? 0 : -FI_EINVAL;
}

static int av_remove(struct fid_av *fid, fi_addr_t *handles, size_t count,
		     uint64_t flags)
{
	struct uet_av *av = av_of(fid);
	uint64_t held;
	int error = 0;

	if (flags && (flags != UET_FI_AUTH_KEY || !av->domain->av_auth_keys))
		return -FI_EBADFLAGS;
	held = uet_domain_lock(av->domain, 0);
	for (size_t i = 0; i < count; i++) {
		int result = flags ? remove_key(av, handles[i])
				   : remove_address(av, handles[i]);

		if (result)
			error = result;
	}
	uet_domain_unlock(av->domain, held);
	return error;
}

static int av_lookup(struct fid_av *fid, fi_addr_t handle, void *name,
		     size_t *len)
{
	struct uet_av *av = av_of(fid);
	const struct uet_peer_entry *peer;
	uint8_t bytes[UET_ADDR_LEN];
	uint64_t held;

	held = uet_domain_lock(av->domain, 0);
	peer = uet_peer_table_get(&av->peers, handle);
	if (peer)
		uet_name_encode(&peer->addr, av->domain->format, bytes);
	uet_domain_unlock(av->domain, held);
	if (!peer)
		return -FI_EINVAL;
	uet_copy_out(name, len, bytes, uet_name_len(av->domain->format));
	return 0;
}

static const char *av_straddr(struct fid_av *fid, const void *name, char *buf,
			      size_t *len)
{
	const struct uet_domain *domain = av_of(fid)->domain;
	char text[UET_NAME_TEXT_LEN] = "fi_addr_uet://invalid";
	struct uet_addr addr;

	if (!uet_name_decode(&addr, name, uet_name_len(domain->format),
			     &domain->params))
		uet_name_text(&addr, domain->format, text);
	*len = snprintf(buf, buf ? *len : 0, "%s", text) + 1;
	return buf;
}

static int av_insert_auth_key(struct fid_av *fid, const void *key, size_t size,
			      fi_addr_t *handle, uint64_t flags)
{
	struct uet_av *av = av_of(fid);
	uint32_t job_id;
	uint64_t held;
	bool added;

	if (flags)
		return -FI_EBADFLAGS;
	if (!av->domain->av_auth_keys || !handle ||
	    !uet_auth_key_decode(key, size, &job_id))
		return -FI_EINVAL;
	held = uet_domain_lock(av->domain, 0);
	added = uet_job_set_add(&av->keys, job_id);
	uet_domain_unlock(av->domain, held);
	if (!added)
		return -FI_ENOMEM;
	*handle = FIRST_KEY_HANDLE + job_id;
	return 0;
}

static int av_lookup_auth_key(struct fid_av *fid, fi_addr_t handle, void *key,
			      size_t *size)
{
	struct uet_av *av = av_of(fid);
	uint32_t job_id = 0;
	uint64_t held;
	bool found;

	held = uet_domain_lock(av->domain, 0);
	found = av->domain->av_auth_keys &&
		(uet_av_job_id(av, handle, 0, &job_id) ||
		 uet_av_job_id(av, handle, UET_FI_AUTH_KEY, &job_id));
	uet_domain_unlock(av->domain, held);
	if (!found)
		return -FI_EINVAL;
	uet_copy_out(key, size, (uint8_t[]){job_id >> 16, job_id >> 8, job_id},
		     FI_UET_AUTH_KEY_SIZE);
	return 0;
}

static int no_av_set(struct fid_av *av, struct fi_av_set_attr *attr,
		     struct fid_av_set **set, void *context)
{
	return -FI_ENOSYS;
}

/* A key's id would serve only FI_SOURCE_ERR, which such a domain lacks. */
static int av_set_user_id(struct fid_av *fid, fi_addr_t handle,
			  fi_addr_t user_id, uint64_t flags)
{
	struct uet_av *av = av_of(fid);
	int error = -FI_EINVAL;
	uint32_t job_id;
	uint64_t held;

	if (flags & ~UET_FI_AUTH_KEY)
		return -FI_EBADFLAGS;
	held = uet_domain_lock(av->domain, 0);
	if (av->awaits_user_ids && uet_av_job_id(av, handle, flags, &job_id))
		error = flags || uet_peer_table_set_user_id(&av->peers, handle,
							    user_id)
				? 0
				: -FI_ENOMEM;
	uet_domain_unlock(av->domain, held);
	return error;
}

static int av_bind(struct fid *fid, struct fid *eq, uint64_t flags)
{
	return flags ? -FI_EBADFLAGS : uet_eq_bind(&av_of(fid)->eq, eq);
}

static int av_close(struct fid *fid)
{
	struct uet_av *av = av_of(fid);

	if (av->users)
		return -FI_EBUSY;
	uet_peer_table_fini(&av->peers);
	uet_job_set_fini(&av->keys);
	uet_eq_unbind(av->eq);
	av->domain->users--;
	free(av);
	return 0;
}

static struct fi_ops av_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = av_close,
	.bind = av_bind,
	.control = uet_no_control,
	.ops_open = uet_no_ops_open,
	.tostr = uet_no_tostr,
	.ops_set = uet_no_ops_set,
};

static struct uet_ops_av av_ops = {
	.base.size = sizeof(struct uet_ops_av),
	.base.insert = av_insert,
	.base.insertsvc = av_insertsvc,
	.base.insertsym = av_insertsym,
	.base.remove = av_remove,
	.base.lookup = av_lookup,
	.base.straddr = av_straddr,
	.base.av_set = no_av_set,
	UET_OPS_AV_1_20(insert_auth_key) = av_insert_auth_key,
	UET_OPS_AV_1_20(lookup_auth_key) = av_lookup_auth_key,
	UET_OPS_AV_1_20(set_user_id) = av_set_user_id,
};

struct uet_av *uet_av_from(struct fid *fid, const struct uet_domain *domain)
{
	return fid && fid->ops == &av_fid_ops && av_of(fid)->domain == domain
		       ? av_of(fid)
		       : NULL;
}

int uet_av_open(struct fid_domain *domain, struct fi_av_attr *attr,
		struct fid_av **fid, void *context)
{
	struct uet_av *av;

	if (!attr || attr->type > FI_AV_TABLE)
		return -FI_EINVAL;
	if (attr->name || attr->rx_ctx_bits) {
		UET_INFO(AV, "named address vectors and rx_ctx_bits are not "
			     "supported");
		return -FI_ENOSYS;
	}
	if (attr->flags & ~(FI_EVENT | FI_SYMMETRIC | FI_AV_USER_ID))
		return -FI_EBADFLAGS;
	av = calloc(1, sizeof(*av));
	if (!av)
		return -FI_ENOMEM;
	av->fid = (struct fid_av){{FI_CLASS_AV, context, &av_fid_ops},
				  &av_ops.base};
	av->domain = uet_domain_of(domain);
	av->domain->users++;
	av->reports = attr->flags & FI_EVENT;
	av->awaits_user_ids = attr->flags & FI_AV_USER_ID;
	if (attr->type == FI_AV_UNSPEC)
		attr->type = av->domain->av_type;
	*fid = &av->fid;
	return 0;
}
