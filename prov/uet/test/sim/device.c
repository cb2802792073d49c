/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The chunks of the rig's devices. A copy moves no byte until it has had its
 * time and is polled, so data that is used too soon or too late is wrong.
 */
#include "test/sim/rig.h"

#define MAX_COPIES 64

struct chunk {
	struct uet_chunk chunk;
	struct endpoint *owner; /* NULL while it is free */
	struct uet_span span;
	uint64_t due_ps;
	uint32_t copy_count;
	struct uet_chunk_copy copies[MAX_COPIES];
	uint8_t bytes[UET_CHUNK_BYTES];
};

static struct chunk chunks[RIG_MAX_HOSTS * RIG_MAX_ENDPOINTS * RIG_MAX_CHUNKS];

static struct endpoint *endpoint_of(struct uet_ses_user *user)
{
	return uet_container_of(user, struct endpoint, user);
}

static struct chunk *chunks_of(const struct endpoint *endpoint)
{
	const struct host *host = endpoint->host;

	return &chunks[((host - host->rig->hosts) * RIG_MAX_ENDPOINTS +
			(endpoint - host->endpoints)) *
		       RIG_MAX_CHUNKS];
}

static struct uet_chunk *take_chunk(struct uet_ses_user *user,
				    const struct uet_span *span)
{
	struct endpoint *endpoint = endpoint_of(user);

	for (uint32_t i = 0; i < endpoint->host->setup.chunks; i++) {
		struct chunk *chunk = &chunks_of(endpoint)[i];

		if (chunk->owner)
			continue;
		chunk->owner = endpoint;
		chunk->copy_count = 0;
		chunk->chunk.bytes = chunk->bytes;
		return &chunk->chunk;
	}
	return NULL;
}

static void start_copy(struct uet_ses_user *user, struct uet_chunk *taken,
		       const struct uet_span *span,
		       const struct uet_chunk_copy *copy)
{
	struct chunk *chunk = uet_container_of(taken, struct chunk, chunk);
	struct host *host = chunk->owner->host;

	rig_check(host->rig,
		  chunk->copy_count < MAX_COPIES &&
			  copy->chunk_offset + copy->len <= UET_CHUNK_BYTES,
		  "a chunk is overfull");
	chunk->span = *span;
	chunk->copies[chunk->copy_count++] = *copy;
	chunk->due_ps = uet_sim_now_ps(&host->rig->sim) + host->setup.copy_ps;
	chunk->owner->device_copies++;
}

static bool run_copy(struct chunk *chunk, const struct uet_chunk_copy *copy)
{
	uint8_t *bytes = chunk->bytes + copy->chunk_offset;

	if (!copy->to_device)
		return memory_copy_out(&chunk->span, copy->device_offset, bytes,
				       copy->len);
	chunk->owner->device_bytes_in += copy->len;
	return memory_copy_in(&chunk->span, copy->device_offset, bytes,
			      copy->len);
}

static enum uet_copy_state poll_chunk(struct uet_ses_user *user,
				      struct uet_chunk *taken, bool wait)
{
	struct chunk *chunk = uet_container_of(taken, struct chunk, chunk);
	bool copied = true;

	if (uet_sim_now_ps(&chunk->owner->host->rig->sim) < chunk->due_ps) {
		if (!wait)
			return UET_COPY_BUSY;
		chunk->owner->device_waits++;
	}
	for (uint32_t i = 0; i < chunk->copy_count; i++)
		copied &= run_copy(chunk, &chunk->copies[i]);
	chunk->copy_count = 0;
	return copied ? UET_COPY_DONE : UET_COPY_FAILED;
}

static void return_chunk(struct uet_ses_user *user, struct uet_chunk *taken)
{
	struct chunk *chunk = uet_container_of(taken, struct chunk, chunk);

	rig_check(endpoint_of(user)->host->rig,
		  chunk->owner == endpoint_of(user) && !chunk->copy_count,
		  "a chunk came back twice, or in mid-copy");
	chunk->owner = NULL;
}

void device_bind(struct endpoint *endpoint)
{
	endpoint->user.take_chunk = take_chunk;
	endpoint->user.start_copy = start_copy;
	endpoint->user.poll_chunk = poll_chunk;
	endpoint->user.return_chunk = return_chunk;
}

uint32_t device_reset(struct endpoint *endpoint)
{
	uint32_t held = 0;

	for (uint32_t i = 0; i < RIG_MAX_CHUNKS; i++) {
		held += !!chunks_of(endpoint)[i].owner;
		chunks_of(endpoint)[i].owner = NULL;
	}
	return held;
}

bool device_is_storing(const struct op *op)
{
	for (uint32_t i = 0; i < RIG_MAX_CHUNKS; i++) {
		const struct chunk *chunk = &chunks_of(op->owner)[i];

		for (size_t k = 0; k < UET_COUNT_OF(op->memory.spans); k++) {
			if (chunk->owner && chunk->span.base &&
			    chunk->span.base == op->memory.spans[k].base)
				return true;
		}
	}
	return false;
}
