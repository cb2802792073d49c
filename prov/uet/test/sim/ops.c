/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The application of the rig's hosts: it posts, and records what comes back. */
#include "test/sim/rig.h"

#define EXCHANGE_TAG 0xe8c4a96e

static struct endpoint *open_endpoint(struct uet_ses_user *user)
{
	struct endpoint *endpoint =
		uet_container_of(user, struct endpoint, user);

	rig_check(endpoint->host->rig, endpoint->ep,
		  "a closed endpoint got a callback");
	return endpoint;
}

static struct op *complete(struct uet_ses_user *user,
			   const struct uet_cookie *cookie,
			   enum uet_cause cause, bool last)
{
	struct endpoint *endpoint = open_endpoint(user);
	struct op *op = cookie->context;

	rig_check(endpoint->host->rig,
		  op->pending && op->owner == endpoint &&
			  cookie->flags == op->id,
		  "operation %u got a completion too many", op->id);
	op->pending = !last;
	op->cause = cause;
	op->completions++;
	trace_op(op, "completed with", cause);
	return op;
}

static void on_tx_done(struct uet_ses_user *user,
		       const struct uet_tx_done *done)
{
	struct op *op = complete(user, &done->cookie, done->cause, true);
	struct rig *rig = op->owner->host->rig;

	rig_check(rig, uet_net_addr_equal(&done->peer, &op->tx.dest->fep),
		  "operation %u names the wrong peer", op->id);
	rig_check(rig, done->cause || done->len == op->len,
		  "operation %u reports %zu bytes of %zu", op->id, done->len,
		  op->len);
	rig->pending_tx--;
	if (op->tx.kind != UET_TX_READ)
		memory_free(&op->memory);
	if (rig->observer)
		rig->observer->tx_done(rig, op);
}

static void on_rx_done(struct uet_ses_user *user,
		       const struct uet_rx_done *done)
{
	const struct op *posted = done->cookie.context;
	struct op *op = complete(user, &done->cookie, done->cause,
				 !posted->rx.multi || done->released);
	struct rig *rig = op->owner->host->rig;

	op->got = *done;
	if (rig->observer)
		rig->observer->rx_done(rig, op);
}

static struct region *find_region(const struct endpoint *endpoint, uint64_t key)
{
	const struct rig *rig = endpoint->host->rig;
	uint64_t id = key & ~(UET_KEY_IDEMPOTENT | UET_KEY_OPTIMIZED);

	if (id >= rig->region_count)
		return NULL;
	/* An optimized key's scope is the PIDonFEP, which they all share. */
	if (key & UET_KEY_OPTIMIZED
		    ? rig->regions[id]->owner->host != endpoint->host
		    : rig->regions[id]->owner != endpoint)
		return NULL;
	return rig->regions[id];
}

static uint8_t on_lookup(struct uet_ses_user *user,
			 const struct uet_access *access,
			 struct uet_buffer *memory)
{
	struct endpoint *endpoint = open_endpoint(user);
	struct region *region = find_region(endpoint, access->key);
	struct rig *rig = endpoint->host->rig;
	size_t len;

	if (!region)
		return UET_RC_BAD_MKEY;
	if (region->refusal)
		return region->refusal;
	len = memory_len(&region->memory);
	if (access->offset > len || access->len > len - access->offset)
		return UET_RC_BAD_ADDR;
	if (rig->observer)
		rig->observer->access(rig, region, false);
	*memory = memory_slice(&region->memory, access->offset, access->len);
	return UET_RC_OK;
}

static void on_access_done(struct uet_ses_user *user,
			   const struct uet_access_done *done)
{
	struct endpoint *endpoint = open_endpoint(user);
	struct region *region = find_region(endpoint, done->access.key);
	struct rig *rig = endpoint->host->rig;

	rig_check(rig, region, "an access to no region was reported");
	region->accesses++;
	region->last = *done;
	if (rig->observer)
		rig->observer->access(rig, region, true);
}

static bool on_admits_job(struct uet_ses_user *user, uint32_t job_id)
{
	return job_id != RIG_BARRED_JOB;
}

static bool on_can_report(struct uet_ses_user *user)
{
	return !open_endpoint(user)->queue_full;
}

static bool on_copy_to_device(struct uet_ses_user *user,
			      const struct uet_span *span, size_t offset,
			      const uint8_t *from, size_t len)
{
	struct endpoint *endpoint = open_endpoint(user);

	endpoint->device_bytes_in += len;
	endpoint->device_copies++;
	endpoint->device_waits++;
	return memory_copy_in(span, offset, from, len);
}

static bool on_copy_from_device(struct uet_ses_user *user,
				const struct uet_span *span, size_t offset,
				uint8_t *to, size_t len)
{
	struct endpoint *endpoint = open_endpoint(user);

	endpoint->device_copies++;
	endpoint->device_waits++;
	return memory_copy_out(span, offset, to, len);
}

/* Only one simulated host runs at a time, so the lock is always free. */
static bool on_lock_atomics(struct uet_ses_user *user, bool take)
{
	return open_endpoint(user);
}

void endpoint_bind(struct endpoint *endpoint)
{
	endpoint->user = (struct uet_ses_user){
		.tx_done = on_tx_done,
		.rx_done = on_rx_done,
		.lookup = on_lookup,
		.access_done = on_access_done,
		.admits_job = on_admits_job,
		.can_report = on_can_report,
		.copy_to_device = on_copy_to_device,
		.copy_from_device = on_copy_from_device,
		.lock_atomics = on_lock_atomics,
	};
	device_bind(endpoint);
}

void endpoint_fill_queue(struct endpoint *endpoint, bool full)
{
	endpoint->queue_full = full;
	if (!full && endpoint->ep)
		uet_ses_resume(endpoint->host->node.ses);
	uet_sim_node_poke(&endpoint->host->node);
}

struct region *region_add(struct endpoint *owner, struct shape shape,
			  bool filled)
{
	struct rig *rig = owner->host->rig;
	struct region *region = uet_sim_zalloc(sizeof(*region));

	rig_check(rig, rig->region_count < RIG_MAX_OPS, "too many regions");
	region->id = rig->region_count++;
	region->owner = owner;
	memory_alloc(&region->memory, shape);
	if (filled)
		memory_write(&region->memory, pattern(region->id));
	rig->regions[region->id] = region;
	return region;
}

static struct op *op_add(struct endpoint *owner, struct shape shape)
{
	struct rig *rig = owner->host->rig;
	struct op *op = uet_sim_zalloc(sizeof(*op));

	rig_check(rig, rig->op_count < RIG_MAX_OPS, "too many operations");
	op->id = rig->op_count++;
	op->owner = owner;
	op->len = shape.len;
	memory_alloc(&op->memory, shape);
	rig->ops[op->id] = op;
	return op;
}

struct op *op_tx(struct endpoint *from, const struct uet_addr *to,
		 enum uet_tx_kind kind, uint64_t match_bits, struct shape shape)
{
	struct op *op = op_add(from, shape);

	if (kind != UET_TX_READ)
		memory_write(&op->memory, pattern(op->id));
	op->tx = (struct uet_tx_request){
		.kind = kind,
		.dest = to,
		.job_id = from->config.job_id,
		.cookie = {op, op->id},
		.buffer = op->memory,
		.match_bits = match_bits,
	};
	if (kind == UET_TX_ATOMIC || kind == UET_TX_FETCH_ATOMIC) {
		op->tx.amo_opcode = UET_AMO_SUM;
		op->tx.amo_datatype = UET_AMO_DT_UINT64;
	}
	if (kind == UET_TX_FETCH_ATOMIC) {
		op->tx.result = (struct uet_buffer){
			1, {{.base = op->result, .len = shape.len}}};
		op->tx.compare = (struct uet_buffer){
			1, {{.base = op->compare, .len = shape.len}}};
	}
	return op;
}

struct op *op_rx(struct endpoint *at, bool tagged, uint64_t tag,
		 struct shape shape)
{
	struct op *op = op_add(at, shape);

	op->is_receive = true;
	op->rx = (struct uet_rx_request){.tagged = tagged,
					 .tag = tag,
					 .cookie = {op, op->id},
					 .buffer = op->memory};
	return op;
}

static struct op *posted(struct op *op, int error)
{
	struct host *host = op->owner->host;

	op->error = error;
	trace_op(op, "posted with", error);
	if (error) {
		rig_check(host->rig, !op->completions,
			  "operation %u was refused, and completed", op->id);
		op->pending = false;
		host->rig->pending_tx -= !op->is_receive;
	}
	if (!op->is_receive && op->tx.kind != UET_TX_READ &&
	    (op->tx.flags & UET_TX_INJECT || op->tx.kind >= UET_TX_ATOMIC))
		memory_free(&op->memory);
	uet_sim_node_poke(&host->node);
	return op;
}

struct op *op_post(struct op *op)
{
	struct uet_ses_ep *ep = op->owner->ep;

	op->pending = true;
	if (op->is_receive)
		return posted(op, uet_ses_post_rx(ep, &op->rx));
	op->owner->host->rig->pending_tx++;
	return posted(op, uet_ses_post_tx(ep, &op->tx));
}

struct op *op_receive_claimed(struct op *op, struct uet_rx_msg *msg)
{
	op->pending = true;
	return posted(op, uet_ses_receive_claimed(op->owner->ep, msg, &op->rx));
}

bool op_cancel(struct op *op)
{
	bool cancelled = op->is_receive ? uet_ses_cancel_rx(op->owner->ep, op)
					: uet_ses_cancel_tx(op->owner->ep, op);

	uet_sim_node_poke(&op->owner->host->node);
	return cancelled;
}

struct op *post_send(struct endpoint *from, const struct uet_addr *to,
		     uint64_t tag, size_t len)
{
	return op_post(op_tx(from, to, UET_TX_TAGGED, tag,
			     (struct shape){.len = len}));
}

struct op *post_receive(struct endpoint *at, uint64_t tag, size_t len)
{
	return op_post(op_rx(at, true, tag, (struct shape){.len = len}));
}

void expect_delivery(struct op *send, struct op *receive)
{
	struct rig *rig = send->owner->host->rig;

	rig_check(rig, !rig_wait(send), "send %u failed with %#x", send->id,
		  send->cause);
	rig_check(rig, !rig_wait(receive), "receive %u failed with %#x",
		  receive->id, receive->cause);
	rig_check(rig,
		  receive->got.len == send->len &&
			  memory_holds(&receive->memory, 0, pattern(send->id),
				       send->len),
		  "receive %u does not hold message %u", receive->id, send->id);
}

void exchange(struct endpoint *from, struct endpoint *to, size_t len)
{
	struct op *receive = post_receive(to, EXCHANGE_TAG, len);

	expect_delivery(post_send(from, &to->addr, EXCHANGE_TAG, len), receive);
}
