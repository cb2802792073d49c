/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * When a host or a switch stands still, as a virtual machine does. The schedule
 * is a function of time alone, so it needs no events and can be read ahead.
 */
#ifndef UET_SIM_PAUSES_H
#define UET_SIM_PAUSES_H

#include "base/util.h"

/* There is one pause in each period. All zeros is no pause at all. */
struct uet_sim_pauses {
	uint64_t period_ps;
	uint64_t pause_ps; /* less than the period */
	/*
	 * With 0, each pause ends its period. Any other value seeds pauses that
	 * start anywhere in theirs, and last pause_ps only on average.
	 */
	uint64_t seed;
};

/* The first moment from at_ps on that is in no pause. */
uint64_t uet_sim_pauses_resume_ps(const struct uet_sim_pauses *pauses,
				  uint64_t at_ps);
/* When work that starts at at_ps is done. */
uint64_t uet_sim_pauses_finish_ps(const struct uet_sim_pauses *pauses,
				  uint64_t at_ps, uint64_t work_ps);
/* The share of all time that is in no pause. */
double uet_sim_pauses_duty(const struct uet_sim_pauses *pauses);

#endif
