/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Chooses who copies device memory: the application's functions, or CUDA. */
#include "mem/hmem.h"

#include <errno.h>
#include <sys/uio.h>

void uet_hmem_fini(struct uet_hmem *hmem)
{
	uet_cuda_close(hmem->cuda);
}

int uet_hmem_override(struct uet_hmem *hmem,
		      const struct fi_hmem_override_ops *ops)
{
	if (ops && (ops->size < sizeof(*ops) || !ops->copy_from_hmem_iov ||
		    !ops->copy_to_hmem_iov))
		return -EINVAL;
	hmem->override = ops ? *ops : (struct fi_hmem_override_ops){0};
	return 0;
}

bool uet_hmem_write(const struct uet_hmem *hmem,
		    const struct uet_hmem_buffer *buffer, size_t offset,
		    const uint8_t *from, size_t len)
{
	struct iovec iov = {buffer->base, buffer->len};

	if (uet_hmem_is_overridden(hmem))
		return hmem->override.copy_to_hmem_iov(
			       buffer->iface, buffer->device, &iov, 1, offset,
			       from, len) == (ssize_t) len;
	return buffer->iface == FI_HMEM_CUDA &&
	       uet_cuda_copy(hmem->cuda, buffer->device, buffer->base + offset,
			     from, len);
}

bool uet_hmem_read(const struct uet_hmem *hmem,
		   const struct uet_hmem_buffer *buffer, size_t offset,
		   uint8_t *to, size_t len)
{
	struct iovec iov = {buffer->base, buffer->len};

	if (uet_hmem_is_overridden(hmem))
		return hmem->override.copy_from_hmem_iov(
			       to, len, buffer->iface, buffer->device, &iov, 1,
			       offset) == (ssize_t) len;
	return buffer->iface == FI_HMEM_CUDA &&
	       uet_cuda_copy(hmem->cuda, buffer->device, to,
			     buffer->base + offset, len);
}
