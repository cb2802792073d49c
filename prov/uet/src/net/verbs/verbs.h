/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The verbs backend, as the rest of net/ sees it. */
#ifndef UET_NET_VERBS_VERBS_H
#define UET_NET_VERBS_VERBS_H

#include "net/open.h"

/* What `ud` mode puts ahead of each packet. */
#define UET_UD_HDR_LEN 8
/* An InfiniBand address is 6 bytes of the subnet's prefix, the LID and the
 * GUID. */
#define UET_IB_LID_AT 6
#define UET_IB_GUID_AT 8
/* RoCEv2's BTH, DETH and ICRC. */
#define UET_ROCE_UD_OVERHEAD 24

#define UET_VERBS_PORT_DOWN                                                   \
	"is down; check the cable, `ip link` and, on InfiniBand, the subnet " \
	"manager"

/* Where a completion does not name the sender, its address follows our header.
 */
static inline uint32_t uet_ud_header_len(const struct uet_iface *iface)
{
	return UET_UD_HDR_LEN +
	       (iface->link_layer == UET_LINK_OTHER ? sizeof(iface->ip) : 0);
}

/* One entry for each address of each RDMA port. */
int uet_verbs_scan(struct uet_env *env, struct uet_iface_list *list);
int uet_verbs_open(struct uet_env *env, const struct uet_net_config *config,
		   struct uet_net **net);

#endif
