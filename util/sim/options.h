/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the command line of uet_sim asks for. */
#ifndef UET_SIM_OPTIONS_H
#define UET_SIM_OPTIONS_H

#include "common/tool.h"
#include "sim/fabric/job.h"

#define UET_SIM_MAX_FAULTS 64
/* No time, of a link or a whole run, may be longer. */
#define UET_SIM_MAX_NS (3600 * UET_SEC)

struct uet_sim_options {
	struct uet_fabric_config fabric;
	struct uet_job_config job;
	struct uet_fabric_fault faults[UET_SIM_MAX_FAULTS];
	const char *fault_texts[UET_SIM_MAX_FAULTS];
	size_t fault_count;

	const char *matrix; /* NULL: the pattern */
	enum uet_traffic_pattern pattern;
	uint32_t ranks;
	uint64_t bytes;
	uint32_t messages; /* these two as in struct uet_traffic */
	uint32_t rounds;

	uint64_t seed;
	uint64_t limit_ps; /* 0: many times the ideal */
	const char *series;
	uint64_t interval_ps; /* 0: a part of the ideal */
	bool json;
};

extern const struct uet_tool uet_sim_tool;

/* Ends the process if they make no sense. */
void uet_sim_options_parse(struct uet_sim_options *options, int argc,
			   char **argv);

#endif
