/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An operation that this FEP initiates: a post of the application's, or a
 * request of SES's own. Private to SES. Its protocol (protocol.h) decides which
 * messages it sends; the calls here are the steps that all protocols share.
 */
#ifndef UET_SES_INITIATOR_OP_H
#define UET_SES_INITIATOR_OP_H

#include "ses/context.h"
#include "ses/initiator/protocol.h"

/* A copy of up to this many bytes needs no memory beyond its operation. */
#define UET_OP_INLINE_BYTES 64
/* A lane's key holds its endpoint's serial number from this bit up. */
#define UET_LANE_SERIAL_SHIFT 32

/* Messages never interleave on a PDC, so each kind of traffic has its own. */
enum uet_lane_class {
	UET_LANE_SENDS,
	UET_LANE_ORDERED, /* RMA and atomics that must keep their order */
	UET_LANE_SMALL,	  /* other RMA and atomics of one packet */
	UET_LANE_BULK,	  /* longer writes and atomics */
	UET_LANE_READS,	  /* longer reads, and all pulls */
	UET_LANE_RUDI,
	UET_LANE_RTRS,
	UET_LANE_RESTARTS,
	UET_LANE_TAGGED_ATOMICS, /* unordered ones, which may be refused for
				    long */
};

/* Names the lane of one class from an endpoint, by its serial, to `dest`. */
static inline uint64_t uet_lane_key(uint64_t serial,
				    const struct uet_addr *dest,
				    enum uet_lane_class lane_class)
{
	return serial << UET_LANE_SERIAL_SHIFT |
	       (uint64_t) dest->pid_on_fep << 20 |
	       (uint64_t) dest->resource_index << 8 | lane_class;
}

/* Where an operation is, whatever its protocol. */
enum uet_op_stage {
	/* It is new, or its message has just ended. */
	UET_OP_IDLE,
	/* In ep->fenced, until earlier operations complete (fence.c). */
	UET_OP_FENCED,
	/* In ses->parked, until a PDC can be opened for it (op.c). */
	UET_OP_PARKED,
	/* In a retry's backlog, as its target had no room (retry.c). */
	UET_OP_BACKLOGGED,
	/* PDS is delivering its message, or holds it until data has moved. */
	UET_OP_ON_PDC,
	/* The same, but the target has kept only the header (send.c). */
	UET_OP_DEFERRED,
	/* In ses->settling_ops, until a device has its data (read.c). */
	UET_OP_SETTLING,
};

/* Bytes that an operation owns. op->copy_len tells which member is in use. */
union uet_op_copy {
	uint8_t inline_bytes[UET_OP_INLINE_BYTES];
	uint8_t *allocated;
};

enum uet_rendezvous_state {
	UET_RENDEZVOUS_ANNOUNCING, /* no receive has matched it yet */
	UET_RENDEZVOUS_BEING_READ, /* the target's pull has arrived */
};

enum uet_deferrable_state {
	UET_DEFERRABLE_UNASKED,	  /* no RTR has come */
	UET_DEFERRABLE_ASKED,	  /* it restarts when its message has ended */
	UET_DEFERRABLE_RESTARTED, /* its message answers the RTR */
};

/* The part of a deferrable send that one message carries. */
struct uet_restart {
	uint32_t token; /* the target's; 0 in the first attempt */
	uint32_t offset;
	uint32_t len;
};

/* Of an eager, rendezvous or deferrable send. */
struct uet_send_op {
	struct uet_hash_node node; /* in ses->exposed_sends, if `token` */
	uint64_t token; /* by which its target asks for the data; or 0 */
	bool tagged;	/* op->match_bits is its tag */
	bool patient;	/* it counts in ep->patient_count */
	bool lent;	/* its target may be copying its data */
	size_t pulled;	/* bytes that its target has read and acknowledged */
	union {
		enum uet_rendezvous_state rendezvous;
		struct {
			struct uet_restart current; /* the message on the PDC */
			struct uet_restart asked;   /* what the RTR wants */
			uint16_t rtr_pdc_id; /* on which the target waits */
			uint8_t state;	     /* enum uet_deferrable_state */
		} deferrable;
	};
};

struct uet_write_op {
	uint64_t offset; /* in the target's region */
};

struct uet_read_op {
	uint64_t offset; /* in the target's region, or in the send */
	size_t received; /* bytes that have come back */
};

/* Of an atomic, fetching or not. */
struct uet_atomic_op {
	uint64_t offset;  /* in the target's region */
	uint32_t fetched; /* bytes of old values that have come back */
	uint8_t opcode;	  /* enum uet_amo_opcode */
	uint8_t datatype; /* enum uet_amo_datatype */
	/* The operands and then any compare values, in the wire's byte order.
	 */
	union uet_op_copy operands;
};

enum uet_pull_state {
	UET_PULL_READING,   /* the data goes to a receive */
	UET_PULL_DECLINING, /* it tells the sender that no receive will come */
};

enum uet_rtr_state {
	UET_RTR_NEW,
	UET_RTR_ASKING,	   /* in ses->restarts, until the send comes again */
	UET_RTR_ANSWERED,  /* the send has come; only the RTR's ACK is due */
	UET_RTR_DECLINING, /* it only lets the sender complete */
};

/* Of a pull or an RTR, which get the data of an inbound send. */
struct uet_retrieval_op {
	struct uet_rx_msg
		*rx_msg; /* that send; NULL once it needs us no more */
	union {
		struct {
			struct uet_read_op read;
			uint16_t sender_stride; /* its payload MTU; or 0 */
			enum uet_pull_state state;
		} pull;
		struct {
			struct uet_hash_node node; /* in ses->restarts */
			uint32_t token; /* ours, which the restart bears */
			uint32_t
				sender_token; /* names the send at its sender */
			enum uet_rtr_state state;
		} rtr;
	};
};

/* The owner's lock guards every field, as it does all of the core. */
struct uet_op {
	struct uet_pds_msg msg; /* its current message, as PDS sees it */
	const struct uet_protocol *protocol;
	struct uet_ses *ses;
	struct uet_ses_ep *ep;	   /* NULL if it has outlived its endpoint */
	struct uet_list link;	   /* in ep->ops or ep->own_ops */
	struct uet_list wait_link; /* in the list that `stage` names, if any */
	uint64_t serial;      /* its place in the endpoint's posting order */
	enum uet_cause cause; /* its first failure */
	uint32_t flags;	      /* enum uet_tx_flag */
	uint32_t job_id;      /* the JobID in its headers */
	uint32_t initiator;   /* its endpoint's, kept for when that closes */
	uint32_t copy_len;    /* of its one union uet_op_copy; or 0 */
	uint8_t stage;	      /* enum uet_op_stage */
	uint8_t pdcs_lost;    /* moves to a new PDC since its last answer */
	uint8_t generation;   /* of the target's resource index */
	/* From a refusal. Resent packets of that attempt keep the old one. */
	uint8_t next_generation;
	uint8_t refusal; /* the code that refused its message for now; or 0 */
	uint8_t retries; /* refusals so far, which lengthen the pause */
	bool vendor;	 /* both ends have UET_EXT_VENDOR_OPS */
	bool abandoned;	 /* it has been reported as cancelled (cancel.c) */
	bool streaming;	 /* long, and posted behind much data for its peer */
	struct uet_addr dest;	  /* the target endpoint */
	struct uet_pds_lane lane; /* selects the PDC for its next message */
	struct uet_cookie cookie; /* returned in its completion */
	size_t len;		  /* bytes of data that it moves */
	uint64_t match_bits;	  /* the tag or the memory key */
	uint64_t cq_data;	  /* sent with UET_TX_DATA */

	/* The fields of its protocol, which start as zeros. */
	union {
		struct uet_send_op send;
		struct uet_write_op write;
		struct uet_read_op read;
		struct uet_atomic_op atomic;
		struct uet_retrieval_op retrieval;
	};

	/* Its data. These come last because uet_op_alloc() does not clear them.
	 */
	union {
		/* The application's memory: the source, or where results go. */
		struct uet_buffer buffer;
		/* A copy of the source, for an injected send or write. */
		union uet_op_copy copy;
	};
};

static inline struct uet_op *uet_op_of(struct uet_pds_msg *msg)
{
	return uet_container_of(msg, struct uet_op, msg);
}

static inline uint8_t *uet_op_copy_bytes(const struct uet_op *op,
					 union uet_op_copy *copy)
{
	return op->copy_len > UET_OP_INLINE_BYTES ? copy->allocated
						  : copy->inline_bytes;
}

/* Only the first failure is reported. */
static inline void uet_op_note_cause(struct uet_op *op, enum uet_cause cause)
{
	if (!op->cause)
		op->cause = cause;
}

/* Joins a list of waiting operations, ahead of `before`. */
static inline void uet_op_wait(struct uet_op *op, enum uet_op_stage stage,
			       struct uet_list *before)
{
	UET_ASSERT(op->stage == UET_OP_IDLE);
	op->stage = stage;
	uet_list_append(before, &op->wait_link);
}

/* For an operation that is on no PDC. Harmless if it is not waiting. */
static inline void uet_op_stop_waiting(struct uet_op *op)
{
	UET_ASSERT(!op->msg.pdc);
	if (op->stage != UET_OP_IDLE)
		uet_list_remove(&op->wait_link);
	op->stage = UET_OP_IDLE;
}

/* The usual plan for a message: `len` bytes in packets of up to `stride`. */
static inline void uet_op_plan_packets(struct uet_op *op, size_t len,
				       uint16_t stride)
{
	op->msg.length = len;
	op->msg.stride = op->vendor && len > stride
				 ? uet_pds_even_stride(len, stride)
				 : stride;
}

/* op.c: the life cycle */
struct uet_op *uet_op_alloc(struct uet_ses_ep *ep,
			    const struct uet_protocol *protocol,
			    const struct uet_addr *dest);
/* The same, with what all protocols take from a post of `len` bytes. */
struct uet_op *uet_op_of_post(struct uet_ses_ep *ep,
			      const struct uet_protocol *protocol,
			      const struct uet_tx_request *request, size_t len);
void uet_op_free(struct uet_op *op);
void uet_op_set_lane(struct uet_op *op, enum uet_lane_class lane_class,
		     enum uet_pds_mode mode);
/* Finds or opens its lane's PDC. Errors are uet_pds_open_lane()'s. */
int uet_op_find_pdc(struct uet_op *op, struct uet_pdc **pdc);
/* Prepares op->msg, which PDS must take next. */
void uet_op_plan(struct uet_op *op, const struct uet_pdc *pdc);
void uet_op_queue(struct uet_op *op, struct uet_pdc *pdc);
/* Queues it now, or parks it until there is a PDC. */
void uet_op_submit(struct uet_op *op);
void uet_op_submit_parked(struct uet_ses *ses);
void uet_op_on_message_done(struct uet_pds_msg *msg, enum uet_cause cause);
/*
 * For a message that the peer waits for and that may arrive twice. If `cause`
 * says that only its PDC failed, submits it again and returns true.
 */
bool uet_op_resend_on_new_pdc(struct uet_op *op, enum uet_cause cause);
/* Frees an operation of the application's and reports its completion. */
void uet_op_complete(struct uet_op *op, enum uet_cause cause);

/* data.c: the source of an operation's data */
/* Makes `copy` hold `len` bytes, and returns them; NULL without memory. */
uint8_t *uet_op_alloc_copy(struct uet_op *op, union uet_op_copy *copy,
			   size_t len);
void uet_op_free_copy(struct uet_op *op, union uet_op_copy *copy);
/* Fills `copy` with op->len bytes. -ENOMEM, -EIO. */
int uet_op_copy_in(struct uet_op *op, union uet_op_copy *copy,
		   const struct uet_buffer *from);
/* Keeps a send's or write's source, or with UET_TX_INJECT a copy of it. */
int uet_op_set_source(struct uet_op *op, const struct uet_buffer *source);
/* That source as a buffer, which is built in `room` if it is a copy. */
const struct uet_buffer *uet_op_source(struct uet_op *op,
				       struct uet_buffer *room);
/* Whether that source is to be fetched from a device in chunks. */
static inline bool uet_op_source_is_staged(const struct uet_op *op,
					   uint16_t stride)
{
	return op->len > stride && !op->copy_len &&
	       uet_buffer_has_device(&op->buffer);
}
/* The usual is_ready(). */
bool uet_op_source_is_ready(struct uet_op *op, uint64_t offset, size_t len);
/* Lets go of the application's memory. Packets then say that they lack data. */
void uet_op_void_source(struct uet_op *op);
/* The same, but a short source is copied, so that its message stays whole. */
void uet_op_copy_source(struct uet_op *op);
/* The usual add_data(): the slice's bytes of that source. */
void uet_op_add_source_data(struct uet_op *op,
			    const struct uet_pds_slice *slice,
			    struct uet_ses_req *req,
			    struct uet_pds_content *content);

/* post.c: for a protocol's post() */
/* Whether op->len is more than both ends can move, even with our extension. */
static inline bool uet_op_is_too_long(const struct uet_op *op)
{
	return op->len > UET_MESSAGE_MAX &&
	       (!op->vendor || op->len > UET_LONG_MESSAGE_MAX);
}
/* Queues a new operation, or lets it wait its turn. -EAGAIN, -ENOMEM. */
int uet_op_start(struct uet_op *op);

/* request.c: packets and their answers */
extern const struct uet_pds_msg_ops uet_op_msg_ops;
/* The header of its message, as if that were a single packet. */
void uet_op_fill_request(const struct uet_op *op, struct uet_ses_req *req);
/* Sends no more of its message. The operation may be gone on return. */
void uet_op_end_message(struct uet_op *op);
/* The same, and the operation fails. */
void uet_op_fail(struct uet_op *op, enum uet_cause cause);
/* The usual on_error(): fails with the response's return code. */
void uet_op_fail_with_response(struct uet_op *op,
			       const struct uet_ses_rsp *rsp);
/* As uet_pds_upper.find_place, for a read's data. */
uint8_t *uet_op_find_place(const struct uet_pds_arrival *arrival);
void uet_ses_on_read_data(struct uet_pds_upper *upper,
			  const struct uet_pds_arrival *arrival);

/* read.c. Completes the reads whose data has reached its device. */
void uet_read_finish_settled(struct uet_ses *ses);

/* fence.c */
/* Whether a new operation must wait for earlier ones to its destination. */
bool uet_fence_holds(const struct uet_op *op);
/* An operation to `finished` has completed: submits those that may now go. */
void uet_fence_release(struct uet_ses_ep *ep, const struct uet_addr *finished);

/* retry.c */
struct uet_retry;
/* The record of refusals on this send's lane; NULL if there is none. */
struct uet_retry *uet_retry_find(const struct uet_op *op);
/* How many sends wait to go again. Later ones must wait behind them. */
uint32_t uet_retry_backlog(const struct uet_retry *retry);
uint8_t uet_retry_generation(const struct uet_retry *retry);
/* False without memory. */
bool uet_retry_add(struct uet_op *op);
/* The on_error() of posted operations. */
void uet_retry_on_error(struct uet_op *op, const struct uet_ses_rsp *rsp);
void uet_retry_remove(struct uet_op *op);
void uet_retry_drop_all(struct uet_ses_ep *ep);

/* greeting.c. Queues a greeting ahead of the first operation to a peer. */
void uet_greeting_send(const struct uet_op *first, struct uet_pdc *pdc);

#endif
