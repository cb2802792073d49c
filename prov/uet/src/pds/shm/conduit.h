/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Conduits: how PDCs run through shared memory. Private to PDS. The lock of the
 * FEP's owner guards every struct here.
 *
 * A FEP opens a conduit to each peer on its host that it sends requests to. A
 * PDC on a conduit is a channel. SES sees an ordinary PDC, so matching, order
 * and access checks are those of the network. But a ring loses nothing and
 * keeps order, so a channel has no PSN, ACK, CRC, window or resend timer: a
 * packet is answered when the reader's position has passed it.
 *
 * A reader never waits for one channel, as others lie behind it in the ring. It
 * refuses the packet and skips that channel's later ones, and the writer goes
 * back to the refused packet.
 *
 *   ring.h     the layout of the shared memory
 *   conduit.c  opens and ends conduits
 *   redial.c   opens those later that the system had no room for
 *   channel.c  opens and ends channels, and tells the peer by notices
 *   send.c     writes packets
 *   receive.c  reads records, and hands packets to SES
 *   answer.c   completes packets that the peer has taken, or takes them back
 *   poll.c     the progress pass, and sleep
 *   watch.c    finds a peer that has stopped, or memory that is damaged
 *   trust.c    has secure FEPs prove that they hold the key
 */
#ifndef UET_PDS_SHM_CONDUIT_H
#define UET_PDS_SHM_CONDUIT_H

#include "pds/pdc.h"
#include "pds/shm/ring.h"

struct uet_conduit_trust {
	bool holds;	      /* the peer has proved itself under our keys */
	bool has_held;	      /* it did so at some time */
	uint32_t peer_id;     /* for sealing our proof */
	uint64_t key_changes; /* as uet_tss_key_changes() last gave it */
	uint64_t challenge;   /* ours */
	uint64_t answered;    /* the peer's challenge that we have answered */
	uint64_t proofs_sent;
	uint64_t proofs_seen;
};

struct uet_conduit {
	struct uet_list polled_link; /* in conduits->polled, if it is */
	struct uet_shm_cursor in;    /* the next record to read */
	uint64_t secret;	     /* makes the stamps; it is odd */
	struct uet_list sent;	     /* unanswered packets, by position */
	bool full;		     /* it waits for the peer to read */
	bool reading_waits;	     /* for that room, which an answer needs */
	bool damaged;		     /* it must end: see `cause` */
	bool hung_up;		     /* the peer has gone; nothing is written */
	bool lends;		     /* the peer may be able to read loans */
	enum uet_role role;	     /* of all its PDCs at this end */

	struct uet_pds *pds;
	struct uet_peer *peer; /* it holds a reference */
	struct uet_shm_end *end;
	struct uet_shm_words *ours;
	struct uet_shm_words *theirs;

	struct uet_shm_cursor out; /* the next record to write */
	uint64_t freed;		   /* the peer's `freed`, as last loaded */
	uint64_t taken;		   /* all packets before it have succeeded */
	uint64_t answered;	   /* the end of our last response or notice */
	uint64_t hurried; /* the end of the last packet that is awaited */
	uint64_t express_position; /* of the last express packet */
	uint64_t looked_ns;	   /* when the peer's words were last loaded */
	uint64_t lent_bytes;	   /* of the loans in `sent` */

	struct uet_list channels;
	struct uet_list ready_channels; /* may write, and take turns */
	/* Channels that owe a notice, in the order of its position. */
	struct uet_list notifying;
	struct uet_channel *latest; /* of the last packet read; or NULL */
	uint32_t last_channel_id;   /* ids rise, so a greater one is new */

	struct uet_list link;	      /* in conduits->all */
	struct uet_list ready_link;   /* in conduits->ready, if it is */
	struct uet_list watched_link; /* in conduits->watched, if it is */
	bool stirred;		      /* written to since it was last watched */
	uint64_t heard_ns;    /* when the peer last read or wrote; or 0 */
	uint64_t awaited_ns;  /* since when we have waited for it; or 0 */
	uint64_t deferred_ns; /* when its peer's hang-up was put off; or 0 */
	enum uet_cause cause; /* for its PDCs, once it is damaged */
	struct uet_conduit_trust trust;
};

struct uet_channel {
	struct uet_hash_node node; /* in conduits->channels, if it has an id */
	struct uet_conduit *conduit;
	struct uet_pdc *pdc; /* NULL once it only owes its last notice */
	uint32_t id;	     /* 0 until its first packet */
	bool skipping;	     /* it has refused a packet, and none has resumed */
	bool resumes;	     /* its next packet is the first after a refusal */
	bool peer_closed;    /* so the peer needs no notice */
	bool asks_to_close;  /* it owes that notice too */
	uint8_t notice;	     /* the enum uet_shm_notice_kind that it owes */
	uint64_t notice_position;
	struct uet_list link;	     /* in conduit->channels */
	struct uet_list ready_link;  /* in conduit->ready_channels, if it is */
	struct uet_list notice_link; /* in conduit->notifying, if it is */
};

/* A packet from when it is written until it is answered. */
struct uet_shm_sent {
	struct uet_list link; /* in conduit->sent */
	struct uet_channel *channel;
	struct uet_pds_msg *msg;
	uint64_t position;
	struct uet_pds_slice slice;
	bool lent;
};

static inline struct uet_conduits *uet_conduits_of(struct uet_conduit *conduit)
{
	return &conduit->pds->conduits;
}

static inline uint64_t uet_shm_load(const _Atomic uint64_t *word)
{
	return atomic_load_explicit(word, memory_order_acquire);
}

static inline void uet_shm_store(_Atomic uint64_t *word, uint64_t value)
{
	atomic_store_explicit(word, value, memory_order_release);
}

static inline void uet_conduit_wake_peer(struct uet_conduit *conduit)
{
	uet_conduits_of(conduit)->shm->ops->wake(conduit->end);
}

/* After a store that the peer may be asleep for. `why` is a UET_WAKE_ON_*. */
static inline void uet_conduit_wake_sleeper(struct uet_conduit *conduit,
					    uint32_t why)
{
	_Atomic uint32_t *sleep = &conduit->theirs->sleep;

	/* Either we see its flag, or it sees our store before it sleeps. */
	uet_shm_fence();
	if (uet_unlikely(atomic_load_explicit(sleep, memory_order_relaxed) &
			 why) &&
	    atomic_exchange(sleep, 0))
		uet_conduit_wake_peer(conduit);
}

static inline void uet_conduit_make_ready(struct uet_conduit *conduit)
{
	if (!uet_list_linked(&conduit->ready_link))
		uet_list_append(&uet_conduits_of(conduit)->ready,
				&conduit->ready_link);
}

static inline void uet_conduit_note_heard(struct uet_conduit *conduit)
{
	uint64_t now_ns = conduit->pds->now_ns;

	conduit->heard_ns = now_ns;
	conduit->peer->heard_ns = now_ns;
}

/* conduit.c */

/* As uet_conduit_to(), with no later try. `crowded` is the backend's. */
struct uet_conduit *uet_conduit_dial(struct uet_peer *peer, bool *crowded);
/* For the end that a peer has connected. */
void uet_conduit_accept(struct uet_pds *pds, struct uet_shm_end *end);
/* Has the next pass end it, and fail its PDCs with this cause. */
void uet_conduit_break(struct uet_conduit *conduit, enum uet_cause cause);
/* These two free it. The first is for one that is broken. */
void uet_conduit_end(struct uet_conduit *conduit);
void uet_conduit_on_hang_up(struct uet_conduit *conduit);
/* Lets go of the peers that departed long ago. Returns when to come back. */
uint64_t uet_conduits_forget_departed(struct uet_pds *pds);

/* redial.c */

void uet_conduits_redial_later(struct uet_peer *peer);
void uet_conduits_on_redial_timer(struct uet_timer *timer);
void uet_conduits_cancel_redials(struct uet_pds *pds);

/* channel.c */

/* NULL if there is none, or if its PDC has ended. */
struct uet_channel *uet_channel_find(struct uet_conduit *conduit, uint32_t id);
/* Gives it an id, under which the peer's records find it. */
void uet_channel_name(struct uet_channel *channel, uint32_t id);
/* For the first packet with a new id. NULL after it has been refused. */
struct uet_channel *uet_channel_accept(struct uet_conduit *conduit,
				       struct uet_shm_head head);
/* Refuses the packet that is being read. */
void uet_channel_refuse(struct uet_channel *channel,
			enum uet_shm_notice_kind kind);
void uet_conduit_on_notice(struct uet_conduit *conduit, uint32_t id,
			   const struct uet_shm_notice *notice);
/* False if some are still owed, for want of room. */
bool uet_conduit_write_notices(struct uet_conduit *conduit);
/* False if it has no room. */
bool uet_conduit_write_notice(struct uet_conduit *conduit, uint32_t id,
			      struct uet_shm_notice notice);
/*
 * Ends them all. Messages that are whole from `unseen` on go again on another
 * PDC: all of them, or only those to a service.
 */
void uet_conduit_end_channels(struct uet_conduit *conduit, enum uet_cause cause,
			      uint64_t unseen, bool only_services);

/* send.c */

static inline bool uet_conduit_fits(const struct uet_conduit *conduit,
				    size_t body_len, size_t spare)
{
	return uet_shm_end_of(&conduit->out, body_len) + spare <=
	       conduit->freed + UET_SHM_RING_BYTES;
}

bool uet_conduit_find_room(struct uet_conduit *conduit, size_t body_len,
			   size_t spare);

/* Whether a record fits, with `spare` bytes left. If not, sets `full`. */
static inline bool uet_conduit_has_room(struct uet_conduit *conduit,
					size_t body_len, size_t spare)
{
	return uet_likely(uet_conduit_fits(conduit, body_len, spare)) ||
	       uet_conduit_find_room(conduit, body_len, spare);
}

/* receive.c */

/* Reads a bounded number of records, of which one must be waiting. */
void uet_conduit_receive(struct uet_conduit *conduit);
/* Tells the peer how far we have read. */
void uet_conduit_report(struct uet_conduit *conduit);

/* answer.c */

void uet_conduit_load_freed(struct uet_conduit *conduit);
/* Learns from the peer's words what it has taken. */
void uet_conduit_look(struct uet_conduit *conduit);
/* Completes up to `most` of the packets that were taken. True if there was one.
 */
bool uet_conduit_complete(struct uet_conduit *conduit, size_t most);
/* An answer says that all before this position was taken. False if it cannot.
 */
bool uet_conduit_complete_before(struct uet_conduit *conduit,
				 uint64_t position);
/* The packet at this position, if it is the oldest unanswered one; or NULL. */
struct uet_shm_sent *uet_conduit_oldest_at(struct uet_conduit *conduit,
					   uint64_t position);
void uet_conduit_on_response(struct uet_conduit *conduit, uint64_t position,
			     const struct uet_pds_arrival *arrival);
/* Returns its packets from this position on to their messages, as unsent. */
void uet_channel_take_back(struct uet_channel *channel, uint64_t position);

/* watch.c */

void uet_conduits_on_timer(struct uet_timer *timer);
void uet_conduit_start_watching(struct uet_conduit *conduit);
/* True if uet_conduit_on_hang_up() must wait, and the watch will call it. */
bool uet_conduit_defer_hang_up(struct uet_conduit *conduit);

/* After each write, and whenever the peer is awaited. */
static inline void uet_conduit_watch(struct uet_conduit *conduit)
{
	if (uet_unlikely(!conduit->stirred))
		uet_conduit_start_watching(conduit);
}

/* trust.c */

void uet_conduit_begin_trust(struct uet_conduit *conduit);
bool uet_conduit_advance_trust(struct uet_conduit *conduit);

/* Whether records may be written and read. It moves the proofs along. */
static inline bool uet_conduit_is_trusted(struct uet_conduit *conduit)
{
	return uet_likely(!conduit->pds->output.tss) ||
	       uet_conduit_advance_trust(conduit);
}

#endif
