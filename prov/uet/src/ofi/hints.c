/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Checks an application's hints against an offer, and names the first one that
 * it cannot meet. offer.h declares the calls.
 */
#include <rdma/fi_ext_uet.h>

#include "ofi/offer.h"
#include "ses/profile.h"

/* Queues grow, so this only bounds what hints may ask for. */
#define QUEUE_SIZE_MAX (1 << 20)

bool uet_hints_tell_devices(const struct fi_info *hints)
{
	return !hints || (hints->domain_attr &&
			  (hints->domain_attr->mr_mode & FI_MR_HMEM));
}

uint64_t uet_hints_caps(const struct fi_info *hints)
{
	return hints->caps | (hints->tx_attr ? hints->tx_attr->caps : 0) |
	       (hints->rx_attr ? hints->rx_attr->caps : 0);
}

/* Evaluates to a return from the caller, with the hint's name. */
#define REFUSE_IF(condition, name)     \
	do {                           \
		if (condition)         \
			return (name); \
	} while (0)

static bool auth_key_fits(size_t size)
{
	return !size || size == FI_UET_AUTH_KEY_SIZE;
}

static bool tclass_fits(uint32_t tclass)
{
	return tclass == FI_TC_UNSPEC ||
	       (tclass >= FI_TC_DSCP && tclass <= fi_tc_dscp_set(63)) ||
	       (tclass >= FI_TC_LABEL && tclass <= FI_TC_NETWORK_CTRL);
}

static const char *tx_refusal(const struct uet_offer *offer,
			      const struct fi_tx_attr *tx)
{
	REFUSE_IF(tx->caps & ~offer->caps, "tx_attr->caps");
	REFUSE_IF(tx->op_flags & ~UET_TX_OP_FLAGS, "tx_attr->op_flags");
	/* Only a send that can wait for its receive learns of the match. */
	REFUSE_IF((tx->op_flags & FI_MATCH_COMPLETE) &&
			  (offer->type == FI_EP_DGRAM ||
			   !(offer->features & (UET_FEATURE_RENDEZVOUS |
						UET_FEATURE_DEFERRABLE))),
		  "tx_attr->op_flags FI_MATCH_COMPLETE");
	REFUSE_IF(tx->msg_order & ~offer->order, "tx_attr->msg_order");
	REFUSE_IF(tx->comp_order, "tx_attr->comp_order");
	REFUSE_IF(tx->inject_size > offer->inject_size, "tx_attr->inject_size");
	REFUSE_IF(tx->size > QUEUE_SIZE_MAX, "tx_attr->size");
	REFUSE_IF(tx->iov_limit > UET_IOV_MAX, "tx_attr->iov_limit");
	REFUSE_IF(tx->rma_iov_limit > (offer->type == FI_EP_RDM),
		  "tx_attr->rma_iov_limit");
	REFUSE_IF(!tclass_fits(tx->tclass), "tx_attr->tclass");
	return NULL;
}

static const char *rx_refusal(const struct uet_offer *offer,
			      const struct fi_rx_attr *rx)
{
	REFUSE_IF(rx->caps & ~offer->caps, "rx_attr->caps");
	REFUSE_IF(rx->op_flags & ~UET_RX_OP_FLAGS, "rx_attr->op_flags");
	REFUSE_IF(rx->msg_order & ~offer->order, "rx_attr->msg_order");
	REFUSE_IF(rx->comp_order, "rx_attr->comp_order");
	REFUSE_IF(rx->size > QUEUE_SIZE_MAX, "rx_attr->size");
	REFUSE_IF(rx->iov_limit > UET_IOV_MAX, "rx_attr->iov_limit");
	return NULL;
}

static bool order_size_fits(const struct uet_offer *offer, size_t size)
{
	/* SIZE_MAX stands for any size that can be sent. */
	return !size || (offer->order &&
			 (size <= offer->max_msg_size || size == SIZE_MAX));
}

/* Whether the format is for tags that a receive matches as a whole. */
static bool is_exact_tag_format(const struct uet_offer *offer, uint64_t format)
{
	if (offer->version >= FI_VERSION(2, 0) &&
	    (format == UET_FI_TAG_MPI || format == UET_FI_TAG_CCL))
		return format == UET_FI_TAG_CCL;
	/* One run of ones: a single field. */
	return !(format & (format + 1));
}

static bool tag_format_fits(const struct uet_offer *offer,
			    const struct fi_info *hints)
{
	uint64_t format = hints->ep_attr->mem_tag_format;

	if (!format || (hints->caps && !(hints->caps & FI_TAGGED)))
		return true;
	return (offer->caps & FI_TAGGED) &&
	       ((offer->features & UET_FEATURE_WILDCARD) ||
		is_exact_tag_format(offer, format));
}

static const char *ep_refusal(const struct uet_offer *offer,
			      const struct fi_info *hints)
{
	const struct fi_ep_attr *ep = hints->ep_attr;

	REFUSE_IF(ep->type && ep->type != offer->type, "ep_attr->type");
	REFUSE_IF(ep->protocol && ep->protocol != FI_UET_PROTOCOL,
		  "ep_attr->protocol");
	REFUSE_IF(ep->protocol_version > FI_VERSION(1, 0),
		  "ep_attr->protocol_version");
	REFUSE_IF(ep->max_msg_size > offer->max_msg_size,
		  "ep_attr->max_msg_size");
	REFUSE_IF(ep->msg_prefix_size, "ep_attr->msg_prefix_size");
	REFUSE_IF(!order_size_fits(offer, ep->max_order_raw_size) ||
			  !order_size_fits(offer, ep->max_order_war_size) ||
			  !order_size_fits(offer, ep->max_order_waw_size),
		  "ep_attr->max_order_*_size");
	REFUSE_IF(!tag_format_fits(offer, hints), "ep_attr->mem_tag_format");
	REFUSE_IF((ep->tx_ctx_cnt > 1 && ep->tx_ctx_cnt != FI_SHARED_CONTEXT) ||
			  ep->rx_ctx_cnt > 1,
		  "scalable endpoints or shared receive contexts");
	REFUSE_IF(!auth_key_fits(ep->auth_key_size), "ep_attr->auth_key_size");
	REFUSE_IF(ep->auth_key_size && hints->domain_attr &&
			  hints->domain_attr->auth_key_size ==
				  UET_FI_AV_AUTH_KEY,
		  "an endpoint's auth_key with FI_AV_AUTH_KEY");
	return NULL;
}

static bool mr_mode_fits(int mode)
{
	/* Each of the two old modes stands alone. */
	return !(mode & (UET_FI_MR_BASIC | UET_FI_MR_SCALABLE)) ||
	       (mode & ~FI_MR_LOCAL) == UET_FI_MR_BASIC ||
	       (mode & ~FI_MR_LOCAL) == UET_FI_MR_SCALABLE;
}

/* The fields that only later versions of the structure have. */
static const char *domain_tail_refusal(const struct uet_offer *offer,
				       const struct fi_domain_attr *domain)
{
	const struct uet_domain_attr_tail *tail = uet_domain_attr_tail(domain);

	REFUSE_IF(offer->version >= FI_VERSION(1, 20) &&
			  tail->max_ep_auth_key >
				  uet_offer_max_auth_keys(offer, domain),
		  "domain_attr->max_ep_auth_key");
	REFUSE_IF(offer->version >= FI_VERSION(2, 0) && tail->max_group_id,
		  "domain_attr->max_group_id");
	return NULL;
}

static const char *domain_refusal(const struct uet_offer *offer,
				  const struct fi_domain_attr *domain)
{
	unsigned int progress = offer->version >= FI_VERSION(1, 21)
					? UET_FI_PROGRESS_CONTROL_UNIFIED
					: FI_PROGRESS_MANUAL;

	REFUSE_IF(domain->threading > FI_THREAD_ENDPOINT,
		  "domain_attr->threading");
	REFUSE_IF(domain->control_progress > progress ||
			  domain->data_progress > progress,
		  "domain_attr->progress");
	REFUSE_IF(domain->resource_mgmt > FI_RM_ENABLED,
		  "domain_attr->resource_mgmt");
	REFUSE_IF(domain->av_type > FI_AV_TABLE, "domain_attr->av_type");
	REFUSE_IF(!mr_mode_fits(domain->mr_mode), "domain_attr->mr_mode");
	REFUSE_IF(domain->mr_key_size > sizeof(uint64_t),
		  "domain_attr->mr_key_size");
	REFUSE_IF(domain->cq_data_size > sizeof(uint64_t),
		  "domain_attr->cq_data_size");
	REFUSE_IF(domain->ep_cnt > UET_OBJECT_COUNT, "domain_attr->ep_cnt");
	REFUSE_IF(domain->tx_ctx_cnt > UET_OBJECT_COUNT,
		  "domain_attr->tx_ctx_cnt");
	REFUSE_IF(domain->rx_ctx_cnt > UET_OBJECT_COUNT,
		  "domain_attr->rx_ctx_cnt");
	REFUSE_IF(domain->max_err_data > UET_ERROR_TEXT_LEN,
		  "domain_attr->max_err_data");
	REFUSE_IF(domain->max_ep_tx_ctx > 1 || domain->max_ep_rx_ctx > 1 ||
			  domain->max_ep_stx_ctx > UET_OBJECT_COUNT ||
			  domain->max_ep_srx_ctx,
		  "scalable endpoints or shared receive contexts");
	REFUSE_IF(domain->mr_iov_limit > UET_IOV_MAX,
		  "domain_attr->mr_iov_limit");
	REFUSE_IF(domain->caps & ~(UET_DOMAIN_CAPS | FI_AV_USER_ID),
		  "domain_attr->caps");
	REFUSE_IF(domain->auth_key_size == UET_FI_AV_AUTH_KEY
			  ? !uet_offer_has_av_auth_keys(offer)
			  : !auth_key_fits(domain->auth_key_size),
		  "domain_attr->auth_key_size");
	REFUSE_IF(!tclass_fits(domain->tclass), "domain_attr->tclass");
	return domain_tail_refusal(offer, domain);
}

static const char *source_error_refusal(const struct fi_info *hints)
{
	REFUSE_IF(!(uet_hints_caps(hints) & FI_SOURCE),
		  "FI_SOURCE_ERR without FI_SOURCE");
	REFUSE_IF(hints->addr_format == FI_UET_ADDR_STANDARD,
		  "FI_SOURCE_ERR with FI_UET_ADDR_STANDARD");
	REFUSE_IF(hints->domain_attr && hints->domain_attr->auth_key_size ==
						UET_FI_AV_AUTH_KEY,
		  "FI_SOURCE_ERR with FI_AV_AUTH_KEY");
	return NULL;
}

const char *uet_offer_refusal(const struct uet_offer *offer,
			      const struct fi_info *hints)
{
	const char *name = NULL;

	if (!hints)
		return NULL;
	if (hints->ep_attr)
		name = ep_refusal(offer, hints);
	if (!name && (hints->caps & ~offer->caps))
		name = "caps";
	if (!name && !uet_hints_tell_devices(hints) &&
	    ((hints->domain_attr ? uet_hints_caps(hints) : hints->caps) &
	     FI_HMEM))
		name = "FI_HMEM without FI_MR_HMEM";
	if (!name && (uet_hints_caps(hints) & FI_SOURCE_ERR))
		name = source_error_refusal(hints);
	if (!name && hints->tx_attr)
		name = tx_refusal(offer, hints->tx_attr);
	if (!name && hints->rx_attr)
		name = rx_refusal(offer, hints->rx_attr);
	if (!name && hints->domain_attr)
		name = domain_refusal(offer, hints->domain_attr);
	return name;
}
