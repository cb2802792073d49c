/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The far side of the path test: it serves one test, and ends. */
#include <stdlib.h>

#include "info/ping.h"
#include "runtime/system.h"

/* All that the longest test of a pair sends, with room for its retries. */
#define MAX_ANSWERS (2 * UET_PING_MAX_ROUNDS * UET_BLOCK_PORTS)

/* One of our NICs, and the caller's address that has greeted it. */
struct pair {
	struct uet_ping_link *link; /* NULL until that greeting */
	struct uet_net_addr from;
	uint32_t answers;
	uint32_t tally[UET_BLOCK_PORTS];
};

struct listener {
	struct uet_ping_links links;
	uint64_t token; /* of the first pair */
	struct pair pairs[UET_PING_MAX_PAIRS];
};

static void list_nics(const struct uet_ping_links *links,
		      struct uet_ping *probe)
{
	for (uint32_t i = 0; i < links->count; i++)
		probe->nics[i] = links->at[i].nic;
	probe->number = links->count;
	probe->len = UET_PING_NICS_LEN;
}

/* False if the probe is no part of the test. */
static bool answer(struct listener *listener, struct uet_ping *probe)
{
	uint64_t index = probe->token - listener->token;
	struct pair *pair;

	if (probe->answer || index >= UET_PING_MAX_PAIRS)
		return false;
	pair = &listener->pairs[index];
	if (!pair->link && probe->kind == UET_PING_HELLO) {
		pair->link = probe->link;
		pair->from = probe->from;
	}
	if (pair->link != probe->link || pair->answers == MAX_ANSWERS ||
	    !uet_net_addr_equal(&pair->from, &probe->from))
		return false;

	probe->answer = true;
	probe->len = UET_PING_HEAD_LEN;
	if (probe->kind == UET_PING_HELLO) {
		probe->number = pair->link->net->max_packet_len;
	} else if (probe->kind == UET_PING_COUNTED) {
		pair->tally[probe->entropy]++;
	} else if (probe->kind == UET_PING_TALLY) {
		memcpy(probe->tally, pair->tally, sizeof(probe->tally));
		probe->len = UET_PING_TALLY_LEN;
	} else if (probe->kind == UET_PING_NICS) {
		list_nics(&listener->links, probe);
	}
	pair->answers++;
	uet_ping_send(pair->link, &probe->from, probe);
	return true;
}

/* As in a job, only the home hears a stranger. */
static bool await_hello(struct listener *listener, uint64_t wait_ns)
{
	uint64_t until_ns = uet_system_now_ns() + wait_ns;
	struct uet_ping hello;

	while (uet_ping_receive(listener->links.at, 1, until_ns, &hello) &&
	       hello.arrival_ns < until_ns) {
		listener->token = hello.token;
		if (answer(listener, &hello))
			return true;
	}
	uet_tool_error(&uet_info_tool, "no uet_info called within %g s",
		       (double) wait_ns / 1e9);
	return false;
}

static bool serve(struct listener *listener)
{
	uint64_t until_ns = uet_system_now_ns() + UET_PING_PATIENCE_NS;
	struct uet_ping_links *links = &listener->links;
	char text[UET_NET_ADDR_TEXT_LEN];
	struct uet_ping probe;

	uet_net_addr_text(&listener->pairs[0].from, text);
	while (uet_ping_receive(links->at, links->count, until_ns, &probe) &&
	       probe.arrival_ns < until_ns) {
		if (!answer(listener, &probe))
			continue;
		if (probe.kind == UET_PING_BYE) {
			printf("Served %s, which has the results\n", text);
			return true;
		}
		until_ns = probe.arrival_ns + UET_PING_PATIENCE_NS;
	}
	uet_tool_error(&uet_info_tool, "%s did not finish its test", text);
	return false;
}

static bool open_links(struct uet_ping_links *links, struct uet_host *host,
		       const struct uet_path_options *options)
{
	struct uet_iface_query query = uet_host_query(host);
	struct uet_iface_list list;
	bool opened;
	int error;

	query.backend = UET_BACKEND_SOCKET;
	error = uet_iface_list(&host->env, &query, &list);
	if (error) {
		uet_tool_error(&uet_info_tool, "%s", uet_host_why(host, error));
		return false;
	}
	opened = uet_ping_links_open(links, host, &list.ifaces[0],
				     options->slot_given ? &options->slot
							 : NULL);
	uet_free(&host->env, list.ifaces);
	return opened;
}

int uet_info_listen(struct uet_host *host,
		    const struct uet_path_options *options)
{
	struct listener *listener =
		uet_tool_calloc(&uet_info_tool, 1, sizeof(*listener));
	char ip[INET6_ADDRSTRLEN];
	bool served = false;

	if (open_links(&listener->links, host, options)) {
		const struct uet_net_addr *addr =
			&listener->links.at[0].nic.addr;

		printf("Listening. On the other host run: uet_info --port %u "
		       "%s\n",
		       uet_slot_port(addr->slot), uet_ip_text(addr->ip, ip));
		fflush(stdout);
		served = await_hello(listener, options->wait_ns) &&
			 serve(listener);
		uet_ping_links_close(&listener->links);
	}
	free(listener);
	return served ? UET_EXIT_OK : UET_EXIT_FAILURE;
}
