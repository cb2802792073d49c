/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The core of a FEP, as the provider and the simulator see it. The owner
 * serialises all calls, and its callbacks never call back in. Calls return 0
 * or a negative errno. An operation that a call accepts gets exactly one
 * completion, possibly before the call returns, unless its endpoint closes.
 */
#ifndef UET_SES_SES_H
#define UET_SES_SES_H

#include "base/cause.h"
#include "base/chunk.h"
#include "base/env.h"
#include "pds/config.h"
#include "ses/addr.h"

#define UET_IOV_MAX 4
#define UET_INJECT_MAX 1024
/* The most that UET_TX_INJECT takes, though beyond the above it allocates. */
#define UET_COPY_MAX 65536
/*
 * Bytes of an atomic. A fetching one has elements of up to 16 bytes, and more
 * than one only with UET_EXT_VENDOR_OPS at both ends.
 */
#define UET_ATOMIC_MAX 65536
/* Longer ones need UET_EXT_VENDOR_OPS at both ends, and sends rendezvous. */
#define UET_MESSAGE_MAX UINT32_MAX
/* Even in the shortest packets, this many bytes use no PSN twice. */
#define UET_LONG_MESSAGE_MAX ((UINT64_C(1) << 40) - 1)
#define UET_JOB_ID_MAX 0xffffff

/* Bits of a memory key, heeded only with UET_TX_KEY_HINTS. */
#define UET_KEY_IDEMPOTENT (UINT64_C(1) << 63)
#define UET_KEY_OPTIMIZED (UINT64_C(1) << 62)
/* All else that an optimized key may hold. */
#define UET_KEY_INDEX_MASK 0xfff

struct uet_ses;
struct uet_ses_ep;
struct uet_rx_msg;
struct uet_shm;
struct uet_tss;

struct uet_span {
	uint8_t *base;
	size_t len;
	uint32_t device_kind; /* 0: host memory. Otherwise the owner's own */
	uint32_t device;
};

struct uet_buffer {
	uint32_t count;
	struct uet_span spans[UET_IOV_MAX];
};

/* The owner's words about an operation, returned in its completion. */
struct uet_cookie {
	void *context;
	uint64_t flags;
};

enum uet_tx_kind {
	UET_TX_SEND,
	UET_TX_TAGGED,
	UET_TX_DATAGRAM,
	UET_TX_WRITE,
	UET_TX_READ,
	UET_TX_ATOMIC,
	UET_TX_FETCH_ATOMIC, /* also the compare and masked swaps */
};

enum uet_tx_flag {
	UET_TX_DATA = 1 << 0,	/* `data` goes to the target's completion */
	UET_TX_INJECT = 1 << 1, /* the buffer is free on return */
	UET_TX_MORE = 1 << 2,	/* may wait for the next post or progress */
	UET_TX_FENCE = 1 << 3,
	UET_TX_DELIVERY_COMPLETE = 1 << 4,
	UET_TX_MATCH_COMPLETE = 1 << 5, /* -EOPNOTSUPP in AI Base */
	UET_TX_KEY_HINTS = 1 << 6,	/* RUDI, or the optimized header */
	/* MSWAP's mask selects the bits to take from `buffer`. */
	UET_TX_MASK_SELECTS = 1 << 7,
	/* Nobody waits for the completion, so its ACK may be shared. */
	UET_TX_UNHURRIED = 1 << 8,
	/* An atomic works on the receive whose tag is `match_bits`. */
	UET_TX_TO_TAG = 1 << 9,
};

struct uet_tx_request {
	enum uet_tx_kind kind;
	uint32_t flags;
	const struct uet_addr *dest;
	uint32_t job_id;
	struct uet_cookie cookie;
	/* The source; a read's destination. An atomic's is copied at once. */
	struct uet_buffer buffer;
	uint64_t match_bits; /* the tag or the memory key */
	uint64_t remote_offset;
	uint64_t data;
	/* Atomics, in host order. UET's MSWAP: (target & compare) ^ buffer */
	uint8_t amo_opcode;
	uint8_t amo_datatype;
	struct uet_buffer compare;
	struct uet_buffer result; /* its length gives the number of elements */
};

struct uet_tx_done {
	struct uet_cookie cookie;
	enum uet_cause cause;
	size_t len;
	struct uet_net_addr peer;
};

struct uet_rx_request {
	bool tagged;
	bool directed; /* only from `source` */
	bool one_job;  /* only with `job_id` */
	uint32_t job_id;
	struct uet_source source;
	uint64_t tag;
	uint64_t ignore;
	struct uet_cookie cookie;
	struct uet_buffer buffer;
	/* One span takes messages until less than min_free bytes are left. */
	bool multi;
	size_t min_free;
};

struct uet_rx_done {
	struct uet_cookie cookie;
	enum uet_cause cause;
	struct uet_source source;
	uint32_t job_id;
	uint64_t tag;
	uint64_t data;
	bool has_data;
	bool atomic;   /* a tagged atomic has updated the buffer */
	bool released; /* the last completion of a multi-receive buffer */
	uint8_t *base; /* where the message starts */
	size_t len;    /* bytes placed */
	size_t excess; /* bytes cut off, with UET_CAUSE_TRUNCATED */
};

/* A peer's RMA or atomic, always as a whole message. */
struct uet_access {
	uint64_t key; /* UET_KEY_OPTIMIZED | index from the optimized header */
	uint64_t offset;
	uint64_t len;
	uint64_t message; /* tells it from others under way; not 0 on a PDC */
	/*
	 * The part of `len` that this look-up admits, and at least 1; or 0 if
	 * it is for a packet that another look-up admits.
	 */
	uint64_t admits;
	uint32_t job_id;
	bool reads;
	bool writes;
	bool atomic;
	bool repeatable; /* by RUDI: may happen twice, and reports nothing */
};

struct uet_access_done {
	struct uet_access access;
	struct uet_source source;
	uint64_t data;
	bool has_data;
};

/* The owner embeds this in its own endpoint. */
struct uet_ses_user {
	void (*tx_done)(struct uet_ses_user *user,
			const struct uet_tx_done *done);
	void (*rx_done)(struct uet_ses_user *user,
			const struct uet_rx_done *done);
	/*
	 * Checks an access and gives exactly its bytes, or returns the SES code
	 * that refuses it. Asked again for each packet; the answer is not kept.
	 */
	uint8_t (*lookup)(struct uet_ses_user *user,
			  const struct uet_access *access,
			  struct uet_buffer *memory);
	void (*access_done)(struct uet_ses_user *user,
			    const struct uet_access_done *done);
	/* Whether an endpoint with `any_job` takes this job's messages. */
	bool (*admits_job)(struct uet_ses_user *user, uint32_t job_id);
	/*
	 * Whether there is room for a completion that no call of the owner's
	 * stands for: a write with data, or a message for a multi-receive. If
	 * not, the peer waits; uet_ses_resume() says that room is back.
	 */
	bool (*can_report)(struct uet_ses_user *user);
	/* For spans that are not host memory, from `offset` into the span. */
	bool (*copy_to_device)(struct uet_ses_user *user,
			       const struct uet_span *span, size_t offset,
			       const uint8_t *from, size_t len);
	bool (*copy_from_device)(struct uet_ses_user *user,
				 const struct uet_span *span, size_t offset,
				 uint8_t *to, size_t len);
	/*
	 * Long transfers go through chunks instead: see ses/staging.h. The
	 * first gives NULL if none is free. A copy that cannot start shows as a
	 * failure in the next poll. A chunk is returned only when it is idle.
	 */
	struct uet_chunk *(*take_chunk)(struct uet_ses_user *user,
					const struct uet_span *span);
	void (*start_copy)(struct uet_ses_user *user, struct uet_chunk *chunk,
			   const struct uet_span *span,
			   const struct uet_chunk_copy *copy);
	enum uet_copy_state (*poll_chunk)(struct uet_ses_user *user,
					  struct uet_chunk *chunk, bool wait);
	void (*return_chunk)(struct uet_ses_user *user,
			     struct uet_chunk *chunk);
	/*
	 * Takes or releases a lock that excludes every other FEP of the host,
	 * for atomics that the CPU cannot do. It is held within one packet.
	 * False if it cannot be taken, and the atomic then fails.
	 */
	bool (*lock_atomics)(struct uet_ses_user *user, bool take);
	/* How many addresses the endpoint knows. It may be NULL. */
	size_t (*count_peers)(struct uet_ses_user *user);
};

struct uet_ses_config {
	struct uet_pds_config pds;
	uint8_t profiles;
	enum uet_carrier carrier;
	/* The payload MTU that plain peers use; 0: the usual one, if it fits.
	 */
	uint16_t plain_payload;
	/* Longer sends wait for their receive, where the profiles allow it. */
	size_t eager_limit;
	/* Memory for unexpected messages; see target/budget.c. */
	size_t unexpected_limit;
	/* Messages of which only some packets have come; read responses. */
	uint32_t max_partial;
};

enum uet_order {
	UET_ORDER_SENDS = 1 << 0,
	UET_ORDER_ATOMICS = 1 << 1,
	UET_ORDER_RMA = 1 << 2,
	UET_ORDER_MIXED = 1 << 3, /* between the sends and the other two */
	/* What is ordered behind a read waits until that read has its data. */
	UET_ORDER_AFTER_READS = 1 << 4,
};

/*
 * Where an endpoint's address comes from. A request in a PDC's first packet is
 * resent until it is answered, so it could run again in a successor.
 */
enum uet_naming {
	/* At random: it has no successor, and requests need no round trip. */
	UET_NAME_DRAWN,
	/* From a service: peers know, and first wait for an answer. */
	UET_NAME_SERVICE,
	/* An earlier endpoint drew it: peers that do not wait are told to. */
	UET_NAME_ADOPTED,
};

struct uet_ses_ep_config {
	enum uet_naming naming;
	uint16_t pid_on_fep;
	uint16_t resource_index;
	uint32_t initiator;
	uint32_t job_id;
	bool absolute;
	bool any_job; /* absolute only: takes messages of every JobID */
	bool datagram;
	/* Tagged atomics may change its receives' buffers, and read them. */
	bool takes_tagged_updates;
	bool takes_tagged_fetches;
	uint32_t order;
	uint8_t dscp;
	/* Unacknowledged operations to one peer before posts give -EAGAIN. */
	uint32_t tx_depth;
};

void uet_ses_config_default(struct uet_ses_config *config);
/* `tss` may be NULL. -EMSGSIZE: the link's packets are too small. */
int uet_ses_open(const struct uet_ses_config *config, struct uet_env *env,
		 struct uet_net *net, struct uet_tss *tss,
		 struct uet_ses **ses);
/*
 * Gives the FEP a further backend, before its first endpoint. It must be of the
 * same kind and IP family as the first. Unless `listed`, it carries data only
 * while no faster one works. -EINVAL, also in strict mode; -EMSGSIZE; -ENOSPC.
 */
int uet_ses_add_rail(struct uet_ses *ses, struct uet_net *net, bool listed);
/* Has it reach the FEPs of its host through this. -EINVAL in strict mode. */
int uet_ses_add_shm(struct uet_ses *ses, struct uet_shm *shm);
/* Before a sleep on the backends' wait_fds. False if progress must come first.
 */
bool uet_ses_arm(struct uet_ses *ses);
/* The same for shared memory alone, where a post has to renew it. */
bool uet_ses_arm_shm(struct uet_ses *ses);
/* How many peers on this host lately wrote to it between two passes, if many.
 */
uint32_t uet_ses_shm_throng(const struct uet_ses *ses);
/* With no endpoint left: start closing every PDC, and accept no new one. */
void uet_ses_shutdown(struct uet_ses *ses);
/* No PDC is open, so no peer waits for anything from this FEP. */
bool uet_ses_quiet(const struct uet_ses *ses);
/* At any time after the last endpoint. The backend and TSS stay open. */
void uet_ses_close(struct uet_ses *ses);

/*
 * One bounded pass: receive, run timers, send. True if a packet came. Sending
 * may be put off for the application's reply: uet_ses_deadline() is then 0.
 */
bool uet_ses_progress(struct uet_ses *ses);
/*
 * A cheaper progress for a caller that polls in a tight loop while the traffic
 * is in shared memory. It reads only that, and not even the clock. It sets
 * `came` if something did. False, with nothing done, if a whole pass is due.
 */
bool uet_ses_skim(struct uet_ses *ses, bool *came);
/* Sends the ACKs and messages that wait for company, and receives nothing. */
void uet_ses_flush(struct uet_ses *ses);
/* Lets the next progress take what `can_report` refused. */
void uet_ses_resume(struct uet_ses *ses);
/* When progress is next needed if nothing arrives: 0 is now, or UET_NEVER. */
uint64_t uet_ses_deadline(const struct uet_ses *ses);

/* -EADDRINUSE: that PIDonFEP and resource index are taken. */
int uet_ses_ep_open(struct uet_ses *ses, const struct uet_ses_ep_config *config,
		    struct uet_ses_user *user, struct uet_ses_ep **ep);
void uet_ses_ep_addr(const struct uet_ses_ep *ep, struct uet_addr *addr);
/*
 * Falls as operations finish. 0 when none is worth draining: those that are
 * left were posted to wait for a peer's receive, and do.
 */
size_t uet_ses_ep_unfinished(const struct uet_ses_ep *ep);
/* Before device memory goes: ends every copy that has been begun. */
void uet_ses_settle_copies(struct uet_ses_ep *ep);
/* Drops what is left without completions. No callback follows. */
void uet_ses_ep_close(struct uet_ses_ep *ep);

/*
 * -EAGAIN: the queue to that peer is full. -EMSGSIZE. -EOPNOTSUPP: a profile
 * lacks the operation. -EACCES: one end alone has a key. -EINVAL, -ENOMEM, -EIO
 * (a device copy).
 */
int uet_ses_post_tx(struct uet_ses_ep *ep,
		    const struct uet_tx_request *request);
/* -EOPNOTSUPP: the profile has no such matching. -ENOMEM. */
int uet_ses_post_rx(struct uet_ses_ep *ep,
		    const struct uet_rx_request *request);
/*
 * Completes an operation at once, with UET_CAUSE_CANCELLED if it has had no
 * effect and else with UET_CAUSE_CANCELLED_LATE. False if there is none.
 */
bool uet_ses_cancel_tx(struct uet_ses_ep *ep, const void *context);
/*
 * Completes a receive that has not matched with UET_CAUSE_CANCELLED. One that
 * has matched goes on, and has that cause if it fails.
 */
bool uet_ses_cancel_rx(struct uet_ses_ep *ep, const void *context);

/*
 * The oldest unexpected message that the request would match, or NULL. `info`
 * describes it, with its whole length. Valid until the next call into SES.
 */
struct uet_rx_msg *uet_ses_peek(struct uet_ses_ep *ep,
				const struct uet_rx_request *request,
				struct uet_rx_done *info);
/* Takes a peeked message out of matching, until one of the next two calls. */
void uet_ses_claim(struct uet_rx_msg *msg);
int uet_ses_receive_claimed(struct uet_ses_ep *ep, struct uet_rx_msg *msg,
			    const struct uet_rx_request *request);
/* No completion follows here; the sender's is a success. */
void uet_ses_discard_claimed(struct uet_ses_ep *ep, struct uet_rx_msg *msg);

#endif
