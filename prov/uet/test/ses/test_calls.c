/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The edges of ses.h that random scenarios leave out. */
#include <errno.h>

#include "test/sim/fixture.h"

#define LARGE 200000

static struct endpoint *a, *b;

static void start_pair(void)
{
	a = rig_endpoint(&rig, &setup);
	b = rig_endpoint(&rig, &setup);
}

static struct op *prepare(enum uet_tx_kind kind, uint64_t key, size_t len)
{
	return op_tx(a, &b->addr, kind, key, (struct shape){.len = len});
}

static void what_cannot_work_is_refused_at_the_call(void **state)
{
	struct uet_ses_ep *twin;
	struct op *op;

	start_pair();
	assert_int_equal(
		uet_ses_ep_open(a->host->node.ses, &a->config, &a->user, &twin),
		-EADDRINUSE);
	op = prepare(UET_TX_SEND, 0, UET_COPY_MAX + 1);
	op->tx.flags = UET_TX_INJECT;
	assert_int_equal(op_post(op)->error, -EMSGSIZE);
	op = prepare(UET_TX_ATOMIC, 0, UET_ATOMIC_MAX + 8);
	assert_int_equal(op_post(op)->error, -EMSGSIZE);
	assert_int_equal(op_post(prepare(UET_TX_ATOMIC, 0, 12))->error,
			 -EINVAL);
	b->addr.extensions = 0;
	op = prepare(UET_TX_FETCH_ATOMIC, 0, 16);
	assert_int_equal(op_post(op)->error, -EMSGSIZE);
	op = prepare(UET_TX_DATAGRAM, 0, 10000);
	assert_int_equal(op_post(op)->error, -EOPNOTSUPP);
	op->owner = endpoint_add(a->host, true);
	assert_int_equal(endpoint_open(op->owner), 0);
	assert_int_equal(op_post(op)->error, -EMSGSIZE);
	assert_int_equal(stats_of(a)->tx_packets, 0);

	setup.node.max_packet_len = 500;
	assert_int_equal(host_start(host_add(&rig, &setup)), -EMSGSIZE);
}

static void a_receive_of_no_bytes_truncates_any_message(void **state)
{
	setup.ses.profiles = *(const uint8_t *) *state;
	start_pair();
	for (size_t len = 1; len <= LARGE; len *= 20) {
		struct op *send = post_send(a, &b->addr, 1, len);
		struct op *receive;

		rig_run(&rig, len % 3 == 1 ? UET_SIM_MS : 0);
		receive = post_receive(b, 1, 0);
		assert_int_equal(rig_wait(receive), UET_CAUSE_TRUNCATED);
		assert_int_equal(receive->got.excess, len);
		assert_int_equal(rig_wait(send), 0);
	}
}

static void a_completion_level_waits_for_the_receive(void **state)
{
	struct op *send;

	start_pair();
	assert_int_equal(rig_wait(post_send(a, &b->addr, 2, 8)), 0);
	send = prepare(UET_TX_TAGGED, 1, 8);
	send->tx.flags = UET_TX_MATCH_COMPLETE;
	(void) op_post(send);
	rig_run(&rig, UET_SIM_SEC);
	assert_true(send->pending);
	assert_int_equal(uet_ses_ep_unfinished(a->ep), 0);
	expect_delivery(send, post_receive(b, 1, 8));
}

static void a_wrong_key_range_or_job_changes_nothing(void **state)
{
	struct region *region;

	start_pair();
	region = region_add(b, (struct shape){.len = LARGE}, false);
	for (enum uet_tx_kind kind = UET_TX_WRITE; kind <= UET_TX_ATOMIC;
	     kind++) {
		struct op *op = prepare(kind, region->id + 1, 16000);

		assert_int_equal(rig_wait(op_post(op)), UET_RC_BAD_MKEY);
		op = prepare(kind, region->id, 16000);
		op->tx.remote_offset = LARGE - 15992;
		assert_int_equal(rig_wait(op_post(op)), UET_RC_BAD_ADDR);
		op = prepare(kind, region->id, 16000);
		op->tx.job_id++;
		assert_int_equal(rig_wait(op_post(op)), UET_RC_BAD_JOB_ID);
	}
	assert_true(memory_holds(&region->memory, 0, NULL, LARGE));
	assert_int_equal(region->accesses, 0);
	exchange(a, b, LARGE);
}

static void closing_a_region_stops_an_access_at_once(void **state)
{
	start_pair();
	for (enum uet_tx_kind kind = UET_TX_WRITE; kind <= UET_TX_READ;
	     kind++) {
		struct region *region =
			region_add(b, (struct shape){.len = 4 * UET_MIB}, true);
		struct op *op = op_post(prepare(kind, region->id, 4 * UET_MIB));

		rig_run(&rig, 12 * UET_SIM_US);
		region->refusal = UET_RC_BAD_MKEY;
		memory_free(&region->memory);
		assert_int_equal(rig_wait(op), UET_RC_BAD_MKEY);
	}
	exchange(a, b, LARGE);
}

static struct shape broken(size_t len)
{
	return (struct shape){.len = len, .place = ON_BROKEN_DEVICE};
}

static void a_failed_device_copy_fails_its_operation_alone(void **state)
{
	setup.ses.profiles = *(const uint8_t *) *state;
	start_pair();
	for (size_t len = 25; len <= LARGE; len *= 20) {
		struct op *receive = op_post(op_rx(b, true, 1, broken(len)));
		struct op *send = post_send(a, &b->addr, 1, len);
		struct region *region = region_add(b, broken(len), false);

		assert_int_equal(rig_wait(receive), UET_CAUSE_DEVICE_COPY);
		(void) rig_wait(send);

		receive = post_receive(b, 2, len);
		send = op_post(
			op_tx(a, &b->addr, UET_TX_TAGGED, 2, broken(len)));
		assert_true(send->error == -EIO ||
			    rig_wait(send) == UET_CAUSE_DEVICE_COPY);
		assert_true(op_cancel(receive) || rig_wait(receive));

		for (enum uet_tx_kind kind = UET_TX_WRITE; kind <= UET_TX_READ;
		     kind++)
			assert_int_not_equal(rig_wait(op_post(prepare(
						     kind, region->id, len))),
					     0);
		exchange(a, b, len);
	}
}

static void a_failed_read_has_one_cause_in_any_order(void **state)
{
	struct region *region;

	start_pair();
	region = region_add(b, broken(LARGE), false);
	rig.net.faults = (struct uet_sim_faults){.late = 0.5,
						 .late_ps = 30 * UET_SIM_US};
	for (int i = 0; i < 20; i++)
		assert_int_equal(rig_wait(op_post(prepare(UET_TX_READ,
							  region->id, LARGE))),
				 UET_RC_HOST_UNSUCCESS_CMPL);
}

static void an_address_without_an_mtu_is_enough(void **state)
{
	struct uet_addr vague;
	struct op *receive;

	start_pair();
	vague = b->addr;
	vague.payload_mtu = 0;
	vague.rx_capacity_kib = 0;
	for (size_t len = 8; len <= LARGE; len *= 8) {
		receive = post_receive(b, 1, len);
		expect_delivery(post_send(a, &vague, 1, len), receive);
	}
}

static void message_ids_wrap_under_loss(void **state)
{
	const struct shape shape = {.len = 600, .place = ON_GENERATOR};
	struct op *ops[16];
	struct region *region;
	uint32_t count = 0;

	setup.ses.pds.max_payload = UET_PAYLOAD_MIN;
	start_pair();
	rig.net.faults = (struct uet_sim_faults){
		.loss = 0.02, .late = 0.1, .late_ps = 30 * UET_SIM_US};
	region = region_add(b, shape, false);
	for (size_t i = 0; i < UET_COUNT_OF(ops); i++, count++)
		ops[i] = op_post(
			op_tx(a, &b->addr, UET_TX_WRITE, region->id, shape));
	for (; count < 70000; count++) {
		assert_int_equal(rig_wait(ops[count % UET_COUNT_OF(ops)]), 0);
		(void) op_post(ops[count % UET_COUNT_OF(ops)]);
	}
	for (size_t i = 0; i < UET_COUNT_OF(ops); i++)
		assert_int_equal(rig_wait(ops[i]), 0);
	assert_int_equal(region->accesses, count);
}

static uint64_t always_the_same(struct uet_sim_node *node, uint64_t random)
{
	return 0;
}

static void rudi_reads_of_two_endpoints_never_share_an_id(void **state)
{
	struct op *reads[2];

	start_pair();
	assert_int_equal(endpoint_open(endpoint_add(a->host, false)), 0);
	a->host->node.bias = always_the_same;
	for (uint32_t i = 0; i < UET_COUNT_OF(reads); i++) {
		const struct shape shape = {.len = 100};
		uint64_t key =
			UET_KEY_IDEMPOTENT | region_add(b, shape, true)->id;

		reads[i] = op_tx(&a->host->endpoints[i], &b->addr, UET_TX_READ,
				 key, shape);
		reads[i]->tx.flags = UET_TX_KEY_HINTS;
		/* So that the second response comes first. */
		rig.net.delay_ps = (i ? 5 : 50) * UET_SIM_US;
		(void) op_post(reads[i]);
	}
	for (uint32_t i = 0; i < UET_COUNT_OF(reads); i++) {
		assert_int_equal(rig_wait(reads[i]), 0);
		assert_true(
			memory_holds(&reads[i]->memory, 0, pattern(i), 100));
	}
}

int main(void)
{
	static uint8_t hpc = PROFILE_HPC, ai_full = PROFILE_AI_FULL;
	const struct CMUnitTest tests[] = {
		TEST(what_cannot_work_is_refused_at_the_call),
		TEST_WITH(a_receive_of_no_bytes_truncates_any_message, &hpc),
		TEST_WITH(a_receive_of_no_bytes_truncates_any_message,
			  &ai_full),
		TEST(a_completion_level_waits_for_the_receive),
		TEST(a_wrong_key_range_or_job_changes_nothing),
		TEST(closing_a_region_stops_an_access_at_once),
		TEST_WITH(a_failed_device_copy_fails_its_operation_alone, &hpc),
		TEST_WITH(a_failed_device_copy_fails_its_operation_alone,
			  &ai_full),
		TEST(a_failed_read_has_one_cause_in_any_order),
		TEST(an_address_without_an_mtu_is_enough),
		TEST(message_ids_wrap_under_loss),
		TEST(rudi_reads_of_two_endpoints_never_share_an_id),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
