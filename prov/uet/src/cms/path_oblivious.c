/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Every entropy value in turn, whatever becomes of the packets. */
#include "cms/paths.h"

static uint16_t oblivious_pick(struct uet_ccc *ccc, uint64_t now_ns)
{
	return uet_paths_walk(ccc);
}

const struct uet_path_ops uet_paths_oblivious = {.pick = oblivious_pick};
