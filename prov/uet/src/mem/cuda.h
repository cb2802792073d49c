/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Copies to and from CUDA's device memory. The driver is loaded when the first
 * such region is registered, so the provider builds and runs without CUDA.
 */
#ifndef UET_MEM_CUDA_H
#define UET_MEM_CUDA_H

#include "base/util.h"

#define UET_CUDA_WHY_LEN 512

/* The loaded driver, and the devices that have been added to it. */
struct uet_cuda;
struct uet_cuda_context;
struct uet_cuda_stream;

/* An open device. */
struct uet_cuda_device {
	int handle;			  /* the driver's name for it */
	struct uet_cuda_context *context; /* its primary context, retained */
	/* Our own, so that no copy waits for the application's kernels. */
	struct uet_cuda_stream *stream;
};

/* Can take seconds. Returns 0, -ENOMEM, or -ENOSYS with the reason in `why`. */
int uet_cuda_load(struct uet_cuda **cuda, char why[UET_CUDA_WHY_LEN]);
/* Closes the devices that were added, and frees `cuda`. Takes NULL. */
void uet_cuda_close(struct uet_cuda *cuda);

/*
 * Opening a device can take seconds and leaves `cuda` unchanged, so copies may
 * go on meanwhile. Only adding the opened device must exclude them.
 */
bool uet_cuda_device_open(const struct uet_cuda *cuda, uint32_t ordinal,
			  struct uet_cuda_device *device);
void uet_cuda_device_add(struct uet_cuda *cuda, uint32_t ordinal,
			 const struct uet_cuda_device *device);
/* Whether that device has been added. Takes NULL. */
bool uet_cuda_has_device(const struct uet_cuda *cuda, uint32_t ordinal);

/* Waits for the copy. False if it failed or the device is unknown. */
bool uet_cuda_copy(const struct uet_cuda *cuda, uint32_t ordinal, uint8_t *to,
		   const uint8_t *from, size_t len);

#endif
