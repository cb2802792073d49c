/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The server's loop, and the client's series of runs. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "perf/link.h"
#include "perf/meter.h"
#include "perf/oob.h"

#define PAGE_BYTES 4096
#define AUTO_CHECK_BYTES 1024
#define DEFAULT_WINDOW 64
#define DEFAULT_WINDOW_BYTES (256U << 20)

void perf_fail(const char *fmt, ...)
{
	char text[512];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	uet_tool_error(&perf_tool, "%s", text);
	/* Exit handlers could wait for the very provider that has failed. */
	fflush(stdout);
	_exit(UET_EXIT_FAILURE);
}

void *perf_alloc(size_t count, size_t size)
{
	size_t bytes = count * size;
	void *memory;

	if (posix_memalign(&memory, bytes < PAGE_BYTES ? 64 : PAGE_BYTES,
			   bytes ? bytes : 1))
		perf_fail("no memory for %zu bytes", bytes);
	/* This also takes the page faults before any clock starts. */
	explicit_bzero(memory, bytes);
	return memory;
}

uint64_t perf_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t) now.tv_sec * UET_SEC + (uint64_t) now.tv_nsec;
}

/* Takes `result` over. */
static void record(const struct perf_options *options, json_t *results,
		   json_t *result)
{
	if (!options->json && !options->compare)
		perf_report_result(result);
	json_array_append_new(results, result);
}

/* What all the clients ask for, or NULL when they have left. */
static json_t *next_request(const int *sockets, size_t count)
{
	json_t *request = perf_oob_receive(sockets[0]);

	for (size_t i = 1; i < count; i++) {
		json_t *other = perf_oob_receive(sockets[i]);

		if ((request || other) && !json_equal(request, other))
			perf_fail("the clients ask for different runs");
		json_decref(other);
	}
	return request;
}

static void serve(const struct perf_options *options, json_t *results)
{
	int sockets[PERF_MAX_CLIENTS] = {0};
	json_t *request;

	perf_oob_accept(options, sockets);
	while ((request = next_request(sockets, options->clients))) {
		struct perf_spec spec;

		perf_spec_unpack(&spec, request);
		if (options->clients > 1 && !spec.test->many_clients)
			perf_fail("the %s test takes one client",
				  spec.test->name);
		record(options, results,
		       perf_run(options, &spec, sockets, options->clients));
		json_decref(request);
	}
	for (size_t i = 0; i < options->clients; i++)
		close(sockets[i]);
}

static struct perf_spec plan(const struct perf_options *options,
			     size_t provider, size_t size)
{
	struct perf_spec spec = options->spec;

	spec.provider = options->providers[provider];
	spec.bytes = options->sizes[size];
	if (!options->check_given)
		spec.check = spec.bytes <= AUTO_CHECK_BYTES && !options->peer;
	if (!spec.window) {
		uint64_t bytes = spec.bytes > spec.bulk_bytes ? spec.bytes
							      : spec.bulk_bytes;

		spec.window = DEFAULT_WINDOW;
		while (spec.window > 2 &&
		       spec.window * bytes > DEFAULT_WINDOW_BYTES)
			spec.window /= 2;
	}
	return spec;
}

/* Refuses now what would otherwise fail after minutes of other runs. */
static void check_plan(const struct perf_options *options)
{
	size_t largest = 0;

	for (size_t size = 0; size < options->size_count; size++) {
		struct perf_spec spec = plan(options, 0, size);
		const char *fault = perf_spec_fault(&spec);

		if (fault)
			uet_tool_usage_error(&perf_tool, "%s", fault);
		if (spec.bytes > options->sizes[largest])
			largest = size;
	}
	for (size_t i = 0; i < options->provider_count; i++) {
		struct perf_spec spec = plan(options, i, largest);

		perf_link_probe(options, &spec);
	}
}

static json_t *run_with_server(const struct perf_options *options,
			       const struct perf_spec *spec, int fd)
{
	json_t *request = perf_spec_pack(spec);

	perf_oob_send(fd, request);
	json_decref(request);
	return perf_run(options, spec, &fd, 1);
}

/* The providers take turns, so that a change in the machine hits all alike. */
static void run_size(const struct perf_options *options, int fd, size_t size,
		     json_t *results, struct perf_medians *medians)
{
	struct perf_samples figures[PERF_MAX_PROVIDERS] = {0};
	size_t runs = options->repeats * options->provider_count;

	for (size_t run = 0; run < runs; run++) {
		size_t provider = run % options->provider_count;
		struct perf_spec spec = plan(options, provider, size);
		json_t *result;

		if (options->compare) {
			fprintf(stderr, "[%zu/%zu] %" PRIu64 " bytes over ",
				size * runs + run + 1,
				options->size_count * runs, spec.bytes);
			uet_tool_put_text(stderr, spec.provider);
			fputc('\n', stderr);
		}
		result = options->peer ? perf_foreign_run(options, &spec)
				       : run_with_server(options, &spec, fd);
		perf_samples_add(&figures[provider],
				 json_number_value(json_object_get(
					 result, spec.test->figure)));
		record(options, results, result);
	}
	for (size_t i = 0; i < options->provider_count; i++) {
		medians->at[i][size] = perf_samples_quantile(&figures[i], 0.5);
		free(figures[i].values);
	}
}

static FILE *create(const char *path)
{
	FILE *file = path ? fopen(path, "w") : NULL;

	if (path && !file)
		perf_fail("cannot write %s: %s", path, strerror(errno));
	return file;
}

static void finish(FILE *file, const char *path)
{
	if (ferror(file) || fclose(file))
		perf_fail("cannot write %s: %s", path, strerror(errno));
}

static void put_json(FILE *out, const json_t *results)
{
	json_dumpf(results, out,
		   JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(7));
	fputc('\n', out);
}

static void drive(const struct perf_options *options, json_t *results)
{
	struct perf_medians medians;
	FILE *plot;
	int fd;

	check_plan(options);
	plot = create(options->plot);
	fd = options->peer ? -1 : perf_oob_connect(options);
	for (size_t size = 0; size < options->size_count; size++)
		run_size(options, fd, size, results, &medians);
	if (fd >= 0)
		close(fd);
	if (options->compare && !options->json)
		perf_report_comparison(options, &medians);
	if (plot) {
		perf_plot(plot, options, &medians);
		finish(plot, options->plot);
	}
}

int main(int argc, char **argv)
{
	struct perf_options options;
	json_t *results;
	FILE *output;

	perf_options_parse(&options, argc, argv);
	output = create(options.output);
	results = json_array();
	if (options.host || options.peer)
		drive(&options, results);
	else
		serve(&options, results);
	if (options.json)
		put_json(stdout, results);
	if (output) {
		put_json(output, results);
		finish(output, options.output);
	}
	json_decref(results);
	return uet_tool_finish(&perf_tool, UET_EXIT_OK);
}
