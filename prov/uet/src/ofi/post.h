/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The path that every send, receive, RMA and atomic takes into the core. Each
 * libfabric call describes itself in a struct uet_post, which is translated on
 * the stack. No allocation, clearing or system call lies on this path.
 */
#ifndef UET_OFI_POST_H
#define UET_OFI_POST_H

#include <sys/uio.h>

#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "ofi/av.h"
#include "ofi/ep.h"
#include "ofi/mr.h"
#include "ofi/offer.h"

extern struct fi_ops_msg uet_msg_ops;
extern struct fi_ops_tagged uet_tagged_ops;
extern struct fi_ops_rma uet_rma_ops;

/* The arguments of one call that posts an operation. */
struct uet_post {
	const struct iovec *iov; /* the local buffers */
	void *const *desc;	 /* their descriptors; may be NULL */
	size_t count;		 /* of both */
	fi_addr_t addr;		 /* the peer */
	void *context;		 /* returned in the completion */
	uint64_t flags;		 /* the call's, with the endpoint's added */
	uint64_t match_bits;	 /* the tag or the memory key */
	uint64_t ignore;	 /* tag bits that a receive ignores */
	uint64_t remote_offset;	 /* the address in the peer's region */
	uint64_t data;		 /* remote CQ data */
};

/* The fields of a call that has one buffer. */
#define UET_ONE_BUFFER(buf, len, descriptor)           \
	.iov = &(struct iovec){(void *) (buf), (len)}, \
	.desc = (void *[]){descriptor}, .count = 1

/* The flags of a call that takes none, and of one that does. */
static inline uint64_t uet_default_flags(const struct uet_ep_side *side)
{
	return side->op_flags | side->implied_flags;
}

static inline uint64_t uet_given_flags(const struct uet_ep_side *side,
				       uint64_t flags)
{
	return flags | side->implied_flags;
}

/*
 * The flags of an inject call. It has no entry, so the default level of
 * completion matters only if a counter follows it. `what` is FI_SEND or
 * FI_WRITE.
 */
static inline uint64_t uet_inject_flags(const struct uet_ep *ep, uint64_t what)
{
	uint64_t heeded = FI_FENCE;

	if (ep->counters[uet_ep_counter_of(what)])
		heeded |= FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE;
	return FI_INJECT | (ep->tx.op_flags & heeded);
}

/*
 * Fills `buffer` from the post. Returns the total length, or SIZE_MAX if that
 * overflows. Under the worker's lock.
 */
UET_ALWAYS_INLINE size_t uet_post_buffer(const struct uet_ep *ep,
					 const struct uet_post *post,
					 struct uet_buffer *buffer)
{
	size_t total = 0;

	buffer->count = post->count;
	for (size_t i = 0; i < post->count; i++) {
		buffer->spans[i] = uet_mr_span(
			ep->domain, post->iov[i].iov_base, post->iov[i].iov_len,
			post->desc ? post->desc[i] : NULL);
		if (__builtin_add_overflow(total, post->iov[i].iov_len, &total))
			return SIZE_MAX;
	}
	return total;
}

/*
 * Whether neither a queue nor a counter would tell that the operation is over.
 * `what` is the flags of its completion. Nobody waits for an inject.
 */
UET_ALWAYS_INLINE bool uet_post_cannot_complete(const struct uet_ep *ep,
						uint64_t what, uint64_t flags)
{
	const struct uet_ep_side *side = what & FI_RECV ? &ep->rx : &ep->tx;

	if (uet_likely(side->cq) || !ep->enabled ||
	    ep->counters[uet_ep_counter_of(what)])
		return false;
	return (what & (FI_RECV | FI_READ)) ||
	       (flags & (FI_INJECT | FI_COMPLETION)) != FI_INJECT;
}

/* Locks the worker, unless it returns an error. */
UET_ALWAYS_INLINE int uet_post_begin(struct uet_ep *ep, size_t iov_count)
{
	if (uet_unlikely(iov_count > UET_IOV_MAX))
		return -FI_EINVAL;
	if (uet_unlikely(!ep->enabled || ep->worker->forked))
		return -FI_EOPBADSTATE;
	uet_worker_lock(ep->worker);
	return 0;
}

UET_ALWAYS_INLINE ssize_t uet_post_end(struct uet_ep *ep, int result)
{
	struct uet_worker *worker = ep->worker;

	/* An application may retry without ever reading a queue. */
	if (uet_unlikely(result == -FI_EAGAIN))
		uet_worker_progress(worker);
	if (uet_unlikely(uet_keeper_has_sleepers(&worker->keeper)))
		uet_worker_arm_for_sleepers(worker);
	uet_keeper_notify(&worker->keeper);
	uet_worker_unlock(worker);
	/*
	 * The application may abort on this error, so let the log line that
	 * explains it be written first.
	 */
	if (uet_unlikely(result && result != -FI_EAGAIN))
		uet_log_flush();
	return result;
}

/*
 * Call it between uet_post_begin() and uet_post_end(). The caller has set the
 * request's kind, buffer (of `len` bytes) and atomic fields. `what` is the
 * flags of its completion.
 */
int uet_post_submit(struct uet_ep *ep, const struct uet_post *post,
		    uint64_t what, size_t len, struct uet_tx_request *request);

UET_ALWAYS_INLINE ssize_t uet_post_tx(struct uet_ep *ep, enum uet_tx_kind kind,
				      uint64_t what,
				      const struct uet_post *post)
{
	struct uet_tx_request request;
	size_t len;
	int result;

	if (uet_post_cannot_complete(ep, what, post->flags))
		return -FI_ENOCQ;
	result = uet_post_begin(ep, post->count);
	if (uet_unlikely(result))
		return result;
	request.kind = kind;
	request.amo_opcode = 0;
	request.amo_datatype = 0;
	request.compare.count = 0;
	request.result.count = 0;
	len = uet_post_buffer(ep, post, &request.buffer);
	return uet_post_end(ep, uet_post_submit(ep, post, what, len, &request));
}

/* After uet_post_begin(). `what` is FI_MSG or FI_TAGGED. */
int uet_post_describe_rx(const struct uet_ep *ep, uint64_t what,
			 const struct uet_post *post,
			 struct uet_rx_request *request);
/* Here `what` may also have FI_MULTI_RECV, which then stays in the cookie. */
ssize_t uet_post_rx(struct uet_ep *ep, uint64_t what,
		    const struct uet_post *post);

UET_ALWAYS_INLINE ssize_t uet_post_receive(struct uet_ep *ep, uint64_t what,
					   const struct uet_post *post)
{
	if (uet_post_cannot_complete(ep, FI_RECV, post->flags))
		return -FI_ENOCQ;
	return uet_post_rx(ep, what | (post->flags & FI_MULTI_RECV), post);
}

#endif
