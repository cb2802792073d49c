/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Making and destroying the double's objects, in a lawful order. */
#include "test/net/double/objects.h"

#include <errno.h>
#include <fcntl.h>
#include <net/ethernet.h>
#include <netpacket/packet.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "net/ip.h"

#undef ibv_reg_mr

struct uet_list mock_qps = {&mock_qps, &mock_qps};

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct mock_pd *pd;

	if (mock_fails())
		return NULL;
	pd = mock_new(sizeof(*pd));
	pd->pd.context = context;
	uet_list_init(&pd->mrs);
	mock_context_of(context)->children++;
	return &pd->pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	REQUIRE(!((struct mock_pd *) pd)->children &&
		uet_list_empty(&((struct mock_pd *) pd)->mrs));
	mock_context_of(pd->context)->children--;
	return mock_delete(pd);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length,
			  int access)
{
	static uint32_t next_key = 77;
	struct mock_mr *mr;

	REQUIRE(!(access &
		  ~(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING)));
	if (double_state.reg_mr_us)
		usleep(double_state.reg_mr_us);
	errno = double_state.reg_mr_error;
	if (errno || mock_fails())
		return NULL;
	mr = mock_new(sizeof(*mr));
	mr->mr = (struct ibv_mr){
		.pd = pd, .addr = addr, .length = length, .lkey = next_key++};
	mr->access = access;
	uet_list_append(&((struct mock_pd *) pd)->mrs, &mr->link);
	double_state.read_only_bytes += access ? 0 : length;
	return &mr->mr;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	struct mock_mr *mock = (struct mock_mr *) mr;

	/* A live queue pair could still write to it. */
	REQUIRE(!mock->access || !((struct mock_pd *) mr->pd)->children);
	double_state.read_only_bytes -= mock->access ? 0 : mr->length;
	uet_list_remove(&mock->link);
	return mock_delete(mock);
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct mock_ah *ah;

	REQUIRE(attr->port_num == 1);
	REQUIRE(attr->is_global || (double_state.infiniband &&
				    double_state.driver != DOUBLE_NEEDS_GRH));
	REQUIRE(!mock_has_ip() ||
		(attr->is_global && attr->grh.hop_limit > 1 &&
		 attr->grh.sgid_index == (attr->grh.dgid.raw[0] ? 3 : 5)));
	if (mock_fails())
		return NULL;
	ah = mock_new(sizeof(*ah));
	ah->ah.pd = pd;
	ah->attr = *attr;
	((struct mock_pd *) pd)->children++;
	double_state.live_ahs++;
	double_state.created_ahs++;
	return &ah->ah;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
	REQUIRE(!((struct mock_ah *) ah)->sends);
	((struct mock_pd *) ah->pd)->children--;
	double_state.live_ahs--;
	return mock_delete(ah);
}

struct mock_channel {
	struct ibv_comp_channel channel;
	struct mock_cq *cq;
};

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct mock_channel *mock;

	if (mock_fails())
		return NULL;
	mock = mock_new(sizeof(*mock));
	mock->channel.context = context;
	mock->channel.fd = epoll_create1(EPOLL_CLOEXEC);
	mock_context_of(context)->children++;
	return &mock->channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	REQUIRE(!((struct mock_channel *) channel)->cq);
	mock_context_of(channel->context)->children--;
	close(channel->fd);
	return mock_delete(channel);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe,
			     void *cq_context, struct ibv_comp_channel *channel,
			     int comp_vector)
{
	struct epoll_event readable = {.events = EPOLLIN};
	struct mock_cq *cq;

	REQUIRE(channel && comp_vector < context->num_comp_vectors);
	if (mock_fails())
		return NULL;
	cq = mock_new(sizeof(*cq));
	cq->cq.context = context;
	cq->cq.channel = channel;
	cq->cq.cqe = cqe;
	cq->wcs = mock_new(cqe * sizeof(*cq->wcs));
	cq->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
	REQUIRE(!epoll_ctl(channel->fd, EPOLL_CTL_ADD, cq->event_fd,
			   &readable));
	((struct mock_channel *) channel)->cq = cq;
	return &cq->cq;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	struct mock_cq *mock = (struct mock_cq *) cq;

	/* The real call would wait for ever for an event's acknowledgement. */
	REQUIRE(!mock->qps && !mock->unacked);
	((struct mock_channel *) cq->channel)->cq = NULL;
	close(mock->event_fd);
	mock_delete(mock->wcs);
	return mock_delete(mock);
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq,
		     void **cq_context)
{
	struct mock_cq *mock = ((struct mock_channel *) channel)->cq;
	eventfd_t one;

	REQUIRE(fcntl(channel->fd, F_GETFL) & O_NONBLOCK);
	mock_pump(mock);
	if (eventfd_read(mock->event_fd, &one))
		return -1;
	mock->unacked++;
	*cq = &mock->cq;
	*cq_context = NULL;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int count)
{
	((struct mock_cq *) cq)->unacked -= count;
}

/* With protocol 0 it only sends. */
static void bind_packets(struct mock_qp *qp, uint16_t protocol)
{
	struct sockaddr_ll link = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(protocol),
		.sll_ifindex =
			(int) mock_context_of(qp->qp.context)->device.ifindex};
	int room = 8 << 20;

	REQUIRE(!bind(qp->packet_fd, (struct sockaddr *) &link, sizeof(link)));
	if (setsockopt(qp->packet_fd, SOL_SOCKET, SO_RCVBUFFORCE, &room,
		       sizeof(room)))
		REQUIRE(!setsockopt(qp->packet_fd, SOL_SOCKET, SO_RCVBUF, &room,
				    sizeof(room)));
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	bool raw = attr->qp_type == IBV_QPT_RAW_PACKET;
	static uint32_t next_number = 0x10011;
	struct mock_qp *qp;

	REQUIRE(raw || attr->qp_type == IBV_QPT_UD);
	REQUIRE(attr->send_cq == attr->recv_cq && !attr->sq_sig_all);
	REQUIRE(attr->cap.max_recv_wr <= 1024 && attr->cap.max_send_wr <= 1024);
	if (double_state.driver == DOUBLE_BROADCOM &&
	    attr->cap.max_inline_data > 96)
		return NULL;
	errno = attr->cap.max_inline_data > DOUBLE_MAX_INLINE ? EINVAL
		: raw ? double_state.raw_qp_error
		      : 0;
	if (errno || mock_fails())
		return NULL;
	qp = mock_new(sizeof(*qp));
	qp->qp = (struct ibv_qp){.context = pd->context,
				 .qp_context = attr->qp_context,
				 .pd = pd,
				 .send_cq = attr->send_cq,
				 .recv_cq = attr->recv_cq,
				 .qp_num = next_number++,
				 .qp_type = attr->qp_type};
	qp->cap = attr->cap;
	qp->sends = mock_new(qp->cap.max_send_wr * sizeof(*qp->sends));
	qp->recvs = mock_new(qp->cap.max_recv_wr * sizeof(*qp->recvs));
	qp->packet_fd =
		raw ? socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0) : -1;
	if (raw)
		bind_packets(qp, 0);
	uet_list_append(&mock_qps, &qp->link);
	((struct mock_pd *) pd)->children++;
	((struct mock_cq *) attr->send_cq)->qps++;
	return &qp->qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct mock_qp *mock = (struct mock_qp *) qp;
	bool ud = qp->qp_type == IBV_QPT_UD;
	int needed = IBV_QP_STATE;

	if (attr->qp_state == IBV_QPS_INIT)
		needed |= IBV_QP_PORT |
			  (ud ? IBV_QP_PKEY_INDEX | IBV_QP_QKEY : 0);
	if (attr->qp_state == IBV_QPS_RTS && ud)
		needed |= IBV_QP_SQ_PSN;
	REQUIRE(mask == needed);
	REQUIRE(attr->qp_state == IBV_QPS_RESET ||
		attr->qp_state == qp->state + 1);
	if (mock_fails())
		return EIO;
	if (double_state.driver == DOUBLE_INTEL && mock->was_reset)
		return EINVAL;
	mock->was_reset |= attr->qp_state == IBV_QPS_RESET;
	if (mask & IBV_QP_QKEY) {
		REQUIRE(!(attr->qkey >> 31));
		mock->qkey = attr->qkey;
	}
	if (attr->qp_state == IBV_QPS_RESET)
		mock_reset_qp(mock);
	qp->state = attr->qp_state;
	return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	struct mock_qp *mock = (struct mock_qp *) qp;

	REQUIRE(!mock->flow);
	mock_reset_qp(mock);
	uet_list_remove(&mock->link);
	((struct mock_pd *) qp->pd)->children--;
	((struct mock_cq *) qp->send_cq)->qps--;
	if (mock->packet_fd >= 0)
		close(mock->packet_fd);
	mock_delete(mock->sends);
	mock_delete(mock->recvs);
	return mock_delete(mock);
}

static void match(struct mock_flow *flow, size_t at, const void *value,
		  const void *mask, size_t len)
{
	memcpy(flow->value + at, value, len);
	memcpy(flow->mask + at, mask, len);
	/* A rule any wider would take packets from the kernel. */
	for (size_t i = 0; i < len; i++)
		REQUIRE(flow->mask[at + i] == 0xff);
}

static struct ibv_flow_spec next_spec(const uint8_t **at)
{
	struct ibv_flow_spec spec;

	memcpy(&spec.hdr, *at, sizeof(spec.hdr));
	REQUIRE(spec.hdr.size <= sizeof(spec));
	memcpy(&spec, *at, spec.hdr.size);
	*at += spec.hdr.size;
	return spec;
}

static void match_udp_port(struct mock_flow *flow, bool ipv4,
			   struct ibv_flow_spec port)
{
	const uint8_t udp = IPPROTO_UDP;

	REQUIRE(port.hdr.type == IBV_FLOW_SPEC_UDP &&
		!port.tcp_udp.mask.src_port);
	match(flow, ipv4 ? 23 : 20, &udp, "\xff", 1);
	match(flow, ipv4 ? 36 : 56, &port.tcp_udp.val.dst_port,
	      &port.tcp_udp.mask.dst_port, 2);
}

/* A rule names the Ethernet and IP addresses, and a UDP port or a protocol. */
static void compile(struct mock_flow *flow, const struct ibv_flow_attr *attr)
{
	const uint8_t *at = (const uint8_t *) (attr + 1);
	struct ibv_flow_spec eth = next_spec(&at), ip = next_spec(&at);
	bool ipv4 = ip.hdr.type != IBV_FLOW_SPEC_IPV6;
	uint16_t type = htons(ipv4 ? ETHERTYPE_IP : ETHERTYPE_IPV6);

	REQUIRE(eth.hdr.type == IBV_FLOW_SPEC_ETH &&
		eth.hdr.size == sizeof(eth.eth));
	match(flow, 0, eth.eth.val.dst_mac, eth.eth.mask.dst_mac, 6);
	match(flow, 12, &type, "\xff\xff", 2);
	if (!ipv4)
		match(flow, 38, ip.ipv6.val.dst_ip, ip.ipv6.mask.dst_ip, 16);
	else if (ip.hdr.type == IBV_FLOW_SPEC_IPV4)
		match(flow, 30, &ip.ipv4.val.dst_ip, &ip.ipv4.mask.dst_ip, 4);
	else
		match(flow, 30, &ip.ipv4_ext.val.dst_ip,
		      &ip.ipv4_ext.mask.dst_ip, 4);

	if (attr->num_of_specs == 3) {
		match_udp_port(flow, ipv4, next_spec(&at));
	} else if (ipv4) {
		REQUIRE(ip.hdr.type == IBV_FLOW_SPEC_IPV4_EXT);
		match(flow, 23, &ip.ipv4_ext.val.proto, &ip.ipv4_ext.mask.proto,
		      1);
	} else {
		match(flow, 20, &ip.ipv6.val.next_hdr, &ip.ipv6.mask.next_hdr,
		      1);
	}
	REQUIRE(at == (const uint8_t *) attr + attr->size);
}

struct ibv_flow *mock_create_flow(struct ibv_qp *qp, struct ibv_flow_attr *attr)
{
	struct mock_qp *mock = (struct mock_qp *) qp;
	struct epoll_event nothing = {0};

	REQUIRE(qp->qp_type == IBV_QPT_RAW_PACKET && !mock->flow);
	REQUIRE(attr->type == IBV_FLOW_ATTR_NORMAL && attr->port == 1 &&
		attr->num_of_specs >= 2 && !attr->comp_mask);
	if (mock_fails())
		return NULL;
	mock->flow = mock_new(sizeof(*mock->flow));
	mock->flow->flow.context = qp->context;
	mock->flow->qp = mock;
	compile(mock->flow, attr);
	bind_packets(mock, ETH_P_ALL);
	REQUIRE(!epoll_ctl(qp->recv_cq->channel->fd, EPOLL_CTL_ADD,
			   mock->packet_fd, &nothing));
	return &mock->flow->flow;
}

int mock_destroy_flow(struct ibv_flow *flow)
{
	((struct mock_flow *) flow)->qp->flow = NULL;
	return mock_delete(flow);
}
