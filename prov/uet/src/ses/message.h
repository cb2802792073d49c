/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Inbound sends and the receives that take them. Private to SES. */
#ifndef UET_SES_MESSAGE_H
#define UET_SES_MESSAGE_H

#include "ses/context.h"

/* Unexpected messages up to this long come from the pool. */
#define UET_MESSAGE_POOLED_BYTES 64

struct uet_op;
struct uet_partial;

struct uet_receive {
	struct uet_posted posted;
	struct uet_cookie cookie;
	bool tagged;
	bool multi;
	bool listed; /* it can still match */
	bool cancelled;
	uint32_t users; /* messages that are being placed in it */
	size_t len;
	size_t used;
	size_t min_free;
	struct uet_buffer buffer;
};

enum uet_message_kind {
	UET_MESSAGE_EAGER,
	UET_MESSAGE_RENDEZVOUS,
	UET_MESSAGE_DEFERRED,
	UET_MESSAGE_LEFT, /* sent eagerly, but only its header found room */
};

/* How to ask for the data of a message that is still with its sender. */
struct uet_claim_ticket {
	uint64_t token; /* a memory key, or a deferrable send's restart token */
	uint64_t offset;
	uint32_t job_id;
	uint16_t pid_on_fep;
	uint16_t resource_index;
	uint16_t stride; /* the sender's payload MTU; 0 if it has not said */
	uint16_t pdc_id; /* on which the header came */
	uint8_t generation;
	bool absolute;
	bool vendor;
};

struct uet_rx_msg {
	/* Out of matching, `link` is in the endpoint's list. */
	struct uet_unexpected entry;
	struct uet_ses_ep *ep;
	enum uet_message_kind kind;
	enum uet_cause cause;
	bool tagged;
	bool unexpected; /* it can still match */
	bool taken;	 /* by a receive, or to be discarded */
	bool buffered;	 /* its data goes to `bytes` */
	bool started;	 /* its first packet, with the CQ data, has come */
	bool has_data;
	bool at_sender; /* its data is yet to be asked for, or to come */
	uint64_t data;
	size_t len;

	struct uet_receive *receive;
	size_t offset; /* in the receive's buffer */
	size_t room;

	struct uet_partial *partial; /* while packets are to come */
	struct uet_op *fetch;	     /* the pull or RTR that gets its data */
	struct uet_peer *charged;
	size_t size;	 /* of this allocation */
	uint8_t bytes[]; /* its data if `buffered`, its ticket if `at_sender` */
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
void uet_receive_take(struct uet_receive *receive, struct uet_rx_msg *msg);
void uet_receive_finish(struct uet_rx_msg *msg);
void uet_receive_drop_all(struct uet_ses_ep *ep);

/* message.c */
/*
 * Matches or keeps a send's first packet to arrive. NULL if there is no room;
 * a datagram is never kept.
 */
struct uet_rx_msg *uet_message_begin(struct uet_ses_ep *ep,
				     const struct uet_pds_arrival *arrival);
bool uet_message_place(struct uet_rx_msg *msg, size_t offset,
		       const struct uet_net_piece *data);
/* No more packets will come. The message may be gone on return. */
void uet_message_end(struct uet_rx_msg *msg, enum uet_cause cause);
void uet_message_unlist(struct uet_rx_msg *msg);
/* To a receive; with NULL, to nowhere. It may be gone on return. */
void uet_message_give(struct uet_rx_msg *msg, struct uet_receive *receive);
void uet_message_finish(struct uet_rx_msg *msg);
void uet_message_drop_all(struct uet_ses_ep *ep);

/* fetch.c: data that stays with its sender until a receive matches */
/* Whether this eager send lets its target read the data later. */
bool uet_fetch_is_offered(const struct uet_ses *ses,
			  const struct uet_ses_req *req);
void uet_fetch_prepare(struct uet_rx_msg *msg,
		       const struct uet_pds_arrival *arrival);
void uet_fetch_start(struct uet_rx_msg *msg);
void uet_fetch_start_starved(struct uet_ses *ses);
/* Tells the sender that no receive will come, as the endpoint is closing. */
void uet_fetch_abandon(struct uet_rx_msg *msg);
void uet_message_on_fetched(struct uet_rx_msg *msg);
/* The message that a restarted send belongs to, or NULL. */
struct uet_rx_msg *
uet_fetch_take_restart(struct uet_ses *ses,
		       const struct uet_pds_arrival *arrival);
uint8_t uet_fetch_on_rtr(struct uet_ses *ses,
			 const struct uet_pds_arrival *arrival);

#endif
