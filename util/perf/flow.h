/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A flow is one direction of tagged messages of one size, with a sliding window
 * of operations. The tag names the flow and marks its last message.
 */
#ifndef UET_PERF_FLOW_H
#define UET_PERF_FLOW_H

#include "perf/link.h"

#define PERF_SIGNAL_BYTES 8

enum perf_channel {
	PERF_GREETING,
	PERF_READY,
	PERF_PING,
	PERF_BULK
};

struct perf_shape {
	enum perf_channel channel;
	size_t bytes;
	size_t window;
	/*
	 * Each message has its own data and each operation its own buffer.
	 * Otherwise all share one, which is checked after the last message.
	 */
	bool check;
};

struct perf_flow {
	struct perf_link *link;
	struct perf_shape shape;
	const struct perf_buffer *buffer;
	fi_addr_t address;
	uint64_t tag;
	uint64_t posted;
	uint64_t received;
	bool ended;
};

/* Flows need no closing: the link owns their memory. */
void perf_flow_open_sender(struct perf_flow *flow, struct perf_link *link,
			   size_t peer, struct perf_shape shape);
void perf_flow_open_receiver(struct perf_flow *flow, struct perf_link *link,
			     size_t peer, struct perf_shape shape);

/* One message, or false if that takes a poll first. */
bool perf_flow_try_send(struct perf_flow *flow, bool last);
bool perf_flow_try_receive(struct perf_flow *flow);

void perf_flow_send(struct perf_flow *flow, bool last);
void perf_flow_receive(struct perf_flow *flow);
/* Waits until every send has completed. */
void perf_flow_drain(struct perf_flow *flow);
/* Checks the shared buffer of a receiver that has ended. */
void perf_flow_verify(const struct perf_flow *flow);

/* A flow of one short message. */
void perf_flow_signal(struct perf_link *link, size_t peer,
		      enum perf_channel channel);
void perf_flow_await(struct perf_link *link, size_t peer,
		     enum perf_channel channel);

void perf_data_fill(uint8_t *data, size_t bytes, uint64_t serial);
void perf_data_verify(const uint8_t *data, size_t bytes, uint64_t serial);

#endif
