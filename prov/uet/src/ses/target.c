/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The first steps of every request: is it offered, and whom is it for. */
#include "ses/target.h"

#include "ses/message.h"
#include "ses/op.h"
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

/* Its token is good for one send of this process, and so for no other. */
static bool holds_token(struct uet_ses *ses, const struct uet_net_addr *from,
			const struct uet_ses_req *req)
{
	if (uet_ses_op_is_deferrable(req->opcode))
		return req->target_restart_token;
	return req->opcode == UET_SES_OP_DEFERRABLE_RTR ||
	       (uet_ses_op_is_read(req->opcode) &&
		uet_ses_find_offer(ses, req->match_bits, from));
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

#define NEVER_OFFERED UINT32_MAX

static uint32_t features_needed(const struct uet_ses *ses,
				const struct uet_ses_req *req)
{
	switch (req->opcode) {
	case UET_SES_OP_NO_OP:
	case UET_SES_OP_WRITE:
	case UET_SES_OP_ATOMIC:
	case UET_SES_OP_SEND:
	case UET_SES_OP_DEFERRABLE_SEND:
	case UET_SES_OP_MSG_ERROR:
		return 0;
	case UET_SES_OP_READ:
		return UET_FEATURE_READ;
	case UET_SES_OP_FETCHING_ATOMIC:
		if (!(req->som && req->eom) &&
		    !(ses->extensions & UET_EXT_VENDOR_OPS))
			return NEVER_OFFERED;
		return uet_amo_has_two_operands(req->amo.opcode)
			       ? UET_FEATURE_COMPARE_ATOMIC
			       : UET_FEATURE_FETCH_ATOMIC;
	case UET_SES_OP_TAGGED_SEND:
	case UET_SES_OP_DEFERRABLE_TSEND:
		return UET_FEATURE_TAGGED;
	case UET_SES_OP_RENDEZVOUS_SEND:
	case UET_SES_OP_RENDEZVOUS_TSEND:
		return UET_FEATURE_RENDEZVOUS;
	case UET_SES_OP_DEFERRABLE_RTR:
		return UET_FEATURE_DEFERRABLE;
	case UET_SES_OP_GREETING:
	case UET_SES_OP_LONG_WRITE:
		return ses->extensions & UET_EXT_VENDOR_OPS ? 0 : NEVER_OFFERED;
	case UET_SES_OP_LONG_READ:
		return ses->extensions & UET_EXT_VENDOR_OPS ? UET_FEATURE_READ
							    : NEVER_OFFERED;
	default:
		return NEVER_OFFERED;
	}
}

/* These have fields that only the standard header holds. */
static bool needs_standard_header(uint8_t opcode)
{
	return uet_ses_op_has_rndv(opcode) || uet_ses_op_is_long(opcode) ||
	       uet_ses_op_is_deferrable(opcode) ||
	       opcode == UET_SES_OP_DEFERRABLE_RTR;
}

static bool is_offered(const struct uet_ses *ses,
		       const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	uint32_t needed = features_needed(ses, req);

	if (arrival->next_hdr != UET_NEXT_HDR_REQUEST_STD) {
		if (!req->som || !req->eom ||
		    needs_standard_header(req->opcode))
			return false;
		needed |= UET_FEATURE_SMALL_HEADERS;
	}
	if (arrival->mode == UET_MODE_RUDI) {
		if (req->hd || (req->opcode != UET_SES_OP_READ &&
				req->opcode != UET_SES_OP_WRITE))
			return false;
		needed |= UET_FEATURE_RUDI;
	}
	return !req->ver && !(needed & ~ses->features);
}

/* Requests that keep no state from packet to packet. Returns an SES code. */
static uint8_t serve_at_once(struct uet_ses *ses,
			     const struct uet_pds_arrival *arrival,
			     struct uet_pds_reply *reply)
{
	struct uet_ses_ep *ep;

	switch (arrival->req.opcode) {
	case UET_SES_OP_DEFERRABLE_RTR:
		return uet_fetch_on_rtr(ses, arrival);
	case UET_SES_OP_GREETING:
		uet_ses_on_greeting(ses, arrival, reply);
		return UET_RC_OK;
	case UET_SES_OP_NO_OP:
		return UET_RC_OK;
	default:
		return uet_access_write(ses, arrival, &ep);
	}
}

static bool is_served_at_once(const struct uet_pds_arrival *arrival)
{
	uint8_t opcode = arrival->req.opcode;

	return arrival->mode == UET_MODE_RUDI ||
	       opcode == UET_SES_OP_DEFERRABLE_RTR ||
	       opcode == UET_SES_OP_GREETING || opcode == UET_SES_OP_NO_OP;
}

uint8_t uet_ses_on_request(struct uet_pds_upper *upper,
			   const struct uet_pds_arrival *arrival,
			   struct uet_pds_reply *reply)
{
	struct uet_ses *ses = uet_container_of(upper, struct uet_ses, upper);
	const struct uet_ses_req *req = &arrival->req;
	uint8_t code = UET_RC_UNSUPPORTED_OP;

	*reply = (struct uet_pds_reply){
		.next_hdr = UET_NEXT_HDR_RESPONSE,
		.rsp.opcode = UET_SES_OP_DEFAULT_RESPONSE,
		.rsp.return_code = UET_RC_OK,
		.rsp.message_id = req->message_id,
		.rsp.job_id = req->job_id,
		.rsp.modified_length = req->request_length,
	};
	if (arrival->mode == UET_MODE_UUD) {
		uet_send_on_datagram(ses, arrival);
		return 0;
	}
	if (is_offered(ses, arrival)) {
		if (uet_ses_op_is_read(req->opcode))
			return uet_read_on_request(ses, arrival, reply);
		if (uet_ses_op_has_rndv(req->opcode))
			return uet_send_on_rendezvous(ses, arrival, reply);
		if (!is_served_at_once(arrival))
			return uet_partial_on_packet(ses, arrival, reply,
						     UET_RC_OK);
		code = serve_at_once(ses, arrival, reply);
	} else if (arrival->pdc && !uet_ses_op_is_read(req->opcode) &&
		   arrival->next_hdr == UET_NEXT_HDR_REQUEST_STD) {
		/* Its early end must find the rest of the message counted. */
		return uet_partial_on_packet(ses, arrival, reply, code);
	}
	if (code != UET_RC_OK)
		uet_reply_error(ses, reply, code);
	return 0;
}
