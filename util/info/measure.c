/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Tests one pair of NICs. Until a listener has answered, it sends only a few
 * short greetings; after that, answers clock the probes out.
 */
#include "info/measure.h"

#include <stdlib.h>

#include "runtime/system.h"

#define MAX_GREETINGS 128
#define GREETING_GAP_NS (40 * UET_MS)
/* Probes that may be out beyond the last one answered. */
#define WINDOW 8
#define LEAST_WAIT_NS (100 * UET_MS)
/* Probes take at most 100 Mb/s, to make no queue of their own. */
#define NS_PER_BYTE 80
#define REMINDER_GAP_NS (250 * UET_MS)
#define LONGEST_PROBE 9000

void uet_path_test_init(struct uet_path_test *test, struct uet_ping_link *link,
			const struct uet_net_addr *peer, uint64_t token)
{
	*test = (struct uet_path_test){
		.link = link,
		.token = token,
		.wait_ns = LEAST_WAIT_NS,
		.result =
			{
				.self = link->net->addr,
				.peer = *peer,
				.follows_mtu = !link->host->params.fep.strict,
				.entropy_count = link->net->entropy_count,
			},
	};
}

static void ask(struct uet_path_test *test, enum uet_ping_kind kind,
		uint32_t entropy, uint32_t number, uint32_t len)
{
	struct uet_ping probe = {
		.kind = kind,
		.entropy = entropy & (test->result.entropy_count - 1),
		.number = number,
		.token = test->token,
		.len = len,
	};

	test->asked_ns = uet_system_now_ns();
	uet_ping_send(test->link, &test->result.peer, &probe);
}

static void note_round_trip(struct uet_path_test *test,
			    const struct uet_ping *answer)
{
	struct uet_entropy_figures *value =
		&test->result.entropies[answer->entropy];
	uint64_t sent_ns, rtt_ns;

	if (answer->number >= test->counted || !test->sent_ns[answer->number])
		return;
	sent_ns = test->sent_ns[answer->number];
	rtt_ns = UET_MAX(answer->arrival_ns, sent_ns) - sent_ns;
	test->sent_ns[answer->number] = 0;
	test->settled = UET_MAX(test->settled, answer->number + 1);
	if (!value->answered++ || rtt_ns < value->least_ns)
		value->least_ns = rtt_ns;
	value->most_ns = UET_MAX(value->most_ns, rtt_ns);
	value->sum_ns += rtt_ns;
}

/* The listener would take the silence of a dead pair for the end of the test.
 */
static void remind_listener(struct uet_path_test *home)
{
	if (home && uet_system_now_ns() - home->asked_ns > REMINDER_GAP_NS)
		ask(home, UET_PING_ECHO, ++home->good_entropy, 1,
		    UET_PING_HEAD_LEN);
}

/* Takes one answer. False if none has come by that time. */
static bool hear(struct uet_path_test *test, uint64_t until_ns)
{
	struct uet_ping answer;

	remind_listener(test->home);
	do {
		if (!uet_ping_receive(test->link, 1, until_ns, &answer))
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
		test->result.entropies[answer.entropy].passes_small = true;
	return true;
}

static void hear_for(struct uet_path_test *test, uint64_t ns)
{
	uint64_t until_ns = uet_system_now_ns() + ns;

	while (hear(test, until_ns))
		;
}

/* Asks under one entropy value after another, until an answer comes. */
static bool insist(struct uet_path_test *test, enum uet_ping_kind kind,
		   uint32_t len, uint32_t tries, uint64_t gap_ns)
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

bool uet_path_test_greet(struct uet_path_test *test, uint64_t wait_ns)
{
	uint32_t tries =
		UET_MIN(uet_div_up(wait_ns, GREETING_GAP_NS), MAX_GREETINGS);
	uint64_t start_ns;

	test->link->refused = test->link->unreachable = false;
	if (!insist(test, UET_PING_HELLO, UET_PING_HEAD_LEN, tries,
		    wait_ns / tries))
		return false;
	start_ns = uet_system_now_ns();
	ask(test, UET_PING_ECHO, test->good_entropy, 1, UET_PING_HEAD_LEN);
	if (hear(test, start_ns + UET_SEC))
		test->wait_ns += 4 * (test->heard_ns - start_ns);
	return true;
}

bool uet_path_test_ask_nics(struct uet_path_test *test)
{
	return insist(test, UET_PING_NICS, UET_PING_NICS_LEN, UET_BLOCK_PORTS,
		      test->wait_ns);
}

/* Whether a packet this long gets there under any of `tries` values. */
static bool passes(struct uet_path_test *test, uint32_t len, uint32_t tries)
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
static uint32_t find_longest(struct uet_path_test *test, uint32_t limit)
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

static void await_room(struct uet_path_test *test)
{
	uint64_t until_ns = uet_system_now_ns() + test->wait_ns;

	while (test->counted - test->settled >= WINDOW)
		if (!hear(test, until_ns))
			test->settled = test->counted;
}

static bool send_rounds(struct uet_path_test *test, uint32_t rounds,
			uint32_t len)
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
		test->result.entropies[number % values].sent++;
		ask(test, UET_PING_COUNTED, number, number, len);
		hear_for(test, (uint64_t) len * NS_PER_BYTE);
	}
	return true;
}

/* Tells a value that is dead from one whose MTU is smaller. */
static void try_small(struct uet_path_test *test)
{
	for (int round = 0; round < 4; round++) {
		for (uint32_t i = 0; i < test->result.entropy_count; i++)
			if (!test->result.entropies[i].answered)
				ask(test, UET_PING_ECHO, i, 0,
				    UET_PING_HEAD_LEN);
		hear_for(test, test->wait_ns);
	}
}

static bool measure(struct uet_path_test *test, uint32_t rounds)
{
	struct uet_path_result *result = &test->result;
	uint32_t overhead = test->link->ip_overhead;
	uint32_t own = test->link->net->max_packet_len;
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
		result->entropies[i].arrived =
			test->last[UET_PING_TALLY].tally[i];
	return true;
}

bool uet_path_test_measure(struct uet_path_test *test, uint32_t rounds)
{
	bool finished;

	test->sent_ns =
		uet_tool_calloc(&uet_info_tool, rounds * UET_BLOCK_PORTS,
				sizeof(*test->sent_ns));
	finished = measure(test, rounds);
	free(test->sent_ns);
	/* Answers that come later find no probe to match. */
	test->sent_ns = NULL;
	test->counted = 0;
	return finished;
}

bool uet_path_test_leave(struct uet_path_test *test)
{
	return insist(test, UET_PING_BYE, UET_PING_HEAD_LEN, WINDOW,
		      test->wait_ns);
}
