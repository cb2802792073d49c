/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The default path selector.
 *
 * A burst that arrives in good time hands its entropy value to the next one,
 * so each path is offered what it delivers. A burst that is late, marked or
 * lost does not: its value rests, for longer with each loss in a row, and the
 * next burst tries another. Load thus moves to the shortest queues, dead paths
 * are tried ever more rarely, and one delivery brings a path back.
 */
#include "cms/paths.h"

/* A tick is 2^10 ns, so that a rest's end fits in 32 bits. */
#define TICK_SHIFT 10
/* A path that has healed is tried again this soon at the latest. */
#define LONGEST_REST_NS (500 * UET_MS)
/* A loss costs 8 round trips of rest, and each further one 4 times as many. */
#define LOSS_REST_RTTS 8U
#define LOSS_REST_DOUBLINGS 2
/* By this count the longest rest is reached, and the shift cannot overflow. */
#define MOST_LOSSES 8
/* A trim shows a full queue, so it costs as much rest as a first loss. */
#define TRIMMED_REST_RTTS 8
/* A burst is late if it takes this much longer than is typical. */
#define LATE_TARGETS 0.8F
/* The typical round trip is a mean over the bursts of about one window. */
#define TYPICAL_RTT_BURSTS 16
/* Its samples are clipped, since a stalled host makes one arbitrarily late. */
#define TYPICAL_RTT_CLIP_RTTS 2
/* After a loss, unproven values are avoided for longer than its first rest. */
#define WARY_RTTS 16
/* One burst in this many tries a new value: a small risk that finds repairs. */
#define EXPLORE_ONE_IN 32
/*
 * The search for a value without doubt ends here, to bound a pick's cost. It is
 * prime, so that fruitless searches do not keep starting at like values.
 */
#define WALK_LIMIT 31

/* A value that is only slow is a safer choice than one that may be dead. */
#define DOUBT_RESTING 1
#define DOUBT_UNPROVEN 2
#define DOUBT_PER_LOSS 2

/* The round trip that rests are counted in. */
static float round_trip_ns(const struct uet_ccc *ccc)
{
	return UET_MAX(ccc->selector.table->typical_rtt_ns,
		       ccc->window.base_rtt_ns + ccc->window.target_ns);
}

/* Also ends a rest that is over. An end in the past wraps to a long wait. */
static bool is_resting(struct uet_entropy_record *record, uint64_t now_ns)
{
	uint32_t left =
		record->rest_end_tick - (uint32_t) (now_ns >> TICK_SHIFT);

	if (record->resting && left > (LONGEST_REST_NS >> TICK_SHIFT) + 1)
		record->resting = false;
	return record->resting;
}

static void start_rest(struct uet_entropy_record *record, float wait_ns,
		       uint64_t now_ns)
{
	wait_ns = UET_MIN(wait_ns, (float) LONGEST_REST_NS);
	record->rest_end_tick = (now_ns + (uint64_t) wait_ns) >> TICK_SHIFT;
	record->resting = true;
}

static uint16_t pick_least_doubted(struct uet_ccc *ccc, uint64_t now_ns)
{
	struct uet_entropy_table *table = ccc->selector.table;
	bool wary = now_ns < table->wary_until_ns || ccc->selector.draining;
	unsigned int least = UINT8_MAX;
	uint16_t best = 0;

	for (int i = 0; i < WALK_LIMIT && least; i++) {
		uint16_t entropy = uet_entropy_walk(ccc);
		struct uet_entropy_record *record = &table->records[entropy];
		unsigned int doubt =
			wary && !record->proven ? DOUBT_UNPROVEN : 0;

		if (is_resting(record, now_ns))
			doubt +=
				DOUBT_RESTING + DOUBT_PER_LOSS * record->losses;
		if (doubt < least) {
			least = doubt;
			best = entropy;
		}
	}
	return best;
}

static uint16_t auto_pick(struct uet_ccc *ccc, uint64_t now_ns)
{
	struct uet_entropy_table *table = ccc->selector.table;
	uint16_t entropy;

	/* Light traffic keeps one value: it stays in order, with no table. */
	if (!table) {
		if (ccc->in_flight < ccc->packet_bytes)
			return ccc->selector.current;
		table = uet_entropy_table_get(ccc, ccc->cms->entropy_count);
		if (!table)
			return uet_entropy_walk(ccc);
	}
	/* A probe needs an answer, so it takes a value that just got one. */
	if (table->probing) {
		table->probing = false;
		if (table->records[table->last_answered].proven)
			return table->last_answered;
	}
	/*
	 * Now and then a new value takes the place of a good one, so that
	 * healed paths are found. The last window of a transfer takes no such
	 * risk, since a loss there delays its completion.
	 */
	if (!ccc->selector.draining &&
	    !uet_rng_below(&ccc->cms->rng, EXPLORE_ONE_IN)) {
		uet_entropy_ring_pop(table, &entropy, UET_ENTROPY_RING_SIZE);
		return pick_least_doubted(ccc, now_ns);
	}
	while (uet_entropy_ring_pop(table, &entropy, UET_ENTROPY_RING_SIZE))
		if (!is_resting(&table->records[entropy], now_ns))
			return entropy;
	return pick_least_doubted(ccc, now_ns);
}

static void auto_on_delivered(struct uet_ccc *ccc, uint16_t entropy,
			      uint64_t sent_ns, uint64_t now_ns)
{
	struct uet_entropy_table *table = ccc->selector.table;
	/* The packets of a burst share a send time, and must count once. */
	uint16_t stamp = (uint16_t) (sent_ns ^ (sent_ns >> 16));
	float rtt_ns = (float) (now_ns - sent_ns);
	struct uet_entropy_record *record;

	if (!table || table->records[entropy].burst_stamp == stamp)
		return;
	record = &table->records[entropy];
	record->burst_stamp = stamp;
	if (record->losses) {
		record->losses = 0;
		record->resting = false;
	}
	if (table->typical_rtt_ns == 0)
		table->typical_rtt_ns = rtt_ns;
	if (rtt_ns <=
	    table->typical_rtt_ns + ccc->window.target_ns * LATE_TARGETS)
		uet_entropy_ring_push(table, entropy, UET_ENTROPY_RING_SIZE);
	else
		start_rest(record, round_trip_ns(ccc), now_ns);
	rtt_ns = UET_MIN(rtt_ns, TYPICAL_RTT_CLIP_RTTS * round_trip_ns(ccc));
	table->typical_rtt_ns +=
		(rtt_ns - table->typical_rtt_ns) / TYPICAL_RTT_BURSTS;
}

static bool auto_on_event(struct uet_ccc *ccc, uint16_t entropy,
			  enum uet_entropy_event event, uint64_t now_ns)
{
	struct uet_entropy_table *table = ccc->selector.table;
	struct uet_entropy_record *record;
	float rtt_ns;

	if (!table) {
		if (event != UET_ENTROPY_GOOD &&
		    entropy == ccc->selector.current)
			uet_entropy_walk(ccc);
		return false;
	}
	record = &table->records[entropy];
	if (event == UET_ENTROPY_GOOD) {
		record->proven = true;
		table->last_answered = entropy;
		return false;
	}
	rtt_ns = round_trip_ns(ccc);
	if (event == UET_ENTROPY_MARKED || event == UET_ENTROPY_TRIMMED) {
		if (event == UET_ENTROPY_TRIMMED)
			rtt_ns *= TRIMMED_REST_RTTS;
		if (!record->losses)
			start_rest(record, rtt_ns, now_ns);
		return false;
	}
	/* Packets lost during a rest left before it, so they count once. */
	if (!record->losses || !is_resting(record, now_ns)) {
		unsigned int rtts;

		record->losses += record->losses < MOST_LOSSES;
		rtts = LOSS_REST_RTTS
		       << LOSS_REST_DOUBLINGS * (record->losses - 1);
		start_rest(record, rtt_ns * (float) rtts, now_ns);
	}
	record->proven = false;
	table->probing = event == UET_ENTROPY_SILENT;
	table->wary_until_ns = now_ns + (uint64_t) (WARY_RTTS * rtt_ns);
	return record->losses > 1;
}

const struct uet_selector_ops uet_selector_auto = {
	.pick = auto_pick,
	.on_delivered = auto_on_delivered,
	.on_event = auto_on_event,
};
