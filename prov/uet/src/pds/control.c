/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Control packets, both ways. */
#include "pds/pdc.h"

#define CREDIT_SHIFT 8
#define CREDIT_MASK 0xffffff

static void send_in_class(struct uet_pdc *pdc, const struct uet_net_piece *head,
			  struct uet_reply_way way, bool reply, uint8_t dscp)
{
	struct uet_pds *pds = pdc->pds;
	const struct uet_path *path = uet_peer_path(pdc->peer, way.path);
	const struct uet_output_packet packet = {
		.head = *head, .tss_peer_id = pdc->peer->tss_id};
	const struct uet_net_route route = {
		.peer = path->remote,
		.entropy = way.entropy,
		.dscp = dscp,
		.reply = reply,
		.mirrored = way.mirrored,
	};

	uet_output_add(&pds->output, path->net, &route, &packet);
}

void uet_pdc_send_header(struct uet_pdc *pdc, const struct uet_net_piece *head,
			 struct uet_reply_way way, bool reply)
{
	send_in_class(pdc, head, way, reply, pdc->pds->config.control_dscp);
}

static struct uet_reply_way way_for_control(struct uet_pdc *pdc,
					    uint8_t ctl_type)
{
	struct uet_peer *peer = pdc->peer;
	struct uet_path *path = peer->lead;
	bool mirrored = path->mirrored;

	/* Credit answers the peer's packets, and nothing would miss it. */
	if (ctl_type == UET_CTL_CREDIT) {
		path = uet_peer_path(peer, peer->heard_path);
		mirrored = peer->heard_mirrored;
	}
	/* Any entropy value will do, so long as a retry takes another. */
	return (struct uet_reply_way){uet_ccc_any_entropy(path->ccc) %
					      path->net->entropy_count,
				      path->index, mirrored};
}

void uet_pdc_send_control(struct uet_pdc *pdc, uint8_t ctl_type,
			  uint32_t payload)
{
	bool closes = ctl_type == UET_CTL_CLOSE_CMD;
	struct uet_pds_hdr hdr = {
		.type = UET_PDS_CONTROL,
		.ctl_type = ctl_type,
		.isrod = pdc->lane.mode == UET_MODE_ROD,
		.retx = closes && pdc->probes,
		.ar = closes || ctl_type == UET_CTL_PROBE,
		.psn = closes ? pdc->start_psn + pdc->tx.next : 0,
		.spdcid = pdc->id,
		.dpdcid = pdc->remote_id,
		.payload = payload,
	};
	uint8_t bytes[UET_PDS_CONTROL_LEN];
	struct uet_net_piece head = {.base = bytes};

	/* Asking for the last ACK again shows as well that the peer lives. */
	if (ctl_type == UET_CTL_PROBE && pdc->peer->refuses_probes) {
		hdr.ctl_type = UET_CTL_ACK_REQ;
		hdr.psn = payload - 1;
		hdr.payload = 0;
	} else if (ctl_type == UET_CTL_PROBE && !pdc->lane.plain) {
		hdr.probe_opaque = uet_rtt_stamp(pdc->pds->now_ns);
	}
	head.len = uet_pds_hdr_build(bytes, &hdr);
	/* On plain ROD a close must not overtake the data. */
	send_in_class(pdc, &head, way_for_control(pdc, ctl_type), false,
		      closes && hdr.isrod && pdc->lane.plain
			      ? pdc->lane.dscp
			      : pdc->pds->config.control_dscp);
}

static void build_nothing(struct uet_pds_msg *msg,
			  const struct uet_pds_slice *slice,
			  struct uet_pds_content *content)
{
	content->next_hdr = UET_NEXT_HDR_NONE;
}

static void ignore_outcome(struct uet_pds_msg *msg, enum uet_cause cause)
{
}

void uet_pdc_queue_control(struct uet_pdc *pdc)
{
	static const struct uet_pds_msg_ops ops = {.build = build_nothing,
						   .done = ignore_outcome};

	pdc->control.ops = &ops;
	uet_pdc_queue(pdc, &pdc->control);
}

/* Credit belongs to the peer, so any of its open PDCs can carry it. */
static void send_on_any(struct uet_peer *peer, uint8_t ctl_type,
			uint32_t payload)
{
	for (struct uet_list *at = peer->pdcs.prev; at != &peer->pdcs;
	     at = at->prev) {
		struct uet_pdc *pdc =
			uet_container_of(at, struct uet_pdc, peer_link);

		if (pdc->state == UET_PDC_OPEN &&
		    pdc->lane.mode != UET_MODE_RUDI) {
			uet_pdc_send_control(pdc, ctl_type, payload);
			return;
		}
	}
}

/* Credit goes on the PDC last used, as the peer may have forgotten others. */
static void prefer_for_credit(struct uet_pdc *pdc)
{
	uet_list_move_to_tail(&pdc->peer->pdcs, &pdc->peer_link);
}

void uet_pdc_on_demand(struct uet_pdc *pdc, uint32_t target, uint32_t bytes)
{
	prefer_for_credit(pdc);
	uet_cms_on_demand(&pdc->pds->cms, &pdc->peer->credit_rx, target, bytes,
			  pdc->pds->now_ns);
}

void uet_pdc_request_credit(struct uet_pdc *pdc)
{
	struct uet_peer *peer = pdc->peer;

	/* Nothing else is in flight that would show the path to be dead. */
	if (uet_ccc_credit_repeats(peer->lead->ccc))
		uet_peer_doubt_paths(peer,
				     uet_ccc_credit_repeats(peer->lead->ccc));
	prefer_for_credit(pdc);
	send_on_any(peer, UET_CTL_CREDIT_REQ,
		    uet_ccc_credit_target(peer->lead->ccc, peer->backlog) &
			    CREDIT_MASK);
}

void uet_pds_grant_credit(struct uet_pds *pds)
{
	struct uet_credit_rx *owed;
	uint32_t credit;

	while ((owed = uet_cms_next_grant(&pds->cms, pds->now_ns, &credit)))
		send_on_any(uet_container_of(owed, struct uet_peer, credit_rx),
			    UET_CTL_CREDIT, credit << CREDIT_SHIFT);
}

static void on_close(struct uet_pdc *pdc, const struct uet_pds_input *in)
{
	uint32_t seq = in->hdr.psn - pdc->start_psn;
	bool whole =
		seq == pdc->rx.next && in->hdr.payload != UET_CLOSE_ABORTED;

	if (pdc->role != UET_TARGET || seq - pdc->rx.next > UET_RX_WINDOW) {
		pdc->pds->env->stats.drop_stale++;
		return;
	}
	uet_pdc_end(pdc, whole ? UET_CAUSE_NONE : UET_CAUSE_PEER_ABORTED);
	pdc->close_wanted = false;
	pdc->rx.cack = seq + 1;
	pdc->rx.next = seq + 1;
	pdc->rx.high = seq + 1;
	pdc->rx.ack.way = uet_way_of(in);
	uet_pdc_send_ack(pdc);
}

void uet_pdc_on_control(struct uet_pdc *pdc, struct uet_pds_input *in)
{
	const struct uet_pds_hdr *hdr = &in->hdr;

	switch (hdr->ctl_type) {
	case UET_CTL_CLOSE_CMD:
		on_close(pdc, in);
		break;
	case UET_CTL_CLOSE_REQ:
		uet_pdc_receive(pdc, in);
		uet_pdc_want_close(pdc);
		break;
	case UET_CTL_ACK_REQ:
		if (!uet_pdc_answer_again(pdc, in))
			uet_pdc_nack(pdc, in, UET_NACK_PKT_NOT_RCVD);
		break;
	case UET_CTL_CLEAR_CMD:
		uet_pdc_clear(pdc, hdr->payload);
		/*
		 * Plain UET does not answer it, but packets behind the cleared
		 * ones wait for the new CACK.
		 */
		if (!pdc->lane.plain ||
		    pdc->start_psn + pdc->rx.cack != hdr->payload + 1)
			uet_pdc_owe_ack(pdc);
		break;
	case UET_CTL_CLEAR_REQ:
		uet_pdc_owe_clear(pdc);
		break;
	case UET_CTL_PROBE:
		uet_pdc_answer_probe(pdc, in);
		break;
	case UET_CTL_CREDIT:
		uet_ccc_on_credit(pdc->peer->lead->ccc,
				  hdr->payload >> CREDIT_SHIFT);
		uet_peer_wake(pdc->peer);
		break;
	case UET_CTL_CREDIT_REQ:
		uet_pdc_on_demand(pdc, hdr->payload & CREDIT_MASK, 0);
		break;
	default: /* NOOP and NEGOTIATION take a PSN and mean nothing more */
		uet_pdc_receive(pdc, in);
		break;
	}
}
