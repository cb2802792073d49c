/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Collectives: every pair of ranks talks, in the patterns MPI chooses. */
#include "job.h"

#include <stdlib.h>

static void broadcast(const struct job *job, int bytes, int root)
{
	uint8_t *data = job_alloc((size_t) bytes, 1);
	MPI_Request request;

	if (job->rank == root)
		job_fill(data, bytes, root, 0);
	MPI_Ibcast(data, bytes, MPI_BYTE, root, MPI_COMM_WORLD, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	job_verify(data, bytes, root, 0);
	free(data);
}

/* Over a communicator of its own, with the ranks in reverse. */
static void all_gather(const struct job *job, int bytes)
{
	uint8_t *out = job_alloc((size_t) bytes, 1);
	uint8_t *in = job_alloc((size_t) job->size, (size_t) bytes);
	MPI_Comm reversed;

	MPI_Comm_split(MPI_COMM_WORLD, 0, job->size - job->rank, &reversed);
	job_fill(out, bytes, job->rank, 1);
	MPI_Allgather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, reversed);
	for (int i = 0; i < job->size; i++)
		job_verify(in + (ptrdiff_t) i * bytes, bytes, job->size - 1 - i,
			   1);
	MPI_Comm_free(&reversed);
	free(in);
	free(out);
}

static void gather_and_scatter(const struct job *job, int bytes, int root)
{
	uint8_t *own = job_alloc((size_t) bytes, 1);
	uint8_t *back = job_alloc((size_t) bytes, 1);
	uint8_t *all = job_alloc((size_t) job->size, (size_t) bytes);

	job_fill(own, bytes, job->rank, 2);
	MPI_Gather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, root,
		   MPI_COMM_WORLD);
	MPI_Scatter(all, bytes, MPI_BYTE, back, bytes, MPI_BYTE, root,
		    MPI_COMM_WORLD);
	job_verify(back, bytes, job->rank, 2);
	free(all);
	free(back);
	free(own);
}

void check_collectives(const struct job *job)
{
	static const int sizes[] = {8, 1000, 30000, 150000};

	for (int i = 0; i < JOB_COUNT(sizes); i++) {
		broadcast(job, sizes[i], i % job->size);
		all_gather(job, sizes[i]);
		gather_and_scatter(job, sizes[i], i % job->size);
		job_all_reduce(job, sizes[i] / 8, i);
		job_all_to_all(job, sizes[i], i);
	}
}
