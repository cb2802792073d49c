/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Sending. A packet is copied to a registered slot, which goes from a queue
 * pair's backlog to its posted list and, at a later signalled completion, back
 * to the free list.
 */
#include "net/verbs/nic.h"

#define SIGNAL_EVERY 16
/* Kept for ACKs and for the bursts that follow tx_blocked. */
#define RESERVED_SLOTS (2 * UET_NIC_MAX_BURST)

static void release(struct uet_nic *nic, struct uet_tx_slot *slot)
{
	if (slot->path)
		uet_path_release(nic, slot->path);
	slot->path = NULL;
	/* To the front, so that the warmest is used next. */
	uet_list_remove(&slot->link);
	uet_list_append(nic->free_slots.next, &slot->link);
	nic->free_count++;
}

void uet_nic_discard(struct uet_nic *nic, struct uet_list *slots)
{
	uet_list_for_each_safe(at, slots) {
		struct uet_tx_slot *slot =
			uet_container_of(at, struct uet_tx_slot, link);

		nic->backlog_count -= slot->path != NULL;
		release(nic, slot);
		nic->env->stats.tx_errors++;
	}
}

void uet_nic_sent(struct uet_nic *nic, struct uet_qp *qp,
		  const struct uet_tx_slot *last)
{
	uet_list_for_each_safe(at, &qp->posted) {
		struct uet_tx_slot *slot =
			uet_container_of(at, struct uet_tx_slot, link);

		release(nic, slot);
		qp->posted_count--;
		if (slot == last)
			break;
	}
}

/*
 * Slots come back only with a signalled completion. Those that may stay
 * unsignalled, on all queue pairs together, must never block the pool.
 */
static uint32_t signal_interval(const struct uet_nic *nic)
{
	return UET_MIN(SIGNAL_EVERY, nic->tx_count / 2 / nic->mode->senders);
}

static void describe(const struct uet_nic *nic, const struct uet_qp *qp,
		     const struct uet_tx_slot *slot, struct ibv_send_wr *wr,
		     struct ibv_sge *sge)
{
	*sge = (struct ibv_sge){(uintptr_t) slot->bytes, slot->len,
				nic->mr->lkey};
	wr->wr_id = uet_nic_wr_id(nic, qp, slot - nic->slots);
	wr->next = wr + 1;
	wr->sg_list = sge;
	wr->num_sge = 1;
	wr->opcode = IBV_WR_SEND;
	wr->send_flags = slot->len <= qp->max_inline ? IBV_SEND_INLINE : 0;
	wr->imm_data = 0;
	wr->wr.ud.ah = slot->path->ah;
	wr->wr.ud.remote_qpn = slot->route.peer.slot & (UET_NET_SLOT_IS_QP - 1);
	wr->wr.ud.remote_qkey = UET_NIC_QKEY;
}

/* One doorbell. */
static void post_chain(struct uet_nic *nic, struct uet_qp *qp)
{
	struct ibv_send_wr wrs[UET_NIC_MAX_BURST], *bad;
	struct ibv_sge sges[UET_NIC_MAX_BURST];
	uint32_t count = 0;
	int error;

	do {
		struct uet_tx_slot *slot = uet_container_of(
			qp->backlog.next, struct uet_tx_slot, link);

		describe(nic, qp, slot, &wrs[count], &sges[count]);
		uet_list_move_to_tail(&qp->posted, &slot->link);
		qp->posted_count++;
	} while (++count < UET_NIC_MAX_BURST && !uet_list_empty(&qp->backlog) &&
		 qp->posted_count < UET_NIC_SEND_DEPTH);
	nic->backlog_count -= count;
	wrs[count - 1].next = NULL;
	qp->unsignalled += count;
	if (qp->unsignalled >= signal_interval(nic)) {
		wrs[count - 1].send_flags |= IBV_SEND_SIGNALED;
		qp->unsignalled = 0;
	}
	nic->env->stats.tx_work_requests += count;
	nic->env->stats.tx_doorbells++;
	error = ibv_post_send(qp->qp, wrs, &bad);
	if (uet_unlikely(error))
		uet_nic_qp_failed(nic, qp, "posting a send failed with errno",
				  error);
}

static void post_backlog(struct uet_nic *nic, struct uet_qp *qp)
{
	while (!uet_list_empty(&qp->backlog) && !qp->failed &&
	       qp->posted_count < UET_NIC_SEND_DEPTH)
		post_chain(nic, qp);
}

struct uet_qp *uet_nic_queue(struct uet_nic *nic, struct uet_tx_slot *slot,
			     struct uet_path *path)
{
	struct uet_qp *qp =
		&nic->qps[1 + (slot->route.entropy & (nic->mode->senders - 1))];

	if (!path->ah)
		memcpy(slot->bytes, path->mac, sizeof(path->mac));
	slot->path = path;
	path->references++;
	uet_list_move_to_tail(&qp->backlog, &slot->link);
	nic->backlog_count++;
	return qp;
}

static bool is_blocked(const struct uet_nic *nic)
{
	return nic->backlog_count || nic->free_count < RESERVED_SLOTS;
}

void uet_nic_resume(struct uet_nic *nic)
{
	for (size_t i = 1; nic->backlog_count && i <= nic->mode->senders; i++)
		post_backlog(nic, &nic->qps[i]);
	nic->net.tx_blocked = is_blocked(nic);
}

static void fill(struct uet_nic *nic, const struct uet_net_burst *burst,
		 struct uet_list *filled)
{
	for (uint32_t at = 0; at < burst->len; at += burst->packet_len) {
		uint32_t len = UET_MIN(burst->packet_len, burst->len - at);
		struct uet_tx_slot *slot = uet_list_first(
			&nic->free_slots, struct uet_tx_slot, link);

		if (uet_unlikely(!slot || len > nic->net.max_packet_len)) {
			nic->env->stats.tx_errors++;
			continue;
		}
		uet_list_move_to_tail(filled, &slot->link);
		nic->free_count--;
		slot->route = burst->route;
		slot->len = nic->header_len + len;
		nic->mode->frame(nic, &burst->route, slot->bytes, len);
		uet_net_burst_copy(burst, at, slot->bytes + nic->header_len,
				   len);
	}
}

static bool can_reach(struct uet_nic *nic, const struct uet_net_addr *peer)
{
	char text[UET_NET_ADDR_TEXT_LEN];

	if (uet_likely((nic->mode->qp_type == IBV_QPT_UD
				? peer->slot >> 24 == 1
				: peer->slot < UET_SLOT_COUNT) &&
		       uet_ip_family(peer->ip) ==
			       uet_ip_family(nic->net.addr.ip)))
		return true;
	if (uet_nic_should_warn(nic, UET_NIC_WARN_FOREIGN))
		uet_log(nic->env, UET_LOG_WARN,
			"%s cannot reach %s, which uses another backend or IP "
			"version or was named by node and service; give all "
			"processes the same FI_UET_BACKEND and "
			"FI_UET_VERBS_MODE",
			nic->iface.name, uet_net_addr_text(peer, text));
	return false;
}

void uet_nic_send(struct uet_net *net, const struct uet_net_burst *burst)
{
	struct uet_nic *nic = uet_nic_of(net);
	const uint8_t *ip = burst->route.peer.ip;
	struct uet_path *path = NULL;
	struct uet_qp *qp = NULL;
	struct uet_list filled;

	if (!can_reach(nic, &burst->route.peer)) {
		nic->env->stats.tx_errors += burst->packets;
		return;
	}
	uet_list_init(&filled);
	fill(nic, burst, &filled);
	if (uet_likely(!nic->waiter_count) || !uet_waiter_find(nic, ip))
		path = uet_path_find(nic, &burst->route);
	if (uet_unlikely(!path))
		uet_waiter_add(nic, ip, &filled);
	while (path && !uet_list_empty(&filled))
		qp = uet_nic_queue(
			nic,
			uet_container_of(filled.next, struct uet_tx_slot, link),
			path);
	if (qp) {
		post_backlog(nic, qp);
		nic->env->stats.tx_delayed += !uet_list_empty(&qp->backlog);
	}
	net->tx_blocked = is_blocked(nic);
}
