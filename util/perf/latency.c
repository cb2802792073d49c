/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Request and reply: latency, alone or beside a stream, and incast rounds. */
#include <stdlib.h>

#include "perf/flow.h"
#include "perf/meter.h"

/* A second receive is posted, so that none is posted inside a round trip. */
#define PING_WINDOW 2

struct exchange {
	struct perf_flow out;
	struct perf_flow in;
};

static void exchange_open(struct exchange *exchange, struct perf_link *link,
			  size_t peer, size_t out_bytes, size_t in_bytes,
			  bool check)
{
	perf_flow_open_sender(
		&exchange->out, link, peer,
		(struct perf_shape){PERF_PING, out_bytes, PING_WINDOW, check});
	perf_flow_open_receiver(
		&exchange->in, link, peer,
		(struct perf_shape){PERF_PING, in_bytes, PING_WINDOW, check});
}

static uint64_t flow_bytes(const struct perf_flow *flow, uint64_t messages)
{
	return messages * flow->shape.bytes;
}

static uint64_t exchange_close(struct exchange *exchange)
{
	perf_flow_drain(&exchange->out);
	perf_flow_verify(&exchange->in);
	return flow_bytes(&exchange->out, exchange->out.posted) +
	       flow_bytes(&exchange->in, exchange->in.received);
}

static void round_trip(struct exchange *exchange, struct perf_flow *bulk,
		       bool last)
{
	perf_flow_send(&exchange->out, last);
	while (!perf_flow_try_receive(&exchange->in)) {
		if (bulk && perf_flow_try_send(bulk, false))
			perf_link_poll(bulk->link);
		else
			perf_link_wait(exchange->in.link);
	}
}

/*
 * Times round trips to all peers at once, until every one has replied, and
 * reports `share` of each.
 */
static uint64_t ask(struct perf_link *link, const struct perf_spec *spec,
		    size_t request_bytes, struct perf_flow *bulk, double share,
		    json_t *result)
{
	struct exchange *peers = perf_alloc(link->peer_count, sizeof(*peers));
	struct perf_samples samples = {0};
	struct perf_clock clock;
	uint64_t bytes = 0;

	for (size_t i = 0; i < link->peer_count; i++)
		exchange_open(&peers[i], link, i, request_bytes, spec->bytes,
			      spec->check);
	perf_clock_start(&clock, spec);
	while (!peers->out.ended) {
		uint64_t start_ns = perf_now_ns();
		bool last =
			perf_clock_is_last(&clock, peers->out.posted, start_ns);

		for (size_t i = 1; i < link->peer_count; i++)
			perf_flow_send(&peers[i].out, last);
		round_trip(peers, bulk, last);
		for (size_t i = 1; i < link->peer_count; i++)
			perf_flow_receive(&peers[i].in);
		if (start_ns >= clock.warm_ns)
			perf_samples_add(&samples,
					 (double) (perf_now_ns() - start_ns) /
						 1e3 * share);
	}
	if (bulk)
		perf_flow_send(bulk, true);
	for (size_t i = 0; i < link->peer_count; i++)
		bytes += exchange_close(&peers[i]);
	perf_samples_close(&samples, result);
	free(peers);
	return bytes;
}

static uint64_t answer(struct perf_link *link, const struct perf_spec *spec,
		       size_t request_bytes, struct perf_flow *bulk)
{
	struct exchange exchange;

	exchange_open(&exchange, link, 0, spec->bytes, request_bytes,
		      spec->check);
	while (!exchange.in.ended || (bulk && !bulk->ended)) {
		if (perf_flow_try_receive(&exchange.in))
			perf_flow_send(&exchange.out, exchange.in.ended);
		else if (!bulk || !perf_flow_try_receive(bulk))
			perf_link_wait(link);
	}
	return exchange_close(&exchange);
}

uint64_t perf_latency_client(struct perf_link *link,
			     const struct perf_spec *spec, json_t *result)
{
	return ask(link, spec, spec->bytes, NULL, 0.5, result);
}

void perf_latency_server(struct perf_link *link, const struct perf_spec *spec,
			 json_t *result)
{
	answer(link, spec, spec->bytes, NULL);
}

static struct perf_shape bulk_shape(const struct perf_spec *spec)
{
	return (struct perf_shape){PERF_BULK, spec->bulk_bytes, spec->window,
				   false};
}

uint64_t perf_loaded_client(struct perf_link *link,
			    const struct perf_spec *spec, json_t *result)
{
	struct perf_flow bulk;
	uint64_t bytes;

	perf_flow_open_sender(&bulk, link, 0, bulk_shape(spec));
	bytes = ask(link, spec, spec->bytes, &bulk, 0.5, result);
	perf_flow_drain(&bulk);
	return bytes + flow_bytes(&bulk, bulk.posted);
}

void perf_loaded_server(struct perf_link *link, const struct perf_spec *spec,
			json_t *result)
{
	struct perf_flow bulk;
	uint64_t start_ns = link->now_ns;

	perf_flow_open_receiver(&bulk, link, 0, bulk_shape(spec));
	answer(link, spec, spec->bytes, &bulk);
	perf_flow_verify(&bulk);
	perf_result_set(result, "bulk_mb_per_s",
			(double) flow_bytes(&bulk, bulk.received) * 1e3 /
				(double) (link->now_ns - start_ns));
}

uint64_t perf_rounds_client(struct perf_link *link,
			    const struct perf_spec *spec, json_t *result)
{
	return answer(link, spec, PERF_SIGNAL_BYTES, NULL);
}

void perf_rounds_server(struct perf_link *link, const struct perf_spec *spec,
			json_t *result)
{
	ask(link, spec, PERF_SIGNAL_BYTES, NULL, 1, result);
}
