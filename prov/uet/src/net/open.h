/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opening a real backend. */
#ifndef UET_NET_OPEN_H
#define UET_NET_OPEN_H

#include "net/host/iface.h"
#include "net/net.h"

#define UET_SLOT_COUNT 512
/*
 * The slots of services other than 4793; automatic endpoints avoid them. They
 * are the last whose source ports lie below Linux's ephemeral range.
 */
#define UET_SERVICE_SLOT_FIRST 192
#define UET_SERVICE_SLOT_COUNT 64

enum uet_verbs_mode {
	UET_VERBS_UD,
	UET_VERBS_RAW,
};

/* Zero is the default of every field but `iface`. */
struct uet_net_config {
	enum uet_backend backend;
	enum uet_verbs_mode verbs_mode;
	struct uet_iface iface;
	/*
	 * Take `slot` or fail; otherwise the first that is free. In `ud` mode
	 * the NIC picks the QP number regardless, so node and service cannot
	 * name a peer there.
	 */
	bool fixed_slot;
	uint32_t slot;
	bool strict;	      /* slot 0 only, and replies echo the entropy */
	uint32_t max_mtu;     /* cap on the IP packet, in bytes */
	uint32_t max_rcvbuf;  /* acts as a lower net.core.rmem_max */
	bool no_offload;      /* do without UDP_SEGMENT and UDP_GRO */
	uint8_t dscp_trimmed; /* what switches write; 0 if none trims */
	uint8_t dscp_trimmed_lasthop;
};

/*
 * Returns 0 or a negative errno, whose cause and cure it logs: -EADDRINUSE
 * for a taken slot, -EMFILE, -ENOMEM, -ENODEV, -ENETDOWN, -EPERM. `env` must
 * outlive the backend, and its clock be CLOCK_MONOTONIC. Close through
 * (*net)->ops->close.
 */
int uet_net_open(struct uet_env *env, const struct uet_net_config *config,
		 struct uet_net **net);
/* The max_packet_len that uet_net_open would give. */
uint32_t uet_net_max_packet_len(const struct uet_net_config *config);

#endif
