/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The command line. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"
#include "perf/perf.h"

#define DEFAULT_PORT 47930

/* clang-format off */
static const char help[] =
"Usage: uet_perf [OPTION]...        be the server\n"
"       uet_perf [OPTION]... HOST   run tests against the server on HOST\n"
"       uet_perf [OPTION]... --peer ADDRESS --key N   write or read its region\n"
"Measure any libfabric provider with ordered tagged messages or RMA.\n"
"\n"
"Client:\n"
"  -p, --provider LIST  providers, between commas (uet)\n"
"  -t, --test NAME      latency (default), loaded, rate, batches, bandwidth,\n"
"                       rounds, write or read\n"
"  -s, --size LIST      message sizes; 1:1M is every doubling from 1 to 1M\n"
"  -T, --time TIME      how long to measure (1s)\n"
"  -n, --count N        so many messages instead, with no warm-up\n"
"      --warmup TIME    unmeasured time first (100ms)\n"
"  -w, --window N       operations outstanding (64, within 256 MiB)\n"
"      --bulk SIZE      message size of the stream in 'loaded' (1M)\n"
"  -c, --check BOOL     check every message (on up to 1 KiB)\n"
"  -i, --interval TIME  add a time series of the bandwidth\n"
"  -r, --repeat N       runs of each provider and size, in turn (1)\n"
"      --compare        a table of medians; the defaults become -t bandwidth\n"
"                       -p 'uet,tcp,udp;ofi_rxd' -s 1:4M -r 3 -T 200ms\n"
"      --plot FILE      draw the medians as SVG\n"
"In place of a HOST, for another implementation of UET:\n"
"      --peer ADDRESS   fi_addr_uet://HOST/PID/INDEX/INITIATOR, or the\n"
"                       32 bytes of its address in hexadecimal\n"
"      --key N          the memory key of a region there\n"
"      --offset N       where in it each operation starts (0)\n"
"Server:\n"
"  -N, --clients N      clients that send at once (1)\n"
"  -b, --bind ADDRESS   listen there only\n"
"Both:\n"
"  -P, --port N         TCP port for the set-up (47930)\n"
"  -d, --domain NAME    libfabric domain (that of the set-up connection)\n"
"      --idle HOW       spin (default), yield or sleep while waiting\n"
"      --timeout TIME   fail when nothing completes for so long (10s)\n"
"      --wait TIME      how long to wait for the other side to start (60s)\n"
"  -j, --json           print JSON instead of text\n"
"  -o, --output FILE    write the JSON to FILE\n"
"  -h, --help           print this help\n"
"  -V, --version        print the version\n";
/* clang-format on */

const struct uet_tool perf_tool = {"uet_perf", help};

enum {
	OPT_WARMUP = 256,
	OPT_BULK,
	OPT_COMPARE,
	OPT_PLOT,
	OPT_PEER,
	OPT_KEY,
	OPT_OFFSET,
	OPT_IDLE,
	OPT_TIMEOUT,
	OPT_WAIT,
};

static const struct option longs[] = {
	{"provider", required_argument, NULL, 'p'},
	{"test", required_argument, NULL, 't'},
	{"size", required_argument, NULL, 's'},
	{"time", required_argument, NULL, 'T'},
	{"count", required_argument, NULL, 'n'},
	{"warmup", required_argument, NULL, OPT_WARMUP},
	{"window", required_argument, NULL, 'w'},
	{"bulk", required_argument, NULL, OPT_BULK},
	{"check", required_argument, NULL, 'c'},
	{"interval", required_argument, NULL, 'i'},
	{"repeat", required_argument, NULL, 'r'},
	{"compare", no_argument, NULL, OPT_COMPARE},
	{"plot", required_argument, NULL, OPT_PLOT},
	{"peer", required_argument, NULL, OPT_PEER},
	{"key", required_argument, NULL, OPT_KEY},
	{"offset", required_argument, NULL, OPT_OFFSET},
	{"clients", required_argument, NULL, 'N'},
	{"bind", required_argument, NULL, 'b'},
	{"port", required_argument, NULL, 'P'},
	{"domain", required_argument, NULL, 'd'},
	{"idle", required_argument, NULL, OPT_IDLE},
	{"timeout", required_argument, NULL, OPT_TIMEOUT},
	{"wait", required_argument, NULL, OPT_WAIT},
	{"json", no_argument, NULL, 'j'},
	{"output", required_argument, NULL, 'o'},
	UET_TOOL_OPTIONS,
};

static const char *long_name(int option)
{
	const struct option *entry = longs;

	while (entry->val != option)
		entry++;
	return entry->name;
}

static _Noreturn void refuse(int option, const char *accepted, const char *text)
{
	uet_tool_usage_error(&perf_tool, "--%s takes %s, not '%s'",
			     long_name(option), accepted, text);
}

static uint64_t number_option(int option, uint64_t most)
{
	char accepted[64];
	uint64_t value;

	snprintf(accepted, sizeof(accepted), "a number from 1 to %" PRIu64,
		 most);
	if (!uet_parse_uint(optarg, &value) || value < 1 || value > most)
		refuse(option, accepted, optarg);
	return value;
}

static uint64_t time_option(int option)
{
	uint64_t least = option == OPT_WARMUP ? 0 : UET_MS;
	uint64_t ns;

	if (!uet_parse_time(optarg, UET_SEC, &ns) || ns < least ||
	    ns > PERF_MAX_TIME_NS)
		refuse(option, "a time from 1ms to 24h, such as 2s", optarg);
	return ns;
}

static uint64_t size_option(int option, const char *text)
{
	uint64_t bytes;

	if (!uet_parse_size(text, &bytes) || bytes > PERF_MAX_BYTES)
		refuse(option, "a size from 0 to 1G, such as 64k", text);
	return bytes;
}

static void add_sizes(struct perf_options *options, uint64_t least,
		      uint64_t most)
{
	if (least > most)
		uet_tool_usage_error(&perf_tool, "a range of sizes must rise");
	for (uint64_t bytes = least; bytes <= most;
	     bytes += bytes ? bytes : 1) {
		if (options->size_count == PERF_MAX_SIZES)
			uet_tool_usage_error(&perf_tool,
					     "--size takes %d sizes at most",
					     PERF_MAX_SIZES);
		options->sizes[options->size_count++] = bytes;
	}
}

static void parse_sizes(struct perf_options *options, char *list)
{
	while (list) {
		char *most = strsep(&list, ",");
		const char *least = strsep(&most, ":");

		add_sizes(options, size_option('s', least),
			  size_option('s', most ? most : least));
	}
}

static void parse_providers(struct perf_options *options, char *list)
{
	size_t before = options->provider_count;
	const char *name;

	while ((name = strsep(&list, ", "))) {
		if (!*name)
			continue;
		if (options->provider_count == PERF_MAX_PROVIDERS)
			uet_tool_usage_error(
				&perf_tool, "--provider takes %d names at most",
				PERF_MAX_PROVIDERS);
		options->providers[options->provider_count++] = name;
	}
	if (options->provider_count == before)
		uet_tool_usage_error(&perf_tool, "--provider needs a name");
}

static bool parse_spec_option(struct perf_options *options, int option)
{
	struct perf_spec *spec = &options->spec;

	switch (option) {
	case 'p':
		parse_providers(options, optarg);
		break;
	case 't':
		spec->test = perf_test_find(optarg);
		if (!spec->test)
			refuse(option,
			       "latency, loaded, rate, batches, bandwidth, "
			       "rounds, "
			       "write or read",
			       optarg);
		break;
	case 's':
		parse_sizes(options, optarg);
		break;
	case 'T':
		spec->time_ns = time_option(option);
		break;
	case 'n':
		spec->count = number_option(option, UINT32_MAX);
		break;
	case OPT_WARMUP:
		spec->warmup_ns = time_option(option);
		break;
	case 'w':
		spec->window = number_option(option, PERF_MAX_WINDOW);
		break;
	case OPT_BULK:
		spec->bulk_bytes = size_option(option, optarg);
		break;
	case 'c':
		if (!uet_parse_bool(optarg, &spec->check))
			refuse(option, "on or off", optarg);
		options->check_given = true;
		break;
	case 'i':
		spec->interval_ns = time_option(option);
		break;
	case 'r':
		options->repeats = number_option(option, PERF_MAX_REPEATS);
		break;
	case OPT_COMPARE:
		options->compare = true;
		break;
	case OPT_PLOT:
		options->plot = optarg;
		break;
	case OPT_PEER:
		options->peer = optarg;
		break;
	case OPT_KEY:
	case OPT_OFFSET:
		if (!uet_parse_uint(optarg, option == OPT_KEY
						    ? &options->key
						    : &options->offset))
			refuse(option, "a whole number", optarg);
		options->key_given |= option == OPT_KEY;
		break;
	default:
		return false;
	}
	return true;
}

static void parse_local_option(struct perf_options *options, int option)
{
	static const char *const idle_words[] = {"spin", "yield", "sleep"};
	size_t word;

	switch (option) {
	case 'N':
		options->clients = number_option(option, PERF_MAX_CLIENTS);
		break;
	case 'b':
		options->bind = optarg;
		break;
	case 'P':
		options->port = number_option(option, UINT16_MAX);
		break;
	case 'd':
		options->domain = optarg;
		break;
	case OPT_IDLE:
		if (!uet_parse_word(optarg, idle_words,
				    UET_COUNT_OF(idle_words), &word))
			refuse(option, "spin, yield or sleep", optarg);
		options->idle = (enum perf_idle) word;
		break;
	case OPT_TIMEOUT:
		options->timeout_ns = time_option(option);
		break;
	case OPT_WAIT:
		options->wait_ns = time_option(option);
		break;
	case 'j':
		options->json = true;
		break;
	default:
		options->output = optarg;
	}
}

static void apply_defaults(struct perf_options *options)
{
	static const char *const compared[] = {"uet", "tcp", "udp;ofi_rxd"};
	struct perf_spec *spec = &options->spec;
	bool compare = options->compare;

	if (!spec->test && options->peer)
		spec->test = perf_test_find("write");
	if (!spec->test)
		spec->test = perf_test_find(compare ? "bandwidth" : "latency");
	if (!spec->time_ns)
		spec->time_ns = (compare ? 200 : 1000) * UET_MS;
	if (!options->repeats)
		options->repeats = compare ? 3 : 1;
	if (!options->size_count && compare)
		add_sizes(options, 1, 4 << 20);
	if (!options->size_count)
		add_sizes(options, spec->test->default_bytes,
			  spec->test->default_bytes);
	if (!options->provider_count) {
		memcpy(options->providers, compared, sizeof(compared));
		options->provider_count = compare ? UET_COUNT_OF(compared) : 1;
	}
}

static void check_peer(const struct perf_options *options)
{
	if (!options->peer) {
		if (options->key_given || options->offset)
			uet_tool_usage_error(&perf_tool,
					     "--key and --offset need --peer");
		return;
	}
	if (options->host || options->compare || options->check_given ||
	    options->provider_count > 1 || options->bind ||
	    options->clients > 1)
		uet_tool_usage_error(
			&perf_tool, "--peer takes no HOST, --compare, --check, "
				    "--bind, --clients or second provider");
	if (!options->key_given || !options->spec.test->rma)
		uet_tool_usage_error(
			&perf_tool,
			"--peer needs --key, and the test write or read");
}

void perf_options_parse(struct perf_options *options, int argc, char **argv)
{
	int client_option = 0;
	int option;

	*options = (struct perf_options){
		.port = DEFAULT_PORT,
		.clients = 1,
		.timeout_ns = 10 * UET_SEC,
		.wait_ns = 60 * UET_SEC,
		.spec = {.bulk_bytes = 1 << 20, .warmup_ns = 100 * UET_MS},
	};
	while ((option = uet_tool_getopt(
			&perf_tool, argc, argv,
			"p:t:s:T:n:w:c:i:r:N:b:P:d:jo:", longs)) != -1) {
		if (parse_spec_option(options, option))
			client_option = option;
		else
			parse_local_option(options, option);
	}
	if (argc - optind > 1)
		uet_tool_usage_error(&perf_tool, "unexpected argument '%s'",
				     argv[optind + 1]);
	options->host = argv[optind];
	if (!options->host && !options->peer && client_option)
		uet_tool_usage_error(
			&perf_tool,
			"--%s is for the client, which names a HOST",
			long_name(client_option));
	if (options->host && (options->bind || options->clients > 1))
		uet_tool_usage_error(&perf_tool,
				     "--bind and --clients are for the server, "
				     "which names no HOST");
	apply_defaults(options);
	check_peer(options);
}
