/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Random bytes would never find an open PDC. So two real FEPs talk, and the
 * input edits, drops and replays their packets, which are then protected anew.
 * Nothing may crash, complete twice, leak, or keep a FEP from closing.
 */
#include "test/fuzz/fuzz.h"
#include "test/fuzz/script.h"
#include "test/sim/frame.h"

#define KEPT_PACKETS 8
#define LENGTH_SCALE 6

struct kept {
	uint32_t from;
	uint8_t from_nic;
	uint8_t to_nic;
	size_t len;
	uint8_t bytes[FRAME_MAX_LEN];
};

static struct {
	struct kept kept[KEPT_PACKETS];
	uint8_t further_nics; /* of each FEP: 0 or 1 */
	size_t seen;
	size_t forged;
} live;

static void edit(struct kept *packet)
{
	for (int edits = 1 + script_take() % 4; edits && packet->len; edits--) {
		uint8_t how = script_take();
		size_t at = script_take() % UET_MIN(packet->len, 100);

		if (how < 160)
			packet->bytes[at] ^= 1U << how % 8;
		else if (how < 240)
			packet->bytes[at] = script_take();
		else if (how < 248)
			packet->len = at;
		else
			packet->len = UET_MIN(packet->len + at * at, 2000);
	}
}

/* Straight to the other FEP, ahead of what the network carries. */
static void forge(const struct kept *packet)
{
	struct host *from = script.ends[packet->from]->host;
	struct host *to = script.ends[!packet->from]->host;
	struct uet_sim_packet *forged =
		frame_protect(&from->node.nics[packet->from_nic],
			      &to->node.nics[packet->to_nic], 0, from->tss,
			      packet->bytes, packet->len);
	uint8_t how = script_take();

	forged->marked = how & 1;
	if (how >= 248)
		uet_sim_packet_trim(forged, script_take(), how & 2);
	uet_sim_packet_deliver(forged);
	live.forged++;
}

static bool meddle(struct uet_sim_lossy *lossy, struct uet_sim_packet *packet)
{
	struct kept *kept = &live.kept[live.seen++ % KEPT_PACKETS];
	uint8_t how = script_take();

	if ((!how && !script.left) || packet->kind != UET_NET_PACKETS)
		return true;
	kept->from = packet->from;
	kept->from_nic = packet->from_nic;
	kept->to_nic = packet->to_nic;
	kept->len = frame_expose(packet, script.ends[packet->to]->host->tss,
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
	struct kept *kept = &live.kept[script_take() % KEPT_PACKETS];

	edit(kept);
	forge(kept);
}

static void invent(uint32_t from)
{
	struct kept *kept = &live.kept[0];

	kept->from = from;
	kept->from_nic = kept->to_nic = live.further_nics & script_take();
	kept->len = script_take() % 128;
	for (size_t i = 0; i < kept->len; i++)
		kept->bytes[i] = script_take();
	forge(kept);
}

/* Dead links and small MTUs bring out challenges and pieces. */
static void change_link(uint32_t side)
{
	uint8_t how = script_take();
	struct uet_sim_nic *nic =
		&script.rig.hosts[side].node.nics[live.further_nics & how];

	nic->link = how & 2 ? UET_SIM_LINK_UP : how / 4 % 4;
	nic->longest = how & 16 ? 0 : 600;
	nic->tells_longest = how & 32;
}

static void act(void)
{
	struct rig *rig = &script.rig;
	uint8_t what = script_take();
	uint32_t side = what / 16 % 2;

	if (what % 16 < 4)
		script_post_tx(side);
	else if (what % 16 < 7)
		script_post_rx(side);
	else if (what % 16 < 9)
		replay();
	else if (what == 9 || what == 25)
		invent(side);
	else if (what == 10 || what == 26)
		script_fail_allocation(side);
	else if (what % 16 == 11)
		change_link(side);
	else
		rig_run(rig, UET_SIM_US << (2 * (what / 32)));
}

bool fuzz_live(const uint8_t *data, size_t len, bool secure)
{
	struct setup setup;

	memset(&live, 0, sizeof(live));
	script_open(data, len, LENGTH_SCALE);
	script.rig.net.inspect = meddle;
	live.further_nics = script_take() % 2;
	setup_default(&setup);
	setup.secure = secure;
	setup.node.further_nics = live.further_nics;
	script_open_end(0, &setup);
	script_open_end(1, &setup);
	while (script_goes_on())
		act();
	script_close();
	return live.forged && stats_of(script.ends[0])->pdc_opened;
}
