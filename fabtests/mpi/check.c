/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* mpi_check [--max-kib N] SUITE...: move data through MPI and check it. */
#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
	const char *name;
	void (*run)(const struct job *job);
} suites[] = {
	{"sizes", check_sizes},		  {"matching", check_matching},
	{"truncation", check_truncation}, {"collectives", check_collectives},
	{"one-sided", check_one_sided},	  {"threads", check_threads},
};

static void run_suite(const struct job *job, const char *name)
{
	double start_s = MPI_Wtime();
	int i = 0;

	while (i < JOB_COUNT(suites) && strcmp(suites[i].name, name) != 0)
		i++;
	REQUIRE(i < JOB_COUNT(suites), "no suite is named '%s'", name);
	suites[i].run(job);
	MPI_Barrier(MPI_COMM_WORLD);
	if (job->rank == 0) {
		printf("%s passed in %.2f s\n", name, MPI_Wtime() - start_s);
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	int wanted = MPI_THREAD_SINGLE;
	int granted;
	int first = 1;
	struct job job;

	for (int i = 1; i < argc; i++)
		if (strcmp(argv[i], "threads") == 0)
			wanted = MPI_THREAD_MULTIPLE;
	MPI_Init_thread(&argc, &argv, wanted, &granted);
	REQUIRE(granted >= wanted, "MPI_THREAD_MULTIPLE was refused");
	job_init(&job);
	if (argc > 2 && strcmp(argv[1], "--max-kib") == 0) {
		char *end;
		long kib = strtol(argv[2], &end, 10);

		REQUIRE(!*end && kib >= 1 && kib <= MIB,
			"--max-kib takes 1 to %d", MIB);
		job.max_bytes = (int) kib * KIB;
		first = 3;
	}
	REQUIRE(first < argc, "usage: mpi_check [--max-kib N] SUITE...");
	for (int i = first; i < argc; i++)
		run_suite(&job, argv[i]);
	MPI_Finalize();
	return EXIT_SUCCESS;
}
