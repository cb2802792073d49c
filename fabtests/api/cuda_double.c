/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A stand-in for the CUDA driver. Its device memory is mapped without access,
 * so only the copy calls reach it, and these need a current context.
 */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SPACE ((size_t) 256 << 20)
#define DRIVER_CALL(name, ...)                                        \
	__attribute__((visibility("default"))) int name(__VA_ARGS__); \
	int name(__VA_ARGS__)

enum {
	SUCCESS = 0,
	INVALID_VALUE = 1,
	OUT_OF_MEMORY = 2,
	NOT_INITIALIZED = 3,
	INVALID_DEVICE = 101,
	INVALID_CONTEXT = 201,
};

static uint8_t *visible, *real;
static atomic_size_t used;
static char primary_context;
static _Thread_local int pushed;

DRIVER_CALL(cuInit, unsigned int flags)
{
	const int kind = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

	if (!visible) {
		visible = mmap(NULL, SPACE, PROT_NONE, kind, -1, 0);
		real = mmap(NULL, SPACE, PROT_READ | PROT_WRITE, kind, -1, 0);
	}
	return visible == MAP_FAILED || real == MAP_FAILED ? OUT_OF_MEMORY
							   : SUCCESS;
}

DRIVER_CALL(cuDeviceGet, int *device, int ordinal)
{
	*device = ordinal;
	return ordinal ? INVALID_DEVICE : SUCCESS;
}

DRIVER_CALL(cuDevicePrimaryCtxRetain, void **context, int device)
{
	if (!visible)
		return NOT_INITIALIZED;
	*context = &primary_context;
	return device ? INVALID_DEVICE : SUCCESS;
}

DRIVER_CALL(cuDevicePrimaryCtxRelease_v2, int device)
{
	return device ? INVALID_DEVICE : SUCCESS;
}

DRIVER_CALL(cuCtxPushCurrent_v2, void *context)
{
	if (context != &primary_context)
		return INVALID_CONTEXT;
	pushed++;
	return SUCCESS;
}

DRIVER_CALL(cuCtxPopCurrent_v2, void **context)
{
	if (!pushed)
		return INVALID_CONTEXT;
	pushed--;
	if (context)
		*context = &primary_context;
	return SUCCESS;
}

DRIVER_CALL(cuCtxSynchronize, void)
{
	return pushed ? SUCCESS : INVALID_CONTEXT;
}

DRIVER_CALL(cuMemAlloc_v2, uintptr_t *memory, size_t len)
{
	size_t offset = atomic_fetch_add(&used, (len + 255) & ~(size_t) 255);

	*memory = (uintptr_t) visible + offset;
	return offset + len > SPACE ? OUT_OF_MEMORY : SUCCESS;
}

/* NULL unless the whole range is device memory. */
static uint8_t *translate(uintptr_t memory, size_t len)
{
	size_t offset = memory - (uintptr_t) visible;

	return offset <= used && len <= used - offset ? real + offset : NULL;
}

static int copy(void *to, const void *from, size_t len)
{
	if (!pushed)
		return INVALID_CONTEXT;
	if (!to || !from)
		return INVALID_VALUE;
	memcpy(to, from, len);
	return SUCCESS;
}

DRIVER_CALL(cuMemcpyHtoD_v2, uintptr_t to, const void *from, size_t len)
{
	return copy(translate(to, len), from, len);
}

DRIVER_CALL(cuMemcpyDtoH_v2, void *to, uintptr_t from, size_t len)
{
	return copy(to, translate(from, len), len);
}

/* Holds a copy back until the next one, or until somebody waits for it. */
struct stream {
	uint8_t *to;
	const uint8_t *from;
	size_t len;
};

DRIVER_CALL(cuStreamCreate, struct stream **stream, unsigned int flags)
{
	if (!pushed)
		return INVALID_CONTEXT;
	*stream = calloc(1, sizeof(**stream));
	return *stream ? SUCCESS : OUT_OF_MEMORY;
}

DRIVER_CALL(cuStreamDestroy_v2, struct stream *stream)
{
	free(stream);
	return SUCCESS;
}

DRIVER_CALL(cuStreamSynchronize, struct stream *stream)
{
	struct stream held = *stream;

	stream->len = 0;
	return held.len ? copy(held.to, held.from, held.len) : SUCCESS;
}

static uint8_t *either_kind(uintptr_t memory, size_t len)
{
	return memory - (uintptr_t) visible < SPACE ? translate(memory, len)
						    : (uint8_t *) memory;
}

DRIVER_CALL(cuMemcpyAsync, uintptr_t to, uintptr_t from, size_t len,
	    struct stream *stream)
{
	int error = cuStreamSynchronize(stream);

	*stream = (struct stream){either_kind(to, len), either_kind(from, len),
				  len};
	return error;
}
