/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the applications of a scenario do, at random. */
#include <errno.h>

#include "ses/profile.h"
#include "test/sim/scenario.h"

#define TAGS 4
#define DATAGRAM_MAX_LEN 400

static struct endpoint *pick_endpoint(struct scenario *scenario, bool datagram)
{
	struct rig *rig = &scenario->rig;
	struct host *host = &rig->hosts[roll(scenario, rig->host_count)];
	uint32_t last = host->endpoint_count - 1;

	return &host->endpoints[datagram ? last : roll(scenario, last)];
}

/* Mostly small, and often within a byte of a power of two. */
static size_t pick_len(struct scenario *scenario, size_t max)
{
	size_t len = (size_t) 1 << roll(scenario, 19);

	if (one_in(scenario, 2))
		len += (size_t) roll(scenario, 3) - 1;
	else
		len = roll(scenario, len);
	return len % (max + 1);
}

static struct shape pick_shape(struct scenario *scenario, size_t len)
{
	struct shape shape = {.len = len, .spans = 1};

	if (one_in(scenario, 3))
		shape.spans += roll(scenario, UET_IOV_MAX);
	if (one_in(scenario, 5))
		shape.place = ON_DEVICE;
	return shape;
}

static uint64_t pick_tag(struct scenario *scenario)
{
	return roll(scenario, TAGS) * UINT64_C(0x4000000000000001);
}

static uint32_t features_of(const struct endpoint *endpoint)
{
	return uet_profile_features(endpoint->host->setup.ses.profiles);
}

static uint32_t needs_of(const struct op *op)
{
	if (op->is_receive)
		return (op->rx.tagged ? UET_FEATURE_TAGGED : 0) |
		       (op->rx.directed || op->rx.ignore ? UET_FEATURE_WILDCARD
							 : 0);
	if (op->tx.kind == UET_TX_FETCH_ATOMIC)
		return uet_amo_has_two_operands(op->tx.amo_opcode)
			       ? UET_FEATURE_COMPARE_ATOMIC
			       : UET_FEATURE_FETCH_ATOMIC;
	if (op->tx.kind == UET_TX_READ)
		return UET_FEATURE_READ;
	return op->tx.kind == UET_TX_TAGGED ? UET_FEATURE_TAGGED : 0;
}

static void post(struct scenario *scenario, struct op *op, uint32_t features)
{
	bool can_wait =
		features & (UET_FEATURE_RENDEZVOUS | UET_FEATURE_DEFERRABLE);
	bool offered = !(needs_of(op) & ~features) &&
		       (can_wait || !(op->tx.flags & UET_TX_MATCH_COMPLETE));
	int error = op_post(op)->error;

	if (error == -EAGAIN && !op->is_receive)
		return;
	if (error == -ENOMEM && op->owner->host->node.memory.failures)
		return;
	rig_check(&scenario->rig, error == (offered ? 0 : -EOPNOTSUPP),
		  "the post of operation %u gave %d", op->id, error);
}

static void record_tx(struct scenario *scenario, struct op *op,
		      struct endpoint *to)
{
	struct record *record = &scenario->records[op->id];

	record->to = to;
	record->source = uet_addr_source(&op->owner->addr);
	record->doomed = !to->ep;
	op->tx.data = ~(uint64_t) op->id;
}

struct op *workload_post_short(struct scenario *scenario, struct endpoint *from,
			       struct endpoint *to, enum uet_tx_kind kind,
			       uint64_t tag)
{
	const struct shape shape = {.len = ID_LEN};
	struct op *op = op_tx(from, &to->addr, kind, tag, shape);

	record_tx(scenario, op, to);
	if (!is_message(op)) {
		scenario->records[op->id].region = region_add(to, shape, true);
		op->tx.match_bits = scenario->records[op->id].region->id;
	}
	post(scenario, op, features_of(from) & features_of(to));
	return op;
}

static void post_tx(struct scenario *scenario, struct op *op,
		    struct endpoint *to)
{
	record_tx(scenario, op, to);
	if (op->len <= UET_INJECT_MAX && op->tx.kind <= UET_TX_WRITE &&
	    one_in(scenario, 3))
		op->tx.flags |= UET_TX_INJECT;
	if (one_in(scenario, 4))
		op->tx.flags |= UET_TX_MORE;
	if (op->tx.kind != UET_TX_DATAGRAM) {
		op->tx.flags |= one_in(scenario, 16) ? UET_TX_FENCE : 0;
		op->tx.flags |=
			one_in(scenario, 8) ? UET_TX_DELIVERY_COMPLETE : 0;
	}
	post(scenario, op, features_of(op->owner) & features_of(to));
}

static void send_message(struct scenario *scenario, struct endpoint *from)
{
	bool datagram = from->config.datagram;
	struct endpoint *to = pick_endpoint(scenario, datagram);
	size_t len = pick_len(scenario,
			      datagram ? DATAGRAM_MAX_LEN : scenario->max_len);
	enum uet_tx_kind kind =
		one_in(scenario, 3) ? UET_TX_SEND : UET_TX_TAGGED;
	uint64_t tag = pick_tag(scenario);
	struct op *op =
		op_tx(from, &to->addr, datagram ? UET_TX_DATAGRAM : kind, tag,
		      pick_shape(scenario, len));

	if (len < ID_LEN || one_in(scenario, 2))
		op->tx.flags |= UET_TX_DATA;
	if (!datagram && one_in(scenario, 12))
		op->tx.flags |= UET_TX_MATCH_COMPLETE;
	post_tx(scenario, op, to);
}

static struct shape access_shape(struct scenario *scenario,
				 enum uet_tx_kind kind, bool extended)
{
	size_t len = pick_len(scenario, scenario->max_len);

	if (kind == UET_TX_FETCH_ATOMIC)
		len = extended ? len % RIG_MAX_FETCH_LEN / 8 * 8 + 8 : 8;
	if (kind == UET_TX_ATOMIC)
		len = len % (UET_ATOMIC_MAX / 4) / 8 * 8 + 8;
	return pick_shape(scenario, len);
}

static void aim(struct scenario *scenario, struct op *op, struct region *region)
{
	static const uint64_t hints[] = {UET_KEY_IDEMPOTENT, UET_KEY_OPTIMIZED,
					 UET_KEY_IDEMPOTENT |
						 UET_KEY_OPTIMIZED};
	struct record *record = &scenario->records[op->id];

	record->region = region;
	op->tx.match_bits = region->id;
	if (one_in(scenario, 4)) {
		op->tx.flags |= UET_TX_KEY_HINTS;
		op->tx.match_bits |= hints[roll(scenario, 3)];
	}
	if (one_in(scenario, 20)) {
		region->refusal = UET_RC_PERM_VIOLATION;
		record->due = (enum uet_cause) UET_RC_PERM_VIOLATION;
	}
	if (op->tx.kind == UET_TX_WRITE && one_in(scenario, 3))
		op->tx.flags |= UET_TX_DATA;
	if (op->tx.kind == UET_TX_FETCH_ATOMIC && one_in(scenario, 2)) {
		memcpy(op->compare, pattern(region->id) + op->tx.remote_offset,
		       op->len);
		op->tx.amo_opcode =
			one_in(scenario, 2) ? UET_AMO_CSWAP : UET_AMO_MSWAP;
		op->tx.flags |= UET_TX_MASK_SELECTS;
	}
}

static void access_memory(struct scenario *scenario, struct endpoint *from)
{
	enum uet_tx_kind kind = UET_TX_WRITE + roll(scenario, 4);
	struct endpoint *to = pick_endpoint(scenario, false);
	bool extended = from->addr.extensions & to->addr.extensions;
	struct op *op = op_tx(from, &to->addr, kind, 0,
			      access_shape(scenario, kind, extended));
	struct shape shape;

	op->tx.remote_offset = 8 * roll(scenario, 4);
	shape = pick_shape(scenario, op->tx.remote_offset + op->len + 8);
	aim(scenario, op, region_add(to, shape, true));
	post_tx(scenario, op, to);
}

static struct op *draw_receive(struct scenario *scenario, struct endpoint *at,
			       bool multi)
{
	bool tagged = !at->config.datagram && !one_in(scenario, 3);
	size_t len = one_in(scenario, 4) ? pick_len(scenario, scenario->max_len)
					 : scenario->max_len;
	struct shape shape = pick_shape(scenario, len + ID_LEN);
	struct op *op;

	if (multi)
		shape.spans = 1;
	op = op_rx(at, tagged, pick_tag(scenario), shape);
	op->rx.multi = multi;
	op->rx.min_free = multi ? ID_LEN + roll(scenario, len / 2 + 1) : 0;
	if (tagged && one_in(scenario, 3))
		op->rx.ignore =
			one_in(scenario, 2) ? UINT64_MAX : pick_tag(scenario);
	if (!at->config.datagram && one_in(scenario, 4)) {
		op->rx.directed = true;
		op->rx.source =
			uet_addr_source(&pick_endpoint(scenario, false)->addr);
	}
	return op;
}

static void receive(struct scenario *scenario, struct endpoint *at)
{
	bool multi = !at->config.datagram && one_in(scenario, 8);

	post(scenario, draw_receive(scenario, at, multi), features_of(at));
}

static void peek(struct scenario *scenario, struct endpoint *at)
{
	struct op *op = draw_receive(scenario, at, false);
	struct uet_rx_done info;
	struct uet_rx_msg *msg = uet_ses_peek(at->ep, &op->rx, &info);

	if (!msg || one_in(scenario, 4))
		return;
	uet_ses_claim(msg);
	if (info.has_data && one_in(scenario, 2)) {
		oracle_take(scenario, op, oracle_by_data(scenario, info.data),
			    &info);
		uet_ses_discard_claimed(at->ep, msg);
	} else {
		scenario->records[op->id].claimed = msg;
	}
	uet_sim_node_poke(&at->host->node);
}

static void receive_claimed(struct scenario *scenario, struct op *op)
{
	struct record *record = &scenario->records[op->id];
	int error;

	if (!record->claimed)
		return;
	error = op_receive_claimed(op, record->claimed)->error;
	rig_check(&scenario->rig,
		  !error || (error == -ENOMEM &&
			     op->owner->host->node.memory.failures),
		  "claimed receive %u was refused with %d", op->id, error);
	if (!error)
		record->claimed = NULL;
}

void workload_cancel(struct scenario *scenario, struct op *receive)
{
	struct record *record = &scenario->records[receive->id];

	if (!receive->is_receive || !receive->pending)
		return;
	record->cancelling = true;
	if (op_cancel(receive))
		rig_check(&scenario->rig,
			  !receive->pending || receive->rx.multi,
			  "cancelled receive %u did not complete", receive->id);
}

/* One of the latest, as most of the others have ended. */
static void cancel_a_send(struct scenario *scenario)
{
	struct rig *rig = &scenario->rig;
	struct op *op = rig->ops[rig->op_count - 1 -
				 roll(scenario, UET_MIN(rig->op_count, 8))];
	bool settles =
		op->tx.kind == UET_TX_READ && op->memory.spans[0].device_kind;

	if (op->is_receive || !op->pending)
		return;
	scenario->records[op->id].cancelling = true;
	rig_check(rig, op_cancel(op) ? !op->pending : settles,
		  "cancelled operation %u did not complete", op->id);
}

void workload_act(struct scenario *scenario)
{
	struct rig *rig = &scenario->rig;
	struct endpoint *at = pick_endpoint(scenario, one_in(scenario, 12));
	uint32_t choice = roll(scenario, at->config.datagram ? 12 : 20);

	if (!at->ep || at->host->node.paused)
		return;
	if (scenario->cancels_sends && rig->op_count && one_in(scenario, 5))
		cancel_a_send(scenario);
	if (choice < 7) {
		send_message(scenario, at);
	} else if (choice < 12) {
		receive(scenario, at);
	} else if (choice < 16) {
		access_memory(scenario, at);
	} else if (choice < 18) {
		peek(scenario, at);
	} else if (rig->op_count) {
		struct op *op = rig->ops[roll(scenario, rig->op_count)];

		workload_cancel(scenario, op);
		receive_claimed(scenario, op);
	}
}

void workload_drain(struct scenario *scenario)
{
	for (uint32_t id = 0, end = scenario->rig.op_count; id < end; id++) {
		struct op *op = scenario->rig.ops[id];
		const struct record *record = &scenario->records[id];

		receive_claimed(scenario, op);
		if (!is_message(op) || op->error ||
		    op->tx.kind == UET_TX_DATAGRAM)
			continue;
		/* One for each, since a receive cannot choose its message. */
		post(scenario,
		     op_rx(record->to, op->tx.kind == UET_TX_TAGGED,
			   op->tx.match_bits,
			   pick_shape(scenario, op->len + ID_LEN)),
		     features_of(record->to));
	}
}
