/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What writes, reads, atomics and pulls share. Private to SES. */
#ifndef UET_SES_INITIATOR_RMA_H
#define UET_SES_INITIATOR_RMA_H

#include "ses/initiator/op.h"

/* rma.c */
/*
 * Sets the lane of a write, read or atomic. It is ordered if the endpoint has
 * this `order` bit, and otherwise of `bulk_class` if it fills several packets.
 * It may use RUDI only if `shared` has that feature.
 */
void uet_rma_choose_lane(struct uet_op *op, enum uet_order order,
			 enum uet_lane_class bulk_class, uint32_t shared);
/* Sets the opcode, or our `long_opcode` if the length needs more than 32 bits.
 */
void uet_rma_set_opcode(const struct uet_op *op, struct uet_ses_req *req,
			uint8_t opcode, uint8_t long_opcode);
/* The choose_short_header() of writes and of atomics that fetch nothing. */
uint8_t uet_rma_choose_short_header(const struct uet_op *op,
				    struct uet_ses_req *req);

/* read.c: the steps that a pull takes too */
void uet_read_plan_message(struct uet_op *op, struct uet_read_op *read,
			   uint16_t stride);
/* `hint` is UET_HINT_UNRECEIVED or 0. */
void uet_read_fill_header(const struct uet_op *op,
			  const struct uet_read_op *read, uint32_t hint,
			  struct uet_ses_req *req);
/* Whether returned data should be placed. If not, the read may be gone. */
bool uet_read_admit_data(struct uet_op *op, uint64_t offset, size_t len);
/* Counts admitted data, or fails if it was not `placed`. The read may be gone.
 */
void uet_read_count_data(struct uet_op *op, struct uet_read_op *read,
			 size_t len, bool placed);

#endif
