/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The selector that uses every entropy value in turn, whatever the result. */
#include "cms/paths.h"

static uint16_t oblivious_pick(struct uet_ccc *ccc, uint64_t now_ns)
{
	return uet_entropy_walk(ccc);
}

const struct uet_selector_ops uet_selector_oblivious = {.pick = oblivious_pick};
