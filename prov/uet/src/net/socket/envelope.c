/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Addresses a send: its peer, its device and its traffic class. Each is given
 * with the send until it repeats, and then set on the socket, which is cheaper.
 */
#include <sys/syscall.h>
#include <unistd.h>

#include "net/socket/state.h"

#define REPEATS_BEFORE_CONNECT 16U
#define MAX_DOUBLINGS 10
#define TOS_MISSES_BEFORE_SWITCH 4

void uet_envelope_set_tos(const struct uet_socket *sock,
			  struct uet_envelope *envelope,
			  struct uet_sender *sender, int tos)
{
	if (tos == sender->tos) {
		sender->tos_misses = 0;
	} else if (++sender->tos_misses >= TOS_MISSES_BEFORE_SWITCH &&
		   !uet_socket_set_ip(sock->family, sender->fd, IP_TOS,
				      IPV6_TCLASS, tos)) {
		sender->tos = tos;
		sender->tos_misses = 0;
	} else {
		uet_envelope_add_tos(envelope, sock->family, tos);
	}
}

/* 0 undoes it. Returns whether the socket is now as asked. */
static bool pin(const struct uet_socket *sock, struct uet_sender *sender,
		uint32_t ifindex)
{
	if (sender->pin != ifindex &&
	    !uet_socket_set_ip(sock->family, sender->fd, IP_UNICAST_IF,
			       IPV6_UNICAST_IF, (int) htonl(ifindex)))
		sender->pin = ifindex;
	return sender->pin == ifindex;
}

void uet_socket_disconnect(const struct uet_socket *sock,
			   struct uet_sender *sender)
{
	static const struct sockaddr nobody = {.sa_family = AF_UNSPEC};

	if (sender->connected)
		(void) syscall(SYS_connect, sender->fd, &nobody,
			       sizeof(nobody));
	sender->connected = false;
	sender->repeats = 0;
	pin(sock, sender, 0);
}

/*
 * A socket that keeps sending to one peer is connected to it, which saves the
 * kernel a route lookup. It would then miss other peers' ICMP errors, so any
 * other send undoes that, and doubles the wait for the next time.
 */
static void follow_peer(const struct uet_socket *sock,
			struct uet_sender *sender,
			const struct uet_net_addr *peer, uint32_t ifindex,
			const struct uet_envelope *envelope, uint32_t packets)
{
	uint32_t needed = REPEATS_BEFORE_CONNECT << sender->disconnects;

	if (!uet_net_addr_equal(&sender->peer, peer)) {
		sender->disconnects += sender->connected &&
				       sender->disconnects < MAX_DOUBLINGS;
		uet_socket_disconnect(sock, sender);
		sender->peer = *peer;
	} else if (sender->connected) {
		if (uet_unlikely(sender->generation != sock->egress.generation))
			uet_socket_disconnect(sock, sender);
	} else if ((!ifindex || sock->pins_connected) &&
		   (sender->repeats += packets) >= needed) {
		sender->generation = sock->egress.generation;
		sender->connected =
			pin(sock, sender, ifindex) &&
			!syscall(SYS_connect, sender->fd, &envelope->to,
				 envelope->message.msg_namelen);
		if (!sender->connected)
			uet_socket_disconnect(sock, sender);
	}
}

void uet_envelope_address(struct uet_socket *sock,
			  struct uet_envelope *envelope,
			  struct uet_sender *sender,
			  const struct uet_net_addr *peer,
			  const struct uet_exit *exit, uint32_t packets)
{
	uint32_t ifindex = exit->way == UET_WAY_PINNED ? exit->ifindex : 0;

	uet_envelope_begin(envelope, peer->ip, uet_slot_port(peer->slot));
	if (exit->neighbours & ~sender->neighbours) {
		sender->neighbours |= exit->neighbours;
		sock->met_neighbour = true;
	}
	/* The listening socket must go on hearing everyone. */
	if (sender != &sock->mirror)
		follow_peer(sock, sender, peer, ifindex, envelope, packets);
	if (sender->connected)
		envelope->message = (struct msghdr){0};
	else if (ifindex)
		uet_envelope_add_interface(envelope, sock->net.addr.ip,
					   ifindex);
}
