/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The first steps of every request: whether this FEP supports it, which handler
 * takes it, and which endpoint it is for.
 */
#include "ses/target/target.h"

#include "ses/initiator/send.h"
#include "ses/target/message.h"
#include "ses/vendor.h"

void uet_reply_error(struct uet_ses *ses, struct uet_pds_reply *reply,
		     uint8_t code)
{
	ses->env->stats.msg_rejected++;
	reply->guaranteed = true;
	reply->rsp.opcode = UET_SES_OP_RESPONSE;
	reply->rsp.return_code = code;
	reply->rsp.modified_length = 0;
}

void uet_reply_with_data(const struct uet_pds_arrival *arrival,
			 struct uet_pds_reply *reply, const uint8_t *data,
			 size_t len)
{
	reply->guaranteed = true;
	reply->next_hdr = arrival->next_hdr == UET_NEXT_HDR_REQUEST_STD
				  ? UET_NEXT_HDR_RESPONSE_DATA
				  : UET_NEXT_HDR_RESPONSE_DATA_SMALL;
	reply->rsp.opcode = UET_SES_OP_RESPONSE_W_DATA;
	reply->rsp.read_request_message_id = arrival->req.message_id;
	reply->rsp.original_request_psn = arrival->psn;
	reply->rsp.message_offset = arrival->req.message_offset;
	reply->rsp.payload_length = len;
	reply->data = (struct uet_net_piece){data, len};
}

static bool admits_job(const struct uet_ses_ep *ep,
		       const struct uet_ses_req *req, bool message)
{
	bool own = req->job_id == ep->config.job_id;
	bool absolute = !req->rel && ep->config.absolute;

	/* Under absolute addressing, each region decides for itself. */
	if (!message)
		return own || absolute;
	if (!ep->config.any_job)
		return own;
	return (own || absolute) && ep->user->admits_job(ep->user, req->job_id);
}

uint8_t uet_target_find(struct uet_ses *ses,
			const struct uet_pds_arrival *arrival, bool message,
			struct uet_ses_ep **ep)
{
	const struct uet_ses_req *req = &arrival->req;
	bool indexed =
		arrival->next_hdr != UET_NEXT_HDR_REQUEST_SMALL || message;
	struct uet_ses_ep *found = uet_ses_find_ep(
		ses, req->pid_on_fep, indexed ? req->resource_index : -1);
	const struct uet_ses_ep_config *config;

	if (!found)
		return uet_ses_find_ep(ses, req->pid_on_fep, -1)
			       ? UET_RC_BAD_INDEX
			       : UET_RC_BAD_PID;
	config = &found->config;
	if (config->datagram != (arrival->mode == UET_MODE_UUD))
		return UET_RC_UNSUPPORTED_OP;
	if (!admits_job(found, req, message))
		return UET_RC_BAD_JOB_ID;
	*ep = found;
	return UET_RC_OK;
}

/*
 * A request with a token refers to a send or RTR of this very process, so it
 * cannot be one that was meant for an earlier owner of the address.
 */
static bool holds_token(struct uet_ses *ses, const struct uet_net_addr *from,
			const struct uet_ses_req *req)
{
	if (uet_ses_op_is_deferrable(req->opcode))
		return req->target_restart_token;
	return req->opcode == UET_SES_OP_DEFERRABLE_RTR ||
	       (uet_ses_op_is_read(req->opcode) &&
		uet_send_find_exposed(ses, req->match_bits, from));
}

bool uet_ses_accepts_syn(struct uet_pds_upper *upper,
			 const struct uet_net_addr *from,
			 const struct uet_ses_req *req)
{
	struct uet_ses *ses = uet_container_of(upper, struct uet_ses, upper);
	const struct uet_ses_ep *ep = NULL;

	/* The optimized header names no index, so any endpoint may be meant. */
	while ((ep = uet_ses_next_ep(ses, req->pid_on_fep, ep))) {
		if (ep->config.naming == UET_NAME_ADOPTED)
			return holds_token(ses, from, req);
	}
	return true;
}

/* A handler returns a NACK code, or 0 and sets the reply. */
static uint8_t reply_with_code(struct uet_ses *ses, struct uet_pds_reply *reply,
			       uint8_t code)
{
	if (code != UET_RC_OK)
		uet_reply_error(ses, reply, code);
	return 0;
}

static uint8_t on_no_op(struct uet_ses *ses,
			const struct uet_pds_arrival *arrival,
			struct uet_pds_reply *reply)
{
	return 0;
}

/* For a message whose packets are counted until it is whole. */
static uint8_t on_counted(struct uet_ses *ses,
			  const struct uet_pds_arrival *arrival,
			  struct uet_pds_reply *reply)
{
	return uet_partial_on_packet(ses, arrival, reply, UET_RC_OK);
}

/* Strict mode has generations to check, which the general way does. */
static uint8_t on_send(struct uet_ses *ses,
		       const struct uet_pds_arrival *arrival,
		       struct uet_pds_reply *reply)
{
	const struct uet_ses_req *req = &arrival->req;
	struct uet_ses_ep *ep;

	if (req->som && req->eom && !req->ie &&
	    req->request_length == arrival->data.len &&
	    !ses->config.pds.strict &&
	    uet_target_find(ses, arrival, true, &ep) == UET_RC_OK &&
	    uet_receive_take_whole(ep, arrival))
		return 0;
	return on_counted(ses, arrival, reply);
}

/* RUDI keeps no state, so each of its packets is a write of its own. */
static uint8_t on_write(struct uet_ses *ses,
			const struct uet_pds_arrival *arrival,
			struct uet_pds_reply *reply)
{
	struct uet_ses_ep *ep;

	if (arrival->mode != UET_MODE_RUDI)
		return on_counted(ses, arrival, reply);
	return reply_with_code(ses, reply,
			       uet_access_write(ses, arrival, NULL, &ep));
}

static uint8_t on_rtr(struct uet_ses *ses,
		      const struct uet_pds_arrival *arrival,
		      struct uet_pds_reply *reply)
{
	return reply_with_code(ses, reply, uet_deferrable_on_rtr(ses, arrival));
}

static bool supports_fetch(const struct uet_ses *ses,
			   const struct uet_ses_req *req)
{
	/* Only our extension has fetches of several elements. */
	if (!(req->som && req->eom) && !(ses->extensions & UET_EXT_VENDOR_OPS))
		return false;
	return ses->features & (uet_amo_has_two_operands(req->amo.opcode)
					? UET_FEATURE_COMPARE_ATOMIC
					: UET_FEATURE_FETCH_ATOMIC);
}

static bool is_one_packet(const struct uet_ses *ses,
			  const struct uet_ses_req *req)
{
	return req->som && req->eom;
}

/* Who takes the requests of one opcode, and what they need. */
struct opcode_rule {
	/* NULL if the opcode is not supported. */
	uint8_t (*handle)(struct uet_ses *ses,
			  const struct uet_pds_arrival *arrival,
			  struct uet_pds_reply *reply);
	/* For needs that depend on the rest of the header. May be NULL. */
	bool (*supports)(const struct uet_ses *ses,
			 const struct uet_ses_req *req);
	uint32_t features;    /* that this FEP must have */
	uint8_t extensions;   /* likewise */
	bool standard_header; /* it has fields that the short headers lack */
	bool rudi;	      /* it may come by RUDI */
};

static const struct opcode_rule rules[UET_SES_OP_EXTENDED + 1] = {
	[UET_SES_OP_NO_OP] = {.handle = on_no_op},
	[UET_SES_OP_WRITE] = {.handle = on_write, .rudi = true},
	[UET_SES_OP_READ] = {.handle = uet_target_on_read,
			     .features = UET_FEATURE_READ,
			     .rudi = true},
	[UET_SES_OP_ATOMIC] = {.handle = on_counted},
	[UET_SES_OP_FETCHING_ATOMIC] = {.handle = on_counted,
					.supports = supports_fetch},
	[UET_SES_OP_SEND] = {.handle = on_send},
	[UET_SES_OP_TAGGED_SEND] = {.handle = on_send,
				    .features = UET_FEATURE_TAGGED},
	[UET_SES_OP_RENDEZVOUS_SEND] = {.handle = uet_target_on_rendezvous,
					.features = UET_FEATURE_RENDEZVOUS,
					.standard_header = true},
	[UET_SES_OP_RENDEZVOUS_TSEND] = {.handle = uet_target_on_rendezvous,
					 .features = UET_FEATURE_RENDEZVOUS,
					 .standard_header = true},
	/* Without UET_FEATURE_DEFERRABLE, these two are taken as eager sends.
	 */
	[UET_SES_OP_DEFERRABLE_SEND] = {.handle = on_counted,
					.standard_header = true},
	[UET_SES_OP_DEFERRABLE_TSEND] = {.handle = on_counted,
					 .features = UET_FEATURE_TAGGED,
					 .standard_header = true},
	[UET_SES_OP_DEFERRABLE_RTR] = {.handle = on_rtr,
				       .features = UET_FEATURE_DEFERRABLE,
				       .standard_header = true},
	[UET_SES_OP_TSEND_ATOMIC] = {.handle = uet_target_on_tagged_update,
				     .features = UET_FEATURE_TAGGED_ATOMIC},
	[UET_SES_OP_TSEND_FETCH_ATOMIC] = {.handle = uet_target_on_tagged_fetch,
					   .supports = is_one_packet,
					   .features =
						   UET_FEATURE_TAGGED_ATOMIC},
	[UET_SES_OP_MSG_ERROR] = {.handle = on_counted},
	[UET_SES_OP_GREETING] = {.handle = uet_target_on_greeting,
				 .extensions = UET_EXT_VENDOR_OPS},
	[UET_SES_OP_LONG_WRITE] = {.handle = on_counted,
				   .extensions = UET_EXT_VENDOR_OPS,
				   .standard_header = true},
	[UET_SES_OP_LONG_READ] = {.handle = uet_target_on_read,
				  .features = UET_FEATURE_READ,
				  .extensions = UET_EXT_VENDOR_OPS,
				  .standard_header = true},
};

static bool is_supported(const struct uet_ses *ses,
			 const struct opcode_rule *rule,
			 const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	uint32_t needed = rule->features;

	if (!rule->handle || req->ver || (rule->extensions & ~ses->extensions))
		return false;
	if (arrival->next_hdr != UET_NEXT_HDR_REQUEST_STD) {
		if (!req->som || !req->eom || rule->standard_header)
			return false;
		needed |= UET_FEATURE_SMALL_HEADERS;
	}
	if (arrival->mode == UET_MODE_RUDI) {
		if (req->hd || !rule->rudi)
			return false;
		needed |= UET_FEATURE_RUDI;
	}
	return !(needed & ~ses->features) &&
	       (!rule->supports || rule->supports(ses, req));
}

uint8_t uet_ses_on_request(struct uet_pds_upper *upper,
			   const struct uet_pds_arrival *arrival,
			   struct uet_pds_reply *reply)
{
	struct uet_ses *ses = uet_container_of(upper, struct uet_ses, upper);
	const struct uet_ses_req *req = &arrival->req;
	/* The header's field has six bits, so the table covers every value. */
	const struct opcode_rule *rule =
		&rules[req->opcode % UET_COUNT_OF(rules)];

	*reply = (struct uet_pds_reply){
		.next_hdr = UET_NEXT_HDR_RESPONSE,
		.rsp.opcode = UET_SES_OP_DEFAULT_RESPONSE,
		.rsp.return_code = UET_RC_OK,
		.rsp.message_id = req->message_id,
		.rsp.job_id = req->job_id,
		.rsp.modified_length = req->request_length,
	};
	if (arrival->mode == UET_MODE_UUD) {
		uet_target_on_datagram(ses, arrival);
		return 0;
	}
	if (is_supported(ses, rule, arrival))
		return rule->handle(ses, arrival, reply);
	/*
	 * The initiator ends a refused message early, with a MSG_ERROR packet.
	 * The record that this opens is freed only if all packets are counted.
	 */
	if (arrival->pdc && !uet_ses_op_is_read(req->opcode) &&
	    arrival->next_hdr == UET_NEXT_HDR_REQUEST_STD)
		return uet_partial_on_packet(ses, arrival, reply,
					     UET_RC_UNSUPPORTED_OP);
	return reply_with_code(ses, reply, UET_RC_UNSUPPORTED_OP);
}
