/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Floods on the simulated network: memory stays bounded, traffic flows. */
#include "test/sim/foreign_fixture.h"

#define FLOOD 20000
#define MAX_PDCS 256
#define LIMIT_BYTES (256 * UET_KIB)
/* The caps above, at 2 KiB a PDC, and what the pools may cache. */
#define BOUND_BYTES (MAX_PDCS * 2 * UET_KIB + 4 * LIMIT_BYTES)

static struct endpoint *friend;
static struct region *region;
static size_t calm_bytes;

static void prepare(void)
{
	setup.ses.pds.max_pdcs = MAX_PDCS;
	setup.ses.pds.max_half_open = MAX_PDCS / 4;
	setup.ses.pds.reorder_limit = LIMIT_BYTES;
	setup.ses.unexpected_limit = LIMIT_BYTES;
	setup.ses.max_partial = 64;
	meet();
	peer.tss = ours->host->tss;
	friend = rig_endpoint(&rig, &setup);
	region = blank_region(2 * FOREIGN_MTU);
	exchange(friend, ours, 6000);
	exchange(friend, ours, 100000);
	calm_bytes = ours->host->node.memory.peak_bytes;
}

static void flood(struct frame (*make)(uint32_t count))
{
	for (uint32_t count = 0; count < FLOOD; count++) {
		uint64_t since_ps = uet_sim_now_ps(&rig.sim);

		tell(make(count));
		rig_run(&rig, UET_SIM_US);
		foreign_forget(&peer);
		if (count % 1000 != 999)
			continue;
		exchange(friend, ours, 6000);
		exchange(friend, ours, 100000);
		assert_true(uet_sim_now_ps(&rig.sim) - since_ps < UET_SIM_MS);
	}
	assert_true(stats_of(ours)->drop_no_room > FLOOD / 2);
	assert_in_range(ours->host->node.memory.peak_bytes, calm_bytes,
			calm_bytes + BOUND_BYTES);
}

static struct frame new_pdc(uint32_t count)
{
	peer.pdcid = 1 + count;
	return foreign_request(&peer, 0, UET_SES_OP_NO_OP, 0, 0);
}

static void a_flood_of_syns(void **state)
{
	prepare();
	flood(new_pdc);
	/* Its PDCs never answer, so they soon make way for a newcomer's. */
	exchange(rig_endpoint(&rig, &setup), ours, 8);
}

static void a_flood_of_secure_syns(void **state)
{
	setup.secure = true;
	prepare();
	flood(new_pdc);
	exchange(rig_endpoint(&rig, &setup), ours, 8);
}

static void only_rud_reads_go_beyond_the_limit(void **state)
{
	setup.ses.pds.max_pdcs = 1;
	meet();
	region = blank_region(8);
	(void) ask(new_pdc(0));
	peer.pdcid++;
	peer.our_pdcid = 0;
	for (int rod = 1; rod >= 0; rod--) {
		peer.rod = rod;
		tell(foreign_request(&peer, 0, UET_SES_OP_READ, region->id, 8));
		rig_run(&rig, MOMENT_PS);
		assert_int_equal(region->accesses, !rod);
	}
}

static void open_pdc(void)
{
	(void) ask(foreign_request(&peer, 0, UET_SES_OP_NO_OP, 0, 0));
}

static struct frame behind_a_gap(uint32_t count)
{
	return foreign_request(&peer, 2 + count, UET_SES_OP_WRITE, region->id,
			       FOREIGN_MTU);
}

static void a_flood_of_early_packets(void **state)
{
	prepare();
	peer.rod = true;
	open_pdc();
	flood(behind_a_gap);
}

static struct frame half_a_message(uint32_t count)
{
	return foreign_request(&peer, 1 + count, UET_SES_OP_WRITE, region->id,
			       2 * FOREIGN_MTU);
}

static void a_flood_of_partial_messages(void **state)
{
	prepare();
	open_pdc();
	flood(half_a_message);
}

static struct frame unexpected(uint32_t count)
{
	return foreign_request(&peer, 1 + count, UET_SES_OP_SEND, 0, 1000);
}

static void a_flood_of_unexpected_messages(void **state)
{
	prepare();
	peer.rod = true;
	open_pdc();
	flood(unexpected);
}

static struct frame long_read(uint32_t count)
{
	return foreign_request(&peer, 1 + count, UET_SES_OP_READ, region->id,
			       FOREIGN_MTU);
}

static void a_flood_of_reads_whose_data_is_ignored(void **state)
{
	prepare();
	open_pdc();
	flood(long_read);
}

static void expect_no_larger_reply(struct frame request)
{
	struct uet_sim_packet *packet = foreign_packet(&peer, &request);
	size_t sent_len = packet->len, reply_len = 0;

	uet_sim_packet_send(packet);
	for (uint32_t n = foreign_listen(&peer, MOMENT_PS); n; n--)
		reply_len += foreign_next(&peer).wire_len;
	assert_in_range(reply_len, 0, sent_len);
	peer.pdcid++;
	peer.our_pdcid = 0;
}

static void a_refusal_is_never_larger_than_its_request(void **state)
{
	static const uint8_t types[] = {UET_PDS_RUD_REQ, UET_PDS_ROD_REQ,
					UET_PDS_RUDI_REQ, UET_PDS_UUD_REQ};

	meet();
	for (uint32_t i = 0; i < 64 * 4 * 3 * 2; i++) {
		struct frame request =
			foreign_request(&peer, 0, i % 64, 999, 0);

		request.pds.type = types[i / 64 % 4];
		request.pds.next_hdr = UET_NEXT_HDR_REQUEST_SMALL + i / 256 % 3;
		request.pds.syn = i < 768;
		request.req.job_id++;
		if (request.req.opcode != UET_SES_OP_NO_OP &&
		    request.req.opcode < UET_SES_OP_VENDOR_FIRST)
			expect_no_larger_reply(request);
	}
	peer.our_pdcid = 99;
	expect_no_larger_reply(foreign_control(&peer, UET_CTL_PROBE, 0, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FOREIGN_TEST(a_flood_of_syns),
		FOREIGN_TEST(a_flood_of_secure_syns),
		FOREIGN_TEST(only_rud_reads_go_beyond_the_limit),
		FOREIGN_TEST(a_flood_of_early_packets),
		FOREIGN_TEST(a_flood_of_partial_messages),
		FOREIGN_TEST(a_flood_of_unexpected_messages),
		FOREIGN_TEST(a_flood_of_reads_whose_data_is_ignored),
		FOREIGN_TEST(a_refusal_is_never_larger_than_its_request),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
