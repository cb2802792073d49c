/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds a peer's route, and the MAC address and MTU of its next hop. */
#include "net/host/hop.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "net/ip.h"

#include <linux/neighbour.h>

static bool is_ipv4(const struct uet_hops *hops)
{
	return uet_ip_is_mapped_ipv4(hops->iface->ip);
}

static void follow_device(struct uet_hops *hops)
{
	uint32_t ifindex;

	hops->ifindex =
		uet_fib_device_with(&hops->fib, hops->iface->ip, hops->ifindex);
	ifindex = htonl(hops->ifindex);
	(void) setsockopt(hops->probe_fd,
			  is_ipv4(hops) ? IPPROTO_IP : IPPROTO_IPV6,
			  is_ipv4(hops) ? IP_UNICAST_IF : IPV6_UNICAST_IF,
			  &ifindex, sizeof(ifindex));
}

int uet_hops_open(struct uet_hops *hops, const struct uet_iface *iface)
{
	union uet_sockaddr addr;
	socklen_t len = uet_sockaddr_set(&addr, iface->ip, 0);
	int ret, on = 1;

	*hops = (struct uet_hops){.iface = iface,
				  .ifindex = iface->ifindex,
				  .fib.fd = -1,
				  .probe_fd = -1};
	if (!uet_iface_has_ip(iface))
		return 0;
	ret = uet_fib_open(&hops->fib, addr.any.sa_family);
	if (ret)
		return ret;
	hops->probe_fd = socket(addr.any.sa_family,
				SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	/* A link that is down may lack its address for now. */
	if (hops->probe_fd < 0 ||
	    setsockopt(hops->probe_fd, IPPROTO_IP, IP_FREEBIND, &on,
		       sizeof(on)) ||
	    bind(hops->probe_fd, &addr.any, len))
		return -errno;
	follow_device(hops);
	return 0;
}

void uet_hops_close(struct uet_hops *hops)
{
	uet_fib_close(&hops->fib);
	if (hops->probe_fd >= 0)
		close(hops->probe_fd);
	hops->probe_fd = -1;
}

bool uet_hops_refresh(struct uet_hops *hops)
{
	if (hops->fib.fd < 0 || !uet_fib_take_change(&hops->fib))
		return false;
	follow_device(hops);
	return true;
}

/* Any packet makes the kernel resolve a neighbour, and needs no privilege. */
static void probe(const struct uet_hops *hops, const uint8_t ip[16])
{
	union uet_sockaddr addr;
	socklen_t len = uet_sockaddr_set(&addr, ip, UET_DISCARD_PORT);

	(void) syscall(SYS_sendto, hops->probe_fd, "", 0UL, 0, &addr, len);
}

/* A connected socket tells the least of the link's, route's and path's MTU. */
static uint32_t find_mtu(const struct uet_hops *hops, const uint8_t ip[16])
{
	static const struct sockaddr nobody = {.sa_family = AF_UNSPEC};
	union uet_sockaddr addr;
	socklen_t len = uet_sockaddr_set(&addr, ip, UET_DISCARD_PORT);
	uint32_t mtu = 0;

	if (syscall(SYS_connect, hops->probe_fd, &addr, len))
		return 0;
	len = sizeof(mtu);
	(void) getsockopt(hops->probe_fd,
			  is_ipv4(hops) ? IPPROTO_IP : IPPROTO_IPV6,
			  is_ipv4(hops) ? IP_MTU : IPV6_MTU, &mtu, &len);
	(void) syscall(SYS_connect, hops->probe_fd, &nobody, sizeof(nobody));
	return mtu;
}

enum uet_hop_state uet_hops_find(struct uet_hops *hops, const uint8_t ip[16],
				 struct uet_hop *hop)
{
	struct uet_fib_neighbour neighbour;
	struct uet_fib_route route;

	*hop = (struct uet_hop){0};
	memcpy(hop->mac, hops->iface->mac, sizeof(hop->mac));
	if (!uet_iface_has_ip(hops->iface) || !memcmp(ip, hops->iface->ip, 16))
		return UET_HOP_KNOWN;
	if (!hops->ifindex || !uet_fib_route(&hops->fib, hops->iface->ip, ip,
					     hops->ifindex, &route))
		return UET_HOP_NONE;
	if (route.local)
		return UET_HOP_KNOWN;
	if (route.no_carrier)
		return UET_HOP_NONE;
	neighbour = uet_fib_neighbour(&hops->fib, hops->ifindex, route.hop);
	/*
	 * Our packets bypass the kernel, so only this probe keeps its entry
	 * fresh.
	 */
	if (neighbour.state == NUD_NONE ||
	    neighbour.state & (NUD_FAILED | NUD_STALE))
		probe(hops, ip);
	if (!neighbour.resolved)
		return UET_HOP_SOUGHT;
	memcpy(hop->mac, neighbour.mac, sizeof(hop->mac));
	hop->mtu = find_mtu(hops, ip);
	return UET_HOP_KNOWN;
}
