/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Setting up and emptying a pool. Its fast paths are inline in pool.h. */
#include "base/pool.h"

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define UET_POOL_UNCACHED
#endif
#endif

void uet_pool_init(struct uet_pool *pool, struct uet_env *env, size_t item_size,
		   size_t cache_bytes)
{
#if defined(__SANITIZE_ADDRESS__) || defined(UET_POOL_UNCACHED)
	/* A cached object would hide its use after release from ASan. */
	cache_bytes = 0;
#endif
	pool->env = env;
	pool->cached = NULL;
	pool->item_size = UET_MAX(item_size, sizeof(struct uet_pool_item));
	pool->room = cache_bytes / pool->item_size;
}

void uet_pool_fini(struct uet_pool *pool)
{
	while (pool->cached)
		uet_free(pool->env, uet_pool_get(pool));
}
