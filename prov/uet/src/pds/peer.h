/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A peer: what the PDCs to and from one remote FEP share. Private to PDS. The
 * lock of the FEP's owner guards all of it.
 */
#ifndef UET_PDS_PEER_H
#define UET_PDS_PEER_H

#include "pds/host.h"
#include "pds/path.h"

/* Congestion contexts beside those of the peer's paths: see ccc_set.c. */
struct uet_ccc_set {
	struct uet_list link; /* in peer->ccc_sets */
	bool is_private;      /* it is one PDC's */
	uint8_t dscp;	      /* otherwise it is this class's */
	uint8_t count;
	struct uet_ccc cccs[]; /* by the index of the path */
};

struct uet_peer {
	struct uet_hash_node node; /* in pds->peers */
	struct uet_pds *pds;
	struct uet_net_addr addr; /* its name */
	struct uet_host *host;
	struct uet_list host_link; /* in host->peers */
	uint32_t refs;		   /* one for each PDC, and SES's own */
	uint32_t tss_id;	   /* selects its key; from its latest packet */
	uint16_t next_pdc_id;	   /* where the search for a free id starts */
	uint16_t pdc_count[2];	   /* entries of `pdcs`, by role */
	struct uet_list pdcs;	   /* all that are not closed */

	struct uet_list ready_link; /* in pds->ready_peers while it may send */
	struct uet_list ready_pdcs; /* have something to send, and take turns */
	uint64_t backlog;	    /* nominal bytes to send or resend */
	struct uet_timer timer;	    /* for when pacing or credit lets it send */
	/* In pds->blocked_peers while the rails that it needs are full. */
	struct uet_list blocked_link;

	struct uet_path *lead;	  /* the first path in use */
	struct uet_path_set *set; /* NULL while `home` is all that it needs */
	bool extended; /* it takes probes, pieces and any size of packet */
	bool refuses_probes;  /* it has answered one with a NACK */
	bool takes_knocks;    /* its address says so: see host.c */
	uint8_t heard_path;   /* the index of the path of its latest packet */
	bool heard_mirrored;  /* that packet was mirrored */
	uint16_t payload_mtu; /* the most that it takes; 0 until known */
	uint32_t rx_capacity; /* its receive buffer; 0 if not known */
	struct uet_path home;
	/* The first traffic class that is sent uses the paths' own contexts. */
	bool has_first_class;
	uint8_t first_dscp;
	struct uet_list ccc_sets;

	struct uet_peer_conduits conduits; /* if it is on this host */

	struct uet_inflow inflow; /* its part in the count of our senders */
	struct uet_credit_rx credit_rx; /* the credit that we grant it */
	size_t reorder_bytes;		/* its part of pds->reorder_bytes */

	uint64_t heard_ns;   /* of its latest packet for a PDC; 0: never */
	uint64_t refused_ns; /* its port has been closed since; or 0 */
	uint16_t alerted;    /* a bit for each enum uet_alert that was logged */
	struct uet_peer_counts counts; /* for uet_stat */
	max_align_t upper_state[];     /* SES's */
};

struct uet_peer *uet_peer_find(struct uet_pds *pds,
			       const struct uet_net_addr *addr);
/* With a reference for the caller; NULL without memory. */
struct uet_peer *uet_peer_get(struct uet_pds *pds,
			      const struct uet_net_addr *addr);

void uet_peer_free_ccc_sets(struct uet_peer *peer);

/* Its window or credit may have opened. */
static inline void uet_peer_wake(struct uet_peer *peer)
{
	if (!uet_list_linked(&peer->ready_link) &&
	    !uet_list_empty(&peer->ready_pdcs))
		uet_list_append(&peer->pds->ready_peers, &peer->ready_link);
}

/* The path with this index; the home path if there is no such one. */
static inline struct uet_path *uet_peer_path(struct uet_peer *peer,
					     uint8_t index)
{
	if (uet_likely(!index) || !peer->set || index >= peer->set->count)
		return &peer->home;
	return peer->set->paths[index];
}

static inline uint8_t uet_peer_path_count(const struct uet_peer *peer)
{
	return peer->set ? peer->set->count : 1;
}

#endif
