/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Learns the kernel's limits on UDP_SEGMENT; segments.h says how. */
#include "net/socket/segments.h"

/* Short, so that a passing error costs next to nothing. */
#define FIRST_PAUSE_SENDS 4
/* A search costs up to seven failed calls, which this makes negligible. */
#define MAX_PAUSE_SENDS 1024

_Static_assert(UET_NET_MAX_BURST_PACKETS <= UINT8_MAX, "counts fit a byte");

static uint8_t len_log2(const struct uet_segment_send *send)
{
	return 31 - __builtin_clz(send->packet_len);
}

static struct uet_segment_limit *place_of(struct uet_segment_limits *limits,
					  const struct uet_segment_send *send)
{
	return &limits->entries[uet_net_addr_hash(send->peer, len_log2(send)) %
				UET_SEGMENT_LIMITS];
}

static struct uet_segment_limit *find(struct uet_segment_limits *limits,
				      const struct uet_segment_send *send)
{
	struct uet_segment_limit *limit;

	if (uet_likely(!limits->count))
		return NULL;
	limit = place_of(limits, send);
	if (limit->refused && limit->len_log2 == len_log2(send) &&
	    uet_net_addr_equal(&limit->peer, send->peer))
		return limit;
	return NULL;
}

static void drop(struct uet_segment_limits *limits,
		 struct uet_segment_limit *limit)
{
	limit->refused = 0;
	limits->count--;
}

uint32_t uet_segments_allowed(struct uet_segment_limits *limits,
			      const struct uet_segment_send *send)
{
	const struct uet_segment_limit *limit = find(limits, send);

	if (!limit || !limit->sends_left)
		return send->packets;
	return UET_MIN(send->packets, (limit->accepted + limit->refused) / 2U);
}

void uet_segments_note_accepted(struct uet_segment_limits *limits,
				const struct uet_segment_send *send)
{
	struct uet_segment_limit *limit = find(limits, send);

	if (!limit)
		return;
	if (send->packets >= limit->refused) {
		drop(limits, limit);
		return;
	}
	limit->accepted = UET_MAX(limit->accepted, send->packets);
	limit->sends_left -= limit->sends_left > 0;
}

void uet_segments_note_refused(struct uet_segment_limits *limits,
			       const struct uet_segment_send *send)
{
	struct uet_segment_limit *limit = find(limits, send);

	if (!limit) {
		limit = place_of(limits, send);
		limits->count += !limit->refused;
		*limit = (struct uet_segment_limit){.peer = *send->peer,
						    .len_log2 = len_log2(send),
						    .accepted = 1,
						    .pause = FIRST_PAUSE_SENDS};
	} else if (!limit->sends_left) {
		limit->pause = UET_MIN(2 * limit->pause, MAX_PAUSE_SENDS);
	}
	if (send->packets <= limit->accepted)
		limit->accepted = 1;
	limit->refused = send->packets;
	limit->sends_left = limit->pause;
}

void uet_segments_forget(struct uet_segment_limits *limits,
			 const struct uet_segment_send *send)
{
	struct uet_segment_limit *limit = find(limits, send);

	if (limit)
		drop(limits, limit);
}
