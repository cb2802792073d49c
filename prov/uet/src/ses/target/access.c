/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A peer's writes and atomics. Each packet is checked against the range of its
 * whole message. So a message that is refused changes no byte, and a region
 * that is closed in mid-message takes no further bytes.
 */
#include "ses/target/target.h"

#include "ses/amo.h"
#include "ses/staging.h"
#include "ses/vendor.h"

struct uet_access uet_access_of(const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	bool fetch = req->opcode == UET_SES_OP_FETCHING_ATOMIC;
	bool read = uet_ses_op_is_read(req->opcode);

	return (struct uet_access){
		.key = arrival->next_hdr == UET_NEXT_HDR_REQUEST_SMALL
			       ? UET_KEY_OPTIMIZED | req->resource_index
			       : req->match_bits,
		.offset = req->buffer_offset,
		/* A one-element swap states the length of both its operands. */
		.len = fetch && req->som && req->eom
			       ? uet_atomic_fetch_len(arrival)
			       : uet_request_length(req),
		.message = arrival->pdc ? uet_pdc_serial(arrival->pdc) << 16 |
						  req->message_id
					: 0,
		.job_id = req->job_id,
		.reads = read || fetch,
		.writes = !read && !(fetch && req->amo.opcode == UET_AMO_READ),
		.atomic = uet_ses_op_has_amo(req->opcode),
		.repeatable = arrival->mode == UET_MODE_RUDI,
	};
}

static uint8_t look_up(struct uet_ses *ses,
		       const struct uet_pds_arrival *arrival, uint64_t admits,
		       struct uet_ses_ep **ep, struct uet_buffer *memory)
{
	struct uet_access access = uet_access_of(arrival);
	uint8_t code = uet_target_find(ses, arrival, false, ep);

	if (code != UET_RC_OK)
		return code;
	access.admits = admits;
	return (*ep)->user->lookup((*ep)->user, &access, memory);
}

static bool apply_packet(struct uet_ses_user *user,
			 const struct uet_buffer *memory,
			 const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	const struct uet_update update = {req->message_offset, req->amo.opcode,
					  req->amo.datatype};

	return uet_atomic_update(user, memory, &update, &arrival->data);
}

static bool write_packet(struct uet_ses_ep *ep, const struct uet_buffer *memory,
			 const struct uet_pds_arrival *arrival,
			 const struct uet_partial *partial)
{
	const struct uet_transfer transfer = {ep, (uintptr_t) partial, memory};
	const struct uet_net_piece *data = &arrival->data;
	uint64_t offset = uet_request_offset(&arrival->req);

	return partial ? uet_staging_write(&transfer, offset, data->base,
					   data->len)
		       : uet_buffer_write(ep->user, memory, offset, data->base,
					  data->len);
}

uint8_t uet_access_write(struct uet_ses *ses,
			 const struct uet_pds_arrival *arrival,
			 const struct uet_partial *partial,
			 struct uet_ses_ep **ep)
{
	const struct uet_ses_req *req = &arrival->req;
	bool atomic = req->opcode == UET_SES_OP_ATOMIC;
	uint8_t code = atomic ? uet_atomic_check_update(arrival) : UET_RC_OK;
	struct uet_buffer memory;
	bool placed;

	if (req->ie)
		return UET_RC_INITIATOR_ERROR;
	if (uet_request_offset(req) + arrival->data.len >
	    uet_request_length(req))
		return UET_RC_UNSUPPORTED_SIZE;
	if (code == UET_RC_OK)
		code = look_up(ses, arrival, UET_MAX(arrival->data.len, 1), ep,
			       &memory);
	if (code != UET_RC_OK)
		return code;
	placed = atomic ? apply_packet((*ep)->user, &memory, arrival)
			: write_packet(*ep, &memory, arrival, partial);
	return placed ? UET_RC_OK : UET_RC_HOST_UNSUCCESS_CMPL;
}

uint8_t *uet_access_find_place(struct uet_ses *ses,
			       const struct uet_pds_arrival *arrival)
{
	struct uet_buffer memory;
	struct uet_ses_ep *ep;

	if (look_up(ses, arrival, 0, &ep, &memory) != UET_RC_OK)
		return NULL;
	return uet_buffer_direct(&memory, uet_request_offset(&arrival->req),
				 arrival->data.len);
}

void uet_access_report(struct uet_ses_ep *ep,
		       const struct uet_pds_arrival *arrival,
		       const struct uet_partial *partial)
{
	const struct uet_ses_req *req = &arrival->req;
	const struct uet_access_done done = {
		.access = uet_access_of(arrival),
		.source = {*arrival->from, req->initiator},
		.has_data = partial->has_data,
		.data = partial->data,
	};

	ep->user->access_done(ep->user, &done);
	if (done.has_data)
		uet_pds_expect_reply(ep->ses->pds, done.access.len);
}

uint8_t uet_access_fetch(struct uet_ses *ses,
			 const struct uet_pds_arrival *arrival,
			 struct uet_pds_reply *reply, struct uet_ses_ep **ep)
{
	size_t len = uet_atomic_fetch_len(arrival);
	size_t offset = arrival->req.message_offset;
	uint8_t code = uet_atomic_check_fetch(arrival);
	struct uet_buffer memory;

	if (code != UET_RC_OK)
		return code;
	if (offset + len > uet_access_of(arrival).len)
		return UET_RC_AMO_UNSUPPORTED_SIZE;
	code = look_up(ses, arrival, len, ep, &memory);
	return code == UET_RC_OK
		       ? uet_atomic_fetch(*ep, &memory, offset, arrival, reply)
		       : code;
}
