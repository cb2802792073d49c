/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Where an operation's outbound data is: in the application's memory, or in a
 * copy if the application may reuse that memory as soon as the post returns.
 */
#include "ses/initiator/op.h"

#include <errno.h>

#include "ses/staging.h"

uint8_t *uet_op_alloc_copy(struct uet_op *op, union uet_op_copy *copy,
			   size_t len)
{
	struct uet_ses *ses = op->ses;

	if (len > UET_OP_INLINE_BYTES) {
		copy->allocated = len <= UET_INJECT_MAX
					  ? uet_pool_get(&ses->inject_buffers)
					  : ses->env->alloc(ses->env, len);
		if (!copy->allocated)
			return NULL;
	}
	op->copy_len = len;
	return uet_op_copy_bytes(op, copy);
}

void uet_op_free_copy(struct uet_op *op, union uet_op_copy *copy)
{
	if (op->copy_len > UET_INJECT_MAX)
		uet_free(op->ses->env, copy->allocated);
	else if (op->copy_len > UET_OP_INLINE_BYTES)
		uet_pool_put(&op->ses->inject_buffers, copy->allocated);
	op->copy_len = 0;
}

int uet_op_copy_in(struct uet_op *op, union uet_op_copy *copy,
		   const struct uet_buffer *from)
{
	uint8_t *bytes = uet_op_alloc_copy(op, copy, op->len);

	if (!bytes)
		return -ENOMEM;
	return uet_buffer_read(op->ep->user, from, 0, bytes, op->len) ? 0
								      : -EIO;
}

int uet_op_set_source(struct uet_op *op, const struct uet_buffer *source)
{
	if (!(op->flags & UET_TX_INJECT)) {
		uet_buffer_assign(&op->buffer, source);
		return 0;
	}
	return op->len > UET_COPY_MAX ? -EMSGSIZE
				      : uet_op_copy_in(op, &op->copy, source);
}

const struct uet_buffer *uet_op_source(struct uet_op *op,
				       struct uet_buffer *room)
{
	if (!op->copy_len)
		return &op->buffer;
	room->count = 1;
	room->spans[0] = (struct uet_span){
		.base = uet_op_copy_bytes(op, &op->copy), .len = op->copy_len};
	return room;
}

void uet_op_void_source(struct uet_op *op)
{
	if (!op->copy_len)
		op->buffer.count = 0;
}

void uet_op_copy_source(struct uet_op *op)
{
	struct uet_buffer source;

	if (op->copy_len)
		return;
	uet_buffer_assign(&source, &op->buffer);
	if (op->len > UET_COPY_MAX || uet_op_copy_in(op, &op->copy, &source))
		uet_op_free_copy(op, &op->copy);
	uet_op_void_source(op);
}

bool uet_op_source_is_ready(struct uet_op *op, uint64_t offset, size_t len)
{
	const struct uet_transfer transfer = {op->ep, (uintptr_t) op,
					      &op->buffer};

	return uet_staging_fetch(&transfer, offset, len);
}

void uet_op_add_source_data(struct uet_op *op,
			    const struct uet_pds_slice *slice,
			    struct uet_ses_req *req,
			    struct uet_pds_content *content)
{
	const struct uet_transfer transfer = {op->ep, (uintptr_t) op,
					      &op->buffer};

	if (op->copy_len) {
		content->data = (struct uet_net_piece){
			uet_op_copy_bytes(op, &op->copy) + slice->offset,
			slice->len};
		content->data_stays = true;
	} else if (!uet_staging_gather(&transfer, slice->offset, slice->len,
				       content)) {
		op->cause = UET_CAUSE_DEVICE_COPY;
		op->msg.cut_short = true;
		req->ie = true;
	}
}
