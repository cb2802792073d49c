/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Inserting, removing and finding the entries of a peer table. */
#include "ofi/peers.h"

#include <stdlib.h>

#define FIRST_CAPACITY 16

/* Growing by an eighth keeps spare room and index within 64 bytes a peer. */
_Static_assert(sizeof(struct uet_peer_entry) * 9 / 8 + 2 * sizeof(uint32_t) <=
		       64,
	       "an address vector entry has grown");

void uet_peer_table_fini(struct uet_peer_table *table)
{
	free(table->entries);
	free(table->buckets);
	free(table->user_ids);
}

static uint32_t *bucket_of(const struct uet_peer_table *table,
			   const struct uet_net_addr *fep, uint32_t initiator)
{
	return &table->buckets[uet_net_addr_hash(fep, initiator) &
			       (table->bucket_count - 1)];
}

static bool is_source(const struct uet_peer_entry *entry,
		      const struct uet_source *source, uint32_t job_id)
{
	return entry->used && entry->addr.initiator == source->initiator &&
	       uet_net_addr_equal(&entry->addr.fep, &source->fep) &&
	       (!entry->has_key || entry->job_id == job_id);
}

/* An address that is inserted again is still found at its lower index. */
static void index_add(struct uet_peer_table *table, uint32_t index)
{
	struct uet_peer_entry *entry = &table->entries[index];
	const struct uet_source source = {.fep = entry->addr.fep,
					  .initiator = entry->addr.initiator};
	uint32_t *link = bucket_of(table, &source.fep, source.initiator);

	while (*link != UET_PEER_NONE &&
	       !is_source(&table->entries[*link], &source, entry->job_id))
		link = &table->entries[*link].next;
	if (*link < index)
		link = &table->entries[*link].next;
	entry->next = *link;
	*link = index;
}

/* Without memory the old index stays, and is merely slower. */
static void index_build(struct uet_peer_table *table)
{
	size_t count = FIRST_CAPACITY;
	uint32_t *buckets;

	while (count < table->end)
		count *= 2;
	buckets = malloc(count * sizeof(*buckets));
	if (!buckets)
		return;
	memset(buckets, 0xff, count * sizeof(*buckets));
	free(table->buckets);
	table->buckets = buckets;
	table->bucket_count = count;
	for (size_t i = table->end; i--;) {
		if (table->entries[i].used)
			index_add(table, i);
	}
}

void uet_peer_table_index(struct uet_peer_table *table)
{
	table->indexed = true;
	if (table->bucket_count < table->end)
		index_build(table);
}

static bool resize_user_ids(struct uet_peer_table *table, size_t capacity)
{
	uint64_t *ids = reallocarray(table->user_ids, capacity, sizeof(*ids));

	if (ids)
		table->user_ids = ids;
	return ids;
}

bool uet_peer_table_set_user_id(struct uet_peer_table *table, uint32_t index,
				uint64_t user_id)
{
	if (!table->user_ids) {
		if (!resize_user_ids(table, table->capacity))
			return false;
		for (size_t i = 0; i < table->end; i++)
			table->user_ids[i] = i;
	}
	table->user_ids[index] = user_id;
	return true;
}

static bool grow(struct uet_peer_table *table)
{
	size_t capacity =
		table->capacity + FIRST_CAPACITY + table->capacity / 8;
	struct uet_peer_entry *entries;

	if (capacity >= UET_PEER_NONE ||
	    (table->user_ids && !resize_user_ids(table, capacity)))
		return false;
	entries = reallocarray(table->entries, capacity, sizeof(*entries));
	if (!entries)
		return false;
	table->entries = entries;
	table->capacity = capacity;
	return true;
}

uint32_t uet_peer_table_insert(struct uet_peer_table *table,
			       const struct uet_addr *addr, uint32_t job_id)
{
	size_t index = table->first_hole;

	if (table->holes) {
		while (table->entries[index].used)
			index++;
		table->holes--;
	} else if (table->end < table->capacity || grow(table)) {
		index = table->end++;
	} else {
		return UET_PEER_NONE;
	}
	table->first_hole = index + 1;
	table->entries[index] = (struct uet_peer_entry){
		.addr = *addr, .job_id = job_id, .used = true};
	if (table->user_ids)
		table->user_ids[index] = index;
	if (table->buckets)
		index_add(table, index);
	if (table->indexed)
		uet_peer_table_index(table);
	return index;
}

bool uet_peer_table_remove(struct uet_peer_table *table, uint64_t index)
{
	const struct uet_peer_entry *entry = uet_peer_table_get(table, index);

	if (!entry)
		return false;
	if (table->buckets) {
		uint32_t *link = bucket_of(table, &entry->addr.fep,
					   entry->addr.initiator);

		while (*link != index)
			link = &table->entries[*link].next;
		*link = entry->next;
	}
	table->entries[index].used = false;
	table->holes++;
	table->first_hole = UET_MIN(table->first_hole, index);
	return true;
}

uint32_t uet_peer_table_find(const struct uet_peer_table *table,
			     const struct uet_source *source, uint32_t job_id)
{
	uint32_t index;

	if (!table->buckets) {
		for (index = 0; index < table->end; index++) {
			if (is_source(&table->entries[index], source, job_id))
				return index;
		}
		return UET_PEER_NONE;
	}
	index = *bucket_of(table, &source->fep, source->initiator);
	while (index != UET_PEER_NONE &&
	       !is_source(&table->entries[index], source, job_id))
		index = table->entries[index].next;
	return index;
}
