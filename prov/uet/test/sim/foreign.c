/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/sim/foreign.h"

static void enqueue(struct uet_sim_node *node, struct uet_sim_packet *packet)
{
	struct foreign *peer = uet_container_of(node, struct foreign, node);

	if (peer->arrived - peer->taken == FOREIGN_QUEUE)
		uet_sim_packet_free(packet);
	else
		peer->queue[peer->arrived++ % FOREIGN_QUEUE] = packet;
}

void foreign_open(struct foreign *peer, struct endpoint *ours)
{
	*peer = (struct foreign){.rig = ours->host->rig,
				 .ours = ours,
				 .pdcid = 7,
				 .start_psn = UINT32_MAX - 1};
	uet_sim_node_add(&peer->rig->sim, &peer->node, &ours->host->setup.node);
	peer->node.receive = enqueue;
	peer->addr = (struct uet_addr){.fep = peer->node.nics[0].net.addr,
				       .initiator = FOREIGN_INITIATOR,
				       .pid_on_fep = 1,
				       .resource_index = 2,
				       .payload_mtu = FOREIGN_MTU,
				       .profiles = UET_PROFILE_ALL};
}

void foreign_forget(struct foreign *peer)
{
	while (peer->taken != peer->arrived)
		uet_sim_packet_free(peer->queue[peer->taken++ % FOREIGN_QUEUE]);
}

void foreign_close(struct foreign *peer)
{
	foreign_forget(peer);
	peer->node.receive = NULL;
}

struct uet_sim_packet *foreign_packet(struct foreign *peer,
				      const struct frame *frame)
{
	uint8_t bytes[FRAME_MAX_LEN];
	size_t len = frame_build(frame, bytes);
	struct uet_sim_packet *packet =
		frame_protect(peer->node.nics, peer->ours->host->node.nics,
			      frame->entropy, peer->tss, bytes, len);

	packet->marked = frame->marked;
	return packet;
}

void foreign_send(struct foreign *peer, const struct frame *frame)
{
	uet_sim_packet_send(foreign_packet(peer, frame));
}

struct frame foreign_next(struct foreign *peer)
{
	uint64_t since_ps = uet_sim_now_ps(&peer->rig->sim);
	struct uet_sim_packet *packet;
	struct frame frame;
	size_t len;

	while (peer->taken == peer->arrived)
		rig_step(peer->rig, since_ps, "a packet to the foreign peer");
	packet = peer->queue[peer->taken++ % FOREIGN_QUEUE];
	len = frame_expose(packet, peer->tss, peer->bytes);
	rig_check(peer->rig, len && frame_parse(&frame, peer->bytes, len),
		  "the foreign peer got a packet that it cannot read");
	frame.entropy = packet->entropy;
	frame.wire_len = packet->len;
	uet_sim_packet_free(packet);
	if (frame.pds.spdcid && !frame.pds.syn &&
	    frame.pds.dpdcid == peer->pdcid)
		peer->our_pdcid = frame.pds.spdcid;
	return frame;
}

struct frame foreign_next_request(struct foreign *peer)
{
	struct frame frame;

	do
		frame = foreign_next(peer);
	while (!uet_next_hdr_is_req(frame.pds.next_hdr));
	return frame;
}

struct frame foreign_next_control(struct foreign *peer, uint8_t ctl_type)
{
	struct frame frame;

	do
		frame = foreign_next(peer);
	while (frame.pds.type != UET_PDS_CONTROL ||
	       frame.pds.ctl_type != ctl_type);
	return frame;
}

struct frame foreign_ask(struct foreign *peer, const struct frame *frame)
{
	foreign_send(peer, frame);
	return foreign_next(peer);
}

uint32_t foreign_listen(struct foreign *peer, uint64_t duration_ps)
{
	rig_run(peer->rig, duration_ps);
	return peer->arrived - peer->taken;
}

struct frame foreign_part(const struct foreign *peer, uint32_t seq,
			  uint8_t opcode, uint64_t match_bits, size_t len,
			  uint32_t index)
{
	size_t offset = (size_t) index * FOREIGN_MTU;
	size_t part = UET_MIN(len - offset, FOREIGN_MTU);

	return (struct frame){
		.pds = {.type = peer->rod ? UET_PDS_ROD_REQ : UET_PDS_RUD_REQ,
			.next_hdr = UET_NEXT_HDR_REQUEST_STD,
			.ar = true,
			.syn = !peer->our_pdcid,
			.psn = peer->start_psn + seq + index,
			.psn_offset = seq + index,
			.clear_psn_offset = (int16_t) (-1 - seq - index),
			.spdcid = peer->pdcid,
			.dpdcid = peer->our_pdcid},
		.req = {.opcode = opcode,
			.rel = true,
			.som = !index,
			.eom = offset + part == len,
			.message_id = seq,
			.job_id = RIG_JOB,
			.pid_on_fep = peer->ours->addr.pid_on_fep,
			.resource_index = peer->ours->addr.resource_index,
			.initiator = FOREIGN_INITIATOR,
			.match_bits = match_bits,
			.payload_length = part,
			.message_offset = offset,
			.request_length = len},
		.data = pattern(seq) + offset,
		.data_len = opcode == UET_SES_OP_READ ? 0 : part,
	};
}

struct frame foreign_request(const struct foreign *peer, uint32_t seq,
			     uint8_t opcode, uint64_t match_bits, size_t len)
{
	return foreign_part(peer, seq, opcode, match_bits, len, 0);
}

struct frame foreign_control(const struct foreign *peer, uint8_t ctl_type,
			     uint32_t psn, uint32_t payload)
{
	return (struct frame){
		.pds = {.type = UET_PDS_CONTROL,
			.ctl_type = ctl_type,
			.isrod = peer->rod,
			.ar = ctl_type != UET_CTL_CLEAR_CMD &&
			      ctl_type != UET_CTL_CLEAR_REQ,
			.syn = !peer->our_pdcid,
			.psn = psn,
			.psn_offset = psn - peer->start_psn,
			.spdcid = peer->pdcid,
			.dpdcid = peer->our_pdcid,
			.payload = payload},
	};
}

struct frame foreign_ack(const struct foreign *peer,
			 const struct frame *request)
{
	return (struct frame){
		.pds = {.type = UET_PDS_ACK,
			.next_hdr = uet_next_hdr_is_req(request->pds.next_hdr)
					    ? UET_NEXT_HDR_RESPONSE
					    : UET_NEXT_HDR_NONE,
			.retx = request->pds.retx,
			.cack_psn = request->pds.psn,
			.spdcid = peer->pdcid,
			.dpdcid = request->pds.spdcid},
		.rsp = {.opcode = UET_SES_OP_DEFAULT_RESPONSE,
			.message_id = request->req.message_id},
		.entropy = request->entropy,
	};
}

struct frame foreign_response(const struct foreign *peer,
			      const struct frame *request, uint8_t return_code,
			      uint32_t modified_length)
{
	struct frame ack = foreign_ack(peer, request);

	ack.pds.req = UET_ACK_REQ_CLEAR;
	ack.pds.cack_psn += (uint32_t) request->pds.clear_psn_offset;
	ack.pds.ack_psn_offset = (int16_t) -request->pds.clear_psn_offset;
	ack.rsp.opcode = UET_SES_OP_RESPONSE;
	ack.rsp.return_code = return_code;
	ack.rsp.job_id = request->req.job_id;
	ack.rsp.modified_length = modified_length;
	return ack;
}

struct frame foreign_nack(const struct foreign *peer,
			  const struct frame *request, uint8_t code,
			  uint32_t payload)
{
	return (struct frame){
		.pds = {.type = UET_PDS_NACK,
			.retx = request->pds.retx,
			.nack_code = code,
			.nack_psn = request->pds.psn,
			.spdcid = request->pds.syn ? 0 : peer->pdcid,
			.dpdcid = request->pds.spdcid,
			.payload = payload},
		.entropy = request->entropy,
	};
}

struct frame foreign_read_data(const struct foreign *peer,
			       const struct frame *request, uint32_t psn,
			       const uint8_t *bytes)
{
	const struct uet_ses_req *req = &request->req;
	size_t len =
		UET_MIN(req->request_length - req->message_offset, FOREIGN_MTU);

	return (struct frame){
		.pds = {.type = request->pds.type,
			.next_hdr = UET_NEXT_HDR_RESPONSE_DATA,
			.ar = true,
			.psn = psn,
			.clear_psn_offset = -FOREIGN_QUEUE,
			.spdcid = peer->pdcid,
			.dpdcid = request->pds.spdcid},
		.rsp = {.opcode = UET_SES_OP_RESPONSE_W_DATA,
			.return_code = UET_RC_OK,
			.job_id = req->job_id,
			.read_request_message_id = req->message_id,
			.modified_length = req->request_length,
			.message_offset = req->message_offset,
			.payload_length = len},
		.data = bytes + req->message_offset,
		.data_len = len,
	};
}
