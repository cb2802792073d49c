/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses and checks the command line of uet_sim. */
#include "options.h"

#include <math.h>

#include "faults.h"

#define MAX_SWITCH_PORTS 1024
#define MAX_MESSAGES 65536
#define MAX_ROUNDS 65536
#define MIN_RCVBUF (16 * UET_KIB)
/* Stock Linux lets a socket queue this much for its link. */
#define SOCKET_SNDBUF (208 * UET_KIB)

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
"  --mark-all LINKS    they mark every ECN-capable packet\n"
"      LINKS is A-B, or A:B for one direction; A and B are host, leaf,\n"
"      spine or core, each with a number, or without for all\n"
"  --pause A,PAUSE,PERIOD[,random]  such as leaf0,3ms,4ms\n"
"Hosts:\n"
"  --ranks-per-host N  ranks that share an address and a link (1)\n"
"  --cores N[,HOSTS]   work takes time, on N cores for every HOSTS hosts (1)\n"
"  --costs SEND,BYTE,RECEIVE,BYTE,WAKE  of that work, in ns\n"
"                      (3000,0.25,1500,0.15,5000)\n"
"  --slice TIME        that a rank may keep a core from others (3ms)\n"
"  --rcvbuf SIZE       a rank's receive buffer (16M)\n"
"Traffic:\n"
"  --matrix FILE       flows in htsim's format; - is standard input\n"
"  --pattern NAME      permutation (the default), incast, all-to-all,\n"
"                      all-reduce or gather\n"
"  --ranks N           ranks that take part in it, evenly spaced (all)\n"
"  --size SIZE         of each flow, or of the reduced vector (2000000)\n"
"  --messages N        a flow is N ordered messages of that size, not a write\n"
"  --rounds N          run the traffic N times, one after another (1)\n"
"Transport:\n"
"  --cc NAME           nscc (the default), rccc or both\n"
"  --paths NAME        single, oblivious, reps or auto (the default)\n"
"  --entropies N       entropy values (64)\n"
"  --burst N           most packets in a row under one of them (64, or 65 kB)\n"
"  --spec              congestion control exactly as specified, and htsim's\n"
"                      defaults: --trim --entropies 256 --burst 1 --rcvbuf 1G\n"
"  --roce              a baseline: one route, go-back-N, no trimming\n"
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
	OPT_LOSS, OPT_SLOW, OPT_DEAD, OPT_MARK_ALL, OPT_PAUSE,
	OPT_RANKS_PER_HOST, OPT_CORES, OPT_COSTS, OPT_SLICE, OPT_RCVBUF,
	OPT_MATRIX, OPT_PATTERN, OPT_RANKS, OPT_SIZE, OPT_MESSAGES, OPT_ROUNDS,
	OPT_CC, OPT_PATHS, OPT_ENTROPIES, OPT_BURST, OPT_SPEC, OPT_ROCE,
	OPT_SEED, OPT_LIMIT, OPT_SERIES, OPT_INTERVAL, OPT_JSON,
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
	{"mark-all", required_argument, NULL, OPT_MARK_ALL},
	{"pause", required_argument, NULL, OPT_PAUSE},
	{"ranks-per-host", required_argument, NULL, OPT_RANKS_PER_HOST},
	{"cores", required_argument, NULL, OPT_CORES},
	{"costs", required_argument, NULL, OPT_COSTS},
	{"slice", required_argument, NULL, OPT_SLICE},
	{"rcvbuf", required_argument, NULL, OPT_RCVBUF},
	{"matrix", required_argument, NULL, OPT_MATRIX},
	{"pattern", required_argument, NULL, OPT_PATTERN},
	{"ranks", required_argument, NULL, OPT_RANKS},
	{"size", required_argument, NULL, OPT_SIZE},
	{"messages", required_argument, NULL, OPT_MESSAGES},
	{"rounds", required_argument, NULL, OPT_ROUNDS},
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

static void add_fault(struct uet_sim_options *options,
		      enum uet_fabric_fault_kind kind, struct uet_value value)
{
	if (options->fault_count == UET_SIM_MAX_FAULTS)
		uet_tool_usage_error(&uet_sim_tool,
				     "more than %d of --slow, --dead, "
				     "--mark-all and --pause",
				     UET_SIM_MAX_FAULTS);
	options->fault_texts[options->fault_count] = value.text;
	uet_fault_parse(&options->faults[options->fault_count++], kind, value);
}

/* The last value of each option; "" for a flag that was given. */
struct given {
	const char *texts[OPT_END - OPT_FAT_TREE];
};

static struct uet_value given(const struct given *all, int option)
{
	return (struct uet_value){longs[option - OPT_FAT_TREE].name,
				  all->texts[option - OPT_FAT_TREE]};
}

static void exclude(const struct given *all, int one, int other)
{
	if (given(all, one).text && given(all, other).text)
		uet_tool_usage_error(
			&uet_sim_tool, "--%s and --%s exclude each other",
			given(all, one).option, given(all, other).option);
}

static void require(const struct given *all, int one, int other)
{
	if (given(all, one).text && !given(all, other).text)
		uet_tool_usage_error(&uet_sim_tool, "--%s needs --%s",
				     given(all, one).option,
				     given(all, other).option);
}

static void read_shape(struct uet_fabric_config *fabric,
		       const struct given *all)
{
	uint32_t k = uet_value_number(given(all, OPT_FAT_TREE), 2, 64, 8);
	uint32_t ratio =
		uet_value_number(given(all, OPT_OVERSUBSCRIBE), 1, k / 2, 1);
	struct uet_value shape = given(all, OPT_LEAF_SPINE);
	struct uet_value_fields fields;
	uint64_t hosts;

	if (k % 2)
		uet_value_refuse(given(all, OPT_FAT_TREE), "even");
	if (k / 2 % ratio)
		uet_value_refuse(given(all, OPT_OVERSUBSCRIBE),
				 "a divisor of K/2");
	if (!shape.text) {
		uet_fabric_config_fat_tree(fabric, k, ratio);
		return;
	}
	uet_value_split(&fields, shape, 3, 3,
			"LEAVES,SPINES,HOSTS, such as 16,8,8");
	fabric->pods = 1;
	fabric->leaves_per_pod =
		uet_value_number(fields.at[0], 1, MAX_SWITCH_PORTS, 0);
	fabric->spines_per_pod =
		uet_value_number(fields.at[1], 1, MAX_SWITCH_PORTS, 0);
	fabric->hosts_per_leaf =
		uet_value_number(fields.at[2], 1, MAX_SWITCH_PORTS, 0);
	hosts = uet_fabric_config_hosts(fabric);
	if (hosts < 2 || hosts > UET_FABRIC_MAX_HOSTS)
		uet_value_refuse(shape, "a fabric of 2 to 65536 hosts");
}

static void read_fabric(struct uet_fabric_config *fabric,
			const struct given *all)
{
	uet_fabric_config_default(fabric);
	read_shape(fabric, all);
	fabric->ranks_per_host = uet_value_number(
		given(all, OPT_RANKS_PER_HOST), 1,
		UET_FABRIC_MAX_RANKS / uet_fabric_config_hosts(fabric), 1);
	if (given(all, OPT_CORES).text)
		fabric->host_queue_bytes = SOCKET_SNDBUF;
	if (given(all, OPT_RATE).text)
		fabric->bits_per_s = uet_value_bits_per_s(given(all, OPT_RATE));
	if (given(all, OPT_LOSS).text)
		fabric->loss =
			uet_value_real(given(all, OPT_LOSS), 0, 100, "%") / 100;
	fabric->delay_ps =
		uet_value_ps(given(all, OPT_DELAY), fabric->delay_ps);
	fabric->top_delay_ps =
		uet_value_ps(given(all, OPT_TOP_DELAY), fabric->delay_ps);
	fabric->queue_bytes = uet_value_bytes(given(all, OPT_QUEUE), 0);
	fabric->trims =
		(given(all, OPT_TRIM).text || given(all, OPT_SPEC).text) &&
		!given(all, OPT_NO_TRIM).text && !given(all, OPT_ROCE).text;
	fabric->marks = !given(all, OPT_NO_ECN).text;
}

static uint64_t cost_ps(struct uet_value value, double most_ns)
{
	return (uint64_t) round(UET_SIM_NS *
				uet_value_real(value, 0, most_ns, "ns"));
}

static void read_machines(struct uet_machines_config *machines,
			  const struct uet_fabric_config *fabric,
			  const struct given *all)
{
	struct uet_value_fields fields;

	if (!given(all, OPT_CORES).text)
		return;
	uet_value_split(&fields, given(all, OPT_CORES), 1, 2, "N[,HOSTS]");
	machines->cores =
		uet_value_number(fields.at[0], 1, UET_FABRIC_MAX_RANKS, 0);
	machines->hosts = uet_value_number(fields.at[1], 1,
					   uet_fabric_config_hosts(fabric),
					   machines->hosts);
	machines->slice_ps =
		uet_value_ps(given(all, OPT_SLICE), machines->slice_ps);
	if (!given(all, OPT_COSTS).text)
		return;
	uet_value_split(&fields, given(all, OPT_COSTS), 5, 5,
			"SEND,BYTE,RECEIVE,BYTE,WAKE, in ns");
	machines->costs = (struct uet_sim_costs){
		.send_ps = cost_ps(fields.at[0], UET_SEC),
		.send_byte_ps = cost_ps(fields.at[1], UET_US),
		.recv_ps = cost_ps(fields.at[2], UET_SEC),
		.recv_byte_ps = cost_ps(fields.at[3], UET_US),
		.wake_ps = cost_ps(fields.at[4], UET_SEC),
	};
}

static uint32_t read_rcvbuf(struct uet_value value, uint32_t otherwise)
{
	uint64_t bytes = uet_value_bytes(value, otherwise);

	if (bytes < MIN_RCVBUF || bytes > UET_JOB_MAX_RCVBUF)
		uet_value_refuse(value, "a size from 16k to 1G");
	return bytes;
}

static void read_job(struct uet_job_config *job, const struct given *all)
{
	static const char *const ccs[] = {UET_CC_TABLE(UET_CC_NAME)};
	static const char *const paths[] = {"single", "oblivious", "reps",
					    "auto"};

	uet_job_config_default(job);
	if (given(all, OPT_SPEC).text)
		uet_job_config_as_specified(job);
	job->cc_row = uet_value_word(given(all, OPT_CC), ccs, UET_COUNT_OF(ccs),
				     job->cc_row);
	job->paths = uet_value_word(given(all, OPT_PATHS), paths,
				    UET_COUNT_OF(paths), job->paths);
	job->entropy_count = uet_value_number(given(all, OPT_ENTROPIES), 1,
					      4096, job->entropy_count);
	job->burst_packets =
		uet_value_number(given(all, OPT_BURST), 1,
				 UET_NET_MAX_BURST_PACKETS, job->burst_packets);
	job->rcvbuf_bytes =
		read_rcvbuf(given(all, OPT_RCVBUF), job->rcvbuf_bytes);
	job->go_back_n = given(all, OPT_ROCE).text;
}

static void read_run(struct uet_sim_options *options, const struct given *all)
{
	static const char *const patterns[] = {
		"permutation", "incast", "all-to-all", "all-reduce", "gather"};
	uint64_t ranks = uet_fabric_config_ranks(&options->fabric);

	options->matrix = given(all, OPT_MATRIX).text;
	options->pattern = uet_value_word(given(all, OPT_PATTERN), patterns,
					  UET_COUNT_OF(patterns), 0);
	options->ranks =
		uet_value_number(given(all, OPT_RANKS), 2, ranks, ranks);
	options->bytes = uet_value_bytes(given(all, OPT_SIZE), 2000000);
	options->messages =
		uet_value_number(given(all, OPT_MESSAGES), 1, MAX_MESSAGES, 0);
	options->rounds =
		uet_value_number(given(all, OPT_ROUNDS), 1, MAX_ROUNDS, 1);
	options->seed =
		uet_value_number(given(all, OPT_SEED), 0, UINT64_MAX, 1);
	options->limit_ps = uet_value_ps(given(all, OPT_LIMIT), 0);
	options->series = given(all, OPT_SERIES).text;
	options->interval_ps = uet_value_ps(given(all, OPT_INTERVAL), 0);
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
		if (option == OPT_SLOW)
			add_fault(options, UET_FAULT_SLOW, given(&all, option));
		else if (option == OPT_DEAD)
			add_fault(options, UET_FAULT_DEAD, given(&all, option));
		else if (option == OPT_MARK_ALL)
			add_fault(options, UET_FAULT_MARKS_ALL,
				  given(&all, option));
		else if (option == OPT_PAUSE)
			add_fault(options, UET_FAULT_PAUSES,
				  given(&all, option));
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
	require(&all, OPT_COSTS, OPT_CORES);
	require(&all, OPT_SLICE, OPT_CORES);
	read_fabric(&options->fabric, &all);
	read_job(&options->job, &all);
	read_machines(&options->job.machines, &options->fabric, &all);
	read_run(options, &all);
	/* Credit controls the last hop, so marks there must not cut windows. */
	options->fabric.marks_last_hop =
		!uet_job_config_uses_credit(&options->job);
}
