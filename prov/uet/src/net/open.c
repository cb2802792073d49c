/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Opens the backend that a config names, and works out how long its packets can
 * be.
 */
#include "net/open.h"

#include <errno.h>

#include "net/ip.h"

/* Room for the longest headers and some data. */
#define MIN_PACKET_LEN 248

uint32_t uet_net_room_in_udp(const struct uet_net_config *config,
			     uint32_t overhead, uint32_t limit)
{
	const struct uet_iface *iface = &config->iface;
	uint32_t mtu = UET_MIN(iface->mtu,
			       config->max_mtu ? config->max_mtu : UINT32_MAX);
	uint32_t room = uet_udp_room(iface->ip, mtu);

	return room > overhead ? UET_MIN(room - overhead, limit) : 0;
}

void uet_net_describe_link(struct uet_net *net, const struct uet_iface *iface)
{
	memcpy(net->addr.ip, iface->ip, sizeof(iface->ip));
	net->link_bits_per_s = uet_iface_real_bits_per_s(iface);
	net->claimed_bits_per_s = iface->bits_per_s;
	net->subnet_bits =
		iface->prefix_len + (uet_ip_is_mapped_ipv4(iface->ip) ? 96 : 0);
}

uint32_t uet_net_max_udp_payload(const struct uet_net_config *config)
{
	return uet_net_room_in_udp(config, 0, UET_NET_MAX_BURST_BYTES);
}

uint32_t uet_net_max_packet_len(const struct uet_net_config *config)
{
	return uet_backends[config->backend]->max_packet_len(config);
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
	return uet_backends[config->backend]->open(env, config, net);
}
