/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * RMA bandwidth, timed by the client. Each operation of the window has its own
 * part of the region, and counts when its data are in place. With --peer they
 * all use one part, whose contents are not known.
 */
#include <rdma/fi_rma.h>
#include <string.h>

#include "perf/flow.h"
#include "perf/meter.h"
#include "perf/oob.h"

/* The server sees no completions, so it is told that the run goes on. */
#define HEARTBEAT_NS (200 * UET_MS)

static const struct perf_shape heartbeat_shape = {PERF_PING, PERF_SIGNAL_BYTES,
						  2, true};

struct initiator {
	struct perf_link *link;
	const struct perf_spec *spec;
	const struct perf_buffer *buffer;
	struct perf_flow heartbeat;
	uint64_t beat_ns;
	json_int_t address;
	json_int_t key;
	bool has_server;
	bool reading;
};

static void fill_slots(const struct perf_buffer *buffer,
		       const struct perf_spec *spec)
{
	for (size_t slot = 0; slot < spec->window; slot++)
		perf_data_fill(buffer->data + slot * spec->bytes, spec->bytes,
			       slot);
}

static void verify_slots(const struct perf_buffer *buffer,
			 const struct perf_spec *spec)
{
	for (size_t slot = 0; slot < spec->window; slot++)
		perf_data_verify(buffer->data + slot * spec->bytes, spec->bytes,
				 slot);
}

static bool try_post(const struct initiator *self, size_t slot)
{
	struct perf_link *link = self->link;
	size_t bytes = self->spec->bytes;
	struct perf_op *op = &self->buffer->ops[slot];
	struct iovec local = {self->buffer->data + slot * bytes, bytes};
	struct fi_rma_iov remote = {
		(uint64_t) self->address +
			(self->has_server ? slot * bytes : 0),
		bytes, (uint64_t) self->key};
	void *desc = self->buffer->desc;
	struct fi_msg_rma msg = {
		.msg_iov = &local,
		.desc = &desc,
		.iov_count = 1,
		.addr = link->addresses[0],
		.rma_iov = &remote,
		.rma_iov_count = 1,
		.context = op,
	};

	if (self->reading)
		op->pending = perf_link_posted(
			link, "fi_readmsg",
			fi_readmsg(link->ep, &msg, FI_COMPLETION));
	else
		op->pending = perf_link_posted(
			link, "fi_writemsg",
			fi_writemsg(link->ep, &msg,
				    FI_COMPLETION | FI_DELIVERY_COMPLETE));
	return op->pending;
}

static void complete(struct initiator *self, size_t slot)
{
	const struct perf_spec *spec = self->spec;

	if (self->reading && spec->check)
		perf_data_verify(self->buffer->data + slot * spec->bytes,
				 spec->bytes, slot);
	if (self->has_server &&
	    self->link->now_ns - self->beat_ns > HEARTBEAT_NS &&
	    perf_flow_try_send(&self->heartbeat, false))
		self->beat_ns = self->link->now_ns;
}

static uint64_t transfer(struct initiator *self, const struct perf_spec *limit,
			 json_t *result)
{
	const struct perf_spec *spec = self->spec;
	struct perf_meter meter;
	uint64_t posted = 0;
	uint64_t done = 0;
	bool ended = false;

	perf_meter_open(&meter, limit, 1);
	while (!ended || done < posted) {
		size_t head = done % spec->window;
		size_t tail = posted % spec->window;
		bool room = !ended && posted - done < spec->window;

		if (done < posted && !self->buffer->ops[head].pending) {
			complete(self, head);
			perf_meter_add(&meter, 0, self->link->now_ns, false);
			done++;
			continue;
		}
		if (room && self->reading && spec->check)
			memset(self->buffer->data + tail * spec->bytes, 0,
			       spec->bytes);
		if (room && try_post(self, tail))
			ended = perf_clock_is_last(&meter.clock, posted++,
						   self->link->now_ns);
		else
			perf_link_wait(self->link);
	}
	perf_meter_close(&meter, result);
	return done * spec->bytes;
}

static uint64_t initiate(struct perf_link *link, const struct perf_spec *spec,
			 bool reading, json_t *result)
{
	struct initiator self = {.link = link,
				 .spec = spec,
				 .reading = reading,
				 .has_server = !link->options->peer,
				 .address = (json_int_t) link->options->offset,
				 .key = (json_int_t) link->options->key};
	struct perf_spec first_pass = {.bytes = spec->bytes,
				       .count = spec->window};
	json_t *region;
	uint64_t bytes;

	self.buffer =
		perf_link_buffer(link, spec->window * spec->bytes, spec->window,
				 reading ? FI_READ : FI_WRITE);
	if (!reading)
		fill_slots(self.buffer, spec);
	if (!self.has_server)
		return transfer(&self, spec, result);
	perf_flow_open_sender(&self.heartbeat, link, 0, heartbeat_shape);
	region = perf_link_receive(link, 0);
	if (json_unpack(region, "{sI sI}", "address", &self.address, "key",
			&self.key))
		perf_fail("the server described no memory region");
	json_decref(region);

	/* However short the run, every part holds data that can be checked. */
	bytes = transfer(&self, &first_pass, result);
	bytes += transfer(&self, spec, result);
	perf_flow_send(&self.heartbeat, true);
	perf_flow_drain(&self.heartbeat);
	if (reading)
		verify_slots(self.buffer, spec);
	return bytes;
}

static void expose(struct perf_link *link, const struct perf_spec *spec,
		   uint64_t access)
{
	const struct perf_buffer *buffer =
		perf_link_buffer(link, spec->window * spec->bytes, 0, access);
	bool virtual = link->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR;
	json_t *region =
		json_pack("{sI sI}", "address",
			  (json_int_t) (virtual ? (uintptr_t) buffer->data : 0),
			  "key", (json_int_t) fi_mr_key(buffer->mr));
	struct perf_flow heartbeat;

	if (access == FI_REMOTE_READ)
		fill_slots(buffer, spec);
	perf_flow_open_receiver(&heartbeat, link, 0, heartbeat_shape);
	perf_oob_send(link->sockets[0], region);
	json_decref(region);
	while (!heartbeat.ended)
		perf_flow_receive(&heartbeat);
	verify_slots(buffer, spec);
}

uint64_t perf_write_client(struct perf_link *link, const struct perf_spec *spec,
			   json_t *result)
{
	return initiate(link, spec, false, result);
}

void perf_write_server(struct perf_link *link, const struct perf_spec *spec,
		       json_t *result)
{
	expose(link, spec, FI_REMOTE_WRITE);
}

uint64_t perf_read_client(struct perf_link *link, const struct perf_spec *spec,
			  json_t *result)
{
	return initiate(link, spec, true, result);
}

void perf_read_server(struct perf_link *link, const struct perf_spec *spec,
		      json_t *result)
{
	expose(link, spec, FI_REMOTE_READ);
}
