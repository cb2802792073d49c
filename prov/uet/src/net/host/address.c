/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Asks the kernel for its addresses by netlink. getifaddrs() would not do, as
 * it hides whether an address is tentative, temporary or deprecated.
 */
#include "net/host/address.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "net/ip.h"

#include <linux/rtnetlink.h>

/* The kernel fits a dump's parts to a reader's buffer of this size or more. */
#define PART_LEN 8192

/* A list that is being read. */
struct reading {
	struct uet_env *env;
	struct uet_host_addresses list;
	size_t room; /* entries allocated */
};

static enum uet_standing standing_of(const struct ifaddrmsg *info,
				     const uint8_t ip[16])
{
	if (info->ifa_flags & IFA_F_DADFAILED)
		return UET_STANDING_DUPLICATE;
	if (uet_ip_is_link_local(ip))
		return UET_STANDING_LINK_LOCAL;
	if (info->ifa_flags & IFA_F_TENTATIVE)
		return UET_STANDING_TENTATIVE;
	if (info->ifa_flags & IFA_F_DEPRECATED)
		return UET_STANDING_DEPRECATED;
	/* On IPv4 the same bit means secondary. */
	if (info->ifa_family == AF_INET6 && info->ifa_flags & IFA_F_TEMPORARY)
		return UET_STANDING_TEMPORARY;
	return UET_STANDING_STABLE;
}

/* False unless the message describes an IP address. */
static bool parse(const struct nlmsghdr *message,
		  struct uet_host_address *address)
{
	const struct ifaddrmsg *info = NLMSG_DATA(message);
	size_t ip_len = info->ifa_family == AF_INET ? 4 : 16;
	size_t left = IFA_PAYLOAD(message);
	const uint8_t *ip = NULL;

	if (info->ifa_family != AF_INET && info->ifa_family != AF_INET6)
		return false;
	*address = (struct uet_host_address){.ifindex = info->ifa_index,
					     .prefix_len = info->ifa_prefixlen,
					     .scope = info->ifa_scope};
	for (const struct rtattr *at = IFA_RTA(info); RTA_OK(at, left);
	     at = RTA_NEXT(at, left)) {
		/* Beside IFA_LOCAL, IFA_ADDRESS is the far end of a tunnel. */
		if ((at->rta_type == IFA_LOCAL ||
		     (at->rta_type == IFA_ADDRESS && !ip)) &&
		    RTA_PAYLOAD(at) == ip_len)
			ip = RTA_DATA(at);
		else if (at->rta_type == IFA_LABEL)
			snprintf(address->label, sizeof(address->label), "%.*s",
				 (int) RTA_PAYLOAD(at),
				 (const char *) RTA_DATA(at));
	}
	if (!ip)
		return false;
	if (info->ifa_family == AF_INET)
		uet_ip_from_ipv4(address->ip, ip);
	else
		memcpy(address->ip, ip, ip_len);
	address->standing = standing_of(info, address->ip);
	return true;
}

static int add(struct reading *reading, const struct nlmsghdr *message)
{
	struct uet_host_addresses *list = &reading->list;

	if (list->count == reading->room) {
		size_t room = 2 * reading->room + 16;
		struct uet_host_address *grown = reading->env->alloc(
			reading->env, room * sizeof(*grown));

		if (!grown)
			return -ENOMEM;
		if (list->count)
			memcpy(grown, list->all, list->count * sizeof(*grown));
		uet_free(reading->env, list->all);
		list->all = grown;
		reading->room = room;
	}
	list->count += parse(message, &list->all[list->count]);
	return 0;
}

static int read_dump(struct reading *reading, int fd)
{
	_Alignas(struct nlmsghdr) uint8_t part[PART_LEN];
	int ret = 0;

	while (!ret) {
		ssize_t left = recv(fd, part, sizeof(part), 0);

		if (left <= 0)
			return left ? -errno : -EIO;
		for (const struct nlmsghdr *at = (const struct nlmsghdr *) part;
		     !ret && NLMSG_OK(at, left); at = NLMSG_NEXT(at, left)) {
			if (at->nlmsg_type == RTM_NEWADDR) {
				ret = add(reading, at);
			} else if (at->nlmsg_type == NLMSG_DONE ||
				   at->nlmsg_type == NLMSG_ERROR) {
				/* Both begin with 0 or a negative errno. */
				memcpy(&ret, NLMSG_DATA(at), sizeof(ret));
				return ret;
			}
		}
	}
	return ret;
}

static bool is_in_subnet(const struct uet_host_address *address)
{
	return address->prefix_len < uet_ip_bits(address->ip);
}

/*
 * keepalived and its like add the address that they move as a /32 or /128. So
 * one of those floats if its device also has a lasting address in a subnet.
 */
static void mark_floating(struct uet_host_addresses *list)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct uet_host_address *own = &list->all[i];

		if (own->standing != UET_STANDING_STABLE ||
		    own->scope != RT_SCOPE_UNIVERSE || !is_in_subnet(own) ||
		    uet_ip_in_subnet(own->ip, "169.254.0.0/16"))
			continue;
		for (size_t j = 0; j < list->count; j++) {
			struct uet_host_address *other = &list->all[j];

			if (other->ifindex == own->ifindex &&
			    other->standing == UET_STANDING_STABLE &&
			    uet_ip_family(other->ip) ==
				    uet_ip_family(own->ip) &&
			    !is_in_subnet(other))
				other->standing = UET_STANDING_FLOATING;
		}
	}
}

int uet_host_addresses(struct uet_env *env, struct uet_host_addresses *list)
{
	struct {
		struct nlmsghdr header;
		struct ifaddrmsg which;
	} request = {.header = {.nlmsg_len = sizeof(request),
				.nlmsg_type = RTM_GETADDR,
				.nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP}};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	struct reading reading = {.env = env};
	int ret;

	if (fd < 0)
		return -errno;
	ret = send(fd, &request, sizeof(request), 0) < 0
		      ? -errno
		      : read_dump(&reading, fd);
	close(fd);
	if (ret) {
		uet_free(env, reading.list.all);
		return ret;
	}
	mark_floating(&reading.list);
	*list = reading.list;
	return 0;
}
