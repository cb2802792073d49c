/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Copies to and from device memory, which libfabric calls HMEM. They use the
 * application's own copy functions if it has set any, and the GPU's otherwise.
 * This layer takes no lock and logs nothing: its caller does both.
 */
#ifndef UET_MEM_HMEM_H
#define UET_MEM_HMEM_H

#include <stdatomic.h>

#include "mem/device.h"

struct uet_hmem_device {
	struct uet_hmem_device *next;
	enum fi_hmem_iface iface;
	uint32_t ordinal;
	struct uet_device *device;
};

/* One domain's means of copying. All zeros is ready for use. */
struct uet_hmem {
	/* The application's functions, or zeros. Under the domain's lock. */
	struct fi_hmem_override_ops override;
	atomic_uint override_chunks; /* that are in use with those */
	/*
	 * The open GPUs. The list changes under both the set-up lock and the
	 * domain's, so either is enough to read it.
	 */
	struct uet_hmem_device *devices;
};

/* A contiguous buffer on a device. */
struct uet_hmem_buffer {
	uint8_t *base; /* the CPU must not follow this pointer */
	size_t len;
	enum fi_hmem_iface iface; /* the kind of device */
	uint32_t device;	  /* which one of that kind */
};

void uet_hmem_fini(struct uet_hmem *hmem);
/* Returns 0 or -EINVAL. Takes NULL, to go back to the provider's own copies. */
int uet_hmem_override(struct uet_hmem *hmem,
		      const struct fi_hmem_override_ops *ops);

static inline bool uet_hmem_is_overridden(const struct uet_hmem *hmem)
{
	return hmem->override.size;
}

/* The buffer's GPU, if it is open; or NULL. */
struct uet_device *uet_hmem_find(const struct uet_hmem *hmem,
				 const struct uet_hmem_buffer *buffer);

/* These copy `len` bytes at `offset` in the buffer. False if that failed. */
bool uet_hmem_write(const struct uet_hmem *hmem,
		    const struct uet_hmem_buffer *buffer, size_t offset,
		    const uint8_t *from, size_t len);
bool uet_hmem_read(const struct uet_hmem *hmem,
		   const struct uet_hmem_buffer *buffer, size_t offset,
		   uint8_t *to, size_t len);

/* As in uet_ses_user. The application's functions end a copy as it starts. */
struct uet_chunk *uet_hmem_take_chunk(struct uet_hmem *hmem,
				      const struct uet_hmem_buffer *buffer);
void uet_hmem_start_copy(const struct uet_hmem *hmem, struct uet_chunk *chunk,
			 const struct uet_hmem_buffer *buffer,
			 const struct uet_chunk_copy *copy);
enum uet_copy_state uet_hmem_poll_chunk(struct uet_chunk *chunk, bool wait);
void uet_hmem_return_chunk(struct uet_hmem *hmem, struct uet_chunk *chunk);

#endif
