/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The variables that make each supported library take the provider. The
 * environment module is made from these lines too, so each stays on one line.
 */
#ifndef UET_INFO_SELECTION_H
#define UET_INFO_SELECTION_H

/* Open MPI 4 passes these to other hosts. Unlike its public list, it allows -x.
 */
#define UET_FORWARDED_LIST "OMPI_MCA_mca_base_env_list_internal"

/* clang-format off */
static const char *const uet_selection[][2] = {
	/* Enough for Intel MPI, Sandia OpenSHMEM and the NCCL plugin. */
	{"FI_PROVIDER", "uet"},
	{"MPIR_CVAR_CH4_NETMOD", "ofi"},
	/* Distributions exclude Open MPI's ofi components, or prefer UCX. */
	{"OMPI_MCA_pml", "cm"},
	{"OMPI_MCA_mtl", "ofi"},
	{"OMPI_MCA_btl", "self,ofi"},
	{"OMPI_MCA_osc", "^ucx"},
	/* Below pt2pt, since Open MPI 4's rdma hangs on a dynamic window. */
	{"OMPI_MCA_osc_rdma_priority", "5"},
	/* On MPI_MIN, Open MPI 4 aborts, and 5 takes every integer as unsigned. */
	{"OMPI_MCA_osc_rdma_acc_use_amo", "0"},
	{"OMPI_MCA_mca_base_env_list_internal", "FI_PROVIDER;FI_PROVIDER_PATH"},
	/* What Open MPI 5 passes to other hosts. */
	{"PMIX_MCA_pmdl_ompi_include_envars", "OMPI_*,OPAL_*,FI_*"},
};
/* clang-format on */

#endif
