/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the path selectors share: a walk through all values, and a ring. */
#include "cms/paths.h"

static bool coprime(uint32_t a, uint32_t b)
{
	while (b) {
		uint32_t rest = a % b;

		a = b;
		b = rest;
	}
	return a == 1;
}

uint16_t uet_entropy_walk(struct uet_ccc *ccc)
{
	struct uet_selector_state *state = &ccc->selector;
	uint32_t count = ccc->cms->entropy_count;
	uint32_t next;

	/* A stride that shares no factor with the count visits every value. */
	if (!state->steps) {
		do
			state->stride =
				1 + uet_rng_below(&ccc->cms->rng, count);
		while (!coprime(state->stride, count));
	}
	if (++state->steps == count)
		state->steps = 0;
	next = (uint32_t) state->current + state->stride;
	state->current = next < count ? next : next - count;
	return state->current;
}

struct uet_entropy_table *uet_entropy_table_get(struct uet_ccc *ccc,
						uint32_t records)
{
	if (!ccc->selector.table)
		ccc->selector.table = uet_zalloc(
			ccc->cms->env,
			sizeof(struct uet_entropy_table) +
				records * sizeof(struct uet_entropy_record));
	return ccc->selector.table;
}

void uet_entropy_ring_push(struct uet_entropy_table *table, uint16_t entropy,
			   uint8_t size)
{
	table->ring[table->head] = entropy;
	table->head = (table->head + 1) & (size - 1);
	table->count += table->count < size;
	table->filled += table->filled < size;
}

bool uet_entropy_ring_pop(struct uet_entropy_table *table, uint16_t *entropy,
			  uint8_t size)
{
	if (!table->count)
		return false;
	*entropy = table->ring[(table->head - table->count--) & (size - 1)];
	return true;
}
