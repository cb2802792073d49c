/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens a GPU, and copies through its streams and its pinned chunks. */
#include "mem/device.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "mem/gpu_calls.h"

/*
 * Its streams are our own, so that no copy waits for the application's kernels.
 * All is made at the start, since pinning memory may wait for those too.
 */
struct uet_device {
	struct uet_gpu_calls calls;
	int handle;
	struct uet_gpu_context *context; /* its primary one, retained */
	struct uet_gpu_stream *stream;	 /* for copies that are waited for */
	uint8_t *pinned;
	_Atomic uint32_t free_chunks; /* a bit for each */
	struct uet_device_chunk chunks[UET_DEVICE_CHUNKS];
};

_Static_assert(UET_DEVICE_CHUNKS == 32, "free_chunks has a bit for each");

/* Any thread may be the one to copy, so each call enters the context. */
static bool enter(const struct uet_device *device)
{
	return !device->calls.push(device->context);
}

static void leave(const struct uet_device *device)
{
	struct uet_gpu_context *popped;

	device->calls.pop(&popped);
}

static bool make_chunks(struct uet_device *device)
{
	const struct uet_gpu_calls *calls = &device->calls;

	if (calls->stream_create(&device->stream,
				 UET_GPU_STREAM_NON_BLOCKING) ||
	    calls->pinned_alloc(&device->pinned,
				UET_DEVICE_CHUNKS * UET_CHUNK_BYTES,
				UET_GPU_HOST_PORTABLE))
		return false;
	for (size_t i = 0; i < UET_DEVICE_CHUNKS; i++) {
		struct uet_device_chunk *chunk = &device->chunks[i];

		chunk->chunk.bytes = device->pinned + i * UET_CHUNK_BYTES;
		chunk->device = device;
		if (calls->stream_create(&chunk->stream,
					 UET_GPU_STREAM_NON_BLOCKING))
			return false;
	}
	device->free_chunks = UINT32_MAX;
	return true;
}

static bool start(struct uet_device *device, uint32_t ordinal)
{
	bool made;

	if (device->calls.device_get(&device->handle, (int) ordinal) ||
	    device->calls.retain(&device->context, device->handle) ||
	    !enter(device))
		return false;
	made = make_chunks(device);
	leave(device);
	return made;
}

int uet_device_open(enum fi_hmem_iface iface, uint32_t ordinal,
		    struct uet_device **device, char why[UET_DEVICE_WHY_LEN])
{
	struct uet_device *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	if (!uet_gpu_calls_load(&made->calls, iface, why)) {
		free(made);
		return -ENOSYS;
	}
	if (!start(made, ordinal)) {
		snprintf(why, UET_DEVICE_WHY_LEN,
			 "cannot open GPU %u, or pin %d MiB for it", ordinal,
			 (int) (UET_DEVICE_CHUNKS * UET_CHUNK_BYTES / UET_MIB));
		uet_device_close(made);
		return -ENODEV;
	}
	*device = made;
	return 0;
}

void uet_device_close(struct uet_device *device)
{
	const struct uet_gpu_calls *calls = &device->calls;

	if (device->context && enter(device)) {
		for (size_t i = 0; i < UET_DEVICE_CHUNKS; i++) {
			if (device->chunks[i].stream)
				calls->stream_destroy(device->chunks[i].stream);
		}
		if (device->stream)
			calls->stream_destroy(device->stream);
		if (device->pinned)
			calls->pinned_free(device->pinned);
		leave(device);
	}
	if (device->context)
		calls->release(device->handle);
	free(device);
}

void uet_device_order_copies(const struct uet_device *device,
			     const uint8_t *address)
{
	static const unsigned int on = 1;
	const struct uet_gpu_calls *calls = &device->calls;
	unsigned int flags;

	if (!calls->pointer_set || !enter(device))
		return;
	/* Memory from cuMemCreate() takes this only for its whole context. */
	if (calls->pointer_set(&on, UET_GPU_POINTER_SYNC_MEMOPS, address) &&
	    calls->context_get_flags && calls->context_set_flags &&
	    !calls->context_get_flags(&flags))
		calls->context_set_flags(flags | UET_GPU_CONTEXT_SYNC_MEMOPS);
	leave(device);
}

bool uet_device_copy(const struct uet_device *device, uint8_t *to,
		     const uint8_t *from, size_t len, bool to_device)
{
	const struct uet_gpu_calls *calls = &device->calls;
	bool copied;

	if (!enter(device))
		return false;
	copied = !(to_device ? calls->upload : calls->download)(
			 to, from, len, device->stream) &&
		 !calls->stream_wait(device->stream);
	leave(device);
	return copied;
}

struct uet_device_chunk *uet_device_take_chunk(struct uet_device *device)
{
	uint32_t bits = device->free_chunks;

	while (bits && !atomic_compare_exchange_weak(&device->free_chunks,
						     &bits, bits & (bits - 1)))
		;
	return bits ? &device->chunks[__builtin_ctz(bits)] : NULL;
}

void uet_device_return_chunk(struct uet_device_chunk *chunk)
{
	struct uet_device *device = chunk->device;

	chunk->failed = false;
	device->free_chunks |= UINT32_C(1) << (chunk - device->chunks);
}

void uet_device_start_copy(struct uet_device_chunk *chunk, uint8_t *buffer,
			   const struct uet_chunk_copy *copy)
{
	const struct uet_gpu_calls *calls = &chunk->device->calls;
	uint8_t *near = chunk->chunk.bytes + copy->chunk_offset;
	uint8_t *far = buffer + copy->device_offset;

	if (!enter(chunk->device)) {
		chunk->failed = true;
		return;
	}
	if (copy->to_device
		    ? calls->upload(far, near, copy->len, chunk->stream)
		    : calls->download(near, far, copy->len, chunk->stream))
		chunk->failed = true;
	leave(chunk->device);
}

enum uet_copy_state uet_device_poll_chunk(const struct uet_device_chunk *chunk,
					  bool wait)
{
	const struct uet_gpu_calls *calls = &chunk->device->calls;
	int result;

	if (!enter(chunk->device))
		return UET_COPY_FAILED;
	result = (wait ? calls->stream_wait
		       : calls->stream_query)(chunk->stream);
	leave(chunk->device);
	if (result == UET_GPU_NOT_READY && !wait)
		return UET_COPY_BUSY;
	return result || chunk->failed ? UET_COPY_FAILED : UET_COPY_DONE;
}
