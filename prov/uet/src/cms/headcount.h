/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A headcount counts the peers that have recently moved data, in constant time
 * and with no list of them. Time is cut into epochs, and a peer adds to the
 * count as its first bytes of an epoch pass. Its user decides when an epoch
 * ends.
 */
#ifndef UET_CMS_HEADCOUNT_H
#define UET_CMS_HEADCOUNT_H

#include "base/util.h"

struct uet_headcount {
	float counted;	/* peers so far in this epoch */
	float before;	/* the count at the end of the last one */
	uint16_t epoch; /* its number */
};

#define UET_HEADCOUNT_WHOLE 32768

/* One peer's part in a headcount. */
struct uet_headcount_entry {
	uint16_t epoch; /* in which it was last seen */
	uint16_t part;	/* how far it counts, out of UET_HEADCOUNT_WHOLE */
	uint32_t bytes; /* that it moved in that epoch */
};

/*
 * A peer counts in full once it has moved `unit` bytes in the epoch, and in
 * proportion before that. Returns its bytes in this epoch.
 */
static inline uint32_t uet_headcount_add(struct uet_headcount *headcount,
					 struct uet_headcount_entry *entry,
					 uint32_t bytes, uint32_t unit)
{
	if (entry->epoch != headcount->epoch)
		*entry =
			(struct uet_headcount_entry){.epoch = headcount->epoch};
	if (entry->part < UET_HEADCOUNT_WHOLE) {
		uint32_t more = UET_MIN(
			uet_div_up((uint64_t) bytes * UET_HEADCOUNT_WHOLE,
				   unit),
			(uint32_t) (UET_HEADCOUNT_WHOLE - entry->part));

		entry->part += more;
		headcount->counted += (float) more / UET_HEADCOUNT_WHOLE;
	}
	entry->bytes += bytes;
	return entry->bytes;
}

/* The count falls by half at most, since an epoch may miss a slow peer. */
static inline void uet_headcount_end_epoch(struct uet_headcount *headcount)
{
	headcount->before = UET_MAX(headcount->counted, headcount->before / 2);
	headcount->counted = 0;
	headcount->epoch++;
}

/* At least 1. */
static inline float uet_headcount_value(const struct uet_headcount *headcount)
{
	return UET_MAX(UET_MAX(headcount->counted, headcount->before), 1);
}

/*
 * A headcount of the last few seconds. A peer that has the link to itself for a
 * while ends an epoch sooner, so that a stream soon counts as alone.
 */
struct uet_slow_headcount {
	struct uet_headcount headcount;
	uint64_t ends_ns;
};

#define UET_SLOW_HEADCOUNT_EPOCH_NS UET_SEC
#define UET_SLOW_HEADCOUNT_STREAM_BYTES (4 * UET_MIB)

static inline void uet_slow_headcount_add(struct uet_slow_headcount *slow,
					  struct uet_headcount_entry *entry,
					  uint32_t bytes, uint32_t unit,
					  uint64_t now_ns)
{
	if (uet_headcount_add(&slow->headcount, entry, bytes, unit) <
		    UET_SLOW_HEADCOUNT_STREAM_BYTES &&
	    now_ns < slow->ends_ns)
		return;
	uet_headcount_end_epoch(&slow->headcount);
	slow->ends_ns = now_ns + UET_SLOW_HEADCOUNT_EPOCH_NS;
}

#endif
