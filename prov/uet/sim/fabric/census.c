/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps the set of pairs and source ports that packets have used. */
#include "sim/fabric/census.h"

#include <stdlib.h>

/* A key holds two node ids and a port, which is 0 for the pair itself. */
#define FIELD_BITS 20
#define FIRST_CAPACITY 1024

/* True if the key is new. */
static bool insert(struct uet_census *census, uint64_t key)
{
	size_t mask = census->capacity - 1, at = uet_mix(key) & mask;

	for (; census->keys[at]; at = (at + 1) & mask)
		if (census->keys[at] == key)
			return false;
	census->keys[at] = key;
	return true;
}

static void grow(struct uet_census *census)
{
	struct uet_census old = *census;

	census->capacity = UET_MAX(2 * old.capacity, FIRST_CAPACITY);
	census->keys = uet_sim_zalloc(census->capacity * sizeof(*old.keys));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.keys[i])
			insert(census, old.keys[i]);
	free(old.keys);
}

void uet_census_note(struct uet_census *census,
		     const struct uet_sim_packet *packet)
{
	uint64_t pair =
		((uint64_t) (packet->from + 1) << FIELD_BITS | packet->to)
		<< FIELD_BITS;

	if (2 * (census->pairs + census->flows) >= census->capacity)
		grow(census);
	if (insert(census, pair | uet_sim_packet_source_port(packet))) {
		census->flows++;
		census->pairs += insert(census, pair);
	}
}

void uet_census_fini(struct uet_census *census)
{
	free(census->keys);
}
