/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The layout of a conduit's memory, and the rings of records in it. Private to
 * PDS.
 *
 * Each end writes one ring and one set of words, and only reads the other's.
 * The peer can write any byte at any time. So what decides a length or an
 * address is loaded once and checked, and an end never reads back its own
 * state.
 *
 * A position counts the bytes that a ring has carried. A record is valid once
 * its stamp matches its position, so an empty poll reads one cache line, and a
 * short message moves in that same line.
 */
#ifndef UET_PDS_SHM_RING_H
#define UET_PDS_SHM_RING_H

#include <stdalign.h>
#include <stdatomic.h>

#include "net/shm.h"

#define UET_SHM_RING_BYTES (48 * UET_KIB)
#define UET_SHM_LINE 64
/* Processors fetch lines in pairs, so words of different writers are so apart.
 */
#define UET_SHM_APART (2 * UET_SHM_LINE)
#define UET_SHM_PROOF_LEN 160
#define UET_SHM_MAX_LOAN UET_MIB

enum uet_shm_kind {
	UET_SHM_WRAP,	  /* the next record is at the start of the ring */
	UET_SHM_PACKET,	  /* an SES header and its data */
	UET_SHM_LOAN,	  /* a struct uet_shm_lent, and an SES header */
	UET_SHM_DATAGRAM, /* as a packet, on no channel */
	/* A packet's position, and SES's response if that is not the default.
	 */
	UET_SHM_RESPONSE,
	UET_SHM_NOTICE, /* a struct uet_shm_notice */
};

struct uet_shm_head {
	uint32_t channel;
	uint16_t len;	  /* of the body */
	uint8_t next_hdr; /* the type of its SES header */
	uint8_t kind : 3; /* enum uet_shm_kind */
	uint8_t mode : 2; /* of the channel's lane */
	uint8_t reserve : 2;
	/* The first packet that its channel sends after a refusal. */
	uint8_t resumes : 1;
};

/* It starts at a cache line. */
struct uet_shm_record {
	_Atomic uint64_t stamp;
	_Atomic uint64_t head; /* a struct uet_shm_head */
	uint8_t body[];
};

/* Data that the reader copies straight from the writer's own memory. */
struct uet_shm_lent {
	/* The writer clears it before it lets go of that memory. */
	_Atomic uint64_t stands;
	struct uet_shm_loan loan;
};

enum uet_shm_notice_kind {
	UET_NOTICE_NONE,
	/*
	 * The refusals: the packet at `position` had no effect, and nor will
	 * the channel's later ones until one resumes.
	 */
	UET_NOTICE_NO_ROOM,
	UET_NOTICE_NO_CHANNEL, /* the packet would have opened its channel */
	UET_NOTICE_NO_PLACE,   /* SES wants this loan's data in packets */
	UET_NOTICE_UNREADABLE, /* the system does not let us read loans */
	/* The channel has ended, and took nothing from `position` on. */
	UET_NOTICE_CLOSED,
	/* These two have no position. */
	UET_NOTICE_PLEASE_CLOSE,
	UET_NOTICE_PING, /* reading it is its answer */
};

struct uet_shm_notice {
	uint64_t position;
	uint64_t kind; /* enum uet_shm_notice_kind */
};

/* What an end wants to be woken for. */
#define UET_WAKE_ON_RECORDS 1
#define UET_WAKE_ON_PROGRESS 2

/* What one end tells the other. Positions are in the other's ring. */
struct uet_shm_words {
	/* All before it has been read, and may be overwritten. */
	alignas(UET_SHM_APART) _Atomic uint64_t freed;
	/*
	 * All before it has succeeded, unless a response or a notice says
	 * otherwise. Those lie before `answered`, a position in its own ring.
	 */
	_Atomic uint64_t taken;
	_Atomic uint64_t answered;
	/* Nothing from here on has had an effect, should this process die. */
	_Atomic uint64_t begun;

	/* UET_WAKE_ON_* bits. The other end clears them as it wakes this one.
	 */
	alignas(UET_SHM_APART) _Atomic uint32_t sleep;

	/* The conduit's secret, once this end has agreed to use it. */
	alignas(UET_SHM_APART) _Atomic uint64_t witness;
	/* The rest is for secure FEPs: see trust.c. */
	_Atomic uint64_t challenge;
	_Atomic uint64_t proofs; /* how many it has written to `proof` */
	uint8_t proof[UET_SHM_PROOF_LEN];
};

/* Both arrays are indexed by the enum uet_role of the end that writes. */
struct uet_shm_layout {
	struct uet_shm_words words[2];
	alignas(UET_SHM_APART) uint8_t rings[2][UET_SHM_RING_BYTES];
};

_Static_assert(sizeof(struct uet_shm_layout) <= UET_SHM_BYTES,
	       "the layout fits the conduit's memory");
_Static_assert(sizeof(struct uet_shm_head) == sizeof(uint64_t),
	       "a head is loaded as one word");

/* An end's place in a ring, in its own memory. */
struct uet_shm_cursor {
	uint8_t *ring;
	uint64_t position;
	uint32_t offset; /* of `position` in the ring */
};

/* Orders this thread's stores before its later loads. */
static inline void uet_shm_fence(void)
{
#ifdef __SANITIZE_THREAD__
	/* ThreadSanitizer takes no fences. Its own exchange is a full one. */
	_Atomic int word;

	atomic_exchange(&word, 0);
#else
	atomic_thread_fence(memory_order_seq_cst);
#endif
}

/* The secret is odd and positions are even, so no stamp is 0. */
static inline uint64_t uet_shm_stamp(uint64_t secret, uint64_t position)
{
	return secret ^ position;
}

static inline uint32_t uet_shm_record_size(size_t body_len)
{
	return uet_div_up(sizeof(struct uet_shm_record) + body_len,
			  UET_SHM_LINE) *
	       UET_SHM_LINE;
}

static inline struct uet_shm_record *
uet_shm_record_at(const struct uet_shm_cursor *cursor)
{
	return (struct uet_shm_record *) (cursor->ring + cursor->offset);
}

static inline uint32_t uet_shm_tail_bytes(const struct uet_shm_cursor *cursor)
{
	return UET_SHM_RING_BYTES - cursor->offset;
}

/* Moves past the record with this head, which must fit the ring's tail. */
static inline void uet_shm_advance(struct uet_shm_cursor *cursor,
				   struct uet_shm_head head)
{
	uint32_t size = head.kind == UET_SHM_WRAP
				? uet_shm_tail_bytes(cursor)
				: uet_shm_record_size(head.len);

	cursor->position += size;
	cursor->offset += size;
	if (cursor->offset == UET_SHM_RING_BYTES)
		cursor->offset = 0;
}

static inline bool uet_shm_has_record(const struct uet_shm_cursor *cursor,
				      uint64_t secret)
{
	return atomic_load_explicit(&uet_shm_record_at(cursor)->stamp,
				    memory_order_acquire) ==
	       uet_shm_stamp(secret, cursor->position);
}

/* False if the record would run past the end of the ring. */
static inline bool uet_shm_load_head(const struct uet_shm_cursor *cursor,
				     struct uet_shm_head *head)
{
	uint64_t word = atomic_load_explicit(&uet_shm_record_at(cursor)->head,
					     memory_order_relaxed);

	memcpy(head, &word, sizeof(*head));
	return uet_shm_record_size(head->len) <= uet_shm_tail_bytes(cursor);
}

/* Lets the reader have the record at the cursor, whose body is written. */
static inline void uet_shm_publish(struct uet_shm_cursor *cursor,
				   uint64_t secret, struct uet_shm_head head)
{
	struct uet_shm_record *record = uet_shm_record_at(cursor);
	uint64_t word;

	memcpy(&word, &head, sizeof(word));
	atomic_store_explicit(&record->head, word, memory_order_relaxed);
	atomic_store_explicit(&record->stamp,
			      uet_shm_stamp(secret, cursor->position),
			      memory_order_release);
	uet_shm_advance(cursor, head);
}

/* Starts to take a line that will soon be written from the reader's cache. */
static inline void uet_shm_claim_line_early(const struct uet_shm_cursor *cursor)
{
	const uint8_t *line =
		cursor->ring +
		(cursor->offset + 2 * UET_SHM_APART) % UET_SHM_RING_BYTES;

#ifdef __x86_64__
	/* For a generic x86-64, compilers would fetch it only for reading. */
	__asm__("prefetchw %0" : : "m"(*line));
#else
	__builtin_prefetch(line, 1);
#endif
}

/* Where a record with this much body would end, if it were the next. */
static inline uint64_t uet_shm_end_of(const struct uet_shm_cursor *cursor,
				      size_t body_len)
{
	uint32_t size = uet_shm_record_size(body_len);
	uint32_t tail = uet_shm_tail_bytes(cursor);

	return cursor->position + size + (tail < size ? tail : 0);
}

/* The body of the next record, for which the ring must have room. */
static inline uint8_t *uet_shm_claim(struct uet_shm_cursor *cursor,
				     uint64_t secret, size_t most_len)
{
	if (uet_shm_tail_bytes(cursor) < uet_shm_record_size(most_len))
		uet_shm_publish(cursor, secret,
				(struct uet_shm_head){.kind = UET_SHM_WRAP});
	return uet_shm_record_at(cursor)->body;
}

#endif
