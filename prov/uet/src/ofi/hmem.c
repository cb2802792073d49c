/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Device memory: CUDA's driver, loaded on demand, and the choice of copier. */
#include "ofi/hmem.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/uio.h>

#include "ofi/domain.h"

#define CUDA_LIBRARY "libcuda.so.1"
#define CUDA_DEVICES 64
#define CUDA_STREAM_NON_BLOCKING 1

struct cuda_context;
struct cuda_stream;

struct cuda_device {
	int handle;
	struct cuda_context *context;
	/* Our own, so that no copy waits for the application's kernels. */
	struct cuda_stream *stream;
};

/* The driver's calls return 0 on success. */
struct uet_cuda {
	int (*init)(unsigned int flags);
	int (*device_get)(int *handle, int ordinal);
	int (*retain)(struct cuda_context **context, int handle);
	int (*release)(int handle);
	int (*push)(struct cuda_context *context);
	int (*pop)(struct cuda_context **context);
	int (*stream_create)(struct cuda_stream **stream, unsigned int flags);
	int (*stream_destroy)(struct cuda_stream *stream);
	int (*stream_wait)(struct cuda_stream *stream);
	int (*copy)(uint64_t to, uint64_t from, size_t len,
		    struct cuda_stream *stream);
	struct cuda_device devices[CUDA_DEVICES];
};

#define FIND(field, name) \
	(cuda->field = (__typeof__(cuda->field)) dlsym(library, name))

static int cuda_load(struct uet_cuda **loaded)
{
	/* The driver has threads of its own, so it is never unloaded. */
	void *library = dlopen(CUDA_LIBRARY, RTLD_NOW | RTLD_NODELETE);
	struct uet_cuda *cuda;
	bool usable;

	if (!library) {
		UET_WARN(MR, "CUDA memory needs the driver: %s", dlerror());
		return -FI_ENOSYS;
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
		return -FI_ENOMEM;
	free(cuda);
	UET_WARN(MR, CUDA_LIBRARY " finds no device, or is older than CUDA 11");
	return -FI_ENOSYS;
}

static bool cuda_has_device(const struct uet_cuda *cuda, uint32_t ordinal)
{
	return cuda && ordinal < CUDA_DEVICES && cuda->devices[ordinal].context;
}

static bool cuda_device_open(const struct uet_cuda *cuda, uint32_t ordinal,
			     struct cuda_device *device)
{
	struct cuda_context *popped;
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

/*
 * Under the set-up lock alone, since this can take seconds. hmem->cuda and its
 * devices change under both locks, so either is enough for reading them.
 */
static int cuda_prepare(struct uet_hmem *hmem, struct uet_engine *engine,
			uint32_t ordinal)
{
	struct uet_cuda *cuda = hmem->cuda;
	struct cuda_device device;
	int error;

	UET_ASSERT(!uet_lock_is_held(UET_LOCK_ENGINE));
	if (cuda_has_device(cuda, ordinal))
		return 0;
	error = cuda ? 0 : cuda_load(&cuda);
	if (error)
		return error;
	if (!cuda_device_open(cuda, ordinal, &device)) {
		UET_WARN(MR, "cannot open CUDA device %u", ordinal);
		error = -FI_ENODEV;
	}
	uet_engine_lock(engine);
	hmem->cuda = cuda;
	if (!error)
		cuda->devices[ordinal] = device;
	uet_engine_unlock(engine);
	return error;
}

/* Any thread may be the one to copy, so each copy enters the context. */
static bool cuda_copy(const struct uet_cuda *cuda, const struct uet_span *span,
		      uint8_t *to, const uint8_t *from, size_t len)
{
	const struct cuda_device *device;
	struct cuda_context *popped;
	bool copied;

	if (!cuda || span->device_kind != FI_HMEM_CUDA ||
	    span->device >= CUDA_DEVICES)
		return false;
	device = &cuda->devices[span->device];
	if (!device->context || cuda->push(device->context))
		return false;
	copied = !cuda->copy((uintptr_t) to, (uintptr_t) from, len,
			     device->stream) &&
		 !cuda->stream_wait(device->stream);
	cuda->pop(&popped);
	return copied;
}

void uet_hmem_fini(struct uet_hmem *hmem)
{
	struct uet_cuda *cuda = hmem->cuda;

	for (size_t i = 0; cuda && i < CUDA_DEVICES; i++) {
		if (cuda->devices[i].context) {
			cuda->stream_destroy(cuda->devices[i].stream);
			cuda->release(cuda->devices[i].handle);
		}
	}
	free(cuda);
}

int uet_hmem_override(struct uet_hmem *hmem,
		      const struct fi_hmem_override_ops *ops)
{
	if (ops && (ops->size < sizeof(*ops) || !ops->copy_from_hmem_iov ||
		    !ops->copy_to_hmem_iov))
		return -FI_EINVAL;
	hmem->override = ops ? *ops : (struct fi_hmem_override_ops){0};
	return 0;
}

int uet_hmem_prepare(struct uet_hmem *hmem, enum fi_hmem_iface iface,
		     uint32_t device)
{
	struct uet_engine *engine =
		uet_container_of(hmem, struct uet_domain, hmem)->engine;
	int error;

	UET_ASSERT(uet_engine_is_locked(engine));
	if (hmem->override.size)
		return 0;
	if (iface != FI_HMEM_CUDA) {
		UET_WARN(MR, "devices other than CUDA's need the application's "
			     "copies: FI_SET_OPS_HMEM_OVERRIDE");
		return -FI_ENOSYS;
	}
	if (cuda_has_device(hmem->cuda, device))
		return 0;
	uet_engine_step_out(engine);
	uet_setup_lock();
	error = cuda_prepare(hmem, engine, device);
	uet_setup_unlock();
	uet_engine_step_in(engine);
	return error;
}

bool uet_hmem_write(struct uet_hmem *hmem, const struct uet_span *span,
		    size_t offset, const uint8_t *from, size_t len)
{
	struct iovec iov = {span->base, span->len};

	if (!hmem->override.size)
		return cuda_copy(hmem->cuda, span, span->base + offset, from,
				 len);
	return hmem->override.copy_to_hmem_iov(
		       (enum fi_hmem_iface) span->device_kind, span->device,
		       &iov, 1, offset, from, len) == (ssize_t) len;
}

bool uet_hmem_read(struct uet_hmem *hmem, const struct uet_span *span,
		   size_t offset, uint8_t *to, size_t len)
{
	struct iovec iov = {span->base, span->len};

	if (!hmem->override.size)
		return cuda_copy(hmem->cuda, span, to, span->base + offset,
				 len);
	return hmem->override.copy_from_hmem_iov(
		       to, len, (enum fi_hmem_iface) span->device_kind,
		       span->device, &iov, 1, offset) == (ssize_t) len;
}
