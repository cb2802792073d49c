/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens and closes the native encapsulation's sockets, and receives. */
#include "net/native/native.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/un.h>

#include "net/native/state.h"
#include "net/setup.h"

#define ENTROPY_COUNT 256
#define POLLS_PER_ERROR_CHECK 256

static void native_prefix(struct uet_net *net,
			  const struct uet_net_route *route,
			  struct uet_net_prefix *prefix)
{
	uet_net_prefix_fill_native(
		prefix, &net->addr,
		(uint32_t) uet_native_entropy(uet_native_of(net), route) << 16,
		&route->peer);
}

static size_t read_packets(struct uet_native *native, struct uet_net_rx *rx,
			   size_t max)
{
	size_t count = uet_raw_read(native->reader, rx, max), kept = 0;

	for (size_t i = 0; i < count; i++) {
		if (!uet_rx_take_entropy_hdr(&rx[i], &native->net.addr)) {
			native->env->stats.drop_malformed++;
			continue;
		}
		uet_rx_note_trim(&rx[i], &native->trim_dscps);
		rx[kept++] = rx[i];
	}
	return kept;
}

static size_t native_recv(struct uet_net *net, struct uet_net_rx *rx,
			  size_t max)
{
	struct uet_native *native = uet_native_of(net);
	size_t count;

	if (net->tx_blocked)
		uet_native_flush(native);
	count = read_packets(native, rx,
			     uet_reports_leave(&native->reports, max));
	/* If no packet ended the sleep, an error may have. */
	if (!(++native->polls % POLLS_PER_ERROR_CHECK) ||
	    (native->armed && !count))
		uet_native_drain_errors(native);
	native->armed = false;
	count += uet_reports_take(&native->reports, rx + count, max - count);
	net->rx_more = native->reader->has_more || native->reports.count;
	return count;
}

static bool native_arm(struct uet_net *net)
{
	struct uet_native *native = uet_native_of(net);

	native->armed = true;
	return !native->reports.count;
}

static void native_forget(struct uet_net *net)
{
	struct uet_native *native = uet_native_of(net);

	uet_socket_close_fd(&net->wait_fd);
	uet_socket_close_fd(&native->tx_fd);
	if (native->reader)
		uet_socket_close_fd(&native->reader->fd);
	uet_socket_close_fd(&native->claim_fd);
	uet_fib_close(&native->egress.fib);
}

static void native_close(struct uet_net *net)
{
	struct uet_native *native = uet_native_of(net);

	native_forget(net);
	uet_native_drop_stash(native);
	uet_raw_reader_close(native->reader);
	uet_egress_close(&native->egress);
	uet_free(native->env, native);
}

static const struct uet_net_ops native_ops = {
	.prefix = native_prefix,
	.send = uet_native_send,
	.recv = native_recv,
	.arm = native_arm,
	.forget = native_forget,
	.close = native_close,
};

bool uet_native_is_local(struct uet_net *net, const uint8_t ip[16])
{
	return uet_egress_find(&uet_native_of(net)->egress, ip)->way ==
	       UET_WAY_LOCAL;
}

/*
 * Every raw socket of an address gets every packet, so two FEPs there would
 * both answer. An abstract Unix socket's name is unique in its network.
 */
static int claim_address(struct uet_native *native)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	char ip[INET6_ADDRSTRLEN];
	int len = snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1,
			   "uet-native.%u.%s", native->protocol,
			   uet_ip_text(native->iface.ip, ip));

	native->claim_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (native->claim_fd < 0 ||
	    bind(native->claim_fd, (const struct sockaddr *) &name,
		 offsetof(struct sockaddr_un, sun_path) + 1 + len))
		return -errno;
	return 0;
}

static int acquire(struct uet_native *native,
		   const struct uet_net_config *config)
{
	const struct uet_raw_choice choice = {.protocol = native->protocol,
					      .max_len = config->iface.mtu};
	struct epoll_event event = {.events = EPOLLIN};
	int ret = uet_egress_open(&native->egress, native->env, config);

	if (!ret)
		ret = uet_raw_reader_open(native->env, config, &choice,
					  &native->reader);
	if (!ret)
		ret = claim_address(native);
	if (ret)
		return ret;
	native->net.rx_capacity = native->reader->capacity;
	native->net.wait_fd = epoll_create1(EPOLL_CLOEXEC);
	if (native->net.wait_fd < 0 ||
	    epoll_ctl(native->net.wait_fd, EPOLL_CTL_ADD, native->reader->fd,
		      &event))
		return -errno;
	return uet_native_open_sender(native);
}

static void explain(const struct uet_native *native, int error)
{
	char text[UET_SETUP_TEXT_LEN], ip[INET6_ADDRSTRLEN];
	const char *cure = "";

	if (error == -EPERM || error == -EACCES)
		cure = "; " UET_RAW_CURE;
	else if (error == -EADDRINUSE)
		cure = "; an address serves one process, so give each its own";
	uet_log(native->env, UET_LOG_WARN,
		"cannot use FI_UET_ENCAP=ip on %s: %s%s",
		uet_ip_text(native->iface.ip, ip),
		uet_setup_explain(error, text), cure);
}

int uet_native_open(struct uet_env *env, const struct uet_net_config *config,
		    struct uet_net **net)
{
	struct uet_native *native = uet_zalloc(env, sizeof(*native));
	int ret;

	if (!native)
		return -ENOMEM;
	native->net = (struct uet_net){
		.ops = &native_ops,
		.addr.slot = UET_NET_SLOT_NATIVE,
		.max_packet_len = uet_net_max_packet_len(config),
		.max_burst_packets = UET_NET_MAX_BURST_PACKETS,
		.entropy_count = ENTROPY_COUNT,
		.sees_trims = uet_trim_dscps_are_set(&config->trim_dscps),
		.wait_fd = -1,
	};
	uet_net_describe_link(&native->net, &config->iface);
	native->env = env;
	native->iface = config->iface;
	native->protocol = config->ip_protocol;
	native->trim_dscps = config->trim_dscps;
	native->first_entropy =
		(uint16_t) uet_net_addr_hash(&native->net.addr, 0);
	native->claim_fd = native->tx_fd = -1;
	uet_list_init(&native->stash);

	ret = acquire(native, config);
	if (ret) {
		explain(native, ret);
		native_close(&native->net);
		return ret;
	}
	*net = &native->net;
	return 0;
}
