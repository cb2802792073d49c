/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The double's data path. */
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "net/ip.h"
#include "test/net/double/objects.h"
#include "wire/bytes.h"

#define GRH_LEN 40
#define MIN_FRAME_LEN 60
#define MAX_FRAME_LEN 65600

static struct mock_qp *qp_at(struct uet_list *link)
{
	return uet_container_of(link, struct mock_qp, link);
}

static uint8_t *bytes_of(const struct ibv_sge *sge)
{
	return (uint8_t *) (uintptr_t) sge->addr;
}

static uint64_t digest(const struct ibv_sge *sge)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < sge->length; i++)
		sum = sum * 31 + bytes_of(sge)[i];
	return sum;
}

static void require_registered(const struct ibv_qp *qp,
			       const struct ibv_sge *sge, int access)
{
	const struct mock_mr *found = NULL;

	uet_list_for_each(at, &((struct mock_pd *) qp->pd)->mrs) {
		const struct mock_mr *mr =
			uet_container_of(at, struct mock_mr, link);

		if (mr->mr.lkey == sge->lkey)
			found = mr;
	}
	REQUIRE(found && !(access & ~found->access) && sge->length &&
		sge->addr >= (uintptr_t) found->mr.addr &&
		sge->addr + sge->length <=
			(uintptr_t) found->mr.addr + found->mr.length);
}

/* The packet in one piece, which lasts until the next call. */
static struct ibv_sge join(const struct ibv_send_wr *wr)
{
	static _Thread_local uint8_t bytes[MAX_FRAME_LEN];
	struct ibv_sge whole = {.addr = (uintptr_t) bytes};

	for (int i = 0; i < wr->num_sge; i++) {
		const struct ibv_sge *sge = &wr->sg_list[i];

		REQUIRE(sge->length <= sizeof(bytes) - whole.length);
		memcpy(bytes + whole.length, bytes_of(sge), sge->length);
		whole.length += sge->length;
	}
	return whole;
}

/* A packet socket wakes a sleeper only while the queue is armed. */
static void watch_packets(struct mock_cq *cq)
{
	struct epoll_event event = {.events = cq->armed ? EPOLLIN : 0};

	uet_list_for_each(at, &mock_qps) {
		const struct mock_qp *qp = qp_at(at);

		if (qp->flow && qp->qp.recv_cq == &cq->cq)
			epoll_ctl(cq->cq.channel->fd, EPOLL_CTL_MOD,
				  qp->packet_fd, &event);
	}
}

static void push(struct mock_qp *qp, struct ibv_wc wc)
{
	struct mock_cq *cq = (struct mock_cq *) qp->qp.send_cq;

	REQUIRE(cq->tail - cq->head < (unsigned int) cq->cq.cqe);
	wc.qp_num = qp->qp.qp_num;
	cq->wcs[cq->tail++ % cq->cq.cqe] = wc;
	if (!cq->armed)
		return;
	cq->armed = false;
	watch_packets(cq);
	eventfd_write(cq->event_fd, 1);
}

/* With no receive posted, the packet is dropped. */
static void receive(struct mock_qp *qp, const uint8_t *bytes, struct ibv_wc wc)
{
	bool fail = double_state.fail_next_receive;

	while (qp->recv_head != qp->recv_tail && qp->qp.state == IBV_QPS_RTS) {
		const struct mock_recv *recv =
			&qp->recvs[qp->recv_head++ % qp->cap.max_recv_wr];

		REQUIRE(wc.byte_len <= recv->sge.length);
		memcpy(bytes_of(&recv->sge), bytes, wc.byte_len);
		wc.wr_id = recv->wr_id;
		wc.opcode = IBV_WC_RECV;
		wc.status = fail ? IBV_WC_WR_FLUSH_ERR : IBV_WC_SUCCESS;
		push(qp, wc);
		if (!fail)
			return;
	}
	if (fail)
		qp->qp.state = IBV_QPS_ERR;
	double_state.fail_next_receive = false;
}

static void write_grh(uint8_t *grh, const union ibv_gid *from, uint8_t tos)
{
	if (double_state.mark_ce && tos & UET_ECN_CE)
		tos |= UET_ECN_CE;
	if (uet_ip_family(from->raw) == AF_INET) {
		grh[21] = tos;
		memcpy(grh + 32, from->raw + 12, 4);
	} else {
		uet_put_be32(grh, 6U << 28 | (uint32_t) tos << 20);
		memcpy(grh + 8, from->raw, 16);
	}
}

static void send_datagram(struct mock_qp *from, const struct ibv_send_wr *wr,
			  const struct ibv_sge *sge)
{
	const struct mock_device *device =
		&mock_context_of(from->qp.context)->device;
	const struct ibv_ah_attr *ah = &((struct mock_ah *) wr->wr.ud.ah)->attr;
	struct ibv_wc wc = {.byte_len = GRH_LEN + sge->length,
			    .src_qp = from->qp.qp_num,
			    .slid = mock_lid(device),
			    .wc_flags = ah->is_global ? IBV_WC_GRH : 0};
	uint8_t packet[GRH_LEN + 4096];

	REQUIRE(sge->length <= mock_rdma_mtu(device));
	memset(packet, 0xa5, GRH_LEN);
	memcpy(packet + GRH_LEN, bytes_of(sge), sge->length);
	if (double_state.driver == DOUBLE_EFA)
		wc.slid = wc.wc_flags = 0;
	else if (ah->is_global)
		write_grh(packet, &device->gids[ah->grh.sgid_index],
			  ah->grh.traffic_class);
	double_state.last_flow_label = ah->grh.flow_label;
	double_state.last_source_qp = from->qp.qp_num;
	uet_list_for_each(at, &mock_qps) {
		struct mock_qp *to = qp_at(at);
		const struct mock_device *far =
			&mock_context_of(to->qp.context)->device;

		if (to->qp.qp_num == wr->wr.ud.remote_qpn &&
		    to->qkey == wr->wr.ud.remote_qkey &&
		    (!ah->is_global ||
		     !memcmp(far->gids[ah->grh.sgid_index].raw,
			     ah->grh.dgid.raw, 16)) &&
		    (!double_state.infiniband || ah->dlid == mock_lid(far)))
			receive(to, packet, wc);
	}
}

static void send_frame(const struct mock_qp *qp, const struct ibv_sge *sge)
{
	const struct mock_device *device =
		&mock_context_of(qp->qp.context)->device;
	uint8_t padded[MIN_FRAME_LEN] = {0};

	REQUIRE(sge->length > 14 && sge->length <= 14 + device->mtu);
	REQUIRE(!memcmp(bytes_of(sge) + 6, device->mac, 6));
	memcpy(padded, bytes_of(sge), UET_MIN(sge->length, sizeof(padded)));
	(void) send(qp->packet_fd,
		    sge->length < sizeof(padded) ? padded : bytes_of(sge),
		    UET_MAX(sge->length, sizeof(padded)), 0);
}

static void complete_sends(struct mock_qp *qp)
{
	while (!double_state.stalled && qp->send_done != qp->send_tail) {
		const struct mock_send *sent =
			&qp->sends[qp->send_done++ % qp->cap.max_send_wr];

		if (sent->signalled || sent->status)
			push(qp, (struct ibv_wc){.wr_id = sent->wr_id,
						 .status = sent->status,
						 .opcode = IBV_WC_SEND});
	}
}

static void post_one(struct mock_qp *qp, const struct ibv_send_wr *wr)
{
	struct mock_send *sent =
		&qp->sends[qp->send_tail % qp->cap.max_send_wr];
	bool ud = qp->qp.qp_type == IBV_QPT_UD;
	struct ibv_sge whole = join(wr);

	REQUIRE(qp->qp.state == IBV_QPS_RTS || qp->qp.state == IBV_QPS_ERR);
	REQUIRE(qp->send_tail++ - qp->send_head < qp->cap.max_send_wr);
	REQUIRE(wr->opcode == IBV_WR_SEND && wr->num_sge > 0 &&
		wr->num_sge <= (int) qp->cap.max_send_sge);
	*sent = (struct mock_send){
		.wr_id = wr->wr_id,
		.ah = ud ? (struct mock_ah *) wr->wr.ud.ah : NULL,
		.signalled = wr->send_flags & IBV_SEND_SIGNALED};
	double_state.signalled_sends += sent->signalled;
	if (wr->send_flags & IBV_SEND_INLINE) {
		REQUIRE(whole.length <= qp->cap.max_inline_data);
		double_state.inline_sends++;
	} else {
		for (int i = 0; i < wr->num_sge; i++)
			require_registered(&qp->qp, &wr->sg_list[i], 0);
		sent->sge = *wr->sg_list;
		sent->digest = digest(&sent->sge);
	}
	if (ud)
		sent->ah->sends++;
	if (double_state.fail_next_send)
		qp->qp.state = IBV_QPS_ERR;
	double_state.fail_next_send = false;

	if (qp->qp.state == IBV_QPS_ERR)
		sent->status = IBV_WC_WR_FLUSH_ERR;
	else if (ud)
		send_datagram(qp, wr, &whole);
	else
		send_frame(qp, &whole);
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr,
		     struct ibv_send_wr **bad)
{
	for (; wr; wr = wr->next) {
		if (double_state.driver == DOUBLE_EFA &&
		    !(wr->send_flags & IBV_SEND_SIGNALED))
			break;
		post_one((struct mock_qp *) qp, wr);
	}
	complete_sends((struct mock_qp *) qp);
	*bad = wr;
	return wr ? EINVAL : 0;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr,
		     struct ibv_recv_wr **bad)
{
	struct mock_qp *mock = (struct mock_qp *) qp;

	REQUIRE(qp->state != IBV_QPS_RESET);
	*bad = wr;
	if (mock_fails())
		return EIO;
	for (; wr; wr = wr->next) {
		REQUIRE(mock->recv_tail - mock->recv_head <
			mock->cap.max_recv_wr);
		REQUIRE(wr->num_sge == 1);
		require_registered(qp, wr->sg_list, IBV_ACCESS_LOCAL_WRITE);
		/* The device may write as soon as it has the buffer. */
		memset(bytes_of(wr->sg_list), 0xdb,
		       UET_MIN(wr->sg_list->length, 128));
		mock->recvs[mock->recv_tail++ % mock->cap.max_recv_wr] =
			(struct mock_recv){wr->wr_id, *wr->sg_list};
	}
	return 0;
}

/* Only now may its slot, its buffer and its address handle be used again. */
static uint64_t retire(struct mock_qp *qp)
{
	const struct mock_send *sent =
		&qp->sends[qp->send_head++ % qp->cap.max_send_wr];

	REQUIRE(digest(&sent->sge) == sent->digest);
	if (sent->ah)
		sent->ah->sends--;
	return sent->wr_id;
}

void mock_reset_qp(struct mock_qp *qp)
{
	while (qp->send_head != qp->send_tail)
		retire(qp);
	qp->send_done = qp->send_tail;
	qp->recv_head = qp->recv_tail;
}

static bool is_steered(const struct mock_flow *flow, const uint8_t *frame)
{
	for (size_t i = 0; i < sizeof(flow->mask); i++)
		if ((frame[i] ^ flow->value[i]) & flow->mask[i])
			return false;
	return true;
}

static void read_frames(struct mock_qp *qp)
{
	uint8_t frame[MAX_FRAME_LEN];
	ssize_t len;

	for (;;) {
		memset(frame, 0, sizeof(qp->flow->mask));
		len = recv(qp->packet_fd, frame, sizeof(frame), MSG_DONTWAIT);
		if (len < 0)
			return;
		if (is_steered(qp->flow, frame))
			receive(qp, frame,
				(struct ibv_wc){.byte_len = UET_MAX(
							len, MIN_FRAME_LEN)});
	}
}

void mock_pump(struct mock_cq *cq)
{
	uet_list_for_each(at, &mock_qps) {
		struct mock_qp *qp = qp_at(at);

		if (qp->qp.send_cq != &cq->cq)
			continue;
		complete_sends(qp);
		if (qp->flow)
			read_frames(qp);
	}
}

static void retire_through(const struct ibv_wc *wc)
{
	uet_list_for_each(at, &mock_qps) {
		struct mock_qp *qp = qp_at(at);

		if (qp->qp.qp_num != wc->qp_num)
			continue;
		while (qp->send_head != qp->send_done &&
		       retire(qp) != wc->wr_id)
			;
	}
}

static int poll_cq(struct ibv_cq *cq, int max, struct ibv_wc *wcs)
{
	struct mock_cq *mock = (struct mock_cq *) cq;
	int count = 0;

	mock_pump(mock);
	for (; count < max && mock->head != mock->tail; count++) {
		struct ibv_wc *wc = &wcs[count];

		*wc = mock->wcs[mock->head++ % cq->cqe];
		if (wc->status)
			/* Nothing else in it may be trusted. */
			*wc = (struct ibv_wc){.wr_id = wc->wr_id,
					      .status = wc->status,
					      .opcode = IBV_WC_BIND_MW,
					      .qp_num = wc->qp_num};
		else if (wc->opcode == IBV_WC_SEND)
			retire_through(wc);
	}
	return count;
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	REQUIRE(!solicited_only);
	((struct mock_cq *) cq)->armed = true;
	watch_packets((struct mock_cq *) cq);
	return 0;
}

const struct ibv_context_ops mock_ops = {
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
	.post_send = post_send,
	.post_recv = post_recv,
};
