/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "info/mpi_choice.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The caller frees it. NULL if the command printed nothing. */
static char *output_of(const char *command)
{
	/* NOLINTNEXTLINE(cert-env33-c): the commands are our own constants */
	FILE *pipe = popen(command, "r");
	char *text = NULL;
	size_t size = 0;

	if (!pipe)
		return NULL;
	if (getdelim(&text, &size, '\0', pipe) < 0) {
		free(text);
		text = NULL;
	}
	pclose(pipe);
	return text;
}

static bool is_set_to(const char *variable, const char *value)
{
	const char *given = getenv(variable);

	return given && !strcasecmp(given, value);
}

/* ompi_info gives the values in effect, from its files and the environment. */
static enum uet_mpi_choice ask_open_mpi(void)
{
	char *all = output_of("ompi_info --parsable --all 2>/dev/null");
	enum uet_mpi_choice choice = UET_MPI_PASSES_US_OVER;

	if (!all)
		choice = UET_MPI_ABSENT;
	else if (!strstr(all, "mca:mtl:ofi:"))
		choice = UET_MPI_LACKS_LIBFABRIC;
	else if (strstr(all, ":param:pml:value:cm\n") &&
		 strstr(all, ":param:mtl:value:ofi\n"))
		choice = UET_MPI_TAKES_US;
	free(all);
	return choice;
}

/* Its device is, for instance, "ch4:ucx,ofi", and the first is the default. */
static enum uet_mpi_choice ask_mpich(void)
{
	char *device = output_of("mpichversion --device 2>/dev/null");
	enum uet_mpi_choice choice = UET_MPI_PASSES_US_OVER;

	if (!device)
		choice = UET_MPI_ABSENT;
	else if (!strstr(device, "ofi"))
		choice = UET_MPI_LACKS_LIBFABRIC;
	else if (getenv("MPIR_CVAR_CH4_NETMOD")
			 ? is_set_to("MPIR_CVAR_CH4_NETMOD", "ofi")
			 : strstr(device, ":ofi") != NULL)
		choice = UET_MPI_TAKES_US;
	free(device);
	return choice;
}

enum uet_mpi_choice uet_mpi_choice(const char **name)
{
	char *version = output_of("mpiexec --version 2>/dev/null");
	enum uet_mpi_choice choice = UET_MPI_ABSENT;

	if (!version)
		return choice;
	if (strstr(version, "Open MPI") || strstr(version, "OpenRTE")) {
		*name = "Open MPI";
		choice = ask_open_mpi();
	} else if (strstr(version, "Intel(R) MPI")) {
		*name = "Intel MPI";
		choice = UET_MPI_TAKES_US;
	} else if (strstr(version, "HYDRA")) {
		*name = "MPICH";
		choice = ask_mpich();
	}
	free(version);
	return choice == UET_MPI_TAKES_US && !is_set_to("FI_PROVIDER", "uet")
		       ? UET_MPI_PASSES_US_OVER
		       : choice;
}
