/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How the provider and the tools open a backend, and the settings that they
 * give it.
 */
#ifndef UET_NET_OPEN_H
#define UET_NET_OPEN_H

#include "net/host/iface.h"
#include "net/net.h"

/*
 * The slots below this are the ordinary ones, on UDP ports 4793 to 5304. Every
 * other port is a slot too, but its FEP needs the header of net/port_hdr.h.
 */
#define UET_SLOT_COUNT 512

enum uet_verbs_mode {
	UET_VERBS_UD,
	UET_VERBS_RAW,
};

/* What switches write into the packets that they trim; 0 for none. */
struct uet_trim_dscps {
	uint8_t any_hop;
	uint8_t last_hop; /* what the last switch writes instead */
};

static inline bool uet_trim_dscps_are_set(const struct uet_trim_dscps *dscps)
{
	return dscps->any_hop || dscps->last_hop;
}

/*
 * Read only while a backend opens. Zero is the default of every field but
 * `iface`.
 */
struct uet_net_config {
	enum uet_backend backend;	/* which one to open */
	enum uet_verbs_mode verbs_mode; /* for the verbs backend */
	struct uet_iface iface;		/* as that backend listed it */
	/*
	 * Take `slot` or fail; otherwise the first that is free. In `ud` mode
	 * the NIC picks the QP number regardless, so node and service cannot
	 * name a peer there.
	 */
	bool fixed_slot;
	uint32_t slot;
	/* Where the search for a free slot starts; in strict mode the only one.
	 */
	uint32_t first_slot;
	/* Unless 0, the native encapsulation, which is for strict mode. */
	uint8_t ip_protocol;
	/*
	 * Without fixed_slot: the FEP will be known by its port alone, so it
	 * takes one that no server is likely to ask for.
	 */
	bool client;
	/* Other FEPs of this process, which need descriptors too. */
	uint32_t siblings;
	bool strict;	  /* all have one slot, and replies echo the entropy */
	uint32_t max_mtu; /* cap on the IP packet, in bytes */
	uint32_t max_rcvbuf; /* acts as a lower net.core.rmem_max */
	bool no_offload;     /* do without UDP_SEGMENT and UDP_GRO */
	struct uet_trim_dscps trim_dscps;
	/*
	 * The rail is not the endpoint's home and exists to use its own NIC. It
	 * reports other hosts as unreachable unless that NIC leads to them.
	 */
	bool further;
	/* The rails that share the process's descriptors; 0 counts as 1. */
	uint32_t sharers;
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

/* For backends. */

/* What the MTU leaves after the IP and UDP headers and `overhead`, up to
 * `limit`. */
uint32_t uet_net_room_in_udp(const struct uet_net_config *config,
			     uint32_t overhead, uint32_t limit);
/* Fills the fields of `net` that describe its address and its link. */
void uet_net_describe_link(struct uet_net *net, const struct uet_iface *iface);
/* The longest packet that goes directly into UDP. */
uint32_t uet_net_max_udp_payload(const struct uet_net_config *config);

#endif
