/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Keeps dead neighbours from filling our sockets. The kernel holds the packets
 * for a neighbour that does not answer ARP or discovery for seconds, and counts
 * them against the socket that sent them, which all peers share.
 *
 * A full socket that has sent to such a neighbour is clogged: it is replaced by
 * a new one on the same port, and the held packets stay with the old. The
 * listening socket cannot be replaced, so it takes only a few such packets.
 */
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/sockios.h>

#include "net/socket/state.h"

/* The listening socket takes packets that may be held while it has less. */
#define MAX_HELD_BYTES (32 * 1024)

bool uet_socket_is_clogged(struct uet_socket *sock,
			   const struct uet_sender *sender)
{
	uint32_t tick = uet_egress_tick();

	if (!sender->neighbours)
		return false;
	if (tick != sock->awaited_tick ||
	    (sock->met_neighbour &&
	     !(sender->neighbours & sock->awaited_neighbours))) {
		sock->awaited_neighbours =
			uet_fib_awaited_neighbours(&sock->egress.fib);
		sock->awaited_tick = tick;
		sock->met_neighbour = false;
	}
	return sender->neighbours & sock->awaited_neighbours;
}

/* Any packet makes the kernel look for the neighbour. */
static void solicit(struct uet_socket *sock, const struct uet_exit *exit)
{
	struct uet_sender *sender = sock->base;
	struct uet_net_addr peer = {0};
	struct uet_envelope envelope;

	memcpy(peer.ip, exit->ip, sizeof(peer.ip));
	for (int tries = 0; tries < 2; tries++) {
		uet_socket_disconnect(sock, sender);
		uet_envelope_address(sock, &envelope, sender, &peer, exit, 1);
		uet_sockaddr_set(&envelope.to, exit->ip, UET_DISCARD_PORT);
		if (!syscall(SYS_sendmsg, sender->fd, &envelope.message, 0))
			return;
		uet_socket_drain_errors(sock, sender);
		if (uet_socket_is_clogged(sock, sender))
			uet_socket_replace(sock, sender);
	}
}

bool uet_socket_may_mirror(struct uet_socket *sock, struct uet_exit *exit)
{
	uint32_t tick = sock->egress.tick;
	int queued = 0;

	if (!exit->neighbours || exit->hop_known_tick == tick)
		return true;
	if (uet_fib_neighbour(&sock->egress.fib, exit->ifindex, exit->hop)
		    .resolved) {
		exit->hop_known_tick = tick;
		return true;
	}
	(void) ioctl(sock->rx_fd, SIOCOUTQ, &queued);
	if (queued < MAX_HELD_BYTES ||
	    !uet_socket_is_clogged(sock, &sock->mirror))
		return true;
	solicit(sock, exit);
	return false;
}
