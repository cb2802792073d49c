/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Time series of a run, as CSV: time_us,quantity,of,value. */
#ifndef UET_SIM_SERIES_H
#define UET_SIM_SERIES_H

#include <stdio.h>

#include "sim/fabric/job.h"

struct uet_series {
	FILE *file;
	const struct uet_job *job;
	uint64_t sampled_ps;
	/* At that time: each flow's arrived bytes, each path's sent ones. */
	uint64_t *flow_bytes;
	uint64_t *port_bytes;
};

/* False, with errno set, if the file cannot be written. */
bool uet_series_open(struct uet_series *series, const char *path,
		     const struct uet_job *job);
bool uet_series_close(struct uet_series *series);
void uet_series_sample(struct uet_series *series);

#endif
