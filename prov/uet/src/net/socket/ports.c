/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens the sockets on a slot's block of source ports as they are needed. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/setup.h"
#include "net/socket/state.h"

/* Enough for a few ICMP errors. A sender receives nothing else. */
#define SENDER_RCVBUF (8 * 1024)
/* How many ports a sender tries, where other FEPs use the same ones. */
#define SHARED_PORT_ATTEMPTS 8

int uet_socket_open_unbound(const struct uet_socket *sock)
{
	int fd = socket(sock->family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
			0);

	if (fd < 0)
		return -errno;
	if (sock->binds_freely)
		(void) uet_socket_set(fd, IPPROTO_IP, IP_FREEBIND, 1);
	return fd;
}

int uet_socket_open_bound(const struct uet_socket *sock, uint16_t port)
{
	union uet_sockaddr addr;
	socklen_t len = uet_sockaddr_set(&addr, sock->net.addr.ip, port);
	int fd = uet_socket_open_unbound(sock), error;

	if (fd < 0)
		return fd;
	if (!bind(fd, &addr.any, len))
		return fd;
	error = errno;
	close(fd);
	return -error;
}

static int open_sender(struct uet_socket *sock, struct uet_sender *sender,
		       uint16_t port, int fd_ceiling)
{
	int fd = uet_socket_open_bound(sock, port), ret;

	*sender = (struct uet_sender){.fd = -1, .port = port};
	if (fd < 0)
		return fd;
	ret = fd >= fd_ceiling ? -EMFILE : 0;
	if (!ret)
		ret = uet_setup_optional(uet_socket_set(
			fd, SOL_SOCKET, SO_RCVBUF, SENDER_RCVBUF));
	if (!ret)
		ret = uet_socket_ask_for_errors(sock->family, fd);
	if (ret)
		close(fd);
	else
		sender->fd = fd;
	return ret;
}

/* Requests leave by these sockets, so the ICMP errors come back to them. */
int uet_socket_open_in_block(struct uet_socket *sock, uint32_t index,
			     int fd_ceiling)
{
	struct uet_sender *sender = &sock->block[index];
	uint32_t slot = sock->net.addr.slot;
	uint32_t attempts =
		uet_slot_is_ordinary(slot) ? 1 : SHARED_PORT_ATTEMPTS;
	int ret = -EADDRINUSE;

	for (uint32_t i = 0; i < attempts && ret == -EADDRINUSE; i++)
		ret = open_sender(sock, sender,
				  uet_slot_source_port(slot, index, i),
				  fd_ceiling);
	if (ret)
		return ret;
	ret = uet_socket_watch_sender(sock, sender);
	if (ret) {
		close(sender->fd);
		sender->fd = -1;
		return ret;
	}
	/* Not tried again: net.core.optmem_max can refuse it for good. */
	(void) uet_socket_drop_all(sender->fd);
	return 0;
}

bool uet_socket_replace(struct uet_socket *sock, struct uet_sender *sender)
{
	struct uet_sender old = *sender;
	int ret;

	if (!uet_socket_in_block(sock, sender))
		return false;
	if (sender->fd >= 0) {
		uet_socket_drain_errors(sock, sender);
		uet_socket_discard(sock, &sender->fd);
	}
	sock->unwatched &= ~(UINT64_C(1) << (sender - sock->block));
	ret = uet_socket_open_in_block(sock, sender - sock->block, INT32_MAX);
	sender->stashed = old.stashed;
	sender->disconnects = old.disconnects;
	return !ret && sender->port == old.port;
}

bool uet_socket_is_local(struct uet_net *net, const uint8_t ip[16])
{
	struct uet_socket *sock = uet_socket_of(net);

	return uet_ip_family(ip) == sock->family &&
	       uet_egress_find(&sock->egress, ip)->way == UET_WAY_LOCAL;
}

/*
 * An open socket for a value whose own port cannot be had. The step depends on
 * the value, which spreads such values over the open sockets.
 */
static struct uet_sender *share(struct uet_socket *sock, uint32_t entropy)
{
	struct uet_sender *sender = NULL;

	for (uint32_t i = 0; i < UET_BLOCK_PORTS; i++) {
		sender = &sock->block[(entropy + i * (2 * entropy + 1)) %
				      UET_BLOCK_PORTS];
		if (sender->fd >= 0)
			break;
	}
	return sender;
}

static struct uet_sender *assign(struct uet_socket *sock, uint32_t entropy)
{
	struct uet_sender *sender = &sock->block[entropy];

	if (sender == sock->base ||
	    !uet_socket_open_in_block(sock, entropy, sock->fd_ceiling))
		return sender;
	return share(sock, entropy);
}

/* A sender is closed while someone else holds the port that it had. */
static struct uet_sender *usable(struct uet_socket *sock,
				 struct uet_sender *sender)
{
	if (uet_likely(sender->fd >= 0))
		return sender;
	uet_socket_replace(sock, sender);
	return share(sock, sender - sock->block);
}

/*
 * A socket on a peer's source port, or NULL if that port cannot be had. The
 * failure is remembered, so it is not tried for each packet.
 */
static struct uet_sender *echo_sender(struct uet_socket *sock, uint16_t port)
{
	struct uet_sender *sender = &sock->echoes[port % sock->echo_count];

	if (sender->port != port && port >= IPPORT_RESERVED) {
		if (sender->fd >= 0)
			close(sender->fd);
		open_sender(sock, sender, port, sock->fd_ceiling);
	}
	return sender->port == port && sender->fd >= 0 ? sender : NULL;
}

/* The send that follows looks for news, and either answer gets a packet out. */
static bool was_local(struct uet_socket *sock, const uint8_t ip[16])
{
	return uet_ip_family(ip) == sock->family &&
	       uet_egress_recall(&sock->egress, ip)->way == UET_WAY_LOCAL;
}

struct uet_sender *uet_socket_sender(struct uet_socket *sock,
				     const struct uet_net_route *route)
{
	uint32_t entropy = route->entropy;

	if (uet_unlikely(route->mirrored && sock->net.can_mirror))
		return &sock->mirror;
	if (uet_unlikely(sock->strict && route->reply)) {
		struct uet_sender *echo = NULL;
		uint16_t first_port =
			uet_slot_source_port(sock->net.addr.slot, 0, 0);

		/* A port of our own block needs no second socket. */
		if (entropy - first_port >= sock->net.entropy_count)
			echo = entropy == sock->base->port
				       ? sock->base
				       : echo_sender(sock, route->entropy);
		if (echo)
			return echo;
	} else if (sock->iface.kind <= UET_IFACE_TUNNEL &&
		   was_local(sock, route->peer.ip)) {
		return usable(sock, sock->base);
	}
	entropy &= sock->net.entropy_count - 1;
	if (uet_unlikely(!sock->by_entropy[entropy]))
		sock->by_entropy[entropy] = assign(sock, entropy);
	return usable(sock, sock->by_entropy[entropy]);
}
