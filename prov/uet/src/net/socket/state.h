/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The socket backend's state. One socket receives, unless receivers.c adds
 * more. A source port is an entropy value, so each has a socket of its own that
 * only sends, called a sender.
 *
 * The worker's lock guards every struct in this file.
 */
#ifndef UET_NET_SOCKET_STATE_H
#define UET_NET_SOCKET_STATE_H

#include "base/list.h"
#include "net/envelope.h"
#include "net/host/egress.h"
#include "net/reports.h"
#include "net/socket/segments.h"
#include "net/socket/socket.h"
#include "net/socket/staging.h"
#include "net/socket/trial.h"
#include "net/sockets.h"

#define UET_SOCKET_ECHOES 256
#define UET_SOCKET_BATCH 32
#define UET_SOCKET_MAX_RECEIVERS 21
#define UET_SOCKET_MAX_KNOCKS 64
/*
 * Room for any datagram, plus an odd number of cache lines so that the buffers
 * start in different cache sets.
 */
#define UET_SOCKET_RX_STRIDE (64 * UET_KIB + 9 * 64)
#define UET_SOCKET_BUFFERS_LEN ((UET_SOCKET_BATCH + 1) * UET_SOCKET_RX_STRIDE)

/* A socket on one port. Those on the listening port also receive. */
struct uet_sender {
	int fd;		      /* -1 while closed */
	uint16_t port;	      /* the one that it is bound to */
	uint8_t tos;	      /* as set on the socket */
	uint8_t tos_misses;   /* sends in a row that wanted another TOS */
	uint16_t segment_len; /* UDP_SEGMENT as set on the socket; or 0 */
	uint32_t pin; /* the device that it is held to while connected, or 0 */
	uint32_t stashed;	  /* its bursts in the stash */
	struct uet_net_addr peer; /* of the last send */
	uint32_t repeats;	  /* packets in a row to that peer */
	uint32_t recent_packets;  /* sent since the last review of watches */
	uint8_t disconnects;   /* each doubles the repeats before a connect() */
	bool zerocopy;	       /* SO_ZEROCOPY is set */
	bool connected;	       /* to `peer` */
	uint32_t generation;   /* of the routes, when it was connected */
	uint64_t neighbours;   /* all that it has sent to, as in a uet_exit */
	uint32_t kernel_drops; /* the last count that SO_RXQ_OVFL gave */
};

/* What a socket's queue of errors held. */
struct uet_socket_errors {
	bool icmp;	    /* an ICMP error, which has been reported */
	uint32_t local_mtu; /* that a send exceeded; 0 if none did */
};

/* Where the kernel puts one received datagram. */
struct uet_socket_inbox {
	struct iovec iov;	 /* its buffer */
	union uet_sockaddr from; /* its source */
	/* Segment size, timestamp, drop count and TOS. */
	_Alignas(struct cmsghdr)
		uint8_t control[3 * CMSG_SPACE(sizeof(int)) +
				CMSG_SPACE(sizeof(struct timespec))];
};

/* The state of bulk.c and splice.c. */
struct uet_bulk {
	int pipe[2];	   /* -1 while closed; empty between sends */
	uint64_t began_ns; /* when the core began a burst for the trial; or 0 */
	uint64_t last_ns;  /* when it began the last long one */
	uint32_t recent_bursts; /* long ones since a pause, up to a limit */
	struct uet_trial trial;
	struct uet_staging staging;
};

/* One instance of the socket backend. */
struct uet_socket {
	struct uet_net net;	/* what the core sees */
	struct uet_env *env;	/* the FEP's */
	struct uet_iface iface; /* the interface and address in use */
	int family;		/* AF_INET or AF_INET6 */
	bool strict;		/* as in uet_net_config */
	bool segments;	   /* the kernel knows UDP_SEGMENT, and we may use it */
	bool binds_freely; /* the address may be absent for now */
	bool pins_connected; /* a pin holds for a connected socket too */
	uint32_t warned;     /* a bit for each kind of failure logged */

	/* What adds the port header; NULL in an ordinary slot. */
	struct uet_socket_service *service;

	int rx_fd;	  /* the socket on the slot's port */
	uint8_t *buffers; /* the inboxes', then `stage` */
	uint8_t *stage;	  /* where a burst's pieces are joined */
	uint32_t batch;	  /* how many datagrams to ask for */
	uint32_t polls;	  /* calls of recv so far */
	bool armed;	  /* the owner may have slept since the last recv */
	bool was_empty;	  /* the last poll brought nothing */

	int rcvbuf;		  /* what each receiving socket asks for */
	bool offloads;		  /* UDP_GRO and UDP_SEGMENT are allowed */
	uint32_t socket_capacity; /* the rx_capacity of one socket */
	uint32_t max_receivers;	  /* their share of the descriptors */
	struct uet_receivers *receivers; /* NULL until it first grows */
	bool reads_group;	 /* packets may wait elsewhere than at rx_fd */
	uint64_t next_growth_ns; /* after a failure; else 0 */

	struct uet_trim_dscps trim_dscps;
	struct uet_raw_reader *trims; /* of trimmed packets; or NULL */

	int door_fd;	     /* where peers knock; -1 if there is none */
	uint32_t max_knocks; /* their share of the descriptors */
	struct uet_knocker *knocker; /* NULL while we knock nowhere */

	bool slept;   /* the owner has, since the last review of watches */
	bool watched; /* rx_fd is in wait_fd */
	uint64_t unwatched; /* a bit for each sender not in wait_fd */
	uint64_t busy;	    /* a bit for each that sent since that review */

	/*
	 * Opened with the slot, so that a send never lacks a socket. It also
	 * serves the peers on this host.
	 */
	struct uet_sender *base;
	struct uet_sender mirror; /* rx_fd as the sender of mirrored routes */
	/* The sender for each entropy value; NULL until its first use. */
	struct uet_sender *by_entropy[UET_BLOCK_PORTS];
	/* A sender for each of the slot's source ports. */
	struct uet_sender block[UET_BLOCK_PORTS];
	/* Strict mode only: sockets on peers' source ports, by port. */
	struct uet_sender *echoes;
	uint32_t echo_count; /* entries of `echoes` */
	int fd_ceiling; /* higher descriptors are left to the application */

	struct uet_egress egress; /* how packets leave for each destination */
	/* The neighbours that the kernel was waiting for at awaited_tick. */
	uint64_t awaited_neighbours;
	uint32_t awaited_tick;
	bool met_neighbour; /* a sender has gained a neighbour since then */

	struct uet_list stash; /* bursts that met a full socket, oldest first */
	size_t stash_bytes;    /* the memory that they take */
	struct uet_sender *awaited; /* wait_fd also waits until it has room */

	struct uet_bulk bulk; /* sends long bursts without a copy */

	struct uet_reports reports; /* for the next recv */

	/* How much the kernel will segment for each peer. */
	struct uet_segment_limits segment_limits;

	/* The arguments of recvmmsg, one for each inbox. */
	struct mmsghdr messages[UET_SOCKET_BATCH];
	/* What those point to. */
	struct uet_socket_inbox inboxes[UET_SOCKET_BATCH];
};

static inline struct uet_socket *uet_socket_of(const struct uet_net *net)
{
	return uet_container_of(net, struct uet_socket, net);
}

static inline bool uet_socket_in_block(const struct uet_socket *sock,
				       const struct uet_sender *sender)
{
	return (uintptr_t) sender - (uintptr_t) sock->block <
	       sizeof(sock->block);
}

/* Completes a packet's source, and its prefix, from the source port. */
static inline void uet_socket_name_source(const struct uet_socket *sock,
					  struct uet_net_rx *rx, uint16_t port)
{
	const struct uet_net_addr *own = &sock->net.addr;

	uet_rx_set_source(rx, port, sock->strict, own->slot);
	rx->entropy = sock->strict ? port : port % UET_BLOCK_PORTS;
	uet_net_prefix_fill(&rx->prefix, &rx->peer, port, own,
			    uet_slot_port(own->slot));
}

/* SO_RXQ_OVFL or SO_MEMINFO has given this total for a receiving socket. */
static inline void uet_socket_count_drops(struct uet_socket *sock,
					  struct uet_sender *receiver,
					  uint32_t total)
{
	if ((int32_t) (total - receiver->kernel_drops) <= 0)
		return;
	sock->env->stats.drop_socket_full += total - receiver->kernel_drops;
	receiver->kernel_drops = total;
}

/* socket.c */

/* Sets the options of a receiving socket. Returns 0 or a negative errno. */
int uet_socket_set_up_receiver(struct uet_socket *sock, int fd);
/* As uet_socket_close_fd(), for one that may be in wait_fd. */
void uet_socket_discard(const struct uet_socket *sock, int *fd);

/* receivers.c */

void uet_socket_grow(struct uet_net *net, uint64_t capacity);
void uet_socket_forget_receivers(struct uet_socket *sock);
/* The rest are for a FEP that has `receivers`. */
void uet_socket_note_readable(struct uet_socket *sock,
			      const struct uet_sender *receiver);
void uet_socket_note_empty(struct uet_socket *sock,
			   struct uet_sender *receiver);
/* The socket to read now; NULL if none is known to hold packets. */
struct uet_sender *uet_socket_next_receiver(struct uet_socket *sock);
bool uet_socket_group_has_more(const struct uet_socket *sock);
/* After packets came. Returns to one socket if the core wants no more. */
void uet_socket_review_lease(struct uet_socket *sock, uint64_t now_ns);

/* knock.c */

/* Sets takes_knocks if it succeeds. */
void uet_socket_open_door(struct uet_socket *sock);
void uet_socket_knock(struct uet_net *net, const struct uet_net_addr *peer);
/* Reports the answers, gives up old knocks and sends queued ones. */
void uet_socket_serve_knocks(struct uet_socket *sock);
/* Only closes the descriptors, that of the door too. */
void uet_socket_forget_knocks(struct uet_socket *sock);
void uet_socket_end_knocks(struct uet_socket *sock);

/* watch.c. The senders are those of `block`. */

/* These two return 0 or a negative errno. */
int uet_socket_watch_receiver(struct uet_socket *sock, bool watched);
int uet_socket_watch_sender(struct uet_socket *sock, struct uet_sender *sender);
/* Before a sleep. False if wait_fd could miss an event. */
bool uet_socket_watch_all(struct uet_socket *sock);
void uet_socket_note_send(struct uet_socket *sock, struct uet_sender *sender,
			  uint32_t packets);
/*
 * Decides anew which sockets stay out of wait_fd. Called now and then while the
 * FEP is polled.
 */
void uet_socket_review_watches(struct uet_socket *sock);
/* Makes wait_fd also wake when this sender has room; NULL for none. */
void uet_socket_await_room(struct uet_socket *sock, struct uet_sender *sender);

/* claim.c */

/* Sets net.addr.slot, rx_fd and base; logs a failure. */
int uet_socket_claim(struct uet_socket *sock,
		     const struct uet_net_config *config);

/* service.c */

/* Once a slot that is not ordinary is claimed. Returns 0 or -ENOMEM. */
int uet_socket_become_service(struct uet_socket *sock);

/* ports.c */

/* These two return a descriptor, or a negative errno. */
int uet_socket_open_unbound(const struct uet_socket *sock);
int uet_socket_open_bound(const struct uet_socket *sock, uint16_t port);
/* Opens block[index]. Returns 0 or a negative errno. */
int uet_socket_open_in_block(struct uet_socket *sock, uint32_t index,
			     int fd_ceiling);
/* Puts a new socket on the port of a sender of `block`. False if it cannot. */
bool uet_socket_replace(struct uet_socket *sock, struct uet_sender *sender);
/* Never fails: a route whose own port cannot be had shares another. */
struct uet_sender *uet_socket_sender(struct uet_socket *sock,
				     const struct uet_net_route *route);

/* envelope.c */

/* Starts an envelope for a send to `peer`, which leaves by `exit`. */
void uet_envelope_address(struct uet_socket *sock,
			  struct uet_envelope *envelope,
			  struct uet_sender *sender,
			  const struct uet_net_addr *peer,
			  const struct uet_exit *exit, uint32_t packets);
void uet_envelope_set_tos(const struct uet_socket *sock,
			  struct uet_envelope *envelope,
			  struct uet_sender *sender, int tos);
/* Frees the socket from its peer and its device. */
void uet_socket_disconnect(const struct uet_socket *sock,
			   struct uet_sender *sender);

/* clogs.c */

/* Whether packets that wait for a neighbour may be what fills the socket. */
bool uet_socket_is_clogged(struct uet_socket *sock,
			   const struct uet_sender *sender);
/* False if a mirrored packet must be dropped, as it would clog rx_fd. */
bool uet_socket_may_mirror(struct uet_socket *sock, struct uet_exit *exit);

/* send.c */

void uet_socket_send(struct uet_net *net, const struct uet_net_burst *burst);
void uet_socket_flush(struct uet_socket *sock);
void uet_socket_drop_stash(struct uet_socket *sock);

/* bulk.c */

struct uet_net_lease *uet_socket_lease(struct uet_net *net,
				       const struct uet_net_route *route);
/* For a burst in a lease, and a connected sender. False if nothing has left. */
bool uet_socket_send_lease(struct uet_socket *sock, struct uet_sender *sender,
			   const struct uet_net_burst *burst);
/* Sets UDP_SEGMENT on the socket. Returns whether it is now as asked. */
bool uet_socket_set_segment_len(struct uet_sender *sender, uint16_t len);
/* After a send, if bulk.began_ns is set. */
void uet_socket_note_long_burst(struct uet_socket *sock,
				const struct uet_net_burst *burst);
/* The kernel has said that it copied what was sent with MSG_ZEROCOPY. */
void uet_socket_note_kernel_copy(struct uet_socket *sock);
/* Now and then while net.tidy_ns is set. */
void uet_socket_tidy(struct uet_socket *sock);

/* splice.c */

/* False if this process cannot splice now. */
bool uet_socket_open_pipe(struct uet_socket *sock);
/* Async-signal-safe. */
void uet_socket_close_pipe(struct uet_socket *sock);
/* As uet_socket_send_lease(). */
bool uet_socket_splice(struct uet_socket *sock, struct uet_sender *sender,
		       const struct uet_net_burst *burst);

/* recv.c */

void uet_socket_init_inboxes(struct uet_socket *sock);
size_t uet_socket_recv(struct uet_net *net, struct uet_net_rx *rx, size_t max);

/* trims.c */

/* Opens `trims` if switches trim and it is allowed. 0 or a negative errno. */
int uet_socket_open_trims(struct uet_socket *sock,
			  const struct uet_net_config *config);
size_t uet_socket_read_trims(struct uet_socket *sock, struct uet_net_rx *rx,
			     size_t max);

/* errors.c */

/* Reads the errors that a socket holds, and reports those from ICMP. */
struct uet_socket_errors
uet_socket_drain_errors(struct uet_socket *sock,
			const struct uet_sender *sender);
/* Deals with every event of wait_fd but packets at rx_fd. */
void uet_socket_poll_events(struct uet_socket *sock);
/* Reports an errno of packets to `peer`. `mtu` goes with EMSGSIZE, or is 0. */
void uet_socket_report(struct uet_socket *sock, const struct uet_net_addr *peer,
		       int error, uint32_t mtu);

#endif
