/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* uet_dump: parses the command line, and decodes a capture or lines of hex. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "dump/dump.h"
#include "net/net.h"

/* clang-format off */
static const char help[] =
"Usage: uet_dump [OPTION...] [FILE]\n"
"Decode the Ultra Ethernet Transport packets in a pcap or pcapng file,\n"
"check their CRCs and summarise each PDC. FILE defaults to standard input.\n"
"\n"
"  -f, --fields         print every field, as name=value\n"
"  -s, --summary        print only the summary\n"
"  -p, --port PORT      decode only this UDP port or service\n"
"  -i, --ip-protocol N  the protocol of UET directly in IP (253)\n"
"  -k, --key-file FILE  decrypt with the job's key file\n"
"  -n, --no-crc         the packets have no CRC trailer\n"
"  -x, --hex            read one UDP payload a line, in hexadecimal, and\n"
"                       print its fields\n"
"  -h, --help           print this help\n"
"  -V, --version        print the version\n"
"\n"
"Exit status: 0 if all is well, 1 for a bad packet or unreadable input,\n"
"2 for bad usage.\n";
/* clang-format on */

const struct uet_tool uet_dump_tool = {"uet_dump", help};

static void parse_options(struct uet_dump_options *options, int argc,
			  char **argv)
{
	static const struct option longs[] = {
		{"fields", no_argument, NULL, 'f'},
		{"summary", no_argument, NULL, 's'},
		{"port", required_argument, NULL, 'p'},
		{"ip-protocol", required_argument, NULL, 'i'},
		{"key-file", required_argument, NULL, 'k'},
		{"no-crc", no_argument, NULL, 'n'},
		{"hex", no_argument, NULL, 'x'},
		UET_TOOL_OPTIONS,
	};
	const struct uet_tool *tool = &uet_dump_tool;
	int opt;

	while ((opt = uet_tool_getopt(tool, argc, argv, "fsp:i:k:nx", longs)) !=
	       -1) {
		options->fields |= opt == 'f';
		options->summary_only |= opt == 's';
		options->no_crc |= opt == 'n';
		options->hex |= opt == 'x';
		if (opt == 'k')
			options->key_path = optarg;
		if (opt == 'i')
			options->ip_protocol = uet_tool_uint(
				tool, "--ip-protocol", optarg,
				UET_IP_PROTOCOL_MIN, UET_IP_PROTOCOL_MAX);
		if (opt == 'p')
			options->port = uet_tool_uint(&uet_dump_tool, "--port",
						      optarg, 1, UINT16_MAX);
	}
	if (argc - optind > 1)
		uet_tool_usage_error(tool, "give one file, not %d",
				     argc - optind);
	if (options->hex &&
	    (options->summary_only || options->port || options->key_path))
		uet_tool_usage_error(
			tool, "--hex input has no addresses, "
			      "which --summary, --port and --key-file need");
	options->path = optind < argc ? argv[optind] : "-";
}

int main(int argc, char **argv)
{
	struct uet_dump_options options = {.ip_protocol = UET_IP_PROTOCOL};
	FILE *in;

	parse_options(&options, argc, argv);
	in = strcmp(options.path, "-") == 0 ? stdin : fopen(options.path, "r");
	if (!in) {
		uet_tool_error(&uet_dump_tool, "%s: %s", options.path,
			       strerror(errno));
		return UET_EXIT_FAILURE;
	}
	if (in == stdin && !options.hex && isatty(STDIN_FILENO))
		uet_tool_usage_error(&uet_dump_tool,
				     "name a capture file, or pipe one in");
	return uet_tool_finish(&uet_dump_tool,
			       options.hex ? uet_dump_hex(&options, in)
					   : uet_dump_capture(&options, in));
}
