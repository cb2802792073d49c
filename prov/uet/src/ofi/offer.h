/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An offer is what fi_getinfo can give for one endpoint type, under the current
 * settings and on one interface.
 */
#ifndef UET_OFI_OFFER_H
#define UET_OFI_OFFER_H

#include "ofi/provider.h"

#define UET_ORDER_BITS_ATOMIC                                              \
	(FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | \
	 FI_ORDER_ATOMIC_WAW)
#define UET_ORDER_BITS_RMA                                        \
	(FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAR | \
	 FI_ORDER_RMA_WAW)
/* Among RMA and atomics together. */
#define UET_ORDER_BITS_MEMORY \
	(FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW)
#define UET_ORDER_BITS_MIXED \
	(FI_ORDER_RAS | FI_ORDER_WAS | FI_ORDER_SAR | FI_ORDER_SAW)

#define UET_TX_OP_FLAGS                                                    \
	(FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE |                  \
	 FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE | \
	 FI_FENCE)
#define UET_RX_OP_FLAGS (FI_COMPLETION | FI_MULTI_RECV)

#define UET_DOMAIN_CAPS (FI_LOCAL_COMM | FI_REMOTE_COMM)

/* Tables grow, so this only bounds the counts that hints may ask for. */
#define UET_OBJECT_COUNT 4096
#define UET_QUEUE_SIZE_DEFAULT 1024
#define UET_ERROR_TEXT_LEN 256

struct uet_offer {
	enum fi_ep_type type;
	uint32_t version; /* of the API that the application uses */
	/* UET_FEATURE_* bits of the chosen profiles. */
	uint32_t features;
	uint64_t caps;	/* all that hints may ask for */
	uint64_t order; /* the FI_ORDER_* bits it can keep */
	size_t max_msg_size;
	size_t inject_size;
	size_t key_size; /* unless hints ask for more */
};

void uet_offer_init(struct uet_offer *offer, enum fi_ep_type type,
		    uint32_t version, const struct uet_params *params,
		    const struct uet_iface *iface);
/* Fills all of a new `info` but names and addresses. `hints` may be NULL. */
void uet_offer_fill(const struct uet_offer *offer, const struct fi_info *hints,
		    struct fi_info *info);
/* Whether each address may carry a JobID of its own. */
bool uet_offer_has_av_auth_keys(const struct uet_offer *offer);
/* How many JobIDs one endpoint can serve. */
size_t uet_offer_max_auth_keys(const struct uet_offer *offer,
			       const struct fi_domain_attr *hint);

/* hints.c */

/* NULL if the hints can be met, else the name of one that cannot. */
const char *uet_offer_refusal(const struct uet_offer *offer,
			      const struct fi_info *hints);
/*
 * Whether the application will pass descriptors with its device buffers, which
 * is the only way to tell them from host memory. Takes NULL.
 */
bool uet_hints_tell_devices(const struct fi_info *hints);
/* All capabilities that the hints name, in any of their three places. */
uint64_t uet_hints_caps(const struct fi_info *hints);

#endif
