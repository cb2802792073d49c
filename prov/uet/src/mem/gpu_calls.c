/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The libraries and symbols of each GPU runtime, and their loading. */
#include "mem/gpu_calls.h"

#include <dlfcn.h>
#include <stdio.h>

enum runtime {
	CUDA,
	HIP,
	RUNTIMES
};

static const struct {
	const char *name;
	const char *libraries[4]; /* newest first, and then NULL */
} runtimes[RUNTIMES] = {
	[CUDA] = {"CUDA", {"libcuda.so.1"}},
	[HIP] = {"ROCm",
		 {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}},
};

/* One that the application has loaded comes first: it knows its memory. */
static void *open_library(enum runtime runtime)
{
	/* A runtime has threads of its own, so it is never unloaded. */
	const int modes[] = {RTLD_NOW | RTLD_NODELETE | RTLD_NOLOAD,
			     RTLD_NOW | RTLD_NODELETE};
	void *library = NULL;

	for (size_t i = 0; i < UET_COUNT_OF(modes); i++) {
		for (const char *const *name = runtimes[runtime].libraries;
		     *name && !library; name++)
			library = dlopen(*name, modes[i]);
	}
	return library;
}

#define FIND(field, cuda, hip)                            \
	(calls->field = (__typeof__(calls->field)) dlsym( \
		 library, runtime == CUDA ? (cuda) : (hip)))

static bool find_calls(struct uet_gpu_calls *calls, void *library,
		       enum runtime runtime)
{
	FIND(pointer_set, "cuPointerSetAttribute", "hipPointerSetAttribute");
	if (runtime == CUDA) {
		FIND(context_get_flags, "cuCtxGetFlags", "");
		FIND(context_set_flags, "cuCtxSetFlags", "");
	}
	return FIND(init, "cuInit", "hipInit") &&
	       FIND(device_get, "cuDeviceGet", "hipDeviceGet") &&
	       FIND(retain, "cuDevicePrimaryCtxRetain",
		    "hipDevicePrimaryCtxRetain") &&
	       FIND(release, "cuDevicePrimaryCtxRelease_v2",
		    "hipDevicePrimaryCtxRelease") &&
	       FIND(push, "cuCtxPushCurrent_v2", "hipCtxPushCurrent") &&
	       FIND(pop, "cuCtxPopCurrent_v2", "hipCtxPopCurrent") &&
	       FIND(stream_create, "cuStreamCreate",
		    "hipStreamCreateWithFlags") &&
	       FIND(stream_destroy, "cuStreamDestroy_v2", "hipStreamDestroy") &&
	       FIND(stream_query, "cuStreamQuery", "hipStreamQuery") &&
	       FIND(stream_wait, "cuStreamSynchronize",
		    "hipStreamSynchronize") &&
	       FIND(upload, "cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync") &&
	       FIND(download, "cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync") &&
	       FIND(pinned_alloc, "cuMemHostAlloc", "hipHostMalloc") &&
	       FIND(pinned_free, "cuMemFreeHost", "hipHostFree");
}

bool uet_gpu_calls_load(struct uet_gpu_calls *calls, enum fi_hmem_iface iface,
			char why[UET_DEVICE_WHY_LEN])
{
	enum runtime runtime = iface == FI_HMEM_CUDA ? CUDA : HIP;
	void *library;
	bool usable;

	if (iface != FI_HMEM_CUDA && iface != FI_HMEM_ROCR) {
		snprintf(why, UET_DEVICE_WHY_LEN,
			 "devices other than CUDA's and ROCm's need the "
			 "application's copies: FI_SET_OPS_HMEM_OVERRIDE");
		return false;
	}
	library = open_library(runtime);
	if (!library) {
		snprintf(why, UET_DEVICE_WHY_LEN,
			 "%s memory needs its runtime: %s",
			 runtimes[runtime].name, dlerror());
		return false;
	}
	*calls = (struct uet_gpu_calls){0};
	usable = find_calls(calls, library, runtime) && !calls->init(0);
	dlclose(library);
	if (!usable)
		snprintf(why, UET_DEVICE_WHY_LEN,
			 "%s finds no device, or is older than CUDA 11 or ROCm "
			 "5",
			 runtimes[runtime].name);
	return usable;
}
