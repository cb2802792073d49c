/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A packet delivery context. Private to PDS.
 *
 * Both ends have a sending and a receiving half: the initiator sends requests,
 * the target read data. The halves count packets from 0 ("seq"), and a PSN is
 * start_psn + seq, so that a new start PSN renumbers everything at once.
 */
#ifndef UET_PDS_PDC_H
#define UET_PDS_PDC_H

#include "base/ring.h"
#include "pds/peer.h"

#define UET_MPR_UNIT 128
#define UET_MPR_DEFAULT 8
#define UET_MPR_OURS 255
#define UET_RX_WINDOW (UET_MPR_OURS * UET_MPR_UNIT)
/* The psn_limit of RUDI. */
#define UET_RUDI_PACKET_LIMIT (UINT32_C(1) << 22)
/*
 * In each role. With an eighth more in reserve, both roles fit the 16 bits of
 * an id. Ids are unique for each peer, so their width never limits the peers.
 */
#define UET_MAX_PDCS_PER_PEER 28672
#define UET_SACK_BITS 64
#define UET_SERVICE_TIME_UNIT_NS 128
#define UET_SERVICE_TIME_OVERFLOW 0xffff
/* In a Close Command's payload: unfinished messages were abandoned. */
#define UET_CLOSE_ABORTED 1
/*
 * The vendor_code of an INV_DPDCID NACK whose payload says for how many
 * microseconds its sender has existed and has lost no PDC.
 */
#define UET_NACK_TELLS_AGE 0x75

enum uet_pdc_state {
	UET_PDC_HALF_OPEN, /* secure target: awaits a SYN with its start PSN */
	UET_PDC_SYN,	   /* initiator: has not heard from the target */
	UET_PDC_OPEN,
	UET_PDC_CLOSING, /* initiator: awaits the ACK of its Close Command */
	UET_PDC_CLOSED,	 /* target: kept so that a late SYN opens nothing */
};

enum uet_packet_state {
	UET_PACKET_IN_FLIGHT,
	UET_PACKET_LOST,
	UET_PACKET_SACKED, /* it arrived; its response has not */
};

struct uet_slot;

/* A packet from its first sending until it is answered. */
struct uet_sent {
	struct uet_list link; /* in `flight` or `lost` */
	struct uet_pds_msg *msg;
	struct uet_slot *copy; /* if built_once; `len` is 0 until it is built */
	uint64_t sent_ns;
	uint32_t seq;
	uint32_t order; /* among the PDC's transmissions */
	struct uet_pds_slice slice;
	uint16_t size; /* nominal */
	uint16_t entropy;
	uint8_t state;
	uint8_t transmissions; /* stops counting at 255 */
	uint8_t loss;	       /* enum uet_cms_loss, of its last loss */
};

struct uet_pdc_tx {
	struct uet_list queue; /* messages with packets never sent */
	struct uet_list sent;  /* the others, until they are done */
	struct uet_list reads;
	uint32_t depth;
	uint16_t read_count;
	uint16_t next_msg_id;
	uint16_t next_read_id;

	struct uet_ring ring; /* unanswered packets of [oldest, next) */
	uint32_t oldest;
	uint32_t next;
	uint32_t peer_cack; /* the first seq that the peer's CACK leaves out */
	uint32_t window;    /* MP_RANGE */
	uint32_t syn_seq;   /* the seq of the start PSN on the wire */

	struct uet_list flight; /* in order of transmission */
	struct uet_list lost;	/* in order of seq */
	uint32_t flight_count;
	uint32_t next_order;
	uint32_t acked_order;  /* everything before it has been overtaken */
	uint32_t rewind_order; /* go-back-N: NACKs of earlier ones are stale */
	uint64_t loss_check_ns;

	/* The queue waits for company until then; 0 if it does not. */
	uint64_t gather_until_ns;

	/* After the peer ran short: a pause, then a doubling flight. */
	uint64_t paused_until_ns;
	uint32_t flight_limit;
	uint8_t refusals;
	bool clear_due;

	/* Since the last packet that asked for an ACK. */
	uint32_t unasked_bytes;
	bool hurried;
};

/* What the next ACK will say. */
struct uet_pdc_ack {
	bool pending;
	bool due;
	bool marked;
	bool retx;
	uint8_t next_hdr;
	uint16_t entropy;
	uint32_t seq;	    /* the latest arrival */
	uint32_t low, high; /* of the arrivals that no ACK has reported */
	uint32_t bytes;
	uint64_t first_ns; /* of those arrivals */
	uint64_t arrival_ns;
	struct uet_ses_rsp rsp;
};

struct uet_pdc_rx {
	struct uet_ring ring; /* slots of [cack, high); NULL has not come */
	uint32_t cack;	      /* all before it are taken and cleared */
	uint32_t next;	      /* all before it are taken by SES */
	uint32_t high;
	uint32_t ack_wanted; /* the sender waits for all before it */
	uint32_t slots_used;
	uint64_t nominal_bytes;
	struct uet_list stalled_link;
	struct uet_pdc_ack ack;
};

struct uet_pdc {
	struct uet_hash_node id_node;
	struct uet_hash_node name_node;
	struct uet_pds *pds;
	struct uet_peer *peer;
	struct uet_list link;
	struct uet_list peer_link;
	struct uet_list ready_link;
	struct uet_list owing_link;

	struct uet_pds_lane lane; /* a target's key is remote_id */
	enum uet_role role;
	enum uet_pdc_state state;
	uint8_t group;
	uint16_t id;
	uint16_t remote_id;
	uint16_t entropy; /* on one path */
	uint32_t start_psn;
	uint32_t holds;
	bool confirmed; /* target: the initiator has heard from it */
	bool syn_resent;
	bool close_wanted;
	bool aborted;

	struct uet_timer timer;
	/* The last sign that it gets anywhere, or the start of its work. */
	uint64_t progress_ns;
	uint64_t probe_base_ns; /* from which the wait for a probe counts */
	uint64_t used_ns;
	/* Messages that first left after this go again if it ends; or 0. */
	uint64_t unseen_since_ns;
	uint8_t probes;
	uint8_t probe_answers; /* since the first of those probes */

	struct uet_pds_msg noop; /* queued first, if lane.opens_with_noop */
	struct uet_pdc_tx tx;
	struct uet_pdc_rx rx;
	max_align_t upper_state[];
};

static inline struct uet_sent *uet_pdc_sent(const struct uet_pdc *pdc,
					    uint32_t seq)
{
	const struct uet_pdc_tx *tx = &pdc->tx;

	if (seq - tx->oldest >= tx->next - tx->oldest)
		return NULL;
	return *uet_ring_slot(&tx->ring, seq);
}

static inline bool uet_pdc_outstanding(const struct uet_pdc *pdc)
{
	return pdc->tx.oldest != pdc->tx.next;
}

/* Nothing is lost if it closes now. */
static inline bool uet_pdc_idle(const struct uet_pdc *pdc)
{
	return uet_list_empty(&pdc->tx.queue) &&
	       uet_list_empty(&pdc->tx.sent) && !pdc->holds &&
	       pdc->rx.next == pdc->rx.high;
}

/* Whether it has sent a packet of SES's. */
static inline bool uet_pdc_has_carried(const struct uet_pdc *pdc)
{
	return pdc->tx.next - pdc->tx.syn_seq > pdc->lane.opens_with_noop;
}

static inline bool uet_pdc_live(const struct uet_pdc *pdc)
{
	return pdc->state == UET_PDC_SYN || pdc->state == UET_PDC_OPEN;
}

/* pdc.c: finding, making and freeing */
struct uet_pdc *uet_pdc_find(struct uet_pds *pds,
			     const struct uet_net_addr *addr, uint16_t id);
struct uet_pdc *uet_pdc_next_named(struct uet_pds *pds,
				   const struct uet_net_addr *addr,
				   enum uet_role role, uint64_t key,
				   struct uet_pdc *after);
int uet_pdc_create(struct uet_pds *pds, const struct uet_net_addr *addr,
		   enum uet_role role, const struct uet_pds_lane *lane,
		   struct uet_pdc **pdc);
void uet_pdc_set_state(struct uet_pdc *pdc, enum uet_pdc_state state);
/* A closed PDC is found only by its initiator's id. Harmless a second time. */
void uet_pdc_release_id(struct uet_pdc *pdc);
/* For a closed target whose initiator may go on sending SYNs. */
void uet_pdc_remember(struct uet_pdc *pdc);
void uet_pds_forget_excess(struct uet_pds *pds);
void uet_pdc_destroy(struct uet_pdc *pdc);

/* setup.c */
/* The PDC of a packet with `syn`, or NULL after it was refused or dropped. */
struct uet_pdc *uet_pdc_accept(struct uet_pds *pds,
			       const struct uet_pds_input *in, bool rod);
void uet_pdc_establish(struct uet_pdc *pdc, uint16_t remote_id);
/* Sends every unanswered packet again, as SYNs from this PSN. */
void uet_pdc_restart(struct uet_pdc *pdc, uint32_t start_psn);

/* close.c */
void uet_pdc_want_close(struct uet_pdc *pdc);
/* For an initiator with close_wanted. False if the PDC is gone. */
bool uet_pdc_try_close(struct uet_pdc *pdc);
bool uet_pdc_can_try_close(const struct uet_pdc *pdc);
void uet_pdc_send_close(struct uet_pdc *pdc);
/* Fails what is unfinished and frees the PDC, now or after its timer. */
void uet_pdc_end(struct uet_pdc *pdc, enum uet_cause cause);
/* The same, when the peer cannot have seen what first left after `since_ns`. */
void uet_pdc_end_unseen(struct uet_pdc *pdc, enum uet_cause cause,
			uint64_t since_ns);
void uet_peer_fail(struct uet_peer *peer, enum uet_cause cause);
/* Each closes a few idle PDCs of that role, if its limit is near. */
void uet_pds_relieve(struct uet_pds *pds, enum uet_role role);
void uet_peer_relieve(struct uet_peer *peer, enum uet_role role);

/* watch.c: the timer */
void uet_pdc_on_timer(struct uet_timer *timer);
/* After anything that may bring the PDC's deadline forward. */
void uet_pdc_watch(struct uet_pdc *pdc);
/* The same, but cheaper, after requests and nothing else. */
void uet_pdc_watch_arrivals(struct uet_pdc *pdc);
void uet_pdc_on_probe_answer(struct uet_pdc *pdc);
void uet_peer_on_refused(struct uet_peer *peer);

/* message.c */
void uet_pdc_answer(struct uet_pdc *pdc, struct uet_sent *sent);
void uet_pdc_drop_messages(struct uet_pdc *pdc, enum uet_cause cause);
/* The next packet of the queue, or NULL if none may be made now. */
struct uet_sent *uet_pdc_next_packet(struct uet_pdc *pdc);
bool uet_pdc_has_next_packet(const struct uet_pdc *pdc);

/* send.c */
void uet_pdc_wake(struct uet_pdc *pdc);
/* The peer whose turn it is, if it has this many bytes to send; or NULL. */
struct uet_peer *uet_pds_next_peer(struct uet_pds *pds, uint64_t least_backlog);
void uet_pds_transmit(struct uet_pds *pds, uint64_t least_backlog);
/* Resends the oldest packet, whatever the window. */
void uet_pdc_send_probe(struct uet_pdc *pdc);

/* recovery.c */
void uet_pdc_on_ack(struct uet_pdc *pdc, const struct uet_pds_input *in);
void uet_pdc_mark_lost(struct uet_pdc *pdc, struct uet_sent *sent,
		       enum uet_cms_loss kind);
void uet_pdc_detect_losses(struct uet_pdc *pdc, uint64_t now_ns);

/* nack.c */
void uet_pdc_on_nack(struct uet_pdc *pdc, const struct uet_pds_input *in);

/* receive.c */
#define UET_SMALL_SLOT_BYTES 256

/*
 * A packet that waits for its turn, a response that waits for its clear, or the
 * copy of a packet sent.
 */
struct uet_slot {
	bool is_response;
	bool large;
	uint8_t next_hdr;
	uint16_t len;
	uint8_t bytes[];
};

static inline struct uet_pool *uet_slot_pool(struct uet_pds *pds, bool large)
{
	return large ? &pds->large_slots : &pds->small_slots;
}

/* The slot of a packet that is taken and left nothing to keep. */
static inline struct uet_slot *uet_slot_taken(const struct uet_pdc *pdc)
{
	return (struct uet_slot *) pdc->pds;
}

static inline struct uet_slot *uet_pdc_slot(const struct uet_pdc *pdc,
					    uint32_t seq)
{
	const struct uet_pdc_rx *rx = &pdc->rx;

	if (uet_seq_before(seq, rx->cack))
		return uet_slot_taken(pdc);
	return uet_seq_before(seq, rx->high) ? *uet_ring_slot(&rx->ring, seq)
					     : NULL;
}

/* A request, read data, or a control packet that takes a PSN. */
void uet_pdc_receive(struct uet_pdc *pdc, struct uet_pds_input *in);
/* Answers for a packet again. False if it has not come. */
bool uet_pdc_answer_again(struct uet_pdc *pdc, const struct uet_pds_input *in);
void uet_pdc_clear(struct uet_pdc *pdc, uint32_t clear_psn);
void uet_pdc_drain(struct uet_pdc *pdc);
void uet_pdc_drop_slots(struct uet_pdc *pdc);

/* ack.c */
void uet_pdc_note_arrival(struct uet_pdc *pdc, const struct uet_pds_input *in,
			  const struct uet_pds_reply *reply);
/* The CACK has moved without an arrival. */
void uet_pdc_owe_ack(struct uet_pdc *pdc);
void uet_pdc_owe_clear(struct uet_pdc *pdc);
void uet_pdc_send_ack(struct uet_pdc *pdc);
void uet_pdc_send_response(struct uet_pdc *pdc, uint32_t seq,
			   const struct uet_slot *response,
			   const struct uet_pds_input *in);
void uet_pdc_answer_probe(struct uet_pdc *pdc, const struct uet_pds_input *in);
void uet_pdc_nack(struct uet_pdc *pdc, const struct uet_pds_input *in,
		  uint8_t code);
void uet_pds_send_owed(struct uet_pds *pds);

/* control.c */
void uet_pdc_on_control(struct uet_pdc *pdc, struct uet_pds_input *in);
void uet_pdc_send_control(struct uet_pdc *pdc, uint8_t ctl_type,
			  uint32_t payload);
/* Any packet that is not data. */
void uet_pdc_send_signal(struct uet_pdc *pdc, const struct uet_net_piece *head,
			 uint16_t entropy, bool reply);
void uet_pdc_request_credit(struct uet_pdc *pdc);
/* A credit target came on this PDC, with a packet of this nominal size or 0. */
void uet_pdc_on_demand(struct uet_pdc *pdc, uint32_t target, uint32_t bytes);
void uet_pds_grant_credit(struct uet_pds *pds);

#endif
