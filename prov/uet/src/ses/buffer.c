/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Copies to and from a buffer's spans, in host or device memory. */
#include "ses/buffer.h"

const struct uet_span *uet_buffer_locate(const struct uet_buffer *buffer,
					 size_t *offset)
{
	for (uint32_t i = 0; i < buffer->count; i++) {
		if (*offset < buffer->spans[i].len)
			return &buffer->spans[i];
		*offset -= buffer->spans[i].len;
	}
	return NULL;
}

uint8_t *uet_buffer_direct(const struct uet_buffer *buffer, size_t offset,
			   size_t len)
{
	const struct uet_span *span = uet_buffer_locate(buffer, &offset);

	if (!span || span->device_kind || len > span->len - offset)
		return NULL;
	return span->base + offset;
}

size_t uet_buffer_direct_len(const struct uet_buffer *buffer, size_t offset)
{
	const struct uet_span *span = uet_buffer_locate(buffer, &offset);

	return span && !span->device_kind ? span->len - offset : 0;
}

bool uet_buffer_read(struct uet_ses_user *user, const struct uet_buffer *buffer,
		     size_t offset, uint8_t *to, size_t len)
{
	for (size_t done = 0, step; done < len; done += step) {
		size_t at = offset + done;
		const struct uet_span *span = uet_buffer_locate(buffer, &at);

		if (!span)
			return false;
		step = UET_MIN(len - done, span->len - at);
		if (!span->device_kind)
			memcpy(to + done, span->base + at, step);
		else if (!user->copy_from_device(user, span, at, to + done,
						 step))
			return false;
	}
	return true;
}

bool uet_buffer_write(struct uet_ses_user *user,
		      const struct uet_buffer *buffer, size_t offset,
		      const uint8_t *from, size_t len)
{
	for (size_t done = 0, step; done < len; done += step) {
		size_t at = offset + done;
		const struct uet_span *span = uet_buffer_locate(buffer, &at);

		if (!span)
			return false;
		step = UET_MIN(len - done, span->len - at);
		if (!span->device_kind)
			uet_place_bytes(span->base + at, from + done, step);
		else if (!user->copy_to_device(user, span, at, from + done,
					       step))
			return false;
	}
	return true;
}
