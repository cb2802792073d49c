/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The table behind an address vector: one array, indexed by fi_addr_t. The
 * index from a source back to its entry is kept only if asked for.
 */
#ifndef UET_OFI_PEERS_H
#define UET_OFI_PEERS_H

#include "ses/addr.h"

#define UET_PEER_NONE UINT32_MAX

struct uet_peer_entry {
	struct uet_addr addr;
	uint32_t job_id : 24;
	uint32_t used : 1;
	bool has_key : 1; /* it stands for its address in that job alone */
	uint32_t next;	  /* in its bucket of the index */
};

/* All zeros is an empty table. */
struct uet_peer_table {
	struct uet_peer_entry *entries;
	size_t end; /* past the last entry that was ever used */
	size_t capacity;
	size_t holes;
	size_t first_hole; /* there is none below */
	bool indexed;	   /* `buckets` is kept up, as far as memory allows */
	uint32_t *buckets;
	size_t bucket_count;
	/* What completions call each entry, if that is not always its index. */
	uint64_t *user_ids;
};

void uet_peer_table_fini(struct uet_peer_table *table);
/* The lowest free index, or UET_PEER_NONE when memory has run out. */
uint32_t uet_peer_table_insert(struct uet_peer_table *table,
			       const struct uet_addr *addr, uint32_t job_id);
/* False: no such entry. */
bool uet_peer_table_remove(struct uet_peer_table *table, uint64_t index);
/* False when memory has run out. An entry starts with its index as its id. */
bool uet_peer_table_set_user_id(struct uet_peer_table *table, uint32_t index,
				uint64_t user_id);
/* Makes uet_peer_table_find() fast from now on. */
void uet_peer_table_index(struct uet_peer_table *table);
/* UET_PEER_NONE for a stranger. Many threads may search at once. */
uint32_t uet_peer_table_find(const struct uet_peer_table *table,
			     const struct uet_source *source, uint32_t job_id);

static inline uint64_t
uet_peer_table_user_id(const struct uet_peer_table *table, uint32_t index)
{
	return table->user_ids ? table->user_ids[index] : index;
}

/* NULL: no such entry. Valid until the next insertion. */
static inline const struct uet_peer_entry *
uet_peer_table_get(const struct uet_peer_table *table, uint64_t index)
{
	return index < table->end && table->entries[index].used
		       ? &table->entries[index]
		       : NULL;
}

#endif
