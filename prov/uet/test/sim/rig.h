/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Simulated hosts with a small application on each. The rig owns all that a
 * test makes, and ends the process, naming the seed, when a rule of ses.h is
 * broken: a second completion, a hang, or state left at the end.
 */
#ifndef UET_TEST_SIM_RIG_H
#define UET_TEST_SIM_RIG_H

#include "sim/lossy.h"
#include "test/sim/memory.h"
#include "wire/ses_hdr.h"

#define RIG_MAX_HOSTS 24
#define RIG_MAX_ENDPOINTS 3
#define RIG_MAX_OPS 4096
#define RIG_MAX_FETCH_LEN 512
#define RIG_MAX_CHUNKS 8
#define RIG_JOB 77
#define RIG_BARRED_JOB 666 /* the one that `admits_job` refuses */
#define RIG_PEER_TIMEOUT_NS (60 * UET_SEC)
/* Whatever has not happened in this time never will. */
#define RIG_PATIENCE_PS (10 * RIG_PEER_TIMEOUT_NS * UET_SIM_NS)

#define PROFILE_AI_FULL (UET_PROFILE_AI_BASE | UET_PROFILE_AI_FULL)
#define PROFILE_HPC (UET_PROFILE_AI_BASE | UET_PROFILE_HPC)

#define rig_check(rig, holds, ...)                              \
	do {                                                    \
		if (!(holds))                                   \
			uet_sim_fail(&(rig)->sim, __VA_ARGS__); \
	} while (0)

struct setup {
	struct uet_sim_node_config node;
	struct uet_ses_config ses;
	/* Endpoint n has this resource index plus n; so for the initiator. */
	struct uet_ses_ep_config ep;
	uint32_t chunks;  /* of each endpoint's device */
	uint64_t copy_ps; /* the time of a copy to or from a chunk */
	bool secure;
	/* After a restart, drawn addresses are taken again, not drawn anew. */
	bool adopts;
};

struct endpoint {
	struct uet_ses_user user;
	struct host *host;
	struct uet_ses_ep *ep; /* NULL while closed */
	struct uet_ses_ep_config config;
	struct uet_addr addr;
	uint64_t device_bytes_in;
	uint64_t device_copies;
	uint64_t device_waits; /* copies for which the core has blocked */
	bool queue_full;       /* `can_report` says no */
};

struct host {
	struct uet_sim_node node;
	struct rig *rig;
	struct setup setup;
	struct uet_tss *tss;
	uint32_t endpoint_count;
	struct endpoint endpoints[RIG_MAX_ENDPOINTS];
};

/* Memory open to peers. Its key is its id, with any hint bits. */
struct region {
	uint32_t id;
	struct endpoint *owner;
	struct uet_buffer memory;
	uint8_t refusal; /* an SES code; 0 allows access */
	uint32_t accesses;
	struct uet_access_done last;
};

struct op {
	uint32_t id;
	struct endpoint *owner;
	/* A source holds pattern(id), and is freed as soon as it may be. */
	struct uet_buffer memory;
	size_t len;
	bool is_receive;
	bool pending;
	int error; /* what the post returned */
	enum uet_cause cause;
	struct uet_tx_request tx;
	struct uet_rx_request rx;
	struct uet_rx_done got; /* the last one */
	uint32_t completions;
	/* Of a fetching atomic. */
	uint8_t compare[RIG_MAX_FETCH_LEN];
	uint8_t result[RIG_MAX_FETCH_LEN];
};

/* Told of each callback, after the rig has recorded it. */
struct observer {
	void (*tx_done)(struct rig *rig, struct op *op);
	void (*rx_done)(struct rig *rig, struct op *op);
	void (*access)(struct rig *rig, struct region *region, bool done);
};

struct rig {
	struct uet_sim sim;
	struct uet_sim_lossy net;
	struct uet_sim_model tracer;
	const struct observer *observer;
	uint32_t host_count;
	uint32_t op_count;
	uint32_t region_count;
	uint32_t pending_tx;
	struct host hosts[RIG_MAX_HOSTS];
	struct op *ops[RIG_MAX_OPS];
	struct region *regions[RIG_MAX_OPS];
};

void setup_default(struct setup *setup);

void rig_open(struct rig *rig, uint64_t seed);
/* Closes every FEP in order, and checks that no state is left. */
void rig_close(struct rig *rig);
/* Fires one event; fails, naming `awaited`, when there is no hope left. */
void rig_step(struct rig *rig, uint64_t since_ps, const char *awaited);
void rig_run(struct rig *rig, uint64_t duration_ps);
/* Until the operation has completed. Gives its cause. */
enum uet_cause rig_wait(struct op *op);

/* A host that is not running yet. */
struct host *host_add(struct rig *rig, const struct setup *setup);
/* Opens the FEP and every endpoint that the host has had. */
int host_start(struct host *host);
void host_kill(struct host *host);
struct endpoint *endpoint_add(struct host *host, bool datagram);
int endpoint_open(struct endpoint *endpoint);
/* Its operations are abandoned. */
void endpoint_close(struct endpoint *endpoint);
/* A running host with one endpoint. */
struct endpoint *rig_endpoint(struct rig *rig, const struct setup *setup);

static inline struct uet_stats *stats_of(const struct endpoint *endpoint)
{
	return &endpoint->host->node.env.stats;
}

/* device.c */
void device_bind(struct endpoint *endpoint);
/* Frees its chunks, and returns how many were taken. */
uint32_t device_reset(struct endpoint *endpoint);
/* Whether a chunk is on its way into the operation's memory. */
bool device_is_storing(const struct op *op);

/* trace.c */
void trace_packet(struct rig *rig, const struct uet_sim_packet *packet);
void trace_host(const struct host *host);
void trace_links(const struct uet_sim_node *node);
void trace_op(const struct op *op, const char *event, int code);

/* The rest is ops.c. */

void endpoint_bind(struct endpoint *endpoint);
/* Sets `queue_full`, and tells the core when there is room again. */
void endpoint_fill_queue(struct endpoint *endpoint, bool full);
/* Blank, or filled with pattern(region->id). */
struct region *region_add(struct endpoint *owner, struct shape shape,
			  bool filled);

/* These two prepare op->tx and op->rx, which the caller may then refine. */
struct op *op_tx(struct endpoint *from, const struct uet_addr *to,
		 enum uet_tx_kind kind, uint64_t match_bits,
		 struct shape shape);
struct op *op_rx(struct endpoint *at, bool tagged, uint64_t tag,
		 struct shape shape);
/* Sets op->error, and returns the operation. */
struct op *op_post(struct op *op);
struct op *op_receive_claimed(struct op *op, struct uet_rx_msg *msg);
bool op_cancel(struct op *op);

/* Tagged, in one span of host memory, and posted. */
struct op *post_send(struct endpoint *from, const struct uet_addr *to,
		     uint64_t tag, size_t len);
struct op *post_receive(struct endpoint *at, uint64_t tag, size_t len);
/* Waits for both, and checks that the message went across whole. */
void expect_delivery(struct op *send, struct op *receive);
/* The same for a message that it posts itself. */
void exchange(struct endpoint *from, struct endpoint *to, size_t len);

#endif
