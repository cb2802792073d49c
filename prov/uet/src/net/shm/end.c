/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One end of a conduit: its socket, its wake-ups, and copies from its peer. */
#include <errno.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "net/setup.h"
#include "net/shm/state.h"

/* Conduits may take one in this many of the descriptors that the limit allows.
 */
#define FDS_PER_END 4

/* In all FEPs of the process. */
static _Atomic uint32_t ends_open;

struct binding {
	char boot_id[UET_BOOT_ID_LEN];
	uint64_t pid_namespace;
	int32_t connector;
	int32_t listener;
};

_Static_assert(sizeof(struct binding) == UET_SHM_BINDING_LEN,
	       "it has no padding");

static bool can_spare(int fd)
{
	unsigned long long limit = uet_setup_limit(RLIMIT_NOFILE);

	return ends_open < limit / FDS_PER_END &&
	       (unsigned long long) fd < limit - limit / FDS_PER_END;
}

static void bind_to_processes(struct uet_shm_socket *sock, bool we_connected)
{
	const struct uet_shm_host *host = &sock->backend->host;
	struct binding binding = {
		.pid_namespace = host->pid_namespace,
		.connector = we_connected ? getpid() : sock->peer_pid,
		.listener = we_connected ? sock->peer_pid : getpid(),
	};

	memcpy(binding.boot_id, host->boot_id, sizeof(binding.boot_id));
	memcpy(sock->end.binding, &binding, sizeof(binding));
}

struct uet_shm_socket *uet_shm_socket_create(struct uet_shm_backend *backend,
					     int fd, bool we_connected)
{
	struct uet_shm_socket *sock = uet_zalloc(backend->env, sizeof(*sock));
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = sock};
	struct ucred peer;
	socklen_t len = sizeof(peer);

	/* Anyone can take an abstract name, so its owner is checked. */
	if (!sock || !can_spare(fd) ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) ||
	    peer.uid != backend->host.user ||
	    epoll_ctl(backend->shm.wait_fd, EPOLL_CTL_ADD, fd, &event)) {
		uet_free(backend->env, sock);
		close(fd);
		return NULL;
	}
	sock->backend = backend;
	sock->fd = fd;
	sock->peer_pid = peer.pid;
	bind_to_processes(sock, we_connected);
	uet_list_append(&backend->ends, &sock->link);
	ends_open++;
	return sock;
}

/* If it fails, the peer has wake-ups waiting already, or is gone. */
void uet_shm_wake(struct uet_shm_end *end)
{
	(void) send(uet_shm_socket_of(end)->fd, "", 1,
		    MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool uet_shm_drain(struct uet_shm_socket *sock)
{
	char wakes[256];
	ssize_t len = recv(sock->fd, wakes, sizeof(wakes), MSG_DONTWAIT);

	return len > 0 || (len < 0 && uet_setup_may_pass(-errno));
}

/* A process id can be reused, so the same call reads the witness too. */
bool uet_shm_read(struct uet_shm_end *end, const struct uet_shm_loan *loan,
		  uint8_t *to)
{
	pid_t pid = uet_shm_socket_of(end)->peer_pid;
	uint64_t witness = 0;
	const struct iovec local[] = {{&witness, sizeof(witness)},
				      {to, loan->len}};
	const struct iovec remote[] = {
		{(void *) (uintptr_t) loan->witness, sizeof(witness)},
		{(void *) (uintptr_t) loan->address, loan->len}};

	return pid &&
	       process_vm_readv(pid, local, UET_COUNT_OF(local), remote,
				UET_COUNT_OF(remote),
				0) == (ssize_t) (sizeof(witness) + loan->len) &&
	       witness == end->secret;
}

void uet_shm_forget_end(struct uet_shm_socket *sock)
{
	close(sock->fd);
	ends_open--;
}

void uet_shm_hang_up(struct uet_shm_end *end)
{
	struct uet_shm_socket *sock = uet_shm_socket_of(end);
	struct uet_shm_backend *backend = sock->backend;

	/* A child between fork and exec would keep the connection open. */
	(void) epoll_ctl(backend->shm.wait_fd, EPOLL_CTL_DEL, sock->fd, NULL);
	(void) shutdown(sock->fd, SHUT_RDWR);
	uet_shm_forget_end(sock);
	if (end->memory)
		munmap(end->memory, UET_SHM_BYTES);
	uet_list_remove(&sock->link);
	uet_free(backend->env, sock);
}
