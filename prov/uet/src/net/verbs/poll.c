/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The verbs backend's receive side: polls completions, prepares for a sleep,
 * and restarts queue pairs that have failed.
 */
#include <sys/timerfd.h>

#include "net/verbs/state.h"

#define POLLS_PER_EVENT_CHECK 65536
#define RESTART_INTERVAL_NS (100 * UET_MS)

int uet_verbs_refill(struct uet_verbs *nic)
{
	struct ibv_recv_wr wrs[UET_VERBS_BATCH], *bad;
	struct ibv_sge sges[UET_VERBS_BATCH];
	int error = 0;

	while (nic->idle_count && !error) {
		uint32_t count = UET_MIN(nic->idle_count, UET_VERBS_BATCH);

		nic->idle_count -= count;
		for (uint32_t i = 0; i < count; i++) {
			size_t buffer = nic->idle[nic->idle_count + i];

			sges[i] = (struct ibv_sge){
				(uintptr_t) (nic->pool +
					     buffer * nic->rx_stride),
				nic->rx_stride, nic->mr->lkey};
			wrs[i] = (struct ibv_recv_wr){
				.wr_id = uet_verbs_wr_id(nic, nic->qps, buffer),
				.next = i + 1 < count ? &wrs[i + 1] : NULL,
				.sg_list = &sges[i],
				.num_sge = 1};
		}
		error = ibv_post_recv(nic->qps->qp, wrs, &bad);
	}
	return error;
}

void uet_verbs_qp_failed(struct uet_verbs *nic, struct uet_qp *qp,
			 const char *why, int code)
{
	if (qp->failed)
		return;
	qp->failed = true;
	qp->generation++;
	nic->restart_ns = 0;
	if (uet_verbs_should_warn(nic, UET_VERBS_WARN_QP))
		uet_log(nic->env, UET_LOG_WARN,
			"%s: %s %d; restarting the queue pair (qp_restarts "
			"counts any more)",
			nic->iface.name, why, code);
}

static int restart(struct uet_verbs *nic, struct uet_qp *qp)
{
	int error = uet_verbs_reset_qp(nic, qp);

	if (error)
		return error;
	uet_verbs_sent(nic, qp, NULL);
	qp->unsignalled = 0;
	if (qp != nic->qps)
		return 0;
	for (nic->idle_count = 0; nic->idle_count < nic->rx_count;
	     nic->idle_count++)
		nic->idle[nic->idle_count] = nic->idle_count;
	qp->generation++;
	return uet_verbs_refill(nic);
}

static void restart_failed(struct uet_verbs *nic, uint64_t now_ns)
{
	nic->restart_ns = UET_NEVER;
	for (size_t i = 0; i <= nic->mode->senders; i++) {
		struct uet_qp *qp = &nic->qps[i];
		int error = qp->failed ? restart(nic, qp) : 0;

		if (!error) {
			nic->env->stats.qp_restarts += qp->failed;
			qp->failed = false;
			continue;
		}
		nic->restart_ns = now_ns + RESTART_INTERVAL_NS;
		uet_verbs_discard(nic, &qp->backlog);
		if (uet_verbs_should_warn(nic, UET_VERBS_WARN_DEVICE))
			uet_verbs_fail(nic, "restart a queue pair", error);
	}
}

static void handle_event(struct uet_verbs *nic,
			 const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_QP_FATAL:
		uet_verbs_qp_failed(nic, event->element.qp->qp_context,
				    "the device raised event",
				    event->event_type);
		break;
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_PORT_ERR:
		if (event->element.port_num != nic->iface.rdma_port)
			break;
		nic->port_down = event->event_type == IBV_EVENT_PORT_ERR;
		if (nic->port_down &&
		    uet_verbs_should_warn(nic, UET_VERBS_WARN_PORT))
			uet_log(nic->env, UET_LOG_WARN,
				"%s went down; packets are lost until it is up",
				nic->iface.name);
		break;
	case IBV_EVENT_CQ_ERR:
	case IBV_EVENT_DEVICE_FATAL:
		nic->port_down = true;
		if (uet_verbs_should_warn(nic, UET_VERBS_WARN_DEVICE))
			uet_log(nic->env, UET_LOG_WARN,
				"%s has failed and carries no more packets; "
				"see the kernel's log",
				nic->iface.name);
		break;
	default:
		break;
	}
}

static void read_events(struct uet_verbs *nic)
{
	struct ibv_async_event event;

	while (!nic->ibv->get_async_event(nic->context, &event)) {
		handle_event(nic, &event);
		nic->ibv->ack_async_event(&event);
	}
}

/* Whether any completion waits to be handled. */
static bool poll_cq(struct uet_verbs *nic)
{
	int count;

	if (nic->wc_next < nic->wc_count)
		return true;
	count = ibv_poll_cq(nic->cq, UET_VERBS_BATCH, nic->wcs);
	nic->wc_next = 0;
	nic->wc_count = UET_MAX(count, 0);
	return count > 0;
}

/* Handles one completion. Returns whether it filled `rx` with a packet. */
static bool complete(struct uet_verbs *nic, const struct ibv_wc *wc,
		     struct uet_net_rx *rx)
{
	struct uet_qp *qp = &nic->qps[(uint16_t) (wc->wr_id >> 16)];
	size_t buffer = (uint16_t) wc->wr_id;

	if (uet_unlikely(wc->wr_id >> 32 != qp->generation))
		return false;
	if (uet_unlikely(wc->status != IBV_WC_SUCCESS)) {
		uet_verbs_qp_failed(nic, qp, "a completion has status",
				    wc->status);
		return false;
	}
	if (qp != nic->qps) {
		uet_verbs_sent(nic, qp, &nic->tx_buffers[buffer]);
		return false;
	}
	nic->idle[nic->idle_count++] = buffer;
	rx->event = UET_NET_PACKETS;
	rx->gap = 0;
	rx->arrival_ns = 0;
	if (uet_unlikely(!nic->mode->unpack(
		    nic, wc, nic->pool + buffer * nic->rx_stride, rx))) {
		nic->env->stats.drop_malformed++;
		return false;
	}
	rx->packet_len = rx->len;
	return true;
}

/*
 * Does the work that is due by now: restarts and next-hop retries. A restart
 * reposts every receive buffer, which is safe here because the core is done
 * with those of the last call.
 */
static void tend(struct uet_verbs *nic)
{
	uint64_t now_ns = nic->env->now_ns(nic->env);

	/* Old completions go first, or restarts could overrun the queue. */
	if (now_ns >= nic->restart_ns && !nic->net.rx_more)
		restart_failed(nic, now_ns);
	uet_waiter_retry(nic, now_ns);
}

size_t uet_verbs_recv(struct uet_net *net, struct uet_net_rx *rx, size_t max)
{
	struct uet_verbs *nic = uet_verbs_of(net);
	size_t count = 0, room;
	bool busy;

	if (uet_unlikely(nic->waiter_count || nic->restart_ns != UET_NEVER))
		tend(nic);
	if (nic->idle_count >= UET_VERBS_BATCH && !nic->qps->failed) {
		int error = uet_verbs_refill(nic);

		if (uet_unlikely(error))
			uet_verbs_qp_failed(
				nic, nic->qps,
				"posting a receive failed with errno", error);
	}

	busy = poll_cq(nic);
	room = uet_reports_leave(&nic->reports, max);
	while (count < room && nic->wc_next < nic->wc_count)
		count += complete(nic, &nic->wcs[nic->wc_next++], &rx[count]);
	net->rx_more = nic->wc_next < nic->wc_count ||
		       nic->wc_count == UET_VERBS_BATCH;

	/* If no completion ended the sleep, an event may have. */
	if (uet_unlikely(!(++nic->polls % POLLS_PER_EVENT_CHECK) ||
			 (nic->armed && !busy)))
		read_events(nic);
	nic->armed = false;
	uet_verbs_resume(nic);
	if (uet_unlikely(nic->reports.count)) {
		count += uet_reports_take(&nic->reports, rx + count,
					  max - count);
		net->rx_more |= nic->reports.count > 0;
	}
	return count;
}

/* Setting the timer also clears an earlier expiry. */
static void set_timer(struct uet_verbs *nic)
{
	uint64_t due_ns = UET_MIN(nic->restart_ns, uet_waiter_deadline(nic));
	struct itimerspec when = {0};

	if (due_ns == UET_NEVER && !nic->timer_set)
		return;
	nic->timer_set = due_ns != UET_NEVER;
	if (nic->timer_set)
		when.it_value =
			(struct timespec){(time_t) (due_ns / UET_SEC),
					  (long) (due_ns % UET_SEC) | 1};
	timerfd_settime(nic->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

bool uet_verbs_arm(struct uet_net *net)
{
	struct uet_verbs *nic = uet_verbs_of(net);
	struct ibv_cq *cq;
	void *context;

	if (nic->reports.count || poll_cq(nic))
		return false;
	/* Only one notification is ever asked for at a time. */
	if (nic->notifying &&
	    !nic->ibv->get_cq_event(nic->channel, &cq, &context)) {
		nic->ibv->ack_cq_events(cq, 1);
		nic->notifying = false;
	}
	if (!nic->notifying)
		nic->notifying = !ibv_req_notify_cq(nic->cq, 0);
	set_timer(nic);
	nic->armed = true;
	/*
	 * A completion that came before the request raises no event, so look
	 * again.
	 */
	return !poll_cq(nic);
}
