/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The verbs backend's `ud` mode, which puts UET packets inside UD sends. A
 * receiver sees neither the UDP source port nor a queue pair that it could
 * answer, so eight bytes go ahead of each packet: entropy (16 bits), version
 * (16) and the sender's receiving QP number (32). On EFA it does not see the
 * sender's address either, which then follows.
 */
#include <errno.h>

#include "net/verbs/state.h"
#include "net/verbs/verbs.h"
#include "wire/bytes.h"

#define HDR_VERSION 1
#define ENTROPY_COUNT 64
#define GRH_LEN 40

static void ud_frame(const struct uet_verbs *nic,
		     const struct uet_net_route *route, uint8_t *header,
		     uint32_t len)
{
	uet_put_be16(header, route->entropy);
	uet_put_be16(header + 2, HDR_VERSION);
	uet_put_be32(header + 4, nic->qps->qp->qp_num);
	if (nic->iface.link_layer == UET_LINK_OTHER)
		memcpy(header + UET_UD_HDR_LEN, nic->iface.ip,
		       sizeof(nic->iface.ip));
}

/* With no UDP header of ours to cover, QP numbers stand in for the ports. */
static void fill_prefix(struct uet_net_prefix *prefix,
			const struct uet_net_addr *from,
			const struct uet_net_addr *to)
{
	uet_net_prefix_fill(prefix, from, (uint16_t) from->slot, to,
			    (uint16_t) to->slot);
}

static bool read_grh(const struct uet_verbs *nic, const struct ibv_wc *wc,
		     const uint8_t *grh, struct uet_net_rx *rx)
{
	const uint8_t *ipv4 = grh + GRH_LEN - UET_IPV4_HDR_LEN;

	if (nic->iface.link_layer == UET_LINK_OTHER) {
		memcpy(rx->peer.ip, grh + GRH_LEN + UET_UD_HDR_LEN, 16);
		uet_rx_set_tos(rx, 0);
		return true;
	}
	if (nic->iface.link_layer == UET_LINK_INFINIBAND) {
		memcpy(rx->peer.ip, grh + 8, 16);
		uet_put_be16(rx->peer.ip + UET_IB_LID_AT, wc->slid);
		uet_rx_set_tos(rx, 0);
	} else if (uet_net_addr_is_ipv4(&nic->net.addr)) {
		uet_ip_from_ipv4(rx->peer.ip, ipv4 + 12);
		uet_rx_set_tos(rx, ipv4[1]);
	} else {
		memcpy(rx->peer.ip, grh + 8, 16);
		uet_rx_set_tos(rx, uet_get_be16(grh) >> 4);
	}
	return wc->wc_flags & IBV_WC_GRH;
}

static bool ud_unpack(const struct uet_verbs *nic, const struct ibv_wc *wc,
		      uint8_t *bytes, struct uet_net_rx *rx)
{
	uint8_t *header = bytes + GRH_LEN;

	if (wc->byte_len <= GRH_LEN + nic->header_len ||
	    uet_get_be16(header + 2) != HDR_VERSION ||
	    !read_grh(nic, wc, bytes, rx))
		return false;
	rx->entropy = uet_get_be16(header) % ENTROPY_COUNT;
	rx->peer.slot = UET_NET_SLOT_IS_QP | uet_get_be24(header + 5);
	rx->mirrored = false;
	rx->data = header + nic->header_len;
	rx->len = wc->byte_len - GRH_LEN - nic->header_len;
	fill_prefix(&rx->prefix, &rx->peer, &nic->net.addr);
	return true;
}

static void ud_prefix(struct uet_net *net, const struct uet_net_route *route,
		      struct uet_net_prefix *prefix)
{
	fill_prefix(prefix, &net->addr, &route->peer);
}

static void ud_close(struct uet_net *net)
{
	struct uet_verbs *nic = uet_verbs_of(net);

	uet_verbs_fini(nic);
	uet_free(nic->env, nic);
}

static const struct uet_net_ops ud_ops = {
	.prefix = ud_prefix,
	.send = uet_verbs_send,
	.end_loan = uet_verbs_end_loan,
	.recv = uet_verbs_recv,
	.arm = uet_verbs_arm,
	.forget = uet_verbs_forget,
	.close = ud_close,
};

/* Some drivers take the source port from the flow label, some from the QP. */
static const struct uet_verbs_mode_ops ud_mode = {
	.qp_type = IBV_QPT_UD,
	.senders = UET_VERBS_MAX_SENDERS,
	.dest_life_ns = 60 * UET_SEC,
	.frame = ud_frame,
	.unpack = ud_unpack,
};

int uet_ud_open(struct uet_env *env, const struct uet_net_config *config,
		struct uet_net **net)
{
	struct uet_verbs *nic;
	int ret;

	if (config->strict) {
		uet_log(env, UET_LOG_WARN,
			"FI_UET_STRICT needs UET on the wire, and `ud` mode "
			"talks only to itself; use FI_UET_VERBS_MODE=raw or "
			"FI_UET_BACKEND=socket");
		return -EINVAL;
	}
	nic = uet_zalloc(env, sizeof(*nic));
	if (!nic)
		return -ENOMEM;
	uet_verbs_init(nic, env, config, &ud_mode);
	nic->net.ops = &ud_ops;
	nic->net.entropy_count = ENTROPY_COUNT;
	nic->net.has_own_crc = true;
	nic->header_len = uet_ud_header_len(&nic->iface);
	nic->udp_overhead = UET_ROCE_UD_OVERHEAD + UET_UD_HDR_LEN;
	ret = uet_verbs_start(nic, GRH_LEN + config->iface.rdma_mtu);
	if (ret) {
		ud_close(&nic->net);
		return ret;
	}
	nic->net.addr.slot = UET_NET_SLOT_IS_QP | nic->qps->qp->qp_num;
	*net = &nic->net;
	return 0;
}
