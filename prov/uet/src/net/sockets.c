/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sets socket options, and reads a socket's queue of errors. */
#include "net/sockets.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <linux/filter.h>

#include "net/setup.h"

#define WANTED_RCVBUF (16 * UET_MIB)

void uet_socket_close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

int uet_socket_drop_all(int fd)
{
	struct sock_filter drop_all = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog filter = {1, &drop_all};

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter,
			  sizeof(filter));
}

static bool is_error(const struct cmsghdr *cmsg)
{
	return (cmsg->cmsg_level == IPPROTO_IP &&
		cmsg->cmsg_type == IP_RECVERR) ||
	       (cmsg->cmsg_level == IPPROTO_IPV6 &&
		cmsg->cmsg_type == IPV6_RECVERR);
}

bool uet_socket_next_error(int fd, struct uet_socket_error *error)
{
	_Alignas(struct cmsghdr) uint8_t control[256];
	struct msghdr message = {.msg_name = &error->to,
				 .msg_namelen = sizeof(error->to),
				 .msg_control = control,
				 .msg_controllen = sizeof(control)};
	struct cmsghdr *cmsg;

	memset(error, 0, sizeof(*error));
	if (syscall(SYS_recvmsg, fd, &message, MSG_ERRQUEUE) < 0)
		return false;
	cmsg = CMSG_FIRSTHDR(&message);
	while (cmsg && !is_error(cmsg))
		cmsg = CMSG_NXTHDR(&message, cmsg);
	if (cmsg && cmsg->cmsg_len >= CMSG_LEN(sizeof(error->report)))
		memcpy(&error->report, CMSG_DATA(cmsg), sizeof(error->report));
	return true;
}

int uet_socket_wanted_rcvbuf(const struct uet_net_config *config)
{
	return (int) UET_MIN(WANTED_RCVBUF, config->max_rcvbuf
						    ? config->max_rcvbuf
						    : UINT32_MAX);
}

int uet_socket_ask_for_errors(int family, int fd)
{
	int ret = uet_setup_optional(
		uet_socket_set_ip(family, fd, IP_MTU_DISCOVER,
				  IPV6_MTU_DISCOVER, IP_PMTUDISC_DO));

	return ret ? ret
		   : uet_setup_optional(uet_socket_set_ip(
			     family, fd, IP_RECVERR, IPV6_RECVERR, 1));
}

int uet_socket_ask_for_details(int family, int fd)
{
	int ret = uet_setup_optional(
		uet_socket_set_ip(family, fd, IP_RECVTOS, IPV6_RECVTCLASS, 1));

	if (!ret)
		ret = uet_setup_optional(
			uet_socket_set(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1));
	if (!ret)
		ret = uet_setup_optional(
			uet_socket_set(fd, SOL_SOCKET, SO_RXQ_OVFL, 1));
	return ret;
}

int uet_socket_size_receiver(int fd, int rcvbuf, uint32_t *capacity)
{
	socklen_t len = sizeof(int);
	int granted = 0;
	int ret = uet_setup_optional(
		uet_socket_set(fd, SOL_SOCKET, SO_RCVBUF, rcvbuf) ||
		getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &granted, &len));

	/* A packet is charged its buffer, which may be over twice its size. */
	if (!ret && granted)
		*capacity = (uint32_t) granted / 16 * 7;
	return ret;
}
