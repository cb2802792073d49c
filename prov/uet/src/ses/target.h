/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Requests that arrive at this FEP. Private to SES. */
#ifndef UET_SES_TARGET_H
#define UET_SES_TARGET_H

#include "ses/context.h"

/* A message of which packets are still to come. */
struct uet_partial {
	struct uet_list link;
	struct uet_ses *ses;
	struct uet_rx_msg *msg; /* of a send, while its data is wanted */
	uint16_t id;
	uint8_t opcode;
	/* Of its first response, which the later ones repeat. */
	uint8_t return_code;
	uint8_t generation;
	bool deferred;
	bool orphaned; /* its endpoint closed before all of its data came */
	bool ended;    /* `expected` is known */
	bool over_limit;
	bool has_data;
	uint64_t length;
	uint64_t received;
	uint64_t expected;
	uint64_t data;
};

/* A read whose data goes back as packets of its own. */
struct uet_service {
	struct uet_pds_msg msg;
	struct uet_ses *ses;
	struct uet_access access;
	struct uet_source source;
	uint32_t ep_serial; /* 0: a rendezvous, found by its key */
	uint32_t offset;    /* of this message in the read */
	uint32_t request_psn;
	uint16_t pid_on_fep;
	uint16_t resource_index;
	uint16_t read_id;
	uint8_t next_hdr;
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
/* The rest of the message is dropped: in silence if deferred, else refused. */
void uet_partial_detach(struct uet_partial *partial);
void uet_ses_on_pdc_ended(struct uet_pds_upper *upper, struct uet_pdc *pdc,
			  enum uet_cause cause);

/* send_target.c. Each returns a NACK code, or 0 and sets the reply. */
uint8_t uet_send_begin(struct uet_ses *ses,
		       const struct uet_pds_arrival *arrival,
		       struct uet_pds_reply *reply, struct uet_rx_msg **msg);
uint8_t uet_send_on_rendezvous(struct uet_ses *ses,
			       const struct uet_pds_arrival *arrival,
			       struct uet_pds_reply *reply);
void uet_send_on_datagram(struct uet_ses *ses,
			  const struct uet_pds_arrival *arrival);
void uet_send_note_start(struct uet_rx_msg *msg, const struct uet_ses_req *req);

/* access.c. Those that return a code return an SES code. */
struct uet_access uet_access_of(const struct uet_pds_arrival *arrival);
uint8_t uet_access_write(struct uet_ses *ses,
			 const struct uet_pds_arrival *arrival,
			 struct uet_ses_ep **ep);
void uet_access_report(struct uet_ses_ep *ep,
		       const struct uet_pds_arrival *arrival,
		       const struct uet_partial *partial);
/* One element. A message of several has a packet for each. */
uint8_t uet_access_fetch(struct uet_ses *ses,
			 const struct uet_pds_arrival *arrival,
			 struct uet_pds_reply *reply, struct uet_ses_ep **ep);

/* read_target.c. Returns a NACK code, or 0 and sets the reply. */
uint8_t uet_read_on_request(struct uet_ses *ses,
			    const struct uet_pds_arrival *arrival,
			    struct uet_pds_reply *reply);

#endif
