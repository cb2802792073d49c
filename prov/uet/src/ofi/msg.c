/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Untagged messages. */
#include "ofi/post.h"

static ssize_t post_send(struct uet_ep *ep, const struct uet_post *post)
{
	return uet_post_tx(ep, UET_TX_SEND, FI_MSG | FI_SEND, post);
}

static struct uet_post describe(const struct fi_msg *msg, uint64_t flags)
{
	return (struct uet_post){.iov = msg->msg_iov,
				 .desc = msg->desc,
				 .count = msg->iov_count,
				 .addr = msg->addr,
				 .context = msg->context,
				 .flags = flags,
				 .data = msg->data};
}

static ssize_t msg_recvv(struct fid_ep *fid, const struct iovec *iov,
			 void **desc, size_t count, fi_addr_t addr,
			 void *context)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post = {.iov = iov,
				.desc = desc,
				.count = count,
				.addr = addr,
				.context = context,
				.flags = uet_default_flags(&ep->rx)};

	return uet_post_receive(ep, FI_MSG, &post);
}

static ssize_t msg_recv(struct fid_ep *fid, void *buf, size_t len, void *desc,
			fi_addr_t addr, void *context)
{
	return msg_recvv(fid, &(struct iovec){buf, len}, &desc, 1, addr,
			 context);
}

static ssize_t msg_recvmsg(struct fid_ep *fid, const struct fi_msg *msg,
			   uint64_t flags)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post = describe(msg, uet_given_flags(&ep->rx, flags));

	if (flags & (FI_PEEK | FI_CLAIM | FI_DISCARD))
		return -FI_EBADFLAGS;
	return uet_post_receive(ep, FI_MSG, &post);
}

static ssize_t msg_sendv(struct fid_ep *fid, const struct iovec *iov,
			 void **desc, size_t count, fi_addr_t addr,
			 void *context)
{
	struct uet_ep *ep = uet_ep_of(fid);

	return post_send(
		ep, &(struct uet_post){.iov = iov,
				       .desc = desc,
				       .count = count,
				       .addr = addr,
				       .context = context,
				       .flags = uet_default_flags(&ep->tx)});
}

static ssize_t msg_send(struct fid_ep *fid, const void *buf, size_t len,
			void *desc, fi_addr_t addr, void *context)
{
	return msg_sendv(fid, &(struct iovec){(void *) buf, len}, &desc, 1,
			 addr, context);
}

static ssize_t msg_sendmsg(struct fid_ep *fid, const struct fi_msg *msg,
			   uint64_t flags)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post = describe(msg, uet_given_flags(&ep->tx, flags));

	return post_send(ep, &post);
}

static ssize_t msg_senddata(struct fid_ep *fid, const void *buf, size_t len,
			    void *desc, uint64_t data, fi_addr_t addr,
			    void *context)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post = {UET_ONE_BUFFER(buf, len, desc), .addr = addr,
				.context = context,
				.flags = uet_default_flags(&ep->tx) |
					 FI_REMOTE_CQ_DATA,
				.data = data};

	return post_send(ep, &post);
}

static ssize_t msg_inject(struct fid_ep *fid, const void *buf, size_t len,
			  fi_addr_t addr)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post = {UET_ONE_BUFFER(buf, len, NULL), .addr = addr,
				.flags = uet_inject_flags(ep, FI_SEND)};

	return post_send(ep, &post);
}

static ssize_t msg_injectdata(struct fid_ep *fid, const void *buf, size_t len,
			      uint64_t data, fi_addr_t addr)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post = {UET_ONE_BUFFER(buf, len, NULL), .addr = addr,
				.flags = uet_inject_flags(ep, FI_SEND) |
					 FI_REMOTE_CQ_DATA,
				.data = data};

	return post_send(ep, &post);
}

struct fi_ops_msg uet_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = msg_recv,
	.recvv = msg_recvv,
	.recvmsg = msg_recvmsg,
	.send = msg_send,
	.sendv = msg_sendv,
	.sendmsg = msg_sendmsg,
	.inject = msg_inject,
	.senddata = msg_senddata,
	.injectdata = msg_injectdata,
};
