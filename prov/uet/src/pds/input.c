/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* From the backend to a PDC: parse, look up, hand on. Bad packets are counted.
 */
#include "pds/pdc.h"

#include "wire/crc32c.h"

bool uet_arrival_parse(struct uet_pds_arrival *arrival, uint8_t next_hdr,
		       const struct uet_net_piece *body)
{
	size_t len = 0;

	if (uet_next_hdr_is_req(next_hdr))
		len = uet_ses_req_parse(&arrival->req, next_hdr, body->base,
					body->len);
	else if (uet_next_hdr_is_rsp(next_hdr))
		len = uet_ses_rsp_parse(&arrival->rsp, next_hdr, body->base,
					body->len);
	arrival->next_hdr = next_hdr;
	arrival->data =
		(struct uet_net_piece){body->base + len, body->len - len};
	return len || next_hdr == UET_NEXT_HDR_NONE;
}

static bool is_nack(const struct uet_pds_hdr *hdr)
{
	return hdr->type == UET_PDS_NACK || hdr->type == UET_PDS_NACK_CCX;
}

static bool is_ack(const struct uet_pds_hdr *hdr)
{
	return hdr->type >= UET_PDS_ACK && hdr->type <= UET_PDS_ACK_CCX;
}

static bool is_rod(const struct uet_pds_hdr *hdr)
{
	return hdr->type == UET_PDS_ROD_REQ || hdr->type == UET_PDS_ROD_CC_REQ;
}

static bool has_credit_target(const struct uet_pds_hdr *hdr)
{
	return hdr->type == UET_PDS_RUD_CC_REQ ||
	       hdr->type == UET_PDS_ROD_CC_REQ;
}

static bool is_request(const struct uet_pds_hdr *hdr)
{
	return hdr->type == UET_PDS_RUD_REQ || is_rod(hdr) ||
	       has_credit_target(hdr);
}

static bool is_valid_header(const struct uet_pds_hdr *hdr)
{
	bool request = uet_next_hdr_is_req(hdr->next_hdr);
	bool response = uet_next_hdr_is_rsp(hdr->next_hdr);

	if (is_request(hdr))
		return hdr->spdcid && (request || (response && !hdr->syn));
	if (hdr->type == UET_PDS_CONTROL)
		return hdr->spdcid &&
		       (!hdr->syn || hdr->ctl_type == UET_CTL_NOOP ||
			hdr->ctl_type == UET_CTL_NEGOTIATION);
	if (hdr->type == UET_PDS_RUDI_RESP)
		return response;
	if (is_ack(hdr))
		return hdr->spdcid && !request;
	return is_nack(hdr) || request;
}

static bool parse(struct uet_pds_input *in)
{
	struct uet_pds_hdr *hdr = &in->hdr;
	size_t len = uet_pds_hdr_parse(hdr, in->body.base, in->body.len);
	bool bare;

	if (!len || !is_valid_header(hdr))
		return false;
	in->body.base += len;
	in->body.len -= len;
	/* Later versions put more behind a NACK and the ACK of a close. */
	bare = is_nack(hdr) ||
	       (is_ack(hdr) && !uet_next_hdr_is_rsp(hdr->next_hdr));
	return uet_arrival_parse(&in->arrival,
				 bare ? UET_NEXT_HDR_NONE : hdr->next_hdr,
				 &in->body);
}

/* A RUDI sender's PDC is known only by the packet ids that it has out. */
static struct uet_pdc *find_rudi(struct uet_pds *pds,
				 const struct uet_pds_input *in)
{
	struct uet_peer *peer = uet_peer_find(pds, &in->from);
	uint32_t id = in->hdr.nt ? in->hdr.nack_psn : in->hdr.pkt_id;

	if (!peer)
		return NULL;
	uet_list_for_each(at, &peer->pdcs) {
		struct uet_pdc *pdc =
			uet_container_of(at, struct uet_pdc, peer_link);

		if (pdc->lane.mode == UET_MODE_RUDI && !pdc->channel &&
		    uet_pdc_sent(pdc, id - pdc->start_psn))
			return pdc;
	}
	return NULL;
}

static struct uet_pdc *find_by_ids(struct uet_pds *pds,
				   const struct uet_pds_input *in)
{
	const struct uet_pds_hdr *hdr = &in->hdr;
	struct uet_pdc *pdc = uet_pdc_find(pds, &in->from, hdr->dpdcid);

	if (!pdc || pdc->channel || pdc->state == UET_PDC_CLOSED ||
	    pdc->state == UET_PDC_HALF_OPEN || pdc->lane.mode == UET_MODE_RUDI)
		return NULL;
	if (pdc->state == UET_PDC_SYN || hdr->spdcid == pdc->remote_id ||
	    (is_nack(hdr) && !hdr->spdcid))
		return pdc;
	return NULL;
}

static void note_heard(struct uet_pdc *pdc, const struct uet_pds_input *in)
{
	struct uet_peer *peer = pdc->peer;

	peer->heard_ns = pdc->pds->now_ns;
	peer->refused_ns = 0;
	peer->heard_path = in->path;
	peer->heard_mirrored = in->rx->mirrored;
	peer->counts.received++;
	peer->tss_id = in->tss_peer_id;
	pdc->confirmed |= !in->hdr.syn;
	if (!uet_pdc_outstanding(pdc) && uet_pdc_live(pdc)) {
		pdc->progress_ns = pdc->pds->now_ns;
		if (!pdc->close_wanted || pdc->role == UET_INITIATOR)
			pdc->probes = 0;
	}
}

static void on_ack(struct uet_pdc *pdc, const struct uet_pds_input *in)
{
	const struct uet_pds_hdr *hdr = &in->hdr;
	uint32_t cack = hdr->cack_psn + 1 - pdc->start_psn;

	if (pdc->state == UET_PDC_CLOSING) {
		if (cack == pdc->tx.next + 1 ||
		    (!hdr->p && cack - 1 + hdr->ack_psn_offset == pdc->tx.next))
			uet_pdc_destroy(pdc);
		return;
	}
	if (hdr->type != UET_PDS_RUDI_RESP &&
	    pdc->tx.next - cack > 2 * UET_RX_WINDOW) {
		pdc->pds->env->stats.drop_stale++;
		return;
	}
	if (pdc->state == UET_PDC_SYN)
		uet_pdc_establish(pdc, hdr->spdcid);
	uet_pdc_on_ack(pdc, in);
	note_heard(pdc, in);
	if (hdr->req == UET_ACK_REQ_CLOSE && pdc->role == UET_INITIATOR)
		uet_pdc_want_close(pdc);
	uet_pdc_arm_timer(pdc);
}

/*
 * A peer that has forgotten our alias finds no PDC for its packets, though it
 * has one. Its NACK then only means that the path needs a new challenge.
 */
static bool mistakes_our_alias(const struct uet_pds_input *in)
{
	return in->rail && in->hdr.nack_code == UET_NACK_INV_DPDCID &&
	       in->hdr.vendor_code != UET_NACK_KNOWS_ALIAS;
}

static void on_answer(struct uet_pds *pds, const struct uet_pds_input *in)
{
	const struct uet_pds_hdr *hdr = &in->hdr;
	struct uet_stats *stats = &pds->env->stats;
	struct uet_pdc *pdc = hdr->nt || hdr->type == UET_PDS_RUDI_RESP
				      ? find_rudi(pds, in)
				      : find_by_ids(pds, in);

	if (is_nack(hdr)) {
		stats->rx_nacks++;
		stats->rx_nack_code[UET_MIN(hdr->nack_code,
					    UET_STATS_NACK_CODES - 1)]++;
	} else {
		stats->rx_acks++;
	}
	if (!pdc) {
		stats->drop_no_pdc++;
	} else if (!is_nack(hdr)) {
		on_ack(pdc, in);
	} else if (mistakes_our_alias(in)) {
		if (pdc->peer->set)
			uet_path_check(uet_peer_path(pdc->peer, in->path));
	} else if (pdc->state != UET_PDC_CLOSING) {
		note_heard(pdc, in);
		uet_pdc_on_nack(pdc, in);
	} else if (hdr->nack_psn == pdc->start_psn + pdc->tx.next) {
		uet_pdc_destroy(pdc);
	}
}

/*
 * A SYN says whether it comes from an alias. If we took an alias for a new
 * peer, its request would run again when it is resent from the home.
 */
static bool settle_syn_source(struct uet_pds *pds, struct uet_pds_input *in)
{
	bool known_alias = !uet_net_addr_equal(&in->from, &in->rx->peer);

	if (uet_likely(known_alias ==
		       !!(in->hdr.pdc_info & UET_SYN_FROM_ALIAS)))
		return true;
	/* A new FEP has its home where a peer had an alias. Its resend gets in.
	 */
	if (known_alias && !in->rail)
		uet_alias_forget(pds, &in->rx->peer);
	pds->env->stats.drop_stranger++;
	return false;
}

static struct uet_pdc *find_for_request(struct uet_pds *pds,
					struct uet_pds_input *in)
{
	const struct uet_pds_hdr *hdr = &in->hdr;
	struct uet_pdc *pdc;

	if (hdr->syn)
		return settle_syn_source(pds, in)
			       ? uet_pdc_accept(pds, in,
						is_rod(hdr) || hdr->isrod)
			       : NULL;
	pdc = find_by_ids(pds, in);
	if (pdc && pdc->state != UET_PDC_CLOSING)
		return pdc;
	pds->env->stats.drop_no_pdc++;
	/* Whoever waits for an answer must learn that none will come. */
	if (!pdc &&
	    (is_request(hdr) || hdr->ar || hdr->ctl_type == UET_CTL_CREDIT_REQ))
		uet_pds_refuse_unknown_pdc(pds, in);
	return NULL;
}

/* Returns the PDC if its timer is yet to be looked at. */
static struct uet_pdc *on_request(struct uet_pds *pds, struct uet_pds_input *in)
{
	const struct uet_pds_hdr *hdr = &in->hdr;
	struct uet_pdc *pdc = find_for_request(pds, in);

	if (!pdc)
		return NULL;
	if (is_request(hdr) &&
	    uet_next_hdr_is_req(hdr->next_hdr) != (pdc->role == UET_TARGET)) {
		pds->env->stats.drop_malformed++;
		return NULL;
	}
	if (uet_next_hdr_is_req(hdr->next_hdr) &&
	    is_rod(hdr) != (pdc->lane.mode == UET_MODE_ROD)) {
		uet_pdc_nack(pdc, in, UET_NACK_PDC_MODE_MISMATCH);
		return NULL;
	}
	if (pdc->state == UET_PDC_SYN)
		uet_pdc_establish(pdc, hdr->spdcid);
	note_heard(pdc, in);
	if (has_credit_target(hdr)) {
		uet_cms_on_arrival(&pds->cms, in->rx->marked, false,
				   pds->now_ns);
		uet_pdc_on_demand(pdc, hdr->credit_target,
				  in->wire_len + UET_NOMINAL_EXTRA);
	}
	if (hdr->type == UET_PDS_CONTROL) {
		uet_pdc_on_control(pdc, in);
		return pdc;
	}
	uet_cms_on_data(&pds->cms, &pdc->peer->inflow,
			in->wire_len + UET_NOMINAL_EXTRA, pds->now_ns);
	uet_pdc_receive(pdc, in);
	return pdc;
}

/* A trimmed packet cannot be checked, so it draws a NACK and opens no PDC. */
static void on_trimmed(struct uet_pds *pds, struct uet_pds_input *in)
{
	const struct uet_net_rx *rx = in->rx;
	struct uet_pdc *pdc = NULL;

	in->wire_len = rx->len;
	pds->env->stats.rx_trimmed++;
	if (pds->output.tss || uet_input_is_stranger(in) ||
	    !uet_pds_hdr_parse(&in->hdr, rx->data, rx->len) ||
	    (!is_request(&in->hdr) && in->hdr.type != UET_PDS_RUDI_REQ))
		return;
	if (in->hdr.syn) {
		while ((pdc = uet_pdc_next_named(pds, &in->from, UET_TARGET,
						 in->hdr.spdcid, pdc)) &&
		       (pdc->state != UET_PDC_OPEN ||
			pdc->start_psn != in->hdr.psn - in->hdr.psn_offset))
			;
	} else if (is_request(&in->hdr)) {
		pdc = find_by_ids(pds, in);
	}
	if (has_credit_target(&in->hdr) && rx->event == UET_NET_TRIMMED)
		uet_cms_on_arrival(&pds->cms, false, true, pds->now_ns);
	if (pdc && has_credit_target(&in->hdr))
		uet_pdc_on_demand(pdc, in->hdr.credit_target,
				  pds->payload_mtu + pds->request_overhead);
	uet_pds_send_nack(pds, in, pdc ? pdc->id : 0,
			  rx->event == UET_NET_TRIMMED
				  ? UET_NACK_TRIMMED
				  : UET_NACK_TRIMMED_LASTHOP,
			  0);
}

/* Sets `from` and `path`, which are all that the rest of PDS goes by. */
static void identify(const struct uet_pds *pds, struct uet_pds_input *in)
{
	const struct uet_path *alias =
		uet_unlikely(pds->aliases.count)
			? uet_alias_find(pds, in->rail, &in->rx->peer)
			: NULL;

	in->from = alias ? alias->peer->addr : in->rx->peer;
	in->path = alias ? alias->index : 0;
}

static void on_packets(struct uet_pds *pds, struct uet_pds_input *in)
{
	const struct uet_net_rx *rx = in->rx;
	struct uet_net_prefix prefix = rx->prefix;
	uint32_t step = rx->packet_len ? rx->packet_len : rx->len;
	struct uet_pdc *unarmed = NULL;
	uint32_t offset = 0;

	do {
		uint8_t *packet = rx->data + offset;
		struct uet_pdc *pdc;

		pds->env->stats.rx_packets++;
		in->wire_len = UET_MIN(step, rx->len - offset);
		in->body.len = in->wire_len - pds->output.overhead;
		offset += in->wire_len + rx->gap;
		/* All packets of a run but the last have the same prefix. */
		if (packet == rx->data || in->wire_len != step) {
			uet_prefix_set_len(&prefix, in->wire_len);
			if (pds->output.crc)
				in->prefix_crc =
					uet_crc32c(UET_CRC32C_INIT,
						   prefix.bytes, prefix.len);
		}
		if (!uet_pds_unwrap(pds, in, &prefix, packet))
			continue;
		if (!parse(in)) {
			pds->env->stats.drop_malformed++;
		} else if (is_request(&in->hdr) ||
			   in->hdr.type == UET_PDS_CONTROL) {
			/* A run is mostly for one PDC: arm its timer once. */
			pdc = on_request(pds, in);
			if (unarmed && unarmed != pdc)
				uet_pdc_arm_after_requests(unarmed);
			unarmed = pdc;
		} else if (in->hdr.type == UET_PDS_UUD_REQ) {
			uet_pds_receive_datagram(pds, in);
		} else if (in->hdr.type == UET_PDS_RUDI_REQ) {
			uet_pds_receive_rudi(pds, in);
		} else {
			if (unarmed)
				uet_pdc_arm_after_requests(unarmed);
			unarmed = NULL;
			on_answer(pds, in);
		}
	} while (offset < rx->len);
	if (unarmed)
		uet_pdc_arm_after_requests(unarmed);
}

/* What the network says about sending on one path. */
static void on_report(struct uet_pds *pds, const struct uet_pds_input *in)
{
	struct uet_peer *peer = uet_peer_find(pds, &in->from);
	struct uet_path *path;

	pds->env->stats.rx_refused_port += in->rx->event == UET_NET_REFUSED;
	if (!peer || uet_input_is_stranger(in))
		return;
	if (in->rx->event == UET_NET_GONE) {
		uet_peer_on_refused(peer);
		return;
	}
	path = uet_peer_path(peer, in->path);
	if (in->rx->event == UET_NET_TOO_BIG) {
		uet_mtu_on_too_big(path, in->rx->packet_len);
		return;
	}
	uet_path_on_unreachable(path);
	if (in->rx->event != UET_NET_REFUSED)
		return;
	uet_host_on_refused(peer->host);
	uet_peer_on_refused(peer);
}

void uet_pds_input(struct uet_pds *pds, uint8_t rail,
		   const struct uet_net_rx *rx)
{
	struct uet_pds_input in;

	in.rx = rx;
	in.rail = rail;
	in.tss_peer_id = 0;
	identify(pds, &in);
	if (uet_likely(rx->event == UET_NET_PACKETS)) {
		pds->env->stats.rx_bytes += rx->len;
		on_packets(pds, &in);
	} else if (rx->event == UET_NET_TRIMMED ||
		   rx->event == UET_NET_TRIMMED_LASTHOP) {
		on_trimmed(pds, &in);
	} else {
		on_report(pds, &in);
	}
}
