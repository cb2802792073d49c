/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Our PDS as the target of a foreign initiator. */
#include "test/sim/foreign_fixture.h"

/* With the headers, the CRC and 48 bytes more, its nominal size is 4200. */
#define NOMINAL_4200_LEN (4200 - 48 - 12 - 44 - 4)

static struct region *region;

static void meet_with_region(void)
{
	meet();
	region = blank_region(FOREIGN_MTU);
}

static uint32_t psn(uint32_t seq)
{
	return peer.start_psn + seq;
}

static struct frame write_at(uint32_t seq)
{
	return foreign_request(&peer, seq, UET_SES_OP_WRITE, region->id, 8);
}

static struct frame resent(struct frame frame)
{
	frame.pds.retx = true;
	return frame;
}

static void any_syn_opens_the_pdc(void **state)
{
	struct frame first, ack;

	meet_with_region();
	first = write_at(0);
	ack = ask(write_at(2));
	assert_int_equal(ack.pds.type, UET_PDS_ACK_CC);
	assert_int_equal(ack.pds.dpdcid, peer.pdcid);
	assert_int_not_equal(ack.pds.spdcid, 0);
	assert_int_not_equal(ack.pds.mpr, 0);
	assert_int_equal(ack.pds.cack_psn, psn(-1));
	assert_int_equal(frame_ack_psn(&ack), psn(2));
	assert_true(frame_sacks(&ack, psn(2)));
	assert_false(frame_sacks(&ack, psn(1)));
	assert_int_equal((ack.pds.cack_psn + ack.pds.sack_psn_offset) % 8, 0);
	assert_int_equal(ack.pds.ooo_count, 1);

	assert_int_equal(ask(first).pds.cack_psn, psn(0));
	assert_int_equal(ask(write_at(1)).pds.cack_psn, psn(2));
	assert_int_equal(region->accesses, 3);
	assert_int_equal(stats_of(ours)->pdc_opened, 1);
}

static void a_duplicate_runs_once_and_is_answered_if_resent(void **state)
{
	struct frame ack;

	meet_with_region();
	(void) ask(write_at(0));
	tell(write_at(0));
	assert_int_equal(foreign_listen(&peer, UET_SIM_MS), 0);
	ack = ask(resent(write_at(0)));
	assert_true(ack.pds.retx);
	assert_int_equal(ack.rsp.opcode, UET_SES_OP_DEFAULT_RESPONSE);
	assert_int_equal(region->accesses, 1);
	assert_int_equal(stats_of(ours)->rx_duplicates, 2);
}

static void acks_count_bytes_and_echo_marks_and_entropy(void **state)
{
	static const uint32_t expected[] = {17, 33};

	meet_with_region();
	for (uint32_t seq = 0; seq < UET_COUNT_OF(expected); seq++) {
		struct frame request =
			foreign_request(&peer, seq, UET_SES_OP_WRITE,
					region->id, NOMINAL_4200_LEN);
		struct frame ack;

		request.entropy = 1000 + seq;
		request.marked = seq;
		ack = ask(request);
		assert_int_equal(ack.pds.rcvd_bytes, expected[seq]);
		assert_int_equal(ack.entropy, request.entropy);
		assert_int_equal(ack.pds.m, request.marked);
	}
}

static void a_guaranteed_response_is_kept_until_cleared(void **state)
{
	struct frame refused, next, ack;

	meet_with_region();
	refused = foreign_request(&peer, 0, UET_SES_OP_WRITE, 999, 8);
	for (int copy = 0; copy < 2; copy++) {
		ack = ask(copy ? resent(refused) : refused);
		assert_int_equal(ack.rsp.return_code, UET_RC_BAD_MKEY);
		assert_int_equal(ack.pds.req, UET_ACK_REQ_CLEAR);
		assert_int_equal(ack.pds.cack_psn, psn(-1));
		assert_int_equal(frame_ack_psn(&ack), psn(0));
	}
	assert_int_equal(ask(write_at(1)).pds.cack_psn, psn(-1));
	ack = ask(foreign_control(&peer, UET_CTL_ACK_REQ, psn(0), 0));
	assert_int_equal(ack.rsp.return_code, UET_RC_BAD_MKEY);
	tell(foreign_control(&peer, UET_CTL_CLEAR_CMD, 0, psn(0)));
	(void) foreign_listen(&peer, MOMENT_PS);
	foreign_forget(&peer);

	ack = ask(foreign_request(&peer, 2, UET_SES_OP_WRITE, 999, 8));
	assert_int_equal(ack.pds.cack_psn, psn(1));
	next = write_at(3);
	next.pds.clear_psn_offset = -1;
	assert_int_equal(ask(next).pds.cack_psn, psn(3));
}

static void requests_that_fit_no_pdc_are_nacked(void **state)
{
	struct frame request, nack;

	meet_with_region();
	(void) ask(write_at(0));
	request = write_at(1);
	request.pds.dpdcid ^= 0x100;
	nack = ask(request);
	assert_nack(nack, UET_NACK_INV_DPDCID);
	assert_int_equal(nack.pds.nack_psn, psn(1));
	assert_int_equal(nack.pds.spdcid, 0);
	assert_int_equal(nack.pds.dpdcid, peer.pdcid);

	request = foreign_control(&peer, UET_CTL_CREDIT_REQ, 0, 1);
	request.pds.ar = false;
	request.pds.dpdcid ^= 0x100;
	assert_nack(ask(request), UET_NACK_INV_DPDCID);

	request = write_at(1);
	request.pds.spdcid++;
	assert_int_equal(ask(request).pds.type, UET_PDS_NACK);
	request = write_at(1);
	request.pds.type = UET_PDS_ROD_REQ;
	assert_nack(ask(request), UET_NACK_PDC_MODE_MISMATCH);
	tell(write_at(100000));
	assert_int_equal(foreign_listen(&peer, MOMENT_PS), 0);
	assert_int_equal(stats_of(ours)->drop_stale, 1);
	assert_int_equal(region->accesses, 1);
	assert_int_equal(ask(write_at(1)).pds.cack_psn, psn(1));
}

static void strict_rod_nacks_what_is_out_of_order_but_keeps_it(void **state)
{
	struct frame nack;

	setup.ses.pds.strict = true;
	meet_with_region();
	peer.rod = true;
	nack = ask(write_at(1));
	assert_nack(nack, UET_NACK_ROD_OOO);
	assert_int_equal(nack.pds.payload, psn(0));
	assert_int_not_equal(nack.pds.spdcid, 0);
	assert_int_equal(region->accesses, 0);
	ask(write_at(0));
	assert_int_equal(region->accesses, 2);
	assert_int_equal(ask(resent(write_at(1))).pds.cack_psn, psn(1));
	assert_int_equal(region->accesses, 2);
}

static void rod_keeps_early_packets_and_delivers_in_order(void **state)
{
	struct frame ack;

	meet_with_region();
	peer.rod = true;
	ack = ask(write_at(1));
	assert_true(frame_sacks(&ack, psn(1)));
	assert_int_equal(ack.pds.next_hdr, UET_NEXT_HDR_NONE);
	assert_int_equal(region->accesses, 0);
	assert_int_equal(ask(write_at(0)).pds.cack_psn, psn(1));
	assert_true(memory_holds(&region->memory, 0, pattern(1), 8));
}

static void control_packets_are_answered(void **state)
{
	struct frame probe, ack;

	meet_with_region();
	ack = ask(foreign_control(&peer, UET_CTL_NOOP, psn(0), 0));
	assert_int_equal(ack.pds.cack_psn, psn(0));
	assert_int_equal(ack.pds.next_hdr, UET_NEXT_HDR_NONE);
	ack = ask(foreign_control(&peer, UET_CTL_NEGOTIATION, psn(1), 0));
	assert_int_equal(ack.pds.cack_psn, psn(1));
	(void) ask(write_at(3));

	assert_nack(ask(foreign_control(&peer, UET_CTL_ACK_REQ, psn(2), 0)),
		    UET_NACK_PKT_NOT_RCVD);
	ack = ask(foreign_control(&peer, UET_CTL_ACK_REQ, psn(3), 0));
	assert_int_equal(frame_ack_psn(&ack), psn(3));
	assert_int_equal(ack.pds.next_hdr, UET_NEXT_HDR_RESPONSE);

	probe = foreign_control(&peer, UET_CTL_PROBE, 0, psn(2));
	probe.pds.probe_opaque = 0xbeef;
	ack = ask(probe);
	assert_true(ack.pds.p && frame_sacks(&ack, psn(3)));
	assert_int_equal(ack.pds.probe_opaque, 0xbeef);
}

static struct frame ask_trimmed(struct frame request, bool last_hop)
{
	struct uet_sim_packet *packet = foreign_packet(&peer, &request);

	uet_sim_packet_trim(packet, 16, last_hop);
	uet_sim_packet_send(packet);
	return foreign_next(&peer);
}

static void a_trimmed_request_earns_a_nack_and_changes_nothing(void **state)
{
	struct frame nack;

	setup.node.sees_trims = true;
	meet_with_region();
	nack = ask_trimmed(write_at(0), false);
	assert_nack(nack, UET_NACK_TRIMMED);
	assert_int_equal(nack.pds.spdcid, 0);
	assert_int_equal(stats_of(ours)->pdc_opened, 0);
	(void) ask(write_at(0));
	nack = ask_trimmed(write_at(1), true);
	assert_nack(nack, UET_NACK_TRIMMED_LASTHOP);
	assert_int_equal(nack.pds.nack_psn, psn(1));
	assert_int_equal(nack.pds.spdcid, peer.our_pdcid);
	assert_int_equal(ask(resent(write_at(1))).pds.cack_psn, psn(1));
	assert_int_equal(region->accesses, 2);
}

static void a_closed_pdc_is_not_reopened_by_a_late_syn(void **state)
{
	struct frame syn, close, ack;

	meet_with_region();
	syn = write_at(0);
	(void) ask(syn);
	close = foreign_control(&peer, UET_CTL_CLOSE_CMD, psn(1), 0);
	ack = ask(close);
	assert_true(frame_is_ack(&ack));
	assert_int_equal(frame_ack_psn(&ack), psn(1));
	assert_true(uet_ses_quiet(ours->host->node.ses));
	assert_int_equal(ask(resent(close)).pds.type, UET_PDS_NACK);
	rig_run(&rig, UET_SIM_SEC);
	assert_int_equal(ask(syn).pds.type, UET_PDS_NACK);
	assert_int_equal(region->accesses, 1);

	/* The same id with another start PSN is a new PDC. */
	peer.start_psn += 100000;
	peer.our_pdcid = 0;
	assert_int_equal(ask(write_at(0)).pds.cack_psn, psn(0));
	assert_int_equal(region->accesses, 2);
}

static void a_target_that_shuts_down_asks_for_the_close(void **state)
{
	struct frame frame;

	meet_with_region();
	(void) ask(write_at(0));
	endpoint_close(ours);
	uet_ses_shutdown(ours->host->node.ses);
	uet_sim_node_poke(&ours->host->node);
	do
		frame = foreign_next(&peer);
	while (!frame_is_ack(&frame));
	assert_int_equal(frame.pds.req, UET_ACK_REQ_CLOSE);
	tell(foreign_control(&peer, UET_CTL_CLOSE_CMD, psn(1), 0));
	(void) foreign_listen(&peer, MOMENT_PS);
	assert_true(uet_ses_quiet(ours->host->node.ses));

	foreign_forget(&peer);
	peer.pdcid++;
	peer.our_pdcid = 0;
	assert_nack(ask(write_at(0)), UET_NACK_CLOSING);
}

static void a_strict_target_also_sends_a_close_request(void **state)
{
	struct frame frame;

	setup.ses.pds.strict = true;
	meet_with_region();
	(void) ask(write_at(0));
	endpoint_close(ours);
	uet_ses_shutdown(ours->host->node.ses);
	uet_sim_node_poke(&ours->host->node);
	for (int copy = 0; copy < 2; copy++) {
		do
			frame = foreign_next(&peer);
		while (frame.pds.type != UET_PDS_CONTROL ||
		       frame.pds.ctl_type != UET_CTL_CLOSE_REQ);
		assert_int_equal(frame.pds.dpdcid, peer.pdcid);
		assert_int_equal(frame.pds.retx, copy);
	}
	tell(foreign_ack(&peer, &frame));
	tell(foreign_control(&peer, UET_CTL_CLOSE_CMD, psn(1), 0));
	(void) foreign_listen(&peer, MOMENT_PS);
	assert_true(uet_ses_quiet(ours->host->node.ses));
}

static void a_secure_syn_runs_only_after_its_challenge(void **state)
{
	struct frame nack;

	setup.secure = true;
	meet_with_region();
	tell(write_at(0));
	assert_int_equal(foreign_listen(&peer, MOMENT_PS), 0);
	assert_int_equal(stats_of(ours)->drop_clear, 1);

	/* Members may share a domain's state: its counter only runs on. */
	peer.tss = ours->host->tss;
	nack = ask(write_at(0));
	assert_nack(nack, UET_NACK_NEW_START_PSN);
	assert_int_equal(region->accesses, 0);
	peer.start_psn = nack.pds.payload;
	assert_int_equal(ask(write_at(0)).pds.cack_psn, psn(0));
	assert_int_equal(region->accesses, 1);
}

static void send_raw(const uint8_t *bytes, size_t len, bool spoil_crc)
{
	struct uet_sim_packet *packet = frame_protect(
		peer.node.nics, ours->host->node.nics, 0, NULL, bytes, len);

	packet->bytes[packet->len - 1] ^= spoil_crc;
	uet_sim_packet_send(packet);
}

static void a_malformed_packet_is_a_counted_drop(void **state)
{
	const size_t headers = UET_PDS_REQ_LEN + UET_SES_REQ_STD_LEN;
	uint8_t bytes[FRAME_MAX_LEN];
	struct frame request;
	uint64_t malformed = 0;
	size_t len;

	meet_with_region();
	request = write_at(0);
	len = frame_build(&request, bytes);
	send_raw(bytes, len, true);
	for (size_t cut = 0; cut < headers; cut++, malformed++)
		send_raw(bytes, cut, false);
	for (uint8_t type = UET_PDS_ROD_CC_REQ + 1; type < 32; type++) {
		bytes[0] = type << 3;
		send_raw(bytes, len, false);
		malformed++;
	}
	request.pds.spdcid = 0;
	tell(request);
	request = write_at(0);
	request.pds.next_hdr = 9;
	tell(request);
	tell(foreign_control(&peer, 15, psn(0), 0));
	tell(foreign_control(&peer, UET_CTL_CLOSE_CMD, psn(0), 0));
	uet_sim_packet_send(uet_sim_packet_alloc(&rig.sim, peer.node.id,
						 ours->host->node.id, 0));

	assert_int_equal(foreign_listen(&peer, MOMENT_PS), 0);
	assert_int_equal(stats_of(ours)->drop_crc, 1);
	assert_int_equal(stats_of(ours)->drop_malformed, malformed + 5);
	assert_int_equal(stats_of(ours)->pdc_opened, 0);
	assert_int_equal(ask(write_at(0)).pds.cack_psn, psn(0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FOREIGN_TEST(any_syn_opens_the_pdc),
		FOREIGN_TEST(a_duplicate_runs_once_and_is_answered_if_resent),
		FOREIGN_TEST(acks_count_bytes_and_echo_marks_and_entropy),
		FOREIGN_TEST(a_guaranteed_response_is_kept_until_cleared),
		FOREIGN_TEST(requests_that_fit_no_pdc_are_nacked),
		FOREIGN_TEST(
			strict_rod_nacks_what_is_out_of_order_but_keeps_it),
		FOREIGN_TEST(rod_keeps_early_packets_and_delivers_in_order),
		FOREIGN_TEST(control_packets_are_answered),
		FOREIGN_TEST(
			a_trimmed_request_earns_a_nack_and_changes_nothing),
		FOREIGN_TEST(a_closed_pdc_is_not_reopened_by_a_late_syn),
		FOREIGN_TEST(a_target_that_shuts_down_asks_for_the_close),
		FOREIGN_TEST(a_strict_target_also_sends_a_close_request),
		FOREIGN_TEST(a_secure_syn_runs_only_after_its_challenge),
		FOREIGN_TEST(a_malformed_packet_is_a_counted_drop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
