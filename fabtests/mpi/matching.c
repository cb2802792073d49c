/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* MPI's matching rules, for messages of one packet, several, and rendezvous. */
#include "job.h"

#include <stdlib.h>
#include <string.h>

#define LARGEST 200000
#define TAG 7
#define ORDERED_MESSAGES 60
#define FLOOD_MESSAGES 2000
#define FLOOD_BYTES 200

static const int mixed_bytes[] = {8, LARGEST, 0, 20000, 100, 70000};

/* One message on its way to the next rank, and room for one to arrive. */
struct trip {
	const struct job *job;
	int bytes;
	uint8_t *out;
	uint8_t *in;
	MPI_Request send;
};

static void trip_send(struct trip *trip)
{
	MPI_Isend(trip->out, trip->bytes, MPI_BYTE, trip->job->next, TAG,
		  MPI_COMM_WORLD, &trip->send);
}

static void trip_verify(const struct trip *trip, const MPI_Status *status)
{
	job_verify_status(status, trip->job->prev, TAG, trip->bytes);
	job_verify(trip->in, trip->bytes, trip->job->prev, 0);
}

static void trip_receive(const struct trip *trip)
{
	MPI_Status status;

	MPI_Recv(trip->in, trip->bytes, MPI_BYTE, trip->job->prev, TAG,
		 MPI_COMM_WORLD, &status);
	trip_verify(trip, &status);
}

static void synchronous_send(struct trip *trip)
{
	int done;

	MPI_Issend(trip->out, trip->bytes, MPI_BYTE, trip->job->next, TAG,
		   MPI_COMM_WORLD, &trip->send);
	job_ring_fence(trip->job);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Test(&trip->send, &done, MPI_STATUS_IGNORE);
	REQUIRE(!done, "MPI_Issend finished before its receive was posted");
	MPI_Barrier(MPI_COMM_WORLD);
	trip_receive(trip);
	MPI_Wait(&trip->send, MPI_STATUS_IGNORE);

	if (trip->job->rank != 0)
		trip_receive(trip);
	MPI_Ssend(trip->out, trip->bytes, MPI_BYTE, trip->job->next, TAG,
		  MPI_COMM_WORLD);
	if (trip->job->rank == 0)
		trip_receive(trip);
}

static void self_send(struct trip *trip)
{
	int self = trip->job->rank;
	MPI_Status status;

	MPI_Isend(trip->out, trip->bytes, MPI_BYTE, self, TAG, MPI_COMM_WORLD,
		  &trip->send);
	MPI_Recv(trip->in, trip->bytes, MPI_BYTE, self, TAG, MPI_COMM_WORLD,
		 &status);
	job_verify_status(&status, self, TAG, trip->bytes);
	job_verify(trip->in, trip->bytes, self, 0);
}

static void probe(struct trip *trip)
{
	MPI_Status status;
	int found;

	trip_send(trip);
	MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
	job_verify_status(&status, trip->job->prev, TAG, trip->bytes);
	MPI_Iprobe(MPI_ANY_SOURCE, TAG + 1, MPI_COMM_WORLD, &found, &status);
	REQUIRE(!found, "a probe found a tag that nobody sent");
	trip_receive(trip);
}

static void matched_probe(struct trip *trip)
{
	MPI_Message message;
	MPI_Status status;
	int found;

	trip_send(trip);
	MPI_Mprobe(trip->job->prev, TAG, MPI_COMM_WORLD, &message, &status);
	job_verify_status(&status, trip->job->prev, TAG, trip->bytes);
	MPI_Iprobe(trip->job->prev, TAG, MPI_COMM_WORLD, &found, &status);
	REQUIRE(!found, "a claimed message can still be probed");
	MPI_Mrecv(trip->in, trip->bytes, MPI_BYTE, &message, &status);
	trip_verify(trip, &status);
}

static void cancel(struct trip *trip)
{
	MPI_Request recv;
	MPI_Status status;
	int cancelled;

	MPI_Irecv(trip->in, trip->bytes, MPI_BYTE, trip->job->prev, TAG,
		  MPI_COMM_WORLD, &recv);
	MPI_Cancel(&recv);
	MPI_Wait(&recv, &status);
	MPI_Test_cancelled(&status, &cancelled);
	REQUIRE(cancelled, "an unmatched receive was not cancelled");
	MPI_Barrier(MPI_COMM_WORLD);
	trip_send(trip);
	trip_receive(trip);
}

static void truncation(struct trip *trip)
{
	int room = trip->bytes / 2;
	int class;

	if (trip->bytes == 0)
		return;
	trip_send(trip);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	MPI_Error_class(MPI_Recv(trip->in, room, MPI_BYTE, trip->job->prev, TAG,
				 MPI_COMM_WORLD, MPI_STATUS_IGNORE),
			&class);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
	REQUIRE(class == MPI_ERR_TRUNCATE,
		"%d bytes into %d gave error class %d", trip->bytes, room,
		class);
	job_verify_zero(trip->in + room, trip->bytes - room);
}

/* Sends the first half of every eight bytes into the second half. */
static void vector_type(struct trip *trip)
{
	MPI_Datatype halves;

	if (trip->bytes == 0)
		return;
	MPI_Type_vector(trip->bytes / 8, 4, 8, MPI_BYTE, &halves);
	MPI_Type_commit(&halves);
	MPI_Sendrecv(trip->out, 1, halves, trip->job->next, TAG, trip->in + 4,
		     1, halves, trip->job->prev, TAG, MPI_COMM_WORLD,
		     MPI_STATUS_IGNORE);
	MPI_Type_free(&halves);
	job_fill(trip->out, trip->bytes, trip->job->prev, 0);
	for (int at = 0; at + 8 <= trip->bytes; at += 8) {
		job_verify_zero(trip->in + at, 4);
		REQUIRE(memcmp(trip->in + at + 4, trip->out + at, 4) == 0,
			"block %d of a vector is wrong", at / 8);
	}
}

static void at_each_size(const struct job *job, void (*check)(struct trip *))
{
	for (int i = 0; i < JOB_COUNT(mixed_bytes); i++) {
		struct trip trip = {
			.job = job,
			.bytes = mixed_bytes[i],
			.out = job_alloc(LARGEST, 1),
			.in = job_alloc(LARGEST, 1),
			.send = MPI_REQUEST_NULL,
		};

		job_fill(trip.out, trip.bytes, job->rank, 0);
		check(&trip);
		MPI_Wait(&trip.send, MPI_STATUS_IGNORE);
		MPI_Barrier(MPI_COMM_WORLD);
		free(trip.out);
		free(trip.in);
	}
}

static int ordered_bytes(int serial)
{
	return mixed_bytes[serial % JOB_COUNT(mixed_bytes)];
}

static void send_in_order(const struct job *job)
{
	MPI_Request sends[ORDERED_MESSAGES];
	uint8_t *out[ORDERED_MESSAGES];

	for (int i = 0; i < ORDERED_MESSAGES; i++) {
		out[i] = job_alloc((size_t) ordered_bytes(i), 1);
		job_fill(out[i], ordered_bytes(i), job->rank, i);
		MPI_Isend(out[i], ordered_bytes(i), MPI_BYTE, 0, i,
			  MPI_COMM_WORLD, &sends[i]);
	}
	for (int i = 0; i < ORDERED_MESSAGES; i++) {
		MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
		free(out[i]);
	}
}

/* A small message must not overtake a large one from the same sender. */
static void receive_wildcards_in_order(const struct job *job)
{
	int *serials = job_alloc((size_t) job->size, sizeof(*serials));
	uint8_t *in = job_alloc(LARGEST, 1);

	for (int i = 0; i < ORDERED_MESSAGES * (job->size - 1); i++) {
		MPI_Status status;
		int serial;

		MPI_Recv(in, LARGEST, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG,
			 MPI_COMM_WORLD, &status);
		REQUIRE(status.MPI_SOURCE > 0 && status.MPI_SOURCE < job->size,
			"a message came from rank %d", status.MPI_SOURCE);
		serial = serials[status.MPI_SOURCE]++;
		job_verify_status(&status, status.MPI_SOURCE, serial,
				  ordered_bytes(serial));
		job_verify(in, ordered_bytes(serial), status.MPI_SOURCE,
			   serial);
	}
	free(in);
	free(serials);
}

/* All arrive before any receive; the odd ones are then taken first. */
static void unexpected_flood(const struct job *job)
{
	MPI_Request *sends = job_alloc(FLOOD_MESSAGES, sizeof(MPI_Request));
	uint8_t(*out)[FLOOD_BYTES] = job_alloc(FLOOD_MESSAGES, sizeof(*out));
	uint8_t in[FLOOD_BYTES];

	for (int i = 0; i < FLOOD_MESSAGES; i++) {
		job_fill(out[i], FLOOD_BYTES, job->rank, i);
		MPI_Isend(out[i], FLOOD_BYTES, MPI_BYTE, job->next, i % 2,
			  MPI_COMM_WORLD, &sends[i]);
	}
	job_ring_fence(job);
	for (int tag = 1; tag >= 0; tag--) {
		for (int i = tag; i < FLOOD_MESSAGES; i += 2) {
			MPI_Recv(in, FLOOD_BYTES, MPI_BYTE, job->prev, tag,
				 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
			job_verify(in, FLOOD_BYTES, job->prev, i);
		}
	}
	for (int i = 0; i < FLOOD_MESSAGES; i++)
		MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
	free(out);
	free(sends);
}

void check_matching(const struct job *job)
{
	if (job->rank == 0)
		receive_wildcards_in_order(job);
	else
		send_in_order(job);
	MPI_Barrier(MPI_COMM_WORLD);
	at_each_size(job, synchronous_send);
	at_each_size(job, self_send);
	at_each_size(job, probe);
	at_each_size(job, matched_probe);
	at_each_size(job, cancel);
	at_each_size(job, vector_type);
	unexpected_flood(job);
}

/* A suite of its own, since some providers do not survive it. */
void check_truncation(const struct job *job)
{
	at_each_size(job, truncation);
}
