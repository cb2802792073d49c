/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Short messages whose instruction count repeats, for the script `cost`. */
#include <stdatomic.h>
#include <time.h>

#include "../../../fabtests/api/harness/suite.h"

#define MESSAGES 6400
#define WINDOW 64
#define NS_PER_READING 100

/* Ten years ahead, so that the keeper's timer never expires. */
static _Atomic uint64_t clock_ns = UET_SEC * 3600 * 24 * 3650;

/* The plugin's clock too: under valgrind, real time would fire its timers. */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock,
							 struct timespec *now)
{
	uint64_t ns = atomic_fetch_add(&clock_ns, NS_PER_READING);

	*now = (struct timespec){ns / UET_SEC, ns % UET_SEC};
	return 0;
}

static void stream(size_t window)
{
	struct op *ops[WINDOW][2];
	uint64_t sent = 1, received[WINDOW];

	PAIR(0);
	for (size_t done = 0; done < MESSAGES; done += window) {
		for (size_t i = 0; i < window; i++)
			ops[i][0] = post_trecv(b, &received[i], 8, 0);
		for (size_t i = 0; i < window; i++)
			ops[i][1] = post_tsend(a, &sent, 8, 0);
		for (size_t i = 0; i < window; i++) {
			op_ok(ops[i][0]);
			op_ok(ops[i][1]);
			CHECK_EQ(received[i], sent);
		}
		sent++;
	}
}

static void one_at_a_time(void **state)
{
	stream(1);
}

static void in_windows(void **state)
{
	stream(WINDOW);
}

SUITE(single, SUITE_OTHER, TEST(one_at_a_time))
SUITE(windowed, SUITE_OTHER, TEST(in_windows))
