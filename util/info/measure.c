/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The near side of the path test. Until a listener has answered, it sends only
 * a few short greetings; after that, answers clock the probes out.
 */
#include <netdb.h>
#include <stdlib.h>

#include "info/result.h"
#include "runtime/system.h"

#define MAX_GREETINGS 128
#define GREETING_GAP_NS (40 * UET_MS)
/* Probes that may be out beyond the last one answered. */
#define WINDOW 8
#define LEAST_WAIT_NS (100 * UET_MS)
/* Probes take at most 100 Mb/s, to make no queue of their own. */
#define NS_PER_BYTE 80
#define LONGEST_PROBE 9000

struct test {
	struct uet_ping_link link;
	struct uet_path_result result;
	uint64_t token;
	uint64_t wait_ns; /* for an answer that may never come */
	uint64_t heard_ns;
	uint16_t good_entropy; /* the last that worked both ways */
	struct uet_ping last[UET_PING_KINDS]; /* answers; len is 0 for none */
	uint32_t longest_echo;
	uint32_t counted;  /* probes sent */
	uint32_t settled;  /* those before it are answered or given up */
	uint64_t *sent_ns; /* by number; 0 once it is answered */
};

static void ask(struct test *test, enum uet_ping_kind kind, uint32_t entropy,
		uint32_t number, uint32_t len)
{
	struct uet_ping probe = {
		.kind = kind,
		.entropy = entropy & (test->result.entropy_count - 1),
		.number = number,
		.token = test->token,
		.len = len,
	};

	uet_ping_send(&test->link, &test->result.peer, &probe);
}

static void note_round_trip(struct test *test, const struct uet_ping *answer)
{
	struct uet_path_figures *path = &test->result.paths[answer->entropy];
	uint64_t sent_ns, rtt_ns;

	if (answer->number >= test->counted || !test->sent_ns[answer->number])
		return;
	sent_ns = test->sent_ns[answer->number];
	rtt_ns = UET_MAX(answer->arrival_ns, sent_ns) - sent_ns;
	test->sent_ns[answer->number] = 0;
	test->settled = UET_MAX(test->settled, answer->number + 1);
	if (!path->answered++ || rtt_ns < path->least_ns)
		path->least_ns = rtt_ns;
	path->most_ns = UET_MAX(path->most_ns, rtt_ns);
	path->sum_ns += rtt_ns;
}

/* Takes one answer. False if none has come by that time. */
static bool hear(struct test *test, uint64_t until_ns)
{
	struct uet_ping answer;

	do {
		if (!uet_ping_receive(&test->link, until_ns, &answer))
			return false;
	} while ((!answer.answer || answer.token != test->token) &&
		 answer.arrival_ns < until_ns);
	if (!answer.answer || answer.token != test->token)
		return false;
	test->last[answer.kind] = answer;
	test->heard_ns = uet_system_now_ns();
	test->good_entropy = answer.entropy;
	if (answer.kind == UET_PING_COUNTED)
		note_round_trip(test, &answer);
	else if (answer.kind == UET_PING_ECHO && answer.number)
		test->longest_echo = UET_MAX(test->longest_echo, answer.number);
	else if (answer.kind == UET_PING_ECHO)
		test->result.paths[answer.entropy].passes_small = true;
	return true;
}

static void hear_for(struct test *test, uint64_t ns)
{
	uint64_t until_ns = uet_system_now_ns() + ns;

	while (hear(test, until_ns))
		;
}

/* Asks under one entropy value after another, until an answer comes. */
static bool insist(struct test *test, enum uet_ping_kind kind, uint32_t len,
		   uint32_t tries, uint64_t gap_ns)
{
	uint32_t first = test->good_entropy;

	for (uint32_t i = 0; i < tries && !test->last[kind].len; i++) {
		uint64_t until_ns = uet_system_now_ns() + gap_ns;

		ask(test, kind, first + i, 0, len);
		while (!test->last[kind].len && hear(test, until_ns))
			;
	}
	return test->last[kind].len;
}

static bool greet(struct test *test, uint64_t wait_ns)
{
	struct uet_ping_link *link = &test->link;
	uint32_t tries =
		UET_MIN(uet_div_up(wait_ns, GREETING_GAP_NS), MAX_GREETINGS);
	const char *why =
		"run `uet_info --listen` there, and let the firewalls "
		"pass UDP 4793-5304 both ways";
	char text[UET_NET_ADDR_TEXT_LEN];
	uint64_t start_ns;

	if (insist(test, UET_PING_HELLO, UET_PING_HEAD_LEN, tries,
		   wait_ns / tries)) {
		start_ns = uet_system_now_ns();
		ask(test, UET_PING_ECHO, test->good_entropy, 1,
		    UET_PING_HEAD_LEN);
		if (hear(test, start_ns + UET_SEC))
			test->wait_ns += 4 * (test->heard_ns - start_ns);
		return true;
	}
	if (link->host->warning[0])
		why = link->host->warning;
	else if (link->refused)
		why = "its host is up and the port closed; run "
		      "`uet_info --listen` there";
	uet_tool_error(&uet_info_tool, "%s does not answer: %s",
		       uet_net_addr_text(&test->result.peer, text), why);
	return false;
}

/* Whether a packet this long gets there under any of `tries` values. */
static bool passes(struct test *test, uint32_t len, uint32_t tries)
{
	uint32_t first = test->good_entropy;

	for (uint32_t i = 0; i < tries && test->longest_echo < len;) {
		uint64_t until_ns = uet_system_now_ns() + test->wait_ns;

		do
			ask(test, UET_PING_ECHO, first + i, len, len);
		while (++i % WINDOW);
		while (test->longest_echo < len && hear(test, until_ns))
			;
	}
	return test->longest_echo >= len;
}

/* Bisects, and then makes sure that the limit was no run of bad luck. */
static uint32_t find_longest(struct test *test, uint32_t limit)
{
	uint32_t low = UET_PING_HEAD_LEN;

	if (passes(test, limit, WINDOW))
		return limit;
	for (int attempt = 0; attempt < 4 && low < limit; attempt++) {
		for (uint32_t high = limit; low < high;) {
			uint32_t middle = (low + high + 1) / 2;

			if (passes(test, middle, WINDOW))
				low = middle;
			else
				high = middle - 1;
		}
		if (low < limit && !passes(test, low + 1, UET_BLOCK_PORTS))
			break;
	}
	return low;
}

static void await_room(struct test *test)
{
	uint64_t until_ns = uet_system_now_ns() + test->wait_ns;

	while (test->counted - test->settled >= WINDOW)
		if (!hear(test, until_ns))
			test->settled = test->counted;
}

static bool send_rounds(struct test *test, uint32_t rounds, uint32_t len)
{
	uint32_t values = test->result.entropy_count;

	test->heard_ns = uet_system_now_ns();
	while (test->counted < rounds * values) {
		uint32_t number = test->counted;

		await_room(test);
		test->sent_ns[number] = uet_system_now_ns();
		if (test->sent_ns[number] - test->heard_ns >
		    UET_PING_PATIENCE_NS)
			return false;
		test->counted++;
		test->result.paths[number % values].sent++;
		ask(test, UET_PING_COUNTED, number, number, len);
		hear_for(test, (uint64_t) len * NS_PER_BYTE);
	}
	return true;
}

/* Tells a path that is dead from one whose MTU is smaller. */
static void try_small(struct test *test)
{
	for (int round = 0; round < 4; round++) {
		for (uint32_t i = 0; i < test->result.entropy_count; i++)
			if (!test->result.paths[i].answered)
				ask(test, UET_PING_ECHO, i, 0,
				    UET_PING_HEAD_LEN);
		hear_for(test, test->wait_ns);
	}
}

static bool measure(struct test *test, uint32_t rounds)
{
	struct uet_path_result *result = &test->result;
	uint32_t overhead = test->link.ip_overhead;
	uint32_t own = test->link.net->max_packet_len;
	uint32_t theirs =
		UET_MAX(test->last[UET_PING_HELLO].number, UET_PING_HEAD_LEN);
	uint32_t longest = find_longest(test, UET_MIN(own, theirs));

	result->own_mtu = own + overhead;
	result->peer_mtu = theirs + overhead;
	result->path_mtu = longest + overhead;
	result->probe_len = UET_MIN(result->path_mtu, LONGEST_PROBE);
	if (!send_rounds(test, rounds, result->probe_len - overhead))
		return false;
	/* This also gives the last probes time to arrive and be answered. */
	try_small(test);
	if (!insist(test, UET_PING_TALLY, UET_PING_TALLY_LEN, UET_BLOCK_PORTS,
		    test->wait_ns))
		return false;
	for (uint32_t i = 0; i < result->entropy_count; i++)
		result->paths[i].arrived = test->last[UET_PING_TALLY].tally[i];
	insist(test, UET_PING_BYE, UET_PING_HEAD_LEN, WINDOW, test->wait_ns);
	return true;
}

static bool resolve(const char *name, uint8_t ip[16])
{
	struct addrinfo hints = {.ai_socktype = SOCK_DGRAM}, *all;
	int error = getaddrinfo(name, NULL, &hints, &all);
	const struct addrinfo *chosen;
	union uet_sockaddr addr = {0};

	if (error) {
		uet_tool_error(&uet_info_tool, "%s: %s", name,
			       gai_strerror(error));
		return false;
	}
	/* IPv4 first, as for the provider. */
	for (chosen = all; chosen->ai_family != AF_INET && chosen->ai_next;)
		chosen = chosen->ai_next;
	memcpy(&addr, chosen->ai_addr,
	       UET_MIN(chosen->ai_addrlen, sizeof(addr)));
	uet_sockaddr_get(&addr, ip);
	freeaddrinfo(all);
	return true;
}

static bool open_link(struct test *test, struct uet_host *host,
		      const struct uet_path_options *options)
{
	struct uet_iface_query query = uet_host_query(host);
	struct uet_path_result *result = &test->result;
	struct uet_iface iface;
	int error;

	if (!resolve(options->peer, result->peer.ip))
		return false;
	result->peer.slot = options->slot;
	query.backend = UET_BACKEND_SOCKET;
	query.family = uet_ip_family(result->peer.ip);
	error = uet_iface_by_destination(&host->env, &query, result->peer.ip,
					 &iface);
	if (error) {
		uet_tool_error(&uet_info_tool, "%s", uet_host_why(host, error));
		return false;
	}
	if (!uet_ping_link_open(&test->link, host, &iface, NULL))
		return false;
	result->self = test->link.net->addr;
	result->entropy_count = test->link.net->entropy_count;
	return true;
}

static bool run(struct test *test, const struct uet_path_options *options)
{
	if (uet_net_addr_equal(&test->result.self, &test->result.peer)) {
		uet_tool_error(&uet_info_tool,
			       "nothing listens at %s, which is this host; "
			       "start `uet_info --listen` first",
			       options->peer);
		return false;
	}
	if (!greet(test, options->wait_ns))
		return false;
	if (measure(test, options->rounds))
		return uet_path_result_print(&test->result);
	uet_tool_error(&uet_info_tool, "%s has stopped answering",
		       options->peer);
	return false;
}

int uet_info_measure(struct uet_host *host,
		     const struct uet_path_options *options)
{
	struct test *test = uet_tool_calloc(&uet_info_tool, 1, sizeof(*test));
	bool sound = false;

	test->token = host->env.random(&host->env);
	test->wait_ns = LEAST_WAIT_NS;
	test->sent_ns = uet_tool_calloc(&uet_info_tool,
					options->rounds * UET_BLOCK_PORTS,
					sizeof(*test->sent_ns));
	if (open_link(test, host, options)) {
		sound = run(test, options);
		uet_ping_link_close(&test->link);
	}
	free(test->sent_ns);
	free(test);
	return sound ? UET_EXIT_OK : UET_EXIT_FAILURE;
}
