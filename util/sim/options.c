/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses and checks the command line of uet_sim. */
#include "options.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/parse.h"

#define MAX_FIELDS 3
#define MAX_SWITCH_PORTS 1024

/* clang-format off */
static const char help[] =
"Usage: uet_sim [OPTION]...\n"
"Run the uet provider's own transport on a simulated fabric.\n"
"\n"
"Fabric:\n"
"  --fat-tree K        K pods and K*K*K/4 hosts (8)\n"
"  --oversubscribe N   N times fewer links between the pods (1)\n"
"  --leaf-spine L,S,H  L leaves, S spines and H hosts on each leaf\n"
"  --rate GBPS         of every link (100)\n"
"  --delay TIME        of every link (1us)\n"
"  --top-delay TIME    of the links to the highest tier (--delay)\n"
"  --queue SIZE        of a port (five BDPs; one with --trim)\n"
"  --trim, --no-trim   full queues trim packets, or drop them (the default)\n"
"  --no-ecn            switches mark nothing\n"
"  --loss PERCENT      of data packets, on the last hop\n"
"  --slow LINKS,GBPS   such as spine0-leaf,25\n"
"  --dead LINKS[,FROM[,UNTIL]]  such as leaf0-spine0,20us\n"
"      LINKS is A-B, or A:B for one direction; A and B are host, leaf,\n"
"      spine or core, each with a number, or without for all\n"
"Traffic:\n"
"  --matrix FILE       flows in htsim's format; - is standard input\n"
"  --pattern NAME      permutation (the default), incast, all-to-all\n"
"                      or all-reduce\n"
"  --ranks N           hosts that take part in it, evenly spaced (all)\n"
"  --size SIZE         of each flow, or of the reduced vector (2000000)\n"
"Transport:\n"
"  --cc NAME           nscc (the default), rccc or both\n"
"  --paths NAME        single, oblivious, reps or auto (the default)\n"
"  --entropies N       entropy values (64)\n"
"  --burst N           most packets in a row under one of them (64, or 65 kB)\n"
"  --spec              congestion control exactly as specified, and htsim's\n"
"                      defaults: --trim --entropies 256 --burst 1\n"
"  --roce              a baseline: one path, go-back-N, no trimming\n"
"Run:\n"
"  --seed N            of hashes, entropy values and marks (1)\n"
"  --limit TIME        give up then (100 times the ideal, at least 1s)\n"
"  --series FILE       write time series as CSV, for uet_sim_plot\n"
"  --interval TIME     between their samples (1/200 of the ideal)\n"
"  --json              print the result as JSON\n"
"  -h, --help          print this text\n"
"  -V, --version       print the version\n";
/* clang-format on */

const struct uet_tool uet_sim_tool = {"uet_sim", help};

/* clang-format off */
enum {
	OPT_FAT_TREE = 256, OPT_OVERSUBSCRIBE, OPT_LEAF_SPINE, OPT_RATE,
	OPT_DELAY, OPT_TOP_DELAY, OPT_QUEUE, OPT_TRIM, OPT_NO_TRIM, OPT_NO_ECN,
	OPT_LOSS, OPT_SLOW, OPT_DEAD, OPT_MATRIX, OPT_PATTERN, OPT_RANKS, OPT_SIZE,
	OPT_CC, OPT_PATHS, OPT_ENTROPIES, OPT_BURST, OPT_SPEC,
	OPT_ROCE, OPT_SEED, OPT_LIMIT, OPT_SERIES, OPT_INTERVAL, OPT_JSON,
	OPT_END,
};
/* clang-format on */

/* In the order of the enumeration. */
static const struct option longs[] = {
	{"fat-tree", required_argument, NULL, OPT_FAT_TREE},
	{"oversubscribe", required_argument, NULL, OPT_OVERSUBSCRIBE},
	{"leaf-spine", required_argument, NULL, OPT_LEAF_SPINE},
	{"rate", required_argument, NULL, OPT_RATE},
	{"delay", required_argument, NULL, OPT_DELAY},
	{"top-delay", required_argument, NULL, OPT_TOP_DELAY},
	{"queue", required_argument, NULL, OPT_QUEUE},
	{"trim", no_argument, NULL, OPT_TRIM},
	{"no-trim", no_argument, NULL, OPT_NO_TRIM},
	{"no-ecn", no_argument, NULL, OPT_NO_ECN},
	{"loss", required_argument, NULL, OPT_LOSS},
	{"slow", required_argument, NULL, OPT_SLOW},
	{"dead", required_argument, NULL, OPT_DEAD},
	{"matrix", required_argument, NULL, OPT_MATRIX},
	{"pattern", required_argument, NULL, OPT_PATTERN},
	{"ranks", required_argument, NULL, OPT_RANKS},
	{"size", required_argument, NULL, OPT_SIZE},
	{"cc", required_argument, NULL, OPT_CC},
	{"paths", required_argument, NULL, OPT_PATHS},
	{"entropies", required_argument, NULL, OPT_ENTROPIES},
	{"burst", required_argument, NULL, OPT_BURST},
	{"spec", no_argument, NULL, OPT_SPEC},
	{"roce", no_argument, NULL, OPT_ROCE},
	{"seed", required_argument, NULL, OPT_SEED},
	{"limit", required_argument, NULL, OPT_LIMIT},
	{"series", required_argument, NULL, OPT_SERIES},
	{"interval", required_argument, NULL, OPT_INTERVAL},
	{"json", no_argument, NULL, OPT_JSON},
	UET_TOOL_OPTIONS,
};

/* An option's value, or one of its comma-separated fields. */
struct value {
	const char *option;
	const char *text; /* NULL if it was not given */
};

static _Noreturn void refuse(struct value value, const char *accepts)
{
	uet_tool_usage_error(&uet_sim_tool, "--%s: '%s' is not %s",
			     value.option, value.text, accepts);
}

static uint64_t get_number(struct value value, uint64_t least, uint64_t most,
			   uint64_t otherwise)
{
	char accepts[80];
	uint64_t number;

	if (!value.text)
		return otherwise;
	if (uet_parse_uint(value.text, &number) && number >= least &&
	    number <= most)
		return number;
	snprintf(accepts, sizeof(accepts),
		 "a whole number from %" PRIu64 " to %" PRIu64, least, most);
	refuse(value, accepts);
}

static double get_real(struct value value, double least, double most,
		       const char *unit)
{
	char accepts[80];
	char *end;
	double real = strtod(value.text, &end);

	if (end != value.text && (!*end || !strcasecmp(end, unit)) &&
	    real >= least && real <= most)
		return real;
	snprintf(accepts, sizeof(accepts), "a number from %g to %g (%s)", least,
		 most, unit);
	refuse(value, accepts);
}

static uint64_t get_bits_per_s(struct value value)
{
	return (uint64_t) (1e9 * get_real(value, 0.01, 10000, "Gb/s"));
}

static uint64_t get_ps(struct value value, uint64_t otherwise)
{
	uint64_t ns;

	if (!value.text)
		return otherwise;
	if (!uet_parse_time(value.text, UET_US, &ns) || ns > UET_SIM_MAX_NS)
		refuse(value, "a time up to 1h, such as 500ns, 20us or 1.5ms");
	return ns * UET_SIM_NS;
}

static uint64_t get_bytes(struct value value, uint64_t otherwise)
{
	uint64_t bytes;

	if (!value.text)
		return otherwise;
	if (!uet_parse_size(value.text, &bytes) || !bytes ||
	    bytes > UET_TRAFFIC_MAX_FLOW_BYTES)
		refuse(value, "a size from 1 byte to 1024G, such as 256k");
	return bytes;
}

static size_t get_word(struct value value, const char *const *words,
		       size_t count, size_t otherwise)
{
	char accepts[80] = "one of:";
	size_t index;

	if (!value.text)
		return otherwise;
	if (uet_parse_word(value.text, words, count, &index))
		return index;
	for (size_t i = 0, len = strlen(accepts); i < count; i++)
		len += snprintf(accepts + len, sizeof(accepts) - len, " %s",
				words[i]);
	refuse(value, accepts);
}

struct fields {
	char text[128];
	struct value at[MAX_FIELDS];
};

static void split(struct fields *fields, struct value value, size_t least,
		  size_t most, const char *accepts)
{
	char *rest = fields->text;

	if (strlen(value.text) >= sizeof(fields->text))
		refuse(value, accepts);
	memcpy(fields->text, value.text, strlen(value.text) + 1);
	for (size_t i = 0; i < most; i++)
		fields->at[i] =
			(struct value){value.option, strsep(&rest, ",")};
	if (rest || !fields->at[least - 1].text)
		refuse(value, accepts);
}

/* Reads "leaf" or "leaf3", and returns what follows; NULL if it is neither. */
static const char *parse_end(const char *text, enum uet_tier *tier,
			     uint32_t *member)
{
	static const char *const names[] = {"host", "leaf", "spine", "core"};

	for (*tier = 0; *tier < UET_TIERS; (*tier)++) {
		size_t len = strlen(names[*tier]);
		unsigned long number;
		char *end;

		if (strncasecmp(text, names[*tier], len) != 0)
			continue;
		*member = UET_FABRIC_ANY;
		if (!isdigit((unsigned char) text[len]))
			return text + len;
		number = strtoul(text + len, &end, 10);
		*member = UET_MIN(number, UET_FABRIC_ANY - 1);
		return end;
	}
	return NULL;
}

static void add_fault(struct uet_sim_options *options, struct value value,
		      bool dead)
{
	struct uet_fabric_fault fault = {0};
	struct uet_fabric_links *links = &fault.links;
	struct fields fields;
	const char *at;

	if (options->fault_count == UET_SIM_MAX_FAULTS)
		uet_tool_usage_error(&uet_sim_tool,
				     "more than %d of --slow and --dead",
				     UET_SIM_MAX_FAULTS);
	if (dead) {
		split(&fields, value, 1, 3, "LINKS[,FROM[,UNTIL]]");
		fault.from_ps = get_ps(fields.at[1], 0);
		fault.until_ps = get_ps(fields.at[2], UET_NEVER);
		if (fault.until_ps <= fault.from_ps)
			refuse(fields.at[2], "after the failure");
	} else {
		split(&fields, value, 2, 2, "LINKS,GBPS");
		fault.bits_per_s = get_bits_per_s(fields.at[1]);
	}
	at = parse_end(fields.text, &links->from_tier, &links->from);
	links->both_ways = at && *at == '-';
	at = at && (*at == '-' || *at == ':')
		     ? parse_end(at + 1, &links->to_tier, &links->to)
		     : NULL;
	if (!at || *at)
		refuse(fields.at[0],
		       "links such as leaf0-spine1 or core:spine0");
	options->fault_texts[options->fault_count] = value.text;
	options->faults[options->fault_count++] = fault;
}

/* The last value of each option; "" for a flag that was given. */
struct given {
	const char *texts[OPT_END - OPT_FAT_TREE];
};

static struct value given(const struct given *all, int option)
{
	return (struct value){longs[option - OPT_FAT_TREE].name,
			      all->texts[option - OPT_FAT_TREE]};
}

static void exclude(const struct given *all, int one, int other)
{
	if (given(all, one).text && given(all, other).text)
		uet_tool_usage_error(
			&uet_sim_tool, "--%s and --%s exclude each other",
			given(all, one).option, given(all, other).option);
}

static void read_shape(struct uet_fabric_config *fabric,
		       const struct given *all)
{
	uint32_t k = get_number(given(all, OPT_FAT_TREE), 2, 64, 8);
	uint32_t ratio = get_number(given(all, OPT_OVERSUBSCRIBE), 1, k / 2, 1);
	struct value shape = given(all, OPT_LEAF_SPINE);
	struct fields fields;
	uint64_t hosts;

	if (k % 2)
		refuse(given(all, OPT_FAT_TREE), "even");
	if (k / 2 % ratio)
		refuse(given(all, OPT_OVERSUBSCRIBE), "a divisor of K/2");
	if (!shape.text) {
		uet_fabric_config_fat_tree(fabric, k, ratio);
		return;
	}
	split(&fields, shape, 3, 3, "LEAVES,SPINES,HOSTS, such as 16,8,8");
	fabric->pods = 1;
	fabric->leaves_per_pod =
		get_number(fields.at[0], 1, MAX_SWITCH_PORTS, 0);
	fabric->spines_per_pod =
		get_number(fields.at[1], 1, MAX_SWITCH_PORTS, 0);
	fabric->hosts_per_leaf =
		get_number(fields.at[2], 1, MAX_SWITCH_PORTS, 0);
	hosts = uet_fabric_config_hosts(fabric);
	if (hosts < 2 || hosts > UET_FABRIC_MAX_HOSTS)
		refuse(shape, "a fabric of 2 to 65536 hosts");
}

static void read_fabric(struct uet_fabric_config *fabric,
			const struct given *all)
{
	uet_fabric_config_default(fabric);
	read_shape(fabric, all);
	if (given(all, OPT_RATE).text)
		fabric->bits_per_s = get_bits_per_s(given(all, OPT_RATE));
	if (given(all, OPT_LOSS).text)
		fabric->loss =
			get_real(given(all, OPT_LOSS), 0, 100, "%") / 100;
	fabric->delay_ps = get_ps(given(all, OPT_DELAY), fabric->delay_ps);
	fabric->top_delay_ps =
		get_ps(given(all, OPT_TOP_DELAY), fabric->delay_ps);
	fabric->queue_bytes = get_bytes(given(all, OPT_QUEUE), 0);
	fabric->trims =
		(given(all, OPT_TRIM).text || given(all, OPT_SPEC).text) &&
		!given(all, OPT_NO_TRIM).text && !given(all, OPT_ROCE).text;
	fabric->marks = !given(all, OPT_NO_ECN).text;
}

static void read_job(struct uet_job_config *job, const struct given *all)
{
	static const char *const ccs[] = {UET_CC_TABLE(UET_CC_NAME)};
	static const char *const paths[] = {"single", "oblivious", "reps",
					    "auto"};

	uet_job_config_default(job);
	if (given(all, OPT_SPEC).text)
		uet_job_config_as_specified(job);
	job->cc_row = get_word(given(all, OPT_CC), ccs, UET_COUNT_OF(ccs),
			       job->cc_row);
	job->paths = get_word(given(all, OPT_PATHS), paths, UET_COUNT_OF(paths),
			      job->paths);
	job->entropy_count = get_number(given(all, OPT_ENTROPIES), 1, 4096,
					job->entropy_count);
	job->burst_packets =
		get_number(given(all, OPT_BURST), 1, UET_NET_MAX_BURST_PACKETS,
			   job->burst_packets);
	job->go_back_n = given(all, OPT_ROCE).text;
}

static void read_run(struct uet_sim_options *options, const struct given *all)
{
	static const char *const patterns[] = {"permutation", "incast",
					       "all-to-all", "all-reduce"};
	uint64_t hosts = uet_fabric_config_hosts(&options->fabric);

	options->matrix = given(all, OPT_MATRIX).text;
	options->pattern = get_word(given(all, OPT_PATTERN), patterns,
				    UET_COUNT_OF(patterns), 0);
	options->ranks = get_number(given(all, OPT_RANKS), 2, hosts, hosts);
	options->bytes = get_bytes(given(all, OPT_SIZE), 2000000);
	options->seed = get_number(given(all, OPT_SEED), 0, UINT64_MAX, 1);
	options->limit_ps = get_ps(given(all, OPT_LIMIT), 0);
	options->series = given(all, OPT_SERIES).text;
	options->interval_ps = get_ps(given(all, OPT_INTERVAL), 0);
	options->json = given(all, OPT_JSON).text;
}

void uet_sim_options_parse(struct uet_sim_options *options, int argc,
			   char **argv)
{
	struct given all = {0};
	int option;

	*options = (struct uet_sim_options){0};
	while ((option = uet_tool_getopt(&uet_sim_tool, argc, argv, "",
					 longs)) != -1) {
		all.texts[option - OPT_FAT_TREE] = optarg ? optarg : "";
		if (option == OPT_SLOW || option == OPT_DEAD)
			add_fault(options, given(&all, option),
				  option == OPT_DEAD);
	}
	if (optind < argc)
		uet_tool_usage_error(&uet_sim_tool,
				     "unexpected argument '%s'; a file of "
				     "flows goes after --matrix",
				     argv[optind]);
	exclude(&all, OPT_LEAF_SPINE, OPT_FAT_TREE);
	exclude(&all, OPT_LEAF_SPINE, OPT_OVERSUBSCRIBE);
	exclude(&all, OPT_MATRIX, OPT_PATTERN);
	exclude(&all, OPT_MATRIX, OPT_RANKS);
	exclude(&all, OPT_MATRIX, OPT_SIZE);
	exclude(&all, OPT_ROCE, OPT_PATHS);
	exclude(&all, OPT_ROCE, OPT_TRIM);
	exclude(&all, OPT_TRIM, OPT_NO_TRIM);
	read_fabric(&options->fabric, &all);
	read_job(&options->job, &all);
	read_run(options, &all);
	/* Credit controls the last hop, so marks there must not cut windows. */
	options->fabric.marks_last_hop =
		!uet_job_config_uses_credit(&options->job);
}
