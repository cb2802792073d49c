/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counts for each direction of each PDC. */
#ifndef UET_DUMP_SUMMARY_H
#define UET_DUMP_SUMMARY_H

#include "dump/frame.h"
#include "dump/packet.h"

struct uet_dump_flow;

struct uet_dump_summary {
	struct uet_dump_flow *flows;
};

/* False if memory ran out. */
bool uet_dump_summary_add(struct uet_dump_summary *summary,
			  const struct uet_dump_frame *frame,
			  const struct uet_dump_packet *packet);
void uet_dump_summary_print(const struct uet_dump_summary *summary);
void uet_dump_summary_release(struct uet_dump_summary *summary);

#endif
