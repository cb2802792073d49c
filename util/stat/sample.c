/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reports turned into rows. */
#include <stdlib.h>

#include "net/ip.h"
#include "runtime/stats.h"
#include "stat/stat.h"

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
	if (stats->port)
		peer.key.peer.slot = uet_port_slot(stats->port);
	else
		peer.key.peer.slot = stats->qp ? stats->qp | UET_NET_SLOT_IS_QP
					       : UET_NET_SLOT_NATIVE;
	sample->peers = grow(sample->peers, sample->peer_count, sizeof(peer));
	sample->peers[sample->peer_count++] = peer;
}

static void add_path(struct uet_peer_row *peer, struct uet_record *record)
{
	struct uet_path_record path = record->path;

	if (path.status >= UET_STATUS_COUNT)
		return;
	record->path.iface[sizeof(path.iface) - 1] = '\0';
	uet_tool_copy_text(path.iface, sizeof(path.iface), record->path.iface);
	peer->paths = grow(peer->paths, peer->path_count, sizeof(path));
	peer->paths[peer->path_count++] = path;
}

static void add_entropy(struct uet_sample *sample,
			const struct fi_uet_path_stats *stats)
{
	const struct uet_peer_row *peer =
		&sample->peers[sample->peer_count - 1];
	struct uet_entropy_row row = {peer->key, peer->fep, *stats};

	row.key.entropy = stats->entropy;
	sample->entropies =
		grow(sample->entropies, sample->entropy_count, sizeof(row));
	sample->entropies[sample->entropy_count++] = row;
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
			add_path(&sample->peers[sample->peer_count - 1],
				 &record);
		} else if (record.kind == UET_RECORD_ENTROPY && has_peer) {
			add_entropy(sample, &record.entropy);
		}
	}
}

void uet_sample_free(struct uet_sample *sample)
{
	for (size_t i = 0; i < sample->fep_count; i++)
		free(sample->feps[i].counters);
	for (size_t i = 0; i < sample->peer_count; i++)
		free(sample->peers[i].paths);
	free(sample->feps);
	free(sample->peers);
	free(sample->entropies);
	*sample = (struct uet_sample){0};
}
