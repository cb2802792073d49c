/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Path selection: which entropy value the next burst takes. */
#ifndef UET_CMS_PATHS_H
#define UET_CMS_PATHS_H

#include "cms/cms.h"

enum uet_path_event {
	UET_PATH_GOOD, /* an unmarked ACK names it */
	UET_PATH_MARKED,
	UET_PATH_TRIMMED,
	UET_PATH_LOST,
	UET_PATH_SILENT,
};

/* Any but `pick` may be NULL. Entropy values are below entropy_count. */
struct uet_path_ops {
	uint16_t (*pick)(struct uet_ccc *ccc, uint64_t now_ns);
	void (*delivered)(struct uet_ccc *ccc, uint16_t entropy,
			  uint64_t sent_ns, uint64_t now_ns);
	/* True if the path was known to be bad: no fault of the window. */
	bool (*feedback)(struct uet_ccc *ccc, uint16_t entropy,
			 enum uet_path_event event, uint64_t now_ns);
};

extern const struct uet_path_ops uet_paths_single;
extern const struct uet_path_ops uet_paths_oblivious;
extern const struct uet_path_ops uet_paths_reps;
extern const struct uet_path_ops uet_paths_auto;

#define UET_PATHS_RECYCLED 32

/* Times are in ticks of about a microsecond, which wrap. */
struct uet_path {
	uint32_t rested_tick; /* when the rest ends, if `resting` */
	uint16_t burst_stamp; /* tells one burst's packets from the next's */
	uint8_t losses;	      /* in a row */
	bool resting : 1;
	bool proven : 1; /* its last packet was answered */
};

struct uet_path_table {
	/* Until then, a recent loss makes untried paths not worth the risk. */
	uint64_t wary_ns;
	float delay_ns;	   /* a typical packet's, from sending to its ACK */
	uint16_t answered; /* the latest to have brought an ACK back */
	bool probing;
	uint8_t head;
	uint8_t count;
	uint8_t filled;
	uint16_t recycled[UET_PATHS_RECYCLED];
	struct uet_path paths[];
};

/* Visits every entropy value once, then again in another order. */
uint16_t uet_paths_walk(struct uet_ccc *ccc);
/* Allocates the table on first use, with `paths` entries. May be NULL. */
struct uet_path_table *uet_paths_table(struct uet_ccc *ccc, uint32_t paths);
/* A queue of `size` values, a power of two; the oldest makes way. */
void uet_paths_recycle(struct uet_path_table *table, uint16_t entropy,
		       uint8_t size);
bool uet_paths_reuse(struct uet_path_table *table, uint16_t *entropy,
		     uint8_t size);

#endif
