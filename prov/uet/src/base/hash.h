/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An intrusive hash table for the data path. Unlike uthash it takes equal
 * keys, which it keeps oldest first as matching needs, it does not allocate
 * when it goes from empty to one entry, and an insertion cannot fail.
 */
#ifndef UET_BASE_HASH_H
#define UET_BASE_HASH_H

#include "base/env.h"
#include "base/list.h"

struct uet_hash_node {
	struct uet_list link;
	uint64_t hash;
};

/* Points into itself: never copy or move one. */
struct uet_hash {
	struct uet_env *env;
	struct uet_list *buckets;
	size_t mask;
	size_t count;
	struct uet_list only_bucket;
};

void uet_hash_init(struct uet_hash *table, struct uet_env *env);
/* The entries stay their owner's. */
void uet_hash_fini(struct uet_hash *table);
/* `hash` must be well mixed in its low bits. */
void uet_hash_insert(struct uet_hash *table, struct uet_hash_node *node,
		     uint64_t hash);

/* Harmless on a node whose link is initialised and in no table. */
static inline void uet_hash_remove(struct uet_hash *table,
				   struct uet_hash_node *node)
{
	if (!uet_list_linked(&node->link))
		return;
	uet_list_remove(&node->link);
	table->count--;
}

/* Starts to load the bucket: in a large table it is seldom in the cache. */
static inline void uet_hash_prefetch(const struct uet_hash *table,
				     uint64_t hash)
{
	__builtin_prefetch(&table->buckets[hash & table->mask]);
}

/* The oldest node with this hash that follows `after` (NULL: the first). */
static inline struct uet_hash_node *
uet_hash_next(const struct uet_hash *table, uint64_t hash,
	      const struct uet_hash_node *after)
{
	const struct uet_list *bucket = &table->buckets[hash & table->mask];

	for (struct uet_list *at = after ? after->link.next : bucket->next;
	     at != bucket; at = at->next) {
		struct uet_hash_node *node =
			uet_container_of(at, struct uet_hash_node, link);

		if (node->hash == hash)
			return node;
	}
	return NULL;
}

#endif
