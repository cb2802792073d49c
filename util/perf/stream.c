/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Streams from one client or many, timed where they arrive. */
#include <stdlib.h>

#include "perf/flow.h"
#include "perf/meter.h"

static struct perf_shape stream_shape(const struct perf_spec *spec)
{
	return (struct perf_shape){PERF_BULK, spec->bytes, spec->window,
				   spec->check};
}

uint64_t perf_stream_client(struct perf_link *link,
			    const struct perf_spec *spec, json_t *result)
{
	struct perf_clock clock;
	struct perf_flow flow;

	perf_flow_open_sender(&flow, link, 0, stream_shape(spec));
	perf_flow_signal(link, 0, PERF_READY);
	perf_flow_await(link, 0, PERF_READY);
	perf_clock_start(&clock, spec);
	while (!flow.ended) {
		perf_flow_send(&flow, perf_clock_is_last(&clock, flow.posted,
							 link->now_ns));
		/* Injected sends never wait, so nothing else would poll. */
		if (flow.posted % spec->window == 0)
			perf_link_poll(link);
	}
	perf_flow_drain(&flow);
	return flow.posted * spec->bytes;
}

void perf_stream_server(struct perf_link *link, const struct perf_spec *spec,
			json_t *result)
{
	struct perf_flow *flows = perf_alloc(link->peer_count, sizeof(*flows));
	size_t running = link->peer_count;
	struct perf_meter meter;

	for (size_t i = 0; i < link->peer_count; i++)
		perf_flow_open_receiver(&flows[i], link, i, stream_shape(spec));
	for (size_t i = 0; i < link->peer_count; i++)
		perf_flow_await(link, i, PERF_READY);
	for (size_t i = 0; i < link->peer_count; i++)
		perf_flow_signal(link, i, PERF_READY);
	perf_meter_open(&meter, spec, link->peer_count);
	while (running) {
		perf_link_wait(link);
		for (size_t i = 0; i < link->peer_count; i++) {
			while (perf_flow_try_receive(&flows[i])) {
				perf_meter_add(&meter, i, link->now_ns,
					       flows[i].ended);
				running -= flows[i].ended;
			}
		}
	}
	for (size_t i = 0; i < link->peer_count; i++)
		perf_flow_verify(&flows[i]);
	perf_meter_close(&meter, result);
	free(flows);
}
