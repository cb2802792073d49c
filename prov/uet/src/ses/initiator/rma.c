/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The choice of lane and header for operations on a peer's memory region. */
#include "ses/initiator/rma.h"

/* Every path carries a response with this much data. */
#define SURE_READ_LEN 256

/*
 * RUDI may deliver a packet twice, and can report nothing to the target. The
 * target keeps no state, so it cannot fit its responses to the path's MTU.
 */
static bool may_use_rudi(const struct uet_op *op, bool reads, uint32_t shared)
{
	if (reads && op->vendor && op->len > SURE_READ_LEN)
		return false;
	return (shared & UET_FEATURE_RUDI) && op->len <= UET_MESSAGE_MAX &&
	       (op->flags & (UET_TX_KEY_HINTS | UET_TX_DATA)) ==
		       UET_TX_KEY_HINTS &&
	       (op->match_bits & UET_KEY_IDEMPOTENT);
}

void uet_rma_choose_lane(struct uet_op *op, enum uet_order order,
			 enum uet_lane_class bulk_class, uint32_t shared)
{
	bool bulk = op->len > op->ses->payload_mtu;

	if (op->ep->config.order & UET_ORDER_MIXED)
		uet_op_set_lane(op, UET_LANE_SENDS, UET_MODE_ROD);
	else if (op->ep->config.order & order)
		uet_op_set_lane(op, UET_LANE_ORDERED, UET_MODE_ROD);
	else if (may_use_rudi(op, bulk_class == UET_LANE_READS, shared))
		uet_op_set_lane(op, UET_LANE_RUDI, UET_MODE_RUDI);
	else
		uet_op_set_lane(op, bulk ? bulk_class : UET_LANE_SMALL,
				UET_MODE_RUD);
}

void uet_rma_set_opcode(const struct uet_op *op, struct uet_ses_req *req,
			uint8_t opcode, uint8_t long_opcode)
{
	req->opcode = opcode;
	if (uet_unlikely(op->len > UET_MESSAGE_MAX)) {
		req->opcode = long_opcode;
		req->ri_generation = (uint64_t) op->len >> 32;
	}
}

uint8_t uet_rma_choose_short_header(const struct uet_op *op,
				    struct uet_ses_req *req)
{
	if (req->hd)
		return UET_NEXT_HDR_REQUEST_STD;
	if ((op->flags & (UET_TX_KEY_HINTS | UET_TX_TO_TAG)) !=
		    UET_TX_KEY_HINTS ||
	    (op->match_bits & ~(uint64_t) UET_KEY_INDEX_MASK) !=
		    UET_KEY_OPTIMIZED)
		return UET_NEXT_HDR_REQUEST_MEDIUM;
	req->resource_index = op->match_bits & UET_KEY_INDEX_MASK;
	return UET_NEXT_HDR_REQUEST_SMALL;
}
