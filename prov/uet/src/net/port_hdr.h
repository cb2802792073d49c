/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The port header. A receiver knows an ordinary slot's packets by their source
 * port. A FEP that listens on any other UDP port, as a service does, has no
 * source ports of its own, so it puts four bytes ahead of each packet:
 *   0 the marker, whose first five bits are no PDS type   2 its listening port
 * Backends add and remove them. In the prefix that port stands in place of the
 * UDP checksum, so the CRC and TSS cover it. Strict mode has no such header.
 */
#ifndef UET_NET_PORT_HDR_H
#define UET_NET_PORT_HDR_H

#include "net/net.h"

#define UET_PORT_HDR_LEN 4
#define UET_PORT_HDR_MARKER 0xf800

void uet_port_hdr_write(uint8_t hdr[UET_PORT_HDR_LEN], uint32_t slot);
/* The port in the header that `bytes` start with, or 0 if there is none. */
uint16_t uet_port_hdr_read(const uint8_t *bytes, size_t len);
/* Completes the prefix of packets that carry the header of this slot. */
void uet_port_hdr_cover(struct uet_net_prefix *prefix, uint32_t slot);

/* A quick test of the first byte, to spare other packets the call below. */
static inline bool uet_port_hdr_may_lead(const struct uet_net_rx *rx)
{
	return rx->data[0] == UET_PORT_HDR_MARKER >> 8;
}

/*
 * If the packets of a finished `rx` have the header, takes it off them and
 * names their sender by it.
 */
void uet_port_hdr_remove(struct uet_net_rx *rx);

#endif
