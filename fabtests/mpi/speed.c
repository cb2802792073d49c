/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * mpi_speed pair:        latency and bandwidth between ranks 0 and 1
 * mpi_speed collectives: the time of a fixed all-reduce and all-to-all job
 */
#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROUND_TRIPS 200
#define WINDOW 16
#define JOB_ROUNDS 8
#define MEASURE_S 1.0

typedef void step_fn(const struct job *job, uint8_t *data);

static void ping_pong(const struct job *job, uint8_t *data)
{
	for (int i = 0; i < 2 * ROUND_TRIPS; i++) {
		if (i % 2 == job->rank)
			MPI_Send(data, 8, MPI_BYTE, job->next, 0,
				 MPI_COMM_WORLD);
		else
			MPI_Recv(data, 8, MPI_BYTE, job->prev, 0,
				 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
}

static void stream(const struct job *job, uint8_t *data)
{
	MPI_Request requests[WINDOW];
	MPI_Status statuses[WINDOW];

	for (int i = 0; i < WINDOW; i++) {
		if (job->rank == 0)
			MPI_Isend(data, MIB, MPI_BYTE, 1, 0, MPI_COMM_WORLD,
				  &requests[i]);
		else
			MPI_Irecv(data + (ptrdiff_t) i * MIB, MIB, MPI_BYTE, 0,
				  0, MPI_COMM_WORLD, &requests[i]);
	}
	MPI_Waitall(WINDOW, requests, statuses);
}

/* Seconds a step, by the clock of rank 1, which receives the stream. */
static double time_step(const struct job *job, step_fn *step, uint8_t *data)
{
	double start_s;
	double elapsed_s;
	int steps = 0;

	step(job, data);
	start_s = MPI_Wtime();
	do {
		step(job, data);
		steps++;
		elapsed_s = MPI_Wtime() - start_s;
		MPI_Bcast(&elapsed_s, 1, MPI_DOUBLE, 1, MPI_COMM_WORLD);
	} while (elapsed_s < MEASURE_S);
	return elapsed_s / steps;
}

static void time_pair(const struct job *job)
{
	uint8_t *data = job_alloc(WINDOW, MIB);
	double trips_s;
	double window_s;

	REQUIRE(job->size == 2, "'pair' needs exactly two ranks");
	trips_s = time_step(job, ping_pong, data);
	job_fill(data, MIB, job->rank, 0);
	window_s = time_step(job, stream, data);
	for (int i = 0; job->rank == 1 && i < WINDOW; i++)
		job_verify(data + (ptrdiff_t) i * MIB, MIB, 0, 0);
	if (job->rank == 0) {
		printf("latency    %10.2f us    8-byte messages, one way\n",
		       trips_s * 1e6 / (2 * ROUND_TRIPS));
		printf("bandwidth  %10.0f MB/s  1 MiB messages\n",
		       WINDOW * MIB / window_s / 1e6);
	}
	free(data);
}

static void time_collectives(const struct job *job)
{
	double start_s;

	job_all_to_all(job, 8, 0); /* leave connection set-up out */
	MPI_Barrier(MPI_COMM_WORLD);
	start_s = MPI_Wtime();
	for (int round = 0; round < JOB_ROUNDS; round++) {
		job_all_reduce(job, 1, round);
		job_all_reduce(job, 2 * MIB / 8, round);
		job_all_to_all(job, 512 * KIB, round);
	}
	MPI_Barrier(MPI_COMM_WORLD);
	if (job->rank == 0)
		printf("seconds %.6f\n", MPI_Wtime() - start_s);
}

int main(int argc, char **argv)
{
	struct job job;

	MPI_Init(&argc, &argv);
	job_init(&job);
	if (argc == 2 && strcmp(argv[1], "pair") == 0)
		time_pair(&job);
	else if (argc == 2 && strcmp(argv[1], "collectives") == 0)
		time_collectives(&job);
	else
		job_fail(__FILE__, __LINE__,
			 "usage: mpi_speed pair|collectives");
	MPI_Finalize();
	return EXIT_SUCCESS;
}
