/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Chooses, element by element, between the CPU's atomics and the lock. */
#include "ses/amo_memory.h"

#include "ses/amo.h"
#include "ses/buffer.h"

static bool adjoin(const struct uet_span *first, const struct uet_span *second)
{
	return !first->device_kind && !second->device_kind &&
	       first->base + first->len == second->base;
}

/*
 * An element across two adjoining spans is an ordinary one to a process that
 * registered the same bytes in one piece, so it has to be one here too.
 */
void uet_amo_memory_begin(struct uet_amo_memory *memory,
			  struct uet_ses_user *user,
			  const struct uet_buffer *buffer)
{
	struct uet_span *spans = memory->buffer.spans;
	uint32_t count = 0;

	for (uint32_t i = 0; i < buffer->count; i++) {
		const struct uet_span *span = &buffer->spans[i];

		if (count && adjoin(&spans[count - 1], span))
			spans[count - 1].len += span->len;
		else if (span->len)
			spans[count++] = *span;
	}
	memory->buffer.count = count;
	memory->user = user;
	memory->locked = false;
}

void uet_amo_memory_end(struct uet_amo_memory *memory)
{
	if (uet_unlikely(memory->locked))
		memory->user->lock_atomics(memory->user, false);
}

static bool lock(struct uet_amo_memory *memory)
{
	if (!memory->locked)
		memory->locked = memory->user->lock_atomics(memory->user, true);
	return memory->locked;
}

static void calculate(const struct uet_amo_block *block, size_t size,
		      uint8_t *target)
{
	uet_amo_apply(block->opcode, block->datatype, target, block->operand,
		      block->compare, block->old, block->len / size);
}

/* What did not change is not stored: the memory may be read-only. */
static bool apply_to_copy(struct uet_amo_memory *memory,
			  const struct uet_amo_block *run, size_t size)
{
	uint8_t before[UET_AMO_BLOCK_BYTES], after[UET_AMO_BLOCK_BYTES];

	if (!lock(memory) || !uet_buffer_read(memory->user, &memory->buffer,
					      run->offset, before, run->len))
		return false;
	memcpy(after, before, run->len);
	calculate(run, size, after);
	return !memcmp(after, before, run->len) ||
	       uet_buffer_write(memory->user, &memory->buffer, run->offset,
				after, run->len);
}

/* A run is whole elements within one span, or one element across several. */
static bool apply_run(struct uet_amo_memory *memory,
		      const struct uet_amo_block *run, size_t size)
{
	uint8_t *direct =
		uet_buffer_direct(&memory->buffer, run->offset, run->len);

	if (uet_unlikely(!direct))
		return apply_to_copy(memory, run, size);
	if (!uet_amo_is_lock_free(direct, size) && !lock(memory))
		return false;
	calculate(run, size, direct);
	return true;
}

static size_t left_in_span(const struct uet_buffer *buffer, size_t offset)
{
	size_t end = 0;

	for (uint32_t i = 0; i < buffer->count && end <= offset; i++)
		end += buffer->spans[i].len;
	return end > offset ? end - offset : 0;
}

bool uet_amo_memory_apply(struct uet_amo_memory *memory,
			  const struct uet_amo_block *block)
{
	size_t size = uet_amo_size(block->datatype);
	struct uet_amo_block run = *block;

	for (size_t done = 0; done < block->len; done += run.len) {
		size_t left;

		run.offset = block->offset + done;
		left = left_in_span(&memory->buffer, run.offset);
		run.len = block->len - done;
		if (uet_unlikely(left < run.len))
			run.len = UET_MAX(left - left % size, size);
		run.operand = block->operand + done;
		run.compare = block->compare ? block->compare + done : NULL;
		run.old = block->old ? block->old + done : NULL;
		if (!apply_run(memory, &run, size))
			return false;
	}
	return true;
}
