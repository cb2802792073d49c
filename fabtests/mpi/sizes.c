/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sizes around every threshold, round a ring, expected and unexpected. */
#include "job.h"

#include <stdlib.h>

#define BATCH_MESSAGES 128
#define BATCH_BYTES 4194304
#define GUARD_BYTES 16

struct message {
	int bytes;
	uint8_t *out;
	uint8_t *in;
	MPI_Request send;
	MPI_Request recv;
};

struct batch {
	const struct job *job;
	struct message messages[BATCH_MESSAGES];
	int count;
	int total_bytes;
	int serial;
};

static void post_sends(struct batch *batch)
{
	for (int i = 0; i < batch->count; i++) {
		struct message *message = &batch->messages[i];

		message->out = job_alloc((size_t) message->bytes, 1);
		job_fill(message->out, message->bytes, batch->job->rank,
			 batch->serial + i);
		MPI_Isend(message->out, message->bytes, MPI_BYTE,
			  batch->job->next, i, MPI_COMM_WORLD, &message->send);
	}
}

static void post_receives(struct batch *batch)
{
	for (int i = 0; i < batch->count; i++) {
		struct message *message = &batch->messages[i];
		int room = message->bytes + GUARD_BYTES;

		message->in = job_alloc((size_t) room, 1);
		MPI_Irecv(message->in, room, MPI_BYTE, batch->job->prev, i,
			  MPI_COMM_WORLD, &message->recv);
	}
}

static void complete(struct batch *batch)
{
	int prev = batch->job->prev;

	for (int i = 0; i < batch->count; i++) {
		struct message *message = &batch->messages[i];
		MPI_Status status;

		MPI_Wait(&message->recv, &status);
		job_verify_status(&status, prev, i, message->bytes);
		job_verify(message->in, message->bytes, prev,
			   batch->serial + i);
		job_verify_zero(message->in + message->bytes, GUARD_BYTES);
		free(message->in);
	}
	for (int i = 0; i < batch->count; i++) {
		MPI_Wait(&batch->messages[i].send, MPI_STATUS_IGNORE);
		free(batch->messages[i].out);
	}
	batch->serial += batch->count;
}

static void flush(struct batch *batch)
{
	post_receives(batch);
	MPI_Barrier(MPI_COMM_WORLD);
	post_sends(batch);
	complete(batch);

	post_sends(batch);
	job_ring_fence(batch->job);
	post_receives(batch);
	complete(batch);

	batch->count = 0;
	batch->total_bytes = 0;
}

static void add_range(struct batch *batch, int least, int most)
{
	for (int bytes = least; bytes <= most; bytes++) {
		batch->messages[batch->count++].bytes = bytes;
		batch->total_bytes += bytes;
		if (batch->count == BATCH_MESSAGES ||
		    batch->total_bytes >= BATCH_BYTES)
			flush(batch);
	}
}

static void add_around(struct batch *batch, int bytes)
{
	if (bytes <= batch->job->max_bytes)
		add_range(batch, bytes - 1, bytes + 1);
}

void check_sizes(const struct job *job)
{
	struct batch batch = {.job = job};

	/* Inject limits, and MPI's own headers pushing data over a limit. */
	add_range(&batch, 0, 300);
	add_range(&batch, 8 * KIB - 80, 8 * KIB);
	/* Whatever payload the headers leave of an MTU of 1500. */
	add_range(&batch, 1300, 1500);
	for (int payload = 1340; payload <= 1440; payload += 4) {
		add_around(&batch, 2 * payload);
		add_around(&batch, 3 * payload);
	}
	for (int packets = 1; packets <= 17; packets++) {
		add_around(&batch, packets * KIB);
		add_around(&batch, packets * 4 * KIB);
		add_around(&batch, packets * 8 * KIB);
	}
	for (int shift = 9; shift <= 30; shift++)
		add_around(&batch, 1 << shift);
	flush(&batch);
}
