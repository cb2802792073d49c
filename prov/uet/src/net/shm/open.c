/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens and closes the backend for shared memory, and gathers its events. */
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "net/shm/state.h"

#define MAX_READY 64

/* True if the socket has an event for the core. It may be gone otherwise. */
static bool take_news(struct uet_shm_socket *sock, struct uet_shm_event *event)
{
	int error;

	event->end = &sock->end;
	if (sock->end.memory) {
		event->news =
			uet_shm_drain(sock) ? UET_SHM_WOKEN : UET_SHM_HUNG_UP;
		return true;
	}
	event->news = UET_SHM_ACCEPTED;
	error = uet_shm_take_memory(sock);
	if (error && error != -EAGAIN)
		uet_shm_hang_up(&sock->end);
	return !error;
}

static size_t shm_poll(struct uet_shm *shm, struct uet_shm_event *events,
		       size_t max)
{
	struct uet_shm_backend *backend = uet_shm_backend_of(shm);
	struct epoll_event ready[MAX_READY];
	int ready_count = epoll_wait(shm->wait_fd, ready,
				     (int) UET_MIN(max, MAX_READY), 0);
	struct uet_shm_socket *sock;
	bool called = false;
	size_t count = 0;

	for (int i = 0; i < ready_count; i++) {
		if (ready[i].data.ptr)
			count += take_news(ready[i].data.ptr, &events[count]);
		else
			called = true;
	}
	while (called && count < max && (sock = uet_shm_accept(backend)))
		count += take_news(sock, &events[count]);
	if (backend->listen_fd < 0 &&
	    backend->env->now_ns(backend->env) >= backend->listen_again_ns)
		(void) uet_shm_listen(backend);
	return count;
}

static void shm_forget(struct uet_shm *shm)
{
	struct uet_shm_backend *backend = uet_shm_backend_of(shm);

	uet_list_for_each(at, &backend->ends)
		uet_shm_forget_end(
			uet_container_of(at, struct uet_shm_socket, link));
	if (backend->listen_fd >= 0)
		close(backend->listen_fd);
	close(shm->wait_fd);
}

static void shm_close(struct uet_shm *shm)
{
	struct uet_shm_backend *backend = uet_shm_backend_of(shm);
	struct uet_shm_socket *sock;

	uet_shm_stop_listening(backend);
	/* The core has hung up all but those that it has not seen. */
	while ((sock = uet_list_first(&backend->ends, struct uet_shm_socket,
				      link)))
		uet_shm_hang_up(&sock->end);
	if (shm->wait_fd >= 0)
		close(shm->wait_fd);
	uet_free(backend->env, backend);
}

static const struct uet_shm_ops shm_ops = {
	.connect = uet_shm_connect,
	.poll = shm_poll,
	.wake = uet_shm_wake,
	.read = uet_shm_read,
	.hang_up = uet_shm_hang_up,
	.forget = shm_forget,
	.close = shm_close,
};

int uet_shm_open(struct uet_env *env, const struct uet_net_addr *addr,
		 uint32_t kind, struct uet_shm **shm)
{
	struct uet_shm_backend *backend = uet_zalloc(env, sizeof(*backend));
	int error;

	if (!backend)
		return -ENOMEM;
	backend->env = env;
	backend->addr = *addr;
	backend->kind = kind;
	backend->listen_fd = -1;
	uet_list_init(&backend->ends);
	backend->shm = (struct uet_shm){&shm_ops, epoll_create1(EPOLL_CLOEXEC)};
	error = backend->shm.wait_fd < 0 ? -errno
					 : uet_shm_host_read(&backend->host);
	if (!error)
		error = uet_shm_listen(backend);
	if (error)
		shm_close(&backend->shm);
	else
		*shm = &backend->shm;
	return error;
}
