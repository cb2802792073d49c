/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A stand-in for CUDA's driver, or with DOUBLE_OF_HIP for ROCm's HIP. It is as
 * unforgiving as they may be. Its device memory faults on direct access, its
 * calls need a current context, and a copy moves no byte before it has to.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SPACE ((size_t) 256 << 20)
#define PAGE 256
#define MAX_COPIES 128
#define QUERIES_PER_COPY 3
#define SYNC_MEMOPS 6

#ifdef DOUBLE_OF_HIP
#define NAME(cuda, hip) hip
#else
#define NAME(cuda, hip) cuda
#endif
#define EXPORTED __attribute__((visibility("default")))
#define CALL(cuda, hip, ...)                       \
	EXPORTED int NAME(cuda, hip)(__VA_ARGS__); \
	int NAME(cuda, hip)(__VA_ARGS__)

enum {
	SUCCESS = 0,
	INVALID_VALUE = 1,
	OUT_OF_MEMORY = 2,
	NOT_INITIALIZED = 3,
	INVALID_DEVICE = 101,
	INVALID_CONTEXT = 201,
	NOT_READY = 600,
};

struct copy {
	uint8_t *to;
	const uint8_t *from;
	size_t len;
};

struct stream {
	pthread_mutex_t lock;
	struct copy copies[MAX_COPIES];
	size_t count;
	int queries;
};

/* For the tests: the copies that were started on a stream. */
EXPORTED atomic_size_t gpu_double_copies;

static uint8_t *visible, *real;
static atomic_size_t used;
static char primary_context;
static _Thread_local int pushed;
/* The application's last upload, if it has not landed. It owns `from`. */
static struct copy late_upload;
/* For each page: where its allocation starts, and there, SYNC_MEMOPS. */
static uint32_t first_page[SPACE / PAGE];
static bool lands_at_once[SPACE / PAGE];

CALL(cuInit, hipInit, unsigned int flags)
{
	const int kind = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

	if (!visible) {
		visible = mmap(NULL, SPACE, PROT_NONE, kind, -1, 0);
		real = mmap(NULL, SPACE, PROT_READ | PROT_WRITE, kind, -1, 0);
	}
	return visible == MAP_FAILED || real == MAP_FAILED ? OUT_OF_MEMORY
							   : SUCCESS;
}

CALL(cuDeviceGet, hipDeviceGet, int *device, int ordinal)
{
	*device = ordinal;
	return ordinal ? INVALID_DEVICE : SUCCESS;
}

CALL(cuDevicePrimaryCtxRetain, hipDevicePrimaryCtxRetain, void **context,
     int device)
{
	if (!visible)
		return NOT_INITIALIZED;
	*context = &primary_context;
	return device ? INVALID_DEVICE : SUCCESS;
}

CALL(cuDevicePrimaryCtxRelease_v2, hipDevicePrimaryCtxRelease, int device)
{
	return device ? INVALID_DEVICE : SUCCESS;
}

CALL(cuCtxPushCurrent_v2, hipCtxPushCurrent, void *context)
{
	if (context != &primary_context)
		return INVALID_CONTEXT;
	pushed++;
	return SUCCESS;
}

CALL(cuCtxPopCurrent_v2, hipCtxPopCurrent, void **context)
{
	if (!pushed)
		return INVALID_CONTEXT;
	pushed--;
	if (context)
		*context = &primary_context;
	return SUCCESS;
}

static void land_upload(void)
{
	if (late_upload.to)
		memcpy(late_upload.to, late_upload.from, late_upload.len);
	free((void *) late_upload.from);
	late_upload = (struct copy){0};
}

CALL(cuCtxSynchronize, hipDeviceSynchronize, void)
{
	land_upload();
	return pushed ? SUCCESS : INVALID_CONTEXT;
}

CALL(cuMemAlloc_v2, hipMalloc, uint8_t **memory, size_t len)
{
	size_t pages = len / PAGE + 1;
	size_t offset = atomic_fetch_add(&used, pages * PAGE);

	if (offset + pages * PAGE > SPACE)
		return OUT_OF_MEMORY;
	for (size_t i = 0; i < pages; i++)
		first_page[offset / PAGE + i] = offset / PAGE;
	*memory = visible + offset;
	return SUCCESS;
}

CALL(cuMemHostAlloc, hipHostMalloc, void **memory, size_t len,
     unsigned int flags)
{
	if (!pushed)
		return INVALID_CONTEXT;
	*memory = malloc(len);
	return *memory ? SUCCESS : OUT_OF_MEMORY;
}

CALL(cuMemFreeHost, hipHostFree, void *memory)
{
	free(memory);
	return SUCCESS;
}

/* NULL unless the whole range is device memory. */
static uint8_t *translate(const uint8_t *memory, size_t len)
{
	size_t offset = (uintptr_t) memory - (uintptr_t) visible;

	return offset <= used && len <= used - offset ? real + offset : NULL;
}

static bool *sync_flag_of(const uint8_t *memory)
{
	return &lands_at_once[first_page[(memory - visible) / PAGE]];
}

CALL(cuPointerSetAttribute, hipPointerSetAttribute, const unsigned int *value,
     int attribute, const uint8_t *memory)
{
	if (attribute != SYNC_MEMOPS || !translate(memory, 1))
		return INVALID_VALUE;
	*sync_flag_of(memory) = *value;
	return SUCCESS;
}

/* From pageable memory, it returns once the driver has a copy of the bytes. */
CALL(cuMemcpyHtoD_v2, hipMemcpyHtoD, uint8_t *to, const void *from, size_t len)
{
	uint8_t *kept;

	if (!pushed || !translate(to, len))
		return pushed ? INVALID_VALUE : INVALID_CONTEXT;
	land_upload();
	kept = malloc(len + 1);
	if (!kept)
		return OUT_OF_MEMORY;
	late_upload =
		(struct copy){translate(to, len), memcpy(kept, from, len), len};
	if (*sync_flag_of(to))
		land_upload();
	return SUCCESS;
}

CALL(cuMemcpyDtoH_v2, hipMemcpyDtoH, void *to, const uint8_t *from, size_t len)
{
	const uint8_t *source = translate(from, len);

	if (!pushed || !source)
		return pushed ? INVALID_VALUE : INVALID_CONTEXT;
	land_upload();
	memcpy(to, source, len);
	return SUCCESS;
}

CALL(cuStreamCreate, hipStreamCreateWithFlags, struct stream **stream,
     unsigned int flags)
{
	if (!pushed)
		return INVALID_CONTEXT;
	*stream = calloc(1, sizeof(**stream));
	if (!*stream)
		return OUT_OF_MEMORY;
	pthread_mutex_init(&(*stream)->lock, NULL);
	return SUCCESS;
}

CALL(cuStreamDestroy_v2, hipStreamDestroy, struct stream *stream)
{
	free(stream);
	return SUCCESS;
}

static int advance(struct stream *stream, bool wait)
{
	bool ready;

	if (!pushed)
		return INVALID_CONTEXT;
	pthread_mutex_lock(&stream->lock);
	ready = wait || !stream->count || ++stream->queries >= QUERIES_PER_COPY;
	for (size_t i = 0; ready && i < stream->count; i++)
		memcpy(stream->copies[i].to, stream->copies[i].from,
		       stream->copies[i].len);
	if (ready)
		stream->count = 0;
	pthread_mutex_unlock(&stream->lock);
	return ready ? SUCCESS : NOT_READY;
}

CALL(cuStreamQuery, hipStreamQuery, struct stream *stream)
{
	return advance(stream, false);
}

CALL(cuStreamSynchronize, hipStreamSynchronize, struct stream *stream)
{
	return advance(stream, true);
}

static int enqueue(struct stream *stream, struct copy copy)
{
	bool fits;

	if (!pushed || !copy.to || !copy.from)
		return pushed ? INVALID_VALUE : INVALID_CONTEXT;
	pthread_mutex_lock(&stream->lock);
	fits = stream->count < MAX_COPIES;
	if (fits)
		stream->copies[stream->count++] = copy;
	stream->queries = 0;
	pthread_mutex_unlock(&stream->lock);
	gpu_double_copies++;
	return fits ? SUCCESS : OUT_OF_MEMORY;
}

CALL(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, uint8_t *to, const uint8_t *from,
     size_t len, struct stream *stream)
{
	return enqueue(stream, (struct copy){translate(to, len), from, len});
}

CALL(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, uint8_t *to, const uint8_t *from,
     size_t len, struct stream *stream)
{
	return enqueue(stream, (struct copy){to, translate(from, len), len});
}
