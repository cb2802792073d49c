/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Works out where the pauses of a schedule fall. */
#include "sim/pauses.h"

#include "base/rng.h"

struct pause {
	uint64_t from_ps;
	uint64_t until_ps;
};

static struct pause pause_of(const struct uet_sim_pauses *pauses,
			     uint64_t period)
{
	uint64_t len_ps = pauses->pause_ps;
	uint64_t until_ps = (period + 1) * pauses->period_ps;

	if (pauses->seed) {
		struct uet_rng rng = {uet_mix(pauses->seed + period)};
		uint64_t spread_ps =
			UET_MIN(len_ps, pauses->period_ps - len_ps);

		len_ps += uet_rng_next(&rng) % (2 * spread_ps + 1) - spread_ps;
		until_ps -=
			uet_rng_next(&rng) % (pauses->period_ps - len_ps + 1);
	}
	return (struct pause){until_ps - len_ps, until_ps};
}

uint64_t uet_sim_pauses_finish_ps(const struct uet_sim_pauses *pauses,
				  uint64_t at_ps, uint64_t work_ps)
{
	if (!pauses->pause_ps)
		return at_ps + work_ps;
	for (uint64_t period = at_ps / pauses->period_ps;; period++) {
		struct pause pause = pause_of(pauses, period);

		if (at_ps + work_ps < pause.from_ps)
			return at_ps + work_ps;
		if (at_ps < pause.from_ps)
			work_ps -= pause.from_ps - at_ps;
		at_ps = UET_MAX(at_ps, pause.until_ps);
	}
}

uint64_t uet_sim_pauses_resume_ps(const struct uet_sim_pauses *pauses,
				  uint64_t at_ps)
{
	return uet_sim_pauses_finish_ps(pauses, at_ps, 0);
}

double uet_sim_pauses_duty(const struct uet_sim_pauses *pauses)
{
	if (!pauses->pause_ps)
		return 1;
	return 1 - (double) pauses->pause_ps / (double) pauses->period_ps;
}
