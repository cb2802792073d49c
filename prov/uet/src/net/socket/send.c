/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The socket backend's send side. A burst takes one system call where the
 * kernel allows it, and what a full socket cannot take yet is copied to the
 * stash.
 *
 * The system calls are made directly, because libc's are cancellation points,
 * and a thread must not be cancelled under the worker's lock.
 */
#include <errno.h>
#include <netinet/udp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "net/socket/state.h"

#define MAX_STASH_BYTES UET_MIB
/* The kernel copies shorter pieces more slowly than we join them. */
#define MIN_GATHERED_PIECE 1024
/*
 * A send can fail with the ICMP error that an earlier packet drew, so it is
 * tried again: more often if such an error was found.
 */
#define MAX_ATTEMPTS 3
#define MAX_ATTEMPTS_AFTER_ICMP 32

/* The packets of a burst that the kernel has not taken yet. */
struct parcel {
	struct uet_sender *sender;   /* the socket that they leave by */
	struct uet_net_addr peer;    /* where they go */
	const struct uet_exit *exit; /* how they leave; set for each attempt */
	uint8_t tos;		     /* DSCP and ECN */
	bool in_lease;	     /* and sending from there has not been tried */
	uint32_t len;	     /* bytes left */
	uint32_t packet_len; /* bytes in each packet but the last */
	/*
	 * The bytes are at `joined`, or if that is NULL they are all of
	 * `burst`.
	 */
	const uint8_t *joined;
	const struct uet_net_burst *burst;
};

/* A parcel in the stash, with a copy of its bytes. */
struct stashed {
	struct uet_list link;
	struct parcel parcel;
	size_t size;
	uint8_t bytes[];
};

static void address(struct uet_socket *sock, const struct parcel *parcel,
		    struct uet_envelope *envelope)
{
	uet_envelope_address(sock, envelope, parcel->sender, &parcel->peer,
			     parcel->exit,
			     parcel->len > parcel->packet_len
				     ? parcel->len / parcel->packet_len
				     : 1);
	uet_envelope_set_tos(sock, envelope, parcel->sender, parcel->tos);
}

static void join(struct uet_socket *sock, struct parcel *parcel)
{
	if (parcel->joined)
		return;
	uet_net_burst_copy(parcel->burst, 0, sock->stage, parcel->len);
	parcel->joined = sock->stage;
}

/* A lease may have left its packet length on the socket, which would cut ours.
 */
static void keep_whole(const struct parcel *parcel)
{
	if (uet_unlikely(parcel->sender->segment_len))
		(void) uet_socket_set_segment_len(parcel->sender, 0);
}

/*
 * Sends the parcel as one datagram, which the kernel or the NIC cuts into
 * packets. Returns 0 or an errno.
 */
static int send_whole(struct uet_socket *sock, struct parcel *parcel)
{
	struct iovec iov[UET_NET_MAX_PIECES];
	struct uet_envelope envelope;
	struct msghdr *message = &envelope.message;
	uint16_t segment_len = parcel->packet_len;
	ssize_t sent;

	address(sock, parcel, &envelope);
	if (parcel->in_lease && parcel->len == parcel->burst->len &&
	    !message->msg_name && !message->msg_controllen) {
		parcel->in_lease = false;
		if (uet_socket_send_lease(sock, parcel->sender,
					  parcel->burst)) {
			parcel->len = 0;
			return 0;
		}
	}
	if (parcel->len > parcel->packet_len)
		uet_envelope_add(&envelope, SOL_UDP, UDP_SEGMENT, &segment_len,
				 sizeof(segment_len));
	else
		keep_whole(parcel);
	message->msg_iov = iov;
	message->msg_iovlen = parcel->joined ? 1 : parcel->burst->piece_count;
	iov[0] = (struct iovec){(void *) parcel->joined, parcel->len};
	for (size_t i = 0; !parcel->joined && i < message->msg_iovlen; i++)
		iov[i] = (struct iovec){(void *) parcel->burst->pieces[i].base,
					parcel->burst->pieces[i].len};

	if (parcel->joined && !message->msg_controllen)
		sent = syscall(SYS_sendto, parcel->sender->fd, parcel->joined,
			       (size_t) parcel->len, 0, message->msg_name,
			       message->msg_namelen);
	else
		sent = syscall(SYS_sendmsg, parcel->sender->fd, message, 0);
	if (sent < 0)
		return errno;
	parcel->len = 0;
	return 0;
}

/* Sends each packet as a datagram. What is not taken stays in the parcel. */
static int send_apart(struct uet_socket *sock, struct parcel *parcel)
{
	struct mmsghdr messages[UET_NET_MAX_BURST_PACKETS];
	struct iovec iov[UET_NET_MAX_BURST_PACKETS];
	struct uet_envelope envelope;
	unsigned int count = 0;
	uint32_t taken;
	int sent;

	join(sock, parcel);
	address(sock, parcel, &envelope);
	keep_whole(parcel);
	for (uint32_t at = 0; at < parcel->len && count < UET_COUNT_OF(iov);
	     at += parcel->packet_len, count++) {
		iov[count] = (struct iovec){
			(void *) (parcel->joined + at),
			UET_MIN(parcel->packet_len, parcel->len - at)};
		messages[count].msg_hdr = envelope.message;
		messages[count].msg_hdr.msg_iov = &iov[count];
		messages[count].msg_hdr.msg_iovlen = 1;
	}
	sent = (int) syscall(SYS_sendmmsg, parcel->sender->fd, messages, count,
			     0);
	if (sent < 0)
		return errno;
	taken = UET_MIN(sent * parcel->packet_len, parcel->len);
	parcel->joined += taken;
	parcel->len -= taken;
	return 0;
}

/* Sends only the first `packets` packets, as one datagram. */
static int send_front(struct uet_socket *sock, struct parcel *parcel,
		      uint32_t packets)
{
	uint32_t len = packets * parcel->packet_len;
	struct parcel front;
	int error;

	if (uet_likely(len >= parcel->len))
		return send_whole(sock, parcel);
	join(sock, parcel);
	front = *parcel;
	front.len = len;
	error = send_whole(sock, &front);
	if (!error) {
		parcel->joined += len;
		parcel->len -= len;
	}
	return error;
}

/* The errors with which a kernel, a route or a device refuses to segment. */
static bool may_refuse_segments(int error)
{
	return error == EINVAL || error == EIO || error == EMSGSIZE ||
	       error == EOPNOTSUPP;
}

/* Sends as much as one call may carry. Returns 0 if that was anything. */
static int send_some(struct uet_socket *sock, struct parcel *parcel)
{
	struct uet_segment_limits *limits = &sock->segment_limits;
	struct uet_segment_send send = {.peer = &parcel->peer,
					.packet_len = parcel->packet_len};
	int error;

	if (parcel->len <= parcel->packet_len)
		return send_whole(sock, parcel);
	if (!sock->segments)
		return send_apart(sock, parcel);

	/* Each refusal lowers what is allowed, so this ends. */
	send.packets = uet_div_up(parcel->len, parcel->packet_len);
	for (;;) {
		send.packets = uet_segments_allowed(limits, &send);
		error = send.packets > 1
				? send_front(sock, parcel, send.packets)
				: send_apart(sock, parcel);
		if (uet_likely(!error)) {
			uet_segments_note_accepted(limits, &send);
			return 0;
		}
		if (!may_refuse_segments(error))
			return error;
		if (send.packets == 1) {
			uet_segments_forget(limits, &send);
			return error;
		}
		uet_segments_note_refused(limits, &send);
		/* The error may have been an earlier packet's, by ICMP. */
		uet_socket_drain_errors(sock, parcel->sender);
	}
}

static void lose(struct uet_socket *sock, const struct parcel *parcel)
{
	sock->env->stats.tx_errors +=
		uet_div_up(parcel->len, parcel->packet_len);
}

/* Whether the parcel has a way out. If not, it is lost. */
static bool find_exit(struct uet_socket *sock, struct parcel *parcel)
{
	struct uet_exit *exit = uet_egress_find(&sock->egress, parcel->peer.ip);

	parcel->exit = exit;
	if (uet_unlikely(exit->way == UET_WAY_NONE)) {
		uet_socket_report(sock, &parcel->peer, ENETUNREACH, 0);
		return false;
	}
	if (uet_unlikely(parcel->sender == &sock->mirror))
		return uet_socket_may_mirror(sock, exit);
	return parcel->sender->fd >= 0;
}

/* After the send's nth failure in a row. If not, the failure is reported. */
static bool should_retry(struct uet_socket *sock, const struct parcel *parcel,
			 int error, int nth)
{
	struct uet_socket_errors errors;

	/* The interface's queue dropped it, as a switch might. */
	if (error == ENOBUFS || error == ENOMEM)
		return false;
	errors = uet_socket_drain_errors(sock, parcel->sender);
	if (error == EMSGSIZE && errors.local_mtu) {
		uet_socket_report(sock, &parcel->peer, error, errors.local_mtu);
		return false;
	}
	if (errors.icmp)
		return nth < MAX_ATTEMPTS_AFTER_ICMP;
	if (nth < MAX_ATTEMPTS) {
		uet_egress_refresh(&sock->egress);
		return true;
	}
	/* Only ICMP refuses, and it may have meant another peer. */
	if (error != ECONNREFUSED)
		uet_socket_report(sock, &parcel->peer, error, 0);
	return false;
}

/* False if the socket is full; otherwise the parcel is sent or lost. */
static bool deliver(struct uet_socket *sock, struct parcel *parcel)
{
	for (int failures = 0; parcel->len && find_exit(sock, parcel);) {
		int error = send_some(sock, parcel);

		if (uet_likely(!error)) {
			failures = 0;
		} else if (error != EAGAIN) {
			if (!should_retry(sock, parcel, error, ++failures))
				break;
		} else if (!uet_socket_is_clogged(sock, parcel->sender)) {
			return false;
		} else if (++failures > MAX_ATTEMPTS ||
			   !uet_socket_replace(sock, parcel->sender)) {
			break;
		}
	}
	if (uet_unlikely(parcel->len))
		lose(sock, parcel);
	return true;
}

/* Makes wait_fd wake when the stash can move, and only while there is one. */
static void await_room(struct uet_socket *sock)
{
	struct stashed *first =
		uet_list_first(&sock->stash, struct stashed, link);

	uet_socket_await_room(sock, first ? first->parcel.sender : NULL);
}

static bool is_echo(const struct uet_socket *sock,
		    const struct uet_sender *sender)
{
	return sender != &sock->mirror && !uet_socket_in_block(sock, sender);
}

static void stash(struct uet_socket *sock, struct parcel *parcel)
{
	size_t size = sizeof(struct stashed) + parcel->len;
	struct stashed *entry = NULL;

	/* An echo socket may be on another port by the time it has room. */
	if (sock->stash_bytes + size <= MAX_STASH_BYTES &&
	    !is_echo(sock, parcel->sender))
		entry = sock->env->alloc(sock->env, size);
	if (!entry) {
		lose(sock, parcel);
		return;
	}
	join(sock, parcel);
	memcpy(entry->bytes, parcel->joined, parcel->len);
	entry->size = size;
	entry->parcel = *parcel;
	entry->parcel.joined = entry->bytes;
	entry->parcel.burst = NULL;
	entry->parcel.in_lease = false;
	uet_list_append(&sock->stash, &entry->link);
	parcel->sender->stashed++;
	sock->stash_bytes += size;
	sock->net.tx_blocked = true;
	sock->env->stats.tx_delayed++;
	await_room(sock);
}

void uet_socket_send(struct uet_net *net, const struct uet_net_burst *burst)
{
	struct uet_socket *sock = uet_socket_of(net);
	const struct uet_net_route *route = &burst->route;
	struct parcel parcel = {.sender = uet_socket_sender(sock, route),
				.peer = route->peer,
				.tos = uet_route_tos(route),
				.in_lease = burst->lease,
				.len = burst->len,
				.packet_len = burst->packet_len,
				.burst = burst};

	if (uet_unlikely(route->peer.slot > UINT16_MAX ||
			 uet_ip_family(route->peer.ip) != sock->family)) {
		uet_socket_report(sock, &route->peer, EAFNOSUPPORT, 0);
		lose(sock, &parcel);
		return;
	}
	if (burst->piece_count == 1)
		parcel.joined = burst->pieces[0].base;
	else if (burst->len < burst->piece_count * MIN_GATHERED_PIECE)
		join(sock, &parcel);
	if (uet_socket_in_block(sock, parcel.sender) && parcel.sender->fd >= 0)
		uet_socket_note_send(sock, parcel.sender, burst->packets);
	/* Loss detection counts on order within an entropy value. */
	if (parcel.sender->stashed || !deliver(sock, &parcel))
		stash(sock, &parcel);
	if (sock->bulk.began_ns)
		uet_socket_note_long_burst(sock, burst);
}

static void unstash(struct uet_socket *sock, struct stashed *entry)
{
	sock->stash_bytes -= entry->size;
	entry->parcel.sender->stashed--;
	uet_list_remove(&entry->link);
	uet_free(sock->env, entry);
}

void uet_socket_flush(struct uet_socket *sock)
{
	uet_list_for_each_safe(at, &sock->stash) {
		struct stashed *entry =
			uet_container_of(at, struct stashed, link);

		if (!deliver(sock, &entry->parcel))
			break;
		unstash(sock, entry);
	}
	sock->net.tx_blocked = !uet_list_empty(&sock->stash);
	await_room(sock);
}

void uet_socket_drop_stash(struct uet_socket *sock)
{
	uet_list_for_each_safe(at, &sock->stash)
		unstash(sock, uet_container_of(at, struct stashed, link));
}
