/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The options of uet_sim that break a part of the fabric. */
#ifndef UET_SIM_FAULTS_H
#define UET_SIM_FAULTS_H

#include "sim/fabric/fabric.h"
#include "value.h"

/* Ends the process if the value makes no sense. */
void uet_fault_parse(struct uet_fabric_fault *fault,
		     enum uet_fabric_fault_kind kind, struct uet_value value);

#endif
