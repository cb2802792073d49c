/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Remote reads and writes. */
#include "ofi/post.h"

static ssize_t post_write(struct uet_ep *ep, const struct uet_post *post)
{
	return uet_post_tx(ep, UET_TX_WRITE, FI_RMA | FI_WRITE, post);
}

static ssize_t post_read(struct uet_ep *ep, struct uet_post *post)
{
	/* A read has no source to free, and no data for its target. */
	post->flags &= ~(FI_INJECT | FI_REMOTE_CQ_DATA);
	return uet_post_tx(ep, UET_TX_READ, FI_RMA | FI_READ, post);
}

static int describe(const struct uet_ep *ep, const struct fi_msg_rma *msg,
		    uint64_t flags, struct uet_post *post)
{
	size_t len = 0;

	if (msg->rma_iov_count != 1 || msg->iov_count > UET_IOV_MAX)
		return -FI_EINVAL;
	for (size_t i = 0; i < msg->iov_count; i++)
		len += msg->msg_iov[i].iov_len;
	if (len > msg->rma_iov->len)
		return -FI_EINVAL;
	*post = (struct uet_post){.iov = msg->msg_iov,
				  .desc = msg->desc,
				  .count = msg->iov_count,
				  .addr = msg->addr,
				  .context = msg->context,
				  .flags = uet_given_flags(&ep->tx, flags),
				  .match_bits = msg->rma_iov->key,
				  .remote_offset = msg->rma_iov->addr,
				  .data = msg->data};
	return 0;
}

static struct uet_post describe_v(const struct uet_ep *ep,
				  const struct iovec *iov, void **desc,
				  size_t count, fi_addr_t peer, uint64_t addr,
				  uint64_t key, void *context)
{
	return (struct uet_post){.iov = iov,
				 .desc = desc,
				 .count = count,
				 .addr = peer,
				 .context = context,
				 .flags = uet_default_flags(&ep->tx),
				 .match_bits = key,
				 .remote_offset = addr};
}

static ssize_t rma_readv(struct fid_ep *fid, const struct iovec *iov,
			 void **desc, size_t count, fi_addr_t peer,
			 uint64_t addr, uint64_t key, void *context)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post =
		describe_v(ep, iov, desc, count, peer, addr, key, context);

	return post_read(ep, &post);
}

static ssize_t rma_read(struct fid_ep *fid, void *buf, size_t len, void *desc,
			fi_addr_t peer, uint64_t addr, uint64_t key,
			void *context)
{
	return rma_readv(fid, &(struct iovec){buf, len}, &desc, 1, peer, addr,
			 key, context);
}

static ssize_t rma_readmsg(struct fid_ep *fid, const struct fi_msg_rma *msg,
			   uint64_t flags)
{
	struct uet_post post;
	int error = describe(uet_ep_of(fid), msg, flags, &post);

	return error ? error : post_read(uet_ep_of(fid), &post);
}

static ssize_t rma_writev(struct fid_ep *fid, const struct iovec *iov,
			  void **desc, size_t count, fi_addr_t peer,
			  uint64_t addr, uint64_t key, void *context)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post =
		describe_v(ep, iov, desc, count, peer, addr, key, context);

	return post_write(ep, &post);
}

static ssize_t rma_write(struct fid_ep *fid, const void *buf, size_t len,
			 void *desc, fi_addr_t peer, uint64_t addr,
			 uint64_t key, void *context)
{
	return rma_writev(fid, &(struct iovec){(void *) buf, len}, &desc, 1,
			  peer, addr, key, context);
}

static ssize_t rma_writemsg(struct fid_ep *fid, const struct fi_msg_rma *msg,
			    uint64_t flags)
{
	struct uet_post post;
	int error = describe(uet_ep_of(fid), msg, flags, &post);

	return error ? error : post_write(uet_ep_of(fid), &post);
}

static ssize_t rma_writedata(struct fid_ep *fid, const void *buf, size_t len,
			     void *desc, uint64_t data, fi_addr_t peer,
			     uint64_t addr, uint64_t key, void *context)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct iovec iov = {(void *) buf, len};
	struct uet_post post =
		describe_v(ep, &iov, &desc, 1, peer, addr, key, context);

	post.flags |= FI_REMOTE_CQ_DATA;
	post.data = data;
	return post_write(ep, &post);
}

static ssize_t rma_inject(struct fid_ep *fid, const void *buf, size_t len,
			  fi_addr_t peer, uint64_t addr, uint64_t key)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post = {UET_ONE_BUFFER(buf, len, NULL), .addr = peer,
				.flags = uet_inject_flags(ep, FI_WRITE),
				.match_bits = key, .remote_offset = addr};

	return post_write(ep, &post);
}

static ssize_t rma_injectdata(struct fid_ep *fid, const void *buf, size_t len,
			      uint64_t data, fi_addr_t peer, uint64_t addr,
			      uint64_t key)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct uet_post post = {UET_ONE_BUFFER(buf, len, NULL),
				.addr = peer,
				.flags = uet_inject_flags(ep, FI_WRITE) |
					 FI_REMOTE_CQ_DATA,
				.match_bits = key,
				.remote_offset = addr,
				.data = data};

	return post_write(ep, &post);
}

struct fi_ops_rma uet_rma_ops = {
	.size = sizeof(struct fi_ops_rma),
	.read = rma_read,
	.readv = rma_readv,
	.readmsg = rma_readmsg,
	.write = rma_write,
	.writev = rma_writev,
	.writemsg = rma_writemsg,
	.inject = rma_inject,
	.writedata = rma_writedata,
	.injectdata = rma_injectdata,
};
