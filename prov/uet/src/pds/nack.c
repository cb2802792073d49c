/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a sender does about each NACK. */
#include "pds/pdc.h"

#define MAX_PAUSE_DOUBLINGS 9
/* A peer's clock may run faster than ours by one part in this many. */
#define CLOCK_RATE_TOLERANCE 8

/* The peer lives and will want the packet later: this never times out. */
static void back_off(struct uet_pdc *pdc, struct uet_sent *sent)
{
	struct uet_pds *pds = pdc->pds;
	struct uet_pdc_tx *tx = &pdc->tx;
	uint64_t pause_ns = UET_REFUSAL_PAUSE_NS << tx->refusals;

	uet_pdc_mark_lost(pdc, sent, UET_CMS_LOSS_REFUSED);
	/* Earlier packets may be lost and hold the window, with no ACK to come.
	 */
	uet_pdc_note_overtaker(pdc, sent);
	uet_pdc_detect_losses(pdc, pds->now_ns);
	tx->flight_limit = 1;
	if (tx->paused_until_ns)
		return;
	tx->paused_until_ns =
		pds->now_ns +
		UET_MIN(pause_ns, pds->config.peer_timeout_ns / 8);
	if (tx->refusals < MAX_PAUSE_DOUBLINGS)
		tx->refusals++;
}

static void go_back(struct uet_pdc *pdc, const struct uet_sent *nacked,
		    uint32_t expected_psn)
{
	struct uet_pdc_tx *tx = &pdc->tx;
	uint32_t expected = expected_psn - pdc->start_psn;

	/* One gap draws a NACK from every packet behind it. */
	if (uet_seq_before(nacked->order, tx->rewind_order))
		return;
	tx->rewind_order = tx->next_order;
	/* The target drops what spraying reorders, so stop spraying. */
	if (!pdc->lane.one_path) {
		pdc->lane.one_path = true;
		pdc->entropy = nacked->entropy;
	}
	if (expected - tx->oldest >= tx->next - tx->oldest)
		expected = tx->oldest;
	for (uint32_t seq = expected; seq != tx->next; seq++) {
		struct uet_sent *sent = uet_pdc_sent(pdc, seq);

		if (sent && sent->state == UET_PACKET_IN_FLIGHT)
			uet_pdc_mark_lost(pdc, sent,
					  seq == expected
						  ? UET_CMS_LOSS_INFERRED
						  : UET_CMS_LOSS_REFUSED);
	}
}

/* No part of any unfinished message is known to have arrived. */
static bool nothing_arrived(const struct uet_pdc *pdc)
{
	const struct uet_pdc_tx *tx = &pdc->tx;
	const struct uet_pds_msg *first =
		uet_list_first(&tx->sent, struct uet_pds_msg, link);
	const struct uet_sent *oldest = uet_pdc_sent(pdc, tx->oldest);

	if (!oldest || oldest->slice.offset || (first && first != oldest->msg))
		return false;
	for (uint32_t seq = tx->oldest; seq != tx->next; seq++) {
		const struct uet_sent *sent = uet_pdc_sent(pdc, seq);

		if (!sent || sent->state == UET_PACKET_SACKED)
			return false;
	}
	return true;
}

/*
 * The peer knows no such PDC, mostly because it has restarted. What first left
 * within the age that it gives can have reached no earlier process, nor a PDC
 * that it has lost. That goes again; the fate of the rest is unknown.
 */
static void end_unknown_pdc(struct uet_pdc *pdc, const struct uet_pds_hdr *hdr)
{
	bool tells_age = hdr->vendor_code == UET_NACK_TELLS_AGE ||
			 hdr->vendor_code == UET_NACK_KNOWS_ALIAS;
	uint64_t age_ns = tells_age ? hdr->payload * UET_US : 0;
	uint64_t now_ns = pdc->pds->now_ns;

	age_ns -= age_ns / CLOCK_RATE_TOLERANCE;
	uet_pdc_end_unseen(pdc, UET_CAUSE_NACK + UET_NACK_INV_DPDCID,
			   now_ns - UET_MIN(age_ns, now_ns - 1));
}

static bool is_fatal(uint8_t code)
{
	switch (code) {
	case UET_NACK_INV_DPDCID:
	case UET_NACK_PDC_HDR_MISMATCH:
	case UET_NACK_CLOSING:
	case UET_NACK_CLOSING_IN_ERR:
	case UET_NACK_GTD_RESP_UNAVAIL:
	case UET_NACK_INVALID_SYN:
	case UET_NACK_PDC_MODE_MISMATCH:
	case UET_NACK_UNEXP_EVENT:
	case UET_NACK_EXP_NACK_FATAL:
		return true;
	default:
		return false;
	}
}

/* True if the NACK shows that the packet can reach the peer. */
static bool resend(struct uet_pdc *pdc, struct uet_sent *sent,
		   const struct uet_pds_hdr *hdr)
{
	switch (hdr->nack_code) {
	case UET_NACK_TRIMMED:
		uet_pdc_mark_lost(pdc, sent, UET_CMS_LOSS_TRIMMED);
		return true;
	case UET_NACK_TRIMMED_LASTHOP:
		uet_pdc_mark_lost(pdc, sent, UET_CMS_LOSS_TRIMMED_LASTHOP);
		return true;
	case UET_NACK_ROD_OOO:
		go_back(pdc, sent, hdr->payload);
		return false;
	case UET_NACK_NEW_START_PSN:
		if (pdc->state == UET_PDC_SYN && nothing_arrived(pdc))
			uet_pdc_restart(pdc, hdr->payload);
		return false;
	case UET_NACK_TRIMMED_ACK:
	case UET_NACK_PKT_NOT_RCVD:
	case UET_NACK_ACK_WITH_DATA:
	case UET_NACK_RCVR_INFER_LOSS:
	case UET_NACK_EXP_NACK_NORMAL:
	case UET_NACK_EXP_NACK_ERR:
		uet_pdc_mark_lost(pdc, sent, UET_CMS_LOSS_REFUSED);
		return false;
	case UET_NACK_PSN_OOR_WINDOW:
		/* The Clear that would have moved the window may be lost. */
		if (pdc->lane.plain && pdc->tx.peer_cack != pdc->tx.oldest)
			uet_pdc_owe_clear(pdc);
		back_off(pdc, sent);
		return true;
	case UET_NACK_NO_PDC_AVAIL:
	case UET_NACK_NO_CCC_AVAIL:
	case UET_NACK_NO_BITMAP:
	case UET_NACK_NO_PKT_BUFFER:
	case UET_NACK_NO_GTD_DEL_AVAIL:
	case UET_NACK_NO_SES_MSG_AVAIL:
	case UET_NACK_NO_RESOURCE:
	case UET_NACK_RCVD_SES_PROCG:
		back_off(pdc, sent);
		return true;
	default:
		return false;
	}
}

void uet_pdc_on_nack(struct uet_pdc *pdc, const struct uet_pds_input *in)
{
	const struct uet_pds_hdr *hdr = &in->hdr;
	struct uet_sent *sent =
		uet_pdc_sent(pdc, hdr->nack_psn - pdc->start_psn);

	UET_PROBE(nack, pdc, hdr->nack_psn - pdc->start_psn, hdr->nack_code,
		  hdr->payload);
	/* The reference provider answers so to control packets that it lacks.
	 */
	if (hdr->nack_code == UET_NACK_UNEXP_EVENT && !hdr->nack_psn && !sent) {
		pdc->peer->refuses_probes = true;
		return;
	}
	if (is_fatal(hdr->nack_code)) {
		/* A probe has no PSN; anything else must be outstanding. */
		if (!sent && (hdr->nack_psn || pdc->state == UET_PDC_SYN))
			return;
		if (hdr->nack_code == UET_NACK_INV_DPDCID &&
		    pdc->role == UET_INITIATOR)
			end_unknown_pdc(pdc, hdr);
		else
			uet_pdc_end(pdc, UET_CAUSE_NACK + hdr->nack_code);
		return;
	}
	/* Even the NACK of an earlier copy shows that the path trims. */
	if (sent && (hdr->nack_code == UET_NACK_TRIMMED ||
		     hdr->nack_code == UET_NACK_TRIMMED_LASTHOP))
		uet_rtt_on_trim(&uet_sent_path(pdc, sent)->rtt);
	if (sent && (hdr->retx == (sent->transmissions > 1) ||
		     hdr->nack_code == UET_NACK_NEW_START_PSN)) {
		if (pdc->state == UET_PDC_SYN && hdr->spdcid &&
		    hdr->nack_code != UET_NACK_NEW_START_PSN)
			uet_pdc_establish(pdc, hdr->spdcid);
		if (sent->state != UET_PACKET_SACKED &&
		    resend(pdc, sent, hdr)) {
			pdc->progress_ns = pdc->pds->now_ns;
			pdc->probe_base_ns = pdc->pds->now_ns;
			pdc->probes = 0;
		} else if (hdr->nack_code == UET_NACK_NO_RESOURCE) {
			/* The peer keeps the packet, and its SACK was quicker.
			 */
			pdc->progress_ns = pdc->pds->now_ns;
		}
	}
	uet_peer_wake(pdc->peer);
	uet_pdc_arm_timer(pdc);
}
