/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Our SES as the source of messages to another implementation. */
#include "pds/pdc.h"
#include "test/sim/foreign_fixture.h"

#define LONG_LEN (2 * FOREIGN_MTU + 100)
#define PACKETS 3

static struct frame next(void)
{
	return foreign_next_request(&peer);
}

static void acknowledge(struct frame request)
{
	tell(foreign_ack(&peer, &request));
}

static void refuse(struct frame request, uint8_t code, uint8_t generation)
{
	struct frame ack = foreign_response(&peer, &request, code, 0);

	ack.rsp.ri_generation = generation;
	tell(ack);
}

/* Acknowledges the next message, which must hold `bytes`; gives its first. */
static struct frame take_message(const uint8_t *bytes, size_t len)
{
	struct frame first = next();
	size_t taken = 0;

	for (struct frame part = first;; part = next()) {
		assert_int_equal(part.req.message_offset, taken);
		assert_memory_equal(part.data, bytes + taken, part.data_len);
		taken += part.data_len;
		acknowledge(part);
		if (part.req.eom)
			break;
	}
	assert_int_equal(taken, len);
	return first;
}

static void no_match_means_later_with_new_psns(void **state)
{
	struct frame request;
	struct op *op;

	setup.ep.order = 0;
	meet();
	op = post_send(ours, &peer.addr, 1, 100);
	request = next();
	/* More often than any fixed number of tries: the target lives. */
	for (uint32_t tries = 0; tries < 100; tries++) {
		uint32_t psn = request.pds.psn;

		refuse(request, UET_RC_NO_MATCH, 0);
		request = next();
		assert_int_equal(request.pds.psn, psn + 1);
		assert_false(request.pds.retx);
		assert_memory_equal(request.data, pattern(op->id), 100);
	}
	assert_true(uet_sim_now_ps(&rig.sim) > 50 * UET_SIM_MS);
	acknowledge(request);
	assert_int_equal(rig_wait(op), 0);
	assert_int_equal(stats_of(ours)->msg_retried, 100);
}

static void refuse_each(size_t count, uint8_t code, uint8_t generation)
{
	while (count--)
		refuse(next(), code, generation);
}

static void a_new_generation_keeps_the_order_of_sends(void **state)
{
	struct op *ops[4];

	meet();
	for (size_t i = 0; i < 3; i++)
		ops[i] = post_send(ours, &peer.addr, 1, 100);
	(void) take_message(pattern(ops[0]->id), 100);
	refuse_each(2, UET_RC_DISABLED_GEN, 0);
	rig_run(&rig, MOMENT_PS);
	ops[3] = post_send(ours, &peer.addr, 1, 100);
	/* As a target does, refuse what still has the old generation. */
	for (size_t i = 1; i < UET_COUNT_OF(ops);) {
		struct frame request = next();

		if (request.req.ri_generation != 1) {
			refuse(request, UET_RC_BAD_GENERATION, 1);
			continue;
		}
		assert_memory_equal(request.data, pattern(ops[i++]->id), 100);
		acknowledge(request);
	}
	for (size_t i = 0; i < UET_COUNT_OF(ops); i++)
		assert_int_equal(rig_wait(ops[i]), 0);
	(void) post_send(ours, &peer.addr, 1, 100);
	assert_int_equal(next().req.ri_generation, 1);
}

static void no_response_is_not_the_end(void **state)
{
	struct frame request, ack;
	struct op *op;

	meet();
	op = post_send(ours, &peer.addr, 1, 8);
	request = next();
	ack = foreign_response(&peer, &request, UET_RC_NULL, 0);
	ack.rsp.opcode = UET_SES_OP_NO_RESPONSE;
	tell(ack);
	rig_run(&rig, MOMENT_PS);
	assert_true(op->pending);
	refuse(request, UET_RC_TOO_LONG, 0);
	assert_int_equal(rig_wait(op), UET_RC_TOO_LONG);
}

static void restart_a_deferred_send(bool our_token_first)
{
	struct frame first, part, rtr;
	struct op *op;

	setup.ses.eager_limit = FOREIGN_MTU;
	meet();
	peer.addr.profiles = PROFILE_AI_FULL;
	op = post_send(ours, &peer.addr, 1, LONG_LEN);
	first = next();
	assert_int_equal(first.req.opcode, UET_SES_OP_DEFERRABLE_TSEND);
	assert_int_equal(first.req.target_restart_token, 0);
	for (part = first;; part = next()) {
		tell(foreign_response(&peer, &part, UET_RC_OK, 0));
		if (part.req.eom)
			break;
	}
	rig_run(&rig, MOMENT_PS);
	assert_true(op->pending);

	peer.pdcid++;
	peer.our_pdcid = 0;
	foreign_forget(&peer);
	rtr = foreign_request(&peer, 0, UET_SES_OP_DEFERRABLE_RTR, 0, 0);
	rtr.req.initiator_restart_token =
		our_token_first ? first.req.initiator_restart_token : 99;
	rtr.req.target_restart_token =
		our_token_first ? 99 : first.req.initiator_restart_token;
	rtr.req.buffer_offset = 1000;
	rtr.req.request_length = LONG_LEN - 1000;
	tell(rtr);
	peer.pdcid++;
	part = take_message(pattern(op->id) + 1000, LONG_LEN - 1000);
	assert_int_equal(part.pds.type, UET_PDS_RUD_REQ);
	assert_int_equal(part.req.target_restart_token, 99);
	assert_int_equal(part.req.match_bits, 1);
	assert_int_equal(rig_wait(op), 0);
}

static void a_deferred_send_restarts_where_it_is_told_to(void **state)
{
	restart_a_deferred_send(false);
}

static void an_rtr_may_have_its_tokens_the_other_way(void **state)
{
	restart_a_deferred_send(true);
}

static void a_write_goes_again_with_the_new_generation(void **state)
{
	struct frame request;
	struct op *op;

	meet();
	peer.addr.lacks_short_headers = true;
	for (uint8_t generation = 1; generation <= 2; generation++) {
		op = op_post(op_tx(ours, &peer.addr, UET_TX_WRITE, 5,
				   (struct shape){.len = 8}));
		request = next();
		assert_int_equal(request.pds.next_hdr,
				 UET_NEXT_HDR_REQUEST_STD);
		assert_int_not_equal(request.req.message_id, 0);
		assert_int_equal(request.req.ri_generation, generation - 1);
		refuse(request, UET_RC_BAD_GENERATION, generation);
		request = take_message(pattern(op->id), 8);
		assert_int_equal(request.req.ri_generation, generation);
		assert_int_equal(rig_wait(op), 0);
	}
}

static struct frame read_of(const struct frame *offer, uint32_t seq,
			    uint32_t index)
{
	const struct uet_ses_rndv *rndv = &offer->req.rndv;
	struct frame read =
		foreign_part(&peer, seq, UET_SES_OP_READ, rndv->read_memory_key,
			     LONG_LEN, index);

	read.req.pid_on_fep = rndv->read_pid_on_fep;
	read.req.resource_index = rndv->read_resource_index;
	read.req.ri_generation = rndv->read_ri_generation;
	read.req.buffer_offset = rndv->read_offset;
	return read;
}

static void a_rendezvous_ends_with_its_read_and_so_does_its_key(void **state)
{
	struct frame offer, frame;
	struct op *op;

	setup.ses.eager_limit = FOREIGN_MTU;
	meet();
	peer.addr.profiles = UET_PROFILE_AI_BASE | UET_PROFILE_HPC;
	op = post_send(ours, &peer.addr, 1, LONG_LEN);
	do {
		offer = next();
		assert_int_equal(offer.req.opcode, UET_SES_OP_RENDEZVOUS_TSEND);
		assert_int_equal(offer.req.request_length, LONG_LEN);
		tell(foreign_response(&peer, &offer, UET_RC_OK, 0));
	} while (!offer.req.eom);

	peer.pdcid++;
	peer.our_pdcid = 0;
	for (uint32_t index = 0; index < PACKETS; index++)
		tell(read_of(&offer, 0, index));
	for (uint32_t count = 0; count < PACKETS; count++) {
		do
			frame = foreign_next(&peer);
		while (frame.pds.next_hdr != UET_NEXT_HDR_RESPONSE_DATA);
		assert_memory_equal(frame.data,
				    pattern(op->id) + frame.rsp.message_offset,
				    frame.data_len);
		assert_true(op->pending);
		acknowledge(frame);
	}
	assert_int_equal(rig_wait(op), 0);
	(void) foreign_listen(&peer, MOMENT_PS);
	foreign_forget(&peer);
	assert_int_equal(ask(read_of(&offer, PACKETS, 0)).rsp.return_code,
			 UET_RC_BAD_MKEY);
}

static void a_read_asks_for_each_packet_and_takes_any_order(void **state)
{
	struct frame requests[PACKETS];
	struct op *op;

	meet();
	op = op_post(op_tx(ours, &peer.addr, UET_TX_READ, 5,
			   (struct shape){.len = LONG_LEN}));
	for (uint32_t index = 0; index < PACKETS; index++) {
		requests[index] = next();
		assert_int_equal(requests[index].req.opcode, UET_SES_OP_READ);
		assert_int_equal(requests[index].req.request_length, LONG_LEN);
		assert_int_equal(requests[index].req.message_offset,
				 index * FOREIGN_MTU);
		assert_int_equal(requests[index].data_len, 0);
	}
	/* The data beats the ACK, which is how we learn the PDC's id. */
	for (uint32_t index = PACKETS; index--;)
		tell(foreign_read_data(&peer, &requests[index],
				       requests[index].pds.psn, pattern(9)));
	rig_run(&rig, MOMENT_PS);
	assert_true(op->pending);
	acknowledge(requests[PACKETS - 1]);
	assert_int_equal(rig_wait(op), 0);
	assert_true(memory_holds(&op->memory, 0, pattern(9), LONG_LEN));
}

static void a_read_that_was_served_does_not_go_again(void **state)
{
	const struct shape shape = {.len = 100};
	struct frame refused, served, nack;
	struct op *first, *second;

	meet();
	rig_run(&rig, UET_SIM_SEC);
	first = op_post(op_tx(ours, &peer.addr, UET_TX_READ, 5, shape));
	refused = next();
	second = op_post(op_tx(ours, &peer.addr, UET_TX_READ, 6, shape));
	served = next();
	tell(foreign_read_data(&peer, &served, served.pds.psn, pattern(9)));
	/* The peer is half a second old, so what it lacks may go again. */
	nack = foreign_nack(&peer, &refused, UET_NACK_INV_DPDCID, 500000);
	nack.pds.vendor_code = UET_NACK_TELLS_AGE;
	tell(nack);
	assert_int_equal(rig_wait(second), 0);
	assert_true(memory_holds(&second->memory, 0, pattern(9), shape.len));
	assert_true(first->pending);
	assert_true(op_cancel(first));
}

static void read_data_outside_the_read_writes_nothing(void **state)
{
	struct frame request, data;
	struct op *op;

	meet();
	op = op_post(op_tx(ours, &peer.addr, UET_TX_READ, 5,
			   (struct shape){.len = 100}));
	request = next();
	acknowledge(request);
	data = foreign_read_data(&peer, &request, request.pds.psn, pattern(9));
	data.rsp.message_offset = 1;
	tell(data);
	assert_int_equal(rig_wait(op), UET_CAUSE_PROTOCOL);
	assert_true(memory_holds(&op->memory, 0, NULL, 100));
}

static void a_fetch_that_brings_no_value_fails(void **state)
{
	struct op *op;

	meet();
	op = op_post(op_tx(ours, &peer.addr, UET_TX_FETCH_ATOMIC, 5,
			   (struct shape){.len = 8}));
	acknowledge(next());
	assert_int_equal(rig_wait(op), UET_CAUSE_PROTOCOL);
}

static void key_hints_choose_the_header_and_the_mode(void **state)
{
	struct frame request, response;
	struct op *op;

	meet();
	op = op_tx(ours, &peer.addr, UET_TX_WRITE, UET_KEY_OPTIMIZED | 77,
		   (struct shape){.len = 8});
	op->tx.flags = UET_TX_KEY_HINTS;
	(void) op_post(op);
	request = take_message(pattern(op->id), 8);
	assert_int_equal(request.pds.next_hdr, UET_NEXT_HDR_REQUEST_SMALL);
	assert_int_equal(request.req.resource_index, 77);
	assert_int_equal(rig_wait(op), 0);

	op = op_tx(ours, &peer.addr, UET_TX_WRITE, UET_KEY_IDEMPOTENT | 77,
		   (struct shape){.len = 8});
	op->tx.flags = UET_TX_KEY_HINTS;
	(void) op_post(op);
	request = next();
	assert_int_equal(request.pds.type, UET_PDS_RUDI_REQ);
	response = foreign_response(&peer, &request, UET_RC_OK, 8);
	response.pds.type = UET_PDS_RUDI_RESP;
	response.pds.pkt_id = request.pds.pkt_id;
	tell(response);
	assert_int_equal(rig_wait(op), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FOREIGN_TEST(no_match_means_later_with_new_psns),
		FOREIGN_TEST(a_new_generation_keeps_the_order_of_sends),
		FOREIGN_TEST(no_response_is_not_the_end),
		FOREIGN_TEST(a_deferred_send_restarts_where_it_is_told_to),
		FOREIGN_TEST(an_rtr_may_have_its_tokens_the_other_way),
		FOREIGN_TEST(a_write_goes_again_with_the_new_generation),
		FOREIGN_TEST(
			a_rendezvous_ends_with_its_read_and_so_does_its_key),
		FOREIGN_TEST(a_read_asks_for_each_packet_and_takes_any_order),
		FOREIGN_TEST(a_read_that_was_served_does_not_go_again),
		FOREIGN_TEST(read_data_outside_the_read_writes_nothing),
		FOREIGN_TEST(a_fetch_that_brings_no_value_fails),
		FOREIGN_TEST(key_hints_choose_the_header_and_the_mode),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
