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

/* The server's word that a whole window has arrived. */
static const struct perf_shape receipt_shape = {PERF_PING, PERF_SIGNAL_BYTES, 1,
						true};

static uint64_t send_stream(struct perf_link *link,
			    const struct perf_spec *spec, bool in_batches)
{
	struct perf_flow flow, receipts;
	struct perf_clock clock;

	if (in_batches)
		perf_flow_open_receiver(&receipts, link, 0, receipt_shape);
	perf_flow_open_sender(&flow, link, 0, stream_shape(spec));
	perf_flow_signal(link, 0, PERF_READY);
	perf_flow_await(link, 0, PERF_READY);
	perf_clock_start(&clock, spec);
	while (!flow.ended) {
		perf_flow_send(&flow, perf_clock_is_last(&clock, flow.posted,
							 link->now_ns));
		if (in_batches &&
		    (flow.ended || flow.posted % spec->window == 0))
			perf_flow_receive(&receipts);
		/* Injected sends never wait, so nothing else would poll. */
		else if (flow.posted % spec->window == 0)
			perf_link_poll(link);
	}
	perf_flow_drain(&flow);
	return flow.posted * spec->bytes;
}

static void receive_streams(struct perf_link *link,
			    const struct perf_spec *spec, json_t *result,
			    bool in_batches)
{
	struct perf_flow *receipts =
		perf_alloc(link->peer_count, sizeof(*receipts));
	struct perf_flow *flows = perf_alloc(link->peer_count, sizeof(*flows));
	size_t running = link->peer_count;
	struct perf_meter meter;

	for (size_t i = 0; i < link->peer_count; i++)
		perf_flow_open_receiver(&flows[i], link, i, stream_shape(spec));
	for (size_t i = 0; in_batches && i < link->peer_count; i++)
		perf_flow_open_sender(&receipts[i], link, i, receipt_shape);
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
				if (in_batches &&
				    (flows[i].ended ||
				     flows[i].received % spec->window == 0))
					perf_flow_send(&receipts[i],
						       flows[i].ended);
			}
		}
	}
	for (size_t i = 0; i < link->peer_count; i++)
		perf_flow_verify(&flows[i]);
	for (size_t i = 0; in_batches && i < link->peer_count; i++)
		perf_flow_drain(&receipts[i]);
	perf_meter_close(&meter, result);
	free(receipts);
	free(flows);
}

uint64_t perf_stream_client(struct perf_link *link,
			    const struct perf_spec *spec, json_t *result)
{
	return send_stream(link, spec, false);
}

void perf_stream_server(struct perf_link *link, const struct perf_spec *spec,
			json_t *result)
{
	receive_streams(link, spec, result, false);
}

uint64_t perf_batches_client(struct perf_link *link,
			     const struct perf_spec *spec, json_t *result)
{
	return send_stream(link, spec, true);
}

void perf_batches_server(struct perf_link *link, const struct perf_spec *spec,
			 json_t *result)
{
	receive_streams(link, spec, result, true);
}
