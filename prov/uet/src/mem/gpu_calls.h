/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The calls that the provider needs of a GPU's runtime. HIP, through which
 * ROCr's memory is reached, has the signatures and constants of CUDA's driver.
 */
#ifndef UET_MEM_GPU_CALLS_H
#define UET_MEM_GPU_CALLS_H

#include "mem/device.h"

#define UET_GPU_NOT_READY 600
#define UET_GPU_STREAM_NON_BLOCKING 1
#define UET_GPU_HOST_PORTABLE 1
#define UET_GPU_POINTER_SYNC_MEMOPS 6
#define UET_GPU_CONTEXT_SYNC_MEMOPS 0x80

struct uet_gpu_context;

/* Each returns 0 on success. */
struct uet_gpu_calls {
	int (*init)(unsigned int flags);
	int (*device_get)(int *handle, int ordinal);
	int (*retain)(struct uet_gpu_context **context, int handle);
	int (*release)(int handle);
	int (*push)(struct uet_gpu_context *context);
	int (*pop)(struct uet_gpu_context **context);
	int (*stream_create)(struct uet_gpu_stream **stream,
			     unsigned int flags);
	int (*stream_destroy)(struct uet_gpu_stream *stream);
	int (*stream_query)(struct uet_gpu_stream *stream);
	int (*stream_wait)(struct uet_gpu_stream *stream);
	int (*upload)(uint8_t *to, const uint8_t *from, size_t len,
		      struct uet_gpu_stream *stream);
	int (*download)(uint8_t *to, const uint8_t *from, size_t len,
			struct uet_gpu_stream *stream);
	int (*pinned_alloc)(uint8_t **memory, size_t len, unsigned int flags);
	int (*pinned_free)(uint8_t *memory);

	/* These may be NULL. */
	int (*pointer_set)(const unsigned int *value, int attribute,
			   const uint8_t *address);
	int (*context_get_flags)(unsigned int *flags);
	int (*context_set_flags)(unsigned int flags);
};

/* Loads and starts the runtime. False: `why` has the reason. */
bool uet_gpu_calls_load(struct uet_gpu_calls *calls, enum fi_hmem_iface iface,
			char why[UET_DEVICE_WHY_LEN]);

#endif
