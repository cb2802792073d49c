/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens and closes fabrics, and implements fi_trywait. */
#include <stdlib.h>

#include "ofi/cntr.h"
#include "ofi/cq.h"
#include "ofi/domain.h"
#include "ofi/eq.h"
#include "ofi/unsupported.h"

static int fabric_close(struct fid *fid)
{
	struct uet_fabric *fabric =
		uet_container_of(fid, struct uet_fabric, fid);

	if (fabric->users)
		return -FI_EBUSY;
	uet_instance_remove(&fabric->instance);
	free(fabric);
	return 0;
}

static int try_one(struct fid *fid)
{
	switch (fid->fclass) {
	case FI_CLASS_CQ:
		return uet_cq_trywait(fid);
	case FI_CLASS_CNTR:
		return uet_cntr_trywait(fid);
	case FI_CLASS_EQ:
		return uet_eq_trywait(fid);
	default:
		return -FI_EINVAL;
	}
}

static int fabric_trywait(struct fid_fabric *fabric, struct fid **fids,
			  int count)
{
	int error = 0;

	for (int i = 0; i < count && !error; i++)
		error = try_one(fids[i]);
	return error;
}

static int fabric_domain2(struct fid_fabric *fabric, struct fi_info *info,
			  struct fid_domain **domain, uint64_t flags,
			  void *context)
{
	return flags ? -FI_EBADFLAGS
		     : uet_domain_open(fabric, info, domain, context);
}

static int no_passive_ep(struct fid_fabric *fabric, struct fi_info *info,
			 struct fid_pep **pep, void *context)
{
	return -FI_ENOSYS;
}

static int no_wait_open(struct fid_fabric *fabric, struct fi_wait_attr *attr,
			struct fid_wait **waitset)
{
	return -FI_ENOSYS;
}

static struct fi_ops fabric_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = fabric_close,
	.bind = uet_no_bind,
	.control = uet_no_control,
	.ops_open = uet_no_ops_open,
	.tostr = uet_no_tostr,
	.ops_set = uet_no_ops_set,
};

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(struct fi_ops_fabric),
	.domain = uet_domain_open,
	.passive_ep = no_passive_ep,
	.eq_open = uet_eq_open,
	.wait_open = no_wait_open,
	.trywait = fabric_trywait,
	.domain2 = fabric_domain2,
};

int uet_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid,
		    void *context)
{
	struct uet_fabric *fabric;
	int error;

	if (attr->name && strcmp(attr->name, UET_FABRIC_NAME) != 0)
		return -FI_ENODATA;
	fabric = calloc(1, sizeof(*fabric));
	if (!fabric)
		return -FI_ENOMEM;
	fabric->fid.fid =
		(struct fid){FI_CLASS_FABRIC, context, &fabric_fid_ops};
	fabric->fid.ops = &fabric_ops;
	fabric->fid.api_version = attr->api_version;
	error = uet_instance_add(&fabric->instance, &fabric->fid.fid,
				 UET_FABRIC_NAME);
	if (error) {
		free(fabric);
		return error;
	}
	*fid = &fabric->fid;
	return 0;
}
