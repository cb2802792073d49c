/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* From events to figures: rates with their time series, and percentiles. */
#ifndef UET_PERF_METER_H
#define UET_PERF_METER_H

#include "perf/perf.h"

/* When a run's warm-up and the run itself end. */
struct perf_clock {
	const struct perf_spec *spec;
	uint64_t warm_ns;
	uint64_t end_ns;
};

void perf_clock_start(struct perf_clock *clock, const struct perf_spec *spec);
/* Whether the message after `done` others is the run's last. */
bool perf_clock_is_last(const struct perf_clock *clock, uint64_t done,
			uint64_t now_ns);

/*
 * A timed rate runs from one delivery to another, so that it holds whole
 * messages only, and stops when the first sender does.
 */
struct perf_meter {
	struct perf_clock clock;
	size_t sender_count;
	uint64_t messages[PERF_MAX_CLIENTS];
	uint64_t first_ns;	 /* since when `messages` counts */
	uint64_t first_pause_ns; /* from then to the next delivery */
	uint64_t last_ns;
	uint64_t gap_ns;
	uint64_t *series; /* messages in each interval */
	size_t interval_count;
	bool stopped;
};

void perf_meter_open(struct perf_meter *meter, const struct perf_spec *spec,
		     size_t sender_count);
void perf_meter_add(struct perf_meter *meter, size_t sender, uint64_t now_ns,
		    bool last);
void perf_meter_close(struct perf_meter *meter, json_t *result);

struct perf_samples {
	double *values;
	size_t count;
	size_t room;
};

void perf_samples_add(struct perf_samples *samples, double value);
/* Sorts them. */
double perf_samples_quantile(struct perf_samples *samples, double fraction);
/* Reports them as microseconds, and frees them. */
void perf_samples_close(struct perf_samples *samples, json_t *result);

void perf_result_set(json_t *result, const char *key, double value);

#endif
