/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Path selection. Switches hash a packet's entropy value to choose among equal
 * routes, so a selector steers a burst by choosing its value. It never learns
 * which values share a route.
 */
#ifndef UET_CMS_PATHS_H
#define UET_CMS_PATHS_H

#include "cms/cms.h"

/* What became of a packet that was sent with some entropy value. */
enum uet_entropy_event {
	UET_ENTROPY_GOOD,    /* it reached the last hop without a mark */
	UET_ENTROPY_MARKED,  /* its ACK echoes an ECN mark */
	UET_ENTROPY_TRIMMED, /* before the last hop */
	UET_ENTROPY_LOST,    /* later packets arrived without it */
	UET_ENTROPY_SILENT,  /* nothing came back, and a probe will follow */
};

/* Any but `pick` may be NULL. Entropy values are below entropy_count. */
struct uet_selector_ops {
	/* Returns the value for the next burst. */
	uint16_t (*pick)(struct uet_ccc *ccc, uint64_t now_ns);
	/* For each packet that an ACK reports, not only the one it names. */
	void (*on_delivered)(struct uet_ccc *ccc, uint16_t entropy,
			     uint64_t sent_ns, uint64_t now_ns);
	/* True if the value was known to be bad, which spares the window. */
	bool (*on_event)(struct uet_ccc *ccc, uint16_t entropy,
			 enum uet_entropy_event event, uint64_t now_ns);
};

extern const struct uet_selector_ops uet_selector_single;
extern const struct uet_selector_ops uet_selector_oblivious;
extern const struct uet_selector_ops uet_selector_reps;
extern const struct uet_selector_ops uet_selector_auto;

/* The largest ring: the bursts that a window is meant to hold. */
#define UET_ENTROPY_RING_SIZE 32

/* What the `auto` selector knows of one entropy value. */
struct uet_entropy_record {
	/* When the rest ends, in ticks of about a microsecond, which wrap. */
	uint32_t rest_end_tick;
	uint16_t burst_stamp; /* identifies the last burst delivered */
	uint8_t losses;	      /* in a row */
	bool resting : 1;     /* it is avoided until rest_end_tick */
	bool proven : 1;      /* an ACK has named it since its last loss */
};

/* The part of a selector's state that only busy peers pay for. */
struct uet_entropy_table {
	/* Until then, a recent loss makes untried values not worth the risk. */
	uint64_t wary_until_ns;
	float typical_rtt_ns;	/* from a packet's sending to its ACK */
	uint16_t last_answered; /* the latest value that an ACK has named */
	bool probing;		/* the next burst is a probe after a silence */
	/* A ring of values that did well and wait to be used again. */
	uint8_t head;	/* the index that is written next */
	uint8_t count;	/* entries not yet reused, which end before `head` */
	uint8_t filled; /* entries that hold a value, reused or not */
	uint16_t ring[UET_ENTROPY_RING_SIZE];
	struct uet_entropy_record records[]; /* by entropy value */
};

/* Successive calls return each value of the span once, then in another order.
 */
uint16_t uet_entropy_walk(struct uet_ccc *ccc);
/* Gives the context other values than those that it has had. */
void uet_entropy_move_span(struct uet_ccc *ccc);
/* Allocates the table on first use. Returns NULL if memory is short. */
struct uet_entropy_table *uet_entropy_table_get(struct uet_ccc *ccc,
						uint32_t records);
/* The ring has `size` entries, a power of two. The oldest makes way. */
void uet_entropy_ring_push(struct uet_entropy_table *table, uint16_t entropy,
			   uint8_t size);
/* Takes the oldest value. Returns false if there is none. */
bool uet_entropy_ring_pop(struct uet_entropy_table *table, uint16_t *entropy,
			  uint8_t size);

#endif
