/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Random bytes would never find an open PDC. So two real FEPs talk, and the
 * input edits, drops and replays their packets, which are then protected anew.
 * Nothing may crash, complete twice, leak, or keep a FEP from closing.
 */
#include "test/fuzz/fuzz.h"
#include "test/sim/frame.h"
#include "test/sim/rig.h"

#define KEPT_PACKETS 8
#define REGION_LEN 6000
#define MAX_OPS 200

struct kept {
	uint32_t from;
	uint8_t from_nic;
	uint8_t to_nic;
	size_t len;
	uint8_t bytes[FRAME_MAX_LEN];
};

static struct {
	struct rig rig;
	const uint8_t *script;
	size_t left;
	struct endpoint *ends[2];
	struct kept kept[KEPT_PACKETS];
	uint8_t further_nics; /* of each FEP: 0 or 1 */
	size_t seen;
	size_t forged;
} live;

static uint8_t take(void)
{
	if (!live.left)
		return 0;
	live.left--;
	return *live.script++;
}

static void edit(struct kept *packet)
{
	for (int edits = 1 + take() % 4; edits && packet->len; edits--) {
		uint8_t how = take();
		size_t at = take() % UET_MIN(packet->len, 100);

		if (how < 160)
			packet->bytes[at] ^= 1U << how % 8;
		else if (how < 240)
			packet->bytes[at] = take();
		else if (how < 248)
			packet->len = at;
		else
			packet->len = UET_MIN(packet->len + at * at, 2000);
	}
}

/* Straight to the other FEP, ahead of what the network carries. */
static void forge(const struct kept *packet)
{
	struct host *from = live.ends[packet->from]->host;
	struct host *to = live.ends[!packet->from]->host;
	struct uet_sim_packet *forged =
		frame_protect(&from->node.nics[packet->from_nic],
			      &to->node.nics[packet->to_nic], 0, from->tss,
			      packet->bytes, packet->len);
	uint8_t how = take();

	forged->marked = how & 1;
	if (how >= 248)
		uet_sim_packet_trim(forged, take(), how & 2);
	uet_sim_packet_deliver(forged);
	live.forged++;
}

static bool meddle(struct uet_sim_lossy *lossy, struct uet_sim_packet *packet)
{
	struct kept *kept = &live.kept[live.seen++ % KEPT_PACKETS];
	uint8_t how = take();

	if ((!how && !live.left) || packet->kind != UET_NET_PACKETS)
		return true;
	kept->from = packet->from;
	kept->from_nic = packet->from_nic;
	kept->to_nic = packet->to_nic;
	kept->len = frame_expose(packet, live.ends[packet->to]->host->tss,
				 kept->bytes);
	fuzz_check(kept->len);
	if (how >= 192) {
		edit(kept);
		forge(kept);
	}
	return how < 176 || how >= 240;
}

static void replay(void)
{
	struct kept *kept = &live.kept[take() % KEPT_PACKETS];

	edit(kept);
	forge(kept);
}

static void invent(uint32_t from)
{
	struct kept *kept = &live.kept[0];

	kept->from = from;
	kept->from_nic = kept->to_nic = live.further_nics & take();
	kept->len = take() % 128;
	for (size_t i = 0; i < kept->len; i++)
		kept->bytes[i] = take();
	forge(kept);
}

static struct shape take_shape(void)
{
	uint8_t how = take();

	return (struct shape){.len = (size_t) (how % 32) * (how % 32) * 6,
			      .spans = 1 + how / 128,
			      .place = how & 64 ? ON_DEVICE : ON_HOST};
}

static void post_tx(uint32_t from)
{
	enum uet_tx_kind kind = take() % (UET_TX_FETCH_ATOMIC + 1);
	struct shape shape = kind == UET_TX_FETCH_ATOMIC
				     ? (struct shape){.len = 8 + take() % 4 * 8}
				     : take_shape();
	uint64_t hints = (uint64_t) take() << 62;
	struct op *op = op_tx(live.ends[from], &live.ends[!from]->addr, kind,
			      (1 - from) | hints, shape);

	op->tx.flags = take();
	if (kind >= UET_TX_ATOMIC)
		op->tx.amo_opcode = take() % UET_AMO_INVAL;
	(void) op_post(op);
}

static void post_rx(uint32_t at)
{
	uint8_t how = take();
	struct op *op = op_rx(live.ends[at], how & 1, at, take_shape());

	op->rx.ignore = how & 2 ? UINT64_MAX : 0;
	op->rx.multi = how & 4 && op->memory.count == 1;
	op->rx.min_free = how;
	(void) op_post(op);
}

/* Dead links and small MTUs bring out challenges and pieces. */
static void change_link(uint32_t side)
{
	uint8_t how = take();
	struct uet_sim_nic *nic =
		&live.rig.hosts[side].node.nics[live.further_nics & how];

	nic->link = how & 2 ? UET_SIM_LINK_UP : how / 4 % 4;
	nic->longest = how & 16 ? 0 : 600;
	nic->tells_longest = how & 32;
}

static void act(void)
{
	struct rig *rig = &live.rig;
	uint8_t what = take();
	uint32_t side = what / 16 % 2;

	if (what % 16 < 4)
		post_tx(side);
	else if (what % 16 < 7)
		post_rx(side);
	else if (what % 16 < 9)
		replay();
	else if (what == 9 || what == 25)
		invent(side);
	else if (what == 10 || what == 26)
		rig->hosts[side].node.memory.fail_at =
			rig->hosts[side].node.memory.attempts + 1 + take() % 4;
	else if (what % 16 == 11)
		change_link(side);
	else
		rig_run(rig, UET_SIM_US << (2 * (what / 32)));
}

static void open_end(uint32_t side, bool secure)
{
	static const uint8_t profiles[] = {UET_PROFILE_ALL, PROFILE_AI_FULL,
					   PROFILE_HPC, UET_PROFILE_AI_BASE};
	uint8_t how = take();
	struct setup setup;

	setup_default(&setup);
	setup.secure = secure;
	setup.node.max_burst_packets = 4;
	setup.node.sees_trims = true;
	setup.ses.profiles = profiles[how % 4];
	setup.ses.eager_limit = 2000;
	setup.ses.unexpected_limit = how & 4 ? 8000 : UET_MIB;
	setup.ses.pds.strict = how & 8 && !live.further_nics;
	setup.node.further_nics = live.further_nics;
	setup.ses.pds.max_payload = 1024;
	setup.ses.pds.peer_timeout_ns = 50 * UET_MS;
	setup.ses.pds.idle_timeout_ns = 10 * UET_MS;
	setup.ses.pds.cms.cc = how & 16 ? UET_CC_BOTH : UET_CC_NSCC;
	setup.ep.order = how & 32 ? 0 : how / 64 * 2 + UET_ORDER_SENDS;
	live.ends[side] = rig_endpoint(&live.rig, &setup);
	(void) region_add(live.ends[side],
			  (struct shape){REGION_LEN, 2, ON_HOST}, true);
}

bool fuzz_live(const uint8_t *data, size_t len, bool secure)
{
	memset(live.kept, 0, sizeof(live.kept));
	live.script = data;
	live.left = len;
	live.seen = live.forged = 0;
	rig_open(&live.rig, 0);
	live.rig.net.inspect = meddle;
	live.further_nics = take() % 2;
	open_end(0, secure);
	open_end(1, secure);
	while (live.left && live.rig.op_count < MAX_OPS)
		act();
	rig_run(&live.rig, 20 * UET_SIM_MS);
	rig_close(&live.rig);
	return live.forged && stats_of(live.ends[0])->pdc_opened;
}
