/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One run on either side: meet, test, and pool the figures. */
#include <time.h>

#include "perf/flow.h"
#include "perf/meter.h"
#include "perf/oob.h"

/* Of all threads, so that a provider's own are counted. */
static double cpu_seconds(void)
{
	struct timespec used;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return (double) used.tv_sec + (double) used.tv_nsec / 1e9;
}

static void send_name(const struct perf_link *link, size_t peer)
{
	json_t *card = json_pack("{so sI}", "name", perf_link_name(link),
				 "index", (json_int_t) peer);

	perf_oob_send(link->sockets[peer], card);
	json_decref(card);
}

static void meet_server(struct perf_link *link, json_t *result)
{
	uint64_t start_ns;
	json_t *card;

	send_name(link, 0);
	card = perf_link_receive(link, 0);
	link->own_index =
		(size_t) json_integer_value(json_object_get(card, "index"));
	start_ns = perf_now_ns();
	perf_link_insert(link, 0, json_object_get(card, "name"));
	perf_flow_signal(link, 0, PERF_GREETING);
	perf_flow_await(link, 0, PERF_GREETING);
	perf_result_set(result, "first_reply_us",
			(double) (perf_now_ns() - start_ns) / 1e3);
	json_decref(card);
}

static void meet_client(struct perf_link *link, size_t peer)
{
	json_t *card = perf_link_receive(link, peer);

	perf_link_insert(link, peer, json_object_get(card, "name"));
	json_decref(card);
	send_name(link, peer);
	perf_flow_await(link, peer, PERF_GREETING);
	perf_flow_signal(link, peer, PERF_GREETING);
}

static double figure(const json_t *json, const char *key)
{
	return json_number_value(json_object_get(json, key));
}

/* Both sides keep up progress until the other has finished too. */
static void pool_as_server(struct perf_link *link, json_t *result, double cpu_s)
{
	double bytes = 0;

	for (size_t peer = 0; peer < link->peer_count; peer++) {
		json_t *report = perf_link_receive(link, peer);

		bytes += figure(report, "bytes");
		cpu_s += figure(report, "cpu_s");
		json_object_update_missing(result,
					   json_object_get(report, "result"));
		json_decref(report);
	}
	if (bytes > 0)
		perf_result_set(result, "cpu_s_per_gb", cpu_s / bytes * 1e9);
	for (size_t peer = 0; peer < link->peer_count; peer++)
		perf_oob_send(link->sockets[peer], result);
}

static void pool_as_client(struct perf_link *link, json_t *result, double cpu_s,
			   uint64_t bytes)
{
	json_t *report = json_pack("{sO sf sf}", "result", result, "cpu_s",
				   cpu_s, "bytes", (double) bytes);
	json_t *pooled;

	perf_oob_send(link->sockets[0], report);
	pooled = perf_link_receive(link, 0);
	json_object_update_missing(result, pooled);
	json_decref(pooled);
	json_decref(report);
}

json_t *perf_run(const struct perf_options *options,
		 const struct perf_spec *spec, const int *sockets,
		 size_t peer_count)
{
	struct perf_link link = {.options = options,
				 .sockets = sockets,
				 .peer_count = peer_count};
	json_t *result = perf_spec_pack(spec);
	uint64_t bytes;
	double start_s;

	perf_link_open(&link, spec);
	json_object_set_new(result, "provider",
			    json_string(link.info->fabric_attr->prov_name));
	if (options->host) {
		meet_server(&link, result);
		start_s = cpu_seconds();
		bytes = spec->test->client(&link, spec, result);
		pool_as_client(&link, result, cpu_seconds() - start_s, bytes);
	} else {
		for (size_t peer = 0; peer < peer_count; peer++)
			meet_client(&link, peer);
		start_s = cpu_seconds();
		spec->test->server(&link, spec, result);
		pool_as_server(&link, result, cpu_seconds() - start_s);
	}
	perf_link_close(&link);
	return result;
}
