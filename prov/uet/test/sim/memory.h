/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The buffers of a test's application, on the host or on a pretend device. */
#ifndef UET_TEST_SIM_MEMORY_H
#define UET_TEST_SIM_MEMORY_H

#include "ses/ses.h"

#define PATTERN_MAX_LEN (4 * UET_MIB)
/* What a buffer holds until something is written to it. */
#define BLANK 0xee

enum place {
	ON_HOST,
	/* Its addresses fault, so only the copy callbacks get through. */
	ON_DEVICE,
	/* No memory at all: reads give a pattern, and writes must match it. */
	ON_GENERATOR,
	ON_BROKEN_DEVICE, /* every copy fails */
};

struct shape {
	size_t len;
	uint32_t spans; /* 0 means 1 */
	enum place place;
};

/* Bytes that differ for each id from the first eight on. */
const uint8_t *pattern(uint32_t id);

/* Each span is an allocation of its own, blank, and unlike its neighbours. */
void memory_alloc(struct uet_buffer *memory, struct shape shape);
/* Spoils the bytes first, so that a late use shows even without ASan. */
void memory_free(struct uet_buffer *memory);
size_t memory_len(const struct uet_buffer *memory);
struct uet_buffer memory_slice(const struct uet_buffer *memory, size_t offset,
			       size_t len);
void memory_write(const struct uet_buffer *memory, const uint8_t *from);
void memory_read(const struct uet_buffer *memory, size_t offset, uint8_t *to,
		 size_t len);
/* With `bytes` NULL: whether the range is blank. */
bool memory_holds(const struct uet_buffer *memory, size_t offset,
		  const uint8_t *bytes, size_t len);

/* False for a broken device, and for wrong bytes to a generator. */
bool memory_copy_in(const struct uet_span *span, size_t offset,
		    const uint8_t *from, size_t len);
bool memory_copy_out(const struct uet_span *span, size_t offset, uint8_t *to,
		     size_t len);

#endif
