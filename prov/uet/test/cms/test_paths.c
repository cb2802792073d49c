/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The path selectors, on four paths that the entropy values hash to. */
#include "test/cms/rig.h"

#define PATHS 4
#define BURSTS 16
#define RTT_NS (100 * UET_US)
#define DEAD UET_NEVER

static struct rig *start(void **state, enum uet_paths paths)
{
	struct rig *rig = *state;

	rig->config.paths = paths;
	rig_start(rig);
	return rig;
}

static uint16_t pick(struct rig *rig)
{
	return uet_ccc_pick_path(&rig->ccc, rig->now_ns);
}

static void answer(struct rig *rig, uint16_t entropy, uint64_t sent_ns,
		   uint64_t rtt_ns)
{
	struct uet_cms_ack ack = {.has_entropy = true, .entropy = entropy};

	if (rtt_ns == DEAD) {
		uet_ccc_on_loss(&rig->ccc, UET_CMS_LOSS_INFERRED, entropy,
				PACKET, rig->now_ns);
		return;
	}
	uet_ccc_on_delivered(&rig->ccc, entropy, PACKET, sent_ns,
			     sent_ns + rtt_ns);
	uet_ccc_on_ack(&rig->ccc, &ack, rig->now_ns);
}

/* Path 0 has this RTT for some rounds. Returns its share in per cent. */
static uint32_t run(struct rig *rig, uint64_t rtt_ns, uint32_t rounds,
		    uint32_t packets)
{
	uint32_t on_first = 0;

	for (uint32_t round = 0; round < rounds; round++) {
		uint64_t sent_ns = rig->now_ns;
		uint16_t entropies[BURSTS];

		for (uint32_t i = 0; i < BURSTS * packets; i++) {
			if (i % packets == 0)
				entropies[i / packets] = pick(rig);
			uet_ccc_on_send(&rig->ccc, PACKET, sent_ns);
		}
		rig->now_ns += RTT_NS;
		for (uint32_t i = 0; i < BURSTS * packets; i++) {
			uint16_t entropy = entropies[i / packets];

			on_first += entropy % PATHS == 0;
			answer(rig, entropy, sent_ns + i / packets,
			       entropy % PATHS ? RTT_NS : rtt_ns);
		}
	}
	return 100 * on_first / (rounds * BURSTS * packets);
}

static void test_single_never_moves(void **state)
{
	struct rig *rig = start(state, UET_PATHS_SINGLE);
	uint16_t entropy = pick(rig);

	run(rig, DEAD, 10, 1);
	assert_int_equal(pick(rig), entropy);
}

static void test_oblivious_uses_each_value_once(void **state)
{
	struct rig *rig = *state;

	for (uint32_t count = 1; count <= ENTROPIES; count++) {
		rig->link.entropy_count = count;
		start(state, UET_PATHS_OBLIVIOUS);
		for (int round = 0; round < 3; round++) {
			uint64_t seen = 0;

			for (uint32_t i = 0; i < count; i++)
				seen |= UINT64_C(1) << pick(rig);
			assert_int_equal(seen, UINT64_MAX >> (64 - count));
		}
	}
}

static void test_reps_reuses_the_last_eight(void **state)
{
	struct rig *rig = start(state, UET_PATHS_REPS);

	for (uint16_t entropy = 0; entropy < 10; entropy++) {
		uet_ccc_on_send(&rig->ccc, PACKET, rig->now_ns);
		answer(rig, entropy, rig->now_ns, RTT_NS);
	}
	for (uint16_t entropy = 2; entropy < 10; entropy++)
		assert_int_equal(pick(rig), entropy);
}

static void test_reps_freezes_after_a_time_out(void **state)
{
	struct rig *rig = start(state, UET_PATHS_REPS);

	run(rig, DEAD, 2, 1);
	uet_ccc_on_send(&rig->ccc, PACKET, rig->now_ns);
	uet_ccc_on_loss(&rig->ccc, UET_CMS_LOSS_PROBED, 0, PACKET, rig->now_ns);
	assert_int_equal(run(rig, DEAD, 50, 1), 0);
}

static void leaves_and_returns(void **state, uint64_t rtt_ns, uint32_t packets)
{
	struct rig *rig = start(state, UET_PATHS_AUTO);

	assert_in_range(run(rig, RTT_NS, 2000, packets), 10, 40);
	run(rig, rtt_ns, 20, packets);
	assert_in_range(run(rig, rtt_ns, 2000, packets), 0, 2);
	run(rig, RTT_NS, 10000, packets);
	assert_in_range(run(rig, RTT_NS, 5000, packets), 15, 35);
}

static void test_auto_dead_path(void **state)
{
	leaves_and_returns(state, DEAD, 1);
}

static void test_auto_dead_path_in_bursts(void **state)
{
	leaves_and_returns(state, DEAD, 8);
}

static void test_auto_slow_path(void **state)
{
	leaves_and_returns(state, 10 * RTT_NS, 1);
}

static void test_auto_slow_path_in_bursts(void **state)
{
	leaves_and_returns(state, 10 * RTT_NS, 8);
}

static void test_auto_trickle_needs_no_table(void **state)
{
	struct rig *rig = start(state, UET_PATHS_AUTO);
	uint16_t entropy = pick(rig);

	for (int i = 0; i < 100; i++) {
		assert_int_equal(pick(rig), entropy);
		uet_ccc_on_send(&rig->ccc, PACKET, rig->now_ns);
		answer(rig, entropy, rig->now_ns, RTT_NS);
	}
	assert_int_equal(rig->node.memory.blocks, 0);
	assert_in_range(sizeof(struct uet_ccc), 0, 336);
	uet_ccc_on_send(&rig->ccc, PACKET, rig->now_ns);
	answer(rig, entropy, rig->now_ns, DEAD);
	assert_int_not_equal(pick(rig), entropy);
}

static void test_auto_sprays_without_memory(void **state)
{
	struct rig *rig = start(state, UET_PATHS_AUTO);

	rig->node.memory.fail_one_in = 1;
	assert_in_range(run(rig, RTT_NS, 100, 1), 20, 30);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(test_single_never_moves),
		rig_test(test_oblivious_uses_each_value_once),
		rig_test(test_reps_reuses_the_last_eight),
		rig_test(test_reps_freezes_after_a_time_out),
		rig_test(test_auto_dead_path),
		rig_test(test_auto_dead_path_in_bursts),
		rig_test(test_auto_slow_path),
		rig_test(test_auto_slow_path_in_bursts),
		rig_test(test_auto_trickle_needs_no_table),
		rig_test(test_auto_sprays_without_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
