/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The operations and settings that a fuzzer's input chooses. */
#include "test/fuzz/script.h"

#define MAX_OPS 200

struct script script;

uint8_t script_take(void)
{
	if (!script.left)
		return 0;
	script.left--;
	return *script.input++;
}

static struct shape take_shape(void)
{
	uint8_t how = script_take();

	return (struct shape){.len = (size_t) (how % 32) * (how % 32) *
				     script.scale,
			      .spans = 1 + how / 128,
			      .place = how & 64 ? ON_DEVICE : ON_HOST};
}

void script_post_tx(uint32_t from)
{
	enum uet_tx_kind kind = script_take() % (UET_TX_FETCH_ATOMIC + 1);
	struct shape shape =
		kind == UET_TX_FETCH_ATOMIC
			? (struct shape){.len = 8 + script_take() % 4 * 8}
			: take_shape();
	uint64_t hints = (uint64_t) script_take() << 62;
	struct op *op = op_tx(script.ends[from], &script.ends[!from]->addr,
			      kind, (1 - from) | hints, shape);

	op->tx.flags = script_take();
	if (kind >= UET_TX_ATOMIC)
		op->tx.amo_opcode = script_take() % UET_AMO_INVAL;
	(void) op_post(op);
}

void script_post_rx(uint32_t at)
{
	uint8_t how = script_take();
	struct op *op = op_rx(script.ends[at], how & 1, at, take_shape());

	op->rx.ignore = how & 2 ? UINT64_MAX : 0;
	op->rx.multi = how & 4 && op->memory.count == 1;
	op->rx.min_free = how;
	(void) op_post(op);
}

void script_fail_allocation(uint32_t side)
{
	struct uet_sim_memory *memory = &script.rig.hosts[side].node.memory;

	memory->fail_at = memory->attempts + 1 + script_take() % 4;
}

void script_open(const uint8_t *input, size_t len, size_t scale)
{
	script.input = input;
	script.left = len;
	script.scale = scale;
	rig_open(&script.rig, 0);
}

void script_open_end(uint32_t side, const struct setup *base)
{
	static const uint8_t profiles[] = {UET_PROFILE_ALL, PROFILE_AI_FULL,
					   PROFILE_HPC, UET_PROFILE_AI_BASE};
	uint8_t how = script_take();
	struct setup setup = *base;

	setup.node.max_burst_packets = 4;
	setup.node.sees_trims = true;
	setup.ses.profiles = profiles[how % 4];
	setup.ses.eager_limit = 333 * script.scale;
	setup.ses.unexpected_limit = how & 4 ? 8000 : UET_MIB;
	setup.ses.pds.strict =
		how & 8 && !setup.node.further_nics && !setup.node.memory_group;
	setup.ses.pds.max_payload = 1024;
	setup.ses.pds.peer_timeout_ns = 50 * UET_MS;
	setup.ses.pds.idle_timeout_ns = 10 * UET_MS;
	setup.ses.pds.cms.cc = how & 16 ? UET_CC_BOTH : UET_CC_NSCC;
	setup.ep.order = how & 32 ? 0 : how / 64 * 2 + UET_ORDER_SENDS;
	script.ends[side] = rig_endpoint(&script.rig, &setup);
	(void) region_add(script.ends[side],
			  (struct shape){1000 * script.scale, 2, ON_HOST},
			  true);
}

bool script_goes_on(void)
{
	return script.left && script.rig.op_count < MAX_OPS;
}

void script_close(void)
{
	rig_run(&script.rig, 20 * UET_SIM_MS);
	rig_close(&script.rig);
}
