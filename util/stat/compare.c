/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Rows compared with their earlier selves, and with each other. */
#include <math.h>
#include <stdlib.h>

#include "runtime/stats.h"
#include "stat/stat.h"

static int compare_keys(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct uet_row_key));
}

static void sort(void *rows, size_t count, size_t size,
		 int (*compare)(const void *, const void *))
{
	if (count)
		qsort(rows, count, size, compare);
}

static const void *find(const void *key, const void *rows, size_t count,
			size_t size)
{
	return count ? bsearch(key, rows, count, size, compare_keys) : NULL;
}

static void *copy(const void *rows, size_t count, size_t size)
{
	void *copied = uet_tool_calloc(&uet_stat_tool, count, size);

	return count ? memcpy(copied, rows, count * size) : copied;
}

/* A count that has fallen belongs to a peer that was forgotten and is back. */
static void subtract(uint64_t *value, uint64_t before)
{
	if (*value >= before)
		*value -= before;
}

static void subtract_fep(struct uet_fep_row *fep,
			 const struct uet_sample *before)
{
	fep->counters =
		copy(fep->counters, uet_stat_count(), sizeof(*fep->counters));
	for (size_t i = 0; i < before->fep_count; i++) {
		if (before->feps[i].key.fep != fep->key.fep)
			continue;
		for (size_t k = 0; k < uet_stat_count(); k++)
			subtract(&fep->counters[k],
				 before->feps[i].counters[k]);
	}
}

static void subtract_path(struct uet_path_record *path,
			  const struct uet_peer_row *before)
{
	for (size_t i = 0; i < before->path_count; i++) {
		const struct uet_path_record *old = &before->paths[i];

		if (uet_net_addr_equal(&old->local, &path->local) &&
		    uet_net_addr_equal(&old->remote, &path->remote))
			subtract(&path->sent_bytes, old->sent_bytes);
	}
}

static void subtract_peer(struct uet_peer_row *peer,
			  const struct uet_sample *before)
{
	const struct uet_peer_row *old =
		find(peer, before->peers, before->peer_count, sizeof(*old));

	peer->paths = copy(peer->paths, peer->path_count, sizeof(*peer->paths));
	if (!old)
		return;
	for (size_t i = 0; i < peer->path_count; i++)
		subtract_path(&peer->paths[i], old);
	subtract(&peer->stats.sent, old->stats.sent);
	subtract(&peer->stats.resent, old->stats.resent);
	subtract(&peer->stats.received, old->stats.received);
	subtract(&peer->stats.ecn_echoes, old->stats.ecn_echoes);
}

static void subtract_entropy(struct uet_entropy_row *row,
			     const struct uet_sample *before)
{
	const struct uet_entropy_row *old = find(
		row, before->entropies, before->entropy_count, sizeof(*old));

	if (!old)
		return;
	subtract(&row->stats.sent, old->stats.sent);
	subtract(&row->stats.lost, old->stats.lost);
	subtract(&row->stats.timed_out, old->stats.timed_out);
}

void uet_sample_since(struct uet_sample *change, const struct uet_sample *now,
		      struct uet_sample *before)
{
	*change = *now;
	change->feps = copy(now->feps, now->fep_count, sizeof(*now->feps));
	change->peers = copy(now->peers, now->peer_count, sizeof(*now->peers));
	change->entropies = copy(now->entropies, now->entropy_count,
				 sizeof(*now->entropies));
	sort(before->peers, before->peer_count, sizeof(*before->peers),
	     compare_keys);
	sort(before->entropies, before->entropy_count,
	     sizeof(*before->entropies), compare_keys);
	for (size_t i = 0; i < change->fep_count; i++)
		subtract_fep(&change->feps[i], before);
	for (size_t i = 0; i < change->peer_count; i++)
		subtract_peer(&change->peers[i], before);
	for (size_t i = 0; i < change->entropy_count; i++)
		subtract_entropy(&change->entropies[i], before);
}

/*
 * The lowest share of failures that the counts bear out (Wilson's bound at two
 * deviations), so that 300 of 1000 ranks above 1 of 2.
 */
static double badness(uint64_t failed, uint64_t tried)
{
	double k = (double) failed, n = (double) UET_MAX(tried, failed);

	return failed ? (k + 2 - 2 * sqrt(k * (n - k) / n + 1)) / (n + 4) : 0;
}

static int descending(double a, double b)
{
	return (a < b) - (a > b);
}

/* A peer that owes an answer and has long given none is the worst of all. */
static bool is_stuck(const struct fi_uet_peer_stats *peer)
{
	return (peer->in_flight_bytes || peer->backlog_bytes) &&
	       peer->silent_ns > UET_SEC;
}

static bool has_path_down(const struct uet_peer_row *peer)
{
	for (size_t i = 0; i < peer->path_count; i++)
		if (peer->paths[i].status == UET_STATUS_DOWN)
			return true;
	return false;
}

static int compare_peers(const void *a, const void *b)
{
	const struct fi_uet_peer_stats *x =
		&((const struct uet_peer_row *) a)->stats;
	const struct fi_uet_peer_stats *y =
		&((const struct uet_peer_row *) b)->stats;
	int order = descending(is_stuck(x), is_stuck(y));

	if (!order)
		order = descending(has_path_down(a), has_path_down(b));
	if (!order)
		order = descending(badness(x->resent, x->sent),
				   badness(y->resent, y->sent));
	if (!order)
		order = descending(badness(x->ecn_echoes, x->received),
				   badness(y->ecn_echoes, y->received));
	if (!order)
		order = descending((double) x->rtt_ns, (double) y->rtt_ns);
	return order ? order : compare_keys(a, b);
}

static int compare_entropies(const void *a, const void *b)
{
	const struct fi_uet_path_stats *x =
		&((const struct uet_entropy_row *) a)->stats;
	const struct fi_uet_path_stats *y =
		&((const struct uet_entropy_row *) b)->stats;
	int order = descending(badness(x->lost + x->timed_out, x->sent),
			       badness(y->lost + y->timed_out, y->sent));

	return order ? order : compare_keys(a, b);
}

void uet_sample_rank(struct uet_sample *sample)
{
	sort(sample->peers, sample->peer_count, sizeof(*sample->peers),
	     compare_peers);
	sort(sample->entropies, sample->entropy_count,
	     sizeof(*sample->entropies), compare_entropies);
}
