/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The fi_atomic calls: checks which operations work, and posts them. */
#include "ofi/atomic.h"

#include "ofi/post.h"
#include "ses/amo.h"
#include "ses/profile.h"
#include "wire/ses_hdr.h"

static const uint8_t datatypes[] = {
	[FI_INT8] = UET_AMO_DT_INT8,
	[FI_UINT8] = UET_AMO_DT_UINT8,
	[FI_INT16] = UET_AMO_DT_INT16,
	[FI_UINT16] = UET_AMO_DT_UINT16,
	[FI_INT32] = UET_AMO_DT_INT32,
	[FI_UINT32] = UET_AMO_DT_UINT32,
	[FI_INT64] = UET_AMO_DT_INT64,
	[FI_UINT64] = UET_AMO_DT_UINT64,
	[FI_FLOAT] = UET_AMO_DT_FLOAT,
	[FI_DOUBLE] = UET_AMO_DT_DOUBLE,
	[FI_FLOAT_COMPLEX] = UET_AMO_DT_FLOAT_COMPLEX,
	[FI_DOUBLE_COMPLEX] = UET_AMO_DT_DOUBLE_COMPLEX,
	[FI_LONG_DOUBLE] = UET_AMO_DT_LONG_DOUBLE,
	[FI_LONG_DOUBLE_COMPLEX] = UET_AMO_DT_LONG_DOUBLE_COMPLEX,
	[FI_INT128] = UET_AMO_DT_INT128,
	[FI_UINT128] = UET_AMO_DT_UINT128,
	[UET_FI_FLOAT16] = UET_AMO_DT_FP16,
	[UET_FI_BFLOAT16] = UET_AMO_DT_BF16,
};

static const uint8_t opcodes[] = {
	[FI_MIN] = UET_AMO_MIN,		  [FI_MAX] = UET_AMO_MAX,
	[FI_SUM] = UET_AMO_SUM,		  [FI_PROD] = UET_AMO_PROD,
	[FI_LOR] = UET_AMO_LOR,		  [FI_LAND] = UET_AMO_LAND,
	[FI_BOR] = UET_AMO_BOR,		  [FI_BAND] = UET_AMO_BAND,
	[FI_LXOR] = UET_AMO_LXOR,	  [FI_BXOR] = UET_AMO_BXOR,
	[FI_ATOMIC_READ] = UET_AMO_READ,  [FI_ATOMIC_WRITE] = UET_AMO_WRITE,
	[FI_CSWAP] = UET_AMO_CSWAP,	  [FI_CSWAP_NE] = UET_AMO_CSWAP_NE,
	[FI_CSWAP_LE] = UET_AMO_CSWAP_LE, [FI_CSWAP_LT] = UET_AMO_CSWAP_LT,
	[FI_CSWAP_GE] = UET_AMO_CSWAP_GE, [FI_CSWAP_GT] = UET_AMO_CSWAP_GT,
	[FI_MSWAP] = UET_AMO_MSWAP,	  [UET_FI_DIFF] = UET_AMO_DIFF,
};

/* One call's local buffers of one kind. */
struct elements {
	const struct fi_ioc *iov;
	void *const *desc;
	size_t count;
};

struct atomic_call {
	uint64_t form; /* 0, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC */
	struct fi_msg_atomic msg;
	struct elements compare;
	struct elements result;
	uint64_t flags;
};

static bool is_named(unsigned int datatype, unsigned int op)
{
	if (datatype >= UET_COUNT_OF(datatypes) || op >= UET_COUNT_OF(opcodes))
		return false;
	return (datatype <= FI_UINT128 && op <= FI_MSWAP) ||
	       uet_library_has(2, 0);
}

static int check_support(const struct uet_domain *domain,
			 enum fi_datatype datatype, enum fi_op op,
			 uint64_t flags, struct fi_atomic_attr *attr)
{
	uint64_t form = flags & ~FI_TAGGED;
	uint32_t needs = form == FI_COMPARE_ATOMIC ? UET_FEATURE_COMPARE_ATOMIC
						   : UET_FEATURE_FETCH_ATOMIC;
	bool compares = op >= FI_CSWAP && op <= FI_MSWAP;
	size_t size;

	if (!is_named(datatype, op) ||
	    ((flags & FI_TAGGED) &&
	     !(domain->features & UET_FEATURE_TAGGED_ATOMIC)) ||
	    compares != (form == FI_COMPARE_ATOMIC) ||
	    (op == FI_ATOMIC_READ && !form) ||
	    uet_amo_check(opcodes[op], datatypes[datatype]) != UET_RC_OK)
		return -FI_EOPNOTSUPP;
	size = uet_amo_size(datatypes[datatype]);
	if (form &&
	    (size > UET_SES_AMO_OPERAND_LEN || !(domain->features & needs)))
		return -FI_EOPNOTSUPP;
	attr->size = size;
	/* Intel MPI overruns its heap when it must split an accumulate. */
	attr->count = form && (domain->params.fep.strict || (flags & FI_TAGGED))
			      ? 1
			      : UET_ATOMIC_MAX / size;
	return 0;
}

int uet_atomic_query(struct fid_domain *domain, enum fi_datatype datatype,
		     enum fi_op op, struct fi_atomic_attr *attr, uint64_t flags)
{
	struct fi_atomic_attr unused;
	uint64_t form = flags & ~FI_TAGGED;

	if (form && form != FI_FETCH_ATOMIC && form != FI_COMPARE_ATOMIC)
		return -FI_EBADFLAGS;
	return check_support(uet_domain_of(domain), datatype, op, flags,
			     attr ? attr : &unused);
}

/* Returns how many elements there are, or more than `limit`. */
static size_t gather(const struct uet_ep *ep, const struct elements *from,
		     const struct fi_atomic_attr *limit,
		     struct uet_buffer *buffer)
{
	size_t total = 0;

	buffer->count = 0;
	if (from->count > UET_IOV_MAX)
		return SIZE_MAX;
	for (size_t i = 0; i < from->count; i++) {
		size_t count = from->iov[i].count;

		if (count > limit->count)
			return SIZE_MAX;
		if (count)
			buffer->spans[buffer->count++] =
				uet_mr_span(ep->domain, from->iov[i].addr,
					    count * limit->size,
					    from->desc ? from->desc[i] : NULL);
		total += count;
	}
	return total;
}

static int submit(struct uet_ep *ep, const struct atomic_call *call,
		  const struct fi_atomic_attr *limit)
{
	const struct fi_msg_atomic *msg = &call->msg;
	struct elements operands = {msg->msg_iov, msg->desc, msg->iov_count};
	struct uet_tx_request request = {.kind = UET_TX_ATOMIC,
					 .amo_opcode = opcodes[msg->op],
					 .amo_datatype =
						 datatypes[msg->datatype]};
	struct uet_post post = {.addr = msg->addr,
				.context = msg->context,
				.flags = call->flags,
				.match_bits = msg->rma_iov->key,
				.remote_offset = msg->rma_iov->addr,
				.data = msg->data};
	size_t count = 0;

	if (msg->op != FI_ATOMIC_READ)
		count = gather(ep, &operands, limit, &request.buffer);
	if (call->form) {
		size_t results =
			gather(ep, &call->result, limit, &request.result);

		request.kind = UET_TX_FETCH_ATOMIC;
		count = UET_MAX(count, results);
	}
	if (call->form == FI_COMPARE_ATOMIC &&
	    gather(ep, &call->compare, limit, &request.compare) > limit->count)
		return -FI_EMSGSIZE;
	if (count > limit->count)
		return -FI_EMSGSIZE;
	if (count > msg->rma_iov->count)
		return -FI_EINVAL;
	return uet_post_submit(ep, &post,
			       FI_ATOMIC | (call->form ? FI_READ : FI_WRITE),
			       count * limit->size, &request);
}

static ssize_t post_atomic(struct uet_ep *ep, const struct atomic_call *call)
{
	struct fi_atomic_attr limit;
	int error =
		check_support(ep->domain, call->msg.datatype, call->msg.op,
			      call->form | (call->flags & FI_TAGGED), &limit);

	if (!error && call->msg.rma_iov_count != 1)
		error = -FI_EINVAL;
	if (!error && uet_post_cannot_complete(
			      ep, call->form ? FI_READ : FI_WRITE, call->flags))
		error = -FI_ENOCQ;
	if (!error)
		error = uet_post_begin(ep, call->msg.iov_count);
	return error ? error : uet_post_end(ep, submit(ep, call, &limit));
}

static ssize_t atomic_writemsg(struct fid_ep *fid,
			       const struct fi_msg_atomic *msg, uint64_t flags)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct atomic_call call = {.msg = *msg,
				   .flags = uet_given_flags(&ep->tx, flags)};

	return post_atomic(ep, &call);
}

static ssize_t atomic_readwritemsg(struct fid_ep *fid,
				   const struct fi_msg_atomic *msg,
				   struct fi_ioc *resultv, void **result_desc,
				   size_t result_count, uint64_t flags)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct atomic_call call = {
		.form = FI_FETCH_ATOMIC,
		.msg = *msg,
		.result = {resultv, result_desc, result_count},
		.flags = uet_given_flags(&ep->tx, flags)};

	return post_atomic(ep, &call);
}

static ssize_t atomic_compwritemsg(struct fid_ep *fid,
				   const struct fi_msg_atomic *msg,
				   const struct fi_ioc *comparev,
				   void **compare_desc, size_t compare_count,
				   struct fi_ioc *resultv, void **result_desc,
				   size_t result_count, uint64_t flags)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct atomic_call call = {
		.form = FI_COMPARE_ATOMIC,
		.msg = *msg,
		.compare = {comparev, compare_desc, compare_count},
		.result = {resultv, result_desc, result_count},
		.flags = uet_given_flags(&ep->tx, flags)};

	return post_atomic(ep, &call);
}

/* From the arguments that the other calls all name alike. */
#define MESSAGE(iov, descs, iov_count, op_context)                            \
	((struct fi_msg_atomic){iov, descs, iov_count, peer,                  \
				&(struct fi_rma_ioc){addr, SIZE_MAX, key}, 1, \
				datatype, op, op_context, 0})

static ssize_t atomic_writev(struct fid_ep *fid, const struct fi_ioc *iov,
			     void **desc, size_t count, fi_addr_t peer,
			     uint64_t addr, uint64_t key,
			     enum fi_datatype datatype, enum fi_op op,
			     void *context)
{
	return atomic_writemsg(fid, &MESSAGE(iov, desc, count, context),
			       uet_ep_of(fid)->tx.op_flags);
}

static ssize_t atomic_write(struct fid_ep *fid, const void *buf, size_t count,
			    void *desc, fi_addr_t peer, uint64_t addr,
			    uint64_t key, enum fi_datatype datatype,
			    enum fi_op op, void *context)
{
	return atomic_writev(fid, &(struct fi_ioc){(void *) buf, count}, &desc,
			     1, peer, addr, key, datatype, op, context);
}

static ssize_t atomic_inject(struct fid_ep *fid, const void *buf, size_t count,
			     fi_addr_t peer, uint64_t addr, uint64_t key,
			     enum fi_datatype datatype, enum fi_op op)
{
	struct uet_ep *ep = uet_ep_of(fid);
	struct fi_ioc iov = {(void *) buf, count};
	struct atomic_call call = {.msg = MESSAGE(&iov, NULL, 1, NULL),
				   .flags = uet_inject_flags(ep, FI_WRITE)};

	return post_atomic(ep, &call);
}

static ssize_t atomic_readwritev(struct fid_ep *fid, const struct fi_ioc *iov,
				 void **desc, size_t count,
				 struct fi_ioc *resultv, void **result_desc,
				 size_t result_count, fi_addr_t peer,
				 uint64_t addr, uint64_t key,
				 enum fi_datatype datatype, enum fi_op op,
				 void *context)
{
	return atomic_readwritemsg(fid, &MESSAGE(iov, desc, count, context),
				   resultv, result_desc, result_count,
				   uet_ep_of(fid)->tx.op_flags);
}

static ssize_t atomic_readwrite(struct fid_ep *fid, const void *buf,
				size_t count, void *desc, void *result,
				void *result_desc, fi_addr_t peer,
				uint64_t addr, uint64_t key,
				enum fi_datatype datatype, enum fi_op op,
				void *context)
{
	return atomic_readwritev(fid, &(struct fi_ioc){(void *) buf, count},
				 &desc, 1, &(struct fi_ioc){result, count},
				 &result_desc, 1, peer, addr, key, datatype, op,
				 context);
}

static ssize_t atomic_compwritev(
	struct fid_ep *fid, const struct fi_ioc *iov, void **desc, size_t count,
	const struct fi_ioc *comparev, void **compare_desc,
	size_t compare_count, struct fi_ioc *resultv, void **result_desc,
	size_t result_count, fi_addr_t peer, uint64_t addr, uint64_t key,
	enum fi_datatype datatype, enum fi_op op, void *context)
{
	return atomic_compwritemsg(fid, &MESSAGE(iov, desc, count, context),
				   comparev, compare_desc, compare_count,
				   resultv, result_desc, result_count,
				   uet_ep_of(fid)->tx.op_flags);
}

static ssize_t
atomic_compwrite(struct fid_ep *fid, const void *buf, size_t count, void *desc,
		 const void *compare, void *compare_desc, void *result,
		 void *result_desc, fi_addr_t peer, uint64_t addr, uint64_t key,
		 enum fi_datatype datatype, enum fi_op op, void *context)
{
	return atomic_compwritev(
		fid, &(struct fi_ioc){(void *) buf, count}, &desc, 1,
		&(struct fi_ioc){(void *) compare, count}, &compare_desc, 1,
		&(struct fi_ioc){result, count}, &result_desc, 1, peer, addr,
		key, datatype, op, context);
}

static int query_max_count(struct fid_ep *fid, enum fi_datatype datatype,
			   enum fi_op op, uint64_t form, size_t *count)
{
	const struct uet_ep *ep = uet_ep_of(fid);
	struct fi_atomic_attr attr;
	int error = ep->config.datagram ? -FI_EOPNOTSUPP
					: check_support(ep->domain, datatype,
							op, form, &attr);

	if (!error && count)
		*count = attr.count;
	return error;
}

static int atomic_writevalid(struct fid_ep *fid, enum fi_datatype datatype,
			     enum fi_op op, size_t *count)
{
	return query_max_count(fid, datatype, op, 0, count);
}

static int atomic_readwritevalid(struct fid_ep *fid, enum fi_datatype datatype,
				 enum fi_op op, size_t *count)
{
	return query_max_count(fid, datatype, op, FI_FETCH_ATOMIC, count);
}

static int atomic_compwritevalid(struct fid_ep *fid, enum fi_datatype datatype,
				 enum fi_op op, size_t *count)
{
	return query_max_count(fid, datatype, op, FI_COMPARE_ATOMIC, count);
}

struct fi_ops_atomic uet_atomic_ops = {
	.size = sizeof(struct fi_ops_atomic),
	.write = atomic_write,
	.writev = atomic_writev,
	.writemsg = atomic_writemsg,
	.inject = atomic_inject,
	.readwrite = atomic_readwrite,
	.readwritev = atomic_readwritev,
	.readwritemsg = atomic_readwritemsg,
	.compwrite = atomic_compwrite,
	.compwritev = atomic_compwritev,
	.compwritemsg = atomic_compwritemsg,
	.writevalid = atomic_writevalid,
	.readwritevalid = atomic_readwritevalid,
	.compwritevalid = atomic_compwritevalid,
};
