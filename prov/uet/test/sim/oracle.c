/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The reference model: what may be seen of each operation, and when. */
#include "ses/buffer.h"
#include "test/sim/scenario.h"

#define CHECK(holds, ...) rig_check(&scenario->rig, holds, __VA_ARGS__)

static struct scenario *scenario_of(struct rig *rig)
{
	return uet_container_of(rig, struct scenario, rig);
}

static bool may_fail(const struct scenario *scenario, const struct op *op)
{
	return op->owner->host == scenario->victim ||
	       scenario->records[op->id].to->host == scenario->victim;
}

static bool same_flow(const struct scenario *scenario, const struct op *a,
		      const struct op *b)
{
	return !a->is_receive && !b->is_receive && !a->error && !b->error &&
	       a->owner == b->owner &&
	       scenario->records[a->id].to == scenario->records[b->id].to &&
	       !scenario->records[a->id].doomed &&
	       !scenario->records[b->id].doomed;
}

static bool accepts(const struct scenario *scenario, const struct op *receive,
		    const struct op *message)
{
	const struct record *record = &scenario->records[message->id];
	const struct uet_rx_request *rx = &receive->rx;

	return is_message(message) && record->to == receive->owner &&
	       rx->tagged == (message->tx.kind == UET_TX_TAGGED) &&
	       (!rx->tagged ||
		!((rx->tag ^ message->tx.match_bits) & ~rx->ignore)) &&
	       (!rx->directed ||
		!memcmp(&rx->source, &record->source, sizeof(rx->source)));
}

/* The order bit under which this kind of access takes effect in turn. */
static uint32_t order_of(const struct op *op)
{
	if (op->tx.kind >= UET_TX_ATOMIC)
		return UET_ORDER_ATOMICS;
	if (op->tx.kind == UET_TX_WRITE)
		return UET_ORDER_RMA;
	return is_message(op) ? UET_ORDER_SENDS : 0;
}

static bool is_ordered_before(const struct op *access, const struct op *op)
{
	uint32_t needs = order_of(access) | order_of(op);

	if (!order_of(access) || !order_of(op) || is_message(access))
		return false;
	if (order_of(access) != order_of(op))
		needs = UET_ORDER_SENDS | UET_ORDER_ATOMICS | UET_ORDER_RMA |
			UET_ORDER_MIXED;
	return (op->owner->config.order & needs) == needs;
}

/* Whether `op` may reach the target only once that read has its data. */
static bool follows_read(const struct op *read, const struct op *op)
{
	uint32_t needs = UET_ORDER_AFTER_READS | UET_ORDER_RMA | order_of(op);

	if (is_message(op))
		needs |= UET_ORDER_MIXED;
	return read->tx.kind == UET_TX_READ && op->tx.kind != UET_TX_READ &&
	       (op->owner->config.order & needs) == needs;
}

static bool holds_its_data(const struct scenario *scenario,
			   const struct op *read)
{
	const struct region *region = scenario->records[read->id].region;

	return memory_holds(&read->memory, 0,
			    pattern(region->id) + read->tx.remote_offset,
			    read->len);
}

/*
 * A read into a device stays pending while its last chunks are copied there,
 * and then until its next look at them.
 */
static bool lacks_data(const struct scenario *scenario, const struct op *read)
{
	return read->pending && !device_is_storing(read) &&
	       !(uet_buffer_has_device(&read->memory) &&
		 holds_its_data(scenario, read));
}

/* The target has seen `op`: all that had to come first must have. */
static void check_predecessors(struct scenario *scenario, const struct op *op)
{
	for (uint32_t id = 0; id < op->id; id++) {
		const struct op *earlier = scenario->rig.ops[id];
		const struct record *record = &scenario->records[id];

		if (!same_flow(scenario, earlier, op))
			continue;
		CHECK(!(op->tx.flags & UET_TX_FENCE) || !earlier->pending,
		      "fenced operation %u overtook %u", op->id, id);
		CHECK(!follows_read(earlier, op) ||
			      !lacks_data(scenario, earlier) ||
			      may_fail(scenario, op),
		      "operation %u overtook the data of read %u", op->id, id);
		CHECK(!is_ordered_before(earlier, op) || record->due ||
			      may_fail(scenario, op) ||
			      record->region->accesses,
		      "operation %u overtook access %u", op->id, id);
	}
}

struct op *oracle_by_data(struct scenario *scenario, uint64_t data)
{
	CHECK(~data < scenario->rig.op_count, "CQ data that nobody sent");
	return scenario->rig.ops[~data];
}

static const struct op *identify(struct scenario *scenario,
				 const struct op *receive, size_t offset)
{
	uint8_t first[ID_LEN];

	if (receive->got.has_data)
		return oracle_by_data(scenario, receive->got.data);
	CHECK(receive->got.len >= ID_LEN, "receive %u lacks its CQ data",
	      receive->id);
	memory_read(&receive->memory, offset, first, ID_LEN);
	for (uint32_t id = 0; id < scenario->rig.op_count; id++) {
		if (!memcmp(first, pattern(id), ID_LEN))
			return scenario->rig.ops[id];
	}
	uet_sim_fail(&scenario->rig.sim, "receive %u holds no known message",
		     receive->id);
}

void oracle_take(struct scenario *scenario, const struct op *receive,
		 const struct op *message, const struct uet_rx_done *got)
{
	struct record *record = &scenario->records[message->id];
	const struct uet_tx_request *tx = &message->tx;

	CHECK(accepts(scenario, receive, message) && !message->error &&
		      !record->due,
	      "receive %u must not take message %u", receive->id, message->id);
	/* Only the network's own copies of a datagram can arrive twice. */
	CHECK(!record->taken_by || tx->kind == UET_TX_DATAGRAM,
	      "message %u went to receives %u and %u", message->id,
	      record->taken_by->id, receive->id);
	CHECK(got->len + got->excess == message->len &&
		      got->has_data == !!(tx->flags & UET_TX_DATA) &&
		      (tx->kind != UET_TX_TAGGED ||
		       got->tag == tx->match_bits) &&
		      !memcmp(&got->source, &record->source,
			      sizeof(got->source)),
	      "receive %u describes message %u wrongly", receive->id,
	      message->id);
	record->taken_by = receive;
	scenario->delivered++;
	check_predecessors(scenario, message);
}

static void check_placement(struct scenario *scenario, const struct op *receive,
			    const struct op *message, size_t offset)
{
	const struct uet_rx_done *got = &receive->got;
	size_t room = receive->len - offset;

	CHECK(got->len == UET_MIN(room, message->len) &&
		      (got->cause == UET_CAUSE_TRUNCATED) == !!got->excess,
	      "receive %u took %zu bytes of message %u", receive->id, got->len,
	      message->id);
	CHECK(memory_holds(&receive->memory, offset, pattern(message->id),
			   got->len),
	      "receive %u holds a damaged message %u", receive->id,
	      message->id);
	/* A message that was cut off by an outage may have been here first. */
	CHECK(receive->rx.multi || scenario->victim ||
		      memory_holds(&receive->memory, got->len, NULL,
				   room - got->len),
	      "receive %u was written past its message", receive->id);
}

static void check_received(struct scenario *scenario, const struct op *receive)
{
	const struct uet_rx_done *got = &receive->got;
	const struct op *message;
	size_t offset = 0;

	if (receive->rx.multi) {
		offset = (uintptr_t) got->base -
			 (uintptr_t) receive->memory.spans[0].base;
		scenario->records[receive->id].multi_used += got->len;
		CHECK(offset <= receive->len &&
			      scenario->records[receive->id].multi_used <=
				      receive->len,
		      "multi-receive %u is overfull", receive->id);
	}
	message = identify(scenario, receive, offset);
	oracle_take(scenario, receive, message, got);
	check_placement(scenario, receive, message, offset);
}

static bool has_cancelled_message(const struct scenario *scenario,
				  const struct op *receive)
{
	for (uint32_t id = 0; id < scenario->rig.op_count; id++) {
		const struct op *op = scenario->rig.ops[id];

		if (accepts(scenario, receive, op) &&
		    (scenario->records[id].cancelling ||
		     may_fail(scenario, op)))
			return true;
	}
	return false;
}

static void on_rx_done(struct rig *rig, struct op *receive)
{
	struct scenario *scenario = scenario_of(rig);

	if (receive->cause == UET_CAUSE_CANCELLED)
		CHECK(scenario->records[receive->id].cancelling,
		      "receive %u was cancelled unasked", receive->id);
	else if (receive->cause == UET_CAUSE_WITHDRAWN &&
		 scenario->cancels_sends)
		CHECK(has_cancelled_message(scenario, receive),
		      "receive %u lost a message that was not cancelled",
		      receive->id);
	else if (receive->cause && receive->cause != UET_CAUSE_TRUNCATED)
		CHECK(scenario->victim &&
			      (receive->owner->host == scenario->victim ||
			       uet_net_addr_equal(
				       &receive->got.source.fep,
				       &scenario->victim->node.nics[0]
						.net.addr)),
		      "receive %u failed with %#x", receive->id,
		      receive->cause);
	else
		check_received(scenario, receive);
	if (!receive->pending)
		memory_free(&receive->memory);
}

static uint64_t word_at(const uint8_t *bytes, size_t offset)
{
	uint64_t word;

	memcpy(&word, bytes + offset, sizeof(word));
	return word;
}

/* Applied once: a second sum would show. */
static bool element_changed_once(const struct op *op,
				 const struct region *region, size_t at)
{
	uint64_t before =
		word_at(pattern(region->id), op->tx.remote_offset + at);
	uint64_t after = word_at(pattern(op->id), at);

	if (op->tx.amo_opcode == UET_AMO_SUM)
		after += before;
	/* The mask is the old value, as is the value to compare. */
	if (op->tx.amo_opcode == UET_AMO_MSWAP)
		after &= before;
	return memory_holds(&region->memory, op->tx.remote_offset + at,
			    (const uint8_t *) &after, sizeof(after));
}

static bool untouched(const struct region *region, size_t from, size_t to)
{
	return memory_holds(&region->memory, from, pattern(region->id) + from,
			    to - from);
}

/* One that failed may have reached any of its elements, but none twice. */
static bool atomic_is_right(const struct op *op, const struct region *region)
{
	size_t offset = op->tx.remote_offset;

	for (size_t at = 0; at < op->len; at += sizeof(uint64_t)) {
		if (!element_changed_once(op, region, at) &&
		    !(op->cause && untouched(region, offset + at,
					     offset + at + sizeof(uint64_t))))
			return false;
	}
	return op->cause || op->tx.kind == UET_TX_ATOMIC ||
	       !memcmp(op->result, pattern(region->id) + offset, op->len);
}

/* One that failed may have left any of its bytes, but no others. */
static bool write_is_right(const struct op *op, const struct region *region)
{
	const uint8_t *before = pattern(region->id) + op->tx.remote_offset;
	static uint8_t now[PATTERN_MAX_LEN];

	memory_read(&region->memory, op->tx.remote_offset, now, op->len);
	if (!op->cause)
		return !memcmp(now, pattern(op->id), op->len);
	for (size_t i = 0; i < op->len; i++) {
		if (now[i] != before[i] && now[i] != pattern(op->id)[i])
			return false;
	}
	return true;
}

static void check_region(struct scenario *scenario, const struct op *op,
			 const struct region *region)
{
	size_t end = memory_len(&region->memory);
	size_t offset = op->tx.remote_offset;

	if (scenario->records[op->id].due || op->tx.kind == UET_TX_READ) {
		CHECK(untouched(region, 0, end),
		      "operation %u changed what it must not", op->id);
		return;
	}
	CHECK(untouched(region, 0, offset) &&
		      untouched(region, offset + op->len, end),
	      "operation %u wrote outside its range", op->id);
	CHECK(op->tx.kind == UET_TX_WRITE ? write_is_right(op, region)
					  : atomic_is_right(op, region),
	      "operation %u left the wrong bytes", op->id);
}

/* Whether a receive has taken the message, or may hold it or have held it. */
static bool may_have_matched(const struct scenario *scenario,
			     const struct op *message)
{
	for (uint32_t id = 0; id < scenario->rig.op_count; id++) {
		const struct op *receive = scenario->rig.ops[id];
		bool failed =
			receive->cause && receive->cause != UET_CAUSE_TRUNCATED;

		if (receive->is_receive && !receive->error &&
		    (receive->pending || failed || receive->rx.multi) &&
		    accepts(scenario, receive, message))
			return true;
	}
	return scenario->records[message->id].taken_by;
}

/* A long message is not buffered, so only a receive can take delivery. */
static bool promises_match(const struct scenario *scenario, const struct op *op)
{
	const struct uet_ses_config *ours = &op->owner->host->setup.ses;
	uint8_t shared =
		ours->profiles & scenario->records[op->id].to->addr.profiles;

	return (op->tx.flags & UET_TX_MATCH_COMPLETE) ||
	       (is_message(op) && op->len > ours->eager_limit &&
		(shared & UET_PROFILE_HPC) &&
		(op->tx.flags & (UET_TX_DELIVERY_COMPLETE | UET_TX_INJECT)) ==
			UET_TX_DELIVERY_COMPLETE);
}

static void on_tx_done(struct rig *rig, struct op *op)
{
	struct scenario *scenario = scenario_of(rig);
	struct record *record = &scenario->records[op->id];

	if (record->cancelling && op->cause == UET_CAUSE_CANCELLED)
		record->due = op->cause;
	record->doomed |=
		record->cancelling && op->cause == UET_CAUSE_CANCELLED_LATE;
	CHECK(op->cause == record->due || record->doomed ||
		      (op->cause && may_fail(scenario, op)),
	      "operation %u (kind %d, %zu bytes) ended with %#x, not %#x",
	      op->id, op->tx.kind, op->len, op->cause, record->due);
	CHECK(op->cause || !promises_match(scenario, op) ||
		      may_have_matched(scenario, op),
	      "message %u succeeded, and no receive has it", op->id);
	if (!record->region)
		return;
	check_region(scenario, op, record->region);
	if (op->tx.kind != UET_TX_READ)
		return;
	CHECK(op->cause || holds_its_data(scenario, op),
	      "read %u brought the wrong bytes", op->id);
	CHECK(!record->due || memory_holds(&op->memory, 0, NULL, op->len),
	      "refused read %u changed its buffer", op->id);
	memory_free(&op->memory);
}

static void on_access(struct rig *rig, struct region *region, bool done)
{
	struct scenario *scenario = scenario_of(rig);
	const struct uet_access_done *last = &region->last;
	const struct op *op;
	uint32_t id = 0;

	while (scenario->records[id].region != region)
		id++;
	op = rig->ops[id];
	CHECK(!op->error, "refused operation %u reached its target", id);
	CHECK(op->pending || op->cause || op->tx.kind == UET_TX_READ ||
		      op->tx.match_bits & UET_KEY_IDEMPOTENT,
	      "operation %u reached its target after its completion", id);
	if (!done) {
		CHECK(!(op->tx.flags & UET_TX_DATA) ||
			      op->len > UET_PAYLOAD_MIN ||
			      !region->owner->queue_full,
		      "write %u was taken with no room to report it", id);
		check_predecessors(scenario, op);
		return;
	}
	/* A read changes nothing, so a successor may serve it again. */
	CHECK(region->accesses == 1 || (op->tx.kind == UET_TX_READ &&
					scenario->records[id].doomed),
	      "access %u was reported twice", id);
	CHECK(last->access.len == op->len &&
		      last->access.offset == op->tx.remote_offset &&
		      last->has_data == !!(op->tx.flags & UET_TX_DATA) &&
		      (!last->has_data || last->data == op->tx.data),
	      "access %u is described wrongly", id);
}

const struct observer oracle = {on_tx_done, on_rx_done, on_access};

/* A read is reported when its data is acknowledged, which an outage can bar. */
static bool awaits_report(const struct scenario *scenario, const struct op *op)
{
	return !scenario->records[op->id].region->accesses &&
	       !(op->tx.match_bits & UET_KEY_IDEMPOTENT) &&
	       !(op->tx.kind == UET_TX_READ && may_fail(scenario, op));
}

bool oracle_awaits_delivery(const struct scenario *scenario)
{
	for (uint32_t id = 0; id < scenario->rig.op_count; id++) {
		const struct op *op = scenario->rig.ops[id];
		const struct record *record = &scenario->records[id];

		if (op->is_receive || op->tx.kind == UET_TX_DATAGRAM ||
		    op->error || op->cause || record->doomed)
			continue;
		if (is_message(op) ? !record->taken_by
				   : awaits_report(scenario, op))
			return true;
	}
	return false;
}

/* No message overtakes another, and no receive overtakes another. */
static void check_matching(struct scenario *scenario, const struct op *message)
{
	const struct op *receive = scenario->records[message->id].taken_by;

	for (uint32_t id = 0; id < message->id; id++) {
		const struct op *earlier = scenario->rig.ops[id];
		const struct op *other = scenario->records[id].taken_by;

		if (other && same_flow(scenario, earlier, message) &&
		    message->owner->config.order & UET_ORDER_SENDS)
			CHECK(other->id <= receive->id ||
				      !accepts(scenario, receive, earlier),
			      "message %u overtook message %u", message->id,
			      id);
	}
	for (uint32_t id = 0; id < receive->id; id++) {
		const struct op *older = scenario->rig.ops[id];

		CHECK(!older->is_receive || !older->pending ||
			      !accepts(scenario, older, message),
		      "receive %u overtook receive %u", receive->id, id);
	}
}

void oracle_conclude(struct scenario *scenario)
{
	for (uint32_t id = 0; id < scenario->rig.op_count; id++) {
		const struct op *op = scenario->rig.ops[id];
		const struct record *record = &scenario->records[id];

		if (op->is_receive || op->error)
			continue;
		if (record->taken_by && op->tx.kind != UET_TX_DATAGRAM)
			check_matching(scenario, op);
		if (record->region)
			check_region(scenario, op, record->region);
	}
}
