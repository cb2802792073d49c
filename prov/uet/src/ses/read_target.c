/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Serving reads, of a memory region or of a rendezvous send. The memory is
 * looked up anew for each packet, as it may be gone by then.
 */
#include "ses/target.h"

#include "ses/op.h"
#include "ses/vendor.h"

/* Where a read's bytes are. */
struct origin {
	struct uet_ses_ep *ep;
	struct uet_op *send; /* NULL for a region */
	const struct uet_buffer *buffer;
	size_t offset;
	struct uet_buffer memory;
};

static struct uet_op *find_send(const struct uet_service *service)
{
	struct uet_op *send = uet_ses_find_offer(
		service->ses, service->access.key, &service->source.fep);

	return send && send->kind != UET_OP_DEFERRABLE ? send : NULL;
}

static uint8_t open_send(const struct uet_service *service,
			 struct origin *origin)
{
	const struct uet_access *access = &service->access;
	struct uet_op *send = origin->send;

	if (access->offset > send->len ||
	    access->len > send->len - access->offset)
		return UET_RC_AT_OUT_OF_RANGE;
	origin->ep = send->ep;
	origin->buffer = &send->buffer;
	origin->offset = access->offset;
	return UET_RC_OK;
}

static uint8_t open_region(const struct uet_service *service,
			   struct origin *origin)
{
	struct uet_ses_user *user = origin->ep->user;

	origin->buffer = &origin->memory;
	origin->offset = 0;
	return user->lookup(user, &service->access, &origin->memory);
}

static struct uet_ses_ep *find_ep(const struct uet_service *service)
{
	struct uet_ses_ep *ep = uet_ses_find_ep(
		service->ses, service->pid_on_fep, service->resource_index);

	return ep && ep->serial == service->ep_serial ? ep : NULL;
}

static uint8_t open_again(const struct uet_service *service,
			  struct origin *origin)
{
	if (!service->ep_serial) {
		origin->send = find_send(service);
		return origin->send ? open_send(service, origin)
				    : UET_RC_BAD_MKEY;
	}
	origin->send = NULL;
	origin->ep = find_ep(service);
	return origin->ep ? open_region(service, origin) : UET_RC_BAD_INDEX;
}

static uint8_t read_data(struct uet_service *service,
			 const struct uet_pds_slice *slice,
			 struct uet_pds_content *content)
{
	struct uet_ses *ses = service->ses;
	struct origin origin;
	uint8_t code = open_again(service, &origin);
	size_t offset;

	if (code != UET_RC_OK)
		return code;
	offset = origin.offset + service->offset + slice->offset;
	if (!uet_ses_gather(ses, origin.ep->user, origin.buffer, offset,
			    slice->len, content))
		return UET_RC_HOST_UNSUCCESS_CMPL;
	return UET_RC_OK;
}

static void build(struct uet_pds_msg *msg, const struct uet_pds_slice *slice,
		  struct uet_pds_content *content)
{
	struct uet_service *service =
		uet_container_of(msg, struct uet_service, msg);
	uint64_t offset = service->offset + slice->offset;
	struct uet_ses_rsp rsp = {
		.opcode = UET_SES_OP_RESPONSE_W_DATA,
		.job_id = service->access.job_id,
		.modified_length = service->access.len > UET_MESSAGE_MAX
					   ? offset >> 32
					   : service->access.len,
		.message_offset = (uint32_t) offset,
		.original_request_psn = service->request_psn,
		.response_message_id = msg->id,
		.read_request_message_id = service->read_id,
	};

	if (service->return_code == UET_RC_OK)
		service->return_code = read_data(service, slice, content);
	rsp.return_code = service->return_code;
	if (rsp.return_code != UET_RC_OK) {
		msg->cut_short = true;
		content->data.len = 0;
	}
	rsp.payload_length = content->data.len;
	content->next_hdr = service->next_hdr;
	content->header_len =
		uet_ses_rsp_build(content->header, service->next_hdr, &rsp);
}

static void report_send(const struct uet_service *service, enum uet_cause cause)
{
	struct uet_op *send = find_send(service);

	if (!send)
		return;
	if (!cause) {
		send->received += service->msg.length;
		if (send->received < service->access.len)
			return;
	} else if (!send->cause) {
		send->cause = cause;
	}
	uet_pds_msg_release(&send->msg);
}

static void report(const struct uet_service *service, enum uet_cause cause)
{
	const struct uet_access_done done = {.access = service->access,
					     .source = service->source};
	struct uet_ses_ep *ep;

	if (!cause && service->return_code != UET_RC_OK)
		cause = UET_CAUSE_DEVICE_COPY;
	if (!service->ep_serial) {
		report_send(service, cause);
		return;
	}
	ep = find_ep(service);
	if (ep && !cause && !service->access.repeatable &&
	    service->offset + service->msg.length == service->access.len)
		ep->user->access_done(ep->user, &done);
}

static void on_done(struct uet_pds_msg *msg, enum uet_cause cause)
{
	struct uet_service *service =
		uet_container_of(msg, struct uet_service, msg);
	struct uet_ses *ses = service->ses;

	report(service, cause);
	ses->service_count--;
	uet_pool_put(&ses->services, service);
	uet_pds_resume(ses->pds);
}

static const struct uet_pds_msg_ops service_ops = {.build = build,
						   .done = on_done};

/* A request stands for one packet of data; one that is alone, for all. */
static void set_range(struct uet_service *service,
		      const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	struct uet_hint hint = uet_hint_unpack(req->hd ? 0 : req->header_data);
	uint16_t own = service->ses->payload_mtu;
	uint64_t left = uet_request_length(req) - req->message_offset;
	uint32_t asked = req->som ? hint.stride : req->payload_length;

	if (!asked || (asked < UET_PAYLOAD_MIN && !req->eom))
		asked = uet_standard_payload(own);
	service->offset = req->message_offset;
	service->msg.length =
		req->som && req->eom ? left : UET_MIN(left, asked);
	service->msg.stride = UET_MIN(UET_MAX(asked, UET_PAYLOAD_MIN), own);
}

static void begin_pull(struct uet_op *send, const struct uet_ses_req *req)
{
	const uint32_t must_arrive =
		UET_TX_MATCH_COMPLETE | UET_TX_DELIVERY_COMPLETE;

	send->being_read = true;
	/* The read may have overtaken the response that announces it. */
	if (send->kind == UET_OP_EAGER)
		uet_op_defer(send);
	if (uet_hint_unpack(req->header_data).high == UET_HINT_UNRECEIVED &&
	    (send->flags & must_arrive) && !send->cause)
		send->cause = UET_CAUSE_UNRECEIVED;
}

static uint8_t open_first(struct uet_service *service,
			  const struct uet_pds_arrival *arrival,
			  struct origin *origin)
{
	uint8_t code;

	if (arrival->req.message_offset > uet_request_length(&arrival->req))
		return UET_RC_UNSUPPORTED_SIZE;
	set_range(service, arrival);
	origin->send = service->access.repeatable ? NULL : find_send(service);
	if (origin->send) {
		begin_pull(origin->send, &arrival->req);
		return open_send(service, origin);
	}
	code = uet_target_find(service->ses, arrival, false, &origin->ep);
	if (code != UET_RC_OK)
		return code;
	/*
	 * A region may change under the CRC, and its owner may free it as soon
	 * as the reader has the data, which can be before we have the ACK.
	 */
	service->msg.built_once = true;
	service->ep_serial = origin->ep->serial;
	service->pid_on_fep = origin->ep->config.pid_on_fep;
	service->resource_index = origin->ep->config.resource_index;
	return open_region(service, origin);
}

static uint8_t answer_in_reply(struct uet_service *service,
			       const struct origin *origin,
			       const struct uet_pds_arrival *arrival,
			       struct uet_pds_reply *reply)
{
	struct uet_ses *ses = service->ses;
	size_t len = service->msg.length;

	if (len > ses->payload_mtu)
		return UET_RC_UNSUPPORTED_SIZE;
	if (uet_buffer_read(origin->ep->user, origin->buffer,
			    origin->offset + service->offset, ses->scratch,
			    len))
		uet_reply_with_data(arrival, reply, ses->scratch, len);
	else
		service->return_code = UET_RC_HOST_UNSUCCESS_CMPL;
	report(service, UET_CAUSE_NONE);
	return service->return_code;
}

static uint8_t answer_later(const struct uet_service *plan,
			    const struct uet_pds_arrival *arrival)
{
	struct uet_ses *ses = plan->ses;
	struct uet_service *service;

	if (ses->service_count >= ses->config.max_partial)
		return UET_NACK_NO_SES_MSG_AVAIL;
	service = uet_pool_get(&ses->services);
	if (!service)
		return UET_NACK_NO_SES_MSG_AVAIL;
	*service = *plan;
	ses->service_count++;
	uet_pdc_queue(arrival->pdc, &service->msg);
	return 0;
}

uint8_t uet_read_on_request(struct uet_ses *ses,
			    const struct uet_pds_arrival *arrival,
			    struct uet_pds_reply *reply)
{
	const struct uet_ses_req *req = &arrival->req;
	struct uet_service plan = {
		.msg.ops = &service_ops,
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
	struct origin origin;
	uint8_t code = open_first(&plan, arrival, &origin);

	if (code == UET_RC_OK) {
		/* A send's data must be acknowledged, and ACKs are not. */
		uint32_t in_ack = origin.send ? 0 : UET_ACK_DATA_MAX;

		if (arrival->pdc && plan.access.len > in_ack)
			return answer_later(&plan, arrival);
		code = answer_in_reply(&plan, &origin, arrival, reply);
	}
	if (code != UET_RC_OK)
		uet_reply_error(ses, reply, code);
	return 0;
}
