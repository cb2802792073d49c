/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Reads the ICMP errors that the senders receive, and tells the user why
 * packets cannot leave.
 */
#include <errno.h>
#include <sys/epoll.h>
#include <time.h>

#include <linux/errqueue.h>

#include "net/socket/state.h"

#define MAX_ERRORS_AT_ONCE 16

void uet_socket_warn(struct uet_socket *sock, const struct uet_net_addr *peer,
		     int error)
{
	static const char *const cures[] = {
		"the path's MTU is below the interface's; lower FI_UET_MTU",
		"check the routes and the peer's link, or choose another "
		"interface with FI_UET_IFACE",
		"a firewall refuses them; open UDP ports 4793-5304 and those "
		"of services",
		"the peer uses another IP version or backend; give all "
		"processes the same FI_UET_IFACE and FI_UET_BACKEND",
	};
	size_t kind = error == EMSGSIZE			  ? 0
		      : error == EPERM || error == EACCES ? 2
		      : error == EAFNOSUPPORT		  ? 3
							  : 1;
	char text[UET_NET_ADDR_TEXT_LEN];

	if (sock->warned & 1U << kind)
		return;
	sock->warned |= 1U << kind;
	uet_log(sock->env, UET_LOG_WARN,
		"packets from %s to %s are lost: %s; %s", sock->iface.name,
		uet_net_addr_text(peer, text), strerror(error), cures[kind]);
}

/* A report that finds no room is dropped: the next packet draws another. */
static void note_refusal(struct uet_socket *sock,
			 const struct uet_net_addr *peer)
{
	for (uint32_t i = 0; i < sock->refusal_count; i++)
		if (uet_net_addr_equal(&sock->refusals[i], peer))
			return;
	if (sock->refusal_count < UET_SOCKET_REFUSALS)
		sock->refusals[sock->refusal_count++] = *peer;
}

static bool read_error(struct uet_socket *sock, int fd)
{
	_Alignas(struct cmsghdr) uint8_t control[256];
	union uet_sockaddr to = {0};
	struct msghdr message = {.msg_name = &to,
				 .msg_namelen = sizeof(to),
				 .msg_control = control,
				 .msg_controllen = sizeof(control)};
	struct sock_extended_err report;
	struct uet_net_addr peer;
	struct cmsghdr *cmsg;

	if (recvmsg(fd, &message, MSG_ERRQUEUE) < 0)
		return false;
	cmsg = CMSG_FIRSTHDR(&message);
	if (!cmsg || cmsg->cmsg_len < CMSG_LEN(sizeof(report)))
		return true;
	memcpy(&report, CMSG_DATA(cmsg), sizeof(report));
	peer.slot = uet_port_slot(uet_sockaddr_get(&to, peer.ip));
	/* The send that caused a local error has seen it already. */
	if (report.ee_origin == SO_EE_ORIGIN_LOCAL)
		return true;
	if (report.ee_errno == ECONNREFUSED)
		note_refusal(sock, &peer);
	else
		uet_socket_warn(sock, &peer, (int) report.ee_errno);
	return true;
}

bool uet_socket_drain_errors(struct uet_socket *sock,
			     const struct uet_sender *sender)
{
	size_t count = 0;

	while (count < MAX_ERRORS_AT_ONCE && read_error(sock, sender->fd))
		count++;
	return count;
}

void uet_socket_poll_errors(struct uet_socket *sock)
{
	struct epoll_event events[UET_BLOCK_PORTS + 1];
	int count =
		epoll_wait(sock->net.wait_fd, events, UET_COUNT_OF(events), 0);

	for (int i = 0; i < count; i++) {
		const struct uet_sender *sender = events[i].data.ptr;
		socklen_t len = sizeof(int);
		int error;

		/* An error whose report was dropped must be cleared too. */
		if (sender && events[i].events & EPOLLERR &&
		    !uet_socket_drain_errors(sock, sender))
			(void) getsockopt(sender->fd, SOL_SOCKET, SO_ERROR,
					  &error, &len);
	}
}
