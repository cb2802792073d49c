/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Asks the kernel by netlink for a peer's route and for the MAC address of its
 * next hop.
 */
#include "net/host/hop.h"

#include <errno.h>
#include <unistd.h>

#include "net/ip.h"

#include <libmnl/libmnl.h>
#include <linux/neighbour.h>
#include <linux/rtnetlink.h>

#define NUD_HAS_ADDRESS                                                      \
	(NUD_PERMANENT | NUD_NOARP | NUD_REACHABLE | NUD_STALE | NUD_DELAY | \
	 NUD_PROBE)

struct exchange {
	_Alignas(struct nlmsghdr) char bytes[2048];
};

/* An address as netlink carries it. */
struct raw_ip {
	uint8_t family;
	uint8_t len;
	uint8_t bytes[16];
};

static struct raw_ip to_raw(const uint8_t ip[16])
{
	struct raw_ip raw = {.family = uet_ip_family(ip)};

	raw.len = raw.family == AF_INET ? 4 : 16;
	memcpy(raw.bytes, ip + 16 - raw.len, raw.len);
	return raw;
}

int uet_hops_open(struct uet_hops *hops, const struct uet_iface *iface)
{
	union uet_sockaddr addr;
	socklen_t len = uet_sockaddr_set(&addr, iface->ip, 0);
	bool ipv4 = addr.any.sa_family == AF_INET;
	uint32_t ifindex = htonl(iface->ifindex);

	*hops = (struct uet_hops){.iface = iface, .probe_fd = -1};
	if (iface->infiniband)
		return 0;
	hops->netlink =
		mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (!hops->netlink)
		return -errno;
	hops->probe_fd = socket(addr.any.sa_family,
				SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (hops->probe_fd < 0 || bind(hops->probe_fd, &addr.any, len) ||
	    setsockopt(hops->probe_fd, ipv4 ? IPPROTO_IP : IPPROTO_IPV6,
		       ipv4 ? IP_UNICAST_IF : IPV6_UNICAST_IF, &ifindex,
		       sizeof(ifindex)))
		return -errno;
	return 0;
}

void uet_hops_close(struct uet_hops *hops)
{
	if (hops->netlink)
		mnl_socket_close(hops->netlink);
	if (hops->probe_fd >= 0)
		close(hops->probe_fd);
}

void uet_hops_forget(struct uet_hops *hops)
{
	if (!hops->netlink)
		return;
	close(mnl_socket_get_fd(hops->netlink));
	close(hops->probe_fd);
}

static struct nlmsghdr *begin(struct uet_hops *hops, struct exchange *exchange,
			      uint16_t type)
{
	struct nlmsghdr *message = mnl_nlmsg_put_header(exchange->bytes);

	message->nlmsg_type = type;
	message->nlmsg_flags = NLM_F_REQUEST;
	message->nlmsg_seq = ++hops->sequence;
	return message;
}

/*
 * Sends a request and overwrites it with the answer. The kernel answers during
 * the send, so this never waits.
 */
static bool ask(struct uet_hops *hops, struct nlmsghdr *message,
		uint16_t answer)
{
	ssize_t len;

	if (mnl_socket_sendto(hops->netlink, message, message->nlmsg_len) < 0)
		return false;
	do
		len = mnl_socket_recvfrom(hops->netlink, message,
					  sizeof(struct exchange));
	while (len > 0 && message->nlmsg_seq != hops->sequence);
	return len > 0 && mnl_nlmsg_ok(message, (int) len) &&
	       message->nlmsg_type == answer;
}

static const struct nlattr *attribute(const struct nlmsghdr *message,
				      size_t header_len, uint16_t type)
{
	const char *end = mnl_nlmsg_get_payload_tail(message);

	for (const struct nlattr *attr =
		     mnl_nlmsg_get_payload_offset(message, header_len);
	     mnl_attr_ok(attr, (int) (end - (const char *) attr));
	     attr = mnl_attr_next(attr))
		if (mnl_attr_get_type(attr) == type)
			return attr;
	return NULL;
}

/* Replaces `to` by its gateway, if it has one. Returns the route's type. */
static int find_route(struct uet_hops *hops, struct raw_ip *to)
{
	struct raw_ip from = to_raw(hops->iface->ip);
	struct exchange exchange = {0};
	struct nlmsghdr *message = begin(hops, &exchange, RTM_GETROUTE);
	struct rtmsg *route =
		mnl_nlmsg_put_extra_header(message, sizeof(*route));
	const struct nlattr *gateway, *via;

	route->rtm_family = to->family;
	route->rtm_dst_len = route->rtm_src_len = 8 * to->len;
	mnl_attr_put(message, RTA_DST, to->len, to->bytes);
	mnl_attr_put(message, RTA_SRC, from.len, from.bytes);
	mnl_attr_put_u32(message, RTA_OIF, hops->iface->ifindex);
	if (!ask(hops, message, RTM_NEWROUTE))
		return RTN_UNREACHABLE;

	gateway = attribute(message, sizeof(*route), RTA_GATEWAY);
	if (gateway && mnl_attr_get_payload_len(gateway) == to->len)
		memcpy(to->bytes, mnl_attr_get_payload(gateway), to->len);
	/* An IPv6 gateway for IPv4, as unnumbered BGP installs. */
	via = attribute(message, sizeof(*route), RTA_VIA);
	if (via && mnl_attr_get_payload_len(via) == sizeof(struct rtvia) + 16)
		*to = to_raw(((const struct rtvia *) mnl_attr_get_payload(via))
				     ->rtvia_addr);
	return route->rtm_type;
}

/* Returns the neighbour's state. */
static uint16_t find_neighbour(struct uet_hops *hops, const struct raw_ip *ip,
			       uint8_t mac[6])
{
	struct exchange exchange = {0};
	struct nlmsghdr *message = begin(hops, &exchange, RTM_GETNEIGH);
	struct ndmsg *neighbour =
		mnl_nlmsg_put_extra_header(message, sizeof(*neighbour));
	const struct nlattr *address;

	neighbour->ndm_family = ip->family;
	neighbour->ndm_ifindex = (int) hops->iface->ifindex;
	mnl_attr_put(message, NDA_DST, ip->len, ip->bytes);
	if (!ask(hops, message, RTM_NEWNEIGH))
		return NUD_NONE;
	address = attribute(message, sizeof(*neighbour), NDA_LLADDR);
	if (address && mnl_attr_get_payload_len(address) == 6)
		memcpy(mac, mnl_attr_get_payload(address), 6);
	return neighbour->ndm_state;
}

/* Any packet makes the kernel resolve a neighbour, and needs no privilege. */
static void probe(const struct uet_hops *hops, const uint8_t ip[16])
{
	union uet_sockaddr addr;
	socklen_t len = uet_sockaddr_set(&addr, ip, UET_DISCARD_PORT);

	(void) sendto(hops->probe_fd, "", 0, 0, &addr.any, len);
}

bool uet_hops_find(struct uet_hops *hops, const uint8_t ip[16], uint8_t mac[6])
{
	struct raw_ip hop = to_raw(ip);
	uint16_t state;
	int type;

	memcpy(mac, hops->iface->mac, 6);
	if (hops->iface->infiniband || !memcmp(ip, hops->iface->ip, 16))
		return true;
	type = find_route(hops, &hop);
	if (type != RTN_UNICAST)
		return type == RTN_LOCAL;
	state = find_neighbour(hops, &hop, mac);
	/*
	 * Our packets bypass the kernel, so only this probe keeps its entry
	 * fresh.
	 */
	if (state == NUD_NONE || state & (NUD_FAILED | NUD_STALE))
		probe(hops, ip);
	return state & NUD_HAS_ADDRESS;
}
