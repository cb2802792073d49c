/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The hosts, the network and the mishaps of a scenario. */
#include "test/sim/scenario.h"

#include <errno.h>

#include "ses/profile.h"

#define PICK(scenario, ...)                    \
	((const uint64_t[]){__VA_ARGS__}[roll( \
		scenario, UET_COUNT_OF(((const uint64_t[]){__VA_ARGS__})))])

#define MAX_RECOVERY_WAIT_S 300
/* Enough for the header of every message in a run, and for little data. */
#define ROOM_FOR_ALL_HEADERS (128 * UET_KIB)
#define LAST_TAG 0x1a57

static struct scenario the_scenario;

static double draw_chance(struct scenario *scenario, uint32_t max_percent)
{
	return one_in(scenario, 3) ? 0
				   : roll(scenario, max_percent + 1) / 100.0;
}

static bool count_wraps(struct uet_sim_lossy *lossy,
			struct uet_sim_packet *packet)
{
	struct uet_pds_hdr pds;

	the_scenario.psn_wraps +=
		uet_pds_hdr_parse(&pds, packet->bytes, packet->carried) &&
		pds.psn == UINT32_MAX && !pds.retx;
	return true;
}

static void draw_network(struct scenario *scenario)
{
	struct uet_sim_lossy *net = &scenario->rig.net;

	scenario->rig.sim.config.ipv6 = one_in(scenario, 4);
	net->inspect = count_wraps;
	net->delay_ps = PICK(scenario, 1, 5, 50, 2000) * UET_SIM_US;
	net->path_spread_ps = PICK(scenario, 0, 1, 30) * UET_SIM_US;
	net->faults.loss = draw_chance(scenario, 20);
	net->faults.duplicate = draw_chance(scenario, 20);
	net->faults.late = draw_chance(scenario, 20);
	net->faults.late_ps = PICK(scenario, 3, 100, 5000, 200000) * UET_SIM_US;
	net->faults.corrupt = draw_chance(scenario, 3);
	net->faults.mark = draw_chance(scenario, 50);
	net->faults.trim = draw_chance(scenario, 10);
	net->faults.block = draw_chance(scenario, 10);
	wiring_draw(scenario);
}

static void draw_limits(struct scenario *scenario, struct uet_ses_config *ses)
{
	if (one_in(scenario, 3))
		ses->eager_limit = PICK(scenario, 0, 100, 4096, 20000);
	if (one_in(scenario, 2))
		ses->unexpected_limit =
			PICK(scenario, 0, 4096, 65536, ROOM_FOR_ALL_HEADERS,
			     ROOM_FOR_ALL_HEADERS);
	if (one_in(scenario, 4))
		ses->max_partial = PICK(scenario, 1, 2, 8);
	if (one_in(scenario, 4))
		ses->pds.reorder_limit = PICK(scenario, 0, 20000, 100000);
	if (one_in(scenario, 6))
		ses->pds.max_pdcs = PICK(scenario, 2, 4, 8);
	if (one_in(scenario, 4))
		ses->pds.max_half_open = PICK(scenario, 1, 4);
	if (one_in(scenario, 4))
		ses->pds.psn_limit = PICK(scenario, 2, 10, 50);
	if (one_in(scenario, 3))
		ses->pds.idle_timeout_ns = PICK(scenario, 20, 5000) * UET_US;
	if (one_in(scenario, 3))
		ses->pds.ack_hold_ns = PICK(scenario, 0, 20) * UET_US;
}

static void draw_host(struct scenario *scenario, struct setup *setup)
{
	struct uet_sim_node_config *node = &setup->node;

	/* Plain UET has no way to agree on a payload size. */
	if (!setup->ses.pds.strict) {
		node->max_packet_len = PICK(scenario, 1472, 4172, 8972);
		setup->ses.pds.max_payload = UET_PAYLOAD_MAX;
	} else if (one_in(scenario, 4)) {
		setup->ses.pds.strict = false;
	}
	node->max_burst_packets = PICK(scenario, 1, 4, 64);
	node->entropy_count = PICK(scenario, 1, 3, 64);
	node->rx_capacity = PICK(scenario, 30000, 212992, 16 * UET_MIB);
	node->wake_ps = PICK(scenario, 0, 2, 40) * UET_SIM_US;
	node->epoch_ns = PICK(scenario, 1, UET_SEC, UINT64_C(1) << 55);
	node->sees_trims = one_in(scenario, 2);
	node->coalesce = one_in(scenario, 2);
	node->refuses = one_in(scenario, 2);
	if (one_in(scenario, 3))
		setup->ses.profiles = PICK(scenario, UET_PROFILE_AI_BASE,
					   PROFILE_AI_FULL, PROFILE_HPC);
	setup->ses.pds.cms.paths = roll(scenario, UET_PATHS_AUTO + 1);
	setup->ep.order =
		one_in(scenario, 2) ? UET_ORDER_SENDS : roll(scenario, 32);
	setup->ep.tx_depth = PICK(scenario, 2, 16, 1024, 1024);
	setup->ep.naming =
		one_in(scenario, 3) ? UET_NAME_SERVICE : UET_NAME_DRAWN;
	setup->adopts = one_in(scenario, 2);
	setup->chunks = PICK(scenario, 0, 1, 2, RIG_MAX_CHUNKS);
	setup->copy_ps = PICK(scenario, 0, 15, 300) * UET_SIM_US;
	draw_limits(scenario, &setup->ses);
	wiring_draw_nics(scenario, setup);
	wiring_draw_memory(scenario, setup);
}

/*
 * Start PSNs come from here, so this puts some just short of the wrap. The core
 * counts on them not to recur, and under TSS not even to come close.
 */
static uint64_t near_wrap(struct uet_sim_node *node, uint64_t random)
{
	bool secure = uet_container_of(node, struct host, node)->setup.secure;

	if (random >> (secure ? 60 : 62) ||
	    the_scenario.biased >= (secure ? 1 : 16))
		return random;
	return (random | UINT32_MAX) - the_scenario.biased++;
}

static void start(struct scenario *scenario, struct host *host)
{
	int error = host_start(host);

	rig_check(&scenario->rig, !error, "a start failed with %d", error);
}

static void draw_hosts(struct scenario *scenario)
{
	struct setup common;

	setup_default(&common);
	common.secure = one_in(scenario, 8);
	common.ses.pds.strict = one_in(scenario, 4);
	common.ses.pds.cms.cc = PICK(scenario, UET_CC_NSCC, UET_CC_NSCC,
				     UET_CC_RCCC, UET_CC_BOTH);
	common.ep.absolute = one_in(scenario, 4);
	for (uint32_t count = 2 + roll(scenario, 3); count; count--) {
		struct setup setup = common;
		struct host *host;

		draw_host(scenario, &setup);
		host = host_add(&scenario->rig, &setup);
		host->node.bias = near_wrap;
		(void) endpoint_add(host, false);
		if (one_in(scenario, 3))
			(void) endpoint_add(host, false);
		(void) endpoint_add(host, true);
		start(scenario, host);
	}
}

/* What the endpoint knew is gone. Its successor serves the same memory. */
static void doom(struct scenario *scenario, const struct endpoint *endpoint)
{
	for (uint32_t id = 0; id < scenario->rig.op_count; id++) {
		struct record *record = &scenario->records[id];

		if (scenario->rig.ops[id]->owner == endpoint) {
			record->doomed = true;
			record->claimed = NULL;
		}
		record->doomed |= record->to == endpoint;
	}
}

static void outage(struct scenario *scenario)
{
	struct host *victim = scenario->victim;
	struct rig *rig = &scenario->rig;

	switch (roll(scenario, 5)) {
	case 0:
		host_kill(victim);
		/* A process does not start where its predecessor did. */
		victim->node.bias = NULL;
		for (uint32_t i = 0; i < victim->endpoint_count; i++)
			doom(scenario, &victim->endpoints[i]);
		break;
	case 1:
		endpoint_close(&victim->endpoints[0]);
		doom(scenario, &victim->endpoints[0]);
		break;
	case 2:
		for (uint32_t i = 0; i < rig->host_count; i++)
			uet_sim_node_pause(&rig->hosts[i].node, false);
		wiring_mend(scenario);
		uet_sim_lossy_partition(&rig->net, 1U << victim->node.id);
		if (one_in(scenario, 2))
			rig->net.cut[victim->node.id] = 0;
		rig_run(rig, PICK(scenario, 1, 3, 5) * RIG_PEER_TIMEOUT_NS *
				     UET_SIM_NS / 2);
		uet_sim_lossy_partition(&rig->net, 0);
		break;
	default:
		start(scenario, victim);
	}
}

/* Brief enough to be nobody's failure. */
static void hiccup(struct scenario *scenario)
{
	struct rig *rig = &scenario->rig;
	struct host *host = &rig->hosts[roll(scenario, rig->host_count)];

	uet_sim_lossy_partition(&rig->net,
				one_in(scenario, 2) ? 0 : roll(scenario, 16));
	uet_sim_node_pause(&host->node, one_in(scenario, 3));
	endpoint_fill_queue(&host->endpoints[0], one_in(scenario, 2));
}

static void calm(struct scenario *scenario)
{
	struct rig *rig = &scenario->rig;

	uet_sim_lossy_partition(&rig->net, 0);
	wiring_mend(scenario);
	for (uint32_t i = 0; i < rig->host_count; i++) {
		rig->hosts[i].node.memory.fail_one_in = 0;
		uet_sim_node_pause(&rig->hosts[i].node, false);
		start(scenario, &rig->hosts[i]);
		endpoint_fill_queue(&rig->hosts[i].endpoints[0], false);
	}
}

static void play(struct scenario *scenario, enum weather weather)
{
	uint32_t pace_us = PICK(scenario, 2, 30, 3000);
	uint32_t steps_per_fault = PICK(scenario, 10, 50, 1000);

	if (one_in(scenario, 4))
		wiring_disturb(scenario);
	for (uint32_t steps = 10 + roll(scenario, 190); steps; steps--) {
		workload_act(scenario);
		if (one_in(scenario, 3))
			rig_run(&scenario->rig,
				roll(scenario, pace_us * 1000) * UET_SIM_NS);
		if (one_in(scenario, 60))
			hiccup(scenario);
		if (one_in(scenario, steps_per_fault))
			wiring_disturb(scenario);
		if (weather == WEATHER_OUTAGE && one_in(scenario, 20))
			outage(scenario);
	}
}

static bool any_pending(const struct rig *rig)
{
	for (uint32_t id = 0; id < rig->op_count; id++) {
		if (rig->ops[id]->pending)
			return true;
	}
	return false;
}

/* Whether a limit, a profile or a fence may hold a new operation back. */
static bool may_be_held(const struct scenario *scenario,
			const struct endpoint *from, const struct endpoint *to)
{
	const struct uet_ses_config *ours = &from->host->setup.ses;
	const struct uet_ses_config *theirs = &to->host->setup.ses;
	uint32_t shared = uet_profile_features(ours->profiles) &
			  uet_profile_features(theirs->profiles);

	for (uint32_t id = 0; id < scenario->rig.op_count; id++) {
		const struct op *op = scenario->rig.ops[id];

		if (op->owner == from &&
		    (op->pending || scenario->records[id].cancelling) &&
		    (op->tx.flags & UET_TX_FENCE))
			return true;
	}
	/* Only a strict target refuses in a way that a strict sender can use.
	 */
	if (ours->pds.strict && !theirs->pds.strict)
		return true;
	return !(shared & (UET_FEATURE_RENDEZVOUS | UET_FEATURE_DEFERRABLE)) ||
	       theirs->unexpected_limit < ROOM_FOR_ALL_HEADERS ||
	       UET_MIN(ours->pds.max_pdcs, theirs->pds.max_pdcs) < RIG_MAX_OPS;
}

/* Messages that no receive takes hold up no later message, read or write. */
static void check_nothing_is_held(struct scenario *scenario,
				  struct endpoint *from, struct endpoint *to)
{
	static const enum uet_tx_kind kinds[] = {UET_TX_READ, UET_TX_WRITE,
						 UET_TX_TAGGED};
	struct rig *rig = &scenario->rig;
	uint64_t since_ps = uet_sim_now_ps(&rig->sim);

	if (scenario->victim || may_be_held(scenario, from, to))
		return;
	(void) post_receive(to, LAST_TAG, ID_LEN);
	for (size_t i = 0; i < UET_COUNT_OF(kinds); i++) {
		struct op *op;

		while ((op = workload_post_short(scenario, from, to, kinds[i],
						 LAST_TAG))
			       ->error) {
			rig_check(rig,
				  uet_sim_now_ps(&rig->sim) - since_ps <
					  RIG_PATIENCE_PS,
				  "posts stay refused behind unexpected "
				  "messages");
			rig_run(rig, UET_SIM_SEC);
		}
		while (op->pending)
			rig_step(rig, since_ps,
				 "what follows unexpected messages");
	}
}

static void settle(struct scenario *scenario)
{
	struct rig *rig = &scenario->rig;
	uint64_t since_ps = uet_sim_now_ps(&rig->sim);

	workload_drain(scenario);
	while (rig->pending_tx)
		rig_step(rig, since_ps, "the last send");
	while (oracle_awaits_delivery(scenario))
		rig_step(rig, since_ps, "the target to report an operation");
	/* Only a message whose send failed can still hold a receive. */
	if (!scenario->victim && !scenario->cancels_sends)
		oracle_conclude(scenario);
	for (uint32_t id = 0; id < rig->op_count; id++)
		workload_cancel(scenario, rig->ops[id]);
	while (any_pending(rig))
		rig_step(rig, since_ps, "a receive that had matched");
	oracle_conclude(scenario);
}

/* A send that was cancelled late still waits for room, and holds its lane. */
static bool may_wait_behind_cancelled(const struct scenario *scenario,
				      const struct endpoint *from,
				      const struct endpoint *to)
{
	if (to->host->setup.ses.unexpected_limit >= ROOM_FOR_ALL_HEADERS)
		return false;
	for (uint32_t id = 0; id < scenario->rig.op_count; id++) {
		const struct op *op = scenario->rig.ops[id];

		if (op->owner == from &&
		    op->cause == UET_CAUSE_CANCELLED_LATE &&
		    op->tx.kind <= UET_TX_TAGGED &&
		    scenario->records[id].to->host == to->host)
			return true;
	}
	return false;
}

/* The first attempt may still meet a PDC that the outage left behind. */
static void check_recovery(struct scenario *scenario, struct endpoint *from,
			   struct endpoint *to)
{
	struct region *region = region_add(to, (struct shape){.len = 8}, false);
	enum uet_cause cause = UET_CAUSE_NONE;

	if (may_wait_behind_cancelled(scenario, from, to))
		return;
	for (int attempts = 0, waits = 0; attempts < 2;) {
		struct op *op =
			op_post(op_tx(from, &to->addr, UET_TX_WRITE, region->id,
				      (struct shape){.len = 8}));

		if (op->error == -EAGAIN && waits++ < MAX_RECOVERY_WAIT_S) {
			rig_run(&scenario->rig, UET_SIM_SEC);
			continue;
		}
		cause = rig_wait(op);
		/* Only an older process can prove that it never saw a slow
		 * packet. */
		if (!attempts++)
			rig_run(&scenario->rig, 10 * UET_SIM_SEC);
	}
	rig_check(&scenario->rig, !cause, "node %u cannot reach %u again: %#x",
		  from->host->node.id, to->host->node.id, cause);
}

static void add_up(const struct scenario *scenario, struct tally *tally)
{
	const struct rig *rig = &scenario->rig;

	for (uint32_t id = 0; id < rig->op_count; id++) {
		const struct op *op = rig->ops[id];

		tally->operations += op->completions > 0;
		tally->failed += op->completions && !op->is_receive &&
				 op->cause != scenario->records[id].due;
	}
	for (uint32_t i = 0; i < rig->host_count; i++) {
#define ADD(name, help) tally->stats.name += rig->hosts[i].node.env.stats.name;
		UET_STATS(ADD)
#undef ADD
	}
	tally->delivered += scenario->delivered;
	tally->psn_wraps += scenario->psn_wraps;
}

void scenario_run(uint64_t seed, enum weather weather, struct tally *tally)
{
	struct scenario *scenario = &the_scenario;
	struct rig *rig = &scenario->rig;

	rig_open(rig, seed);
	rig->observer = &oracle;
	scenario->rng.state = uet_mix(~seed);

	scenario->victim = weather == WEATHER_LOSSY ? NULL : &rig->hosts[0];
	scenario->max_len = PICK(scenario, 200, 10000, 10000, 70000, 300000);
	scenario->cancels_sends = one_in(scenario, 4);
	scenario->delivered = scenario->psn_wraps = 0;
	scenario->biased = 0;
	draw_network(scenario);
	draw_hosts(scenario);
	if (weather == WEATHER_FAMINE)
		scenario->victim->node.memory.fail_one_in =
			PICK(scenario, 2, 10, 50);
	play(scenario, weather);
	calm(scenario);
	check_nothing_is_held(scenario, rig->hosts[0].endpoints,
			      rig->hosts[1].endpoints);
	settle(scenario);
	rig->observer = NULL;
	if (scenario->victim) {
		check_recovery(scenario, rig->hosts[0].endpoints,
			       rig->hosts[1].endpoints);
		check_recovery(scenario, rig->hosts[1].endpoints,
			       rig->hosts[0].endpoints);
	}
	add_up(scenario, tally);
	memset(scenario->records, 0, rig->op_count * sizeof(struct record));
	rig_close(rig);
}
