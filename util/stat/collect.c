/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finding the processes that use the provider, and asking them. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "runtime/export.h"
#include "runtime/system.h"
#include "stat/stat.h"

#define SOCKET_LIST "/proc/net/unix"
/* Asked at once, so that stopped processes share one time-out. */
#define BATCH 128
#define MAX_REPORT_LEN (1024 * UET_MIB)

struct batch {
	struct uet_sample *sample;
	pid_t wanted;
	uint64_t timeout_ns;
	bool complete;
	size_t count;
	struct pollfd sockets[BATCH];
	pid_t pids[BATCH]; /* as they call themselves */
};

struct answer {
	uint8_t code;
	struct ucred sender;
	int file;
};

static bool is_ours(uid_t uid)
{
	return !geteuid() || uid == geteuid();
}

static void miss(struct batch *batch, pid_t pid, const char *why)
{
	struct stat status;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", (int) pid);
	if (batch->wanted ? pid != batch->wanted
			  : !stat(path, &status) && !is_ours(status.st_uid))
		return;
	uet_tool_error(&uet_stat_tool, "process %d %s", (int) pid, why);
	batch->complete = false;
}

static void ask(struct batch *batch, const char *name)
{
	struct sockaddr_un addr = {.sun_family = AF_UNIX};
	size_t len = UET_MIN(strcspn(name, "\n"), sizeof(addr.sun_path) - 1);
	pid_t pid = (pid_t) strtol(name + strlen(UET_EXPORT_PREFIX), NULL, 10);
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	int on = 1;

	memcpy(addr.sun_path + 1, name, len);
	/* SO_PASSCRED also gives the socket a name to be answered at. */
	if (fd >= 0 &&
	    !setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)) &&
	    !connect(fd, (struct sockaddr *) &addr,
		     offsetof(struct sockaddr_un, sun_path) + 1 + len) &&
	    send(fd, "?", 1, 0) > 0) {
		batch->pids[batch->count] = pid;
		batch->sockets[batch->count++] =
			(struct pollfd){.fd = fd, .events = POLLIN};
		return;
	}
	if (errno == EAGAIN)
		miss(batch, pid, "does not answer; is it stopped?");
	else if (errno != ECONNREFUSED) /* It has just ended. */
		miss(batch, pid, strerror(errno));
	if (fd >= 0)
		close(fd);
}

static bool receive(int fd, struct answer *answer)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred)) +
					      CMSG_SPACE(sizeof(int))];
	struct iovec iov = {&answer->code, sizeof(answer->code)};
	/* CMSG_LEN, or the padding would let a second descriptor in. */
	struct msghdr message = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = CMSG_SPACE(sizeof(struct ucred)) +
				  CMSG_LEN(sizeof(int)),
	};

	*answer = (struct answer){UET_EXPORT_FAILED, {.uid = (uid_t) -1}, -1};
	if (recvmsg(fd, &message, 0) < 0)
		return false;
	for (struct cmsghdr *cmsg = CMSG_FIRSTHDR(&message); cmsg;
	     cmsg = CMSG_NXTHDR(&message, cmsg)) {
		if (cmsg->cmsg_type == SCM_RIGHTS)
			memcpy(&answer->file, CMSG_DATA(cmsg), sizeof(int));
		else if (cmsg->cmsg_type == SCM_CREDENTIALS)
			memcpy(&answer->sender, CMSG_DATA(cmsg),
			       sizeof(answer->sender));
	}
	return true;
}

static bool read_report(struct uet_sample *sample, pid_t pid, int file)
{
	struct stat status;
	uint8_t *bytes;
	ssize_t len;

	if (fstat(file, &status) || !S_ISREG(status.st_mode) ||
	    (size_t) status.st_size > MAX_REPORT_LEN)
		return false;
	bytes = uet_tool_calloc(&uet_stat_tool, status.st_size, 1);
	len = pread(file, bytes, status.st_size, 0);
	if (len >= 0)
		uet_sample_add(sample, pid, (struct uet_net_piece){bytes, len});
	free(bytes);
	return len >= 0;
}

static void take_answer(struct batch *batch, size_t index)
{
	struct answer answer;
	pid_t pid;

	if (!receive(batch->sockets[index].fd, &answer))
		return;
	/* The kernel gives its PID as we see it, if we can see it. */
	pid = answer.sender.pid ? answer.sender.pid : batch->pids[index];
	if (answer.code == UET_EXPORT_REFUSED || !is_ours(answer.sender.uid)) {
		if (batch->wanted)
			miss(batch, pid, "belongs to another user");
		else
			batch->sample->hidden_count++;
	} else if (!batch->wanted || pid == batch->wanted) {
		if (answer.code != UET_EXPORT_REPORT ||
		    !read_report(batch->sample, pid, answer.file))
			miss(batch, pid, "gave no report; see its `ulimit -n`");
	}
	if (answer.file >= 0)
		close(answer.file);
}

/* A process that ended with our request unread is no fault. */
static bool has_ended(int fd)
{
	return send(fd, "?", 1, 0) < 0 && errno == ECONNREFUSED;
}

static void finish_batch(struct batch *batch)
{
	uint64_t until_ns = uet_system_now_ns() + batch->timeout_ns;
	size_t waiting = batch->count;
	uint64_t now_ns;

	while (waiting && (now_ns = uet_system_now_ns()) < until_ns) {
		poll(batch->sockets, batch->count,
		     (int) uet_div_up(until_ns - now_ns, UET_MS));
		for (size_t i = 0; i < batch->count; i++) {
			if (batch->sockets[i].fd < 0 ||
			    !batch->sockets[i].revents)
				continue;
			take_answer(batch, i);
			close(batch->sockets[i].fd);
			batch->sockets[i].fd = -1;
			waiting--;
		}
	}
	for (size_t i = 0; i < batch->count; i++) {
		if (batch->sockets[i].fd < 0)
			continue;
		if (!has_ended(batch->sockets[i].fd))
			miss(batch, batch->pids[i],
			     "does not answer; is it stopped?");
		close(batch->sockets[i].fd);
	}
	batch->count = 0;
}

/* Read whole: the list shifts under a reader whose own sockets join it. */
static char *read_socket_list(void)
{
	FILE *file = fopen(SOCKET_LIST, "r");
	char *text = NULL;
	size_t size = 0;

	if (!file) {
		uet_tool_error(&uet_stat_tool, SOCKET_LIST ": %s",
			       strerror(errno));
		return NULL;
	}
	if (getdelim(&text, &size, '\0', file) < 0) {
		uet_tool_error(&uet_stat_tool, "cannot read " SOCKET_LIST);
		free(text);
		text = NULL;
	}
	fclose(file);
	return text;
}

/* `start` is how their names begin in the list. */
static void ask_all(struct batch *batch, const char *list, const char *start)
{
	for (const char *at = list; (at = strstr(at, start)); at++) {
		ask(batch, at + strlen(" @"));
		if (batch->count == BATCH)
			finish_batch(batch);
	}
	finish_batch(batch);
}

bool uet_sample_collect(struct uet_sample *sample, pid_t pid,
			uint64_t timeout_ns)
{
	struct batch batch = {sample, pid, timeout_ns, .complete = true};
	char *list = read_socket_list();
	char start[48];

	*sample = (struct uet_sample){.taken_ns = uet_system_now_ns()};
	if (!list)
		return false;
	snprintf(start, sizeof(start), " @" UET_EXPORT_PREFIX "%d-", (int) pid);
	if (pid)
		ask_all(&batch, list, start);
	/* In a container, a process knows itself by another number. */
	if (batch.complete && !sample->fep_count)
		ask_all(&batch, list, " @" UET_EXPORT_PREFIX);
	free(list);
	if (pid && batch.complete && !sample->fep_count)
		miss(&batch, pid, "has no uet endpoint in this network");
	return batch.complete;
}
