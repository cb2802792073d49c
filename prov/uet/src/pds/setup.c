/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opening PDCs: in no round trip, or in one where a SYN could be a replay. */
#include "pds/pdc.h"

#include <errno.h>

/*
 * A RUDI PDC's block of packet ids holds a random start below the limit, the
 * limit's worth of packets, and the longest message that can begin by then.
 */
#define RUDI_BLOCK_LEN (4 * UET_RUDI_PACKET_LIMIT)
#define RUDI_BLOCKS ((UINT64_C(1) << 32) / RUDI_BLOCK_LEN)

static uint32_t draw_psn(struct uet_pds *pds)
{
	return (uint32_t) pds->env->random(pds->env);
}

/*
 * A secure target that takes no round trip, as the reference provider's does,
 * wants a start PSN below 2^31 and above that of any PDC it has closed. It says
 * so in clear text, which we drop. The clock rises across our restarts too. Our
 * own targets always name a random start instead.
 */
static uint32_t rising_psn(struct uet_pds *pds)
{
	pds->last_rising_psn =
		UET_MAX(pds->now_ns / UET_MS, pds->last_rising_psn + 1);
	return pds->last_rising_psn & INT32_MAX;
}

/*
 * A RUDI response names no PDC, so the PDCs to one peer draw their packet ids
 * from blocks of their own. False, with an idle one closing, if none is free.
 */
static bool draw_rudi_start(struct uet_pds *pds,
			    const struct uet_net_addr *addr,
			    uint32_t *start_psn)
{
	struct uet_peer *peer = uet_peer_find(pds, addr);
	bool taken[RUDI_BLOCKS] = {false};
	struct uet_pdc *idle = NULL;

	*start_psn &= ~(RUDI_BLOCK_LEN - UET_RUDI_PACKET_LIMIT);
	if (!peer)
		return true;
	uet_list_for_each(at, &peer->pdcs) {
		struct uet_pdc *pdc =
			uet_container_of(at, struct uet_pdc, peer_link);

		if (pdc->lane.mode != UET_MODE_RUDI)
			continue;
		taken[pdc->start_psn / RUDI_BLOCK_LEN] = true;
		if (!idle && uet_pdc_idle(pdc))
			idle = pdc;
	}
	for (size_t i = 0; i < RUDI_BLOCKS; i++, *start_psn += RUDI_BLOCK_LEN) {
		if (!taken[*start_psn / RUDI_BLOCK_LEN])
			return true;
	}
	if (idle)
		uet_pdc_want_close(idle);
	return false;
}

int uet_pds_open_lane(struct uet_pds *pds, const struct uet_net_addr *peer,
		      const struct uet_pds_lane *lane, struct uet_pdc **pdc)
{
	uint32_t start_psn = draw_psn(pds);
	struct uet_pdc *made;
	int err;

	uet_pds_read_clock(pds);
	if (lane->mode == UET_MODE_RUDI &&
	    !draw_rudi_start(pds, peer, &start_psn))
		return -EAGAIN;
	if (lane->mode != UET_MODE_RUDI && pds->config.strict &&
	    pds->output.tss)
		start_psn = rising_psn(pds);
	err = uet_pdc_create(pds, peer, UET_INITIATOR, lane, &made);
	if (err)
		return err;
	made->close_wanted = pds->shutting_down;
	*pdc = made;
	if (uet_channel_open(made)) {
		uet_pdc_arm_timer(made);
		return 0;
	}
	made->start_psn = start_psn;
	if (lane->one_path)
		made->entropy =
			uet_ccc_pick_path(made->peer->lead->ccc, pds->now_ns);
	uet_pdc_set_state(made, lane->mode == UET_MODE_RUDI ? UET_PDC_OPEN
							    : UET_PDC_SYN);
	if (lane->opens_with_noop)
		uet_pdc_queue_control(made);
	uet_pdc_arm_timer(made);
	return 0;
}

void uet_pdc_establish(struct uet_pdc *pdc, uint16_t remote_id)
{
	pdc->remote_id = remote_id;
	pdc->state = UET_PDC_OPEN;
	/* A peer that started late may be on this host after all. */
	if (pdc->syn_resent && uet_conduit_to(pdc->peer))
		uet_pdc_want_close(pdc);
}

void uet_pdc_restart(struct uet_pdc *pdc, uint32_t start_psn)
{
	struct uet_pdc_tx *tx = &pdc->tx;

	uet_pdc_set_state(pdc, UET_PDC_SYN);
	pdc->remote_id = 0;
	pdc->start_psn = start_psn - tx->oldest;
	tx->syn_seq = tx->oldest;
	tx->peer_cack = tx->oldest;
	tx->window = uet_pdc_first_window(pdc);
	tx->clear_due = false;
	for (uint32_t seq = tx->oldest; seq != tx->next; seq++) {
		struct uet_sent *sent = uet_pdc_sent(pdc, seq);

		if (sent) {
			uet_pdc_mark_lost(pdc, sent, UET_CMS_LOSS_REFUSED);
			sent->transmissions = 0;
		}
	}
	/* The return direction starts from the same PSN. */
	uet_pdc_drop_kept(pdc);
	pdc->rx.cack = tx->oldest;
	pdc->rx.next = tx->oldest;
	pdc->rx.high = tx->oldest;
	pdc->rx.ack_wanted = tx->oldest;
	pdc->rx.nominal_bytes = 0;
}

static enum uet_pds_reserve reserve_for(const struct uet_pds_input *in)
{
	const struct uet_ses_req *req = &in->arrival.req;

	/* A NOOP does not show what follows it, so its payload says. */
	if (in->hdr.type == UET_PDS_CONTROL)
		return in->hdr.ctl_type == UET_CTL_NOOP
			       ? UET_MIN(in->hdr.payload, UET_RESERVE_DATA)
			       : UET_RESERVE_NONE;
	if (in->arrival.next_hdr != UET_NEXT_HDR_REQUEST_STD)
		return UET_RESERVE_NONE;
	if (req->opcode == UET_SES_OP_DEFERRABLE_RTR)
		return UET_RESERVE_RTR;
	if (req->opcode == UET_SES_OP_READ ||
	    (uet_ses_op_is_deferrable(req->opcode) &&
	     req->target_restart_token))
		return UET_RESERVE_DATA;
	return UET_RESERVE_NONE;
}

static struct uet_pdc *create_target(struct uet_pds *pds,
				     const struct uet_pds_input *in, bool rod)
{
	const struct uet_pds_lane lane = {
		.key = in->hdr.spdcid,
		.mode = rod ? UET_MODE_ROD : UET_MODE_RUD,
		/* A ROD PDC gets no reserve: sends that wait may follow its
		   read. */
		.reserve = rod ? UET_RESERVE_NONE : reserve_for(in),
		.dscp = in->rx->dscp,
		.plain = pds->config.strict,
	};
	bool secure = pds->output.tss;
	struct uet_pdc *pdc;

	/* The NACK is fatal, or two FEPs that shut down would wait for each
	 * other. */
	if (pds->shutting_down) {
		pds->env->stats.drop_no_pdc++;
		uet_pds_send_nack(pds, in, 0, UET_NACK_CLOSING, 0);
		return NULL;
	}
	if (uet_next_hdr_is_req(in->arrival.next_hdr) &&
	    !pds->upper->accepts_syn(pds->upper, &in->from, &in->arrival.req)) {
		pds->env->stats.drop_no_pdc++;
		uet_pds_refuse_unknown_pdc(pds, in);
		return NULL;
	}
	if ((secure && pds->half_open >= pds->config.max_half_open) ||
	    uet_pdc_create(pds, &in->from, UET_TARGET, &lane, &pdc)) {
		pds->env->stats.drop_no_room++;
		uet_pds_send_nack(pds, in, 0, UET_NACK_NO_PDC_AVAIL, 0);
		return NULL;
	}
	pdc->remote_id = in->hdr.spdcid;
	pdc->start_psn =
		secure ? draw_psn(pds) : in->hdr.psn - in->hdr.psn_offset;
	uet_pdc_set_state(pdc, secure ? UET_PDC_HALF_OPEN : UET_PDC_OPEN);
	uet_pdc_arm_timer(pdc);
	return pdc;
}

struct uet_pdc *uet_pdc_accept(struct uet_pds *pds,
			       const struct uet_pds_input *in, bool rod)
{
	uint32_t start_psn = in->hdr.psn - in->hdr.psn_offset;
	struct uet_pdc *waiting = NULL;
	struct uet_pdc *pdc = NULL;

	/* The start PSN tells a restarted peer's PDC from its old one. */
	while ((pdc = uet_pdc_next_named(pds, &in->from, UET_TARGET,
					 in->hdr.spdcid, pdc))) {
		if (pdc->start_psn == start_psn)
			break;
		if (pdc->state == UET_PDC_HALF_OPEN)
			waiting = pdc;
	}
	if (!pdc)
		pdc = waiting ? waiting : create_target(pds, in, rod);
	if (!pdc)
		return NULL;
	if (pdc->state == UET_PDC_CLOSED) {
		pdc->progress_ns = pds->now_ns;
		pds->env->stats.drop_no_pdc++;
		uet_pds_send_nack(pds, in, 0, UET_NACK_CLOSING, 0);
		return NULL;
	}
	if (pdc->start_psn != start_psn) {
		pds->env->stats.secure_challenges++;
		uet_pds_send_nack(pds, in, 0, UET_NACK_NEW_START_PSN,
				  pdc->start_psn);
		return NULL;
	}
	if (pdc->state == UET_PDC_HALF_OPEN) {
		uet_pdc_set_state(pdc, UET_PDC_OPEN);
		if (pds->shutting_down)
			uet_pdc_want_close(pdc);
	}
	return pdc;
}
