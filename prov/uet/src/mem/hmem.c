/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Chooses who copies device memory: the application's functions, or a GPU. */
#include "mem/hmem.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>

void uet_hmem_fini(struct uet_hmem *hmem)
{
	while (hmem->devices) {
		struct uet_hmem_device *entry = hmem->devices;

		hmem->devices = entry->next;
		uet_device_close(entry->device);
		free(entry);
	}
}

int uet_hmem_override(struct uet_hmem *hmem,
		      const struct fi_hmem_override_ops *ops)
{
	if (ops && (ops->size < sizeof(*ops) || !ops->copy_from_hmem_iov ||
		    !ops->copy_to_hmem_iov))
		return -EINVAL;
	hmem->override = ops ? *ops : (struct fi_hmem_override_ops){0};
	return 0;
}

struct uet_device *uet_hmem_find(const struct uet_hmem *hmem,
				 const struct uet_hmem_buffer *buffer)
{
	for (const struct uet_hmem_device *at = hmem->devices; at;
	     at = at->next) {
		if (at->iface == buffer->iface && at->ordinal == buffer->device)
			return at->device;
	}
	return NULL;
}

bool uet_hmem_write(const struct uet_hmem *hmem,
		    const struct uet_hmem_buffer *buffer, size_t offset,
		    const uint8_t *from, size_t len)
{
	const struct uet_device *device = uet_hmem_find(hmem, buffer);
	struct iovec iov = {buffer->base, buffer->len};

	if (uet_hmem_is_overridden(hmem))
		return hmem->override.copy_to_hmem_iov(
			       buffer->iface, buffer->device, &iov, 1, offset,
			       from, len) == (ssize_t) len;
	return device &&
	       uet_device_copy(device, buffer->base + offset, from, len, true);
}

bool uet_hmem_read(const struct uet_hmem *hmem,
		   const struct uet_hmem_buffer *buffer, size_t offset,
		   uint8_t *to, size_t len)
{
	const struct uet_device *device = uet_hmem_find(hmem, buffer);
	struct iovec iov = {buffer->base, buffer->len};

	if (uet_hmem_is_overridden(hmem))
		return hmem->override.copy_from_hmem_iov(
			       to, len, buffer->iface, buffer->device, &iov, 1,
			       offset) == (ssize_t) len;
	return device &&
	       uet_device_copy(device, to, buffer->base + offset, len, false);
}

static struct uet_device_chunk *whole_of(struct uet_chunk *chunk)
{
	return uet_container_of(chunk, struct uet_device_chunk, chunk);
}

static struct uet_device_chunk *take_plain_chunk(struct uet_hmem *hmem)
{
	struct uet_device_chunk *chunk =
		hmem->override_chunks < UET_DEVICE_CHUNKS
			? malloc(sizeof(*chunk) + UET_CHUNK_BYTES)
			: NULL;

	if (!chunk)
		return NULL;
	*chunk = (struct uet_device_chunk){.chunk.bytes =
						   (uint8_t *) (chunk + 1)};
	hmem->override_chunks++;
	return chunk;
}

struct uet_chunk *uet_hmem_take_chunk(struct uet_hmem *hmem,
				      const struct uet_hmem_buffer *buffer)
{
	struct uet_device *device = uet_hmem_find(hmem, buffer);
	struct uet_device_chunk *chunk = NULL;

	if (uet_hmem_is_overridden(hmem))
		chunk = take_plain_chunk(hmem);
	else if (device)
		chunk = uet_device_take_chunk(device);
	return chunk ? &chunk->chunk : NULL;
}

void uet_hmem_start_copy(const struct uet_hmem *hmem, struct uet_chunk *chunk,
			 const struct uet_hmem_buffer *buffer,
			 const struct uet_chunk_copy *copy)
{
	struct uet_device_chunk *whole = whole_of(chunk);
	uint8_t *bytes = chunk->bytes + copy->chunk_offset;

	if (whole->device)
		uet_device_start_copy(whole, buffer->base, copy);
	else if (copy->to_device)
		whole->failed |= !uet_hmem_write(
			hmem, buffer, copy->device_offset, bytes, copy->len);
	else
		whole->failed |= !uet_hmem_read(
			hmem, buffer, copy->device_offset, bytes, copy->len);
}

enum uet_copy_state uet_hmem_poll_chunk(struct uet_chunk *chunk, bool wait)
{
	const struct uet_device_chunk *whole = whole_of(chunk);

	if (whole->device)
		return uet_device_poll_chunk(whole, wait);
	return whole->failed ? UET_COPY_FAILED : UET_COPY_DONE;
}

void uet_hmem_return_chunk(struct uet_hmem *hmem, struct uet_chunk *chunk)
{
	struct uet_device_chunk *whole = whole_of(chunk);

	if (whole->device) {
		uet_device_return_chunk(whole);
		return;
	}
	hmem->override_chunks--;
	free(whole);
}
