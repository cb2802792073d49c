/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Copies to and from device memory: the application's own, or CUDA's. */
#ifndef UET_OFI_HMEM_H
#define UET_OFI_HMEM_H

#include <rdma/fi_domain.h>

#include "ses/ses.h"

struct uet_cuda;

/* All zeros is ready for use. Under the engine's lock. */
struct uet_hmem {
	struct fi_hmem_override_ops override;
	struct uet_cuda *cuda;
};

void uet_hmem_fini(struct uet_hmem *hmem);
/* Takes NULL, to go back to the provider's own copies. */
int uet_hmem_override(struct uet_hmem *hmem,
		      const struct fi_hmem_override_ops *ops);
/*
 * Makes that device's memory copyable, or says why not: -FI_ENOSYS. It unlocks
 * the engine of hmem's domain while it loads the driver and opens the device.
 */
int uet_hmem_prepare(struct uet_hmem *hmem, enum fi_hmem_iface iface,
		     uint32_t device);
/* A span's device_kind is its enum fi_hmem_iface. */
bool uet_hmem_write(struct uet_hmem *hmem, const struct uet_span *span,
		    size_t offset, const uint8_t *from, size_t len);
bool uet_hmem_read(struct uet_hmem *hmem, const struct uet_span *span,
		   size_t offset, uint8_t *to, size_t len);

#endif
