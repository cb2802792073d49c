/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Copies to and from a GPU's memory. Its runtime, CUDA's driver or ROCm's HIP,
 * is loaded when the first such region is registered, so the provider builds
 * and runs without either. Any thread may copy, with no lock.
 */
#ifndef UET_MEM_DEVICE_H
#define UET_MEM_DEVICE_H

#include <rdma/fi_domain.h>

#include "base/chunk.h"

#define UET_DEVICE_WHY_LEN 512
/* Of each device. Eight streams at full speed need as many. */
#define UET_DEVICE_CHUNKS 32

struct uet_device;
struct uet_gpu_stream;

/* Whoever has taken it guards it. */
struct uet_device_chunk {
	struct uet_chunk chunk;
	struct uet_device *device; /* NULL if the application does its copies */
	struct uet_gpu_stream *stream; /* its own, so it waits for no other */
	bool failed;		       /* a copy could not be started */
};

/*
 * Can take seconds. Returns 0, -ENOMEM, or -ENOSYS or -ENODEV with the reason
 * in `why`.
 */
int uet_device_open(enum fi_hmem_iface iface, uint32_t ordinal,
		    struct uet_device **device, char why[UET_DEVICE_WHY_LEN]);
void uet_device_close(struct uet_device *device);
/*
 * The application's copies into this memory may return before their data has
 * landed, and ours do not wait for them. This makes them return only then.
 */
void uet_device_order_copies(const struct uet_device *device,
			     const uint8_t *address);

/* Waits for the copy. False if it failed. */
bool uet_device_copy(const struct uet_device *device, uint8_t *to,
		     const uint8_t *from, size_t len, bool to_device);

/* The same in the background, through pinned memory: see uet_ses_user. */
struct uet_device_chunk *uet_device_take_chunk(struct uet_device *device);
void uet_device_start_copy(struct uet_device_chunk *chunk, uint8_t *buffer,
			   const struct uet_chunk_copy *copy);
enum uet_copy_state uet_device_poll_chunk(const struct uet_device_chunk *chunk,
					  bool wait);
void uet_device_return_chunk(struct uet_device_chunk *chunk);

#endif
