/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Packets for which the receiver needs no PDC: UUD, RUDI and NACKs. */
#include "pds/pdc.h"

void uet_pds_send_reply(struct uet_pds *pds, const struct uet_pds_input *in,
			struct uet_output_packet *packet)
{
	const struct uet_net_route route = {
		.peer = in->rx->peer,
		.entropy = in->rx->entropy,
		.dscp = packet->data.len ? in->rx->dscp
					 : pds->config.control_dscp,
		.reply = true,
		.mirrored = in->rx->mirrored,
	};

	packet->tss_peer_id = in->tss_peer_id;
	uet_output_add(&pds->output, pds->rails[in->rail].net, &route, packet);
}

static uint8_t vendor_code_of(const struct uet_pds_input *in, uint8_t code)
{
	if (code != UET_NACK_INV_DPDCID)
		return 0;
	return in->path ? UET_NACK_KNOWS_ALIAS : UET_NACK_TELLS_AGE;
}

void uet_pds_send_nack(struct uet_pds *pds, const struct uet_pds_input *in,
		       uint16_t spdcid, uint8_t code, uint32_t payload)
{
	bool rudi = in->hdr.type == UET_PDS_RUDI_REQ;
	const struct uet_pds_hdr hdr = {
		.type = UET_PDS_NACK,
		.m = in->rx->marked,
		.retx = in->hdr.retx,
		.nt = rudi,
		.nack_code = code,
		.vendor_code = vendor_code_of(in, code),
		.nack_psn = rudi ? in->hdr.pkt_id : in->hdr.psn,
		.spdcid = spdcid,
		.dpdcid = in->hdr.spdcid,
		.payload = payload,
	};
	uint8_t bytes[UET_PDS_NACK_LEN];
	struct uet_output_packet packet = {
		.head = {bytes, uet_pds_hdr_build(bytes, &hdr)}};

	pds->env->stats.tx_nacks++;
	uet_pds_send_reply(pds, in, &packet);
}

void uet_pds_refuse_unknown_pdc(struct uet_pds *pds,
				const struct uet_pds_input *in)
{
	uint64_t since_ns =
		in->hdr.syn ? pds->syns_known_since_ns : pds->intact_since_ns;
	uint64_t age_us = (pds->now_ns - since_ns) / UET_US;

	uet_pds_send_nack(pds, in, 0, UET_NACK_INV_DPDCID,
			  UET_MIN(age_us, UINT32_MAX));
}

static uint8_t deliver(struct uet_pds *pds, struct uet_pds_input *in,
		       enum uet_pds_mode mode, struct uet_pds_reply *reply)
{
	in->arrival.mode = mode;
	in->arrival.pdc = NULL;
	in->arrival.from = &in->from;
	in->arrival.psn = in->hdr.pkt_id;
	in->arrival.in_order = false;
	in->arrival.delayed = in->hdr.retx;
	return pds->upper->request(pds->upper, &in->arrival, reply);
}

void uet_pds_receive_datagram(struct uet_pds *pds, struct uet_pds_input *in)
{
	struct uet_pds_reply reply;

	/* Datagrams leave by the home rail, so their source is never an alias.
	 */
	if (in->path && !in->rail)
		uet_alias_forget(pds, &in->rx->peer);
	in->from = in->rx->peer;
	in->path = 0;
	if (!in->rail)
		deliver(pds, in, UET_MODE_UUD, &reply);
}

void uet_pds_receive_rudi(struct uet_pds *pds, struct uet_pds_input *in)
{
	struct uet_pds_hdr hdr = {
		.type = UET_PDS_RUDI_RESP,
		.m = in->rx->marked,
		.retx = in->hdr.retx,
		.pkt_id = in->hdr.pkt_id,
	};
	uint8_t bytes[UET_PDS_RUDI_LEN + UET_SES_RSP_MAX_LEN];
	struct uet_output_packet packet = {.head.base = bytes};
	struct uet_pds_reply reply;
	uint8_t code = deliver(pds, in, UET_MODE_RUDI, &reply);

	if (code) {
		uet_pds_send_nack(pds, in, 0, code, 0);
		return;
	}
	hdr.next_hdr = reply.next_hdr;
	packet.head.len = uet_pds_hdr_build(bytes, &hdr);
	packet.head.len += uet_ses_rsp_build(bytes + packet.head.len,
					     reply.next_hdr, &reply.rsp);
	packet.data = reply.data;
	uet_pds_send_reply(pds, in, &packet);
}

bool uet_pds_can_send_datagram(const struct uet_pds *pds)
{
	return !pds->net->tx_blocked;
}

void uet_pds_send_datagram(struct uet_pds *pds, const struct uet_net_addr *peer,
			   uint8_t dscp, const struct uet_ses_req *req,
			   const struct uet_net_piece *data)
{
	const struct uet_pds_hdr hdr = {.type = UET_PDS_UUD_REQ,
					.next_hdr = UET_NEXT_HDR_REQUEST_STD};
	/* With no feedback to choose by, one path for a peer reorders least. */
	const struct uet_net_route route = {
		.peer = *peer,
		.entropy = uet_net_addr_hash(peer, pds->hash_salt) %
			   pds->net->entropy_count,
		.dscp = dscp,
	};
	uint8_t bytes[UET_PDS_UUD_LEN + UET_SES_REQ_MAX_LEN];
	struct uet_output_packet packet = {.head.base = bytes, .data = *data};

	if (pds->conduits.shm &&
	    uet_conduits_send_datagram(pds, peer, req, data))
		return;
	packet.head.len = uet_pds_hdr_build(bytes, &hdr);
	packet.head.len +=
		uet_ses_req_build(bytes + packet.head.len, hdr.next_hdr, req);
	uet_output_add(&pds->output, pds->net, &route, &packet);
}
