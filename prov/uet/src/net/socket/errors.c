/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Turns failed sends and ICMP errors into reports for the core, and tells the
 * user why packets cannot leave.
 */
#include <errno.h>
#include <sys/epoll.h>

#include "net/socket/state.h"

#define MAX_ERRORS_AT_ONCE 16

/* Once for each kind of error. */
static void warn(struct uet_socket *sock, const struct uet_net_addr *peer,
		 int error)
{
	static const char *const cures[] = {
		"check the routes and the links at both ends",
		"a firewall refuses them; open UDP ports 4793-5304 and those "
		"of services",
		"the peer uses another IP version or backend; all "
		"processes need the same IP version and FI_UET_BACKEND",
	};
	size_t kind = error == EPERM || error == EACCES ? 1
		      : error == EAFNOSUPPORT		? 2
							: 0;
	char text[UET_NET_ADDR_TEXT_LEN];

	if (sock->warned & 1U << kind)
		return;
	sock->warned |= 1U << kind;
	/* A further rail is not expected to reach every peer. */
	uet_log(sock->env, sock->egress.further ? UET_LOG_INFO : UET_LOG_WARN,
		"packets from %s to %s are lost: %s; %s", sock->iface.name,
		uet_net_addr_text(peer, text), strerror(error), cures[kind]);
}

void uet_socket_report(struct uet_socket *sock, const struct uet_net_addr *peer,
		       int error, uint32_t mtu)
{
	if (error == ECONNREFUSED) {
		uet_reports_add(&sock->reports, UET_NET_REFUSED, peer, 0);
	} else if (error == EMSGSIZE) {
		uet_reports_add(&sock->reports, UET_NET_TOO_BIG, peer,
				uet_udp_room(sock->net.addr.ip, mtu));
	} else {
		uet_reports_add(&sock->reports, UET_NET_UNREACHABLE, peer, 0);
		warn(sock, peer, error);
	}
}

static bool read_error(struct uet_socket *sock, int fd,
		       struct uet_socket_errors *errors)
{
	struct uet_socket_error error;
	const struct sock_extended_err *report = &error.report;
	struct uet_net_addr peer;

	if (!uet_socket_next_error(fd, &error))
		return false;
	if (report->ee_origin == SO_EE_ORIGIN_NONE)
		return true;
	if (report->ee_origin == SO_EE_ORIGIN_ZEROCOPY) {
		if (report->ee_code & SO_EE_CODE_ZEROCOPY_COPIED)
			uet_socket_note_kernel_copy(sock);
		return true;
	}
	/* A local error names no port, so the send that drew it reports it. */
	if (report->ee_origin == SO_EE_ORIGIN_LOCAL) {
		if (report->ee_errno == EMSGSIZE)
			errors->local_mtu = report->ee_info;
		return true;
	}
	errors->icmp = true;
	peer.slot = uet_port_slot(uet_sockaddr_get(&error.to, peer.ip));
	if (uet_slot_port(peer.slot) != UET_DISCARD_PORT)
		uet_socket_report(sock, &peer, (int) report->ee_errno,
				  report->ee_info);
	return true;
}

struct uet_socket_errors
uet_socket_drain_errors(struct uet_socket *sock,
			const struct uet_sender *sender)
{
	struct uet_socket_errors errors = {0};
	size_t count = 0;

	while (count < MAX_ERRORS_AT_ONCE &&
	       read_error(sock, sender->fd, &errors))
		count++;
	return errors;
}

void uet_socket_poll_events(struct uet_socket *sock)
{
	struct epoll_event events[UET_BLOCK_PORTS + UET_SOCKET_MAX_RECEIVERS +
				  UET_SOCKET_MAX_KNOCKS + 2];
	int count =
		epoll_wait(sock->net.wait_fd, events, UET_COUNT_OF(events), 0);
	bool knocks = false;

	for (int i = 0; i < count; i++) {
		const struct uet_sender *sender = events[i].data.ptr;
		socklen_t len = sizeof(int);
		int error;

		if (!sender) {
			knocks = true;
			continue;
		}
		if (events[i].events & EPOLLIN && sock->receivers)
			uet_socket_note_readable(sock, sender);
		/* An error whose report was dropped must be cleared too. */
		if (events[i].events & EPOLLERR &&
		    !uet_socket_drain_errors(sock, sender).icmp)
			(void) getsockopt(sender->fd, SOL_SOCKET, SO_ERROR,
					  &error, &len);
	}
	if (knocks)
		uet_socket_serve_knocks(sock);
}
