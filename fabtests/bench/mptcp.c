/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Preloaded, it turns a program's TCP sockets into MPTCP sockets. mptcpize does
 * that too, but libfabric's tcp provider needs the second function as well.
 */
#include <dlfcn.h>
#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>

#ifndef IPPROTO_MPTCP
#define IPPROTO_MPTCP 262
#endif

#define EXPORTED __attribute__((visibility("default")))
#define NEXT(name) ((__typeof__(&(name))) dlsym(RTLD_NEXT, #name))

EXPORTED int socket(int domain, int type, int protocol)
{
	if ((domain == AF_INET || domain == AF_INET6) &&
	    (type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) == SOCK_STREAM &&
	    (!protocol || protocol == IPPROTO_TCP))
		protocol = IPPROTO_MPTCP;
	return NEXT(socket)(domain, type, protocol);
}

/* MPTCP refuses SO_REUSEADDR on an accepted socket, where it means nothing. */
EXPORTED int setsockopt(int fd, int level, int optname, const void *optval,
			socklen_t optlen)
{
	int ret = NEXT(setsockopt)(fd, level, optname, optval, optlen);

	if (ret && errno == EINVAL && level == SOL_SOCKET &&
	    optname == SO_REUSEADDR)
		return 0;
	return ret;
}
