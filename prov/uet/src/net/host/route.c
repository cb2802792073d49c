/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Asks the kernel for a route by connecting a UDP socket, which picks a source
 * address and sends nothing.
 */
#include "net/host/route.h"

#include <unistd.h>

#include "net/ip.h"

bool uet_route_source(const uint8_t to[16], uint8_t from[16])
{
	union uet_sockaddr addr;
	socklen_t len = uet_sockaddr_set(&addr, to, UET_UDP_PORT);
	int fd = socket(addr.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool routed;

	if (fd < 0)
		return false;
	routed = !connect(fd, &addr.any, len) &&
		 !getsockname(fd, &addr.any, &len);
	close(fd);
	uet_sockaddr_get(&addr, from);
	return routed;
}
