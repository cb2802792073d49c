/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reports turned into rows, which can be compared over time and ranked. */
#include <math.h>
#include <stdlib.h>

#include "ofi/stats.h"
#include "stat/stat.h"

#define FIELD(name, counts, help)                                             \
	{                                                                     \
#name, help, offsetof(struct fi_uet_peer_stats, name), counts \
	}

const struct uet_peer_field uet_peer_fields[] = {
	FIELD(sent, true, "packets sent that need an ACK, resends included"),
	FIELD(resent, true, "packets resent"),
	FIELD(received, true, "packets received, of every kind"),
	FIELD(ecn_echoes, true, "ACKs that reported an ECN mark"),
	FIELD(pdcs, false, "PDCs held"),
	FIELD(window_bytes, false, "the congestion window"),
	FIELD(in_flight_bytes, false, "sent and not yet acknowledged"),
	FIELD(backlog_bytes, false, "waiting to be sent"),
	FIELD(rtt_ns, false, "the smoothed round trip"),
	FIELD(least_rtt_ns, false, "the shortest round trip"),
	FIELD(silent_ns, false, "time since the last packet from the peer"),
};
const size_t uet_peer_field_count = UET_COUNT_OF(uet_peer_fields);

bool uet_peer_field_read(const struct uet_peer_field *field,
			 const struct uet_peer_row *peer, uint64_t *value)
{
	memcpy(value, (const char *) &peer->stats + field->offset,
	       sizeof(*value));
	if (strstr(field->name, "rtt"))
		return *value;
	return *value != FI_UET_NEVER_HEARD;
}

/* Makes room for one more of `count` rows. Capacities are powers of two. */
static void *grow(void *rows, size_t count, size_t size)
{
	void *grown;

	if (count & (count - 1))
		return rows;
	grown = uet_tool_calloc(&uet_stat_tool, count ? 2 * count : 1, size);
	if (count)
		memcpy(grown, rows, count * size);
	free(rows);
	return grown;
}

static void read_command(struct uet_fep_row *fep)
{
	char path[32], name[17] = "?";
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/comm", (int) fep->pid);
	file = fopen(path, "r");
	if (file) {
		size_t len = fread(name, 1, sizeof(name) - 1, file);

		if (len) /* less its newline */
			name[len - 1] = '\0';
		fclose(file);
	}
	uet_tool_copy_text(fep->command, sizeof(fep->command), name);
}

static void add_fep(struct uet_sample *sample, pid_t pid,
		    struct uet_record *record)
{
	struct uet_fep_row fep = {.key.fep = pid, .pid = pid};

	record->fep.address[sizeof(record->fep.address) - 1] = '\0';
	record->fep.iface[sizeof(record->fep.iface) - 1] = '\0';
	uet_tool_copy_text(fep.address, sizeof(fep.address),
			   record->fep.address);
	uet_tool_copy_text(fep.iface, sizeof(fep.iface), record->fep.iface);
	read_command(&fep);
	for (const char *at = fep.address; *at; at++)
		fep.key.fep = uet_mix(fep.key.fep) + (uint8_t) *at;
	fep.counters = uet_tool_calloc(&uet_stat_tool, uet_stat_count(),
				       sizeof(*fep.counters));
	sample->feps = grow(sample->feps, sample->fep_count, sizeof(fep));
	sample->feps[sample->fep_count++] = fep;
}

static void add_counter(struct uet_fep_row *fep, struct uet_record *record)
{
	size_t index;

	record->counter.name[sizeof(record->counter.name) - 1] = '\0';
	index = uet_stat_find(record->counter.name);
	if (index < uet_stat_count())
		fep->counters[index] = record->counter.value;
}

static void add_peer(struct uet_sample *sample,
		     const struct fi_uet_peer_stats *stats)
{
	struct uet_peer_row peer = {.fep = sample->fep_count - 1,
				    .stats = *stats};

	peer.key.fep = sample->feps[peer.fep].key.fep;
	memcpy(peer.key.peer.ip, stats->ip, sizeof(stats->ip));
	peer.key.peer.slot = stats->port ? stats->port - UET_UDP_PORT
					 : stats->qp | UET_NET_SLOT_IS_QP;
	sample->peers = grow(sample->peers, sample->peer_count, sizeof(peer));
	sample->peers[sample->peer_count++] = peer;
}

static void add_path(struct uet_sample *sample,
		     const struct fi_uet_path_stats *stats)
{
	const struct uet_peer_row *peer =
		&sample->peers[sample->peer_count - 1];
	struct uet_path_row path = {peer->key, peer->fep, *stats};

	path.key.entropy = stats->entropy;
	sample->paths = grow(sample->paths, sample->path_count, sizeof(path));
	sample->paths[sample->path_count++] = path;
}

void uet_sample_add(struct uet_sample *sample, pid_t pid,
		    struct uet_net_piece report)
{
	bool has_fep = false, has_peer = false;
	struct uet_record record;

	while (uet_report_next(&report, &record)) {
		if (record.kind == UET_RECORD_FEP) {
			add_fep(sample, pid, &record);
			has_fep = true;
			has_peer = false;
		} else if (record.kind == UET_RECORD_COUNTER && has_fep) {
			add_counter(&sample->feps[sample->fep_count - 1],
				    &record);
		} else if (record.kind == UET_RECORD_PEER && has_fep) {
			add_peer(sample, &record.peer);
			has_peer = true;
		} else if (record.kind == UET_RECORD_PATH && has_peer) {
			add_path(sample, &record.path);
		}
	}
}

void uet_sample_free(struct uet_sample *sample)
{
	for (size_t i = 0; i < sample->fep_count; i++)
		free(sample->feps[i].counters);
	free(sample->feps);
	free(sample->peers);
	free(sample->paths);
	*sample = (struct uet_sample){0};
}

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

static void subtract_peer(struct uet_peer_row *peer,
			  const struct uet_sample *before)
{
	const struct uet_peer_row *old =
		find(peer, before->peers, before->peer_count, sizeof(*old));

	if (!old)
		return;
	subtract(&peer->stats.sent, old->stats.sent);
	subtract(&peer->stats.resent, old->stats.resent);
	subtract(&peer->stats.received, old->stats.received);
	subtract(&peer->stats.ecn_echoes, old->stats.ecn_echoes);
}

static void subtract_path(struct uet_path_row *path,
			  const struct uet_sample *before)
{
	const struct uet_path_row *old =
		find(path, before->paths, before->path_count, sizeof(*old));

	if (!old)
		return;
	subtract(&path->stats.sent, old->stats.sent);
	subtract(&path->stats.lost, old->stats.lost);
	subtract(&path->stats.timed_out, old->stats.timed_out);
}

void uet_sample_since(struct uet_sample *change, const struct uet_sample *now,
		      struct uet_sample *before)
{
	*change = *now;
	change->feps = copy(now->feps, now->fep_count, sizeof(*now->feps));
	change->peers = copy(now->peers, now->peer_count, sizeof(*now->peers));
	change->paths = copy(now->paths, now->path_count, sizeof(*now->paths));
	sort(before->peers, before->peer_count, sizeof(*before->peers),
	     compare_keys);
	sort(before->paths, before->path_count, sizeof(*before->paths),
	     compare_keys);
	for (size_t i = 0; i < change->fep_count; i++)
		subtract_fep(&change->feps[i], before);
	for (size_t i = 0; i < change->peer_count; i++)
		subtract_peer(&change->peers[i], before);
	for (size_t i = 0; i < change->path_count; i++)
		subtract_path(&change->paths[i], before);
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

static int compare_peers(const void *a, const void *b)
{
	const struct fi_uet_peer_stats *x =
		&((const struct uet_peer_row *) a)->stats;
	const struct fi_uet_peer_stats *y =
		&((const struct uet_peer_row *) b)->stats;
	int order = descending(is_stuck(x), is_stuck(y));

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

static int compare_paths(const void *a, const void *b)
{
	const struct fi_uet_path_stats *x =
		&((const struct uet_path_row *) a)->stats;
	const struct fi_uet_path_stats *y =
		&((const struct uet_path_row *) b)->stats;
	int order = descending(badness(x->lost + x->timed_out, x->sent),
			       badness(y->lost + y->timed_out, y->sent));

	return order ? order : compare_keys(a, b);
}

void uet_sample_rank(struct uet_sample *sample)
{
	sort(sample->peers, sample->peer_count, sizeof(*sample->peers),
	     compare_peers);
	sort(sample->paths, sample->path_count, sizeof(*sample->paths),
	     compare_paths);
}
