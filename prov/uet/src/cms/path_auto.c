/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A burst that arrives in good time hands its entropy value to the next one,
 * so each path is offered what it delivers. A burst that is late, marked or
 * lost does not: its value rests, for longer with each loss in a row, and the
 * next burst tries another. Load thus moves to the shortest queues, dead paths
 * are tried ever more rarely, and one delivery brings a path back.
 */
#include "cms/paths.h"

#define TICK_SHIFT 10
#define LONGEST_REST_NS (500 * UET_MS)
#define MOST_LOSSES 8
#define TRIMMED_REST_RTTS 8
/* A burst is late if it takes this much longer than is typical. */
#define LATE_TARGETS 0.8F
#define WARY_RTTS 16
#define EXPLORE_ONE_IN 32
/* How far to look for a value that is not resting. */
#define WALK_LIMIT 32

static float round_trip_ns(const struct uet_ccc *ccc)
{
	return UET_MAX(ccc->paths.table->delay_ns,
		       ccc->nscc.base_rtt_ns + ccc->nscc.params.target_ns);
}

static bool resting(struct uet_path *path, uint64_t now_ns)
{
	uint32_t left = path->rested_tick - (uint32_t) (now_ns >> TICK_SHIFT);

	if (path->resting && left > (LONGEST_REST_NS >> TICK_SHIFT) + 1)
		path->resting = false;
	return path->resting;
}

static void rest(struct uet_path *path, float wait_ns, uint64_t now_ns)
{
	wait_ns = UET_MIN(wait_ns, (float) LONGEST_REST_NS);
	path->rested_tick = (now_ns + (uint64_t) wait_ns) >> TICK_SHIFT;
	path->resting = true;
}

static uint16_t explore(struct uet_ccc *ccc, uint64_t now_ns)
{
	struct uet_path_table *table = ccc->paths.table;
	bool wary = now_ns < table->wary_ns;
	unsigned int least = UINT8_MAX;
	uint16_t best = 0;

	for (int i = 0; i < WALK_LIMIT && least; i++) {
		uint16_t entropy = uet_paths_walk(ccc);
		struct uet_path *path = &table->paths[entropy];
		unsigned int doubt = wary && !path->proven ? 2 : 0;

		if (resting(path, now_ns))
			doubt += 1 + 2 * path->losses;
		if (doubt < least) {
			least = doubt;
			best = entropy;
		}
	}
	return best;
}

static uint16_t auto_pick(struct uet_ccc *ccc, uint64_t now_ns)
{
	struct uet_path_table *table = ccc->paths.table;
	uint16_t entropy;

	/* A trickle stays on one path: in order, and with no table. */
	if (!table) {
		if (ccc->in_flight < ccc->packet_bytes)
			return ccc->paths.current;
		table = uet_paths_table(ccc, ccc->cms->entropy_count);
		if (!table)
			return uet_paths_walk(ccc);
	}
	/* A probe cannot afford a path that delivers but loses its ACKs. */
	if (table->probing) {
		table->probing = false;
		if (table->paths[table->answered].proven)
			return table->answered;
	}
	/* Healed paths must be found, but a loss at the very end is dear. */
	if (!ccc->paths.draining &&
	    !uet_rng_below(&ccc->cms->rng, EXPLORE_ONE_IN)) {
		uet_paths_reuse(table, &entropy, UET_PATHS_RECYCLED);
		return explore(ccc, now_ns);
	}
	while (uet_paths_reuse(table, &entropy, UET_PATHS_RECYCLED))
		if (!resting(&table->paths[entropy], now_ns))
			return entropy;
	return explore(ccc, now_ns);
}

static void auto_delivered(struct uet_ccc *ccc, uint16_t entropy,
			   uint64_t sent_ns, uint64_t now_ns)
{
	struct uet_path_table *table = ccc->paths.table;
	uint16_t stamp = (uint16_t) (sent_ns ^ (sent_ns >> 16));
	float delay_ns = (float) (now_ns - sent_ns);
	struct uet_path *path;

	if (!table || table->paths[entropy].burst_stamp == stamp)
		return;
	path = &table->paths[entropy];
	path->burst_stamp = stamp;
	if (path->losses) {
		path->losses = 0;
		path->resting = false;
	}
	if (table->delay_ns == 0)
		table->delay_ns = delay_ns;
	if (delay_ns <=
	    table->delay_ns + ccc->nscc.params.target_ns * LATE_TARGETS)
		uet_paths_recycle(table, entropy, UET_PATHS_RECYCLED);
	else
		rest(path, round_trip_ns(ccc), now_ns);
	delay_ns = UET_MIN(delay_ns, 2 * round_trip_ns(ccc));
	table->delay_ns += (delay_ns - table->delay_ns) / 16;
}

static bool auto_feedback(struct uet_ccc *ccc, uint16_t entropy,
			  enum uet_path_event event, uint64_t now_ns)
{
	struct uet_path_table *table = ccc->paths.table;
	struct uet_path *path;
	float rtt_ns;

	if (!table) {
		if (event != UET_PATH_GOOD && entropy == ccc->paths.current)
			uet_paths_walk(ccc);
		return false;
	}
	path = &table->paths[entropy];
	if (event == UET_PATH_GOOD) {
		path->proven = true;
		table->answered = entropy;
		return false;
	}
	rtt_ns = round_trip_ns(ccc);
	if (event < UET_PATH_LOST) {
		if (event == UET_PATH_TRIMMED)
			rtt_ns *= TRIMMED_REST_RTTS;
		if (!path->losses)
			rest(path, rtt_ns, now_ns);
		return false;
	}
	/* The packets of one burst, or one round trip, count once. */
	if (!path->losses || !resting(path, now_ns)) {
		path->losses += path->losses < MOST_LOSSES;
		rest(path, rtt_ns * (float) (2U << 2 * path->losses), now_ns);
	}
	path->proven = false;
	table->probing = event == UET_PATH_SILENT;
	table->wary_ns = now_ns + (uint64_t) (WARY_RTTS * rtt_ns);
	return path->losses > 1;
}

const struct uet_path_ops uet_paths_auto = {
	.pick = auto_pick,
	.delivered = auto_delivered,
	.feedback = auto_feedback,
};
