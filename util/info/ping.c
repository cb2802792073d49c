/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens the links of the path test, and sends and receives its packets. */
#include "info/ping.h"

#include <poll.h>

#include "net/host/further.h"
#include "runtime/system.h"
#include "wire/bytes.h"

/* Its first byte is no valid PDS type, so a FEP drops it. */
static const uint8_t magic[8] = {0, 'u', 'e', 't', 'i', 'n', 'f', '1'};

enum {
	AT_KIND = 8,
	AT_ANSWER = 9,
	AT_ENTROPY = 10,
	AT_NUMBER = 12,
	AT_TOKEN = 16,
};

/* Within each entry of a list of NICs, which starts with the address. */
enum {
	AT_NIC_SLOT = 16,
	AT_NIC_NAME = 20,
	AT_NIC_LINK_UP = 36,
};

static bool add_link(struct uet_ping_links *links, struct uet_host *host,
		     const struct uet_net_config *config)
{
	struct uet_ping_link *link = &links->at[links->count];
	const struct uet_iface *iface = &config->iface;
	int error = uet_net_open(&host->env, config, &link->net);

	if (error) {
		uet_tool_error(&uet_info_tool, "%s", uet_host_why(host, error));
		return false;
	}
	link->host = host;
	link->ip_overhead =
		UET_UDP_HDR_LEN + (uet_ip_family(iface->ip) == AF_INET
					   ? UET_IPV4_HDR_LEN
					   : UET_IPV6_HDR_LEN);
	link->nic.addr = link->net->addr;
	link->nic.link_up = iface->link_up;
	snprintf(link->nic.name, sizeof(link->nic.name), "%s", iface->netdev);
	links->count++;
	return true;
}

bool uet_ping_links_open(struct uet_ping_links *links, struct uet_host *host,
			 const struct uet_iface *home, const uint32_t *slot)
{
	struct uet_iface_query query = uet_host_query(host);
	struct uet_further further;
	struct uet_net_config config;
	int error;

	query.backend = UET_BACKEND_SOCKET;
	error = uet_further_find(&host->env, &query, home,
				 uet_host_max_rails(host), &further);
	if (error) {
		uet_tool_error(&uet_info_tool, "%s", uet_host_why(host, error));
		return false;
	}
	uet_params_net_config(&host->params.fep, home, &config);
	config.backend = UET_BACKEND_SOCKET;
	config.sharers = 1 + further.count;
	config.fixed_slot = slot;
	config.slot = slot ? *slot : 0;
	if (!add_link(links, host, &config))
		return false;

	/* As in a job, these keep to their own NIC and take no server's port.
	 */
	config.fixed_slot = false;
	config.further = config.client = true;
	for (uint32_t i = 0; i < further.count; i++) {
		config.iface = further.ifaces[i];
		if (!add_link(links, host, &config)) {
			uet_ping_links_close(links);
			return false;
		}
	}
	return true;
}

void uet_ping_links_close(struct uet_ping_links *links)
{
	while (links->count) {
		struct uet_net *net = links->at[--links->count].net;

		net->ops->close(net);
	}
}

static size_t nic_count(const struct uet_ping *probe)
{
	return probe->kind == UET_PING_NICS && probe->answer ? probe->number
							     : 0;
}

static void build_nic(uint8_t *bytes, const struct uet_ping_nic *nic)
{
	memcpy(bytes, nic->addr.ip, sizeof(nic->addr.ip));
	uet_put_be32(bytes + AT_NIC_SLOT, nic->addr.slot);
	memcpy(bytes + AT_NIC_NAME, nic->name, sizeof(nic->name));
	bytes[AT_NIC_LINK_UP] = nic->link_up;
}

static void parse_nic(struct uet_ping_nic *nic, const uint8_t *bytes)
{
	memcpy(nic->addr.ip, bytes, sizeof(nic->addr.ip));
	nic->addr.slot = (uint16_t) uet_get_be32(bytes + AT_NIC_SLOT);
	memcpy(nic->name, bytes + AT_NIC_NAME, sizeof(nic->name));
	nic->name[sizeof(nic->name) - 1] = '\0';
	nic->link_up = bytes[AT_NIC_LINK_UP];
}

static bool has_tally(const struct uet_ping *probe)
{
	return probe->kind == UET_PING_TALLY && probe->answer;
}

void uet_ping_send(struct uet_ping_link *link, const struct uet_net_addr *to,
		   const struct uet_ping *probe)
{
	uint8_t *bytes = link->packet;
	struct uet_net_burst burst = {
		.route = {.peer = *to,
			  .entropy = probe->entropy,
			  .dscp = link->host->params.dscp,
			  .ect = true},
		.len = probe->len,
		.packet_len = probe->len,
		.packets = 1,
		.piece_count = 1,
		.pieces = {{bytes, probe->len}},
	};
	struct uet_net_prefix unused;

	/* An answer stands for an ACK. */
	if (probe->answer) {
		burst.route.dscp = link->host->params.fep.control_dscp;
		burst.route.ect = false;
	}
	memcpy(bytes, magic, sizeof(magic));
	bytes[AT_KIND] = probe->kind;
	bytes[AT_ANSWER] = probe->answer;
	uet_put_be16(bytes + AT_ENTROPY, probe->entropy);
	uet_put_be32(bytes + AT_NUMBER, probe->number);
	uet_put_be64(bytes + AT_TOKEN, probe->token);
	for (size_t i = 0; has_tally(probe) && i < UET_BLOCK_PORTS; i++)
		uet_put_be32(bytes + UET_PING_HEAD_LEN + 4 * i,
			     probe->tally[i]);
	for (size_t i = 0; i < nic_count(probe); i++)
		build_nic(bytes + UET_PING_HEAD_LEN + i * UET_PING_NIC_LEN,
			  &probe->nics[i]);
	link->net->ops->prefix(link->net, &burst.route, &unused);
	link->net->ops->send(link->net, &burst);
}

static bool parse(const uint8_t *bytes, uint32_t len, struct uet_ping *probe)
{
	if (len < UET_PING_HEAD_LEN ||
	    memcmp(bytes, magic, sizeof(magic)) != 0 ||
	    bytes[AT_KIND] >= UET_PING_KINDS)
		return false;
	probe->kind = bytes[AT_KIND];
	probe->answer = bytes[AT_ANSWER];
	probe->entropy = uet_get_be16(bytes + AT_ENTROPY);
	probe->number = uet_get_be32(bytes + AT_NUMBER);
	probe->token = uet_get_be64(bytes + AT_TOKEN);
	probe->len = len;
	if (probe->entropy >= UET_BLOCK_PORTS ||
	    (probe->kind == UET_PING_TALLY && len < UET_PING_TALLY_LEN) ||
	    (probe->kind == UET_PING_NICS && len < UET_PING_NICS_LEN) ||
	    nic_count(probe) > UET_MAX_RAILS)
		return false;
	for (size_t i = 0; i < nic_count(probe); i++)
		parse_nic(&probe->nics[i],
			  bytes + UET_PING_HEAD_LEN + i * UET_PING_NIC_LEN);
	for (size_t i = 0; has_tally(probe) && i < UET_BLOCK_PORTS; i++)
		probe->tally[i] =
			uet_get_be32(bytes + UET_PING_HEAD_LEN + 4 * i);
	return true;
}

/* The kernel may have joined several packets. */
static bool take_packet(struct uet_net_rx *rx, struct uet_ping *probe)
{
	uint32_t len =
		rx->packet_len ? UET_MIN(rx->packet_len, rx->len) : rx->len;
	bool valid = parse(rx->data, len, probe);

	probe->from = rx->peer;
	probe->arrival_ns =
		rx->arrival_ns ? rx->arrival_ns : uet_system_now_ns();
	len = UET_MIN(len + rx->gap, rx->len);
	rx->data += len;
	rx->len -= len;
	return valid;
}

/* Reads the backend once at most. Sets `came` if that gave anything. */
static bool read_link(struct uet_ping_link *link, struct uet_ping *probe,
		      bool *came)
{
	struct uet_net_rx *rx = &link->rx;

	probe->link = link;
	if (!rx->len) {
		if (!link->net->ops->recv(link->net, rx, 1)) {
			rx->len = 0;
			return false;
		}
		link->refused |= rx->event == UET_NET_REFUSED;
		link->unreachable |= rx->event == UET_NET_UNREACHABLE;
		if (rx->event != UET_NET_PACKETS)
			rx->len = 0;
	}
	*came = true;
	while (rx->len)
		if (take_packet(rx, probe))
			return true;
	return false;
}

static void sleep_on(struct uet_ping_link *links, size_t count, uint64_t ns)
{
	struct timespec time = uet_timespec(ns);
	struct pollfd fds[UET_MAX_RAILS];

	for (size_t i = 0; i < count; i++) {
		struct uet_net *net = links[i].net;

		if (!net->ops->arm(net))
			return;
		fds[i] = (struct pollfd){.fd = net->wait_fd, .events = POLLIN};
	}
	ppoll(fds, count, &time, NULL);
}

bool uet_ping_receive(struct uet_ping_link *links, size_t count,
		      uint64_t until_ns, struct uet_ping *probe)
{
	for (;;) {
		bool came = false;
		uint64_t now_ns;

		for (size_t i = 0; i < count; i++)
			if (read_link(&links[i], probe, &came))
				return true;
		/* Other people's packets must not hold us past the time. */
		now_ns = uet_system_now_ns();
		if (now_ns >= until_ns)
			return false;
		if (!came)
			sleep_on(links, count, until_ns - now_ns);
	}
}
