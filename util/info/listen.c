/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The far side of the path test: it serves one test, and ends. */
#include <stdlib.h>

#include "info/ping.h"
#include "runtime/system.h"

/* All that the longest test sends, with room for its retries. */
#define MAX_ANSWERS (2 * UET_PING_MAX_ROUNDS * UET_BLOCK_PORTS)

struct listener {
	struct uet_ping_link link;
	struct uet_ping hello;
	uint32_t answers;
	uint32_t tally[UET_BLOCK_PORTS];
};

static void answer(struct listener *listener, struct uet_ping *probe)
{
	probe->answer = true;
	probe->len = UET_PING_HEAD_LEN;
	if (probe->kind == UET_PING_HELLO) {
		probe->number = listener->link.net->max_packet_len;
	} else if (probe->kind == UET_PING_COUNTED) {
		listener->tally[probe->entropy]++;
	} else if (probe->kind == UET_PING_TALLY) {
		memcpy(probe->tally, listener->tally, sizeof(probe->tally));
		probe->len = UET_PING_TALLY_LEN;
	}
	listener->answers++;
	uet_ping_send(&listener->link, &probe->from, probe);
}

static bool await_hello(struct listener *listener, uint64_t wait_ns)
{
	uint64_t until_ns = uet_system_now_ns() + wait_ns;
	struct uet_ping *hello = &listener->hello;

	while (uet_ping_receive(&listener->link, until_ns, hello) &&
	       hello->arrival_ns < until_ns) {
		if (hello->kind == UET_PING_HELLO && !hello->answer) {
			answer(listener, hello);
			return true;
		}
	}
	uet_tool_error(&uet_info_tool, "no uet_info called within %g s",
		       (double) wait_ns / 1e9);
	return false;
}

static bool serve(struct listener *listener)
{
	uint64_t until_ns = uet_system_now_ns() + UET_PING_PATIENCE_NS;
	char text[UET_NET_ADDR_TEXT_LEN];
	struct uet_ping probe;

	uet_net_addr_text(&listener->hello.from, text);
	while (listener->answers < MAX_ANSWERS &&
	       uet_ping_receive(&listener->link, until_ns, &probe) &&
	       probe.arrival_ns < until_ns) {
		if (probe.answer || probe.token != listener->hello.token ||
		    !uet_net_addr_equal(&probe.from, &listener->hello.from))
			continue;
		answer(listener, &probe);
		if (probe.kind == UET_PING_BYE) {
			printf("Served %s, which has the results\n", text);
			return true;
		}
		until_ns = probe.arrival_ns + UET_PING_PATIENCE_NS;
	}
	uet_tool_error(&uet_info_tool, "%s did not finish its test", text);
	return false;
}

static bool open_link(struct uet_ping_link *link, struct uet_host *host,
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
	opened =
		uet_ping_link_open(link, host, &list.ifaces[0],
				   options->slot_given ? &options->slot : NULL);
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

	if (open_link(&listener->link, host, options)) {
		const struct uet_net_addr *addr = &listener->link.net->addr;

		printf("Listening. On the other host run: uet_info --port %u "
		       "%s\n",
		       uet_slot_port(addr->slot), uet_ip_text(addr->ip, ip));
		fflush(stdout);
		served = await_hello(listener, options->wait_ns) &&
			 serve(listener);
		uet_ping_link_close(&listener->link);
	}
	free(listener);
	return served ? UET_EXIT_OK : UET_EXIT_FAILURE;
}
