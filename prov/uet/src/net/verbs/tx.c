/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The verbs backend's send side. A packet is copied to a registered buffer,
 * which goes from a queue pair's backlog to its posted list and, at a later
 * signalled completion, back to the free list. Data that lies in a registered
 * window is left out of the copy, and the NIC gathers it.
 */
#include "net/verbs/state.h"

#define SIGNAL_EVERY 16
/* Kept for ACKs and for the bursts that follow tx_blocked. */
#define RESERVED_BUFFERS (2 * UET_VERBS_MAX_BURST)

static void release(struct uet_verbs *nic, struct uet_tx_buffer *buffer)
{
	if (buffer->dest)
		uet_dest_release(nic, buffer->dest);
	buffer->dest = NULL;
	buffer->window = NULL;
	buffer->posted = false;
	/*
	 * To the front, so that the buffer likeliest to be in cache is used
	 * next.
	 */
	uet_list_remove(&buffer->link);
	uet_list_append(nic->free_buffers.next, &buffer->link);
	nic->free_count++;
}

void uet_verbs_discard(struct uet_verbs *nic, struct uet_list *buffers)
{
	uet_list_for_each_safe(at, buffers) {
		struct uet_tx_buffer *buffer =
			uet_container_of(at, struct uet_tx_buffer, link);

		nic->backlog_count -= buffer->dest != NULL;
		release(nic, buffer);
		nic->env->stats.tx_errors++;
	}
}

void uet_verbs_give_up(struct uet_verbs *nic, struct uet_list *buffers)
{
	char text[INET6_ADDRSTRLEN];

	uet_list_for_each_safe(at, buffers) {
		const struct uet_net_addr *peer =
			&uet_container_of(at, struct uet_tx_buffer, link)
				 ->route.peer;

		uet_reports_add(&nic->reports, UET_NET_UNREACHABLE, peer, 0);
		/* A further rail is not expected to reach every peer. */
		if (uet_verbs_should_warn(nic, UET_VERBS_WARN_UNREACHABLE))
			uet_log(nic->env,
				nic->further ? UET_LOG_INFO : UET_LOG_WARN,
				"packets from %s to %s are lost: no route, or "
				"the next hop does not answer; check the "
				"routes and the links at both ends",
				nic->iface.name, uet_ip_text(peer->ip, text));
	}
	uet_verbs_discard(nic, buffers);
}

void uet_verbs_sent(struct uet_verbs *nic, struct uet_qp *qp,
		    const struct uet_tx_buffer *last)
{
	uet_list_for_each_safe(at, &qp->posted) {
		struct uet_tx_buffer *buffer =
			uet_container_of(at, struct uet_tx_buffer, link);

		release(nic, buffer);
		qp->posted_count--;
		if (buffer == last)
			break;
	}
}

/*
 * Buffers come back only with a signalled completion. Those that may stay
 * unsignalled, on all queue pairs together, must never block the pool.
 */
static uint32_t signal_interval(const struct uet_verbs *nic)
{
	return UET_MIN(SIGNAL_EVERY, nic->tx_count / 2 / nic->mode->senders);
}

/* Returns how many of `sges` it has set. */
static int gather(const struct uet_verbs *nic,
		  const struct uet_tx_buffer *buffer, struct ibv_sge *sges)
{
	uintptr_t bytes = (uintptr_t) buffer->bytes;
	uint32_t gap_end = buffer->gap_at + buffer->lent.len;

	sges[0] = (struct ibv_sge){bytes, buffer->len, nic->mr->lkey};
	if (!buffer->window)
		return 1;
	nic->env->stats.tx_gathered_bytes += buffer->lent.len;
	sges[0].length = buffer->gap_at;
	sges[1] = (struct ibv_sge){(uintptr_t) buffer->lent.base,
				   buffer->lent.len, buffer->window->mr->lkey};
	sges[2] = (struct ibv_sge){bytes + gap_end, buffer->len - gap_end,
				   nic->mr->lkey};
	return sges[2].length ? 3 : 2;
}

static void describe(const struct uet_verbs *nic, const struct uet_qp *qp,
		     const struct uet_tx_buffer *buffer, struct ibv_send_wr *wr,
		     struct ibv_sge *sges)
{
	wr->wr_id = uet_verbs_wr_id(nic, qp, buffer - nic->tx_buffers);
	wr->next = wr + 1;
	wr->sg_list = sges;
	wr->num_sge = gather(nic, buffer, sges);
	wr->opcode = IBV_WR_SEND;
	wr->send_flags = buffer->len <= qp->max_inline && !buffer->window
				 ? IBV_SEND_INLINE
				 : 0;
	if (nic->signals_all)
		wr->send_flags |= IBV_SEND_SIGNALED;
	wr->imm_data = 0;
	wr->wr.ud.ah = buffer->dest->ah;
	wr->wr.ud.remote_qpn =
		buffer->route.peer.slot & (UET_NET_SLOT_IS_QP - 1);
	wr->wr.ud.remote_qkey = UET_VERBS_QKEY;
}

/* EFA takes signalled sends only, and no query says so. */
static int post(struct uet_verbs *nic, struct uet_qp *qp,
		struct ibv_send_wr *wrs)
{
	struct ibv_send_wr *bad = NULL;
	int error = ibv_post_send(qp->qp, wrs, &bad);

	if (uet_likely(error != EINVAL) || nic->signals_all || !bad)
		return error;
	nic->signals_all = true;
	for (struct ibv_send_wr *wr = bad; wr; wr = wr->next)
		wr->send_flags |= IBV_SEND_SIGNALED;
	return ibv_post_send(qp->qp, bad, &bad);
}

/* Posts the front of the backlog as one chain, which costs one doorbell. */
static void post_chain(struct uet_verbs *nic, struct uet_qp *qp)
{
	struct ibv_send_wr wrs[UET_VERBS_MAX_BURST];
	struct ibv_sge sges[UET_VERBS_MAX_BURST][UET_VERBS_GATHER_SGES];
	uint32_t count = 0;
	int error;

	do {
		struct uet_tx_buffer *buffer = uet_container_of(
			qp->backlog.next, struct uet_tx_buffer, link);

		describe(nic, qp, buffer, &wrs[count], sges[count]);
		buffer->posted = true;
		uet_list_move_to_tail(&qp->posted, &buffer->link);
		qp->posted_count++;
	} while (++count < UET_VERBS_MAX_BURST &&
		 !uet_list_empty(&qp->backlog) &&
		 qp->posted_count < UET_VERBS_SEND_DEPTH);
	nic->backlog_count -= count;
	wrs[count - 1].next = NULL;
	qp->unsignalled += count;
	if (qp->unsignalled >= signal_interval(nic)) {
		wrs[count - 1].send_flags |= IBV_SEND_SIGNALED;
		qp->unsignalled = 0;
	}
	nic->env->stats.tx_work_requests += count;
	nic->env->stats.tx_doorbells++;
	error = post(nic, qp, wrs);
	if (uet_unlikely(error))
		uet_verbs_qp_failed(nic, qp, "posting a send failed with errno",
				    error);
}

static void post_backlog(struct uet_verbs *nic, struct uet_qp *qp)
{
	while (!uet_list_empty(&qp->backlog) && !qp->failed &&
	       qp->posted_count < UET_VERBS_SEND_DEPTH)
		post_chain(nic, qp);
}

struct uet_qp *uet_verbs_queue(struct uet_verbs *nic,
			       struct uet_tx_buffer *buffer,
			       struct uet_dest *dest)
{
	struct uet_qp *qp = &nic->qps[1 + (buffer->route.entropy &
					   (nic->mode->senders - 1))];

	if (uet_unlikely(buffer->len - nic->header_len >
			 dest->max_packet_len)) {
		uet_reports_add(&nic->reports, UET_NET_TOO_BIG,
				&buffer->route.peer, dest->max_packet_len);
		release(nic, buffer);
		nic->env->stats.tx_errors++;
		return qp;
	}
	if (!dest->ah)
		memcpy(buffer->bytes, dest->mac, sizeof(dest->mac));
	buffer->dest = dest;
	dest->references++;
	uet_list_move_to_tail(&qp->backlog, &buffer->link);
	nic->backlog_count++;
	return qp;
}

static bool is_blocked(const struct uet_verbs *nic)
{
	return nic->backlog_count || nic->free_count < RESERVED_BUFFERS;
}

void uet_verbs_resume(struct uet_verbs *nic)
{
	for (size_t i = 1; nic->backlog_count && i <= nic->mode->senders; i++)
		post_backlog(nic, &nic->qps[i]);
	nic->net.tx_blocked = is_blocked(nic);
}

void uet_verbs_stop_gathering(struct uet_verbs *nic,
			      const struct uet_window *window)
{
	for (uint32_t i = 0; i < nic->tx_count; i++) {
		struct uet_tx_buffer *buffer = &nic->tx_buffers[i];

		if (buffer->window != window)
			continue;
		buffer->window = NULL;
		if (buffer->posted)
			continue;
		memcpy(buffer->bytes + buffer->gap_at, buffer->lent.base,
		       buffer->lent.len);
		nic->env->stats.tx_copied_bytes += buffer->lent.len;
	}
}

/* Takes the packet at `offset` of the burst, but for one piece in `window`. */
static void copy_packet(struct uet_verbs *nic, struct uet_tx_buffer *buffer,
			const struct uet_net_burst *burst, size_t offset,
			const struct uet_window *window)
{
	uint32_t at = nic->header_len;

	for (const struct uet_net_piece *piece = burst->pieces;
	     at < buffer->len; piece++) {
		struct uet_net_piece part;

		if (offset >= piece->len) {
			offset -= piece->len;
			continue;
		}
		part.base = piece->base + offset;
		part.len = UET_MIN(piece->len - offset, buffer->len - at);
		if (window && !buffer->window &&
		    uet_window_holds(window, part.base, part.len)) {
			buffer->window = window;
			buffer->lent = part;
			buffer->gap_at = at;
		} else {
			memcpy(buffer->bytes + at, part.base, part.len);
			nic->env->stats.tx_copied_bytes += part.len;
		}
		at += part.len;
		offset = 0;
	}
}

static void fill(struct uet_verbs *nic, const struct uet_net_burst *burst,
		 const struct uet_window *window, struct uet_list *filled)
{
	for (uint32_t at = 0; at < burst->len; at += burst->packet_len) {
		uint32_t len = UET_MIN(burst->packet_len, burst->len - at);
		struct uet_tx_buffer *buffer = uet_list_first(
			&nic->free_buffers, struct uet_tx_buffer, link);

		if (uet_unlikely(len > nic->net.max_packet_len))
			uet_reports_add(&nic->reports, UET_NET_TOO_BIG,
					&burst->route.peer,
					nic->net.max_packet_len);
		if (uet_unlikely(!buffer || len > nic->net.max_packet_len)) {
			nic->env->stats.tx_errors++;
			continue;
		}
		uet_list_move_to_tail(filled, &buffer->link);
		nic->free_count--;
		buffer->route = burst->route;
		buffer->len = nic->header_len + len;
		nic->mode->frame(nic, &burst->route, buffer->bytes, len);
		copy_packet(nic, buffer, burst, at, window);
	}
}

static void fill_from_loan(struct uet_verbs *nic,
			   const struct uet_net_burst *burst,
			   struct uet_list *filled)
{
	const struct uet_window *window = uet_loans_window(nic, burst);
	uint64_t began_ns = nic->env->now_ns(nic->env);

	fill(nic, burst, window, filled);
	if (!window && !uet_list_empty(filled))
		uet_loans_note_copy(&nic->loans, burst->len,
				    nic->env->now_ns(nic->env) - began_ns);
}

static bool has_our_kind_of_slot(const struct uet_verbs *nic,
				 const struct uet_net_addr *peer)
{
	if (nic->mode->qp_type == IBV_QPT_UD)
		return peer->slot >> 24 == 1;
	return nic->net.addr.slot == UET_NET_SLOT_NATIVE
		       ? peer->slot == UET_NET_SLOT_NATIVE
		       : peer->slot <= UINT16_MAX;
}

static bool can_reach(struct uet_verbs *nic, const struct uet_net_addr *peer)
{
	char text[UET_NET_ADDR_TEXT_LEN];

	if (uet_likely(has_our_kind_of_slot(nic, peer) &&
		       uet_ip_family(peer->ip) ==
			       uet_ip_family(nic->net.addr.ip)))
		return true;
	if (uet_verbs_should_warn(nic, UET_VERBS_WARN_FOREIGN))
		uet_log(nic->env, UET_LOG_WARN,
			"%s cannot reach %s, which uses another backend or IP "
			"version or was named by node and service; give all "
			"processes the same FI_UET_BACKEND and "
			"FI_UET_VERBS_MODE",
			nic->iface.name, uet_net_addr_text(peer, text));
	return false;
}

void uet_verbs_send(struct uet_net *net, const struct uet_net_burst *burst)
{
	struct uet_verbs *nic = uet_verbs_of(net);
	const uint8_t *ip = burst->route.peer.ip;
	enum uet_hop_state hop = UET_HOP_SOUGHT;
	struct uet_dest *dest = NULL;
	struct uet_qp *qp = NULL;
	struct uet_list filled;

	if (!can_reach(nic, &burst->route.peer)) {
		uet_reports_add(&nic->reports, UET_NET_UNREACHABLE,
				&burst->route.peer, 0);
		nic->env->stats.tx_errors += burst->packets;
		return;
	}
	uet_list_init(&filled);
	if (burst->loan.message)
		fill_from_loan(nic, burst, &filled);
	else
		fill(nic, burst, NULL, &filled);
	if (uet_likely(!nic->waiter_count) || !uet_waiter_find(nic, ip))
		hop = uet_dest_find(nic, &burst->route, &dest);
	if (uet_unlikely(hop == UET_HOP_NONE))
		uet_verbs_give_up(nic, &filled);
	else if (uet_unlikely(!dest))
		uet_waiter_add(nic, ip, &filled);
	while (dest && !uet_list_empty(&filled))
		qp = uet_verbs_queue(nic,
				     uet_container_of(filled.next,
						      struct uet_tx_buffer,
						      link),
				     dest);
	if (qp) {
		post_backlog(nic, qp);
		nic->env->stats.tx_delayed += !uet_list_empty(&qp->backlog);
	}
	net->tx_blocked = is_blocked(nic);
}
