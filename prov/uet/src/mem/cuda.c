/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Loads CUDA's driver, opens its devices and copies through it. */
#include "mem/cuda.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define CUDA_LIBRARY "libcuda.so.1"
#define CUDA_DEVICES 64
#define CUDA_STREAM_NON_BLOCKING 1

/* The driver's calls return 0 on success. */
struct uet_cuda {
	int (*init)(unsigned int flags);
	int (*device_get)(int *handle, int ordinal);
	int (*retain)(struct uet_cuda_context **context, int handle);
	int (*release)(int handle);
	int (*push)(struct uet_cuda_context *context);
	int (*pop)(struct uet_cuda_context **context);
	int (*stream_create)(struct uet_cuda_stream **stream,
			     unsigned int flags);
	int (*stream_destroy)(struct uet_cuda_stream *stream);
	int (*stream_wait)(struct uet_cuda_stream *stream);
	int (*copy)(uint64_t to, uint64_t from, size_t len,
		    struct uet_cuda_stream *stream);
	struct uet_cuda_device devices[CUDA_DEVICES];
};

#define FIND(field, name) \
	(cuda->field = (__typeof__(cuda->field)) dlsym(library, name))

int uet_cuda_load(struct uet_cuda **loaded, char why[UET_CUDA_WHY_LEN])
{
	/* The driver has threads of its own, so it is never unloaded. */
	void *library = dlopen(CUDA_LIBRARY, RTLD_NOW | RTLD_NODELETE);
	struct uet_cuda *cuda;
	bool usable;

	if (!library) {
		snprintf(why, UET_CUDA_WHY_LEN,
			 "CUDA memory needs the driver: %s", dlerror());
		return -ENOSYS;
	}
	cuda = calloc(1, sizeof(*cuda));
	usable = cuda && FIND(init, "cuInit") &&
		 FIND(device_get, "cuDeviceGet") &&
		 FIND(retain, "cuDevicePrimaryCtxRetain") &&
		 FIND(release, "cuDevicePrimaryCtxRelease_v2") &&
		 FIND(push, "cuCtxPushCurrent_v2") &&
		 FIND(pop, "cuCtxPopCurrent_v2") &&
		 FIND(stream_create, "cuStreamCreate") &&
		 FIND(stream_destroy, "cuStreamDestroy_v2") &&
		 FIND(stream_wait, "cuStreamSynchronize") &&
		 FIND(copy, "cuMemcpyAsync") && !cuda->init(0);
	dlclose(library);
	if (usable) {
		*loaded = cuda;
		return 0;
	}
	if (!cuda)
		return -ENOMEM;
	free(cuda);
	snprintf(why, UET_CUDA_WHY_LEN,
		 CUDA_LIBRARY " finds no device, or is older than CUDA 11");
	return -ENOSYS;
}

bool uet_cuda_has_device(const struct uet_cuda *cuda, uint32_t ordinal)
{
	return cuda && ordinal < CUDA_DEVICES && cuda->devices[ordinal].context;
}

bool uet_cuda_device_open(const struct uet_cuda *cuda, uint32_t ordinal,
			  struct uet_cuda_device *device)
{
	struct uet_cuda_context *popped;
	bool opened = false;

	if (ordinal >= CUDA_DEVICES ||
	    cuda->device_get(&device->handle, (int) ordinal) ||
	    cuda->retain(&device->context, device->handle))
		return false;
	if (!cuda->push(device->context)) {
		opened = !cuda->stream_create(&device->stream,
					      CUDA_STREAM_NON_BLOCKING);
		cuda->pop(&popped);
	}
	if (!opened)
		cuda->release(device->handle);
	return opened;
}

void uet_cuda_device_add(struct uet_cuda *cuda, uint32_t ordinal,
			 const struct uet_cuda_device *device)
{
	cuda->devices[ordinal] = *device;
}

/* Any thread may be the one to copy, so each copy enters the context. */
bool uet_cuda_copy(const struct uet_cuda *cuda, uint32_t ordinal, uint8_t *to,
		   const uint8_t *from, size_t len)
{
	const struct uet_cuda_device *device;
	struct uet_cuda_context *popped;
	bool copied;

	if (!uet_cuda_has_device(cuda, ordinal))
		return false;
	device = &cuda->devices[ordinal];
	if (cuda->push(device->context))
		return false;
	copied = !cuda->copy((uintptr_t) to, (uintptr_t) from, len,
			     device->stream) &&
		 !cuda->stream_wait(device->stream);
	cuda->pop(&popped);
	return copied;
}

void uet_cuda_close(struct uet_cuda *cuda)
{
	for (size_t i = 0; cuda && i < CUDA_DEVICES; i++) {
		if (cuda->devices[i].context) {
			cuda->stream_destroy(cuda->devices[i].stream);
			cuda->release(cuda->devices[i].handle);
		}
	}
	free(cuda);
}
