/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The state that the two verbs modes share: a device, one registered pool of
 * packet buffers, one completion queue, a queue pair that only receives and
 * some that only send. A send error thus never flushes receives.
 *
 * The worker's lock guards every struct in this file.
 */
#ifndef UET_NET_VERBS_STATE_H
#define UET_NET_VERBS_STATE_H

#include "base/hash.h"
#include "net/host/hop.h"
#include "net/ip.h"
#include "net/reports.h"
#include "net/verbs/loans.h"

#define UET_VERBS_MAX_SENDERS 16
#define UET_VERBS_SEND_DEPTH 128
#define UET_VERBS_MAX_BURST 32
#define UET_VERBS_TX_BUFFERS 512
#define UET_VERBS_MAX_RX_BUFFERS 2048
/* The most completions in one poll, and the most receives in one post. */
#define UET_VERBS_BATCH 32
#define UET_VERBS_WAITERS 64
#define UET_VERBS_QKEY 0x00554554

struct uet_verbs;

/* What differs between `ud` and `raw` mode. Constant. */
struct uet_verbs_mode_ops {
	enum ibv_qp_type qp_type; /* UD or raw packet */
	uint32_t senders; /* how many queue pairs send; a power of two */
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

/* What selects a destination. It has no padding, so it compares as bytes. */
struct uet_dest_key {
	uint8_t ip[16];	     /* the peer's */
	uint16_t flow_label; /* carries the entropy; RoCE in `ud` mode only */
	uint16_t tos;	     /* DSCP and ECN; RoCE in `ud` mode only */
};

/* A destination: how the NIC addresses a peer. */
struct uet_dest {
	struct uet_hash_node node; /* in the cache, `dests` */
	struct uet_list by_use;	   /* in dests_by_use */
	struct uet_dest_key key;   /* what it was made for */
	/* The cache holds one, and each send until it completes. */
	uint32_t references;
	uint64_t expires_ns;	 /* when the next hop is looked up again */
	struct ibv_ah *ah;	 /* the address handle, in `ud` mode */
	uint32_t generation;	 /* of the routes, when the hop was looked up */
	uint32_t max_packet_len; /* that its route takes */
	uint8_t mac[6];		 /* the next hop's */
};

/* A registered buffer for one outgoing packet. */
struct uet_tx_buffer {
	/* In free_buffers, a waiter, a backlog or `posted`. */
	struct uet_list link;
	uint8_t *bytes;		    /* in the pool */
	uint32_t len;		    /* of the packet, with the mode's header */
	struct uet_net_route route; /* as the core gave it */
	/* Referenced while queued or posted, else NULL. */
	struct uet_dest *dest;
	/* Unless NULL, the NIC reads `lent` from it, in place of a gap. */
	const struct uet_window *window;
	struct uet_net_piece lent;
	uint32_t gap_at; /* in `bytes` */
	bool posted;	 /* the NIC has it */
};

/* A queue pair and the packets on their way through it. */
struct uet_qp {
	struct ibv_qp *qp;   /* the library's object */
	uint32_t max_inline; /* the longest packet that is sent inline */
	/* Counts restarts, which tells older completions apart. */
	uint32_t generation;
	bool failed; /* it is in the error state, and awaits a restart */
	uint32_t posted_count;	 /* the length of `posted` */
	uint32_t unsignalled;	 /* sends since one asked for a completion */
	struct uet_list posted;	 /* buffers that the NIC has, oldest first */
	struct uet_list backlog; /* buffers that wait for room in the queue */
};

/* Packets that wait until their peer's next hop is known. */
struct uet_waiter {
	uint8_t ip[16];		 /* the peer's */
	uint32_t count;		 /* of its buffers; 0 in a free entry */
	uint64_t since_ns;	 /* when the wait began */
	uint64_t retry_ns;	 /* when to ask the kernel again */
	struct uet_list buffers; /* the packets, oldest first */
};

enum uet_verbs_warning {
	UET_VERBS_WARN_UNREACHABLE,
	UET_VERBS_WARN_FOREIGN,
	UET_VERBS_WARN_ADDRESS,
	UET_VERBS_WARN_QP,
	UET_VERBS_WARN_PORT,
	UET_VERBS_WARN_DEVICE,
};

/* One instance of the verbs backend. */
struct uet_verbs {
	struct uet_net net;		       /* what the core sees */
	struct uet_env *env;		       /* the FEP's */
	const struct uet_verbs_mode_ops *mode; /* `ud` or `raw` */
	struct uet_iface iface;		       /* the RDMA port */
	uint32_t header_len; /* what the mode puts ahead of each packet */
	/* The bytes between the UDP header and the end that are not the core's.
	 */
	uint32_t udp_overhead;
	bool further;		    /* as in uet_net_config */
	bool port_down;		    /* as the device last said */
	struct uet_reports reports; /* for the next recv */
	uint32_t warned; /* a bit for each enum uet_verbs_warning logged */

	const struct uet_ibv *ibv;   /* the calls of libibverbs */
	struct ibv_context *context; /* the open device */
	struct ibv_pd *pd;	     /* the protection domain of all below */
	struct ibv_comp_channel *channel; /* wakes a sleeper for `cq` */
	struct ibv_cq *cq;		  /* for sends and receives alike */
	struct ibv_mr *mr;		  /* registers the pool */
	struct uet_hops hops;		  /* asks the kernel for next hops */
	int timer_fd;	/* wakes a sleeper for a waiter or a restart */
	bool timer_set; /* timer_fd is running */

	uint8_t *pool;	    /* the receive buffers, then the send buffers */
	size_t pool_len;    /* in bytes */
	uint32_t rx_stride; /* bytes from one receive buffer to the next */
	uint32_t rx_count;  /* receive buffers in the pool */
	uint32_t tx_count;  /* send buffers in the pool */

	/* The receiver, then the senders. */
	struct uet_qp qps[1 + UET_VERBS_MAX_SENDERS];
	/* When to restart failed queue pairs; UET_NEVER if none has failed. */
	uint64_t restart_ns;

	struct uet_list free_buffers; /* send buffers, last used first */
	uint32_t free_count;	      /* the length of free_buffers */
	uint32_t backlog_count;	      /* buffers in all backlogs together */
	/* The first tx_count of these are in use. */
	struct uet_tx_buffer tx_buffers[UET_VERBS_TX_BUFFERS];

	bool signals_all;	/* the device refuses unsignalled sends */
	uint32_t send_sges;	/* how many pieces a send may have */
	struct uet_loans loans; /* the messages that the NIC reads in place */

	/* The numbers of the receive buffers that are not posted to the NIC. */
	uint32_t idle_count;
	uint16_t idle[UET_VERBS_MAX_RX_BUFFERS];

	/*
	 * Completions wc_next up to wc_count of `wcs` are polled but not
	 * handled.
	 */
	uint32_t wc_next;
	uint32_t wc_count;
	struct ibv_wc wcs[UET_VERBS_BATCH];
	uint32_t polls; /* calls of recv so far */
	bool armed;	/* the owner may have slept since the last recv */
	bool notifying; /* an event is asked for, or waits in the channel */

	struct uet_hash dests;	      /* the cache of destinations, by key */
	struct uet_list dests_by_use; /* the same, least recently used first */
	uint32_t generation;	      /* counts the changes of the routes */
	uint64_t refresh_ns;	      /* when to look for the next */
	uint32_t max_dests;	      /* the size of that cache */
	uint32_t waiter_count;	      /* entries of `waiters` in use */
	uint32_t waiting_packets;     /* in all of them together */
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

/* True only the first time for each kind, so that a warning is logged once. */
static inline bool uet_verbs_should_warn(struct uet_verbs *nic,
					 enum uet_verbs_warning kind)
{
	bool first = !(nic->warned & 1U << kind);

	nic->warned |= 1U << kind;
	return first;
}

/* device.c */

/*
 * Takes zeroed memory. Afterwards uet_verbs_fini() may be called at any point.
 */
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
/*
 * Empties a queue pair and makes it ready to send. The receiver keeps its
 * number, which is in the peers' addresses. Returns 0 or a positive errno.
 */
int uet_verbs_reset_qp(struct uet_verbs *nic, struct uet_qp *qp);

/* tx.c */

void uet_verbs_send(struct uet_net *net, const struct uet_net_burst *burst);
/*
 * Moves a filled buffer to the backlog of the queue pair that it returns, or
 * frees and reports it if it is too long for the route.
 */
struct uet_qp *uet_verbs_queue(struct uet_verbs *nic,
			       struct uet_tx_buffer *buffer,
			       struct uet_dest *dest);
/* Frees what `qp` has posted, up to and including `last`; NULL for all. */
void uet_verbs_sent(struct uet_verbs *nic, struct uet_qp *qp,
		    const struct uet_tx_buffer *last);
/* Frees a list of buffers as counted losses. */
void uet_verbs_discard(struct uet_verbs *nic, struct uet_list *buffers);
/* The same, and reports their peers as unreachable. */
void uet_verbs_give_up(struct uet_verbs *nic, struct uet_list *buffers);
/* Ends every buffer's use of a window. Those not yet posted copy from it. */
void uet_verbs_stop_gathering(struct uet_verbs *nic,
			      const struct uet_window *window);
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

/* Sets `dest` if the next hop is known. It is valid until the next call. */
enum uet_hop_state uet_dest_find(struct uet_verbs *nic,
				 const struct uet_net_route *route,
				 struct uet_dest **dest);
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
