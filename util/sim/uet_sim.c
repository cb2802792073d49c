/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* uet_sim: the provider's transport on a simulated fabric. */
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

#include "matrix.h"
#include "options.h"
#include "series.h"

/* The defaults of --limit and --interval, from the ideal completion time. */
#define LIMIT_IDEALS 100
#define SAMPLES_PER_IDEAL 200

static double to_us(double ps)
{
	return ps / UET_SIM_US;
}

#define ROUNDS_NAME "round_us"

/* One figure of the result. */
struct figure {
	const char *name;
	int decimals; /* 0 for a count */
	double value;
};

/* The value as print_text() shows it, so that both forms agree. */
static double rounded(const struct figure *figure)
{
	char text[64];

	snprintf(text, sizeof(text), "%.*f", figure->decimals, figure->value);
	return strtod(text, NULL);
}

static struct figure round_figure(const struct uet_job *job, uint32_t round)
{
	return (struct figure){ROUNDS_NAME, 3,
			       to_us((double) job->round_ps[round])};
}

static void print_text(const struct figure *figures, size_t count,
		       const struct uet_job *job)
{
	for (size_t i = 0; i < count; i++)
		printf("%-16s %.*f\n", figures[i].name, figures[i].decimals,
		       figures[i].value);
	printf("%-16s ", ROUNDS_NAME);
	for (uint32_t i = 0; i < job->rounds_done; i++) {
		struct figure figure = round_figure(job, i);

		printf("%s%.*f", i ? " " : "", figure.decimals, figure.value);
	}
	putchar('\n');
}

static void print_json(const struct figure *figures, size_t count,
		       const struct uet_job *job)
{
	json_t *object, *rounds;

	/* The allocator ends the run on failure, so no figure can be left out.
	 */
	json_set_alloc_funcs(uet_sim_zalloc, free);
	object = json_object();
	for (size_t i = 0; i < count; i++) {
		double value = rounded(&figures[i]);

		json_object_set_new(object, figures[i].name,
				    figures[i].decimals
					    ? json_real(value)
					    : json_integer((json_int_t) value));
	}
	rounds = json_array();
	for (uint32_t i = 0; i < job->rounds_done; i++) {
		struct figure figure = round_figure(job, i);

		json_array_append_new(rounds, json_real(rounded(&figure)));
	}
	json_object_set_new(object, ROUNDS_NAME, rounds);
	json_dumpf(object, stdout, JSON_REAL_PRECISION(DBL_DIG));
	putchar('\n');
	json_decref(object);
}

static uint64_t flows_in_all_rounds(const struct uet_job *job)
{
	return (uint64_t) job->traffic->count * job->traffic->rounds;
}

static void print_result(const struct uet_job *job,
			 const struct uet_job_result *result, uint64_t ideal_ps,
			 bool json)
{
	const struct uet_fabric *fabric = job->fabric;
	const struct figure figures[] = {
		{"hosts", 0, fabric->count[UET_TIER_HOST]},
		{"flows", 0, (double) flows_in_all_rounds(job)},
		{"completed", 0, (double) job->completed},
		{"base_rtt_us", 3, to_us((double) fabric->base_rtt_ps)},
		{"ideal_us", 3, to_us((double) ideal_ps)},
		{"last_us", 3, to_us((double) job->last_ps)},
		{"mean_us", 3,
		 to_us(job->total_ps / (double) UET_MAX(job->completed, 1))},
		{"last_over_ideal", 3,
		 (double) job->last_ps / (double) ideal_ps},
		{"packets", 0, (double) result->packets},
		{"resent", 0, (double) result->resent},
		{"resent_percent", 2,
		 100.0 * (double) result->resent / (double) result->packets},
		{"probes", 0, (double) result->probes},
		{"spurious", 0, (double) result->spurious},
		{"needless", 0, (double) result->needless},
		{"needless_percent", 2,
		 100.0 * (double) result->needless / (double) result->packets},
		{"marked", 0, (double) fabric->marked},
		{"trimmed", 0, (double) fabric->trimmed},
		{"dropped", 0, (double) fabric->dropped},
		{"lost", 0, (double) fabric->lost},
		{"overflowed", 0, (double) result->overflowed},
		{"ports_per_pair", 2,
		 (double) fabric->census.flows /
			 (double) UET_MAX(fabric->census.pairs, 1)},
	};

	if (json)
		print_json(figures, UET_COUNT_OF(figures), job);
	else
		print_text(figures, UET_COUNT_OF(figures), job);
}

static bool run_sampled(struct uet_job *job, const char *path,
			uint64_t interval_ps, uint64_t limit_ps)
{
	struct uet_series series;

	if (!uet_series_open(&series, path, job))
		return false;
	for (uint64_t at_ps = interval_ps;
	     at_ps < limit_ps && uet_job_run(job, at_ps); at_ps += interval_ps)
		uet_series_sample(&series);
	return uet_series_close(&series);
}

static int run(struct uet_job *job, const struct uet_sim_options *options)
{
	uint64_t ideal_ps = uet_job_ideal_ps(job);
	uint64_t limit_ps = options->limit_ps;
	uint64_t interval_ps = options->interval_ps;
	struct uet_job_result result;

	if (!limit_ps)
		limit_ps =
			UET_MAX(UET_MIN(ideal_ps, UET_SIM_MAX_NS * UET_SIM_NS) *
					LIMIT_IDEALS,
				UET_SIM_SEC);
	if (!interval_ps)
		interval_ps = UET_MAX(ideal_ps / SAMPLES_PER_IDEAL, UET_SIM_US);
	if (options->series &&
	    !run_sampled(job, options->series, interval_ps, limit_ps)) {
		uet_tool_error(&uet_sim_tool, "%s: %s", options->series,
			       strerror(errno));
		return UET_EXIT_FAILURE;
	}
	uet_job_run(job, limit_ps);
	uet_job_result(job, &result);
	print_result(job, &result, ideal_ps, options->json);
	if (job->completed == flows_in_all_rounds(job))
		return UET_EXIT_OK;
	uet_tool_error(&uet_sim_tool,
		       "%" PRIu64 " of %" PRIu64
		       " flows had not completed after %.0f us; the times "
		       "leave them out",
		       flows_in_all_rounds(job) - job->completed,
		       flows_in_all_rounds(job),
		       to_us((double) uet_sim_now_ps(job->fabric->sim)));
	return UET_EXIT_FAILURE;
}

static int simulate(const struct uet_sim_options *options,
		    const struct uet_traffic *traffic)
{
	struct uet_fabric fabric;
	struct uet_sim sim;
	struct uet_job job;
	int status;

	if ((uint64_t) traffic->count * traffic->messages >
	    UET_TRAFFIC_MAX_FLOWS) {
		uet_tool_error(
			&uet_sim_tool,
			"a round has more than %u messages: lower --messages",
			UET_TRAFFIC_MAX_FLOWS);
		return UET_EXIT_USAGE;
	}
	uet_fabric_init(&fabric, &sim, &options->fabric, options->seed);
	for (size_t i = 0; i < options->fault_count; i++) {
		if (uet_fabric_break(&fabric, &options->faults[i]))
			continue;
		uet_tool_error(&uet_sim_tool, "'%s': the fabric has no such %s",
			       options->fault_texts[i],
			       options->faults[i].kind == UET_FAULT_PAUSES
				       ? "host or switch"
				       : "link");
		uet_fabric_fini(&fabric);
		return UET_EXIT_USAGE;
	}
	uet_job_init(&job, &fabric, traffic, &options->job);
	status = run(&job, options);
	uet_job_fini(&job);
	return status;
}

int main(int argc, char **argv)
{
	struct uet_traffic traffic = {0};
	struct uet_sim_options options;
	int status = UET_EXIT_FAILURE;
	uint32_t ranks;

	uet_sim_options_parse(&options, argc, argv);
	ranks = (uint32_t) uet_fabric_config_ranks(&options.fabric);
	traffic.messages = options.messages;
	traffic.rounds = options.rounds;
	if (!options.matrix &&
	    !uet_traffic_generate(&traffic, options.pattern, ranks,
				  options.ranks, options.bytes))
		uet_tool_usage_error(&uet_sim_tool,
				     "the pattern has more than %u flows: "
				     "lower --ranks",
				     UET_TRAFFIC_MAX_FLOWS);
	if (!options.matrix || uet_matrix_read(&traffic, options.matrix, ranks))
		status = simulate(&options, &traffic);
	uet_traffic_fini(&traffic);
	return uet_tool_finish(&uet_sim_tool, status);
}
