/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Runs random scenarios: `test_random [FIRST_SEED [COUNT]]`. A seed's weather
 * is its remainder by 4: 0 and 1 lossy, 2 an outage, 3 short of memory.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/parse.h"
#include "test/sim/scenario.h"

#ifdef __SANITIZE_ADDRESS__
#define DEFAULT_COUNT 400
#else
#define DEFAULT_COUNT 2000
#endif
#define MAX_FAILURES 50

static enum weather weather_of(uint64_t seed)
{
	static const enum weather cycle[] = {WEATHER_LOSSY, WEATHER_LOSSY,
					     WEATHER_OUTAGE, WEATHER_FAMINE};

	return cycle[seed % UET_COUNT_OF(cycle)];
}

/* A mechanism that no seed reaches has been tested by none. */
static bool report(const struct tally *tally)
{
	const struct uet_stats *stats = &tally->stats;
	const struct {
		const char *name;
		uint64_t count;
	} rows[] = {
		{"operations completed", tally->operations},
		{"messages delivered", tally->delivered},
		{"operations failed by a mishap", tally->failed},
		{"PSN wraps", tally->psn_wraps},
		{"packets", stats->tx_packets},
		{"resent after loss", stats->resent_loss},
		{"resent after a time-out", stats->resent_timeout},
		{"resent after a trim", stats->resent_trim},
		{"resent for a change of path", stats->resent_path},
		{"resent in pieces", stats->resent_in_pieces},
		{"fail-overs", stats->path_failovers},
		{"falls of an MTU", stats->path_mtu_drops},
		{"duplicates", stats->rx_duplicates},
		{"wrong CRCs", stats->drop_crc},
		{"wrong ICVs", stats->drop_auth},
		{"refused for room", stats->drop_no_room},
		{"unexpected", stats->msg_unexpected},
		{"rendezvous", stats->msg_rendezvous},
		{"deferred", stats->msg_deferred},
		{"packets in shared memory", stats->shm_tx_packets},
		{"bytes copied only once", stats->shm_single_copy_bytes},
		{"refused in shared memory", stats->shm_refused},
		{"conduits given up for the network", stats->shm_fallbacks},
		{"PDCs failed", stats->pdc_failed},
	};
	bool all = true;

	for (size_t i = 0; i < UET_COUNT_OF(rows); i++) {
		printf("%12" PRIu64 " %s\n", rows[i].count, rows[i].name);
		all = all && rows[i].count;
	}
	return all;
}

/* Shared with the child that runs the seeds, so it outlives any crash. */
struct progress {
	uint64_t seed;
	struct tally tally;
};

/* False if progress->seed failed. */
static bool run_until(struct progress *progress, uint64_t end)
{
	pid_t child = fork();
	int status;

	if (child)
		return child > 0 && waitpid(child, &status, 0) == child &&
		       !status;
	for (; progress->seed != end; progress->seed++)
		scenario_run(progress->seed, weather_of(progress->seed),
			     &progress->tally);
	exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	struct progress *progress =
		mmap(NULL, sizeof(*progress), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	uint64_t count = argc > 1 ? 1 : DEFAULT_COUNT;
	uint64_t first = 0, failures = 0;

	if (argc > 3 || (argc > 1 && !uet_parse_uint(argv[1], &first)) ||
	    (argc > 2 && !uet_parse_uint(argv[2], &count))) {
		fprintf(stderr, "usage: %s [FIRST_SEED [COUNT]]\n", argv[0]);
		return 2;
	}
	if (progress == MAP_FAILED) {
		perror("mmap");
		return EXIT_FAILURE;
	}
	progress->seed = first;
	while (!run_until(progress, first + count)) {
		fprintf(stderr, "to replay: UET_SIM_LOG=1 %s %" PRIu64 "\n",
			argv[0], progress->seed);
		if (++failures == MAX_FAILURES ||
		    progress->seed - first >= count)
			return EXIT_FAILURE;
		progress->seed++;
	}
	printf("%12" PRIu64 " seeds, %" PRIu64 " failed\n", count, failures);
	if (!report(&progress->tally) && count >= DEFAULT_COUNT)
		return EXIT_FAILURE;
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
