/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* MPI_THREAD_MULTIPLE: threads share one endpoint and keep their own order. */
#include "job.h"

#include <pthread.h>
#include <stdlib.h>

#define THREADS 3
#define ROUNDS 8
#define LARGEST 100000

static const int sizes[] = {8, LARGEST, 0, 9000, 300};

struct worker {
	const struct job *job;
	int tag;
	pthread_t thread;
};

static void run_round(const struct worker *worker, int serial)
{
	const struct job *job = worker->job;
	uint8_t(*out)[LARGEST] = job_alloc(JOB_COUNT(sizes), sizeof(*out));
	uint8_t(*in)[LARGEST] = job_alloc(JOB_COUNT(sizes), sizeof(*in));
	MPI_Request sends[JOB_COUNT(sizes)];
	MPI_Request recvs[JOB_COUNT(sizes)];
	MPI_Status statuses[JOB_COUNT(sizes)];

	for (int i = 0; i < JOB_COUNT(sizes); i++) {
		job_fill(out[i], sizes[i], job->rank, serial + i);
		MPI_Isend(out[i], sizes[i], MPI_BYTE, job->next, worker->tag,
			  MPI_COMM_WORLD, &sends[i]);
		MPI_Irecv(in[i], LARGEST, MPI_BYTE, MPI_ANY_SOURCE, worker->tag,
			  MPI_COMM_WORLD, &recvs[i]);
	}
	MPI_Waitall(JOB_COUNT(sizes), recvs, statuses);
	for (int i = 0; i < JOB_COUNT(sizes); i++) {
		job_verify_status(&statuses[i], job->prev, worker->tag,
				  sizes[i]);
		job_verify(in[i], sizes[i], job->prev, serial + i);
	}
	MPI_Waitall(JOB_COUNT(sizes), sends, statuses);
	free(in);
	free(out);
}

static void *work(void *argument)
{
	const struct worker *worker = argument;

	for (int round = 0; round < ROUNDS; round++)
		run_round(worker,
			  (worker->tag * ROUNDS + round) * JOB_COUNT(sizes));
	return NULL;
}

void check_threads(const struct job *job)
{
	struct worker workers[THREADS];

	for (int i = 0; i < THREADS; i++) {
		workers[i] = (struct worker){.job = job, .tag = i};
		REQUIRE(!pthread_create(&workers[i].thread, NULL, work,
					&workers[i]),
			"cannot start a thread");
	}
	job_all_reduce(job, 1000, 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(workers[i].thread, NULL);
}
