/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The state and the calls of batch.c that only PDS uses. */
#ifndef UET_PDS_BATCH_H
#define UET_PDS_BATCH_H

#include "pds/pds.h"

struct uet_sent;

/* Posts in quick succession to one peer, which may share a burst. */
struct uet_run {
	struct uet_net_addr peer;
	uint64_t last_ns;     /* of its latest post */
	uint32_t length;      /* in posts */
	uint32_t waiting;     /* posts since the last flush */
	bool last_could_wait; /* by a rule of ours, had it not seemed the last
			       */
};

/* The lengths of the runs after which the application has stayed away. */
struct uet_run_ends {
	uint32_t shortest;
	uint32_t longest;
	uint32_t sends_left; /* early ones, until this is forgotten */
	bool is_guess; /* none has been seen yet; this is for short posts */
};

struct uet_batch {
	/* The backend sends bursts, so a packet that waits can save a call. */
	bool sends_bursts;
	/* ACKs may also cover more than plain UET lets them. */
	bool shares_acks;
	struct uet_run run;
	struct uet_run_ends ends;

	bool reply_expected;	/* SES has completed something in this pass */
	uint64_t delivered_ns;	/* when it last did */
	uint32_t chatter;	/* short messages in a quick row, up to then */
	uint64_t held_ns;	/* since when output waits for a reply; or 0 */
	uint32_t holds_to_skip; /* passes that will not wait for one */
};

void uet_batch_init(struct uet_pds *pds);

/* Called as a message joins the PDC's queue. */
void uet_batch_plan_gathering(struct uet_pdc *pdc,
			      const struct uet_pds_msg *msg);
/* The most bytes that one call of uet_pds_transmit() sends. */
size_t uet_batch_pass_bytes(const struct uet_pds *pds);
/* Whether short messages keep coming, which a faster stream would delay. */
bool uet_batch_hears_chatter(const struct uet_pds *pds);

/*
 * Whether this packet, just put in flight, asks for an ACK. `window_closes`
 * and `more` say whether the peer's window and the PDC allow another now.
 */
bool uet_batch_asks_for_ack(struct uet_pdc *pdc, const struct uet_sent *sent,
			    bool window_closes, bool more);
/* Whether the pending ACK, which nobody asked for, should leave now. */
bool uet_batch_ack_is_due(const struct uet_pdc *pdc);
/* When it leaves if no more packets come; UET_NEVER if none is pending. */
uint64_t uet_batch_ack_deadline(const struct uet_pdc *pdc);

/* At the start of a progress pass: sends what waited for it. */
void uet_batch_begin_pass(struct uet_pds *pds);
/*
 * At its end: whether to return to the application before sending.
 * `was_streaming` says whether data was waiting when the pass began.
 */
bool uet_batch_hold_for_reply(struct uet_pds *pds, bool was_streaming);
/* All that was held for a reply is about to leave. */
void uet_batch_end_hold(struct uet_pds *pds);

#endif
