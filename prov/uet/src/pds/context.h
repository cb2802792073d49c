/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The state that all of a FEP's PDCs share. Private to PDS. The lock of the
 * FEP's owner guards all of it.
 */
#ifndef UET_PDS_CONTEXT_H
#define UET_PDS_CONTEXT_H

#include "base/assert.h"
#include "base/hash.h"
#include "base/pool.h"
#include "base/probe.h"
#include "cms/cms.h"
#include "pds/alert.h"
#include "pds/batch.h"
#include "pds/inspect.h"
#include "pds/output.h"
#include "pds/patience.h"
#include "pds/pds.h"
#include "pds/shm/conduits.h"
#include "wire/path_hdr.h"

enum uet_role {
	UET_TARGET,
	UET_INITIATOR,
};

/*
 * PDCs are listed and limited in groups: one for each role, and this one for
 * closed targets that are remembered for long. See uet_pdc_remember().
 */
#define UET_GROUP_REMEMBERED 2
#define UET_GROUPS 3

/* Entries that one read of a rail may bring. */
#define UET_RX_BATCH 64
/* Packets that may be coming in pieces at one time. */
#define UET_MAX_JOININGS 16

struct uet_joining;

/* One of the FEP's backends. The first is its home. */
struct uet_rail {
	struct uet_net *net;
	struct uet_rail_info info; /* what peers are told of it */
	uint64_t polled_ns;	   /* when it was last read; 0: read it next */
	uint64_t busy_ns;	   /* when that last brought something */
	bool was_blocked;	   /* a peer waits until it has room */
};

struct uet_pds {
	struct uet_env *env;	     /* memory, time, randomness and counters */
	struct uet_net *net;	     /* the home rail's backend */
	struct uet_pds_upper *upper; /* SES */
	struct uet_pds_config config;
	struct uet_cms cms;
	struct uet_rng rng; /* for choices that need not be secret */
	uint64_t hash_salt; /* secret, so that no peer can make keys collide */
	uint32_t payload_mtu;	 /* the most data bytes in a packet */
	uint32_t max_packet_len; /* the longest packet that has room for them */
	uint32_t capacity_for_one; /* of the receive buffer, before it grows */
	uint32_t request_overhead; /* nominal size of a full packet less data */

	/* The clock, as read at the start of a pass and of each burst. */
	uint64_t now_ns;
	/* When this process last came back from being stopped. */
	uint64_t woke_ns;
	/*
	 * When this FEP opened, or last gave up a PDC as its target. A packet
	 * that left after that, and finds no PDC here, has never run.
	 */
	uint64_t intact_since_ns;
	/* The same for a SYN, whose PDC is remembered after it is given up. */
	uint64_t syns_known_since_ns;
	struct uet_alerts alerts;
	struct uet_patience patience;
	struct uet_timers timers; /* of PDCs, peers and SES */

	struct uet_hash peers;	    /* by address */
	struct uet_hash hosts;	    /* by IP address */
	struct uet_hash aliases;    /* trusted paths, by their remote address */
	struct uet_hash pdcs_by_id; /* by the peer's address and our id */
	/* Initiators by lane key, targets by the initiator's PDC id. */
	struct uet_hash pdcs_by_name;
	struct uet_list pdcs[UET_GROUPS];
	uint32_t pdc_count[UET_GROUPS];
	uint32_t live_pdcs; /* those that are neither half-open nor closed */
	uint32_t half_open; /* those in UET_PDC_HALF_OPEN */
	uint64_t last_rising_psn; /* see rising_psn() in setup.c */
	bool shutting_down; /* no new PDC is accepted, and all are closing */

	struct uet_list ready_peers; /* have data that their window may allow */
	struct uet_list blocked_peers; /* have data, but their rails are full */
	struct uet_list owing_pdcs;    /* owe an ACK or a Clear */
	struct uet_list stalled_pdcs;  /* SES refused their next packet */
	bool resume; /* the next flush offers those packets to SES again */

	struct uet_pdc *last_lane; /* as uet_pds_find_lane() last gave it */

	struct uet_batch batch;
	struct uet_conduits conduits; /* to the peers on this host */

	size_t reorder_bytes;	      /* of kept requests, and their rings */
	uint32_t kept_responses;      /* how many await their Clear */
	struct uet_pool sent_packets; /* of struct uet_sent */
	struct uet_pool small_kept;   /* of struct uet_kept, for headers */
	struct uet_pool large_kept;   /* the same, for a full packet */
	struct uet_output output;     /* the burst that is being built */

	uint64_t bursts_seen; /* stats.tx_bursts, when the rails were last read
			       */
	uint8_t rail_count;
	struct uet_rail rails[UET_MAX_RAILS];
	uint32_t last_piece_id; /* of the last packet sent in pieces; or 0 */
	uint64_t piece_salt;	/* random, and added to each id on the wire */
	struct uet_joining *joinings[UET_MAX_JOININGS]; /* made when needed */
};

/* One received packet that has passed its CRC or TSS check. */
struct uet_pds_input {
	const struct uet_net_rx *rx; /* the run of packets that it came in */
	struct uet_net_addr
		from;	     /* its sender's name, also if it used an alias */
	uint8_t rail;	     /* by which it came */
	uint8_t path;	     /* the index of that peer's path; 0 if unknown */
	uint32_t wire_len;   /* with its CRC or TSS fields */
	uint32_t prefix_crc; /* the CRC's state after its addresses and ports */
	uint32_t tss_peer_id; /* for sealing an answer; 0 without TSS */
	struct uet_pds_hdr hdr;
	struct uet_net_piece body;	/* all that follows the PDS header */
	struct uet_pds_arrival arrival; /* `body`, parsed for SES */
};

static inline uint64_t uet_pds_read_clock(struct uet_pds *pds)
{
	pds->now_ns = pds->env->now_ns(pds->env);
	return pds->now_ns;
}

/* With several rails, only the peers that need a full one wait for it. */
static inline bool uet_pds_is_blocked(const struct uet_pds *pds)
{
	return pds->net->tx_blocked && pds->rail_count == 1;
}

/* When the packet reached this host, as nearly as the backend knows. */
static inline uint64_t uet_input_time(const struct uet_pds *pds,
				      const struct uet_pds_input *in)
{
	uint64_t arrival_ns = in->rx->arrival_ns;

	return arrival_ns && arrival_ns < pds->now_ns ? arrival_ns
						      : pds->now_ns;
}

/* A rail other than the home takes no packet of a sender that it does not know.
 */
static inline bool uet_input_is_stranger(const struct uet_pds_input *in)
{
	return in->rail && !in->path;
}

/* unwrap.c. Leaves a checked packet in in->body, or returns false. */
bool uet_pds_unwrap(struct uet_pds *pds, struct uet_pds_input *in,
		    const struct uet_net_prefix *prefix, uint8_t *packet);

/* pds.c. Sends ACKs, and the data of peers that have this much waiting. */
void uet_pds_send_backlogs(struct uet_pds *pds, uint64_t least_backlog);

/* rail.c */
void uet_pds_init_rail(struct uet_pds *pds, struct uet_net *net, bool listed);
/* How much longer passes may leave the rails alone. Unless 0, it read the
 * clock. */
uint64_t uet_pds_rails_rest_ns(struct uet_pds *pds);
/* Notes a pass that has read them. `came`: it brought something. */
void uet_pds_note_rails_read(struct uet_pds *pds, bool came);
/* Reads the rails other than the home. True if a packet came. */
bool uet_pds_poll_further_rails(struct uet_pds *pds);
/* The earliest tidy_ns of its rails; or UET_NEVER. */
uint64_t uet_pds_tidy_deadline(const struct uet_pds *pds);
/* Whether any rail may have packets that its last read left behind. */
bool uet_pds_has_unread(const struct uet_pds *pds);

/* input.c */
void uet_pds_input(struct uet_pds *pds, uint8_t rail,
		   const struct uet_net_rx *rx);
/* Parses the SES header in `body`, if next_hdr says that there is one. */
bool uet_arrival_parse(struct uet_pds_arrival *arrival, uint8_t next_hdr,
		       const struct uet_net_piece *body);

/* stateless.c: what needs no PDC */
void uet_pds_receive_datagram(struct uet_pds *pds, struct uet_pds_input *in);
void uet_pds_receive_rudi(struct uet_pds *pds, struct uet_pds_input *in);
/* Sends a packet back the way that `in` came. */
void uet_pds_send_reply(struct uet_pds *pds, const struct uet_pds_input *in,
			struct uet_output_packet *packet);
/* `spdcid` is 0 without a PDC. */
void uet_pds_send_nack(struct uet_pds *pds, const struct uet_pds_input *in,
		       uint16_t spdcid, uint8_t code, uint32_t payload);
void uet_pds_refuse_unknown_pdc(struct uet_pds *pds,
				const struct uet_pds_input *in);

#endif
