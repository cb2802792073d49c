/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The fi_mr calls, and the check of each remote access against its region. */
#include "ofi/mr.h"

#include <stdlib.h>
#include <sys/uio.h>

#include "ofi/av.h"
#include "ofi/cntr.h"
#include "ofi/ep.h"
#include "ofi/eq.h"
#include "ofi/name.h"
#include "ofi/unsupported.h"
#include "runtime/device.h"
#include "ses/profile.h"
#include "wire/ses_hdr.h"

#define REMOTE_ACCESS (FI_REMOTE_READ | FI_REMOTE_WRITE)
/* The bits of a key that UET leaves to its owner. */
#define KEY_MASK ((UINT64_C(1) << 48) - 1)

static struct uet_mr *mr_of(const void *fid)
{
	return uet_container_of(fid, struct uet_mr, fid);
}

/* A bijection, so that equal hashes mean equal keys. */
static uint64_t key_hash(const struct uet_domain *domain, uint64_t key)
{
	/* The optimized header cannot carry this bit. */
	return uet_mix(domain->params.key_hints ? key & ~UET_KEY_IDEMPOTENT
						: key);
}

static struct uet_mr *find(const struct uet_domain *domain, uint64_t key)
{
	struct uet_hash_node *node =
		uet_hash_next(&domain->regions, key_hash(domain, key), NULL);

	return node ? uet_container_of(node, struct uet_mr, node) : NULL;
}

static void slice(const struct uet_buffer *whole, uint64_t offset, uint64_t len,
		  struct uet_buffer *part)
{
	part->count = 0;
	for (const struct uet_span *span = whole->spans; len; span++) {
		struct uet_span *piece = &part->spans[part->count];

		if (offset >= span->len) {
			offset -= span->len;
			continue;
		}
		*piece = *span;
		/* As integers: a region may start at address 0. */
		piece->base = (uint8_t *) ((uintptr_t) span->base + offset);
		piece->len = UET_MIN(len, span->len - offset);
		len -= piece->len;
		offset = 0;
		part->count++;
	}
}

static bool admits(const struct uet_mr *mr, uint32_t job_id)
{
	if (mr->audience == UET_MR_AV_JOBS)
		return uet_job_set_has(&mr->jobs, job_id);
	return mr->audience == UET_MR_EVERY_JOB || mr->job_id == job_id;
}

/* Only the first message passes, and each of its bytes only once. */
static bool take_only_use(struct uet_mr *mr, const struct uet_ep *ep,
			  const struct uet_access *access)
{
	/* Two FEPs number their messages alike. */
	uint64_t message = uet_mix(access->message) ^ (uintptr_t) ep->fep;
	uint64_t first = 0;

	if (!access->admits)
		return mr->used_by == message;
	return (atomic_compare_exchange_strong(&mr->used_by, &first, message) ||
		first == message) &&
	       atomic_fetch_add(&mr->admitted, access->admits) <
		       UET_MAX(access->len, 1);
}

uint8_t uet_mr_lookup(const struct uet_ep *ep, const struct uet_access *access,
		      struct uet_buffer *memory)
{
	struct uet_mr *mr = find(ep->domain, access->key);
	uint64_t needs = (access->reads ? FI_REMOTE_READ : 0) |
			 (access->writes ? FI_REMOTE_WRITE : 0);
	uint64_t offset;

	if (!mr || !mr->enabled || (mr->ep && mr->ep != ep))
		return UET_RC_BAD_MKEY;
	if (!admits(mr, access->job_id))
		return UET_RC_BAD_JOB_ID;
	if (needs & ~mr->access)
		return UET_RC_PERM_VIOLATION;
	if (access->repeatable && (!(mr->fid.key & UET_KEY_IDEMPOTENT) ||
				   mr->cntr || mr->is_use_once))
		return UET_RC_OP_VIOLATION;
	offset = access->offset - mr->start;
	if (access->offset < mr->start || offset > mr->len ||
	    access->len > mr->len - offset)
		return UET_RC_BAD_ADDR;
	if (uet_unlikely(mr->is_use_once) && !take_only_use(mr, ep, access))
		return UET_RC_BAD_MKEY;
	slice(&mr->memory, offset, access->len, memory);
	return UET_RC_OK;
}

void uet_mr_count_write(const struct uet_domain *domain,
			const struct uet_access *access)
{
	const struct uet_mr *mr = find(domain, access->key);

	if (mr)
		uet_cntr_count(mr->cntr, access->len, false);
}

void uet_mr_disable_all(struct uet_list *regions)
{
	uet_list_for_each_safe(at, regions) {
		struct uet_mr *mr =
			uet_container_of(at, struct uet_mr, ep_link);

		mr->enabled = false;
		mr->ep = NULL;
		uet_list_remove(at);
	}
}

static int bind_counter(struct uet_mr *mr, struct uet_cntr *cntr,
			uint64_t flags)
{
	if (flags != FI_REMOTE_WRITE)
		return -FI_EBADFLAGS;
	if (mr->domain->params.key_hints &&
	    (mr->fid.key & UET_KEY_IDEMPOTENT)) {
		UET_WARN(MR, "writes to a region with an idempotent key may "
			     "repeat, so it takes no counter");
		return -FI_EINVAL;
	}
	if (mr->cntr)
		return -FI_EINVAL;
	mr->cntr = cntr;
	cntr->users++;
	uet_guard_add(&cntr->guard, NULL);
	mr->domain->counted_regions++;
	return 0;
}

static int mr_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct uet_mr *mr = mr_of(fid);
	struct uet_cntr *cntr = other ? uet_cntr_from(other, mr->domain) : NULL;
	struct uet_ep *ep = other ? uet_ep_from(other, mr->domain) : NULL;
	uint64_t held = uet_domain_lock(mr->domain, 0);
	int error = -FI_EINVAL;

	if (cntr) {
		error = bind_counter(mr, cntr, flags);
	} else if (ep && !mr->ep) {
		mr->ep = ep;
		uet_list_append(&ep->regions, &mr->ep_link);
		error = 0;
	}
	uet_domain_unlock(mr->domain, held);
	return error;
}

static void release_av(struct uet_mr *mr)
{
	if (mr->av)
		mr->av->users--;
	mr->av = NULL;
}

static int enable_locked(struct uet_mr *mr)
{
	if ((mr->domain->mr_mode & FI_MR_ENDPOINT) && !mr->ep)
		return -FI_EOPBADSTATE;
	if (mr->av && !uet_job_set_copy(&mr->jobs, &mr->av->keys))
		return -FI_ENOMEM;
	release_av(mr);
	mr->enabled = true;
	return 0;
}

static int mr_enable(struct uet_mr *mr)
{
	uint64_t held = uet_domain_lock(mr->domain, 0);
	int error = enable_locked(mr);

	uet_domain_unlock(mr->domain, held);
	return error;
}

static int get_raw(const struct uet_mr *mr, const struct fi_mr_raw_attr *raw)
{
	bool fits = *raw->key_size >= sizeof(mr->fid.key);

	uet_copy_out(raw->raw_key, raw->key_size, &mr->fid.key,
		     sizeof(mr->fid.key));
	if (raw->base_addr)
		*raw->base_addr = mr->start;
	return fits ? 0 : -FI_ETOOSMALL;
}

int uet_mr_map_raw(const struct fi_mr_map_raw *map)
{
	if (map->key_size != sizeof(*map->key))
		return -FI_EINVAL;
	memcpy(map->key, map->raw_key, sizeof(*map->key));
	return 0;
}

static int mr_control(struct fid *fid, int command, void *arg)
{
	switch (command) {
	case FI_ENABLE:
		return mr_enable(mr_of(fid));
	case FI_GET_RAW_MR:
		return get_raw(mr_of(fid), arg);
	case FI_REFRESH: /* no page is pinned, so none can be stale */
		return 0;
	default:
		return -FI_ENOSYS;
	}
}

static void mr_free(struct uet_mr *mr)
{
	release_av(mr);
	if (mr->base)
		mr->base->parts--;
	uet_job_set_fini(&mr->jobs);
	free(mr);
}

/* The memory may be freed next, so no copy may still be under way. */
static void settle_copies(const struct uet_domain *domain)
{
	uet_list_for_each(at, &domain->endpoints) {
		const struct uet_ep *ep =
			uet_container_of(at, struct uet_ep, link);

		if (ep->core && !ep->worker->forked)
			uet_ses_settle_copies(ep->core);
	}
}

static int mr_close(struct fid *fid)
{
	struct uet_mr *mr = mr_of(fid);
	struct uet_domain *domain = mr->domain;
	uint64_t held;

	if (mr->parts)
		return -FI_EBUSY;
	held = uet_domain_lock(domain, 0);
	uet_hash_remove(&domain->regions, &mr->node);
	uet_list_remove(&mr->ep_link);
	if (mr->device_kind && (mr->access & REMOTE_ACCESS))
		settle_copies(domain);
	domain->device_regions -= mr->device_kind != FI_HMEM_SYSTEM;
	if (mr->cntr) {
		uet_guard_remove(&mr->cntr->guard, NULL);
		mr->cntr->users--;
		domain->counted_regions--;
	}
	uet_domain_unlock(domain, held);
	mr_free(mr);
	domain->users--;
	return 0;
}

static struct fi_ops mr_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = mr_close,
	.bind = mr_bind,
	.control = mr_control,
	.ops_open = uet_no_ops_open,
	.tostr = uet_no_tostr,
	.ops_set = uet_no_ops_set,
};

static bool contains(const struct uet_mr *mr, const struct iovec *iov)
{
	for (size_t i = 0; i < mr->memory.count; i++) {
		const struct uet_span *span = &mr->memory.spans[i];
		uintptr_t offset =
			(uintptr_t) iov->iov_base - (uintptr_t) span->base;

		if (offset <= span->len && iov->iov_len <= span->len - offset)
			return true;
	}
	return false;
}

static void take_device(struct uet_mr *mr, const struct fi_mr_attr *attr,
			uint64_t flags)
{
	if (mr->base) {
		mr->device_kind = mr->base->device_kind;
		mr->device = mr->base->device;
		return;
	}
	/* Applications leave these unset unless they asked for FI_HMEM. */
	if (!mr->domain->has_hmem || attr->iface == FI_HMEM_SYSTEM ||
	    (flags & FI_HMEM_HOST_ALLOC))
		return;
	mr->device_kind = attr->iface;
	mr->device = attr->device.cuda;
}

static int take_memory(struct uet_mr *mr, const struct fi_mr_attr *attr,
		       uint64_t flags)
{
	if (attr->iov_count > UET_IOV_MAX ||
	    (attr->iov_count && !attr->mr_iov) || attr->offset)
		return -FI_EINVAL;
	take_device(mr, attr, flags);
	mr->memory.count = attr->iov_count;
	for (size_t i = 0; i < attr->iov_count; i++) {
		const struct iovec *iov = &attr->mr_iov[i];

		if (iov->iov_len > UINTPTR_MAX - (uintptr_t) iov->iov_base ||
		    __builtin_add_overflow(mr->len, iov->iov_len, &mr->len) ||
		    (mr->base && !contains(mr->base, iov)))
			return -FI_EINVAL;
		mr->memory.spans[i] =
			(struct uet_span){iov->iov_base, iov->iov_len,
					  mr->device_kind, mr->device};
	}
	if ((mr->domain->mr_mode & FI_MR_VIRT_ADDR) && attr->iov_count)
		mr->start = (uintptr_t) attr->mr_iov[0].iov_base;
	return 0;
}

static bool take_job(struct uet_mr *mr, const struct fi_mr_attr *attr,
		     uint64_t flags)
{
	const struct uet_domain *domain = mr->domain;
	struct uet_mr_auth_key key;
	struct uet_av *av;

	mr->job_id = domain->job_id;
	if (!uet_domain_api_has(domain, 1, 5) || !attr->auth_key_size) {
		mr->audience = domain->has_auth_key ? UET_MR_ONE_JOB
						    : UET_MR_EVERY_JOB;
		return true;
	}
	if (!domain->av_auth_keys)
		return uet_auth_key_decode(attr->auth_key, attr->auth_key_size,
					   &mr->job_id);
	if (!attr->auth_key || attr->auth_key_size != sizeof(key))
		return false;
	memcpy(&key, attr->auth_key, sizeof(key));
	av = key.av ? uet_av_from(&key.av->fid, domain) : NULL;
	if (!av)
		return false;
	if (key.src_addr != FI_ADDR_UNSPEC)
		return uet_av_job_id(av, key.src_addr, flags, &mr->job_id);
	mr->audience = UET_MR_AV_JOBS;
	mr->av = av;
	av->users++;
	return true;
}

static int take_key(struct uet_mr *mr, uint64_t key)
{
	struct uet_domain *domain = mr->domain;

	if (domain->mr_mode & FI_MR_PROV_KEY) {
		/* At random, so that a stale key does not find a new region. */
		do
			key = uet_rng_next(&domain->key_rng) & KEY_MASK;
		while (find(domain, key));
	}
	mr->fid.key = key;
	/* Keys of local regions are never used, and need not differ. */
	if (!(mr->access & REMOTE_ACCESS))
		return 0;
	if (domain->params.key_hints && (key & UET_KEY_OPTIMIZED) &&
	    (key & ~(UET_KEY_IDEMPOTENT | UET_KEY_OPTIMIZED)) >
		    UET_KEY_INDEX_MASK) {
		UET_WARN(MR, "an optimized key holds an index up to %d",
			 UET_KEY_INDEX_MASK);
		return -FI_EKEYREJECTED;
	}
	if (find(domain, key))
		return -FI_ENOKEY;
	uet_hash_insert(&domain->regions, &mr->node, key_hash(domain, key));
	return 0;
}

static int init_locked(struct uet_mr *mr, const struct fi_mr_attr *attr,
		       uint64_t flags)
{
	struct uet_domain *domain = mr->domain;
	bool waits_for_enable =
		(domain->mr_mode & FI_MR_ENDPOINT) ||
		((domain->mr_mode & FI_MR_RMA_EVENT) && (flags & FI_RMA_EVENT));
	int error = take_job(mr, attr, flags) ? 0 : -FI_EINVAL;

	if (!error && !waits_for_enable)
		error = enable_locked(mr);
	if (!error)
		error = take_key(mr, attr->requested_key);
	if (error)
		return error;
	domain->device_regions += mr->device_kind != FI_HMEM_SYSTEM;
	domain->users++;
	return 0;
}

static int mr_init(struct uet_mr *mr, const struct fi_mr_attr *attr,
		   uint64_t flags)
{
	struct uet_domain *domain = mr->domain;
	int error = take_memory(mr, attr, flags);
	uint64_t held;

	for (size_t i = 0; !error && mr->device_kind && i < mr->memory.count;
	     i++) {
		const struct uet_hmem_buffer buffer =
			uet_span_on_device(&mr->memory.spans[i]);

		error = uet_device_prepare(domain->crew, &domain->roster,
					   &domain->hmem, &buffer);
	}
	if (error)
		return error;
	held = uet_domain_lock(domain, 0);
	error = init_locked(mr, attr, flags);
	uet_domain_unlock(domain, held);
	return error;
}

/* `base` is the region that the new one is a part of, or NULL. */
static int mr_open(struct fid *fid, const struct fi_mr_attr *attr,
		   const struct fid_mr *base, uint64_t flags,
		   struct fid_mr **registered)
{
	struct uet_domain *domain = uet_domain_of(fid);
	struct uet_mr *mr;
	int error;

	if (fid->fclass != FI_CLASS_DOMAIN ||
	    (base &&
	     (base->fid.ops != &mr_fid_ops || mr_of(base)->domain != domain)))
		return -FI_EINVAL;
	if (flags & ~(FI_RMA_EVENT | FI_HMEM_DEVICE_ONLY | FI_HMEM_HOST_ALLOC |
		      UET_FI_AUTH_KEY | FI_UET_MR_USE_ONCE))
		return -FI_EBADFLAGS;
	if ((flags & FI_UET_MR_USE_ONCE) &&
	    !(domain->features & UET_FEATURE_USE_ONCE)) {
		UET_WARN(MR, "a use-once region needs the HPC profile");
		return -FI_EOPNOTSUPP;
	}
	mr = calloc(1, sizeof(*mr));
	if (!mr)
		return -FI_ENOMEM;
	mr->fid.fid = (struct fid){FI_CLASS_MR, attr->context, &mr_fid_ops};
	mr->fid.mem_desc = mr;
	mr->domain = domain;
	mr->access = attr->access;
	mr->is_use_once = flags & FI_UET_MR_USE_ONCE;
	if (base) {
		mr->base = mr_of(base);
		mr->base->parts++;
	}
	uet_list_init(&mr->node.link);
	uet_list_init(&mr->ep_link);

	uet_section_enter();
	error = mr_init(mr, attr, flags);
	uet_section_leave();
	if (error) {
		mr_free(mr);
		return error;
	}
	/* First, as another thread may read the event at once. */
	*registered = &mr->fid;
	if (domain->reports_regions)
		error = uet_eq_report(
			domain->eq, FI_MR_COMPLETE,
			&(struct fi_eq_entry){&mr->fid.fid, attr->context, 0},
			0);
	if (error) {
		*registered = NULL;
		mr_close(&mr->fid.fid);
	}
	return error;
}

/* Memory is copied by its address, so the descriptor itself is not needed. */
static int open_dmabuf(struct fid *fid, const struct fi_mr_attr *attr,
		       const struct fid_mr *base, uint64_t flags,
		       struct fid_mr **registered)
{
	const struct uet_mr_dmabuf *dmabuf = (const void *) attr->mr_iov;
	struct fi_mr_attr plain;
	struct iovec iov;

	if (attr->iov_count != 1 || !dmabuf || !dmabuf->base_addr) {
		UET_WARN(MR, "a dma-buf region needs one dmabuf, with its "
			     "base_addr");
		return -FI_EINVAL;
	}
	iov = (struct iovec){(uint8_t *) dmabuf->base_addr + dmabuf->offset,
			     dmabuf->len};
	memcpy(&plain, attr,
	       offsetof(struct fi_mr_attr, device) + sizeof(plain.device));
	plain.mr_iov = &iov;
	return mr_open(fid, &plain, base, flags & ~UET_FI_MR_DMABUF,
		       registered);
}

static int mr_regattr(struct fid *fid, const struct fi_mr_attr *attr,
		      uint64_t flags, struct fid_mr **registered)
{
	const struct fid_mr *base = NULL;

	if (!attr || fid->fclass != FI_CLASS_DOMAIN)
		return -FI_EINVAL;
	if (uet_domain_api_has(uet_domain_of(fid), 2, 0))
		base = ((const struct uet_mr_attr_tail *) &attr->device)
			       ->base_mr;
	if (flags & UET_FI_MR_DMABUF)
		return open_dmabuf(fid, attr, base, flags, registered);
	return mr_open(fid, attr, base, flags, registered);
}

static int mr_regv(struct fid *fid, const struct iovec *iov, size_t count,
		   uint64_t access, uint64_t offset, uint64_t requested_key,
		   uint64_t flags, struct fid_mr **mr, void *context)
{
	struct fi_mr_attr attr = {.mr_iov = iov,
				  .iov_count = count,
				  .access = access,
				  .offset = offset,
				  .requested_key = requested_key,
				  .context = context};

	return mr_open(fid, &attr, NULL, flags, mr);
}

static int mr_reg(struct fid *fid, const void *buf, size_t len, uint64_t access,
		  uint64_t offset, uint64_t requested_key, uint64_t flags,
		  struct fid_mr **mr, void *context)
{
	struct iovec iov = {(void *) buf, len};

	return mr_regv(fid, &iov, 1, access, offset, requested_key, flags, mr,
		       context);
}

struct fi_ops_mr uet_mr_ops = {
	.size = sizeof(struct fi_ops_mr),
	.reg = mr_reg,
	.regv = mr_regv,
	.regattr = mr_regattr,
};
