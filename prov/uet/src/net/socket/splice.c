/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Passes the pages of a burst to a socket through a pipe. */
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "net/socket/state.h"

/* Older kernels pass a page at a time, and can leave half a burst corked. */
bool uet_socket_kernel_splices(void)
{
	struct utsname system;

	return !uname(&system) && strverscmp(system.release, "6.5") >= 0;
}

void uet_socket_close_pipe(struct uet_socket *sock)
{
	uet_socket_close_fd(&sock->bulk.pipe[0]);
	uet_socket_close_fd(&sock->bulk.pipe[1]);
}

/* A user who has many pipes gets small ones, which cannot hold a burst. */
bool uet_socket_open_pipe(struct uet_socket *sock)
{
	int *ends = sock->bulk.pipe;

	if (ends[0] >= 0)
		return true;
	if (!uet_socket_kernel_splices() || pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return false;
	if (UET_MAX(ends[0], ends[1]) < sock->fd_ceiling &&
	    fcntl(ends[1], F_GETPIPE_SZ) >= (int) UET_LEASE_BYTES)
		return true;
	uet_socket_close_pipe(sock);
	return false;
}

/* The calls are direct, as a thread must not be cancelled under the lock. */
bool uet_socket_splice(struct uet_socket *sock, struct uet_sender *sender,
		       const struct uet_net_burst *burst)
{
	const struct iovec bytes = {burst->lease->bytes, burst->len};
	const int *ends = sock->bulk.pipe;

	if (ends[0] < 0)
		return false;
	errno = 0;
	if (syscall(SYS_vmsplice, ends[1], &bytes, 1UL, SPLICE_F_NONBLOCK) ==
		    burst->len &&
	    syscall(SYS_splice, ends[0], NULL, sender->fd, NULL, bytes.iov_len,
		    SPLICE_F_NONBLOCK) == burst->len) {
		sock->env->stats.tx_spliced_bytes += burst->len;
		return true;
	}
	if (errno != EAGAIN)
		uet_trial_skip(&sock->bulk.trial);
	/* What the pipe still holds must not go with the next burst. */
	uet_socket_close_pipe(sock);
	return false;
}
