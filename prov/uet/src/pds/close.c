/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Ending PDCs. Only the initiator closes one in order; a target asks it to.
 * An initiator that is told to close while it has work hands its queue to a
 * new PDC once everything sent is answered, which keeps the lane's order.
 */
#include "pds/pdc.h"

#define RELIEF_SCAN 16
#define RELIEF_CLOSES 2
/* Syn_Retx_Safety_Time, for targets that forget a closed PDC at once. */
#define SYN_SAFETY_NS (65 * UET_MS)

void uet_pdc_want_close(struct uet_pdc *pdc)
{
	if (pdc->close_wanted || !uet_pdc_live(pdc))
		return;
	pdc->close_wanted = true;
	if (!uet_pdc_outstanding(pdc)) {
		pdc->probes = 0;
		pdc->probe_base_ns = 0;
		pdc->progress_ns = pdc->pds->now_ns;
	}
	/* Our own peers need only the flag in an ACK, which takes no PSN. */
	if (pdc->role == UET_TARGET && pdc->lane.plain) {
		pdc->probe_base_ns = pdc->pds->now_ns;
		uet_pdc_queue_control(pdc);
	}
	uet_pdc_arm_timer(pdc);
}

static void drop_contents(struct uet_pdc *pdc, enum uet_cause cause)
{
	struct uet_pds *pds = pdc->pds;

	/* The callbacks may send again, and must then not find this PDC. */
	if (pdc->role == UET_INITIATOR)
		uet_pdc_drop_name(pdc);
	uet_pdc_drop_kept(pdc);
	uet_pdc_drop_messages(pdc, cause);
	if (pdc->holds)
		pds->upper->pdc_ended(pds->upper, pdc,
				      cause ? cause : UET_CAUSE_PEER_ABORTED);
	uet_list_remove(&pdc->ready_link);
	uet_list_remove(&pdc->owing_link);
}

void uet_pdc_send_close(struct uet_pdc *pdc)
{
	pdc->probe_base_ns = pdc->pds->now_ns;
	uet_pdc_send_control(pdc, UET_CTL_CLOSE_CMD,
			     pdc->aborted ? UET_CLOSE_ABORTED : 0);
}

/* False if the PDC is gone, as it needs no answer from its peer. */
static bool begin_close(struct uet_pdc *pdc, enum uet_cause cause)
{
	struct uet_pds *pds = pdc->pds;

	pdc->aborted = !uet_pdc_idle(pdc);
	drop_contents(pdc, cause);
	if (pdc->state != UET_PDC_OPEN || pdc->lane.mode == UET_MODE_RUDI ||
	    pdc->channel) {
		uet_pdc_destroy(pdc);
		return false;
	}
	uet_pdc_set_state(pdc, UET_PDC_CLOSING);
	if (pds->config.strict && pdc->syn_resent)
		pdc->probe_base_ns += SYN_SAFETY_NS;
	else
		uet_pdc_send_close(pdc);
	uet_pdc_arm_timer(pdc);
	return true;
}

/* Reads count, since a message in the queue may have to follow their data. */
static bool between_messages(const struct uet_pdc *pdc)
{
	const struct uet_pds_msg *head =
		uet_list_first(&pdc->tx.queue, struct uet_pds_msg, link);

	return !uet_pdc_outstanding(pdc) && !pdc->tx.read_count &&
	       (!head || !head->next_offset);
}

bool uet_pdc_can_try_close(const struct uet_pdc *pdc)
{
	if (pdc->role != UET_INITIATOR || !pdc->close_wanted)
		return false;
	return uet_pdc_idle(pdc) ||
	       (uet_list_linked(&pdc->name_node.link) &&
		uet_pdc_has_carried(pdc) && between_messages(pdc));
}

/* Moves the queue to a new PDC. If none can be opened, this one carries on. */
static void hand_over(struct uet_pdc *pdc)
{
	struct uet_pds *pds = pdc->pds;
	struct uet_pdc *successor;

	if (!uet_list_empty(&pdc->tx.queue)) {
		if (uet_pds_open_lane(pds, &pdc->peer->addr, &pdc->lane,
				      &successor)) {
			pdc->close_wanted = false;
			uet_pdc_wake(pdc);
			return;
		}
		successor->close_wanted = false;
		uet_pdc_move_queue(pdc, successor);
		uet_pdc_wake(successor);
		uet_pdc_arm_timer(successor);
	}
	uet_pdc_drop_name(pdc);
}

bool uet_pdc_try_close(struct uet_pdc *pdc)
{
	if (!uet_pdc_idle(pdc))
		hand_over(pdc);
	return !uet_pdc_idle(pdc) || begin_close(pdc, UET_CAUSE_NONE);
}

void uet_pdc_end(struct uet_pdc *pdc, enum uet_cause cause)
{
	bool remember = pdc->role == UET_TARGET && pdc->state == UET_PDC_OPEN &&
			!pdc->channel;

	if (cause && cause != UET_CAUSE_CANCELLED && !uet_pdc_idle(pdc))
		pdc->pds->env->stats.pdc_failed++;
	UET_PROBE(pdc_end, pdc, &pdc->peer->addr, pdc->role, cause);
	drop_contents(pdc, cause);
	if (remember) {
		/* Unless it sent the close, the initiator may go on sending. */
		if (cause && cause != UET_CAUSE_PEER_ABORTED)
			pdc->pds->intact_since_ns = pdc->pds->now_ns;
		uet_pdc_set_state(pdc, UET_PDC_CLOSED);
		uet_pdc_release_id(pdc);
		if (!pdc->confirmed)
			uet_pdc_remember(pdc);
		uet_pdc_arm_timer(pdc);
	} else {
		uet_pdc_destroy(pdc);
	}
}

void uet_pdc_end_unseen(struct uet_pdc *pdc, enum uet_cause cause,
			uint64_t since_ns)
{
	pdc->unseen_since_ns = since_ns;
	uet_pdc_end(pdc, cause);
}

/* Idle PDCs end too, so that a peer that waits on any of them gets a NACK. */
void uet_peer_fail(struct uet_peer *peer, enum uet_cause cause)
{
	struct uet_list doomed;
	struct uet_pdc *pdc;

	uet_peer_ref(peer);
	peer->refused_ns = 0;
	uet_list_init(&doomed);
	uet_list_splice(&doomed, &peer->pdcs);
	while ((pdc = uet_list_first(&doomed, struct uet_pdc, peer_link))) {
		uet_list_move_to_tail(&peer->pdcs, &pdc->peer_link);
		uet_pdc_end(pdc, cause);
	}
	uet_peer_unref(peer);
}

void uet_pds_reset_target(struct uet_pds *pds, const struct uet_net_addr *peer,
			  uint16_t id)
{
	struct uet_pdc *pdc = uet_pdc_find(pds, peer, id);

	if (!pdc || pdc->role != UET_TARGET || pdc->state != UET_PDC_OPEN)
		return;
	pdc->aborted = true;
	uet_timer_arm_by(&pds->timers, &pdc->timer, pds->now_ns);
}

void uet_pds_close_lanes(struct uet_pds *pds, uint64_t key, uint64_t key_mask)
{
	struct uet_list *all = &pds->pdcs[UET_INITIATOR];
	struct uet_list chosen;
	struct uet_pdc *pdc;

	uet_pds_read_clock(pds);
	uet_list_init(&chosen);
	uet_list_for_each_safe(at, all) {
		pdc = uet_container_of(at, struct uet_pdc, link);
		if ((pdc->lane.key & key_mask) == key && uet_pdc_live(pdc))
			uet_list_move_to_tail(&chosen, at);
	}
	while ((pdc = uet_list_first(&chosen, struct uet_pdc, link))) {
		uet_list_move_to_tail(all, &pdc->link);
		begin_close(pdc, UET_CAUSE_CANCELLED);
	}
}

/* Only SYNs have come for it, and their source address may be forged. */
static bool is_unproven(const struct uet_pdc *pdc)
{
	return pdc->role == UET_TARGET && !pdc->confirmed;
}

/* Relief starts before the limit is reached, as a close takes a round trip. */
static bool is_near(uint32_t count, uint32_t limit)
{
	return count >= limit - limit / 8;
}

/* Unproven PDCs go first, so that a flood of SYNs costs the others nothing. */
static void close_spare(struct uet_pdc *const *seen, uint32_t count)
{
	unsigned int closes = 0;
	bool unproven = false;

	for (uint32_t i = 0; i < count; i++)
		unproven |= is_unproven(seen[i]);
	for (uint32_t i = 0; i < count && closes < RELIEF_CLOSES; i++) {
		struct uet_pdc *pdc = seen[i];

		if (uet_pdc_live(pdc) && !pdc->close_wanted &&
		    (unproven ? is_unproven(pdc) : uet_pdc_idle(pdc))) {
			uet_pdc_want_close(pdc);
			closes++;
		}
	}
}

void uet_pds_close_spare_pdcs(struct uet_pds *pds, enum uet_role role)
{
	uint32_t count = UET_MIN(pds->pdc_count[role], RELIEF_SCAN);
	struct uet_pdc *seen[RELIEF_SCAN];

	if (!is_near(pds->pdc_count[role], pds->config.max_pdcs))
		return;
	for (uint32_t i = 0; i < count; i++) {
		seen[i] = uet_container_of(pds->pdcs[role].next, struct uet_pdc,
					   link);
		uet_list_move_to_tail(&pds->pdcs[role], &seen[i]->link);
	}
	close_spare(seen, count);
}

void uet_peer_close_spare_pdcs(struct uet_peer *peer, enum uet_role role)
{
	struct uet_pdc *seen[RELIEF_SCAN];
	uint32_t count = 0;

	if (!is_near(peer->pdc_count[role], UET_MAX_PDCS_PER_PEER))
		return;
	for (uint32_t i = 0; i < RELIEF_SCAN; i++) {
		struct uet_pdc *pdc = uet_container_of(
			peer->pdcs.next, struct uet_pdc, peer_link);

		uet_list_move_to_tail(&peer->pdcs, &pdc->peer_link);
		if (pdc->role == role)
			seen[count++] = pdc;
	}
	close_spare(seen, count);
}

void uet_pds_shutdown(struct uet_pds *pds)
{
	uet_pds_read_clock(pds);
	pds->shutting_down = true;
	for (size_t role = 0; role <= UET_INITIATOR; role++) {
		uet_list_for_each(at, &pds->pdcs[role]) {
			struct uet_pdc *pdc =
				uet_container_of(at, struct uet_pdc, link);

			uet_pdc_want_close(pdc);
		}
	}
}
