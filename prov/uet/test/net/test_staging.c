/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The leases that long bursts are built in, and the trial of their ways. */
#include "net/socket/staging.h"
#include "net/socket/trial.h"
#include "test/base/unit.h"

#define BURST_BYTES 60000

static const struct uet_net_addr peers[] = {
	{.slot = 0}, {.slot = 1}, {.slot = 2}, {.slot = 3}, {.slot = 4}};

static struct uet_net_lease *hold(struct uet_staging *staging, size_t peer)
{
	struct uet_net_lease *lease = uet_staging_lease(staging, &peers[peer]);

	assert_non_null(lease);
	assert_int_equal(lease->holds, 0);
	lease->holds = 1;
	return lease;
}

static void a_lease_is_reused_only_when_clean_and_for_its_peer(void **state)
{
	struct uet_staging staging = {0};
	struct uet_net_lease *first = hold(&staging, 0);

	assert_ptr_not_equal(hold(&staging, 0)->bytes, first->bytes);
	first->holds = 0;
	assert_ptr_not_equal(hold(&staging, 1)->bytes, first->bytes);
	assert_ptr_equal(hold(&staging, 0), first);
	first->holds = 0;
	first->tainted = true;
	for (size_t i = 2; i < UET_STAGING_LEASES; i++)
		assert_ptr_not_equal(hold(&staging, 0), first);
	assert_null(uet_staging_lease(&staging, &peers[0]));
	uet_staging_fini(&staging);
}

static void tainted_leases_come_back_in_a_fresh_page(void **state)
{
	struct uet_staging staging = {0};

	for (size_t i = 0; i < 3 * UET_STAGING_LEASES; i++) {
		struct uet_net_lease *lease = hold(&staging, 0);

		assert_int_equal(lease->bytes[0], 0);
		lease->bytes[0] = 1;
		lease->holds = 0;
		lease->tainted = true;
	}
	uet_staging_fini(&staging);
}

static void an_idle_peer_gives_its_page_up(void **state)
{
	struct uet_staging staging = {0};

	for (size_t peer = 0; peer < UET_STAGING_PEERS; peer++) {
		struct uet_net_lease *lease = hold(&staging, peer);

		lease->bytes[0] = 1;
		lease->holds = 0;
	}
	assert_null(uet_staging_lease(&staging, &peers[UET_STAGING_PEERS]));
	assert_true(uet_staging_tidy(&staging));
	assert_false(uet_staging_tidy(&staging));
	assert_int_equal(hold(&staging, UET_STAGING_PEERS)->bytes[0], 0);
	uet_staging_fini(&staging);
}

/* The percentage of bursts that go one way. A cost of 0 rules a way out. */
static unsigned int share(struct uet_trial *trial, enum uet_send_way way,
			  uint64_t spliced_ns, uint64_t zerocopy_ns,
			  uint64_t plain_ns)
{
	const uint64_t costs_ns[] = {spliced_ns, zerocopy_ns, plain_ns};
	const unsigned int bursts = 100000;
	unsigned int taken = 0;

	for (unsigned int i = 0; i < bursts; i++) {
		while (!costs_ns[trial->way])
			uet_trial_skip(trial);
		taken += trial->way == way;
		/* Now and then the thread loses its core. */
		uet_trial_note(trial, BURST_BYTES,
			       i % 97 ? costs_ns[trial->way] : 5 * UET_MS);
	}
	return taken * 100 / bursts;
}

static void the_cheapest_way_wins_and_a_change_is_noticed(void **state)
{
	struct uet_trial t = {0};

	assert_in_range(share(&t, UET_SEND_SPLICED, 8000, 0, 12000), 97, 99);
	assert_in_range(share(&t, UET_SEND_PLAIN, 12000, 0, 8000), 94, 99);
	assert_in_range(share(&t, UET_SEND_ZEROCOPY, 12000, 8000, 12000), 92,
			98);
	assert_in_range(share(&t, UET_SEND_SPLICED, 8000, 12000, 12000), 92,
			98);
	assert_in_range(share(&t, UET_SEND_PLAIN, 0, 0, 12000), 100, 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_lease_is_reused_only_when_clean_and_for_its_peer),
		cmocka_unit_test(tainted_leases_come_back_in_a_fresh_page),
		cmocka_unit_test(an_idle_peer_gives_its_page_up),
		cmocka_unit_test(the_cheapest_way_wins_and_a_change_is_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
