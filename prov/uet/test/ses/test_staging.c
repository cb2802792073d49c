/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Device memory: few copies, and no wait for them. */
#include "test/sim/fixture.h"

#define MIBS 3
#define LEN (MIBS * UET_MIB)
#define MOST_COPIES (8 * MIBS)

static const struct shape on_device = {.len = LEN, .place = ON_DEVICE};
static struct endpoint *a, *b;

static void start_pair(void)
{
	setup.node.max_packet_len = 1472;
	a = rig_endpoint(&rig, &setup);
	b = rig_endpoint(&rig, &setup);
}

static void expect_few_copies(void)
{
	assert_in_range(a->device_copies, 1, MOST_COPIES);
	assert_in_range(b->device_copies, 1, MOST_COPIES);
}

static void send_between_devices(void)
{
	struct op *receive;

	start_pair();
	receive = op_post(op_rx(b, true, 1, on_device));
	expect_delivery(
		op_post(op_tx(a, &b->addr, UET_TX_TAGGED, 1, on_device)),
		receive);
	expect_few_copies();
	assert_int_equal(a->device_waits + b->device_waits, 0);
}

static void a_rendezvous_never_waits_for_a_copy(void **state)
{
	send_between_devices();
}

static void nor_does_a_deferrable_send(void **state)
{
	setup.ses.profiles = PROFILE_AI_FULL;
	send_between_devices();
}

static void nor_does_plain_uet(void **state)
{
	setup.ses.pds.strict = true;
	send_between_devices();
}

static void nor_does_shared_memory(void **state)
{
	setup.node.memory_group = 1;
	send_between_devices();
	assert_true(stats_of(a)->shm_tx_bytes > LEN);
}

static void nor_does_a_read(void **state)
{
	struct region *region;
	struct op *read;

	start_pair();
	region = region_add(b, on_device, true);
	read = op_post(op_tx(a, &b->addr, UET_TX_READ, region->id, on_device));
	assert_int_equal(rig_wait(read), 0);
	assert_true(memory_holds(&read->memory, 0, pattern(region->id), LEN));
	expect_few_copies();
	assert_int_equal(a->device_waits + b->device_waits, 0);
}

static void a_reordered_write_is_in_place_when_it_completes(void **state)
{
	struct region *region;
	struct op *write;

	rig.net.faults.late = 0.05;
	rig.net.faults.late_ps = 3 * UET_SIM_US;
	start_pair();
	region = region_add(b, on_device, false);
	write = op_post(
		op_tx(a, &b->addr, UET_TX_WRITE, region->id, on_device));
	assert_int_equal(rig_wait(write), 0);
	assert_true(memory_holds(&region->memory, 0, pattern(write->id), LEN));
	assert_true(stats_of(b)->rx_out_of_order > 0);
	expect_few_copies();
}

static void a_slow_copy_holds_up_no_other_traffic(void **state)
{
	struct region *region;
	struct op *write;

	setup.copy_ps = UET_SIM_SEC;
	start_pair();
	region = region_add(b, (struct shape){.len = LEN}, false);
	write = op_post(
		op_tx(a, &b->addr, UET_TX_WRITE, region->id, on_device));
	exchange(a, b, 8);
	assert_true(write->pending);
	assert_int_equal(a->device_waits, 0);
	assert_true(op_cancel(write));
}

static void a_region_that_closes_gets_no_later_copy(void **state)
{
	struct region *region;
	struct op *write;
	uint64_t stored;

	start_pair();
	region = region_add(b, on_device, false);
	write = op_post(
		op_tx(a, &b->addr, UET_TX_WRITE, region->id, on_device));
	while (!b->device_copies)
		rig_step(&rig, 0, "the first store");
	region->refusal = UET_RC_BAD_MKEY;
	uet_ses_settle_copies(b->ep);
	stored = b->device_bytes_in;
	assert_int_equal(rig_wait(write), UET_RC_BAD_MKEY);
	assert_true(stored >= UET_CHUNK_BYTES);
	assert_int_equal(b->device_bytes_in, stored);
}

static void a_write_that_outlasts_its_endpoint_loses_no_byte(void **state)
{
	struct region *region;
	struct op *write;

	start_pair();
	region = region_add(b, on_device, false);
	write = op_post(
		op_tx(a, &b->addr, UET_TX_WRITE, region->id, on_device));
	while (stats_of(b)->rx_bytes < UET_CHUNK_BYTES / 2)
		rig_step(&rig, 0, "half a chunk");
	endpoint_close(b);
	assert_int_equal(endpoint_open(b), 0);
	assert_int_equal(rig_wait(write), 0);
	assert_true(memory_holds(&region->memory, 0, pattern(write->id), LEN));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_rendezvous_never_waits_for_a_copy),
		TEST(nor_does_a_deferrable_send),
		TEST(nor_does_plain_uet),
		TEST(nor_does_shared_memory),
		TEST(nor_does_a_read),
		TEST(a_reordered_write_is_in_place_when_it_completes),
		TEST(a_slow_copy_holds_up_no_other_traffic),
		TEST(a_region_that_closes_gets_no_later_copy),
		TEST(a_write_that_outlasts_its_endpoint_loses_no_byte),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
