/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The state that SES's initiator and target sides share: that of a FEP, and of
 * its endpoints, peers and PDCs. Private to SES.
 */
#ifndef UET_SES_CONTEXT_H
#define UET_SES_CONTEXT_H

#include "base/assert.h"
#include "base/pool.h"
#include "pds/pds.h"
#include "ses/buffer.h"
#include "ses/profile.h"
#include "ses/target/match.h"

/* An unexpected message of up to this many bytes fits in a pooled record. */
#define UET_MESSAGE_POOLED_BYTES 64

/* Bytes that unexpected messages take (target/budget.c). */
struct uet_charges {
	size_t all;
	size_t buffered; /* of `all`: messages whose data has its own memory */
};

#define UET_CLOSED_EPS 16

struct uet_closed_ep {
	uint64_t forgotten_ns; /* until then, late sends to it count as sent */
	uint16_t pid_on_fep;
	uint16_t resource_index;
};

/* One FEP. The owner's lock guards every field, as it does all of the core. */
struct uet_ses {
	struct uet_pds_upper upper; /* PDS's calls into SES */
	struct uet_env *env;	    /* memory, time, randomness and counters */
	struct uet_pds *pds;
	struct uet_ses_config config;
	uint32_t features;    /* enum uet_feature, from its profiles */
	uint8_t extensions;   /* UET_EXT_*; none in strict mode */
	uint8_t protection;   /* enum uet_protection */
	uint16_t payload_mtu; /* the most data in one of its packets */
	uint64_t hash_salt; /* random, so that peers cannot force collisions */

	struct uet_hash endpoints; /* by PIDonFEP */
	uint32_t last_ep_serial;   /* given to the newest endpoint */
	uint64_t last_token;	   /* see uet_ses_new_token() */
	/* Sends whose target may ask for their data, by token. */
	struct uet_hash exposed_sends;
	struct uet_hash restarts; /* RTRs that wait for their send, by token */
	struct uet_hash retries;  /* lanes on which sends have been refused */
	/* Operations that found no PDC and have no caller to tell. */
	struct uet_list parked;
	/* Matched messages whose request for their data found no memory. */
	struct uet_list starved;
	/* Reads and messages whose data is on its way to a device. */
	struct uet_list settling_ops;
	struct uet_list settling_messages;
	struct uet_timer park_timer; /* tries those four lists again */
	struct uet_list staged;	     /* the chunks in use (staging.c) */
	/* The endpoints that closed last, in a ring. */
	struct uet_closed_ep closed[UET_CLOSED_EPS];
	uint32_t closed_count;

	struct uet_charges charges; /* of all peers together */
	/* config.max_partial limits each of these two. */
	uint32_t partial_count;
	uint32_t read_response_count;

	struct uet_pool ops;		/* struct uet_op */
	struct uet_pool inject_buffers; /* UET_INJECT_MAX bytes each */
	struct uet_pool receives;	/* struct uet_receive */
	struct uet_pool messages; /* struct uet_rx_msg, and its pooled bytes */
	struct uet_pool partials; /* struct uet_partial */
	struct uet_pool read_responses; /* struct uet_read_response */
	/* One packet's data, when it cannot be sent from where it is. */
	uint8_t scratch[UET_PAYLOAD_MAX];
};

/* One endpoint. The owner's lock guards every field. */
struct uet_ses_ep {
	struct uet_hash_node node; /* in ses->endpoints */
	struct uet_ses *ses;
	struct uet_ses_user *user; /* the owner's callbacks */
	struct uet_ses_ep_config config;
	uint32_t serial; /* tells it from an earlier one of its name; never 0 */
	bool closing;	 /* it reports no more completions */
	uint8_t generation; /* of its resource index (target/send.c) */

	struct uet_list ops;	 /* the application's, in posting order */
	struct uet_list own_ops; /* SES's own: pulls, RTRs and greetings */
	uint32_t op_count;	 /* of `ops` */
	uint32_t patient_count;	 /* of those, sends posted to await a receive */
	uint32_t abandoned_count; /* and those that were cancelled late */
	uint64_t next_op_serial;
	struct uet_list fenced; /* of `ops`, those that a fence holds back */
	uint32_t fenced_count;
	struct uet_list retries; /* its entries of ses->retries */

	struct uet_match match[2]; /* untagged, tagged */
	struct uet_list messages;  /* claimed, or matched and not finished */
};

/* SES's part of a peer, which starts as zeros. The owner's lock guards it. */
struct uet_ses_peer {
	uint16_t payload_mtu; /* 0 until its address or greeting says */
	bool greeting_sent;
	bool greeting_received;
	struct uet_charges charges; /* of its unexpected messages */
	/* When a receive last freed its buffered data while that was near the
	 * limit. */
	uint64_t drained_ns;
	/* Since when its messages find no room for their headers; or 0. */
	uint64_t full_since_ns;
};

/* SES's part of a target PDC, which starts as zeros. The owner's lock guards
 * it. */
struct uet_ses_pdc {
	struct uet_list partials; /* initialised with the first one */
	bool over_limit;	  /* one of them is beyond max_partial */
	bool refusing; /* it refuses every send of refused_generation */
	uint8_t refused_generation;
};

static inline struct uet_ses_peer *uet_ses_peer_of(const struct uet_pdc *pdc)
{
	return uet_peer_upper_state(uet_pdc_peer(pdc));
}

static inline uint64_t uet_ses_now(const struct uet_ses *ses)
{
	return ses->env->now_ns(ses->env);
}

/* A number to name a waiting send or an RTR by. Its low 32 bits are never 0. */
static inline uint64_t uet_ses_new_token(struct uet_ses *ses)
{
	if (!(uint32_t) ++ses->last_token)
		ses->last_token++;
	return ses->last_token;
}

/* endpoint.c */
/* The endpoint with this PIDonFEP that follows `after` (NULL: the first). */
struct uet_ses_ep *uet_ses_next_ep(struct uet_ses *ses, uint16_t pid_on_fep,
				   const struct uet_ses_ep *after);
/* A resource_index of -1 stands for any. */
struct uet_ses_ep *uet_ses_find_ep(struct uet_ses *ses, uint16_t pid_on_fep,
				   int resource_index);
bool uet_ses_ep_closed_lately(const struct uet_ses *ses, uint16_t pid_on_fep,
			      uint16_t resource_index);

/* ses.c. Tries what is parked or starved again, after a pause. */
void uet_ses_retry_later(struct uet_ses *ses);
/* The same for what is settling, after the time of a device's copy. */
void uet_ses_retry_soon(struct uet_ses *ses);

/* peer.c */
/* The largest of UET's payload sizes up to `most` and config.plain_payload. */
uint16_t uet_standard_payload(const struct uet_ses *ses, uint32_t most);
/* The data bytes of a full packet to this peer: one of UET's sizes, or any. */
uint16_t uet_ses_stride(const struct uet_ses *ses, const struct uet_pdc *pdc,
			bool any_size);
/* Tells PDS that this peer has our extensions, and how else to reach it. */
void uet_ses_introduce(struct uet_pdc *pdc, const struct uet_addr *addr);
bool uet_ses_knows_token(struct uet_pds_upper *upper, uint64_t token);
/* Records the limits that the peer's address or greeting has told. */
void uet_ses_learn(struct uet_ses *ses, struct uet_pdc *pdc,
		   uint16_t payload_mtu, uint16_t rx_capacity_kib);

#endif
