/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Making ACKs. The arrivals of one receive pass share an ACK, unless one SACK
 * bitmap cannot report them all or the sender would lose what it learns about
 * a path. Guaranteed responses have an ACK each.
 */
#include "pds/pdc.h"

#define ACK_MIN_PACKET_BYTES 1024
#define RCVD_BYTES_UNIT 256
#define SACK_ALIGN 8
#define SACK_REACH (UET_SACK_BITS - SACK_ALIGN)

static uint32_t later(uint32_t a, uint32_t b)
{
	return uet_seq_before(a, b) ? b : a;
}

/*
 * A packet with a kept response shows as missing. If the ACK with that response
 * is lost, the sender then resends the packet, and gets the response again.
 */
static uint64_t sack_bitmap(const struct uet_pdc *pdc, uint32_t base)
{
	uint64_t bitmap = 0;

	for (uint32_t i = 0;
	     i < UET_SACK_BITS && uet_seq_before(base + i, pdc->rx.high); i++) {
		const struct uet_kept *kept = uet_pdc_kept(pdc, base + i);

		if (kept && kept->kind != UET_KEPT_RESPONSE &&
		    (kept->kind != UET_KEPT_REQUEST ||
		     uet_pdc_admits_to_kept(pdc)))
			bitmap |= UINT64_C(1) << i;
	}
	return bitmap;
}

static void tell_crowding(const struct uet_pdc *pdc, struct uet_pds_hdr *hdr)
{
	struct uet_crowding crowding = uet_cms_crowding(
		&pdc->pds->cms, &pdc->peer->inflow, pdc->pds->peers.count);

	hdr->cc_flags = UET_ACK_TELLS_CROWDING;
	hdr->rcv_cwnd_pend = crowding.capacity;
	hdr->ooo_count = crowding.senders << 8 | crowding.next_senders;
}

/* Fills in all but the packet that it names. The SACK starts near `from`. */
static void begin_ack(const struct uet_pdc *pdc, struct uet_pds_hdr *hdr,
		      uint32_t from)
{
	const struct uet_pdc_rx *rx = &pdc->rx;
	uint32_t base_psn =
		(pdc->start_psn + later(from, rx->cack)) & ~(SACK_ALIGN - 1U);
	bool holes = rx->cack != rx->high;

	*hdr = (struct uet_pds_hdr){
		.type = UET_PDS_ACK_CC,
		.spdcid = pdc->id,
		.dpdcid = pdc->remote_id,
		.cack_psn = pdc->start_psn + rx->cack - 1,
		.cc_type = pdc->pds->config.cms.cc == UET_CC_RCCC
				   ? UET_CC_TYPE_CREDIT
				   : UET_CC_TYPE_NSCC,
		.mpr = UET_MPR_OURS,
		.rcvd_bytes = uet_div_up(rx->nominal_bytes, RCVD_BYTES_UNIT),
		.ooo_count = rx->arrived - (rx->next - rx->cack),
	};
	hdr->sack_psn_offset = (int16_t) (base_psn - hdr->cack_psn);
	if (pdc->peer->extended && hdr->cc_type == UET_CC_TYPE_NSCC)
		tell_crowding(pdc, hdr);
	if (holes)
		hdr->sack_bitmap = sack_bitmap(pdc, base_psn - pdc->start_psn);
	if (pdc->close_wanted && pdc->role == UET_TARGET)
		hdr->req = UET_ACK_REQ_CLOSE;
}

/* A pass can be long, and the sender would take that time for a queue. */
static uint16_t service_time(const struct uet_pdc *pdc, uint64_t arrival_ns)
{
	uint64_t waited = (uet_pds_read_clock(pdc->pds) - arrival_ns) /
			  UET_SERVICE_TIME_UNIT_NS;

	return UET_MIN(waited, UET_SERVICE_TIME_OVERFLOW);
}

static void name_packet(const struct uet_pdc *pdc, struct uet_pds_hdr *hdr,
			uint32_t seq, uint64_t arrival_ns)
{
	hdr->ack_psn_offset = (int16_t) (seq - (pdc->rx.cack - 1));
	hdr->service_time = service_time(pdc, arrival_ns);
}

static void send_bytes(struct uet_pdc *pdc, const uint8_t *bytes, size_t len,
		       struct uet_reply_way way)
{
	const struct uet_net_piece head = {bytes, len};

	pdc->pds->env->stats.tx_acks++;
	uet_pdc_send_header(pdc, &head, way, true);
}

void uet_pdc_send_ack(struct uet_pdc *pdc)
{
	struct uet_pdc_ack *ack = &pdc->rx.ack;
	uint8_t bytes[UET_PDS_ACK_CC_LEN + UET_SES_RSP_MAX_LEN];
	struct uet_pds_hdr hdr;
	size_t len;

	begin_ack(pdc, &hdr,
		  ack->pending ? ack->high - SACK_REACH : pdc->rx.cack);
	if (ack->pending &&
	    pdc->rx.cack - ack->seq + UET_RX_WINDOW <= 2 * UET_RX_WINDOW) {
		name_packet(pdc, &hdr, ack->seq, ack->arrival_ns);
		hdr.next_hdr = ack->next_hdr;
		hdr.m = ack->marked;
		hdr.retx = ack->retx;
	} else {
		/* It names the CACK's packet, whose arrival time is not kept.
		 */
		hdr.service_time = UET_SERVICE_TIME_OVERFLOW;
		hdr.p = hdr.cc_type == UET_CC_TYPE_CREDIT;
		/* The reference provider never finishes a request that an ACK
		   names without a response. */
		if (pdc->lane.plain && pdc->state == UET_PDC_OPEN && !hdr.p) {
			hdr.next_hdr = UET_NEXT_HDR_RESPONSE;
			ack->rsp = (struct uet_ses_rsp){0};
		}
	}
	len = uet_pds_hdr_build(bytes, &hdr);
	if (hdr.next_hdr != UET_NEXT_HDR_NONE)
		len += uet_ses_rsp_build(bytes + len, hdr.next_hdr, &ack->rsp);
	ack->pending = false;
	ack->due = false;
	send_bytes(pdc, bytes, len, ack->way);
}

/* `in` is NULL for a packet that had to wait for its turn. */
void uet_pdc_send_response(struct uet_pdc *pdc, uint32_t seq,
			   const struct uet_kept *response,
			   const struct uet_pds_input *in)
{
	uint8_t bytes[UET_PDS_ACK_CC_LEN + UET_SES_RSP_MAX_LEN +
		      UET_PAYLOAD_MAX];
	struct uet_pds *pds = pdc->pds;
	struct uet_pds_hdr hdr;
	size_t len;

	begin_ack(pdc, &hdr, seq - SACK_REACH);
	name_packet(pdc, &hdr, seq, in ? uet_input_time(pds, in) : pds->now_ns);
	hdr.next_hdr = response->next_hdr;
	hdr.req = UET_ACK_REQ_CLEAR;
	if (in) {
		size_t whole = UET_PDS_ACK_CC_LEN + response->len +
			       pds->output.overhead;

		hdr.m = in->rx->marked;
		hdr.retx = in->hdr.retx;
		/* A refusal is never larger than its request. */
		if (hdr.next_hdr == UET_NEXT_HDR_RESPONSE &&
		    whole > in->wire_len)
			hdr.type = UET_PDS_ACK;
	} else {
		hdr.service_time = UET_SERVICE_TIME_OVERFLOW;
	}
	len = uet_pds_hdr_build(bytes, &hdr);
	memcpy(bytes + len, response->bytes, response->len);
	/* Earlier arrivals are reported first, or they would look lost. */
	if (pdc->rx.ack.pending)
		uet_pdc_send_ack(pdc);
	if (in)
		pdc->rx.ack.way = uet_way_of(in);
	send_bytes(pdc, bytes, len + response->len, pdc->rx.ack.way);
}

void uet_pdc_answer_probe(struct uet_pdc *pdc, const struct uet_pds_input *in)
{
	uint32_t from = in->hdr.payload - pdc->start_psn;
	uint8_t bytes[UET_PDS_ACK_CC_LEN];
	struct uet_pds_hdr hdr;

	if (from - pdc->rx.cack >= UET_RX_WINDOW)
		from = pdc->rx.cack;
	begin_ack(pdc, &hdr, from);
	hdr.p = true;
	hdr.probe_opaque = in->hdr.probe_opaque;
	hdr.service_time = service_time(pdc, uet_input_time(pdc->pds, in));
	send_bytes(pdc, bytes, uet_pds_hdr_build(bytes, &hdr), uet_way_of(in));
}

void uet_pdc_nack(struct uet_pdc *pdc, const struct uet_pds_input *in,
		  uint8_t code)
{
	bool rod = pdc->lane.mode == UET_MODE_ROD;

	uet_pds_send_nack(pdc->pds, in, pdc->id, code,
			  rod ? pdc->start_psn + pdc->rx.next : 0);
}

static void list_as_owing(struct uet_pdc *pdc)
{
	if (!uet_list_linked(&pdc->owing_link))
		uet_list_append(&pdc->pds->owing_pdcs, &pdc->owing_link);
}

void uet_pdc_owe_ack(struct uet_pdc *pdc)
{
	pdc->rx.ack.due = true;
	list_as_owing(pdc);
}

void uet_pdc_owe_clear(struct uet_pdc *pdc)
{
	pdc->tx.clear_due = true;
	list_as_owing(pdc);
}

static bool can_share_ack(const struct uet_pdc *pdc, uint32_t seq,
			  const struct uet_pds_input *in)
{
	const struct uet_net_rx *rx = in->rx;
	const struct uet_pdc_ack *ack = &pdc->rx.ack;
	uint32_t low = uet_seq_before(seq, ack->low) ? seq : ack->low;

	/* Each path needs ACKs of its own, for its round trip and its window.
	 */
	if (ack->way.path != in->path ||
	    (ack->due && ack->marked != rx->marked))
		return false;
	if (pdc->rx.cack == pdc->rx.high)
		return true;
	if (ack->due && ack->way.entropy != rx->entropy)
		return false;
	return uet_seq_before(later(seq, ack->high),
			      later(low, pdc->rx.cack) + SACK_REACH + 1);
}

/* `reply` is NULL for a packet that SES has yet to see. */
void uet_pdc_note_arrival(struct uet_pdc *pdc, const struct uet_pds_input *in,
			  const struct uet_pds_reply *reply)
{
	struct uet_pdc_rx *rx = &pdc->rx;
	struct uet_pdc_ack *ack = &rx->ack;
	const struct uet_pds_hdr *hdr = &in->hdr;
	uint32_t seq = hdr->psn - pdc->start_psn;

	if (ack->pending && !can_share_ack(pdc, seq, in))
		uet_pdc_send_ack(pdc);
	if (!ack->pending) {
		ack->pending = true;
		ack->low = seq;
		ack->high = seq;
		ack->bytes = 0;
		ack->first_ns = uet_input_time(pdc->pds, in);
	} else if (uet_seq_before(seq, ack->low)) {
		ack->low = seq;
	} else {
		ack->high = later(seq, ack->high);
	}
	ack->seq = seq;
	ack->way = uet_way_of(in);
	ack->marked = in->rx->marked;
	ack->retx = hdr->retx;
	ack->arrival_ns = uet_input_time(pdc->pds, in);
	ack->next_hdr = reply ? reply->next_hdr : UET_NEXT_HDR_NONE;
	if (ack->next_hdr != UET_NEXT_HDR_NONE)
		ack->rsp = reply->rsp;
	ack->bytes += UET_MAX(in->wire_len, ACK_MIN_PACKET_BYTES);
	if (hdr->ar)
		rx->ack_wanted = later(rx->ack_wanted, seq + 1);
	if (hdr->ar &&
	    uet_unlikely(pdc->lane.plain || pdc->pds->config.ack_per_packet))
		uet_pdc_send_ack(pdc);
	else if (uet_seq_before(seq, rx->ack_wanted) || hdr->retx ||
		 ack->marked || !seq || uet_batch_ack_is_due(pdc))
		uet_pdc_owe_ack(pdc);
}

/*
 * If no ACK has reported the earlier copy yet, the ACK names that one. Its
 * sender thus learns that we were late, and that this copy was needless.
 */
void uet_pdc_note_duplicate(struct uet_pdc *pdc, const struct uet_pds_input *in,
			    const struct uet_pds_reply *reply)
{
	struct uet_pdc_ack *ack = &pdc->rx.ack;
	uint32_t seq = in->hdr.psn - pdc->start_psn;
	bool unreported =
		ack->pending && seq - ack->low <= ack->high - ack->low;

	uet_pdc_note_arrival(pdc, in, reply);
	if (unreported && !pdc->pds->config.strict)
		ack->retx = false;
}

void uet_pds_send_owed(struct uet_pds *pds)
{
	struct uet_pdc *pdc;

	while ((pdc = uet_list_first(&pds->owing_pdcs, struct uet_pdc,
				     owing_link))) {
		uet_list_remove(&pdc->owing_link);
		if (pdc->rx.ack.due)
			uet_pdc_send_ack(pdc);
		if (pdc->tx.clear_due) {
			pdc->tx.clear_due = false;
			uet_pdc_send_control(pdc, UET_CTL_CLEAR_CMD,
					     pdc->start_psn + pdc->tx.oldest -
						     1);
		}
	}
}
