/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the user is told while a job waits, and that a sound job is quiet. */
#include <errno.h>

#include "test/sim/fixture.h"

#define SOON_PS (10 * UET_SIM_SEC)

static struct endpoint *a, *b;

static void start_pair(void)
{
	a = rig_endpoint(&rig, &setup);
	b = rig_endpoint(&rig, &setup);
}

static void expect_line(const struct endpoint *at, const char *cause)
{
	const struct uet_sim_node *node = &at->host->node;

	assert_int_equal(node->alerts, 1);
	assert_non_null(strstr(node->last_alert, "peer 10.0.0."));
	assert_non_null(strstr(node->last_alert, cause));
}

static void expect_silence(void)
{
	for (uint32_t i = 0; i < rig.host_count; i++)
		assert_int_equal(rig.hosts[i].node.alerts, 0);
}

static void an_address_with_another_crc_is_refused_at_once(void **state)
{
	a = rig_endpoint(&rig, &setup);
	setup.ses.pds.crc = false;
	b = rig_endpoint(&rig, &setup);
	for (int i = 0; i < 100; i++)
		assert_int_equal(post_send(a, &b->addr, 1, 8)->error, -EINVAL);
	expect_line(a, "FI_UET_CRC");
	assert_int_equal(stats_of(a)->tx_packets, 0);
}

static void a_key_on_one_side_is_refused_at_once(void **state)
{
	a = rig_endpoint(&rig, &setup);
	setup.secure = true;
	b = rig_endpoint(&rig, &setup);
	assert_int_equal(post_send(a, &b->addr, 1, 8)->error, -EACCES);
	assert_int_equal(post_send(b, &a->addr, 1, 8)->error, -EACCES);
	expect_line(a, "this rank has no key");
	expect_line(b, "it sends clear text");
}

/* A service says nothing of its owner's settings. */
static void a_service_with_another_crc_is_named_and_unharmed(void **state)
{
	struct region *region;

	setup.ep.naming = UET_NAME_SERVICE;
	a = rig_endpoint(&rig, &setup);
	setup.ses.pds.crc = false;
	b = rig_endpoint(&rig, &setup);
	b->addr.protection = UET_PROTECTION_UNKNOWN;
	region = region_add(b, (struct shape){.len = 20000}, false);
	(void) op_post(op_tx(a, &b->addr, UET_TX_WRITE, region->id,
			     (struct shape){.len = 10000}));
	rig_run(&rig, SOON_PS / 2);
	expect_line(a, "FI_UET_CRC");
	assert_true(memory_holds(&region->memory, 0, NULL, 20000));
}

static bool spoil(struct uet_sim_lossy *lossy, struct uet_sim_packet *packet)
{
	packet->bytes[packet->carried - 1] ^= 1;
	return true;
}

static void another_key_is_named_at_both_ends(void **state)
{
	setup.secure = true;
	start_pair();
	rig.net.inspect = spoil;
	(void) post_send(a, &b->addr, 1, 8);
	rig_run(&rig, SOON_PS);
	expect_line(a, "never answered");
	expect_line(b, "the same key file");
}

static void a_closed_port_is_named(void **state)
{
	setup.node.refuses = true;
	start_pair();
	host_kill(b->host);
	(void) post_send(a, &b->addr, 1, 8);
	rig_run(&rig, SOON_PS);
	expect_line(a, "nothing listens");
}

static bool drop_long(struct uet_sim_lossy *lossy,
		      struct uet_sim_packet *packet)
{
	return packet->len <= 1472;
}

static void strict_mode_names_a_path_that_drops_long_packets(void **state)
{
	setup.ses.pds.strict = true;
	start_pair();
	rig.net.inspect = drop_long;
	exchange(a, b, 64);
	(void) post_send(a, &b->addr, 1, 4000);
	rig_run(&rig, SOON_PS);
	expect_line(a, "FI_UET_MTU");
}

static void a_receive_behind_too_many_messages_is_named(void **state)
{
	setup.ses.unexpected_limit = 16 * UET_KIB;
	start_pair();
	(void) post_receive(b, 2, 8);
	for (int i = 0; i < 100; i++)
		(void) post_send(a, &b->addr, 1, 8);
	rig_run(&rig, SOON_PS);
	expect_line(b, "FI_UET_UNEXPECTED_LIMIT");
}

static void many_silent_peers_take_few_lines(void **state)
{
	static struct uet_addr silent[200];

	start_pair();
	for (size_t i = 0; i < UET_COUNT_OF(silent); i++) {
		silent[i] = b->addr;
		silent[i].fep.slot = 1 + i;
		assert_int_equal(post_send(a, &silent[i], 1, 8)->error, 0);
	}
	host_kill(b->host);
	rig_run(&rig, SOON_PS);
	assert_in_range(a->host->node.alerts, 1, 10);
}

static void a_paused_peer_and_a_bad_link_are_not_reported(void **state)
{
	struct op *send;

	start_pair();
	rig.net.faults = (struct uet_sim_faults){.loss = 0.1, .corrupt = 0.1};
	for (int i = 0; i < 50; i++) {
		exchange(a, b, 20000);
		rig_run(&rig, UET_SIM_SEC / 2);
	}
	uet_sim_node_pause(&b->host->node, true);
	send = post_send(a, &b->addr, 1, 4000);
	rig_run(&rig, 4 * SOON_PS);
	uet_sim_node_pause(&b->host->node, false);
	expect_delivery(send, post_receive(b, 1, 4000));
	expect_silence();
}

static void an_address_of_another_release_is_refused_by_name(void **state)
{
	uint8_t bytes[UET_ADDR_LEN];
	struct uet_addr addr;

	start_pair();
	uet_addr_encode(&b->addr, bytes);
	assert_null(uet_addr_decode(&addr, bytes));
	bytes[32] = 1;
	assert_non_null(
		strstr(uet_addr_decode(&addr, bytes), "another release"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(an_address_with_another_crc_is_refused_at_once),
		TEST(a_key_on_one_side_is_refused_at_once),
		TEST(a_service_with_another_crc_is_named_and_unharmed),
		TEST(another_key_is_named_at_both_ends),
		TEST(a_closed_port_is_named),
		TEST(strict_mode_names_a_path_that_drops_long_packets),
		TEST(a_receive_behind_too_many_messages_is_named),
		TEST(many_silent_peers_take_few_lines),
		TEST(a_paused_peer_and_a_bad_link_are_not_reported),
		TEST(an_address_of_another_release_is_refused_by_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
