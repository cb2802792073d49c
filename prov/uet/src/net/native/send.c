/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The send side of the native encapsulation. The kernel segments only UDP and
 * TCP, so each packet of a burst is a message of its own.
 */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "net/envelope.h"
#include "net/native/state.h"
#include "wire/bytes.h"

#define MAX_STASH_BYTES UET_MIB
#define MAX_ERRORS_AT_ONCE 16
/* A send can fail with the ICMP error that an earlier packet drew. */
#define MAX_ATTEMPTS 8

/* The packets of a burst that the kernel has not taken yet. */
struct parcel {
	struct uet_net_route route;
	struct uet_net_piece rest;
	uint32_t packet_len;
};

struct stashed {
	struct uet_list link;
	struct parcel parcel;
	size_t size;
	uint8_t bytes[];
};

static int watch_sender(const struct uet_native *native, int operation, int fd)
{
	struct epoll_event event = {.events = native->net.tx_blocked ? EPOLLOUT
								     : 0};

	return epoll_ctl(native->net.wait_fd, operation, fd, &event) ? -errno
								     : 0;
}

int uet_native_open_sender(struct uet_native *native)
{
	int fd = uet_raw_socket_open(&native->iface, native->protocol, NULL);
	int ret;

	if (fd < 0)
		return fd;
	ret = uet_socket_drop_all(fd)
		      ? -errno
		      : uet_socket_ask_for_errors(native->reader->family, fd);
	if (!ret)
		ret = watch_sender(native, EPOLL_CTL_ADD, fd);
	if (ret) {
		close(fd);
		return ret;
	}
	if (native->tx_fd >= 0)
		watch_sender(native, EPOLL_CTL_DEL, native->tx_fd);
	uet_socket_close_fd(&native->tx_fd);
	native->tx_fd = fd;
	native->neighbours = 0;
	return 0;
}

static void report(struct uet_native *native, const struct uet_net_addr *peer,
		   int error)
{
	char text[UET_NET_ADDR_TEXT_LEN];

	/* So IPv4 and IPv6 say that a host has no socket for the protocol. */
	if (error == ENOPROTOOPT || error == EPROTO) {
		uet_reports_add(&native->reports, UET_NET_REFUSED, peer, 0);
		return;
	}
	uet_reports_add(&native->reports,
			error == EMSGSIZE ? UET_NET_TOO_BIG
					  : UET_NET_UNREACHABLE,
			peer, 0);
	if (native->warned)
		return;
	native->warned = true;
	uet_log(native->env, UET_LOG_WARN,
		"packets from %s to %s are lost: %s; check the routes and "
		"FI_UET_MTU, and that firewalls pass IP protocol %u",
		native->iface.name, uet_net_addr_text(peer, text),
		strerror(error), native->protocol);
}

bool uet_native_drain_errors(struct uet_native *native)
{
	struct uet_net_addr peer = {.slot = UET_NET_SLOT_NATIVE};
	socklen_t len = sizeof(int);
	struct uet_socket_error error;
	bool found = false;
	int pending;

	for (int i = 0; i < MAX_ERRORS_AT_ONCE &&
			uet_socket_next_error(native->tx_fd, &error);
	     i++) {
		if (error.report.ee_origin != SO_EE_ORIGIN_ICMP &&
		    error.report.ee_origin != SO_EE_ORIGIN_ICMP6)
			continue;
		uet_sockaddr_get(&error.to, peer.ip);
		report(native, &peer, (int) error.report.ee_errno);
		found = true;
	}
	/* An error whose report was dropped must be cleared too. */
	(void) getsockopt(native->tx_fd, SOL_SOCKET, SO_ERROR, &pending, &len);
	return found;
}

/* Returns 0 if the kernel has taken any packet, or else an errno. */
static int send_some(struct uet_native *native, struct parcel *parcel,
		     const struct uet_exit *exit)
{
	struct mmsghdr messages[UET_NET_MAX_BURST_PACKETS];
	struct iovec iov[UET_NET_MAX_BURST_PACKETS][2];
	struct uet_net_piece *rest = &parcel->rest;
	uint8_t header[UET_ENTROPY_HDR_LEN] = {0};
	struct uet_envelope envelope;
	unsigned int count = 0;
	size_t taken;
	long sent;

	uet_put_be16(header, uet_native_entropy(native, &parcel->route));
	uet_envelope_begin(&envelope, exit->ip, 0);
	uet_envelope_add_tos(&envelope, native->reader->family,
			     uet_route_tos(&parcel->route));
	if (exit->way == UET_WAY_PINNED)
		uet_envelope_add_interface(&envelope, native->iface.ip,
					   exit->ifindex);
	for (size_t at = 0; at < rest->len; at += parcel->packet_len, count++) {
		iov[count][0] = (struct iovec){header, sizeof(header)};
		iov[count][1] = (struct iovec){
			(void *) (rest->base + at),
			UET_MIN(parcel->packet_len, rest->len - at)};
		messages[count].msg_hdr = envelope.message;
		messages[count].msg_hdr.msg_iov = iov[count];
		messages[count].msg_hdr.msg_iovlen = 2;
	}
	native->neighbours |= exit->neighbours;
	sent = syscall(SYS_sendmmsg, native->tx_fd, messages, count, 0);
	if (sent < 0)
		return errno;
	taken = UET_MIN((size_t) sent * parcel->packet_len, rest->len);
	*rest = (struct uet_net_piece){rest->base + taken, rest->len - taken};
	return 0;
}

static void lose(struct uet_native *native, const struct parcel *parcel)
{
	native->env->stats.tx_errors +=
		uet_div_up(parcel->rest.len, parcel->packet_len);
}

/*
 * The kernel holds the packets for a dead neighbour for seconds, and counts
 * them against the socket. They stay with the old one if it is replaced.
 */
static bool unclog(struct uet_native *native)
{
	return native->neighbours &&
	       (native->neighbours &
		uet_fib_awaited_neighbours(&native->egress.fib)) &&
	       !uet_native_open_sender(native);
}

/* False if the socket is full; otherwise the parcel is sent or lost. */
static bool deliver(struct uet_native *native, struct parcel *parcel)
{
	const struct uet_net_addr *peer = &parcel->route.peer;

	for (int failures = 0; parcel->rest.len && failures < MAX_ATTEMPTS;) {
		const struct uet_exit *exit =
			uet_egress_find(&native->egress, peer->ip);
		int error = exit->way == UET_WAY_NONE
				    ? ENETUNREACH
				    : send_some(native, parcel, exit);

		failures = error ? failures + 1 : 0;
		if (error == EAGAIN && !unclog(native))
			return false;
		/* The interface's queue dropped it, as a switch might. */
		if (error == ENOBUFS || error == ENOMEM)
			break;
		if (error && error != EAGAIN &&
		    !uet_native_drain_errors(native) && failures > 1) {
			report(native, peer, error);
			break;
		}
	}
	lose(native, parcel);
	return true;
}

static void note_stash(struct uet_native *native)
{
	bool blocked = !uet_list_empty(&native->stash);

	if (blocked == native->net.tx_blocked)
		return;
	native->net.tx_blocked = blocked;
	watch_sender(native, EPOLL_CTL_MOD, native->tx_fd);
}

static void stash(struct uet_native *native, const struct parcel *parcel)
{
	size_t size = sizeof(struct stashed) + parcel->rest.len;
	struct stashed *entry = native->stash_bytes + size <= MAX_STASH_BYTES
					? native->env->alloc(native->env, size)
					: NULL;

	if (!entry) {
		lose(native, parcel);
		return;
	}
	entry->size = size;
	entry->parcel = *parcel;
	entry->parcel.rest.base =
		memcpy(entry->bytes, parcel->rest.base, parcel->rest.len);
	uet_list_append(&native->stash, &entry->link);
	native->stash_bytes += size;
	native->env->stats.tx_delayed++;
	note_stash(native);
}

void uet_native_send(struct uet_net *net, const struct uet_net_burst *burst)
{
	struct uet_native *native = uet_native_of(net);
	struct parcel parcel = {burst->route, burst->pieces[0],
				burst->packet_len};

	if (burst->piece_count > 1) {
		uet_net_burst_copy(burst, 0, native->stage, burst->len);
		parcel.rest = (struct uet_net_piece){native->stage, burst->len};
	}
	if (net->tx_blocked || !deliver(native, &parcel))
		stash(native, &parcel);
}

static void unstash(struct uet_native *native, struct stashed *entry)
{
	native->stash_bytes -= entry->size;
	uet_list_remove(&entry->link);
	uet_free(native->env, entry);
}

void uet_native_flush(struct uet_native *native)
{
	struct stashed *entry;

	while ((entry = uet_list_first(&native->stash, struct stashed, link)) &&
	       deliver(native, &entry->parcel))
		unstash(native, entry);
	note_stash(native);
}

void uet_native_drop_stash(struct uet_native *native)
{
	uet_list_for_each_safe(at, &native->stash)
		unstash(native, uet_container_of(at, struct stashed, link));
}
