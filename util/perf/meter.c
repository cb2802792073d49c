/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Turns the events of a run into rates, time series and percentiles. */
#include "perf/meter.h"

#include <stdlib.h>
#include <string.h>

void perf_result_set(json_t *result, const char *key, double value)
{
	json_object_set_new(result, key, json_real(value));
}

void perf_clock_start(struct perf_clock *clock, const struct perf_spec *spec)
{
	clock->spec = spec;
	clock->warm_ns = perf_now_ns() + (spec->count ? 0 : spec->warmup_ns);
	clock->end_ns = clock->warm_ns + spec->time_ns;
}

bool perf_clock_is_last(const struct perf_clock *clock, uint64_t done,
			uint64_t now_ns)
{
	return clock->spec->count ? done + 1 >= clock->spec->count
				  : now_ns >= clock->end_ns;
}

void perf_meter_open(struct perf_meter *meter, const struct perf_spec *spec,
		     size_t sender_count)
{
	*meter = (struct perf_meter){.sender_count = sender_count};
	if (spec->interval_ns)
		meter->interval_count = spec->time_ns / spec->interval_ns;
	meter->series = perf_alloc(meter->interval_count, sizeof(uint64_t));
	perf_clock_start(&meter->clock, spec);
	meter->first_ns = spec->count ? meter->clock.warm_ns
				      : meter->clock.warm_ns - spec->warmup_ns;
	meter->last_ns = meter->first_ns;
}

/*
 * What waited during a pause arrives all at once, faster than any link carries
 * it. So the timing starts where a pause began: at the latest one of the
 * warm-up, unless a longer one ended less than its own length ago.
 */
static void consider_starting_over(struct perf_meter *meter, uint64_t now_ns)
{
	uint64_t pause_ns = now_ns - meter->last_ns;

	if (pause_ns <= meter->first_pause_ns &&
	    now_ns - meter->first_ns <= 2 * meter->first_pause_ns)
		return;
	meter->first_ns = meter->last_ns;
	meter->first_pause_ns = pause_ns;
	memset(meter->messages, 0, meter->sender_count * sizeof(uint64_t));
}

void perf_meter_add(struct perf_meter *meter, size_t sender, uint64_t now_ns,
		    bool last)
{
	const struct perf_clock *clock = &meter->clock;
	uint64_t since_ns = UET_MAX(meter->last_ns, clock->warm_ns);

	if (meter->stopped)
		return;
	now_ns = UET_MAX(now_ns, meter->last_ns);
	if (meter->last_ns < clock->warm_ns)
		consider_starting_over(meter, now_ns);
	meter->messages[sender]++;
	meter->last_ns = now_ns;
	if (now_ns < clock->warm_ns)
		return;
	meter->gap_ns = UET_MAX(meter->gap_ns, now_ns - since_ns);
	if (meter->interval_count) {
		size_t interval =
			(now_ns - clock->warm_ns) / clock->spec->interval_ns;

		if (interval < meter->interval_count)
			meter->series[interval]++;
	}
	meter->stopped =
		!clock->spec->count && (last || now_ns >= clock->end_ns);
}

static json_t *rates(const uint64_t *counts, size_t length, double bytes,
		     double seconds)
{
	json_t *array = json_array();

	for (size_t i = 0; i < length; i++)
		json_array_append_new(array, json_real((double) counts[i] *
						       bytes / seconds / 1e6));
	return array;
}

void perf_meter_close(struct perf_meter *meter, json_t *result)
{
	const struct perf_spec *spec = meter->clock.spec;
	double seconds = (double) (meter->last_ns - meter->first_ns) / 1e9;
	double bytes = (double) spec->bytes;
	double sum = 0;
	double squares = 0;

	for (size_t i = 0; i < meter->sender_count; i++) {
		sum += (double) meter->messages[i];
		squares += (double) meter->messages[i] *
			   (double) meter->messages[i];
	}
	if (meter->last_ns <= meter->clock.warm_ns)
		perf_fail("too few messages arrived to time; raise --time");
	json_object_set_new(result, "messages", json_integer((json_int_t) sum));
	perf_result_set(result, "seconds", seconds);
	perf_result_set(result, "mb_per_s", sum * bytes / seconds / 1e6);
	perf_result_set(result, "messages_per_s", sum / seconds);
	perf_result_set(result, "longest_gap_ms", (double) meter->gap_ns / 1e6);
	if (meter->sender_count > 1) {
		perf_result_set(
			result, "jain",
			sum * sum / ((double) meter->sender_count * squares));
		json_object_set_new(result, "senders_mb_per_s",
				    rates(meter->messages, meter->sender_count,
					  bytes, seconds));
	}
	if (meter->interval_count)
		json_object_set_new(result, "series_mb_per_s",
				    rates(meter->series, meter->interval_count,
					  bytes,
					  (double) spec->interval_ns / 1e9));
	free(meter->series);
}

void perf_samples_add(struct perf_samples *samples, double value)
{
	if (samples->count == samples->room) {
		double *values;

		samples->room = 2 * samples->room + 4096;
		values = reallocarray(samples->values, samples->room,
				      sizeof(*values));
		if (!values)
			perf_fail("no memory for %zu samples", samples->room);
		samples->values = values;
	}
	samples->values[samples->count++] = value;
}

static int ascending(const void *left, const void *right)
{
	double a = *(const double *) left;
	double b = *(const double *) right;

	return (a > b) - (a < b);
}

double perf_samples_quantile(struct perf_samples *samples, double fraction)
{
	double rank = fraction * (double) (samples->count - 1);
	size_t below = (size_t) rank;
	size_t above = below + 1 < samples->count ? below + 1 : below;
	double *values = samples->values;

	qsort(values, samples->count, sizeof(*values), ascending);
	return values[below] +
	       (rank - (double) below) * (values[above] - values[below]);
}

void perf_samples_close(struct perf_samples *samples, json_t *result)
{
	double sum = 0;

	if (!samples->count)
		perf_fail("nothing was timed after the warm-up; raise --time");
	for (size_t i = 0; i < samples->count; i++)
		sum += samples->values[i];
	json_object_set_new(result, "samples",
			    json_integer((json_int_t) samples->count));
	perf_result_set(result, "mean_us", sum / (double) samples->count);
	perf_result_set(result, "p50_us", perf_samples_quantile(samples, 0.5));
	perf_result_set(result, "p99_us", perf_samples_quantile(samples, 0.99));
	perf_result_set(result, "max_us", perf_samples_quantile(samples, 1));
	free(samples->values);
}
