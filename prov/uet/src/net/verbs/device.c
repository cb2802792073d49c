/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens an RDMA device with its buffers and queues, and closes it again. */
#include "net/verbs/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "net/host/topo.h"
#include "net/verbs/verbs.h"

/*
 * Both pools and the queues together fit the usual locked-memory limit of 8
 * MiB.
 */
#define RX_POOL_BYTES (4 * UET_MIB)
#define TX_POOL_BYTES (2 * UET_MIB + 64 * UET_KIB)
#define MIN_RX_BUFFERS (4 * UET_VERBS_BATCH)
#define MIN_TX_BUFFERS 192
#define WANTED_INLINE 192
#define MAX_DESTS 16384

int uet_verbs_fail(const struct uet_verbs *nic, const char *step, int error)
{
	bool raw = nic->mode->qp_type == IBV_QPT_RAW_PACKET;
	char cure[160] = "see the kernel's log";
	struct rlimit locked;

	error = error > 0 ? error : EIO;
	if (!getrlimit(RLIMIT_MEMLOCK, &locked) &&
	    locked.rlim_cur != RLIM_INFINITY && nic->pool &&
	    (error == ENOMEM || (error == EPERM && !nic->mr)))
		snprintf(cure, sizeof(cure),
			 "the locked-memory limit is %llu KiB and each device "
			 "needs about 8192; raise `ulimit -l`",
			 (unsigned long long) locked.rlim_cur / UET_KIB);
	else if (error == EMFILE)
		snprintf(cure, sizeof(cure), "raise `ulimit -n`");
	else if (raw && nic->mr && (error == EPERM || error == EACCES))
		snprintf(cure, sizeof(cure),
			 "`raw` mode needs CAP_NET_RAW; grant it, or use "
			 "FI_UET_VERBS_MODE=ud");
	else if (raw && (error == EOPNOTSUPP || error == EINVAL))
		snprintf(cure, sizeof(cure),
			 "the device has no raw-packet queues or no flow "
			 "steering; use FI_UET_VERBS_MODE=ud");
	else if (!nic->context)
		snprintf(cure, sizeof(cure),
			 "check the driver and the access to /dev/infiniband");
	uet_log(nic->env, UET_LOG_WARN, "%s: cannot %s: %s; %s",
		nic->iface.name, step, strerror(error), cure);
	return -error;
}

static int open_device(struct uet_verbs *nic)
{
	struct ibv_device **devices = nic->ibv->get_device_list(NULL);
	size_t len = strcspn(nic->iface.name, ":");
	int error = ENODEV;

	for (size_t i = 0; devices && devices[i] && !nic->context; i++) {
		if (strncmp(devices[i]->name, nic->iface.name, len) != 0 ||
		    devices[i]->name[len])
			continue;
		nic->context = nic->ibv->open_device(devices[i]);
		error = errno;
	}
	if (devices)
		nic->ibv->free_device_list(devices);
	return nic->context ? 0 : uet_verbs_fail(nic, "open the device", error);
}

/* Checks the port, and fits the queues to the device. */
static int inspect(struct uet_verbs *nic)
{
	struct ibv_device_attr device;
	struct ibv_port_attr port;
	int error = nic->ibv->query_device(nic->context, &device);

	if (!error)
		error = uet_ibv_query_port(nic->ibv, nic->context,
					   nic->iface.rdma_port, &port);
	if (error)
		return uet_verbs_fail(nic, "query the device", error);
	nic->port_down = port.state != IBV_PORT_ACTIVE;
	if (nic->port_down && !nic->further) {
		uet_log(nic->env, UET_LOG_WARN, "%s " UET_VERBS_PORT_DOWN,
			nic->iface.name);
		return -ENETDOWN;
	}
	nic->rx_count = UET_MIN(nic->rx_count, (uint32_t) device.max_qp_wr);
	nic->send_sges = 1;
	if (device.max_sge >= UET_VERBS_GATHER_SGES) {
		nic->send_sges = UET_VERBS_GATHER_SGES;
		uet_loans_allow(nic);
	}
	/* The limit is the device's, and other processes share it. */
	nic->max_dests = UET_MIN(UET_MAX(device.max_ah / 8, 16), MAX_DESTS);
	return 0;
}

static int register_pool(struct uet_verbs *nic, uint32_t tx_stride)
{
	size_t rx_bytes = (size_t) nic->rx_count * nic->rx_stride;

	nic->pd = nic->ibv->alloc_pd(nic->context);
	if (!nic->pd)
		return uet_verbs_fail(nic, "allocate a protection domain",
				      errno);
	nic->pool_len = rx_bytes + (size_t) nic->tx_count * tx_stride;
	nic->pool = uet_topo_map(&nic->iface, nic->pool_len);
	if (!nic->pool)
		return uet_verbs_fail(nic, "map packet buffers", errno);
	/* Otherwise each fork would copy these pinned pages. */
	(void) madvise(nic->pool, nic->pool_len, MADV_DONTFORK);
	/* Only completions order what we read, so PCIe may reorder the rest. */
	nic->mr = nic->ibv->reg_mr(nic->pd, nic->pool, nic->pool_len,
				   IBV_ACCESS_LOCAL_WRITE |
					   IBV_ACCESS_RELAXED_ORDERING);
	if (!nic->mr)
		return uet_verbs_fail(nic, "register packet buffers", errno);

	for (; nic->idle_count < nic->rx_count; nic->idle_count++)
		nic->idle[nic->idle_count] = nic->idle_count;
	for (; nic->free_count < nic->tx_count; nic->free_count++) {
		struct uet_tx_buffer *buffer =
			&nic->tx_buffers[nic->free_count];

		buffer->bytes = nic->pool + rx_bytes +
				(size_t) nic->free_count * tx_stride;
		uet_list_append(&nic->free_buffers, &buffer->link);
	}
	return 0;
}

int uet_verbs_watch(const struct uet_verbs *nic, int fd)
{
	struct epoll_event readable = {.events = EPOLLIN};

	if (fd < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) ||
	    epoll_ctl(nic->net.wait_fd, EPOLL_CTL_ADD, fd, &readable))
		return errno;
	return 0;
}

static int create_cq(struct uet_verbs *nic)
{
	/*
	 * Twice the buffers, since a restart can leave flushed completions
	 * behind.
	 */
	int entries = 2 * (int) (nic->rx_count + nic->tx_count);
	int error;

	nic->channel = nic->ibv->create_comp_channel(nic->context);
	if (!nic->channel)
		return uet_verbs_fail(nic, "create a completion channel",
				      errno);
	nic->cq = nic->ibv->create_cq(
		nic->context, entries, NULL, nic->channel,
		getpid() % UET_MAX(nic->context->num_comp_vectors, 1));
	if (!nic->cq)
		return uet_verbs_fail(nic, "create a completion queue", errno);

	nic->net.wait_fd = epoll_create1(EPOLL_CLOEXEC);
	error = nic->net.wait_fd < 0 ? errno
				     : uet_verbs_watch(nic, nic->channel->fd);
	if (!error)
		error = uet_verbs_watch(nic, nic->context->async_fd);
	if (!error) {
		nic->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
		error = uet_verbs_watch(nic, nic->timer_fd);
	}
	return error ? uet_verbs_fail(nic, "set up the wait descriptor", error)
		     : 0;
}

/* From reset to ready-to-send. Returns 0 or a positive errno. */
static int ready_qp(const struct uet_verbs *nic, const struct uet_qp *qp)
{
	static const struct {
		enum ibv_qp_state state;
		int mask, ud_mask;
	} steps[] = {
		{IBV_QPS_INIT, IBV_QP_PORT, IBV_QP_PKEY_INDEX | IBV_QP_QKEY},
		{IBV_QPS_RTR, 0, 0},
		{IBV_QPS_RTS, 0, IBV_QP_SQ_PSN},
	};
	bool ud = nic->mode->qp_type == IBV_QPT_UD;
	int error = 0;

	for (size_t i = 0; i < UET_COUNT_OF(steps) && !error; i++) {
		struct ibv_qp_attr attr = {.qp_state = steps[i].state,
					   .port_num = nic->iface.rdma_port,
					   .qkey = UET_VERBS_QKEY};

		error = nic->ibv->modify_qp(
			qp->qp, &attr,
			IBV_QP_STATE | steps[i].mask |
				(ud ? steps[i].ud_mask : 0));
	}
	return error;
}

/* Returns 0 or a positive errno. On failure `qp` stays as it was. */
static int make_qp(struct uet_verbs *nic, struct uet_qp *qp)
{
	bool sends = qp != nic->qps;
	/* No query gives the inline limit, so try less and less. */
	uint32_t max_inline = sends ? WANTED_INLINE : 0;

	for (;; max_inline = max_inline > 32 ? max_inline / 2 : 0) {
		struct ibv_qp_init_attr attr = {
			.qp_context = qp,
			.send_cq = nic->cq,
			.recv_cq = nic->cq,
			.cap = {.max_send_wr = sends ? UET_VERBS_SEND_DEPTH : 1,
				.max_recv_wr = sends ? 1 : nic->rx_count,
				.max_send_sge = sends ? nic->send_sges : 1,
				.max_recv_sge = 1,
				.max_inline_data = max_inline},
			.qp_type = nic->mode->qp_type,
		};
		struct ibv_qp *made;

		/* Broadcom's driver refuses without setting it. */
		errno = EINVAL;
		made = nic->ibv->create_qp(nic->pd, &attr);
		if (made) {
			qp->qp = made;
			qp->max_inline = attr.cap.max_inline_data;
			return 0;
		}
		if (errno != EINVAL || !max_inline)
			return errno ? errno : EIO;
	}
}

static int create_qp(struct uet_verbs *nic, struct uet_qp *qp)
{
	int error = make_qp(nic, qp);

	if (error)
		return uet_verbs_fail(nic, "create a queue pair", error);
	error = ready_qp(nic, qp);
	return error ? uet_verbs_fail(nic, "start a queue pair", error) : 0;
}

int uet_verbs_reset_qp(struct uet_verbs *nic, struct uet_qp *qp)
{
	struct ibv_qp_attr reset = {.qp_state = IBV_QPS_RESET};
	struct ibv_qp *old = qp->qp;
	int error = nic->ibv->modify_qp(old, &reset, IBV_QP_STATE);

	if (!error)
		error = ready_qp(nic, qp);
	/* Intel's cannot be reset. No peer knows a sender's number. */
	if (!error || qp == nic->qps)
		return error;
	error = make_qp(nic, qp);
	if (error)
		return error;
	nic->ibv->destroy_qp(old);
	return ready_qp(nic, qp);
}

void uet_verbs_init(struct uet_verbs *nic, struct uet_env *env,
		    const struct uet_net_config *config,
		    const struct uet_verbs_mode_ops *mode)
{
	nic->env = env;
	nic->mode = mode;
	nic->iface = config->iface;
	nic->further = config->further;
	uet_net_describe_link(&nic->net, &nic->iface);
	nic->net.max_packet_len = uet_net_max_packet_len(config);
	nic->net.max_burst_packets = UET_VERBS_MAX_BURST;
	nic->net.wait_fd = nic->timer_fd = -1;
	nic->hops.probe_fd = nic->hops.fib.fd = -1;
	nic->restart_ns = UET_NEVER;
	uet_list_init(&nic->free_buffers);
	uet_list_init(&nic->dests_by_use);
	uet_hash_init(&nic->dests, env);
	for (size_t i = 0; i < UET_COUNT_OF(nic->qps); i++) {
		uet_list_init(&nic->qps[i].posted);
		uet_list_init(&nic->qps[i].backlog);
	}
}

static uint32_t whole_lines(uint32_t len)
{
	return uet_div_up(len, 64) * 64;
}

int uet_verbs_start(struct uet_verbs *nic, uint32_t rx_len)
{
	uint32_t tx_stride =
		whole_lines(nic->header_len + nic->net.max_packet_len);
	int ret;

	nic->rx_stride = whole_lines(rx_len);
	nic->rx_count = UET_MAX(RX_POOL_BYTES / nic->rx_stride, MIN_RX_BUFFERS);
	nic->rx_count = UET_MIN(nic->rx_count, UET_VERBS_MAX_RX_BUFFERS);
	nic->tx_count = UET_MAX(TX_POOL_BYTES / tx_stride, MIN_TX_BUFFERS);
	nic->tx_count = UET_MIN(nic->tx_count, UET_VERBS_TX_BUFFERS);
	nic->ibv = uet_ibv_load(nic->env);
	if (!nic->ibv)
		return -ENODEV;
	/* Kernels before 5.12 let a fork take the queues from under the NIC. */
	if (nic->ibv->is_fork_initialized() == IBV_FORK_DISABLED)
		(void) nic->ibv->fork_init();

	if ((ret = open_device(nic)) || (ret = inspect(nic)) ||
	    (ret = register_pool(nic, tx_stride)) || (ret = create_cq(nic)))
		return ret;
	for (size_t i = 0; i <= nic->mode->senders; i++)
		if ((ret = create_qp(nic, &nic->qps[i])))
			return ret;
	if ((ret = uet_verbs_refill(nic)))
		return uet_verbs_fail(nic, "post receives", ret);
	if ((ret = uet_hops_open(&nic->hops, &nic->iface)))
		return uet_verbs_fail(nic, "reach the kernel's routes", -ret);
	nic->net.rx_capacity =
		(nic->rx_count - 2 * UET_VERBS_BATCH) * nic->net.max_packet_len;
	return 0;
}

/*
 * Waits briefly for posted sends, such as the last ACKs, which destroying their
 * queue pair would drop.
 */
static void linger(struct uet_verbs *nic)
{
	for (size_t i = 1; i <= nic->mode->senders; i++)
		if (nic->qps[i].posted_count) {
			usleep(2000);
			return;
		}
}

void uet_verbs_fini(struct uet_verbs *nic)
{
	linger(nic);
	for (size_t i = 0; i < UET_COUNT_OF(nic->qps); i++) {
		if (nic->qps[i].qp)
			nic->ibv->destroy_qp(nic->qps[i].qp);
		uet_verbs_sent(nic, &nic->qps[i], NULL);
		uet_verbs_discard(nic, &nic->qps[i].backlog);
	}
	uet_loans_fini(nic);
	uet_dest_clear(nic);
	uet_hash_fini(&nic->dests);
	uet_hops_close(&nic->hops);
	if (nic->timer_fd >= 0)
		close(nic->timer_fd);
	if (nic->net.wait_fd >= 0)
		close(nic->net.wait_fd);
	if (nic->cq)
		nic->ibv->destroy_cq(nic->cq);
	if (nic->channel)
		nic->ibv->destroy_comp_channel(nic->channel);
	if (nic->mr)
		nic->ibv->dereg_mr(nic->mr);
	uet_topo_unmap(nic->pool, nic->pool_len);
	if (nic->pd)
		nic->ibv->dealloc_pd(nic->pd);
	if (nic->context)
		nic->ibv->close_device(nic->context);
}

void uet_verbs_forget(struct uet_net *net)
{
	struct uet_verbs *nic = uet_verbs_of(net);

	uet_hops_close(&nic->hops);
	close(nic->timer_fd);
	close(net->wait_fd);
	close(nic->channel->fd);
	close(nic->context->async_fd);
	close(nic->context->cmd_fd);
}

int uet_verbs_open(struct uet_env *env, const struct uet_net_config *config,
		   struct uet_net **net)
{
	if (config->verbs_mode == UET_VERBS_RAW)
		return uet_raw_open(env, config, net);
	return uet_ud_open(env, config, net);
}
