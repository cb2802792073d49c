/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Two FEPs talk through shared memory, and the input overwrites it: it edits
 * and forges records that have a valid stamp, and changes the words that the
 * ends tell each other. Nothing may crash, complete twice or leak. A peer that
 * lives can withhold an answer, so one is killed, and the other must then
 * close.
 */
#include "pds/shm/ring.h"
#include "test/fuzz/fuzz.h"
#include "test/fuzz/script.h"

/* Long enough for loans. */
#define LENGTH_SCALE 100
#define EDITED_BYTES 112

static size_t meddled;

/* NULL if the input names a conduit that does not exist. */
static struct uet_shm_layout *take_conduit(void)
{
	uint8_t how = script_take();

	return (struct uet_shm_layout *) uet_sim_shm_memory(
		&script.rig.hosts[how % 2].node, how / 2 % 2);
}

static uint64_t secret_of(const struct uet_shm_layout *layout)
{
	return layout->words[0].witness | layout->words[1].witness;
}

/* The ring's newest record that lies before this position, or else its start.
 */
static struct uet_shm_cursor find_before(uint8_t *ring, uint64_t secret,
					 uint64_t before)
{
	struct uet_shm_cursor at = {.ring = ring}, found = at;

	for (; at.offset < UET_SHM_RING_BYTES; at.offset += UET_SHM_LINE) {
		at.position = uet_shm_record_at(&at)->stamp ^ secret;
		if (at.position % UET_SHM_RING_BYTES == at.offset &&
		    at.position < before && at.position > found.position)
			found = at;
	}
	return found;
}

/* Leaves the stamp alone, as a record without it is never read. */
static void edit(const struct uet_shm_cursor *at)
{
	uint8_t *bytes = (uint8_t *) &uet_shm_record_at(at)->head;
	size_t room = UET_MIN(uet_shm_tail_bytes(at) - sizeof(uint64_t),
			      EDITED_BYTES);

	for (int edits = 1 + script_take() % 4; edits; edits--) {
		uint8_t how = script_take();
		size_t place = script_take() % (how & 8 ? room : 8);

		bytes[place] = how < 160 ? bytes[place] ^ 1U << how % 8
					 : script_take();
	}
}

/* Writes an edited copy of one record where its reader expects the next. */
static void forge_after(struct uet_shm_cursor last, uint64_t secret,
			const struct uet_shm_cursor *model)
{
	struct uet_shm_head head;

	if (uet_shm_has_record(&last, secret) &&
	    uet_shm_load_head(&last, &head))
		uet_shm_advance(&last, head);
	memmove(uet_shm_record_at(&last), uet_shm_record_at(model),
		UET_MIN(2 * UET_SHM_LINE, UET_MIN(uet_shm_tail_bytes(&last),
						  uet_shm_tail_bytes(model))));
	edit(&last);
	uet_shm_record_at(&last)->stamp = uet_shm_stamp(secret, last.position);
}

static void meddle_with_ring(struct uet_shm_layout *layout, uint8_t how)
{
	uint64_t secret = secret_of(layout);
	uint8_t *ring = layout->rings[how % 2];
	struct uet_shm_cursor last = find_before(ring, secret, UINT32_MAX);
	struct uet_shm_cursor chosen = last;

	for (int back = how / 2 % 4; back; back--)
		chosen = find_before(ring, secret, chosen.position);
	if (how & 8)
		forge_after(last, secret, &chosen);
	else
		edit(&chosen);
}

static void meddle_with_words(struct uet_shm_layout *layout, uint8_t how)
{
	struct uet_shm_words *words = &layout->words[how % 2];
	_Atomic uint64_t *const all[] = {&words->freed,	   &words->taken,
					 &words->answered, &words->begun,
					 &words->proofs,   &words->challenge,
					 &words->witness};
	size_t index = how / 2 % (UET_COUNT_OF(all) + 1);
	int64_t step = (int64_t) (script_take() ^ 0x80) - 0x80;

	if (index == UET_COUNT_OF(all))
		words->sleep = (uint32_t) step;
	else
		*all[index] += step * (how & 16 ? UET_SHM_LINE : 1);
}

static void meddle(void)
{
	struct uet_shm_layout *layout = take_conduit();
	uint8_t how = script_take();

	if (!layout)
		return;
	if (how < 192)
		meddle_with_ring(layout, how);
	else
		meddle_with_words(layout, how);
	meddled++;
	uet_sim_node_poke(&script.rig.hosts[0].node);
	uet_sim_node_poke(&script.rig.hosts[1].node);
}

static void act(void)
{
	uint8_t what = script_take();
	uint32_t side = what / 16 % 2;
	struct uet_sim_node *node = &script.rig.hosts[side].node;

	if (what % 16 < 5)
		script_post_tx(side);
	else if (what % 16 < 8)
		script_post_rx(side);
	else if (what % 16 < 10)
		meddle();
	else if (what == 10 || what == 26)
		script_fail_allocation(side);
	else if (what % 16 == 11)
		uet_sim_node_pause(node, !node->paused && what < 128);
	else
		rig_run(&script.rig, 100 * UET_SIM_NS << (2 * (what / 32)));
}

static bool run(const uint8_t *data, size_t len)
{
	struct setup setup;

	meddled = 0;
	script_open(data, len, LENGTH_SCALE);
	setup_default(&setup);
	setup.secure = script_take() % 8 == 0;
	setup.node.memory_group = 1;
	for (uint32_t side = 0; side < 2; side++) {
		script_open_end(side, &setup);
		script.rig.hosts[side].node.shm.reads_wild_loans = true;
	}
	while (script_goes_on())
		act();
	rig_run(&script.rig, 20 * UET_SIM_MS);
	host_kill(&script.rig.hosts[len % 2]);
	script_close();
	return meddled && stats_of(script.ends[0])->shm_rx_packets;
}

const struct fuzz_target fuzz_target = {.run = run, .rounds = 1500};
