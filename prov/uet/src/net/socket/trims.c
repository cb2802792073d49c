/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Receives trimmed packets. A switch that trims leaves the UDP length as it
 * was, so the kernel's UDP discards the rest. A raw socket gets it first.
 */
#include <errno.h>
#include <sys/epoll.h>

#include "net/port_hdr.h"
#include "net/raw_socket.h"
#include "net/setup.h"
#include "net/socket/state.h"
#include "wire/bytes.h"

/* Enough for IP options and the headers up to the end of PDS's. */
#define KEPT_BYTES 128

#define IN_IP_HDR(offset) ((uint32_t) (SKF_NET_OFF + (offset)))
#define LOAD_HALF(mode, offset) \
	BPF_STMT(BPF_LD | BPF_H | (mode), IN_IP_HDR(offset))
#define JUMP_IF(value, yes, no) \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, yes, no)

/* A filter keeps all other UDP traffic out of the socket. */
static int open_reader(struct uet_socket *sock,
		       const struct uet_net_config *config)
{
	const struct uet_trim_dscps *dscps = &config->trim_dscps;
	bool ipv4 = sock->family == AF_INET;
	const struct sock_filter find_udp[] = {
		BPF_STMT(BPF_LDX | BPF_IMM, UET_IPV6_HDR_LEN),
		BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, IN_IP_HDR(0)),
	};
	struct sock_filter code[] = {
		LOAD_HALF(BPF_ABS, 0),
		BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, ipv4 ? 2 : 6),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, UET_MAX_DSCP),
		JUMP_IF(0, 6, 0),
		JUMP_IF(dscps->any_hop, 1, 0),
		JUMP_IF(dscps->last_hop, 0, 4),
		find_udp[ipv4],
		LOAD_HALF(BPF_IND, 2),
		JUMP_IF(sock->mirror.port, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, KEPT_BYTES),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	const struct sock_fprog filter = {UET_COUNT_OF(code), code};
	const struct uet_raw_choice choice = {IPPROTO_UDP, KEPT_BYTES, &filter};

	return uet_raw_reader_open(sock->env, config, &choice, &sock->trims);
}

int uet_socket_open_trims(struct uet_socket *sock,
			  const struct uet_net_config *config)
{
	struct epoll_event event = {.events = EPOLLIN};
	int ret;

	if (!uet_trim_dscps_are_set(&config->trim_dscps))
		return 0;
	ret = open_reader(sock, config);
	if (ret == -EPERM || ret == -EACCES) {
		uet_log(sock->env, UET_LOG_WARN,
			"%s: trimmed packets will count as lost, since a raw "
			"socket must receive them; " UET_RAW_CURE,
			sock->iface.name);
		return 0;
	}
	if (ret)
		return ret;
	if (epoll_ctl(sock->net.wait_fd, EPOLL_CTL_ADD, sock->trims->fd,
		      &event))
		return -errno;
	sock->net.sees_trims = true;
	return 0;
}

static bool unpack(const struct uet_socket *sock, struct uet_net_rx *rx)
{
	if (rx->len <= UET_UDP_HDR_LEN)
		return false;
	uet_socket_name_source(sock, rx, uet_get_be16(rx->data));
	rx->data += UET_UDP_HDR_LEN;
	rx->len -= UET_UDP_HDR_LEN;
	rx->packet_len = rx->len;
	if (uet_port_hdr_may_lead(rx) && !sock->strict)
		uet_port_hdr_remove(rx);
	uet_rx_note_trim(rx, &sock->trim_dscps);
	return true;
}

size_t uet_socket_read_trims(struct uet_socket *sock, struct uet_net_rx *rx,
			     size_t max)
{
	size_t count = uet_raw_read(sock->trims, rx, max), kept = 0;

	for (size_t i = 0; i < count; i++) {
		if (unpack(sock, &rx[i]))
			rx[kept++] = rx[i];
	}
	return kept;
}
