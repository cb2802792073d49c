/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The hash table, the ring and the pool, with and without memory. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/pool.h"
#include "base/ring.h"
#include "base/rng.h"
#include "test/base/unit.h"

#define ENTRIES 2000
#define KEYS 300

struct counted_env {
	struct uet_env env;
	size_t live;
	size_t calls;
	bool empty;
};

static void *counted_alloc(struct uet_env *env, size_t size)
{
	struct counted_env *counted =
		uet_container_of(env, struct counted_env, env);

	counted->calls++;
	if (counted->empty)
		return NULL;
	counted->live++;
	return malloc(size);
}

static void counted_free(struct uet_env *env, void *memory)
{
	uet_container_of(env, struct counted_env, env)->live--;
	free(memory);
}

static struct counted_env counted_env(void)
{
	return (struct counted_env){
		.env = {.alloc = counted_alloc, .free = counted_free}};
}

struct entry {
	struct uet_hash_node node;
	uint32_t key;
	uint32_t age;
};

static void expect_entries(const struct uet_hash *table,
			   const struct entry *entries, uint32_t key)
{
	struct uet_hash_node *node = NULL;
	size_t expected = 0;
	uint32_t age = 0;

	for (size_t i = 0; i < ENTRIES; i++)
		expected += uet_list_linked(&entries[i].node.link) &&
			    entries[i].key == key;
	while ((node = uet_hash_next(table, uet_mix(key), node))) {
		const struct entry *entry =
			uet_container_of(node, struct entry, node);

		assert_int_equal(entry->key, key);
		assert_true(entry->age > age);
		age = entry->age;
		expected--;
	}
	assert_int_equal(expected, 0);
}

static void hash_keeps_equal_keys_oldest_first(void **state)
{
	static struct entry entries[ENTRIES];
	struct counted_env counted = counted_env();
	struct uet_rng rng = {1};
	struct uet_hash table;
	size_t count = 0;

	uet_hash_init(&table, &counted.env);
	for (size_t i = 0; i < ENTRIES; i++)
		uet_list_init(&entries[i].node.link);
	for (uint32_t age = 1; age < 10000; age++) {
		struct entry *entry = &entries[uet_rng_below(&rng, ENTRIES)];

		counted.empty = age / 200 % 2;
		count += !uet_list_linked(&entry->node.link);
		uet_hash_remove(&table, &entry->node);
		entry->key = uet_rng_below(&rng, KEYS);
		entry->age = age;
		if (uet_rng_below(&rng, 4))
			uet_hash_insert(&table, &entry->node,
					uet_mix(entry->key));
		else
			count--;
		assert_int_equal(table.count, count);
		expect_entries(&table, entries, entry->key);
	}
	assert_true(table.mask + 3 >= count);
	uet_hash_fini(&table);
	assert_int_equal(counted.live, 0);
}

static void hash_of_one_entry_allocates_nothing(void **state)
{
	struct counted_env counted = counted_env();
	struct uet_hash_node node;
	struct uet_hash table;

	uet_hash_init(&table, &counted.env);
	assert_null(uet_hash_next(&table, 7, NULL));
	uet_hash_insert(&table, &node, 7);
	assert_ptr_equal(uet_hash_next(&table, 7, NULL), &node);
	assert_null(uet_hash_next(&table, 8, NULL));
	uet_hash_fini(&table);
	assert_int_equal(counted.calls, 0);
}

static void ring_keeps_its_window_across_growth_and_wrap(void **state)
{
	static char items[300];
	struct counted_env counted = counted_env();
	const uint32_t base = UINT32_MAX - 6;
	struct uet_ring ring;

	uet_ring_init(&ring);
	for (uint32_t span = 1; span <= sizeof(items); span++) {
		counted.empty = true;
		assert_int_equal(uet_ring_grow(&ring, &counted.env, base, span),
				 span <= ring.size);
		counted.empty = false;
		assert_true(uet_ring_grow(&ring, &counted.env, base, span));
		assert_null(*uet_ring_cell(&ring, base + span - 1));
		*uet_ring_cell(&ring, base + span - 1) = &items[span - 1];
		for (uint32_t i = 0; i < span; i++)
			assert_ptr_equal(*uet_ring_cell(&ring, base + i),
					 &items[i]);
	}
	assert_int_equal(uet_ring_heap_bytes(&ring), 512 * sizeof(void *));
	uet_ring_shrink(&ring, &counted.env);
	assert_int_equal(uet_ring_heap_bytes(&ring), 0);
	assert_null(*uet_ring_cell(&ring, base));
	assert_int_equal(counted.live, 0);
}

static void pool_caches_up_to_its_limit(void **state)
{
	struct counted_env counted = counted_env();
	struct uet_pool pool;
	void *objects[10];
	size_t room;

	uet_pool_init(&pool, &counted.env, 100, 450);
	/* Under ASan nothing is cached. */
	room = pool.room;
	assert_true(room == 4 || room == 0);
	for (size_t i = 0; i < UET_COUNT_OF(objects); i++)
		objects[i] = uet_pool_get(&pool);
	for (size_t i = 0; i < UET_COUNT_OF(objects); i++)
		uet_pool_put(&pool, objects[i]);
	assert_int_equal(counted.live, room);

	counted.empty = true;
	for (size_t i = 0; i < room; i++) {
		objects[i] = uet_pool_get(&pool);
		assert_non_null(objects[i]);
	}
	assert_null(uet_pool_get(&pool));
	for (size_t i = 0; i < room; i++)
		uet_pool_put(&pool, objects[i]);
	uet_pool_fini(&pool);
	assert_int_equal(counted.live, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hash_keeps_equal_keys_oldest_first),
		cmocka_unit_test(hash_of_one_entry_allocates_nothing),
		cmocka_unit_test(ring_keeps_its_window_across_growth_and_wrap),
		cmocka_unit_test(pool_caches_up_to_its_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
