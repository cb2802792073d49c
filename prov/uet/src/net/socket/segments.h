/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How many packets one send with UDP_SEGMENT may carry.
 *
 * The kernel cannot be asked, and its refusals do not name their cause. It may
 * be a limit on segments or bytes (older kernels count the headers against
 * their 64 segments), a route that cannot segment at all, or a passing state.
 * So the limit is found by bisection, with the sends themselves as the trials.
 * It holds for one peer and for packets of about one length, and is tried again
 * after a pause, which doubles for as long as the refusals go on.
 */
#ifndef UET_NET_SOCKET_SEGMENTS_H
#define UET_NET_SOCKET_SEGMENTS_H

#include "net/net.h"

#define UET_SEGMENT_LIMITS 256

/* What is known of one peer and one range of packet lengths. */
struct uet_segment_limit {
	struct uet_net_addr peer;
	uint8_t len_log2; /* of the packets' length, rounded down */
	uint8_t accepted; /* the most packets that a send has carried */
	uint8_t refused;  /* the fewest that were refused; 0 in a free entry */
	uint16_t pause;	  /* in sends, from a refusal to the next full trial */
	uint16_t sends_left; /* of that pause */
};

/* Zero knows of no limit. The worker's lock guards it. */
struct uet_segment_limits {
	uint32_t count; /* of entries in use */
	/* By hash. An entry that is displaced has to be learnt again. */
	struct uet_segment_limit entries[UET_SEGMENT_LIMITS];
};

/* A send of `packets` packets, all but the last `packet_len` bytes long. */
struct uet_segment_send {
	const struct uet_net_addr *peer;
	uint32_t packet_len;
	uint32_t packets;
};

/* How many of its packets to try in one send. 1 means: do not segment. */
uint32_t uet_segments_allowed(struct uet_segment_limits *limits,
			      const struct uet_segment_send *send);
/* The kernel took this send, segmented or packet by packet. */
void uet_segments_note_accepted(struct uet_segment_limits *limits,
				const struct uet_segment_send *send);
/* It refused this send of two or more packets. Fewer are allowed next. */
void uet_segments_note_refused(struct uet_segment_limits *limits,
			       const struct uet_segment_send *send);
/* Single packets fail too, so segmentation was not the cause. */
void uet_segments_forget(struct uet_segment_limits *limits,
			 const struct uet_segment_send *send);

#endif
