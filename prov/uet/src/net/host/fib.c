/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Puts questions to the kernel by netlink and reads the answers. Notices of
 * change share the socket; only their coming matters, so they are not parsed.
 *
 * Sends and receives are direct system calls, because a thread must not be
 * cancelled under the worker's lock.
 */
#include "net/host/fib.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "net/ip.h"

#include <linux/netconf.h>
#include <linux/rtnetlink.h>

/* Notices pile up while we are idle, and one says as much as many. */
#define RCVBUF (16 * 1024)
/* Ends the reading even if notices come as fast as we read them. */
#define MAX_READS 4096
#define STRICT_RP_FILTER 1

struct question {
	struct nlmsghdr header;
	uint8_t body[128];
};

/* One datagram from the kernel, and how far it has been read. */
struct answers {
	size_t len;
	size_t at;
	_Alignas(struct nlmsghdr) uint8_t bytes[8192];
};

int uet_fib_open(struct uet_fib *fib, int family)
{
	static const int groups[][5] = {
		{RTNLGRP_IPV4_IFADDR, RTNLGRP_IPV4_ROUTE, RTNLGRP_IPV4_RULE,
		 RTNLGRP_IPV4_NETCONF, RTNLGRP_LINK},
		{RTNLGRP_IPV6_IFADDR, RTNLGRP_IPV6_ROUTE, RTNLGRP_IPV6_RULE,
		 RTNLGRP_IPV6_NETCONF, RTNLGRP_LINK}};
	struct sockaddr_nl addr = {.nl_family = AF_NETLINK};
	socklen_t len = sizeof(addr);
	int rcvbuf = RCVBUF, error;

	for (size_t i = 0; i < UET_COUNT_OF(*groups); i++)
		addr.nl_groups |= 1U << (groups[family == AF_INET6][i] - 1);
	*fib = (struct uet_fib){
		.fd = socket(AF_NETLINK,
			     SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC,
			     NETLINK_ROUTE)};
	if (fib->fd < 0 || bind(fib->fd, (struct sockaddr *) &addr, len) ||
	    getsockname(fib->fd, (struct sockaddr *) &addr, &len)) {
		error = errno;
		uet_fib_close(fib);
		return -error;
	}
	(void) setsockopt(fib->fd, SOL_SOCKET, SO_RCVBUF, &rcvbuf,
			  sizeof(rcvbuf));
	fib->port_id = addr.nl_pid;
	return 0;
}

void uet_fib_close(struct uet_fib *fib)
{
	if (fib->fd >= 0)
		close(fib->fd);
	fib->fd = -1;
}

/* False once the socket is empty. */
static bool read_datagram(struct uet_fib *fib, struct answers *answers)
{
	long len = syscall(SYS_recvfrom, fib->fd, answers->bytes,
			   sizeof(answers->bytes), 0, NULL, NULL);
	bool overflowed = len < 0 && errno == ENOBUFS;

	answers->at = 0;
	answers->len = UET_MAX(len, 0);
	fib->changed |= overflowed;
	return len > 0 || overflowed;
}

/* The next message that answers the last question, or NULL. */
static const struct nlmsghdr *next_answer(struct uet_fib *fib,
					  struct answers *answers)
{
	for (int reads = 0; reads < MAX_READS;) {
		const struct nlmsghdr *message =
			(const struct nlmsghdr *) (answers->bytes +
						   answers->at);

		if (answers->at + sizeof(*message) > answers->len) {
			if (!read_datagram(fib, answers))
				return NULL;
			reads++;
		} else if (message->nlmsg_pid != fib->port_id ||
			   !NLMSG_OK(message, answers->len - answers->at)) {
			fib->changed = true;
			answers->len = 0;
		} else {
			answers->at += NLMSG_ALIGN(message->nlmsg_len);
			if (message->nlmsg_seq == fib->sequence)
				return message;
		}
	}
	return NULL;
}

bool uet_fib_take_change(struct uet_fib *fib)
{
	struct answers answers;
	bool changed;

	answers.at = answers.len = 0;
	while (next_answer(fib, &answers))
		;
	changed = fib->changed;
	fib->changed = false;
	return changed;
}

static void append(struct question *question, const void *bytes, size_t len)
{
	memcpy(question->body + question->header.nlmsg_len - NLMSG_HDRLEN,
	       bytes, len);
	question->header.nlmsg_len += NLMSG_ALIGN(len);
}

static void begin(struct question *question, uint16_t type, const void *header,
		  size_t len)
{
	*question = (struct question){.header = {.nlmsg_len = NLMSG_HDRLEN,
						 .nlmsg_type = type,
						 .nlmsg_flags = NLM_F_REQUEST}};
	append(question, header, len);
}

static void put(struct question *question, uint16_t type, const void *value,
		size_t len)
{
	struct rtattr attribute = {RTA_LENGTH(len), type};

	append(question, &attribute, sizeof(attribute));
	append(question, value, len);
}

static size_t ip_len(const uint8_t ip[16])
{
	return uet_ip_is_mapped_ipv4(ip) ? 4 : 16;
}

static void put_ip(struct question *question, uint16_t type,
		   const uint8_t ip[16])
{
	put(question, type, ip + 16 - ip_len(ip), ip_len(ip));
}

/* Returns the first answer, or NULL if that is not of the given type. */
static const struct nlmsghdr *ask(struct uet_fib *fib,
				  struct question *question, uint16_t type,
				  struct answers *answers)
{
	const struct nlmsghdr *answer = NULL;

	answers->at = answers->len = 0;
	/* Notices can crowd the answer out; looking for it clears them. */
	for (int tries = 0; tries < 3 && !answer; tries++) {
		question->header.nlmsg_seq = ++fib->sequence;
		(void) syscall(SYS_sendto, fib->fd, question,
			       (size_t) question->header.nlmsg_len, 0, NULL, 0);
		answer = next_answer(fib, answers);
	}
	/* What is concluded from no answer must not be kept. */
	fib->changed |= !answer;
	fib->only_dumps |=
		question->header.nlmsg_type == RTM_GETNEIGH && answer &&
		answer->nlmsg_type == NLMSG_ERROR &&
		((const struct nlmsgerr *) NLMSG_DATA(answer))->error ==
			-EOPNOTSUPP;
	return answer && answer->nlmsg_type == type ? answer : NULL;
}

static const struct rtattr *find(const struct nlmsghdr *message,
				 size_t header_len, uint16_t type)
{
	const struct rtattr *attribute =
		(const struct rtattr *) ((const uint8_t *) message +
					 NLMSG_SPACE(header_len));
	int left = (int) (message->nlmsg_len - NLMSG_SPACE(header_len));

	for (; RTA_OK(attribute, left); attribute = RTA_NEXT(attribute, left))
		if (attribute->rta_type == type)
			return attribute;
	return NULL;
}

/* 0 if it is absent. */
static uint32_t get_u32(const struct nlmsghdr *message, size_t header_len,
			uint16_t type)
{
	const struct rtattr *attribute = find(message, header_len, type);
	uint32_t value = 0;

	if (attribute && RTA_PAYLOAD(attribute) == sizeof(value))
		memcpy(&value, RTA_DATA(attribute), sizeof(value));
	return value;
}

/* Reads the address that follows `skip` bytes, if there is one. */
static void get_ip(const struct rtattr *attribute, size_t skip, uint8_t ip[16])
{
	if (attribute && RTA_PAYLOAD(attribute) == skip + 4)
		uet_ip_from_ipv4(ip, (uint8_t *) RTA_DATA(attribute) + skip);
	else if (attribute && RTA_PAYLOAD(attribute) == skip + 16)
		memcpy(ip, (uint8_t *) RTA_DATA(attribute) + skip, 16);
}

static void read_outcome(const struct nlmsghdr *answer,
			 struct uet_fib_route *route)
{
	const struct rtmsg *header = NLMSG_DATA(answer);

	route->local = header->rtm_type == RTN_LOCAL;
	route->ifindex = get_u32(answer, sizeof(*header), RTA_OIF);
	get_ip(find(answer, sizeof(*header), RTA_GATEWAY), 0, route->hop);
	/* An IPv6 gateway for IPv4, as unnumbered BGP installs. */
	get_ip(find(answer, sizeof(*header), RTA_VIA), sizeof(struct rtvia),
	       route->hop);
}

static void read_entry(const struct nlmsghdr *answer,
		       struct uet_fib_route *route)
{
	const struct rtmsg *header = NLMSG_DATA(answer);

	route->table = get_u32(answer, sizeof(*header), RTA_TABLE);
	route->metric = get_u32(answer, sizeof(*header), RTA_PRIORITY);
	route->prefix_len = header->rtm_dst_len;
	route->entry_ifindex = get_u32(answer, sizeof(*header), RTA_OIF);
	route->multipath = !route->entry_ifindex;
	route->no_carrier = header->rtm_flags & RTNH_F_LINKDOWN;
}

bool uet_fib_route(struct uet_fib *fib, const uint8_t *from,
		   const uint8_t to[16], uint32_t ifindex,
		   struct uet_fib_route *route)
{
	struct rtmsg header = {.rtm_family = uet_ip_family(to),
			       .rtm_dst_len = 8 * ip_len(to),
			       .rtm_src_len = from ? 8 * ip_len(to) : 0};
	const struct nlmsghdr *answer;
	uint8_t protocol = IPPROTO_UDP;
	struct question question;
	struct answers answers;

	*route = (struct uet_fib_route){0};
	memcpy(route->hop, to, sizeof(route->hop));
	begin(&question, RTM_GETROUTE, &header, sizeof(header));
	put_ip(&question, RTA_DST, to);
	if (from)
		put_ip(&question, RTA_SRC, from);
	put(&question, RTA_OIF, &ifindex, sizeof(ifindex));
	put(&question, RTA_IP_PROTO, &protocol, sizeof(protocol));
	answer = ask(fib, &question, RTM_NEWROUTE, &answers);
	if (!answer)
		return false;
	read_outcome(answer, route);
	/* For IPv6, the device is only a preference. */
	if (ifindex && !route->local && route->ifindex != ifindex)
		return false;

	/*
	 * Given a device, IPv4 takes any address without a route to be on its
	 * link. Only the question for the matching entry fails then.
	 */
	header.rtm_flags = RTM_F_FIB_MATCH | RTM_F_LOOKUP_TABLE;
	memcpy(question.body, &header, sizeof(header));
	answer = ask(fib, &question, RTM_NEWROUTE, &answers);
	if (answer)
		read_entry(answer, route);
	return answer;
}

uint32_t uet_fib_device_with(struct uet_fib *fib, const uint8_t ip[16],
			     uint32_t likely)
{
	struct uet_fib_route route;

	if ((uet_fib_route(fib, NULL, ip, likely, &route) && route.local) ||
	    (uet_fib_route(fib, NULL, ip, 0, &route) && route.local))
		return route.entry_ifindex;
	return 0;
}

static uint32_t rp_filter(struct uet_fib *fib, int32_t ifindex)
{
	struct netconfmsg header = {.ncm_family = AF_INET};
	const struct nlmsghdr *answer;
	struct question question;
	struct answers answers;

	begin(&question, RTM_GETNETCONF, &header, sizeof(header));
	put(&question, NETCONFA_IFINDEX, &ifindex, sizeof(ifindex));
	answer = ask(fib, &question, RTM_NEWNETCONF, &answers);
	return answer ? get_u32(answer, sizeof(header), NETCONFA_RP_FILTER) : 0;
}

bool uet_fib_filters_strictly(struct uet_fib *fib, uint32_t ifindex)
{
	uint32_t all = rp_filter(fib, NETCONFA_IFINDEX_ALL);
	uint32_t own = rp_filter(fib, (int32_t) ifindex);

	return UET_MAX(all, own) == STRICT_RP_FILTER;
}

static uint16_t neighbour_state(const struct nlmsghdr *answer)
{
	return ((const struct ndmsg *) NLMSG_DATA(answer))->ndm_state;
}

static struct uet_fib_neighbour read_neighbour(const struct nlmsghdr *answer)
{
	const struct rtattr *mac =
		find(answer, sizeof(struct ndmsg), NDA_LLADDR);
	struct uet_fib_neighbour neighbour = {.state = neighbour_state(answer)};

	neighbour.resolved = neighbour.state & ~(NUD_INCOMPLETE | NUD_FAILED);
	if (mac && RTA_PAYLOAD(mac) == sizeof(neighbour.mac))
		memcpy(neighbour.mac, RTA_DATA(mac), sizeof(neighbour.mac));
	return neighbour;
}

/* The first of the family's neighbours. The caller reads them to the end. */
static const struct nlmsghdr *dump_neighbours(struct uet_fib *fib, int family,
					      struct answers *answers)
{
	struct ndmsg header = {.ndm_family = family};
	struct question question;

	begin(&question, RTM_GETNEIGH, &header, sizeof(header));
	question.header.nlmsg_flags |= NLM_F_DUMP;
	return ask(fib, &question, RTM_NEWNEIGH, answers);
}

static struct uet_fib_neighbour
search_neighbours(struct uet_fib *fib, uint32_t ifindex, const uint8_t ip[16])
{
	struct uet_fib_neighbour neighbour = {0};
	const struct nlmsghdr *answer;
	struct answers answers;

	for (answer = dump_neighbours(fib, uet_ip_family(ip), &answers);
	     answer && answer->nlmsg_type == RTM_NEWNEIGH;
	     answer = next_answer(fib, &answers)) {
		const struct ndmsg *header = NLMSG_DATA(answer);
		uint8_t found[16] = {0};

		get_ip(find(answer, sizeof(*header), NDA_DST), 0, found);
		if (header->ndm_ifindex == (int) ifindex &&
		    !memcmp(found, ip, sizeof(found)))
			neighbour = read_neighbour(answer);
	}
	return neighbour;
}

struct uet_fib_neighbour
uet_fib_neighbour(struct uet_fib *fib, uint32_t ifindex, const uint8_t ip[16])
{
	struct ndmsg header = {.ndm_family = uet_ip_family(ip),
			       .ndm_ifindex = (int) ifindex};
	const struct nlmsghdr *answer = NULL;
	struct question question;
	struct answers answers;

	begin(&question, RTM_GETNEIGH, &header, sizeof(header));
	put_ip(&question, NDA_DST, ip);
	if (!fib->only_dumps)
		answer = ask(fib, &question, RTM_NEWNEIGH, &answers);
	if (fib->only_dumps)
		return search_neighbours(fib, ifindex, ip);
	return answer ? read_neighbour(answer) : (struct uet_fib_neighbour){0};
}

uint64_t uet_fib_neighbour_bit(const uint8_t ip[16])
{
	struct uet_net_addr addr = {0};

	memcpy(addr.ip, ip, sizeof(addr.ip));
	return UINT64_C(1) << uet_net_addr_hash(&addr, 0) % 64;
}

uint64_t uet_fib_awaited_neighbours(struct uet_fib *fib)
{
	const struct nlmsghdr *answer;
	struct answers answers;
	uint64_t awaited = 0;

	for (answer = dump_neighbours(fib, AF_UNSPEC, &answers);
	     answer && answer->nlmsg_type == RTM_NEWNEIGH;
	     answer = next_answer(fib, &answers)) {
		uint8_t ip[16] = {0};

		if (!(neighbour_state(answer) & NUD_INCOMPLETE))
			continue;
		get_ip(find(answer, sizeof(struct ndmsg), NDA_DST), 0, ip);
		awaited |= uet_fib_neighbour_bit(ip);
	}
	return awaited;
}
