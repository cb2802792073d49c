/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Traffic matrices in htsim's text format. */
#ifndef UET_SIM_MATRIX_H
#define UET_SIM_MATRIX_H

#include "sim/fabric/traffic.h"

/* Adds the flows of a file, "-" being stdin. False once it has said why not. */
bool uet_matrix_read(struct uet_traffic *traffic, const char *path,
		     uint32_t hosts);

#endif
