/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What every command-line tool does alike: options, errors, safe output. */
#ifndef UET_TOOL_H
#define UET_TOOL_H

#include <getopt.h>
#include <stdint.h>
#include <stdio.h>

enum uet_exit {
	UET_EXIT_OK = 0,
	UET_EXIT_FAILURE = 1, /* the job failed, or a check found a fault */
	UET_EXIT_USAGE = 2,
};

struct uet_tool {
	const char *name;
	const char *help; /* all that --help prints */
};

/* The last entries of every table of long options. */
/* clang-format off */
#define UET_TOOL_OPTIONS                     \
	{"help", no_argument, NULL, 'h'},    \
	{"version", no_argument, NULL, 'V'}, \
	{NULL, 0, NULL, 0}
/* clang-format on */

/*
 * getopt_long(), except that -h, --help, -V, --version and bad options are
 * dealt with here and end the process. `shorts` omits h and V.
 */
int uet_tool_getopt(const struct uet_tool *tool, int argc, char **argv,
		    const char *shorts, const struct option *longs);

/* Prints "name: message" on stderr, escaped as by uet_tool_put_text(). */
__attribute__((format(printf, 2, 3))) void
uet_tool_error(const struct uet_tool *tool, const char *fmt, ...);

/* The same, then points at --help and exits with UET_EXIT_USAGE. */
__attribute__((format(printf, 2, 3))) _Noreturn void
uet_tool_usage_error(const struct uet_tool *tool, const char *fmt, ...);

/*
 * Prints text from outside so that it cannot steer a terminal: control
 * characters and bytes that are not UTF-8 appear as \xNN.
 */
void uet_tool_put_text(FILE *out, const char *text);
/* The same into a buffer, which takes as many whole characters as fit. */
void uet_tool_copy_text(char *to, size_t size, const char *text);

/* The value of `option`, or a usage error that says what it accepts. */
uint64_t uet_tool_uint(const struct uet_tool *tool, const char *option,
		       const char *text, uint64_t min, uint64_t max);
/* Likewise, in nanoseconds: 1 ms to 24 h, and seconds without a unit. */
uint64_t uet_tool_time(const struct uet_tool *tool, const char *option,
		       const char *text);

/* Never NULL: without memory it says so and ends the process. */
__attribute__((returns_nonnull)) void *
uet_tool_calloc(const struct uet_tool *tool, size_t count, size_t size);

/* What main() returns: `status`, or a failure if output was lost. */
int uet_tool_finish(const struct uet_tool *tool, int status);

#endif
