/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* uet_info: what the provider offers here, and what would hurt it. */
#include "info/ping.h"

/* clang-format off */
static const char help[] =
"Usage: uet_info                    capabilities, interfaces, settings\n"
"       uet_info --json             capabilities and settings, for programs\n"
"       uet_info --check            find what will hurt a job here\n"
"       uet_info --env              print shell commands that select uet\n"
"       uet_info --listen [OPTION]  wait for one path test\n"
"       uet_info [OPTION] HOST      test each path to a host that listens\n"
"\n"
"  -c, --check\n"
"  -e, --env\n"
"  -j, --json\n"
"  -l, --listen\n"
"  -P, --port N     the listener's UDP port (FI_UET_UDP_PORT)\n"
"  -n, --count N    probes for each entropy value (50)\n"
"  -w, --wait TIME  how long to wait for the other side\n"
"                   (the listener 5min, the caller 10s)\n"
"  -h, --help, -V, --version\n"
"\n"
"The FI_UET_* variables apply as they do to a job.\n";
/* clang-format on */

const struct uet_tool uet_info_tool = {"uet_info", help};

struct options {
	bool check;
	bool env;
	bool json;
	bool listen;
	struct uet_path_options path;
};

static void take_option(struct options *options, int option)
{
	const struct uet_tool *tool = &uet_info_tool;
	struct uet_path_options *path = &options->path;

	switch (option) {
	case 'c':
		options->check = true;
		break;
	case 'e':
		options->env = true;
		break;
	case 'j':
		options->json = true;
		break;
	case 'l':
		options->listen = true;
		break;
	case 'P':
		path->slot = uet_port_slot(uet_tool_uint(
			tool, "--port", optarg, IPPORT_RESERVED, UINT16_MAX));
		path->slot_given = true;
		break;
	case 'n':
		path->rounds = uet_tool_uint(tool, "--count", optarg, 1,
					     UET_PING_MAX_ROUNDS);
		break;
	default:
		path->wait_ns = uet_tool_time(tool, "--wait", optarg);
	}
}

static void parse_options(struct options *options, int argc, char **argv)
{
	static const struct option longs[] = {
		{"check", no_argument, NULL, 'c'},
		{"env", no_argument, NULL, 'e'},
		{"json", no_argument, NULL, 'j'},
		{"listen", no_argument, NULL, 'l'},
		{"port", required_argument, NULL, 'P'},
		{"count", required_argument, NULL, 'n'},
		{"wait", required_argument, NULL, 'w'},
		UET_TOOL_OPTIONS,
	};
	const struct uet_tool *tool = &uet_info_tool;
	struct uet_path_options *path = &options->path;
	int option;

	while ((option = uet_tool_getopt(tool, argc, argv,
					 "cejlP:n:w:", longs)) != -1)
		take_option(options, option);
	if (options->check + options->env + options->json + options->listen +
		    argc - optind >
	    1)
		uet_tool_usage_error(tool, "give only one of --check, --env, "
					   "--json, --listen and a host");
	path->peer = argv[optind];
	if (path->rounds && !path->peer)
		uet_tool_usage_error(tool, "--count needs a host");
	if ((path->slot_given || path->wait_ns) && !path->peer &&
	    !options->listen)
		uet_tool_usage_error(
			tool, "--port and --wait need --listen or a host");
	if (!path->rounds)
		path->rounds = 50;
	if (!path->wait_ns)
		path->wait_ns = (options->listen ? 300 : 10) * UET_SEC;
}

static int run(struct options *options)
{
	char why[UET_PARAM_TEXT_LEN];
	struct uet_host host;

	if (options->env)
		return uet_info_env();
	uet_host_init(&host);
	if (options->check)
		return uet_info_check(&host);
	if (!uet_params_read(&host.params, why)) {
		uet_tool_error(&uet_info_tool, "%s", why);
		return UET_EXIT_FAILURE;
	}
	if (options->json)
		return uet_info_json(&host);
	if ((options->listen || options->path.peer) &&
	    host.params.fep.encap != UET_ENCAP_UDP) {
		uet_tool_error(
			&uet_info_tool,
			"the path test runs over UDP; unset FI_UET_ENCAP");
		return UET_EXIT_FAILURE;
	}
	if (!options->path.slot_given)
		options->path.slot = uet_params_plain_slot(&host.params.fep);
	if (options->listen)
		return uet_info_listen(&host, &options->path);
	if (options->path.peer)
		return uet_info_call(&host, &options->path);
	return uet_info_card(&host);
}

int main(int argc, char **argv)
{
	struct options options = {0};

	parse_options(&options, argc, argv);
	return uet_tool_finish(&uet_info_tool, run(&options));
}
