/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "info/ping.h"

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

bool uet_ping_link_open(struct uet_ping_link *link, struct uet_host *host,
			const struct uet_iface *iface, const uint32_t *slot)
{
	struct uet_net_config config;
	int error;

	uet_params_net_config(&host->params.fep, iface, &config);
	config.backend = UET_BACKEND_SOCKET;
	config.fixed_slot = slot;
	config.slot = slot ? *slot : 0;
	link->host = host;
	link->ip_overhead =
		UET_UDP_HDR_LEN + (uet_ip_family(iface->ip) == AF_INET
					   ? UET_IPV4_HDR_LEN
					   : UET_IPV6_HDR_LEN);
	error = uet_net_open(&host->env, &config, &link->net);
	if (error)
		uet_tool_error(&uet_info_tool, "%s", uet_host_why(host, error));
	return !error;
}

void uet_ping_link_close(struct uet_ping_link *link)
{
	link->net->ops->close(link->net);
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
	    (probe->kind == UET_PING_TALLY && len < UET_PING_TALLY_LEN))
		return false;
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

bool uet_ping_receive(struct uet_ping_link *link, uint64_t until_ns,
		      struct uet_ping *probe)
{
	struct uet_net *net = link->net;

	for (;;) {
		bool came;

		while (link->rx.len)
			if (take_packet(&link->rx, probe))
				return true;
		came = net->ops->recv(net, &link->rx, 1);
		if (came && link->rx.event == UET_NET_REFUSED)
			link->refused = true;
		if (!came || link->rx.event != UET_NET_PACKETS)
			link->rx.len = 0;
		if (link->rx.len && take_packet(&link->rx, probe))
			return true;
		/* Other people's packets must not hold us past the time. */
		if (uet_system_now_ns() >= until_ns)
			return false;
		if (!came && net->ops->arm(net))
			uet_system_sleep(net->wait_fd, -1, until_ns);
	}
}
