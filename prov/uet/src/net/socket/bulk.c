/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Sends long bursts without the kernel's copy. The core builds one in a lease,
 * and the kernel takes those pages by a splice or by MSG_ZEROCOPY, whichever a
 * trial finds cheaper. Neither carries an address or an option here, so they
 * serve only a sender that is connected to its peer.
 */
#include <netinet/udp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "net/socket/state.h"

/* Below this, two system calls cost more than the copy. */
#define MIN_BULK_BYTES (16 * UET_KIB)
/* Clearing a huge page costs as much as is saved on some of these. */
#define BURSTS_BEFORE_STAGING 64
#define TIDY_NS (250 * UET_MS)

static bool has_been_streaming(struct uet_bulk *bulk, uint64_t now_ns)
{
	if (now_ns - bulk->last_ns > TIDY_NS)
		bulk->recent_bursts = 0;
	bulk->last_ns = now_ns;
	if (bulk->recent_bursts == BURSTS_BEFORE_STAGING)
		return true;
	bulk->recent_bursts++;
	return false;
}

static bool allow_zerocopy(struct uet_sender *sender)
{
	if (!sender->zerocopy)
		sender->zerocopy =
			!uet_socket_set(sender->fd, SOL_SOCKET, SO_ZEROCOPY, 1);
	return sender->zerocopy;
}

static enum uet_send_way choose_way(struct uet_socket *sock,
				    struct uet_sender *sender)
{
	struct uet_trial *trial = &sock->bulk.trial;

	if (trial->way == UET_SEND_SPLICED && !uet_socket_open_pipe(sock))
		uet_trial_skip(trial);
	if (trial->way == UET_SEND_ZEROCOPY && !allow_zerocopy(sender))
		uet_trial_skip(trial);
	return trial->way;
}

struct uet_net_lease *uet_socket_lease(struct uet_net *net,
				       const struct uet_net_route *route)
{
	struct uet_socket *sock = uet_socket_of(net);
	struct uet_bulk *bulk = &sock->bulk;
	struct uet_sender *sender;

	bulk->began_ns = 0;
	if (!sock->segments)
		return NULL;
	sender = uet_socket_sender(sock, route);
	if (!sender->connected || sender->stashed ||
	    !uet_net_addr_equal(&sender->peer, &route->peer))
		return NULL;
	if (!has_been_streaming(bulk, sock->env->now_ns(sock->env)))
		return NULL;
	bulk->began_ns = bulk->last_ns;
	if (choose_way(sock, sender) == UET_SEND_PLAIN)
		return NULL;
	if (!net->tidy_ns)
		net->tidy_ns = bulk->began_ns + TIDY_NS;
	return uet_staging_lease(&bulk->staging, &route->peer);
}

void uet_socket_note_long_burst(struct uet_socket *sock,
				const struct uet_net_burst *burst)
{
	struct uet_trial *trial = &sock->bulk.trial;
	uint64_t began_ns = sock->bulk.began_ns;

	sock->bulk.began_ns = 0;
	if (burst->len >= MIN_BULK_BYTES)
		uet_trial_note(trial, burst->len,
			       uet_trial_is_timing(trial)
				       ? sock->env->now_ns(sock->env) - began_ns
				       : 0);
}

void uet_socket_note_kernel_copy(struct uet_socket *sock)
{
	if (sock->bulk.trial.way == UET_SEND_ZEROCOPY)
		uet_trial_skip(&sock->bulk.trial);
}

bool uet_socket_set_segment_len(struct uet_sender *sender, uint16_t len)
{
	if (sender->segment_len != len &&
	    !uet_socket_set(sender->fd, SOL_UDP, UDP_SEGMENT, len))
		sender->segment_len = len;
	return sender->segment_len == len;
}

/* The kernel's notices are read only to learn whether it copied after all. */
static bool send_zerocopy(struct uet_socket *sock, struct uet_sender *sender,
			  const struct uet_net_burst *burst)
{
	if (syscall(SYS_sendto, sender->fd, burst->lease->bytes,
		    (size_t) burst->len, MSG_ZEROCOPY, NULL, 0) < 0)
		return false;
	sock->env->stats.tx_zerocopy_bytes += burst->len;
	uet_socket_drain_errors(sock, sender);
	return true;
}

bool uet_socket_send_lease(struct uet_socket *sock, struct uet_sender *sender,
			   const struct uet_net_burst *burst)
{
	enum uet_send_way way = sock->bulk.trial.way;

	if (burst->len < MIN_BULK_BYTES ||
	    !uet_socket_set_segment_len(sender, burst->packet_len))
		return false;
	if (way == UET_SEND_SPLICED)
		return uet_socket_splice(sock, sender, burst);
	return way == UET_SEND_ZEROCOPY && sender->zerocopy &&
	       send_zerocopy(sock, sender, burst);
}

void uet_socket_tidy(struct uet_socket *sock)
{
	uint64_t now_ns = sock->env->now_ns(sock->env);

	if (now_ns < sock->net.tidy_ns)
		return;
	sock->net.tidy_ns = now_ns + TIDY_NS;
	if (uet_staging_tidy(&sock->bulk.staging))
		return;
	sock->net.tidy_ns = 0;
	uet_socket_close_pipe(sock);
}
