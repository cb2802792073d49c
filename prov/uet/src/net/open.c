/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "net/open.h"

#include <errno.h>

#include "net/ip.h"
#include "net/socket/socket.h"
#include "net/verbs/verbs.h"

/* Room for the longest headers and some data. */
#define MIN_PACKET_LEN 248

uint32_t uet_net_max_packet_len(const struct uet_net_config *config)
{
	const struct uet_iface *iface = &config->iface;
	uint32_t mtu = UET_MIN(iface->mtu,
			       config->max_mtu ? config->max_mtu : UINT32_MAX);
	uint32_t headers =
		UET_UDP_HDR_LEN + (uet_ip_family(iface->ip) == AF_INET
					   ? UET_IPV4_HDR_LEN
					   : UET_IPV6_HDR_LEN);
	uint32_t limit = UET_NET_MAX_BURST_BYTES;

	if (config->backend == UET_BACKEND_VERBS &&
	    config->verbs_mode == UET_VERBS_UD) {
		headers += UET_ROCE_UD_OVERHEAD + UET_UD_HDR_LEN;
		limit = iface->rdma_mtu - UET_UD_HDR_LEN;
	}
	return mtu > headers ? UET_MIN(mtu - headers, limit) : 0;
}

int uet_net_open(struct uet_env *env, const struct uet_net_config *config,
		 struct uet_net **net)
{
	if (uet_net_max_packet_len(config) < MIN_PACKET_LEN) {
		uet_log(env, UET_LOG_WARN,
			"%s leaves %u bytes a packet and UET needs %u; raise "
			"its MTU or FI_UET_MTU",
			config->iface.name, uet_net_max_packet_len(config),
			MIN_PACKET_LEN);
		return -EINVAL;
	}
	if (config->backend == UET_BACKEND_VERBS)
		return uet_verbs_open(env, config, net);
	return uet_socket_open(env, config, net);
}
