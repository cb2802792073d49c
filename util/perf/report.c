/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Results as text. */
#include <inttypes.h>

#include "perf/perf.h"

#define COLUMN 14

static const struct {
	const char *key;
	const char *label;
	int decimals;
	const char *unit;
} lines[] = {
	{"mean_us", "mean", 2, " us"},
	{"p50_us", "p50", 2, " us"},
	{"p99_us", "p99", 2, " us"},
	{"max_us", "max", 2, " us"},
	{"samples", "samples", 0, ""},
	{"bulk_mb_per_s", "bulk stream", 1, " MB/s"},
	{"mb_per_s", "bandwidth", 1, " MB/s"},
	{"messages_per_s", "rate", 0, " messages/s"},
	{"jain", "Jain index", 3, ""},
	{"longest_gap_ms", "longest gap", 2, " ms"},
	{"first_reply_us", "first reply", 1, " us"},
	{"cpu_s_per_gb", "CPU time", 3, " s/GB"},
};

static void report_array(const json_t *array, const char *label)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		printf("  %-8s %-5zu%12.1f MB/s\n", label, i,
		       json_number_value(json_array_get(array, i)));
}

void perf_report_result(json_t *result)
{
	const char *provider = "";
	const char *test = "";
	json_int_t bytes = 0;
	int check = 0;

	json_unpack(result, "{ss ss sI sb}", "provider", &provider, "test",
		    &test, "bytes", &bytes, "check", &check);
	uet_tool_put_text(stdout, provider);
	printf(": %s, %lld bytes, data ", test, (long long) bytes);
	if (json_object_get(result, "peer"))
		puts("not checked");
	else
		puts(check ? "checked throughout" : "checked at the end");
	for (size_t i = 0; i < UET_COUNT_OF(lines); i++) {
		const json_t *value = json_object_get(result, lines[i].key);

		if (value)
			printf("  %-14s%12.*f%s\n", lines[i].label,
			       lines[i].decimals, json_number_value(value),
			       lines[i].unit);
	}
	report_array(json_object_get(result, "senders_mb_per_s"), "sender");
	report_array(json_object_get(result, "series_mb_per_s"), "interval");
	fflush(stdout);
}

static void put_heading(const char *prefix, const char *provider)
{
	int width = snprintf(NULL, 0, "%s%s", prefix, provider);

	printf("  %*s%s", width < COLUMN ? COLUMN - width : 0, "", prefix);
	uet_tool_put_text(stdout, provider);
}

void perf_report_comparison(const struct perf_options *options,
			    const struct perf_medians *medians)
{
	const struct perf_test *test = options->spec.test;

	printf("%s (%s), median of %" PRIu64 "; ratios are ", test->name,
	       test->figure, options->repeats);
	uet_tool_put_text(stdout, options->providers[0]);
	printf(" over the other\n%10s", "bytes");
	for (size_t i = 0; i < options->provider_count; i++)
		put_heading("", options->providers[i]);
	for (size_t i = 1; i < options->provider_count; i++)
		put_heading("/ ", options->providers[i]);
	for (size_t size = 0; size < options->size_count; size++) {
		printf("\n%10" PRIu64, options->sizes[size]);
		for (size_t i = 0; i < options->provider_count; i++)
			printf("  %*.2f", COLUMN, medians->at[i][size]);
		for (size_t i = 1; i < options->provider_count; i++) {
			if (medians->at[i][size] > 0)
				printf("  %*.2f", COLUMN,
				       medians->at[0][size] /
					       medians->at[i][size]);
			else
				printf("  %*s", COLUMN, "-");
		}
	}
	putchar('\n');
}
