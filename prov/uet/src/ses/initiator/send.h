/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the eager, rendezvous and deferrable protocols share. Private to SES. */
#ifndef UET_SES_INITIATOR_SEND_H
#define UET_SES_INITIATOR_SEND_H

#include "ses/initiator/op.h"

#define UET_SEND_TX_KINDS \
	(UET_TX_KIND_BIT(UET_TX_SEND) | UET_TX_KIND_BIT(UET_TX_TAGGED))

/* The first step of post(): takes the tag and the data, and sets the lane. */
int uet_send_prepare(struct uet_op *op, const struct uet_tx_request *request);
/* The whole of post(), for a protocol that waits for its receive. */
int uet_send_post_patiently(struct uet_op *op,
			    const struct uet_tx_request *request);

/* The first step of plan_message(): forgets what befell the last message. */
static inline void uet_send_begin_attempt(struct uet_op *op)
{
	op->send.pulled = 0;
}

/*
 * An exposed send is one whose target may ask for its data, by a token that is
 * good for this send and this target alone. A deferrable send's token has 32
 * bits and a memory key has more, so neither can be mistaken for the other.
 */
void uet_send_expose(struct uet_op *op, uint64_t token);
void uet_send_expose_by_key(struct uet_op *op);
struct uet_op *uet_send_find_exposed(struct uet_ses *ses, uint64_t token,
				     const struct uet_net_addr *peer);

/*
 * The target has kept only the header, so the rest of the message is not sent.
 * Unless the target has `asked` for the data already, PDS holds the send.
 */
void uet_send_defer(struct uet_op *op, bool asked);
/* Defers the send if that is what this response says. */
void uet_send_check_deferral(struct uet_op *op, const struct uet_ses_rsp *rsp,
			     bool asked);
/* Whether the target has the header, and PDS only holds the send. */
bool uet_send_is_only_held(const struct uet_op *op);

/* The target's pull has arrived. */
void uet_send_on_pull(struct uet_op *op, const struct uet_ses_req *req);
/*
 * A response with `len` of the `total` bytes that the pull wants has been
 * acknowledged, or has failed. The send may be gone on return.
 */
void uet_send_on_pull_answered(struct uet_op *op, size_t len, size_t total,
			       enum uet_cause cause);

/* The usual members of a send's struct uet_protocol. */
void uet_send_abandon(struct uet_op *op);
void uet_send_release(struct uet_op *op);

/* express.c. False if the post must go the general way. */
bool uet_express_send(struct uet_ses_ep *ep,
		      const struct uet_tx_request *request);

/* deferrable.c. Takes the target's RTR, and returns the SES code for it. */
uint8_t uet_deferrable_on_rtr(struct uet_ses *ses,
			      const struct uet_pds_arrival *arrival);

#endif
