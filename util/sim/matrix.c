/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads a traffic matrix, and names the line of any fault in it. */
#include "matrix.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/parse.h"
#include "options.h"
#include "sim/sim.h"

#define MAX_FILE_BYTES (256 * UET_MIB)
#define SPACES " \t\v\f"
#define UNDECLARED UINT64_MAX

struct reader {
	struct uet_traffic *traffic;
	const char *path;
	size_t line;
	char *words; /* the rest of the line, for strtok_r() */
	uint64_t nodes;
	uint64_t connections;
};

__attribute__((format(printf, 2, 3))) static bool
fail(const struct reader *reader, const char *format, ...)
{
	char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (reader->line)
		uet_tool_error(&uet_sim_tool, "%s:%zu: %s", reader->path,
			       reader->line, text);
	else
		uet_tool_error(&uet_sim_tool, "%s: %s", reader->path, text);
	return false;
}

/* The whole file, with room for a terminator; NULL with errno set. */
static char *read_file(const char *path, size_t *len)
{
	bool piped = !strcmp(path, "-");
	FILE *file = piped ? stdin : fopen(path, "rb");
	char *text = NULL;
	size_t room = 0;
	int error;

	if (!file)
		return NULL;
	for (*len = 0; *len == room && room < MAX_FILE_BYTES;) {
		room = UET_MAX(2 * room, 64 * UET_KIB);
		text = uet_sim_realloc(text, room + 1);
		*len += fread(text + *len, 1, room - *len, file);
	}
	error = ferror(file) ? errno : *len == MAX_FILE_BYTES ? EFBIG : 0;
	if (!piped)
		fclose(file);
	if (!error)
		return text;
	free(text);
	errno = error;
	return NULL;
}

/* Blanks what editors add unseen: byte order marks, odd spaces, Ctrl-Z. */
static void blank_invisibles(char *text)
{
	static const char *const invisibles[] = {"\xef\xbb\xbf", "\xc2\xa0",
						 "\xe2\x80\x8b", "\x1a"};

	for (size_t i = 0; i < UET_COUNT_OF(invisibles); i++)
		for (char *at = text; (at = strstr(at, invisibles[i]));)
			memset(at, ' ', strlen(invisibles[i]));
}

static const char *next_word(struct reader *reader)
{
	const char *word = strtok_r(NULL, SPACES, &reader->words);

	return word ? word : "";
}

static bool read_host(struct reader *reader, const char *text, uint32_t *host)
{
	uint64_t number;

	if (!uet_parse_uint(text, &number) || number >= reader->nodes)
		return fail(reader, "'%s' is not a host from 0 to %" PRIu64,
			    text, reader->nodes - 1);
	*host = (uint32_t) number;
	return true;
}

static bool read_attribute(struct reader *reader, const char *key,
			   struct uet_flow *flow)
{
	const char *value = next_word(reader);
	uint64_t number;

	if (!strcasecmp(key, "size")) {
		if (!uet_parse_size(value, &flow->bytes) || !flow->bytes ||
		    flow->bytes > UET_TRAFFIC_MAX_FLOW_BYTES)
			return fail(reader,
				    "size '%s' is not from 1 byte to 1024G, "
				    "written like 2000000 or 1.5M",
				    value);
	} else if (!strcasecmp(key, "start")) {
		if (!uet_parse_time(value, UET_US, &number) ||
		    number > UET_SIM_MAX_NS)
			return fail(reader,
				    "start '%s' is not a time up to 1h, in "
				    "microseconds or with a unit",
				    value);
		flow->start_ps = number * UET_SIM_NS;
	} else if (strcasecmp(key, "id") != 0) {
		return fail(reader, "'%s' is not one of id, start and size",
			    key);
	} else if (!uet_parse_uint(value, &number)) {
		return fail(reader, "id '%s' is not a whole number", value);
	}
	return true;
}

static bool read_flow(struct reader *reader, char *line, char *arrow)
{
	struct uet_flow flow = {0};
	const char *word;

	*arrow = '\0';
	word = strtok_r(arrow + 2, SPACES, &reader->words);
	if (!read_host(reader, line, &flow.from) ||
	    !read_host(reader, word ? word : "", &flow.to))
		return false;
	while (*(word = next_word(reader)))
		if (!read_attribute(reader, word, &flow))
			return false;
	if (!flow.bytes)
		return fail(reader, "the flow has no size");
	if (flow.from == flow.to)
		return fail(reader, "host %u sends to itself", flow.from);
	if (reader->traffic->count == UET_TRAFFIC_MAX_FLOWS)
		return fail(reader, "more than %u flows",
			    UET_TRAFFIC_MAX_FLOWS);
	uet_traffic_add(reader->traffic, &flow);
	return true;
}

static bool read_line(struct reader *reader, char *line)
{
	static const char *const keys[] = {"nodes", "connections", "triggers",
					   "failures"};
	uint64_t count;
	const char *key;
	size_t index;
	char *arrow;

	line[strcspn(line, "#")] = '\0';
	arrow = strstr(line, "->");
	if (arrow)
		return read_flow(reader, line, arrow);
	key = strtok_r(line, SPACES, &reader->words);
	if (!key)
		return true;
	if (!uet_parse_word(key, keys, UET_COUNT_OF(keys), &index))
		return fail(reader,
			    "'%s' begins neither 'Nodes N', 'Connections N' "
			    "nor 'SRC->DST id I start T size BYTES'",
			    key);
	if (!uet_parse_uint(next_word(reader), &count) || *next_word(reader))
		return fail(reader, "'%s' takes one whole number", key);
	if (index == 0 && (!count || count > reader->nodes))
		return fail(reader,
			    "%" PRIu64 " nodes, on a fabric of %" PRIu64
			    " hosts: see --fat-tree and --leaf-spine",
			    count, reader->nodes);
	if (index == 0)
		reader->nodes = count;
	else if (index == 1)
		reader->connections = count;
	else if (count)
		return fail(reader, "%s are not supported", keys[index]);
	return true;
}

static bool read_lines(struct reader *reader, char *text)
{
	blank_invisibles(text);
	while (*text) {
		char *line = text;
		char *end = line + strcspn(line, "\r\n");

		text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : !!*end);
		*end = '\0';
		reader->line++;
		if (!read_line(reader, line))
			return false;
	}
	reader->line = 0;
	if (reader->connections != UNDECLARED &&
	    reader->connections != reader->traffic->count)
		return fail(reader,
			    "it declares %" PRIu64 " connections but lists %u",
			    reader->connections, reader->traffic->count);
	return reader->traffic->count || fail(reader, "it lists no flow");
}

bool uet_matrix_read(struct uet_traffic *traffic, const char *path,
		     uint32_t hosts)
{
	struct reader reader = {
		.traffic = traffic,
		.path = path,
		.nodes = hosts,
		.connections = UNDECLARED,
	};
	size_t len;
	char *text = read_file(path, &len);
	bool ok;

	if (!text)
		return fail(&reader, "%s", strerror(errno));
	text[len] = '\0';
	if (strlen(text) == len)
		ok = read_lines(&reader, text);
	else
		ok = fail(&reader,
			  "it holds NUL bytes, as UTF-16 (\"Unicode\") "
			  "text does: save it as UTF-8");
	free(text);
	return ok;
}
