/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Evens out the senders to one receiver while switches mark. NSCC alone starves
 * a flow that crosses two bottlenecks, as it gets the marks and delays of both.
 *
 * The receiver tells how many send to it, which gives each a fair window. Marks
 * pull a larger window down to that, and a smaller one grows towards it and
 * tolerates more delay. Without marks nothing is held back, so what one sender
 * cannot use goes to the others.
 */
#include "cms/adaptive.h"

/* With fewer senders than this, there is nobody to be fair to. */
#define LEAST_SENDERS 1.5F
/* Smaller windows are too coarse to be steered, and their floor evens them. */
#define LEAST_FAIR_PACKETS 2
/* With this share of its bytes marked, a window loses all its excess. */
#define FULL_PULL_MARK_SHARE 0.25F
/* A round trip makes up this part of a shortfall, and at most so many steps. */
#define CATCH_UP_GAIN 0.25F
#define MOST_CATCH_UP_STEPS 2
/* The target delay rises to that of two bottlenecks. */
#define MOST_TOLERANCE 2

/* The receiver's link is taken to be as fast as ours. */
static float fair_window(struct uet_ccc *ccc)
{
	return ccc->cms->bytes_per_ns * uet_adaptive_of(ccc)->rtt_ns /
	       ccc->share.senders;
}

static bool applies(struct uet_ccc *ccc)
{
	return ccc->share.senders >= LEAST_SENDERS &&
	       fair_window(ccc) >=
		       LEAST_FAIR_PACKETS * (float) ccc->packet_bytes;
}

float uet_adaptive_fair_tolerance(struct uet_ccc *ccc)
{
	float shortfall;

	if (!applies(ccc))
		return 1;
	shortfall = fair_window(ccc) / (float) ccc->window.bytes;
	return UET_MIN(UET_MAX(shortfall * shortfall, 1), MOST_TOLERANCE);
}

void uet_adaptive_fair_on_round(struct uet_ccc *ccc)
{
	const struct uet_adaptive *self = uet_adaptive_of(ccc);
	float window = (float) ccc->window.bytes;
	float lack;

	if (!applies(ccc))
		return;
	lack = fair_window(ccc) - window;
	if (lack < 0)
		window += lack *
			  UET_MIN(self->mark_share / FULL_PULL_MARK_SHARE, 1);
	else if (self->growth_rounds &&
		 ccc->window.avg_delay_ns < ccc->window.target_ns)
		window += UET_MIN(lack * CATCH_UP_GAIN,
				  MOST_CATCH_UP_STEPS *
					  self->nscc.params.step_bytes);
	uet_nscc_set_window(ccc, window);
}
