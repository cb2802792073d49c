/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Congestion management as PDS sees it. PDS reports each packet once when it
 * leaves and once when it is delivered or written off, so the bytes in flight
 * cannot drift. All sizes are nominal: UDP length + 40.
 */
#ifndef UET_CMS_CMS_H
#define UET_CMS_CMS_H

#include "base/env.h"
#include "cms/config.h"
/* struct uet_cms (a FEP), uet_ccc (sending to a peer), uet_credit_rx. */
#include "cms/state.h"

/* What the backend and the headers make of this FEP's link. */
struct uet_cms_link {
	uint64_t bits_per_s; /* 0 if not known */
	uint32_t packet_bytes;
	uint32_t burst_packets;
	uint32_t entropy_count;
	uint32_t rx_capacity;
	bool sees_trims;
};

struct uet_cms_ack {
	uint32_t bytes; /* delivered since the last ACK; may be 0 */
	/* Less the service time; 0 if this ACK gives no valid sample. */
	uint64_t rtt_ns;
	bool has_entropy; /* the packet that the ACK names was in flight */
	uint16_t entropy;
	bool marked;
	uint8_t penalty;
	bool restore;
};

enum uet_cms_loss {
	UET_CMS_LOSS_INFERRED, /* later packets arrived */
	UET_CMS_LOSS_PROBED,   /* silence; the peer may be merely slow */
	UET_CMS_LOSS_TRIMMED,
	UET_CMS_LOSS_TRIMMED_LASTHOP,
	UET_CMS_LOSS_REFUSED, /* any other NACK, or the PDC ended */
};

void uet_cms_init(struct uet_cms *cms, struct uet_env *env,
		  const struct uet_cms_config *config,
		  const struct uet_cms_link *link);

/* The link's figures as uet_cms_init() took them. Each is at least 1. */
static inline uint32_t uet_cms_entropy_count(const struct uet_cms *cms)
{
	return cms->entropy_count;
}

static inline uint32_t uet_cms_burst_packets(const struct uet_cms *cms)
{
	return cms->burst_packets;
}

/* Cannot fail: what a context allocates, it can do without. */
void uet_ccc_init(struct uet_ccc *ccc, struct uet_cms *cms, uint64_t now_ns);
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
	return (uint32_t) ccc->nscc.window;
}

static inline uint32_t uet_ccc_in_flight(const struct uet_ccc *ccc)
{
	return ccc->in_flight;
}

/* The entropy value of the next burst. */
uint16_t uet_ccc_pick_path(struct uet_ccc *ccc, uint64_t now_ns);
/* True if the packet must ask for an ACK, as the sender is about to stop. */
bool uet_ccc_on_send(struct uet_ccc *ccc, uint32_t bytes, uint64_t now_ns);

/* Each packet that an ACK reports, then the ACK itself. */
void uet_ccc_on_delivered(struct uet_ccc *ccc, uint16_t entropy, uint32_t bytes,
			  uint64_t sent_ns, uint64_t now_ns);
void uet_ccc_on_ack(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
		    uint64_t now_ns);
void uet_ccc_on_loss(struct uet_ccc *ccc, enum uet_cms_loss kind,
		     uint16_t entropy, uint32_t bytes, uint64_t now_ns);
/* A packet reported as UET_CMS_LOSS_INFERRED was only late. */
void uet_ccc_on_spurious(struct uet_ccc *ccc, uint32_t bytes);

/* A context's state, for tools and tests. */
struct uet_ccc_view {
	enum uet_cc cc;
	uint64_t window_bytes;
	uint64_t in_flight_bytes;
	int64_t credit_bytes;
	uint64_t base_rtt_ns; /* 0 until known */
	uint64_t delay_ns;    /* of queues, on average */
};

void uet_ccc_view(const struct uet_ccc *ccc, struct uet_ccc_view *view);

/* RCCC at the sender. Counters are as on the wire: 24 bits of 256 bytes. */
uint32_t uet_ccc_credit_target(struct uet_ccc *ccc, uint64_t backlog);
void uet_ccc_on_credit(struct uet_ccc *ccc, uint32_t credit);
/* Asked after a quota of 0. True: PDS sends a Credit Request now. */
bool uet_ccc_take_credit_request(struct uet_ccc *ccc, uint64_t backlog,
				 uint64_t now_ns);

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
uint64_t uet_cms_deadline(const struct uet_cms *cms);

#endif
