/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A window of pointers indexed by sequence number, which grows with the span in
 * use. The owner keeps the window's bounds, and sets a cell back to NULL when
 * the window moves past it.
 */
#ifndef UET_BASE_RING_H
#define UET_BASE_RING_H

#include "base/env.h"

#define UET_RING_INLINE 4

/* Points into itself: never copy or move one. */
struct uet_ring {
	void **cells;
	uint32_t size; /* a power of two */
	void *inline_cells[UET_RING_INLINE];
};

void uet_ring_init(struct uet_ring *ring);
/* Gives back the memory of a ring with no cell set; it stays usable. */
void uet_ring_shrink(struct uet_ring *ring, struct uet_env *env);
/* Makes room for `span` numbers from `base`. False without memory. */
bool uet_ring_grow(struct uet_ring *ring, struct uet_env *env, uint32_t base,
		   uint32_t span);

static inline void **uet_ring_cell(const struct uet_ring *ring, uint32_t seq)
{
	return &ring->cells[seq & (ring->size - 1)];
}

static inline size_t uet_ring_heap_bytes(const struct uet_ring *ring)
{
	return ring->size > UET_RING_INLINE ? ring->size * sizeof(void *) : 0;
}

#endif
