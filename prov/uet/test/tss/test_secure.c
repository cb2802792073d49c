/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Two secure hosts on a simulated network that records, damages and replays. */
#include <stdlib.h>

#include "test/base/unit.h"
#include "test/sim/rig.h"
#include "tss/domain.h"
#include "wire/tss_hdr.h"

#define SEEDS 10
#define MAX_TAPE 4096
#define LARGE_LEN (100 * UET_KIB)
#define SPARE_RECEIVES 4

static struct rig rig;
static struct endpoint *a, *b;
static struct region *counter, *window;
static uint64_t additions;
static struct uet_sim_packet *tape[MAX_TAPE];
static size_t tape_len;

static bool record(struct uet_sim_lossy *lossy, struct uet_sim_packet *packet)
{
	assert_true(tape_len < MAX_TAPE);
	tape[tape_len++] = uet_sim_packet_clone(packet);
	return true;
}

static struct uet_tss_config keyed(uint8_t fill)
{
	struct uet_tss_config config;

	uet_tss_config_init(&config, 5);
	config.has_key[0] = true;
	memset(&config.keys[0], fill, sizeof(config.keys[0]));
	return config;
}

/* In clear without a config. */
static void start(struct host *host, const struct uet_tss_config *config)
{
	host->setup.secure = config;
	if (config)
		assert_int_equal(uet_tss_domain_open(&host->node.env, config,
						     &host->tss),
				 0);
	assert_int_equal(host_start(host), 0);
}

static struct endpoint *add_host(const struct uet_tss_config *config,
				 bool ordered)
{
	struct endpoint *endpoint;
	struct setup setup;

	setup_default(&setup);
	setup.node.sees_trims = true;
	setup.ep.order = ordered ? UET_ORDER_SENDS | UET_ORDER_ATOMICS : 0;
	endpoint = endpoint_add(host_add(&rig, &setup), false);
	start(endpoint->host, config);
	return endpoint;
}

static void begin(uint64_t seed, const struct uet_tss_config *for_a,
		  const struct uet_tss_config *for_b)
{
	static const uint64_t zero;

	rig_open(&rig, seed);
	a = add_host(for_a, seed % 2);
	b = add_host(for_b, seed % 2);
	counter = region_add(b, (struct shape){.len = sizeof(zero)}, false);
	window = region_add(b, (struct shape){.len = LARGE_LEN}, false);
	memory_write(&counter->memory, (const uint8_t *) &zero);
	additions = 0;
}

static void begin_secure(uint64_t seed)
{
	struct uet_tss_config config = keyed(1);

	begin(seed, &config, &config);
}

/* Every addition ran exactly once. */
static void end(void)
{
	uint64_t total;

	memory_read(&counter->memory, 0, (uint8_t *) &total, sizeof(total));
	assert_int_equal(total, additions);
	rig.net.inspect = NULL;
	while (tape_len)
		uet_sim_packet_free(tape[--tape_len]);
	rig_close(&rig);
}

static struct op *post_addition(struct endpoint *from)
{
	static const uint64_t one = 1;
	struct op *op = op_tx(from, &b->addr, UET_TX_FETCH_ATOMIC, counter->id,
			      (struct shape){.len = sizeof(one)});

	memory_write(&op->memory, (const uint8_t *) &one);
	return op_post(op);
}

static void access_window(enum uet_tx_kind kind, uint64_t hint)
{
	struct op *op = op_tx(a, &b->addr, kind, window->id | hint,
			      (struct shape){.len = LARGE_LEN});

	op->tx.flags = hint ? UET_TX_KEY_HINTS : 0;
	assert_int_equal(rig_wait(op_post(op)), UET_CAUSE_NONE);
	if (kind == UET_TX_WRITE)
		assert_true(memory_holds(&window->memory, 0, pattern(op->id),
					 LARGE_LEN));
}

static void converse(void)
{
	assert_int_equal(rig_wait(post_addition(a)), UET_CAUSE_NONE);
	additions++;
	exchange(a, b, 40);
	exchange(b, a, 40);
	exchange(a, b, LARGE_LEN);
	access_window(UET_TX_WRITE, 0);
	access_window(UET_TX_READ, 0);
}

static uint64_t drops(const struct endpoint *at)
{
	const struct uet_stats *stats = stats_of(at);

	return stats->drop_auth + stats->drop_clear + stats->drop_sealed;
}

static void nonces_differ_and_nothing_shows(void **state)
{
	struct uet_tss_config config = keyed(1);
	static struct uet_tss_hdr hdrs[MAX_TAPE];

	begin_secure(1);
	rig.net.inspect = record;
	rig.net.faults.loss = 0.1;
	rig.net.faults.trim = 0.1;
	converse();
	host_kill(a->host);
	start(a->host, &config);
	converse();
	access_window(UET_TX_WRITE, UET_KEY_IDEMPOTENT);
	assert_int_not_equal(stats_of(a)->resent_packets, 0);
	assert_int_equal(drops(a) + drops(b), 0);

	for (size_t i = 0; i < tape_len; i++) {
		assert_true(uet_tss_hdr_parse(&hdrs[i], tape[i]->bytes,
					      tape[i]->len));
		for (uint32_t id = 0; id < rig.op_count; id++)
			assert_null(memmem(tape[i]->bytes, tape[i]->len,
					   pattern(id), 8));
		for (size_t j = 0; j < i; j++)
			assert_false(hdrs[i].ssi == hdrs[j].ssi &&
				     hdrs[i].epoch == hdrs[j].epoch &&
				     hdrs[i].counter == hdrs[j].counter);
	}
	end();
}

static uint64_t damaged;

/* Ahead of each packet goes a copy with one bit flipped; every bit in turn. */
static bool damage_a_copy(struct uet_sim_lossy *lossy,
			  struct uet_sim_packet *packet)
{
	for (size_t i = 0; i < 32; i++) {
		struct uet_sim_packet *copy = uet_sim_packet_clone(packet);
		size_t bit = damaged++ % (8 * UET_MIN(copy->len, 128));
		size_t at = i % 2 ? bit / 8 : copy->len - 1 - bit / 8;

		copy->bytes[at] ^= 1 << bit % 8;
		uet_sim_packet_deliver(copy);
	}
	return true;
}

static void flipped_bits_are_counted_and_harmless(void **state)
{
	begin_secure(2);
	a->host->node.config.rx_capacity = b->host->node.config.rx_capacity =
		UINT32_MAX;
	rig.net.inspect = damage_a_copy;
	converse();
	rig.net.inspect = NULL;
	rig_run(&rig, UET_SIM_SEC);
	assert_int_equal(drops(a) + drops(b), damaged);
	rig.net.faults.corrupt = 0.1;
	converse();
	end();
}

/* Plays the tape to both ends. Nothing may complete, or touch memory. */
static void replay(void)
{
	uint32_t accesses = counter->accesses + window->accesses;
	struct op *receives[SPARE_RECEIVES];

	for (size_t i = 0; i < SPARE_RECEIVES; i++) {
		receives[i] = op_rx(i % 2 ? a : b, true, 0,
				    (struct shape){.len = LARGE_LEN});
		receives[i]->rx.ignore = UINT64_MAX;
		assert_int_equal(op_post(receives[i])->error, 0);
	}
	for (size_t round = 0; round < 2; round++) {
		for (size_t i = 0; i < tape_len; i++) {
			uet_sim_packet_deliver(uet_sim_packet_clone(tape[i]));
			rig_run(&rig, 20 * UET_SIM_US);
		}
	}
	rig_run(&rig, UET_SIM_SEC);
	for (size_t i = 0; i < SPARE_RECEIVES; i++) {
		assert_int_equal(receives[i]->completions, 0);
		assert_true(op_cancel(receives[i]));
	}
	assert_int_equal(counter->accesses + window->accesses, accesses);
}

static void record_a_conversation(uint64_t seed)
{
	begin_secure(seed);
	rig.net.inspect = record;
	converse();
	rig_run(&rig, 10 * UET_SIM_MS);
	rig.net.inspect = NULL;
}

static void replay_into_open_pdcs(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		record_a_conversation(seed);
		replay();
		assert_int_not_equal(stats_of(b)->rx_duplicates +
					     stats_of(b)->drop_stale,
				     0);
		converse();
		end();
	}
}

static void replay_after(uint64_t seed, bool restart)
{
	struct uet_tss_config config = keyed(1);
	struct uet_stats before;

	record_a_conversation(seed);
	if (restart) {
		host_kill(b->host);
		start(b->host, &config);
	} else {
		rig_run(&rig, 3 * b->host->setup.ses.pds.idle_timeout_ns *
				      UET_SIM_NS);
	}
	before = *stats_of(b);
	replay();
	assert_true(stats_of(b)->secure_challenges > before.secure_challenges);
	assert_true(stats_of(b)->drop_no_pdc > before.drop_no_pdc);
	/* By now `a` has let go of whatever it had with the earlier `b`. */
	rig_run(&rig, 3 * RIG_PEER_TIMEOUT_NS * UET_SIM_NS);
	converse();
	end();
}

static void replay_after_close(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++)
		replay_after(seed, false);
}

static void replay_after_restart(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++)
		replay_after(seed, true);
}

static void shut_out(const struct uet_tss_config *config)
{
	struct endpoint *stranger;
	uint64_t start_ps;

	begin_secure(3);
	converse();
	stranger = add_host(config, false);
	/* As if it had only a service, which does not tell it to stay away. */
	b->addr.protection = UET_PROTECTION_UNKNOWN;
	start_ps = uet_sim_now_ps(&rig.sim);
	assert_int_not_equal(rig_wait(post_addition(stranger)), UET_CAUSE_NONE);
	assert_true(uet_sim_now_ps(&rig.sim) - start_ps <=
		    RIG_PEER_TIMEOUT_NS * UET_SIM_NS + UET_SIM_SEC);
	assert_int_equal(stats_of(stranger)->rx_packets, 0);
	assert_int_equal(config ? stats_of(b)->drop_auth
				: stats_of(b)->drop_clear,
			 stats_of(stranger)->tx_packets);
	assert_int_equal(b->host->node.alerts, 1);
	converse();
	end();
}

static void wrong_key_and_clear_text_are_shut_out(void **state)
{
	struct uet_tss_config other = keyed(2);

	shut_out(&other);
	shut_out(NULL);
}

/* Each host takes each step at a moment of its own, in or out of step. */
static void rotate_under_traffic(uint64_t seed, bool in_step)
{
	enum {
		MESSAGES = 24
	};
	static const size_t orders[2][6][2] = {
		{{0, 0}, {0, 1}, {0, 2}, {1, 0}, {1, 1}, {1, 2}},
		{{0, 0}, {1, 0}, {1, 1}, {0, 1}, {0, 2}, {1, 2}},
	};
	struct op *sends[MESSAGES], *receives[MESSAGES];
	struct uet_tss_config next = keyed(2);

	begin_secure(seed);
	rig.net.faults.loss = 0.01;
	for (size_t i = 0; i < MESSAGES; i++) {
		const size_t *move = orders[in_step][i / 4];
		struct uet_tss *tss = rig.hosts[move[0]].tss;
		size_t len = i % 3 ? 100 : LARGE_LEN;

		receives[i] = post_receive(b, i, len);
		sends[i] = post_send(a, &b->addr, i, len);
		rig_run(&rig, 8 * UET_SIM_US);
		if (i % 4 == 0 && move[1] == 0)
			uet_tss_key_install(tss, 1, &next.keys[0]);
		else if (i % 4 == 0)
			assert_true(move[1] == 1 ? uet_tss_key_switch(tss, 1)
						 : uet_tss_key_retire(tss, 0));
	}
	for (size_t i = 0; i < MESSAGES; i++)
		expect_delivery(sends[i], receives[i]);
	assert_int_equal(drops(a) + drops(b) == 0, in_step);
	converse();
	end();
}

static void rotation_loses_no_message(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		rotate_under_traffic(seed, true);
		rotate_under_traffic(seed, false);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nonces_differ_and_nothing_shows),
		cmocka_unit_test(flipped_bits_are_counted_and_harmless),
		cmocka_unit_test(replay_into_open_pdcs),
		cmocka_unit_test(replay_after_close),
		cmocka_unit_test(replay_after_restart),
		cmocka_unit_test(wrong_key_and_clear_text_are_shut_out),
		cmocka_unit_test(rotation_loses_no_message),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
