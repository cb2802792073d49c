/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The callbacks by which the core reaches an endpoint's device memory. */
#include "ofi/ep.h"
#include "ofi/mr.h"

static struct uet_hmem *hmem_of(struct uet_ses_user *user)
{
	return &uet_container_of(user, struct uet_ep, user)->domain->hmem;
}

static bool copy_to_device(struct uet_ses_user *user,
			   const struct uet_span *span, size_t offset,
			   const uint8_t *from, size_t len)
{
	const struct uet_hmem_buffer buffer = uet_span_on_device(span);

	return uet_hmem_write(hmem_of(user), &buffer, offset, from, len);
}

static bool copy_from_device(struct uet_ses_user *user,
			     const struct uet_span *span, size_t offset,
			     uint8_t *to, size_t len)
{
	const struct uet_hmem_buffer buffer = uet_span_on_device(span);

	return uet_hmem_read(hmem_of(user), &buffer, offset, to, len);
}

static struct uet_chunk *take_chunk(struct uet_ses_user *user,
				    const struct uet_span *span)
{
	const struct uet_hmem_buffer buffer = uet_span_on_device(span);

	return uet_hmem_take_chunk(hmem_of(user), &buffer);
}

static void start_copy(struct uet_ses_user *user, struct uet_chunk *chunk,
		       const struct uet_span *span,
		       const struct uet_chunk_copy *copy)
{
	const struct uet_hmem_buffer buffer = uet_span_on_device(span);

	uet_hmem_start_copy(hmem_of(user), chunk, &buffer, copy);
}

static enum uet_copy_state poll_chunk(struct uet_ses_user *user,
				      struct uet_chunk *chunk, bool wait)
{
	return uet_hmem_poll_chunk(chunk, wait);
}

static void return_chunk(struct uet_ses_user *user, struct uet_chunk *chunk)
{
	uet_hmem_return_chunk(hmem_of(user), chunk);
}

void uet_ep_bind_device_calls(struct uet_ses_user *user)
{
	user->copy_to_device = copy_to_device;
	user->copy_from_device = copy_from_device;
	user->take_chunk = take_chunk;
	user->start_copy = start_copy;
	user->poll_chunk = poll_chunk;
	user->return_chunk = return_chunk;
}
