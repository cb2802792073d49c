/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The provider's own calls: reading counters, and setting a domain's keys. */
#include "ofi/ext.h"

#include <stdio.h>

#include <rdma/fi_ext_uet.h>

#include "ofi/ep.h"
#include "runtime/report.h"
#include "runtime/stats.h"

static int stats_read(struct fid_ep *fid, size_t index, uint64_t *value)
{
	struct uet_ep *ep = uet_ep_of(fid);
	const struct uet_fep *fep;

	if (index >= uet_stat_count())
		return -FI_ENOENT;
	uet_ep_lock(ep);
	fep = ep->fep;
	if (fep)
		*value = uet_stat_value(&fep->env.stats, index);
	uet_worker_unlock(ep->worker);
	return fep ? 0 : -FI_EOPBADSTATE;
}

static int stats_read_by_name(struct fid_ep *fid, const char *name,
			      uint64_t *value)
{
	return stats_read(fid, uet_stat_find(name), value);
}

static int stats_walk(struct fid_ep *fid, fi_uet_stats_visit visit,
		      void *context)
{
	struct uet_ep *ep = uet_ep_of(fid);

	if (!visit)
		return -FI_EINVAL;
	if (!ep->fep)
		return -FI_EOPBADSTATE;
	return uet_report_walk(ep->fep, visit, context);
}

static struct fi_uet_stats_ops stats_ops = {
	.size = sizeof(struct fi_uet_stats_ops),
	.count = uet_stat_count,
	.name = uet_stat_name,
	.help = uet_stat_help,
	.read = stats_read,
	.read_by_name = stats_read_by_name,
	.walk = stats_walk,
};

/* Updating a FEP twice, for two of its endpoints, is harmless. */
static int rotate(struct uet_domain *domain, const struct uet_keys *keys,
		  char why[UET_KEYS_WHY_LEN])
{
	uet_list_for_each(at, &domain->endpoints) {
		struct uet_fep *fep =
			uet_container_of(at, struct uet_ep, link)->fep;
		int error;

		if (!fep)
			continue;
		if (!fep->keyring) {
			snprintf(why, UET_KEYS_WHY_LEN,
				 "keys must be set before the domain's first "
				 "endpoint is opened");
			return -FI_EBUSY;
		}
		error = uet_keyring_update(fep->keyring, keys, why);
		if (error)
			return error;
	}
	return 0;
}

static int tss_set_keys(struct fid_domain *fid, const char *text, size_t len)
{
	struct uet_domain *domain = uet_domain_of(fid);
	struct uet_keys *keys, *unused;
	char why[UET_KEYS_WHY_LEN];
	uint64_t held;
	int error;

	if (!text)
		return -FI_EINVAL;
	error = uet_keys_read_text(text, len, &keys, why);
	if (!error) {
		/* An endpoint that is being opened must not miss the change. */
		uet_setup_lock();
		held = uet_domain_lock(domain, 0);
		error = rotate(domain, keys, why);
		unused = error ? keys : domain->keys;
		if (!error)
			domain->keys = keys;
		uet_domain_unlock(domain, held);
		uet_setup_unlock();
		uet_keys_free(unused);
	}
	if (error)
		UET_WARN(DOMAIN, "%s", why);
	return error;
}

static struct fi_uet_tss_ops tss_ops = {
	.size = sizeof(struct fi_uet_tss_ops),
	.set_keys = tss_set_keys,
};

int uet_domain_ops_open(struct fid *fid, const char *name, uint64_t flags,
			void **ops, void *context)
{
	if (strcmp(name, FI_UET_TSS_OPS) != 0)
		return -FI_ENOSYS;
	*ops = &tss_ops;
	return 0;
}

int uet_ep_ops_open(struct fid *fid, const char *name, uint64_t flags,
		    void **ops, void *context)
{
	if (strcmp(name, FI_UET_STATS_OPS) != 0)
		return -FI_ENOSYS;
	*ops = &stats_ops;
	return 0;
}
