/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A PDC's one timer: late ACKs, loss checks, probes, time-outs and closing.
 * Each deadline is a function of the PDC's state, so none can be forgotten.
 */
#include "pds/pdc.h"

#define HALF_OPEN_NS UET_SEC
#define CLOSED_NS (2 * UET_SEC)
#define CLOSING_NS (2 * UET_SEC)
#define KEEPALIVE_NS (2 * UET_SEC)
/* For a target that was asked to close and never heard a reply. */
#define UNCONFIRMED_NS (10 * UET_SEC)
/*
 * How long a port must seem closed. A peer may restart or be yet to start, and
 * a firewall that is being reloaded rejects packets in just the same way.
 */
#define REFUSED_NS (8 * UET_SEC)
#define REFUSED_UNHEARD_NS (10 * UET_SEC)
#define SHRINK_NS (100 * UET_MS)
#define PROBES_PER_PATH 3
#define PROBES_BEFORE_DOUBT 2
/* Every IP network carries a packet of this nominal size. */
#define SURE_PACKET_BYTES 576
/* Short probes that got through, each beside a long packet that did not. */
#define ANSWERS_BEFORE_ALERT 12
#define PERSIST_NS (250 * UET_MS)
#define PERSIST_DELAY_NS (5 * UET_MS)
/* An initiator that could not close at once must be asked again. */
#define ASK_AGAIN_NS (250 * UET_MS)

static uint64_t probe_delay(const struct uet_pdc *pdc)
{
	const struct uet_path *path = pdc->peer->lead;

	if (uet_unlikely(pdc->peer->set)) {
		const struct uet_sent *oldest =
			uet_pdc_sent(pdc, pdc->tx.oldest);

		if (oldest)
			path = uet_sent_path(pdc, oldest);
	}
	return uet_patience_delay(path, pdc->probes, !pdc->tx.unasked_bytes);
}

static bool asks_to_close(const struct uet_pdc *pdc)
{
	return pdc->role == UET_TARGET && pdc->close_wanted;
}

static bool waits_for_peer(const struct uet_pdc *pdc)
{
	return !uet_pdc_idle(pdc) || asks_to_close(pdc);
}

static uint64_t probe_deadline(const struct uet_pdc *pdc)
{
	const struct uet_pdc_tx *tx = &pdc->tx;
	uint64_t timeout_ns = pdc->pds->config.peer_timeout_ns;

	if (uet_pdc_outstanding(pdc)) {
		/* NULL in a callback, while an ACK is being worked through. */
		const struct uet_sent *oldest = uet_pdc_sent(pdc, tx->oldest);

		/* A packet that is known to be lost needs no probe, only room
		 * to go. */
		if (uet_list_empty(&tx->flight) && oldest &&
		    oldest->state == UET_PACKET_LOST)
			return UET_NEVER;
		/* Probes must not outrun a pace or a pause that a full queue
		 * set. */
		return UET_MAX(pdc->probe_base_ns + probe_delay(pdc),
			       UET_MAX(uet_ccc_paced_until(uet_pdc_ccc(
					       pdc, pdc->peer->lead)),
				       tx->paused_until_ns));
	}
	if (pdc->state != UET_PDC_OPEN || pdc->lane.mode == UET_MODE_RUDI ||
	    !waits_for_peer(pdc))
		return UET_NEVER;
	if (asks_to_close(pdc) || pdc->probes ||
	    tx->next - tx->peer_cack >= tx->window)
		return pdc->probe_base_ns + probe_delay(pdc);
	return UET_MAX(pdc->probe_base_ns, pdc->progress_ns) +
	       UET_MIN(KEEPALIVE_NS, timeout_ns / 8);
}

static bool is_unconfirmed_and_closing(const struct uet_pdc *pdc)
{
	return asks_to_close(pdc) && !pdc->confirmed;
}

static uint64_t failure_deadline(const struct uet_pdc *pdc)
{
	const struct uet_pds *pds = pdc->pds;
	uint64_t since_ns = UET_MAX(pdc->progress_ns, pds->woke_ns);
	uint64_t timeout_ns = pds->config.peer_timeout_ns;

	if (!waits_for_peer(pdc))
		return UET_NEVER;
	if (is_unconfirmed_and_closing(pdc))
		return since_ns + UET_MIN(timeout_ns, UNCONFIRMED_NS);
	/* While it waits for the shared window, any packet of the peer is
	 * progress. */
	if (probe_deadline(pdc) == UET_NEVER && !pdc->tx.paused_until_ns)
		since_ns = UET_MAX(since_ns, pdc->peer->heard_ns);
	return since_ns + timeout_ns;
}

static bool can_shrink(const struct uet_pdc *pdc)
{
	return !uet_pdc_outstanding(pdc) && pdc->rx.cack == pdc->rx.high &&
	       uet_ring_heap_bytes(&pdc->tx.ring) +
		       uet_ring_heap_bytes(&pdc->rx.ring);
}

static uint64_t idle_deadline(const struct uet_pdc *pdc)
{
	if (waits_for_peer(pdc))
		return UET_NEVER;
	return pdc->used_ns + pdc->pds->config.idle_timeout_ns;
}

static uint64_t if_set(uint64_t until_ns)
{
	return until_ns ? until_ns : UET_NEVER;
}

static uint64_t live_deadline(const struct uet_pdc *pdc)
{
	const uint64_t deadlines[] = {
		probe_deadline(pdc),
		failure_deadline(pdc),
		uet_batch_ack_deadline(pdc),
		idle_deadline(pdc),
		pdc->tx.loss_check_ns,
		if_set(pdc->tx.paused_until_ns),
		if_set(pdc->tx.gather_until_ns),
		can_shrink(pdc) ? pdc->used_ns + SHRINK_NS : UET_NEVER,
		uet_pdc_can_try_close(pdc) ? pdc->pds->now_ns : UET_NEVER,
	};
	uint64_t first = UET_NEVER;

	for (size_t i = 0; i < UET_COUNT_OF(deadlines); i++)
		first = UET_MIN(first, deadlines[i]);
	return first;
}

/* The target completes a read only once it learns that the data has arrived. */
static uint64_t closing_deadline(const struct uet_pdc *pdc)
{
	const struct uet_pds *pds = pdc->pds;
	bool has_read = pdc->rx.next != pdc->tx.syn_seq && !pds->shutting_down;

	return pdc->progress_ns +
	       (has_read ? pds->config.peer_timeout_ns : CLOSING_NS);
}

static uint64_t ask_deadline(const struct uet_pdc *pdc)
{
	if (!asks_to_close(pdc))
		return UET_NEVER;
	return pdc->probes ? pdc->probe_base_ns + ASK_AGAIN_NS : 0;
}

/* A channel loses no packet, and its conduit is what watches the peer. */
static uint64_t channel_deadline(const struct uet_pdc *pdc)
{
	if (pdc->aborted || uet_pdc_can_try_close(pdc))
		return 0;
	return UET_MIN(if_set(pdc->tx.paused_until_ns), ask_deadline(pdc));
}

static uint64_t deadline(const struct uet_pdc *pdc)
{
	if (pdc->channel)
		return channel_deadline(pdc);
	switch (pdc->state) {
	case UET_PDC_HALF_OPEN:
		return pdc->progress_ns + HALF_OPEN_NS;
	case UET_PDC_CLOSED:
		return pdc->progress_ns + CLOSED_NS +
		       (pdc->confirmed ? 0
				       : 2 * pdc->pds->config.peer_timeout_ns);
	case UET_PDC_CLOSING:
		return UET_MIN(closing_deadline(pdc),
			       pdc->probe_base_ns + probe_delay(pdc));
	default:
		return live_deadline(pdc);
	}
}

void uet_pdc_arm_timer(struct uet_pdc *pdc)
{
	uint64_t due_ns = deadline(pdc);

	uet_timer_arm_by(&pdc->pds->timers, &pdc->timer,
			 UET_MAX(due_ns, pdc->pds->now_ns));
}

void uet_pdc_arm_after_requests(struct uet_pdc *pdc)
{
	uint64_t ack_ns = uet_batch_ack_deadline(pdc);

	/* A timer that fires before the ACK is due will find the other
	 * deadlines. */
	if (ack_ns == UET_NEVER || pdc->timer.due_ns > ack_ns ||
	    pdc->close_wanted)
		uet_pdc_arm_timer(pdc);
}

static void count_probe(struct uet_pdc *pdc)
{
	if (!pdc->probes)
		pdc->probe_answers = 0;
	if (pdc->probes < UINT8_MAX)
		pdc->probes++;
	pdc->probe_base_ns = pdc->pds->now_ns;
}

/*
 * Whether to send a short probe beside the resent packet. Its answer tells a
 * dead peer from a full queue, or from a path that drops long packets.
 */
static bool suspects_path(const struct uet_pdc *pdc)
{
	return pdc->state == UET_PDC_OPEN && pdc->lane.mode != UET_MODE_RUDI &&
	       pdc->probes >= PROBES_BEFORE_DOUBT && !pdc->peer->refuses_probes;
}

/*
 * The peer lives, so the resends are likely lost in a queue that others keep
 * full. Waiting ever longer would lock us out of it, so one doubling is undone.
 */
void uet_pdc_on_probe_answer(struct uet_pdc *pdc)
{
	if (pdc->probes && pdc->probe_answers < UINT8_MAX)
		pdc->probe_answers++;
	if (pdc->probes >= PROBES_BEFORE_DOUBT && uet_pdc_outstanding(pdc) &&
	    pdc->pds->now_ns - pdc->progress_ns < PERSIST_NS &&
	    probe_delay(pdc) > PERSIST_DELAY_NS)
		pdc->probes--;
}

/* Says why a PDC gets nowhere, long before it fails. */
static void diagnose(struct uet_pdc *pdc)
{
	struct uet_peer *peer = pdc->peer;
	const struct uet_pds *pds = pdc->pds;
	const struct uet_sent *oldest = uet_pdc_sent(pdc, pdc->tx.oldest);
	uint64_t stuck_ns =
		pds->now_ns - UET_MAX(pdc->progress_ns, pds->woke_ns);
	uint64_t silent_ns = pds->now_ns - peer->heard_ns;

	if (stuck_ns < UET_ALERT_AFTER_NS || uet_pdc_idle(pdc))
		return;
	if (peer->refused_ns)
		uet_peer_alert(peer, UET_ALERT_PORT_CLOSED);
	else if (!peer->heard_ns)
		uet_peer_alert(peer, UET_ALERT_NEVER_ANSWERED);
	else if (UET_MIN(stuck_ns, silent_ns) >= UET_SILENCE_ALERT_NS)
		uet_peer_alert(peer, UET_ALERT_WENT_SILENT);
	else if (pdc->probe_answers >= ANSWERS_BEFORE_ALERT && oldest &&
		 oldest->size > SURE_PACKET_BYTES)
		uet_peer_alert(peer, UET_ALERT_PATH_DROPS);
}

/* It rides in an ACK, and the way that the last packet came may be dead. */
static void repeat_close_request(struct uet_pdc *pdc)
{
	const struct uet_path *lead = pdc->peer->lead;
	struct uet_reply_way *way = &pdc->rx.ack.way;

	if (!pdc->rx.ack.pending && pdc->probes > PROBES_BEFORE_DOUBT &&
	    (way->path != lead->index || way->mirrored != lead->mirrored))
		*way = (struct uet_reply_way){way->entropy %
						      lead->net->entropy_count,
					      lead->index, lead->mirrored};
	uet_pdc_owe_ack(pdc);
}

/*
 * The reference provider answers neither a Clear nor a Probe, so a window that
 * its kept responses have shut stays shut. One more packet draws the new CACK.
 */
static void test_window(struct uet_pdc *pdc)
{
	struct uet_pdc_tx *tx = &pdc->tx;

	if (!pdc->lane.plain || pdc->probes < PROBES_BEFORE_DOUBT ||
	    tx->next - tx->peer_cack != tx->window)
		return;
	tx->peer_cack++;
	uet_pdc_wake(pdc);
	uet_peer_wake(pdc->peer);
}

static void probe(struct uet_pdc *pdc)
{
	uint64_t now_ns = pdc->pds->now_ns;
	uint64_t reprieve_ns =
		uet_patience_reprieve(pdc, now_ns - probe_deadline(pdc));

	if (reprieve_ns) {
		pdc->probe_base_ns = now_ns + reprieve_ns;
		return;
	}
	diagnose(pdc);
	count_probe(pdc);
	if (!uet_patience_allows_probe(pdc))
		return;
	/* The first probe of a PDC with nothing out is only a keepalive. */
	if (uet_pdc_outstanding(pdc) || pdc->probes > 1)
		uet_peer_doubt_paths(pdc->peer, pdc->probes);
	if (uet_pdc_outstanding(pdc)) {
		if (pdc->lane.one_path && pdc->probes >= PROBES_PER_PATH)
			pdc->entropy = uet_ccc_pick_path(pdc->peer->lead->ccc,
							 pdc->pds->now_ns);
		uet_pdc_send_probe(pdc);
		if (suspects_path(pdc))
			uet_pdc_send_control(pdc, UET_CTL_PROBE,
					     pdc->start_psn + pdc->tx.oldest);
		return;
	}
	if (pdc->tx.peer_cack != pdc->tx.oldest) {
		uet_pdc_owe_clear(pdc);
		test_window(pdc);
	}
	if (asks_to_close(pdc))
		repeat_close_request(pdc);
	uet_pdc_send_control(pdc, UET_CTL_PROBE,
			     pdc->start_psn + pdc->tx.oldest);
}

static void time_out(struct uet_pdc *pdc)
{
	struct uet_pds *pds = pdc->pds;
	struct uet_peer *peer = pdc->peer;
	char name[UET_NET_ADDR_TEXT_LEN];
	bool silent =
		!peer->heard_ns ||
		pds->now_ns - peer->heard_ns >= pds->config.peer_timeout_ns / 2;

	if (is_unconfirmed_and_closing(pdc) || uet_pdc_idle(pdc)) {
		uet_pdc_end(pdc, UET_CAUSE_PEER_SILENT);
		return;
	}
	uet_log(pds->env, UET_LOG_WARN, "giving up on peer %s: %s",
		uet_net_addr_text(&peer->addr, name),
		silent ? "no answer within FI_UET_PEER_TIMEOUT; check that it "
			 "runs, that its UDP port is open, and that both ends "
			 "have the same key file"
		       : "it answers, yet one packet never arrives; look for a "
			 "filter on the way, or in strict mode lower "
			 "FI_UET_MTU");
	uet_peer_fail(peer,
		      silent ? UET_CAUSE_PEER_SILENT : UET_CAUSE_PATH_DROPS);
}

static void end_wait_if_due(struct uet_pdc *pdc, uint64_t *until_ns,
			    uint64_t now_ns)
{
	if (if_set(*until_ns) > now_ns)
		return;
	*until_ns = 0;
	uet_pdc_wake(pdc);
}

/* These two return false if the PDC has ended. */
static bool run_channel(struct uet_pdc *pdc, uint64_t now_ns)
{
	end_wait_if_due(pdc, &pdc->tx.paused_until_ns, now_ns);
	if (ask_deadline(pdc) <= now_ns) {
		count_probe(pdc);
		uet_channel_ask_to_close(pdc->channel);
	}
	return !uet_pdc_can_try_close(pdc) || uet_pdc_try_close(pdc);
}

static bool run_live(struct uet_pdc *pdc, uint64_t now_ns)
{
	struct uet_pdc_tx *tx = &pdc->tx;

	if (pdc->aborted) {
		uet_pdc_end(pdc, UET_CAUSE_CANCELLED);
		return false;
	}
	if (pdc->channel)
		return run_channel(pdc, now_ns);
	if (failure_deadline(pdc) <= now_ns) {
		time_out(pdc);
		return false;
	}
	if (uet_batch_ack_deadline(pdc) <= now_ns)
		uet_pdc_owe_ack(pdc);
	end_wait_if_due(pdc, &tx->paused_until_ns, now_ns);
	end_wait_if_due(pdc, &tx->gather_until_ns, now_ns);
	if (tx->loss_check_ns <= now_ns)
		uet_pdc_detect_losses(pdc, now_ns);
	if (probe_deadline(pdc) <= now_ns)
		probe(pdc);
	if (can_shrink(pdc) && pdc->used_ns + SHRINK_NS <= now_ns) {
		uet_ring_shrink(&tx->ring, pdc->pds->env);
		uet_pdc_drop_kept(pdc);
	}
	if (idle_deadline(pdc) <= now_ns)
		uet_pdc_want_close(pdc);
	return !uet_pdc_can_try_close(pdc) || uet_pdc_try_close(pdc);
}

void uet_pdc_on_timer(struct uet_timer *timer)
{
	struct uet_pdc *pdc = uet_container_of(timer, struct uet_pdc, timer);
	uint64_t now_ns = pdc->pds->now_ns;

	if (uet_pdc_live(pdc)) {
		if (!run_live(pdc, now_ns))
			return;
	} else if (deadline(pdc) <= now_ns) {
		if (pdc->state != UET_PDC_CLOSING ||
		    closing_deadline(pdc) <= now_ns) {
			uet_pdc_destroy(pdc);
			return;
		}
		count_probe(pdc);
		if (!pdc->pds->shutting_down)
			uet_peer_doubt_paths(pdc->peer, pdc->probes);
		uet_pdc_send_close(pdc);
	}
	uet_pdc_arm_timer(pdc);
}

/* Whether its process is known to be gone, and nothing awaits a successor. */
static bool is_gone_for_good(const struct uet_peer *peer)
{
	if (!uet_peer_has_departed(peer))
		return false;
	uet_list_for_each(at, &peer->pdcs) {
		if (uet_container_of(at, struct uet_pdc, peer_link)
			    ->lane.to_service)
			return false;
	}
	return true;
}

/* The report is not authenticated, so one alone costs no operation. */
void uet_peer_on_refused(struct uet_peer *peer)
{
	struct uet_pds *pds = peer->pds;
	uint64_t patience_ns = peer->heard_ns ? REFUSED_NS : REFUSED_UNHEARD_NS;

	if (!peer->refused_ns)
		peer->refused_ns = pds->now_ns;
	if (pds->now_ns - peer->refused_ns >= patience_ns ||
	    is_gone_for_good(peer)) {
		uet_peer_fail(peer, UET_CAUSE_PORT_CLOSED);
		return;
	}
	/*
	 * The reference provider reads a packet socket, so its host refuses our
	 * IP protocol while it lives. It must still get each Close Command.
	 */
	if (pds->config.strict && !pds->shutting_down)
		return;
	uet_peer_ref(peer);
	uet_list_for_each_safe(at, &peer->pdcs) {
		struct uet_pdc *pdc =
			uet_container_of(at, struct uet_pdc, peer_link);

		if (pdc->state == UET_PDC_CLOSING ||
		    (pds->shutting_down && uet_pdc_live(pdc) &&
		     uet_pdc_idle(pdc)))
			uet_pdc_end(pdc, UET_CAUSE_NONE);
	}
	uet_peer_unref(peer);
}

/* A PDC with packets out needs no probe, as it gets an answer anyway. */
void uet_peer_check_pdcs(struct uet_peer *peer)
{
	uet_list_for_each(at, &peer->pdcs) {
		struct uet_pdc *pdc =
			uet_container_of(at, struct uet_pdc, peer_link);

		if (pdc->state == UET_PDC_OPEN && !uet_pdc_outstanding(pdc) &&
		    pdc->lane.mode != UET_MODE_RUDI && !pdc->channel &&
		    pdc->used_ns != peer->pds->now_ns)
			uet_pdc_send_control(pdc, UET_CTL_PROBE,
					     pdc->start_psn + pdc->tx.oldest);
	}
}

void uet_pdc_hold(struct uet_pdc *pdc)
{
	/* This is called for an arrival, after which the timer is armed. */
	pdc->holds++;
}

void uet_pdc_release(struct uet_pdc *pdc)
{
	UET_ASSERT(pdc->holds);
	pdc->holds--;
}
