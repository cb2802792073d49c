/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What UDP sockets and raw IP sockets have in common: options and errors. */
#ifndef UET_NET_SOCKETS_H
#define UET_NET_SOCKETS_H

#include <time.h>

#include <linux/errqueue.h>

#include "net/ip.h"

/* An older timestamp means that someone has set the wall clock. */
#define UET_MAX_PACKET_AGE_NS (10 * UET_SEC)

/* One moment on the kernel's timestamp clock and on ours. */
struct uet_clocks {
	uint64_t wall_ns;
	uint64_t now_ns;
};

/* An entry of a socket's queue of errors. */
struct uet_socket_error {
	struct sock_extended_err report; /* all zeros if it has none */
	union uet_sockaddr to;		 /* of the packet that drew it */
};

static inline int uet_socket_set(int fd, int level, int option, int value)
{
	return setsockopt(fd, level, option, &value, sizeof(value));
}

/* Sets the option that suits the address family. */
static inline int uet_socket_set_ip(int family, int fd, int ipv4_option,
				    int ipv6_option, int value)
{
	if (family == AF_INET)
		return uet_socket_set(fd, IPPROTO_IP, ipv4_option, value);
	return uet_socket_set(fd, IPPROTO_IPV6, ipv6_option, value);
}

static inline uint64_t uet_timespec_ns(const struct timespec *time)
{
	return (uint64_t) time->tv_sec * UET_SEC + (uint64_t) time->tv_nsec;
}

static inline struct uet_clocks uet_clocks_read(struct uet_env *env)
{
	struct timespec wall;

	clock_gettime(CLOCK_REALTIME, &wall);
	return (struct uet_clocks){uet_timespec_ns(&wall), env->now_ns(env)};
}

/* Takes a timestamp or a traffic class. False for any other message. */
static inline bool uet_rx_take_control(struct uet_net_rx *rx,
				       struct cmsghdr *cmsg,
				       const struct uet_clocks *clocks)
{
	struct timespec stamp;
	uint64_t age_ns;
	int tos;

	if (cmsg->cmsg_level == IPPROTO_IP) {
		uet_rx_set_tos(rx, *CMSG_DATA(cmsg));
		return true;
	}
	if (cmsg->cmsg_level == IPPROTO_IPV6) {
		memcpy(&tos, CMSG_DATA(cmsg), sizeof(tos));
		uet_rx_set_tos(rx, tos);
		return true;
	}
	if (cmsg->cmsg_level != SOL_SOCKET ||
	    cmsg->cmsg_type != SCM_TIMESTAMPNS)
		return false;
	memcpy(&stamp, CMSG_DATA(cmsg), sizeof(stamp));
	age_ns = clocks->wall_ns - uet_timespec_ns(&stamp);
	if (age_ns < UET_MIN(UET_MAX_PACKET_AGE_NS, clocks->now_ns))
		rx->arrival_ns = clocks->now_ns - age_ns;
	return true;
}

/* Closes *fd unless it is negative, and sets it to -1. Async-signal-safe. */
void uet_socket_close_fd(int *fd);
/* Makes a socket drop all that arrives. Returns 0 or -1. */
int uet_socket_drop_all(int fd);
/* False if the socket holds no error. */
bool uet_socket_next_error(int fd, struct uet_socket_error *error);

/* The receive buffer to ask for. The kernel grants twice this, or twice
 * net.core.rmem_max. */
int uet_socket_wanted_rcvbuf(const struct uet_net_config *config);

/*
 * These return 0 or a negative errno. An option that the kernel lacks is no
 * error: it only costs speed or a congestion signal.
 */

/* Forbids fragments and asks for ICMP errors. */
int uet_socket_ask_for_errors(int family, int fd);
/* Asks for each packet's traffic class and time, and the count of drops. */
int uet_socket_ask_for_details(int family, int fd);
/* Asks for `rcvbuf`, and sets the bytes of packets that then fit. */
int uet_socket_size_receiver(int fd, int rcvbuf, uint32_t *capacity);

#endif
