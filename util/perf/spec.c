/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The tests, and a run's description as it travels to the server. */
#include <string.h>

#include "perf/perf.h"

#define MAX_BUFFER_BYTES (4 * PERF_MAX_BYTES)

/* clang-format off */
static const struct perf_test tests[] = {
	{"latency", perf_latency_client, perf_latency_server,
	 "mean_us", "us", 8, false, false},
	{"loaded", perf_loaded_client, perf_loaded_server,
	 "p99_us", "us", 8, false, false},
	{"rate", perf_stream_client, perf_stream_server,
	 "messages_per_s", "messages/s", 8, true, false},
	{"batches", perf_batches_client, perf_batches_server,
	 "messages_per_s", "messages/s", 8, true, false},
	{"bandwidth", perf_stream_client, perf_stream_server,
	 "mb_per_s", "MB/s", UET_MIB, true, false},
	{"rounds", perf_rounds_client, perf_rounds_server,
	 "mean_us", "us", 256 * UET_KIB, true, false},
	{"write", perf_write_client, perf_write_server,
	 "mb_per_s", "MB/s", UET_MIB, false, true},
	{"read", perf_read_client, perf_read_server,
	 "mb_per_s", "MB/s", UET_MIB, false, true},
};
/* clang-format on */

const struct perf_test *perf_test_find(const char *name)
{
	for (size_t i = 0; i < UET_COUNT_OF(tests); i++)
		if (strcmp(tests[i].name, name) == 0)
			return &tests[i];
	return NULL;
}

const char *perf_spec_fault(const struct perf_spec *spec)
{
	if (!spec->test)
		return "the test is unknown";
	if (spec->bytes > PERF_MAX_BYTES || spec->bulk_bytes > PERF_MAX_BYTES)
		return "a message can be 1 GiB at most";
	if (spec->window < 1 || spec->window > PERF_MAX_WINDOW)
		return "the window must be 1 to 1024";
	if (spec->window * spec->bytes > MAX_BUFFER_BYTES ||
	    spec->window * spec->bulk_bytes > MAX_BUFFER_BYTES)
		return "the window can hold 4 GiB at most";
	if (spec->time_ns > PERF_MAX_TIME_NS ||
	    spec->warmup_ns > PERF_MAX_TIME_NS)
		return "a run can last one day at most";
	if (spec->interval_ns && spec->count)
		return "a time series needs a time, not a count";
	if (spec->interval_ns &&
	    spec->time_ns / spec->interval_ns > PERF_MAX_INTERVALS)
		return "a time series can have 100000 intervals at most";
	return NULL;
}

json_t *perf_spec_pack(const struct perf_spec *spec)
{
	json_t *json = json_pack(
		"{ss ss sI sI sI sI sI sI sI sb}", "provider", spec->provider,
		"test", spec->test->name, "bytes", (json_int_t) spec->bytes,
		"bulk_bytes", (json_int_t) spec->bulk_bytes, "window",
		(json_int_t) spec->window, "count", (json_int_t) spec->count,
		"time_ns", (json_int_t) spec->time_ns, "warmup_ns",
		(json_int_t) spec->warmup_ns, "interval_ns",
		(json_int_t) spec->interval_ns, "check", spec->check);

	if (!json)
		perf_fail("the provider's name is not UTF-8");
	return json;
}

static uint64_t number(const json_t *json, const char *key)
{
	const json_t *value = json_object_get(json, key);

	if (!json_is_integer(value))
		perf_fail("the client's request lacks '%s'", key);
	return (uint64_t) json_integer_value(value);
}

void perf_spec_unpack(struct perf_spec *spec, json_t *json)
{
	const char *test;
	const char *fault;

	if (json_unpack(json, "{ss ss}", "provider", &spec->provider, "test",
			&test))
		perf_fail("the client's request names no provider or test");
	spec->test = perf_test_find(test);
	spec->bytes = number(json, "bytes");
	spec->bulk_bytes = number(json, "bulk_bytes");
	spec->window = number(json, "window");
	spec->count = number(json, "count");
	spec->time_ns = number(json, "time_ns");
	spec->warmup_ns = number(json, "warmup_ns");
	spec->interval_ns = number(json, "interval_ns");
	spec->check = json_is_true(json_object_get(json, "check"));
	fault = perf_spec_fault(spec);
	if (fault)
		perf_fail("the client's request is refused: %s", fault);
}
