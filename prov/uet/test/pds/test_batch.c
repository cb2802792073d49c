/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which traffic keeps a stream from being spliced. */
#include "pds/pdc.h"
#include "test/base/unit.h"

static struct uet_pds pds;

static bool is_chatter(uint64_t len, uint64_t gap_ns)
{
	for (int i = 0; i < 20; i++) {
		pds.now_ns += gap_ns;
		uet_pds_expect_reply(&pds, len);
	}
	return uet_batch_hears_chatter(&pds);
}

static void only_frequent_short_messages_are_chatter(void **state)
{
	assert_false(is_chatter(64 * UET_KIB, 20 * UET_US));
	assert_false(is_chatter(8, 5 * UET_MS));
	assert_true(is_chatter(8, 100 * UET_US));
	pds.now_ns += UET_SEC;
	assert_false(uet_batch_hears_chatter(&pds));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_frequent_short_messages_are_chatter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
