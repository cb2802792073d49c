/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One path for each peer, as ECMP gives TCP or RoCE. */
#include "cms/paths.h"

static uint16_t single_pick(struct uet_ccc *ccc, uint64_t now_ns)
{
	return ccc->paths.current;
}

const struct uet_path_ops uet_paths_single = {.pick = single_pick};
