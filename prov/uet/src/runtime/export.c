/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens the socket on which uet_stat asks for a report, and answers it. */
#include "runtime/export.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/un.h>
#include <unistd.h>

#include "net/setup.h"
#include "runtime/fep.h"
#include "runtime/log.h"
#include "runtime/report.h"

struct client {
	struct sockaddr_un addr;
	socklen_t addr_len;
	uid_t uid;
};

/* Containers may share a network and repeat PIDs; hence the random part. */
static int bind_name(int fd)
{
	struct sockaddr_un addr = {.sun_family = AF_UNIX};
	uint64_t nonce;
	int len;

	if (getrandom(&nonce, sizeof(nonce), 0) < 0)
		return -1;
	len = snprintf(addr.sun_path + 1, sizeof(addr.sun_path) - 1,
		       UET_EXPORT_PREFIX "%d-%016" PRIx64, (int) getpid(),
		       nonce);
	return bind(fd, (struct sockaddr *) &addr,
		    offsetof(struct sockaddr_un, sun_path) + 1 + len);
}

int uet_export_open(int *opened)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int on = 1, error;

	*opened = fd;
	if (fd >= 0 &&
	    !setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)) &&
	    !bind_name(fd))
		return 0;
	error = -errno;
	*opened = -1;
	if (fd >= 0)
		close(fd);
	if (uet_setup_may_pass(error))
		return error;
	UET_INFO(EP_CTRL, "uet_stat will not see this process: %s",
		 strerror(-error));
	return 0;
}

static bool receive_request(int fd, struct client *client)
{
	/*
	 * With room for credentials only, the kernel drops any descriptors that
	 * a client sends.
	 */
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
	struct msghdr message = {.msg_name = &client->addr,
				 .msg_namelen = sizeof(client->addr),
				 .msg_control = control,
				 .msg_controllen = sizeof(control)};
	struct cmsghdr *cmsg;
	struct ucred cred;

	if (recvmsg(fd, &message, 0) < 0)
		return false;
	cmsg = CMSG_FIRSTHDR(&message);
	if (!cmsg || cmsg->cmsg_level != SOL_SOCKET ||
	    cmsg->cmsg_type != SCM_CREDENTIALS)
		return false;
	memcpy(&cred, CMSG_DATA(cmsg), sizeof(cred));
	client->uid = cred.uid;
	client->addr_len = message.msg_namelen;
	return true;
}

static bool send_answer(int fd, struct client *client, uint8_t code, int file)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(file))] = {0};
	struct iovec iov = {&code, sizeof(code)};
	struct msghdr message = {.msg_name = &client->addr,
				 .msg_namelen = client->addr_len,
				 .msg_iov = &iov,
				 .msg_iovlen = 1};

	if (file >= 0) {
		struct cmsghdr *cmsg = (struct cmsghdr *) control;

		*cmsg = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(file)),
					 .cmsg_level = SOL_SOCKET,
					 .cmsg_type = SCM_RIGHTS};
		memcpy(CMSG_DATA(cmsg), &file, sizeof(file));
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
	}
	return sendmsg(fd, &message, MSG_NOSIGNAL) > 0;
}

/*
 * Writes the report to memory and not to a file, since traffic waits meanwhile.
 * The caller frees `bytes`.
 */
static bool build_report(struct uet_worker *worker, char **bytes, size_t *len)
{
	FILE *out = open_memstream(bytes, len);
	bool whole;

	if (!out)
		return false;
	uet_worker_lock(worker);
	uet_list_for_each(at, &worker->feps)
		uet_report_write(out, uet_fep_of(at));
	uet_worker_unlock(worker);
	whole = !ferror(out);
	return !fclose(out) && whole && *bytes;
}

static bool send_report(struct uet_worker *worker, int fd,
			struct client *client)
{
	char *bytes = NULL;
	size_t len = 0;
	int file = build_report(worker, &bytes, &len)
			   ? memfd_create("uet-report", MFD_CLOEXEC)
			   : -1;
	bool sent = file >= 0 && write(file, bytes, len) == (ssize_t) len &&
		    send_answer(fd, client, UET_EXPORT_REPORT, file);

	if (file >= 0)
		close(file);
	free(bytes);
	return sent;
}

void uet_export_serve(struct uet_worker *worker, int fd)
{
	struct client client;

	UET_ASSERT(!uet_lock_is_held(UET_LOCK_WORKER));
	if (!receive_request(fd, &client))
		return;
	if (client.uid != geteuid() && client.uid != 0) {
		send_answer(fd, &client, UET_EXPORT_REFUSED, -1);
		return;
	}
	if (!send_report(worker, fd, &client))
		send_answer(fd, &client, UET_EXPORT_FAILED, -1);
}
