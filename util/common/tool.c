/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "common/tool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"

/* Bytes in the printable UTF-8 character at `s`, or 0 if there is none. */
static size_t printable_len(const uint8_t *s)
{
	/* Below these lie overlong forms and the C1 controls. */
	static const uint32_t lowest[] = {[2] = 0xa0, 0x800, 0x10000};
	uint32_t code;
	size_t len;

	if (s[0] < 0x80)
		return s[0] >= 0x20 && s[0] != 0x7f;
	if (s[0] < 0xc0 || s[0] > 0xf4)
		return 0;

	len = 2 + (s[0] >= 0xe0) + (s[0] >= 0xf0);
	code = s[0] & (0x7fu >> len);
	for (size_t i = 1; i < len; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (s[i] & 0x3f);
	}
	if (code < lowest[len] || code > 0x10ffff ||
	    (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return len;
}

void uet_tool_put_text(FILE *out, const char *text)
{
	const uint8_t *s = (const uint8_t *) text;

	while (*s) {
		size_t len = printable_len(s);

		if (len)
			fwrite(s, 1, len, out);
		else
			fprintf(out, "\\x%02x", *s);
		s += len ? len : 1;
	}
}

void uet_tool_copy_text(char *to, size_t size, const char *text)
{
	const uint8_t *s = (const uint8_t *) text;
	size_t used = 0;

	while (*s) {
		size_t len = printable_len(s);
		size_t needed = len ? len : strlen("\\x00");

		if (used + needed >= size)
			break;
		if (len)
			memcpy(to + used, s, len);
		else
			snprintf(to + used, size - used, "\\x%02x", *s);
		used += needed;
		s += len ? len : 1;
	}
	to[used] = '\0';
}

__attribute__((format(printf, 2, 0))) static void
report(const struct uet_tool *tool, const char *fmt, va_list args)
{
	char *message;

	if (vasprintf(&message, fmt, args) < 0)
		message = NULL;
	fflush(stdout);
	fprintf(stderr, "%s: ", tool->name);
	uet_tool_put_text(stderr, message ? message : "out of memory");
	fputc('\n', stderr);
	free(message);
}

void uet_tool_error(const struct uet_tool *tool, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	report(tool, fmt, args);
	va_end(args);
}

void uet_tool_usage_error(const struct uet_tool *tool, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	report(tool, fmt, args);
	va_end(args);
	fprintf(stderr, "Try '%s --help'.\n", tool->name);
	exit(UET_EXIT_USAGE);
}

uint64_t uet_tool_uint(const struct uet_tool *tool, const char *option,
		       const char *text, uint64_t min, uint64_t max)
{
	uint64_t value;

	if (!uet_parse_uint(text, &value) || value < min || value > max)
		uet_tool_usage_error(tool,
				     "%s takes a whole number from %" PRIu64
				     " to %" PRIu64 ", not '%s'",
				     option, min, max, text);
	return value;
}

uint64_t uet_tool_time(const struct uet_tool *tool, const char *option,
		       const char *text)
{
	uint64_t ns;

	if (!uet_parse_time(text, UET_SEC, &ns) || ns < UET_MS ||
	    ns > UET_SEC * 24 * 3600)
		uet_tool_usage_error(
			tool, "%s takes a time from 1ms to 24h, not '%s'",
			option, text);
	return ns;
}

void *uet_tool_calloc(const struct uet_tool *tool, size_t count, size_t size)
{
	void *memory = calloc(UET_MAX(count, 1), UET_MAX(size, 1));

	if (!memory) {
		uet_tool_error(tool, "out of memory");
		exit(UET_EXIT_FAILURE);
	}
	return memory;
}

int uet_tool_finish(const struct uet_tool *tool, int status)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	uet_tool_error(tool, "cannot write the output: %s", strerror(errno));
	return status ? status : UET_EXIT_FAILURE;
}

int uet_tool_getopt(const struct uet_tool *tool, int argc, char **argv,
		    const char *shorts, const struct option *longs)
{
	char spec[256];
	int before = optind;
	int opt;

	snprintf(spec, sizeof(spec), ":hV%s", shorts);
	opt = getopt_long(argc, argv, spec, longs, NULL);
	switch (opt) {
	case 'h':
		fputs(tool->help, stdout);
		exit(uet_tool_finish(tool, UET_EXIT_OK));
	case 'V':
		printf("%s %s\n", tool->name, PACKAGE_VERSION);
		exit(uet_tool_finish(tool, UET_EXIT_OK));
	case ':':
		uet_tool_usage_error(tool, "option '%s' needs a value",
				     argv[optind - 1]);
	case '?':
		/* Inside a run of short options, optind has not moved yet. */
		if (optind == before || strncmp(argv[optind - 1], "--", 2) != 0)
			uet_tool_usage_error(tool, "unknown option '-%c'",
					     optopt);
		uet_tool_usage_error(tool,
				     optopt ? "option '%s' takes no value"
					    : "unknown option '%s'",
				     argv[optind - 1]);
	default:
		return opt;
	}
}
