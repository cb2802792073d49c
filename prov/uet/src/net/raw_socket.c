/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens raw IP sockets, and reads packets from them. */
#include "net/raw_socket.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CACHE_LINE 64
#define IPV4_LEN_MASK 0xf
#define MAX_STRAYS 4096

/* Until it is bound, a raw socket takes the packets to every address. */
static void drop_strays(int fd)
{
	for (int i = 0; i < MAX_STRAYS; i++) {
		if (syscall(SYS_recvfrom, fd, NULL, 0, 0, NULL, NULL) < 0)
			return;
	}
}

int uet_raw_socket_open(const struct uet_iface *iface, uint8_t protocol,
			const struct sock_fprog *filter)
{
	union uet_sockaddr addr;
	socklen_t len = uet_sockaddr_set(&addr, iface->ip, 0);
	int fd = socket(addr.any.sa_family,
			SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol);
	int error;

	if (fd < 0)
		return -errno;
	/* IPv6 has no usable address on a link without a carrier. */
	if (!iface->link_up)
		(void) uet_socket_set(fd, IPPROTO_IP, IP_FREEBIND, 1);
	if ((!filter || !setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, filter,
				    sizeof(*filter))) &&
	    !bind(fd, &addr.any, len)) {
		drop_strays(fd);
		return fd;
	}
	error = errno;
	close(fd);
	return -error;
}

static void reset(struct uet_raw_reader *reader, size_t index)
{
	struct uet_raw_inbox *inbox = &reader->inboxes[index];

	reader->messages[index].msg_hdr =
		(struct msghdr){.msg_name = &inbox->from,
				.msg_namelen = sizeof(inbox->from),
				.msg_iov = &inbox->iov,
				.msg_iovlen = 1,
				.msg_control = inbox->control,
				.msg_controllen = sizeof(inbox->control)};
}

int uet_raw_reader_open(struct uet_env *env,
			const struct uet_net_config *config,
			const struct uet_raw_choice *choice,
			struct uet_raw_reader **reader)
{
	size_t stride = uet_div_up(choice->max_len, CACHE_LINE) * CACHE_LINE;
	struct uet_raw_reader *made =
		env->alloc(env, sizeof(*made) + UET_RAW_BATCH * stride);
	int ret;

	if (!made)
		return -ENOMEM;
	memset(made, 0, sizeof(*made));
	made->env = env;
	made->family = uet_ip_family(config->iface.ip);
	for (size_t i = 0; i < UET_RAW_BATCH; i++) {
		made->inboxes[i].iov =
			(struct iovec){made->buffers + i * stride, stride};
		reset(made, i);
	}
	made->fd = uet_raw_socket_open(&config->iface, choice->protocol,
				       choice->filter);
	ret = made->fd < 0 ? made->fd
			   : uet_socket_ask_for_details(made->family, made->fd);
	if (!ret)
		ret = uet_socket_size_receiver(made->fd,
					       uet_socket_wanted_rcvbuf(config),
					       &made->capacity);
	if (ret)
		uet_raw_reader_close(made);
	else
		*reader = made;
	return ret;
}

void uet_raw_reader_close(struct uet_raw_reader *reader)
{
	if (!reader)
		return;
	uet_socket_close_fd(&reader->fd);
	uet_free(reader->env, reader);
}

static void count_drops(struct uet_raw_reader *reader, struct cmsghdr *cmsg)
{
	uint32_t total;

	if (cmsg->cmsg_level != SOL_SOCKET || cmsg->cmsg_type != SO_RXQ_OVFL)
		return;
	memcpy(&total, CMSG_DATA(cmsg), sizeof(total));
	reader->env->stats.drop_socket_full += total - reader->kernel_drops;
	reader->kernel_drops = total;
}

static bool unpack(struct uet_raw_reader *reader, size_t index,
		   const struct uet_clocks *clocks, struct uet_net_rx *rx)
{
	struct msghdr *message = &reader->messages[index].msg_hdr;
	uint8_t *bytes = reader->inboxes[index].iov.iov_base;
	uint32_t len = reader->messages[index].msg_len;
	/* Only IPv4 gives its header, which the kernel has checked. */
	uint32_t skipped =
		reader->family == AF_INET ? (bytes[0] & IPV4_LEN_MASK) * 4 : 0;

	if (message->msg_flags & MSG_TRUNC || len <= skipped)
		return false;
	*rx = (struct uet_net_rx){.data = bytes + skipped,
				  .len = len - skipped};
	uet_sockaddr_get(&reader->inboxes[index].from, rx->peer.ip);
	for (struct cmsghdr *cmsg = CMSG_FIRSTHDR(message); cmsg;
	     cmsg = CMSG_NXTHDR(message, cmsg)) {
		if (!uet_rx_take_control(rx, cmsg, clocks))
			count_drops(reader, cmsg);
	}
	return true;
}

size_t uet_raw_read(struct uet_raw_reader *reader, struct uet_net_rx *rx,
		    size_t max)
{
	long wanted = (long) UET_MIN(max, UET_RAW_BATCH);
	long count = wanted ? syscall(SYS_recvmmsg, reader->fd,
				      reader->messages, wanted, 0, NULL)
			    : 0;
	struct uet_clocks clocks;
	size_t filled = 0;

	reader->has_more = count == wanted;
	if (count <= 0)
		return 0;
	clocks = uet_clocks_read(reader->env);
	for (long i = 0; i < count; i++) {
		if (unpack(reader, i, &clocks, &rx[filled]))
			filled++;
		else
			reader->env->stats.drop_malformed++;
		reset(reader, i);
	}
	return filled;
}
