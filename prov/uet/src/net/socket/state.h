/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The socket backend's state. One socket receives. A source port is an entropy
 * value, so each has a socket of its own that only sends.
 */
#ifndef UET_NET_SOCKET_STATE_H
#define UET_NET_SOCKET_STATE_H

#include "base/list.h"
#include "net/ip.h"
#include "net/socket/segments.h"
#include "net/socket/socket.h"

#define UET_SOCKET_ECHOES 256
#define UET_SOCKET_REFUSALS 16
#define UET_SOCKET_BATCH 32
/* Room for any datagram. The odd lines keep buffers in different cache sets. */
#define UET_SOCKET_RX_STRIDE (64 * UET_KIB + 9 * 64)
#define UET_SOCKET_BUFFERS_LEN ((UET_SOCKET_BATCH + 1) * UET_SOCKET_RX_STRIDE)

struct uet_sender {
	int fd; /* -1 while closed */
	uint16_t port;
	uint8_t tos;		  /* as set on the socket */
	uint8_t tos_misses;	  /* sends in a row that wanted another */
	bool pinned;		  /* to the interface, by a socket option */
	uint32_t stashed;	  /* bursts that wait for it */
	struct uet_net_addr peer; /* of the last send */
	uint32_t repeats;	  /* sends in a row to that peer */
	uint32_t recent_packets;  /* since the last review of watches */
	uint8_t disconnects;
	bool connected;
};

/* An address of this host. */
struct uet_local_ip {
	uint8_t ip[16];
};

struct uet_socket_inbox {
	struct iovec iov;
	union uet_sockaddr from;
	/* Segment size, timestamp, drop count and TOS. */
	_Alignas(struct cmsghdr)
		uint8_t control[3 * CMSG_SPACE(sizeof(int)) +
				CMSG_SPACE(sizeof(struct timespec))];
};

struct uet_socket {
	struct uet_net net;
	struct uet_env *env;
	struct uet_iface iface;
	int family;
	bool strict;
	bool segments; /* the kernel knows UDP_SEGMENT, and we may use it */
	/* Packets to other hosts must be held to the interface. */
	bool pins;
	bool pins_connected; /* a pin holds for a connected socket too */
	uint32_t warned;     /* a bit for each kind of failure */

	int rx_fd;
	uint8_t *buffers; /* the inboxes', then `stage` */
	uint8_t *stage;	  /* where a burst's pieces are joined */
	uint32_t batch;	  /* how many datagrams to ask for */
	uint32_t polls;
	uint32_t kernel_drops;
	bool armed;
	bool was_empty; /* the last poll */

	bool slept;	    /* since the last review of watches */
	bool watched;	    /* rx_fd is in wait_fd */
	uint64_t unwatched; /* by place in `block`: senders that are not */
	uint64_t busy;	    /* those that have sent since that review */

	/*
	 * Opened with the slot, so that a send never lacks a socket. It is not
	 * pinned, and so also serves the peers on this host.
	 */
	struct uet_sender *base;
	struct uet_sender *by_entropy[UET_BLOCK_PORTS];
	struct uet_sender block[UET_BLOCK_PORTS];
	/* Strict mode only: sockets on peers' source ports, by port. */
	struct uet_sender *echoes;
	uint32_t echo_count;
	int fd_ceiling; /* higher descriptors are left to the application */
	struct uet_local_ip *local_ips; /* sorted */
	size_t local_ip_count;

	struct uet_list stash;
	size_t stash_bytes;
	struct uet_sender *awaited; /* wait_fd also waits until it has room */

	uint32_t refusal_count;
	struct uet_net_addr refusals[UET_SOCKET_REFUSALS];

	struct uet_segment_limits segment_limits;

	struct mmsghdr messages[UET_SOCKET_BATCH];
	struct uet_socket_inbox inboxes[UET_SOCKET_BATCH];
};

static inline struct uet_socket *uet_socket_of(const struct uet_net *net)
{
	return uet_container_of(net, struct uet_socket, net);
}

static inline int uet_socket_set(int fd, int level, int option, int value)
{
	return setsockopt(fd, level, option, &value, sizeof(value));
}

/* Sets the option that suits the address family. */
static inline int uet_socket_set_ip(const struct uet_socket *sock, int fd,
				    int ipv4_option, int ipv6_option, int value)
{
	if (sock->family == AF_INET)
		return uet_socket_set(fd, IPPROTO_IP, ipv4_option, value);
	return uet_socket_set(fd, IPPROTO_IPV6, ipv6_option, value);
}

/* watch.c. The senders are those of `block`. */

/* These two return 0 or a negative errno. */
int uet_socket_watch_receiver(struct uet_socket *sock, bool watched);
int uet_socket_watch_sender(struct uet_socket *sock, struct uet_sender *sender);
/* Before a sleep. False if wait_fd could miss an event. */
bool uet_socket_watch_all(struct uet_socket *sock);
void uet_socket_note_send(struct uet_socket *sock, struct uet_sender *sender,
			  uint32_t packets);
/* Now and then, while the FEP is polled. */
void uet_socket_review_watches(struct uet_socket *sock);
/* Makes wait_fd also wake when this sender has room; NULL for none. */
void uet_socket_await_room(struct uet_socket *sock, struct uet_sender *sender);

/* ports.c */

/* Sets net.addr.slot, rx_fd and base; logs a failure. */
int uet_socket_claim(struct uet_socket *sock,
		     const struct uet_net_config *config);
/* Never fails: a route whose own port cannot be had shares another. */
struct uet_sender *uet_socket_sender(struct uet_socket *sock,
				     const struct uet_net_route *route);

/* send.c */

void uet_socket_send(struct uet_net *net, const struct uet_net_burst *burst);
void uet_socket_flush(struct uet_socket *sock);
void uet_socket_drop_stash(struct uet_socket *sock);

/* recv.c */

void uet_socket_init_inboxes(struct uet_socket *sock);
size_t uet_socket_recv(struct uet_net *net, struct uet_net_rx *rx, size_t max);

/* errors.c */

/* Reads the ICMP errors that a socket holds. Returns whether it had any. */
bool uet_socket_drain_errors(struct uet_socket *sock,
			     const struct uet_sender *sender);
void uet_socket_poll_errors(struct uet_socket *sock);
/* Says, once for each kind of error, why packets to `peer` are lost. */
void uet_socket_warn(struct uet_socket *sock, const struct uet_net_addr *peer,
		     int error);

#endif
