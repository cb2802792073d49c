/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Inbound sends, and the receives that take them. Private to SES. */
#ifndef UET_SES_TARGET_MESSAGE_H
#define UET_SES_TARGET_MESSAGE_H

#include "ses/context.h"

struct uet_op;
struct uet_partial;
struct uet_protocol;

/* A receive that the application has posted. The owner's lock guards it. */
struct uet_receive {
	struct uet_posted posted; /* its place in matching */
	struct uet_cookie cookie; /* returned in its completions */
	bool tagged;		  /* selects the endpoint's queue */
	bool multi;		  /* it takes messages until it is full */
	bool listed;		  /* it can still match */
	bool cancelled;		  /* it says so once it has no users */
	bool unwanted;		  /* it was cancelled after its match */
	uint32_t users;		  /* messages that are being placed in it */
	size_t len;		  /* of its buffer */
	size_t used;		  /* bytes that have been given to messages */
	size_t min_free;	  /* with less than this left, it is full */
	struct uet_buffer buffer;
};

/* How a message's data reaches us. It never changes. */
enum uet_message_kind {
	UET_MESSAGE_EAGER,	 /* with its header */
	UET_MESSAGE_RENDEZVOUS,	 /* by a pull */
	UET_MESSAGE_DEFERRED,	 /* by a restart, after our RTR */
	UET_MESSAGE_HEADER_ONLY, /* by a pull, as an eager send's data found no
				    room */
	UET_MESSAGE_ATOMIC, /* with its header, as a tagged atomic's operands */
};

/* How far a message is in matching. */
enum uet_match_state {
	UET_MATCH_UNEXPECTED, /* in the endpoint's queue, where it can match */
	UET_MATCH_CLAIMED, /* out of that queue, and not yet given a receive */
	UET_MATCH_MATCHED, /* it has its receive, or is being discarded */
};

/* Where a message's data is. */
enum uet_data_state {
	UET_DATA_DIRECT,    /* it goes to the receive as it arrives */
	UET_DATA_BUFFERED,  /* it goes to a struct uet_buffered_msg */
	UET_DATA_AT_SENDER, /* a struct uet_located_msg tells how to get it */
};

/* Only a message's first packet can have CQ data, and it may arrive last. */
enum uet_cq_data_state {
	UET_CQ_DATA_UNKNOWN,
	UET_CQ_DATA_ABSENT,
	UET_CQ_DATA_PRESENT,
};

/*
 * An inbound send. The owner's lock guards every field. The memory budget
 * charges each unexpected message this size, and millions may wait.
 */
struct uet_rx_msg {
	/* Its tag and source. Out of matching, `link` is in ep->messages, or in
	 * one of the FEP's lists. */
	struct uet_unexpected entry;
	struct uet_ses_ep *ep;
	enum uet_cause cause; /* why it failed, which its receive will report */
	uint8_t kind;	      /* enum uet_message_kind */
	uint8_t match_state;  /* enum uet_match_state */
	uint8_t data_state;   /* enum uet_data_state */
	uint8_t cq_data_state; /* enum uet_cq_data_state */
	bool tagged;	       /* selects the endpoint's queue */
	uint64_t cq_data;      /* for the completion; 0 unless present */
	size_t len;	       /* as it was sent */

	struct uet_receive *receive; /* NULL until matched, or if discarded */
	size_t offset; /* where it starts in the receive's buffer */
	size_t room;   /* how many of its bytes fit there */

	struct uet_partial *partial; /* its record while packets are to come */
	struct uet_op *retrieval; /* the pull or RTR that is getting its data */
	struct uet_peer *charged; /* whose budget pays for it; or NULL */
	size_t size;		  /* of its allocation, with what follows it */
};

/* How to ask for the data of a message that is still with its sender. */
struct uet_locator {
	const struct uet_protocol *protocol; /* the pull's, or the RTR's */
	uint64_t token; /* a memory key, or a deferrable send's restart token */
	uint64_t offset;     /* where the data starts under that key */
	uint32_t job_id;     /* the send's */
	uint16_t pid_on_fep; /* of the sender's endpoint */
	uint16_t resource_index;
	uint16_t stride;    /* the sender's payload MTU; 0 if it has not said */
	uint16_t pdc_id;    /* on which the header came */
	uint8_t generation; /* of the sender's resource index */
	bool absolute;	    /* the send used absolute addressing */
	bool vendor;	    /* both ends have UET_EXT_VENDOR_OPS */
};

/* An atomic that fetches nothing, at an offset into some memory. */
struct uet_update {
	uint64_t offset;
	uint8_t opcode;	  /* enum uet_amo_opcode */
	uint8_t datatype; /* enum uet_amo_datatype */
};

/* A message is allocated as one of these if its kind or data state says so. */
struct uet_atomic_msg {
	struct uet_rx_msg msg;
	struct uet_update update;
	uint8_t operands[];
};

struct uet_buffered_msg {
	struct uet_rx_msg msg;
	uint8_t bytes[];
};

struct uet_located_msg {
	struct uet_rx_msg msg;
	struct uet_locator locator;
};

/* budget.c: the memory of unexpected messages */
enum uet_room {
	UET_ROOM_NONE,
	UET_ROOM_HEADER,
	UET_ROOM_ALL,
};

/* How much may be kept of a message that would take `size` bytes whole. */
enum uet_room uet_budget_room(struct uet_ses_ep *ep, struct uet_peer *peer,
			      size_t size);
void uet_budget_charge(struct uet_rx_msg *msg, struct uet_peer *peer);
/* Harmless on a message that is not charged. */
void uet_budget_discharge(struct uet_rx_msg *msg);

/* receive.c */
/* Gives the message its place in the receive's buffer. */
void uet_receive_attach(struct uet_receive *receive, struct uet_rx_msg *msg);
/* Reports the completion of the message's receive. */
void uet_receive_finish(struct uet_rx_msg *msg);
/*
 * The usual case, which needs no struct uet_rx_msg: an eager send of one packet
 * meets a receive that it simply fits. False, with nothing changed, otherwise.
 */
bool uet_receive_take_whole(struct uet_ses_ep *ep,
			    const struct uet_pds_arrival *arrival);
void uet_receive_drop_all(struct uet_ses_ep *ep);

/* message.c */
/*
 * Matches or keeps a send, given the first of its packets to arrive. NULL if
 * there is no room; a datagram is never kept.
 */
struct uet_rx_msg *uet_message_begin(struct uet_ses_ep *ep,
				     const struct uet_pds_arrival *arrival);
/* Stores data that lies within the message. False if a device copy failed. */
bool uet_message_place(struct uet_rx_msg *msg, size_t offset,
		       const struct uet_net_piece *data);
/* Where that would store it, if all goes to one piece of host memory; or NULL.
 */
uint8_t *uet_message_find_place(struct uet_rx_msg *msg, size_t offset,
				size_t len);
/* No more packets will come. The message may be gone on return. */
void uet_message_end(struct uet_rx_msg *msg, enum uet_cause cause);
/* Takes it out of the queue of unexpected messages, if it is there. */
void uet_message_unlist(struct uet_rx_msg *msg);
/* Matches an unlisted message, or with NULL discards it. It may be gone on
 * return. */
void uet_message_deliver(struct uet_rx_msg *msg, struct uet_receive *receive);
/* Completes its receive, if it has one, and frees it; later, for a device. */
void uet_message_finish(struct uet_rx_msg *msg);
void uet_message_finish_settled(struct uet_ses *ses);
void uet_message_drop_all(struct uet_ses_ep *ep);

/* tagged_atomic.c */
/* Sizes a new message. False if it must not wait here for its receive. */
bool uet_tagged_atomic_plan(struct uet_rx_msg *head,
			    const struct uet_ses_req *req);
void uet_tagged_atomic_prepare(struct uet_rx_msg *msg,
			       const struct uet_ses_req *req);
/* Applies the buffered operands to the receive. False if that fails. */
bool uet_tagged_atomic_apply(struct uet_rx_msg *msg);

/* retrieval.c: data that stays with its sender until a receive matches */
/* Whether this eager send lets its target read the data later. */
bool uet_retrieval_is_possible(const struct uet_ses *ses,
			       const struct uet_ses_req *req);
/* Records where a new message's data is. */
void uet_retrieval_prepare(struct uet_rx_msg *msg,
			   const struct uet_pds_arrival *arrival);
void uet_retrieval_start(struct uet_rx_msg *msg);
void uet_retrieval_start_starved(struct uet_ses *ses);
/* Unties a message from its pull or RTR. Its data is no longer at the sender.
 */
void uet_retrieval_detach(struct uet_rx_msg *msg);
/* Tells the sender that no receive will come, as the endpoint is closing. */
void uet_retrieval_abandon(struct uet_rx_msg *msg);
/* PDS is done with the message of a pull or RTR. */
void uet_retrieval_on_message_done(struct uet_op *op, enum uet_cause cause);

/* initiator/rtr.c. The message that a restarted send belongs to, or NULL. */
struct uet_rx_msg *uet_rtr_on_restart(struct uet_ses *ses,
				      const struct uet_pds_arrival *arrival);

#endif
