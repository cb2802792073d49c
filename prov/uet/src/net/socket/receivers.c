/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Gives the listening port more room than the kernel grants one socket, by
 * adding sockets to it with SO_REUSEPORT. A small BPF program steers packets
 * either all to rx_fd, which is the cheapest to poll, or by their sender over
 * the added sockets. After each switch, the sockets that no longer get packets
 * are emptied first, which keeps the packets of one sender in order.
 *
 * Linux delivers only to sockets that keep SO_REUSEPORT set, and lets a process
 * of the same user join the port if the first socket in its list has it set.
 * That is the oldest socket on IPv6 and the newest on IPv4. So these two are
 * guards: they have it cleared, and are connected so that no packet is theirs.
 */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/sock_diag.h>

#include "net/socket/state.h"

/* How often the core must show that it still wants the room. */
#define LEASE_NS UET_SEC
#define RETRY_NS UET_SEC
/* Large buffers need fewer sockets, and a flood would fill them all. */
#define ENOUGH_BYTES (64 * UET_MIB)
/* Neighbouring hosts start this many sockets apart, to make way for slots. */
#define HOST_STEP 4

/* Places in the kernel's group, which follow the order of binding. */
enum {
	OLDEST,
	SOLE,
	FIRST_SPREAD,
};

/*
 * The sockets of a group that packets are not spread over. Two of them come
 * last: a spare and the newest. From Linux 6.13 on, a socket that connects
 * leaves the group and the last one takes its place, which must be the spare.
 */
#define OVERHEAD (FIRST_SPREAD + 2)

/*
 * How many sockets packets may be spread over. With a prime number, addresses
 * or slots at any regular distance take the sockets in turn.
 */
static const uint8_t widths[] = {UET_SOCKET_MAX_RECEIVERS - OVERHEAD, 13, 7, 5};

struct uet_receivers {
	/* By place. That of SOLE is unused, as that socket is `mirror`. */
	struct uet_sender sockets[UET_SOCKET_MAX_RECEIVERS];
	uint32_t width; /* one of `widths` */
	uint32_t turn;	/* the place that was read last */
	/* A bit for each place that gets no packets but may still hold some. */
	uint32_t stale;
	uint32_t ready; /* and for each other that is known to hold some */
	bool spreading; /* packets are not steered to rx_fd */
	bool lapsed;	/* the lease has ended, and was not renewed yet */
	uint64_t lease_end_ns; /* while spreading */
};

static uint32_t bit(uint32_t place)
{
	return UINT32_C(1) << place;
}

static uint32_t spread_places(const struct uet_receivers *group)
{
	return (bit(group->width) - 1) << FIRST_SPREAD;
}

static void note_state(struct uet_socket *sock)
{
	sock->reads_group =
		sock->receivers->spreading || sock->receivers->stale;
}

static bool attach(int fd, struct sock_filter *code, size_t len)
{
	struct sock_fprog program = {len, code};

	return !setsockopt(fd, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program,
			   sizeof(program));
}

static bool steer_to_sole(int fd)
{
	struct sock_filter code = BPF_STMT(BPF_RET | BPF_K, SOLE);

	return attach(fd, &code, 1);
}

#define IN_IP_HDR(offset) ((uint32_t) (SKF_NET_OFF + (offset)))
#define ADD_WORD(offset)                                               \
	BPF_STMT(BPF_MISC | BPF_TAX, 0),                               \
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, IN_IP_HDR(offset)), \
		BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, HOST_STEP),        \
		BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0)
/* Mirrored packets come from below the blocks, with a port for each slot. */
#define PORT_TO_SLOT                                                     \
	BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, UET_BLOCK_FIRST_PORT, 0, 1), \
		BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, UET_BLOCK_PORTS)
#define RETURN_PLACE(width)                                        \
	BPF_STMT(BPF_ALU | BPF_MOD | BPF_K, width),                \
		BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, FIRST_SPREAD), \
		BPF_STMT(BPF_RET | BPF_A, 0)

/*
 * The sender's address and slot choose the socket. If its source ports did, we
 * would read its packets out of order, and it would take some for lost.
 */
static bool steer_by_source(const struct uet_socket *sock)
{
	struct sock_filter ipv4[] = {
		BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, IN_IP_HDR(0)),
		BPF_STMT(BPF_LD | BPF_H | BPF_IND, IN_IP_HDR(0)),
		PORT_TO_SLOT,
		ADD_WORD(12),
		RETURN_PLACE(sock->receivers->width),
	};
	struct sock_filter ipv6[] = {
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, IN_IP_HDR(UET_IPV6_HDR_LEN)),
		PORT_TO_SLOT,
		ADD_WORD(8),
		ADD_WORD(12),
		ADD_WORD(16),
		ADD_WORD(20),
		RETURN_PLACE(sock->receivers->width),
	};

	return sock->family == AF_INET
		       ? attach(sock->rx_fd, ipv4, UET_COUNT_OF(ipv4))
		       : attach(sock->rx_fd, ipv6, UET_COUNT_OF(ipv6));
}

static bool allow_joining(int fd, bool allowed)
{
	return !uet_socket_set(fd, SOL_SOCKET, SO_REUSEPORT, allowed);
}

static bool join(const struct uet_socket *sock, int fd)
{
	union uet_sockaddr addr;
	socklen_t len =
		uet_sockaddr_set(&addr, sock->net.addr.ip, sock->mirror.port);

	return allow_joining(fd, true) && !bind(fd, &addr.any, len);
}

static bool make_guard(const struct uet_socket *sock, int fd)
{
	union uet_sockaddr nobody;
	socklen_t len =
		uet_sockaddr_set(&nobody, sock->net.addr.ip, UET_DISCARD_PORT);

	return !syscall(SYS_connect, fd, &nobody, len) &&
	       allow_joining(fd, false);
}

static bool watch(const struct uet_socket *sock, int operation,
		  struct uet_sender *receiver)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = receiver};

	return !epoll_ctl(sock->net.wait_fd, operation, receiver->fd, &event);
}

static void close_from(const struct uet_socket *sock,
		       struct uet_receivers *group, uint32_t place)
{
	for (; place < UET_SOCKET_MAX_RECEIVERS; place++)
		uet_socket_discard(sock, &group->sockets[place].fd);
}

/* Opens what the descriptors allow, unbound. Returns the width, or 0. */
static uint32_t open_sockets(struct uet_socket *sock,
			     struct uet_receivers *group)
{
	uint32_t wanted = UET_MAX(ENOUGH_BYTES / sock->socket_capacity,
				  widths[UET_COUNT_OF(widths) - 1]);
	uint32_t most = UET_MIN(wanted + OVERHEAD, sock->max_receivers), count;

	for (count = SOLE; count < most; count++) {
		struct uet_sender *receiver = &group->sockets[count];

		receiver->fd = uet_socket_open_unbound(sock);
		if (receiver->fd < 0 || receiver->fd >= sock->fd_ceiling ||
		    uet_socket_set_up_receiver(sock, receiver->fd) ||
		    !watch(sock, EPOLL_CTL_ADD, receiver))
			break;
	}
	for (size_t i = 0; i < UET_COUNT_OF(widths); i++) {
		if (widths[i] + (uint32_t) OVERHEAD <= count) {
			close_from(sock, group, widths[i] + OVERHEAD);
			return widths[i];
		}
	}
	return 0;
}

/* Steering starts with the second socket, so that no source moves twice. */
static bool bind_sockets(const struct uet_socket *sock,
			 const struct uet_receivers *group)
{
	uint32_t newest = group->width + OVERHEAD - 1;
	bool bound = allow_joining(sock->rx_fd, true) &&
		     join(sock, group->sockets[SOLE].fd) &&
		     steer_to_sole(sock->rx_fd);

	for (uint32_t place = FIRST_SPREAD; bound && place <= newest; place++)
		bound = join(sock, group->sockets[place].fd);
	return bound && make_guard(sock, group->sockets[newest].fd) &&
	       make_guard(sock, sock->rx_fd);
}

/* The first socket has become a guard, so the second takes over its work. */
static void hand_over(struct uet_socket *sock, struct uet_receivers *group)
{
	struct uet_sender *sole = &group->sockets[SOLE];

	uet_socket_watch_receiver(sock, false);
	watch(sock, EPOLL_CTL_DEL, sole);
	group->sockets[OLDEST] = sock->mirror;
	watch(sock, EPOLL_CTL_ADD, &group->sockets[OLDEST]);
	sock->rx_fd = sock->mirror.fd = sole->fd;
	sock->mirror.tos = 0;
	sock->mirror.kernel_drops = 0;
	sole->fd = -1;
	group->stale = bit(OLDEST);
	sock->receivers = group;
}

static bool open_group(struct uet_socket *sock)
{
	struct uet_receivers *group = uet_zalloc(sock->env, sizeof(*group));

	if (!group)
		return false;
	for (size_t i = 0; i < UET_SOCKET_MAX_RECEIVERS; i++)
		group->sockets[i].fd = -1;
	group->width = open_sockets(sock, group);
	if (group->width && bind_sockets(sock, group)) {
		hand_over(sock, group);
		return true;
	}
	close_from(sock, group, SOLE);
	allow_joining(sock->rx_fd, false);
	uet_free(sock->env, group);
	return false;
}

static void start_spreading(struct uet_socket *sock)
{
	uint64_t now_ns = sock->env->now_ns(sock->env);

	if (now_ns < sock->next_growth_ns)
		return;
	if (!(sock->receivers || open_group(sock)) || !steer_by_source(sock)) {
		if (!sock->next_growth_ns)
			uet_log(sock->env, UET_LOG_INFO,
				"cannot add receiving sockets for now, so many "
				"senders get small windows; check `ulimit -n`");
		sock->next_growth_ns = now_ns + RETRY_NS;
	} else {
		sock->receivers->spreading = true;
		sock->receivers->stale |= bit(SOLE);
		sock->receivers->lease_end_ns = now_ns + LEASE_NS;
	}
	if (sock->receivers) {
		/* A packet may be on its way to rx_fd at this moment. */
		uet_socket_watch_all(sock);
		note_state(sock);
	}
}

void uet_socket_grow(struct uet_net *net, uint64_t capacity)
{
	struct uet_socket *sock = uet_socket_of(net);
	struct uet_receivers *group;
	uint64_t limit;

	if (capacity <= net->rx_capacity || !sock->socket_capacity)
		return;
	/* What the last switch left behind must be read before the next. */
	if (!sock->reads_group)
		start_spreading(sock);
	group = sock->receivers;
	if (!group || !group->spreading)
		return;
	limit = (uint64_t) sock->socket_capacity * group->width /
		uet_net_unevenness(capacity);
	net->rx_capacity = UET_MIN(capacity, limit);
	group->lapsed = false;
}

void uet_socket_review_lease(struct uet_socket *sock, uint64_t now_ns)
{
	struct uet_receivers *group = sock->receivers;

	if (!group->spreading)
		return;
	if (now_ns >= group->lease_end_ns && !group->lapsed) {
		/* A core that still wants more asks for it in this pass. */
		sock->net.rx_capacity = sock->socket_capacity;
		group->lapsed = true;
		group->lease_end_ns = now_ns + LEASE_NS;
	} else if (group->lapsed && !group->stale) {
		group->lapsed = false;
		if (!steer_to_sole(sock->rx_fd))
			return;
		group->spreading = false;
		group->stale = spread_places(group);
		group->ready = 0;
		sock->net.rx_more = true;
	}
}

static uint32_t place_of(const struct uet_socket *sock,
			 const struct uet_sender *receiver)
{
	return receiver == &sock->mirror ? SOLE
					 : receiver - sock->receivers->sockets;
}

void uet_socket_note_readable(struct uet_socket *sock,
			      const struct uet_sender *receiver)
{
	struct uet_receivers *group = sock->receivers;
	uint32_t mask = bit(place_of(sock, receiver));

	if (!group->spreading && receiver == &sock->mirror)
		return;
	if (group->spreading && (mask & spread_places(group)))
		group->ready |= mask;
	else
		group->stale |= mask;
	note_state(sock);
}

struct uet_sender *uet_socket_next_receiver(struct uet_socket *sock)
{
	struct uet_receivers *group = sock->receivers;
	uint32_t later = group->ready & ~(bit(group->turn + 1) - 1), place;

	if (group->stale) {
		place = __builtin_ctz(group->stale);
	} else if (group->ready) {
		place = group->turn =
			__builtin_ctz(later ? later : group->ready);
	} else {
		return NULL;
	}
	return place == SOLE ? &sock->mirror : &group->sockets[place];
}

/* Only a later packet tells of drops, and this socket will get none. */
static void count_last_drops(struct uet_socket *sock,
			     struct uet_sender *receiver)
{
	uint32_t info[SK_MEMINFO_VARS] = {0};
	socklen_t len = sizeof(info);

	if (!getsockopt(receiver->fd, SOL_SOCKET, SO_MEMINFO, info, &len))
		uet_socket_count_drops(sock, receiver, info[SK_MEMINFO_DROPS]);
}

void uet_socket_note_empty(struct uet_socket *sock, struct uet_sender *receiver)
{
	struct uet_receivers *group = sock->receivers;
	uint32_t mask = bit(place_of(sock, receiver));

	if (group->stale & mask)
		count_last_drops(sock, receiver);
	group->stale &= ~mask;
	group->ready &= ~mask;
	note_state(sock);
}

bool uet_socket_group_has_more(const struct uet_socket *sock)
{
	const struct uet_receivers *group = sock->receivers;

	return group->stale || group->ready || !group->spreading;
}

void uet_socket_forget_receivers(struct uet_socket *sock)
{
	for (size_t i = 0; sock->receivers && i < UET_SOCKET_MAX_RECEIVERS; i++)
		uet_socket_close_fd(&sock->receivers->sockets[i].fd);
}
