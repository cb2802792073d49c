/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/wire/wire_test.h"
#include "wire/tss_hdr.h"

static void test_rod_send(void **state)
{
	const struct stack expected = {
		.pds = {.type = UET_PDS_ROD_REQ,
			.next_hdr = UET_NEXT_HDR_REQUEST_STD,
			.ar = true,
			.syn = true,
			.clear_psn_offset = -1,
			.psn = 0x01020304,
			.spdcid = 0x11,
			.psn_offset = 7},
		.req = {.opcode = UET_SES_OP_SEND,
			.dc = true,
			.rel = true,
			.eom = true,
			.som = true,
			.message_id = 0x1234,
			.ri_generation = 1,
			.job_id = 7,
			.pid_on_fep = 9,
			.resource_index = 10,
			.buffer_offset = 0x20,
			.initiator = 11,
			.match_bits = 0x1122334455667788,
			.request_length = 3},
	};
	uint8_t packet[STACK_MAX_LEN], built[STACK_MAX_LEN];
	size_t len = unhex(packet, sizeof(packet),
			   "198cffff0102030400110007"
			   "052b1234010000070009000a0000000000000020"
			   "0000000b1122334455667788000000000000000000000003");
	struct stack parsed;

	assert_int_equal(stack_build(built, &expected), len);
	assert_memory_equal(built, packet, len);
	assert_int_equal(stack_parse(&parsed, packet, len), len);
	assert_int_equal(parsed.pds.clear_psn_offset, -1);
	assert_int_equal(parsed.pds.psn_offset, 7);
	assert_int_equal(parsed.pds.dpdcid, 0);
	assert_int_equal(parsed.req.match_bits, expected.req.match_bits);
}

static void check_tss(const char *hex, const struct uet_tss_hdr *expected)
{
	uint8_t wire[UET_TSS_HDR_MAX_LEN], built[UET_TSS_HDR_MAX_LEN];
	size_t len = unhex(wire, sizeof(wire), hex);
	struct uet_pds_hdr pds;
	struct uet_tss_hdr hdr;

	assert_int_equal(uet_tss_hdr_build(built, expected), len);
	assert_memory_equal(built, wire, len);
	for (size_t cut = 0; cut < len; cut++)
		assert_int_equal(uet_tss_hdr_parse(&hdr, wire, cut), 0);
	assert_int_equal(uet_pds_hdr_parse(&pds, wire, len), 0);
	assert_int_equal(uet_tss_hdr_parse(&hdr, wire, len), len);
	assert_int_equal(hdr.sp, expected->sp);
	assert_int_equal(hdr.an, expected->an);
	assert_int_equal(hdr.sdi, expected->sdi);
	assert_int_equal(hdr.ssi, expected->ssi);
	assert_int_equal(hdr.epoch, expected->epoch);
	assert_int_equal(hdr.counter, expected->counter);

	wire[0] = UET_PDS_RUD_REQ << 3;
	assert_int_equal(uet_tss_hdr_parse(&hdr, wire, len), 0);
}

static void test_tss(void **state)
{
	struct uet_tss_hdr hdr = {
		.sdi = 1, .epoch = 0x1dc0, .counter = 0x74e500000023};

	check_tss("080000011dc074e500000023", &hdr);
	hdr.sp = hdr.an = true;
	hdr.ssi = 7;
	check_tss("0d000001000000071dc074e500000023", &hdr);
}

static void test_unknown_types(void **state)
{
	uint8_t buf[STACK_MAX_LEN] = {0};
	struct stack stack = {0};

	for (unsigned int type = 0; type < 32; type++) {
		bool known = type >= 2 && type <= 14;

		buf[0] = type << 3;
		assert_int_equal(stack_parse(&stack, buf, sizeof(buf)) > 0,
				 known);
		stack.pds.type = type;
		assert_int_equal(uet_pds_hdr_build(buf, &stack.pds) > 0, known);
	}
	for (unsigned int sub = 0; sub < 16; sub++) {
		buf[0] = UET_PDS_CONTROL << 3 | sub >> 1;
		buf[1] = sub << 7;
		assert_int_equal(stack_parse(&stack, buf, sizeof(buf)) > 0,
				 sub <= 9);
		assert_int_equal(uet_ses_req_parse(&stack.req, sub, buf,
						   sizeof(buf)) > 0,
				 sub >= 1 && sub <= 3);
		assert_int_equal(uet_ses_rsp_parse(&stack.rsp, sub, buf,
						   sizeof(buf)) > 0,
				 sub >= 4 && sub <= 6);
	}
}

static void test_expected_psn_is_skipped(void **state)
{
	static const char *const acks[] = {
		"384000000000000500010002ffffffff",
		"3c8000000000000500010002ffffffffffffffff",
	};
	uint8_t buf[STACK_MAX_LEN];
	struct uet_pds_hdr hdr;

	for (size_t i = 0; i < UET_COUNT_OF(acks); i++) {
		size_t len = unhex(buf, sizeof(buf), acks[i]);

		assert_int_equal(uet_pds_hdr_parse(&hdr, buf, len - 1), 0);
		assert_int_equal(uet_pds_hdr_parse(&hdr, buf, len), len);
		assert_int_equal(hdr.next_hdr, UET_NEXT_HDR_NONE);
		assert_int_equal(hdr.cack_psn, 5);
	}
}

/* Every member far too wide: reserved bits must still go out as zeros. */
static void test_wide_values_are_cut(void **state)
{
	uint8_t built[STACK_MAX_LEN], expected[STACK_MAX_LEN];
	const struct stack stack = {
		.pds = {.type = UET_PDS_RUD_CC_REQ,
			.next_hdr = UET_NEXT_HDR_REQUEST_STD,
			.syn = true,
			.psn_offset = UINT16_MAX,
			.credit_target = UINT32_MAX},
		.req = {.opcode = 0xc0 | UET_SES_OP_WRITE,
			.job_id = UINT32_MAX,
			.pid_on_fep = UINT16_MAX,
			.resource_index = UINT16_MAX,
			.payload_length = UINT16_MAX},
	};
	size_t len = unhex(expected, sizeof(expected),
			   "698400000000000000000fff00ffffff"
			   "0100000000ffffff0fff0fff0000000000000000"
			   "00000000000000000000000000003fff0000000000000000");

	assert_int_equal(stack_build(built, &stack), len);
	assert_memory_equal(built, expected, len);
}

/* Exact allocations let AddressSanitizer see a read past the end. */
static void check_truncations(const uint8_t *buf, size_t len)
{
	struct stack stack;

	assert_int_equal(stack_parse(&stack, NULL, 0), 0);
	for (size_t cut = 1; cut <= len; cut++) {
		uint8_t *copy = malloc(cut);

		assert_non_null(copy);
		memcpy(copy, buf, cut);
		assert_int_equal(stack_parse(&stack, copy, cut),
				 cut < len ? 0 : len);
		free(copy);
	}
}

static void check_round_trip(const uint8_t *buf, size_t len,
			     const struct stack *parsed)
{
	uint8_t built[STACK_MAX_LEN + 1];
	size_t pds_len = uet_pds_hdr_len(parsed->pds.type);
	struct stack again;
	size_t built_len;

	memset(built, 0xff, sizeof(built));
	built_len = stack_build(built, parsed);
	assert_int_equal(built[built_len], 0xff);
	assert_int_equal(built_len - pds_len,
			 uet_ses_req_len(parsed->pds.next_hdr, &parsed->req) +
				 uet_ses_rsp_len(parsed->pds.next_hdr));
	assert_int_equal(stack_parse(&again, built, built_len), built_len);
	assert_memory_equal(&again, parsed, sizeof(again));

	/* Building may clear reserved bits but never sets one. */
	for (size_t i = 0; i < built_len && built_len == len; i++)
		assert_int_equal(built[i] & ~buf[i], 0);
}

static void test_random_headers(void **state)
{
	unsigned short seed[3] = {4793};
	unsigned int types_seen = 0;
	size_t longest = 0;

	for (int i = 0; i < 40000; i++) {
		uint8_t buf[STACK_MAX_LEN];
		struct stack stack;
		size_t len;

		fill_random(buf, sizeof(buf), seed);
		/* Small values are the opcodes that have extensions. */
		for (size_t j = 2; j < sizeof(buf) && i % 2; j++)
			buf[j] &= 0x1f;
		len = stack_parse(&stack, buf, sizeof(buf));
		if (!len)
			continue;
		types_seen |= 1u << stack.pds.type;
		longest = len > longest ? len : longest;
		check_round_trip(buf, len, &stack);
		check_truncations(buf, len);
	}
	assert_int_equal(types_seen, 0x7ffc);
	assert_true(longest > UET_SES_REQ_MAX_LEN);
}

static void test_names(void **state)
{
	assert_string_equal(uet_nack_code_name(0x0b), "PSN_OOR_WINDOW");
	assert_string_equal(uet_nack_code_name(0x0c), "RESERVED");
	assert_string_equal(uet_nack_code_name(0x1a), "RCVR_INFER_LOSS");
	assert_string_equal(uet_nack_code_name(0xff), "EXP_NACK_FATAL");
	assert_string_equal(uet_return_code_name(0x00), "NULL");
	assert_string_equal(uet_return_code_name(0x24), "DROPPED");
	assert_string_equal(uet_return_code_name(0x25), "RESERVED");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_rod_send),
		cmocka_unit_test(test_tss),
		cmocka_unit_test(test_unknown_types),
		cmocka_unit_test(test_expected_psn_is_skipped),
		cmocka_unit_test(test_wide_values_are_cut),
		cmocka_unit_test(test_random_headers),
		cmocka_unit_test(test_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
