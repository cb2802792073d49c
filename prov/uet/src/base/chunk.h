/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Host memory through which a device's data passes, in the background. */
#ifndef UET_BASE_CHUNK_H
#define UET_BASE_CHUNK_H

#include "base/util.h"

/* A copy this long takes about as much time as starting it does. */
#define UET_CHUNK_BYTES (256 * UET_KIB)

struct uet_chunk {
	uint8_t *bytes;
};

/* A copy between a chunk and a buffer on a device. */
struct uet_chunk_copy {
	size_t device_offset;
	size_t chunk_offset;
	size_t len;
	bool to_device;
};

/* Of all the copies that have been started on a chunk. */
enum uet_copy_state {
	UET_COPY_DONE,
	UET_COPY_BUSY,
	UET_COPY_FAILED,
};

#endif
