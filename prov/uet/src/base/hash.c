/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Growing a hash table and inserting into it. Buckets are chained lists. */
#include "base/hash.h"

void uet_hash_init(struct uet_hash *table, struct uet_env *env)
{
	table->env = env;
	table->buckets = &table->only_bucket;
	table->mask = 0;
	table->count = 0;
	uet_list_init(&table->only_bucket);
}

void uet_hash_fini(struct uet_hash *table)
{
	if (table->buckets != &table->only_bucket)
		uet_free(table->env, table->buckets);
}

/* Without memory the table stays as it is: slower, and still right. */
static void grow(struct uet_hash *table)
{
	size_t size = (table->mask + 1) * 4;
	struct uet_list *buckets =
		table->env->alloc(table->env, size * sizeof(*buckets));

	if (!buckets)
		return;
	for (size_t i = 0; i < size; i++)
		uet_list_init(&buckets[i]);
	for (size_t i = 0; i <= table->mask; i++) {
		uet_list_for_each_safe(at, &table->buckets[i]) {
			struct uet_hash_node *node = uet_container_of(
				at, struct uet_hash_node, link);

			uet_list_append(&buckets[node->hash & (size - 1)], at);
		}
	}
	uet_hash_fini(table);
	table->buckets = buckets;
	table->mask = size - 1;
}

void uet_hash_insert(struct uet_hash *table, struct uet_hash_node *node,
		     uint64_t hash)
{
	if (uet_unlikely(table->count > table->mask + 2))
		grow(table);
	node->hash = hash;
	uet_list_append(&table->buckets[hash & table->mask], &node->link);
	table->count++;
}
