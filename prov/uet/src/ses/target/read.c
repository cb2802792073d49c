/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Answers reads, of a memory region or of an exposed send (a pull). Data that
 * does not fit in the ACK goes back as a message of its own, which PDS resends
 * like any other. The memory is looked up anew for each packet that is built,
 * as it may be gone by then.
 */
#include "ses/target/target.h"

#include "ses/initiator/send.h"
#include "ses/staging.h"
#include "ses/vendor.h"

/* Where a read's bytes are. */
struct origin {
	struct uet_ses_ep *ep;
	struct uet_op *send; /* NULL for a region */
	const struct uet_buffer *buffer;
	size_t offset;
	struct uet_buffer memory; /* what `buffer` may point to */
};

static struct uet_op *find_send(const struct uet_read_response *response)
{
	struct uet_op *send = uet_send_find_exposed(
		response->ses, response->access.key, &response->source.fep);

	return send && send->protocol->on_pull ? send : NULL;
}

static uint8_t locate_send(const struct uet_read_response *response,
			   struct origin *origin)
{
	const struct uet_access *access = &response->access;
	struct uet_op *send = origin->send;

	if (access->offset > send->len ||
	    access->len > send->len - access->offset)
		return UET_RC_AT_OUT_OF_RANGE;
	origin->ep = send->ep;
	origin->buffer = uet_op_source(send, &origin->memory);
	origin->offset = access->offset;
	return UET_RC_OK;
}

static uint8_t locate_region(const struct uet_read_response *response,
			     struct origin *origin)
{
	struct uet_ses_user *user = origin->ep->user;

	origin->buffer = &origin->memory;
	origin->offset = 0;
	return user->lookup(user, &response->access, &origin->memory);
}

static struct uet_ses_ep *find_ep(const struct uet_read_response *response)
{
	struct uet_ses_ep *ep = uet_ses_find_ep(
		response->ses, response->pid_on_fep, response->resource_index);

	return ep && ep->serial == response->ep_serial ? ep : NULL;
}

static uint8_t locate_again(const struct uet_read_response *response,
			    struct origin *origin)
{
	if (!response->ep_serial) {
		origin->send = find_send(response);
		return origin->send ? locate_send(response, origin)
				    : UET_RC_BAD_MKEY;
	}
	origin->send = NULL;
	origin->ep = find_ep(response);
	return origin->ep ? locate_region(response, origin) : UET_RC_BAD_INDEX;
}

/* Plain UET pulls a send in many responses, which share its chunks. */
static struct uet_transfer transfer_of(const struct uet_read_response *response,
				       const struct origin *origin)
{
	return (struct uet_transfer){origin->ep,
				     origin->send ? (uintptr_t) origin->send
						  : (uintptr_t) response,
				     origin->buffer};
}

static bool is_ready(struct uet_pds_msg *msg, uint64_t offset, size_t len)
{
	const struct uet_read_response *response =
		uet_container_of(msg, struct uet_read_response, msg);
	struct uet_transfer transfer;
	struct origin origin;

	if (locate_again(response, &origin) != UET_RC_OK)
		return true;
	transfer = transfer_of(response, &origin);
	return uet_staging_fetch(
		&transfer, origin.offset + response->offset + offset, len);
}

static uint8_t read_data(struct uet_read_response *response,
			 const struct uet_pds_slice *slice,
			 struct uet_pds_content *content)
{
	struct uet_transfer transfer;
	struct origin origin;
	uint8_t code = locate_again(response, &origin);
	size_t offset;

	if (code != UET_RC_OK)
		return code;
	offset = origin.offset + response->offset + slice->offset;
	transfer = transfer_of(response, &origin);
	if (!uet_staging_gather(&transfer, offset, slice->len, content))
		return UET_RC_HOST_UNSUCCESS_CMPL;
	return UET_RC_OK;
}

static void build_packet(struct uet_pds_msg *msg,
			 const struct uet_pds_slice *slice,
			 struct uet_pds_content *content)
{
	struct uet_read_response *response =
		uet_container_of(msg, struct uet_read_response, msg);
	uint64_t offset = response->offset + slice->offset;
	struct uet_ses_rsp rsp = {
		.opcode = UET_SES_OP_RESPONSE_W_DATA,
		.job_id = response->access.job_id,
		.modified_length = response->access.len > UET_MESSAGE_MAX
					   ? offset >> 32
					   : response->access.len,
		.message_offset = (uint32_t) offset,
		.original_request_psn = response->request_psn,
		/* The reference provider finds its read by this field. */
		.response_message_id = response->read_id,
		.read_request_message_id = response->read_id,
	};

	if (response->return_code == UET_RC_OK)
		response->return_code = read_data(response, slice, content);
	rsp.return_code = response->return_code;
	if (rsp.return_code != UET_RC_OK) {
		msg->cut_short = true;
		content->data.len = 0;
	}
	rsp.payload_length = content->data.len;
	content->next_hdr = response->next_hdr;
	content->header_len =
		uet_ses_rsp_build(content->header, response->next_hdr, &rsp);
}

/* A region's owner may close it at any time, so only a send's data is lent. */
static uint64_t lend(struct uet_pds_msg *msg, uint64_t offset)
{
	const struct uet_read_response *response =
		uet_container_of(msg, struct uet_read_response, msg);
	struct origin origin;

	if (response->ep_serial || response->return_code != UET_RC_OK ||
	    locate_again(response, &origin) != UET_RC_OK)
		return 0;
	origin.send->send.lent = true;
	return uet_buffer_direct_len(origin.buffer,
				     origin.offset + response->offset + offset);
}

static void report_to_send(const struct uet_read_response *response,
			   enum uet_cause cause)
{
	struct uet_op *send = find_send(response);

	if (send)
		uet_send_on_pull_answered(send, response->msg.length,
					  response->access.len, cause);
}

static void report_outcome(const struct uet_read_response *response,
			   enum uet_cause cause)
{
	const struct uet_access_done done = {.access = response->access,
					     .source = response->source};
	struct uet_ses_ep *ep;

	if (!cause && response->return_code != UET_RC_OK)
		cause = UET_CAUSE_DEVICE_COPY;
	if (!response->ep_serial) {
		report_to_send(response, cause);
		return;
	}
	ep = find_ep(response);
	if (ep && !cause && !response->access.repeatable &&
	    response->offset + response->msg.length == response->access.len)
		ep->user->access_done(ep->user, &done);
}

static void on_done(struct uet_pds_msg *msg, enum uet_cause cause)
{
	struct uet_read_response *response =
		uet_container_of(msg, struct uet_read_response, msg);
	struct uet_ses *ses = response->ses;

	uet_staging_drop(ses, (uintptr_t) response);
	report_outcome(response, cause);
	ses->read_response_count--;
	uet_pool_put(&ses->read_responses, response);
	uet_pds_resume(ses->pds);
}

static const struct uet_pds_msg_ops response_ops = {.build = build_packet,
						    .lend = lend,
						    .is_ready = is_ready,
						    .done = on_done};

/*
 * A read of several request packets gets one packet of data for each. A read of
 * a single request packet gets all of its data in one response.
 */
static void set_range(struct uet_read_response *response,
		      const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	struct uet_hint hint = uet_hint_unpack(req->hd ? 0 : req->header_data);
	uint16_t own = response->ses->payload_mtu;
	uint64_t left = uet_request_length(req) - req->message_offset;
	uint32_t asked = req->som ? hint.stride : req->payload_length;

	if (!asked || (asked < UET_PAYLOAD_MIN && !req->eom))
		asked = uet_standard_payload(response->ses, own);
	response->offset = req->message_offset;
	response->msg.length =
		req->som && req->eom ? left : UET_MIN(left, asked);
	response->msg.stride = UET_MIN(UET_MAX(asked, UET_PAYLOAD_MIN), own);
}

static uint8_t locate_first(struct uet_read_response *response,
			    const struct uet_pds_arrival *arrival,
			    struct origin *origin)
{
	uint8_t code;

	if (arrival->req.message_offset > uet_request_length(&arrival->req))
		return UET_RC_UNSUPPORTED_SIZE;
	set_range(response, arrival);
	origin->send = response->access.repeatable ? NULL : find_send(response);
	if (origin->send) {
		uet_send_on_pull(origin->send, &arrival->req);
		return locate_send(response, origin);
	}
	code = uet_target_find(response->ses, arrival, false, &origin->ep);
	if (code != UET_RC_OK)
		return code;
	/*
	 * A region may change under the CRC, and its owner may free it as soon
	 * as the reader has the data, which can be before we have the ACK.
	 */
	response->msg.built_once = true;
	response->ep_serial = origin->ep->serial;
	response->pid_on_fep = origin->ep->config.pid_on_fep;
	response->resource_index = origin->ep->config.resource_index;
	response->access.admits = UET_MAX(response->msg.length, 1);
	code = locate_region(response, origin);
	response->access.admits = 0;
	return code;
}

static uint8_t answer_in_reply(struct uet_read_response *response,
			       const struct origin *origin,
			       const struct uet_pds_arrival *arrival,
			       struct uet_pds_reply *reply)
{
	struct uet_ses *ses = response->ses;
	size_t len = response->msg.length;

	if (len > ses->payload_mtu)
		return UET_RC_UNSUPPORTED_SIZE;
	if (uet_buffer_read(origin->ep->user, origin->buffer,
			    origin->offset + response->offset, ses->scratch,
			    len))
		uet_reply_with_data(arrival, reply, ses->scratch, len);
	else
		response->return_code = UET_RC_HOST_UNSUCCESS_CMPL;
	report_outcome(response, UET_CAUSE_NONE);
	return response->return_code;
}

/* Either all of a read's data rides in ACKs, or none of it does. */
static bool fits_in_ack(const struct uet_read_response *response,
			const struct origin *origin)
{
	const struct uet_ses *ses = response->ses;
	uint32_t most = ses->config.pds.max_ack_data;

	/* A send completes when its data is acknowledged, which an ACK is not.
	 */
	if (origin->send)
		return !response->access.len;
	if (most >= ses->payload_mtu)
		return response->msg.length <= ses->payload_mtu;
	return response->access.len <= most;
}

uint8_t uet_target_on_read(struct uet_ses *ses,
			   const struct uet_pds_arrival *arrival,
			   struct uet_pds_reply *reply)
{
	const struct uet_ses_req *req = &arrival->req;
	struct uet_read_response plan = {
		.msg.ops = &response_ops,
		.ses = ses,
		.access = uet_access_of(arrival),
		.source = {*arrival->from, req->initiator},
		.request_psn = arrival->psn,
		.read_id = req->message_id,
		.return_code = UET_RC_OK,
		.next_hdr = arrival->next_hdr == UET_NEXT_HDR_REQUEST_STD
				    ? UET_NEXT_HDR_RESPONSE_DATA
				    : UET_NEXT_HDR_RESPONSE_DATA_SMALL,
	};
	struct uet_read_response *response = NULL;
	struct origin origin;
	uint8_t code;

	/* Room comes first, since the look-up may use up a region. */
	if (arrival->pdc) {
		if (ses->read_response_count < ses->config.max_partial)
			response = uet_pool_get(&ses->read_responses);
		if (!response)
			return UET_NACK_NO_SES_MSG_AVAIL;
	}
	code = locate_first(&plan, arrival, &origin);
	if (code == UET_RC_OK && response && !fits_in_ack(&plan, &origin)) {
		*response = plan;
		response->msg.staged =
			uet_buffer_has_device(origin.buffer) &&
			(origin.send ? plan.access.len : plan.msg.length) >
				plan.msg.stride;
		ses->read_response_count++;
		uet_pdc_queue(arrival->pdc, &response->msg);
		return 0;
	}
	if (response)
		uet_pool_put(&ses->read_responses, response);
	if (code == UET_RC_OK)
		code = answer_in_reply(&plan, &origin, arrival, reply);
	if (code != UET_RC_OK)
		uet_reply_error(ses, reply, code);
	return 0;
}
