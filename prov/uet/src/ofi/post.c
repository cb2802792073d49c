/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks a posted operation, and translates it into a request to the core. */
#include "ofi/post.h"

#include "ses/buffer.h"

/* These flags ask for what the provider cannot do, so a post with one fails. */
#define REFUSED_FLAGS (FI_TRIGGER | FI_MULTICAST | FI_COMMIT_COMPLETE)
#define MAX_COPIED_BYTES (16 * UET_MIB)

static uint32_t core_flags(const struct uet_ep *ep, uint64_t flags,
			   uint64_t what)
{
	uint32_t core =
		(flags & FI_REMOTE_CQ_DATA ? UET_TX_DATA : 0) |
		(flags & FI_INJECT ? UET_TX_INJECT : 0) |
		(flags & FI_MORE ? UET_TX_MORE : 0) |
		(flags & FI_FENCE ? UET_TX_FENCE : 0) |
		(flags & FI_DELIVERY_COMPLETE ? UET_TX_DELIVERY_COMPLETE : 0);

	if (what & FI_SEND)
		return core |
		       (flags & FI_MATCH_COMPLETE ? UET_TX_MATCH_COMPLETE : 0);
	core |= UET_TX_MASK_SELECTS;
	/* A tagged atomic is delivered only once it has matched. */
	if ((what & FI_ATOMIC) && (flags & FI_TAGGED))
		return core | UET_TX_TO_TAG |
		       (flags & FI_MATCH_COMPLETE ? UET_TX_DELIVERY_COMPLETE
						  : 0);
	if (ep->domain->params.key_hints)
		core |= UET_TX_KEY_HINTS;
	return core;
}

/*
 * FI_INJECT_COMPLETE asks only for the buffer back, so the data is copied and
 * the operation goes on as an inject. A peer that has stopped may hold only so
 * much of that.
 */
static bool completes_at_once(const struct uet_ep *ep, uint64_t flags,
			      size_t len, const struct uet_tx_request *request)
{
	const uint64_t levels = FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE |
				FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE;
	size_t most =
		UET_MAX(ep->domain->params.fep.rndv_threshold, UET_INJECT_MAX);

	if (uet_likely((flags & levels) != FI_INJECT_COMPLETE))
		return false;
	return (request->kind <= UET_TX_TAGGED ||
		request->kind == UET_TX_WRITE) &&
	       len <= UET_MIN(most, UET_COPY_MAX) &&
	       ep->copied_bytes + len <= MAX_COPIED_BYTES &&
	       !uet_buffer_has_device(&request->buffer);
}

/* The completion may come before the call returns. */
static int post_counted(struct uet_ep *ep, const struct uet_tx_request *request)
{
	bool inject = request->cookie.flags & FI_INJECT;
	int result;

	ep->injects += inject;
	ep->fep->injects += inject;
	result = uet_ses_post_tx(ep->core, request);
	if (uet_unlikely(result)) {
		ep->injects -= inject;
		ep->fep->injects -= inject;
	}
	return result;
}

static int post_copy(struct uet_ep *ep, size_t len,
		     struct uet_tx_request *request)
{
	const struct uet_tx_done done = {.cookie = request->cookie, .len = len};
	int result;

	request->flags |= UET_TX_INJECT | UET_TX_UNHURRIED;
	request->cookie.context = NULL;
	request->cookie.flags |= FI_INJECT | FI_INJECT_COMPLETE;
	ep->copied_bytes += len;
	result = post_counted(ep, request);
	if (result)
		ep->copied_bytes -= len;
	else
		uet_ep_report_tx(ep, &done);
	return result;
}

int uet_post_submit(struct uet_ep *ep, const struct uet_post *post,
		    uint64_t what, size_t len, struct uet_tx_request *request)
{
	const struct uet_peer_entry *peer =
		uet_peer_table_get(&ep->av->peers, post->addr);
	/* A fetching atomic is no inject: it still needs its result buffer. */
	bool inject = (post->flags & FI_INJECT) && !(what & FI_READ);

	if (uet_unlikely(!peer))
		return -FI_EINVAL;
	if (uet_unlikely(post->flags & REFUSED_FLAGS))
		return -FI_EBADFLAGS;
	if (uet_unlikely(len > (inject ? ep->inject_size : ep->max_msg_size)))
		return -FI_EMSGSIZE;
	if (ep->config.datagram) {
		if (request->kind != UET_TX_SEND)
			return -FI_EOPNOTSUPP;
		request->kind = UET_TX_DATAGRAM;
	}
	request->flags = core_flags(ep, post->flags, what);
	if (inject && !(post->flags & FI_COMPLETION) && (what & FI_SEND) &&
	    !ep->counters[UET_COUNT_SEND])
		request->flags |= UET_TX_UNHURRIED;
	request->dest = &peer->addr;
	request->job_id =
		ep->domain->av_auth_keys ? peer->job_id : ep->config.job_id;
	request->cookie.context = post->context;
	request->cookie.flags =
		what | (post->flags & FI_COMPLETION) | (inject ? FI_INJECT : 0);
	request->match_bits = post->match_bits;
	request->remote_offset = post->remote_offset;
	request->data = post->data;
	return completes_at_once(ep, post->flags, len, request)
		       ? post_copy(ep, len, request)
		       : post_counted(ep, request);
}

static int select_source(const struct uet_ep *ep, const struct uet_post *post,
			 struct uet_rx_request *request)
{
	bool directed =
		post->addr != FI_ADDR_UNSPEC && (ep->caps & FI_DIRECTED_RECV);
	const struct uet_peer_entry *peer;

	request->directed = false;
	request->one_job = false;
	request->source = (struct uet_source){0};
	if (uet_unlikely(post->flags & UET_FI_AUTH_KEY)) {
		if (!ep->domain->av_auth_keys || !(ep->caps & FI_DIRECTED_RECV))
			return -FI_EBADFLAGS;
		request->one_job = directed;
		return !directed || uet_av_job_id(ep->av, post->addr,
						  post->flags, &request->job_id)
			       ? 0
			       : -FI_EINVAL;
	}
	if (!directed)
		return 0;
	peer = uet_peer_table_get(&ep->av->peers, post->addr);
	if (uet_unlikely(!peer))
		return -FI_EINVAL;
	request->directed = true;
	request->source = uet_addr_source(&peer->addr);
	request->one_job = peer->has_key;
	request->job_id = peer->job_id;
	return 0;
}

int uet_post_describe_rx(const struct uet_ep *ep, uint64_t what,
			 const struct uet_post *post,
			 struct uet_rx_request *request)
{
	int error = select_source(ep, post, request);

	if (uet_unlikely(error))
		return error;
	request->tagged = what == FI_TAGGED;
	request->multi = post->flags & FI_MULTI_RECV;
	if (uet_unlikely(post->flags & REFUSED_FLAGS))
		return -FI_EBADFLAGS;
	if (uet_unlikely(ep->config.datagram && request->tagged))
		return -FI_EOPNOTSUPP;
	if (uet_unlikely(request->multi && post->count != 1))
		return -FI_EINVAL;
	request->tag = post->match_bits;
	request->ignore = post->ignore;
	request->cookie.context = post->context;
	request->cookie.flags = what | FI_RECV | (post->flags & FI_COMPLETION);
	request->min_free = ep->min_multi_recv;
	return uet_post_buffer(ep, post, &request->buffer) == SIZE_MAX
		       ? -FI_EINVAL
		       : 0;
}

ssize_t uet_post_rx(struct uet_ep *ep, uint64_t what,
		    const struct uet_post *post)
{
	struct uet_rx_request request;
	int result = uet_post_begin(ep, post->count);

	if (uet_unlikely(result))
		return result;
	result = uet_post_describe_rx(ep, what, post, &request);
	if (uet_likely(!result))
		result = uet_ses_post_rx(ep->core, &request);
	return uet_post_end(ep, result);
}
