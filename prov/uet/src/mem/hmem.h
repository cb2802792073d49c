/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Copies to and from device memory, which libfabric calls HMEM. They use the
 * application's own copy functions if it has set any, and CUDA's otherwise.
 * This layer takes no lock and logs nothing: its caller does both.
 */
#ifndef UET_MEM_HMEM_H
#define UET_MEM_HMEM_H

#include <rdma/fi_domain.h>

#include "mem/cuda.h"

/* One domain's means of copying. All zeros is ready for use. */
struct uet_hmem {
	/* The application's functions, or zeros. Under the domain's lock. */
	struct fi_hmem_override_ops override;
	/*
	 * NULL until the driver is loaded. It and its devices change under both
	 * the set-up lock and the domain's, so either is enough to read them.
	 */
	struct uet_cuda *cuda;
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

/* These copy `len` bytes at `offset` in the buffer. False if that failed. */
bool uet_hmem_write(const struct uet_hmem *hmem,
		    const struct uet_hmem_buffer *buffer, size_t offset,
		    const uint8_t *from, size_t len);
bool uet_hmem_read(const struct uet_hmem *hmem,
		   const struct uet_hmem_buffer *buffer, size_t offset,
		   uint8_t *to, size_t len);

#endif
