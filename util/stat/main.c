/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* uet_stat: the counters of running processes, seen from outside. */
#include <unistd.h>

#include "runtime/system.h"
#include "stat/stat.h"

#define CLEAR_SCREEN "\033[H\033[J"

const struct uet_tool uet_stat_tool = {
	"uet_stat",
	"Usage: uet_stat [OPTION]...\n"
	"Show the counters of your processes that use the uet provider, with\n"
	"their peers, worst first, and the paths to each.\n"
	"\n"
	"  -i, --interval TIME  go on, showing what each interval adds\n"
	"  -n, --count N        end after N views\n"
	"  -p, --pid PID        only this process\n"
	"  -t, --top N          list N peers and N entropy values (16)\n"
	"  -a, --all            also list every counter that is not 0\n"
	"  -j, --json           print all totals as a line of JSON\n"
	"      --prometheus     print all totals for Prometheus\n"
	"      --timeout TIME   wait so long for a process to answer (2s)\n"
	"  -h, --help, -V, --version\n",
};

enum format {
	FORMAT_TABLE,
	FORMAT_JSON,
	FORMAT_PROMETHEUS,
};

struct options {
	enum format format;
	struct uet_table_options table;
	uint64_t interval_ns; /* 0: one view */
	uint64_t count;	      /* 0: no end */
	uint64_t timeout_ns;
	pid_t pid;
};

static void set_format(struct options *options, enum format format)
{
	if (options->format != FORMAT_TABLE && options->format != format)
		uet_tool_usage_error(&uet_stat_tool,
				     "give --json or --prometheus, not both");
	options->format = format;
}

static void take_option(struct options *options, int option)
{
	const struct uet_tool *tool = &uet_stat_tool;

	switch (option) {
	case 'i':
		options->interval_ns =
			uet_tool_time(tool, "--interval", optarg);
		break;
	case 'n':
		options->count =
			uet_tool_uint(tool, "--count", optarg, 1, UINT32_MAX);
		break;
	case 'p':
		options->pid = (pid_t) uet_tool_uint(tool, "--pid", optarg, 1,
						     INT32_MAX);
		break;
	case 't':
		options->table.top =
			uet_tool_uint(tool, "--top", optarg, 1, UINT32_MAX);
		break;
	case 'a':
		options->table.all_counters = true;
		break;
	case 'T':
		options->timeout_ns = uet_tool_time(tool, "--timeout", optarg);
		break;
	default:
		set_format(options,
			   option == 'j' ? FORMAT_JSON : FORMAT_PROMETHEUS);
	}
}

static void parse_options(struct options *options, int argc, char **argv)
{
	static const struct option longs[] = {
		{"interval", required_argument, NULL, 'i'},
		{"count", required_argument, NULL, 'n'},
		{"pid", required_argument, NULL, 'p'},
		{"top", required_argument, NULL, 't'},
		{"all", no_argument, NULL, 'a'},
		{"json", no_argument, NULL, 'j'},
		{"prometheus", no_argument, NULL, 'P'},
		{"timeout", required_argument, NULL, 'T'},
		UET_TOOL_OPTIONS,
	};
	const struct uet_tool *tool = &uet_stat_tool;
	int option;

	while ((option = uet_tool_getopt(tool, argc, argv, "i:n:p:t:aj",
					 longs)) != -1)
		take_option(options, option);
	if (optind < argc)
		uet_tool_usage_error(tool, "unexpected argument '%s'",
				     argv[optind]);
	if (options->count && !options->interval_ns)
		options->interval_ns = UET_SEC;
	if (!options->interval_ns)
		options->count = 1;
	if (options->format == FORMAT_PROMETHEUS && options->count != 1)
		uet_tool_usage_error(tool, "--prometheus prints one view only");
}

static void show_live(const struct options *options,
		      const struct uet_sample *now, struct uet_sample *before)
{
	struct uet_sample change;

	if (isatty(STDOUT_FILENO))
		fputs(CLEAR_SCREEN, stdout);
	if (before->taken_ns)
		printf("In the last %.2f s:\n",
		       (double) (now->taken_ns - before->taken_ns) / 1e9);
	else
		puts("Since the start:");
	uet_sample_since(&change, now, before);
	uet_sample_rank(&change);
	uet_print_table(&change, &options->table);
	putchar('\n');
	uet_sample_free(&change);
}

static void show(const struct options *options, struct uet_sample *now,
		 struct uet_sample *before)
{
	uet_sample_rank(now);
	if (options->format == FORMAT_JSON)
		uet_print_json(now);
	else if (options->format == FORMAT_PROMETHEUS)
		uet_print_prometheus(now);
	else if (options->interval_ns)
		show_live(options, now, before);
	else
		uet_print_table(now, &options->table);
}

int main(int argc, char **argv)
{
	struct options options = {.table.top = 16, .timeout_ns = 2 * UET_SEC};
	struct uet_sample now, before = {0};
	bool complete = true;

	parse_options(&options, argc, argv);
	for (uint64_t views = 1;; views++) {
		struct timespec next;

		complete &= uet_sample_collect(&now, options.pid,
					       options.timeout_ns);
		show(&options, &now, &before);
		uet_sample_free(&before);
		before = now;
		if (views == options.count || fflush(stdout))
			break;
		next = uet_timespec(now.taken_ns + options.interval_ns);
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
	}
	uet_sample_free(&before);
	return uet_tool_finish(&uet_stat_tool,
			       complete ? UET_EXIT_OK : UET_EXIT_FAILURE);
}
