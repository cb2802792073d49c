/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * libfabric's interface beyond the 1.17 headers. One binary runs in every
 * later library, so the values are spelt out here and used after a run-time
 * check. Names that newer headers deprecate are here for the same reason.
 */
#ifndef UET_OFI_COMPAT_H
#define UET_OFI_COMPAT_H

#include <stdbool.h>

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>

#define UET_FI_MR_BASIC (1 << 0)
#define UET_FI_MR_SCALABLE (1 << 1)
#define UET_FI_REG_MR (1ULL << 59)
#define UET_FI_MR_DMABUF (1ULL << 40)
#define UET_FI_AUTH_KEY (1ULL << 57)
#define UET_FI_AV_AUTH_KEY SIZE_MAX

/* In the flags of fi_getinfo, from a provider that wants to layer over us. */
#define UET_FI_CORE_PROV_ONLY (1ULL << 59)

enum {
	UET_FI_SOCKADDR_IP = 17,
	UET_FI_PROGRESS_CONTROL_UNIFIED = 3,
	UET_FI_CNTR_EVENTS_BYTES = 1,
	UET_FI_FLOAT16 = 16,
	UET_FI_BFLOAT16 = 17,
	UET_FI_DIFF = 19,
	UET_FI_TAG_MPI = 1,
	UET_FI_TAG_CCL = 2,
};

enum {
	UET_FI_OPT_CUDA_API_PERMITTED = 10,
	UET_FI_OPT_SHARED_MEMORY_PERMITTED,
	UET_FI_OPT_MAX_MSG_SIZE,
	UET_FI_OPT_MAX_TAGGED_SIZE,
	UET_FI_OPT_MAX_RMA_SIZE,
	UET_FI_OPT_MAX_ATOMIC_SIZE,
	UET_FI_OPT_INJECT_MSG_SIZE,
	UET_FI_OPT_INJECT_TAGGED_SIZE,
	UET_FI_OPT_INJECT_RMA_SIZE,
	UET_FI_OPT_INJECT_ATOMIC_SIZE,
};

#if FI_MAJOR_VERSION >= 2
#include <rdma/fi_endpoint.h>
_Static_assert((int) UET_FI_SOCKADDR_IP == (int) FI_SOCKADDR_IP &&
		       (int) UET_FI_BFLOAT16 == (int) FI_BFLOAT16 &&
		       (int) UET_FI_DIFF == (int) FI_DIFF &&
		       (int) UET_FI_TAG_CCL == (int) FI_TAG_CCL &&
		       (int) UET_FI_OPT_INJECT_ATOMIC_SIZE ==
			       (int) FI_OPT_INJECT_ATOMIC_SIZE,
	       "libfabric's values have moved");
#endif

static inline bool uet_library_has(uint32_t major, uint32_t minor)
{
	return fi_version() >= FI_VERSION(major, minor);
}

/* What follows tclass in struct fi_domain_attr. */
struct uet_domain_attr_tail {
	uint32_t tclass;
	size_t max_ep_auth_key;	 /* 1.20 */
	uint32_t max_group_id;	 /* 2.0 */
	uint64_t max_cntr_value; /* 2.6 */
	uint64_t max_err_cntr_value;
};

static inline struct uet_domain_attr_tail *
uet_domain_attr_tail(const struct fi_domain_attr *attr)
{
	return (struct uet_domain_attr_tail *) &attr->tclass;
}

/* struct fi_ops_av with the calls that came in 1.20. */
struct uet_ops_av {
	struct fi_ops_av base;
#if FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION) >= FI_VERSION(1, 20)
#define UET_OPS_AV_1_20(call) .base.call
#else
#define UET_OPS_AV_1_20(call) .call
	int (*insert_auth_key)(struct fid_av *av, const void *auth_key,
			       size_t auth_key_size, fi_addr_t *fi_addr,
			       uint64_t flags);
	int (*lookup_auth_key)(struct fid_av *av, fi_addr_t fi_addr,
			       void *auth_key, size_t *auth_key_size);
	int (*set_user_id)(struct fid_av *av, fi_addr_t fi_addr,
			   fi_addr_t user_id, uint64_t flags);
#endif
};

/* struct fi_mr_dmabuf, from 1.20. It takes the place of an iovec. */
struct uet_mr_dmabuf {
	int fd;
	uint64_t offset;
	size_t len;
	void *base_addr;
};

/* struct fi_mr_auth_key, from 1.20. */
struct uet_mr_auth_key {
	struct fid_av *av;
	fi_addr_t src_addr;
};

/* What follows iface and device in struct fi_mr_attr. */
struct uet_mr_attr_tail {
	uint64_t device;
	void *hmem_data;	      /* 1.19 */
	size_t page_size;	      /* 1.22 */
	const struct fid_mr *base_mr; /* 2.0 */
	size_t sub_mr_cnt;
};

/* What follows err_data in struct fi_cq_err_entry. */
struct uet_cq_err_tail {
	size_t err_data_size; /* 1.5 */
	fi_addr_t src_addr;   /* 1.20 */
};

#endif
