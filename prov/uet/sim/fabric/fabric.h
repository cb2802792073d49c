/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A Clos network of store-and-forward switches, as a model for the simulator:
 * ECMP by hash, a data queue that marks and trims or drops, and a queue of
 * strict priority for control and trimmed packets.
 */
#ifndef UET_SIM_FABRIC_H
#define UET_SIM_FABRIC_H

#include "sim/fabric/census.h"

#define UET_FABRIC_MAX_HOSTS 65536
#define UET_FABRIC_MAX_RANKS 65536
#define UET_FABRIC_PAYLOAD 4096
/* What a packet takes on the wire beyond its UET headers: UDP, IP, Ethernet. */
#define UET_FABRIC_FRAMING 48
/* A full packet with its PDS and SES headers, and its ACK. */
#define UET_FABRIC_PACKET (UET_FABRIC_PAYLOAD + 56 + UET_FABRIC_FRAMING)
#define UET_FABRIC_ACK (32 + UET_FABRIC_FRAMING)

enum uet_tier {
	UET_TIER_HOST,
	UET_TIER_LEAF,
	UET_TIER_SPINE, /* in a fat tree, a pod's aggregation switch */
	UET_TIER_CORE,
	UET_TIERS,
};

/* A leaf-spine network is one pod without cores. */
struct uet_fabric_config {
	uint32_t pods;
	uint32_t leaves_per_pod;
	uint32_t hosts_per_leaf;
	uint32_t spines_per_pod;
	uint32_t cores_per_spine;
	/* Nodes that share a host's address and link. Their ids are adjacent.
	 */
	uint32_t ranks_per_host;
	/* What a host queues for its link before it holds a sender back. */
	uint64_t host_queue_bytes;
	uint64_t bits_per_s;
	uint64_t delay_ps;
	uint64_t top_delay_ps; /* of the links to the highest tier */
	uint64_t queue_bytes;  /* 0: one BDP with trimming, five without */
	double loss;	       /* of data packets, on the last hop */
	bool trims;
	bool marks;
	bool marks_last_hop;
};

struct uet_fabric_queue {
	struct uet_list packets;
	uint64_t bytes;
};

/* One direction of a link, with the queues in front of it. */
struct uet_fabric_port {
	struct uet_fabric *fabric;
	struct uet_fabric_queue data;
	struct uet_fabric_queue control;
	struct uet_sim_event free_again;
	uint64_t busy_until_ps;
	uint64_t delay_ps;
	double ps_per_byte;
	double speed; /* as a share of the fabric's; scales the queues too */
	uint64_t dead_from_ps;
	uint64_t dead_until_ps;
	struct uet_sim_pauses pauses; /* of its switch or host */
	bool marks_all;
	bool holds_senders; /* a host's: some of its ranks are blocked */
	uint64_t sent_bytes;
	enum uet_tier from_tier;
	enum uet_tier to_tier;
	uint32_t from;
	uint32_t to;
};

struct uet_fabric {
	struct uet_sim_model model;
	struct uet_sim *sim;
	struct uet_fabric_config config;
	uint32_t count[UET_TIERS];
	/* For each tier, the ports of its first member, then its second... */
	struct uet_fabric_port *up[UET_TIERS];
	struct uet_fabric_port *down[UET_TIERS];
	uint32_t up_count[UET_TIERS]; /* for each member */
	uint32_t down_count[UET_TIERS];
	struct uet_fabric_port *ports;
	size_t port_count;

	/* A full packet and its ACK over the longest path, when idle. */
	uint64_t base_rtt_ps;
	double queue_bytes;
	double mark_low_bytes;
	double mark_high_bytes;
	uint64_t salt;

	uint64_t marked;
	uint64_t trimmed;
	uint64_t dropped;	  /* by full queues */
	uint64_t lost;		  /* by lossy and dead links */
	struct uet_census census; /* of what leaves its host */
};

/* The links from some members of one tier to some of a neighbouring one. */
struct uet_fabric_links {
	enum uet_tier from_tier;
	enum uet_tier to_tier;
	uint32_t from; /* or UET_FABRIC_ANY */
	uint32_t to;
	bool both_ways;
};

#define UET_FABRIC_ANY UINT32_MAX

enum uet_fabric_fault_kind {
	UET_FAULT_SLOW,
	UET_FAULT_DEAD,	     /* the links lose everything */
	UET_FAULT_MARKS_ALL, /* they mark every ECN-capable packet */
	UET_FAULT_PAUSES,    /* only from_tier and `from` say who pauses */
};

struct uet_fabric_fault {
	enum uet_fabric_fault_kind kind;
	struct uet_fabric_links links;
	uint64_t bits_per_s; /* of slow links */
	uint64_t from_ps;    /* while links are dead */
	uint64_t until_ps;
	/* Any seed but 0 is replaced by one for each switch or host. */
	struct uet_sim_pauses pauses;
};

/* 100 Gb/s, 1 us a link, ECN and no trimming; no shape yet. */
void uet_fabric_config_default(struct uet_fabric_config *config);
void uet_fabric_config_fat_tree(struct uet_fabric_config *config, uint32_t k,
				uint32_t oversubscription);
uint64_t uet_fabric_config_hosts(const struct uet_fabric_config *config);
uint64_t uet_fabric_config_ranks(const struct uet_fabric_config *config);

static inline uint32_t uet_fabric_host_of(const struct uet_fabric *fabric,
					  uint32_t rank)
{
	return rank / fabric->config.ranks_per_host;
}

/* Also initialises `sim`, to which the caller adds one node for each rank. */
void uet_fabric_init(struct uet_fabric *fabric, struct uet_sim *sim,
		     const struct uet_fabric_config *config, uint64_t seed);
/* Ends both. */
void uet_fabric_fini(struct uet_fabric *fabric);
/* False if there is no such link. Routing never notices a fault. */
bool uet_fabric_break(struct uet_fabric *fabric,
		      const struct uet_fabric_fault *fault);
/* The port by which the packet leaves that switch or host. */
struct uet_fabric_port *uet_fabric_route(const struct uet_fabric *fabric,
					 enum uet_tier tier, uint32_t member,
					 const struct uet_sim_packet *packet);

/* These three are port.c's, for topology.c. */
void uet_fabric_port_init(struct uet_fabric_port *port);
void uet_fabric_port_fini(struct uet_fabric_port *port);
void uet_fabric_send(struct uet_sim_model *model,
		     struct uet_sim_packet *packet);

#endif
