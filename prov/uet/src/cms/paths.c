/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the path selectors share. */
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

uint16_t uet_paths_walk(struct uet_ccc *ccc)
{
	struct uet_paths_state *paths = &ccc->paths;
	uint32_t count = ccc->cms->entropy_count;
	uint32_t next;

	if (!paths->walked) {
		do
			paths->stride =
				1 + uet_rng_below(&ccc->cms->rng, count);
		while (!coprime(paths->stride, count));
	}
	if (++paths->walked == count)
		paths->walked = 0;
	next = (uint32_t) paths->current + paths->stride;
	paths->current = next < count ? next : next - count;
	return paths->current;
}

struct uet_path_table *uet_paths_table(struct uet_ccc *ccc, uint32_t paths)
{
	if (!ccc->paths.table)
		ccc->paths.table = uet_zalloc(
			ccc->cms->env, sizeof(struct uet_path_table) +
					       paths * sizeof(struct uet_path));
	return ccc->paths.table;
}

void uet_paths_recycle(struct uet_path_table *table, uint16_t entropy,
		       uint8_t size)
{
	table->recycled[table->head] = entropy;
	table->head = (table->head + 1) & (size - 1);
	table->count += table->count < size;
	table->filled += table->filled < size;
}

bool uet_paths_reuse(struct uet_path_table *table, uint16_t *entropy,
		     uint8_t size)
{
	if (!table->count)
		return false;
	*entropy = table->recycled[(table->head - table->count--) & (size - 1)];
	return true;
}
