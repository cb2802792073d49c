/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A sample in Prometheus's text format. */
#include <inttypes.h>

#include "runtime/stats.h"
#include "stat/stat.h"

#define METRIC_LEN 96

static void put_family(const char *metric, bool counts, const char *help)
{
	printf("# HELP %s %s\n# TYPE %s %s\n", metric, help, metric,
	       counts ? "counter" : "gauge");
}

/* The text holds no control characters. */
static void put_label(const char *name, const char *text)
{
	printf(",%s=\"", name);
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			putchar('\\');
		putchar(*text);
	}
	putchar('"');
}

/* Leaves the labels open. `peer` may be NULL. */
static void begin_series(const char *metric, const struct uet_fep_row *fep,
			 const struct uet_net_addr *peer)
{
	char text[UET_NET_ADDR_TEXT_LEN];

	printf("%s{pid=\"%d\"", metric, (int) fep->pid);
	put_label("command", fep->command);
	put_label("interface", fep->iface);
	put_label("fep", fep->address);
	if (peer)
		put_label("peer", uet_net_addr_text(peer, text));
}

static void print_counter(const struct uet_sample *sample, size_t index)
{
	char metric[METRIC_LEN];

	snprintf(metric, sizeof(metric), "uet_%s_total", uet_stat_name(index));
	put_family(metric, true, uet_stat_help(index));
	for (size_t i = 0; i < sample->fep_count; i++) {
		begin_series(metric, &sample->feps[i], NULL);
		printf("} %" PRIu64 "\n", sample->feps[i].counters[index]);
	}
}

static void print_peer_field(const struct uet_sample *sample,
			     const struct uet_peer_field *field)
{
	const char *ns = strstr(field->name, "_ns");
	const char *suffix = field->counts ? "_total" : "";
	char metric[METRIC_LEN];

	snprintf(metric, sizeof(metric), "uet_peer_%.*s%s",
		 (int) (ns ? (size_t) (ns - field->name) : strlen(field->name)),
		 field->name, ns ? "_seconds" : suffix);
	put_family(metric, field->counts, field->help);
	for (size_t i = 0; i < sample->peer_count; i++) {
		const struct uet_peer_row *peer = &sample->peers[i];
		uint64_t value;

		if (!uet_peer_field_read(field, peer, &value))
			continue;
		begin_series(metric, &sample->feps[peer->fep], &peer->key.peer);
		if (ns)
			printf("} %.9f\n", (double) value / (double) UET_SEC);
		else
			printf("} %" PRIu64 "\n", value);
	}
}

enum path_metric {
	PATH_STATE,
	PATH_MIRRORED,
	PATH_MTU,
	PATH_SENT,
	PATH_SHARE,
	PATH_RTT,
	PATH_METRICS,
};

static const struct {
	const char *name;
	const char *help;
} path_metrics[PATH_METRICS] = {
	[PATH_STATE] = {"uet_peer_path_state",
			"1 for the state that the path is in"},
	[PATH_MIRRORED] = {"uet_peer_path_mirrored",
			   "1 if it sends from its listening port"},
	[PATH_MTU] = {"uet_peer_path_mtu_bytes",
		      "the longest IP packet that it may send"},
	[PATH_SENT] = {"uet_peer_path_sent_bytes_total",
		       "bytes sent that need an ACK, resends included"},
	[PATH_SHARE] = {"uet_peer_path_share_ratio",
			"its part of the bytes sent to the peer"},
	[PATH_RTT] = {"uet_peer_path_rtt_seconds", "the smoothed round trip"},
};

static void begin_path_series(enum path_metric metric,
			      const struct uet_fep_row *fep,
			      const struct uet_peer_row *peer,
			      const struct uet_path_record *path)
{
	char text[UET_NET_ADDR_TEXT_LEN];

	begin_series(path_metrics[metric].name, fep, &peer->key.peer);
	put_label("nic", path->iface);
	put_label("local", uet_net_addr_text(&path->local, text));
	put_label("remote", uet_net_addr_text(&path->remote, text));
}

static void print_path(enum path_metric metric, const struct uet_fep_row *fep,
		       const struct uet_peer_row *peer,
		       const struct uet_path_record *path)
{
	if (metric == PATH_STATE) {
		for (int status = 0; status < UET_STATUS_COUNT; status++) {
			begin_path_series(metric, fep, peer, path);
			put_label("state", uet_status_names[status]);
			printf("} %d\n", status == path->status);
		}
		return;
	}
	if (metric == PATH_RTT && !path->rtt_ns)
		return;
	begin_path_series(metric, fep, peer, path);
	if (metric == PATH_MIRRORED)
		printf("} %u\n", path->mirrored);
	else if (metric == PATH_MTU)
		printf("} %" PRIu32 "\n", path->mtu);
	else if (metric == PATH_SENT)
		printf("} %" PRIu64 "\n", path->sent_bytes);
	else if (metric == PATH_SHARE)
		printf("} %.4f\n", uet_path_share(peer, path));
	else
		printf("} %.9f\n", (double) path->rtt_ns / (double) UET_SEC);
}

static void print_path_metric(const struct uet_sample *sample,
			      enum path_metric metric)
{
	put_family(path_metrics[metric].name, metric == PATH_SENT,
		   path_metrics[metric].help);
	for (size_t i = 0; i < sample->peer_count; i++) {
		const struct uet_peer_row *peer = &sample->peers[i];

		for (size_t k = 0; k < peer->path_count; k++)
			print_path(metric, &sample->feps[peer->fep], peer,
				   &peer->paths[k]);
	}
}

static void print_entropy_field(const struct uet_sample *sample,
				const char *metric, size_t offset,
				const char *help)
{
	put_family(metric, true, help);
	for (size_t i = 0; i < sample->entropy_count; i++) {
		const struct uet_entropy_row *row = &sample->entropies[i];
		uint64_t value;

		memcpy(&value, (const char *) &row->stats + offset,
		       sizeof(value));
		begin_series(metric, &sample->feps[row->fep], &row->key.peer);
		printf(",entropy=\"%" PRIu32 "\",source_port=\"%" PRIu32
		       "\"} %" PRIu64 "\n",
		       row->stats.entropy, row->stats.source_port, value);
	}
}

#define PRINT_ENTROPY_FIELD(sample, name, help)                 \
	print_entropy_field(sample, "uet_path_" #name "_total", \
			    offsetof(struct fi_uet_path_stats, name), help)

void uet_print_prometheus(const struct uet_sample *sample)
{
	for (size_t i = 0; i < uet_stat_count(); i++)
		print_counter(sample, i);
	for (size_t i = 0; i < uet_peer_field_count; i++)
		print_peer_field(sample, &uet_peer_fields[i]);
	for (enum path_metric metric = 0; metric < PATH_METRICS; metric++)
		print_path_metric(sample, metric);
	PRINT_ENTROPY_FIELD(sample, sent,
			    "packets sent under this entropy value");
	PRINT_ENTROPY_FIELD(sample, lost, "packets overtaken or trimmed");
	PRINT_ENTROPY_FIELD(sample, timed_out, "packets resent after silence");
}
