/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The selector for recycled entropy packet spraying (REPS). It reuses the
 * values that unmarked ACKs return, and draws a random one when it has none.
 * After a time-out it is frozen: for a while it only cycles through the values
 * it has.
 */
#include "cms/paths.h"

/* Both as in htsim, the consortium's simulator. */
#define REPS_RING_SIZE 8
#define REPS_FROZEN_NS (10 * UET_MS)

static uint16_t reps_pick(struct uet_ccc *ccc, uint64_t now_ns)
{
	struct uet_entropy_table *table = ccc->selector.table;
	struct uet_cms *cms = ccc->cms;
	uint16_t entropy;

	if (table && uet_entropy_ring_pop(table, &entropy, REPS_RING_SIZE))
		return entropy;
	if (table && table->filled && now_ns < table->wary_until_ns)
		return table->ring[ccc->selector.steps++ % table->filled];
	return uet_rng_below(&cms->rng, cms->entropy_count);
}

static bool reps_on_event(struct uet_ccc *ccc, uint16_t entropy,
			  enum uet_entropy_event event, uint64_t now_ns)
{
	struct uet_entropy_table *table = uet_entropy_table_get(ccc, 0);

	if (!table)
		return false;
	if (event == UET_ENTROPY_GOOD) {
		uet_entropy_ring_push(table, entropy, REPS_RING_SIZE);
	} else if (event == UET_ENTROPY_SILENT &&
		   now_ns >= table->wary_until_ns) {
		table->wary_until_ns = now_ns + REPS_FROZEN_NS;
	} else if (event == UET_ENTROPY_SILENT) {
		/* Silence while frozen: every value in the ring may be dead. */
		table->head = table->count = table->filled = 0;
	}
	return false;
}

const struct uet_selector_ops uet_selector_reps = {
	.pick = reps_pick,
	.on_event = reps_on_event,
};
