/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Decides which sockets are in wait_fd. The kernel does work on an epoll set
 * for each packet that one of its sockets sends or receives, even if nobody
 * sleeps on it. So while the FEP is polled, the receiver and the busy senders
 * stay out of the set. Such a sender learns of its errors from its next send.
 */
#include <errno.h>
#include <sys/epoll.h>

#include "net/socket/state.h"

/*
 * A sender leaves the set once it has sent this many packets between two
 * reviews. Fewer would not repay the calls to leave and return.
 */
#define BUSY_PACKETS 8

_Static_assert(UET_BLOCK_PORTS <= 64, "a sender needs a bit of a uint64_t");

static uint64_t bit_of(const struct uet_socket *sock,
		       const struct uet_sender *sender)
{
	return UINT64_C(1) << (sender - sock->block);
}

/* Errors are reported whatever the events. */
static int control(const struct uet_socket *sock, int operation,
		   struct uet_sender *sender)
{
	struct epoll_event event = {
		.events = (sender == sock->awaited ? EPOLLOUT : 0) |
			  (sender == &sock->mirror ? EPOLLIN : 0),
		.data.ptr = sender,
	};

	return epoll_ctl(sock->net.wait_fd, operation, sender->fd, &event)
		       ? -errno
		       : 0;
}

int uet_socket_watch_sender(struct uet_socket *sock, struct uet_sender *sender)
{
	int ret = control(sock, EPOLL_CTL_ADD, sender);

	if (!ret)
		sock->unwatched &= ~bit_of(sock, sender);
	return ret;
}

static void watch_senders(struct uet_socket *sock, uint64_t senders)
{
	for (; senders; senders &= senders - 1)
		uet_socket_watch_sender(sock,
					&sock->block[__builtin_ctzll(senders)]);
}

int uet_socket_watch_receiver(struct uet_socket *sock, bool watched)
{
	int ret = 0;

	if (watched != sock->watched)
		ret = control(sock, watched ? EPOLL_CTL_ADD : EPOLL_CTL_DEL,
			      &sock->mirror);
	if (!ret)
		sock->watched = watched;
	return ret;
}

bool uet_socket_watch_all(struct uet_socket *sock)
{
	sock->slept = true;
	watch_senders(sock, sock->unwatched);
	return !uet_socket_watch_receiver(sock, true) && !sock->unwatched;
}

void uet_socket_note_send(struct uet_socket *sock, struct uet_sender *sender,
			  uint32_t packets)
{
	uint64_t bit = bit_of(sock, sender);

	if (!(sock->busy & bit))
		sender->recent_packets = 0;
	sock->busy |= bit;
	if (sock->watched || (sock->unwatched & bit))
		return;
	sender->recent_packets += packets;
	if (sender->recent_packets >= BUSY_PACKETS &&
	    !control(sock, EPOLL_CTL_DEL, sender))
		sock->unwatched |= bit;
}

void uet_socket_review_watches(struct uet_socket *sock)
{
	watch_senders(sock, sock->unwatched & ~sock->busy);
	sock->busy = 0;
	/* A group of receivers is polled through the set. */
	if (sock->reads_group || !sock->slept)
		uet_socket_watch_receiver(sock, sock->reads_group);
	sock->slept = false;
}

static bool is_watched(const struct uet_socket *sock,
		       const struct uet_sender *sender)
{
	return sender == &sock->mirror
		       ? sock->watched
		       : !(sock->unwatched & bit_of(sock, sender));
}

void uet_socket_await_room(struct uet_socket *sock, struct uet_sender *sender)
{
	struct uet_sender *changed[] = {sock->awaited, sender};

	if (sender == sock->awaited)
		return;
	sock->awaited = sender;
	for (size_t i = 0; i < UET_COUNT_OF(changed); i++)
		if (changed[i] && is_watched(sock, changed[i]))
			control(sock, EPOLL_CTL_MOD, changed[i]);
}
