/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Shares out the memory for unexpected messages. Data gets a small part of it.
 * The rest is for headers, whose data waits with its sender, so that a message
 * far behind many unexpected ones can still reach its receive.
 */
#include "ses/target/message.h"

/* One peer may take half of the memory. */
#define PEER_MEMORY_SHARE 2
/* Buffered data may take a quarter of it, and one peer's a quarter of that. */
#define DATA_SHARE 4
#define PEER_DATA_SHARE 16
/*
 * Data that is pulled later costs its receive a round trip. So if receives have
 * freed a peer's data this recently, its next message is refused until it fits.
 */
#define DRAINING_NS (10 * UET_MS)
#define FULL_ALERT_NS (8 * UET_SEC)

static bool has_own_data(const struct uet_ses *ses, size_t size)
{
	return size > ses->messages.item_size;
}

static bool fits(const struct uet_ses *ses, const struct uet_ses_peer *peer,
		 size_t size)
{
	size_t limit = ses->config.unexpected_limit;

	if (ses->charges.all + size > limit ||
	    peer->charges.all + size > limit / PEER_MEMORY_SHARE)
		return false;
	return !has_own_data(ses, size) ||
	       (ses->charges.buffered + size <= limit / DATA_SHARE &&
		peer->charges.buffered + size <= limit / PEER_DATA_SHARE);
}

/*
 * Warns if a peer's messages have long been refused while tagged receives are
 * posted, as those may be waiting for a message that cannot get in.
 */
static void note_full(struct uet_ses_ep *ep, struct uet_peer *peer)
{
	struct uet_ses_peer *state = uet_peer_upper_state(peer);
	uint64_t now_ns = uet_ses_now(ep->ses);

	if (!state->full_since_ns)
		state->full_since_ns = now_ns;
	if (now_ns - state->full_since_ns >= FULL_ALERT_NS &&
	    !uet_list_empty(&ep->match[true].posted))
		uet_peer_alert(peer, UET_ALERT_NO_ROOM);
}

enum uet_room uet_budget_room(struct uet_ses_ep *ep, struct uet_peer *peer,
			      size_t size)
{
	const struct uet_ses *ses = ep->ses;
	const struct uet_ses_peer *state = uet_peer_upper_state(peer);

	if (uet_likely(fits(ses, state, size)))
		return UET_ROOM_ALL;
	if (!fits(ses, state, ses->messages.item_size)) {
		note_full(ep, peer);
		return UET_ROOM_NONE;
	}
	if (state->drained_ns && state->charges.buffered &&
	    uet_ses_now(ses) - state->drained_ns < DRAINING_NS)
		return UET_ROOM_NONE;
	return UET_ROOM_HEADER;
}

static void add(struct uet_charges *charges, size_t size, bool buffered)
{
	charges->all += size;
	charges->buffered += buffered ? size : 0;
}

static void subtract(struct uet_charges *charges, size_t size, bool buffered)
{
	UET_ASSERT(charges->all >= size);
	charges->all -= size;
	charges->buffered -= buffered ? size : 0;
}

void uet_budget_charge(struct uet_rx_msg *msg, struct uet_peer *peer)
{
	struct uet_ses *ses = msg->ep->ses;
	struct uet_ses_peer *state = uet_peer_upper_state(peer);
	bool buffered = has_own_data(ses, msg->size);

	uet_peer_ref(peer);
	msg->charged = peer;
	add(&state->charges, msg->size, buffered);
	add(&ses->charges, msg->size, buffered);
}

void uet_budget_discharge(struct uet_rx_msg *msg)
{
	struct uet_ses *ses = msg->ep->ses;
	bool buffered = has_own_data(ses, msg->size);
	struct uet_ses_peer *state;

	if (!msg->charged)
		return;
	state = uet_peer_upper_state(msg->charged);
	/* drained_ns matters only near the limit, so the clock is rarely read.
	 */
	if (buffered && !fits(ses, state, 2 * msg->size))
		state->drained_ns = uet_ses_now(ses);
	state->full_since_ns = 0;
	subtract(&state->charges, msg->size, buffered);
	subtract(&ses->charges, msg->size, buffered);
	uet_peer_unref(msg->charged);
	msg->charged = NULL;
	uet_pds_resume(ses->pds);
}
