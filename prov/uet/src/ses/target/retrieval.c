/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Gets the data of a send that waited for its receive, with a pull or an RTR
 * (initiator/pull.c, initiator/rtr.c). That operation is made only at the
 * match. Until then a small locator is all that is kept, as millions may wait.
 */
#include "ses/target/message.h"

#include "ses/initiator/op.h"
#include "ses/target/target.h"
#include "ses/vendor.h"

_Static_assert(sizeof(struct uet_located_msg) <=
		       sizeof(struct uet_rx_msg) + UET_MESSAGE_POOLED_BYTES,
	       "a message and its locator fit in a pooled record");

static struct uet_locator *locator_of(struct uet_rx_msg *msg)
{
	return &uet_container_of(msg, struct uet_located_msg, msg)->locator;
}

bool uet_retrieval_is_possible(const struct uet_ses *ses,
			       const struct uet_ses_req *req)
{
	return (ses->extensions & UET_EXT_VENDOR_OPS) &&
	       !uet_ses_op_is_deferrable(req->opcode) &&
	       uet_key_unpack(req->buffer_offset);
}

static void note_rendezvous(struct uet_rx_msg *msg,
			    const struct uet_ses_req *req)
{
	struct uet_locator *locator = locator_of(msg);
	struct uet_hint hint = uet_hint_unpack(req->buffer_offset);

	locator->pid_on_fep = req->rndv.read_pid_on_fep;
	locator->resource_index = req->rndv.read_resource_index;
	locator->generation = req->rndv.read_ri_generation;
	locator->token = req->rndv.read_memory_key;
	locator->offset = req->rndv.read_offset;
	if (hint.stride < UET_PAYLOAD_MIN ||
	    !(msg->ep->ses->extensions & UET_EXT_VENDOR_OPS))
		return;
	locator->vendor = true;
	locator->stride = uet_payload_round_down(hint.stride);
	msg->len += ((uint64_t) hint.high << 32) & UET_LONG_MESSAGE_MAX;
}

void uet_retrieval_prepare(struct uet_rx_msg *msg,
			   const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	struct uet_locator *locator = locator_of(msg);

	msg->data_state = UET_DATA_AT_SENDER;
	*locator = (struct uet_locator){
		.protocol = &uet_pull_protocol,
		.job_id = req->job_id,
		.pdc_id = uet_pdc_id(arrival->pdc),
		.absolute = !req->rel,
	};
	if (msg->kind == UET_MESSAGE_RENDEZVOUS) {
		note_rendezvous(msg, req);
	} else if (msg->kind == UET_MESSAGE_HEADER_ONLY) {
		locator->token = uet_key_unpack(req->buffer_offset);
		locator->vendor = true;
	} else {
		locator->protocol = &uet_rtr_protocol;
		locator->token = req->initiator_restart_token;
	}
}

/* Gives the message its pull or RTR. False without memory. */
static bool create_op(struct uet_rx_msg *msg)
{
	const struct uet_locator *locator = locator_of(msg);
	const struct uet_addr sender = {
		.fep = msg->entry.source.fep,
		.initiator = msg->entry.source.initiator,
		.pid_on_fep = locator->pid_on_fep,
		.resource_index = locator->resource_index,
		.absolute = locator->absolute,
	};
	struct uet_op *op = uet_op_alloc(msg->ep, locator->protocol, &sender);

	if (!op)
		return false;
	op->job_id = locator->job_id;
	op->generation = locator->generation;
	op->vendor = locator->vendor;
	op->retrieval.rx_msg = msg;
	msg->retrieval = op;
	return true;
}

void uet_retrieval_start(struct uet_rx_msg *msg)
{
	const struct uet_locator *locator = locator_of(msg);
	struct uet_ses *ses = msg->ep->ses;

	if (create_op(msg)) {
		locator->protocol->retrieve(msg->retrieval, locator);
	} else {
		uet_list_move_to_tail(&ses->starved, &msg->entry.link);
		uet_ses_retry_later(ses);
	}
}

void uet_retrieval_start_starved(struct uet_ses *ses)
{
	struct uet_list starved;
	struct uet_rx_msg *msg;

	uet_list_init(&starved);
	uet_list_splice(&starved, &ses->starved);
	while ((msg = uet_list_first(&starved, struct uet_rx_msg,
				     entry.link))) {
		uet_list_move_to_tail(&msg->ep->messages, &msg->entry.link);
		uet_retrieval_start(msg);
	}
}

void uet_retrieval_detach(struct uet_rx_msg *msg)
{
	msg->retrieval->retrieval.rx_msg = NULL;
	msg->retrieval = NULL;
	msg->data_state = UET_DATA_DIRECT;
}

/* The operation is on no PDC, because its endpoint's lanes have been closed. */
void uet_retrieval_abandon(struct uet_rx_msg *msg)
{
	const struct uet_locator *locator = locator_of(msg);
	struct uet_ses *ses = msg->ep->ses;
	struct uet_op *op;

	/* Without memory, end the PDC that holds the send, which fails it. */
	if (!msg->retrieval && !create_op(msg)) {
		uet_pds_reset_target(ses->pds, &msg->entry.source.fep,
				     locator->pdc_id);
		return;
	}
	op = msg->retrieval;
	uet_retrieval_detach(msg);
	uet_op_stop_waiting(op);
	uet_list_remove(&op->link);
	op->ep = NULL;
	op->cause = UET_CAUSE_NONE;
	op->protocol->decline(op, locator, (uint32_t) uet_ses_new_token(ses));
}

/* The answers to a pull and to an RTR whose send is gone. */
static bool is_unknown_send(enum uet_cause cause)
{
	return cause == (enum uet_cause) UET_RC_BAD_MKEY ||
	       cause == (enum uet_cause) UET_RC_BAD_PID ||
	       cause == (enum uet_cause) UET_RC_BAD_INDEX ||
	       cause == (enum uet_cause) UET_RC_BAD_ADDR;
}

void uet_retrieval_on_message_done(struct uet_op *op, enum uet_cause cause)
{
	struct uet_rx_msg *msg = op->retrieval.rx_msg;

	if (uet_op_resend_on_new_pdc(op, cause))
		return;
	if (!msg) {
		uet_op_free(op);
		return;
	}
	/* uet_retrieval_abandon() is about to use the operation again. */
	if (msg->ep->closing)
		return;
	uet_op_note_cause(op, cause);
	/* A receive that wants no byte loses nothing if the request failed. */
	if (msg->room && op->cause)
		msg->cause = is_unknown_send(op->cause) ? UET_CAUSE_WITHDRAWN
							: op->cause;
	uet_retrieval_detach(msg);
	uet_op_free(op);
	/* Its CQ data may be in an eager packet that has yet to come. */
	if (!msg->partial)
		uet_message_finish(msg);
}
