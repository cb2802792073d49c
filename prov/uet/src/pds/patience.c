/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Decides when silence is worth a probe. On a quiet fabric an answer that is a
 * round trip overdue is lost. On a busy host it is only late, and probing makes
 * the host busier. Two things tell these cases apart.
 *
 * Each host's lateness is measured, by answers that came after a probe was due,
 * and its peers are given twice that long. A path that really loses packets is
 * exempt, as its silences are more likely losses.
 *
 * And a FEP has one budget for all its probes. Deliveries and time refill it,
 * and a probe that repairs a loss is refunded. So needless probes stay below 1
 * % of the packets, however many peers are late at once. Here too a lossy path
 * is exempt, until two needless probes show that it no longer is.
 */
#include "pds/pdc.h"

/* The wait for a first answer, from a host of which nothing is known. */
#define FIRST_DELAY_NS (500 * UET_US)
/* A first packet costs its receiver about this part of a host's noise. */
#define NOISE_SHARE_PER_RANK 0.5F
#define LATENESS_MARGIN 2
/* Where full queues trim, hardly any packet is lost in silence. */
#define TRIMMING_MARGIN 16
/* That margin is for hosts that pause, so their measured noise limits it. */
#define TRIMMING_NOISES 256
/* A timer that is this late has waited through several time slices. */
#define STARVED_NS (20 * UET_MS)
/* No probe is put off once its packet is this many of the longest delays old.
 */
#define REPRIEVED_DELAYS 2
/* A peak halves in this many of its own lengths, within these bounds. */
#define HALF_LIFE_PEAKS 32
#define LEAST_HALF_LIFE_NS (100 * UET_MS)
#define MOST_HALF_LIFE_NS (4 * UET_SEC)

#define FIRST_BUDGET (4 * UET_PROBE_PRICE)
#define MOST_BUDGET (32 * UET_PROBE_PRICE)
/* Time earns a probe more slowly among many peers, whose hosts are busier. */
#define REFILL_NS_PER_PEER UET_MS
#define LEAST_REFILL_NS (2 * UET_MS)
#define MOST_REFILL_NS (50 * UET_MS)
/* A PDC's later probes leave this much, so that a dead peer starves no other.
 */
#define RESERVED_BUDGET (2 * UET_PROBE_PRICE)
#define PROBES_FROM_RESERVE 2

void uet_patience_init(struct uet_pds *pds)
{
	pds->patience.budget = FIRST_BUDGET;
	pds->patience.refilled_ns = pds->now_ns;
}

static uint64_t peak_now(struct uet_lateness *lateness, uint64_t now_ns)
{
	while (lateness->peak_ns) {
		uint64_t half_life_ns =
			UET_MIN(UET_MAX(HALF_LIFE_PEAKS * lateness->peak_ns,
					LEAST_HALF_LIFE_NS),
				MOST_HALF_LIFE_NS);

		if (now_ns < lateness->since_ns + half_life_ns)
			break;
		lateness->since_ns += half_life_ns;
		lateness->peak_ns /= 2;
	}
	return lateness->peak_ns;
}

static uint64_t longest_delay(const struct uet_pds *pds)
{
	return UET_MIN(UET_MAX_PROBE_DELAY_NS, pds->config.peer_timeout_ns / 8);
}

/* A new peer may first have to answer the rest of the job. */
static uint64_t first_delay(const struct uet_pds *pds)
{
	return FIRST_DELAY_NS +
	       (uint64_t) (uet_cms_noise_ns(&pds->cms) * NOISE_SHARE_PER_RANK *
			   (float) pds->patience.job_size);
}

uint64_t uet_patience_delay(const struct uet_path *path, unsigned int probes,
			    bool asked)
{
	struct uet_peer *peer = path->peer;
	const struct uet_pds *pds = peer->pds;
	const struct uet_rtt *rtt = &path->rtt;
	uint64_t most = longest_delay(pds);
	uint64_t delay =
		rtt->smoothed_ns
			? uet_rtt_answer_time(rtt, !peer->backlog && !probes)
			: first_delay(pds);

	if (!asked)
		delay += UET_MAX_ACK_DELAY_NS;
	/* An answer may also wait behind a burst, or for a busy host. */
	if (probes || !uet_rtt_is_lossy(rtt))
		delay = UET_MAX(
			delay + uet_cms_burst_time_ns(&pds->cms),
			LATENESS_MARGIN *
				peak_now(&peer->host->lateness, pds->now_ns));
	if (uet_unlikely(pds->cms.sees_trims) && !uet_rtt_is_lossy(rtt))
		delay = UET_MIN(
			delay * TRIMMING_MARGIN,
			delay + (uint64_t) (TRIMMING_NOISES *
					    uet_cms_noise_ns(&pds->cms)));
	return UET_MIN(UET_MIN(delay, most) << UET_MIN(probes, 30U), most);
}

/*
 * A job's first messages come before any lateness has been measured. But a rank
 * that was itself kept from its core can guess that its peers were too.
 */
uint64_t uet_patience_reprieve(const struct uet_pdc *pdc, uint64_t overdue_ns)
{
	uint64_t most = longest_delay(pdc->pds);

	if (pdc->state != UET_PDC_SYN || pdc->probes ||
	    overdue_ns < STARVED_NS ||
	    pdc->pds->now_ns - pdc->progress_ns >= REPRIEVED_DELAYS * most)
		return 0;
	return UET_MIN(overdue_ns, most);
}

static void note_lateness(struct uet_peer *peer, uint64_t waited_ns)
{
	struct uet_lateness *lateness = &peer->host->lateness;
	struct uet_pds *pds = peer->pds;

	waited_ns = UET_MIN(waited_ns, UET_MAX_PROBE_DELAY_NS);
	if (waited_ns <= peak_now(lateness, pds->now_ns))
		return;
	*lateness = (struct uet_lateness){waited_ns, pds->now_ns};
	pds->patience.lateness = *lateness;
}

void uet_patience_on_answer(struct uet_path *path, uint64_t waited_ns)
{
	const struct uet_rtt *rtt = &path->rtt;

	if (waited_ns > (rtt->smoothed_ns ? uet_rtt_answer_time(rtt, false)
					  : FIRST_DELAY_NS))
		note_lateness(path->peer, waited_ns);
}

static void earn(struct uet_patience *patience, uint64_t amount)
{
	patience->budget = UET_MIN(patience->budget + amount, MOST_BUDGET);
}

bool uet_patience_allows_probe(struct uet_pdc *pdc)
{
	struct uet_pds *pds = pdc->pds;
	struct uet_patience *patience = &pds->patience;
	uint64_t refill_ns = UET_MIN(
		UET_MAX(pds->peers.count * REFILL_NS_PER_PEER, LEAST_REFILL_NS),
		MOST_REFILL_NS);
	uint64_t refills = (pds->now_ns - patience->refilled_ns) / refill_ns;
	uint32_t reserved =
		pdc->probes_paid < PROBES_FROM_RESERVE ? 0 : RESERVED_BUDGET;

	patience->refilled_ns += refills * refill_ns;
	earn(patience, refills * UET_PROBE_PRICE + patience->delivered);
	patience->delivered = 0;
	if (pds->now_ns - pdc->progress_ns >= longest_delay(pds))
		return true;
	if (uet_rtt_is_lossy(&pdc->peer->lead->rtt))
		return true;
	if (patience->budget < reserved + UET_PROBE_PRICE) {
		pds->env->stats.probes_withheld++;
		return false;
	}
	patience->budget -= UET_PROBE_PRICE;
	pdc->probes_paid++;
	return true;
}

void uet_patience_on_useful_probe(struct uet_pdc *pdc, struct uet_path *path)
{
	earn(&pdc->pds->patience, pdc->probes_paid ? UET_PROBE_PRICE : 0);
	pdc->probes_paid = 0;
	uet_rtt_on_loss(&path->rtt);
}

void uet_patience_on_needless_probe(struct uet_pdc *pdc, struct uet_path *path)
{
	pdc->probes_paid = 0;
	pdc->pds->env->stats.resent_early++;
	uet_rtt_on_early_probe(&path->rtt);
	note_lateness(pdc->peer, pdc->pds->now_ns - pdc->progress_ns);
}
