/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The verbs backend's `raw` mode, which sends whole UET frames through
 * raw-packet queue pairs. A socket backend lies underneath: it holds the slot's
 * port against other processes and carries the traffic within this host, which
 * a NIC need not loop back.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "net/native/native.h"
#include "net/port_hdr.h"
#include "net/socket/socket.h"
#include "net/verbs/frame.h"
#include "net/verbs/state.h"

#include <linux/if_vlan.h>
#include <linux/sockios.h>

/*
 * Slot 0, and a slot that is not ordinary, may send from any port outside the
 * other slots' blocks.
 */
#define FREE_FIRST_PORT 49152
#define FREE_PORTS 16384
/*
 * The core keeps state for each entropy value and peer, so only this many of
 * those ports are used.
 */
#define FREE_ENTROPY_COUNT 256
#define FREE_PORT_STEP 61
/*
 * The socket backend is polled once in this many polls of the NIC, and in each
 * of the EAGER_KERNEL_POLLS after traffic within this host.
 */
#define POLLS_PER_KERNEL_POLL 1024
#define EAGER_KERNEL_POLLS 65536

/* The verbs backend in `raw` mode. The worker's lock guards it. */
struct raw {
	struct uet_verbs nic;	  /* what both modes have */
	struct uet_frame_end end; /* our addresses, for the headers */
	struct ibv_flow *flow;	  /* the rule that steers our packets to us */
	struct uet_net *kernel;	  /* the socket backend underneath */
	uint32_t eager_polls;	  /* how many more polls include `kernel` */
	uint32_t port_offset;	  /* gives each host other source ports */
	bool has_port_hdr;	  /* its packets do */
	bool strict; /* this and the next are as in uet_net_config */
	struct uet_trim_dscps trim_dscps;
};

static struct raw *raw_of(const struct uet_net *net)
{
	return uet_container_of(net, struct raw, nic.net);
}

static bool is_local(const struct raw *raw, const uint8_t ip[16])
{
	return raw->end.ip_protocol ? uet_native_is_local(raw->kernel, ip)
				    : uet_socket_is_local(raw->kernel, ip);
}

static bool sends_from_block(const struct raw *raw)
{
	return raw->end.addr.slot && uet_slot_is_ordinary(raw->end.addr.slot);
}

static uint16_t source_port(const struct raw *raw,
			    const struct uet_net_route *route)
{
	if (raw->strict && route->reply)
		return route->entropy;
	if (route->mirrored && !raw->strict)
		return uet_slot_port(raw->end.addr.slot);
	if (sends_from_block(raw))
		return uet_slot_block(raw->end.addr.slot) +
		       route->entropy % UET_BLOCK_PORTS;
	return FREE_FIRST_PORT +
	       (raw->port_offset + route->entropy * FREE_PORT_STEP) %
		       FREE_PORTS;
}

static void raw_frame(const struct uet_verbs *nic,
		      const struct uet_net_route *route, uint8_t *header,
		      uint32_t len)
{
	const struct raw *raw = raw_of(&nic->net);
	struct uet_frame frame = {.source_port = source_port(raw, route),
				  .destination_port =
					  uet_slot_port(route->peer.slot),
				  .tos = uet_route_tos(route),
				  .payload_len = len};

	memcpy(frame.peer_ip, route->peer.ip, sizeof(frame.peer_ip));
	if (uet_unlikely(raw->has_port_hdr)) {
		uet_port_hdr_write(header + uet_frame_header_len(&raw->end),
				   raw->end.addr.slot);
		frame.payload_len += UET_PORT_HDR_LEN;
	}
	uet_frame_write(&raw->end, &frame, header);
}

static bool take_udp_hdr(const struct raw *raw, const struct uet_frame *frame,
			 struct uet_net_rx *rx)
{
	const struct uet_net_addr *own = &raw->end.addr;
	uint16_t port = frame->source_port;

	if (frame->destination_port != uet_slot_port(own->slot))
		return false;
	uet_rx_set_source(rx, port, raw->strict, own->slot);
	rx->entropy = raw->strict ? port : port % raw->nic.net.entropy_count;
	uet_net_prefix_fill(&rx->prefix, &rx->peer, port, own,
			    frame->destination_port);
	if (uet_unlikely(rx->len && uet_port_hdr_may_lead(rx)) && !raw->strict)
		uet_port_hdr_remove(rx);
	return true;
}

static bool raw_unpack(const struct uet_verbs *nic, const struct ibv_wc *wc,
		       uint8_t *bytes, struct uet_net_rx *rx)
{
	const struct raw *raw = raw_of(&nic->net);
	struct uet_frame frame;

	if (!uet_frame_parse(&raw->end, bytes, wc->byte_len, &frame))
		return false;
	memcpy(rx->peer.ip, frame.peer_ip, sizeof(rx->peer.ip));
	rx->data = bytes + frame.payload_offset;
	rx->len = rx->packet_len = frame.payload_len;
	uet_rx_set_tos(rx, frame.tos);
	if (raw->end.ip_protocol ? !uet_rx_take_entropy_hdr(rx, &raw->end.addr)
				 : !take_udp_hdr(raw, &frame, rx))
		return false;
	uet_rx_note_trim(rx, &raw->trim_dscps);
	return !frame.cut || rx->event != UET_NET_PACKETS;
}

static void raw_prefix(struct uet_net *net, const struct uet_net_route *route,
		       struct uet_net_prefix *prefix)
{
	struct raw *raw = raw_of(net);

	if (is_local(raw, route->peer.ip)) {
		raw->kernel->ops->prefix(raw->kernel, route, prefix);
		return;
	}
	if (raw->end.ip_protocol) {
		uet_net_prefix_fill_native(
			prefix, &net->addr,
			(uint32_t) source_port(raw, route) << 16, &route->peer);
		return;
	}
	uet_net_prefix_fill(prefix, &net->addr, source_port(raw, route),
			    &route->peer, uet_slot_port(route->peer.slot));
	if (uet_unlikely(raw->has_port_hdr))
		uet_port_hdr_cover(prefix, net->addr.slot);
}

static void raw_send(struct uet_net *net, const struct uet_net_burst *burst)
{
	struct raw *raw = raw_of(net);

	if (is_local(raw, burst->route.peer.ip)) {
		raw->kernel->ops->send(raw->kernel, burst);
		raw->eager_polls = EAGER_KERNEL_POLLS;
	} else {
		uet_verbs_send(net, burst);
	}
	net->tx_blocked |= raw->kernel->tx_blocked;
}

static size_t raw_recv(struct uet_net *net, struct uet_net_rx *rx, size_t max)
{
	struct raw *raw = raw_of(net);
	struct uet_net *kernel = raw->kernel;
	size_t count = 0;
	bool polled = raw->eager_polls || raw->nic.armed ||
		      kernel->tx_blocked ||
		      !(raw->nic.polls % POLLS_PER_KERNEL_POLL);

	if (polled) {
		count = kernel->ops->recv(kernel, rx, (max + 1) / 2);
		raw->eager_polls =
			count ? EAGER_KERNEL_POLLS
			      : raw->eager_polls - !!raw->eager_polls;
	}
	count += uet_verbs_recv(net, rx + count, max - count);
	net->rx_more |= polled && kernel->rx_more;
	net->tx_blocked |= kernel->tx_blocked;
	return count;
}

static bool raw_arm(struct uet_net *net)
{
	struct raw *raw = raw_of(net);

	return uet_verbs_arm(net) && raw->kernel->ops->arm(raw->kernel);
}

static void raw_forget(struct uet_net *net)
{
	struct raw *raw = raw_of(net);

	raw->kernel->ops->forget(raw->kernel);
	uet_verbs_forget(net);
}

static void raw_close(struct uet_net *net)
{
	struct raw *raw = raw_of(net);

	if (raw->flow)
		ibv_destroy_flow(raw->flow);
	uet_verbs_fini(&raw->nic);
	if (raw->kernel)
		raw->kernel->ops->close(raw->kernel);
	uet_free(raw->nic.env, raw);
}

static const struct uet_net_ops raw_ops = {
	.prefix = raw_prefix,
	.send = raw_send,
	.end_loan = uet_verbs_end_loan,
	.recv = raw_recv,
	.arm = raw_arm,
	.forget = raw_forget,
	.close = raw_close,
};

static const struct uet_verbs_mode_ops raw_mode = {
	.qp_type = IBV_QPT_RAW_PACKET,
	.senders = 1,
	.dest_life_ns = 2 * UET_SEC,
	.frame = raw_frame,
	.unpack = raw_unpack,
};

/* A flow rule: its header and then its specifications, back to back. */
struct rule {
	struct ibv_flow_attr attr;
	uint8_t specs[sizeof(struct ibv_flow_spec_eth) +
		      sizeof(struct ibv_flow_spec_ipv6) +
		      sizeof(struct ibv_flow_spec_tcp_udp)];
};

static void add_spec(struct rule *rule, struct ibv_flow_spec *spec,
		     enum ibv_flow_spec_type type, uint16_t size)
{
	spec->hdr.type = type;
	spec->hdr.size = size;
	memcpy(rule->specs + rule->attr.size - sizeof(rule->attr), spec, size);
	rule->attr.size += size;
	rule->attr.num_of_specs++;
	memset(spec, 0, sizeof(*spec));
}

static void add_ip_spec(struct rule *rule, struct ibv_flow_spec *spec,
			const struct uet_frame_end *end)
{
	if (!uet_net_addr_is_ipv4(&end->addr)) {
		memcpy(spec->ipv6.val.dst_ip, end->addr.ip, 16);
		memset(spec->ipv6.mask.dst_ip, 0xff, 16);
		spec->ipv6.val.next_hdr = end->ip_protocol;
		spec->ipv6.mask.next_hdr = end->ip_protocol ? UINT8_MAX : 0;
		add_spec(rule, spec, IBV_FLOW_SPEC_IPV6, sizeof(spec->ipv6));
	} else if (end->ip_protocol) {
		memcpy(&spec->ipv4_ext.val.dst_ip, end->addr.ip + 12, 4);
		spec->ipv4_ext.mask.dst_ip = UINT32_MAX;
		spec->ipv4_ext.val.proto = end->ip_protocol;
		spec->ipv4_ext.mask.proto = UINT8_MAX;
		add_spec(rule, spec, IBV_FLOW_SPEC_IPV4_EXT,
			 sizeof(spec->ipv4_ext));
	} else {
		memcpy(&spec->ipv4.val.dst_ip, end->addr.ip + 12, 4);
		spec->ipv4.mask.dst_ip = UINT32_MAX;
		add_spec(rule, spec, IBV_FLOW_SPEC_IPV4, sizeof(spec->ipv4));
	}
}

/*
 * Takes our MAC address, IP address and port or protocol; the kernel keeps the
 * rest.
 */
static int steer(struct raw *raw)
{
	struct rule rule = {.attr = {.type = IBV_FLOW_ATTR_NORMAL,
				     .size = sizeof(rule.attr),
				     .port = raw->nic.iface.rdma_port}};
	const struct uet_frame_end *end = &raw->end;
	struct ibv_flow_spec spec;

	memset(&spec, 0, sizeof(spec));
	memcpy(spec.eth.val.dst_mac, end->mac, sizeof(end->mac));
	memset(spec.eth.mask.dst_mac, 0xff, sizeof(end->mac));
	spec.eth.val.vlan_tag = htons(end->vlan);
	spec.eth.mask.vlan_tag = htons(end->vlan ? 0xfff : 0);
	add_spec(&rule, &spec, IBV_FLOW_SPEC_ETH, sizeof(spec.eth));
	add_ip_spec(&rule, &spec, end);
	if (!end->ip_protocol) {
		spec.tcp_udp.val.dst_port =
			htons(uet_slot_port(end->addr.slot));
		spec.tcp_udp.mask.dst_port = UINT16_MAX;
		add_spec(&rule, &spec, IBV_FLOW_SPEC_UDP, sizeof(spec.tcp_udp));
	}

	raw->flow = ibv_create_flow(raw->nic.qps->qp, &rule.attr);
	return raw->flow ? 0
			 : uet_verbs_fail(&raw->nic, "add a flow rule", errno);
}

static uint16_t vlan_of(const struct uet_iface *iface)
{
	struct vlan_ioctl_args args = {.cmd = GET_VLAN_VID_CMD};
	int fd;

	/* Asking about any other device would load the VLAN module. */
	if (strncmp(iface->driver, "802.1Q", 6) != 0)
		return 0;
	snprintf(args.device1, sizeof(args.device1), "%s", iface->netdev);
	fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return 0;
	(void) ioctl(fd, SIOCGIFVLAN, &args);
	close(fd);
	return (uint16_t) args.u.VID;
}

/* No switch trims what stays in this host. */
static int open_kernel(struct raw *raw, struct uet_net_config config)
{
	config.trim_dscps = (struct uet_trim_dscps){0};
	return config.ip_protocol
		       ? uet_native_open(raw->nic.env, &config, &raw->kernel)
		       : uet_socket_open(raw->nic.env, &config, &raw->kernel);
}

static int start(struct raw *raw, const struct uet_net_config *config)
{
	struct uet_verbs *nic = &raw->nic;
	int ret;

	if (!uet_iface_has_ip(&nic->iface)) {
		uet_log(nic->env, UET_LOG_WARN,
			"%s is InfiniBand and `raw` mode needs Ethernet; use "
			"FI_UET_VERBS_MODE=ud",
			nic->iface.name);
		return -EOPNOTSUPP;
	}
	ret = open_kernel(raw, *config);
	if (ret)
		return ret;
	nic->net.addr = raw->end.addr = raw->kernel->addr;
	memcpy(raw->end.mac, nic->iface.mac, sizeof(raw->end.mac));
	raw->end.vlan = vlan_of(&nic->iface);
	raw->end.ip_protocol = config->ip_protocol;
	nic->header_len = uet_frame_header_len(&raw->end);
	raw->has_port_hdr =
		!raw->strict && !uet_slot_is_ordinary(raw->end.addr.slot);
	if (raw->has_port_hdr) {
		nic->header_len += UET_PORT_HDR_LEN;
		nic->udp_overhead = UET_PORT_HDR_LEN;
		nic->net.max_packet_len -= UET_PORT_HDR_LEN;
	}
	nic->net.entropy_count =
		sends_from_block(raw) ? UET_BLOCK_PORTS : FREE_ENTROPY_COUNT;
	raw->port_offset = (uint16_t) uet_net_addr_hash(&raw->end.addr, 0);

	ret = uet_verbs_start(nic, UET_FRAME_MAX_ETH_LEN + nic->iface.mtu);
	if (ret)
		return ret;
	ret = uet_verbs_watch(nic, raw->kernel->wait_fd);
	return ret ? uet_verbs_fail(nic, "set up the wait descriptor", ret)
		   : steer(raw);
}

int uet_raw_open(struct uet_env *env, const struct uet_net_config *config,
		 struct uet_net **net)
{
	struct raw *raw = uet_zalloc(env, sizeof(*raw));
	int ret;

	if (!raw)
		return -ENOMEM;
	uet_verbs_init(&raw->nic, env, config, &raw_mode);
	raw->nic.net.ops = &raw_ops;
	raw->nic.net.sees_trims = uet_trim_dscps_are_set(&config->trim_dscps);
	raw->nic.net.can_mirror = !config->strict;
	raw->strict = config->strict;
	raw->trim_dscps = config->trim_dscps;
	ret = start(raw, config);
	if (ret)
		raw_close(&raw->nic.net);
	else
		*net = &raw->nic.net;
	return ret;
}
