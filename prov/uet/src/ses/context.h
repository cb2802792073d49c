/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A FEP's and an endpoint's SES state. Private to SES. */
#ifndef UET_SES_CONTEXT_H
#define UET_SES_CONTEXT_H

#include "base/assert.h"
#include "base/pool.h"
#include "pds/pds.h"
#include "ses/buffer.h"
#include "ses/match.h"
#include "ses/profile.h"

/* Bytes that unexpected messages take. */
struct uet_charges {
	size_t all;
	size_t buffered; /* of `all`: messages whose data has its own memory */
};

struct uet_ses {
	struct uet_pds_upper upper;
	struct uet_env *env;
	struct uet_pds *pds;
	struct uet_ses_config config;
	uint32_t features;
	uint8_t extensions;
	uint8_t protection; /* enum uet_protection */
	uint16_t payload_mtu;
	uint64_t hash_salt;

	struct uet_hash endpoints; /* by PIDonFEP */
	uint32_t last_ep_serial;
	uint64_t last_token;
	struct uet_hash offers;	  /* sends that their target may ask for */
	struct uet_hash restarts; /* receives that have asked */
	struct uet_hash retries;
	/* Operations that found no PDC and have no caller to tell. */
	struct uet_list parked;
	/* Matched messages whose request for their data found no memory. */
	struct uet_list starved;
	struct uet_timer park_timer;

	struct uet_charges charges;
	uint32_t partial_count;
	uint32_t service_count;

	struct uet_pool ops;
	struct uet_pool inject_buffers;
	struct uet_pool receives;
	struct uet_pool messages;
	struct uet_pool partials;
	struct uet_pool services;
	/* One packet's data, when it cannot be sent from where it is. */
	uint8_t scratch[UET_PAYLOAD_MAX];
};

struct uet_ses_ep {
	struct uet_hash_node node;
	struct uet_ses *ses;
	struct uet_ses_user *user;
	struct uet_ses_ep_config config;
	uint32_t serial;
	bool closing;
	uint8_t generation;

	struct uet_list ops; /* the application's, in posting order */
	struct uet_list own_ops;
	uint32_t op_count;
	uint32_t patient_count; /* of those, sends posted to await a receive */
	uint64_t next_op_serial;
	struct uet_list fenced;
	uint32_t fenced_count;
	struct uet_list retries;

	struct uet_match match[2]; /* untagged, tagged */
	struct uet_list messages;  /* claimed, or matched and not finished */
};

struct uet_ses_peer {
	uint16_t payload_mtu; /* 0 until its address or greeting says */
	bool greeted;
	bool has_greeted;
	struct uet_charges charges;
	/* When a receive last freed buffered data of a peer near its share. */
	uint64_t drained_ns;
	/* Since when its messages find no room for their headers; or 0. */
	uint64_t full_since_ns;
};

struct uet_ses_pdc {
	struct uet_list partials; /* initialised with the first one */
	bool over_limit;	  /* one of them is beyond max_partial */
	bool refusing;		  /* every send of refused_generation */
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

/* Not 0, in its low 32 bits either. */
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

/* ses.c. Tries what is parked or starved again, after a pause. */
void uet_ses_retry_later(struct uet_ses *ses);

/* peer.c */
uint16_t uet_standard_payload(uint32_t most);
/* The data bytes of a full packet to this peer. */
uint16_t uet_ses_stride(const struct uet_ses *ses, const struct uet_pdc *pdc,
			bool any_size);
void uet_ses_learn(struct uet_ses *ses, struct uet_pdc *pdc,
		   uint16_t payload_mtu, uint16_t rx_capacity_kib);
void uet_ses_on_greeting(struct uet_ses *ses,
			 const struct uet_pds_arrival *arrival,
			 struct uet_pds_reply *reply);

#endif
