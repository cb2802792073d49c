/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The TCP connection over which client and server set up a run. */
#include "perf/oob.h"

#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_MESSAGE_BYTES (8U << 20)
#define RETRY_MS 20

static struct addrinfo *resolve(const char *host, uint64_t port)
{
	struct addrinfo hints = {.ai_socktype = SOCK_STREAM,
				 .ai_flags = AI_PASSIVE};
	struct addrinfo *list;
	char service[24];
	int ret;

	snprintf(service, sizeof(service), "%" PRIu64, port);
	ret = getaddrinfo(host, service, &hints, &list);
	if (ret)
		perf_fail("cannot resolve '%s': %s", host ? host : "*",
			  gai_strerror(ret));
	return list;
}

/* The time-out bounds connect() and accept() as well. */
static void configure(int fd, uint64_t timeout_ns)
{
	struct timeval timeout = {
		.tv_sec = (time_t) (timeout_ns / UET_SEC),
		.tv_usec = (suseconds_t) (timeout_ns % UET_SEC / 1000),
	};
	int on = 1;

	if (fd < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout,
		       sizeof(timeout)) ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout,
		       sizeof(timeout)) ||
	    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)))
		perf_fail("cannot make a TCP socket: %s", strerror(errno));
}

int perf_oob_connect(const struct perf_options *options)
{
	struct addrinfo *list = resolve(options->host, options->port);
	uint64_t deadline_ns = perf_now_ns() + options->wait_ns;
	int error = 0;

	do {
		for (struct addrinfo *to = list; to; to = to->ai_next) {
			int fd = socket(to->ai_family, SOCK_STREAM, 0);

			if (fd < 0 && errno == EAFNOSUPPORT)
				continue;
			configure(fd, options->timeout_ns);
			if (!connect(fd, to->ai_addr, to->ai_addrlen)) {
				freeaddrinfo(list);
				return fd;
			}
			error = errno == EINPROGRESS ? ETIMEDOUT : errno;
			close(fd);
		}
		poll(NULL, 0, RETRY_MS);
	} while (perf_now_ns() < deadline_ns);
	perf_fail("no server at %s, port %" PRIu64 ": %s", options->host,
		  options->port, strerror(error));
}

void perf_oob_accept(const struct perf_options *options, int *sockets)
{
	struct addrinfo *at = resolve(options->bind, options->port);
	int listener = socket(at->ai_family, SOCK_STREAM, 0);

	configure(listener, options->wait_ns);
	if (bind(listener, at->ai_addr, at->ai_addrlen) ||
	    listen(listener, PERF_MAX_CLIENTS))
		perf_fail("cannot listen on port %" PRIu64 ": %s",
			  options->port, strerror(errno));
	freeaddrinfo(at);
	for (uint64_t i = 0; i < options->clients; i++) {
		sockets[i] = accept(listener, NULL, NULL);
		if (sockets[i] < 0)
			perf_fail("%" PRIu64 " of %" PRIu64 " clients came: %s",
				  i, options->clients,
				  errno == EAGAIN ? "the time of --wait ran out"
						  : strerror(errno));
		configure(sockets[i], options->timeout_ns);
	}
	close(listener);
}

void perf_oob_fail_closed(void)
{
	perf_fail("the peer ended the run; its own output says why");
}

static _Noreturn void fail_connection(int error)
{
	if (error == ECONNRESET || error == EPIPE)
		perf_oob_fail_closed();
	perf_fail("the set-up connection failed: %s",
		  strerror(error == EAGAIN ? ETIMEDOUT : error));
}

static void send_all(int fd, const void *data, size_t bytes, int flags)
{
	for (size_t done = 0; done < bytes;) {
		ssize_t sent = send(fd, (const char *) data + done,
				    bytes - done, flags | MSG_NOSIGNAL);

		if (sent < 0 && errno != EINTR)
			fail_connection(errno);
		done += sent > 0 ? (size_t) sent : 0;
	}
}

static bool receive_all(int fd, void *data, size_t bytes)
{
	for (size_t done = 0; done < bytes;) {
		ssize_t got = recv(fd, (char *) data + done, bytes - done, 0);

		if (got == 0)
			return false;
		if (got < 0 && errno != EINTR)
			fail_connection(errno);
		done += got > 0 ? (size_t) got : 0;
	}
	return true;
}

void perf_oob_send(int fd, const json_t *message)
{
	char *text = json_dumps(message, JSON_COMPACT);
	uint32_t length;

	if (!text)
		perf_fail("out of memory");
	length = htonl((uint32_t) strlen(text));
	send_all(fd, &length, sizeof(length), MSG_MORE);
	send_all(fd, text, strlen(text), 0);
	free(text);
}

json_t *perf_oob_receive(int fd)
{
	json_t *message = NULL;
	uint32_t length;

	if (!receive_all(fd, &length, sizeof(length)))
		return NULL;
	length = ntohl(length);
	if (length <= MAX_MESSAGE_BYTES) {
		char *text = perf_alloc(length, 1);

		if (receive_all(fd, text, length))
			message = json_loadb(text, length, 0, NULL);
		free(text);
	}
	if (!json_is_object(message))
		perf_fail("the peer does not speak uet_perf's protocol");
	return message;
}

static bool has_event(int fd, short events)
{
	struct pollfd watch = {.fd = fd, .events = events};

	return poll(&watch, 1, 0) > 0;
}

bool perf_oob_readable(int fd)
{
	return has_event(fd, POLLIN);
}

bool perf_oob_closed(int fd)
{
	return has_event(fd, POLLRDHUP);
}

void perf_oob_local_host(int fd, char *host, size_t size)
{
	struct sockaddr_storage address;
	socklen_t length = sizeof(address);

	if (getsockname(fd, (struct sockaddr *) &address, &length) ||
	    getnameinfo((struct sockaddr *) &address, length, host,
			(socklen_t) size, NULL, 0, NI_NUMERICHOST))
		perf_fail("cannot tell this host's address");
}
