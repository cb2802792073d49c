/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What an endpoint type can do under given settings, and whether hints fit. */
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

#define UET_QUEUE_SIZE_DEFAULT 1024
#define UET_ERROR_TEXT_LEN 256

struct uet_offer {
	enum fi_ep_type type;
	uint32_t version; /* of the API that the application uses */
	uint32_t features;
	uint64_t caps;
	uint64_t order;
	size_t max_msg_size;
	size_t inject_size;
};

void uet_offer_init(struct uet_offer *offer, enum fi_ep_type type,
		    uint32_t version, const struct uet_params *params,
		    const struct uet_iface *iface);
/* NULL if the hints can be met, else the name of one that cannot. */
const char *uet_offer_refusal(const struct uet_offer *offer,
			      const struct fi_info *hints);
/* Fills all of a new `info` but names and addresses. `hints` may be NULL. */
void uet_offer_fill(const struct uet_offer *offer, const struct fi_info *hints,
		    struct fi_info *info);

#endif
