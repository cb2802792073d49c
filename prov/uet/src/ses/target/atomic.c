/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks a peer's atomics and applies them, to a region or to a receive. */
#include "ses/target/target.h"

#include "ses/amo.h"
#include "ses/amo_memory.h"

uint8_t uet_atomic_check_update(const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	uint8_t code = uet_amo_check(req->amo.opcode, req->amo.datatype);
	size_t size = uet_amo_size(req->amo.datatype);

	if (code != UET_RC_OK)
		return code;
	if (req->amo.opcode == UET_AMO_READ ||
	    uet_amo_has_two_operands(req->amo.opcode))
		return UET_RC_AMO_UNSUPPORTED_OP;
	if (req->request_length % size || req->message_offset % size ||
	    arrival->data.len % size)
		return UET_RC_AMO_UNSUPPORTED_SIZE;
	return UET_RC_OK;
}

bool uet_atomic_update(struct uet_ses_user *user,
		       const struct uet_buffer *memory,
		       const struct uet_update *update,
		       const struct uet_net_piece *operands)
{
	size_t size = uet_amo_size(update->datatype);
	uint8_t in_host_order[UET_AMO_BLOCK_BYTES];
	struct uet_amo_block block = {.opcode = update->opcode,
				      .datatype = update->datatype,
				      .operand = in_host_order};
	struct uet_amo_memory target;
	bool ok = true;

	uet_amo_memory_begin(&target, user, memory);
	for (size_t done = 0; ok && done < operands->len; done += block.len) {
		block.offset = update->offset + done;
		block.len =
			UET_MIN(operands->len - done, sizeof(in_host_order));
		uet_amo_reorder(block.datatype, in_host_order,
				operands->base + done, block.len / size);
		ok = uet_amo_memory_apply(&target, &block);
	}
	uet_amo_memory_end(&target);
	return ok;
}

size_t uet_atomic_fetch_len(const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	size_t size = uet_amo_size(req->amo.datatype);
	bool may_hold_many = req->opcode == UET_SES_OP_FETCHING_ATOMIC &&
			     !uet_amo_has_two_operands(req->amo.opcode) &&
			     arrival->pdc && !uet_pdc_is_plain(arrival->pdc);

	return may_hold_many ? UET_MAX(arrival->data.len, size) : size;
}

uint8_t uet_atomic_check_fetch(const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_amo *amo = &arrival->req.amo;
	uint8_t code = uet_amo_check(amo->opcode, amo->datatype);
	size_t size = uet_amo_size(amo->datatype);
	size_t len = uet_atomic_fetch_len(arrival);
	bool has_data = !uet_amo_has_two_operands(amo->opcode) &&
			amo->opcode != UET_AMO_READ;

	if (code != UET_RC_OK)
		return code;
	if (arrival->req.ie)
		return UET_RC_INITIATOR_ERROR;
	if (size > UET_SES_AMO_OPERAND_LEN || len > UET_ACK_DATA_FETCHED ||
	    len % size || arrival->req.message_offset % size ||
	    (has_data && arrival->data.len != len))
		return UET_RC_AMO_UNSUPPORTED_SIZE;
	return UET_RC_OK;
}

uint8_t uet_atomic_fetch(struct uet_ses_ep *ep, const struct uet_buffer *memory,
			 size_t offset, const struct uet_pds_arrival *arrival,
			 struct uet_pds_reply *reply)
{
	const struct uet_ses_amo *amo = &arrival->req.amo;
	bool two = uet_amo_has_two_operands(amo->opcode), ok;
	size_t size = uet_amo_size(amo->datatype);
	size_t pad = UET_SES_AMO_OPERAND_LEN - size;
	size_t len = uet_atomic_fetch_len(arrival), count = len / size;
	uint8_t operand[UET_ACK_DATA_FETCHED];
	uint8_t compare[UET_SES_AMO_OPERAND_LEN] = {0};
	const struct uet_amo_block block = {.opcode = amo->opcode,
					    .datatype = amo->datatype,
					    .offset = offset,
					    .len = len,
					    .operand = operand,
					    .compare = compare,
					    .old = ep->ses->scratch};
	struct uet_amo_memory target;

	if (two)
		uet_amo_reorder(amo->datatype, compare,
				amo->compare_value + pad, 1);
	if (amo->opcode == UET_AMO_READ)
		memset(operand, 0, len);
	else
		uet_amo_reorder(amo->datatype, operand,
				two ? amo->swap_value + pad
				    : arrival->data.base,
				count);
	uet_amo_memory_begin(&target, ep->user, memory);
	ok = uet_amo_memory_apply(&target, &block);
	uet_amo_memory_end(&target);
	if (!ok)
		return UET_RC_HOST_UNSUCCESS_CMPL;
	uet_amo_reorder(amo->datatype, block.old, block.old, count);
	uet_reply_with_data(arrival, reply, block.old, len);
	return UET_RC_OK;
}
