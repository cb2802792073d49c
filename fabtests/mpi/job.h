/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the MPI programs share: their place in the job and checked data. */
#ifndef UET_MPI_JOB_H
#define UET_MPI_JOB_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

#define KIB 1024
#define MIB 1048576
#define JOB_COUNT(array) ((int) (sizeof(array) / sizeof((array)[0])))

struct job {
	int rank;
	int size;
	int next; /* neighbours in a ring */
	int prev;
	int max_bytes; /* of the size sweep */
};

void job_init(struct job *job);

/* Ends the whole job, naming the place. */
_Noreturn void job_fail(const char *file, int line, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#define REQUIRE(condition, ...)                                    \
	do {                                                       \
		if (!(condition))                                  \
			job_fail(__FILE__, __LINE__, __VA_ARGS__); \
	} while (0)

/* Zeroed memory; never NULL. */
void *job_alloc(size_t count, size_t size);

/* The data differ at every offset and for every sender and serial number. */
void job_fill(uint8_t *data, int bytes, int sender, int serial);
void job_verify(const uint8_t *data, int bytes, int sender, int serial);
void job_verify_zero(const uint8_t *data, int bytes);
void job_verify_status(const MPI_Status *status, int source, int tag,
		       int bytes);

/* Returns once all that the previous rank has sent so far has arrived. */
void job_ring_fence(const struct job *job);

/* Collectives that check their results. */
void job_all_reduce(const struct job *job, int count, int serial);
void job_all_to_all(const struct job *job, int bytes, int serial);

void check_sizes(const struct job *job);
void check_matching(const struct job *job);
void check_truncation(const struct job *job);
void check_collectives(const struct job *job);
void check_one_sided(const struct job *job);
void check_threads(const struct job *job);

#endif
