/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Opens and closes the socket backend: its buffers, its share of the
 * descriptors and the options of its receiving socket.
 */
#include "net/socket/socket.h"

#include <errno.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "net/host/netdev.h"
#include "net/host/topo.h"
#include "net/native/native.h"
#include "net/raw_socket.h"
#include "net/setup.h"
#include "net/socket/state.h"

/* One socket carries all mirrored packets, so it gets more than a sender. */
#define MIRROR_SNDBUF (1024 * 1024)
/*
 * Senders may take one in this many of the descriptors that RLIMIT_NOFILE
 * allows.
 */
#define FDS_PER_SENDER 8
/* The same for receiving sockets, and for knocks. */
#define FDS_PER_RECEIVER 6
#define FDS_PER_KNOCK 16

static void socket_prefix(struct uet_net *net,
			  const struct uet_net_route *route,
			  struct uet_net_prefix *prefix)
{
	uet_net_prefix_fill(prefix, &net->addr,
			    uet_socket_sender(uet_socket_of(net), route)->port,
			    &route->peer, uet_slot_port(route->peer.slot));
}

static bool socket_arm(struct uet_net *net)
{
	struct uet_socket *sock = uet_socket_of(net);

	sock->armed = true;
	return uet_socket_watch_all(sock) && !sock->reports.count;
}

void uet_socket_discard(const struct uet_socket *sock, int *fd)
{
	/* A child between fork and exec would keep it in the set. */
	if (*fd >= 0)
		(void) epoll_ctl(sock->net.wait_fd, EPOLL_CTL_DEL, *fd, NULL);
	uet_socket_close_fd(fd);
}

static void socket_forget(struct uet_net *net)
{
	struct uet_socket *sock = uet_socket_of(net);

	uet_socket_close_fd(&net->wait_fd);
	/* The door goes first, so that the slot's next owner finds it free. */
	uet_socket_forget_knocks(sock);
	uet_socket_forget_receivers(sock);
	uet_socket_close_fd(&sock->rx_fd);
	if (sock->trims)
		uet_socket_close_fd(&sock->trims->fd);
	uet_socket_close_pipe(sock);
	uet_fib_close(&sock->egress.fib);
	for (size_t i = 0; i < UET_BLOCK_PORTS; i++)
		uet_socket_close_fd(&sock->block[i].fd);
	for (size_t i = 0; i < sock->echo_count; i++)
		uet_socket_close_fd(&sock->echoes[i].fd);
}

static void socket_close(struct uet_net *net)
{
	struct uet_socket *sock = uet_socket_of(net);

	socket_forget(net);
	uet_socket_end_knocks(sock);
	uet_socket_drop_stash(sock);
	uet_staging_fini(&sock->bulk.staging);
	uet_raw_reader_close(sock->trims);
	uet_free(sock->env, sock->receivers);
	uet_topo_unmap(sock->buffers, UET_SOCKET_BUFFERS_LEN);
	uet_free(sock->env, sock->service);
	uet_free(sock->env, sock->echoes);
	uet_egress_close(&sock->egress);
	uet_free(sock->env, sock);
}

static const struct uet_net_ops socket_ops = {
	.prefix = socket_prefix,
	.send = uet_socket_send,
	.lease = uet_socket_lease,
	.recv = uet_socket_recv,
	.arm = socket_arm,
	.grow = uet_socket_grow,
	.knock = uet_socket_knock,
	.forget = socket_forget,
	.close = socket_close,
};

static int budget_descriptors(struct uet_socket *sock, uint32_t siblings,
			      uint32_t sharers)
{
	struct rlimit limit = {.rlim_cur = 1024};
	uint32_t fds, senders, echoes;

	(void) getrlimit(RLIMIT_NOFILE, &limit);
	fds = UET_MIN(limit.rlim_cur, INT32_MAX);
	sock->fd_ceiling = (int) (fds - fds / 4);
	/* Only the home rail knocks. */
	sock->max_knocks = UET_MIN(fds / (siblings + 1) / FDS_PER_KNOCK + 1,
				   UET_SOCKET_MAX_KNOCKS);
	fds /= sharers;
	sock->max_receivers = UET_MIN(fds / (siblings + 1) / FDS_PER_RECEIVER,
				      UET_SOCKET_MAX_RECEIVERS);
	sock->net.entropy_count = UET_BLOCK_PORTS;
	senders = UET_MAX(fds / FDS_PER_SENDER, 1);
	/* Each further FEP gets less, so that their sum grows slowly. */
	senders = UET_MIN(senders, UET_MAX(senders / (siblings + 1), 2));
	while (sock->net.entropy_count > senders)
		sock->net.entropy_count /= 2;
	if (sock->net.entropy_count < UET_BLOCK_PORTS)
		uet_log(sock->env, UET_LOG_INFO,
			"spraying over %u source ports; `ulimit -n %u` would "
			"allow all %u",
			sock->net.entropy_count,
			UET_BLOCK_PORTS * FDS_PER_SENDER * (siblings + 1) *
				sharers,
			UET_BLOCK_PORTS);
	if (!sock->strict)
		return 0;

	echoes = UET_MIN(fds / 4 + 1, UET_SOCKET_ECHOES);
	sock->echoes = uet_zalloc(sock->env, echoes * sizeof(*sock->echoes));
	if (!sock->echoes)
		return -ENOMEM;
	while (sock->echo_count < echoes)
		sock->echoes[sock->echo_count++].fd = -1;
	return 0;
}

static int ask_for_offloads(struct uet_socket *sock, int fd)
{
	int ret = uet_setup_optional(uet_socket_set(fd, SOL_UDP, UDP_GRO, 1));

	if (ret)
		return ret;
	ret = uet_socket_set(fd, SOL_UDP, UDP_SEGMENT, 0);
	sock->segments |= !ret;
	return uet_setup_optional(ret);
}

/*
 * An option that the kernel lacks is no error: it only costs speed or a
 * congestion signal.
 */
int uet_socket_set_up_receiver(struct uet_socket *sock, int fd)
{
	int ret = uet_socket_size_receiver(fd, sock->rcvbuf,
					   &sock->socket_capacity);

	if (!ret)
		ret = uet_socket_ask_for_errors(sock->family, fd);
	if (!ret)
		ret = uet_setup_optional(uet_socket_set(
			fd, SOL_SOCKET, SO_SNDBUF, MIRROR_SNDBUF));
	if (!ret)
		ret = uet_socket_ask_for_details(sock->family, fd);
	if (!ret && sock->family == AF_INET6)
		ret = uet_setup_optional(
			uet_socket_set(fd, SOL_UDP, UDP_NO_CHECK6_RX, 1));
	if (!ret && sock->offloads)
		ret = ask_for_offloads(sock, fd);
	return ret;
}

static int start_receiving(struct uet_socket *sock,
			   const struct uet_net_config *config)
{
	int ret;

	sock->rcvbuf = uet_socket_wanted_rcvbuf(config);
	sock->offloads = !config->no_offload;
	sock->mirror = (struct uet_sender){
		.fd = sock->rx_fd, .port = uet_slot_port(sock->net.addr.slot)};
	ret = uet_socket_set_up_receiver(sock, sock->rx_fd);
	if (ret)
		return ret;
	sock->net.rx_capacity = sock->socket_capacity;
	if (sock->socket_capacity <
	    UET_MIN(UET_MIB, (size_t) sock->rcvbuf) / 8 * 7)
		uet_log(sock->env, UET_LOG_INFO,
			"the receive buffer holds %u KiB, which limits one "
			"sender's window; raise net.core.rmem_max",
			sock->socket_capacity / 1024);
	return uet_socket_watch_receiver(sock, true);
}

static int fail(const struct uet_socket *sock, int error, const char *step)
{
	char text[UET_SETUP_TEXT_LEN];

	uet_log(sock->env, UET_LOG_WARN, "%s: cannot %s: %s", sock->iface.name,
		step, uet_setup_explain(error, text));
	return error;
}

static int acquire(struct uet_socket *sock, const struct uet_net_config *config)
{
	int ret = uet_egress_open(&sock->egress, sock->env, config);

	if (ret)
		return fail(sock, ret, "follow the kernel's routes");
	ret = budget_descriptors(sock, config->siblings,
				 UET_MAX(config->sharers, 1));
	if (ret)
		return ret;
	sock->buffers = uet_topo_map(&sock->iface, UET_SOCKET_BUFFERS_LEN);
	if (!sock->buffers)
		return fail(sock, -ENOMEM, "map the receive buffers");
	uet_socket_init_inboxes(sock);

	sock->net.wait_fd = epoll_create1(EPOLL_CLOEXEC);
	if (sock->net.wait_fd < 0)
		return fail(sock, -errno, "create an epoll set");
	ret = uet_socket_claim(sock, config);
	if (!ret && !sock->strict && !uet_slot_is_ordinary(sock->net.addr.slot))
		ret = uet_socket_become_service(sock);
	if (ret)
		return ret;
	sock->binds_freely = true;
	ret = start_receiving(sock, config);
	if (ret)
		return fail(sock, ret, "set up the receiving socket");
	ret = uet_socket_open_trims(sock, config);
	return ret ? fail(sock, ret, "listen for trimmed packets") : 0;
}

/* Before Linux 6.2, connect() may choose a route without IP_UNICAST_IF. */
static bool pins_connected_sockets(void)
{
	struct utsname system;

	return !uname(&system) && strverscmp(system.release, "6.2") >= 0;
}

int uet_socket_open(struct uet_env *env, const struct uet_net_config *config,
		    struct uet_net **net)
{
	struct uet_socket *sock = uet_zalloc(env, sizeof(*sock));
	const struct uet_iface *iface = &config->iface;
	int ret;

	if (!sock)
		return -ENOMEM;
	sock->net = (struct uet_net){
		.ops = &socket_ops,
		.max_packet_len = uet_net_max_packet_len(config),
		.max_burst_packets = UET_NET_MAX_BURST_PACKETS,
		.can_mirror = !config->strict,
		.wait_fd = -1,
	};
	uet_net_describe_link(&sock->net, iface);
	sock->env = env;
	sock->iface = *iface;
	sock->family = uet_ip_family(iface->ip);
	sock->strict = config->strict;
	sock->trim_dscps = config->trim_dscps;
	/* IPv6 has no usable address on a link without a carrier. */
	sock->binds_freely = config->further || !iface->link_up;
	sock->pins_connected = pins_connected_sockets();
	sock->rx_fd = -1;
	sock->door_fd = -1;
	sock->bulk.pipe[0] = sock->bulk.pipe[1] = -1;
	for (size_t i = 0; i < UET_BLOCK_PORTS; i++)
		sock->block[i].fd = -1;
	uet_list_init(&sock->stash);

	ret = acquire(sock, config);
	if (ret)
		socket_close(&sock->net);
	else
		*net = &sock->net;
	return ret;
}

static int open_backend(struct uet_env *env,
			const struct uet_net_config *config,
			struct uet_net **net)
{
	int ret;

	if (config->ip_protocol)
		return uet_native_open(env, config, net);
	ret = uet_socket_open(env, config, net);
	/* Under another backend it has no door, as peers would not know of it.
	 */
	if (!ret)
		uet_socket_open_door(uet_socket_of(*net));
	return ret;
}

const struct uet_backend_ops uet_socket_backend = {
	.scan = uet_netdev_scan,
	.max_packet_len = uet_net_max_udp_payload,
	.open = open_backend,
};
