/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The meter never reports more than the link has carried. */
#include <stdlib.h>

#include "perf/meter.h"
#include "test/base/unit.h"

#define START_NS UET_SEC
/* The link carries a message of 1,000,000 bytes in this time. */
#define MESSAGE_NS UET_MS
#define LINK_MB_PER_S 1000

uint64_t perf_now_ns(void)
{
	return START_NS;
}

void *perf_alloc(size_t count, size_t size)
{
	return calloc(count + 1, size);
}

void perf_fail(const char *fmt, ...)
{
	fail_msg("%s", fmt);
	abort();
}

/* The receiver is stopped for that time, and then finds all that has come. */
static double measure(uint64_t stop_ms, uint64_t resume_ms)
{
	const struct perf_spec spec = {.bytes = 1000000,
				       .warmup_ns = 1000 * UET_MS,
				       .time_ns = 100 * UET_MS};
	uint64_t read_ns = 0;
	json_t *result = json_object();
	struct perf_meter meter;
	double rate;

	perf_meter_open(&meter, &spec, 1);
	for (uint64_t at_ns = MESSAGE_NS; !meter.stopped; at_ns += MESSAGE_NS) {
		bool waits =
			at_ns > stop_ms * UET_MS && at_ns < resume_ms * UET_MS;

		read_ns = UET_MAX(read_ns + MESSAGE_NS / 50,
				  waits ? resume_ms * UET_MS : at_ns);
		perf_meter_add(&meter, 0, START_NS + read_ns, false);
	}
	perf_meter_close(&meter, result);
	rate = json_number_value(json_object_get(result, "mb_per_s"));
	json_decref(result);
	return rate;
}

static void a_steady_stream_is_measured_exactly(void **state)
{
	assert_float_equal(measure(0, 0), LINK_MB_PER_S, 0.01);
	assert_float_equal(measure(100, 300), LINK_MB_PER_S, 0.01);
}

static void no_pause_raises_the_rate(void **state)
{
	for (uint64_t stop_ms = 0; stop_ms < 1100; stop_ms += 25) {
		for (uint64_t resume_ms = stop_ms; resume_ms < 1300;
		     resume_ms++)
			assert_true(measure(stop_ms, resume_ms) <=
				    LINK_MB_PER_S + 0.01);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_steady_stream_is_measured_exactly),
		cmocka_unit_test(no_pause_raises_the_rate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
