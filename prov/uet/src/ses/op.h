/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Operations that this FEP initiates. Private to SES. */
#ifndef UET_SES_OP_H
#define UET_SES_OP_H

#include "ses/context.h"

#define UET_OP_INLINE_BYTES 64
#define UET_LANE_SERIAL_SHIFT 32

enum uet_op_kind {
	UET_OP_EAGER,
	UET_OP_RENDEZVOUS,
	UET_OP_DEFERRABLE,
	UET_OP_WRITE,
	UET_OP_READ,
	UET_OP_ATOMIC,
	UET_OP_FETCH,
	/* SES's own, with no completion. */
	UET_OP_PULL, /* the read of a rendezvous */
	UET_OP_RTR,
	UET_OP_GREETING,
};

/* Messages never interleave on a PDC, so each kind of traffic has its own. */
enum uet_lane_class {
	UET_LANE_SENDS,
	UET_LANE_ORDERED,
	UET_LANE_SMALL,
	UET_LANE_BULK,
	UET_LANE_READS,
	UET_LANE_RUDI,
	UET_LANE_RTRS,
	UET_LANE_RESTARTS,
};

struct uet_op {
	struct uet_pds_msg msg;
	struct uet_ses *ses;
	struct uet_ses_ep *ep; /* NULL if its endpoint closed */
	struct uet_list link;
	struct uet_list wait_link; /* fenced, parked or to be retried */
	struct uet_hash_node offer_node;
	struct uet_rx_msg *rx_msg; /* of a pull or RTR */
	uint64_t serial;
	enum uet_op_kind kind;
	enum uet_cause cause;
	uint32_t flags;
	uint32_t job_id;
	uint32_t initiator;
	bool tagged;
	bool vendor;	 /* both ends have UET_EXT_VENDOR_OPS */
	bool streaming;	 /* long, and posted behind much data for its peer */
	bool patient;	 /* a send that was posted to wait for its receive */
	bool unreceived; /* a pull that tells of UET_HINT_UNRECEIVED */
	bool deferred;
	bool restart;	 /* the target has asked for it */
	bool being_read; /* a rendezvous */
	uint8_t refusal; /* the return code that asks for a retry */
	uint8_t retries;
	uint8_t pdcs_lost;
	uint8_t generation;
	uint8_t amo_opcode;
	uint8_t amo_datatype;
	uint16_t peer_stride; /* of a pull: from the sender's hint */
	struct uet_addr dest;
	struct uet_pds_lane lane;
	struct uet_cookie cookie;

	size_t len;
	/* What the current message carries: all, unless it is a restart. */
	size_t part_offset;
	size_t part_len;
	size_t received; /* bytes read, or of a rendezvous pulled */
	uint64_t match_bits;
	uint64_t remote_offset;
	uint64_t data;
	uint64_t token;
	uint32_t peer_token;
	uint32_t restart_token; /* becomes peer_token with the restart */
	uint16_t rtr_pdc_id;	/* while the target waits for the restart */
	uint32_t restart_offset;
	uint32_t restart_len;
	uint8_t *owned; /* inline_data, or a longer copy of the data */
	size_t owned_len;

	/* Not cleared. */
	struct uet_buffer buffer; /* for a fetch, where the result goes */
	uint8_t inline_data[UET_OP_INLINE_BYTES];
};

static inline bool uet_op_is_send(const struct uet_op *op)
{
	return op->kind <= UET_OP_DEFERRABLE;
}

static inline bool uet_op_is_read(const struct uet_op *op)
{
	return op->kind == UET_OP_READ || op->kind == UET_OP_PULL;
}

/* How a send waits for its receive, given both profiles; eager if it cannot. */
static inline enum uet_op_kind uet_op_patient_kind(uint32_t features)
{
	if (features & UET_FEATURE_RENDEZVOUS)
		return UET_OP_RENDEZVOUS;
	return features & UET_FEATURE_DEFERRABLE ? UET_OP_DEFERRABLE
						 : UET_OP_EAGER;
}

static inline void uet_op_set_len(struct uet_op *op, size_t len)
{
	op->len = len;
	op->part_len = len;
}

static inline struct uet_op *uet_op_of(struct uet_pds_msg *msg)
{
	return uet_container_of(msg, struct uet_op, msg);
}

/* op.c: life cycle */
struct uet_op *uet_op_alloc(struct uet_ses_ep *ep, enum uet_op_kind kind,
			    const struct uet_addr *dest);
void uet_op_free(struct uet_op *op);
/* Room for `len` bytes that the operation owns; NULL without memory. */
uint8_t *uet_op_own(struct uet_op *op, size_t len);
void uet_op_set_lane(struct uet_op *op, enum uet_lane_class lane_class,
		     enum uet_pds_mode mode);
int uet_op_find_pdc(struct uet_op *op, struct uet_pdc **pdc);
void uet_op_queue(struct uet_op *op, struct uet_pdc *pdc);
/* Queues it now, or as soon as there is a PDC. */
void uet_op_submit(struct uet_op *op);
void uet_op_on_done(struct uet_pds_msg *msg, enum uet_cause cause);
void uet_op_submit_parked(struct uet_ses *ses);
/* Lets the target of this send ask for its data. */
void uet_op_offer(struct uet_op *op);
/* The target keeps the header, and will ask for the data. */
void uet_op_defer(struct uet_op *op);
/* A deferrable send's token has 32 bits, and a memory key has more. */
struct uet_op *uet_ses_find_offer(struct uet_ses *ses, uint64_t token,
				  const struct uet_net_addr *peer);

/* request.c: packets and their answers */
extern const struct uet_pds_msg_ops uet_op_msg_ops;
void uet_op_fill_request(const struct uet_op *op, struct uet_ses_req *req);
void uet_ses_on_read_data(struct uet_pds_upper *upper,
			  const struct uet_pds_arrival *arrival);
/* Makes a packet's data of this range. False if a device copy failed. */
bool uet_ses_gather(struct uet_ses *ses, struct uet_ses_user *user,
		    const struct uet_buffer *buffer, size_t offset, size_t len,
		    struct uet_pds_content *content);

/* fence.c */
bool uet_fence_holds(const struct uet_op *op);
/* `finished` has left the endpoint's list. */
void uet_fence_release(struct uet_ses_ep *ep, const struct uet_addr *finished);

/* retry.c */
struct uet_retry;
struct uet_retry *uet_retry_find(const struct uet_op *op);
/* Sends that wait to go again; later ones must wait behind them. */
uint32_t uet_retry_backlog(const struct uet_retry *retry);
uint8_t uet_retry_generation(const struct uet_retry *retry);
/* False without memory. */
bool uet_retry_add(struct uet_op *op);
void uet_retry_drop_all(struct uet_ses_ep *ep);

/* peer.c */
void uet_op_greet(const struct uet_op *first, struct uet_pdc *pdc);
void uet_op_on_greeted(struct uet_op *op, const struct uet_net_piece *data);

#endif
