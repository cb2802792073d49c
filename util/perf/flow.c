/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends or receives one flow of tagged messages through a sliding window. */
#include "perf/flow.h"

#include <inttypes.h>
#include <rdma/fi_tagged.h>
#include <string.h>

#define TAG_LAST 1ULL
#define TAG_CHANNEL_SHIFT 1
#define TAG_CLIENT_SHIFT 4

static uint64_t pattern(uint64_t serial, size_t offset)
{
	return (serial + 1) * 0x9e3779b97f4a7c15 + offset * 0xd1342543de82ef95;
}

void perf_data_fill(uint8_t *data, size_t bytes, uint64_t serial)
{
	uint64_t word;
	size_t at;

	for (at = 0; at + sizeof(word) <= bytes; at += sizeof(word)) {
		word = pattern(serial, at);
		memcpy(data + at, &word, sizeof(word));
	}
	word = pattern(serial, at);
	memcpy(data + at, &word, bytes - at);
}

void perf_data_verify(const uint8_t *data, size_t bytes, uint64_t serial)
{
	for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {
		uint64_t word = pattern(serial, at);

		if (bytes - at >= sizeof(word)
			    ? memcmp(data + at, &word, sizeof(word)) != 0
			    : memcmp(data + at, &word, bytes - at) != 0)
			perf_fail("wrong data in message %" PRIu64
				  " at byte %zu of %zu",
				  serial, at, bytes);
	}
}

static void open_flow(struct perf_flow *flow, struct perf_link *link,
		      size_t peer, struct perf_shape shape, uint64_t access)
{
	/* A client has one peer and a server no index, so one term is zero. */
	uint64_t client = link->own_index + peer;

	*flow = (struct perf_flow){
		.link = link,
		.shape = shape,
		.buffer = perf_link_buffer(
			link, shape.bytes * (shape.check ? shape.window : 1),
			shape.window, access),
		.address = link->addresses[peer],
		.tag = client << TAG_CLIENT_SHIFT |
		       (uint64_t) shape.channel << TAG_CHANNEL_SHIFT,
	};
}

static struct perf_op *op_of(const struct perf_flow *flow, uint64_t serial)
{
	return &flow->buffer->ops[serial % flow->shape.window];
}

static uint8_t *data_of(const struct perf_flow *flow, uint64_t serial)
{
	size_t slot = flow->shape.check ? serial % flow->shape.window : 0;

	return flow->buffer->data + slot * flow->shape.bytes;
}

static void post_receives(struct perf_flow *flow)
{
	while (flow->posted - flow->received < flow->shape.window) {
		struct perf_op *op = op_of(flow, flow->posted);

		if (!perf_link_posted(
			    flow->link, "fi_trecv",
			    fi_trecv(flow->link->ep,
				     data_of(flow, flow->posted),
				     flow->shape.bytes, flow->buffer->desc,
				     FI_ADDR_UNSPEC, flow->tag, TAG_LAST, op)))
			return;
		op->pending = true;
		flow->posted++;
	}
}

void perf_flow_open_sender(struct perf_flow *flow, struct perf_link *link,
			   size_t peer, struct perf_shape shape)
{
	open_flow(flow, link, peer, shape, FI_SEND);
	perf_data_fill(flow->buffer->data, shape.bytes, 0);
}

void perf_flow_open_receiver(struct perf_flow *flow, struct perf_link *link,
			     size_t peer, struct perf_shape shape)
{
	open_flow(flow, link, peer, shape, FI_RECV);
	post_receives(flow);
}

bool perf_flow_try_send(struct perf_flow *flow, bool last)
{
	struct perf_link *link = flow->link;
	struct perf_op *op = op_of(flow, flow->posted);
	uint8_t *data = data_of(flow, flow->posted);
	size_t bytes = flow->shape.bytes;
	uint64_t tag = flow->tag | (last ? TAG_LAST : 0);
	bool inject = bytes <= link->info->tx_attr->inject_size;

	if (op->pending)
		return false;
	if (flow->shape.check)
		perf_data_fill(data, bytes, flow->posted);
	if (!perf_link_posted(link, inject ? "fi_tinject" : "fi_tsend",
			      inject ? fi_tinject(link->ep, data, bytes,
						  flow->address, tag)
				     : fi_tsend(link->ep, data, bytes,
						flow->buffer->desc,
						flow->address, tag, op)))
		return false;
	op->pending = !inject;
	flow->posted++;
	flow->ended = last;
	return true;
}

bool perf_flow_try_receive(struct perf_flow *flow)
{
	const struct perf_op *op = op_of(flow, flow->received);

	if (flow->ended)
		return false;
	/* Posting here, and not on arrival, keeps it out of a reply's way. */
	post_receives(flow);
	if (flow->received == flow->posted || op->pending)
		return false;
	if (op->bytes != flow->shape.bytes ||
	    (op->tag & ~TAG_LAST) != flow->tag)
		perf_fail("message %" PRIu64 " has %zu bytes and tag %" PRIu64
			  ", not %zu and %" PRIu64,
			  flow->received, op->bytes, op->tag, flow->shape.bytes,
			  flow->tag);
	if (flow->shape.check)
		perf_data_verify(data_of(flow, flow->received), op->bytes,
				 flow->received);
	flow->received++;
	flow->ended = op->tag & TAG_LAST;
	return true;
}

void perf_flow_send(struct perf_flow *flow, bool last)
{
	while (!perf_flow_try_send(flow, last))
		perf_link_wait(flow->link);
}

void perf_flow_receive(struct perf_flow *flow)
{
	while (!perf_flow_try_receive(flow))
		perf_link_wait(flow->link);
}

void perf_flow_drain(struct perf_flow *flow)
{
	for (size_t i = 0; i < flow->shape.window; i++)
		while (flow->buffer->ops[i].pending)
			perf_link_wait(flow->link);
}

void perf_flow_verify(const struct perf_flow *flow)
{
	if (!flow->shape.check)
		perf_data_verify(flow->buffer->data, flow->shape.bytes, 0);
}

static struct perf_shape signal_shape(enum perf_channel channel)
{
	return (struct perf_shape){channel, PERF_SIGNAL_BYTES, 1, true};
}

void perf_flow_signal(struct perf_link *link, size_t peer,
		      enum perf_channel channel)
{
	struct perf_flow flow;

	perf_flow_open_sender(&flow, link, peer, signal_shape(channel));
	perf_flow_send(&flow, true);
	perf_flow_drain(&flow);
}

void perf_flow_await(struct perf_link *link, size_t peer,
		     enum perf_channel channel)
{
	struct perf_flow flow;

	perf_flow_open_receiver(&flow, link, peer, signal_shape(channel));
	perf_flow_receive(&flow);
}
