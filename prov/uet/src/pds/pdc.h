/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A packet delivery context (PDC): one reliable connection between two FEPs.
 * Private to PDS. The lock of the FEP's owner guards every struct here.
 *
 * The end that opens a PDC is its initiator, and sends requests. The other is
 * its target, and sends the data of reads. So each end has a sending half and
 * a receiving half. A half counts its packets from 0, as "seq". The packet
 * sequence number (PSN) on the wire is start_psn + seq, so a new start PSN
 * renumbers all packets at once.
 */
#ifndef UET_PDS_PDC_H
#define UET_PDS_PDC_H

#include "base/ring.h"
#include "pds/peer.h"

/* The maximum PSN range (MPR) is a receiver's window, in units of packets. */
#define UET_MPR_UNIT 128
#define UET_MPR_FIRST 8 /* for our own peers, until their first ACK */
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
/* The same, and its sender knew whose packet it was, though from an alias. */
#define UET_NACK_KNOWS_ALIAS 0x76
/*
 * In the cc_flags of an ACK to one of our own peers. It has a uet_crowding in
 * place of the penalty and of the count of packets out of order.
 */
#define UET_ACK_TELLS_CROWDING 0x1
/* In a SYN's pdc_info: its source is an alias, and must not name a new peer. */
#define UET_SYN_FROM_ALIAS 0x2

enum uet_pdc_state {
	UET_PDC_HALF_OPEN, /* secure target: awaits a SYN with its start PSN */
	UET_PDC_SYN,	   /* initiator: has not heard from the target */
	UET_PDC_OPEN,
	UET_PDC_CLOSING, /* initiator: awaits the ACK of its Close Command */
	UET_PDC_CLOSED,	 /* target: kept so that a late SYN opens nothing */
};

enum uet_packet_state {
	UET_PACKET_IN_FLIGHT,
	UET_PACKET_LOST,   /* it waits to be resent */
	UET_PACKET_SACKED, /* it has arrived, and its response has not */
};

#define UET_SMALL_KEPT_BYTES 256

enum uet_kept_kind {
	UET_KEPT_REQUEST,  /* it came early, or SES had no room for it */
	UET_KEPT_RESPONSE, /* repeated on request until the sender clears it */
	UET_KEPT_COPY,	   /* of a packet that is resent exactly as built */
	UET_KEPT_NONE,	   /* see UET_KEPT_NOTHING */
};

/* The SES header and data of a packet that PDS must keep for a while. */
struct uet_kept {
	uint8_t kind;	  /* enum uet_kept_kind */
	bool large;	  /* which pool it is from */
	uint8_t next_hdr; /* the type of its SES header */
	uint16_t len;	  /* of `bytes`; 0 in a copy that is not built yet */
	uint8_t bytes[];
};

/* Stands for a packet that SES has taken, and that left nothing to keep. */
extern const struct uet_kept uet_kept_nothing;
#define UET_KEPT_NOTHING ((struct uet_kept *) &uet_kept_nothing)

/* A packet from its first sending until it is answered. */
struct uet_sent {
	struct uet_list link;	 /* in `flight` or `lost`, as its state says */
	struct uet_pds_msg *msg; /* the message that it is a part of */
	struct uet_kept *copy;	 /* if msg->built_once; otherwise NULL */
	struct uet_net_lease *lease; /* that its latest copy is in; or NULL */
	uint64_t sent_ns;	     /* of its latest copy */
	uint32_t seq;
	uint32_t order; /* of its latest copy among the PDC's transmissions */
	struct uet_pds_slice slice; /* its part of the message */
	uint32_t piece_id;	    /* 0 until it is first sent in pieces */
	uint16_t size;		    /* nominal bytes, as CMS counts them */
	uint16_t entropy;	    /* of its latest copy */
	uint16_t suspect_entropy;   /* of the copy that is taken for lost */
	uint8_t path;	       /* the index of the path of its latest copy */
	bool suspect : 1;      /* uet_stat has yet to count that loss */
	bool written_off : 1;  /* its last loss was due to a change of that path
				*/
	bool in_burst : 1;     /* its latest copy followed another in a burst */
	bool was_in_burst : 1; /* some copy did */
	uint8_t state;	       /* enum uet_packet_state */
	uint8_t transmissions; /* stops counting at 255 */
	uint8_t loss;	       /* enum uet_cms_loss, of its last loss */
};

/* `arrived`: the copy in the lease is known to have left every queue. */
static inline void uet_sent_end_lease(struct uet_sent *sent, bool arrived)
{
	if (!sent->lease)
		return;
	sent->lease->holds--;
	sent->lease->tainted |= !arrived;
	sent->lease = NULL;
}

/* The sending half. */
struct uet_pdc_tx {
	struct uet_list queue; /* messages with packets never sent, in order */
	struct uet_list sent;  /* the other messages, until they are done */
	struct uet_list reads; /* messages of either list that await data */
	uint32_t depth;	       /* messages with packets unsent or unanswered */
	uint16_t read_count;   /* entries of `reads` */
	uint16_t last_msg_id;  /* of the last message that is no read */
	uint16_t next_read_id;

	struct uet_ring ring; /* struct uet_sent by seq; NULL once answered */
	uint32_t oldest;      /* the first seq that is not answered */
	uint32_t next;	      /* the first seq that was never sent */
	uint32_t peer_cack;   /* the first that the peer's CACK leaves out */
	uint32_t window;      /* how far beyond peer_cack a seq may be */
	uint32_t syn_seq;     /* the seq of the start PSN on the wire */

	struct uet_list flight; /* packets in flight, in order of sending */
	struct uet_list lost;	/* packets to resend, in order of seq */
	uint32_t flight_count;	/* entries of `flight` */
	uint32_t next_order;	/* the `order` of the next transmission */
	/* For each path: its packets before this `order` have been overtaken.
	 */
	uint32_t acked_order[UET_MAX_PATHS];
	uint32_t last_acked_order; /* the greatest of those */
	uint32_t rewind_order;	/* go-back-N: NACKs of earlier ones are stale */
	uint32_t gap_order;	/* next_order at the latest loss */
	uint64_t loss_check_ns; /* when an overtaken packet counts as lost */

	/* The queue waits for more announcements until then; or 0. */
	uint64_t gather_until_ns;

	/* After the peer had no room, sending pauses and then starts slowly. */
	uint64_t paused_until_ns; /* 0 if it is not paused */
	uint32_t flight_limit;	  /* packets; grows with each one answered */
	uint8_t refusals;	  /* in a row; each doubles the pause */
	bool clear_due; /* the peer keeps responses that we have received */

	/* These two cover the packets since the last that asked for an ACK. */
	uint32_t unasked_bytes;
	bool hurried; /* somebody waits for one of them */
};

/* How a packet came, and so how its answer goes. */
struct uet_reply_way {
	uint16_t entropy;
	uint8_t path;
	bool mirrored;
};

static inline struct uet_reply_way uet_way_of(const struct uet_pds_input *in)
{
	return (struct uet_reply_way){in->rx->entropy, in->path,
				      in->rx->mirrored};
}

/* What the next ACK will say. */
struct uet_pdc_ack {
	bool pending;	   /* a packet has come that no ACK has reported */
	bool due;	   /* the next flush sends the ACK */
	uint32_t low;	   /* the least seq of the unreported packets */
	uint32_t high;	   /* their greatest */
	uint32_t bytes;	   /* their size */
	uint64_t first_ns; /* when the first of them came */

	/* The rest is of the latest arrival, which the ACK names. */
	uint32_t seq;
	struct uet_reply_way way;
	bool marked;	  /* by ECN */
	bool retx;	  /* it was a resent copy */
	uint8_t next_hdr; /* the type of `rsp`; NONE if SES has not answered */
	uint64_t arrival_ns;
	struct uet_ses_rsp rsp;
};

/* The receiving half. */
struct uet_pdc_rx {
	struct uet_ring ring; /* struct uet_kept by seq; NULL has not come */
	uint32_t cack;	      /* all before it are taken, with nothing kept */
	uint32_t next;	      /* all before it are taken by SES */
	uint32_t high;	      /* one more than the greatest seq that came */
	uint32_t ack_wanted;  /* the sender waits for all before it */
	/* On strict ROD: the early packet last NACKed, and the greatest since.
	 */
	uint32_t nacked;
	uint32_t highest_early;
	uint8_t gap_nacks;	/* sent for the gap at `next` */
	uint32_t arrived;	/* entries of the ring that are not NULL */
	uint64_t nominal_bytes; /* of all packets so far, for rcvd_bytes */
	struct uet_list stalled_link; /* in pds->stalled_pdcs, if it is */
	struct uet_pdc_ack ack;
};

struct uet_pdc {
	struct uet_hash_node id_node;	/* in pds->pdcs_by_id until it closes */
	struct uet_hash_node name_node; /* in pds->pdcs_by_name */
	struct uet_pds *pds;
	struct uet_peer *peer; /* it holds a reference */
	/* Its part of a conduit (shm/conduit.h); NULL on the network. */
	struct uet_channel *channel;
	struct uet_list link;	    /* in pds->pdcs[group] */
	struct uet_list peer_link;  /* in peer->pdcs until it closes */
	struct uet_list ready_link; /* in peer->ready_pdcs while it can send */
	struct uet_list owing_link; /* in pds->owing_pdcs, if it owes */

	struct uet_pds_lane lane; /* a target's key is remote_id */
	enum uet_role role;
	enum uet_pdc_state state;
	uint8_t group;	    /* its role, or UET_GROUP_REMEMBERED */
	uint16_t id;	    /* ours; unique among the PDCs with this peer */
	uint16_t remote_id; /* the peer's; 0 until it has answered */
	uint16_t entropy;   /* the only one in use, if lane.one_path */
	uint32_t start_psn; /* the PSN of seq 0, in both directions */
	uint32_t holds;	    /* SES's messages of which a part has come */
	bool confirmed;	    /* target: the initiator has heard from it */
	bool syn_resent;    /* so a copy of a SYN may still be on its way */
	bool close_wanted;  /* it closes once it has no work */
	bool aborted;	    /* it ends with messages unfinished */

	struct uet_timer timer; /* for all of its deadlines: see timer.c */
	/* The last sign that its work advances, or the start of that work. */
	uint64_t progress_ns;
	uint64_t probe_base_ns; /* from which the wait for a probe counts */
	uint64_t used_ns;	/* when it last sent or received a request */
	/* Messages that first left after this go again if it ends; or 0. */
	uint64_t unseen_since_ns;
	uint8_t probes;	       /* that fell due since progress_ns */
	uint8_t probes_paid;   /* those of them that took budget */
	uint8_t probe_answers; /* since the first of those probes */

	uint64_t serial; /* its place among all that the FEP has opened */
	/* Its congestion contexts; NULL for those of the peer's paths. */
	struct uet_ccc_set *cccs;
	bool has_chosen_cccs; /* with its first message */

	/*
	 * A control packet that takes a PSN: an initiator's NOOP, if
	 * lane.opens_with_noop, or a target's Close Request.
	 */
	struct uet_pds_msg control;
	struct uet_pdc_tx tx;
	struct uet_pdc_rx rx;
	max_align_t upper_state[]; /* SES's */
};

/* The unanswered packet with this seq, or NULL. */
static inline struct uet_sent *uet_pdc_sent(const struct uet_pdc *pdc,
					    uint32_t seq)
{
	const struct uet_pdc_tx *tx = &pdc->tx;

	if (seq - tx->oldest >= tx->next - tx->oldest)
		return NULL;
	return *uet_ring_cell(&tx->ring, seq);
}

static inline bool uet_pdc_outstanding(const struct uet_pdc *pdc)
{
	return pdc->tx.oldest != pdc->tx.next;
}

static inline struct uet_path *uet_sent_path(const struct uet_pdc *pdc,
					     const struct uet_sent *sent)
{
	return uet_peer_path(pdc->peer, sent->path);
}

static inline struct uet_ccc *uet_pdc_ccc(const struct uet_pdc *pdc,
					  const struct uet_path *path)
{
	struct uet_ccc_set *set = pdc->cccs;

	if (uet_likely(!set))
		return path->ccc;
	return &set->cccs[path->index < set->count ? path->index : 0];
}

static inline struct uet_ccc *uet_sent_ccc(const struct uet_pdc *pdc,
					   const struct uet_sent *sent)
{
	return uet_pdc_ccc(pdc, uet_sent_path(pdc, sent));
}

/* A Close Request does not count. */
static inline bool uet_pdc_has_messages(const struct uet_pdc *pdc)
{
	if (uet_unlikely(pdc->control.pdc) && pdc->role == UET_TARGET)
		return pdc->tx.depth > 1;
	return !uet_list_empty(&pdc->tx.queue) ||
	       !uet_list_empty(&pdc->tx.sent);
}

/* Nothing is lost if it closes now. */
static inline bool uet_pdc_idle(const struct uet_pdc *pdc)
{
	return !uet_pdc_has_messages(pdc) && !pdc->holds &&
	       pdc->rx.next == pdc->rx.high;
}

static inline uint32_t uet_pdc_first_window(const struct uet_pdc *pdc)
{
	return UET_MPR_UNIT *
	       (pdc->lane.plain ? pdc->pds->config.default_mpr : UET_MPR_FIRST);
}

/* Whether it has sent a packet of SES's. */
static inline bool uet_pdc_has_carried(const struct uet_pdc *pdc)
{
	return pdc->tx.next - pdc->tx.syn_seq > pdc->lane.opens_with_noop;
}

/*
 * Whether a ROD target tells of the packets that it keeps for their turn. UET's
 * sender expects them to be dropped, and must go back for them.
 */
static inline bool uet_pdc_admits_to_kept(const struct uet_pdc *pdc)
{
	return !pdc->pds->config.strict;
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
/* It is no longer found by its lane or its initiator's id. */
void uet_pdc_drop_name(struct uet_pdc *pdc);
void uet_pdc_release_id(struct uet_pdc *pdc);
/* For a closed target whose initiator may go on sending SYNs. */
void uet_pdc_remember(struct uet_pdc *pdc);
void uet_pds_forget_excess(struct uet_pds *pds);
void uet_pdc_destroy(struct uet_pdc *pdc);

/* ccc_set.c. Without memory, the PDC shares the contexts of the paths. */
void uet_pdc_choose_cccs(struct uet_pdc *pdc);
void uet_pdc_release_cccs(struct uet_pdc *pdc);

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
void uet_pds_close_spare_pdcs(struct uet_pds *pds, enum uet_role role);
void uet_peer_close_spare_pdcs(struct uet_peer *peer, enum uet_role role);

/* timer.c */
void uet_pdc_on_timer(struct uet_timer *timer);
/* After anything that may bring the PDC's deadline forward. */
void uet_pdc_arm_timer(struct uet_pdc *pdc);
/* A cheaper form, for when only requests have come since it was last armed. */
void uet_pdc_arm_after_requests(struct uet_pdc *pdc);
void uet_pdc_on_probe_answer(struct uet_pdc *pdc);
void uet_peer_on_refused(struct uet_peer *peer);

/* message.c */
/* Takes a message whose only packet has left already. */
void uet_pdc_add_sent(struct uet_pdc *pdc, struct uet_pds_msg *msg);
/* None of the queue may have begun, and nothing may be unanswered. */
void uet_pdc_move_queue(struct uet_pdc *from, struct uet_pdc *to);
/* Forgets a packet that needs nothing more, which may finish its message. */
void uet_pdc_answer(struct uet_pdc *pdc, struct uet_sent *sent);
/* The same for a packet of this message that the caller has freed. */
void uet_pdc_count_answer(struct uet_pdc *pdc, struct uet_pds_msg *msg);
/* Takes up to `stride` bytes off the queue's first message. */
struct uet_pds_slice uet_pdc_cut(struct uet_pdc *pdc, struct uet_pds_msg *msg,
				 uint32_t stride);
/* Undoes the PDC's latest cut. */
void uet_pdc_uncut(struct uet_pdc *pdc, struct uet_pds_msg *msg,
		   const struct uet_pds_slice *slice);
void uet_pdc_drop_messages(struct uet_pdc *pdc, enum uet_cause cause);
/* Pauses the PDC if the next packet of this staged message lacks its data. */
bool uet_pdc_awaits_device(struct uet_pdc *pdc, struct uet_pds_msg *msg);
/* The queue's next packet, cut to fit the path; or NULL, and it is paused. */
struct uet_sent *uet_pdc_next_packet(struct uet_pdc *pdc,
				     const struct uet_path *path);
bool uet_pdc_has_next_packet(const struct uet_pdc *pdc);

/* loan.c */

/* Sets packet->loan if the rest of its message can be lent. */
void uet_pds_offer_loan(const struct uet_pds *pds, const struct uet_sent *sent,
			struct uet_output_packet *packet);
void uet_pds_end_loan(struct uet_pds *pds, struct uet_pds_msg *msg);

/* send.c */
/* Gives the PDC a turn to send, if it has anything queued or lost. */
void uet_pdc_wake(struct uet_pdc *pdc);
void uet_pdc_pause_for_memory(struct uet_pdc *pdc);
/* The peer whose turn it is, if it has this many bytes to send; or NULL. */
struct uet_peer *uet_pds_next_peer(struct uet_pds *pds, uint64_t least_backlog);
void uet_pds_transmit(struct uet_pds *pds, uint64_t least_backlog);
/* Resends the oldest packet, whatever the window. */
void uet_pdc_send_probe(struct uet_pdc *pdc);

/* recovery.c */
void uet_pdc_on_ack(struct uet_pdc *pdc, const struct uet_pds_input *in);
void uet_pdc_mark_lost(struct uet_pdc *pdc, struct uet_sent *sent,
		       enum uet_cms_loss kind);
/* This packet has reached the peer, so earlier ones on its path should have. */
void uet_pdc_note_overtaker(struct uet_pdc *pdc, const struct uet_sent *sent);
void uet_pdc_detect_losses(struct uet_pdc *pdc, uint64_t now_ns);

/* nack.c */
void uet_pdc_on_nack(struct uet_pdc *pdc, const struct uet_pds_input *in);

/* receive.c */

static inline struct uet_pool *uet_kept_pool(struct uet_pds *pds, bool large)
{
	return large ? &pds->large_kept : &pds->small_kept;
}

/* What is kept of the packet with this seq; NULL if it has not come. */
static inline struct uet_kept *uet_pdc_kept(const struct uet_pdc *pdc,
					    uint32_t seq)
{
	const struct uet_pdc_rx *rx = &pdc->rx;

	if (uet_seq_before(seq, rx->cack))
		return UET_KEPT_NOTHING;
	return uet_seq_before(seq, rx->high) ? *uet_ring_cell(&rx->ring, seq)
					     : NULL;
}

/* A request, read data, or a control packet that takes a PSN. */
void uet_pdc_receive(struct uet_pdc *pdc, struct uet_pds_input *in);
/* Answers for a packet again. False if it has not come. */
bool uet_pdc_answer_again(struct uet_pdc *pdc, const struct uet_pds_input *in);
/* Frees the responses up to this PSN, which their receiver has seen. */
void uet_pdc_clear(struct uet_pdc *pdc, uint32_t clear_psn);
/* Gives SES the kept requests whose turn has come. */
void uet_pdc_drain(struct uet_pdc *pdc);
void uet_pdc_drop_kept(struct uet_pdc *pdc);

/* ack.c */
void uet_pdc_note_arrival(struct uet_pdc *pdc, const struct uet_pds_input *in,
			  const struct uet_pds_reply *reply);
void uet_pdc_note_duplicate(struct uet_pdc *pdc, const struct uet_pds_input *in,
			    const struct uet_pds_reply *reply);
/* The CACK has moved without an arrival. */
void uet_pdc_owe_ack(struct uet_pdc *pdc);
void uet_pdc_owe_clear(struct uet_pdc *pdc);
void uet_pdc_send_ack(struct uet_pdc *pdc);
void uet_pdc_send_response(struct uet_pdc *pdc, uint32_t seq,
			   const struct uet_kept *response,
			   const struct uet_pds_input *in);
void uet_pdc_answer_probe(struct uet_pdc *pdc, const struct uet_pds_input *in);
void uet_pdc_nack(struct uet_pdc *pdc, const struct uet_pds_input *in,
		  uint8_t code);
void uet_pds_send_owed(struct uet_pds *pds);

/* control.c */
void uet_pdc_on_control(struct uet_pdc *pdc, struct uet_pds_input *in);
/* Queues pdc->control. */
void uet_pdc_queue_control(struct uet_pdc *pdc);
void uet_pdc_send_control(struct uet_pdc *pdc, uint8_t ctl_type,
			  uint32_t payload);
/* Sends a packet that has headers alone: an ACK or a control packet. */
void uet_pdc_send_header(struct uet_pdc *pdc, const struct uet_net_piece *head,
			 struct uet_reply_way way, bool reply);
void uet_pdc_request_credit(struct uet_pdc *pdc);
/* A credit target came on this PDC, with a packet of this nominal size or 0. */
void uet_pdc_on_demand(struct uet_pdc *pdc, uint32_t target, uint32_t bytes);
void uet_pds_grant_credit(struct uet_pds *pds);

#endif
