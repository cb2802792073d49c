/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A peer: what the PDCs to and from one remote FEP share. Private to PDS. The
 * lock of the FEP's owner guards all of it.
 */
#ifndef UET_PDS_PEER_H
#define UET_PDS_PEER_H

#include "pds/context.h"
#include "pds/inspect.h"

/* Round trips as the timers see them, the peer's own delays included. */
struct uet_rtt {
	uint64_t smoothed_ns;  /* 0 before the first sample */
	uint64_t deviation_ns; /* the mean distance of samples from that */
	uint64_t latest_ns;
	uint64_t least_ns; /* without the peer's own delay */
	/* Allowance for reordering, in quarters of a round trip. */
	uint8_t slack;
	uint8_t losses_since_spurious; /* enough of them lower the slack */
	uint8_t true_losses; /* recent losses, less those that were only late */
};

struct uet_peer {
	struct uet_hash_node node; /* in pds->peers */
	struct uet_pds *pds;
	struct uet_net_addr addr;
	uint32_t refs;	       /* one for each PDC, and SES's own */
	uint32_t tss_id;       /* selects its key; from its latest packet */
	uint16_t next_pdc_id;  /* where the search for a free id starts */
	uint16_t pdc_count[2]; /* entries of `pdcs`, by role */
	struct uet_list pdcs;  /* all that are not closed */

	struct uet_list ready_link; /* in pds->ready_peers while it may send */
	struct uet_list ready_pdcs; /* have something to send, and take turns */
	uint64_t backlog;	    /* nominal bytes to send or resend */
	struct uet_timer timer;	    /* for when pacing or credit lets it send */
	struct uet_ccc ccc;	    /* the congestion window towards it */
	struct uet_rtt rtt;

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

/* Its window or credit may have opened. */
static inline void uet_peer_wake(struct uet_peer *peer)
{
	if (!uet_list_linked(&peer->ready_link) &&
	    !uet_list_empty(&peer->ready_pdcs))
		uet_list_append(&peer->pds->ready_peers, &peer->ready_link);
}

/* rtt.c */
void uet_rtt_sample(struct uet_rtt *rtt, uint64_t whole_ns,
		    uint64_t network_ns);
/*
 * The age at which a packet that later ones overtook counts as lost. This and
 * the next are shorter on a lossy path if `idle`: nothing else waits to go.
 */
uint64_t uet_rtt_loss_delay(const struct uet_rtt *rtt,
			    const struct uet_pds_config *config, bool idle);
/* The silence before a probe, after `probes` unanswered ones. */
uint64_t uet_rtt_probe_delay(const struct uet_rtt *rtt,
			     const struct uet_pds_config *config,
			     unsigned int probes, bool idle);
void uet_rtt_on_early_probe(struct uet_rtt *rtt);
void uet_rtt_on_loss(struct uet_rtt *rtt);
void uet_rtt_on_spurious(struct uet_rtt *rtt);
/* Packets under one entropy value have been seen to keep their order. */
bool uet_rtt_trusts_order(const struct uet_rtt *rtt);

#endif
