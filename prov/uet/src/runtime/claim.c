/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The process's table of claimed TSS identities. */
#include "runtime/claim.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/lock.h"

#define MAX_CLAIMS 256

/* An entry lasts as long as the process. `claims_lock` guards all of them. */
struct uet_claim {
	struct uet_tss_config member; /* the identity and counter; no keys */
	pid_t pid; /* of the process that made it, not of a child */
	bool held; /* by an open keyring */
};

static pthread_mutex_t claims_lock = PTHREAD_MUTEX_INITIALIZER;
static struct uet_claim claims[MAX_CLAIMS];
static size_t claim_count;

static bool identity_is_fixed(const struct uet_tss_config *config)
{
	return config->has_epoch && (config->source == UET_TSS_SSI_GIVEN ||
				     config->mode == UET_TSS_SERVER);
}

/* Returns NULL if the identity is new and the table is full. */
static struct uet_claim *find_or_add(const struct uet_tss_config *config)
{
	struct uet_claim *claim;

	for (claim = claims; claim < claims + claim_count; claim++)
		if (uet_tss_config_same_member(&claim->member, config))
			return claim;
	if (claim_count == MAX_CLAIMS)
		return NULL;
	claim_count++;
	claim->member = *config;
	uet_tss_wipe(claim->member.keys, sizeof(claim->member.keys));
	claim->pid = getpid();
	return claim;
}

int uet_claim_take(struct uet_tss_config *config, struct uet_claim **taken)
{
	struct uet_claim *claim;
	int ret = 0;

	if (!identity_is_fixed(config))
		return 0;
	uet_lock(&claims_lock, UET_LOCK_CLAIMS);
	claim = find_or_add(config);
	if (!claim) {
		ret = -ENOSPC;
	} else if (claim->held || claim->pid != getpid()) {
		ret = -EBUSY;
	} else {
		claim->held = true;
		config->has_counter = claim->member.has_counter;
		config->counter = claim->member.counter;
		*taken = claim;
	}
	uet_unlock(&claims_lock, UET_LOCK_CLAIMS);
	return ret;
}

void uet_claim_release(struct uet_claim *claim, const struct uet_tss *tss)
{
	if (!claim)
		return;
	uet_lock(&claims_lock, UET_LOCK_CLAIMS);
	if (tss) {
		claim->member.has_counter = true;
		claim->member.counter = uet_tss_counter(tss);
	}
	claim->held = false;
	uet_unlock(&claims_lock, UET_LOCK_CLAIMS);
}
