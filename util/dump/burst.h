/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A capture on the sending or receiving host may show a whole burst as one
 * datagram, with no note of where the kernel cuts it. A burst is packets of one
 * length, then perhaps a shorter one; these functions find that length.
 */
#ifndef UET_DUMP_BURST_H
#define UET_DUMP_BURST_H

#include "dump/frame.h"

/* Whether `len` bytes at `buf`, in this frame, end in their own CRC. */
bool uet_dump_crc_ok(const struct uet_dump_frame *frame, const uint8_t *buf,
		     size_t len);

/*
 * The length of the frame's packets: its own if it is not a burst. `guess`,
 * such as an earlier burst's answer, is tried first.
 */
size_t uet_dump_burst_stride(const struct uet_dump_frame *frame, size_t guess);

#endif
