/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The congestion management sublayer (CMS) as PDS sees it. It says how much may
 * be sent to a peer now, and with which entropy value. cms.c joins three parts:
 * a controller that keeps the window (controller.h), credit from the receiver
 * (rccc.h) and path selection (paths.h).
 *
 * PDS reports each packet once when it leaves and once when it is delivered or
 * written off, so the bytes in flight cannot drift. All sizes are nominal, as
 * the specification counts them: the UDP length plus 40.
 */
#ifndef UET_CMS_CMS_H
#define UET_CMS_CMS_H

#include "base/env.h"
#include "cms/config.h"
/* struct uet_cms (a FEP), uet_ccc (sending to a peer), uet_credit_rx. */
#include "cms/state.h"

/* The most that a receiver may leave unacknowledged unless it is asked. */
#define UET_ACK_TRIGGER_BYTES 16384

/* What the backend and the headers make of this FEP's link. */
struct uet_cms_link {
	uint64_t bits_per_s;	/* 0 if unknown */
	uint32_t packet_bytes;	/* of a full packet */
	uint32_t burst_packets; /* the most that one send can carry */
	uint32_t entropy_count; /* the values that the backend can send with */
	uint32_t rx_capacity;	/* the receive buffer in bytes; 0 if unknown */
	bool sees_trims;	/* trimmed packets reach the FEP */
};

/* What one ACK tells the sender. */
struct uet_cms_ack {
	uint32_t bytes; /* delivered since the last ACK; may be 0 */
	/* Less the time that the peer held the ACK; 0 if there is no sample. */
	uint64_t rtt_ns;
	bool has_entropy; /* the packet that the ACK names was in flight */
	uint16_t entropy; /* that packet's value */
	bool marked;	  /* that packet arrived with an ECN mark */
	uint8_t penalty;  /* the receiver asks us to slow down: 0 to 127 */
	bool restore;	  /* it asks for the window from before its penalties */
};

/* Why PDS writes a packet off. */
enum uet_cms_loss {
	UET_CMS_LOSS_INFERRED,	      /* later packets arrived */
	UET_CMS_LOSS_PROBED,	      /* silence; the peer may be merely slow */
	UET_CMS_LOSS_TRIMMED,	      /* by a switch before the last */
	UET_CMS_LOSS_TRIMMED_LASTHOP, /* by the switch next to the peer */
	UET_CMS_LOSS_REFUSED,	      /* any other NACK, or the PDC ended */
};

void uet_cms_init(struct uet_cms *cms, struct uet_env *env,
		  const struct uet_cms_config *config,
		  const struct uet_cms_link *link);

/* The backend has taken this long to send a burst. */
void uet_cms_on_send_call(struct uet_cms *cms, uint64_t took_ns);

/* The link's figures as uet_cms_init() took them. Each is at least 1. */
static inline uint32_t uet_cms_entropy_count(const struct uet_cms *cms)
{
	return cms->entropy_count;
}

static inline uint32_t uet_cms_capacity(const struct uet_cms *cms)
{
	return cms->rx_capacity;
}

/* How long the link takes for the largest burst. */
static inline uint64_t uet_cms_burst_time_ns(const struct uet_cms *cms)
{
	return (uint64_t) ((float) (cms->burst_packets * cms->packet_bytes) /
			   cms->bytes_per_ns);
}

static inline float uet_cms_noise_ns(const struct uet_cms *cms)
{
	return cms->noise_ns;
}

static inline uint32_t uet_cms_burst_packets(const struct uet_cms *cms)
{
	return cms->burst_packets;
}

/*
 * Cannot fail: a context allocates later, and works on if that fails. `jitter`
 * starts as zeros, and must outlive it.
 */
void uet_ccc_init(struct uet_ccc *ccc, struct uet_cms *cms,
		  struct uet_jitter *jitter, uint64_t now_ns);
void uet_ccc_fini(struct uet_ccc *ccc);
/* The size of a full packet to this peer, and its rx_capacity (0: unknown). */
void uet_ccc_set_peer(struct uet_ccc *ccc, uint32_t packet_bytes,
		      uint32_t rx_capacity);

/*
 * Bytes that may leave now under one entropy value, of `backlog` waiting.
 * PDS sends packets while some quota is left, so the last may overdraw it.
 * After a 0, PDS asks again on feedback or at uet_ccc_deadline().
 */
uint32_t uet_ccc_quota(struct uet_ccc *ccc, uint64_t backlog, uint64_t now_ns);
uint64_t uet_ccc_deadline(const struct uet_ccc *ccc);

static inline uint32_t uet_ccc_window(const struct uet_ccc *ccc)
{
	return (uint32_t) ccc->window.bytes;
}

static inline uint32_t uet_ccc_in_flight(const struct uet_ccc *ccc)
{
	return ccc->in_flight;
}

/* When a window below one packet lets the next one go; or 0. */
static inline uint64_t uet_ccc_paced_until(const struct uet_ccc *ccc)
{
	return ccc->paced_until_ns;
}

/* The entropy value of the next burst. */
uint16_t uet_ccc_pick_path(struct uet_ccc *ccc, uint64_t now_ns);
/* For a packet that CMS is not told of: any value in use, at random. */
uint16_t uet_ccc_any_entropy(struct uet_ccc *ccc);
/* True if the packet must ask for an ACK, as the sender is about to stop. */
bool uet_ccc_on_send(struct uet_ccc *ccc, uint32_t bytes, uint64_t now_ns);

/* PDS reports each packet that an ACK covers, and then the ACK itself. */
void uet_ccc_on_delivered(struct uet_ccc *ccc, uint16_t entropy, uint32_t bytes,
			  uint64_t sent_ns, uint64_t now_ns);
void uet_ccc_on_ack(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
		    uint64_t now_ns);
void uet_ccc_on_loss(struct uet_ccc *ccc, enum uet_cms_loss kind,
		     uint16_t entropy, uint32_t bytes, uint64_t now_ns);
/* A packet reported as UET_CMS_LOSS_PROBED was lost, since the peer answers. */
void uet_ccc_on_proven_loss(struct uet_ccc *ccc, uint32_t bytes,
			    uint64_t now_ns);
/* A packet reported as UET_CMS_LOSS_INFERRED was only late. */
void uet_ccc_on_spurious(struct uet_ccc *ccc, uint32_t bytes);

/* A context's state, for tools and tests. */
struct uet_ccc_view {
	enum uet_cc cc;
	uint64_t window_bytes; /* holds nothing back without UET_CC_NSCC */
	uint64_t in_flight_bytes;
	int64_t credit_bytes; /* means nothing without UET_CC_RCCC */
	uint64_t base_rtt_ns; /* 0 until known */
	uint64_t delay_ns;    /* of queues, on average */
};

void uet_ccc_view(const struct uet_ccc *ccc, struct uet_ccc_view *view);

/* Shares of a receiver's buffer: share.c. */

/* At the receiver: a packet of this nominal size has come from that sender. */
void uet_cms_on_data(struct uet_cms *cms, struct uet_inflow *inflow,
		     uint32_t bytes, uint64_t now_ns);
/* What its next ACK to that sender tells, if it has so many peers. */
struct uet_crowding uet_cms_crowding(struct uet_cms *cms,
				     const struct uet_inflow *inflow,
				     size_t peers);
/* The buffer in which no recent sender would feel its share. */
uint64_t uet_cms_wanted_capacity(const struct uet_cms *cms);
void uet_cms_set_capacity(struct uet_cms *cms, uint32_t rx_capacity);
/* At the sender, after uet_ccc_set_peer(): so many may start together. */
void uet_ccc_expect_senders(struct uet_ccc *ccc, size_t count);
/* At the sender, ahead of uet_ccc_on_ack(). */
void uet_ccc_on_crowding(struct uet_ccc *ccc, struct uet_crowding told,
			 uint64_t now_ns);
/* The same for an answer that tells nothing, as with RUDI or credit alone. */
void uet_ccc_on_no_crowding(struct uet_ccc *ccc, uint64_t now_ns);

/* RCCC at the sender. Counters are as on the wire: 24 bits of 256 bytes. */

/* Returns the demand that the next request carries. */
uint32_t uet_ccc_credit_target(struct uet_ccc *ccc, uint64_t backlog);
void uet_ccc_on_credit(struct uet_ccc *ccc, uint32_t credit);
/* Asked after a quota of 0. True: PDS sends a Credit Request now. */
bool uet_ccc_take_credit_request(struct uet_ccc *ccc, uint64_t backlog,
				 uint64_t now_ns);

/* How often a Credit Request has been repeated without a grant. */
static inline unsigned int uet_ccc_credit_repeats(const struct uet_ccc *ccc)
{
	return ccc->credit.requests;
}

/* The receiver's side: one uet_credit_rx for each peer. */
void uet_credit_rx_init(struct uet_credit_rx *rx);
void uet_credit_rx_fini(struct uet_credit_rx *rx);
/* A request with CC state (`bytes` > 0, trimmed or not) or a Credit Request. */
void uet_cms_on_demand(struct uet_cms *cms, struct uet_credit_rx *rx,
		       uint32_t target, uint32_t bytes, uint64_t now_ns);
/* What the switches before the last did to a request with CC state. */
void uet_cms_on_arrival(struct uet_cms *cms, bool marked, bool trimmed,
			uint64_t now_ns);
/* A sender that is owed a Credit packet now, and its value; else NULL. */
struct uet_credit_rx *uet_cms_next_grant(struct uet_cms *cms, uint64_t now_ns,
					 uint32_t *credit);
/* When uet_cms_next_grant() next has something to return. */
uint64_t uet_cms_deadline(const struct uet_cms *cms);

#endif
