/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The socket backend's receive side. An idle poll is one system call. Each
 * datagram may be a run of packets that UDP_GRO has joined.
 */
#include <errno.h>
#include <netinet/udp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "net/port_hdr.h"
#include "net/raw_socket.h"
#include "net/socket/state.h"

/*
 * The most bytes that one call should bring, so that they are still in cache
 * when they are read.
 */
#define BATCH_BYTES (256 * UET_KIB)
#define MIN_BATCH 4
#define POLLS_PER_ERROR_CHECK 256

static void reset(struct uet_socket *sock, size_t index)
{
	struct msghdr *message = &sock->messages[index].msg_hdr;

	message->msg_namelen = sizeof(sock->inboxes[index].from);
	message->msg_controllen = sizeof(sock->inboxes[index].control);
}

void uet_socket_init_inboxes(struct uet_socket *sock)
{
	for (size_t i = 0; i < UET_SOCKET_BATCH; i++) {
		struct uet_socket_inbox *inbox = &sock->inboxes[i];

		inbox->iov =
			(struct iovec){sock->buffers + i * UET_SOCKET_RX_STRIDE,
				       UET_SOCKET_RX_STRIDE};
		sock->messages[i].msg_hdr =
			(struct msghdr){.msg_name = &inbox->from,
					.msg_iov = &inbox->iov,
					.msg_iovlen = 1,
					.msg_control = inbox->control};
		reset(sock, i);
	}
	sock->stage = sock->buffers + UET_SOCKET_BATCH * UET_SOCKET_RX_STRIDE;
	sock->batch = MIN_BATCH;
}

static void read_control(struct uet_socket *sock, struct uet_sender *receiver,
			 struct cmsghdr *cmsg, const struct uet_clocks *clocks,
			 struct uet_net_rx *rx)
{
	uint32_t value;

	if (uet_rx_take_control(rx, cmsg, clocks))
		return;
	memcpy(&value, CMSG_DATA(cmsg), sizeof(value));
	if (cmsg->cmsg_level == SOL_UDP)
		rx->packet_len = value;
	else if (cmsg->cmsg_type == SO_RXQ_OVFL)
		uet_socket_count_drops(sock, receiver, value);
}

static void unpack(struct uet_socket *sock, struct uet_sender *receiver,
		   size_t index, const struct uet_clocks *clocks,
		   struct uet_net_rx *rx)
{
	struct msghdr *message = &sock->messages[index].msg_hdr;
	uint16_t port =
		uet_sockaddr_get(&sock->inboxes[index].from, rx->peer.ip);

	rx->event = UET_NET_PACKETS;
	uet_socket_name_source(sock, rx, port);
	rx->data = sock->inboxes[index].iov.iov_base;
	rx->len = sock->messages[index].msg_len;
	rx->packet_len = rx->len;
	rx->gap = 0;
	rx->arrival_ns = 0;
	uet_rx_set_tos(rx, 0);
	for (struct cmsghdr *cmsg = CMSG_FIRSTHDR(message); cmsg;
	     cmsg = CMSG_NXTHDR(message, cmsg))
		read_control(sock, receiver, cmsg, clocks, rx);
	if (uet_unlikely(uet_port_hdr_may_lead(rx)) && !sock->strict)
		uet_port_hdr_remove(rx);
	/* UDP delivers a trimmed packet only if the switch mended its header.
	 */
	uet_rx_note_trim(rx, &sock->trim_dscps);
	reset(sock, index);
}

/* Asks for many datagrams while they are small, and for few once they grow. */
static void fit_batch(struct uet_socket *sock, size_t count, size_t bytes)
{
	if (bytes > BATCH_BYTES)
		sock->batch = UET_MAX(count * BATCH_BYTES / bytes, MIN_BATCH);
	else if (count == sock->batch && 2 * bytes <= BATCH_BYTES)
		sock->batch = UET_MIN(2 * count, UET_SOCKET_BATCH);
}

/*
 * recvmmsg keeps looking until the queue is empty, which costs an extra look.
 * So after an empty poll, when the next datagram is likely to be alone, only
 * one is asked for. The calls are direct, as a thread must not be cancelled
 * under the worker's lock.
 */
UET_ALWAYS_INLINE int receive(struct uet_socket *sock, int fd, size_t first,
			      unsigned int wanted)
{
	struct mmsghdr *messages = sock->messages + first;
	long len;

	if (wanted > 1)
		return (int) syscall(SYS_recvmmsg, fd, messages, wanted, 0,
				     NULL);
	len = syscall(SYS_recvmsg, fd, &messages->msg_hdr, 0);
	messages->msg_len = (unsigned int) len;
	return len < 0 ? -1 : 1;
}

/* What one call of recv has read so far. */
struct haul {
	struct uet_net_rx *rx;
	size_t filled;	  /* entries of `rx` */
	size_t datagrams; /* inboxes in use */
	size_t bytes;
	uint64_t now_ns; /* when the last of them was read */
};

/* Returns whether the socket may hold more. */
UET_ALWAYS_INLINE bool read_socket(struct uet_socket *sock,
				   struct uet_sender *receiver,
				   unsigned int wanted, struct haul *haul)
{
	int count = receive(sock, receiver->fd, haul->datagrams, wanted);
	struct uet_clocks clocks;

	/* The ICMP error of a mirrored packet comes ahead of data. */
	if (count <= 0)
		return uet_unlikely(count < 0 && errno != EAGAIN) &&
		       uet_socket_drain_errors(sock, receiver).icmp;
	clocks = uet_clocks_read(sock->env);
	haul->now_ns = clocks.now_ns;
	for (int i = 0; i < count; i++) {
		struct uet_net_rx *rx = &haul->rx[haul->filled];

		unpack(sock, receiver, haul->datagrams++, &clocks, rx);
		haul->bytes += rx->len;
		if (rx->len)
			haul->filled++;
		else
			sock->env->stats.drop_malformed++;
	}
	return count == (int) wanted;
}

UET_ALWAYS_INLINE void read_sole(struct uet_socket *sock, size_t max,
				 struct haul *haul)
{
	sock->net.rx_more = read_socket(sock, &sock->mirror,
					sock->was_empty ? 1 : max, haul);
	sock->was_empty = !haul->datagrams;
}

/* The epoll set says which sockets hold packets, so idle ones cost nothing. */
static void read_group(struct uet_socket *sock, size_t max, struct haul *haul)
{
	struct uet_sender *receiver;

	uet_socket_poll_events(sock);
	for (size_t reads = 0;
	     reads < UET_SOCKET_BATCH && haul->datagrams < max &&
	     (receiver = uet_socket_next_receiver(sock));
	     reads++)
		if (!read_socket(sock, receiver, max - haul->datagrams, haul))
			uet_socket_note_empty(sock, receiver);
	sock->net.rx_more = uet_socket_group_has_more(sock);
	if (haul->filled)
		uet_socket_review_lease(sock, haul->now_ns);
}

UET_ALWAYS_INLINE size_t read_packets(struct uet_socket *sock,
				      struct uet_net_rx *rx, size_t max)
{
	struct haul haul = {.rx = rx};

	if (uet_unlikely(sock->reads_group))
		read_group(sock, UET_MIN(max, sock->batch), &haul);
	else
		read_sole(sock, UET_MIN(max, sock->batch), &haul);
	if (haul.datagrams)
		fit_batch(sock, haul.datagrams, haul.bytes);
	sock->net.read_ns = haul.now_ns;
	return haul.filled;
}

/* Trims come first, or ACKs of later packets would get ahead of their NACKs. */
static size_t read_trims_and_packets(struct uet_socket *sock,
				     struct uet_net_rx *rx, size_t max)
{
	size_t count = uet_socket_read_trims(sock, rx, (max + 1) / 2);

	if (count < max)
		count += read_packets(sock, rx + count, max - count);
	sock->net.rx_more |= sock->trims->has_more || count == max;
	return count;
}

size_t uet_socket_recv(struct uet_net *net, struct uet_net_rx *rx, size_t max)
{
	struct uet_socket *sock = uet_socket_of(net);
	size_t count, room;

	if (uet_unlikely(net->tx_blocked))
		uet_socket_flush(sock);
	net->read_ns = 0;
	room = uet_reports_leave(&sock->reports, max);
	count = uet_unlikely(sock->trims)
			? read_trims_and_packets(sock, rx, room)
			: read_packets(sock, rx, room);

	if (uet_unlikely(!(++sock->polls % POLLS_PER_ERROR_CHECK))) {
		uet_socket_poll_events(sock);
		uet_socket_review_watches(sock);
	} else if (uet_unlikely(sock->armed && !count && !sock->reads_group)) {
		/* If no packet ended the sleep, an error may have. */
		uet_socket_poll_events(sock);
	}
	if (uet_unlikely(net->tidy_ns) &&
	    (sock->armed || !(sock->polls % POLLS_PER_ERROR_CHECK)))
		uet_socket_tidy(sock);
	sock->armed = false;
	if (uet_unlikely(sock->reports.count)) {
		count += uet_reports_take(&sock->reports, rx + count,
					  max - count);
		net->rx_more |= sock->reports.count > 0;
	}
	return count;
}
