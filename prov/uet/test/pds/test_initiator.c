/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Our PDS as the initiator towards a foreign target. */
#include "test/sim/foreign_fixture.h"

static struct op *post(size_t len)
{
	return post_send(ours, &peer.addr, 1, len);
}

static struct frame next(void)
{
	return foreign_next_request(&peer);
}

static void acknowledge(struct frame request)
{
	tell(foreign_ack(&peer, &request));
}

/* The first answer is slow, so that the moments of a script draw no probe. */
static void establish(void)
{
	struct frame request;
	struct op *op;

	meet();
	op = post(8);
	request = next();
	rig_run(&rig, 2 * MOMENT_PS);
	acknowledge(request);
	assert_int_equal(rig_wait(op), 0);
}

static void packets_carry_syn_until_the_first_ack(void **state)
{
	struct frame first, second, third;
	struct op *op;

	meet();
	op = post(FOREIGN_MTU + 1);
	first = next();
	assert_memory_equal(first.data, pattern(op->id), FOREIGN_MTU);
	second = next();
	assert_int_equal(first.pds.type, UET_PDS_ROD_REQ);
	assert_true(first.pds.syn && second.pds.syn && second.pds.ar);
	assert_int_equal(first.pds.psn_offset, 0);
	assert_int_equal(second.pds.psn_offset, 1);
	assert_int_equal(second.pds.psn, first.pds.psn + 1);
	assert_int_equal(second.pds.clear_psn_offset, -2);
	assert_int_equal(second.entropy, first.entropy);
	assert_int_equal(first.data_len, FOREIGN_MTU);
	assert_true(first.req.som && !first.req.eom && second.req.eom);
	assert_int_equal(second.req.message_offset, FOREIGN_MTU);

	acknowledge(second);
	assert_int_equal(rig_wait(op), 0);
	(void) post(8);
	third = next();
	assert_false(third.pds.syn);
	assert_int_equal(third.pds.dpdcid, peer.pdcid);
	assert_int_equal(third.pds.clear_psn_offset, -1);
}

static void silence_draws_resends_ever_more_slowly(void **state)
{
	struct frame first, again;
	struct op *op;

	establish();
	op = post(8);
	first = next();
	rig_run(&rig, UET_SIM_SEC);
	assert_in_range(stats_of(ours)->resent_packets, 5, 20);
	again = next();
	assert_true(again.pds.retx && again.pds.ar);
	assert_int_equal(again.pds.psn, first.pds.psn);
	acknowledge(again);
	assert_int_equal(rig_wait(op), 0);
}

static void a_starved_rank_gives_a_new_peer_as_long_again(void **state)
{
	const uint64_t starved_ps = UET_SIM_SEC / 10;

	meet();
	(void) post(8);
	(void) next();
	uet_sim_node_pause(&ours->host->node, true);
	rig_run(&rig, starved_ps);
	uet_sim_node_pause(&ours->host->node, false);
	assert_int_equal(foreign_listen(&peer, starved_ps * 9 / 10), 0);
	assert_true(foreign_listen(&peer, starved_ps / 5) > 0);
	assert_true(next().pds.retx);
}

static void a_gap_on_rod_goes_back_n_once(void **state)
{
	struct frame sent[4], again;
	struct op *op;

	establish();
	op = post(3 * FOREIGN_MTU + 1);
	for (size_t i = 0; i < UET_COUNT_OF(sent); i++)
		sent[i] = next();
	acknowledge(sent[0]);
	tell(foreign_nack(&peer, &sent[2], UET_NACK_ROD_OOO, sent[1].pds.psn));
	tell(foreign_nack(&peer, &sent[3], UET_NACK_ROD_OOO, sent[1].pds.psn));
	assert_int_equal(foreign_listen(&peer, MOMENT_PS), 3);
	for (size_t i = 1; i < UET_COUNT_OF(sent); i++) {
		again = next();
		assert_true(again.pds.retx);
		assert_int_equal(again.pds.psn, sent[i].pds.psn);
		assert_int_equal(again.entropy, sent[0].entropy);
	}
	acknowledge(again);
	assert_int_equal(rig_wait(op), 0);
}

static void a_sack_spares_a_packet_and_is_no_response(void **state)
{
	struct op *ops[3];
	struct frame sent[3], ack;

	setup.ep.order = 0;
	establish();
	for (size_t i = 0; i < UET_COUNT_OF(ops); i++) {
		ops[i] = post(8);
		sent[i] = next();
	}
	ack = foreign_ack(&peer, &sent[2]);
	ack.pds.type = UET_PDS_ACK_CC;
	ack.pds.cack_psn = sent[0].pds.psn - 1;
	ack.pds.ack_psn_offset = 3;
	ack.pds.sack_psn_offset = 1;
	ack.pds.sack_bitmap = 6;
	tell(ack);
	for (uint32_t n = foreign_listen(&peer, UET_SIM_MS); n; n--)
		assert_int_equal(next().pds.psn, sent[0].pds.psn);
	assert_int_equal(stats_of(ours)->resent_loss, 1);
	assert_true(ops[0]->pending && ops[1]->pending && !ops[2]->pending);
	acknowledge(sent[2]);
	assert_int_equal(rig_wait(ops[0]) | rig_wait(ops[1]), 0);
}

static void passing_nacks_draw_a_resend(void **state)
{
	static const uint8_t codes[] = {
		UET_NACK_TRIMMED,	   UET_NACK_TRIMMED_LASTHOP,
		UET_NACK_TRIMMED_ACK,	   UET_NACK_NO_PDC_AVAIL,
		UET_NACK_NO_CCC_AVAIL,	   UET_NACK_NO_BITMAP,
		UET_NACK_NO_PKT_BUFFER,	   UET_NACK_NO_GTD_DEL_AVAIL,
		UET_NACK_NO_SES_MSG_AVAIL, UET_NACK_NO_RESOURCE,
		UET_NACK_PSN_OOR_WINDOW,   UET_NACK_PKT_NOT_RCVD,
		UET_NACK_ACK_WITH_DATA,	   UET_NACK_RCVD_SES_PROCG,
		UET_NACK_RCVR_INFER_LOSS,  UET_NACK_EXP_NACK_NORMAL,
	};

	establish();
	for (size_t i = 0; i < UET_COUNT_OF(codes); i++) {
		struct op *op = post(8);
		struct frame first = next();
		struct frame again;

		tell(foreign_nack(&peer, &first, codes[i], 0));
		again = next();
		assert_true(again.pds.retx);
		assert_int_equal(again.pds.psn, first.pds.psn);
		acknowledge(again);
		assert_int_equal(rig_wait(op), 0);
	}
	assert_int_equal(stats_of(ours)->resent_timeout, 0);
	assert_int_equal(stats_of(ours)->resent_trim, 2);
}

static void a_target_may_be_short_of_room_for_ever(void **state)
{
	struct frame request;
	struct op *op;

	establish();
	op = post(8);
	request = next();
	while (uet_sim_now_ps(&rig.sim) < RIG_PATIENCE_PS) {
		tell(foreign_nack(&peer, &request, UET_NACK_NO_RESOURCE,
				  request.pds.psn));
		request = next();
	}
	acknowledge(request);
	assert_int_equal(rig_wait(op), 0);
}

static void so_may_one_whose_sacks_overtake_its_nacks(void **state)
{
	struct frame request, sack;
	struct op *op;

	establish();
	op = post(8);
	request = next();
	sack = foreign_ack(&peer, &request);
	sack.pds.type = UET_PDS_ACK_CC;
	sack.pds.p = true;
	sack.pds.cack_psn = request.pds.psn - 1;
	sack.pds.sack_psn_offset = 1;
	sack.pds.sack_bitmap = 1;
	while (uet_sim_now_ps(&rig.sim) < RIG_PATIENCE_PS) {
		tell(sack);
		tell(foreign_nack(&peer, &request, UET_NACK_NO_RESOURCE,
				  request.pds.psn));
		do
			request = next();
		while (request.pds.type == UET_PDS_CONTROL);
	}
	acknowledge(request);
	assert_int_equal(rig_wait(op), 0);
}

static void fatal_nacks_fail_the_pdc_and_not_the_peer(void **state)
{
	static const uint8_t codes[] = {
		UET_NACK_INV_DPDCID,	    UET_NACK_PDC_HDR_MISMATCH,
		UET_NACK_CLOSING,	    UET_NACK_CLOSING_IN_ERR,
		UET_NACK_GTD_RESP_UNAVAIL,  UET_NACK_INVALID_SYN,
		UET_NACK_PDC_MODE_MISMATCH, UET_NACK_UNEXP_EVENT,
		UET_NACK_EXP_NACK_FATAL,
	};

	meet();
	for (size_t i = 0; i < UET_COUNT_OF(codes); i++) {
		struct op *opener = post(8);
		struct frame request = next();
		struct op *op;

		assert_true(request.pds.syn);
		acknowledge(request);
		assert_int_equal(rig_wait(opener), 0);
		op = post(8);
		/* Once resent it may have run, so it must not run again. */
		(void) next();
		request = next();
		tell(foreign_nack(&peer, &request, codes[i], 0));
		assert_int_equal(rig_wait(op), UET_CAUSE_NACK + codes[i]);
	}
}

static uint64_t all_ones(struct uet_sim_node *node, uint64_t random)
{
	return UINT32_MAX;
}

static void the_nack_of_a_probe_does_not_vouch_for_psn_0(void **state)
{
	struct frame request;
	struct op *op;

	meet();
	ours->host->node.bias = all_ones;
	op = post(8);
	acknowledge(next());
	assert_int_equal(rig_wait(op), 0);
	op = post(8);
	request = next();
	assert_int_equal(request.pds.psn, 0);
	tell(foreign_nack(&peer, &request, UET_NACK_INV_DPDCID, 0));
	assert_int_equal(rig_wait(op), UET_CAUSE_NACK + UET_NACK_INV_DPDCID);
}

static void answers_to_nothing_change_nothing(void **state)
{
	struct frame request, stray;
	struct op *op;

	establish();
	op = post(8);
	request = next();
	stray = request;
	stray.pds.psn += 5;
	acknowledge(stray);
	tell(foreign_nack(&peer, &stray, UET_NACK_UNEXP_EVENT, 0));
	tell(foreign_nack(&peer, &request, 0x0c, 0));
	stray = foreign_ack(&peer, &request);
	stray.pds.spdcid++;
	tell(stray);
	assert_int_equal(foreign_listen(&peer, MOMENT_PS), 0);
	assert_true(op->pending);
	acknowledge(request);
	assert_int_equal(rig_wait(op), 0);
}

static void a_new_start_psn_renumbers_every_packet(void **state)
{
	struct frame request;
	struct op *op;

	meet();
	op = post(FOREIGN_MTU + 1);
	request = next();
	(void) next();
	tell(foreign_nack(&peer, &request, UET_NACK_NEW_START_PSN, UINT32_MAX));
	for (uint32_t seq = 0; seq < 2; seq++) {
		request = next();
		assert_true(request.pds.syn);
		assert_int_equal(request.pds.psn, UINT32_MAX + seq);
		assert_int_equal(request.pds.psn_offset, seq);
	}
	acknowledge(request);
	assert_int_equal(rig_wait(op), 0);
}

static void a_guaranteed_response_is_cleared(void **state)
{
	struct frame request;
	struct op *op;

	establish();
	op = post(8);
	request = next();
	tell(foreign_response(&peer, &request, UET_RC_BAD_INDEX, 0));
	assert_int_equal(rig_wait(op), UET_RC_BAD_INDEX);
	assert_int_equal(
		foreign_next_control(&peer, UET_CTL_CLEAR_CMD).pds.payload,
		request.pds.psn);
	tell(foreign_control(&peer, UET_CTL_CLEAR_REQ, 0, request.pds.psn));
	assert_int_equal(
		foreign_next_control(&peer, UET_CTL_CLEAR_CMD).pds.payload,
		request.pds.psn);
}

static void the_targets_window_is_respected(void **state)
{
	struct frame ack, request;
	uint32_t limit_psn;

	meet();
	(void) post(8);
	request = next();
	/* A slow first answer keeps probes out of the counts below. */
	rig_run(&rig, 2 * MOMENT_PS);
	ack = foreign_ack(&peer, &request);
	ack.pds.type = UET_PDS_ACK_CC;
	ack.pds.mpr = 1;
	tell(ack);
	rig_run(&rig, MOMENT_PS);
	limit_psn = request.pds.psn + 128;
	for (int i = 0; i < 200; i++)
		(void) post(8);
	assert_int_equal(foreign_listen(&peer, MOMENT_PS), 128);
	do
		request = next();
	while (request.pds.psn != limit_psn);
	assert_true(request.pds.ar);
	acknowledge(request);
	assert_int_equal(foreign_listen(&peer, MOMENT_PS), 200 - 128);
}

static void expect_close(uint32_t last_psn)
{
	struct frame close = foreign_next_control(&peer, UET_CTL_CLOSE_CMD);

	assert_true(close.pds.ar);
	assert_int_equal(close.pds.psn, last_psn + 1);
	close = foreign_next_control(&peer, UET_CTL_CLOSE_CMD);
	assert_true(close.pds.retx);
	assert_false(uet_ses_quiet(ours->host->node.ses));
	acknowledge(close);
	rig_run(&rig, MOMENT_PS);
	assert_true(uet_ses_quiet(ours->host->node.ses));
}

static void a_pdc_closes_when_idle_or_asked_to(void **state)
{
	struct frame request, ack;

	setup.ses.pds.idle_timeout_ns = UET_SEC;
	meet();
	for (int way = 0; way < 3; way++) {
		uint64_t since_ps = uet_sim_now_ps(&rig.sim);

		(void) post(8);
		request = next();
		ack = foreign_ack(&peer, &request);
		ack.pds.req = way == 1 ? UET_ACK_REQ_CLOSE : UET_ACK_REQ_NONE;
		tell(ack);
		peer.our_pdcid = request.pds.spdcid;
		if (way == 2)
			tell(foreign_control(&peer, UET_CTL_CLOSE_REQ,
					     request.pds.psn, 0));
		expect_close(request.pds.psn);
		assert_int_equal(uet_sim_now_ps(&rig.sim) - since_ps >
					 UET_SIM_SEC,
				 way == 0);
	}
}

/* Whether a short message leaves while an unordered one holds a full window. */
static bool passes_a_full_window(uint8_t dscp, bool ordered)
{
	struct uet_ses_ep_config *config;
	uint32_t order = setup.ep.order, count;
	struct endpoint *other;

	setup.ep.order = 0;
	establish();
	config = &ours->host->setup.ep;
	config->dscp = dscp;
	config->order = ordered ? order : 0;
	other = endpoint_add(ours->host, false);
	assert_int_equal(endpoint_open(other), 0);
	for (int i = 0; i < 32; i++)
		(void) post(32 * UET_KIB);
	for (count = foreign_listen(&peer, MOMENT_PS); count; count--)
		(void) next();
	(void) post_send(other, &peer.addr, 1, 3);
	for (count = foreign_listen(&peer, MOMENT_PS); count; count--)
		if (next().data_len == 3)
			return true;
	return false;
}

static void one_class_shares_a_window(void **state)
{
	assert_false(passes_a_full_window(0, false));
}

static void another_class_has_its_own_window(void **state)
{
	assert_true(passes_a_full_window(10, false));
}

static void so_has_a_rod_pdc(void **state)
{
	assert_true(passes_a_full_window(0, true));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FOREIGN_TEST(packets_carry_syn_until_the_first_ack),
		FOREIGN_TEST(silence_draws_resends_ever_more_slowly),
		FOREIGN_TEST(a_starved_rank_gives_a_new_peer_as_long_again),
		FOREIGN_TEST(a_gap_on_rod_goes_back_n_once),
		FOREIGN_TEST(a_sack_spares_a_packet_and_is_no_response),
		FOREIGN_TEST(passing_nacks_draw_a_resend),
		FOREIGN_TEST(a_target_may_be_short_of_room_for_ever),
		FOREIGN_TEST(so_may_one_whose_sacks_overtake_its_nacks),
		FOREIGN_TEST(fatal_nacks_fail_the_pdc_and_not_the_peer),
		FOREIGN_TEST(the_nack_of_a_probe_does_not_vouch_for_psn_0),
		FOREIGN_TEST(answers_to_nothing_change_nothing),
		FOREIGN_TEST(a_new_start_psn_renumbers_every_packet),
		FOREIGN_TEST(a_guaranteed_response_is_cleared),
		FOREIGN_TEST(the_targets_window_is_respected),
		FOREIGN_TEST(a_pdc_closes_when_idle_or_asked_to),
		FOREIGN_TEST(one_class_shares_a_window),
		FOREIGN_TEST(another_class_has_its_own_window),
		FOREIGN_TEST(so_has_a_rod_pdc),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
