/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tagged messages, and looking at them before they are received. */
#include "ofi/cq.h"
#include "ofi/post.h"
#include "ses/profile.h"

/* What a claim leaves in the application's struct fi_context. */
enum {
	CLAIM_MESSAGE,
	CLAIM_OWNER,
};

static ssize_t post_send(struct uet_ep *ep, const struct uet_post *post)
{
	return uet_post_tx(ep, UET_TX_TAGGED, FI_TAGGED | FI_SEND, post);
}

static struct uet_post describe(const struct fi_msg_tagged *msg, uint64_t flags)
{
	return (struct uet_post){.iov = msg->msg_iov,
				 .desc = msg->desc,
				 .count = msg->iov_count,
				 .addr = msg->addr,
				 .context = msg->context,
				 .flags = flags,
				 .match_bits = msg->tag,
				 .ignore = msg->ignore,
				 .data = msg->data};
}

static void report_miss(struct uet_ep *ep, const struct uet_rx_request *request)
{
	struct uet_cq *cq = ep->rx.cq;
	struct uet_cq_entry *entry;

	uet_guard_enter(&cq->guard);
	entry = uet_cq_push(cq);
	entry->event = (struct fi_cq_tagged_entry){
		.op_context = request->cookie.context,
		.flags = FI_TAGGED | FI_RECV,
		.tag = request->tag};
	uet_cq_entry_fail(entry, FI_ENOMSG, UET_CAUSE_NONE, NULL);
	uet_guard_leave(&cq->guard);
}

static int peek(struct uet_ep *ep, const struct uet_rx_request *request,
		uint64_t flags)
{
	struct fi_context *claim = request->cookie.context;
	struct uet_rx_done info;
	struct uet_rx_msg *msg;

	if (!(ep->domain->features & UET_FEATURE_TAGGED) ||
	    (request->ignore && !(ep->domain->features & UET_FEATURE_WILDCARD)))
		return -FI_EOPNOTSUPP;
	msg = uet_ses_peek(ep->core, request, &info);
	if (!msg) {
		/*
		 * A queue that holds the miss is not empty, so reading it makes
		 * no progress. Make some here, or a loop of peeks would never
		 * see a message. What that brings is left for the next peek, as
		 * in other providers: MPICH looks at its own shared memory in
		 * between, and MPI_Dist_graph_create() goes wrong if it cannot.
		 */
		uet_worker_progress(ep->worker);
		report_miss(ep, request);
		return 0;
	}
	info.cookie = request->cookie;
	info.base = NULL;
	uet_ep_report_rx(ep, &info);
	if (flags & (FI_CLAIM | FI_DISCARD))
		uet_ses_claim(msg);
	if (flags & FI_DISCARD) {
		uet_ses_discard_claimed(ep->core, msg);
	} else if (flags & FI_CLAIM) {
		claim->internal[CLAIM_MESSAGE] = msg;
		claim->internal[CLAIM_OWNER] = ep;
	}
	return 0;
}

static int take_claimed(struct uet_ep *ep, const struct uet_rx_request *request,
			uint64_t flags)
{
	struct fi_context *claim = request->cookie.context;
	struct uet_rx_msg *msg = claim->internal[CLAIM_MESSAGE];
	int error = 0;

	if (claim->internal[CLAIM_OWNER] != ep)
		return -FI_EINVAL;
	if (flags & FI_DISCARD) {
		uet_ses_discard_claimed(ep->core, msg);
		uet_ep_report_rx(
			ep, &(struct uet_rx_done){.cookie = request->cookie,
						  .tag = request->tag});
	} else {
		error = uet_ses_receive_claimed(ep->core, msg, request);
	}
	if (!error)
		claim->internal[CLAIM_OWNER] = NULL;
	return error;
}

static ssize_t probe(struct uet_ep *ep, struct uet_post *post)
{
	struct uet_rx_request request;
	uint64_t flags = post->flags;
	int result;

	if (!(flags & (FI_PEEK | FI_CLAIM)) || (flags & FI_MULTI_RECV))
		return -FI_EBADFLAGS;
	if ((flags & FI_CLAIM) && !post->context)
		return -FI_EINVAL;
	if (!ep->rx.cq)
		return -FI_ENOCQ;
	/* Callers may leave unset the fields that these flags do not use. */
	if (flags & (FI_PEEK | FI_DISCARD))
		post->count = 0;
	if (!(flags & FI_PEEK))
		post->addr = FI_ADDR_UNSPEC;
	result = uet_post_begin(ep, post->count);
	if (result)
		return result;
	result = uet_post_describe_rx(ep, FI_TAGGED, post, &request);
	if (!result)
		result = flags & FI_PEEK ? peek(ep, &request, flags)
					 : take_claimed(ep, &request, flags);
	return uet_post_end(ep, result);
}

static ssize_t tagged_recvmsg(struct fid_ep *fid,
			      const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post = describe(msg, uet_given_flags(&ep->rx, flags));

	if (flags & (FI_PEEK | FI_CLAIM | FI_DISCARD | FI_MULTI_RECV))
		return probe(ep, &post);
	return uet_post_receive(ep, FI_TAGGED, &post);
}

static ssize_t tagged_recvv(struct fid_ep *fid, const struct iovec *iov,
			    void **desc, size_t count, fi_addr_t addr,
			    uint64_t tag, uint64_t ignore, void *context)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post = {.iov = iov,
				.desc = desc,
				.count = count,
				.addr = addr,
				.context = context,
				.flags = uet_default_flags(&ep->rx) &
					 ~FI_MULTI_RECV,
				.match_bits = tag,
				.ignore = ignore};

	return uet_post_receive(ep, FI_TAGGED, &post);
}

static ssize_t tagged_recv(struct fid_ep *fid, void *buf, size_t len,
			   void *desc, fi_addr_t addr, uint64_t tag,
			   uint64_t ignore, void *context)
{
	return tagged_recvv(fid, &(struct iovec){buf, len}, &desc, 1, addr, tag,
			    ignore, context);
}

static ssize_t tagged_sendv(struct fid_ep *fid, const struct iovec *iov,
			    void **desc, size_t count, fi_addr_t addr,
			    uint64_t tag, void *context)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post = {.iov = iov,
				.desc = desc,
				.count = count,
				.addr = addr,
				.context = context,
				.flags = uet_default_flags(&ep->tx),
				.match_bits = tag};

	return post_send(ep, &post);
}

static ssize_t tagged_send(struct fid_ep *fid, const void *buf, size_t len,
			   void *desc, fi_addr_t addr, uint64_t tag,
			   void *context)
{
	return tagged_sendv(fid, &(struct iovec){(void *) buf, len}, &desc, 1,
			    addr, tag, context);
}

static ssize_t tagged_sendmsg(struct fid_ep *fid,
			      const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post = describe(msg, uet_given_flags(&ep->tx, flags));

	return post_send(ep, &post);
}

static ssize_t tagged_senddata(struct fid_ep *fid, const void *buf, size_t len,
			       void *desc, uint64_t data, fi_addr_t addr,
			       uint64_t tag, void *context)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post = {UET_ONE_BUFFER(buf, len, desc),
				.addr = addr,
				.context = context,
				.flags = uet_default_flags(&ep->tx) |
					 FI_REMOTE_CQ_DATA,
				.match_bits = tag,
				.data = data};

	return post_send(ep, &post);
}

static ssize_t tagged_inject(struct fid_ep *fid, const void *buf, size_t len,
			     fi_addr_t addr, uint64_t tag)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post = {UET_ONE_BUFFER(buf, len, NULL), .addr = addr,
				.flags = uet_inject_flags(ep, FI_SEND),
				.match_bits = tag};

	return post_send(ep, &post);
}

static ssize_t tagged_injectdata(struct fid_ep *fid, const void *buf,
				 size_t len, uint64_t data, fi_addr_t addr,
				 uint64_t tag)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post = {UET_ONE_BUFFER(buf, len, NULL), .addr = addr,
				.flags = uet_inject_flags(ep, FI_SEND) |
					 FI_REMOTE_CQ_DATA,
				.match_bits = tag, .data = data};

	return post_send(ep, &post);
}

struct fi_ops_tagged uet_tagged_ops = {
	.size = sizeof(struct fi_ops_tagged),
	.recv = tagged_recv,
	.recvv = tagged_recvv,
	.recvmsg = tagged_recvmsg,
	.send = tagged_send,
	.sendv = tagged_sendv,
	.sendmsg = tagged_sendmsg,
	.inject = tagged_inject,
	.senddata = tagged_senddata,
	.injectdata = tagged_injectdata,
};
