/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FENCE_TAG 32767

void job_init(struct job *job)
{
	MPI_Comm_rank(MPI_COMM_WORLD, &job->rank);
	MPI_Comm_size(MPI_COMM_WORLD, &job->size);
	REQUIRE(job->size >= 2, "the job needs two ranks or more");
	job->next = (job->rank + 1) % job->size;
	job->prev = (job->rank + job->size - 1) % job->size;
	job->max_bytes = 16 * MIB;
}

void job_fail(const char *file, int line, const char *format, ...)
{
	char text[256];
	va_list args;
	int rank;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	fprintf(stderr, "rank %d: %s:%d: %s\n", rank, file, line, text);
	MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
	exit(EXIT_FAILURE);
}

void *job_alloc(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);

	REQUIRE(memory, "no memory for %zu x %zu bytes", count, size);
	return memory;
}

static uint64_t word_at(int offset, int sender, int serial)
{
	uint64_t word = ((uint64_t) sender << 52) + ((uint64_t) serial << 28) +
			(uint64_t) offset + 1;

	word *= 0x9e3779b97f4a7c15;
	return word ^ (word >> 32) ^ (word >> 56);
}

void job_fill(uint8_t *data, int bytes, int sender, int serial)
{
	uint64_t word;
	int at;

	for (at = 0; at + 8 <= bytes; at += 8) {
		word = word_at(at, sender, serial);
		memcpy(data + at, &word, 8);
	}
	word = word_at(at, sender, serial);
	memcpy(data + at, &word, (size_t) (bytes - at));
}

void job_verify(const uint8_t *data, int bytes, int sender, int serial)
{
	for (int at = 0; at < bytes; at += 8) {
		uint64_t word = word_at(at, sender, serial);
		int differs = at + 8 <= bytes ? memcmp(data + at, &word, 8)
					      : memcmp(data + at, &word,
						       (size_t) (bytes - at));

		REQUIRE(!differs,
			"message %d from rank %d is wrong at byte %d of %d",
			serial, sender, at, bytes);
	}
}

void job_verify_zero(const uint8_t *data, int bytes)
{
	for (int at = 0; at < bytes; at++)
		REQUIRE(!data[at], "byte %d outside the data was written", at);
}

void job_verify_status(const MPI_Status *status, int source, int tag, int bytes)
{
	int count;

	MPI_Get_count(status, MPI_BYTE, &count);
	REQUIRE(status->MPI_SOURCE == source && status->MPI_TAG == tag &&
			count == bytes,
		"got source %d, tag %d, %d bytes; expected %d, %d, %d",
		status->MPI_SOURCE, status->MPI_TAG, count, source, tag, bytes);
}

void job_ring_fence(const struct job *job)
{
	MPI_Sendrecv(NULL, 0, MPI_BYTE, job->next, FENCE_TAG, NULL, 0, MPI_BYTE,
		     job->prev, FENCE_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void job_all_reduce(const struct job *job, int count, int serial)
{
	int64_t *terms = job_alloc((size_t) count, sizeof(*terms));
	int64_t *sums = job_alloc((size_t) count, sizeof(*sums));
	int64_t weight = (int64_t) job->size * (job->size + 1) / 2;

	for (int i = 0; i < count; i++)
		terms[i] = (int64_t) (job->rank + 1) * (i + serial + 1);
	MPI_Allreduce(terms, sums, count, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < count; i++)
		REQUIRE(sums[i] == weight * (i + serial + 1),
			"sum %d of %d is wrong", i, count);
	free(sums);
	free(terms);
}

void job_all_to_all(const struct job *job, int bytes, int serial)
{
	uint8_t *out = job_alloc((size_t) job->size, (size_t) bytes);
	uint8_t *in = job_alloc((size_t) job->size, (size_t) bytes);

	for (int peer = 0; peer < job->size; peer++)
		job_fill(out + (ptrdiff_t) peer * bytes, bytes, job->rank,
			 serial + peer);
	MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, MPI_COMM_WORLD);
	for (int peer = 0; peer < job->size; peer++)
		job_verify(in + (ptrdiff_t) peer * bytes, bytes, peer,
			   serial + job->rank);
	free(in);
	free(out);
}
