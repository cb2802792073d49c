/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Growing and shrinking a ring's array. */
#include "base/ring.h"

void uet_ring_init(struct uet_ring *ring)
{
	*ring = (struct uet_ring){.cells = ring->inline_cells,
				  .size = UET_RING_INLINE};
}

void uet_ring_shrink(struct uet_ring *ring, struct uet_env *env)
{
	if (ring->cells != ring->inline_cells)
		uet_free(env, ring->cells);
	uet_ring_init(ring);
}

bool uet_ring_grow(struct uet_ring *ring, struct uet_env *env, uint32_t base,
		   uint32_t span)
{
	uint32_t size = ring->size;
	void **cells;

	if (span <= size)
		return true;
	while (size < span)
		size *= 2;
	cells = uet_zalloc(env, size * sizeof(*cells));
	if (!cells)
		return false;
	for (uint32_t i = 0; i < ring->size; i++)
		cells[(base + i) & (size - 1)] = *uet_ring_cell(ring, base + i);
	uet_ring_shrink(ring, env);
	ring->cells = cells;
	ring->size = size;
	return true;
}
