/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * uet_perf. A client tells the server what to run over a TCP connection (oob);
 * both open an endpoint (link) and move messages (flow); whichever side can
 * time the test does so, and the client reports.
 */
#ifndef UET_PERF_H
#define UET_PERF_H

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/util.h"
#include "common/tool.h"

#define PERF_MAX_TIME_NS (86400 * UET_SEC)
#define PERF_MAX_CLIENTS 256
#define PERF_MAX_PROVIDERS 8
#define PERF_MAX_SIZES 64
#define PERF_MAX_REPEATS 99
#define PERF_MAX_WINDOW 1024
#define PERF_MAX_BYTES (1ULL << 30)
#define PERF_MAX_INTERVALS 100000

enum perf_idle {
	PERF_IDLE_SPIN,
	PERF_IDLE_YIELD,
	PERF_IDLE_SLEEP
};

/* One run. The client chooses, and the server is told. */
struct perf_spec {
	const char *provider;
	const struct perf_test *test;
	uint64_t bytes;
	uint64_t bulk_bytes;
	uint64_t window;
	uint64_t count; /* 0: run for time_ns */
	uint64_t time_ns;
	uint64_t warmup_ns;
	uint64_t interval_ns; /* 0: no time series */
	bool check;
};

struct perf_options {
	const char *host; /* with neither this nor `peer`, be the server */
	const char *peer; /* a UET address, where no uet_perf runs */
	uint64_t key;	  /* of that peer's region */
	uint64_t offset;  /* in that region */
	bool key_given;
	const char *bind;
	const char *domain;
	const char *plot;
	const char *output;
	uint64_t port;
	uint64_t clients;
	uint64_t timeout_ns;
	uint64_t wait_ns;
	enum perf_idle idle;
	bool json;
	bool compare;
	bool check_given;

	/* The runs are all combinations of these, each like `spec`. */
	struct perf_spec spec;
	const char *providers[PERF_MAX_PROVIDERS];
	size_t provider_count;
	uint64_t sizes[PERF_MAX_SIZES];
	size_t size_count;
	uint64_t repeats;
};

struct perf_link;

/* Each side adds its figures to `result`; a client returns the bytes moved. */
typedef uint64_t perf_client_fn(struct perf_link *link,
				const struct perf_spec *spec, json_t *result);
typedef void perf_server_fn(struct perf_link *link,
			    const struct perf_spec *spec, json_t *result);

struct perf_test {
	const char *name;
	perf_client_fn *client;
	perf_server_fn *server;
	const char *figure; /* the field of the result that --compare shows */
	const char *unit;
	uint64_t default_bytes;
	bool many_clients;
	bool rma;
};

extern const struct uet_tool perf_tool;

/* Says why and ends the process; the peer sees its connection close. */
__attribute__((format(printf, 1, 2))) _Noreturn void perf_fail(const char *fmt,
							       ...);
/* Zeroed, and page-aligned if that long; never NULL. */
void *perf_alloc(size_t count, size_t size);
uint64_t perf_now_ns(void);

/* options.c */
void perf_options_parse(struct perf_options *options, int argc, char **argv);

/* spec.c */
const struct perf_test *perf_test_find(const char *name);
json_t *perf_spec_pack(const struct perf_spec *spec);
/* `spec` points into `json`. */
void perf_spec_unpack(struct perf_spec *spec, json_t *json);
/* NULL, or what is wrong with it. */
const char *perf_spec_fault(const struct perf_spec *spec);

/* run.c: `sockets` lead to the peers. Both sides' figures are returned. */
json_t *perf_run(const struct perf_options *options,
		 const struct perf_spec *spec, const int *sockets,
		 size_t peer_count);

/* foreign.c */
struct fi_info;
/* Names --peer in the hints; returns it if it is to be fi_getinfo's node. */
const char *perf_foreign_name(const char *peer, struct fi_info *hints);
json_t *perf_foreign_run(const struct perf_options *options,
			 const struct perf_spec *spec);

/* latency.c, stream.c and rma.c */
perf_client_fn perf_latency_client;
perf_server_fn perf_latency_server;
perf_client_fn perf_loaded_client;
perf_server_fn perf_loaded_server;
perf_client_fn perf_rounds_client;
perf_server_fn perf_rounds_server;
perf_client_fn perf_stream_client;
perf_server_fn perf_stream_server;
perf_client_fn perf_batches_client;
perf_server_fn perf_batches_server;
perf_client_fn perf_write_client;
perf_server_fn perf_write_server;
perf_client_fn perf_read_client;
perf_server_fn perf_read_server;

/* Medians of the test's figure, by provider and size. */
struct perf_medians {
	double at[PERF_MAX_PROVIDERS][PERF_MAX_SIZES];
};

/* report.c and plot.c */
void perf_report_result(json_t *result);
void perf_report_comparison(const struct perf_options *options,
			    const struct perf_medians *medians);
void perf_plot(FILE *out, const struct perf_options *options,
	       const struct perf_medians *medians);

#endif
