/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Whether the MPI on PATH would take the provider in this environment. */
#ifndef UET_INFO_MPI_CHOICE_H
#define UET_INFO_MPI_CHOICE_H

enum uet_mpi_choice {
	UET_MPI_ABSENT, /* there is none, or none that we know */
	UET_MPI_TAKES_US,
	UET_MPI_PASSES_US_OVER,
	UET_MPI_LACKS_LIBFABRIC,
};

/* Runs the MPI's own programs to ask them. Sets `name` unless it is absent. */
enum uet_mpi_choice uet_mpi_choice(const char **name);

#endif
