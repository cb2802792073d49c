/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Tells a process that is gone from one that is only stopped. Linux limits the
 * rate of its ICMP errors, but not that of its TCP resets.
 *
 * So a FEP holds a TCP port, its door, where a filter drops every packet. A
 * knock is one SYN to a peer's door. It gets no answer while that process
 * exists, and a reset from its kernel afterwards.
 */
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <linux/tcp.h>

#include "base/hash.h"
#include "net/socket/state.h"

#define FIRST_DOOR_PORT 16384
/* How long a knock waits. The kernel would repeat the SYN after a second. */
#define PATIENCE_NS (500 * UET_MS)
/* The same, while others wait for its descriptor. */
#define HURRIED_NS (100 * UET_MS)

struct knock {
	struct uet_hash_node node; /* in by_peer */
	struct uet_list link;	   /* in `queued` or `sent` */
	struct uet_net_addr peer;
	int fd;		  /* -1 while it is queued */
	uint64_t sent_ns; /* when the SYN left */
};

/* It exists only while there are knocks. */
struct uet_knocker {
	struct uet_hash by_peer; /* all of them */
	struct uet_list queued;	 /* oldest first */
	struct uet_list sent;	 /* oldest first */
	uint32_t sent_count;
	int timer_fd;	 /* wakes a sleeper to give up a knock */
	uint64_t due_ns; /* what it is set to; 0 if it is not */
};

static int open_tcp(const struct uet_socket *sock)
{
	return socket(sock->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
		      0);
}

static bool bind_to(const struct uet_socket *sock, int fd, uint16_t port)
{
	union uet_sockaddr addr;
	socklen_t len = uet_sockaddr_set(&addr, sock->net.addr.ip, port);

	return !bind(fd, &addr.any, len);
}

void uet_socket_open_door(struct uet_socket *sock)
{
	uint32_t slot = sock->net.addr.slot;
	int fd;

	if (sock->strict || sock->egress.further || !uet_slot_is_ordinary(slot))
		return;
	fd = open_tcp(sock);
	if (fd < 0)
		return;
	(void) uet_socket_set(fd, IPPROTO_IP, IP_FREEBIND, 1);
	if (fd >= sock->fd_ceiling || uet_socket_drop_all(fd) ||
	    !bind_to(sock, fd, FIRST_DOOR_PORT + slot) || listen(fd, 0)) {
		uet_log(sock->env, UET_LOG_INFO,
			"cannot hold TCP port %u, so peers may be slow to "
			"learn when this process is gone",
			FIRST_DOOR_PORT + slot);
		close(fd);
		return;
	}
	sock->door_fd = fd;
	sock->net.takes_knocks = true;
}

/* An event without a pointer calls uet_socket_serve_knocks(). */
static bool watch(const struct uet_socket *sock, int fd, uint32_t events)
{
	struct epoll_event event = {.events = events};

	return !epoll_ctl(sock->net.wait_fd, EPOLL_CTL_ADD, fd, &event);
}

static struct knock *first_of(struct uet_list *list)
{
	return uet_list_first(list, struct knock, link);
}

static void end(struct uet_socket *sock, struct knock *knock)
{
	sock->knocker->sent_count -= knock->fd >= 0;
	uet_socket_discard(sock, &knock->fd);
	uet_list_remove(&knock->link);
	uet_hash_remove(&sock->knocker->by_peer, &knock->node);
	uet_free(sock->env, knock);
}

static bool send_syn(struct uet_socket *sock, int fd,
		     const struct uet_net_addr *peer)
{
	union uet_sockaddr door;
	socklen_t len =
		uet_sockaddr_set(&door, peer->ip, FIRST_DOOR_PORT + peer->slot);

	(void) uet_socket_set(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
	return uet_egress_find(&sock->egress, peer->ip)->way != UET_WAY_NONE &&
	       !uet_socket_set_ip(sock->family, fd, IP_RECVERR, IPV6_RECVERR,
				  1) &&
	       bind_to(sock, fd, 0) && syscall(SYS_connect, fd, &door, len) &&
	       errno == EINPROGRESS && watch(sock, fd, EPOLLOUT);
}

/* A knock that cannot be sent is dropped, since the core asks again. */
static void send_queued(struct uet_socket *sock, uint64_t now_ns)
{
	struct uet_knocker *knocker = sock->knocker;
	struct knock *knock;

	while (knocker->sent_count < sock->max_knocks &&
	       (knock = first_of(&knocker->queued))) {
		int fd = open_tcp(sock);

		/* Short of descriptors, it waits for that of another knock. */
		if ((fd < 0 || fd >= sock->fd_ceiling) && knocker->sent_count) {
			uet_socket_discard(sock, &fd);
			return;
		}
		knock->fd = fd;
		knocker->sent_count += fd >= 0;
		if (fd < 0 || !send_syn(sock, fd, &knock->peer)) {
			end(sock, knock);
			continue;
		}
		knock->sent_ns = now_ns;
		uet_list_remove(&knock->link);
		uet_list_append(&knocker->sent, &knock->link);
	}
}

/*
 * A firewall's ICMP error gives ECONNREFUSED too. It is in the queue of errors
 * only from Linux 5.8 on, so a TCP segment must have come as well.
 */
static bool was_reset(int fd)
{
	struct msghdr message = {0};
	struct tcp_info info = {0};
	socklen_t error_len = sizeof(int), info_len = sizeof(info);
	int error = 0;

	return !getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &error_len) &&
	       error == ECONNREFUSED &&
	       syscall(SYS_recvmsg, fd, &message, MSG_ERRQUEUE) < 0 &&
	       !getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &info_len) &&
	       info.tcpi_segs_in;
}

static void take_answers(struct uet_socket *sock)
{
	struct pollfd polls[UET_SOCKET_MAX_KNOCKS];
	struct knock *knocks[UET_SOCKET_MAX_KNOCKS];
	struct timespec no_wait = {0};
	size_t count = 0;

	uet_list_for_each(at, &sock->knocker->sent) {
		knocks[count] = uet_container_of(at, struct knock, link);
		polls[count] = (struct pollfd){knocks[count]->fd, POLLOUT, 0};
		count++;
	}
	if (syscall(SYS_ppoll, polls, count, &no_wait, NULL, 0) <= 0)
		return;
	for (size_t i = 0; i < count; i++) {
		if (!polls[i].revents)
			continue;
		if (was_reset(polls[i].fd))
			uet_reports_add(&sock->reports, UET_NET_GONE,
					&knocks[i]->peer, 0);
		end(sock, knocks[i]);
	}
}

static uint64_t deadline_of(const struct uet_knocker *knocker,
			    const struct knock *knock)
{
	return knock->sent_ns +
	       (uet_list_empty(&knocker->queued) ? PATIENCE_NS : HURRIED_NS);
}

/* Sends what may go, and sets the timer, which also clears its last expiry. */
static void advance(struct uet_socket *sock, uint64_t now_ns)
{
	struct uet_knocker *knocker = sock->knocker;
	struct itimerspec timer = {0};
	struct knock *oldest;

	send_queued(sock, now_ns);
	oldest = first_of(&knocker->sent);
	if (!oldest) {
		uet_socket_end_knocks(sock);
	} else if (knocker->due_ns != deadline_of(knocker, oldest)) {
		knocker->due_ns = deadline_of(knocker, oldest);
		timer.it_value.tv_sec = (time_t) (knocker->due_ns / UET_SEC);
		timer.it_value.tv_nsec = (long) (knocker->due_ns % UET_SEC);
		(void) timerfd_settime(knocker->timer_fd, TFD_TIMER_ABSTIME,
				       &timer, NULL);
	}
}

void uet_socket_serve_knocks(struct uet_socket *sock)
{
	uint64_t now_ns = sock->env->now_ns(sock->env);
	struct knock *knock;

	if (!sock->knocker)
		return;
	take_answers(sock);
	while ((knock = first_of(&sock->knocker->sent)) &&
	       deadline_of(sock->knocker, knock) <= now_ns)
		end(sock, knock);
	advance(sock, now_ns);
}

static bool open_knocker(struct uet_socket *sock)
{
	struct uet_knocker *knocker = uet_zalloc(sock->env, sizeof(*knocker));

	if (!knocker)
		return false;
	uet_hash_init(&knocker->by_peer, sock->env);
	uet_list_init(&knocker->queued);
	uet_list_init(&knocker->sent);
	knocker->timer_fd =
		timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	sock->knocker = knocker;
	if (knocker->timer_fd < 0 || !watch(sock, knocker->timer_fd, EPOLLIN))
		uet_socket_end_knocks(sock);
	return sock->knocker;
}

static void enqueue(struct uet_socket *sock, const struct uet_net_addr *peer)
{
	struct uet_knocker *knocker = sock->knocker;
	uint64_t hash = uet_net_addr_hash(peer, (uintptr_t) knocker);
	struct uet_hash_node *node = NULL;
	struct knock *knock;

	while ((node = uet_hash_next(&knocker->by_peer, hash, node))) {
		knock = uet_container_of(node, struct knock, node);
		if (uet_net_addr_equal(&knock->peer, peer))
			return;
	}
	knock = uet_zalloc(sock->env, sizeof(*knock));
	if (!knock)
		return;
	knock->peer = *peer;
	knock->fd = -1;
	uet_hash_insert(&knocker->by_peer, &knock->node, hash);
	uet_list_append(&knocker->queued, &knock->link);
}

void uet_socket_knock(struct uet_net *net, const struct uet_net_addr *peer)
{
	struct uet_socket *sock = uet_socket_of(net);
	uint64_t now_ns = sock->env->now_ns(sock->env);

	if (sock->strict || !uet_slot_is_ordinary(peer->slot) ||
	    uet_ip_family(peer->ip) != sock->family)
		return;
	/* An owner that polls seldom and never sleeps has not seen the timer.
	 */
	if (sock->knocker && now_ns >= sock->knocker->due_ns)
		uet_socket_serve_knocks(sock);
	if (!sock->knocker && !open_knocker(sock))
		return;
	enqueue(sock, peer);
	advance(sock, now_ns);
}

void uet_socket_forget_knocks(struct uet_socket *sock)
{
	uet_socket_close_fd(&sock->door_fd);
	if (!sock->knocker)
		return;
	uet_socket_close_fd(&sock->knocker->timer_fd);
	uet_list_for_each(at, &sock->knocker->sent)
		uet_socket_close_fd(
			&uet_container_of(at, struct knock, link)->fd);
}

void uet_socket_end_knocks(struct uet_socket *sock)
{
	struct uet_knocker *knocker = sock->knocker;
	struct knock *knock;

	if (!knocker)
		return;
	while ((knock = first_of(&knocker->sent)) ||
	       (knock = first_of(&knocker->queued)))
		end(sock, knock);
	uet_socket_discard(sock, &knocker->timer_fd);
	uet_hash_fini(&knocker->by_peer);
	uet_free(sock->env, knocker);
	sock->knocker = NULL;
}
