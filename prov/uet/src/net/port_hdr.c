/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes and reads the port header. Pure functions. */
#include "net/port_hdr.h"

#include "net/ip.h"
#include "wire/bytes.h"

void uet_port_hdr_write(uint8_t hdr[UET_PORT_HDR_LEN], uint32_t slot)
{
	uet_put_be16(hdr, UET_PORT_HDR_MARKER);
	uet_put_be16(hdr + 2, uet_slot_port(slot));
}

uint16_t uet_port_hdr_read(const uint8_t *bytes, size_t len)
{
	uint16_t port;

	if (len <= UET_PORT_HDR_LEN ||
	    uet_get_be16(bytes) != UET_PORT_HDR_MARKER)
		return 0;
	port = uet_get_be16(bytes + 2);
	return uet_slot_is_ordinary(uet_port_slot(port)) ? 0 : port;
}

void uet_port_hdr_cover(struct uet_net_prefix *prefix, uint32_t slot)
{
	uet_put_be16(prefix->bytes + prefix->len - 2, uet_slot_port(slot));
}

void uet_port_hdr_remove(struct uet_net_rx *rx)
{
	const uint8_t *udp =
		rx->prefix.bytes + rx->prefix.len - UET_UDP_HDR_LEN;
	uint16_t port =
		uet_port_hdr_read(rx->data, UET_MIN(rx->packet_len, rx->len));

	if (!port)
		return;
	rx->peer.slot = uet_port_slot(port);
	rx->mirrored = uet_get_be16(udp) == port;
	uet_port_hdr_cover(&rx->prefix, rx->peer.slot);
	rx->data += UET_PORT_HDR_LEN;
	rx->len -= UET_PORT_HDR_LEN;
	rx->packet_len -= UET_PORT_HDR_LEN;
	rx->gap = UET_PORT_HDR_LEN;
}
