/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How two FEPs find each other, and how one hands its memory to the other. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "net/setup.h"
#include "net/shm/state.h"
#include "wire/bytes.h"

/* Raised with any change of the memory's layout. */
#define LAYOUT_VERSION 1
/* Without these, the peer could shrink the file and so kill us by SIGBUS. */
#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)
#define LISTEN_AGAIN_NS UET_SEC

/* The connection's first bytes, which the memory's descriptor travels with. */
struct hello {
	uint64_t secret;
	struct uet_net_addr from;
	uint32_t unused;
};

union descriptor_message {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

/* FEPs that differ in any part of the name keep to the network. */
static socklen_t name_of(const struct uet_shm_backend *backend,
			 const struct uet_net_addr *fep,
			 struct sockaddr_un *name)
{
	int len;

	*name = (struct sockaddr_un){.sun_family = AF_UNIX};
	len = snprintf(name->sun_path + 1, sizeof(name->sun_path) - 1,
		       "uet-shm.%d.%u.%" PRIu32 ".%" PRIu32 ".%016" PRIx64
		       "%016" PRIx64 ".%" PRIu32,
		       LAYOUT_VERSION, (unsigned int) backend->host.user,
		       backend->host.vrf, backend->kind, uet_get_be64(fep->ip),
		       uet_get_be64(fep->ip + 8), fep->slot);
	return offsetof(struct sockaddr_un, sun_path) + 1 + len;
}

static int open_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int uet_shm_listen(struct uet_shm_backend *backend)
{
	struct epoll_event event = {.events = EPOLLIN};
	struct sockaddr_un name;
	socklen_t len = name_of(backend, &backend->addr, &name);
	int fd = open_socket(), error;

	backend->listen_again_ns =
		backend->env->now_ns(backend->env) + LISTEN_AGAIN_NS;
	if (fd < 0)
		return -errno;
	if (!bind(fd, (struct sockaddr *) &name, len) &&
	    !listen(fd, SOMAXCONN) &&
	    !epoll_ctl(backend->shm.wait_fd, EPOLL_CTL_ADD, fd, &event)) {
		backend->listen_fd = fd;
		return 0;
	}
	error = -errno;
	close(fd);
	return error;
}

void uet_shm_stop_listening(struct uet_shm_backend *backend)
{
	if (backend->listen_fd < 0)
		return;
	/* A child between fork and exec would keep it open. */
	(void) epoll_ctl(backend->shm.wait_fd, EPOLL_CTL_DEL,
			 backend->listen_fd, NULL);
	(void) shutdown(backend->listen_fd, SHUT_RDWR);
	close(backend->listen_fd);
	backend->listen_fd = -1;
	backend->listen_again_ns =
		backend->env->now_ns(backend->env) + LISTEN_AGAIN_NS;
}

struct uet_shm_socket *uet_shm_accept(struct uet_shm_backend *backend)
{
	int fd = accept4(backend->listen_fd, NULL, NULL,
			 SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd >= 0)
		return uet_shm_socket_create(backend, fd, false);
	/* Peers that cannot be accepted would wait for ever. */
	if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
		uet_shm_stop_listening(backend);
	return NULL;
}

static int map(struct uet_shm_end *end, int memfd)
{
	uint8_t *memory = mmap(NULL, UET_SHM_BYTES, PROT_READ | PROT_WRITE,
			       MAP_SHARED, memfd, 0);

	if (memory == MAP_FAILED)
		return -ENOMEM;
	end->memory = memory;
	(void) madvise(memory, UET_SHM_BYTES, MADV_DONTFORK);
	return 0;
}

static bool is_safe_to_map(int memfd)
{
	int seals = fcntl(memfd, F_GET_SEALS);
	struct stat file;

	return seals >= 0 && (seals & SEALS) == SEALS && !fstat(memfd, &file) &&
	       file.st_size == UET_SHM_BYTES;
}

int uet_shm_take_memory(struct uet_shm_socket *sock)
{
	union descriptor_message control;
	struct hello hello;
	struct iovec bytes = {&hello, sizeof(hello)};
	/* The kernel closes the descriptors that this leaves no room for. */
	struct msghdr message = {.msg_iov = &bytes,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = CMSG_LEN(sizeof(int))};
	ssize_t len = recvmsg(sock->fd, &message, MSG_CMSG_CLOEXEC);
	int memfd, error = -EPROTO;

	if (len < 0)
		return errno == EINTR ? -EAGAIN : -errno;
	if (message.msg_controllen < CMSG_LEN(sizeof(int)) ||
	    control.header.cmsg_type != SCM_RIGHTS)
		return error;
	memcpy(&memfd, CMSG_DATA(&control.header), sizeof(memfd));
	if (len == sizeof(hello) && is_safe_to_map(memfd)) {
		sock->end.peer = hello.from;
		sock->end.secret = hello.secret;
		error = map(&sock->end, memfd);
	}
	close(memfd);
	return error;
}

/*
 * All processes of a user may have only `ulimit -n` descriptors in flight
 * together, and 64 ranks that connect to each other send 4096.
 */
static bool send_hello(const struct uet_shm_socket *sock, int memfd,
		       bool *crowded)
{
	struct hello hello = {sock->end.secret, sock->backend->addr, 0};
	union descriptor_message control = {
		.header = {.cmsg_len = CMSG_LEN(sizeof(int)),
			   .cmsg_level = SOL_SOCKET,
			   .cmsg_type = SCM_RIGHTS}};
	struct iovec bytes = {&hello, sizeof(hello)};
	const struct msghdr message = {.msg_iov = &bytes,
				       .msg_iovlen = 1,
				       .msg_control = &control,
				       .msg_controllen = sizeof(control)};
	ssize_t len;

	memcpy(CMSG_DATA(&control.header), &memfd, sizeof(memfd));
	len = sendmsg(sock->fd, &message, MSG_NOSIGNAL);
	*crowded = len < 0 && errno == ETOOMANYREFS;
	return len == sizeof(hello);
}

/* Pages are left to their first use, unless the system may then refuse them. */
static bool give_size(const struct uet_shm_host *host, int memfd)
{
	/* A file beyond this limit raises SIGXFSZ. */
	if (uet_setup_limit(RLIMIT_FSIZE) < UET_SHM_BYTES)
		return false;
	return host->counts_pages ? !fallocate(memfd, 0, 0, UET_SHM_BYTES)
				  : !ftruncate(memfd, UET_SHM_BYTES);
}

static bool offer_memory(struct uet_shm_socket *sock, bool *crowded)
{
	int memfd = memfd_create("uet", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	bool sent;

	if (memfd < 0)
		return false;
	sent = give_size(&sock->backend->host, memfd) &&
	       !fcntl(memfd, F_ADD_SEALS, SEALS) && !map(&sock->end, memfd) &&
	       send_hello(sock, memfd, crowded);
	close(memfd);
	return sent;
}

struct uet_shm_end *uet_shm_connect(struct uet_shm *shm,
				    const struct uet_net_addr *peer,
				    uint64_t secret, bool *crowded)
{
	struct uet_shm_backend *backend = uet_shm_backend_of(shm);
	struct sockaddr_un name;
	socklen_t len = name_of(backend, peer, &name);
	struct uet_shm_socket *sock;
	int fd = open_socket();

	if (fd < 0)
		return NULL;
	if (connect(fd, (struct sockaddr *) &name, len)) {
		*crowded = errno == EAGAIN; /* the listener's queue is full */
		close(fd);
		return NULL;
	}
	sock = uet_shm_socket_create(backend, fd, true);
	if (sock) {
		sock->end.peer = *peer;
		sock->end.secret = secret;
		if (offer_memory(sock, crowded))
			return &sock->end;
		uet_shm_hang_up(&sock->end);
	}
	backend->env->stats.shm_fallbacks += !*crowded;
	return NULL;
}
