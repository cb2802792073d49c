/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A cache of equal-sized objects, so that steady traffic never reaches the
 * allocator while the memory of a peak is still given back.
 */
#ifndef UET_BASE_POOL_H
#define UET_BASE_POOL_H

#include "base/env.h"

struct uet_pool_item {
	struct uet_pool_item *next;
};

struct uet_pool {
	struct uet_env *env;
	struct uet_pool_item *cached;
	size_t item_size;
	size_t room; /* how many more may be cached */
};

void uet_pool_init(struct uet_pool *pool, struct uet_env *env, size_t item_size,
		   size_t cache_bytes);
void uet_pool_fini(struct uet_pool *pool);

/* Whether the next uet_pool_get() is sure to succeed. */
static inline bool uet_pool_has_spare(const struct uet_pool *pool)
{
	return pool->cached;
}

/* NULL when memory has run out. The bytes are not cleared. */
static inline void *uet_pool_get(struct uet_pool *pool)
{
	struct uet_pool_item *item = pool->cached;

	if (uet_unlikely(!item))
		return pool->env->alloc(pool->env, pool->item_size);
	pool->cached = item->next;
	__builtin_prefetch(pool->cached, 1);
	pool->room++;
	return item;
}

static inline void uet_pool_put(struct uet_pool *pool, void *object)
{
	struct uet_pool_item *item = object;

	if (uet_unlikely(!pool->room)) {
		pool->env->free(pool->env, item);
		return;
	}
	item->next = pool->cached;
	pool->cached = item;
	pool->room--;
}

#endif
