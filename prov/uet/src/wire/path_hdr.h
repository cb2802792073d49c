/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Our own packets for managing paths, under a PDS type that UET reserves. Other
 * implementations drop them. All fields are in network order.
 *
 * Every one starts with the type (5 bits), 3 zero bits and its kind (8 bits).
 *
 * A probe, which is a challenge or its response, goes on with:
 *    2 flags   3 count of rails   4 tested length   8 nonce   16 stamp
 *   24 proof   32 endpoint token   40 cookie   48 IP address   64 slot
 * and then 28 bytes for each rail:
 *    0 IP address   16 slot   20 Mb/s   24 longest packet   26 flags
 *
 * A piece goes on with:
 *    2 length of the whole   4 index   5 count   8 id   16 its bytes
 */
#ifndef UET_WIRE_PATH_HDR_H
#define UET_WIRE_PATH_HDR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UET_PDS_TYPE_PATH 0x1e
#define UET_MAX_RAILS 8

enum uet_path_kind {
	UET_PATH_CHALLENGE,
	UET_PATH_RESPONSE,
	UET_PATH_PIECE,
};

enum {
	UET_PROBE_FIXED_LEN = 68,
	UET_PROBE_RAIL_LEN = 28,
	/* Also the least length of a challenge, so no response is longer. */
	UET_PROBE_MAX_LEN =
		UET_PROBE_FIXED_LEN + UET_MAX_RAILS * UET_PROBE_RAIL_LEN,
	UET_PIECE_HDR_LEN = 16,
	UET_MAX_PIECES = 32,
};

/* One of a FEP's rails, as it tells its peers. */
struct uet_rail_info {
	uint8_t ip[16];
	uint32_t slot;
	uint32_t mbits_per_s;	 /* 0 if not known */
	uint16_t max_packet_len; /* 0 if not known */
	bool listed;		 /* its user wants it used, however slow */
};

struct uet_probe_hdr {
	uint8_t kind;
	bool from_alias; /* it left by a rail other than its sender's home */
	/* These four are the challenge's, and its response repeats them. */
	bool mirrored;
	uint16_t tested_len;
	uint64_t nonce;
	uint64_t stamp;

	uint64_t proof; /* the cookie that the receiver gave the sender; or 0 */
	uint64_t token; /* stands for an endpoint of the receiver; or 0 */
	uint64_t cookie; /* the sender's secret for the receiver; or 0 */
	uint8_t ip[16];	 /* with `slot`, the sender's name: its home address */
	uint32_t slot;
	uint8_t rail_count;
	struct uet_rail_info rails[UET_MAX_RAILS]; /* the first is its home */
};

/* A part of a packet that is too long for its path. */
struct uet_piece_hdr {
	uint64_t id; /* the same in all pieces of one packet */
	uint16_t whole_len;
	uint8_t index;
	uint8_t count;
};

static inline bool uet_is_path_packet(const uint8_t *buf, size_t len)
{
	return len >= 2 && buf[0] >> 3 == UET_PDS_TYPE_PATH;
}

/* The bytes in each piece but the last, which has the rest. */
static inline size_t uet_piece_stride(const struct uet_piece_hdr *hdr)
{
	return (hdr->whole_len + hdr->count - 1U) / hdr->count;
}

/* These return the header's length; parsing gives 0 if it is not valid. */
size_t uet_probe_hdr_build(uint8_t *buf, const struct uet_probe_hdr *hdr);
size_t uet_probe_hdr_parse(struct uet_probe_hdr *hdr, const uint8_t *buf,
			   size_t len);
size_t uet_piece_hdr_build(uint8_t *buf, const struct uet_piece_hdr *hdr);
/* `len` covers the piece's bytes too, which must be as many as it says. */
size_t uet_piece_hdr_parse(struct uet_piece_hdr *hdr, const uint8_t *buf,
			   size_t len);

#endif
