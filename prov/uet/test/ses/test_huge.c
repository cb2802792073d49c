/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Messages around 2 and 4 GiB. Their buffers are generators, which make and
 * check a pattern that depends on the position, and take no memory.
 */
#include <errno.h>

#include "test/sim/fixture.h"

#define GIB ((size_t) 1 << 30)
#define LONG_LEN (4 * GIB + 65536)

static struct endpoint *a, *b;

static struct shape huge(size_t len)
{
	return (struct shape){.len = len, .place = ON_GENERATOR};
}

static void start_pair(void)
{
	setup.node.max_packet_len = 9400;
	setup.node.max_burst_packets = UET_NET_MAX_BURST_PACKETS;
	setup.ses.pds.max_payload = UET_PAYLOAD_MAX;
	setup.ses.pds.crc = false;
	a = rig_endpoint(&rig, &setup);
	b = rig_endpoint(&rig, &setup);
}

static void send_huge(size_t len, bool unexpected)
{
	struct op *receive = op_rx(b, true, 1, huge(len + 1));
	struct op *send = op_tx(a, &b->addr, UET_TX_TAGGED, 1, huge(len));
	struct uet_rx_done info;

	assert_int_equal(op_post(send)->error, 0);
	if (unexpected) {
		rig_run(&rig, UET_SIM_MS);
		assert_non_null(uet_ses_peek(b->ep, &receive->rx, &info));
		assert_int_equal(info.len, len);
	}
	assert_int_equal(rig_wait(op_post(receive)), 0);
	assert_int_equal(rig_wait(send), 0);
	assert_int_equal(receive->got.len, len);
	assert_int_equal(b->device_bytes_in, len);
	assert_true(b->host->node.memory.peak_bytes < 4 * UET_MIB);
}

static void an_unexpected_send_above_4_gib(void **state)
{
	start_pair();
	send_huge(LONG_LEN, true);
}

static void the_longest_send_of_plain_uet(void **state)
{
	setup.ses.pds.strict = true;
	start_pair();
	assert_int_equal(
		op_post(op_tx(a, &b->addr, UET_TX_SEND, 0, huge(4 * GIB)))
			->error,
		-EMSGSIZE);
	send_huge(UET_MESSAGE_MAX, false);
}

static void access_huge(enum uet_tx_kind kind, const struct endpoint *receiver)
{
	struct region *region = region_add(b, huge(LONG_LEN), false);
	struct op *op = op_tx(a, &b->addr, kind, region->id, huge(LONG_LEN));

	op->tx.flags = kind == UET_TX_WRITE ? UET_TX_DATA : 0;
	assert_int_equal(rig_wait(op_post(op)), 0);
	rig_run(&rig, UET_SIM_MS);
	assert_int_equal(receiver->device_bytes_in, LONG_LEN);
	assert_int_equal(region->accesses, 1);
	assert_int_equal(region->last.access.len, LONG_LEN);
	assert_int_equal(region->last.has_data, kind == UET_TX_WRITE);
}

/* Credit, too, is counted in 24 bits of 256 bytes. */
static void a_write_above_4_gib(void **state)
{
	setup.ses.pds.cms.cc = UET_CC_BOTH;
	start_pair();
	access_huge(UET_TX_WRITE, b);
}

static void a_read_above_4_gib(void **state)
{
	start_pair();
	access_huge(UET_TX_READ, a);
}

static struct region *huge_region, *later_region;

static void check_turn(struct rig *unused, struct region *region, bool done)
{
	if (region == later_region)
		assert_int_equal(huge_region->accesses, 1);
}

static void ignore(struct rig *unused, struct op *op)
{
}

static void a_later_write_waits_for_all_of_a_long_one(void **state)
{
	static const struct observer observer = {ignore, ignore, check_turn};
	struct op *first, *later;

	setup.ep.order = UET_ORDER_RMA;
	start_pair();
	rig.observer = &observer;
	huge_region = region_add(b, huge(LONG_LEN), false);
	later_region = region_add(b, (struct shape){.len = 8}, false);
	first = op_post(op_tx(a, &b->addr, UET_TX_WRITE, huge_region->id,
			      huge(LONG_LEN)));
	later = op_post(op_tx(a, &b->addr, UET_TX_WRITE, later_region->id,
			      (struct shape){.len = 8}));
	assert_int_equal(rig_wait(later), 0);
	assert_int_equal(rig_wait(first), 0);
	assert_int_equal(later_region->accesses, 1);
}

static void a_long_write_that_is_refused_changes_nothing(void **state)
{
	struct region *region;

	start_pair();
	region = region_add(b, huge(LONG_LEN - 1), false);
	assert_int_equal(rig_wait(op_post(op_tx(a, &b->addr, UET_TX_WRITE,
						region->id, huge(LONG_LEN)))),
			 UET_RC_BAD_ADDR);
	assert_int_equal(b->device_bytes_in, 0);
	assert_int_equal(op_post(op_tx(a, &b->addr, UET_TX_WRITE, region->id,
				       huge(UET_LONG_MESSAGE_MAX + 1)))
				 ->error,
			 -EMSGSIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(an_unexpected_send_above_4_gib),
		TEST(the_longest_send_of_plain_uet),
		TEST(a_write_above_4_gib),
		TEST(a_read_above_4_gib),
		TEST(a_later_write_waits_for_all_of_a_long_one),
		TEST(a_long_write_that_is_refused_changes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
