/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Our SES as the target of another implementation's messages. */
#include "test/sim/foreign_fixture.h"
#include "wire/bytes.h"

#define TAG 0x1234
#define LONG_LEN (2 * FOREIGN_MTU + 100)
#define PACKETS 3

static void expect_ok(struct frame ack)
{
	assert_true(frame_is_ack(&ack));
	assert_true(uet_next_hdr_is_rsp(ack.pds.next_hdr));
	assert_in_range(ack.rsp.return_code, UET_RC_NULL, UET_RC_OK);
}

static struct frame tagged_part(uint32_t seq, uint8_t opcode, uint32_t index)
{
	return foreign_part(&peer, seq, opcode, TAG, LONG_LEN, index);
}

static void a_message_is_placed_in_any_order(void **state)
{
	struct op *receive;
	struct frame first;

	meet();
	receive = post_receive(ours, TAG, LONG_LEN);
	expect_ok(ask(tagged_part(0, UET_SES_OP_TAGGED_SEND, 2)));
	first = tagged_part(0, UET_SES_OP_TAGGED_SEND, 0);
	first.req.hd = true;
	first.req.header_data = 0xfeed;
	expect_ok(ask(first));
	assert_true(receive->pending);
	expect_ok(ask(tagged_part(0, UET_SES_OP_TAGGED_SEND, 1)));
	assert_received(receive, 0, LONG_LEN);
	assert_true(receive->got.has_data);
	assert_int_equal(receive->got.data, 0xfeed);
	assert_int_equal(receive->got.source.initiator, FOREIGN_INITIATOR);
}

static void a_buffered_message_gets_a_guaranteed_response(void **state)
{
	struct frame ack;

	setup.ses.pds.strict = true;
	meet();
	ack = ask(foreign_request(&peer, 0, UET_SES_OP_TAGGED_SEND, TAG, 100));
	assert_int_equal(ack.rsp.opcode, UET_SES_OP_RESPONSE);
	assert_int_equal(ack.rsp.list, UET_SES_LIST_OVERFLOW);
	assert_int_equal(ack.rsp.return_code, UET_RC_OK);
	assert_int_equal(ack.rsp.modified_length, 100);
	assert_int_equal(ack.pds.req, UET_ACK_REQ_CLEAR);
	assert_received(post_receive(ours, TAG, 100), 0, 100);
}

static void a_wrong_address_is_named(void **state)
{
	struct frame request;

	meet();
	request = foreign_request(&peer, 0, UET_SES_OP_SEND, 0, 8);
	request.req.job_id++;
	assert_int_equal(ask(request).rsp.return_code, UET_RC_BAD_JOB_ID);
	request = foreign_request(&peer, 1, UET_SES_OP_SEND, 0, 8);
	request.req.pid_on_fep++;
	assert_int_equal(ask(request).rsp.return_code, UET_RC_BAD_PID);
	request = foreign_request(&peer, 2, UET_SES_OP_SEND, 0, 8);
	request.req.resource_index++;
	assert_int_equal(ask(request).rsp.return_code, UET_RC_BAD_INDEX);
	request = foreign_request(&peer, 3, 0x20, 0, 8);
	assert_int_equal(ask(request).rsp.return_code, UET_RC_UNSUPPORTED_OP);
	assert_int_equal(stats_of(ours)->msg_unexpected, 0);
}

static void small_and_medium_headers_are_taken(void **state)
{
	struct region *region;
	struct frame request, ack;
	struct op *receive;

	meet();
	region = blank_region(64);
	receive = post_receive(ours, TAG, 40);
	request = foreign_request(&peer, 0, UET_SES_OP_TAGGED_SEND, TAG, 40);
	request.pds.next_hdr = UET_NEXT_HDR_REQUEST_MEDIUM;
	request.req.hd = true;
	request.req.header_data = 5;
	expect_ok(ask(request));
	assert_received(receive, 0, 40);
	assert_int_equal(receive->got.data, 5);

	request = foreign_request(&peer, 1, UET_SES_OP_WRITE, 0, 16);
	request.pds.next_hdr = UET_NEXT_HDR_REQUEST_SMALL;
	request.req.resource_index = region->id;
	request.req.buffer_offset = 8;
	expect_ok(ask(request));
	assert_true(memory_holds(&region->memory, 8, pattern(1), 16));
	assert_int_equal(region->last.access.key,
			 UET_KEY_OPTIMIZED | region->id);

	request = foreign_request(&peer, 2, UET_SES_OP_READ, region->id, 16);
	request.pds.next_hdr = UET_NEXT_HDR_REQUEST_MEDIUM;
	request.req.buffer_offset = 8;
	ack = ask(request);
	assert_int_equal(ack.pds.next_hdr, UET_NEXT_HDR_RESPONSE_DATA_SMALL);
	assert_int_equal(ack.rsp.original_request_psn, request.pds.psn);
	assert_int_equal(ack.data_len, 16);
	assert_memory_equal(ack.data, pattern(1), 16);
}

static void a_read_is_asked_for_packet_by_packet(void **state)
{
	struct region *region;
	size_t bytes = 0;

	meet();
	region = region_add(ours, (struct shape){.len = LONG_LEN}, true);
	for (uint32_t index = PACKETS; index--;)
		tell(foreign_part(&peer, 0, UET_SES_OP_READ, region->id,
				  LONG_LEN, index));
	for (uint32_t seq = 0; seq < PACKETS;) {
		struct frame data = foreign_next(&peer);

		if (frame_is_ack(&data))
			continue;
		assert_int_equal(data.pds.psn, peer.start_psn + seq++);
		assert_int_equal(data.pds.next_hdr, UET_NEXT_HDR_RESPONSE_DATA);
		assert_int_equal(data.rsp.read_request_message_id, 0);
		assert_int_equal(data.rsp.modified_length, LONG_LEN);
		assert_int_equal(data.rsp.payload_length, data.data_len);
		assert_memory_equal(data.data,
				    pattern(region->id) +
					    data.rsp.message_offset,
				    data.data_len);
		bytes += data.data_len;
		tell(foreign_ack(&peer, &data));
	}
	assert_int_equal(bytes, LONG_LEN);
	rig_run(&rig, MOMENT_PS);
	assert_int_equal(region->accesses, 1);
}

static struct frame next_read_data(void)
{
	struct frame frame = foreign_next(&peer);

	while (frame.pds.next_hdr != UET_NEXT_HDR_RESPONSE_DATA)
		frame = foreign_next(&peer);
	return frame;
}

/* The reader may have it all, and have told the owner so. */
static void a_resend_of_read_data_leaves_the_region_alone(void **state)
{
	struct region *region;
	struct frame data;

	meet();
	region = region_add(ours, (struct shape){.len = 1000}, true);
	tell(foreign_request(&peer, 0, UET_SES_OP_READ, region->id, 1000));
	data = next_read_data();
	assert_false(data.pds.retx);
	memset(region->memory.spans[0].base, 0, 1000);
	data = next_read_data();
	assert_true(data.pds.retx);
	assert_int_equal(data.data_len, 1000);
	assert_memory_equal(data.data, pattern(region->id), 1000);
	tell(foreign_ack(&peer, &data));
}

static void a_fetch_is_big_endian_and_replayed(void **state)
{
	static const uint8_t one[8] = {[7] = 1};
	const uint64_t before = 0x0102030405060708;
	struct region *region;
	struct frame request;
	uint64_t after;

	meet();
	region = blank_region(8);
	memory_write(&region->memory, (const uint8_t *) &before);
	request = foreign_request(&peer, 0, UET_SES_OP_FETCHING_ATOMIC,
				  region->id, 8);
	request.req.amo.opcode = UET_AMO_SUM;
	request.req.amo.datatype = UET_AMO_DT_UINT64;
	request.data = one;
	for (int copy = 0; copy < 2; copy++) {
		struct frame ack = ask(request);

		assert_int_equal(ack.rsp.opcode, UET_SES_OP_RESPONSE_W_DATA);
		assert_int_equal(ack.data_len, 8);
		assert_int_equal(uet_get_be64(ack.data), before);
		request.pds.retx = true;
	}
	memory_read(&region->memory, 0, (uint8_t *) &after, 8);
	assert_int_equal(after, before + 1);
}

static struct frame deferrable_part(uint32_t seq, uint32_t index,
				    uint32_t target_token)
{
	struct frame part =
		tagged_part(seq, UET_SES_OP_DEFERRABLE_TSEND, index);

	part.req.initiator_restart_token = 55;
	part.req.target_restart_token = target_token;
	part.data = pattern(0) + part.req.message_offset;
	return part;
}

static void a_deferred_send_is_restarted(void **state)
{
	struct frame ack, end, rtr;
	struct op *receive;

	setup.ses.profiles = PROFILE_AI_FULL;
	setup.ses.eager_limit = FOREIGN_MTU;
	meet();
	ack = ask(deferrable_part(0, 0, 0));
	assert_int_equal(ack.rsp.opcode, UET_SES_OP_RESPONSE);
	assert_int_equal(ack.rsp.return_code, UET_RC_OK);
	assert_int_equal(ack.rsp.modified_length, 0);
	end = deferrable_part(0, 1, 0);
	end.req.eom = true;
	end.req.payload_length = 0;
	end.data_len = 0;
	expect_ok(ask(end));

	receive = post_receive(ours, TAG, LONG_LEN);
	rtr = foreign_next_request(&peer);
	assert_int_equal(rtr.req.opcode, UET_SES_OP_DEFERRABLE_RTR);
	assert_int_equal(rtr.req.target_restart_token, 55);
	assert_int_not_equal(rtr.req.initiator_restart_token, 0);
	assert_int_equal(rtr.req.initiator, peer.addr.initiator);
	assert_int_equal(rtr.req.buffer_offset, 0);
	assert_int_equal(rtr.req.request_length, LONG_LEN);
	tell(foreign_ack(&peer, &rtr));
	for (uint32_t index = 0; index < PACKETS; index++)
		tell(deferrable_part(2, index,
				     rtr.req.initiator_restart_token));
	assert_received(receive, 0, LONG_LEN);
}

static void a_rendezvous_is_read_with_the_values_given(void **state)
{
	struct frame offer, read;
	struct op *receive;
	size_t held = 100;

	meet();
	receive = post_receive(ours, TAG, LONG_LEN);
	offer = tagged_part(0, UET_SES_OP_RENDEZVOUS_TSEND, 0);
	offer.req.eom = true;
	offer.data_len = held;
	offer.req.rndv = (struct uet_ses_rndv){.eager_length = held,
					       .read_offset = 1000,
					       .read_memory_key = 0xabc,
					       .read_pid_on_fep = 9,
					       .read_resource_index = 8};
	tell(offer);
	/* Its sender would wait for ever if the read died with its PDC. */
	read = foreign_next_request(&peer);
	tell(foreign_nack(&peer, &read, UET_NACK_CLOSING, 0));
	while (!read.req.eom)
		read = foreign_next_request(&peer);
	do {
		read = foreign_next_request(&peer);
		assert_int_equal(read.req.opcode, UET_SES_OP_READ);
		assert_int_equal(read.req.match_bits, 0xabc);
		assert_int_equal(read.req.pid_on_fep, 9);
		assert_int_equal(read.req.resource_index, 8);
		held = read.req.buffer_offset - 1000;
		assert_int_equal(read.req.request_length, LONG_LEN - held);
		tell(foreign_ack(&peer, &read));
		tell(foreign_read_data(&peer, &read, read.pds.psn,
				       pattern(0) + held));
	} while (!read.req.eom);
	assert_received(receive, 0, LONG_LEN);
}

static void a_message_may_end_in_an_error(void **state)
{
	struct op *receive;
	struct frame end;

	meet();
	receive = post_receive(ours, TAG, LONG_LEN);
	expect_ok(ask(tagged_part(0, UET_SES_OP_TAGGED_SEND, 0)));
	end = tagged_part(0, UET_SES_OP_MSG_ERROR, 1);
	end.req.eom = true;
	end.req.payload_length = 0;
	end.data_len = 0;
	tell(end);
	assert_int_equal(rig_wait(receive), UET_CAUSE_WITHDRAWN);
}

static void a_packet_that_contradicts_its_message_writes_nothing(void **state)
{
	struct region *region;
	struct frame part;

	meet();
	region = blank_region(LONG_LEN);
	part = foreign_part(&peer, 0, UET_SES_OP_WRITE, region->id, LONG_LEN,
			    1);
	part.req.message_offset = LONG_LEN - 1;
	tell(part);
	part = foreign_request(&peer, 2, UET_SES_OP_WRITE, region->id, 100);
	part.req.request_length = 10;
	tell(part);
	part = foreign_request(&peer, 3, UET_SES_OP_WRITE, region->id, 100);
	part.req.ver = 1;
	tell(part);
	part = foreign_request(&peer, 4, UET_SES_OP_WRITE, region->id, 100);
	part.req.ie = true;
	tell(part);
	rig_run(&rig, MOMENT_PS);
	assert_true(memory_holds(&region->memory, 0, NULL, LONG_LEN));
	assert_int_equal(region->accesses, 0);
}

static void rudi_needs_no_pdc(void **state)
{
	struct frame request, response;
	struct region *region;

	meet();
	region = blank_region(100);
	request = foreign_request(&peer, 0, UET_SES_OP_WRITE,
				  UET_KEY_IDEMPOTENT | region->id, 100);
	request.pds.type = UET_PDS_RUDI_REQ;
	request.pds.pkt_id = 31;
	response = ask(request);
	assert_int_equal(response.pds.type, UET_PDS_RUDI_RESP);
	assert_int_equal(response.pds.pkt_id, 31);
	assert_int_equal(response.rsp.return_code, UET_RC_OK);
	request.req.opcode = UET_SES_OP_READ;
	request.data_len = 0;
	response = ask(request);
	assert_int_equal(response.data_len, 100);
	assert_memory_equal(response.data, pattern(0), 100);
	request.req.opcode = UET_SES_OP_SEND;
	request.req.request_length = 0;
	assert_true(ask(request).rsp.return_code > UET_RC_OK);
	assert_int_equal(stats_of(ours)->pdc_opened, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FOREIGN_TEST(a_message_is_placed_in_any_order),
		FOREIGN_TEST(a_buffered_message_gets_a_guaranteed_response),
		FOREIGN_TEST(a_wrong_address_is_named),
		FOREIGN_TEST(small_and_medium_headers_are_taken),
		FOREIGN_TEST(a_read_is_asked_for_packet_by_packet),
		FOREIGN_TEST(a_resend_of_read_data_leaves_the_region_alone),
		FOREIGN_TEST(a_fetch_is_big_endian_and_replayed),
		FOREIGN_TEST(a_deferred_send_is_restarted),
		FOREIGN_TEST(a_rendezvous_is_read_with_the_values_given),
		FOREIGN_TEST(a_message_may_end_in_an_error),
		FOREIGN_TEST(
			a_packet_that_contradicts_its_message_writes_nothing),
		FOREIGN_TEST(rudi_needs_no_pdc),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
