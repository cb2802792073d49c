/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * One FEP, the hub, among many simulated peers. With no argument: a quick
 * check of its memory. With `bench`: 100,000 peers, and the processor time
 * that the hub spends on a message as peers and receives grow in number.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "test/sim/rig.h"

#define IDLE_PDC_LIMIT_BYTES 2048
#define MESSAGES 200000
#define BATCH 10
#define ROUNDS 5

struct member {
	struct uet_sim_node node;
	struct uet_ses_user user;
	struct uet_ses_ep *ep;
	struct uet_addr addr;
	uint64_t sent;
	uint64_t received;
	uint64_t word;
};

static struct uet_sim sim;
static struct uet_sim_lossy net;
static struct member *members;
static struct member *hub;
/* 1 makes the later side come in swapped pairs, which forces a lookup. */
static uint32_t swap;

static void check(bool holds, const char *what)
{
	if (!holds)
		uet_sim_fail(&sim, "%s", what);
}

static void on_tx_done(struct uet_ses_user *user,
		       const struct uet_tx_done *done)
{
	check(!done->cause, "a send failed");
	uet_container_of(user, struct member, user)->sent++;
}

static void on_rx_done(struct uet_ses_user *user,
		       const struct uet_rx_done *done)
{
	struct member *member = uet_container_of(user, struct member, user);

	check(!done->cause && member->word == done->tag, "a receive is wrong");
	member->received++;
}

static void open_members(uint32_t peers)
{
	struct setup setup;

	uet_sim_lossy_init(&net, &sim, 1);
	setup_default(&setup);
	setup.node.max_packet_len = 1472;
	members = uet_sim_zalloc((peers + 1) * sizeof(*members));
	hub = &members[peers];
	for (struct member *member = members; member <= hub; member++) {
		uet_sim_node_add(&sim, &member->node, &setup.node);
		member->user.tx_done = on_tx_done;
		member->user.rx_done = on_rx_done;
		check(!uet_sim_node_start(&member->node, &setup.ses, NULL) &&
			      !uet_ses_ep_open(member->node.ses, &setup.ep,
					       &member->user, &member->ep),
		      "a node did not start");
		uet_ses_ep_addr(member->ep, &member->addr);
	}
	/* So that its every call is made, and timed, here. */
	uet_sim_node_pause(&hub->node, true);
}

static void close_members(void)
{
	uet_sim_lossy_fini(&net);
	free(members);
}

static void send_word(struct member *from, const struct member *to,
		      uint64_t tag)
{
	const struct uet_tx_request request = {
		.kind = UET_TX_TAGGED,
		.flags = UET_TX_INJECT,
		.dest = &to->addr,
		.job_id = RIG_JOB,
		.buffer = {1, {{.base = (uint8_t *) &tag, .len = sizeof(tag)}}},
		.match_bits = tag,
	};

	check(!uet_ses_post_tx(from->ep, &request), "a send was refused");
	uet_sim_node_poke(&from->node);
}

static void receive_word(struct member *at, uint64_t tag)
{
	const struct uet_rx_request request = {
		.tagged = true,
		.tag = tag,
		.buffer = {1, {{.base = (uint8_t *) &at->word, .len = 8}}},
	};

	check(!uet_ses_post_rx(at->ep, &request), "a receive was refused");
	uet_sim_node_poke(&at->node);
}

static uint64_t clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UET_SEC + now.tv_nsec;
}

/* Lets packets travel one way, then gives the hub's time for taking them. */
static uint64_t turn(void)
{
	uint64_t start_ns;

	uet_sim_run(&sim, 12 * UET_SIM_US);
	start_ns = clock_ns();
	do
		(void) uet_ses_progress(hub->node.ses);
	while (!uet_ses_deadline(hub->node.ses));
	return clock_ns() - start_ns;
}

/* The hub sends to BATCH peers and hears from each. Gives its time. */
static uint64_t exchange_batch(uint32_t first)
{
	uint64_t spent_ns, start_ns;

	for (uint32_t i = first; i < first + BATCH; i++) {
		receive_word(&members[i], i);
		send_word(&members[i], hub, i);
	}
	start_ns = clock_ns();
	for (uint32_t i = first; i < first + BATCH; i++) {
		receive_word(hub, i);
		send_word(hub, &members[i], i);
	}
	spent_ns = clock_ns() - start_ns;
	return spent_ns + turn() + turn();
}

static double cost_among_peers(uint32_t peers)
{
	uint64_t spent_ns = 0;

	open_members(peers);
	for (uint32_t first = 0; first < peers; first += BATCH)
		(void) exchange_batch(first);
	for (uint32_t count = 0; count < MESSAGES / 2; count += BATCH)
		spent_ns += exchange_batch(count % peers);
	check(hub->received == peers + MESSAGES / 2, "messages are missing");
	close_members();
	return (double) spent_ns / MESSAGES;
}

/* Scattered, so that no lookup finds its neighbour's cache line. */
static uint64_t nth_tag(uint32_t n)
{
	return uet_mix(n);
}

/* A message takes the oldest of `depth` receives, or the other way round. */
static double cost_among_queued(uint32_t depth, bool unexpected)
{
	uint64_t spent_ns = 0;

	open_members(1);
	for (uint32_t n = 0; n < depth + MESSAGES; n += BATCH) {
		uint32_t sent = unexpected ? n : n - depth;
		uint32_t posted = unexpected ? n - depth : n;
		uint64_t start_ns;

		for (uint32_t i = 0; i < BATCH && (unexpected || n >= depth);
		     i++)
			send_word(
				members, hub,
				nth_tag((sent + i) ^ (unexpected ? 0 : swap)));
		start_ns = clock_ns();
		for (uint32_t i = 0; i < BATCH && (!unexpected || n >= depth);
		     i++)
			receive_word(hub, nth_tag((posted + i) ^
						  (unexpected ? swap : 0)));
		start_ns = clock_ns() - start_ns + turn();
		spent_ns += n >= depth ? start_ns : 0;
	}
	check(hub->received == MESSAGES, "messages are missing");
	close_members();
	return (double) spent_ns / MESSAGES;
}

static double cost_among_posted(uint32_t depth)
{
	return cost_among_queued(depth, false);
}

static double cost_among_unexpected(uint32_t depth)
{
	return cost_among_queued(depth, true);
}

/* In alternation; the least of each, as other processes only add time. */
static void compare(const char *what, double (*cost)(uint32_t count),
		    uint32_t many)
{
	double few_ns = 1e9, many_ns = 1e9;

	for (int round = 0; round < ROUNDS; round++) {
		double few = cost(BATCH);
		double most = cost(many);

		few_ns = UET_MIN(few_ns, few);
		many_ns = UET_MIN(many_ns, most);
	}
	printf("%s: %.0f ns a message among %d, %.0f ns among %u: %.2f x\n",
	       what, few_ns, BATCH, many_ns, many, many_ns / few_ns);
}

static void check_memory(uint32_t peers)
{
	size_t before, per_pdc;
	uint64_t pdcs;

	open_members(peers);
	before = hub->node.memory.bytes;
	for (uint32_t first = 0; first < peers; first += BATCH)
		(void) exchange_batch(first);
	uet_sim_node_pause(&hub->node, false);
	uet_sim_run(&sim, UET_SIM_SEC);
	check(hub->sent == peers && hub->received == peers,
	      "the hub did not exchange a message with every peer");
	pdcs = hub->node.env.stats.pdc_opened - hub->node.env.stats.pdc_closed;
	per_pdc = (hub->node.memory.bytes - before) / pdcs;
	printf("%u peers, %ju idle PDCs: %zu bytes each, all of the FEP's "
	       "growth included\n",
	       peers, (uintmax_t) pdcs, per_pdc);
	check(per_pdc <= IDLE_PDC_LIMIT_BYTES, "an idle PDC is too large");
	close_members();
}

int main(int argc, char **argv)
{
	if (argc == 1) {
		check_memory(2000);
		return EXIT_SUCCESS;
	}
	if (argc != 2 || strcmp(argv[1], "bench") != 0) {
		fprintf(stderr, "usage: %s [bench]\n", argv[0]);
		return 2;
	}
	compare("active peers", cost_among_peers, 10000);
	compare("posted receives", cost_among_posted, 100000);
	compare("unexpected messages", cost_among_unexpected, 100000);
	swap = 1;
	compare("posted receives, out of order", cost_among_posted, 100000);
	compare("unexpected messages, out of order", cost_among_unexpected,
		100000);
	check_memory(100000);
	return EXIT_SUCCESS;
}
