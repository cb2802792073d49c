/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/sim/memory.h"

#include <stdlib.h>

#include "sim/sim.h"

#define PATTERN_IDS 65536
/* No processor maps an address with this bit. */
#define DEVICE_BIT ((uintptr_t) 1 << 62)
/* A generator stamps one byte in this many: a prime, to fall on no grid. */
#define STAMP_STRIDE 509

const uint8_t *pattern(uint32_t id)
{
	static uint64_t words[PATTERN_MAX_LEN / 8 + PATTERN_IDS];

	if (!words[0]) {
		for (size_t i = 0; i < UET_COUNT_OF(words); i++)
			words[i] = uet_mix(i + 1);
	}
	return (const uint8_t *) &words[id % PATTERN_IDS];
}

static uint8_t *real(const struct uet_span *span)
{
	return (uint8_t *) ((uintptr_t) span->base & ~DEVICE_BIT);
}

void memory_alloc(struct uet_buffer *memory, struct shape shape)
{
	size_t at = 0;

	*memory = (struct uet_buffer){.count = UET_MAX(shape.spans, 1)};
	for (uint32_t i = 0; i < memory->count; i++) {
		size_t left = shape.len - at;
		size_t len = i + 1 == memory->count
				     ? left
				     : uet_mix(shape.len + i) % (left + 1);
		uintptr_t base = at;

		if (shape.place != ON_GENERATOR)
			base = (uintptr_t) memset(uet_sim_zalloc(len), BLANK,
						  len);
		if (shape.place != ON_HOST)
			base |= DEVICE_BIT;
		memory->spans[i] = (struct uet_span){(uint8_t *) base, len,
						     shape.place, 0};
		at += len;
	}
}

void memory_free(struct uet_buffer *memory)
{
	for (uint32_t i = 0; i < memory->count; i++) {
		const struct uet_span *span = &memory->spans[i];

		if (span->device_kind == ON_GENERATOR)
			continue;
		explicit_bzero(real(span), span->len);
		free(real(span));
	}
	memory->count = 0;
}

size_t memory_len(const struct uet_buffer *memory)
{
	size_t len = 0;

	for (uint32_t i = 0; i < memory->count; i++)
		len += memory->spans[i].len;
	return len;
}

struct uet_buffer memory_slice(const struct uet_buffer *memory, size_t offset,
			       size_t len)
{
	struct uet_buffer slice = {0};

	for (uint32_t i = 0; i < memory->count && len; i++) {
		struct uet_span span = memory->spans[i];

		if (offset >= span.len) {
			offset -= span.len;
			continue;
		}
		span.base = (uint8_t *) ((uintptr_t) span.base + offset);
		span.len = UET_MIN(span.len - offset, len);
		slice.spans[slice.count++] = span;
		len -= span.len;
		offset = 0;
	}
	return slice;
}

void memory_write(const struct uet_buffer *memory, const uint8_t *from)
{
	for (uint32_t i = 0; i < memory->count; i++) {
		const struct uet_span *span = &memory->spans[i];

		if (span->device_kind == ON_GENERATOR)
			return;
		memcpy(real(span), from, span->len);
		from += span->len;
	}
}

void memory_read(const struct uet_buffer *memory, size_t offset, uint8_t *to,
		 size_t len)
{
	struct uet_buffer slice = memory_slice(memory, offset, len);

	for (uint32_t i = 0; i < slice.count; i++)
		to = mempcpy(to, real(&slice.spans[i]), slice.spans[i].len);
}

bool memory_holds(const struct uet_buffer *memory, size_t offset,
		  const uint8_t *bytes, size_t len)
{
	struct uet_buffer slice = memory_slice(memory, offset, len);
	size_t at = 0;

	for (uint32_t i = 0; i < slice.count; i++) {
		const uint8_t *held = real(&slice.spans[i]);
		size_t part = slice.spans[i].len;

		if (bytes ? memcmp(held, bytes + at, part) != 0
			  : held[0] != BLANK ||
				    memcmp(held, held + 1, part - 1) != 0)
			return false;
		at += part;
	}
	return at == len;
}

/* How far into the copy its first stamp lies; `position` is the copy's own. */
static size_t first_stamp(uintptr_t position)
{
	return (STAMP_STRIDE - position % STAMP_STRIDE) % STAMP_STRIDE;
}

static bool reaches(const struct uet_span *span, size_t offset, size_t len)
{
	return span->device_kind != ON_BROKEN_DEVICE && offset <= span->len &&
	       len <= span->len - offset;
}

bool memory_copy_in(const struct uet_span *span, size_t offset,
		    const uint8_t *from, size_t len)
{
	uintptr_t position = (uintptr_t) real(span) + offset;

	if (!reaches(span, offset, len))
		return false;
	if (span->device_kind != ON_GENERATOR) {
		memcpy(real(span) + offset, from, len);
		return true;
	}
	for (size_t i = first_stamp(position); i < len; i += STAMP_STRIDE) {
		if (from[i] != (uint8_t) uet_mix(position + i))
			return false;
	}
	return true;
}

bool memory_copy_out(const struct uet_span *span, size_t offset, uint8_t *to,
		     size_t len)
{
	uintptr_t position = (uintptr_t) real(span) + offset;

	if (!reaches(span, offset, len))
		return false;
	if (span->device_kind != ON_GENERATOR) {
		memcpy(to, real(span) + offset, len);
		return true;
	}
	for (size_t i = first_stamp(position); i < len; i += STAMP_STRIDE)
		to[i] = (uint8_t) uet_mix(position + i);
	return true;
}
