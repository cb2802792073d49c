/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the UET datagram in a captured frame. */
#ifndef UET_DUMP_FRAME_H
#define UET_DUMP_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	UET_DUMP_ADDR_MAX_LEN = 16,
	UET_DUMP_PREFIX_MAX_LEN = 2 * UET_DUMP_ADDR_MAX_LEN + 8,
	UET_DUMP_HOST_TEXT_SIZE = 64,
};

/* No padding: this is part of a hash key. */
struct uet_dump_host {
	uint8_t addr[UET_DUMP_ADDR_MAX_LEN];
	uint16_t addr_len;
	uint16_t port;
};

struct uet_dump_frame {
	struct uet_dump_host src; /* its port is the entropy value */
	struct uet_dump_host dst;
	const uint8_t *payload;
	size_t len;
	/* From the port header, which `payload` starts after; 0 if none. */
	uint16_t named_port;
	size_t gap; /* between two packets of a burst: the next one's header */
	uint8_t native_protocol; /* IP's number for UET without UDP */
	bool native;		 /* no UDP, so no destination port */
	bool trimmed;		 /* by a switch */
	bool snapped;		 /* by the capture's length limit */
	bool ecn_marked;
};

bool uet_dump_link_supported(int link_type);

/* False unless the frame holds UDP, to any port, or UET's native form. */
bool uet_dump_frame_parse(struct uet_dump_frame *frame, int link_type,
			  uint8_t native_protocol, const uint8_t *buf,
			  size_t len);

/*
 * Writes what the CRC and the ICV cover in front of a payload of `len` bytes,
 * and returns its length.
 */
size_t uet_dump_frame_prefix(uint8_t *prefix,
			     const struct uet_dump_frame *frame, size_t len);

/* Whether it goes to the port of an ordinary slot. */
bool uet_dump_frame_in_slots(const struct uet_dump_frame *frame);
/* The port on which the frame's sender listens. */
uint16_t uet_dump_frame_reply_port(const struct uet_dump_frame *frame);

/* Returns `text`. */
const char *uet_dump_host_text(char text[UET_DUMP_HOST_TEXT_SIZE],
			       const struct uet_dump_host *host);

#endif
