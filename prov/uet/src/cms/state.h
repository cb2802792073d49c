/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The state of congestion management. It is in a header so that PDS can embed
 * it, but only this directory and its tests touch the fields. Whoever drives
 * the FEP's core guards all of it; there is no lock here.
 */
#ifndef UET_CMS_STATE_H
#define UET_CMS_STATE_H

#include "base/env.h"
#include "base/list.h"
#include "base/rng.h"
#include "cms/config.h"
#include "cms/headcount.h"

/* What the largest controller needs. Every peer pays for it. */
#define UET_CONTROLLER_STATE_BYTES 184

/* What a controller keeps up to date for credit and path selection to read. */
struct uet_window {
	double bytes;	   /* may be in flight */
	float max_bytes;   /* the most that `bytes` may grow to */
	float base_rtt_ns; /* the round trip with empty queues; 0 until known */
	float target_ns;   /* the queueing delay that the controller aims at */
	float avg_delay_ns; /* the queueing delay of about a round trip */
};

/* RCCC at the sender. Counters are in units of 256 bytes, modulo 2^24. */
struct uet_credit_tx {
	int64_t bytes;	     /* unspent; the last packet may overdraw it */
	uint32_t granted;    /* counter: all that the receiver has granted */
	uint32_t target;     /* counter: all that we have asked for */
	uint64_t request_ns; /* of the next Credit Request; UET_NEVER if none */
	uint8_t requests;    /* Credit Requests repeated without a grant */
	/* The first window needs no grant, until the receiver first answers. */
	bool speculating;
};

/* RCCC at the receiver, for one sender. Counters are as in uet_credit_tx. */
struct uet_credit_rx {
	struct uet_list link; /* in cms->active, cms->idle or neither */
	uint32_t target;      /* counter: all that the sender has asked for */
	uint32_t granted;     /* counter: all that we have granted */
	bool active;	      /* `link` is in cms->active */
};

/* How a FEP asks for credit and grants it. They are fixed when it starts. */
struct uet_credit_params {
	/* A sender keeps credit for this many packets beyond its backlog. */
	uint32_t reserve_packets;
	/* A sender gets credit for this many packets in one turn. */
	uint32_t quantum_packets;
	/* An idle sender gets turns until it holds this much unasked. */
	double unasked_bytes;
	/* A scheduler that is called late makes up for this much at most. */
	double catch_up_ns;
	/* The mean time between two steps of the brake. */
	uint64_t brake_round_ns;
	/* Trims slow the credit even while few packets are marked. */
	bool brakes_on_trims_alone;
	/*
	 * Credit flows faster than the link's stated speed if bytes arrive
	 * faster, and stops when it would overfill the receive buffer.
	 */
	bool follows_arrivals;
};

/* RCCC without NSCC: what the receiver sees of congestion in the core. */
struct uet_credit_brake {
	uint64_t due_ns;     /* the end of this round; 0 before the first */
	uint32_t whole;	     /* packets of this round that arrived untrimmed */
	uint32_t marked;     /* those of them with an ECN mark */
	uint32_t trimmed;    /* packets of this round trimmed in the core */
	float mark_share;    /* marked over whole, averaged over rounds */
	float rate_share;    /* of the link's speed, at which credit flows */
	uint8_t calm_rounds; /* in a row in which the rate was not lowered */
};

/* How crowded a receiver is, as its ACKs tell. Each is a logarithm: share.c. */
struct uet_crowding {
	uint8_t capacity; /* of its buffers; 7 bits */
	uint8_t senders;
	uint8_t next_senders; /* that may start together after a pause */
};

struct uet_coded_count {
	float count;
	uint8_t code;
};

/* A receiver's counts of its senders. */
struct uet_senders {
	struct uet_headcount now;
	uint64_t epoch_bytes; /* received in the epoch of `now` */
	struct uet_slow_headcount recent;
	/* As last worked out for an ACK. */
	struct uet_coded_count coded_now, coded_recent, coded_peers;
	uint8_t capacity_code;
};

/* One sender's part in those counts. */
struct uet_inflow {
	struct uet_headcount_entry now;
	struct uet_headcount_entry recent;
	bool has_sent_bulk;
};

/* What a sender knows of the others that send to its peer. */
struct uet_share {
	uint64_t told_ns; /* when `told` came */
	/* The counts of `told`, decoded. They include this sender. */
	float senders;
	float next_senders;
	uint32_t bytes; /* the most that it may have in flight; 0 if it is alone
			 */
	struct uet_crowding told;
	uint8_t code_in_use; /* the count that `bytes` allows for */
};

/* The delay that pauses add on the way to a host. Its contexts share it. */
struct uet_jitter {
	float ns;
	float longest_gap_ns; /* that looked like a pause, since `since_ns` */
	uint64_t since_ns;    /* when it was last measured or lowered */
	/* The last pause, which counts only if another follows by then. */
	float lone_ns;
	uint64_t lone_until_ns;
};

struct uet_entropy_table;

/* Path selection towards one peer. */
struct uet_selector_state {
	struct uet_entropy_table *table; /* NULL until there is real traffic */
	uint16_t current; /* the entropy value at which the walk stands */
	/* The walk covers `span` values from `first` on, which wrap around. */
	uint16_t first;
	uint16_t span;
	uint8_t silences; /* in a row, with no ACK between them */
	/* Steps of this walk through those values; for REPS, of its ring. */
	uint16_t steps;
	uint16_t stride; /* between two values of this walk */
	bool draining;	 /* less than a window is left to send */
};

struct uet_selector_ops;

/* Congestion management of one FEP. */
struct uet_cms {
	struct uet_env *env; /* memory and counters */
	struct uet_cms_config config;
	const struct uet_selector_ops *selector; /* for config.paths */
	struct uet_rng rng;			 /* shared by all contexts */

	/* From struct uet_cms_link. */
	float bytes_per_ns;	/* the link's speed, stated or assumed */
	uint32_t packet_bytes;	/* of a full packet on this link */
	uint32_t burst_packets; /* the most under one entropy value */
	uint32_t entropy_count; /* values count from 0 */
	uint32_t rx_capacity;	/* our receive buffer in bytes; 0 if unknown */
	bool sees_trims;	/* trimmed packets reach us */

	float noise_ns; /* the delay that this host may add unseen: jitter.c */
	struct uet_senders senders;
	struct uet_slow_headcount
		receivers; /* the peers that we send data to */

	/* The credit scheduler. Its lists hold struct uet_credit_rx. */
	struct uet_credit_params credit;
	struct uet_list active; /* senders that wait for credit, in turn */
	struct uet_list idle;	/* senders that may get some unasked */
	double grant_ns;	/* when the link has room for another grant */
	uint64_t promised;	/* bytes granted that have not arrived */
	uint64_t promised_ns;	/* when a grant left or a request came last */
	struct uet_credit_brake brake;
};

/* A congestion control context (CCC): the state of sending to one peer. */
struct uet_ccc {
	struct uet_cms *cms;
	uint32_t in_flight;	 /* bytes neither delivered nor written off */
	uint32_t packet_bytes;	 /* of a full packet to this peer */
	uint32_t peer_capacity;	 /* its receive buffer in bytes; 0 if unknown */
	uint32_t burst_bytes;	 /* the most to send under one entropy value */
	uint64_t paced_until_ns; /* nothing leaves before this; 0 if unpaced */
	struct uet_jitter *jitter;	    /* of the peer's host */
	struct uet_headcount_entry outflow; /* in cms->receivers */
	struct uet_share share;
	struct uet_window window;
	struct uet_credit_tx credit;
	struct uet_selector_state selector;
	/* Private to the controller: see UET_CONTROLLER_STATE. */
	_Alignas(uint64_t) unsigned char controller_state
		[UET_CONTROLLER_STATE_BYTES];
};

#endif
