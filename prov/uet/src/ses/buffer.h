/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The only way in which SES touches the application's memory. */
#ifndef UET_SES_BUFFER_H
#define UET_SES_BUFFER_H

#include "ses/ses.h"

static inline size_t uet_buffer_len(const struct uet_buffer *buffer)
{
	size_t len = 0;

	for (uint32_t i = 0; i < buffer->count; i++)
		len += buffer->spans[i].len;
	return len;
}

static inline void uet_buffer_assign(struct uet_buffer *to,
				     const struct uet_buffer *from)
{
	to->count = from->count;
	for (uint32_t i = 0; i < from->count; i++)
		to->spans[i] = from->spans[i];
}

/* PDS may have put a packet's data in its place already: see `find_place`. */
static inline void uet_place_bytes(uint8_t *to, const uint8_t *from, size_t len)
{
	if (len && to != from)
		memcpy(to, from, len);
}

static inline bool uet_buffer_has_device(const struct uet_buffer *buffer)
{
	for (uint32_t i = 0; i < buffer->count; i++)
		if (uet_unlikely(buffer->spans[i].device_kind))
			return true;
	return false;
}

/* The span that holds *offset, which becomes an offset into it; or NULL. */
const struct uet_span *uet_buffer_locate(const struct uet_buffer *buffer,
					 size_t *offset);
/* The bytes themselves, if they lie in one span of host memory; else NULL. */
uint8_t *uet_buffer_direct(const struct uet_buffer *buffer, size_t offset,
			   size_t len);
/* How many bytes from `offset` lie in one span of host memory. */
size_t uet_buffer_direct_len(const struct uet_buffer *buffer, size_t offset);
/* False if a device copy fails, or the buffer ends too soon. */
bool uet_buffer_read(struct uet_ses_user *user, const struct uet_buffer *buffer,
		     size_t offset, uint8_t *to, size_t len);
bool uet_buffer_write(struct uet_ses_user *user,
		      const struct uet_buffer *buffer, size_t offset,
		      const uint8_t *from, size_t len);

#endif
