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

static void print_path_field(const struct uet_sample *sample,
			     const char *metric, size_t offset,
			     const char *help)
{
	put_family(metric, true, help);
	for (size_t i = 0; i < sample->path_count; i++) {
		const struct uet_path_row *path = &sample->paths[i];
		uint64_t value;

		memcpy(&value, (const char *) &path->stats + offset,
		       sizeof(value));
		begin_series(metric, &sample->feps[path->fep], &path->key.peer);
		printf(",entropy=\"%" PRIu32 "\",source_port=\"%" PRIu32
		       "\"} %" PRIu64 "\n",
		       path->stats.entropy, path->stats.source_port, value);
	}
}

#define PRINT_PATH_FIELD(sample, name, help)                 \
	print_path_field(sample, "uet_path_" #name "_total", \
			 offsetof(struct fi_uet_path_stats, name), help)

void uet_print_prometheus(const struct uet_sample *sample)
{
	for (size_t i = 0; i < uet_stat_count(); i++)
		print_counter(sample, i);
	for (size_t i = 0; i < uet_peer_field_count; i++)
		print_peer_field(sample, &uet_peer_fields[i]);
	PRINT_PATH_FIELD(sample, sent, "packets sent under this entropy value");
	PRINT_PATH_FIELD(sample, lost, "packets overtaken or trimmed");
	PRINT_PATH_FIELD(sample, timed_out, "packets resent after silence");
}
