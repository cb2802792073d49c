/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Moves the data of device memory in chunks, while packets come and go. A copy
 * for each packet would cost far more than the packet. Private to SES.
 *
 * Outbound chunks are fetched ahead of the packets that need them. Inbound ones
 * are filled by packets, and stored when they are full. Whatever finds no chunk
 * is copied directly, so a lack of chunks costs only time.
 */
#ifndef UET_SES_STAGING_H
#define UET_SES_STAGING_H

#include "ses/context.h"

/* The data of one operation or message, on its way from or to a buffer. */
struct uet_transfer {
	struct uet_ses_ep *ep;
	uintptr_t id; /* the address of its owner, which must drop it */
	const struct uet_buffer *buffer;
};

/* Fetches this range and some more. False while the range is on its way. */
bool uet_staging_fetch(const struct uet_transfer *transfer, size_t offset,
		       size_t len);
/* Makes a packet's data of this range. False if a device copy failed. */
bool uet_staging_gather(const struct uet_transfer *transfer, size_t offset,
			size_t len, struct uet_pds_content *content);
/* As uet_buffer_write(), but the device has the bytes only after the next. */
bool uet_staging_write(const struct uet_transfer *transfer, size_t offset,
		       const uint8_t *from, size_t len);

enum uet_copy_state uet_staging_finish_slowly(struct uet_ses *ses, uintptr_t id,
					      bool wait);
void uet_staging_drop_slowly(struct uet_ses *ses, uintptr_t id);

/* Stores what has been written. Unless that is busy, the transfer is dropped.
 */
static inline enum uet_copy_state uet_staging_finish(struct uet_ses *ses,
						     uintptr_t id, bool wait)
{
	return uet_likely(uet_list_empty(&ses->staged))
		       ? UET_COPY_DONE
		       : uet_staging_finish_slowly(ses, id, wait);
}

/* From here on its buffer is not touched. Unstored bytes are lost. */
static inline void uet_staging_drop(struct uet_ses *ses, uintptr_t id)
{
	if (uet_unlikely(!uet_list_empty(&ses->staged)))
		uet_staging_drop_slowly(ses, id);
}

void uet_staging_drop_all(struct uet_ses_ep *ep);

#endif
