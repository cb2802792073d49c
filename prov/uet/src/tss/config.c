/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Checks the settings of a secure domain, and refuses those under which a nonce
 * could repeat.
 */
#include "tss/domain.h"

void uet_tss_config_init(struct uet_tss_config *config, uint32_t sdi)
{
	*config = (struct uet_tss_config){
		.mode = UET_TSS_CLUSTER,
		.sdi = sdi,
		.source = UET_TSS_SSI_RANDOM,
		.rekey_mask = UET_TSS_REKEY_MASK,
		.cache_keys = UET_TSS_CACHE_KEYS,
	};
}

static bool rekey_mask_valid(uint64_t mask)
{
	uint64_t run = mask ? mask >> __builtin_ctzll(mask) : 0;

	return mask < UET_TSS_COUNTER_END && run <= UINT32_MAX &&
	       !(run & (run + 1));
}

static const char *identity_fault(const struct uet_tss_config *config)
{
	bool given = config->source == UET_TSS_SSI_GIVEN;

	if (given && !config->ssi)
		return "ssi 0 is reserved";
	if (config->mode == UET_TSS_CLUSTER)
		return NULL;
	if (!config->has_epoch)
		return "this mode needs an epoch, new for each run";
	if (config->mode == UET_TSS_SERVER)
		return given ? "a server has no ssi of its own" : NULL;
	if (config->source == UET_TSS_SSI_RANDOM)
		return "this mode needs an ssi that no other member has";
	return NULL;
}

const char *uet_tss_config_fault(const struct uet_tss_config *config)
{
	if (!config->sdi || config->sdi > UET_TSS_MAX_SDI)
		return "sdi must be 1 to 16777215";
	if (config->send_index >= UET_TSS_KEY_COUNT ||
	    !config->has_key[config->send_index])
		return "send names a slot that has no key";
	if (!rekey_mask_valid(config->rekey_mask))
		return "rekey_mask must be one run of at most 32 of the "
		       "counter's 48 bits";
	if (config->has_counter && config->counter >= UET_TSS_COUNTER_END)
		return "the counter must be below 2^48";
	return identity_fault(config);
}

bool uet_tss_config_same_member(const struct uet_tss_config *a,
				const struct uet_tss_config *b)
{
	return a->mode == b->mode && a->sdi == b->sdi &&
	       a->source == b->source && a->ssi == b->ssi &&
	       a->has_epoch == b->has_epoch && a->epoch == b->epoch &&
	       a->rekey_mask == b->rekey_mask;
}
