/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The verbs backend's entry in the table of backends. Every build has it: one
 * without libibverbs takes its `scan` and `open` from absent.c.
 */
#include "net/verbs/verbs.h"

static uint32_t max_packet_len(const struct uet_net_config *config)
{
	if (config->verbs_mode == UET_VERBS_RAW)
		return uet_net_max_udp_payload(config);
	return uet_net_room_in_udp(
		config, UET_ROCE_UD_OVERHEAD + UET_UD_HDR_LEN,
		config->iface.rdma_mtu - uet_ud_header_len(&config->iface));
}

const struct uet_backend_ops uet_verbs_backend = {
	.scan = uet_verbs_scan,
	.max_packet_len = max_packet_len,
	.open = uet_verbs_open,
};
