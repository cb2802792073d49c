/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Requests that arrive at this FEP. Private to SES. */
#ifndef UET_SES_TARGET_TARGET_H
#define UET_SES_TARGET_TARGET_H

#include "ses/target/message.h"

/* A message of which packets are still to come. The owner's lock guards it. */
struct uet_partial {
	struct uet_list link; /* in its PDC's `partials` */
	struct uet_ses *ses;
	struct uet_rx_msg *msg; /* of a send, while its data is wanted */
	uint16_t id;		/* the message_id of its packets */
	uint8_t opcode;		/* which all of its packets must have */
	/* Of its first response, which the later ones repeat. */
	uint8_t return_code;
	uint8_t generation;
	bool deferred;	 /* its data is dropped, to be retrieved later */
	bool orphaned;	 /* its endpoint closed before all of its data came */
	bool ended;	 /* its last packet has come, so `expected` is known */
	bool over_limit; /* it was admitted beyond max_partial */
	bool has_data;	 /* its first packet brought CQ data */
	uint64_t length; /* as its headers state it */
	uint64_t received; /* bytes so far */
	uint64_t expected; /* less than `length` if it was cut short */
	uint64_t data;	   /* that CQ data */
};

/* The data that answers one read request. The owner's lock guards it. */
struct uet_read_response {
	struct uet_pds_msg msg; /* its packets, as PDS sees them */
	struct uet_ses *ses;
	struct uet_access access; /* the whole read */
	struct uet_source source; /* the reader */
	uint32_t
		ep_serial; /* of the region's endpoint; 0 if a send is pulled */
	uint32_t offset;   /* of this response in the read */
	uint32_t request_psn; /* names the request in the short header */
	uint16_t pid_on_fep;  /* of the region's endpoint */
	uint16_t resource_index;
	uint16_t read_id;    /* names the request in the standard header */
	uint8_t next_hdr;    /* which of those headers it uses */
	uint8_t return_code; /* a failure is repeated in every later packet */
};

/* target.c */
uint8_t uet_ses_on_request(struct uet_pds_upper *upper,
			   const struct uet_pds_arrival *arrival,
			   struct uet_pds_reply *reply);
bool uet_ses_accepts_syn(struct uet_pds_upper *upper,
			 const struct uet_net_addr *from,
			 const struct uet_ses_req *req);
void uet_reply_error(struct uet_ses *ses, struct uet_pds_reply *reply,
		     uint8_t code);
void uet_reply_with_data(const struct uet_pds_arrival *arrival,
			 struct uet_pds_reply *reply, const uint8_t *data,
			 size_t len);
/* The endpoint that a request may reach, or the SES code that refuses it. */
uint8_t uet_target_find(struct uet_ses *ses,
			const struct uet_pds_arrival *arrival, bool message,
			struct uet_ses_ep **ep);

/* partial.c: sends, writes and atomics, of any number of packets */
/* `verdict`, unless OK, refuses the message. Returns a NACK code, or 0. */
uint8_t uet_partial_on_packet(struct uet_ses *ses,
			      const struct uet_pds_arrival *arrival,
			      struct uet_pds_reply *reply, uint8_t verdict);
/* As uet_pds_upper.find_place, for a later packet of a send or a write. */
uint8_t *uet_partial_find_place(const struct uet_pds_arrival *arrival);
/* Drops the rest of a send's packets. Unless it is deferred, they get errors.
 */
void uet_partial_detach(struct uet_partial *partial);
void uet_ses_on_pdc_ended(struct uet_pds_upper *upper, struct uet_pdc *pdc,
			  enum uet_cause cause);

/* send.c. Each returns a NACK code, or 0 and sets the reply. */
uint8_t uet_target_begin_send(struct uet_ses *ses,
			      const struct uet_pds_arrival *arrival,
			      struct uet_pds_reply *reply,
			      struct uet_rx_msg **msg);
uint8_t uet_target_on_rendezvous(struct uet_ses *ses,
				 const struct uet_pds_arrival *arrival,
				 struct uet_pds_reply *reply);
void uet_target_on_datagram(struct uet_ses *ses,
			    const struct uet_pds_arrival *arrival);
/*
 * Whether the packet is of a send that was under way when its endpoint closed,
 * and that would have counted as sent if the packet had not been delayed.
 */
bool uet_target_missed_close(const struct uet_ses *ses,
			     const struct uet_pds_arrival *arrival);
/* Takes the CQ data from a send's first packet. */
void uet_target_note_first_packet(struct uet_rx_msg *msg,
				  const struct uet_ses_req *req);

/* greeting.c. Sets the reply, and returns 0 as it never needs a NACK. */
uint8_t uet_target_on_greeting(struct uet_ses *ses,
			       const struct uet_pds_arrival *arrival,
			       struct uet_pds_reply *reply);

/* access.c. Those that return a code return an SES code. */
struct uet_access uet_access_of(const struct uet_pds_arrival *arrival);
/* With a `partial`, the bytes may be staged under that as their id. */
uint8_t uet_access_write(struct uet_ses *ses,
			 const struct uet_pds_arrival *arrival,
			 const struct uet_partial *partial,
			 struct uet_ses_ep **ep);
/* Where that would write, if it is one piece of host memory; or NULL. */
uint8_t *uet_access_find_place(struct uet_ses *ses,
			       const struct uet_pds_arrival *arrival);
void uet_access_report(struct uet_ses_ep *ep,
		       const struct uet_pds_arrival *arrival,
		       const struct uet_partial *partial);
/* One element. A message of several has a packet for each. */
uint8_t uet_access_fetch(struct uet_ses *ses,
			 const struct uet_pds_arrival *arrival,
			 struct uet_pds_reply *reply, struct uet_ses_ep **ep);

/* atomic.c. Those that return a code return an SES code. */
uint8_t uet_atomic_check_update(const struct uet_pds_arrival *arrival);
/* False if the lock cannot be had or a device copy fails. */
bool uet_atomic_update(struct uet_ses_user *user,
		       const struct uet_buffer *memory,
		       const struct uet_update *update,
		       const struct uet_net_piece *operands);
/* The bytes that this packet fetches. */
size_t uet_atomic_fetch_len(const struct uet_pds_arrival *arrival);
uint8_t uet_atomic_check_fetch(const struct uet_pds_arrival *arrival);
/* Applies the packet's elements at `offset`; the reply has the old values. */
uint8_t uet_atomic_fetch(struct uet_ses_ep *ep, const struct uet_buffer *memory,
			 size_t offset, const struct uet_pds_arrival *arrival,
			 struct uet_pds_reply *reply);

/* tagged_atomic.c. Each returns a NACK code, or 0 and sets the reply. */
uint8_t uet_target_on_tagged_update(struct uet_ses *ses,
				    const struct uet_pds_arrival *arrival,
				    struct uet_pds_reply *reply);
uint8_t uet_target_on_tagged_fetch(struct uet_ses *ses,
				   const struct uet_pds_arrival *arrival,
				   struct uet_pds_reply *reply);

/* read.c. Returns a NACK code, or 0 and sets the reply. */
uint8_t uet_target_on_read(struct uet_ses *ses,
			   const struct uet_pds_arrival *arrival,
			   struct uet_pds_reply *reply);

#endif
