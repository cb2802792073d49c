/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A cache of packet keys, each with a cipher context that is ready to use. The
 * least recently used key is evicted first.
 *
 * A newly derived key stays in a spare entry until it has sealed or opened a
 * packet, so a forged packet cannot evict a real key.
 */
#ifndef UET_TSS_CACHE_H
#define UET_TSS_CACHE_H

#include "base/hash.h"
#include "tss/cipher.h"

/*
 * What selects a packet key. In modes that derive no keys, every field but
 * key_index is 0.
 */
struct uet_tss_key_name {
	uint64_t source[2]; /* the SSI, or an address, in network order */
	uint32_t rekey; /* the bits of the packet's counter under rekey_mask */
	uint16_t epoch; /* from the packet's header */
	uint8_t source_len; /* 4 or 16 bytes */
	uint8_t key_index;  /* which of the domain's keys it comes from */
};

/* One entry of the cache. */
struct uet_tss_packet_key {
	struct uet_hash_node node;	 /* in the cache's table */
	struct uet_list use_link;	 /* in the cache's by_use */
	struct uet_tss_key_name name;	 /* what it was derived for */
	EVP_CIPHER_CTX *gcm;		 /* holds the key itself, expanded */
	uint8_t iv_mask[UET_TSS_IV_LEN]; /* XORed into each nonce */
};

/* Part of a secure domain, and guarded by the worker's lock as that is. */
struct uet_tss_cache {
	struct uet_env *env;		      /* for memory */
	const struct uet_tss_config *config;  /* the domain's keys and mode */
	struct uet_tss_algorithms algorithms; /* as fetched from OpenSSL */
	struct uet_hash table;		      /* the keys, by name */
	struct uet_list by_use; /* the same keys, most recently used last */
	struct uet_tss_packet_key *spare; /* where a new key is derived */
	bool frozen;			  /* it derives no more keys */
	uint64_t salt; /* keeps the hash of names unpredictable */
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
/*
 * Keeps the key that uet_tss_cache_get() last returned, once it has sealed or
 * opened a packet.
 */
void uet_tss_cache_keep(struct uet_tss_cache *cache,
			struct uet_tss_packet_key *key);
/* Wipes every packet key that came from that domain key. */
void uet_tss_cache_purge(struct uet_tss_cache *cache, unsigned int key_index);

#endif
