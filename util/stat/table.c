/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A sample for people. */
#include <inttypes.h>

#include "runtime/stats.h"
#include "stat/stat.h"

static uint64_t counter(const struct uet_fep_row *fep, const char *name)
{
	return fep->counters[uet_stat_find(name)];
}

static uint64_t drops(const struct uet_fep_row *fep)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < uet_stat_count(); i++)
		if (!strncmp(uet_stat_name(i), "drop_", strlen("drop_")))
			sum += fep->counters[i];
	return sum;
}

/* Prints a cell: exact up to five digits, then with a power of 1000. */
static void put_count(uint64_t count)
{
	const char *prefix = "kMGTPE";
	double scaled = (double) count / 1000;

	if (count < 100000) {
		printf(" %7" PRIu64, count);
		return;
	}
	for (; scaled >= 999.95; prefix++)
		scaled /= 1000;
	printf(" %6.1f%c", scaled, *prefix);
}

static void put_time(bool known, uint64_t ns)
{
	if (!known)
		printf(" %7s", "-");
	else if (ns < 10 * UET_MS)
		printf(" %5" PRIu64 "us", ns / UET_US);
	else if (ns < 10 * UET_SEC)
		printf(" %5" PRIu64 "ms", ns / UET_MS);
	else
		printf(" %6" PRIu64 "s", ns / UET_SEC);
}

static void put_share(uint64_t part, uint64_t whole)
{
	printf(" %6.2f%%",
	       part ? 100 * (double) part / (double) UET_MAX(whole, part) : 0);
}

static void print_feps(const struct uet_sample *sample)
{
	static const char *const columns[] = {"tx_packets",	"tx_bytes",
					      "rx_packets",	"rx_bytes",
					      "resent_packets", "ecn_echoes"};

	printf("%7s %-21s %7s %7s %7s %7s %7s %7s %7s %s\n", "PID", "FEP",
	       "TX-PKTS", "TX-BYTE", "RX-PKTS", "RX-BYTE", "RESENT", "ECN",
	       "DROPPED", "COMMAND");
	for (size_t i = 0; i < sample->fep_count; i++) {
		const struct uet_fep_row *fep = &sample->feps[i];

		printf("%7d %-21s", (int) fep->pid, fep->address);
		for (size_t k = 0; k < UET_COUNT_OF(columns); k++)
			put_count(counter(fep, columns[k]));
		put_count(drops(fep));
		printf(" %s\n", fep->command);
	}
}

static void put_pair(const struct uet_fep_row *fep,
		     const struct uet_row_key *key)
{
	char peer[UET_NET_ADDR_TEXT_LEN];

	printf("%7d %-21s", (int) fep->pid,
	       uet_net_addr_text(&key->peer, peer));
}

static void print_rest(size_t count, size_t top)
{
	if (count > top)
		printf("%7s and %zu more\n", "", count - top);
}

static void print_peers(const struct uet_sample *sample, size_t top)
{
	if (!sample->peer_count)
		return;
	printf("\n%7s %-21s %7s %7s %7s %7s %7s %7s %7s %7s\n", "PID", "PEER",
	       "SENT", "RESENT", "SHARE", "ECN", "WINDOW", "FLIGHT", "RTT",
	       "SILENT");
	for (size_t i = 0; i < UET_MIN(sample->peer_count, top); i++) {
		const struct uet_peer_row *row = &sample->peers[i];
		const struct fi_uet_peer_stats *peer = &row->stats;

		put_pair(&sample->feps[row->fep], &row->key);
		put_count(peer->sent);
		put_count(peer->resent);
		put_share(peer->resent, peer->sent);
		put_count(peer->ecn_echoes);
		put_count(peer->window_bytes);
		put_count(peer->in_flight_bytes);
		put_time(peer->rtt_ns, peer->rtt_ns);
		put_time(peer->silent_ns != FI_UET_NEVER_HEARD,
			 peer->silent_ns);
		putchar('\n');
	}
	print_rest(sample->peer_count, top);
}

static void print_path(const struct uet_fep_row *fep,
		       const struct uet_peer_row *peer,
		       const struct uet_path_record *path)
{
	char remote[UET_NET_ADDR_TEXT_LEN];

	put_pair(fep, &peer->key);
	printf(" %-10s %-21s %5" PRIu32, path->iface,
	       uet_net_addr_text(&path->remote, remote), path->mtu);
	put_count(path->sent_bytes);
	printf(" %6.2f%%", 100 * uet_path_share(peer, path));
	put_time(path->rtt_ns, path->rtt_ns);
	printf(" %s%s\n", uet_status_names[path->status],
	       path->mirrored ? ",mirrored" : "");
}

/* Those of the peers that are listed, in their order. */
static void print_paths(const struct uet_sample *sample, size_t top)
{
	if (!sample->peer_count)
		return;
	printf("\n%7s %-21s %-10s %-21s %5s %7s %7s %7s %s\n", "PID", "PATH TO",
	       "NIC", "REMOTE", "MTU", "BYTES", "CARRIES", "RTT", "STATE");
	for (size_t i = 0; i < UET_MIN(sample->peer_count, top); i++) {
		const struct uet_peer_row *peer = &sample->peers[i];

		for (size_t k = 0; k < peer->path_count; k++)
			print_path(&sample->feps[peer->fep], peer,
				   &peer->paths[k]);
	}
}

/* Fewer losses happen on any path, and their share means nothing. */
#define LOSSY_FROM_PACKETS 5

static void print_entropies(const struct uet_sample *sample, size_t top)
{
	size_t lossy = 0;

	for (size_t i = 0; i < sample->entropy_count; i++) {
		const struct uet_entropy_row *row = &sample->entropies[i];
		const struct fi_uet_path_stats *stats = &row->stats;

		if (stats->lost + stats->timed_out < LOSSY_FROM_PACKETS ||
		    lossy++ >= top)
			continue;
		if (lossy == 1)
			printf("\n%7s %-21s %7s %7s %7s %7s %7s %7s\n", "PID",
			       "LOSSY TO", "ENTROPY", "PORT", "SENT", "LOST",
			       "TIMEOUT", "SHARE");
		put_pair(&sample->feps[row->fep], &row->key);
		put_count(stats->entropy);
		put_count(stats->source_port);
		put_count(stats->sent);
		put_count(stats->lost);
		put_count(stats->timed_out);
		put_share(stats->lost + stats->timed_out, stats->sent);
		putchar('\n');
	}
	print_rest(lossy, top);
}

static void print_counters(const struct uet_fep_row *fep)
{
	printf("\n%d %s on %s\n", (int) fep->pid, fep->address, fep->iface);
	for (size_t i = 0; i < uet_stat_count(); i++)
		if (fep->counters[i])
			printf("  %-24s %14" PRIu64 "  %s\n", uet_stat_name(i),
			       fep->counters[i], uet_stat_help(i));
}

static void print_hidden(size_t count)
{
	if (count)
		printf("Not shown: %zu process%s of other users. A process "
		       "gives "
		       "its figures only to its own user and to root.\n",
		       count, count == 1 ? "" : "es");
}

void uet_print_table(const struct uet_sample *sample,
		     const struct uet_table_options *options)
{
	print_hidden(sample->hidden_count);
	if (!sample->fep_count) {
		puts("No process to show.");
		return;
	}
	print_feps(sample);
	print_peers(sample, options->top);
	print_paths(sample, options->top);
	print_entropies(sample, options->top);
	for (size_t i = 0; options->all_counters && i < sample->fep_count; i++)
		print_counters(&sample->feps[i]);
}
