/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Packet keys, ready to use, of which the least recently used gives way. A key
 * not yet proven lives in a spare entry, so a forged packet evicts nothing.
 */
#ifndef UET_TSS_CACHE_H
#define UET_TSS_CACHE_H

#include "base/hash.h"
#include "tss/cipher.h"

/* Where the mode derives no keys, all but the key index is 0. */
struct uet_tss_key_name {
	uint64_t source[2]; /* the SSI, or an address, in network order */
	uint32_t rekey;
	uint16_t epoch;
	uint8_t source_len;
	uint8_t key_index;
};

struct uet_tss_packet_key {
	struct uet_hash_node node;
	struct uet_list use_link;
	struct uet_tss_key_name name;
	EVP_CIPHER_CTX *gcm;
	uint8_t iv_mask[UET_TSS_IV_LEN];
};

struct uet_tss_cache {
	struct uet_env *env;
	const struct uet_tss_config *config;
	struct uet_tss_algorithms algorithms;
	struct uet_hash table;
	struct uet_list by_use; /* most recent last */
	struct uet_tss_packet_key *spare;
	uint64_t salt;
};

/* Call fini whatever it returns. `config` must outlive the cache. */
int uet_tss_cache_init(struct uet_tss_cache *cache, struct uet_env *env,
		       const struct uet_tss_config *config);
void uet_tss_cache_fini(struct uet_tss_cache *cache);
/*
 * NULL if the domain has no key with that index, or OpenSSL failed. The result
 * is valid until the next call.
 */
struct uet_tss_packet_key *
uet_tss_cache_get(struct uet_tss_cache *cache,
		  const struct uet_tss_key_name *name);
/* The key just got has sealed or opened a packet. */
void uet_tss_cache_keep(struct uet_tss_cache *cache,
			struct uet_tss_packet_key *key);
/* Wipes every packet key that came from that domain key. */
void uet_tss_cache_purge(struct uet_tss_cache *cache, unsigned int key_index);

#endif
