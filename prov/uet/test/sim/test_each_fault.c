/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Each kind of transfer, from set-up to close, once for every single fault
 * that can befall it. A failure's "seed" is the number of the faulty packet
 * or allocation.
 */
#include <errno.h>

#include "test/base/unit.h"
#include "test/sim/rig.h"

#define EAGER_LIMIT 8192
#define LONG_LEN 30000
#define SMALL_MTU 1000

struct transfer {
	const char *name;
	enum uet_tx_kind kind;
	size_t len;
	uint8_t profiles; /* 0: all */
	uint64_t key_hints;
	bool unordered;
	bool unexpected;
	bool strict;
	bool secure;
};

static const struct transfer transfers[] = {
	{"short send", UET_TX_TAGGED, .len = 8},
	{"unexpected send", UET_TX_TAGGED, 6000, .unexpected = true},
	{"unordered send", UET_TX_TAGGED, 8000, .unordered = true},
	{"go-back-N send", UET_TX_SEND, LONG_LEN, UET_PROFILE_AI_BASE,
	 .strict = true},
	{"secure send", UET_TX_TAGGED, 6000, .secure = true},
	{"rendezvous", UET_TX_TAGGED, .len = LONG_LEN},
	{"unexpected rendezvous", UET_TX_TAGGED, LONG_LEN, .unexpected = true},
	{"strict rendezvous", UET_TX_TAGGED, LONG_LEN, .strict = true},
	{"deferrable send", UET_TX_TAGGED, LONG_LEN,
	 .profiles = PROFILE_AI_FULL},
	{"deferred send", UET_TX_TAGGED, LONG_LEN, PROFILE_AI_FULL,
	 .unexpected = true},
	{"strict deferred send", UET_TX_TAGGED, LONG_LEN, PROFILE_AI_FULL,
	 .unordered = true, .unexpected = true, .strict = true},
	{"write", UET_TX_WRITE, .len = LONG_LEN},
	{"RUDI write", UET_TX_WRITE, 9000, .key_hints = UET_KEY_IDEMPOTENT},
	{"read in an ACK", UET_TX_READ, .len = 8},
	{"read", UET_TX_READ, .len = LONG_LEN},
	{"strict read", UET_TX_READ, LONG_LEN, .strict = true},
	{"RUDI read", UET_TX_READ, 200, .key_hints = UET_KEY_IDEMPOTENT},
	{"strict RUDI read", UET_TX_READ, 9000, .key_hints = UET_KEY_IDEMPOTENT,
	 .strict = true},
	{"fetching atomic", UET_TX_FETCH_ATOMIC, .len = 8},
};

enum fault {
	DROP,
	DELAY,	/* until the transfer is over */
	REPLAY, /* a copy comes after the transfer is over */
	/* These four take the packet with them. */
	KILL_SENDER,
	KILL_TARGET,
	CLOSE_SENDER, /* the endpoint alone */
	CLOSE_TARGET,
	/* Each host has two NICs, and one of the two that the packet joins
	 * dies. */
	CUT_NEAR_NIC,
	CUT_FAR_NIC,
	SHRINK_MTU, /* in silence, and for good */
	STARVE_SENDER,
	STARVE_TARGET,
};

static struct {
	struct rig rig;
	const struct transfer *transfer;
	enum fault fault;
	uint64_t at;
	struct uet_sim_event kill;
	struct uet_sim_packet *held;
	struct endpoint *sender;
	struct endpoint *target;
} run;

static void kill_host(struct uet_sim_event *event)
{
	struct endpoint *victim =
		run.fault == KILL_SENDER || run.fault == CLOSE_SENDER
			? run.sender
			: run.target;

	if (run.fault >= CLOSE_SENDER)
		endpoint_close(victim);
	else
		host_kill(victim->host);
}

static bool needs_paths(enum fault fault)
{
	return fault >= CUT_NEAR_NIC && fault <= SHRINK_MTU;
}

static bool strike(struct uet_sim_lossy *lossy, struct uet_sim_packet *packet)
{
	if (lossy->sent != run.at)
		return true;
	if (run.fault == DELAY || run.fault == REPLAY)
		run.held = uet_sim_packet_clone(packet);
	if (run.fault >= KILL_SENDER && run.fault <= CLOSE_TARGET)
		uet_sim_schedule(&run.rig.sim.clock, &run.kill, 0);
	if (run.fault == CUT_NEAR_NIC)
		uet_sim_packet_source(packet)->link = UET_SIM_LINK_DOWN;
	if (run.fault == CUT_FAR_NIC)
		packet->sim->nodes[packet->to]->nics[packet->to_nic].link =
			UET_SIM_LINK_SILENT;
	if (run.fault == SHRINK_MTU)
		uet_sim_packet_source(packet)->longest = SMALL_MTU;
	return run.fault == REPLAY || run.fault >= STARVE_SENDER;
}

static struct endpoint *add_host(bool starved)
{
	const struct transfer *transfer = run.transfer;
	struct endpoint *endpoint;
	struct setup setup;
	struct host *host;
	int error;

	setup_default(&setup);
	setup.ses.eager_limit = EAGER_LIMIT;
	setup.ses.pds.strict = transfer->strict;
	setup.secure = transfer->secure;
	if (transfer->profiles)
		setup.ses.profiles = transfer->profiles;
	if (transfer->unordered)
		setup.ep.order = 0;
	if (run.fault == CUT_NEAR_NIC || run.fault == CUT_FAR_NIC) {
		setup.node.further_nics = 1;
		/* A window so small that long transfers spill onto both. */
		setup.node.rx_capacity = 16 * UET_KIB;
	}
	host = host_add(&run.rig, &setup);
	host->node.memory.fail_at = starved ? run.at : 0;
	endpoint = endpoint_add(host, false);
	error = host_start(host);
	assert_int_equal(error,
			 host->node.memory.failures && error ? -ENOMEM : 0);
	assert_int_equal(host_start(host), 0);
	return endpoint;
}

/* A post that meets the failed allocation says so, and works the next time. */
static struct op *post_twice(struct op *(*post)(struct region *region),
			     struct region *region)
{
	struct op *op = post(region);

	if (!op->error)
		return op;
	assert_int_equal(op->error, -ENOMEM);
	assert_int_equal(op->owner->host->node.memory.failures, 1);
	op = post(region);
	assert_int_equal(op->error, 0);
	return op;
}

static struct op *post_tx(struct region *region)
{
	const struct transfer *transfer = run.transfer;
	struct op *op = op_tx(run.sender, &run.target->addr, transfer->kind,
			      region->id | transfer->key_hints,
			      (struct shape){.len = transfer->len});

	op->tx.flags = transfer->key_hints ? UET_TX_KEY_HINTS : 0;
	return op_post(op);
}

static struct op *post_rx(struct region *region)
{
	return op_post(op_rx(run.target, run.transfer->kind == UET_TX_TAGGED,
			     region->id,
			     (struct shape){.len = run.transfer->len}));
}

static void expect_effect(const struct op *op, const struct region *region)
{
	uint64_t before, operand, after;

	assert_int_equal(op->cause, 0);
	assert_int_equal(region->accesses, !run.transfer->key_hints);
	if (op->tx.kind == UET_TX_WRITE)
		assert_true(memory_holds(&region->memory, 0, pattern(op->id),
					 op->len));
	if (op->tx.kind == UET_TX_READ)
		assert_true(memory_holds(&op->memory, 0, pattern(region->id),
					 op->len));
	if (op->tx.kind != UET_TX_FETCH_ATOMIC)
		return;
	memcpy(&before, pattern(region->id), sizeof(before));
	memcpy(&operand, pattern(op->id), sizeof(operand));
	memory_read(&region->memory, 0, (uint8_t *) &after, sizeof(after));
	assert_int_equal(after, before + operand);
	assert_memory_equal(op->result, &before, sizeof(before));
}

/* With a peer dead, all that can be asked is that nothing waits for ever. */
static void expect_end(struct op *op, struct op *receive)
{
	(void) rig_wait(op);
	rig_run(&run.rig, UET_SIM_MS);
	if (!run.sender->ep && receive && receive->pending &&
	    !op_cancel(receive))
		(void) rig_wait(receive);
}

static void transfer_once(void)
{
	bool is_send = run.transfer->kind <= UET_TX_TAGGED;
	struct region *region = region_add(
		run.target, (struct shape){.len = run.transfer->len}, true);
	struct op *receive = NULL;
	struct op *op;

	if (is_send && !run.transfer->unexpected)
		receive = post_twice(post_rx, region);
	op = post_twice(post_tx, region);
	rig_run(&run.rig, 100 * UET_SIM_US);
	if (is_send && !receive && run.target->ep)
		receive = post_twice(post_rx, region);
	expect_end(op, receive);
	if (run.held)
		uet_sim_packet_deliver(run.held);
	run.held = NULL;
	rig_run(&run.rig, 100 * UET_SIM_MS);
	if (!run.sender->ep || !run.target->ep)
		return;
	if (!is_send) {
		expect_effect(op, region);
		return;
	}
	expect_delivery(op, receive);
	assert_null(uet_ses_peek(run.target->ep, &receive->rx, &receive->got));
}

/* False once the run has fewer packets or allocations than run.at. */
static bool run_once(void)
{
	bool struck;

	rig_open(&run.rig, run.at);
	uet_sim_event_init(&run.kill, kill_host);
	run.rig.net.inspect = strike;
	run.sender = add_host(run.fault == STARVE_SENDER);
	run.target = add_host(run.fault == STARVE_TARGET);
	transfer_once();
	rig_close(&run.rig);
	if (run.held)
		uet_sim_packet_free(run.held);
	run.held = NULL;
	struck = run.sender->host->node.memory.failures ||
		 run.target->host->node.memory.failures;
	return run.fault >= STARVE_SENDER ? struck : run.rig.net.sent >= run.at;
}

static void sweep(enum fault fault)
{
	uint64_t runs = 0;

	run.fault = fault;
	for (size_t i = 0; i < UET_COUNT_OF(transfers); i++) {
		run.transfer = &transfers[i];
		/* Plain UET has one path, with one MTU. */
		if (run.transfer->strict && needs_paths(fault))
			continue;
		print_message("%s\n", run.transfer->name);
		for (run.at = 1; run_once(); run.at++)
			runs++;
		assert_true(run.at > 2);
	}
	print_message("%ju faults in all\n", (uintmax_t) runs);
}

static void each_packet_lost(void **state)
{
	sweep(DROP);
}

static void each_packet_late(void **state)
{
	sweep(DELAY);
	sweep(REPLAY);
}

static void a_peer_dies_at_each_packet(void **state)
{
	sweep(KILL_SENDER);
	sweep(KILL_TARGET);
}

static void an_endpoint_closes_at_each_packet(void **state)
{
	sweep(CLOSE_SENDER);
	sweep(CLOSE_TARGET);
}

static void a_nic_dies_at_each_packet(void **state)
{
	sweep(CUT_NEAR_NIC);
	sweep(CUT_FAR_NIC);
}

static void the_mtu_falls_at_each_packet(void **state)
{
	sweep(SHRINK_MTU);
}

static void each_allocation_fails(void **state)
{
	sweep(STARVE_SENDER);
	sweep(STARVE_TARGET);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_packet_lost),
		cmocka_unit_test(each_packet_late),
		cmocka_unit_test(a_peer_dies_at_each_packet),
		cmocka_unit_test(an_endpoint_closes_at_each_packet),
		cmocka_unit_test(a_nic_dies_at_each_packet),
		cmocka_unit_test(the_mtu_falls_at_each_packet),
		cmocka_unit_test(each_allocation_fails),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
