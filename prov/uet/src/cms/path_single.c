/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The selector that keeps one path for each peer, as TCP and RoCE do. */
#include "cms/paths.h"

static uint16_t single_pick(struct uet_ccc *ccc, uint64_t now_ns)
{
	return ccc->selector.current;
}

const struct uet_selector_ops uet_selector_single = {.pick = single_pick};
