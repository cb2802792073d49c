/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A node is an endpoint with everything that it needs. Any wait drives all of
 * the process's nodes, and files each completion in the `struct op` that was
 * its context. A second completion of an operation fails the test.
 */
#ifndef UET_API_NODE_H
#define UET_API_NODE_H

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_ext_uet.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "check.h"

/* The headers' own, so that the structures have the sizes that we know. */
#define API_VERSION FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION)
#define CAPS_DATA (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC)
#define ACCESS_REMOTE (FI_REMOTE_READ | FI_REMOTE_WRITE)
#define NAME_MAX_LEN 56
/* The default of FI_UET_RNDV_THRESHOLD, and a length well above it. */
#define EAGER_LEN (64 * UET_KIB)
#define LARGE_LEN (300 * UET_KIB + 1)
/* How long anything may take before it counts as a hang. */
#define PATIENCE_NS (30 * UET_SEC)

struct name {
	uint8_t bytes[NAME_MAX_LEN];
};

struct op {
	struct fi_context2 provider_space;
	struct place place;
	bool done;
	struct fi_cq_err_entry entry;
	fi_addr_t source;
	char error_text[256];
};

struct node;

struct node_options {
	uint64_t caps;	      /* CAPS_DATA and FI_DIRECTED_RECV if 0 */
	enum fi_ep_type type; /* FI_EP_RDM if 0 */
	uint64_t order;	      /* besides FI_ORDER_SAS */
	bool unordered;
	int mr_mode;
	bool insist_on_mr_mode; /* even if the answer does not need it */
	uint32_t version;
	const char *domain, *host, *service;
	uint32_t job_id;   /* as the auth key, unless 0 */
	uint64_t cq_flags; /* for fi_ep_bind() */
	enum fi_wait_obj wait;
	bool raw; /* the test reads the queues itself */
	void (*edit_hints)(struct fi_info *hints);
	void (*before_enable)(struct node *node);
};

#define NODE_MAX_EVENTS 64
#define NODE_MAX_OWNED 256

struct node {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *tx_cq, *rx_cq;
	struct fid_ep *ep;
	struct name name;
	fi_addr_t peer; /* the other node of a pair */
	struct node_options options;
	bool raw;
	/* Completions without a context: remote writes, failed injects. */
	struct op events[NODE_MAX_EVENTS];
	size_t events_added, events_taken;
	struct fid *owned[NODE_MAX_OWNED];
	size_t owned_count;
	struct node *next;
};

extern struct node *open_nodes;

/* For the provider in UET_TEST_PROVIDER, or `uet`. */
struct fi_info *hints_new(void);
bool provider_is_uet(void);

/* Returns the error of the first call that fails, with nothing left open. */
int node_try_open(struct node *node, const struct node_options *options);
struct node *node_open(const struct node_options *options);
/* A node on a FEP that no other node shares, so that packets really cross. */
struct node *node_open_apart(const struct node_options *options);
/* Another node like `a`, on the same FEP. */
struct node *node_open_beside_a(void);
void node_close(struct node *node);
void node_close_all(void);
fi_addr_t node_insert(struct node *node, const struct name *name);
/* Closes the object with the node: after the endpoint, the newest first. */
void node_own(struct node *node, struct fid *fid);
struct fid_mr *node_expose(struct node *node, void *bytes, size_t len,
			   uint64_t access, uint64_t key);
struct fid_cntr *node_counter(struct node *node, uint64_t events);
/* One of the counters that fi_ext_uet.h offers. */
uint64_t node_stat(const struct node *node, const char *name);

/*
 * The current test's nodes, on two FEPs. UET_TEST_DOMAIN_A and _B name their
 * domains, or UET_TEST_HOST_A and _B their IP addresses.
 */
extern struct node *a, *b;
void pair_open(const struct node_options *options);
void pair_open_each(const struct node_options *for_a,
		    const struct node_options *for_b);
#define PAIR(...) pair_open(&(struct node_options){__VA_ARGS__})
#define NODE(...) node_open(&(struct node_options){__VA_ARGS__})

struct waiter {
	struct place place;
	uint64_t deadline_ns;
	unsigned int turns;
};

/* Files what the node's queues hold. True if they held anything. */
bool node_poll(struct node *node);
/* One turn of a wait loop; fails the test once PATIENCE_NS have passed. */
void wait_turn(struct waiter *waiter);
/* Drives the nodes for a while, to show that something does not happen. */
void settle_ms(unsigned int ms);

#define WAIT_UNTIL(truth)                                        \
	for (struct waiter waiter_ = {.place = HERE}; !(truth);) \
	wait_turn(&waiter_)

/* Repeats a call for as long as it answers -FI_EAGAIN. It must succeed. */
#define POST(call)                                            \
	do {                                                  \
		ssize_t posted_;                              \
		WAIT_UNTIL((posted_ = (call)) != -FI_EAGAIN); \
		check_equal(HERE, #call, posted_, 0);         \
	} while (0)

struct op *op_new(struct place place);
#define OP() op_new(HERE)
/* Waits for the completion, and returns its error number or 0. */
int op_wait(struct op *op);
/* The same, and it must be a success. */
const struct fi_cq_err_entry *op_ok(struct op *op);
struct op *node_next_event(struct node *node);

struct op *post_send(struct node *node, const void *bytes, size_t len);
struct op *post_recv(struct node *node, void *bytes, size_t len);
struct op *post_tsend(struct node *node, const void *bytes, size_t len,
		      uint64_t tag);
struct op *post_trecv(struct node *node, void *bytes, size_t len, uint64_t tag);
struct op *post_write(struct node *node, const void *bytes, size_t len,
		      uint64_t offset, uint64_t key);
struct op *post_read(struct node *node, void *bytes, size_t len,
		     uint64_t offset, uint64_t key);
struct op *post_fetch_add(struct node *node, uint64_t addend, uint64_t *old,
			  uint64_t offset, uint64_t key);
/* fi_trecvmsg() from anyone; `op` is reused, as FI_CLAIM demands. */
struct op *post_trecv_flags(struct node *node, struct op *op, void *bytes,
			    size_t len, uint64_t tag, uint64_t flags);
/* Peeks until a message with that tag has arrived. */
struct op *await_arrival(struct node *node, uint64_t tag, uint64_t flags);
/* One checked untagged message. */
void exchange(struct node *from, struct node *to, size_t len);

/* Lengths around the inject size, the packet sizes and the eager limit. */
extern const size_t test_lengths[];
extern const size_t test_length_count;

#endif
