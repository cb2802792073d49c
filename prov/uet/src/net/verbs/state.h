/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the two verbs modes share: a device, one registered pool of packet
 * buffers, one completion queue, a queue pair that only receives and some that
 * only send. A send error thus never flushes receives.
 */
#ifndef UET_NET_VERBS_STATE_H
#define UET_NET_VERBS_STATE_H

#include "base/hash.h"
#include "net/ip.h"
#include "net/verbs/hop.h"
#include "net/verbs/lib.h"

#define UET_VERBS_MAX_SENDERS 16
#define UET_VERBS_SEND_DEPTH 128
#define UET_VERBS_MAX_BURST 32
#define UET_VERBS_TX_BUFFERS 512
#define UET_VERBS_MAX_RX_BUFFERS 2048
/* Completions a poll, and receives a post. */
#define UET_VERBS_BATCH 32
#define UET_VERBS_WAITERS 64
#define UET_VERBS_QKEY 0x00554554

struct uet_verbs;

struct uet_verbs_mode_ops {
	enum ibv_qp_type qp_type;
	uint32_t senders;
	/* How long a next hop is trusted. */
	uint64_t dest_life_ns;
	/* Writes the `header_len` bytes ahead of a packet of `len`. */
	void (*frame)(const struct uet_verbs *nic,
		      const struct uet_net_route *route, uint8_t *header,
		      uint32_t len);
	/* False for a packet to drop. */
	bool (*unpack)(const struct uet_verbs *nic, const struct ibv_wc *wc,
		       uint8_t *bytes, struct uet_net_rx *rx);
};

/* No padding, so it compares as bytes. */
struct uet_dest_key {
	uint8_t ip[16];
	uint16_t flow_label;
	uint16_t tos;
};

/* How to address a peer: an address handle, or in `raw` mode a MAC address. */
struct uet_dest {
	struct uet_hash_node node;
	struct uet_list by_use;
	struct uet_dest_key key;
	/* The cache holds one, and each send until it completes. */
	uint32_t references;
	uint64_t expires_ns;
	struct ibv_ah *ah;
	uint8_t mac[6];
};

/* A send buffer. */
struct uet_tx_buffer {
	struct uet_list link;
	uint8_t *bytes;
	uint32_t len;
	struct uet_net_route route;
	struct uet_dest *dest;
};

struct uet_qp {
	struct ibv_qp *qp;
	uint32_t max_inline;
	/* Counts restarts, which tells older completions apart. */
	uint32_t generation;
	bool failed;
	uint32_t posted_count;
	uint32_t unsignalled;
	struct uet_list posted; /* buffers, oldest first */
	struct uet_list backlog;
};

/* Packets that wait until their peer's next hop is known. */
struct uet_waiter {
	uint8_t ip[16];
	uint32_t count;
	uint64_t since_ns;
	uint64_t retry_ns;
	struct uet_list buffers;
};

enum uet_verbs_warning {
	UET_VERBS_WARN_UNREACHABLE,
	UET_VERBS_WARN_FOREIGN,
	UET_VERBS_WARN_ADDRESS,
	UET_VERBS_WARN_QP,
	UET_VERBS_WARN_PORT,
	UET_VERBS_WARN_DEVICE,
};

struct uet_verbs {
	struct uet_net net;
	struct uet_env *env;
	const struct uet_verbs_mode_ops *mode;
	struct uet_iface iface;
	uint32_t header_len;
	uint32_t warned;

	const struct uet_ibv *ibv;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	struct uet_hops hops;
	int timer_fd; /* wakes a sleeper for a waiter or a restart */
	bool timer_set;

	uint8_t *pool; /* the receive buffers, then the send buffers */
	size_t pool_len;
	uint32_t rx_stride;
	uint32_t rx_count;
	uint32_t tx_count;

	/* The receiver, then the senders. */
	struct uet_qp qps[1 + UET_VERBS_MAX_SENDERS];
	uint64_t restart_ns; /* UET_NEVER unless a queue pair has failed */

	struct uet_list free_buffers;
	uint32_t free_count;
	uint32_t backlog_count;
	struct uet_tx_buffer tx_buffers[UET_VERBS_TX_BUFFERS];

	/* Receive buffers that the NIC does not have. */
	uint32_t idle_count;
	uint16_t idle[UET_VERBS_MAX_RX_BUFFERS];

	/* Polled and not yet handled. */
	uint32_t wc_next;
	uint32_t wc_count;
	struct ibv_wc wcs[UET_VERBS_BATCH];
	uint32_t polls;
	bool armed;
	bool notifying; /* an event is asked for, or waits in the channel */

	struct uet_hash dests;
	struct uet_list dests_by_use; /* least recent first */
	uint32_t max_dests;
	uint32_t waiter_count;
	uint32_t waiting_packets;
	struct uet_waiter waiters[UET_VERBS_WAITERS];
};

static inline struct uet_verbs *uet_verbs_of(struct uet_net *net)
{
	return uet_container_of(net, struct uet_verbs, net);
}

static inline uint64_t uet_verbs_wr_id(const struct uet_verbs *nic,
				       const struct uet_qp *qp, size_t buffer)
{
	return (uint64_t) qp->generation << 32 |
	       (uint64_t) (qp - nic->qps) << 16 | buffer;
}

/* True only the first time. */
static inline bool uet_verbs_should_warn(struct uet_verbs *nic,
					 enum uet_verbs_warning kind)
{
	bool first = !(nic->warned & 1U << kind);

	nic->warned |= 1U << kind;
	return first;
}

/* device.c */

/* On zeroed memory. uet_verbs_fini is safe from here on. */
void uet_verbs_init(struct uet_verbs *nic, struct uet_env *env,
		    const struct uet_net_config *config,
		    const struct uet_verbs_mode_ops *mode);
/*
 * Call with header_len set. A receive buffer gets `rx_len` bytes. Returns 0 or
 * a negative errno, which it has logged.
 */
int uet_verbs_start(struct uet_verbs *nic, uint32_t rx_len);
void uet_verbs_fini(struct uet_verbs *nic);
void uet_verbs_forget(struct uet_net *net);
/* Logs that `step` failed, with a cure, and returns the negative errno. */
int uet_verbs_fail(const struct uet_verbs *nic, const char *step, int error);
/* Makes wait_fd readable whenever `fd` is. Returns 0 or a positive errno. */
int uet_verbs_watch(const struct uet_verbs *nic, int fd);
/* From any state to ready-to-send. Returns 0 or a positive errno. */
int uet_verbs_ready_qp(const struct uet_verbs *nic, const struct uet_qp *qp);

/* tx.c */

void uet_verbs_send(struct uet_net *net, const struct uet_net_burst *burst);
/* Moves a filled buffer to the backlog of the queue pair that it returns. */
struct uet_qp *uet_verbs_queue(struct uet_verbs *nic,
			       struct uet_tx_buffer *buffer,
			       struct uet_dest *dest);
/* Frees what `qp` has posted, up to and including `last`; NULL for all. */
void uet_verbs_sent(struct uet_verbs *nic, struct uet_qp *qp,
		    const struct uet_tx_buffer *last);
/* Frees a list of buffers as counted losses. */
void uet_verbs_discard(struct uet_verbs *nic, struct uet_list *buffers);
/* Posts the backlogs and sets tx_blocked. */
void uet_verbs_resume(struct uet_verbs *nic);

/* poll.c */

size_t uet_verbs_recv(struct uet_net *net, struct uet_net_rx *rx, size_t max);
bool uet_verbs_arm(struct uet_net *net);
/* Gives the NIC every idle receive buffer. Returns 0 or a positive errno. */
int uet_verbs_refill(struct uet_verbs *nic);
void uet_verbs_qp_failed(struct uet_verbs *nic, struct uet_qp *qp,
			 const char *why, int code);

/* dest.c */

/* NULL while the next hop is not known. Valid until the next call. */
struct uet_dest *uet_dest_find(struct uet_verbs *nic,
			       const struct uet_net_route *route);
void uet_dest_release(struct uet_verbs *nic, struct uet_dest *dest);
void uet_dest_clear(struct uet_verbs *nic);

/* waiter.c */

struct uet_waiter *uet_waiter_find(struct uet_verbs *nic, const uint8_t ip[16]);
/* Takes a list of buffers for one peer; those over a limit are lost. */
void uet_waiter_add(struct uet_verbs *nic, const uint8_t ip[16],
		    struct uet_list *buffers);
void uet_waiter_retry(struct uet_verbs *nic, uint64_t now_ns);
uint64_t uet_waiter_deadline(const struct uet_verbs *nic);

/* ud.c and raw.c */

int uet_ud_open(struct uet_env *env, const struct uet_net_config *config,
		struct uet_net **net);
int uet_raw_open(struct uet_env *env, const struct uet_net_config *config,
		 struct uet_net **net);

#endif
