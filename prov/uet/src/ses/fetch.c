/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Getting the data of a send that waited for its receive: by reading it
 * (rendezvous), or by asking for it with a ready-to-restart (deferrable send).
 * Until the match only a small ticket is kept, as millions may wait.
 */
#include "ses/message.h"

#include "ses/op.h"
#include "ses/target.h"
#include "ses/vendor.h"

_Static_assert(sizeof(struct uet_claim_ticket) <= UET_MESSAGE_POOLED_BYTES,
	       "a ticket takes the place of a short message's data");

static struct uet_claim_ticket *ticket_of(struct uet_rx_msg *msg)
{
	return (struct uet_claim_ticket *) msg->bytes;
}

bool uet_fetch_is_offered(const struct uet_ses *ses,
			  const struct uet_ses_req *req)
{
	return (ses->extensions & UET_EXT_VENDOR_OPS) &&
	       !uet_ses_op_is_deferrable(req->opcode) &&
	       uet_key_unpack(req->buffer_offset);
}

static void note_rendezvous(struct uet_rx_msg *msg,
			    const struct uet_ses_req *req)
{
	struct uet_claim_ticket *ticket = ticket_of(msg);
	struct uet_hint hint = uet_hint_unpack(req->buffer_offset);

	ticket->pid_on_fep = req->rndv.read_pid_on_fep;
	ticket->resource_index = req->rndv.read_resource_index;
	ticket->generation = req->rndv.read_ri_generation;
	ticket->token = req->rndv.read_memory_key;
	ticket->offset = req->rndv.read_offset;
	if (hint.stride < UET_PAYLOAD_MIN ||
	    !(msg->ep->ses->extensions & UET_EXT_VENDOR_OPS))
		return;
	ticket->vendor = true;
	ticket->stride = uet_payload_round_down(hint.stride);
	msg->len += ((uint64_t) hint.high << 32) & UET_LONG_MESSAGE_MAX;
}

void uet_fetch_prepare(struct uet_rx_msg *msg,
		       const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	struct uet_claim_ticket *ticket = ticket_of(msg);

	msg->at_sender = true;
	*ticket = (struct uet_claim_ticket){
		.job_id = req->job_id,
		.pdc_id = uet_pdc_id(arrival->pdc),
		.absolute = !req->rel,
	};
	if (msg->kind == UET_MESSAGE_RENDEZVOUS) {
		note_rendezvous(msg, req);
	} else if (msg->kind == UET_MESSAGE_LEFT) {
		ticket->token = uet_key_unpack(req->buffer_offset);
		ticket->vendor = true;
	} else {
		ticket->token = req->initiator_restart_token;
	}
}

/* The pull or RTR for this message; NULL without memory. */
static struct uet_op *make_request(struct uet_rx_msg *msg)
{
	const struct uet_claim_ticket *ticket = ticket_of(msg);
	const struct uet_addr sender = {
		.fep = msg->entry.source.fep,
		.pid_on_fep = ticket->pid_on_fep,
		.resource_index = ticket->resource_index,
		.absolute = ticket->absolute,
	};
	bool pull = msg->kind != UET_MESSAGE_DEFERRED;
	struct uet_op *op =
		uet_op_alloc(msg->ep, pull ? UET_OP_PULL : UET_OP_RTR, &sender);

	if (!op)
		return NULL;
	op->job_id = ticket->job_id;
	op->generation = ticket->generation;
	op->remote_offset = ticket->offset;
	op->vendor = ticket->vendor;
	op->peer_stride = ticket->stride;
	if (pull)
		op->match_bits = ticket->token;
	else
		op->peer_token = ticket->token;
	op->rx_msg = msg;
	msg->fetch = op;
	return op;
}

static void submit(struct uet_op *op, size_t len)
{
	bool bulk = op->kind == UET_OP_PULL;

	/* An RTR for 0 bytes would mean all of them. */
	uet_op_set_len(op, bulk ? len : UET_MAX(len, 1));
	op->cause = UET_CAUSE_NONE;
	uet_op_set_lane(op, bulk ? UET_LANE_READS : UET_LANE_RTRS,
			UET_MODE_RUD);
	uet_op_submit(op);
}

void uet_fetch_start(struct uet_rx_msg *msg)
{
	struct uet_ses *ses = msg->ep->ses;
	struct uet_op *op = make_request(msg);

	if (!op) {
		uet_list_move_to_tail(&ses->starved, &msg->entry.link);
		uet_ses_retry_later(ses);
		return;
	}
	if (op->kind == UET_OP_RTR) {
		/* What is left of the deferred attempt goes nowhere. */
		if (msg->partial)
			uet_partial_detach(msg->partial);
		op->token = (uint32_t) uet_ses_new_token(ses);
		uet_hash_insert(&ses->restarts, &msg->entry.by_tag,
				uet_mix(op->token));
	}
	submit(op, msg->room);
}

void uet_fetch_start_starved(struct uet_ses *ses)
{
	struct uet_list starved;
	struct uet_rx_msg *msg;

	uet_list_init(&starved);
	uet_list_splice(&starved, &ses->starved);
	while ((msg = uet_list_first(&starved, struct uet_rx_msg,
				     entry.link))) {
		uet_list_move_to_tail(&msg->ep->messages, &msg->entry.link);
		uet_fetch_start(msg);
	}
}

static struct uet_op *part_from(struct uet_rx_msg *msg)
{
	struct uet_op *op = msg->fetch;

	if (op->kind == UET_OP_RTR && op->token)
		uet_hash_remove(&op->ses->restarts, &msg->entry.by_tag);
	op->rx_msg = NULL;
	msg->fetch = NULL;
	msg->at_sender = false;
	return op;
}

/* The operation is on no PDC: its endpoint's lanes are closed. */
void uet_fetch_abandon(struct uet_rx_msg *msg)
{
	struct uet_op *op;

	/* Ending the PDC needs no memory, and fails the send. */
	if (!msg->fetch && !make_request(msg)) {
		uet_pds_reset_target(msg->ep->ses->pds, &msg->entry.source.fep,
				     ticket_of(msg)->pdc_id);
		return;
	}
	op = part_from(msg);
	op->unreceived = true;
	uet_list_remove(&op->link);
	uet_list_remove(&op->wait_link);
	op->ep = NULL;
	op->token = (uint32_t) uet_ses_new_token(op->ses);
	submit(op, 0);
}

void uet_message_on_fetched(struct uet_rx_msg *msg)
{
	if (msg->ep->closing)
		return;
	/* With no byte to get, the request only lets the sender complete. */
	if (msg->room && msg->fetch->cause)
		msg->cause = msg->fetch->cause;
	uet_op_free(part_from(msg));
	/* Its CQ data may be in an eager packet that has yet to come. */
	if (!msg->partial)
		uet_message_finish(msg);
}

struct uet_rx_msg *uet_fetch_take_restart(struct uet_ses *ses,
					  const struct uet_pds_arrival *arrival)
{
	uint32_t token = arrival->req.target_restart_token;
	struct uet_hash_node *node = NULL;

	while ((node = uet_hash_next(&ses->restarts, uet_mix(token), node))) {
		struct uet_rx_msg *msg =
			uet_container_of(node, struct uet_rx_msg, entry.by_tag);
		struct uet_op *op = msg->fetch;

		if (op->token != token || !op->msg.pdc ||
		    arrival->req.request_length < msg->room ||
		    !uet_net_addr_equal(&op->dest.fep, arrival->from))
			continue;
		uet_pds_msg_release(&part_from(msg)->msg);
		msg->cause = UET_CAUSE_NONE;
		return msg;
	}
	return NULL;
}

/* Returns the SES code for the RTR. */
uint8_t uet_fetch_on_rtr(struct uet_ses *ses,
			 const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	struct uet_op *op = uet_ses_find_offer(
		ses, req->initiator_restart_token, arrival->from);
	size_t left;

	if (!op)
		return UET_RC_BAD_ADDR;
	if (op->restart || op->peer_token) {
		/* The same RTR again, after its PDC has failed. */
		if (req->target_restart_token != op->restart_token)
			return UET_RC_BAD_ADDR;
		op->rtr_pdc_id = uet_pdc_id(arrival->pdc);
		return UET_RC_OK;
	}
	if (req->buffer_offset && req->buffer_offset >= op->len)
		return UET_RC_AT_OUT_OF_RANGE;
	left = op->len - req->buffer_offset;
	op->restart = true;
	op->rtr_pdc_id = uet_pdc_id(arrival->pdc);
	op->restart_token = req->target_restart_token;
	op->restart_offset = req->buffer_offset;
	op->restart_len =
		req->request_length ? UET_MIN(req->request_length, left) : left;
	uet_pds_msg_release(&op->msg);
	return UET_RC_OK;
}
