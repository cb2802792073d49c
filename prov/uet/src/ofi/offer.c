/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Works out what is offered, and fills an fi_info's attributes from it. */
#include "ofi/offer.h"

#include <rdma/fi_ext_uet.h>

#include "net/port_hdr.h"
#include "ses/profile.h"

#define MESSAGE_CAPS (FI_MSG | FI_TAGGED)
#define MEMORY_CAPS (FI_RMA | FI_ATOMIC)
#define MESSAGE_ROLES (FI_SEND | FI_RECV)
#define MEMORY_ROLES (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
/* They cost nothing and change nothing, so they are given unasked. */
#define FREE_CAPS (UET_DOMAIN_CAPS | FI_MULTI_RECV | FI_FENCE)
#define TX_CAPS                                                                \
	(MESSAGE_CAPS | MEMORY_CAPS | FI_HMEM | FI_SEND | FI_READ | FI_WRITE | \
	 FI_FENCE)
#define RX_CAPS                                                            \
	(MESSAGE_CAPS | MEMORY_CAPS | FI_HMEM | FI_RECV | FI_REMOTE_READ | \
	 FI_REMOTE_WRITE | FI_DIRECTED_RECV | FI_MULTI_RECV | FI_SOURCE |  \
	 FI_SOURCE_ERR | FI_RMA_EVENT)
/* They change what completions say, so they are given only if asked for. */
#define ASKED_CAPS (FI_SOURCE_ERR | FI_AV_USER_ID)

/* The table of regions grows, so this is only the mr_cnt that is shown. */
#define REGION_COUNT (1 << 24)
/* The most that headers and trailers take of a datagram's packet. */
#define DATAGRAM_OVERHEAD (96 + UET_PORT_HDR_LEN)
/* UET gives a meaning to the top 16 bits of a memory key. */
#define PLAIN_KEY_SIZE 6
#define TAG_FORMAT_ANY_BIT UINT64_C(0xaaaaaaaaaaaaaaaa)

/*
 * The datagram size that every peer accepts, even one that is known only by
 * node and service.
 */
static size_t datagram_size(const struct uet_params *params,
			    const struct uet_iface *iface)
{
	struct uet_net_config config;

	uet_params_net_config(&params->fep, iface, &config);
	return uet_net_max_packet_len(&config) >=
			       UET_PAYLOAD_ASSUMED + DATAGRAM_OVERHEAD
		       ? UET_PAYLOAD_ASSUMED
		       : UET_PAYLOAD_MIN;
}

void uet_offer_init(struct uet_offer *offer, enum fi_ep_type type,
		    uint32_t version, const struct uet_params *params,
		    const struct uet_iface *iface)
{
	uint32_t features =
		uet_profile_features(uet_params_profiles(&params->fep));

	*offer = (struct uet_offer){
		.type = type,
		.version = version,
		.features = features,
		.key_size = params->fep.strict && !params->key_hints
				    ? PLAIN_KEY_SIZE
				    : sizeof(uint64_t),
		.caps = FI_MSG | MESSAGE_ROLES | UET_DOMAIN_CAPS | FI_SOURCE |
			ASKED_CAPS,
	};
	/* FI_HMEM came with 1.9, but some consumers ask for it under 1.5. */
	if (version >= FI_VERSION(1, 5))
		offer->caps |= FI_HMEM;
	if (type == FI_EP_DGRAM) {
		offer->max_msg_size = datagram_size(params, iface);
		offer->inject_size =
			UET_MIN(offer->max_msg_size, UET_INJECT_MAX);
		return;
	}

	offer->caps |= MEMORY_CAPS | FI_WRITE | FI_REMOTE_WRITE |
		       FI_MULTI_RECV | FI_FENCE | FI_RMA_EVENT;
	if (features & UET_FEATURE_TAGGED)
		offer->caps |= FI_TAGGED;
	if (features & UET_FEATURE_READ)
		offer->caps |= FI_READ | FI_REMOTE_READ;
	if (features & UET_FEATURE_WILDCARD)
		offer->caps |= FI_DIRECTED_RECV;
	offer->order = FI_ORDER_SAS | UET_ORDER_BITS_ATOMIC |
		       UET_ORDER_BITS_RMA | UET_ORDER_BITS_MEMORY |
		       UET_ORDER_BITS_MIXED;
	offer->max_msg_size =
		!params->fep.strict && (features & UET_FEATURE_RENDEZVOUS)
			? UET_LONG_MESSAGE_MAX
			: UET_MESSAGE_MAX;
	offer->inject_size = UET_INJECT_MAX;
}

bool uet_offer_has_av_auth_keys(const struct uet_offer *offer)
{
	return offer->version >= FI_VERSION(1, 20) &&
	       (offer->features & UET_FEATURE_JOB_PER_ADDRESS);
}

size_t uet_offer_max_auth_keys(const struct uet_offer *offer,
			       const struct fi_domain_attr *hint)
{
	return uet_offer_has_av_auth_keys(offer) &&
			       hint->auth_key_size == UET_FI_AV_AUTH_KEY
		       ? UET_JOB_ID_MAX + 1
		       : 1;
}

static uint64_t grant_caps(const struct uet_offer *offer,
			   const struct fi_info *hints)
{
	uint64_t caps;

	if (!hints || !hints->caps) {
		bool devices = offer->version >= FI_VERSION(1, 9) &&
			       uet_hints_tell_devices(hints);

		return offer->caps & ~ASKED_CAPS & (devices ? ~0ULL : ~FI_HMEM);
	}
	caps = uet_hints_caps(hints);
	if ((caps & MESSAGE_CAPS) && !(caps & MESSAGE_ROLES))
		caps |= MESSAGE_ROLES;
	if ((caps & MEMORY_CAPS) && !(caps & MEMORY_ROLES))
		caps |= MEMORY_ROLES;
	return (caps | FREE_CAPS) & offer->caps;
}

/* The order bits that each of an endpoint's three ordered sizes describes. */
struct order_kind {
	uint64_t both;
	uint64_t rma;
	uint64_t atomic;
};

static const struct order_kind read_after_write = {
	FI_ORDER_RAW, FI_ORDER_RMA_RAW, FI_ORDER_ATOMIC_RAW};
static const struct order_kind write_after_read = {
	FI_ORDER_WAR, FI_ORDER_RMA_WAR, FI_ORDER_ATOMIC_WAR};
static const struct order_kind write_after_write = {
	FI_ORDER_WAW, FI_ORDER_RMA_WAW, FI_ORDER_ATOMIC_WAW};

/*
 * Returns the size up to which this order holds. If the hint needs more than
 * `*order` gives, the missing order bit is added.
 */
static size_t grant_ordered_size(const struct uet_offer *offer,
				 const struct order_kind *kind, size_t hint,
				 uint64_t *order)
{
	if (!(*order & (kind->both | kind->rma))) {
		size_t size = *order & kind->atomic ? UET_ATOMIC_MAX : 0;

		if (hint <= size)
			return size;
		*order |= kind->both;
	}
	return UET_MAX(hint, offer->max_msg_size);
}

/* Order costs a little, so hints get only what they ask for. */
static void fill_order(const struct uet_offer *offer,
		       const struct fi_info *hints,
		       const struct fi_ep_attr *hint, struct fi_info *info)
{
	uint64_t order = offer->order & (FI_ORDER_SAS | UET_ORDER_BITS_ATOMIC);
	struct fi_ep_attr *ep = info->ep_attr;

	if (hints)
		order = (hints->tx_attr ? hints->tx_attr->msg_order : 0) |
			(hints->rx_attr ? hints->rx_attr->msg_order : 0);
	ep->max_order_raw_size = grant_ordered_size(
		offer, &read_after_write, hint->max_order_raw_size, &order);
	ep->max_order_war_size = grant_ordered_size(
		offer, &write_after_read, hint->max_order_war_size, &order);
	ep->max_order_waw_size = grant_ordered_size(
		offer, &write_after_write, hint->max_order_waw_size, &order);
	info->tx_attr->msg_order = order;
	info->rx_attr->msg_order = order;
}

static void fill_ep(const struct uet_offer *offer,
		    const struct fi_ep_attr *hint, struct fi_info *info)
{
	struct fi_ep_attr *ep = info->ep_attr;

	ep->type = offer->type;
	ep->protocol = FI_UET_PROTOCOL;
	ep->protocol_version = FI_VERSION(1, 0);
	ep->max_msg_size = offer->max_msg_size;
	if (hint->mem_tag_format)
		ep->mem_tag_format = hint->mem_tag_format;
	else if (offer->caps & FI_TAGGED)
		ep->mem_tag_format = offer->features & UET_FEATURE_WILDCARD
					     ? TAG_FORMAT_ANY_BIT
					     : UINT64_MAX;
	ep->tx_ctx_cnt = hint->tx_ctx_cnt ? hint->tx_ctx_cnt : 1;
	ep->rx_ctx_cnt = 1;
}

static int grant_mr_mode(const struct uet_offer *offer, int hinted,
			 uint64_t caps)
{
	if (hinted & (UET_FI_MR_BASIC | UET_FI_MR_SCALABLE))
		return hinted & ~FI_MR_LOCAL;
	if (offer->version < FI_VERSION(1, 5))
		return UET_FI_MR_SCALABLE;
	return caps & FI_HMEM ? FI_MR_HMEM : 0;
}

#define HINT_OR(field, fallback) (hint->field ? hint->field : (fallback))

static void fill_domain(const struct uet_offer *offer,
			const struct fi_domain_attr *hint, struct fi_info *info)
{
	struct fi_domain_attr *domain = info->domain_attr;
	struct uet_domain_attr_tail *tail = uet_domain_attr_tail(domain);

	domain->threading = HINT_OR(threading, FI_THREAD_SAFE);
	domain->control_progress = HINT_OR(control_progress, FI_PROGRESS_AUTO);
	domain->data_progress = HINT_OR(data_progress, FI_PROGRESS_AUTO);
	domain->resource_mgmt = HINT_OR(resource_mgmt, FI_RM_ENABLED);
	domain->av_type = hint->av_type; /* FI_AV_UNSPEC: either will do */
	domain->mr_mode = grant_mr_mode(offer, hint->mr_mode, info->caps);
	domain->mr_key_size = UET_MAX(hint->mr_key_size, offer->key_size);
	domain->cq_data_size = sizeof(uint64_t);
	domain->cq_cnt = UET_MAX(hint->cq_cnt, UET_OBJECT_COUNT);
	domain->cntr_cnt = UET_MAX(hint->cntr_cnt, UET_OBJECT_COUNT);
	domain->ep_cnt = UET_OBJECT_COUNT;
	domain->tx_ctx_cnt = UET_OBJECT_COUNT;
	domain->rx_ctx_cnt = UET_OBJECT_COUNT;
	domain->max_ep_stx_ctx = UET_OBJECT_COUNT;
	domain->max_ep_tx_ctx = 1;
	domain->max_ep_rx_ctx = 1;
	domain->mr_iov_limit = UET_IOV_MAX;
	domain->caps = UET_DOMAIN_CAPS | hint->caps;
	domain->auth_key_size = hint->auth_key_size;
	domain->max_err_data = UET_ERROR_TEXT_LEN;
	domain->mr_cnt = UET_MAX(hint->mr_cnt, REGION_COUNT);
	domain->tclass = hint->tclass;
	if (offer->version >= FI_VERSION(1, 20))
		tail->max_ep_auth_key = uet_offer_max_auth_keys(offer, hint);
	if (uet_library_has(2, 6)) {
		tail->max_cntr_value = UINT64_MAX;
		tail->max_err_cntr_value = UINT64_MAX;
	}
}

static void fill_tx(const struct uet_offer *offer,
		    const struct fi_tx_attr *hint, struct fi_info *info)
{
	struct fi_tx_attr *tx = info->tx_attr;

	tx->caps = info->caps & TX_CAPS;
	tx->op_flags = hint->op_flags;
	tx->inject_size = offer->inject_size;
	tx->size = HINT_OR(size, UET_QUEUE_SIZE_DEFAULT);
	tx->iov_limit = UET_IOV_MAX;
	tx->rma_iov_limit = offer->type == FI_EP_RDM;
	tx->tclass = hint->tclass;
}

static void fill_rx(const struct fi_rx_attr *hint, struct fi_info *info)
{
	struct fi_rx_attr *rx = info->rx_attr;

	rx->caps = info->caps & RX_CAPS;
	rx->op_flags = hint->op_flags;
	/* Only a hint: FI_UET_UNEXPECTED_LIMIT decides. */
	rx->total_buffered_recv = hint->total_buffered_recv;
	rx->size = UET_MAX(hint->size, UET_QUEUE_SIZE_DEFAULT);
	rx->iov_limit = UET_IOV_MAX;
}

void uet_offer_fill(const struct uet_offer *offer, const struct fi_info *hints,
		    struct fi_info *info)
{
	static const struct fi_tx_attr no_tx;
	static const struct fi_rx_attr no_rx;
	static const struct fi_domain_attr no_domain;
	static const struct fi_ep_attr no_ep;
	const struct fi_ep_attr *ep =
		hints && hints->ep_attr ? hints->ep_attr : &no_ep;

	info->caps = grant_caps(offer, hints);
	fill_order(offer, hints, ep, info);
	fill_tx(offer, hints && hints->tx_attr ? hints->tx_attr : &no_tx, info);
	fill_rx(hints && hints->rx_attr ? hints->rx_attr : &no_rx, info);
	fill_ep(offer, ep, info);
	fill_domain(offer,
		    hints && hints->domain_attr ? hints->domain_attr
						: &no_domain,
		    info);
	/* MPICH chooses from this answer, and a table saves it memory. */
	if (!hints)
		info->domain_attr->av_type = FI_AV_TABLE;
}
