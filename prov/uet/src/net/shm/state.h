/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The state of the backend for shared memory. Private to it. The worker's lock
 * guards all of it.
 *
 * A FEP listens on an abstract Unix socket that is named after its address. A
 * peer connects, and passes a sealed memfd. The connection then carries the
 * wake-ups, and the kernel ends it when a process dies. Neither has a name in
 * any file system, so nothing outlives a job.
 */
#ifndef UET_NET_SHM_STATE_H
#define UET_NET_SHM_STATE_H

#include "base/list.h"
#include "net/shm/host.h"
#include "net/shm/open.h"

struct uet_shm_backend {
	struct uet_shm shm;
	struct uet_env *env;
	struct uet_net_addr addr; /* of its FEP */
	uint32_t kind;		  /* as given to uet_shm_open() */
	struct uet_shm_host host;
	/* -1 after it has failed to accept, which turns waiting peers away. */
	int listen_fd;
	uint64_t listen_again_ns; /* when to open it again */
	struct uet_list ends;	  /* of struct uet_shm_socket */
};

struct uet_shm_socket {
	struct uet_shm_end end; /* has no memory until the peer has sent it */
	struct uet_shm_backend *backend;
	struct uet_list link; /* in backend->ends */
	int fd;
	pid_t peer_pid; /* 0 if it is in a namespace that we cannot see into */
};

static inline struct uet_shm_backend *uet_shm_backend_of(struct uet_shm *shm)
{
	return uet_container_of(shm, struct uet_shm_backend, shm);
}

static inline struct uet_shm_socket *uet_shm_socket_of(struct uet_shm_end *end)
{
	return uet_container_of(end, struct uet_shm_socket, end);
}

/* end.c: an end that is established, and the making and freeing of ends */

/*
 * Takes over a connected socket, also if it fails. NULL if its peer is another
 * user's, or if the process cannot spare the descriptor.
 */
struct uet_shm_socket *uet_shm_socket_create(struct uet_shm_backend *backend,
					     int fd, bool we_connected);
void uet_shm_wake(struct uet_shm_end *end);
/* Consumes wake-ups. False if the peer has hung up. */
bool uet_shm_drain(struct uet_shm_socket *sock);
bool uet_shm_read(struct uet_shm_end *end, const struct uet_shm_loan *loan,
		  uint8_t *to);
void uet_shm_hang_up(struct uet_shm_end *end);
/* For a forked child. */
void uet_shm_forget_end(struct uet_shm_socket *sock);

/* meet.c: how two FEPs come to share memory */

/* 0 or a negative errno. */
int uet_shm_listen(struct uet_shm_backend *backend);
void uet_shm_stop_listening(struct uet_shm_backend *backend);
/* Takes one waiting connection. NULL if there is none, or it was turned away.
 */
struct uet_shm_socket *uet_shm_accept(struct uet_shm_backend *backend);
/* Maps the memory that the peer sends. 0, -EAGAIN if it has not, or -errno. */
int uet_shm_take_memory(struct uet_shm_socket *sock);
struct uet_shm_end *uet_shm_connect(struct uet_shm *shm,
				    const struct uet_net_addr *peer,
				    uint64_t secret, bool *crowded);

#endif
