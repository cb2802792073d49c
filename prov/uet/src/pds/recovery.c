/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What ACKs teach the sender. A packet is lost when a later one has arrived
 * by the same path, and either both had the same entropy value, or it is older
 * than any recent round trip (as in RFC 8985). Silence alone loses nothing: it
 * draws a probe, whose ACK is then that evidence. So a stalled host costs no
 * window.
 */
#include "pds/pdc.h"

/* A short probe's answer is timed if it takes this many usual round trips. */
#define SURPRISING_RTTS 2

/* The state of working through one ACK. */
struct report {
	struct uet_pdc *pdc;
	uint64_t at_ns;
	struct uet_path *path; /* by which the ACK came */
	struct uet_ccc *ccc;   /* the PDC's, on that path */
	bool mirrored;
	struct uet_cms_ack cms; /* for that path */
	uint16_t others; /* a bit for each other path that has had a delivery */
	uint32_t other_bytes[UET_MAX_PATHS]; /* set where that bit is */
};

/* A loss counts against its entropy value once it cannot prove spurious. */
static void confirm_loss(struct uet_pdc *pdc, struct uet_sent *sent)
{
	if (uet_unlikely(sent->suspect))
		uet_peer_count_loss(pdc->peer, sent->suspect_entropy,
				    sent->loss);
	sent->suspect = false;
}

void uet_pdc_mark_lost(struct uet_pdc *pdc, struct uet_sent *sent,
		       enum uet_cms_loss kind)
{
	struct uet_pdc_tx *tx = &pdc->tx;
	struct uet_list *at = &tx->lost;

	if (sent->state == UET_PACKET_LOST)
		return;
	confirm_loss(pdc, sent);
	if (sent->state == UET_PACKET_IN_FLIGHT) {
		/* A refused packet has crossed its path. */
		sent->suspect =
			!sent->path && kind != UET_CMS_LOSS_REFUSED &&
			uet_peer_watch_entropy(pdc->peer, sent->entropy);
		sent->suspect_entropy = sent->entropy;
		UET_PROBE(packet_lost, pdc, sent->seq, sent->entropy, kind);
		uet_list_remove(&sent->link);
		tx->flight_count--;
		uet_ccc_on_loss(uet_sent_ccc(pdc, sent), kind, sent->entropy,
				sent->size, pdc->pds->now_ns);
	}
	tx->gap_order = tx->next_order;
	sent->state = UET_PACKET_LOST;
	sent->loss = kind;
	if (sent->seq == tx->oldest)
		at = tx->lost.next;
	while (at->prev != &tx->lost &&
	       uet_seq_before(
		       sent->seq,
		       uet_container_of(at->prev, struct uet_sent, link)->seq))
		at = at->prev;
	uet_list_append(at, &sent->link);
	pdc->peer->backlog += sent->size;
	uet_pdc_wake(pdc);
}

static void infer_loss(struct uet_pdc *pdc, struct uet_sent *sent)
{
	uet_rtt_on_loss(&uet_sent_path(pdc, sent)->rtt);
	uet_pdc_mark_lost(pdc, sent, UET_CMS_LOSS_INFERRED);
}

void uet_pdc_note_overtaker(struct uet_pdc *pdc, const struct uet_sent *sent)
{
	struct uet_pdc_tx *tx = &pdc->tx;

	if (uet_seq_before(tx->acked_order[sent->path], sent->order))
		tx->acked_order[sent->path] = sent->order;
	if (uet_seq_before(tx->last_acked_order, sent->order))
		tx->last_acked_order = sent->order;
}

/* Only packets of one path are compared, or a slower NIC would look lossy. */
void uet_pdc_detect_losses(struct uet_pdc *pdc, uint64_t now_ns)
{
	struct uet_pdc_tx *tx = &pdc->tx;

	tx->loss_check_ns = UET_NEVER;
	uet_list_for_each_safe(at, &tx->flight) {
		struct uet_sent *sent =
			uet_container_of(at, struct uet_sent, link);
		uint64_t due_ns;

		if (!uet_seq_before(sent->order, tx->last_acked_order))
			return;
		if (!uet_seq_before(sent->order, tx->acked_order[sent->path]))
			continue;
		due_ns = sent->sent_ns +
			 uet_rtt_loss_delay(&uet_sent_path(pdc, sent)->rtt,
					    !pdc->peer->backlog);
		if (due_ns <= now_ns) {
			infer_loss(pdc, sent);
			continue;
		}
		tx->loss_check_ns = UET_MIN(tx->loss_check_ns, due_ns);
		if (uet_peer_path_count(pdc->peer) == 1)
			return;
	}
}

static void note_spurious(struct uet_pdc *pdc, struct uet_sent *sent)
{
	struct uet_path *path = uet_sent_path(pdc, sent);

	sent->suspect = false;
	if (sent->loss == UET_CMS_LOSS_PROBED)
		uet_patience_on_needless_probe(pdc, path);
	if (sent->loss != UET_CMS_LOSS_INFERRED)
		return;
	pdc->pds->env->stats.resent_spurious++;
	uet_rtt_on_spurious(&path->rtt);
	uet_ccc_on_spurious(uet_pdc_ccc(pdc, path), sent->size);
}

static void count_delivery(struct report *report, const struct uet_path *path,
			   uint32_t bytes)
{
	uint16_t bit = 1 << path->index;

	if (uet_likely(uet_pdc_ccc(report->pdc, path) == report->ccc)) {
		report->cms.bytes += bytes;
		return;
	}
	if (!(report->others & bit))
		report->other_bytes[path->index] = 0;
	report->others |= bit;
	report->other_bytes[path->index] += bytes;
}

static void note_arrived(struct report *report, struct uet_sent *sent)
{
	struct uet_pdc *pdc = report->pdc;
	struct uet_pdc_tx *tx = &pdc->tx;

	if (sent->state == UET_PACKET_SACKED)
		return;
	uet_sent_end_lease(sent, sent->transmissions == 1);
	uet_list_remove(&sent->link);
	if (sent->state == UET_PACKET_LOST) {
		pdc->peer->backlog -= sent->size;
		note_spurious(pdc, sent);
	} else {
		struct uet_path *path = uet_sent_path(pdc, sent);

		UET_ASSERT(tx->flight_count);
		tx->flight_count--;
		confirm_loss(pdc, sent);
		pdc->pds->patience.delivered++;
		if (sent->in_burst)
			path->burst_failures = 0;
		else if (uet_unlikely(sent->was_in_burst))
			uet_path_on_burst_failure(path);
		count_delivery(report, path, sent->size);
		uet_ccc_on_delivered(uet_pdc_ccc(pdc, path), sent->entropy,
				     sent->size, sent->sent_ns, report->at_ns);
		/* A resent packet shows no order: its earlier copy may be here.
		 */
		if (sent->transmissions == 1)
			uet_pdc_note_overtaker(pdc, sent);
	}
	sent->state = UET_PACKET_SACKED;
}

static uint64_t age_ns(const struct report *report, const struct uet_sent *sent)
{
	return report->at_ns - UET_MIN(sent->sent_ns, report->at_ns);
}

static uint64_t service_ns(const struct uet_pds_hdr *hdr)
{
	return (uint64_t) hdr->service_time * UET_SERVICE_TIME_UNIT_NS;
}

static void take_sample(struct report *report, uint64_t whole_ns,
			const struct uet_pds_hdr *hdr)
{
	if (hdr->service_time == UET_SERVICE_TIME_OVERFLOW ||
	    whole_ns <= service_ns(hdr))
		return;
	report->cms.rtt_ns = whole_ns - service_ns(hdr);
	uet_rtt_sample(&report->path->rtt, whole_ns, report->cms.rtt_ns);
}

/*
 * The reference provider's plain ACK does not say which copy it answers. On ROD
 * it also waits for any gap before its packet to fill, so timing it would make
 * each time-out longer than the last.
 */
static bool is_untimely(const struct uet_pdc *pdc, const struct uet_sent *sent,
			const struct uet_pds_hdr *hdr)
{
	if (hdr->type != UET_PDS_ACK || !pdc->lane.plain || hdr->retx)
		return false;
	return sent->transmissions > 1 ||
	       (pdc->lane.mode == UET_MODE_ROD &&
		pdc->tx.gap_order - sent->order - 1 < UET_RX_WINDOW);
}

/* True if the ACK answers the packet's latest copy. */
static bool time_named(struct report *report, struct uet_sent *sent,
		       const struct uet_pds_hdr *hdr)
{
	if (sent->state != UET_PACKET_IN_FLIGHT ||
	    is_untimely(report->pdc, sent, hdr))
		return false;
	if (hdr->retx != (sent->transmissions > 1)) {
		note_spurious(report->pdc, sent);
		return false;
	}
	if (uet_likely(sent->transmissions == 1)) {
		uet_patience_on_answer(report->path, age_ns(report, sent));
	} else if (sent->loss == UET_CMS_LOSS_PROBED) {
		uet_patience_on_useful_probe(report->pdc, report->path);
		uet_ccc_on_proven_loss(report->ccc, sent->size, report->at_ns);
	}
	/* An ACK by another path answers an earlier copy, or times both paths.
	 */
	if (sent->path != report->path->index)
		return false;
	if (sent->transmissions <= 2)
		take_sample(report, age_ns(report, sent), hdr);
	else if (report->at_ns < sent->sent_ns + report->path->rtt.least_ns)
		return false;
	report->cms.has_entropy = true;
	report->cms.entropy = sent->entropy;
	uet_pdc_note_overtaker(report->pdc, sent);
	if (sent->transmissions == 1)
		uet_path_prove(report->path, sent->sent_ns, report->mirrored);
	return true;
}

/*
 * A full queue lets short packets in when it drops long ones. For a sender that
 * gets nothing else through, they are the only news of it. They may travel in
 * another class than data, so a quick answer shows nothing.
 */
static void take_probe_answer(struct report *report,
			      const struct uet_pds_hdr *hdr)
{
	struct uet_pdc *pdc = report->pdc;
	const struct uet_sent *oldest = uet_pdc_sent(pdc, pdc->tx.oldest);
	uint64_t whole_ns = uet_rtt_stamp_age(hdr->probe_opaque, report->at_ns);
	uint64_t usual_ns = report->path->rtt.smoothed_ns;

	uet_pdc_on_probe_answer(pdc);
	if (!oldest || !hdr->probe_opaque || pdc->lane.plain)
		return;
	if (usual_ns && whole_ns > SURPRISING_RTTS * usual_ns + service_ns(hdr))
		take_sample(report, whole_ns, hdr);
	if (pdc->probes && oldest->state == UET_PACKET_IN_FLIGHT)
		uet_ccc_on_proven_loss(report->ccc, oldest->size,
				       report->at_ns);
}

/* Read data has no response to wait for. */
static void note_sacked(struct report *report, struct uet_sent *sent)
{
	note_arrived(report, sent);
	if (report->pdc->role == UET_TARGET)
		uet_pdc_answer(report->pdc, sent);
}

static void take_named(struct report *report, struct uet_sent *sent,
		       const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_rsp *rsp = &arrival->rsp;
	struct uet_pds_msg *msg = sent->msg;

	if (!uet_next_hdr_is_rsp(arrival->next_hdr) ||
	    rsp->opcode == UET_SES_OP_NO_RESPONSE) {
		note_sacked(report, sent);
		return;
	}
	note_arrived(report, sent);
	if (rsp->opcode != UET_SES_OP_DEFAULT_RESPONSE && msg->ops->response)
		msg->ops->response(msg, &sent->slice, rsp, &arrival->data);
	uet_pdc_answer(report->pdc, sent);
}

static void take_cack(struct report *report, uint32_t cack, uint8_t mpr)
{
	struct uet_pdc *pdc = report->pdc;
	struct uet_pdc_tx *tx = &pdc->tx;

	if (!uet_seq_before(tx->peer_cack, cack))
		return;
	tx->peer_cack = cack;
	if (mpr)
		tx->window = mpr * UET_MPR_UNIT;
	for (uint32_t seq = tx->oldest; uet_seq_before(seq, cack); seq++) {
		struct uet_sent *sent = uet_pdc_sent(pdc, seq);

		if (sent) {
			note_arrived(report, sent);
			uet_pdc_answer(pdc, sent);
		}
	}
}

static void take_sack(struct report *report, uint32_t base, uint64_t bitmap)
{
	for (; bitmap; bitmap &= bitmap - 1) {
		struct uet_sent *sent = uet_pdc_sent(
			report->pdc, base + __builtin_ctzll(bitmap));

		if (sent)
			note_sacked(report, sent);
	}
}

/* A packet is lost if a later one with its entropy value has arrived. */
static void detect_gaps(struct uet_pdc *pdc, uint32_t base,
			const struct uet_sent *named)
{
	uint32_t seq =
		uet_seq_before(base, pdc->tx.oldest) ? pdc->tx.oldest : base;

	if (named->seq - base >= UET_SACK_BITS ||
	    !uet_rtt_trusts_order(&uet_sent_path(pdc, named)->rtt))
		return;
	for (; uet_seq_before(seq, named->seq); seq++) {
		struct uet_sent *sent = uet_pdc_sent(pdc, seq);

		if (sent && sent->state == UET_PACKET_IN_FLIGHT &&
		    sent->entropy == named->entropy &&
		    sent->path == named->path &&
		    uet_seq_before(sent->order, named->order))
			infer_loss(pdc, sent);
	}
}

static void advance_oldest(struct uet_pdc *pdc)
{
	struct uet_pdc_tx *tx = &pdc->tx;
	uint32_t before = tx->oldest;

	while (tx->oldest != tx->next && !*uet_ring_cell(&tx->ring, tx->oldest))
		tx->oldest++;
	if (tx->oldest == before)
		return;
	pdc->progress_ns = pdc->pds->now_ns;
	pdc->probe_base_ns = pdc->pds->now_ns;
	pdc->probes = 0;
	pdc->probes_paid = 0;
	tx->paused_until_ns = 0;
	tx->refusals = 0;
	if (tx->flight_limit < UET_RX_WINDOW)
		tx->flight_limit += tx->oldest - before;
	if (pdc->lane.mode == UET_MODE_RUDI)
		tx->peer_cack = tx->oldest;
	else if (tx->peer_cack != tx->oldest && pdc->role == UET_INITIATOR)
		uet_pdc_owe_clear(pdc);
}

static void take_receivers_state(struct report *report,
				 const struct uet_pds_hdr *hdr)
{
	const struct uet_crowding crowding = {
		hdr->rcv_cwnd_pend, hdr->ooo_count >> 8, hdr->ooo_count & 0xff};

	if (hdr->cc_flags & UET_ACK_TELLS_CROWDING &&
	    !report->pdc->pds->config.strict) {
		uet_ccc_on_crowding(report->ccc, crowding, report->at_ns);
		return;
	}
	report->cms.penalty = hdr->rcv_cwnd_pend;
	uet_ccc_on_no_crowding(report->ccc, report->at_ns);
}

static void finish_report(struct report *report, const struct uet_pds_hdr *hdr)
{
	struct uet_pdc *pdc = report->pdc;
	struct uet_peer *peer = pdc->peer;

	report->cms.marked = hdr->m;
	take_receivers_state(report, hdr);
	report->cms.restore = hdr->restore_cwnd;
	pdc->pds->env->stats.ecn_echoes += hdr->m;
	peer->counts.ecn_echoes += hdr->m;
	UET_PROBE(ack, pdc, report->cms.bytes, report->cms.rtt_ns, hdr->m);
	uet_ccc_on_ack(report->ccc, &report->cms, report->at_ns);
	for (uint16_t bits = report->others; bits; bits &= bits - 1) {
		uint8_t index = __builtin_ctz(bits);
		const struct uet_cms_ack ack = {
			.bytes = report->other_bytes[index]};

		uet_ccc_on_ack(uet_pdc_ccc(pdc, uet_peer_path(peer, index)),
			       &ack, report->at_ns);
	}
	if (hdr->type == UET_PDS_ACK_CC && hdr->cc_type == UET_CC_TYPE_CREDIT &&
	    hdr->credit)
		uet_ccc_on_credit(report->ccc, hdr->credit);
	uet_pdc_detect_losses(pdc, report->at_ns);
	uet_pdc_wake(pdc);
	uet_peer_wake(peer);
}

/* Also takes a RUDI response, which names one packet and says no more. */
void uet_pdc_on_ack(struct uet_pdc *pdc, const struct uet_pds_input *in)
{
	const struct uet_pds_hdr *hdr = &in->hdr;
	bool rudi = hdr->type == UET_PDS_RUDI_RESP;
	uint32_t cack = hdr->cack_psn + 1 - pdc->start_psn;
	uint32_t base = cack - 1 + hdr->sack_psn_offset;
	struct uet_sent *sent =
		uet_pdc_sent(pdc, rudi ? hdr->pkt_id - pdc->start_psn
				       : cack - 1 + hdr->ack_psn_offset);
	struct uet_sent named = {0};
	bool timed = false;
	struct report report;

	/* `other_bytes` is left alone: clearing it would cost every ACK. */
	report.pdc = pdc;
	report.at_ns = uet_input_time(pdc->pds, in);
	report.path = uet_peer_path(pdc->peer, in->path);
	report.ccc = uet_pdc_ccc(pdc, report.path);
	report.mirrored = in->rx->mirrored;
	report.cms = (struct uet_cms_ack){0};
	report.others = 0;
	if (sent && !hdr->p) {
		timed = time_named(&report, sent, hdr);
		named = *sent;
		take_named(&report, sent, &in->arrival);
	}
	if (hdr->p)
		take_probe_answer(&report, hdr);
	if (!rudi) {
		take_cack(&report, cack, hdr->mpr);
		take_sack(&report, base, hdr->sack_bitmap);
	}
	advance_oldest(pdc);
	if (timed && hdr->sack_bitmap)
		detect_gaps(pdc, base, &named);
	finish_report(&report, hdr);
}
