/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds, derives and evicts packet keys; cache.h describes the cache. */
#include "tss/cache.h"

#include <errno.h>

static struct uet_tss_packet_key *key_alloc(struct uet_tss_cache *cache)
{
	struct uet_tss_packet_key *key = uet_zalloc(cache->env, sizeof(*key));

	if (!key)
		return NULL;
	key->gcm =
		uet_tss_gcm_alloc(&cache->algorithms, cache->config->conceal);
	if (!key->gcm) {
		uet_free(cache->env, key);
		return NULL;
	}
	if (cache->config->conceal)
		cache->config->conceal(key->iv_mask, sizeof(key->iv_mask));
	uet_list_init(&key->node.link);
	uet_list_init(&key->use_link);
	return key;
}

static void key_unlink(struct uet_tss_cache *cache,
		       struct uet_tss_packet_key *key)
{
	uet_hash_remove(&cache->table, &key->node);
	uet_list_remove(&key->use_link);
}

static void key_free(struct uet_tss_cache *cache,
		     struct uet_tss_packet_key *key)
{
	key_unlink(cache, key);
	uet_tss_gcm_free(key->gcm);
	uet_tss_wipe(key, sizeof(*key));
	uet_free(cache->env, key);
}

int uet_tss_cache_init(struct uet_tss_cache *cache, struct uet_env *env,
		       const struct uet_tss_config *config)
{
	*cache = (struct uet_tss_cache){
		.env = env,
		.config = config,
		.salt = env->random(env),
	};
	uet_hash_init(&cache->table, env);
	uet_list_init(&cache->by_use);
	if (!uet_tss_algorithms_load(&cache->algorithms))
		return cache->algorithms.wrong_answer ? -ELIBBAD : -ENOSYS;
	cache->spare = key_alloc(cache);
	return cache->spare ? 0 : -ENOMEM;
}

void uet_tss_cache_fini(struct uet_tss_cache *cache)
{
	for (unsigned int key_index = 0; key_index < UET_TSS_KEY_COUNT;
	     key_index++)
		uet_tss_cache_purge(cache, key_index);
	if (cache->spare)
		key_free(cache, cache->spare);
	uet_hash_fini(&cache->table);
	uet_tss_algorithms_unload(&cache->algorithms);
}

static uint64_t name_hash(const struct uet_tss_key_name *name, uint64_t salt)
{
	uint64_t rest = (uint64_t) name->rekey << 32 |
			(uint32_t) name->epoch << 16 | name->key_index;

	return uet_mix(uet_mix(name->source[0] ^ salt) + name->source[1] +
		       rest);
}

static bool name_equal(const struct uet_tss_key_name *a,
		       const struct uet_tss_key_name *b)
{
	return a->source[0] == b->source[0] && a->source[1] == b->source[1] &&
	       a->rekey == b->rekey && a->epoch == b->epoch &&
	       a->source_len == b->source_len && a->key_index == b->key_index;
}

static bool key_load(struct uet_tss_cache *cache,
		     struct uet_tss_packet_key *key)
{
	const struct uet_tss_key *from =
		&cache->config->keys[key->name.key_index];
	struct uet_tss_key derived = {0};
	bool ok = true;

	if (uet_tss_mode_derives(cache->config->mode)) {
		const struct uet_tss_key_name *name = &key->name;
		struct uet_tss_kdf_input input;

		uet_tss_kdf_input_fill(
			&input, cache->config->mode, name->epoch, name->rekey,
			(const uint8_t *) name->source, name->source_len);
		ok = uet_tss_kdf(&cache->algorithms, from, &input, &derived);
		from = &derived;
	}
	ok = ok && uet_tss_gcm_set_key(key->gcm, from->bytes);
	memcpy(key->iv_mask, from->iv_mask, sizeof(key->iv_mask));
	uet_tss_wipe(&derived, sizeof(derived));
	return ok;
}

struct uet_tss_packet_key *
uet_tss_cache_get(struct uet_tss_cache *cache,
		  const struct uet_tss_key_name *name)
{
	uint64_t hash = name_hash(name, cache->salt);
	struct uet_hash_node *node = NULL;
	struct uet_tss_packet_key *key;

	while ((node = uet_hash_next(&cache->table, hash, node))) {
		key = uet_container_of(node, struct uet_tss_packet_key, node);
		if (uet_likely(name_equal(&key->name, name)))
			return key;
	}
	if (cache->frozen || !cache->config->has_key[name->key_index])
		return NULL;
	key = cache->spare;
	key->name = *name;
	return key_load(cache, key) ? key : NULL;
}

/*
 * The next spare: a new entry while the cache may grow, otherwise the least
 * recently used one. NULL if there is neither.
 */
static struct uet_tss_packet_key *next_spare(struct uet_tss_cache *cache)
{
	struct uet_tss_packet_key *key = NULL;

	if (cache->table.count < cache->config->cache_keys)
		key = key_alloc(cache);
	if (!key) {
		key = uet_list_first(&cache->by_use, struct uet_tss_packet_key,
				     use_link);
		if (key)
			key_unlink(cache, key);
	}
	return key;
}

void uet_tss_cache_keep(struct uet_tss_cache *cache,
			struct uet_tss_packet_key *key)
{
	if (uet_unlikely(key == cache->spare)) {
		struct uet_tss_packet_key *spare = next_spare(cache);

		if (!spare)
			return;
		cache->spare = spare;
		uet_hash_insert(&cache->table, &key->node,
				name_hash(&key->name, cache->salt));
	}
	uet_list_move_to_tail(&cache->by_use, &key->use_link);
}

void uet_tss_cache_purge(struct uet_tss_cache *cache, unsigned int key_index)
{
	static const uint8_t blank[UET_TSS_KEY_LEN];

	uet_list_for_each_safe(at, &cache->by_use) {
		struct uet_tss_packet_key *key = uet_container_of(
			at, struct uet_tss_packet_key, use_link);

		if (key->name.key_index == key_index)
			key_free(cache, key);
	}
	if (cache->spare) {
		uet_tss_gcm_set_key(cache->spare->gcm, blank);
		uet_tss_wipe(cache->spare->iv_mask, UET_TSS_IV_LEN);
	}
}
