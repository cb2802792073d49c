/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A sample as one line of JSON. */
#include <jansson.h>

#include "runtime/stats.h"
#include "stat/stat.h"

static json_t *number(uint64_t value)
{
	return json_integer((json_int_t) UET_MIN(value, INT64_MAX));
}

static json_t *fep_object(const struct uet_fep_row *fep)
{
	json_t *counters = json_object();

	for (size_t i = 0; i < uet_stat_count(); i++)
		json_object_set_new(counters, uet_stat_name(i),
				    number(fep->counters[i]));
	return json_pack("{si ss ss ss so}", "pid", (int) fep->pid, "fep",
			 fep->address, "command", fep->command, "interface",
			 fep->iface, "counters", counters);
}

static json_t *pair_object(const struct uet_fep_row *fep,
			   const struct uet_row_key *key)
{
	char peer[UET_NET_ADDR_TEXT_LEN];

	return json_pack("{si ss ss}", "pid", (int) fep->pid, "fep",
			 fep->address, "peer",
			 uet_net_addr_text(&key->peer, peer));
}

static json_t *path_object(const struct uet_peer_row *peer,
			   const struct uet_path_record *path)
{
	char local[UET_NET_ADDR_TEXT_LEN], remote[UET_NET_ADDR_TEXT_LEN];

	return json_pack("{ss ss ss ss sb so so sf so}", "nic", path->iface,
			 "local", uet_net_addr_text(&path->local, local),
			 "remote", uet_net_addr_text(&path->remote, remote),
			 "state", uet_status_names[path->status], "mirrored",
			 path->mirrored, "mtu_bytes", number(path->mtu),
			 "sent_bytes", number(path->sent_bytes), "share",
			 uet_path_share(peer, path), "rtt_ns",
			 path->rtt_ns ? number(path->rtt_ns) : json_null());
}

static json_t *peer_object(const struct uet_sample *sample,
			   const struct uet_peer_row *peer)
{
	json_t *object = pair_object(&sample->feps[peer->fep], &peer->key);
	json_t *paths = json_array();

	for (size_t i = 0; i < uet_peer_field_count; i++) {
		const struct uet_peer_field *field = &uet_peer_fields[i];
		uint64_t value;
		bool known = uet_peer_field_read(field, peer, &value);

		json_object_set_new(object, field->name,
				    known ? number(value) : json_null());
	}
	for (size_t i = 0; i < peer->path_count; i++)
		json_array_append_new(paths,
				      path_object(peer, &peer->paths[i]));
	json_object_set_new(object, "paths", paths);
	return object;
}

static json_t *entropy_object(const struct uet_sample *sample,
			      const struct uet_entropy_row *row)
{
	json_t *object = pair_object(&sample->feps[row->fep], &row->key);

	json_object_set_new(object, "entropy", number(row->stats.entropy));
	json_object_set_new(object, "source_port",
			    number(row->stats.source_port));
	json_object_set_new(object, "sent", number(row->stats.sent));
	json_object_set_new(object, "lost", number(row->stats.lost));
	json_object_set_new(object, "timed_out", number(row->stats.timed_out));
	return object;
}

static void *allocate(size_t size)
{
	return uet_tool_calloc(&uet_stat_tool, size, 1);
}

void uet_print_json(const struct uet_sample *sample)
{
	json_t *feps, *peers, *entropies, *all;

	/* So that no call below can leave something out. */
	json_set_alloc_funcs(allocate, free);
	feps = json_array();
	peers = json_array();
	entropies = json_array();
	for (size_t i = 0; i < sample->fep_count; i++)
		json_array_append_new(feps, fep_object(&sample->feps[i]));
	for (size_t i = 0; i < sample->peer_count; i++)
		json_array_append_new(peers,
				      peer_object(sample, &sample->peers[i]));
	for (size_t i = 0; i < sample->entropy_count; i++)
		json_array_append_new(
			entropies,
			entropy_object(sample, &sample->entropies[i]));
	all = json_pack("{so so so}", "feps", feps, "peers", peers, "paths",
			entropies);
	json_dumpf(all, stdout, JSON_COMPACT | JSON_REAL_PRECISION(4));
	putchar('\n');
	json_decref(all);
}
