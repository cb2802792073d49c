/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The send side of a FEP whose slot is not ordinary: it puts the port header
 * ahead of each packet. Such a FEP has calls of its own, so the others pay
 * nothing for it.
 */
#include <errno.h>

#include "net/port_hdr.h"
#include "net/socket/state.h"

#define MAX_HEADED_BYTES \
	(UET_NET_MAX_BURST_BYTES + UET_NET_MAX_BURST_PACKETS * UET_PORT_HDR_LEN)

struct uet_socket_service {
	struct uet_net_ops ops; /* what the core calls */
	/* The calls of an ordinary slot, which these wrap. */
	const struct uet_net_ops *plain;
	uint8_t hdr[UET_PORT_HDR_LEN];	  /* the same for every packet */
	struct uet_net_burst headed;	  /* the burst being sent */
	uint8_t joined[MAX_HEADED_BYTES]; /* its bytes, if they are copied */
};

static void service_prefix(struct uet_net *net,
			   const struct uet_net_route *route,
			   struct uet_net_prefix *prefix)
{
	uet_socket_of(net)->service->plain->prefix(net, route, prefix);
	uet_port_hdr_cover(prefix, net->addr.slot);
}

/* Cuts the pieces where packets end, and puts the header between them. */
static void interleave(struct uet_socket_service *service,
		       const struct uet_net_burst *burst)
{
	struct uet_net_piece *next = service->headed.pieces;
	size_t left_in_packet = 0;

	for (uint32_t i = 0; i < burst->piece_count; i++) {
		struct uet_net_piece rest = burst->pieces[i];

		while (rest.len) {
			size_t part;

			if (!left_in_packet) {
				*next++ = (struct uet_net_piece){
					service->hdr, UET_PORT_HDR_LEN};
				left_in_packet = burst->packet_len;
			}
			part = UET_MIN(rest.len, left_in_packet);
			*next++ = (struct uet_net_piece){rest.base, part};
			rest.base += part;
			rest.len -= part;
			left_in_packet -= part;
		}
	}
	service->headed.piece_count = next - service->headed.pieces;
}

static void join(struct uet_socket_service *service,
		 const struct uet_net_burst *burst)
{
	uint8_t *to = service->joined;

	for (uint32_t at = 0; at < burst->len; at += burst->packet_len) {
		uint32_t len = UET_MIN(burst->packet_len, burst->len - at);

		memcpy(to, service->hdr, UET_PORT_HDR_LEN);
		uet_net_burst_copy(burst, at, to + UET_PORT_HDR_LEN, len);
		to += UET_PORT_HDR_LEN + len;
	}
	service->headed.pieces[0] =
		(struct uet_net_piece){service->joined, service->headed.len};
	service->headed.piece_count = 1;
}

static void service_send(struct uet_net *net, const struct uet_net_burst *burst)
{
	struct uet_socket_service *service = uet_socket_of(net)->service;
	struct uet_net_burst *headed = &service->headed;

	headed->route = burst->route;
	headed->lease = NULL;
	headed->packets = burst->packets;
	headed->packet_len = burst->packet_len + UET_PORT_HDR_LEN;
	headed->len = burst->len + burst->packets * UET_PORT_HDR_LEN;
	/* Each packet adds its header, and may cut one piece in two. */
	if (burst->piece_count + 2 * burst->packets <= UET_NET_MAX_PIECES)
		interleave(service, burst);
	else
		join(service, burst);
	service->plain->send(net, headed);
}

/* The core counts a packet's length without the header. */
static size_t service_recv(struct uet_net *net, struct uet_net_rx *rx,
			   size_t max)
{
	size_t count = uet_socket_of(net)->service->plain->recv(net, rx, max);

	for (size_t i = 0; i < count; i++)
		if (rx[i].event == UET_NET_TOO_BIG)
			rx[i].packet_len -=
				UET_MIN(rx[i].packet_len, UET_PORT_HDR_LEN);
	return count;
}

int uet_socket_become_service(struct uet_socket *sock)
{
	struct uet_socket_service *service =
		sock->env->alloc(sock->env, sizeof(*service));

	if (!service)
		return -ENOMEM;
	service->plain = sock->net.ops;
	service->ops = *sock->net.ops;
	service->ops.prefix = service_prefix;
	service->ops.send = service_send;
	service->ops.lease = NULL; /* the headers go between its packets */
	service->ops.recv = service_recv;
	uet_port_hdr_write(service->hdr, sock->net.addr.slot);
	sock->service = service;
	sock->net.ops = &service->ops;
	sock->net.max_packet_len -= UET_PORT_HDR_LEN;
	return 0;
}
