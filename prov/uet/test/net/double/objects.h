/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The double's objects, shared by its set-up calls and its data path. */
#ifndef UET_TEST_NET_DOUBLE_OBJECTS_H
#define UET_TEST_NET_DOUBLE_OBJECTS_H

#include <stdio.h>
#include <stdlib.h>

#include "base/list.h"
#include "net/host/iface.h"
#include "test/net/double/double.h"

#define REQUIRE(rule)                                                     \
	do {                                                              \
		if (!(rule)) {                                            \
			fprintf(stderr, "libibverbs misused in %s: %s\n", \
				__func__, #rule);                         \
			abort();                                          \
		}                                                         \
	} while (0)

/* After two link-local entries, each address as RoCEv1 and as RoCEv2. */
#define MOCK_GIDS 6

struct mock_device {
	struct ibv_device device;
	/* Drivers that others in the process ask look here for their own. */
	void *driver_data[16];
	unsigned int ifindex;
	uint8_t mac[6];
	uint32_t mtu;
	union ibv_gid gids[MOCK_GIDS];
};

struct mock_context {
	struct verbs_context verbs;
	struct mock_device device;
	long children;
};

struct mock_pd {
	struct ibv_pd pd;
	struct uet_list mrs;
	long children;
};

struct mock_mr {
	struct ibv_mr mr;
	struct uet_list link;
	int access;
};

struct mock_ah {
	struct ibv_ah ah;
	struct ibv_ah_attr attr;
	long sends;
};

struct mock_cq {
	struct ibv_cq cq;
	struct ibv_wc *wcs;
	unsigned int head, tail;
	int event_fd;
	bool armed;
	long unacked;
	long qps;
};

struct mock_send {
	uint64_t wr_id;
	struct mock_ah *ah;
	struct ibv_sge sge; /* the first; no length if inline */
	uint64_t digest;
	bool signalled;
	enum ibv_wc_status status;
};

struct mock_recv {
	uint64_t wr_id;
	struct ibv_sge sge;
};

struct mock_flow {
	struct ibv_flow flow;
	struct mock_qp *qp;
	/* What the first bytes of a frame must be. */
	uint8_t value[64];
	uint8_t mask[64];
};

struct mock_qp {
	struct ibv_qp qp;
	struct uet_list link;
	struct ibv_qp_cap cap;
	uint32_t qkey;
	bool was_reset;
	int packet_fd;
	struct mock_flow *flow;
	/* Sends from `head` hold a slot; from `done`, have no completion. */
	struct mock_send *sends;
	unsigned int send_head, send_done, send_tail;
	struct mock_recv *recvs;
	unsigned int recv_head, recv_tail;
};

extern struct uet_list mock_qps;
extern const struct ibv_context_ops mock_ops;

static inline struct mock_context *mock_context_of(struct ibv_context *context)
{
	return uet_container_of(context, struct mock_context, verbs.context);
}

/* The RoCE MTU, in bytes. */
static inline uint32_t mock_rdma_mtu(const struct mock_device *device)
{
	return device->mtu >= 4192 ? 4096 : 1024;
}

static inline bool mock_has_ip(void)
{
	return !double_state.infiniband && double_state.driver != DOUBLE_EFA;
}

static inline uint16_t mock_lid(const struct mock_device *device)
{
	return (uint16_t) (device->mac[4] << 8 | device->mac[5]);
}

/* Whether this set-up call is the one to fail; then errno is set. */
bool mock_fails(void);
void *mock_new(size_t size);
int mock_delete(void *object);
struct ibv_flow *mock_create_flow(struct ibv_qp *qp,
				  struct ibv_flow_attr *attr);
int mock_destroy_flow(struct ibv_flow *flow);
/* Forgets all that was posted. Completions already made stay in the queue. */
void mock_reset_qp(struct mock_qp *qp);
void mock_pump(struct mock_cq *cq);

#endif
