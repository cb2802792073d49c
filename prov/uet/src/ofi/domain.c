/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens and closes domains, and holds their tables of calls. */
#include "ofi/domain.h"

#include <stdlib.h>

#include "ofi/atomic.h"
#include "ofi/av.h"
#include "ofi/cntr.h"
#include "ofi/cq.h"
#include "ofi/ep.h"
#include "ofi/eq.h"
#include "ofi/ext.h"
#include "ofi/info.h"
#include "ofi/mr.h"
#include "ofi/name.h"
#include "ofi/stx.h"
#include "ofi/unsupported.h"
#include "ses/profile.h"

static void domain_free(struct uet_domain *domain)
{
	/* A forked child may not call the parent's device driver. */
	if (domain->crew && !uet_crew_is_forked(domain->crew))
		uet_hmem_fini(&domain->hmem);
	if (domain->crew)
		uet_crew_put(domain->crew);
	uet_hash_fini(&domain->regions);
	uet_eq_unbind(domain->eq);
	uet_keys_free(domain->keys);
	free(domain->key_file);
	domain->fabric->users--;
	free(domain);
}

static int domain_close(struct fid *fid)
{
	struct uet_domain *domain = uet_domain_of(fid);

	if (domain->users)
		return -FI_EBUSY;
	uet_instance_remove(&domain->instance);
	domain_free(domain);
	return 0;
}

static int domain_bind(struct fid *fid, struct fid *eq, uint64_t flags)
{
	struct uet_domain *domain = uet_domain_of(fid);
	int error;

	if (flags & ~UET_FI_REG_MR)
		return -FI_EBADFLAGS;
	error = uet_eq_bind(&domain->eq, eq);
	if (!error)
		domain->reports_regions = flags & UET_FI_REG_MR;
	return error;
}

static int domain_control(struct fid *fid, int command, void *arg)
{
	if (command == FI_MAP_RAW_MR)
		return uet_mr_map_raw(arg);
	return command == FI_UNMAP_KEY ? 0 : -FI_ENOSYS;
}

static int domain_ops_set(struct fid *fid, const char *name, uint64_t flags,
			  void *ops, void *context)
{
	struct uet_domain *domain = uet_domain_of(fid);
	uint64_t held;
	int error;

	if (strcmp(name, FI_SET_OPS_HMEM_OVERRIDE) != 0)
		return -FI_ENOSYS;
	held = uet_domain_lock(domain, 0);
	error = uet_hmem_override(&domain->hmem, ops);
	uet_domain_unlock(domain, held);
	return error;
}

static int domain_endpoint2(struct fid_domain *domain, struct fi_info *info,
			    struct fid_ep **ep, uint64_t flags, void *context)
{
	return flags ? -FI_EBADFLAGS : uet_ep_open(domain, info, ep, context);
}

static int no_scalable_ep(struct fid_domain *domain, struct fi_info *info,
			  struct fid_ep **sep, void *context)
{
	return -FI_ENOSYS;
}

static int no_poll_open(struct fid_domain *domain, struct fi_poll_attr *attr,
			struct fid_poll **pollset)
{
	return -FI_ENOSYS;
}

static int no_srx_ctx(struct fid_domain *domain, struct fi_rx_attr *attr,
		      struct fid_ep **rx_ep, void *context)
{
	return -FI_ENOSYS;
}

static int no_query_collective(struct fid_domain *domain,
			       enum fi_collective_op coll,
			       struct fi_collective_attr *attr, uint64_t flags)
{
	return -FI_ENOSYS;
}

static struct fi_ops domain_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = domain_close,
	.bind = domain_bind,
	.control = domain_control,
	.ops_open = uet_domain_ops_open,
	.tostr = uet_no_tostr,
	.ops_set = domain_ops_set,
};

static struct fi_ops_domain domain_ops = {
	.size = sizeof(struct fi_ops_domain),
	.av_open = uet_av_open,
	.cq_open = uet_cq_open,
	.endpoint = uet_ep_open,
	.scalable_ep = no_scalable_ep,
	.cntr_open = uet_cntr_open,
	.poll_open = no_poll_open,
	.stx_ctx = uet_stx_open,
	.srx_ctx = no_srx_ctx,
	.query_atomic = uet_atomic_query,
	.query_collective = no_query_collective,
	.endpoint2 = domain_endpoint2,
};

static int take_attributes(struct uet_domain *domain,
			   const struct fi_domain_attr *attr)
{
	domain->mr_mode = attr->mr_mode & UET_FI_MR_BASIC
				  ? FI_MR_VIRT_ADDR | FI_MR_PROV_KEY
				  : attr->mr_mode;
	domain->av_type = attr->av_type ? attr->av_type : FI_AV_TABLE;
	domain->is_serial = attr->threading == FI_THREAD_DOMAIN;
	domain->tclass = attr->tclass;
	domain->job_id = domain->params.job_id;
	domain->av_auth_keys = attr->auth_key_size == UET_FI_AV_AUTH_KEY;
	domain->has_auth_key =
		attr->auth_key && attr->auth_key_size && !domain->av_auth_keys;
	if (domain->has_auth_key &&
	    !uet_auth_key_decode(attr->auth_key, attr->auth_key_size,
				 &domain->job_id))
		return -FI_EINVAL;
	return 0;
}

static int domain_init(struct uet_domain *domain, const struct fi_info *info)
{
	struct uet_params *params = &domain->params;
	struct uet_iface iface;
	int error = uet_params_load(params);

	if (!error && !uet_format_adapt(info->addr_format, params))
		error = -FI_EINVAL;
	if (!error)
		error = take_attributes(domain, info->domain_attr);
	if (!error)
		error = uet_info_iface(info, params, &iface, &domain->named);
	if (error)
		return error;
	if (!domain->named)
		uet_rails_plan(params, &iface, &domain->further);
	if (params->tss_key_file) {
		domain->key_file = strdup(params->tss_key_file);
		if (!domain->key_file)
			return -FI_ENOMEM;
	}
	domain->has_hmem = info->caps & FI_HMEM;
	domain->key_rng.state = domain->env.random(&domain->env);
	params->iface = NULL;
	params->tss_key_file = NULL;
	params->absolute |= domain->av_auth_keys;
	domain->format = uet_format_resolve(info->addr_format, iface.ip);
	domain->features =
		uet_profile_features(uet_params_profiles(&params->fep));
	error = uet_crew_get(&iface, &domain->crew);
	if (!error)
		domain->iface = &domain->crew->workers[0]->iface;
	return error;
}

int uet_domain_open(struct fid_fabric *fabric, struct fi_info *info,
		    struct fid_domain **fid, void *context)
{
	struct uet_domain *domain;
	int error;

	if (!info || !info->domain_attr)
		return -FI_EINVAL;
	domain = calloc(1, sizeof(*domain));
	if (!domain)
		return -FI_ENOMEM;
	domain->fid =
		(struct fid_domain){{FI_CLASS_DOMAIN, context, &domain_fid_ops},
				    &domain_ops,
				    &uet_mr_ops};
	domain->fabric = uet_container_of(fabric, struct uet_fabric, fid);
	domain->fabric->users++;
	uet_system_env_init(&domain->env);
	uet_hash_init(&domain->regions, &domain->env);
	uet_list_init(&domain->endpoints);
	error = domain_init(domain, info);
	if (!error)
		error = uet_instance_add(&domain->instance, &domain->fid.fid,
					 domain->iface->name);
	if (error) {
		domain_free(domain);
		return error;
	}
	*fid = &domain->fid;
	return 0;
}
