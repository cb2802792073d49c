/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The codecs against packets that another implementation made. Each row of
 * data/wire-vectors.tsv under $UET_SHARED holds a packet and all its fields.
 */
#include <stdio.h>

#include "test/wire/wire_test.h"
#include "wire/bytes.h"

enum {
	VECTOR_COUNT = 79,
	PACKET_MAX_LEN = 512,
	EXIT_SKIP = 77
};

struct field {
	const char *name;
	size_t offset;
	size_t size;
};

/* clang-format off */
#define FIELD(name, member) \
	{name, offsetof(struct stack, member), \
	 sizeof(((struct stack *) NULL)->member)}
/* clang-format on */
#define PDS(member) FIELD("pds." #member, pds.member)
#define REQ(member) FIELD("ses." #member, req.member)
#define EXT(member) FIELD(#member, req.member)
#define RSP(member) FIELD("ses." #member, rsp.member)

static const struct field pds_fields[] = {
	PDS(type),
	PDS(next_hdr),
	PDS(ctl_type),
	PDS(retx),
	PDS(ar),
	PDS(syn),
	PDS(m),
	PDS(p),
	PDS(nt),
	PDS(isrod),
	PDS(req),
	PDS(clear_psn_offset),
	PDS(psn),
	PDS(spdcid),
	PDS(dpdcid),
	PDS(pdc_info),
	PDS(psn_offset),
	PDS(ccc_id),
	PDS(credit_target),
	PDS(ack_psn_offset),
	PDS(probe_opaque),
	PDS(cack_psn),
	PDS(cc_type),
	PDS(ccx_type),
	PDS(cc_flags),
	PDS(mpr),
	PDS(sack_psn_offset),
	PDS(sack_bitmap),
	PDS(service_time),
	PDS(restore_cwnd),
	PDS(rcv_cwnd_pend),
	PDS(rcvd_bytes),
	PDS(credit),
	PDS(ooo_count),
	PDS(ack_ccx_state),
	PDS(nack_code),
	PDS(vendor_code),
	PDS(nack_psn),
	PDS(payload),
	PDS(nccx_type),
	PDS(nack_ccx_state),
	PDS(pkt_id),
	{0},
};

static const struct field req_fields[] = {
	REQ(opcode),
	REQ(ver),
	REQ(dc),
	REQ(ie),
	REQ(rel),
	REQ(hd),
	REQ(eom),
	REQ(som),
	REQ(message_id),
	REQ(request_length),
	REQ(ri_generation),
	REQ(job_id),
	REQ(pid_on_fep),
	REQ(resource_index),
	REQ(buffer_offset),
	REQ(initiator_restart_token),
	REQ(target_restart_token),
	REQ(initiator),
	REQ(match_bits),
	REQ(header_data),
	REQ(payload_length),
	REQ(message_offset),
	EXT(rndv.eager_length),
	EXT(rndv.read_ri_generation),
	EXT(rndv.read_pid_on_fep),
	EXT(rndv.read_resource_index),
	EXT(rndv.read_offset),
	EXT(rndv.read_memory_key),
	EXT(amo.opcode),
	EXT(amo.datatype),
	EXT(amo.semantic_control),
	EXT(amo.compare_value),
	EXT(amo.swap_value),
	{0},
};

static const struct field rsp_fields[] = {
	RSP(list),
	RSP(opcode),
	RSP(ver),
	RSP(return_code),
	RSP(message_id),
	RSP(response_message_id),
	RSP(payload_length),
	RSP(ri_generation),
	RSP(job_id),
	RSP(modified_length),
	RSP(read_request_message_id),
	RSP(message_offset),
	RSP(original_request_psn),
	{0},
};

static FILE *vectors;

static void set_field(struct stack *stack, const char *name, const char *hex)
{
	const struct field *field = pds_fields;
	uint8_t *member, value[16];

	if (strncmp(name, "pds.", 4) != 0)
		field = uet_next_hdr_is_req(stack->pds.next_hdr) ? req_fields
								 : rsp_fields;
	while (field->name && strcmp(field->name, name) != 0)
		field++;
	if (!field->name)
		fail_msg("no field is called %s", name);

	member = (uint8_t *) stack + field->offset;
	unhex_padded(value, field->size, hex);
	if (field->size == sizeof(uint16_t))
		*(uint16_t *) member = uet_get_be16(value);
	else if (field->size == sizeof(uint32_t))
		*(uint32_t *) member = uet_get_be32(value);
	else if (field->size == sizeof(uint64_t))
		*(uint64_t *) member = uet_get_be64(value);
	else
		memcpy(member, value, field->size);
}

/* Returns the length of the data that follows the headers. */
static size_t read_fields(struct stack *stack, char *text)
{
	size_t data_len = 0;

	memset(stack, 0, sizeof(*stack));
	while (text) {
		const char *name = strsep(&text, "=");
		const char *value = strsep(&text, " ");

		if (!value)
			fail_msg("%s has no value", name);
		else if (strcmp(name, "data") == 0)
			data_len = strlen(value) / 2;
		else
			set_field(stack, name, value + strlen("0x"));
	}
	return data_len;
}

static void test_vectors_both_ways(void **state)
{
	char line[4096], hex[2 * PACKET_MAX_LEN + 1], fields[2048];
	size_t count = 0;

	assert_non_null(fgets(line, sizeof(line), vectors));
	while (fgets(line, sizeof(line), vectors)) {
		uint8_t packet[PACKET_MAX_LEN], built[STACK_MAX_LEN];
		struct stack expected, parsed;
		size_t len, hdr_len;

		print_message("packet %zu\n", ++count);
		assert_int_equal(
			sscanf(line, "%*s %1024s %2047[^\n]", hex, fields), 2);
		len = unhex(packet, sizeof(packet), hex);
		hdr_len = len - read_fields(&expected, fields);

		assert_int_equal(stack_parse(&parsed, packet, len), hdr_len);
		assert_memory_equal(&parsed, &expected, sizeof(parsed));

		memset(built, 0xff, sizeof(built));
		assert_int_equal(stack_build(built, &expected), hdr_len);
		assert_memory_equal(built, packet, hdr_len);
	}
	assert_int_equal(count, VECTOR_COUNT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_vectors_both_ways),
	};
	const char *shared = getenv("UET_SHARED");
	char path[4096];
	int failed;

	snprintf(path, sizeof(path), "%s/data/wire-vectors.tsv",
		 shared ? shared : "../shared");
	vectors = fopen(path, "r");
	if (!vectors) {
		printf("skipped: there is no %s\n", path);
		return EXIT_SKIP;
	}
	failed = cmocka_run_group_tests(tests, NULL, NULL);
	fclose(vectors);
	return failed;
}
